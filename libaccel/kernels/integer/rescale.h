/* SPDX-License-Identifier: MIT */
/* odpu_rescale() and odpu_interpolate() on vectors. */
#ifndef LIBACCEL_KERNELS_INTEGER_RESCALE_H
#define LIBACCEL_KERNELS_INTEGER_RESCALE_H

#define RESCALE_LIMIT (1 << (ODPU_RESCALE_BITS - 1))

INLINE vint int_clamp(vint value, vint low, vint high)
{
	return int_min(int_max(value, low), high);
}

INLINE vint right_shift_of(vint shift)
{
	return int_clamp(shift, splat(0), splat(31));
}

INLINE vint left_shift_of(vint shift)
{
	return int_clamp(-shift, splat(0), splat(-ODPU_SHIFT_MIN));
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

/* The conversion rounds only values that the bounds then replace. */
INLINE vint rescale(vint value, const struct rescaler *by, int offset)
{
	vfloat real = __builtin_convertvector(value >> by->right, vfloat);

	real = float_min(float_max(real, by->low), by->high);
	return (vint)float_fma(real, by->factor, (vfloat){ 0 } + ROUNDER) + (offset - ROUNDER_BITS);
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
INLINE vint rescale(vint value, const struct rescaler *by, int offset)
{
	vint tail, head, round_up;

	value = shift_left(int_clamp(value >> by->right, -by->limit, by->limit), by->left);
	value = int_min(value, splat(RESCALE_LIMIT - 1));
	tail = (value & 511) * by->multiplier;
	head = (value >> 9) * by->multiplier + (tail >> 9);
	round_up = (head >> 14 & 1) | ((tail & 511) + 511) >> 9;
	return ((head + round_up + (1 << 13) - 1) >> 14) + offset;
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
