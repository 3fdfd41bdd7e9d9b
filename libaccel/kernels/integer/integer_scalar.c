// SPDX-License-Identifier: MIT
/* The scalar twins: vectors of one lane. */
#define LEVEL scalar
#define LANES 1
#define WINDOW_POSITIONS 2

#include "libaccel/kernels/integer/lanes.h"

INLINE vint int_min(vint a, vint b)
{
	return a[0] < b[0] ? a : b;
}

INLINE vint int_max(vint a, vint b)
{
	return a[0] > b[0] ? a : b;
}

INLINE vshort short_max(vshort a, vshort b)
{
	return (vshort){ (int16_t)max64(a[0], b[0]), (int16_t)max64(a[1], b[1]) };
}

INLINE vint load_bytes(const uint8_t *from, int n)
{
	return splat((int32_t)read_part(from, n));
}

INLINE vint load_u8(const uint8_t *from, int n)
{
	return load_bytes(from, n);
}

INLINE vint load_s16(const uint8_t *from, int n)
{
	return low_half(load_bytes(from, 2 * n));
}

INLINE void store_u8(uint8_t *to, const vint values[4], int n, int min, int max)
{
	for (int i = 0; i < n; i++)
		to[i] = (uint8_t)clamp64(values[i][0], min, max);
}

INLINE void store_s16(uint8_t *to, const vint values[2], int n, int min, int max)
{
	for (int i = 0; i < n; i++)
		write_part(to + 2 * i, clamp64(values[i][0], min, max), 2);
}

INLINE vint alternate_lanes(vint a, vint b, int first)
{
	return first ? b : a;
}

INLINE vshort load_u8_shorts(const uint8_t *from, int n)
{
	return (vshort){ from[0], n > 1 ? from[1] : 0 };
}

INLINE vshort load_s8_shorts(const uint8_t *from, int n)
{
	return (vshort){ (int8_t)from[0], n > 1 ? (int8_t)from[1] : 0 };
}

INLINE void multiply_shorts(vint sums[2], vshort a, vshort b)
{
	sums[0] += a[0] * b[0];
	sums[1] += a[1] * b[1];
}

INLINE void store_products(int32_t *to, const vint sums[2])
{
	to[0] = sums[0][0];
	to[1] = sums[1][0];
}

INLINE void multiply_quad(uint32_t *sums, const uint8_t *input, const uint8_t *weights,
			  enum int_part part)
{
	int16_t values[ODPU_BLOCK_DEPTH];

	memcpy(values, input, sizeof(values));
	for (int lane = 0; lane < ODPU_BLOCK_CHANNELS; lane++) {
		UNROLL
		for (int k = 0; k < ODPU_BLOCK_DEPTH; k++) {
			int i = lane * ODPU_BLOCK_DEPTH + k;

			if (part == INT_PART_LOW)
				sums[lane] += values[k] * weights[2 * i];
			else if (part == INT_PART_BOTH)
				sums[lane] += values[k] * (int16_t)read_part(weights + 2 * i, 2);
			else
				sums[lane] +=
					values[k] *
					(int8_t)weights[part == INT_PART_HIGH ? 2 * i + 1 : i];
		}
	}
}

INLINE void igemm_block(const struct int_taps *taps, const uint8_t *input, const uint8_t *weights,
			uint32_t *sums, enum int_part part)
{
	const int quad_bytes = ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH << (part != INT_PART_WHOLE);

	for_each_tap(tap, taps) {
		for (int quad = 0; quad < taps->quads; quad++)
			multiply_quad(sums, input + tap.input + quad * 8,
				      weights + tap.weight + quad * quad_bytes, part);
	}
}

static void UKERNEL(s16_igemm)(const struct int_taps *taps, int32_t (*out)[INT_PITCH])
{
	for (int channel = 0; channel < taps->channels; channel += ODPU_BLOCK_CHANNELS) {
		const uint8_t *weights =
			taps->weights + channel / ODPU_BLOCK_CHANNELS * taps->weight_block;

		for (int p = 0; p < taps->positions; p++) {
			const uint8_t *input = taps->input + taps->offsets[p];
			int32_t *to = out[taps->slots[p]];
			uint32_t sums[ODPU_BLOCK_CHANNELS]; /* which wrap at INT_LARGEST_TERM */

			memcpy(sums, (taps->resume ? to : taps->initial) + channel, sizeof(sums));
			if (taps->part == INT_PART_WHOLE)
				igemm_block(taps, input, weights, sums, INT_PART_WHOLE);
			else
				igemm_block(taps, input, weights, sums, taps->part);
			memcpy(to + channel, sums, sizeof(sums));
		}
	}
}

#include "libaccel/kernels/integer/level.h"
