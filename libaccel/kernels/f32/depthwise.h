/* SPDX-License-Identifier: MIT */
/* The common depthwise convolutions. A tile of adjacent pixels loads each input once. */
#ifndef LIBACCEL_KERNELS_F32_DEPTHWISE_H
#define LIBACCEL_KERNELS_F32_DEPTHWISE_H

#include "libaccel/kernels/f32/elementwise.h"

#define DEPTHWISE_MAX_COLUMNS 7

/* Or the optimiser loads an input again for each multiply-add. */
#if defined(__x86_64__)
#define KEEP_IN_VECTOR(value) __asm__("" : "+v"(value))
#else
#define KEEP_IN_VECTOR(value)
#endif

/* Bit i of `inside` tells whether column `first + i` of the input exists. */
struct depthwise_tile {
	ptrdiff_t first;
	uint32_t inside;
	int pixels;
	float *output;
};

INLINE void depthwise_vector(int columns, int stride, const struct f32_depthwise *row,
			     struct depthwise_tile tile, size_t channel, size_t lanes)
{
	const struct f32_bounds bounds = f32_bounds_of(&row->activation);
	const ptrdiff_t channels = (ptrdiff_t)row->channels, step = row->pixel_step;
	const float *weights = row->weights + channel;
	vec sums[DEPTHWISE_PIXELS];

	UNROLL
	for (int p = 0; p < DEPTHWISE_PIXELS; p++)
		sums[p] = row->bias ? vec_get(row->bias + channel, lanes) : vec_splat(0);
	for (ptrdiff_t y = 0; y < (ptrdiff_t)row->rows; y++) {
		ptrdiff_t at = y * row->input_row_step + tile.first * step + (ptrdiff_t)channel;
		vec weight[DEPTHWISE_MAX_COLUMNS];
		uint32_t inside = tile.inside;

		KEEP_IN_REGISTER(inside);

		UNROLL
		for (int k = 0; k < columns; k++, weights += channels)
			weight[k] = vec_get(weights, lanes);
		UNROLL
		for (int i = 0; i < (DEPTHWISE_PIXELS - 1) * stride + columns; i++, at += step) {
			vec x;

			KEEP_IN_REGISTER(at);
			if (!(inside & 1U << i))
				continue;
			x = vec_get(row->input + at, lanes);
			KEEP_IN_VECTOR(x);
			UNROLL
			for (int k = 0; k < columns; k++) {
				const int p = (i - k) / stride;

				if (i >= k && (i - k) % stride == 0 && p < DEPTHWISE_PIXELS)
					sums[p] = vec_fma(x, weight[k], sums[p]);
			}
		}
	}
	UNROLL
	for (ptrdiff_t p = 0, at = (ptrdiff_t)channel; p < DEPTHWISE_PIXELS; p++, at += step) {
		KEEP_IN_REGISTER(at);
		if (p < tile.pixels)
			vec_put(tile.output + at, vec_clamp(sums[p], bounds.low, bounds.high),
				lanes);
	}
}

INLINE uint32_t bits_below(ptrdiff_t end, int most)
{
	return end <= 0 ? 0 : (1U << (end < most ? end : most)) - 1;
}

INLINE void depthwise_row(int columns, int stride, const struct f32_depthwise *arguments)
{
	/* A copy, which stores cannot alias. */
	const struct f32_depthwise row = *arguments;

	for (size_t done = 0; done < row.output_width; done += DEPTHWISE_PIXELS) {
		const size_t left = row.output_width - done;
		struct depthwise_tile tile = {
			.first = (ptrdiff_t)done * stride - row.pad,
			.pixels = left < DEPTHWISE_PIXELS ? (int)left : DEPTHWISE_PIXELS,
			.output = row.output + done * row.pixel_step,
		};
		const int span = (tile.pixels - 1) * stride + columns;

		tile.inside = bits_below((ptrdiff_t)row.input_width - tile.first, span) &
			      ~bits_below(-tile.first, span);
		FOR_EACH_VECTOR(row.channels,
				depthwise_vector(columns, stride, &row, tile, x, lanes));
	}
	finish(&arguments->activation, row.output, row.output_width, row.channels, row.pixel_step);
}

static void KERNEL(depthwise)(const struct f32_depthwise *row)
{
	UNROLL
	for (int columns = 3; columns <= DEPTHWISE_MAX_COLUMNS; columns += 2) {
		if (row->columns == columns && row->stride == 1)
			depthwise_row(columns, 1, row);
		else if (row->columns == columns)
			depthwise_row(columns, 2, row);
	}
}

#endif
