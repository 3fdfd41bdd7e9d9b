/* SPDX-License-Identifier: MIT */
/* The primitives of lanes.h on 256 bits, with or without VNNI. */
#ifndef LIBACCEL_KERNELS_INTEGER_LANES_AVX2_H
#define LIBACCEL_KERNELS_INTEGER_LANES_AVX2_H

#include <immintrin.h>

#define LANES 8
#define HAS_FMA
#define HAS_LOOKUP
#define HAS_SHORT_RESCALE
#define GEMM_VECTORS 2
#define WINDOW_POSITIONS 4
#define DEPTHWISE_VECTORS 1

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

INLINE void store_half(uint8_t *to, __m128i half, int bytes)
{
	if (bytes >= 16) {
		_mm_storeu_si128((__m128i *)to, half);
		return;
	}
	write_part(to, half[0], bytes);
	write_later_part(to, 8, half[1], bytes);
}

INLINE void store_bytes(uint8_t *to, __m256i bytes, int n)
{
	if (n == VECTOR_BYTES) {
		store_vector(to, (vint)bytes);
		return;
	}
	store_half(to, _mm256_castsi256_si128(bytes), n);
	if (n > 16)
		store_half(to + 16, _mm256_extracti128_si256(bytes, 1), n - 16);
}

/* Saturates. Each half has four lanes of the first vector, then four of the second. */
INLINE __m256i pack_pair(const vint *values)
{
	return _mm256_packs_epi32((__m256i)values[0], (__m256i)values[1]);
}

INLINE void store_pairs_u8(uint8_t *to, __m256i first, __m256i second, int n, int min, int max)
{
	__m256i bytes = _mm256_packus_epi16(first, second);

	bytes = _mm256_max_epu8(bytes, _mm256_set1_epi8((char)min));
	bytes = _mm256_min_epu8(bytes, _mm256_set1_epi8((char)max));
	store_bytes(to,
		    _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)),
		    n);
}

INLINE void store_u8(uint8_t *to, const vint values[4], int n, int min, int max)
{
	store_pairs_u8(to, pack_pair(values), pack_pair(values + 2), n, min, max);
}

INLINE vshort short_saturating_add(vshort a, vshort b)
{
	return (vshort)_mm256_adds_epi16((__m256i)a, (__m256i)b);
}

INLINE __m256i rescale_pair(const vint *values, const vint *multipliers, const vint *units,
			    int zero_point)
{
	const __m256i high = _mm256_mulhi_epi16(pack_pair(values), pack_pair(multipliers));

	return _mm256_add_epi16(_mm256_mulhrs_epi16(high, pack_pair(units)),
				_mm256_set1_epi16((int16_t)zero_point));
}

INLINE void store_s16(uint8_t *to, const vint values[2], int n, int min, int max)
{
	__m256i shorts = _mm256_max_epi16(pack_pair(values), _mm256_set1_epi16((int16_t)min));

	shorts = _mm256_min_epi16(shorts, _mm256_set1_epi16((int16_t)max));
	store_bytes(to, _mm256_permute4x64_epi64(shorts, 0xd8), 2 * n);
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
#define HAS_DOT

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
INLINE vint dot_shorts(vint sum, vint a, vint b)
{
	vint products;

	__asm__("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0"
		: "+x"(sum), "=&x"(products)
		: "x"(a), "x"(b));
	return sum;
}
#endif

/* Of neighbouring uint8 and int8, in 16 bits. */
INLINE vshort add_byte_products(vint a, vint b)
{
	return (vshort)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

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

/* Each lane of the results has one channel of two rows. */
INLINE void zip_shorts(vint zipped[2], vshort first, vshort second)
{
	const __m256i a = _mm256_permute4x64_epi64((__m256i)first, 0xd8);
	const __m256i b = _mm256_permute4x64_epi64((__m256i)second, 0xd8);

	zipped[0] = (vint)_mm256_unpacklo_epi16(a, b);
	zipped[1] = (vint)_mm256_unpackhi_epi16(a, b);
}

/* Likewise of n uint8 in each row. These shuffles stay within halves, which is quicker. */
INLINE void zip_widened(vint zipped[2], const uint8_t *first, const uint8_t *second, int n)
{
	const __m256i a = _mm256_broadcastsi128_si256(load_half(first, n));
	const __m256i b = _mm256_broadcastsi128_si256(load_half(second, n));
	const vshort order =
		(vshort){ 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 } | INT16_MIN;

	zipped[0] = (vint)_mm256_shuffle_epi8(_mm256_unpacklo_epi8(a, b), (__m256i)order);
	zipped[1] = (vint)_mm256_shuffle_epi8(_mm256_unpackhi_epi8(a, b), (__m256i)order);
}

/* Likewise of four rows. */
INLINE void zip_bytes(vint zipped[4], const vint rows[4])
{
	const __m256i order = _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7);
	__m256i r[4], low[2], high[2];

	for_each_vector(i, 4)
		r[i] = _mm256_permutevar8x32_epi32((__m256i)rows[i], order);
	for_each_vector(i, 2) {
		low[i] = _mm256_unpacklo_epi8(r[2 * i], r[2 * i + 1]);
		high[i] = _mm256_unpackhi_epi8(r[2 * i], r[2 * i + 1]);
	}
	zipped[0] = (vint)_mm256_unpacklo_epi16(low[0], low[1]);
	zipped[1] = (vint)_mm256_unpackhi_epi16(low[0], low[1]);
	zipped[2] = (vint)_mm256_unpacklo_epi16(high[0], high[1]);
	zipped[3] = (vint)_mm256_unpackhi_epi16(high[0], high[1]);
}

/* Entries i and i + 1 for every other value. On AMD's cores a gather takes twice as long. */
INLINE __m256i lookup(const struct int_table *table, const int8_t *high_bytes)
{
	__m256i lanes[LANES];

	for_each_vector(i, LANES)
		lanes[i] = _mm256_set1_epi32(read_s32(table->values + 128 + high_bytes[4 * i]));
	for_each_vector(i, 4)
		lanes[i] = _mm256_blend_epi32(lanes[i], lanes[i + 4], 0xf0);
	for_each_vector(i, 2)
		lanes[i] = _mm256_blend_epi32(lanes[i], lanes[i + 2], 0xcc);
	return _mm256_blend_epi32(lanes[0], lanes[1], 0xaa);
}

INLINE vint interpolate_gently(const struct int_table *table, const void *values)
{
	const __m256i even = lookup(table, (const int8_t *)values + 1);
	const __m256i odd = lookup(table, (const int8_t *)values + 3);
	const __m256i from = _mm256_blend_epi16(even, _mm256_slli_epi32(odd, 16), 0xaa);
	const __m256i to = _mm256_blend_epi16(_mm256_srli_epi32(even, 16), odd, 0xaa);
	const __m256i fraction =
		_mm256_slli_epi16((__m256i)load_vector(values), 7) & _mm256_set1_epi16(255 << 7);

	return (vint)_mm256_add_epi16(from,
				      _mm256_mulhrs_epi16(_mm256_sub_epi16(to, from), fraction));
}

#endif
