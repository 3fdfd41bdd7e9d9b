// SPDX-License-Identifier: MIT
// odpu_rescale() of uapi/odpu_numerics.h, in four cycles: a shifter and one DSP slice.
module odpu_rescale #(
    parameter int BITS = 48
) (
    input  logic            clk_i,
    input  logic            enable_i,
    input  logic [BITS-1:0] value_i,
    input  logic [    15:0] multiplier_i,
    input  logic [     5:0] amount_i,      // the shift less SHIFT_MIN
    output logic [    17:0] result_o
);
  // Each level of the shifter keeps only the bits that later ones can bring down to the lowest 25,
  // and notes whether those that it drops were more than the sign.
  logic signed [87:0] coarse;
  logic signed [39:0] coarse_q, middle;
  logic signed [27:0] fine;
  logic signed [24:0] shifted_q;
  logic signed [15:0] early_multiplier_q, multiplier_q;
  logic signed [40:0] product_q, rounded_q;
  logic [3:0] amount_q;
  logic negative_q, overflow_q, overflow;

  assign coarse = 88'($signed({value_i, 24'd0})) >>> {amount_i[5:4], 4'd0};
  assign middle = coarse_q >>> {amount_q[3:2], 2'd0};
  assign fine = $signed(middle[27:0]) >>> amount_q[1:0];
  assign overflow = overflow_q || middle[39:27] != {13{negative_q}} || fine[27:24] != {4{negative_q}};

  always_ff @(posedge clk_i) begin
    if (enable_i) begin
      coarse_q <= coarse[39:0];
      negative_q <= value_i[BITS-1];
      overflow_q <= coarse[87:39] != {49{value_i[BITS-1]}};
      amount_q <= amount_i[3:0];
      early_multiplier_q <= multiplier_i;

      shifted_q <= overflow ? {negative_q, {24{!negative_q}}} : fine[24:0];
      multiplier_q <= early_multiplier_q;
      product_q <= shifted_q * multiplier_q;
      rounded_q <= product_q + 41'sh400000;
    end
  end

  // Nothing left over after adding a half is a tie, which goes to the even side.
  assign result_o = {rounded_q[40:24], rounded_q[23] && rounded_q[22:0] != 0};
endmodule
