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

/* How some of a group's records differ from the commonest, for which the stage is shortest. */
enum {
	TRAIT_SHIFTS = 1,	/* a first shift is to the right, or a bias is split */
	TRAIT_SECOND = 2,	/* a second scale is not 1 */
	TRAIT_FAINT_SECOND = 4, /* a second shift is 0 */
	TRAIT_LARGE_ADDEND = 8, /* an int16 addend may saturate */
	TRAIT_ODD_ADDEND = 16,	/* so may a uint8 one, or it is shifted to the right */
	TRAIT_ODD_FIRST = 32,	/* a first multiplier is small but not 0 */
	TRAIT_ODD_SECOND = 64,	/* a second rescale may saturate, or shifts to the right */
	TRAIT_LONG_SECOND = 128 /* one may meet a tie, or is too large for int16 lanes */
};

/* The most that a value of so many bits can be shifted left without saturating. */
#define LEAST_SHIFT(bits) ((bits)-ODPU_RESCALE_BITS)

/* In int16 lanes, a product loses its low half and then at least one more bit. */
#define LEAST_SHORT_SHIFT (17 - ODPU_RESCALE_POINT)

INLINE vint short_shift_of(vint shift)
{
	return int_clamp(shift, splat(LEAST_SHORT_SHIFT), splat(0)) - LEAST_SHORT_SHIFT;
}

INLINE vint find_traits(vint first_multiplier, vint first_shift, vint addend_multiplier,
			vint addend_shift, vint second_multiplier, vint second_shift)
{
	const struct odpu_scale one = ODPU_SCALE_ONE;
	const vint size = int_max(first_multiplier, -first_multiplier);
	/* With any of these set, no product with an int16 ends in exactly a half. */
	const vint tie_bits = (2 << short_shift_of(second_shift)) - 1;

	addend_shift &= addend_multiplier != 0;
	return ((first_shift > 0) & TRAIT_SHIFTS) |
	       (((second_multiplier != one.multiplier) | (second_shift != one.shift)) &
		TRAIT_SECOND) |
	       ((second_shift == 0) & TRAIT_FAINT_SECOND) |
	       ((addend_shift < LEAST_SHIFT(16)) & TRAIT_LARGE_ADDEND) |
	       (((addend_shift < LEAST_SHIFT(9)) | (addend_shift > 0)) & TRAIT_ODD_ADDEND) |
	       ((size > 0) & (size < 1 << 14) & TRAIT_ODD_FIRST) |
	       (((second_shift > 0) | (second_shift < LEAST_SHIFT(16))) & TRAIT_ODD_SECOND) |
	       (((second_shift > 0) | (second_shift < LEAST_SHORT_SHIFT) |
		 ((second_multiplier & tie_bits) == 0)) &
		TRAIT_LONG_SECOND);
}

#ifdef HAS_FMA
/* Floats around this are a whole number apart, so adding it rounds, with ties to even. */
#define ROUNDER 0x1.8p23f
#define ROUNDER_BITS 0x4b400000

/* A left shift is folded into the bounds and the factor. */
struct rescaler {
	vint right;
	vfloat low, high, factor;
	vfloat offset; /* see middle_second() */
};

INLINE struct rescaler make_rescaler(vint multiplier, vint shift)
{
	vint exponent = left_shift_of(shift) << 23;
	vfloat up = (vfloat)((vint)((vfloat){ 0 } + 0x1p-23f) + exponent);
	vfloat down = (vfloat)((vint)((vfloat){ 0 } + 1.0f) - exponent);
	vfloat factor = __builtin_convertvector(multiplier, vfloat) * up;

	return (struct rescaler){ right_shift_of(shift), down * (float)-RESCALE_LIMIT,
				  down * (float)(RESCALE_LIMIT - 1), factor,
				  ROUNDER - ROUNDER * factor };
}

INLINE vfloat to_float(vint value)
{
	return __builtin_convertvector(value, vfloat);
}

INLINE vfloat scale_and_round(vfloat value, const struct rescaler *by)
{
	return float_fma(value, by->factor, (vfloat){ 0 } + ROUNDER);
}

/* The value between the two rescales, not yet saturated: here a float, with ROUNDER added. */
typedef vfloat vmiddle;

/* The conversion rounds only values that the bounds then replace. */
INLINE vmiddle bounded_middle(vint shifted, const struct rescaler *by)
{
	return scale_and_round(float_min(float_max(to_float(shifted), by->low), by->high), by);
}

INLINE vint rescale(vint value, const struct rescaler *by)
{
	return wrapping_add((vint)bounded_middle(value >> by->right, by), splat(-ROUNDER_BITS));
}

/* With a regular multiplier, a value beyond the bounds is beyond int16 with or without them. */
INLINE vmiddle regular_middle(vint shifted, const struct rescaler *by)
{
	return scale_and_round(to_float(shifted), by);
}

INLINE vmiddle middle_plus(vmiddle middle, vint rescaled)
{
	return (vfloat)wrapping_add((vint)middle, rescaled);
}

INLINE vmiddle middle_of(vint rescaled)
{
	return middle_plus((vfloat){ 0 } + ROUNDER, rescaled);
}

INLINE vmiddle middle_add(vmiddle middle, vint addend, const struct rescaler *by)
{
	return middle + (scale_and_round(to_float(addend), by) - ROUNDER);
}

INLINE vmiddle saturate_middle(vmiddle middle)
{
	return (vfloat)int_clamp((vint)middle, splat(ROUNDER_BITS + INT16_MIN),
				 splat(ROUNDER_BITS + INT16_MAX));
}

/* Exact within int16, and on the right side of it otherwise. */
INLINE vint middle_value(vmiddle middle)
{
#ifdef HAS_SHORT_RESCALE
	return (vint)short_saturating_add((vshort)middle, (vshort)splat(-ROUNDER_BITS));
#else
	return int_max((vint)middle, splat(0)) - ROUNDER_BITS;
#endif
}

/* A regular shift takes an int16 neither to the right nor as far as the bounds. */
INLINE vint regular_second(vint value, const struct rescaler *by, int zero_point)
{
	return wrapping_add((vint)scale_and_round(to_float(value), by),
			    splat(zero_point - ROUNDER_BITS));
}

/* The offset takes off the ROUNDER that the factor has scaled. It is exact unless that is faint. */
INLINE vint middle_second(vmiddle middle, const struct rescaler *by, int zero_point)
{
	return wrapping_add((vint)float_fma(saturate_middle(middle), by->factor, by->offset),
			    splat(zero_point - ROUNDER_BITS));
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

typedef vint vmiddle;

INLINE vmiddle bounded_middle(vint shifted, const struct rescaler *by)
{
	shifted = shift_left(int_clamp(shifted, -by->limit, by->limit), by->left);
	return multiply_and_round(int_min(shifted, splat(RESCALE_LIMIT - 1)), by->multiplier);
}

INLINE vint rescale(vint value, const struct rescaler *by)
{
	return bounded_middle(value >> by->right, by);
}

INLINE vmiddle regular_middle(vint shifted, const struct rescaler *by)
{
	return bounded_middle(shifted, by);
}

INLINE vmiddle middle_plus(vmiddle middle, vint rescaled)
{
	return wrapping_add(middle, rescaled);
}

INLINE vmiddle middle_of(vint rescaled)
{
	return rescaled;
}

INLINE vint regular_second(vint value, const struct rescaler *by, int zero_point)
{
	return multiply_and_round(shift_left(value, by->left), by->multiplier) + zero_point;
}

INLINE vmiddle middle_add(vmiddle middle, vint addend, const struct rescaler *by)
{
	return middle_plus(middle, regular_second(addend, by, 0));
}

INLINE vint middle_value(vmiddle middle)
{
	return saturate_to_short(middle);
}

INLINE vint middle_second(vmiddle middle, const struct rescaler *by, int zero_point)
{
	return regular_second(middle_value(middle), by, zero_point);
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

INLINE vint interpolate(const struct int_table *table, vint value)
{
	const vint index = (value >> 8) + 128, fraction = value & 255;
	vint pairs = { 0 };

	UNROLL
	for (int lane = 0; lane < LANES; lane++)
		pairs[lane] = read_s32(table->values + index[lane]);
	return low_half(pairs) + ((((pairs >> 16) - low_half(pairs)) * fraction + 128) >> 8);
}

/* Of the two int16 in each lane. */
INLINE vint interpolate_halves(const struct int_table *table, const void *values)
{
	const vint pairs = load_vector(values);

	return (interpolate(table, low_half(pairs)) & 0xffff) |
	       (vint)((vuint)interpolate(table, pairs >> 16) << 16);
}

#ifndef HAS_LOOKUP
#define interpolate_gently interpolate_halves
#endif

#endif
