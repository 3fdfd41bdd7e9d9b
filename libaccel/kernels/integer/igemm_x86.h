/* SPDX-License-Identifier: MIT */
/*
 * Convolution as a matrix product through offsets, on x86's dot products: up to 6 positions by
 * GEMM_VECTORS vectors of channels at a time. A step multiplies four bytes of each input.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_IGEMM_X86_H
#define LIBACCEL_KERNELS_INTEGER_IGEMM_X86_H

#define GEMM_POSITIONS 6
/* So few do not repay a panel, and wait for their weights unless a step fetches more. */
#define FEW_POSITIONS 2
#define FEW_FETCHES 4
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
INLINE vint load_pair(const uint8_t *weights, int pair, enum product product, enum int_part part)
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
	if (part == INT_PART_HIGH)
		return (vint)(both >> 8);
	return (vint)(both & (int16_t)(part == INT_PART_LOW ? 0xff : -1));
}

/* Part of a strip's weights, made ready once for all positions. It stays in the cache. */
struct panel {
	vint weights[PANEL_STEPS][GEMM_VECTORS];
	ptrdiff_t inputs[PANEL_STEPS / 2]; /* of each quad */
	int steps;
	bool resume; /* go on from the sums of the panels before */
};

/* Memory delivers one run twice as fast as the four blocks that a strip reads side by side. */
struct fetcher {
	uintptr_t next, step;
};

INLINE void fetch(struct fetcher *fetcher)
{
	__builtin_prefetch((const void *)fetcher->next, 0, 2);
	fetcher->next += fetcher->step;
}

struct strip {
	struct fetcher *fetcher;
	const struct int_taps *taps;
	const uint8_t *weights[GEMM_VECTORS];
	int32_t (*out)[INT_PITCH];
	int channel;
};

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
			  const struct strip *strip, struct fetcher *fetcher, int positions,
			  int vectors, enum product product)
{
	const int quad_steps = product == PRODUCT_U8 ? 1 : 2;
	const int fetches = positions > FEW_POSITIONS ? 1 : FEW_FETCHES;
	const enum int_part part = strip->taps->part;

	for_each_tap(tap, strip->taps) {
		ptrdiff_t input = tap.input, weight = tap.weight;

		do {
			for_each_vector(i, fetches)
				fetch(fetcher);
			for_each_vector(i, quad_steps) {
				vint weights[GEMM_VECTORS];

				for_each_vector(v, vectors) {
					const uint8_t *quad = strip->weights[v] + weight;

					if (product == PRODUCT_U8)
						weights[v] = load_vector(quad);
					else
						weights[v] = load_pair(quad, i, product, part);
				}
				igemm_step(sums, inputs, input + 4 * i, weights, positions, vectors,
					   product);
			}
			weight += QUAD_BYTES << (product == PRODUCT_S16_WIDE);
			input += 4 * quad_steps;
		} while (input != tap.input + strip->taps->quads * 4 * quad_steps);
	}
}

INLINE void multiply_panel(vint sums[][GEMM_VECTORS], const uint8_t *const *inputs,
			   const struct panel *panel, struct fetcher *fetcher, int positions,
			   int vectors, enum product product)
{
	ptrdiff_t quad = 0;

	do {
		fetch(fetcher);
		for_each_vector(i, 2)
			igemm_step(sums, inputs, panel->inputs[quad] + 4 * i,
				   panel->weights[2 * quad + i], positions, vectors, product);
	} while (2 * ++quad != panel->steps);
}

/* Without a panel, the weights are read where they are. */
INLINE void igemm_tile(const struct strip *strip, const struct panel *panel, int position,
		       int positions, int vectors, enum product product)
{
	const struct int_taps *taps = strip->taps;
	const bool resume = panel ? panel->resume : taps->resume;
	struct fetcher fetcher = *strip->fetcher;
	const uint8_t *inputs[GEMM_POSITIONS];
	vint sums[GEMM_POSITIONS][GEMM_VECTORS];

	for_each_vector(p, positions) {
		const int32_t *from =
			resume ? strip->out[taps->slots[position + p]] : taps->initial;

		inputs[p] = taps->input + taps->offsets[position + p];
		for_each_vector(v, vectors)
			sums[p][v] = load_vector(from + strip->channel + v * LANES);
	}
	if (panel)
		multiply_panel(sums, inputs, panel, &fetcher, positions, vectors, product);
	else
		multiply_taps(sums, inputs, strip, &fetcher, positions, vectors, product);
	for_each_vector(p, positions) {
		int32_t *to = strip->out[taps->slots[position + p]] + strip->channel;

		for_each_vector(v, vectors)
			store_vector(to + v * LANES, sums[p][v]);
	}
	strip->fetcher->next = fetcher.next;
}

INLINE void igemm_tiles(const struct strip *strip, const struct panel *panel, int vectors,
			enum product product)
{
	const int positions = strip->taps->positions;
	int position = 0;

	for (; positions - position > 4; position += GEMM_POSITIONS)
		igemm_tile(strip, panel, position, GEMM_POSITIONS, vectors, product);
	if (positions - position > 2)
		igemm_tile(strip, panel, position, 4, vectors, product);
	else if (positions > position)
		igemm_tile(strip, panel, position, 2, vectors, product);
}

/* A quad of weights takes two steps, from `step` on. */
INLINE void add_quad(struct panel *panel, int step, const struct strip *strip, ptrdiff_t weight,
		     ptrdiff_t input, int vectors, enum product product)
{
	vint *first = panel->weights[step], *second = panel->weights[step + 1];
	const enum int_part part = strip->taps->part;

	panel->inputs[step / 2] = input;
	UNROLL
	for (int v = 0; v < vectors; v++) {
		vint early = load_pair(strip->weights[v] + weight, 0, product, part);

		second[v] = load_pair(strip->weights[v] + weight, 1, product, part);
		first[v] = early;
	}
}

INLINE void igemm_panels(const struct strip *strip, int vectors, enum product product)
{
	const struct int_taps *taps = strip->taps;
	int left = taps->rows * taps->columns * taps->quads, steps = 0;
	struct panel panel;

	panel.resume = taps->resume;
	for_each_tap(tap, taps) {
		ptrdiff_t input = tap.input, weight = tap.weight;

		for (int quad = 0; quad < taps->quads; quad++) {
			add_quad(&panel, steps, strip, weight, input, vectors, product);
			steps += 2;
			weight += QUAD_BYTES << (product == PRODUCT_S16_WIDE);
			input += ODPU_BLOCK_DEPTH * sizeof(int16_t);
			if (--left && steps + 2 <= PANEL_STEPS)
				continue;
			panel.steps = steps;
			igemm_tiles(strip, &panel, vectors, product);
			panel.resume = true;
			steps = 0;
		}
	}
}

INLINE void igemm_strip(struct strip strip, int vectors, enum product product)
{
	const struct int_taps *taps = strip.taps;
	const int channel = strip.channel;

	UNROLL
	for (int v = 0; v < vectors; v++) {
		int lane = v * LANES % ODPU_BLOCK_CHANNELS;

		strip.weights[v] = taps->weights +
				   (lane * ODPU_BLOCK_DEPTH << (product == PRODUCT_S16_WIDE)) +
				   (channel + v * LANES) / ODPU_BLOCK_CHANNELS * taps->weight_block;
	}
	if (product == PRODUCT_U8)
		igemm_tiles(&strip, NULL, vectors, product);
	else if (taps->positions <= FEW_POSITIONS)
		igemm_tile(&strip, NULL, 0, FEW_POSITIONS, vectors, product);
	else
		igemm_panels(&strip, vectors, product);
}

INLINE void igemm(const struct int_taps *given, int32_t (*out)[INT_PITCH], enum product product)
{
	/* A copy, which the stores cannot alias. */
	const struct int_taps copy = *given, *taps = &copy;
	const int steps = taps->rows * taps->columns * taps->quads *
			  (int)ceil_div(taps->channels, GEMM_VECTORS * LANES);
	const int fetches = taps->positions <= FEW_POSITIONS
				    ? FEW_FETCHES
				    : (int)ceil_div(taps->positions, GEMM_POSITIONS);
	struct fetcher fetcher = { taps->ahead,
				   ceil_div(taps->ahead_bytes, (int64_t)steps * fetches) };

	for (int channel = 0; channel < taps->channels; channel += GEMM_VECTORS * LANES) {
		const struct strip strip = { &fetcher, taps, .out = out, .channel = channel };
		const int left = taps->channels - channel;

		if (left <= LANES)
			igemm_strip(strip, 1, product);
#if GEMM_VECTORS == 4
		else if (left <= 2 * LANES)
			igemm_strip(strip, 2, product);
		else if (left <= 3 * LANES)
			igemm_strip(strip, 3, product);
#endif
		else
			igemm_strip(strip, GEMM_VECTORS, product);
	}
}

#ifdef HAS_DOT
static void UKERNEL(u8_igemm)(const struct int_taps *taps, int32_t (*sums)[INT_PITCH])
{
	igemm(taps, sums, PRODUCT_U8);
}
#endif

static void UKERNEL(s16_igemm)(const struct int_taps *taps, int32_t (*sums)[INT_PITCH])
{
	if (taps->part == INT_PART_WHOLE)
		igemm(taps, sums, PRODUCT_S16);
	else
		igemm(taps, sums, PRODUCT_S16_WIDE);
}

#endif
