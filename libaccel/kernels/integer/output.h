/* SPDX-License-Identifier: MIT */
/* The output stage. It goes down a tile one vector of channels at a time, records in registers. */
#ifndef LIBACCEL_KERNELS_INTEGER_OUTPUT_H
#define LIBACCEL_KERNELS_INTEGER_OUTPUT_H

#include "libaccel/kernels/integer/element.h"
#include "libaccel/kernels/integer/rescale.h"

struct __attribute__((may_alias)) record_lanes {
	vint bias, bias_high; /* bits 0 to 31, and 16 to 47 */
	vint first_multiplier, first_shift;
	struct rescaler first, addend, second;
};

_Static_assert(sizeof(struct record_lanes) * (INT_GROUP / LANES) <=
		       sizeof(((struct int_records *)0)->lanes),
	       "the unpacked records do not fit");

INLINE const struct record_lanes *record_lanes(const struct int_records *records, int channel)
{
	return (const struct record_lanes *)records->lanes + channel / LANES;
}

INLINE vint signed_byte(vint word, int index)
{
	return (vint)((vuint)word << (24 - 8 * index)) >> 24;
}

static void UKERNEL(records_unpack)(const uint8_t *records, size_t stride, int channels,
				    struct int_records *unpacked)
{
	struct record_lanes *to = (struct record_lanes *)unpacked->lanes;
	const int padded = (int)round_up(channels, LANES);
	vint bias_bits = splat(0), irregular = splat(0);
	int32_t words[4][INT_GROUP], largest = 0, signs = 0;

	for (int channel = 0; channel < padded; channel++) {
		const uint8_t *record = records + min64(channel, channels - 1) * stride;

		UNROLL
		for (int i = 0; i < 4; i++)
			words[i][channel] = read_s32(record + 4 * i);
	}
	for (int channel = 0; channel < channels; channel += LANES, to++) {
		vint first = load_vector(&words[1][channel]);
		vint multipliers = load_vector(&words[2][channel]);
		vint shifts = load_vector(&words[3][channel]);

		to->bias = load_vector(&words[0][channel]);
		to->bias_high = (vint)((vuint)first << 16 | (vuint)to->bias >> 16);
		to->first_multiplier = first >> 16;
		to->first_shift = signed_byte(shifts, 0);
		to->first = make_rescaler(to->first_multiplier, to->first_shift);
		to->addend = make_rescaler(low_half(multipliers), signed_byte(shifts, 1));
		to->second = make_rescaler(multipliers >> 16, signed_byte(shifts, 2));
		bias_bits = int_max(bias_bits, to->bias_high ^ to->bias_high >> 31);
		irregular |= find_irregular(to->first_multiplier, signed_byte(shifts, 2));
	}
	for (int lane = 0; lane < LANES; lane++) {
		largest = bias_bits[lane] > largest ? bias_bits[lane] : largest;
		signs |= irregular[lane];
	}
	unpacked->largest_bias = ((int64_t)largest + 1) << 16;
	unpacked->regular = signs >= 0;
}

INLINE void rescale_wide_strip(struct int_extent extent, struct record_lanes record,
			       const struct int_view *scales, struct int_sums *sums, int channel)
{
	const int lanes = (int)min64(extent.channels - channel, LANES);
	vint multiplier = record.first_multiplier, shift = record.first_shift;

	for (int row = 0, p = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, p++) {
			vint low = wrapping_add(load_vector(&sums->low[p][channel]),
						record.bias & 0xffff);
			vint high = wrapping_add(load_vector(&sums->high[p][channel]),
						 wrapping_add(record.bias_high, low >> 16));
			struct rescaler by;

			if (scales) {
				const uint8_t *at = view_at(scales, row, column);
				vint scale = scales->broadcast
						     ? splat(read_s32(at))
						     : load_bytes(at + 4 * channel, 4 * lanes);

				multiplier = low_half(scale);
				shift = record.first_shift + (scale >> 16);
			}
			by = make_rescaler(multiplier, shift);
			by.right = splat(0);
			store_vector(&sums->low[p][channel],
				     rescale(shift_wide(high, low & 0xffff, shift), &by));
		}
	}
}

static void UKERNEL(s48_s32_rescale)(struct int_extent extent, const struct int_records *records,
				     const struct int_view *scales, struct int_sums *sums)
{
	for (int channel = 0; channel < extent.channels; channel += LANES) {
		const struct record_lanes *record = record_lanes(records, channel);

		if (scales) {
			const struct int_view copy = *scales;

			rescale_wide_strip(extent, *record, &copy, sums, channel);
		} else {
			rescale_wide_strip(extent, *record, NULL, sums, channel);
		}
	}
}

#define OUTPUT_COLUMNS 4
#define for_each_column(i, columns) UNROLL for (int i = 0; i < (columns); i++)

/* How an instruction's stage differs from the simplest. */
enum {
	STEP_RESCALED = 1,
	STEP_ADDEND = 2,
	STEP_TABLE = 4,
	STEP_IRREGULAR = 8,
	STEP_ANY_TYPE = 16 /* an operand is not plain */
};

/* Up to the table. */
INLINE vint middle_value(vint sum, const struct int_stage *stage, const struct record_lanes *record,
			 int row, int column, int channel, int lanes, int steps)
{
	if (!(steps & (STEP_RESCALED | STEP_ADDEND | STEP_IRREGULAR)))
		return regular_first(sum + record->bias, &record->first);
	if (!(steps & STEP_RESCALED))
		sum = rescale(sum + record->bias, &record->first);
	if (steps & STEP_ADDEND)
		sum += rescale(load_operand(&stage->addend, view_at(&stage->addend, row, column),
					    channel, lanes, !(steps & STEP_ANY_TYPE)),
			       &record->addend);
	return saturate_to_short(sum);
}

INLINE void store_columns(const struct int_stage *stage, vint *values, uint8_t *out, int columns,
			  int channel, int lanes, bool bytes)
{
	const ptrdiff_t stride = stage->out.column_stride;

	if (bytes && lanes == LANES && columns == OUTPUT_COLUMNS) {
		store_four_u8(out + channel, stride, values, stage->min, stage->max);
		return;
	}
	for_each_column(i, columns) {
		vint value = int_clamp(values[i], splat(stage->min), splat(stage->max));

		if (bytes)
			store_u8(out + i * stride + channel, value, lanes);
		else
			store_s16(out + i * stride + 2 * channel, value, lanes);
	}
}

/*
 * Each step is taken for a few neighbouring columns before the next: one column's steps are too
 * long a chain for the processor to overlap with another's.
 */
INLINE void output_columns(const struct int_stage *stage, const struct record_lanes *record,
			   const int32_t *sums, int row, int column, int columns, int channel,
			   int lanes, int steps)
{
	vint values[OUTPUT_COLUMNS];

	for_each_column(i, columns)
		values[i] = load_vector(sums + i * INT_GROUP);
	if (!(steps & ~STEP_ANY_TYPE)) {
		for_each_column(i, columns)
			values[i] = regular_both(values[i] + record->bias, &record->first,
						 &record->second);
	} else {
		for_each_column(i, columns)
			values[i] = middle_value(values[i], stage, record, row, column + i, channel,
						 lanes, steps);
		if (steps & STEP_TABLE) {
			for_each_column(i, columns)
				values[i] = interpolate(stage->table, values[i]);
		}
		for_each_column(i, columns)
			values[i] = steps & STEP_IRREGULAR
					    ? rescale(values[i], &record->second)
					    : regular_second(values[i], &record->second);
	}
	for_each_column(i, columns)
		values[i] += stage->out.zero_point;
	store_columns(stage, values, view_at(&stage->out, row, column), columns, channel, lanes,
		      !(steps & STEP_ANY_TYPE) || stage->out.type == ODPU_U8);
}

INLINE void output_strip(struct int_extent extent, const struct int_stage *given,
			 const struct int_sums *sums, int channel, int lanes, int steps)
{
	/* Copies, which the stores cannot alias. */
	const struct int_stage stage = *given;
	const struct record_lanes record = *record_lanes(stage.records, channel);

	for (int row = 0; row < extent.rows; row++) {
		const int32_t(*from)[INT_GROUP] = &sums->low[row * extent.columns];
		int column = 0;

		for (; column + OUTPUT_COLUMNS <= extent.columns; column += OUTPUT_COLUMNS)
			output_columns(&stage, &record, &from[column][channel], row, column,
				       OUTPUT_COLUMNS, channel, lanes, steps);
		for (; column < extent.columns; column++)
			output_columns(&stage, &record, &from[column][channel], row, column, 1,
				       channel, lanes, steps);
	}
}

INLINE void output_vectors(struct int_extent extent, const struct int_stage *stage,
			   const struct int_sums *sums, int steps)
{
	for (int channel = 0; channel + LANES <= extent.channels; channel += LANES)
		output_strip(extent, stage, sums, channel, LANES, steps);
}

static void UKERNEL(s32_output)(struct int_extent extent, const struct int_stage *stage,
				const struct int_sums *sums)
{
	const int rest = extent.channels % LANES;
	int steps = stage->rescaled ? STEP_RESCALED : 0;

	if (stage->addend.data)
		steps |= STEP_ADDEND | (is_plain(&stage->addend) ? 0 : STEP_ANY_TYPE);
	if (stage->table)
		steps |= STEP_TABLE;
	if (!stage->records->regular)
		steps |= STEP_IRREGULAR;
	if (!is_plain(&stage->out))
		steps |= STEP_ANY_TYPE;

	switch (steps) {
#define COMMON(constant)                                       \
	case constant:                                         \
		output_vectors(extent, stage, sums, constant); \
		break
		COMMON(0);
		COMMON(STEP_ANY_TYPE);
		COMMON(STEP_ADDEND);
		COMMON(STEP_TABLE);
#undef COMMON
	default:
		output_vectors(extent, stage, sums, steps);
	}
	if (rest)
		output_strip(extent, stage, sums, extent.channels - rest, rest, steps);
}

#endif
