// SPDX-License-Identifier: MIT
`default_nettype none

// The matrix engine: a weight-stationary array, and an accumulator for each position of a pass.
module odpu_matrix (
    input wire logic clk_i,
    input wire logic rst_i,

    input  wire logic            start_i,  // of a conv, and only with idle_o
    input  wire odpu_pkg::insn_t insn_i,
    output var  logic            idle_o,

    output var  odpu_chip_pkg::read_t                                             read_o,
    input  wire logic                        [       odpu_chip_pkg::ROW_BITS-1:0] data_i,
    output var  odpu_chip_pkg::weight_read_t                                      weight_read_o,
    input  wire logic                        [odpu_chip_pkg::WEIGHT_ROW_BITS-1:0] weights_i,

    input  wire logic                                                         room_i,
    output var  logic                                                         reserve_o,
    output var  logic                                                         result_valid_o,
    output var  logic [odpu_pkg::MATRIX_CHANNELS*odpu_chip_pkg::SUM_BITS-1:0] result_o,

    output var  logic        fault_o,
    output var  logic [31:0] fault_offset_o
);
  localparam int CHANNELS = odpu_pkg::MATRIX_CHANNELS;
  localparam int SUM_BITS = odpu_chip_pkg::SUM_BITS;
  localparam int COLUMN_BITS = odpu_compute_pkg::COLUMN_BITS;

  odpu_compute_pkg::weight_load_t load;
  odpu_compute_pkg::pass_t pass;
  odpu_compute_pkg::position_t position, arriving, nearing, fetching_q, fetched_q, adding_q, added_q;
  logic fetches_q, adds, adds_high_plane;
  logic pass_valid, pass_taken, swap, weight_fault, input_fault;
  logic [31:0] weight_fault_offset, input_fault_offset;
  logic [CHANNELS*COLUMN_BITS-1:0] sums;
  logic [CHANNELS*SUM_BITS-1:0] earlier;

  odpu_matrix_weights u_weights (
      .clk_i,
      .rst_i,
      .start_i,
      .insn_i,
      .idle_o,
      .read_o        (weight_read_o),
      .load_o        (load),
      .pass_valid_o  (pass_valid),
      .pass_o        (pass),
      .pass_taken_i  (pass_taken),
      .swap_i        (swap),
      .fault_o       (weight_fault),
      .fault_offset_o(weight_fault_offset)
  );

  odpu_matrix_positions u_positions (
      .clk_i,
      .rst_i,
      .pass_valid_i  (pass_valid),
      .pass_i        (pass),
      .pass_taken_o  (pass_taken),
      .swap_o        (swap),
      .room_i,
      .reserve_o,
      .read_o,
      .position_o    (position),
      .fault_o       (input_fault),
      .fault_offset_o(input_fault_offset)
  );

  assign fault_o = weight_fault || input_fault;
  assign fault_offset_o = input_fault ? input_fault_offset : weight_fault_offset;

  odpu_delay #(
      .WIDTH ($bits(position)),
      .CYCLES(odpu_compute_pkg::INPUT_LATENCY - 1)
  ) u_arriving (
      .clk_i,
      .d_i(position),
      .q_o(arriving)
  );

  odpu_matrix_array u_array (
      .clk_i,
      .load_i    (load),
      .weights_i,
      .position_i(arriving),
      .data_i,
      .sums_o    (sums)
  );

  odpu_delay #(
      .WIDTH ($bits(position)),
      .CYCLES(odpu_compute_pkg::CHAIN + 5)
  ) u_nearing (
      .clk_i,
      .d_i(arriving),
      .q_o(nearing)
  );

  // Passes start further apart than this loop is long, so it needs no bypass.
  odpu_ram #(
      .WIDTH(CHANNELS * SUM_BITS),
      .DEPTH(odpu_pkg::MATRIX_POSITIONS)
  ) u_accumulators (
      .clk_i,
      .write_i        (added_q.valid),
      .write_address_i(added_q.index),
      .write_data_i   (result_o),
      .read_i         (fetches_q),
      .read_address_i (fetching_q.index),
      .read_data_o    (earlier)
  );

  always_ff @(posedge clk_i) begin
    {added_q, adding_q, fetched_q, fetching_q} <= {adding_q, fetched_q, fetching_q, nearing};
    fetches_q <= nearing.valid && !nearing.first;
  end

  odpu_copy #(
      .WIDTH(2)
  ) u_adds (
      .clk_i,
      .d_i({fetched_q.valid, fetched_q.high_plane}),
      .q_o({adds, adds_high_plane})
  );

  for (genvar i = 0; i < CHANNELS; i++) begin : g_channel
    logic [SUM_BITS-1:0] sum;

    assign sum = SUM_BITS'($signed(sums[COLUMN_BITS*i+:COLUMN_BITS]));
    always_ff @(posedge clk_i) begin
      if (adds) begin
        result_o[SUM_BITS*i+:SUM_BITS] <=
            earlier[SUM_BITS*i+:SUM_BITS] + (adds_high_plane ? sum << 8 : sum);
      end
    end
  end

  assign result_valid_o = added_q.valid && added_q.last;

`ifndef SYNTHESIS
  function automatic logic is_awaited(input odpu_compute_pkg::position_t older);
    is_awaited = older.valid && older.index == fetching_q.index;
  endfunction

  sums_are_written_before_use: assert property (@(posedge clk_i) disable iff (rst_i)
      fetches_q |-> !is_awaited(fetched_q) && !is_awaited(adding_q) && !is_awaited(added_q));
`endif
endmodule

`default_nettype wire
