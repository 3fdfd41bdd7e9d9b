// SPDX-License-Identifier: MIT
`default_nettype none

// A queue in LUT RAM, all of whose outputs are registers. An entry shows two cycles after its push.
module odpu_fifo #(
    parameter int   WIDTH  = 8,
    parameter int   DEPTH  = odpu_family_pkg::LUT_RAM_DEPTH,
    // The length of a pipeline that leads here. It looks at room_o as it starts, and never stalls.
    parameter int   NOTICE = 0,
    // Without this, a cycle passes between entries, and pop_i is not the enable of a wide register.
    parameter logic EAGER  = 1
) (
    input  wire logic             clk_i,
    input  wire logic             rst_i,
    input  wire logic             push_i,
    input  wire logic [WIDTH-1:0] data_i,
    output var  logic             room_o,
    output var  logic             empty_o,  // from the cycle after a push, unlike !valid_o
    output var  logic             valid_o,
    output var  logic [WIDTH-1:0] data_o,
    input  wire logic             pop_i
);
  localparam int BITS = $clog2(DEPTH);
  localparam logic [BITS:0] LIMIT = (BITS + 1)'(DEPTH - NOTICE);

  if (DEPTH != 1 << BITS || NOTICE >= DEPTH) begin : g_bad_depth
    $error("A queue's depth must be a power of two, and more than its notice.");
  end

  logic [BITS-1:0] head_q, tail_q;
  logic [BITS:0] used_q;
  logic [WIDTH-1:0] head;
  logic vacant_q, stored, advances;

  assign valid_o  = !vacant_q;
  assign stored   = used_q != (BITS + 1)'(valid_o);
  assign advances = vacant_q || (EAGER && pop_i);

  // A free slot may be written at any time, which keeps the logic of push_i off the RAM's enables.
  odpu_lut_ram #(
      .WIDTH(WIDTH),
      .DEPTH(DEPTH)
  ) u_entries (
      .clk_i,
      .write_i        (NOTICE == 0 ? room_o : push_i),
      .write_address_i(tail_q),
      .write_data_i   (data_i),
      .read_address_i (head_q),
      .read_data_o    (head)
  );

  always_ff @(posedge clk_i) begin
    if (push_i) tail_q <= tail_q + 1;
    if (advances) data_o <= head;
    if (advances && stored) head_q <= head_q + 1;
    vacant_q <= advances ? !stored : pop_i;
    if (push_i != pop_i) begin
      used_q  <= push_i ? used_q + 1 : used_q - 1;
      room_o  <= push_i ? room_o && used_q != LIMIT - 1 : room_o || used_q == LIMIT;
      empty_o <= !push_i && used_q == 1;
    end
    if (rst_i) begin
      {head_q, tail_q, used_q} <= '0;
      {vacant_q, room_o, empty_o} <= '1;
    end
  end

`ifndef SYNTHESIS
  no_overflow: assert property (@(posedge clk_i) disable iff (rst_i)
      push_i |-> 32'(used_q) < DEPTH);
  no_underflow: assert property (@(posedge clk_i) disable iff (rst_i) pop_i |-> valid_o);
`endif
endmodule

`default_nettype wire
