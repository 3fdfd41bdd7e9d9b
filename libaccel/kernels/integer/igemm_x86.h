/* SPDX-License-Identifier: MIT */
/*
 * Convolution as a matrix product through offsets, on x86's dot products: up to 6 positions by
 * GEMM_VECTORS vectors of channels at a time. Without VNNI, bytes are widened first, because
 * pmaddubsw saturates.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_IGEMM_X86_H
#define LIBACCEL_KERNELS_INTEGER_IGEMM_X86_H

#define GEMM_POSITIONS 6
#define QUAD_BYTES (ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH)

enum product {
	PRODUCT_U8,
	PRODUCT_S16,
	PRODUCT_S16_WIDE
};

/* Even lanes go to one sum and odd lanes to the other, so no input needs widening. */
INLINE void multiply_shorts(vint sums[2], vshort a, vshort b)
{
	sums[0] = dot_shorts(sums[0], (vint)a, (vint)b & 0xffff);
	sums[1] = dot_shorts(sums[1], (vint)a, (vint)b & ~0xffff);
}

/* The first or second pair of each channel's four weights, as int16. */
INLINE vint load_pair(const uint8_t *weights, int pair, enum product product, bool high)
{
	const __m128i order = _mm_set_epi8(13, 13, 12, 12, 9, 9, 8, 8, 5, 5, 4, 4, 1, 1, 0, 0);
	vshort both;

	if (product == PRODUCT_S16) {
		both = (vshort)shuffle_bytes(load_vector(weights),
					     _mm_add_epi8(order, _mm_set1_epi8((char)(2 * pair))));
		return (vint)(both >> 8);
	}
	both = (vshort)alternate_lanes(load_vector(weights), load_vector(weights + VECTOR_BYTES),
				       pair);
	return high ? (vint)(both >> 8) : (vint)(both & 0xff);
}

/* One instruction's worth of depth: a quad of bytes, or half a quad of int16. */
INLINE void igemm_step(vint sums[][GEMM_VECTORS], const uint8_t *const *inputs, ptrdiff_t input,
		       const uint8_t *const *weights, ptrdiff_t weight, int pair, bool high,
		       int positions, int vectors, enum product product)
{
	vint loaded[GEMM_VECTORS];

	UNROLL
	for (int v = 0; v < vectors; v++)
		loaded[v] = product == PRODUCT_U8
				    ? load_vector(weights[v] + weight)
				    : load_pair(weights[v] + weight, pair, product, high);
	UNROLL
	for (int p = 0; p < positions; p++) {
		vint value = splat(read_s32(inputs[p] + input + 4 * pair));

		UNROLL
		for (int v = 0; v < vectors; v++) {
#ifdef HAS_DOT
			if (product == PRODUCT_U8) {
				sums[p][v] = dot_bytes(sums[p][v], value, loaded[v]);
				continue;
			}
#endif
			sums[p][v] = dot_shorts(sums[p][v], value, loaded[v]);
		}
	}
}

INLINE void igemm_tile(const struct int_taps *taps, const uint8_t *const *weights,
		       int32_t (*out)[INT_GROUP], int position, int channel, int positions,
		       int vectors, enum product product)
{
	const int wide = product == PRODUCT_S16_WIDE, input_quad = product == PRODUCT_U8 ? 4 : 8;
	const int blocks = (int)ceil_div(vectors * LANES, ODPU_BLOCK_CHANNELS);
	const bool high = taps->part == INT_PART_HIGH;
	const uint8_t *inputs[GEMM_POSITIONS];
	/* Weights come from memory in order, so each of the first tiles fetches a later block. */
	const int block = (int)min64(position / GEMM_POSITIONS, blocks - 1) + blocks;
	const uintptr_t ahead = (uintptr_t)weights[0] + (uintptr_t)block * taps->weight_block;
	vint sums[GEMM_POSITIONS][GEMM_VECTORS];

	UNROLL
	for (int v = 0; v < vectors; v++) {
		UNROLL
		for (int p = 0; p < positions; p++)
			sums[p][v] = load_vector(taps->initial + channel + v * LANES);
	}
	UNROLL
	for (int p = 0; p < positions; p++)
		inputs[p] = taps->input + taps->offsets[position + p];

	for_each_tap(tap, taps) {
		ptrdiff_t input = tap.input, weight = tap.weight;

		do {
			__builtin_prefetch((const void *)(ahead + weight), 0, 2);
			igemm_step(sums, inputs, input, weights, weight, 0, high, positions,
				   vectors, product);
			if (product != PRODUCT_U8)
				igemm_step(sums, inputs, input, weights, weight, 1, high, positions,
					   vectors, product);
			weight += QUAD_BYTES << wide;
			input += input_quad;
		} while (input != tap.input + taps->quads * input_quad);
	}

	UNROLL
	for (int p = 0; p < positions; p++) {
		UNROLL
		for (int v = 0; v < vectors; v++)
			store_vector(&out[position + p][channel + v * LANES], sums[p][v]);
	}
}

INLINE void igemm_strip(const struct int_taps *taps, int32_t (*out)[INT_GROUP], int channel,
			int vectors, enum product product)
{
	const uint8_t *weights[GEMM_VECTORS];
	int position = 0;

	UNROLL
	for (int v = 0; v < vectors; v++) {
		int lane = v * LANES % ODPU_BLOCK_CHANNELS;

		weights[v] = taps->weights +
			     (lane * ODPU_BLOCK_DEPTH << (product == PRODUCT_S16_WIDE)) +
			     (channel + v * LANES) / ODPU_BLOCK_CHANNELS * taps->weight_block;
	}
	for (; taps->positions - position > 4; position += GEMM_POSITIONS)
		igemm_tile(taps, weights, out, position, channel, GEMM_POSITIONS, vectors, product);
	if (taps->positions - position > 2)
		igemm_tile(taps, weights, out, position, channel, 4, vectors, product);
	else if (taps->positions > position)
		igemm_tile(taps, weights, out, position, channel, 2, vectors, product);
}

INLINE void igemm(const struct int_taps *given, int32_t (*out)[INT_GROUP], enum product product)
{
	/* A copy, which the stores cannot alias. */
	const struct int_taps copy = *given, *taps = &copy;

	for (int channel = 0; channel < taps->channels; channel += GEMM_VECTORS * LANES) {
#if GEMM_VECTORS == 4
		int left = taps->channels - channel;

		if (left <= LANES)
			igemm_strip(taps, out, channel, 1, product);
		else if (left <= 2 * LANES)
			igemm_strip(taps, out, channel, 2, product);
		else if (left <= 3 * LANES)
			igemm_strip(taps, out, channel, 3, product);
		else
#endif
			igemm_strip(taps, out, channel, GEMM_VECTORS, product);
	}
}

#ifdef HAS_DOT
static void UKERNEL(u8_igemm)(const struct int_taps *taps, int32_t (*sums)[INT_GROUP])
{
	igemm(taps, sums, PRODUCT_U8);
}
#endif

static void UKERNEL(s16_igemm)(const struct int_taps *taps, int32_t (*sums)[INT_GROUP])
{
	if (taps->part == INT_PART_WHOLE)
		igemm(taps, sums, PRODUCT_S16);
	else
		igemm(taps, sums, PRODUCT_S16_WIDE);
}

#endif
