/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_KERNELS_F32_VEC_NEON_H
#define LIBACCEL_KERNELS_F32_VEC_NEON_H

#include <arm_neon.h>
#include <string.h>

#include "libaccel/kernels/f32/f32.h"
#include "libaccel/kernels/unroll.h"

#define KERNEL(name) f32_##name##__neon
#define LANES 4
#define HAS_FMA_LANE

typedef float32x4_t vec;

#define vec_splat vdupq_n_f32
#define vec_load vld1q_f32
#define vec_store vst1q_f32
#define vec_add vaddq_f32
#define vec_sub vsubq_f32
#define vec_mul vmulq_f32
#define vec_max vmaxq_f32
#define vec_min vminq_f32
#define vec_abs vabsq_f32

#ifdef __aarch64__

#define GEMM_VECTORS 4
#define GEMM_ROWS(vectors) ((vectors) == 4 ? 5 : (vectors) == 3 ? 6 : 8)
#define DEPTHWISE_PIXELS 8

#define vec_div vdivq_f32
#define vec_quick_div vdivq_f32
#define vec_sqrt vsqrtq_f32
#define vec_sum vaddvq_f32
#define vec_largest vmaxvq_f32

INLINE vec vec_fma(vec a, vec b, vec c)
{
	return vfmaq_f32(c, a, b);
}

/* Given the intrinsic, GCC moves sums between registers, which an in-order core pays for. */
#define FMLA_LANE(lane) \
	__asm__ volatile("fmla %0.4s, %1.4s, %2.s[" #lane "]" : "+w"(c) : "w"(a), "w"(b))

/* a * b[lane] + c */
INLINE vec vec_fma_lane(vec a, vec b, int lane, vec c)
{
	if (lane == 0)
		FMLA_LANE(0);
	else if (lane == 1)
		FMLA_LANE(1);
	else if (lane == 2)
		FMLA_LANE(2);
	else
		FMLA_LANE(3);
	return c;
}

/*
 * Four vectors in one load, which takes adjacent registers. A tile's sums and inputs leave only
 * seven, so even and odd rows share v28: the last of one, and the first of the other.
 */
#define HAS_ROW_LOADS
#define LOAD_ROW(a, b, c, d)                                                                 \
	do {                                                                                 \
		register vec w0 __asm__(#a), w1 __asm__(#b), w2 __asm__(#c), w3 __asm__(#d); \
                                                                                             \
		__asm__ volatile("ld1 {" #a ".4s-" #d ".4s}, [%4]"                           \
				 : "=w"(w0), "=w"(w1), "=w"(w2), "=w"(w3)                    \
				 : "r"(from)                                                 \
				 : "memory");                                                \
		row[0] = w0;                                                                 \
		row[1] = w1;                                                                 \
		row[2] = w2;                                                                 \
		row[3] = w3;                                                                 \
	} while (0)

INLINE void vec_load_row(const float *from, bool odd, vec row[4])
{
	if (odd)
		LOAD_ROW(v28, v29, v30, v31);
	else
		LOAD_ROW(v25, v26, v27, v28);
}

#else /* The Cortex-A9 has half the registers, and no fused multiply-add or vector division. */

#define GEMM_VECTORS 2
#define GEMM_ROWS(vectors) 4
#define DEPTHWISE_PIXELS 4

INLINE vec vec_fma(vec a, vec b, vec c)
{
	return vmlaq_f32(c, a, b);
}

INLINE vec vec_fma_lane(vec a, vec b, int lane, vec c)
{
	float32x2_t half = lane < 2 ? vget_low_f32(b) : vget_high_f32(b);

	return lane % 2 ? vmlaq_lane_f32(c, a, half, 1) : vmlaq_lane_f32(c, a, half, 0);
}

INLINE vec vec_div(vec a, vec b)
{
	return (vec){ a[0] / b[0], a[1] / b[1], a[2] / b[2], a[3] / b[3] };
}

INLINE vec vec_quick_div(vec a, vec b)
{
	vec inverse = vrecpeq_f32(b);

	inverse = vec_mul(inverse, vrecpsq_f32(inverse, b));
	return vec_mul(a, vec_mul(inverse, vrecpsq_f32(inverse, b)));
}

INLINE vec vec_sqrt(vec a)
{
	return (vec){ sqrtf(a[0]), sqrtf(a[1]), sqrtf(a[2]), sqrtf(a[3]) };
}

INLINE float vec_sum(vec a)
{
	float32x2_t half = vadd_f32(vget_low_f32(a), vget_high_f32(a));

	return vget_lane_f32(vpadd_f32(half, half), 0);
}

INLINE float vec_largest(vec a)
{
	float32x2_t half = vmax_f32(vget_low_f32(a), vget_high_f32(a));

	return vget_lane_f32(vpmax_f32(half, half), 0);
}

#endif

INLINE vec vec_load_part(const float *from, size_t count, vec rest)
{
	if (count == LANES)
		return vec_load(from);
	rest = vld1q_lane_f32(from, rest, 0);
	if (count > 1)
		rest = vld1q_lane_f32(from + 1, rest, 1);
	return count > 2 ? vld1q_lane_f32(from + 2, rest, 2) : rest;
}

INLINE void vec_store_part(float *to, vec value, size_t count)
{
	if (count == LANES) {
		vec_store(to, value);
		return;
	}
	vst1q_lane_f32(to, value, 0);
	if (count > 1)
		vst1q_lane_f32(to + 1, value, 1);
	if (count > 2)
		vst1q_lane_f32(to + 2, value, 2);
}

INLINE vec vec_if_less(vec a, vec b, vec yes, vec no)
{
	return vbslq_f32(vcltq_f32(a, b), yes, no);
}

INLINE vec vec_to_exponent(vec a)
{
	return vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a), 23));
}

INLINE vec vec_split(vec a, vec *exponent)
{
	*exponent =
		vec_sub(vcvtq_f32_u32(vshrq_n_u32(vreinterpretq_u32_f32(a), 23)), vec_splat(127));
	return vbslq_f32(vreinterpretq_u32_f32(vec_splat(INFINITY)), vec_splat(1), a);
}

INLINE void vec_zip(vec a, vec b, vec *low, vec *high)
{
	float32x4x2_t both = vzipq_f32(a, b);

	*low = both.val[0];
	*high = both.val[1];
}

INLINE void vec_store_triples(float *to, vec a, vec b, vec c)
{
	vst3q_f32(to, (float32x4x3_t){ { a, b, c } });
}

INLINE vec vec_load_u8(const uint8_t *from)
{
	uint32_t bytes;

	memcpy(&bytes, from, sizeof(bytes));
	return vcvtq_f32_u32(
		vmovl_u16(vget_low_u16(vmovl_u8(vreinterpret_u8_u32(vdup_n_u32(bytes))))));
}

INLINE vec vec_load_s16(const int16_t *from)
{
	return vcvtq_f32_s32(vmovl_s16(vld1_s16(from)));
}

INLINE void vec_store_u8(uint8_t *to, vec value)
{
	uint16x4_t half = vmovn_u32(vcvtq_u32_f32(value));
	uint32_t bytes = vget_lane_u32(vreinterpret_u32_u8(vmovn_u16(vcombine_u16(half, half))), 0);

	memcpy(to, &bytes, sizeof(bytes));
}

INLINE void vec_store_s16(int16_t *to, vec value)
{
	vst1_s16(to, vmovn_s32(vcvtq_s32_f32(value)));
}

INLINE void vec_store_s32(int32_t *to, vec value)
{
	vst1q_s32(to, vcvtq_s32_f32(value));
}

INLINE vec vec_gather(const float *from, const int32_t *offsets)
{
	vec result = vld1q_dup_f32(from + offsets[0]);

	result = vld1q_lane_f32(from + offsets[1], result, 1);
	result = vld1q_lane_f32(from + offsets[2], result, 2);
	return vld1q_lane_f32(from + offsets[3], result, 3);
}

INLINE size_t vec_leading_less(vec a, vec b)
{
	uint64_t others = ~vget_lane_u64(vreinterpret_u64_u16(vmovn_u32(vcltq_f32(a, b))), 0);

	return others ? (size_t)__builtin_ctzll(others) / 16 : LANES;
}

#endif
