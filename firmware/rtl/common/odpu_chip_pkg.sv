// SPDX-License-Identifier: MIT
// The ports of the on-chip buffers.
package odpu_chip_pkg;
  // Wider than either buffer needs, so that an address past the end is seen as one.
  localparam int ADDRESS_BITS = 24;
  localparam int ROW_BITS = 8 * odpu_pkg::ROW_BYTES;
  localparam int BYTE_BITS = $clog2(odpu_pkg::ROW_BYTES);
  localparam int WEIGHT_ROW_BYTES = 64;
  localparam int WEIGHT_ROW_BITS = 8 * WEIGHT_ROW_BYTES;
  localparam int SUM_BITS = 48;

  // Cycles from a granted read to its data.
  localparam int DATA_LATENCY = 5;
  localparam int WEIGHT_LATENCY = 3;

  // Longer than any pipeline.
  localparam int RESET_CYCLES = 64;

  typedef logic [ADDRESS_BITS-1:0] address_t;

  // Up to a row of the data buffer, from any byte.
  typedef struct packed {
    logic valid;
    logic [3:0] banks;
    logic [ADDRESS_BITS-1:0] address;
    logic [6:0] bytes;
    logic splat;  // repeats the first `bytes` bytes, which are 1, 2, 4 or 8, across the row
  } read_t;

  // One aligned row of the weight buffer.
  typedef struct packed {
    logic valid;
    logic [ADDRESS_BITS-1:0] address;
  } weight_read_t;

  // Byte i of the data goes to address + i, for first <= i < limit.
  typedef struct packed {
    logic valid;
    logic to_weights;
    logic [3:0] banks;  // of the data buffer
    logic [ADDRESS_BITS-1:0] address;
    logic [6:0] first;
    logic [6:0] limit;
    logic [ROW_BITS-1:0] data;
  } write_t;

  // The one or two banks of the data buffer that an access touches. Each access carries them from
  // a cycle earlier, since they decide within the cycle who may go on.
  function automatic logic [3:0] banks_of(input logic [ADDRESS_BITS-1:0] address,
                                          input logic [6:0] bytes);
    logic [1:0] bank;
    logic crosses;

    bank = address[BYTE_BITS+:2];
    crosses = 8'(address[BYTE_BITS-1:0]) + 8'(bytes) > 8'(odpu_pkg::ROW_BYTES);
    banks_of = 4'd1 << bank | 4'(crosses) << 2'(bank + 2'd1);
  endfunction

  function automatic read_t read_of(input logic valid, input logic [ADDRESS_BITS-1:0] address,
                                    input logic [6:0] bytes, input logic splat);
    read_of = {valid, banks_of(address, bytes), address, bytes, splat};
  endfunction

  function automatic logic past_data(input logic [ADDRESS_BITS-1:0] address,
                                     input logic [6:0] bytes);
    past_data = 32'(address) + 32'(bytes) > odpu_pkg::DATA_BYTES;
  endfunction

  function automatic logic past_weights(input logic [ADDRESS_BITS-1:0] address);
    past_weights = 32'(address) >= odpu_pkg::WEIGHT_BYTES;
  endfunction

  function automatic logic [6:0] at_most(input logic [20:0] value, input logic [6:0] limit);
    at_most = value < 21'(limit) ? value[6:0] : limit;
  endfunction
endpackage
