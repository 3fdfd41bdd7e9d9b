// SPDX-License-Identifier: MIT
// The one or two banks of the data buffer that an access touches.
module odpu_banks_of (
    input  logic                          valid_i,
    input  odpu_chip_pkg::address_t       address_i,
    input  logic                    [6:0] bytes_i,
    output logic                    [3:0] banks_o
);
  localparam int BYTE_BITS = $clog2(odpu_pkg::ROW_BYTES);

  logic [1:0] bank;
  logic crosses;

  assign bank = address_i[BYTE_BITS+:2];
  assign crosses = 8'(address_i[BYTE_BITS-1:0]) + 8'(bytes_i) > 8'(odpu_pkg::ROW_BYTES);
  assign banks_o = 4'(valid_i) << bank | 4'(valid_i && crosses) << 2'(bank + 2'd1);
endmodule
