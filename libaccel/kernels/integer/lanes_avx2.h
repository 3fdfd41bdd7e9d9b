/* SPDX-License-Identifier: MIT */
/* The primitives of lanes.h on 256 bits, with or without VNNI. */
#ifndef LIBACCEL_KERNELS_INTEGER_LANES_AVX2_H
#define LIBACCEL_KERNELS_INTEGER_LANES_AVX2_H

#include <immintrin.h>

#define LANES 8
#define HAS_DOT
#define HAS_FMA
#define HAS_LOOKUP
#define GEMM_VECTORS 2
#define WINDOW_POSITIONS 4

#include "libaccel/kernels/integer/lanes.h"

INLINE vint int_min(vint a, vint b)
{
	return (vint)_mm256_min_epi32((__m256i)a, (__m256i)b);
}

INLINE vint int_max(vint a, vint b)
{
	return (vint)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

INLINE vshort short_max(vshort a, vshort b)
{
	return (vshort)_mm256_max_epi16((__m256i)a, (__m256i)b);
}

INLINE vfloat float_min(vfloat a, vfloat b)
{
	return _mm256_min_ps(a, b);
}

INLINE vfloat float_max(vfloat a, vfloat b)
{
	return _mm256_max_ps(a, b);
}

INLINE vfloat float_fma(vfloat a, vfloat b, vfloat c)
{
	return _mm256_fmadd_ps(a, b, c);
}

INLINE __m128i load_half(const uint8_t *from, int bytes)
{
	if (bytes >= 16)
		return _mm_loadu_si128((const __m128i *)from);
	return _mm_set_epi64x((int64_t)read_later_part(from, 8, bytes),
			      (int64_t)read_part(from, bytes));
}

INLINE vint load_bytes(const uint8_t *from, int n)
{
	if (n == VECTOR_BYTES)
		return load_vector(from);
	return (vint)_mm256_set_m128i(n > 16 ? load_half(from + 16, n - 16) : _mm_setzero_si128(),
				      load_half(from, n));
}

INLINE vint load_u8(const uint8_t *from, int n)
{
	return (vint)_mm256_cvtepu8_epi32(n == LANES ? _mm_loadl_epi64((const __m128i *)from)
						     : load_half(from, n));
}

INLINE vint load_s16(const uint8_t *from, int n)
{
	return (vint)_mm256_cvtepi16_epi32(load_half(from, 2 * n));
}

INLINE __m128i narrow(vint value)
{
	return _mm_packs_epi32(_mm256_castsi256_si128((__m256i)value),
			       _mm256_extracti128_si256((__m256i)value, 1));
}

INLINE void store_u8(uint8_t *to, vint value, int n)
{
	write_part(to, _mm_cvtsi128_si64(_mm_packus_epi16(narrow(value), narrow(value))), n);
}

INLINE void store_four_u8(uint8_t *to, ptrdiff_t stride, const vint *values, int min, int max)
{
	__m256i bytes =
		_mm256_packus_epi16(_mm256_packs_epi32((__m256i)values[0], (__m256i)values[1]),
				    _mm256_packs_epi32((__m256i)values[2], (__m256i)values[3]));

	bytes = _mm256_max_epu8(bytes, _mm256_set1_epi8((char)min));
	bytes = _mm256_min_epu8(bytes, _mm256_set1_epi8((char)max));
	bytes = _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
	UNROLL
	for (int i = 0; i < 4; i++)
		write_part(to + i * stride, bytes[i], LANES);
}

INLINE void store_s16(uint8_t *to, vint value, int n)
{
	if (n == LANES) {
		_mm_storeu_si128((__m128i *)to, narrow(value));
		return;
	}
	write_part(to, _mm_cvtsi128_si64(narrow(value)), 2 * n);
	if (n > 4)
		write_part(to + 8, _mm_extract_epi64(narrow(value), 1), 2 * n - 8);
}

INLINE vshort load_u8_shorts(const uint8_t *from, int n)
{
	return (vshort)_mm256_cvtepu8_epi16(load_half(from, n));
}

INLINE vshort load_s8_shorts(const uint8_t *from, int n)
{
	return (vshort)_mm256_cvtepi8_epi16(load_half(from, n));
}

/* In assembly, because GCC copies and spills accumulators around the intrinsics. */
#ifdef __AVXVNNI__
INLINE vint dot_bytes(vint sum, vint inputs, vint weights)
{
	__asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum) : "x"(inputs), "x"(weights));
	return sum;
}

INLINE vint dot_shorts(vint sum, vint a, vint b)
{
	__asm__("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sum) : "x"(a), "x"(b));
	return sum;
}
#else
/* vpmaddubsw adds two products in 16 bits, so dot_bytes() is exact only on some weights. */
#define PAIRS_SATURATE

/* Of a quad of a block. No input is over 255, and 255 * 128 fits. */
INLINE bool could_saturate(const vint weights[2])
{
	const __m256i ones = _mm256_set1_epi8(1);
	__m256i most =
		_mm256_max_epi16(_mm256_abs_epi16(_mm256_maddubs_epi16(ones, (__m256i)weights[0])),
				 _mm256_abs_epi16(_mm256_maddubs_epi16(ones, (__m256i)weights[1])));

	return _mm256_movemask_epi8(_mm256_cmpgt_epi16(most, _mm256_set1_epi16(128)));
}

/* Into two parts of at most 64, which cannot saturate. */
INLINE void halve_bytes(vint *weights, vint *rest)
{
	__v32qs half = (__v32qs)*weights >> 1;

	*rest = (vint)((__v32qs)*weights - half);
	*weights = (vint)half;
}

INLINE vint dot_bytes(vint sum, vint inputs, vint weights)
{
	vint products;

	__asm__("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
		: "+x"(sum), "=&x"(products)
		: "x"(inputs), "x"(weights), "x"(_mm256_set1_epi16(1)));
	return sum;
}

INLINE vint dot_shorts(vint sum, vint a, vint b)
{
	vint products;

	__asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
		: "+x"(sum), "=&x"(products)
		: "x"(a), "x"(b));
	return sum;
}
#endif

INLINE vint shuffle_bytes(vint bytes, __m128i order)
{
	return (vint)_mm256_shuffle_epi8((__m256i)bytes, _mm256_broadcastsi128_si256(order));
}

/* Every other lane of a, then of b. */
INLINE vint alternate_lanes(vint a, vint b, int first)
{
	__m256 mixed = first ? _mm256_shuffle_ps((__m256)a, (__m256)b, 0xdd)
			     : _mm256_shuffle_ps((__m256)a, (__m256)b, 0x88);

	return (vint)_mm256_permute4x64_epi64((__m256i)mixed, 0xd8);
}

INLINE void store_products(int32_t *to, const vint sums[2])
{
	__m256i low = _mm256_unpacklo_epi32((__m256i)sums[0], (__m256i)sums[1]);
	__m256i high = _mm256_unpackhi_epi32((__m256i)sums[0], (__m256i)sums[1]);

	store_vector(to, (vint)_mm256_permute2x128_si256(low, high, 0x20));
	store_vector(to + LANES, (vint)_mm256_permute2x128_si256(low, high, 0x31));
}

INLINE vint lookup(const int16_t *table, vint index)
{
	return (vint)_mm256_i32gather_epi32((const int *)table, (__m256i)index, sizeof(*table));
}

#endif
