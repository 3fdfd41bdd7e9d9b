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
	vint bias_bits = splat(0), second_differs = splat(0);
	int32_t words[4][INT_GROUP], largest = 0, has_second = 0;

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
		second_differs |= (multipliers >> 16 ^ ODPU_SCALE_ONE.multiplier) |
				  (signed_byte(shifts, 2) ^ ODPU_SCALE_ONE.shift);
	}
	for (int lane = 0; lane < LANES; lane++) {
		largest = bias_bits[lane] > largest ? bias_bits[lane] : largest;
		has_second |= second_differs[lane];
	}
	unpacked->largest_bias = ((int64_t)largest + 1) << 16;
	unpacked->has_second = has_second;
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
				     rescale(shift_wide(high, low & 0xffff, shift), &by, 0));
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

/* The steps that an instruction needs. */
enum {
	STEP_FIRST = 1,
	STEP_ADDEND = 2,
	STEP_TABLE = 4,
	STEP_SECOND = 8,
	STEP_ANY_TYPE = 16 /* an operand is not plain */
};

/* Without a table or a second rescale, the final clamp does the work of saturating to int16. */
INLINE vint output_steps(vint value, vint addend, const struct record_lanes *record,
			 const int16_t *table, int zero_point, int steps)
{
	const int offset = steps & (STEP_TABLE | STEP_SECOND) ? 0 : zero_point;

	if (steps & STEP_FIRST)
		value = rescale(value + record->bias, &record->first, offset);
	else
		value += offset;
	if (steps & STEP_ADDEND)
		value += rescale(addend, &record->addend, 0);
	if (!(steps & (STEP_TABLE | STEP_SECOND)))
		return value;
	value = int_clamp(value, splat(INT16_MIN), splat(INT16_MAX));
	if (steps & STEP_TABLE)
		value = interpolate(table, value);
	return rescale(value, &record->second, zero_point);
}

INLINE void output_strip(struct int_extent extent, const struct int_stage *given,
			 const struct int_sums *sums, int channel, int lanes, int steps)
{
	/* Copies, which the stores cannot alias. */
	const struct int_stage stage = *given;
	const struct record_lanes record = *record_lanes(stage.records, channel);
	const bool plain = !(steps & STEP_ANY_TYPE);
	const vint min = splat(stage.min), max = splat(stage.max);
	const int32_t *from = &sums->low[0][0] + channel;
	alignas(INT_VECTOR_BYTES) int16_t table[ODPU_TABLE_ENTRIES];

	if (steps & STEP_TABLE && LANES == 16)
		memcpy(table, stage.table, sizeof(table));
	for (int row = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, from += INT_GROUP) {
			uint8_t *out = view_at(&stage.out, row, column);
			vint value = splat(0);

			if (steps & STEP_ADDEND)
				value = load_operand(&stage.addend,
						     view_at(&stage.addend, row, column), channel,
						     lanes, plain);
			value = output_steps(load_vector(from), value, &record,
					     LANES == 16 ? table : stage.table,
					     stage.out.zero_point, steps);
			value = int_clamp(value, min, max);
			if (plain || stage.out.type == ODPU_U8)
				store_u8(out + channel, value, lanes);
			else
				store_s16(out + 2 * channel, value, lanes);
		}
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
	int steps = stage->rescaled ? 0 : STEP_FIRST;

	if (stage->addend.data)
		steps |= STEP_ADDEND | (is_plain(&stage->addend) ? 0 : STEP_ANY_TYPE);
	if (stage->table)
		steps |= STEP_TABLE | STEP_SECOND;
	if (stage->records->has_second)
		steps |= STEP_SECOND;
	if (!is_plain(&stage->out))
		steps |= STEP_ANY_TYPE;

	switch (steps) {
#define COMMON(constant)                                       \
	case constant:                                         \
		output_vectors(extent, stage, sums, constant); \
		break
		COMMON(STEP_FIRST);
		COMMON(STEP_FIRST | STEP_SECOND);
		COMMON(STEP_FIRST | STEP_ADDEND | STEP_SECOND);
		COMMON(STEP_FIRST | STEP_TABLE | STEP_SECOND);
#undef COMMON
	default:
		output_vectors(extent, stage, sums, steps);
	}
	if (rest)
		output_strip(extent, stage, sums, extent.channels - rest, rest, steps);
}

#endif
