// SPDX-License-Identifier: MIT
// The address of an operand's current position, as a drain walks groups, rows and columns.
module odpu_cursor (
    input logic clk_i,

    input logic [20:0] address_i,
    input logic [20:0] row_stride_i,
    input logic [20:0] column_stride_i,
    input logic [ 9:0] group_stride_i,
    input logic        dense_i,          // each row follows on from the last

    input logic start_i,
    input logic next_i,
    input logic row_ends_i,
    input logic group_ends_i,

    output odpu_chip_pkg::address_t address_o
);
  odpu_chip_pkg::address_t group_q, row_q, address_d;
  logic new_row;

  assign new_row = row_ends_i && !dense_i;
  assign address_d = start_i ? 24'(address_i) :
      (group_ends_i ? group_q : new_row ? row_q : address_o) +
      {3'b0, group_ends_i ? 21'(group_stride_i) : new_row ? row_stride_i : column_stride_i};

  always_ff @(posedge clk_i) begin
    if (start_i || next_i) address_o <= address_d;
    if (start_i || (next_i && row_ends_i)) row_q <= address_d;
    if (start_i || (next_i && group_ends_i)) group_q <= address_d;
  end
endmodule
