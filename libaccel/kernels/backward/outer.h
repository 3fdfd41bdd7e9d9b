/* SPDX-License-Identifier: MIT */
/* A matrix product over the rows of both operands, which it reads where they lie. */
#ifndef LIBACCEL_KERNELS_BACKWARD_OUTER_H
#define LIBACCEL_KERNELS_BACKWARD_OUTER_H

#include "libaccel/kernels/backward/backward.h"
#include "libaccel/kernels/f32/functions.h"

/* So many rows of a panel of `b` stay in the nearest cache. */
#define OUTER_DEPTH 128

INLINE void outer_tile(int rows, int vectors, const struct f32_outer *tile, const float *a,
		       float *to)
{
	const size_t a_step = tile->a_step, b_step = tile->b_step, sum_step = tile->sum_step;
	vec sums[GEMM_ROWS(1)][GEMM_VECTORS];
	const float *b = tile->b;

	UNROLL
	for (int r = 0; r < rows; r++) {
		UNROLL
		for (int v = 0; v < vectors; v++)
			sums[r][v] = vec_splat(0);
	}
	for (size_t k = 0; k < tile->depth; k++) {
		vec right[GEMM_VECTORS];

		UNROLL
		for (int v = 0; v < vectors; v++)
			right[v] = vec_load(b + k * b_step + v * LANES);
		UNROLL
		for (int r = 0; r < rows; r++) {
			UNROLL
			for (int v = 0; v < vectors; v++)
				sums[r][v] = vec_axpy(right[v], a[k * a_step + r], sums[r][v]);
		}
	}
	if (!tile->starts) {
		UNROLL
		for (int r = 0; r < rows; r++) {
			UNROLL
			for (int v = 0; v < vectors; v++)
				sums[r][v] = vec_add(sums[r][v],
						     vec_load(to + r * sum_step + v * LANES));
		}
	}
	UNROLL
	for (int r = 0; r < rows; r++) {
		UNROLL
		for (int v = 0; v < vectors; v++)
			vec_store(to + r * sum_step + v * LANES, sums[r][v]);
	}
}

INLINE void outer_panel(int vectors, const struct f32_outer panel)
{
	const int most = GEMM_ROWS(vectors);
	size_t row = 0;

	for (; row + most <= panel.rows; row += most)
		outer_tile(most, vectors, &panel, panel.a + row, panel.sums + row * panel.sum_step);
	UNROLL
	for (int rows = 4; rows; rows /= 2) {
		if (rows >= most || row + rows > panel.rows)
			continue;
		outer_tile(rows, vectors, &panel, panel.a + row, panel.sums + row * panel.sum_step);
		row += rows;
	}
}

static void outer_block(struct f32_outer block)
{
	size_t left = block.columns / LANES;

	/* Equal panels: a narrow last one would be slow. */
	for (size_t panels = (left + GEMM_VECTORS - 1) / GEMM_VECTORS; panels; panels--) {
		const size_t width = (left + panels - 1) / panels;

		UNROLL
		for (int vectors = 1; vectors <= GEMM_VECTORS; vectors++) {
			if (width == (size_t)vectors)
				outer_panel(vectors, block);
		}
		block.b += width * LANES;
		block.sums += width * LANES;
		left -= width;
	}
}

static void KERNEL(outer)(const struct f32_outer *outer)
{
	const size_t blocks = (outer->depth + OUTER_DEPTH - 1) / OUTER_DEPTH;

	for (size_t i = 0, done = 0; i < blocks; i++) {
		struct f32_outer block = *outer;

		block.a += done * block.a_step;
		block.b += done * block.b_step;
		block.depth = (outer->depth - done) / (blocks - i);
		block.starts &= i == 0;
		outer_block(block);
		done += block.depth;
	}
}

#endif
