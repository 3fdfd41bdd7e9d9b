/* SPDX-License-Identifier: MIT */
/* Vectors of one lane: the plain twin of the other levels, and the meaning of their primitives. */
#ifndef LIBACCEL_KERNELS_F32_VEC_SCALAR_H
#define LIBACCEL_KERNELS_F32_VEC_SCALAR_H

#include <string.h>

#include "libaccel/kernels/f32/f32.h"
#include "libaccel/kernels/unroll.h"

#define KERNEL(name) f32_##name##__scalar
#define LANES 1
/* A gemm tile has up to this many vectors in a row, and GEMM_ROWS(vectors) rows. */
#define GEMM_VECTORS 4
#define GEMM_ROWS(vectors) 2
#define DEPTHWISE_PIXELS 2

typedef float vec;

INLINE vec vec_splat(float value)
{
	return value;
}

INLINE vec vec_load(const float *from)
{
	vec value;

	memcpy(&value, from, sizeof(value));
	return value;
}

INLINE void vec_store(float *to, vec value)
{
	memcpy(to, &value, sizeof(value));
}

/* The first `count` lanes, at least 1; the others are those of `rest`. */
INLINE vec vec_load_part(const float *from, size_t count, vec rest)
{
	return count ? vec_load(from) : rest;
}

INLINE void vec_store_part(float *to, vec value, size_t count)
{
	if (count)
		vec_store(to, value);
}

INLINE vec vec_add(vec a, vec b)
{
	return a + b;
}

INLINE vec vec_sub(vec a, vec b)
{
	return a - b;
}

INLINE vec vec_mul(vec a, vec b)
{
	return a * b;
}

/* Correctly rounded. */
INLINE vec vec_div(vec a, vec b)
{
	return a / b;
}

/* Within a few units in the last place, for b >= 1. */
INLINE vec vec_quick_div(vec a, vec b)
{
	return a / b;
}

INLINE vec vec_sqrt(vec a)
{
	return sqrtf(a);
}

/* a * b + c, fused or not. */
INLINE vec vec_fma(vec a, vec b, vec c)
{
	return a * b + c;
}

/* These two pass on a NaN in `b`. */
INLINE vec vec_max(vec a, vec b)
{
	return a > b ? a : b;
}

INLINE vec vec_min(vec a, vec b)
{
	return a < b ? a : b;
}

INLINE vec vec_abs(vec a)
{
	return fabsf(a);
}

/* a < b ? yes : no */
INLINE vec vec_if_less(vec a, vec b, vec yes, vec no)
{
	return a < b ? yes : no;
}

/* Shifts the lowest bits into the place of the exponent. */
INLINE vec vec_to_exponent(vec a)
{
	uint32_t bits;

	memcpy(&bits, &a, sizeof(bits));
	bits <<= 23;
	memcpy(&a, &bits, sizeof(bits));
	return a;
}

/* A positive, normal `a` is the result, from 1 to 2, times 2^exponent. */
INLINE vec vec_split(vec a, vec *exponent)
{
	int whole = 0;
	vec fraction = frexpf(a, &whole);

	*exponent = (float)whole - 1;
	return 2 * fraction;
}

INLINE float vec_sum(vec a)
{
	return a;
}

INLINE float vec_largest(vec a)
{
	return a;
}

/* a0 b0 a1 b1 ..., across two vectors. */
INLINE void vec_zip(vec a, vec b, vec *low, vec *high)
{
	*low = a;
	*high = b;
}

/* a0 b0 c0 a1 b1 c1 ... */
INLINE void vec_store_triples(float *to, vec a, vec b, vec c)
{
	vec_store(to, a);
	vec_store(to + 1, b);
	vec_store(to + 2, c);
}

INLINE vec vec_load_u8(const uint8_t *from)
{
	return *from;
}

INLINE vec vec_load_s16(const int16_t *from)
{
	return *from;
}

/* These two take whole numbers within the type's range. */
INLINE void vec_store_u8(uint8_t *to, vec value)
{
	*to = (uint8_t)value;
}

INLINE void vec_store_s16(int16_t *to, vec value)
{
	*to = (int16_t)value;
}

/* Takes whole numbers too. */
INLINE void vec_store_s32(int32_t *to, vec value)
{
	*to = (int32_t)value;
}

INLINE vec vec_gather(const float *from, const int32_t *offsets)
{
	return from[*offsets];
}

/* The number of lanes, from the first on, in which a < b. */
INLINE size_t vec_leading_less(vec a, vec b)
{
	return a < b;
}

#endif
