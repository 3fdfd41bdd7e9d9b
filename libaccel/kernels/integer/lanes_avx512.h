/* SPDX-License-Identifier: MIT */
/* The primitives of lanes.h on 512 bits, with or without VNNI. */
#ifndef LIBACCEL_KERNELS_INTEGER_LANES_AVX512_H
#define LIBACCEL_KERNELS_INTEGER_LANES_AVX512_H

#include <immintrin.h>

#define LANES 16
#define HAS_FMA
#define HAS_LOOKUP
#define GEMM_VECTORS 4
#define WINDOW_POSITIONS 8

#include "libaccel/kernels/integer/lanes.h"

/* n is at least 1. */
INLINE uint64_t first_lanes(int n)
{
	return UINT64_MAX >> (64 - n);
}

INLINE vint int_min(vint a, vint b)
{
	return (vint)_mm512_min_epi32((__m512i)a, (__m512i)b);
}

INLINE vint int_max(vint a, vint b)
{
	return (vint)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

INLINE vshort short_max(vshort a, vshort b)
{
	return (vshort)_mm512_max_epi16((__m512i)a, (__m512i)b);
}

INLINE vfloat float_min(vfloat a, vfloat b)
{
	return _mm512_min_ps(a, b);
}

INLINE vfloat float_max(vfloat a, vfloat b)
{
	return _mm512_max_ps(a, b);
}

INLINE vfloat float_fma(vfloat a, vfloat b, vfloat c)
{
	return _mm512_fmadd_ps(a, b, c);
}

INLINE vint load_bytes(const uint8_t *from, int n)
{
	return (vint)_mm512_maskz_loadu_epi8(first_lanes(n), from);
}

INLINE vint load_u8(const uint8_t *from, int n)
{
	return (vint)_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8(first_lanes(n), from));
}

INLINE vint load_s16(const uint8_t *from, int n)
{
	return (vint)_mm512_cvtepi16_epi32(_mm256_maskz_loadu_epi16(first_lanes(n), from));
}

INLINE void store_u8(uint8_t *to, vint value, int n)
{
	_mm_mask_storeu_epi8(to, first_lanes(n), _mm512_cvtepi32_epi8((__m512i)value));
}

INLINE void store_four_u8(uint8_t *to, ptrdiff_t stride, const vint *values, int min, int max)
{
	const vint order = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };
	__m512i bytes =
		_mm512_packus_epi16(_mm512_packs_epi32((__m512i)values[0], (__m512i)values[1]),
				    _mm512_packs_epi32((__m512i)values[2], (__m512i)values[3]));

	bytes = _mm512_max_epu8(bytes, _mm512_set1_epi8((char)min));
	bytes = _mm512_min_epu8(bytes, _mm512_set1_epi8((char)max));
	bytes = _mm512_permutexvar_epi32((__m512i)order, bytes);
	_mm_storeu_si128((__m128i *)to, _mm512_castsi512_si128(bytes));
	_mm_storeu_si128((__m128i *)(to + stride), _mm512_extracti32x4_epi32(bytes, 1));
	_mm_storeu_si128((__m128i *)(to + 2 * stride), _mm512_extracti32x4_epi32(bytes, 2));
	_mm_storeu_si128((__m128i *)(to + 3 * stride), _mm512_extracti32x4_epi32(bytes, 3));
}

INLINE void store_s16(uint8_t *to, vint value, int n)
{
	_mm256_mask_storeu_epi16(to, first_lanes(n), _mm512_cvtepi32_epi16((__m512i)value));
}

INLINE vshort load_u8_shorts(const uint8_t *from, int n)
{
	return (vshort)_mm512_cvtepu8_epi16(_mm256_maskz_loadu_epi8(first_lanes(n), from));
}

INLINE vshort load_s8_shorts(const uint8_t *from, int n)
{
	return (vshort)_mm512_cvtepi8_epi16(_mm256_maskz_loadu_epi8(first_lanes(n), from));
}

#ifdef __AVX512VNNI__
#define HAS_DOT

/* In assembly, because GCC copies the accumulator to and fro around the intrinsics. */
INLINE vint dot_bytes(vint sum, vint inputs, vint weights)
{
	__asm__("vpdpbusd %2, %1, %0" : "+v"(sum) : "v"(inputs), "v"(weights));
	return sum;
}

INLINE vint dot_shorts(vint sum, vint a, vint b)
{
	__asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
	return sum;
}
#else
INLINE vint dot_shorts(vint sum, vint a, vint b)
{
	return wrapping_add(sum, (vint)_mm512_madd_epi16((__m512i)a, (__m512i)b));
}
#endif

INLINE vint shuffle_bytes(vint bytes, __m128i order)
{
	return (vint)_mm512_shuffle_epi8((__m512i)bytes, _mm512_broadcast_i32x4(order));
}

/* Every other lane of a, then of b. */
INLINE vint alternate_lanes(vint a, vint b, int first)
{
	const vint even = { 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30 };

	return (vint)_mm512_permutex2var_epi32((__m512i)a, (__m512i)(even + first), (__m512i)b);
}

INLINE void store_products(int32_t *to, const vint sums[2])
{
	const vint zip = { 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23 };
	__m512i even = (__m512i)sums[0], odd = (__m512i)sums[1];

	_mm512_store_si512(to, _mm512_permutex2var_epi32(even, (__m512i)zip, odd));
	_mm512_store_si512(to + LANES, _mm512_permutex2var_epi32(even, (__m512i)(zip + 8), odd));
}

/* Permutes of the table in registers, which are several times as fast as a gather. */
INLINE vint lookup(const int16_t *table, vint index)
{
	__m512i both = (__m512i)((index | index << 16) + 0x10000), quarters[4], entries;
	__mmask32 odd = _mm512_test_epi16_mask(both, _mm512_set1_epi16(64));

	UNROLL
	for (int i = 0; i < 4; i++)
		quarters[i] = _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 64 * i), both,
							_mm512_loadu_si512(table + 64 * i + 32));
	entries = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(both, _mm512_set1_epi16(128)),
					  _mm512_mask_blend_epi16(odd, quarters[0], quarters[1]),
					  _mm512_mask_blend_epi16(odd, quarters[2], quarters[3]));
	return (vint)_mm512_mask_blend_epi16(_mm512_test_epi16_mask(both, _mm512_set1_epi16(256)),
					     entries, _mm512_set1_epi16(table[256]));
}

#endif
