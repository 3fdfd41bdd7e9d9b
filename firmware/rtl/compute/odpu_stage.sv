// SPDX-License-Identifier: MIT
`default_nettype none

// The output stage, which both engines share: takes a token each cycle, and never stalls.
//
// Sums are eight bytes wide in the data buffer, so a row holds a quarter of the lanes'. Work that
// reads or writes them goes a quarter at a time, through the only lanes' worth of adders for it.
module odpu_stage (
    input wire logic clk_i,
    input wire logic rst_i,
    input wire logic clear_i,  // zeroes the tables, if held for 512 cycles

    input wire odpu_compute_pkg::token_t                                               token_i,
    input wire logic                              [       odpu_chip_pkg::ROW_BITS-1:0] data_i,
    input wire odpu_compute_pkg::parameter_load_t                                      load_i,
    input wire logic                              [odpu_chip_pkg::WEIGHT_ROW_BITS-1:0] weights_i,

    // Bit 0 is the matrix engine's, and bit 1 the vector engine's.
    output var  logic [                                                  1:0] result_read_o,
    output var  logic [                                                  1:0] result_pop_o,
    input  wire logic [odpu_pkg::MATRIX_CHANNELS*odpu_chip_pkg::SUM_BITS-1:0] matrix_result_i,
    input  wire logic [          odpu_pkg::LANES*odpu_chip_pkg::SUM_BITS-1:0] vector_result_i,

    output var  odpu_chip_pkg::write_t                               write_o,
    output var  logic                  [odpu_chip_pkg::ROW_BITS-1:0] write_data_o,
    output var  logic                  [                        1:0] done_o
);
  localparam int LANES = odpu_pkg::LANES;
  localparam int QUARTER = odpu_compute_pkg::QUARTER;
  localparam int SUM_BITS = odpu_chip_pkg::SUM_BITS;
  localparam int ROW_BITS = odpu_chip_pkg::ROW_BITS;
  // Cycles since the token: its data, the lanes' cycle 0, and their result.
  localparam int DATA = odpu_chip_pkg::DATA_LATENCY;
  localparam int LANE = DATA + 1;
  localparam int OUT = LANE + 20;
  // A write can be read from OUT + 3 on, and no instruction reaches the buffers within ten cycles
  // of the end that it waits for.
  localparam int DONE = OUT - 6;
  localparam int RECORD_BITS = $bits(odpu_compute_pkg::record_t);

  for (genvar i = 0; i <= OUT; i++) begin : g_at
    odpu_compute_pkg::token_t token;

    if (i == 0) begin : g_now
      assign token = token_i;
    end else begin : g_later
      always_ff @(posedge clk_i) token <= g_at[i-1].token;
    end
  end

  odpu_compute_pkg::token_t before_fetch, before_data, at_data, at_0, at_1, at_2, at_8, at_10;
  odpu_compute_pkg::token_t at_12, at_18, at_19, at_out, before_done;

  assign before_fetch = g_at[DATA-3].token;
  assign {before_data, at_data} = {g_at[DATA-1].token, g_at[DATA].token};
  assign {at_0, at_1, at_2} = {g_at[LANE].token, g_at[LANE+1].token, g_at[LANE+2].token};
  assign {at_8, at_10, at_12} = {g_at[LANE+8].token, g_at[LANE+10].token, g_at[LANE+12].token};
  assign {at_18, at_19} = {g_at[LANE+18].token, g_at[LANE+19].token};
  assign {at_out, before_done} = {g_at[OUT].token, g_at[DONE-1].token};

  logic [1:0] fetches;
  logic by_quarter_1;

  assign fetches = 2'(before_fetch.valid && before_fetch.has_result) << before_fetch.for_vector;
  always_ff @(posedge clk_i) begin
    result_read_o <= fetches;
    result_pop_o  <= before_fetch.pops ? fetches : '0;
  end

  // It steers each lane's widest adder, for which the end of a shift register is too slow.
  odpu_copy u_by_quarter (
      .clk_i,
      .d_i(at_0.by_quarter),
      .q_o(by_quarter_1)
  );

  logic [ROW_BITS-1:0] row_q, addends_q, raw_q, raw_2_q, raw;
  logic [25*LANES-1:0] scales_q;
  // An engine's sums are 0 unless the token takes them. They meet in the lanes' adders, for free.
  logic [LANES*SUM_BITS-1:0] matrix_sums, matrix_0_q, matrix_1_q, vector_0_q, vector_1_q;
  logic [QUARTER*SUM_BITS-1:0] quarter_q;
  logic [QUARTER*64-1:0] quarter_bytes;
  logic [$clog2(OUT+1)-1:0] busy_q;
  logic enable_q, no_row_q, takes_addends_q;
  logic [1:0] takes_scales_q;

  assign matrix_sums = at_data.upper_half ?
      matrix_result_i[$bits(matrix_result_i)-1-:LANES*SUM_BITS] : matrix_result_i[LANES*SUM_BITS-1:0];

  always_ff @(posedge clk_i) begin
    if (g_at[1].token.valid) busy_q <= $bits(busy_q)'(OUT);
    else if (busy_q != 0) busy_q <= busy_q - 1;
    enable_q <= busy_q != 0;
    no_row_q <= before_data.read == odpu_compute_pkg::READ_NONE;
    takes_addends_q <= before_data.valid && before_data.read == odpu_compute_pkg::READ_ADDEND;
    // The low scales go to all lanes, so that a broadcast one takes a single read.
    takes_scales_q <= !before_data.valid ? '0 :
        {2{before_data.read == odpu_compute_pkg::READ_LOW_SCALES}} |
        {before_data.read == odpu_compute_pkg::READ_HIGH_SCALES, 1'b0};

    row_q <= no_row_q ? '0 : data_i;
    if (takes_addends_q) addends_q <= data_i;
    {matrix_0_q, vector_0_q} <= {matrix_sums, vector_result_i};
    {matrix_1_q, vector_1_q} <= {matrix_0_q, vector_0_q};
  end

  // Nine bits of a shift are enough: a record's own cannot bring more back within range.
  for (genvar i = 0; i < LANES; i++) begin : g_scale
    logic [31:0] scale;

    assign scale = data_i[32*(i%(LANES/2))+:32];
    always_ff @(posedge clk_i) begin
      if (takes_scales_q[2*i/LANES]) begin
        scales_q[25*i+:25] <= {
          scale[31], scale[31:24] == {8{scale[31]}} ? scale[23:16] : {8{!scale[31]}}, scale[15:0]
        };
      end
    end
  end

  function automatic logic [SUM_BITS-1:0] pick(input logic [1:0] choice,
                                               input logic [4*SUM_BITS-1:0] sums);
    pick = choice[1] ? (choice[0] ? sums[3*SUM_BITS+:SUM_BITS] : sums[2*SUM_BITS+:SUM_BITS]) :
                       (choice[0] ? sums[SUM_BITS+:SUM_BITS] : sums[0+:SUM_BITS]);
  endfunction

  for (genvar i = 0; i < QUARTER; i++) begin : g_quarter
    logic [4*SUM_BITS-1:0] matrix_choices, vector_choices;
    logic [SUM_BITS-1:0] matrix_q, vector_q, earlier;
    logic earlier_is_greater;

    for (genvar j = 0; j < 4; j++) begin : g_choice
      assign matrix_choices[SUM_BITS*j+:SUM_BITS] = matrix_sums[SUM_BITS*(QUARTER*j+i)+:SUM_BITS];
      assign vector_choices[SUM_BITS*j+:SUM_BITS] = vector_result_i[SUM_BITS*(QUARTER*j+i)+:SUM_BITS];
    end

    assign earlier = row_q[64*i+:SUM_BITS];
    assign earlier_is_greater = $signed(earlier[15:0]) > $signed(vector_q[15:0]);
    always_ff @(posedge clk_i) begin
      matrix_q <= pick(at_data.quarter, matrix_choices);
      vector_q <= pick(at_data.quarter, vector_choices);
      if (!at_0.folds_max) quarter_q[SUM_BITS*i+:SUM_BITS] <= earlier + (matrix_q | vector_q);
      else begin
        quarter_q[SUM_BITS*i+:SUM_BITS] <=
            SUM_BITS'($signed(earlier_is_greater ? earlier[15:0] : vector_q[15:0]));
      end
    end
    assign quarter_bytes[64*i+:64] = 64'($signed(quarter_q[SUM_BITS*i+:SUM_BITS]));
  end

  logic [LANES/4-1:0] record_write;
  logic [odpu_compute_pkg::SLOT_BITS-1:0] record_slot;
  logic [4*RECORD_BITS-1:0] records;
  logic table_write;
  logic [8:0] table_index;
  odpu_compute_pkg::table_entry_t table_entry;
  logic [LANES*SUM_BITS-1:0] biased;
  logic [16*LANES-1:0] results;
  logic [8*LANES-1:0] narrow_results;

  odpu_stage_parameters u_parameters (
      .clk_i,
      .clear_i,
      .load_i,
      .weights_i,
      .record_write_o(record_write),
      .record_slot_o (record_slot),
      .records_o     (records),
      .table_write_o (table_write),
      .table_index_o (table_index),
      .table_entry_o (table_entry)
  );

  for (genvar i = 0; i < LANES; i++) begin : g_lane
    odpu_compute_pkg::record_t record;
    odpu_compute_pkg::first_scale_t first, first_q;
    odpu_compute_pkg::terms_t terms;
    odpu_compute_pkg::scale_t second;
    odpu_compute_pkg::table_entry_t entry;
    logic [7:0] entry_index;
    logic enable;

    assign record = records[RECORD_BITS*(i%4)+:RECORD_BITS];
    always_ff @(posedge clk_i) first_q <= first;

    odpu_copy u_enable (
        .clk_i,
        .d_i(enable_q),
        .q_o(enable)
    );
    odpu_lut_ram #(
        .WIDTH($bits(first)),
        .DEPTH(1 << odpu_compute_pkg::SLOT_BITS)
    ) u_firsts (
        .clk_i,
        .write_i        (record_write[i/4]),
        .write_address_i(record_slot),
        .write_data_i   (record.first),
        .read_address_i (at_data.slot),
        .read_data_o    (first)
    );
    odpu_lut_ram #(
        .WIDTH($bits(terms)),
        .DEPTH(1 << odpu_compute_pkg::SLOT_BITS)
    ) u_terms (
        .clk_i,
        .write_i        (record_write[i/4]),
        .write_address_i(record_slot),
        .write_data_i   (record.terms),
        .read_address_i (at_0.slot),
        .read_data_o    (terms)
    );
    odpu_lut_ram #(
        .WIDTH($bits(second)),
        .DEPTH(1 << odpu_compute_pkg::SLOT_BITS)
    ) u_seconds (
        .clk_i,
        .write_i        (record_write[i/4]),
        .write_address_i(record_slot),
        .write_data_i   (record.second),
        .read_address_i (at_12.slot),
        .read_data_o    (second)
    );
    odpu_ram #(
        .WIDTH($bits(entry)),
        .DEPTH(512)
    ) u_tables (
        .clk_i,
        .write_i        (table_write),
        .write_address_i(table_index),
        .write_data_i   (table_entry),
        .read_i         (at_8.has_table),
        .read_address_i ({at_8.for_vector, entry_index}),
        .read_data_o    (entry)
    );

    odpu_stage_lane u_lane (
        .clk_i,
        .enable_i            (enable),
        .first_0_i           (first_q),
        .terms_0_i           (terms),
        .entry_10_i          (entry),
        .second_12_i         (second),
        .has_scale_0_i       (at_0.has_scale),
        .scale_0_i           (scales_q[25*i+:25]),
        .has_addend_0_i      (at_0.has_addend),
        .s16_addend_0_i      (at_0.s16_addend),
        .addend_zero_0_i     (at_0.addend_zero_point),
        .u8_addend_0_i       (addends_q[8*i+:8]),
        .s16_addend_value_0_i(addends_q[16*i+:16]),
        .by_quarter_1_i      (by_quarter_1),
        .matrix_sum_1_i      (matrix_1_q[SUM_BITS*i+:SUM_BITS]),
        .vector_sum_1_i      (vector_1_q[SUM_BITS*i+:SUM_BITS]),
        .quarter_sum_1_i     (quarter_q[SUM_BITS*(i%QUARTER)+:SUM_BITS]),
        .has_table_10_i      (at_10.has_table),
        .zero_point_18_i     (at_18.zero_point),
        .min_19_i            (at_19.min),
        .max_19_i            (at_19.max),
        .biased_2_o          (biased[SUM_BITS*i+:SUM_BITS]),
        .entry_index_8_o     (entry_index),
        .result_20_o         (results[16*i+:16])
    );
    assign narrow_results[8*i+:8] = results[16*i+:8];
  end

  logic [31:0] inverse;

  odpu_invert u_invert (
      .clk_i,
      .value_i(biased[SUM_BITS-1:0]),
      .root_i (at_2.root),
      .scale_o(inverse)
  );

  // Sums and moved bytes pass the lanes by.
  always_ff @(posedge clk_i) begin
    raw_q   <= row_q;
    raw_2_q <= by_quarter_1 ? quarter_bytes : raw_q ^ {odpu_pkg::ROW_BYTES{at_1.flip, 7'd0}};
  end

  odpu_delay #(
      .WIDTH (ROW_BITS),
      .CYCLES(OUT - LANE - 2)
  ) u_raw (
      .clk_i,
      .d_i(raw_2_q),
      .q_o(raw)
  );

  always_ff @(posedge clk_i) begin
    write_o <= '0;
    write_o.valid <= at_19.valid && at_19.writes;
    write_o.banks <= odpu_chip_pkg::banks_of(at_19.address, at_19.limit);
    {write_o.address, write_o.first, write_o.limit} <= {at_19.address, at_19.first, at_19.limit};
    write_data_o <= at_out.out_type == odpu_pkg::U8 ? {results[ROW_BITS/2+:ROW_BITS/2], narrow_results} :
                    at_out.out_type == odpu_pkg::S16 ? results : raw;
    if (at_out.out_type == odpu_pkg::SCALE) write_data_o[31:0] <= inverse;
    done_o <= 2'(before_done.valid && before_done.done && !rst_i) << before_done.for_vector;
  end
endmodule

`default_nettype wire
