// SPDX-License-Identifier: MIT
/* For arm64 and 32-bit Arm, with only what the Cortex-A53 and A9 of the boards have. */
#include <arm_neon.h>

#define LEVEL neon
#define LANES 4
#define WINDOW_POSITIONS 4
#ifdef __aarch64__
#define HAS_FMA
#define GEMM_POSITIONS 4
#else
#define GEMM_POSITIONS 2
#endif

#include "libaccel/kernels/integer/lanes.h"

#define BLOCK_VECTORS (ODPU_BLOCK_CHANNELS / LANES)

INLINE vint int_min(vint a, vint b)
{
	return (vint)vminq_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE vint int_max(vint a, vint b)
{
	return (vint)vmaxq_s32((int32x4_t)a, (int32x4_t)b);
}

INLINE vshort short_max(vshort a, vshort b)
{
	return (vshort)vmaxq_s16((int16x8_t)a, (int16x8_t)b);
}

#ifdef HAS_FMA
INLINE vfloat float_min(vfloat a, vfloat b)
{
	return vminq_f32(a, b);
}

INLINE vfloat float_max(vfloat a, vfloat b)
{
	return vmaxq_f32(a, b);
}

INLINE vfloat float_fma(vfloat a, vfloat b, vfloat c)
{
	return vfmaq_f32(c, a, b);
}
#endif

INLINE vint load_bytes(const uint8_t *from, int n)
{
	if (n == VECTOR_BYTES)
		return load_vector(from);
	return (vint)vcombine_s32(vcreate_s32(read_part(from, n)),
				  vcreate_s32(read_later_part(from, 8, n)));
}

INLINE vshort load_u8_shorts(const uint8_t *from, int n)
{
	return (vshort)vmovl_u8(n == SHORT_LANES ? vld1_u8(from) : vcreate_u8(read_part(from, n)));
}

INLINE vshort load_s8_shorts(const uint8_t *from, int n)
{
	return (vshort)vmovl_s8(vcreate_s8(read_part(from, n)));
}

INLINE vint load_u8(const uint8_t *from, int n)
{
	return (vint)vmovl_s16(vget_low_s16((int16x8_t)load_u8_shorts(from, n)));
}

INLINE vint load_s16(const uint8_t *from, int n)
{
	return (vint)vmovl_s16(vcreate_s16(read_part(from, 2 * n)));
}

INLINE void store_bytes(uint8_t *to, uint8x16_t bytes, int n)
{
	if (n == VECTOR_BYTES) {
		vst1q_u8(to, bytes);
		return;
	}
	write_part(to, vgetq_lane_u64(vreinterpretq_u64_u8(bytes), 0), n);
	write_later_part(to, 8, vgetq_lane_u64(vreinterpretq_u64_u8(bytes), 1), n);
}

INLINE int16x8_t pack_pair(const vint *values)
{
	return vcombine_s16(vqmovn_s32((int32x4_t)values[0]), vqmovn_s32((int32x4_t)values[1]));
}

INLINE void store_u8(uint8_t *to, const vint values[4], int n, int min, int max)
{
	uint8x16_t bytes =
		vcombine_u8(vqmovun_s16(pack_pair(values)), vqmovun_s16(pack_pair(values + 2)));

	store_bytes(to, vminq_u8(vmaxq_u8(bytes, vdupq_n_u8(min)), vdupq_n_u8(max)), n);
}

INLINE void store_s16(uint8_t *to, const vint values[2], int n, int min, int max)
{
	int16x8_t shorts =
		vminq_s16(vmaxq_s16(pack_pair(values), vdupq_n_s16(min)), vdupq_n_s16(max));

	store_bytes(to, vreinterpretq_u8_s16(shorts), 2 * n);
}

INLINE vint alternate_lanes(vint a, vint b, int first)
{
	return (vint)vuzpq_s32((int32x4_t)a, (int32x4_t)b).val[first];
}

INLINE void multiply_shorts(vint sums[2], vshort a, vshort b)
{
	sums[0] = (vint)vmlal_s16((int32x4_t)sums[0], vget_low_s16((int16x8_t)a),
				  vget_low_s16((int16x8_t)b));
	sums[1] = (vint)vmlal_s16((int32x4_t)sums[1], vget_high_s16((int16x8_t)a),
				  vget_high_s16((int16x8_t)b));
}

INLINE void store_products(int32_t *to, const vint sums[2])
{
	store_vector(to, sums[0]);
	store_vector(to + LANES, sums[1]);
}

/* Half a block's quad of weights: a vector of 8 channels for each of its input channels. */
INLINE int16x8x4_t load_weights(const uint8_t *quad, int half, enum int_part part)
{
	int16x8x4_t weights;

	if (part == INT_PART_WHOLE) {
		int8x8x4_t bytes = vld4_s8((const int8_t *)quad + 32 * half);

		UNROLL
		for (int k = 0; k < ODPU_BLOCK_DEPTH; k++)
			weights.val[k] = vmovl_s8(bytes.val[k]);
		return weights;
	}
	/* Weights read in place may be at an odd address. */
	memcpy(&weights, quad + 64 * half, sizeof(weights));
	weights = vld4q_s16((const int16_t *)&weights);
	UNROLL
	for (int k = 0; k < ODPU_BLOCK_DEPTH; k++)
		weights.val[k] = part == INT_PART_HIGH
					 ? vshrq_n_s16(weights.val[k], 8)
					 : vandq_s16(weights.val[k],
						     vdupq_n_s16(part == INT_PART_LOW ? 0xff : -1));
	return weights;
}

/* A macro, since the lane must be a constant even without optimisation. */
#define MULTIPLY_LANE(sums, weights, values, k)                                                    \
	do {                                                                                       \
		(sums)[0] = vmlal_lane_s16((sums)[0], vget_low_s16((weights).val[k]), values, k);  \
		(sums)[1] = vmlal_lane_s16((sums)[1], vget_high_s16((weights).val[k]), values, k); \
	} while (0)

INLINE void multiply_quad(int32x4_t sums[][BLOCK_VECTORS], const uint8_t *const *inputs,
			  ptrdiff_t input, const uint8_t *quad, enum int_part part)
{
	int16x4_t values[GEMM_POSITIONS];

	UNROLL
	for (int p = 0; p < GEMM_POSITIONS; p++)
		values[p] = vreinterpret_s16_u8(vld1_u8(inputs[p] + input));
	UNROLL
	for (int half = 0; half < 2; half++) {
		int16x8x4_t weights = load_weights(quad, half, part);

		UNROLL
		for (int p = 0; p < GEMM_POSITIONS; p++) {
			MULTIPLY_LANE(&sums[p][2 * half], weights, values[p], 0);
			MULTIPLY_LANE(&sums[p][2 * half], weights, values[p], 1);
			MULTIPLY_LANE(&sums[p][2 * half], weights, values[p], 2);
			MULTIPLY_LANE(&sums[p][2 * half], weights, values[p], 3);
		}
	}
}

INLINE void igemm_tile(const struct int_taps *taps, int32_t (*out)[INT_PITCH], int position,
		       int channel, enum int_part part)
{
	const int quad_bytes = ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH << (part != INT_PART_WHOLE);
	const uint8_t *block = taps->weights + channel / ODPU_BLOCK_CHANNELS * taps->weight_block;
	const uint8_t *inputs[GEMM_POSITIONS];
	int32x4_t sums[GEMM_POSITIONS][BLOCK_VECTORS];

	UNROLL
	for (int p = 0; p < GEMM_POSITIONS; p++) {
		const int32_t *from = taps->resume ? out[taps->slots[position + p]] : taps->initial;

		inputs[p] = taps->input + taps->offsets[position + p];
		UNROLL
		for (int v = 0; v < BLOCK_VECTORS; v++)
			sums[p][v] = vld1q_s32(from + channel + v * LANES);
	}
	for_each_tap(tap, taps) {
		for (int quad = 0; quad < taps->quads; quad++)
			multiply_quad(sums, inputs, tap.input + quad * 8,
				      block + tap.weight + quad * quad_bytes, part);
	}
	UNROLL
	for (int p = 0; p < GEMM_POSITIONS; p++) {
		UNROLL
		for (int v = 0; v < BLOCK_VECTORS; v++)
			vst1q_s32(&out[taps->slots[position + p]][channel + v * LANES], sums[p][v]);
	}
}

static void UKERNEL(s16_igemm)(const struct int_taps *taps, int32_t (*sums)[INT_PITCH])
{
	for (int channel = 0; channel < taps->channels; channel += ODPU_BLOCK_CHANNELS) {
		for (int position = 0; position < taps->positions; position += GEMM_POSITIONS) {
			if (taps->part == INT_PART_WHOLE)
				igemm_tile(taps, sums, position, channel, INT_PART_WHOLE);
			else
				igemm_tile(taps, sums, position, channel, taps->part);
		}
	}
}

#include "libaccel/kernels/integer/level.h"
