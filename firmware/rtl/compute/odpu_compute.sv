// SPDX-License-Identifier: MIT
`default_nettype none

// The buffers, the matrix and vector engines, their output stage, and who gets each shared port.
//
// Hold rst_i for RESET_CYCLES, so that the pipelines run empty. It keeps the buffers and tables.
module odpu_compute (
    input wire logic clk_i,
    input wire logic rst_i,

    // Valid instructions whose waits are met. Bit 0 is the matrix engine's, bit 1 the vector's.
    input  wire logic            [1:0] insn_valid_i,
    input  wire odpu_pkg::insn_t       matrix_insn_i,
    input  wire odpu_pkg::insn_t       vector_insn_i,
    output var  logic            [1:0] insn_ready_o,
    output var  logic            [1:0] done_o,         // a pulse for each, in order

    // The load engine's writes, as odpu_write_port takes them.
    input  wire odpu_chip_pkg::write_t                                 load_write_i,
    input  wire logic                  [                          1:0] load_source_i,
    input  wire logic                  [2*odpu_chip_pkg::ROW_BITS-1:0] load_rows_i,
    input  wire logic                  [                         15:0] load_fill_i,
    output var  logic                                                  load_ready_o,

    // The store engine's reads, whose data comes DATA_LATENCY cycles after they are taken.
    input  wire odpu_chip_pkg::read_t                               store_read_i,
    output var  logic                                               store_ready_o,
    output var  logic                 [odpu_chip_pkg::ROW_BITS-1:0] store_data_o,

    // Only while idle: zeroes the buffers and tables. Hold it until the pulse.
    input  wire logic clear_i,
    output var  logic cleared_o,

    // An engine went past the end of a buffer. Loads and stores check their own accesses.
    output var  logic        fault_o,
    output var  logic [31:0] fault_offset_o
);
  localparam int SUM_BITS = odpu_chip_pkg::SUM_BITS;

  odpu_chip_pkg::read_t matrix_read, vector_read, shared_read;
  odpu_chip_pkg::weight_read_t matrix_weight_read, vector_weight_read, shared_weight_read;
  odpu_chip_pkg::write_t stage_write, write;
  logic [odpu_chip_pkg::ROW_BITS-1:0] matrix_data, stage_data, write_data;
  logic [odpu_chip_pkg::WEIGHT_ROW_BITS-1:0] matrix_weights, shared_weights;
  logic [3:0] busy_banks;
  logic weights_busy;

  odpu_buffers u_buffers (
      .clk_i,
      .rst_i,
      .matrix_read_i       (matrix_read),
      .matrix_data_o       (matrix_data),
      .shared_read_i       (shared_read),
      .busy_banks_o        (busy_banks),
      .shared_data_o       (store_data_o),
      .matrix_weight_read_i(matrix_weight_read),
      .matrix_weights_o    (matrix_weights),
      .shared_weight_read_i(shared_weight_read),
      .weights_busy_o      (weights_busy),
      .shared_weights_o    (shared_weights),
      .write_i             (write),
      .write_data_i        (write_data)
  );

  odpu_write_port u_write_port (
      .clk_i,
      .stage_write_i(stage_write),
      .stage_data_i (stage_data),
      .load_write_i,
      .load_source_i,
      .load_rows_i,
      .load_fill_i,
      .load_ready_o,
      .clear_i,
      .cleared_o,
      .write_o      (write),
      .data_o       (write_data)
  );

  logic [1:0] idle, start, room, pending, available, claim, result_read, result_pop, result_valid;
  logic [1:0] vector_reserve;
  logic matrix_reserve, matrix_room_q, vector_issues, vector_read_ready, vector_weight_ready;
  logic [odpu_pkg::MATRIX_CHANNELS*SUM_BITS-1:0] matrix_sums, matrix_result;
  logic [odpu_pkg::LANES*SUM_BITS-1:0] vector_sums, vector_result;
  logic [3:0] faults;
  logic [4*32-1:0] fault_offsets;

  assign start = insn_valid_i & insn_ready_o & {
    vector_insn_i.opcode == odpu_pkg::WINDOW || vector_insn_i.opcode == odpu_pkg::REDUCE ||
        (vector_insn_i.opcode == odpu_pkg::ELEMENT && vector_insn_i.in_type != odpu_pkg::SUM),
    matrix_insn_i.opcode == odpu_pkg::CONV
  };

  // The array lies between the sequencer and the results. This engine reserves one entry at a time,
  // so the room for two covers a cycle on the way.
  always_ff @(posedge clk_i) matrix_room_q <= room[0];

  odpu_matrix u_matrix (
      .clk_i,
      .rst_i,
      .start_i       (start[0]),
      .insn_i        (matrix_insn_i),
      .idle_o        (idle[0]),
      .read_o        (matrix_read),
      .data_i        (matrix_data),
      .weight_read_o (matrix_weight_read),
      .weights_i     (matrix_weights),
      .room_i        (matrix_room_q),
      .reserve_o     (matrix_reserve),
      .result_valid_o(result_valid[0]),
      .result_o      (matrix_sums),
      .fault_o       (faults[0]),
      .fault_offset_o(fault_offsets[0+:32])
  );

  odpu_vector u_vector (
      .clk_i,
      .rst_i,
      .start_i       (start[1]),
      .insn_i        (vector_insn_i),
      .idle_o        (idle[1]),
      .issues_o      (vector_issues),
      .read_o        (vector_read),
      .read_ready_i  (vector_read_ready),
      .data_i        (store_data_o),
      .weight_read_o (vector_weight_read),
      .weight_ready_i(vector_weight_ready),
      .weights_i     (shared_weights),
      .room_i        (room[1]),
      .pending_i     (pending[1]),
      .reserve_o     (vector_reserve),
      .result_valid_o(result_valid[1]),
      .result_o      (vector_sums),
      .fault_o       (faults[1]),
      .fault_offset_o(fault_offsets[32+:32])
  );

  odpu_results #(
      .WIDTH(odpu_pkg::MATRIX_CHANNELS * SUM_BITS)
  ) u_matrix_results (
      .clk_i,
      .rst_i,
      .room_o     (room[0]),
      .reserve_i  (2'(matrix_reserve)),
      .pending_o  (pending[0]),
      .write_i    (result_valid[0]),
      .data_i     (matrix_sums),
      .available_o(available[0]),
      .claim_i    (claim[0]),
      .read_i     (result_read[0]),
      .pop_i      (result_pop[0]),
      .data_o     (matrix_result)
  );

  odpu_results #(
      .WIDTH(odpu_pkg::LANES * SUM_BITS)
  ) u_vector_results (
      .clk_i,
      .rst_i,
      .room_o     (room[1]),
      .reserve_i  (vector_reserve),
      .pending_o  (pending[1]),
      .write_i    (result_valid[1]),
      .data_i     (vector_sums),
      .available_o(available[1]),
      .claim_i    (claim[1]),
      .read_i     (result_read[1]),
      .pop_i      (result_pop[1]),
      .data_o     (vector_result)
  );

  logic [1:0] token_taken, load_taken;

  for (genvar i = 0; i < 2; i++) begin : g_drain
    odpu_pkg::insn_t insn;
    odpu_compute_pkg::token_t token;
    odpu_compute_pkg::parameter_load_t load;
    odpu_chip_pkg::read_t read;
    odpu_chip_pkg::weight_read_t weight_read;
    logic queue_room, insn_valid, insn_taken, continues, blocked, unused_empty;

    assign insn_ready_o[i] = idle[i] && queue_room;
    assign blocked = read.valid && (read.banks & busy_banks) != 0;

    odpu_fifo #(
        .WIDTH(odpu_pkg::INSN_BITS),
        .DEPTH(8),
        .EAGER(0)
    ) u_queue (
        .clk_i,
        .rst_i,
        .push_i (insn_valid_i[i] && insn_ready_o[i]),
        .data_i (i == 0 ? matrix_insn_i : vector_insn_i),
        .room_o (queue_room),
        .empty_o(unused_empty),
        .valid_o(insn_valid),
        .data_o (insn),
        .pop_i  (insn_taken)
    );

    odpu_drain #(
        .VECTOR(i == 1)
    ) u_drain (
        .clk_i,
        .rst_i,
        .insn_valid_i  (insn_valid),
        .insn_i        (insn),
        .insn_taken_o  (insn_taken),
        .available_i   (available[i]),
        .claim_o       (claim[i]),
        .token_o       (token),
        .read_o        (read),
        .continues_o   (continues),
        .token_taken_i (token_taken[i]),
        .load_o        (load),
        .weight_read_o (weight_read),
        .load_taken_i  (load_taken[i]),
        .fault_o       (faults[2+i]),
        .fault_offset_o(fault_offsets[32*(2+i)+:32])
    );
  end

  // The drains take turns at the stage, a whole result at a time.
  odpu_compute_pkg::token_t token, offered;
  odpu_compute_pkg::parameter_load_t load;
  odpu_chip_pkg::read_t drain_read;
  logic turn_q, locked_q, vector_turn, drain_reads;

  assign vector_turn = locked_q || g_drain[0].token.valid == g_drain[1].token.valid ?
      turn_q : g_drain[1].token.valid;
  assign offered = vector_turn ? g_drain[1].token : g_drain[0].token;
  assign drain_read = vector_turn ? g_drain[1].read : g_drain[0].read;
  assign drain_reads = offered.valid && drain_read.valid;

  always_comb begin
    token = offered;
    token.valid = offered.valid && !(vector_turn ? g_drain[1].blocked : g_drain[0].blocked);
  end
  assign token_taken = 2'(token.valid) << vector_turn;

  always_ff @(posedge clk_i) begin
    if (token.valid) begin
      locked_q <= vector_turn ? g_drain[1].continues : g_drain[0].continues;
      turn_q   <= vector_turn == (vector_turn ? g_drain[1].continues : g_drain[0].continues);
    end
    if (rst_i) {locked_q, turn_q} <= '0;
  end

  // The shared read port serves the stage first, then the store engine, then the vector engine.
  assign store_ready_o = !drain_reads && (store_read_i.banks & busy_banks) == 0;
  assign vector_read_ready = !drain_reads && !store_read_i.valid &&
      (vector_read.banks & busy_banks) == 0;

  always_comb begin
    shared_read = drain_reads ? drain_read : store_read_i.valid ? store_read_i : vector_read;
    shared_read.valid = drain_reads ? token.valid :
                        store_read_i.valid ? store_ready_o : vector_issues && vector_read.valid;
  end

  assign load_taken = weights_busy ? '0 :
      {g_drain[1].weight_read.valid && !g_drain[0].weight_read.valid, g_drain[0].weight_read.valid};
  assign vector_weight_ready = !weights_busy && load_taken == 0;

  always_comb begin
    shared_weight_read = g_drain[0].weight_read.valid ? g_drain[0].weight_read :
                         g_drain[1].weight_read.valid ? g_drain[1].weight_read : vector_weight_read;
    shared_weight_read.valid = load_taken != 0 || (vector_issues && vector_weight_read.valid);
    load = g_drain[0].weight_read.valid ? g_drain[0].load : g_drain[1].load;
    if (load_taken == 0) {load.records, load.table_entry} = '0;
  end

  odpu_stage u_stage (
      .clk_i,
      .rst_i,
      .clear_i,
      .token_i        (token),
      .data_i         (store_data_o),
      .load_i         (load),
      .weights_i      (shared_weights),
      .result_read_o  (result_read),
      .result_pop_o   (result_pop),
      .matrix_result_i(matrix_result),
      .vector_result_i(vector_result),
      .write_o        (stage_write),
      .write_data_o   (stage_data),
      .done_o
  );

  always_ff @(posedge clk_i) begin
    fault_o <= faults != 0 && !rst_i;
    for (int i = 0; i < 4; i++) if (faults[i]) fault_offset_o <= fault_offsets[32*i+:32];
  end
endmodule

`default_nettype wire
