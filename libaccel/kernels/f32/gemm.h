/* SPDX-License-Identifier: MIT */
/* The matrix product behind every convolution that mixes channels. */
#ifndef LIBACCEL_KERNELS_F32_GEMM_H
#define LIBACCEL_KERNELS_F32_GEMM_H

#include "libaccel/kernels/f32/elementwise.h"

#define GEMM_MAX_ROWS GEMM_ROWS(1)

/* The pixels of one tile, as offsets. */
struct gemm_rows {
	ptrdiff_t input[GEMM_MAX_ROWS], output[GEMM_MAX_ROWS];
};

typedef vec gemm_sums[GEMM_MAX_ROWS][GEMM_VECTORS];

INLINE void gemm_accumulate(int rows, int vectors, gemm_sums sums, const float *input,
			    const struct gemm_rows *at, const float *weights, size_t depth)
{
	const float *row[GEMM_MAX_ROWS];

	UNROLL
	for (int r = 0; r < rows; r++)
		row[r] = input + at->input[r];
	for (size_t k = 0; k < depth; k++, weights += vectors * LANES) {
		vec weight[GEMM_VECTORS];

		UNROLL
		for (int v = 0; v < vectors; v++)
			weight[v] = vec_load(weights + v * LANES);
		UNROLL
		for (int r = 0; r < rows; r++) {
			UNROLL
			for (int v = 0; v < vectors; v++)
				sums[r][v] = vec_axpy(weight[v], row[r][k], sums[r][v]);
		}
	}
}

INLINE void gemm_store(int rows, int vectors, gemm_sums sums, const struct f32_gemm *gemm,
		       const struct gemm_rows *at, size_t last)
{
	const struct bounds bounds = bounds_of(&gemm->activation);
	const float *addend = gemm->addend;
	float *output = gemm->output;

	UNROLL
	for (int r = 0; r < rows; r++) {
		const ptrdiff_t offset = at->output[r];

		if (addend) {
			UNROLL
			for (int v = 0; v < vectors; v++)
				sums[r][v] = vec_add(sums[r][v],
						     vec_get(addend + offset + v * LANES,
							     v == vectors - 1 ? last : LANES));
		}
		UNROLL
		for (int v = 0; v < vectors; v++)
			vec_put(output + offset + v * LANES,
				vec_clamp(sums[r][v], bounds.low, bounds.high),
				v == vectors - 1 ? last : LANES);
	}
}

INLINE void gemm_tile(int rows, int vectors, const struct f32_gemm *gemm,
		      const struct gemm_rows *at)
{
	const size_t last = gemm->columns - (size_t)(vectors - 1) * LANES;
	const struct f32_taps *taps = &gemm->taps;
	gemm_sums sums;

	UNROLL
	for (int v = 0; v < vectors; v++) {
		vec bias = gemm->bias ? vec_get(gemm->bias + v * LANES,
						v == vectors - 1 ? last : LANES)
				      : vec_splat(0);

		UNROLL
		for (int r = 0; r < rows; r++)
			sums[r][v] = bias;
	}
	for (struct tap tap = first_tap(taps); tap.valid; next_tap(taps, &tap))
		gemm_accumulate(rows, vectors, sums, gemm->input + tap.input, at,
				gemm->weights + tap.weight * vectors * LANES, gemm->depth);
	gemm_store(rows, vectors, sums, gemm, at, last);
}

typedef void (*gemm_tile_fn)(const struct f32_gemm *gemm, const struct gemm_rows *at);

/* A function for each tile that the level has; the others are empty. */
#define GEMM_HAS(rows, vectors) ((vectors) <= GEMM_VECTORS && (rows) <= GEMM_ROWS(vectors))
#define GEMM_DEFINE(rows, vectors)                                                  \
	static void KERNEL(gemm_##rows##x##vectors##v)(const struct f32_gemm *gemm, \
						       const struct gemm_rows *at)  \
	{                                                                           \
		if (GEMM_HAS(rows, vectors))                                        \
			gemm_tile(rows, vectors, gemm, at);                         \
	}
#define GEMM_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = KERNEL(gemm_##rows##x##vectors##v),
#define GEMM_HEIGHTS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#define GEMM_TILES(X) GEMM_HEIGHTS(X, 1) GEMM_HEIGHTS(X, 2) GEMM_HEIGHTS(X, 3) GEMM_HEIGHTS(X, 4)

GEMM_TILES(GEMM_DEFINE)

static void KERNEL(gemm)(const struct f32_gemm *gemm)
{
	static const gemm_tile_fn tiles[4][8] = { GEMM_TILES(GEMM_ENTRY) };
	const struct f32_walk walk = gemm->walk;
	const size_t vectors = (gemm->columns + LANES - 1) / LANES, most = GEMM_ROWS(vectors);
	size_t left = walk.lines * walk.length, x = 0;
	ptrdiff_t input = 0, output = 0;

	while (left) {
		/* A short tile is slow, so the last two share what remains. */
		const size_t rows = left >= 2 * most ? most : left > most ? (left + 1) / 2 : left;
		const bool one_line = x + rows <= walk.length;
		struct gemm_rows at;

		for (size_t r = 0; r < rows; r++) {
			at.input[r] = input + (ptrdiff_t)x * walk.input_step;
			at.output[r] = output + (ptrdiff_t)x * walk.output_step;
			if (++x == walk.length) {
				x = 0;
				input += walk.input_line;
				output += walk.output_line;
			}
		}
		tiles[vectors - 1][rows - 1](gemm, &at);
		for (size_t r = 0; r < (one_line ? 1 : rows); r++)
			finish(&gemm->activation, gemm->output + at.output[r], one_line ? rows : 1,
			       gemm->columns, walk.output_step);
		left -= rows;
	}
}

#endif
