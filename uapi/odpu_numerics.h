/* SPDX-License-Identifier: MIT */
/* The ODPU's arithmetic. Every implementation of the device gives exactly these results. */
#ifndef ODPU_NUMERICS_H
#define ODPU_NUMERICS_H

#include <stdint.h>

#define ODPU_SUM_BITS 48
#define ODPU_RESCALE_BITS 25
#define ODPU_RESCALE_POINT 23
#define ODPU_SHIFT_MIN (-24)
#define ODPU_SHIFT_MAX 39
#define ODPU_TABLE_ENTRIES 257

/* Stands for multiplier * 2^(-23 - shift). Keep |multiplier| >= 2^14 for full range. */
struct odpu_scale {
	int16_t multiplier, shift;
};

#define ODPU_SCALE_ONE ((struct odpu_scale){ 1 << 14, -9 })

/* The output stage's parameters for one channel: 16 bytes in the weight buffer. */
struct odpu_record {
	uint32_t bias_low;
	int16_t bias_high;
	int16_t first_multiplier, addend_multiplier, second_multiplier;
	int8_t first_shift, addend_shift, second_shift;
	uint8_t reserved;
};

static inline int64_t odpu_clamp(int64_t value, int64_t low, int64_t high)
{
	value = value < low ? low : value;
	return value > high ? high : value;
}

static inline int64_t odpu_saturate(int64_t value, int bits)
{
	int64_t limit = (int64_t)1 << (bits - 1);

	return odpu_clamp(value, -limit, limit - 1);
}

/* Accumulators wrap at 48 bits, which takes over 2^17 full-scale int16 products. */
static inline int64_t odpu_wrap(int64_t sum)
{
	return (int64_t)((uint64_t)sum << (64 - ODPU_SUM_BITS)) >> (64 - ODPU_SUM_BITS);
}

static inline int64_t odpu_record_bias(const struct odpu_record *record)
{
	return record->bias_high * ((int64_t)1 << 32) + record->bias_low;
}

/*
 * Shifts to 25 bits (flooring, saturating), multiplies, and rounds off 23 bits with ties to even:
 * one shifter and one DSP slice. 25 bits also fit a float exactly, so one fused multiply-add
 * gives a CPU the same result.
 */
static inline int32_t odpu_rescale(int64_t value, int multiplier, int shift)
{
	const int64_t half = (int64_t)1 << (ODPU_RESCALE_POINT - 1);
	int64_t product;

	shift = (int)odpu_clamp(shift, ODPU_SHIFT_MIN, ODPU_SHIFT_MAX);
	if (shift >= 0)
		value >>= shift;
	else
		value = odpu_saturate(value, ODPU_RESCALE_BITS) * ((int64_t)1 << -shift);
	product = odpu_saturate(value, ODPU_RESCALE_BITS) * multiplier;
	return (int32_t)((product + half - 1 + ((product >> ODPU_RESCALE_POINT) & 1)) >>
			 ODPU_RESCALE_POINT);
}

/* Entry i is the function's value at 256 * i - 32768. */
static inline int32_t odpu_interpolate(const int16_t table[ODPU_TABLE_ENTRIES], int32_t value)
{
	int index = (value >> 8) + 128;

	return table[index] + (((table[index + 1] - table[index]) * (value & 255) + 128) >> 8);
}

/*
 * The output stage, up to the zero point and the clamp. `first` is the record's first scale,
 * except in an `element` scale. Without an addend pass 0, and without a table NULL.
 */
static inline int32_t odpu_output_stage(int64_t sum, const struct odpu_record *record,
					struct odpu_scale first, int32_t addend,
					const int16_t *table)
{
	int32_t value = odpu_rescale(odpu_wrap(sum + odpu_record_bias(record)), first.multiplier,
				     first.shift);

	value += odpu_rescale(addend, record->addend_multiplier, record->addend_shift);
	value = (int32_t)odpu_saturate(value, 16);
	if (table)
		value = odpu_interpolate(table, value);
	return odpu_rescale(value, record->second_multiplier, record->second_shift);
}

/* The scale 1/value or 1/sqrt(value), to 14 bits. Values under 1 count as 1. */
static inline struct odpu_scale odpu_invert(int64_t value, int root)
{
	uint64_t positive = value < 1 ? 1 : (uint64_t)value;
	uint64_t head, multiplier = 0;
	int exponent = 0;

	while (positive >> (exponent + 1))
		exponent++;
	if (root)
		exponent &= ~1;
	head = (positive << 16) >> exponent;
	for (uint64_t bit = 1 << 14; bit; bit >>= 1) {
		uint64_t trial = multiplier | bit;

		if (root ? trial * trial * head <= (uint64_t)1 << 46
			 : trial * head <= (uint64_t)1 << 31)
			multiplier = trial;
	}
	return (struct odpu_scale){ (int16_t)multiplier, (int16_t)((exponent >> !!root) - 8) };
}

#endif
