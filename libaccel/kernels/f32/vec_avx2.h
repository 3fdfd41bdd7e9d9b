/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_KERNELS_F32_VEC_AVX2_H
#define LIBACCEL_KERNELS_F32_VEC_AVX2_H

#include <immintrin.h>
#include <string.h>

#include "libaccel/kernels/f32/f32.h"
#include "libaccel/kernels/unroll.h"

#define KERNEL(name) f32_##name##__avx2
#define LANES 8
#define GEMM_VECTORS 2
#define GEMM_ROWS(vectors) ((vectors) == 2 ? 6 : 8)
#define DEPTHWISE_PIXELS 8

typedef __m256 vec;

#define vec_splat _mm256_set1_ps
#define vec_load _mm256_loadu_ps
#define vec_store _mm256_storeu_ps
#define vec_add _mm256_add_ps
#define vec_sub _mm256_sub_ps
#define vec_mul _mm256_mul_ps
#define vec_div _mm256_div_ps
#define vec_quick_div _mm256_div_ps
#define vec_sqrt _mm256_sqrt_ps
#define vec_fma _mm256_fmadd_ps
#define vec_max _mm256_max_ps
#define vec_min _mm256_min_ps

INLINE __m256i first_lanes(size_t count)
{
	return _mm256_cmpgt_epi32(_mm256_set1_epi32((int)count),
				  _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

INLINE vec vec_load_part(const float *from, size_t count, vec rest)
{
	__m256i mask = first_lanes(count);

	return _mm256_blendv_ps(rest, _mm256_maskload_ps(from, mask), _mm256_castsi256_ps(mask));
}

/* A masked store is slow on AMD's cores. */
INLINE void vec_store_part(float *to, vec value, size_t count)
{
	__m128 part = _mm256_castps256_ps128(value);

	if (count == LANES) {
		vec_store(to, value);
		return;
	}
	if (count & 4) {
		_mm_storeu_ps(to, part);
		part = _mm256_extractf128_ps(value, 1);
	}
	if (count & 2) {
		_mm_storeu_si64(to + (count & 4), _mm_castps_si128(part));
		part = _mm_movehl_ps(part, part);
	}
	if (count & 1)
		_mm_store_ss(to + count - 1, part);
}

INLINE vec vec_abs(vec a)
{
	return _mm256_andnot_ps(vec_splat(-0.0F), a);
}

INLINE vec vec_if_less(vec a, vec b, vec yes, vec no)
{
	return _mm256_blendv_ps(no, yes, _mm256_cmp_ps(a, b, _CMP_LT_OQ));
}

INLINE vec vec_to_exponent(vec a)
{
	return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a), 23));
}

INLINE float vec_sum(vec a)
{
	__m128 half = _mm_add_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));

	half = _mm_add_ps(half, _mm_movehl_ps(half, half));
	return _mm_cvtss_f32(_mm_add_ss(half, _mm_movehdup_ps(half)));
}

INLINE float vec_largest(vec a)
{
	__m128 half = _mm_max_ps(_mm256_castps256_ps128(a), _mm256_extractf128_ps(a, 1));

	half = _mm_max_ps(half, _mm_movehl_ps(half, half));
	return _mm_cvtss_f32(_mm_max_ss(half, _mm_movehdup_ps(half)));
}

INLINE vec vec_split(vec a, vec *exponent)
{
	*exponent = vec_sub(_mm256_cvtepi32_ps(_mm256_srli_epi32(_mm256_castps_si256(a), 23)),
			    vec_splat(127));
	return _mm256_or_ps(_mm256_andnot_ps(vec_splat(INFINITY), a), vec_splat(1));
}

INLINE void vec_zip(vec a, vec b, vec *low, vec *high)
{
	vec even = _mm256_unpacklo_ps(a, b), odd = _mm256_unpackhi_ps(a, b);

	*low = _mm256_permute2f128_ps(even, odd, 0x20);
	*high = _mm256_permute2f128_ps(even, odd, 0x31);
}

INLINE void vec_store_triples(float *to, vec a, vec b, vec c)
{
	/* After these, every element is in the lane that it has in its own output. */
	a = _mm256_permutevar8x32_ps(a, _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5));
	b = _mm256_permutevar8x32_ps(b, _mm256_setr_epi32(5, 0, 3, 6, 1, 4, 7, 2));
	c = _mm256_permutevar8x32_ps(c, _mm256_setr_epi32(2, 5, 0, 3, 6, 1, 4, 7));
	vec_store(to, _mm256_blend_ps(_mm256_blend_ps(a, b, 0x92), c, 0x24));
	vec_store(to + LANES, _mm256_blend_ps(_mm256_blend_ps(a, b, 0x24), c, 0x49));
	vec_store(to + 2 * LANES, _mm256_blend_ps(_mm256_blend_ps(a, b, 0x49), c, 0x92));
}

INLINE vec vec_load_u8(const uint8_t *from)
{
	return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from)));
}

INLINE vec vec_load_s16(const int16_t *from)
{
	return _mm256_cvtepi32_ps(_mm256_cvtepi16_epi32(_mm_loadu_si128((const void *)from)));
}

INLINE __m128i narrow(vec value)
{
	__m256i whole = _mm256_cvttps_epi32(value);

	return _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
}

INLINE void vec_store_u8(uint8_t *to, vec value)
{
	_mm_storel_epi64((void *)to, _mm_packus_epi16(narrow(value), narrow(value)));
}

INLINE void vec_store_s16(int16_t *to, vec value)
{
	_mm_storeu_si128((void *)to, narrow(value));
}

INLINE void vec_store_s32(int32_t *to, vec value)
{
	_mm256_storeu_si256((void *)to, _mm256_cvttps_epi32(value));
}

INLINE vec vec_gather(const float *from, const int32_t *offsets)
{
	return _mm256_i32gather_ps(from, _mm256_loadu_si256((const void *)offsets), sizeof(float));
}

INLINE size_t vec_leading_less(vec a, vec b)
{
	return (size_t)__builtin_ctz(
		~(unsigned int)_mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_LT_OQ)));
}

#endif
