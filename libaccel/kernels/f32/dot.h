/* SPDX-License-Identifier: MIT */
/* The product of gemm.h for a single column. The lanes go along the depth. */
#ifndef LIBACCEL_KERNELS_F32_DOT_H
#define LIBACCEL_KERNELS_F32_DOT_H

#include "libaccel/kernels/f32/gemm.h"

#define DOT_PIXELS 6

INLINE void dot_pixels(int pixels, const struct f32_gemm *gemm, ptrdiff_t input, ptrdiff_t output)
{
	const float bias = gemm->bias ? *gemm->bias : 0;
	const struct f32_bounds bounds = gemm->bounds;
	vec sums[DOT_PIXELS];

	UNROLL
	for (int p = 0; p < pixels; p++)
		sums[p] = vec_splat(0);
	for (struct tap tap = first_tap(&gemm->taps); tap.valid; next_tap(&gemm->taps, &tap)) {
		const float *from = gemm->input + input + tap.input;

		FOR_EACH_VECTOR(gemm->depth, {
			const vec weight = vec_get(gemm->weights + tap.weight + x, lanes);

			UNROLL
			for (int p = 0; p < pixels; p++)
				sums[p] = vec_fma(
					vec_get(from + p * gemm->walk.input_step + x, lanes),
					weight, sums[p]);
		});
	}
	UNROLL
	for (int p = 0; p < pixels; p++, output += gemm->walk.output_step) {
		float sum = vec_sum(sums[p]) + bias + (gemm->addend ? gemm->addend[output] : 0);

		sum = sum < bounds.low ? bounds.low : sum;
		gemm->output[output] = sum > bounds.high ? bounds.high : sum;
	}
}

static void KERNEL(dot)(struct f32_gemm *gemm)
{
	const struct f32_walk walk = gemm->walk;

	for (ptrdiff_t y = 0; y < (ptrdiff_t)walk.lines; y++) {
		for (ptrdiff_t x = 0; x < (ptrdiff_t)walk.length;) {
			const ptrdiff_t input = y * walk.input_line + x * walk.input_step;
			const ptrdiff_t output = y * walk.output_line + x * walk.output_step;

			if (x + DOT_PIXELS <= (ptrdiff_t)walk.length) {
				dot_pixels(DOT_PIXELS, gemm, input, output);
				x += DOT_PIXELS;
			} else {
				dot_pixels(1, gemm, input, output);
				x++;
			}
		}
	}
}

#endif
