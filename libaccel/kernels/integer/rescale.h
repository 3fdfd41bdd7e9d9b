/* SPDX-License-Identifier: MIT */
/* odpu_rescale() and odpu_interpolate() on vectors. */
#ifndef LIBACCEL_KERNELS_INTEGER_RESCALE_H
#define LIBACCEL_KERNELS_INTEGER_RESCALE_H

#define RESCALE_LIMIT (1 << (ODPU_RESCALE_BITS - 1))

INLINE vint int_clamp(vint value, vint low, vint high)
{
	return int_min(int_max(value, low), high);
}

INLINE vint saturate_to_short(vint value)
{
	return int_clamp(value, splat(INT16_MIN), splat(INT16_MAX));
}

INLINE vint right_shift_of(vint shift)
{
	return int_clamp(shift, splat(0), splat(31));
}

INLINE vint left_shift_of(vint shift)
{
	return int_clamp(-shift, splat(0), splat(-ODPU_SHIFT_MIN));
}

/*
 * Records are regular if the first multiplier uses its full range or is 0, and the second shift is
 * from -9 to 0. The compiler's nearly always are. The result is negative in the other lanes.
 */
INLINE vint find_irregular(vint first_multiplier, vint second_shift)
{
	vint size = int_max(first_multiplier, -first_multiplier);

	return ((size - (1 << 14)) & -size) | -second_shift |
	       (second_shift + ODPU_RESCALE_BITS - 16);
}

#ifdef HAS_FMA
/* Floats around this are a whole number apart, so adding it rounds, with ties to even. */
#define ROUNDER 0x1.8p23f
#define ROUNDER_BITS 0x4b400000

/* A left shift is folded into the bounds and the factor. */
struct rescaler {
	vint right;
	vfloat low, high, factor;
};

INLINE struct rescaler make_rescaler(vint multiplier, vint shift)
{
	vint exponent = left_shift_of(shift) << 23;
	vfloat up = (vfloat)((vint)((vfloat){ 0 } + 0x1p-23f) + exponent);
	vfloat down = (vfloat)((vint)((vfloat){ 0 } + 1.0f) - exponent);

	return (struct rescaler){ right_shift_of(shift), down * (float)-RESCALE_LIMIT,
				  down * (float)(RESCALE_LIMIT - 1),
				  __builtin_convertvector(multiplier, vfloat) * up };
}

INLINE vfloat to_float(vint value)
{
	return __builtin_convertvector(value, vfloat);
}

INLINE vfloat scale_and_round(vfloat value, const struct rescaler *by)
{
	return float_fma(value, by->factor, (vfloat){ 0 } + ROUNDER);
}

/* The conversion rounds only values that the bounds then replace. */
INLINE vint rescale(vint value, const struct rescaler *by)
{
	vfloat real = float_min(float_max(to_float(value >> by->right), by->low), by->high);

	return (vint)scale_and_round(real, by) - ROUNDER_BITS;
}

/* With a regular multiplier, a value beyond the bounds is beyond int16 with or without them. */
INLINE vfloat round_to_short(vint value, const struct rescaler *by)
{
	vfloat rounded = scale_and_round(to_float(value >> by->right), by);

	return float_min(float_max(rounded, (vfloat){ 0 } + (ROUNDER + INT16_MIN)),
			 (vfloat){ 0 } + (ROUNDER + INT16_MAX));
}

INLINE vint regular_first(vint value, const struct rescaler *by)
{
	return (vint)round_to_short(value, by) - ROUNDER_BITS;
}

/* A regular shift takes an int16 neither to the right nor as far as the bounds. */
INLINE vint regular_second(vint value, const struct rescaler *by)
{
	return (vint)scale_and_round(to_float(value), by) - ROUNDER_BITS;
}

INLINE vint regular_both(vint value, const struct rescaler *first, const struct rescaler *second)
{
	return (vint)scale_and_round(round_to_short(value, first) - ROUNDER, second) - ROUNDER_BITS;
}
#else
struct rescaler {
	vint right, left, limit, multiplier;
};

INLINE struct rescaler make_rescaler(vint multiplier, vint shift)
{
	vint left = left_shift_of(shift);

	return (struct rescaler){ right_shift_of(shift), left, splat(RESCALE_LIMIT) >> left,
				  multiplier };
}

/* The 41-bit product is formed without its 9 low bits, which matter only to break a tie. */
INLINE vint multiply_and_round(vint value, vint multiplier)
{
	vint tail = (value & 511) * multiplier;
	vint head = (value >> 9) * multiplier + (tail >> 9);
	vint tips_up = (head >> 14 & 1) | ((tail & 511) + 511) >> 9;

	return (head + tips_up + (1 << 13) - 1) >> 14;
}

INLINE vint rescale(vint value, const struct rescaler *by)
{
	value = shift_left(int_clamp(value >> by->right, -by->limit, by->limit), by->left);
	return multiply_and_round(int_min(value, splat(RESCALE_LIMIT - 1)), by->multiplier);
}

INLINE vint regular_first(vint value, const struct rescaler *by)
{
	return saturate_to_short(rescale(value, by));
}

INLINE vint regular_second(vint value, const struct rescaler *by)
{
	return multiply_and_round(shift_left(value, by->left), by->multiplier);
}

INLINE vint regular_both(vint value, const struct rescaler *first, const struct rescaler *second)
{
	return regular_second(regular_first(value, first), second);
}
#endif

/* Shifts a wide sum right, saturating at somewhat more than the 25 bits that a rescale keeps. */
INLINE vint shift_wide(vint high, vint low, vint shift)
{
	vint right = int_clamp(shift, splat(0), splat(ODPU_SHIFT_MAX));
	vint of_low = int_min(right, splat(16));
	vint limit = splat(1 << (ODPU_RESCALE_BITS - 16)) << of_low;

	return shift_left(int_clamp(high >> (right - of_low), -limit, limit), 16 - of_low) +
	       (low >> of_low);
}

INLINE vint interpolate(const int16_t *table, vint value)
{
	vint index = (value >> 8) + 128, fraction = value & 255;
#ifdef HAS_LOOKUP
	return dot_shorts(splat(128), lookup(table, index), (fraction << 16) + 256 - fraction) >> 8;
#else
	vint pairs = { 0 };

	UNROLL
	for (int lane = 0; lane < LANES; lane++)
		pairs[lane] = read_s32(table + index[lane]);
	return low_half(pairs) + ((((pairs >> 16) - low_half(pairs)) * fraction + 128) >> 8);
#endif
}

#endif
