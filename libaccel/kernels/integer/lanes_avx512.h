/* SPDX-License-Identifier: MIT */
/* The primitives of lanes.h on 512 bits, with or without VNNI. */
#ifndef LIBACCEL_KERNELS_INTEGER_LANES_AVX512_H
#define LIBACCEL_KERNELS_INTEGER_LANES_AVX512_H

#include <immintrin.h>

#define LANES 16
#define HAS_FMA
#define HAS_LOOKUP
#define HAS_SHORT_RESCALE
#define GEMM_VECTORS 4
#define WINDOW_POSITIONS 8
#define DEPTHWISE_VECTORS 2

#include "libaccel/kernels/integer/lanes.h"

INLINE uint64_t first_lanes(int n)
{
	return n ? UINT64_MAX >> (64 - n) : 0;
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

/* Saturates. Each quarter has four lanes of the first vector, then four of the second. */
INLINE __m512i pack_pair(const vint *values)
{
	return _mm512_packs_epi32((__m512i)values[0], (__m512i)values[1]);
}

INLINE void store_pairs_u8(uint8_t *to, __m512i first, __m512i second, int n, int min, int max)
{
	const vint order = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };
	__m512i bytes = _mm512_packus_epi16(first, second);

	bytes = _mm512_max_epu8(bytes, _mm512_set1_epi8((char)min));
	bytes = _mm512_min_epu8(bytes, _mm512_set1_epi8((char)max));
	bytes = _mm512_permutexvar_epi32((__m512i)order, bytes);
	if (__builtin_constant_p(n <= SHORT_LANES) && n <= SHORT_LANES)
		_mm256_mask_storeu_epi8(to, first_lanes(n), _mm512_castsi512_si256(bytes));
	else
		_mm512_mask_storeu_epi8(to, first_lanes(n), bytes);
}

INLINE void store_u8(uint8_t *to, const vint values[4], int n, int min, int max)
{
	store_pairs_u8(to, pack_pair(values), pack_pair(values + 2), n, min, max);
}

INLINE vshort short_saturating_add(vshort a, vshort b)
{
	return (vshort)_mm512_adds_epi16((__m512i)a, (__m512i)b);
}

INLINE __m512i rescale_pair(const vint *values, const vint *multipliers, const vint *units,
			    int zero_point)
{
	const __m512i high = _mm512_mulhi_epi16(pack_pair(values), pack_pair(multipliers));

	return _mm512_add_epi16(_mm512_mulhrs_epi16(high, pack_pair(units)),
				_mm512_set1_epi16((int16_t)zero_point));
}

INLINE void store_s16(uint8_t *to, const vint values[2], int n, int min, int max)
{
	__m512i shorts = _mm512_max_epi16(pack_pair(values), _mm512_set1_epi16((int16_t)min));

	shorts = _mm512_min_epi16(shorts, _mm512_set1_epi16((int16_t)max));
	shorts = _mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), shorts);
	_mm512_mask_storeu_epi16(to, first_lanes(n), shorts);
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

/* Of neighbouring uint8 and int8, in 16 bits. */
INLINE vshort add_byte_products(vint a, vint b)
{
	return (vshort)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
}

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

/* Each lane of the results has one channel of two rows. */
INLINE void zip_shorts(vint zipped[2], vshort first, vshort second)
{
	const __m512i order = _mm512_setr_epi64(0, 4, 1, 5, 2, 6, 3, 7);
	const __m512i a = _mm512_permutexvar_epi64(order, (__m512i)first);
	const __m512i b = _mm512_permutexvar_epi64(order, (__m512i)second);

	zipped[0] = (vint)_mm512_unpacklo_epi16(a, b);
	zipped[1] = (vint)_mm512_unpackhi_epi16(a, b);
}

/* Likewise of n uint8 in each row. */
INLINE void zip_widened(vint zipped[2], const uint8_t *first, const uint8_t *second, int n)
{
	zip_shorts(zipped, load_u8_shorts(first, n), load_u8_shorts(second, n));
}

/* Likewise of four rows. */
INLINE void zip_bytes(vint zipped[4], const vint rows[4])
{
	const vint order = { 0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15 };
	__m512i r[4], low[2], high[2];

	for_each_vector(i, 4)
		r[i] = _mm512_permutexvar_epi32((__m512i)order, (__m512i)rows[i]);
	for_each_vector(i, 2) {
		low[i] = _mm512_unpacklo_epi8(r[2 * i], r[2 * i + 1]);
		high[i] = _mm512_unpackhi_epi8(r[2 * i], r[2 * i + 1]);
	}
	zipped[0] = (vint)_mm512_unpacklo_epi16(low[0], low[1]);
	zipped[1] = (vint)_mm512_unpackhi_epi16(low[0], low[1]);
	zipped[2] = (vint)_mm512_unpacklo_epi16(high[0], high[1]);
	zipped[3] = (vint)_mm512_unpackhi_epi16(high[0], high[1]);
}

/* Permutes of the table in registers, which are several times as fast as a gather. */
INLINE __m512i lookup(const int16_t *table, __m512i index, __mmask32 negative, __mmask32 odd)
{
	__m512i quarters[4];

	for_each_vector(i, 4)
		quarters[i] = _mm512_permutex2var_epi16(_mm512_load_si512(table + 64 * i), index,
							_mm512_load_si512(table + 64 * i + 32));
	return _mm512_mask_blend_epi16(negative,
				       _mm512_mask_blend_epi16(odd, quarters[2], quarters[3]),
				       _mm512_mask_blend_epi16(odd, quarters[0], quarters[1]));
}

INLINE vint interpolate_gently(const struct int_table *table, const void *values)
{
	const __m512i both = (__m512i)load_vector(values), index = _mm512_srli_epi16(both, 8);
	const __mmask32 negative = _mm512_movepi16_mask(both);
	const __mmask32 odd = _mm512_test_epi16_mask(both, _mm512_set1_epi16(1 << 14));
	const __m512i fraction = _mm512_slli_epi16(both, 7) & _mm512_set1_epi16(255 << 7);

	return (vint)_mm512_add_epi16(
		lookup(table->values, index, negative, odd),
		_mm512_mulhrs_epi16(lookup(table->slopes, index, negative, odd), fraction));
}

#endif
