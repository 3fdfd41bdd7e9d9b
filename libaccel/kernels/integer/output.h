/* SPDX-License-Identifier: MIT */
/* The output stage. It goes down a tile a chunk of channels at a time, records in registers. */
#ifndef LIBACCEL_KERNELS_INTEGER_OUTPUT_H
#define LIBACCEL_KERNELS_INTEGER_OUTPUT_H

#include <stdlib.h>

#include "libaccel/kernels/integer/element.h"
#include "libaccel/kernels/integer/rescale.h"

struct __attribute__((may_alias)) record_lanes {
	vint bias, bias_high;	  /* bits 0 to 31, and 16 to 47 */
	vint near_bias, far_bias; /* for narrow sums: before and after the first shift */
	vint first_multiplier, first_shift;
	struct rescaler first, addend, second;
	vint second_multiplier, second_unit; /* for rescale_pair() */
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

/* Word i of each lane's record. Lanes beyond the last record repeat it. */
INLINE void load_records(vint words[4], const uint8_t *records, size_t stride, int count)
{
	uint8_t padded[LANES * sizeof(struct odpu_record)];
	vint halves[4];

	if (!stride) {
		for_each_vector(i, 4)
			words[i] = splat(read_s32(records + 4 * i));
		return;
	}
	for (int lane = 0; count < LANES && lane < LANES; lane++)
		memcpy(padded + lane * stride, records + min64(lane, count - 1) * stride,
		       sizeof(struct odpu_record));
	records = count < LANES ? padded : records;
	for_each_vector(i, 4)
		halves[i] = alternate_lanes(load_vector(records + i / 2 * 2 * VECTOR_BYTES),
					    load_vector(records + (i / 2 * 2 + 1) * VECTOR_BYTES),
					    i % 2);
	for_each_vector(i, 4)
		words[i] = alternate_lanes(halves[i % 2], halves[i % 2 + 2], i / 2);
}

/*
 * A channel with faint weights has a huge bias, and trained networks have many. Its nearest
 * multiple of the shift's unit can be added after the shift, so that the sums stay narrow. Beyond
 * `limit`, only the sign of either part matters.
 */
static void split_biases(struct int_records *unpacked, int channels)
{
	const int64_t limit = 2 * INT_NEAR_BIAS;

	for (int channel = 0; channel < channels; channel++) {
		struct record_lanes *to = (struct record_lanes *)unpacked->lanes + channel / LANES;
		const int lane = channel % LANES;
		int64_t bias = to->bias_high[lane], far, unit;

		if (llabs(bias) < INT_NEAR_BIAS >> 16)
			continue;
		bias = bias * 65536 + (to->bias[lane] & 0xffff);
		unit = (int64_t)1 << clamp64(to->first_shift[lane], 0, ODPU_SHIFT_MAX);
		far = (bias + unit / 2) >> __builtin_ctzll(unit);
		to->near_bias[lane] = (int32_t)clamp64(bias - far * unit, -limit, limit);
		to->far_bias[lane] = (int32_t)clamp64(far, -limit, limit);
	}
	unpacked->largest_bias = (int32_t)limit + 2 * RESCALE_LIMIT;
	unpacked->traits |= TRAIT_SHIFTS;
}

static void UKERNEL(records_unpack)(const uint8_t *records, size_t stride, int channels,
				    struct int_records *unpacked)
{
	struct record_lanes *to = (struct record_lanes *)unpacked->lanes;
	vint bias_bits = splat(0), traits = splat(0);
	int32_t lanes[2][LANES], all_bias_bits = 0, all_traits = 0;

	for (int channel = 0; channel < channels; channel += LANES, to++) {
		vint words[4], shifts[3];

		load_records(words, records + channel * stride, stride, channels - channel);
		for_each_vector(i, 3)
			shifts[i] = signed_byte(words[3], i);
		to->near_bias = to->bias = words[0];
		to->far_bias = splat(0);
		to->bias_high = (vint)((vuint)words[1] << 16 | (vuint)words[0] >> 16);
		to->first_multiplier = words[1] >> 16;
		to->first_shift = shifts[0];
		to->first = make_rescaler(to->first_multiplier, shifts[0]);
		to->addend = make_rescaler(low_half(words[2]), shifts[1]);
		to->second = make_rescaler(words[2] >> 16, shifts[2]);
		to->second_multiplier = words[2] >> 16;
		to->second_unit = (1 << 14) >> short_shift_of(shifts[2]);
		bias_bits |= to->bias_high ^ to->bias_high >> 31;
		traits |= find_traits(to->first_multiplier, shifts[0], low_half(words[2]),
				      shifts[1], words[2] >> 16, shifts[2]);
	}
	/* Vectors go in pairs. An idle one could overflow on a record that the traits leave out. */
	if ((channels + LANES - 1) / LANES % 2)
		*to = to[-1];
	store_vector(lanes[0], bias_bits);
	store_vector(lanes[1], traits);
#pragma omp simd reduction(| : all_bias_bits, all_traits)
	for (int lane = 0; lane < LANES; lane++) {
		all_bias_bits |= lanes[0][lane];
		all_traits |= lanes[1][lane];
	}
	unpacked->traits = all_traits;
	unpacked->shared = !stride;
	if (all_bias_bits < INT_NEAR_BIAS >> 16)
		unpacked->largest_bias = (all_bias_bits + 1) << 16;
	else
		split_biases(unpacked, channels);
}

/* An operand of type `scale`, in place of a record's first multiplier. */
INLINE vint load_scales(const struct int_view *scales, const uint8_t *pixel, int channel, int lanes)
{
	return scales->broadcast ? splat(read_s32(pixel))
				 : load_bytes(pixel + 4 * channel, 4 * lanes);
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
				const vint scale = load_scales(scales, view_at(scales, row, column),
							       channel, lanes);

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

/* How an instruction's stage differs from the simplest. */
enum {
	STEP_SHIFTS = 1,
	STEP_RESCALED = 2,
	STEP_SCALES = 4,
	STEP_ADDEND = 8,
	STEP_NO_FIRST = 16, /* the sums are middle values, which fit int16 */
	STEP_NO_SECOND = 32,
	STEP_WIDE = 64,
	STEP_IRREGULAR = 128,
	STEP_SOURCE = 256,
	STEP_SHORT_SECOND = 512 /* with STEP_NO_SECOND: it is left to the store */
};

INLINE void scale_chunk(vmiddle *middles, const vint *values, const struct int_stage *stage,
			const struct record_lanes *records, const uint8_t *scales,
			struct chunk chunk)
{
	const bool same = stage->scales.broadcast && stage->records->shared;
	struct rescaler by;

	for_each_vector(i, chunk.vectors) {
		if (!i || !same) {
			const vint scale =
				load_scales(&stage->scales, scales, chunk.channel + i * LANES,
					    lanes_in(i, chunk.lanes));

			by = make_rescaler(low_half(scale), records[i].first_shift + (scale >> 16));
		}
		middles[i] = bounded_middle(values[i] >> by.right, &by);
	}
}

/* From narrow sums to the middle value, before any addend. */
INLINE void first_steps(vmiddle *middles, vint *values, const struct int_stage *stage,
			const struct record_lanes *records, int row, int column, struct chunk chunk,
			int steps)
{
	if (steps & STEP_RESCALED) {
		for_each_vector(i, chunk.vectors)
			middles[i] = middle_of(values[i]);
		return;
	}
	for_each_vector(i, chunk.vectors)
		values[i] = wrapping_add(values[i], records[i].near_bias);
	if (steps & STEP_SCALES) {
		scale_chunk(middles, values, stage, records, view_at(&stage->scales, row, column),
			    chunk);
		return;
	}
	if (steps & STEP_SHIFTS) {
		for_each_vector(i, chunk.vectors)
			values[i] = wrapping_add(values[i] >> records[i].first.right,
						 records[i].far_bias);
	}
	if (steps & (STEP_ADDEND | STEP_IRREGULAR)) {
		for_each_vector(i, chunk.vectors)
			middles[i] = bounded_middle(values[i], &records[i].first);
	} else {
		for_each_vector(i, chunk.vectors)
			middles[i] = regular_middle(values[i], &records[i].first);
	}
}

/* From narrow sums to the output, but for its clamp. */
INLINE void both_rescales(vint *values, const struct int_stage *stage,
			  const struct record_lanes *records, int row, int column,
			  struct chunk chunk, int steps)
{
	const int zero_point = stage->out.zero_point;
	vmiddle middles[4];
	vint addends[4];

	first_steps(middles, values, stage, records, row, column, chunk, steps);
	if (steps & STEP_ADDEND) {
		load_chunk(addends, &stage->addend, view_at(&stage->addend, row, column), chunk);
		for_each_vector(i, chunk.vectors) {
			const struct rescaler *by = &records[i].addend;

			if (steps & STEP_IRREGULAR)
				middles[i] = middle_plus(middles[i], rescale(addends[i], by));
			else
				middles[i] = middle_add(middles[i], addends[i], by);
		}
	}
	if (steps & STEP_NO_SECOND) {
		for_each_vector(i, chunk.vectors)
			values[i] = middle_value(middles[i]);
	} else if (steps & STEP_IRREGULAR) {
		for_each_vector(i, chunk.vectors)
			values[i] = rescale(saturate_to_short(middle_value(middles[i])),
					    &records[i].second) +
				    zero_point;
	} else {
		for_each_vector(i, chunk.vectors)
			values[i] = middle_second(middles[i], &records[i].second, zero_point);
	}
}

#ifdef HAS_SHORT_RESCALE
INLINE void store_middles(uint8_t *to, const vint *middles, const struct int_stage *stage,
			  const struct record_lanes *records, struct chunk chunk)
{
	const int last = chunk.vectors - 2, zero_point = stage->out.zero_point;
	vint multipliers[4], units[4];

	for_each_vector(i, chunk.vectors) {
		multipliers[i] = records[i].second_multiplier;
		units[i] = records[i].second_unit;
	}
	store_pairs_u8(to, rescale_pair(middles, multipliers, units, zero_point),
		       rescale_pair(middles + last, multipliers + last, units + last, zero_point),
		       chunk.lanes, stage->min, stage->max);
}
#endif

INLINE void output_position(const struct int_stage *stage, const struct record_lanes *records,
			    const int32_t *sums, int row, int column, struct chunk chunk, int steps)
{
	uint8_t *out = view_at(&stage->out, row, column);
	vint values[4];

	if (steps & STEP_NO_FIRST) {
		for_each_vector(i, chunk.vectors)
			values[i] = load_s16(
				(const uint8_t *)sums + 2 * (chunk.channel + i * LANES), LANES);
	} else if (steps & STEP_SOURCE) {
		load_chunk(values, &stage->source, view_at(&stage->source, row, column), chunk);
	} else {
		for_each_vector(i, chunk.vectors)
			values[i] = load_vector(sums + chunk.channel + i * LANES);
	}
	if (steps & STEP_NO_FIRST) {
		for_each_vector(i, chunk.vectors) {
			if (steps & STEP_IRREGULAR)
				values[i] = rescale(values[i], &records[i].second) +
					    stage->out.zero_point;
			else
				values[i] = regular_second(values[i], &records[i].second,
							   stage->out.zero_point);
		}
	} else {
		both_rescales(values, stage, records, row, column, chunk, steps);
	}
	if (steps & STEP_WIDE) {
		for_each_vector(i, chunk.vectors / 2)
			store_s16(out + 2 * (chunk.channel + i * SHORT_LANES), values + 2 * i,
				  (int)min64(chunk.lanes, SHORT_LANES), stage->min, stage->max);
		return;
	}
#ifdef HAS_SHORT_RESCALE
	if (steps & STEP_SHORT_SECOND) {
		store_middles(out + chunk.channel, values, stage, records, chunk);
		return;
	}
#endif
	for_each_vector(i, 4 - chunk.vectors)
		values[2 + i] = values[i];
	store_u8(out + chunk.channel, values, chunk.lanes, stage->min, stage->max);
}

INLINE void output_chunk(struct chunk chunk, struct int_extent extent,
			 const struct int_stage *given, const struct int_sums *sums, int steps,
			 bool special)
{
	/* Copies, which the stores cannot alias, where only a few members are needed. */
	const struct int_stage stage = *given;
	const struct record_lanes *records = record_lanes(stage.records, chunk.channel);
	const int32_t *from = sums->low[0];
	struct record_lanes copies[4];

	if (special) {
		for_each_vector(i, chunk.vectors)
			copies[i] = records[i];
		records = copies;
	}
	for (int row = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, from += INT_PITCH)
			output_position(&stage, records, from, row, column, chunk, steps);
	}
}

static void output_pass(struct int_extent extent, const struct int_stage *stage,
			const struct int_sums *sums, int steps)
{
	const int plain = STEP_SHIFTS | STEP_RESCALED | STEP_SOURCE | STEP_WIDE | STEP_NO_SECOND;

	/* A loop for all stages that have the steps `fixed`, and no others but those in `open`. */
#define SPECIAL(fixed, open)                                                       \
	if ((steps & ~(open)) == (fixed)) {                                        \
		for_each_chunk(extent.channels, output_chunk, extent, stage, sums, \
			       (fixed) | (steps & (open)), true);                  \
		return;                                                            \
	}
	SPECIAL(STEP_WIDE | STEP_NO_SECOND, STEP_SHIFTS)
#ifdef HAS_SHORT_RESCALE
	SPECIAL(STEP_SHORT_SECOND | STEP_NO_SECOND, STEP_SHIFTS)
	SPECIAL(STEP_SHORT_SECOND | STEP_NO_SECOND | STEP_SOURCE, 0)
#endif
	SPECIAL(0, plain)
	SPECIAL(STEP_ADDEND, plain)
	SPECIAL(STEP_NO_FIRST, STEP_WIDE)
	SPECIAL(STEP_SCALES | STEP_SOURCE | STEP_WIDE, STEP_NO_SECOND)
#undef SPECIAL
	for_each_chunk(extent.channels, output_chunk, extent, stage, sums, steps, false);
}

static int steps_to_middle(const struct int_stage *stage)
{
	const int traits = stage->records->traits;
	int steps = stage->source.data ? STEP_SOURCE : 0, irregular = 0;

	if (stage->rescaled) {
		steps |= STEP_RESCALED;
	} else if (stage->scales.data) {
		steps |= STEP_SCALES;
	} else {
		steps |= traits & TRAIT_SHIFTS ? STEP_SHIFTS : 0;
		irregular |= TRAIT_ODD_FIRST;
	}
	if (stage->addend.data) {
		steps |= STEP_ADDEND;
		irregular |=
			TRAIT_ODD_ADDEND | (stage->addend.type == ODPU_U8 ? 0 : TRAIT_LARGE_ADDEND);
	}
	return steps | (traits & irregular ? STEP_IRREGULAR : 0);
}

/* Of the int16 values at the start of each position's sums. */
static void apply_table(struct int_extent extent, const struct int_table *given,
			struct int_sums *sums)
{
	/* A copy, which the stores cannot alias. */
	const struct int_table table = *given;
	const int positions = extent.rows * extent.columns;

	for (int at = 0; 2 * at < extent.channels; at += LANES) {
		for (int p = 0; given->steep && p < positions; p++)
			store_vector(&sums->low[p][at],
				     interpolate_halves(given, &sums->low[p][at]));
		for (int p = 0; !table.steep && p < positions; p++)
			store_vector(&sums->low[p][at],
				     interpolate_gently(&table, &sums->low[p][at]));
	}
}

/*
 * With a table there are three passes, and the middle values take the place of the sums. As one
 * loop, the steps would be too long a chain for the processor to overlap with the next position's.
 */
static void UKERNEL(s32_output)(struct int_extent extent, const struct int_stage *stage,
				struct int_sums *sums)
{
	const int traits = stage->records->traits,
		  wide = stage->out.type == ODPU_U8 ? 0 : STEP_WIDE;
	int steps = steps_to_middle(stage), irregular = TRAIT_ODD_SECOND;

	if (stage->table) {
		struct int_stage first = *stage;

		first.out = (struct int_view){ (uint8_t *)sums->low,
					       extent.columns * sizeof(*sums->low),
					       sizeof(*sums->low), .type = ODPU_S16 };
		first.min = INT16_MIN;
		first.max = INT16_MAX;
		output_pass(extent, &first, sums, steps | STEP_WIDE | STEP_NO_SECOND);
		apply_table(extent, stage->table, sums);
		steps = STEP_NO_FIRST;
	} else if (wide && !(traits & TRAIT_SECOND)) {
		steps |= STEP_NO_SECOND;
#ifdef HAS_SHORT_RESCALE
	} else if (!wide && !(traits & TRAIT_LONG_SECOND) &&
		   (!steps || steps == STEP_SHIFTS || steps == STEP_SOURCE)) {
		steps |= STEP_SHORT_SECOND | STEP_NO_SECOND;
#endif
	} else {
		irregular |= TRAIT_FAINT_SECOND;
	}
	output_pass(extent, stage, sums, steps | wide | (traits & irregular ? STEP_IRREGULAR : 0));
}

#endif
