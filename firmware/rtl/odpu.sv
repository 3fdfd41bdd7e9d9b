// SPDX-License-Identifier: MIT
`default_nettype none

// The ODPU. odpu_pkg, which is generated for each target, gives it its size.
//
// It has one clock, and a synchronous reset that must last for four cycles. The two AXI4 masters
// lie side by side in each signal, port 0 in the low bits. They make incrementing bursts of whole,
// aligned beats, all with one ID.
module odpu (
    input wire logic clk_i,
    input wire logic rst_i,

    input  wire logic        host_awvalid_i,
    output var  logic        host_awready_o,
    input  wire logic [14:0] host_awaddr_i,
    input  wire logic        host_wvalid_i,
    output var  logic        host_wready_o,
    input  wire logic [31:0] host_wdata_i,
    input  wire logic [ 3:0] host_wstrb_i,
    output var  logic        host_bvalid_o,
    input  wire logic        host_bready_i,
    input  wire logic        host_arvalid_i,
    output var  logic        host_arready_o,
    input  wire logic [14:0] host_araddr_i,
    output var  logic        host_rvalid_o,
    input  wire logic        host_rready_i,
    output var  logic [31:0] host_rdata_o,
    output var  logic        interrupt_o,

    output var  logic [                             1:0] arvalid_o,
    input  wire logic [                             1:0] arready_i,
    output var  logic [ 2*odpu_memory_pkg::BUS_BITS-1:0] araddr_o,
    output var  logic [                         2*4-1:0] arlen_o,
    input  wire logic [                             1:0] rvalid_i,
    output var  logic [                             1:0] rready_o,
    input  wire logic [2*odpu_memory_pkg::BEAT_BITS-1:0] rdata_i,
    input  wire logic [                         2*2-1:0] rresp_i,
    input  wire logic [                             1:0] rlast_i,
    output var  logic [                             1:0] awvalid_o,
    input  wire logic [                             1:0] awready_i,
    output var  logic [ 2*odpu_memory_pkg::BUS_BITS-1:0] awaddr_o,
    output var  logic [                         2*4-1:0] awlen_o,
    output var  logic [                             1:0] wvalid_o,
    input  wire logic [                             1:0] wready_i,
    output var  logic [2*odpu_memory_pkg::BEAT_BITS-1:0] wdata_o,
    output var  logic [      2*odpu_pkg::BEAT_BYTES-1:0] wstrb_o,
    output var  logic [                             1:0] wlast_o,
    input  wire logic [                             1:0] bvalid_i,   // always taken
    input  wire logic [                         2*2-1:0] bresp_i
);
  localparam int BUS_BITS = odpu_memory_pkg::BUS_BITS;
  localparam int BEAT_BITS = odpu_memory_pkg::BEAT_BITS;
  localparam int BEAT_BYTES = odpu_pkg::BEAT_BYTES;
  localparam int ROW_BITS = odpu_chip_pkg::ROW_BITS;
  localparam int INSN_BITS = odpu_pkg::INSN_BITS;
  localparam int FAULT_BITS = odpu_memory_pkg::FAULT_BITS;
  localparam int FAULTS = 8;
  // The MMU's clients; the first two are also the engines' numbers.
  localparam int LOAD = 0, STORE = 1, FETCH = 2;
  localparam int ROW_BYTES = odpu_pkg::ROW_BYTES;
  localparam int LANES = odpu_pkg::LANES;

  if (!(ROW_BYTES inside {8, 16, 32, 64}) || ROW_BYTES != 2 * LANES) begin : g_bad_row
    $error("A row has 8, 16, 32 or 64 bytes: an int16 for each lane.");
  end
  if (!(odpu_pkg::MATRIX_CHANNELS inside {8, 16, 32}) ||
      !(odpu_pkg::MATRIX_CHANNELS inside {LANES, 2 * LANES})) begin : g_bad_channels
    $error("The array has 8, 16 or 32 channels, and one or two for each lane.");
  end
  if (!(BEAT_BYTES inside {8, 16}) || BEAT_BYTES > ROW_BYTES) begin : g_bad_beat
    $error("A beat has 8 or 16 bytes, and no more than a row.");
  end
  if (!$onehot(odpu_pkg::MATRIX_POSITIONS) || odpu_pkg::MATRIX_POSITIONS < 16) begin : g_bad_positions
    $error("The accumulators hold a power of two of positions, from 16 up.");
  end
  if (!$onehot(odpu_pkg::DATA_BYTES) || odpu_pkg::DATA_BYTES > 1 << 21) begin : g_bad_data
    $error("The data buffer is a power of two, and instructions reach 2 MiB of it.");
  end
  if (odpu_pkg::WEIGHT_BYTES % 64 != 0 || odpu_pkg::WEIGHT_BYTES > 1 << 20) begin : g_bad_weights
    $error("The weight buffer has rows of 64 bytes, and instructions reach 1 MiB of it.");
  end
  if (odpu_pkg::DEPTHWISE_CHANNELS != ROW_BYTES || odpu_pkg::DEPTHWISE_TAPS != 3) begin : g_bad_depthwise
    $error("A depthwise window takes three taps for each byte of a row.");
  end

  logic halt, halted, doorbell, interrupts, register_valid, register_write, register_ready;
  logic [6:0] register_address;
  logic [31:0] register_in, register_out, stream, stream_bytes;
  logic [27:0] root_frame;
  logic [8*32-1:0] bases;
  logic flush, clear, cleared, finished;
  logic [3:0] ports_idle, busy, insn_valid, insn_ready, done;
  logic [FAULTS*FAULT_BITS-1:0] faults;
  odpu_memory_pkg::fault_t fault_q;

  odpu_host u_host (
      .clk_i,
      .rst_i,
      .awvalid_i         (host_awvalid_i),
      .awready_o         (host_awready_o),
      .awaddr_i          (host_awaddr_i),
      .wvalid_i          (host_wvalid_i),
      .wready_o          (host_wready_o),
      .wdata_i           (host_wdata_i),
      .wstrb_i           (host_wstrb_i),
      .bvalid_o          (host_bvalid_o),
      .bready_i          (host_bready_i),
      .arvalid_i         (host_arvalid_i),
      .arready_o         (host_arready_o),
      .araddr_i          (host_araddr_i),
      .rvalid_o          (host_rvalid_o),
      .rready_i          (host_rready_i),
      .rdata_o           (host_rdata_o),
      .interrupt_o,
      .halt_o            (halt),
      .halted_i          (halted),
      .doorbell_o        (doorbell),
      .interrupt_i       (interrupts),
      .register_valid_o  (register_valid),
      .register_write_o  (register_write),
      .register_address_o(register_address),
      .register_data_o   (register_in),
      .register_ready_i  (register_ready),
      .register_data_i   (register_out)
  );

  odpu_job u_job (
      .clk_i,
      .rst_i,
      .halt_i        (halt),
      .halted_o      (halted),
      .doorbell_i    (doorbell),
      .interrupt_o   (interrupts),
      .valid_i       (register_valid),
      .write_i       (register_write),
      .address_i     (register_address),
      .data_i        (register_in),
      .ready_o       (register_ready),
      .data_o        (register_out),
      .root_frame_o  (root_frame),
      .stream_o      (stream),
      .stream_bytes_o(stream_bytes),
      .bases_o       (bases),
      .flush_o       (flush),
      .clear_o       (clear),
      .cleared_i     (cleared),
      .finished_i    (finished),
      .fault_i       (fault_q),
      .ports_idle_i  (&ports_idle),
      .busy_i        (busy)
  );

  logic flush_control, flush_load, flush_store, flush_compute;
  logic [1:0] flush_read, flush_write;
  logic [7:0] flushes;

  assign {flush_control, flush_load, flush_store, flush_compute, flush_read, flush_write} = flushes;

  for (genvar i = 0; i < $bits(flushes); i++) begin : g_flush
    odpu_copy u_copy (
        .clk_i,
        .d_i(flush),
        .q_o(flushes[i])
    );
  end

  always_ff @(posedge clk_i) begin
    fault_q <= faults[0+:FAULT_BITS];
    for (int i = 1; i < FAULTS; i++) begin
      if (faults[FAULT_BITS*(i+1)-1-:3] != odpu_pkg::FAULT_NONE) begin
        fault_q <= faults[FAULT_BITS*i+:FAULT_BITS];
      end
    end
  end

  // Beside loads, read port 0 serves the fetch and read port 1 the MMU.
  logic [2:0] translate, forget, hit, readable, writable, walk_failed;
  logic [3*28-1:0] frames;
  logic [31:0] fetch_address;
  logic [BUS_BITS-1:0] walk_address;
  logic [1:0] other_valid, other_ready, beat_valid, beat_last, beat_error;
  logic [2*4-1:0] other_last_beat;
  logic [2*BEAT_BITS-1:0] beats;
  odpu_memory_pkg::burst_t load_burst, store_burst;

  odpu_mmu u_mmu (
      .clk_i,
      .rst_i           (flush_control),
      .root_frame_i    (root_frame),
      .valid_i         (translate),
      .forget_i        (forget),
      .page_i          ({fetch_address[31:12], store_burst.address[31:12], load_burst.address[31:12]}),
      .hit_o           (hit),
      .frame_o         (frames),
      .readable_o      (readable),
      .writable_o      (writable),
      .bus_error_o     (walk_failed),
      .read_valid_o    (other_valid[1]),
      .read_address_o  (walk_address),
      .read_last_beat_o(other_last_beat[4+:4]),
      .read_ready_i    (other_ready[1]),
      .beat_valid_i    (beat_valid[1]),
      .beat_i          (beats[BEAT_BITS+:BEAT_BITS]),
      .beat_last_i     (beat_last[1]),
      .beat_error_i    (beat_error[1])
  );

  logic word_valid, word_taken, ended;
  logic [127:0] word;
  logic [2:0] fetch_fault;
  logic [4*INSN_BITS-1:0] insns;

  odpu_fetch u_fetch (
      .clk_i,
      .rst_i           (flush_control),
      .stream_i        (stream),
      .stream_bytes_i  (stream_bytes),
      .translate_o     (translate[FETCH]),
      .forget_o        (forget[FETCH]),
      .address_o       (fetch_address),
      .hit_i           (hit[FETCH]),
      .allowed_i       (readable[FETCH]),
      .bus_error_i     (walk_failed[FETCH]),
      .read_valid_o    (other_valid[0]),
      .read_last_beat_o(other_last_beat[0+:4]),
      .read_ready_i    (other_ready[0]),
      .beat_valid_i    (beat_valid[0]),
      .beat_i          (beats[0+:BEAT_BITS]),
      .beat_error_i    (beat_error[0]),
      .word_valid_o    (word_valid),
      .word_o          (word),
      .word_taken_i    (word_taken),
      .ended_o         (ended),
      .fault_o         (fetch_fault)
  );

  odpu_dispatch u_dispatch (
      .clk_i,
      .rst_i        (flush_control),
      .word_valid_i (word_valid),
      .word_i       (word),
      .word_taken_o (word_taken),
      .ended_i      (ended),
      .fetch_fault_i(fetch_fault),
      .stream_i     (stream),
      .insn_valid_o (insn_valid),
      .insns_o      (insns),
      .insn_ready_i (insn_ready),
      .done_i       (done),
      .busy_o       (busy),
      .finished_o   (finished),
      .fault_o      (faults[0+:FAULT_BITS])
  );

  logic [1:0] load_valid, load_ready, row_taken, loaded, store_valid, store_ready, row_valid, stored;
  odpu_chip_pkg::write_t load_write;
  odpu_chip_pkg::read_t store_read;
  logic [ROW_BITS-1:0] store_data;
  logic [2*ROW_BITS-1:0] load_rows;
  logic [1:0] load_source;
  logic [15:0] load_fill;
  logic write_ready, read_ready, past_buffer;
  logic [31:0] past_buffer_offset;

  for (genvar i = 0; i < 2; i++) begin : g_port
    odpu_chip_pkg::write_t row;

    odpu_read_master u_read (
        .clk_i,
        .rst_i,
        .flush_i          (flush_read[i]),
        .idle_o           (ports_idle[i]),
        .load_valid_i     (load_valid[i]),
        .load_i           (load_burst),
        .load_address_i   ({frames[28*LOAD+:28], load_burst.address[11:0]}),
        .load_ready_o     (load_ready[i]),
        .write_o          (row),
        .row_o            (load_rows[ROW_BITS*i+:ROW_BITS]),
        .write_taken_i    (row_taken[i]),
        .finished_o       (loaded[i]),
        .fault_o          (faults[FAULT_BITS*(1+i)+:FAULT_BITS]),
        .other_valid_i    (other_valid[i]),
        .other_address_i  (i == 0 ? {frames[28*FETCH+:28], fetch_address[11:0]} : walk_address),
        .other_last_beat_i(other_last_beat[4*i+:4]),
        .other_ready_o    (other_ready[i]),
        .beat_valid_o     (beat_valid[i]),
        .beat_o           (beats[BEAT_BITS*i+:BEAT_BITS]),
        .beat_last_o      (beat_last[i]),
        .beat_error_o     (beat_error[i]),
        .arvalid_o        (arvalid_o[i]),
        .arready_i        (arready_i[i]),
        .araddr_o         (araddr_o[BUS_BITS*i+:BUS_BITS]),
        .arlen_o          (arlen_o[4*i+:4]),
        .rvalid_i         (rvalid_i[i]),
        .rready_o         (rready_o[i]),
        .rdata_i          (rdata_i[BEAT_BITS*i+:BEAT_BITS]),
        .rerror_i         (rresp_i[2*i+:2] != 0),
        .rlast_i          (rlast_i[i])
    );

    odpu_write_master u_write (
        .clk_i,
        .rst_i,
        .flush_i        (flush_write[i]),
        .idle_o         (ports_idle[2+i]),
        .store_valid_i  (store_valid[i]),
        .store_i        (store_burst),
        .store_address_i({frames[28*STORE+:28], store_burst.address[11:0]}),
        .store_ready_o  (store_ready[i]),
        .row_valid_i    (row_valid[i]),
        .row_i          (store_data),
        .finished_o     (stored[i]),
        .fault_o        (faults[FAULT_BITS*(3+i)+:FAULT_BITS]),
        .awvalid_o      (awvalid_o[i]),
        .awready_i      (awready_i[i]),
        .awaddr_o       (awaddr_o[BUS_BITS*i+:BUS_BITS]),
        .awlen_o        (awlen_o[4*i+:4]),
        .wvalid_o       (wvalid_o[i]),
        .wready_i       (wready_i[i]),
        .wdata_o        (wdata_o[BEAT_BITS*i+:BEAT_BITS]),
        .wstrb_o        (wstrb_o[BEAT_BYTES*i+:BEAT_BYTES]),
        .wlast_o        (wlast_o[i]),
        .bvalid_i       (bvalid_i[i]),
        .berror_i       (bresp_i[2*i+:2] != 0)
    );
  end

  odpu_load u_load (
      .clk_i,
      .rst_i        (flush_load),
      .insn_valid_i (insn_valid[LOAD]),
      .insn_i       (insns[INSN_BITS*LOAD+:INSN_BITS]),
      .insn_ready_o (insn_ready[LOAD]),
      .done_o       (done[LOAD]),
      .bases_i      (bases),
      .translate_o  (translate[LOAD]),
      .forget_o     (forget[LOAD]),
      .hit_i        (hit[LOAD]),
      .allowed_i    (readable[LOAD]),
      .bus_error_i  (walk_failed[LOAD]),
      .burst_valid_o(load_valid),
      .burst_o      (load_burst),
      .burst_ready_i(load_ready),
      .row_0_i      (g_port[0].row),
      .row_1_i      (g_port[1].row),
      .row_taken_o  (row_taken),
      .finished_i   (loaded),
      .write_o      (load_write),
      .source_o     (load_source),
      .fill_o       (load_fill),
      .write_ready_i(write_ready),
      .fault_o      (faults[FAULT_BITS*5+:FAULT_BITS])
  );

  odpu_store u_store (
      .clk_i,
      .rst_i        (flush_store),
      .insn_valid_i (insn_valid[STORE]),
      .insn_i       (insns[INSN_BITS*STORE+:INSN_BITS]),
      .insn_ready_o (insn_ready[STORE]),
      .done_o       (done[STORE]),
      .bases_i      (bases),
      .translate_o  (translate[STORE]),
      .forget_o     (forget[STORE]),
      .hit_i        (hit[STORE]),
      .allowed_i    (writable[STORE]),
      .bus_error_i  (walk_failed[STORE]),
      .burst_valid_o(store_valid),
      .burst_o      (store_burst),
      .burst_ready_i(store_ready),
      .row_valid_o  (row_valid),
      .finished_i   (stored),
      .read_o       (store_read),
      .read_ready_i (read_ready),
      .fault_o      (faults[FAULT_BITS*6+:FAULT_BITS])
  );

  odpu_compute u_compute (
      .clk_i,
      .rst_i         (flush_compute),
      .insn_valid_i  (insn_valid[3:2]),
      .matrix_insn_i (insns[INSN_BITS*odpu_pkg::ENGINE_MATRIX+:INSN_BITS]),
      .vector_insn_i (insns[INSN_BITS*odpu_pkg::ENGINE_VECTOR+:INSN_BITS]),
      .insn_ready_o  (insn_ready[3:2]),
      .done_o        (done[3:2]),
      .load_write_i  (load_write),
      .load_source_i (load_source),
      .load_rows_i   (load_rows),
      .load_fill_i   (load_fill),
      .load_ready_o  (write_ready),
      .store_read_i  (store_read),
      .store_ready_o (read_ready),
      .store_data_o  (store_data),
      .clear_i       (clear),
      .cleared_o     (cleared),
      .fault_o       (past_buffer),
      .fault_offset_o(past_buffer_offset)
  );

  assign faults[FAULT_BITS*7+:FAULT_BITS] = {
    past_buffer ? odpu_pkg::FAULT_BUFFER : odpu_pkg::FAULT_NONE, past_buffer_offset, 32'd0
  };
endmodule

`default_nettype wire
