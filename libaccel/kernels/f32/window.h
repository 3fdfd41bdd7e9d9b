/* SPDX-License-Identifier: MIT */
/* Windows in which channels do not mix: depthwise convolutions and pools. */
#ifndef LIBACCEL_KERNELS_F32_WINDOW_H
#define LIBACCEL_KERNELS_F32_WINDOW_H

#include "libaccel/kernels/f32/elementwise.h"

#define WINDOW_VECTORS 4

/* Folds in the taps along the last axis. */
INLINE void window_line(enum f32_window_kind kind, int vectors, size_t lanes, vec *sums,
			const struct f32_window *window, const float *input, ptrdiff_t weight)
{
	const struct f32_taps *taps = &window->taps;
	vec line[WINDOW_VECTORS];

	/* Summing each line apart keeps the mean of a large image accurate. */
	UNROLL
	for (int v = 0; v < vectors; v++)
		line[v] = kind == F32_WINDOW_SUM ? vec_splat(0) : sums[v];
	for (ptrdiff_t k = 0; k < (ptrdiff_t)taps->count[2]; k++) {
		UNROLL
		for (int v = 0; v < vectors; v++) {
			vec x = vec_get(input + k * taps->input_step[2] + v * LANES, lanes);
			ptrdiff_t at = weight +
				       k * taps->weight_step[2] * (ptrdiff_t)window->weight_stride;

			if (kind == F32_WINDOW_WEIGHTED)
				line[v] =
					vec_fma(x, vec_get(window->weights + at + v * LANES, lanes),
						line[v]);
			else
				line[v] = kind == F32_WINDOW_MAX ? vec_max(x, line[v])
								 : vec_add(x, line[v]);
		}
	}
	UNROLL
	for (int v = 0; v < vectors; v++)
		sums[v] = kind == F32_WINDOW_SUM ? vec_add(sums[v], line[v]) : line[v];
}

INLINE void window_channels(enum f32_window_kind kind, int vectors, size_t lanes,
			    const struct f32_window *window, const float *input, float *output,
			    size_t channel)
{
	const struct f32_bounds bounds = f32_bounds_of(&window->activation);
	const struct f32_taps *taps = &window->taps;
	vec sums[WINDOW_VECTORS];

	UNROLL
	for (int v = 0; v < vectors; v++) {
		if (kind == F32_WINDOW_WEIGHTED && window->bias)
			sums[v] = vec_get(window->bias + channel + v * LANES, lanes);
		else
			sums[v] = vec_splat(kind == F32_WINDOW_MAX ? -INFINITY : 0);
	}
	for (ptrdiff_t i = 0; i < (ptrdiff_t)taps->count[0]; i++) {
		for (ptrdiff_t j = 0; j < (ptrdiff_t)taps->count[1]; j++)
			window_line(kind, vectors, lanes, sums, window,
				    input + channel + i * taps->input_step[0] +
					    j * taps->input_step[1],
				    (ptrdiff_t)channel +
					    (i * taps->weight_step[0] + j * taps->weight_step[1]) *
						    (ptrdiff_t)window->weight_stride);
	}
	UNROLL
	for (int v = 0; v < vectors; v++) {
		vec result = kind == F32_WINDOW_SUM ? vec_scale(sums[v], window->scale) : sums[v];

		vec_put(output + channel + v * LANES, vec_clamp(result, bounds.low, bounds.high),
			lanes);
	}
}

INLINE void window_run(enum f32_window_kind kind, const struct f32_window *window,
		       const float *input, float *output)
{
	const size_t channels = window->channels, block = (size_t)WINDOW_VECTORS * LANES;

	for (ptrdiff_t x = 0; x < (ptrdiff_t)window->walk.length; x++) {
		const float *from = input + x * window->walk.input_step;
		float *to = output + x * window->walk.output_step;
		size_t c = 0;

		for (; c + block <= channels; c += block)
			window_channels(kind, WINDOW_VECTORS, LANES, window, from, to, c);
		for (; c + block / 2 <= channels; c += block / 2)
			window_channels(kind, WINDOW_VECTORS / 2, LANES, window, from, to, c);
		for (; c < channels; c += LANES)
			window_channels(kind, 1, lanes_left(c, channels), window, from, to, c);
	}
}

static void KERNEL(window)(const struct f32_window *arguments)
{
	/* A copy, which stores cannot alias. */
	const struct f32_window window = *arguments;

	for (ptrdiff_t y = 0; y < (ptrdiff_t)window.walk.lines; y++) {
		const float *input = window.input + y * window.walk.input_line;
		float *output = window.output + y * window.walk.output_line;

		if (window.kind == F32_WINDOW_WEIGHTED)
			window_run(F32_WINDOW_WEIGHTED, &window, input, output);
		else if (window.kind == F32_WINDOW_MAX)
			window_run(F32_WINDOW_MAX, &window, input, output);
		else
			window_run(F32_WINDOW_SUM, &window, input, output);
		finish(&arguments->activation, output, window.walk.length, window.channels,
		       window.walk.output_step);
	}
}

#endif
