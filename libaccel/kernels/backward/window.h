/* SPDX-License-Identifier: MIT */
/* Kernels that walk a rectangle of pixels. */
#ifndef LIBACCEL_KERNELS_BACKWARD_WINDOW_H
#define LIBACCEL_KERNELS_BACKWARD_WINDOW_H

#include "libaccel/kernels/backward/backward.h"
#include "libaccel/kernels/f32/functions.h"

#define SUM_VECTORS 4

/* Runs the statement for each pixel, with its offsets in `in` and `out`. */
#define FOR_EACH_PIXEL(walk, ...)                                                  \
	for (ptrdiff_t line = 0; line < (ptrdiff_t)(walk).lines; line++) {         \
		ptrdiff_t in = line * (walk).input_line;                           \
		ptrdiff_t out = line * (walk).output_line;                         \
                                                                                   \
		for (size_t left = (walk).length; left;                            \
		     left--, in += (walk).input_step, out += (walk).output_step) { \
			__VA_ARGS__;                                               \
		}                                                                  \
	}

static void KERNEL(copy)(const float *input, float *output, const struct f32_walk *arguments,
			 size_t width)
{
	const struct f32_walk walk = *arguments;

	FOR_EACH_PIXEL(walk, {
		FOR_EACH_VECTOR(width,
				vec_put(output + out + x,
					input ? vec_get(input + in + x, lanes) : vec_splat(0),
					lanes));
	})
}

INLINE void sum_columns(int vectors, size_t lanes, const float *a, const float *b, size_t first,
			struct f32_walk walk, float *totals)
{
	vec sums[SUM_VECTORS];

	UNROLL
	for (int v = 0; v < vectors; v++)
		sums[v] = vec_splat(0);
	FOR_EACH_PIXEL(walk, {
		UNROLL
		for (int v = 0; v < vectors; v++) {
			const ptrdiff_t x = (ptrdiff_t)first + (ptrdiff_t)v * LANES;
			const vec term = vec_get(a + in + x, lanes);

			sums[v] = b ? vec_fma(term, vec_get(b + out + x, lanes), sums[v])
				    : vec_add(term, sums[v]);
		}
	})
	UNROLL
	for (int v = 0; v < vectors; v++) {
		float *total = totals + first + v * LANES;

		vec_put(total, vec_add(vec_get(total, lanes), sums[v]), lanes);
	}
}

INLINE void sum_all_columns(const float *a, const float *b, struct f32_walk walk, size_t width,
			    float *sums)
{
	size_t done = 0;

	UNROLL
	for (int vectors = SUM_VECTORS; vectors > 1; vectors /= 2) {
		for (; done + (size_t)vectors * LANES <= width; done += (size_t)vectors * LANES)
			sum_columns(vectors, LANES, a, b, done, walk, sums);
	}
	FOR_EACH_VECTOR(width - done, sum_columns(1, lanes, a, b, done + x, walk, sums));
}

static void KERNEL(column_sums)(const float *a, const float *b, const struct f32_walk *walk,
				size_t width, float *sums)
{
	if (b)
		sum_all_columns(a, b, *walk, width, sums);
	else
		sum_all_columns(a, NULL, *walk, width, sums);
}

INLINE void give_to_maximum(const float *x, float *dx, vec top, vec rest,
			    const struct f32_taps *taps, size_t lanes)
{
	const vec zero = vec_splat(0);

	for (ptrdiff_t i = 0; i < (ptrdiff_t)taps->count[0]; i++) {
		for (ptrdiff_t j = 0; j < (ptrdiff_t)taps->count[1]; j++) {
			ptrdiff_t at = i * taps->input_step[0] + j * taps->input_step[1];

			for (size_t k = 0; k < taps->count[2]; k++, at += taps->input_step[2]) {
				const vec value = vec_get(x + at, lanes);

				vec_put(dx + at,
					vec_add(vec_get(dx + at, lanes),
						vec_if_less(value, top, zero, rest)),
					lanes);
				rest = vec_if_less(value, top, rest, zero);
			}
		}
	}
}

static void KERNEL(max_pool_back)(const float *input, const float *y, const float *dy, float *dx,
				  const struct f32_walk *walk, const struct f32_taps *arguments,
				  size_t width)
{
	const struct f32_taps taps = *arguments;

	FOR_EACH_PIXEL(*walk, {
		FOR_EACH_VECTOR(width, give_to_maximum(input + in + x, dx + in + x,
						       vec_get(y + out + x, lanes),
						       vec_get(dy + out + x, lanes), &taps, lanes));
	})
}

#endif
