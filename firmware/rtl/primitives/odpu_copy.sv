// SPDX-License-Identifier: MIT
`default_nettype none

// A register that synthesis must neither merge with its twins nor fold into a shift register. It
// brings an enable or a reset close to the many registers that it controls. Yosys still merges
// equal bits within one instance, so each twin needs its own.
module odpu_copy #(
    parameter int WIDTH = 1
) (
    input  wire logic             clk_i,
    input  wire logic [WIDTH-1:0] d_i,
    output var  logic [WIDTH-1:0] q_o
);
  // Vivado looks for the attribute on the variable, and Yosys on the process.
  (* keep = "true" *) logic [WIDTH-1:0] copy_q;

  (* keep *) always_ff @(posedge clk_i) copy_q <= d_i;
  assign q_o = copy_q;
endmodule

`default_nettype wire
