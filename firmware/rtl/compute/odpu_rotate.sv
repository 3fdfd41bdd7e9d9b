// SPDX-License-Identifier: MIT
// Byte i of the result is byte i + amount, in levels of four ways, which is what one LUT does.
module odpu_rotate (
    input  logic [    odpu_chip_pkg::ROW_BITS-1:0] data_i,
    input  logic [$clog2(odpu_pkg::ROW_BYTES)-1:0] amount_i,
    output logic [    odpu_chip_pkg::ROW_BITS-1:0] data_o
);
  localparam int BITS = odpu_chip_pkg::ROW_BITS;

  always_comb begin
    data_o = data_i;
    for (int level = 0; level < $clog2(odpu_pkg::ROW_BYTES); level += 2) begin
      if (amount_i[level]) data_o = data_o >> (8 << level) | data_o << BITS - (8 << level);
      if (amount_i[level+1]) data_o = data_o >> (16 << level) | data_o << BITS - (16 << level);
    end
  end
endmodule
