// SPDX-License-Identifier: MIT
// What passes between the engines that use memory, the MMU and the two AXI ports.
package odpu_memory_pkg;
  localparam int BUS_BITS = 40;
  localparam int BEAT_BITS = 8 * odpu_pkg::BEAT_BYTES;
  localparam int BEAT_SHIFT = $clog2(odpu_pkg::BEAT_BYTES);
  localparam int BEATS_PER_ROW = odpu_pkg::ROW_BYTES / odpu_pkg::BEAT_BYTES;
  localparam int OUTSTANDING = 8;
  // Bursts do not cross a multiple of their greatest length, and so never cross a page.
  localparam int BURST_BYTES = 16 * odpu_pkg::BEAT_BYTES;
  localparam int BURST_SHIFT = $clog2(BURST_BYTES);

  typedef struct packed {
    logic [2:0]  code;
    logic [31:0] offset;
    logic [31:0] address;
  } fault_t;
  localparam int FAULT_BITS = 67;

  // A piece of a run.
  typedef struct packed {
    logic [31:0] offset;  // of its instruction
    logic [31:0] address;  // virtual
    logic [odpu_chip_pkg::ADDRESS_BITS-1:0] chip_address;
    logic [8:0] bytes;
    logic to_weights;
    logic last;  // of its instruction
  } burst_t;
  localparam int BURST_BITS = 99;

  // The beats that hold these bytes, less one.
  function automatic logic [3:0] last_beat(input logic [31:0] address, input logic [8:0] bytes);
    last_beat = 4'((9'(address[BEAT_SHIFT-1:0]) + bytes - 9'd1) >> BEAT_SHIFT);
  endfunction
endpackage
