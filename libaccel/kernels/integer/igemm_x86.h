/* SPDX-License-Identifier: MIT */
/*
 * Convolution as a matrix product through offsets, on x86's dot products: up to 6 positions by
 * GEMM_VECTORS vectors of channels at a time. A step multiplies four bytes of each input.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_IGEMM_X86_H
#define LIBACCEL_KERNELS_INTEGER_IGEMM_X86_H

#define GEMM_POSITIONS 6
#define QUAD_BYTES (ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH)
#define PANEL_STEPS (16384 / (GEMM_VECTORS * VECTOR_BYTES))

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

/* Part of a strip's weights, made ready once for all positions. It stays in the cache. */
struct panel {
	vint weights[PANEL_STEPS][GEMM_VECTORS];
	ptrdiff_t inputs[PANEL_STEPS];
	int steps;
	ptrdiff_t first_weight;
	bool resume; /* go on from the sums of the panels before */
};

struct strip {
	const struct int_taps *taps;
	const uint8_t *weights[GEMM_VECTORS];
	int32_t (*out)[INT_GROUP];
	int channel;
};

INLINE bool needs_panel(enum product product)
{
#ifdef PAIRS_SATURATE
	(void)product;
	return true;
#else
	return product != PRODUCT_U8;
#endif
}

INLINE void igemm_step(vint sums[][GEMM_VECTORS], const uint8_t *const *inputs, ptrdiff_t input,
		       const vint *weights, int positions, int vectors, enum product product)
{
	(void)product;
	UNROLL
	for (int p = 0; p < positions; p++) {
		vint value = splat(read_s32(inputs[p] + input));

		UNROLL
		for (int v = 0; v < vectors; v++) {
#ifdef HAS_DOT
			if (product == PRODUCT_U8) {
				sums[p][v] = dot_bytes(sums[p][v], value, weights[v]);
				continue;
			}
#endif
			sums[p][v] = dot_shorts(sums[p][v], value, weights[v]);
		}
	}
}

INLINE void multiply_taps(vint sums[][GEMM_VECTORS], const uint8_t *const *inputs,
			  const struct strip *strip, uintptr_t ahead, int positions, int vectors)
{
	for_each_tap(tap, strip->taps) {
		ptrdiff_t input = tap.input, weight = tap.weight;

		do {
			vint quads[GEMM_VECTORS];

			__builtin_prefetch((const void *)(ahead + weight), 0, 2);
			UNROLL
			for (int v = 0; v < vectors; v++)
				quads[v] = load_vector(strip->weights[v] + weight);
			igemm_step(sums, inputs, input, quads, positions, vectors, PRODUCT_U8);
			weight += QUAD_BYTES;
			input += ODPU_BLOCK_DEPTH;
		} while (input != tap.input + strip->taps->quads * ODPU_BLOCK_DEPTH);
	}
}

INLINE void multiply_panel(vint sums[][GEMM_VECTORS], const uint8_t *const *inputs,
			   const struct panel *panel, uintptr_t ahead, int positions, int vectors,
			   enum product product)
{
	const int quad_steps = product == PRODUCT_U8 ? 1 : 2;
	ptrdiff_t step = 0;

	ahead += panel->first_weight;
	do {
		const ptrdiff_t input = panel->inputs[step];

		__builtin_prefetch((const void *)ahead, 0, 2);
		ahead += QUAD_BYTES << (product == PRODUCT_S16_WIDE);
		UNROLL
		for (int i = 0; i < quad_steps; i++, step++)
			igemm_step(sums, inputs, input + 4 * i, panel->weights[step], positions,
				   vectors, product);
	} while (step != panel->steps);
}

INLINE void igemm_tile(const struct strip *strip, const struct panel *panel, int position,
		       int positions, int vectors, enum product product)
{
	const struct int_taps *taps = strip->taps;
	const int blocks = (int)ceil_div(vectors * LANES, ODPU_BLOCK_CHANNELS);
	const bool resume = needs_panel(product) && panel->resume;
	/* Weights come from memory in order, so each of the first tiles fetches a later block. */
	const int block = (int)min64(position / GEMM_POSITIONS, blocks - 1) + blocks;
	const uintptr_t ahead =
		(uintptr_t)strip->weights[0] + (uintptr_t)block * taps->weight_block;
	const uint8_t *inputs[GEMM_POSITIONS];
	vint sums[GEMM_POSITIONS][GEMM_VECTORS];

	UNROLL
	for (int p = 0; p < positions; p++) {
		const int32_t *from = resume ? strip->out[position + p] : taps->initial;

		inputs[p] = taps->input + taps->offsets[position + p];
		UNROLL
		for (int v = 0; v < vectors; v++)
			sums[p][v] = load_vector(from + strip->channel + v * LANES);
	}
	if (needs_panel(product))
		multiply_panel(sums, inputs, panel, ahead, positions, vectors, product);
	else
		multiply_taps(sums, inputs, strip, ahead, positions, vectors);
	UNROLL
	for (int p = 0; p < positions; p++) {
		UNROLL
		for (int v = 0; v < vectors; v++)
			store_vector(&strip->out[position + p][strip->channel + v * LANES],
				     sums[p][v]);
	}
}

INLINE void igemm_tiles(const struct strip *strip, const struct panel *panel, int vectors,
			enum product product)
{
	const int positions = strip->taps->positions;
	/* Summing pairs takes a register of ones. */
	const int most = GEMM_POSITIONS - (product == PRODUCT_U8 && needs_panel(product));
	int position = 0;

	for (; positions - position > 4; position += most)
		igemm_tile(strip, panel, position, most, vectors, product);
	if (positions - position > 2)
		igemm_tile(strip, panel, position, 4, vectors, product);
	else if (positions > position)
		igemm_tile(strip, panel, position, 2, vectors, product);
}

/* Puts a quad of weights at `step`. Returns the number of steps that it takes: one or two. */
INLINE int add_quad(struct panel *panel, int step, const struct strip *strip, ptrdiff_t weight,
		    ptrdiff_t input, int vectors, enum product product)
{
	vint *first = panel->weights[step], *second = panel->weights[step + 1];
	const bool high = strip->taps->part == INT_PART_HIGH;

	panel->inputs[step] = input;
#ifdef PAIRS_SATURATE
	if (product == PRODUCT_U8) {
		for (int v = 0; v < vectors; v++)
			first[v] = load_vector(strip->weights[v] + weight);
		if (!could_saturate(first))
			return 1;
		for (int v = 0; v < vectors; v++)
			halve_bytes(&first[v], &second[v]);
		panel->inputs[step + 1] = input;
		return 2;
	}
#endif
	UNROLL
	for (int v = 0; v < vectors; v++) {
		vint early = load_pair(strip->weights[v] + weight, 0, product, high);

		second[v] = load_pair(strip->weights[v] + weight, 1, product, high);
		first[v] = early;
	}
	return 2;
}

INLINE void igemm_panels(const struct strip *strip, int vectors, enum product product)
{
	const struct int_taps *taps = strip->taps;
	int left = taps->rows * taps->columns * taps->quads, steps = 0;
	struct panel panel;

	panel.resume = false;
	for_each_tap(tap, taps) {
		ptrdiff_t input = tap.input, weight = tap.weight;

		for (int quad = 0; quad < taps->quads; quad++) {
			if (!steps)
				panel.first_weight = weight;
			steps += add_quad(&panel, steps, strip, weight, input, vectors, product);
			weight += QUAD_BYTES << (product == PRODUCT_S16_WIDE);
			input += ODPU_BLOCK_DEPTH << (product != PRODUCT_U8);
			if (--left && steps + 2 <= PANEL_STEPS)
				continue;
			panel.steps = steps;
			igemm_tiles(strip, &panel, vectors, product);
			panel.resume = true;
			steps = 0;
		}
	}
}

INLINE void igemm_strip(const struct int_taps *taps, int32_t (*out)[INT_GROUP], int channel,
			int vectors, enum product product)
{
	struct strip strip = { .taps = taps, .out = out, .channel = channel };

	UNROLL
	for (int v = 0; v < vectors; v++) {
		int lane = v * LANES % ODPU_BLOCK_CHANNELS;

		strip.weights[v] = taps->weights +
				   (lane * ODPU_BLOCK_DEPTH << (product == PRODUCT_S16_WIDE)) +
				   (channel + v * LANES) / ODPU_BLOCK_CHANNELS * taps->weight_block;
	}
	if (needs_panel(product))
		igemm_panels(&strip, vectors, product);
	else
		igemm_tiles(&strip, NULL, vectors, product);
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

#ifdef PAIRS_SATURATE
/* Judges by a sample. Trained weights are mostly small; those of a shallow layer are not. */
static bool UKERNEL(u8_suits)(const uint8_t *weights, ptrdiff_t block_stride, int blocks, int quads)
{
	enum {
		SAMPLES = 16
	};
	int halved = 0;

	for (int i = 0; i < SAMPLES; i++) {
		const uint8_t *quad =
			weights + i % blocks * block_stride + i * quads / SAMPLES * QUAD_BYTES;

		halved += could_saturate(
			(vint[]){ load_vector(quad), load_vector(quad + VECTOR_BYTES) });
	}
	return 3 * halved < SAMPLES;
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
