// SPDX-License-Identifier: MIT
`default_nettype none

// A large true dual-port RAM: two readers, and one writer that takes either port. It has registers
// on both sides, so a read takes three cycles.
module odpu_bank #(
    parameter int BYTES = 64,
    parameter int ROWS  = 4096
) (
    input  wire logic                    clk_i,
    input  wire logic                    read_a_i,
    input  wire logic [$clog2(ROWS)-1:0] row_a_i,
    output var  logic [     8*BYTES-1:0] data_a_o,
    input  wire logic                    read_b_i,
    input  wire logic [$clog2(ROWS)-1:0] row_b_i,
    output var  logic [     8*BYTES-1:0] data_b_o,
    input  wire logic                    write_a_i,     // instead of that port's read
    input  wire logic                    write_b_i,
    input  wire logic [$clog2(ROWS)-1:0] write_row_i,
    input  wire logic [       BYTES-1:0] write_mask_i,
    input  wire logic [     8*BYTES-1:0] write_data_i
);
  // Left to its heuristics, Vivado may take block RAM, of which the larger chips have too little.
  // verilator lint_off UNUSEDPARAM
  localparam RAM_STYLE = odpu_pkg::FAMILY == odpu_pkg::XCUP ? "ultra" : "block";
  // verilator lint_on UNUSEDPARAM

  if (BYTES % 8 != 0) begin : g_bad_width
    $error("A bank is made of columns of eight bytes.");
  end

  logic [$clog2(ROWS)-1:0] row_a_q, row_b_q;
  logic [  BYTES-1:0] mask_q;
  logic [8*BYTES-1:0] data_q;

  always_ff @(posedge clk_i) begin
    row_a_q <= write_a_i ? write_row_i : row_a_i;
    row_b_q <= write_b_i ? write_row_i : row_b_i;
    {mask_q, data_q} <= {write_mask_i, write_data_i};
  end

  // Eight bytes are the width of an UltraRAM.
  for (genvar column = 0; column < BYTES / 8; column++) begin : g_column
    (* no_rw_check, ram_style = RAM_STYLE *) logic [63:0] rows[ROWS];
    logic [63:0] a_q, b_q;
    logic read_a_q, read_b_q, write_a_q, write_b_q;

    // The columns may lie at opposite ends of the chip.
    odpu_copy #(
        .WIDTH(4)
    ) u_enables (
        .clk_i,
        .d_i({read_a_i, read_b_i, write_a_i, write_b_i}),
        .q_o({read_a_q, read_b_q, write_a_q, write_b_q})
    );

    always_ff @(posedge clk_i) begin
      if (write_a_q) begin
        for (int i = 0; i < 8; i++) begin
          if (mask_q[8*column+i]) rows[row_a_q][8*i+:8] <= data_q[64*column+8*i+:8];
        end
      end
      if (read_a_q && !write_a_q) a_q <= rows[row_a_q];
      data_a_o[64*column+:64] <= a_q;
    end

    always_ff @(posedge clk_i) begin
      if (write_b_q) begin
        for (int i = 0; i < 8; i++) begin
          if (mask_q[8*column+i]) rows[row_b_q][8*i+:8] <= data_q[64*column+8*i+:8];
        end
      end
      if (read_b_q && !write_b_q) b_q <= rows[row_b_q];
      data_b_o[64*column+:64] <= b_q;
    end
  end
endmodule

`default_nettype wire
