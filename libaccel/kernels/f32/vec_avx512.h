/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_KERNELS_F32_VEC_AVX512_H
#define LIBACCEL_KERNELS_F32_VEC_AVX512_H

#include <immintrin.h>
#include <string.h>

#include "libaccel/kernels/f32/f32.h"
#include "libaccel/kernels/unroll.h"

#define KERNEL(name) f32_##name##__avx512
#define LANES 16
#define GEMM_VECTORS 4
#define GEMM_ROWS(vectors) ((vectors) == 4 ? 6 : 8)
#define DEPTHWISE_PIXELS 8

typedef __m512 vec;

#define vec_splat _mm512_set1_ps
#define vec_load _mm512_loadu_ps
#define vec_store _mm512_storeu_ps
#define vec_add _mm512_add_ps
#define vec_sub _mm512_sub_ps
#define vec_mul _mm512_mul_ps
#define vec_div _mm512_div_ps
#define vec_quick_div _mm512_div_ps
#define vec_sqrt _mm512_sqrt_ps
#define vec_fma _mm512_fmadd_ps
#define vec_max _mm512_max_ps
#define vec_min _mm512_min_ps
#define vec_abs _mm512_abs_ps
#define vec_sum _mm512_reduce_add_ps
#define vec_largest _mm512_reduce_max_ps

/* a * 2^b, and `a` less the nearest whole number, each in one instruction. */
#define HAS_SCALE
#define vec_ldexp _mm512_scalef_ps
#define vec_fraction(a) _mm512_reduce_ps(a, _MM_FROUND_NO_EXC)

INLINE vec vec_load_part(const float *from, size_t count, vec rest)
{
	return _mm512_mask_loadu_ps(rest, (__mmask16)((1U << count) - 1), from);
}

INLINE void vec_store_part(float *to, vec value, size_t count)
{
	_mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
}

INLINE vec vec_if_less(vec a, vec b, vec yes, vec no)
{
	return _mm512_mask_blend_ps(_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ), no, yes);
}

INLINE vec vec_to_exponent(vec a)
{
	return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a), 23));
}

INLINE vec vec_split(vec a, vec *exponent)
{
	*exponent = _mm512_getexp_ps(a);
	return _mm512_getmant_ps(a, _MM_MANT_NORM_1_2, _MM_MANT_SIGN_zero);
}

INLINE void vec_zip(vec a, vec b, vec *low, vec *high)
{
	__m512i first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);

	*low = _mm512_permutex2var_ps(a, first, b);
	*high = _mm512_permutex2var_ps(a, _mm512_add_epi32(first, _mm512_set1_epi32(8)), b);
}

INLINE void vec_store_triples(float *to, vec a, vec b, vec c)
{
	/* After these, every element is in the lane that it has in its own output. */
	a = _mm512_permutexvar_ps(
		_mm512_setr_epi32(0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10, 5), a);
	b = _mm512_permutexvar_ps(
		_mm512_setr_epi32(5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15, 10), b);
	c = _mm512_permutexvar_ps(
		_mm512_setr_epi32(10, 5, 0, 11, 6, 1, 12, 7, 2, 13, 8, 3, 14, 9, 4, 15), c);
	vec_store(to, _mm512_mask_blend_ps(0x4924, _mm512_mask_blend_ps(0x2492, a, b), c));
	vec_store(to + LANES, _mm512_mask_blend_ps(0x2492, _mm512_mask_blend_ps(0x9249, a, b), c));
	vec_store(to + 2 * LANES,
		  _mm512_mask_blend_ps(0x9249, _mm512_mask_blend_ps(0x4924, a, b), c));
}

INLINE vec vec_load_u8(const uint8_t *from)
{
	return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from)));
}

INLINE vec vec_load_s16(const int16_t *from)
{
	return _mm512_cvtepi32_ps(_mm512_cvtepi16_epi32(_mm256_loadu_si256((const void *)from)));
}

INLINE void vec_store_u8(uint8_t *to, vec value)
{
	_mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8(_mm512_cvttps_epi32(value)));
}

INLINE void vec_store_s16(int16_t *to, vec value)
{
	_mm256_storeu_si256((void *)to, _mm512_cvtepi32_epi16(_mm512_cvttps_epi32(value)));
}

INLINE void vec_store_s32(int32_t *to, vec value)
{
	_mm512_storeu_si512(to, _mm512_cvttps_epi32(value));
}

INLINE vec vec_gather(const float *from, const int32_t *offsets)
{
	return _mm512_i32gather_ps(_mm512_loadu_si512(offsets), from, sizeof(float));
}

INLINE size_t vec_leading_less(vec a, vec b)
{
	return (size_t)__builtin_ctz(~(unsigned int)_mm512_cmp_ps_mask(a, b, _CMP_LT_OQ));
}

#endif
