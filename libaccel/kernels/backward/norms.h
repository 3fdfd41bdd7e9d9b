/* SPDX-License-Identifier: MIT */
/* The passes that the gradients of norms are made of. */
#ifndef LIBACCEL_KERNELS_BACKWARD_NORMS_H
#define LIBACCEL_KERNELS_BACKWARD_NORMS_H

#include "libaccel/kernels/backward/backward.h"
#include "libaccel/kernels/f32/functions.h"

static void KERNEL(mixed_moments)(const float *input, const float *dy, const float *centres,
				  size_t rows, size_t width, float *totals)
{
	FOR_EACH_VECTOR(width, {
		const vec centre = vec_get(centres + x, lanes);
		vec sums[MOMENT_COUNT];

		UNROLL
		for (int i = 0; i < MOMENT_COUNT; i++)
			sums[i] = vec_splat(0);
		for (size_t at = x; at < rows * width; at += width) {
			const vec d = vec_sub(vec_get(input + at, lanes), centre);
			const vec gradient = vec_get(dy + at, lanes);

			sums[MOMENT_D] = vec_add(sums[MOMENT_D], d);
			sums[MOMENT_D_D] = vec_fma(d, d, sums[MOMENT_D_D]);
			sums[MOMENT_DY] = vec_add(sums[MOMENT_DY], gradient);
			sums[MOMENT_DY_D] = vec_fma(gradient, d, sums[MOMENT_DY_D]);
		}
		UNROLL
		for (int i = 0; i < MOMENT_COUNT; i++)
			vec_put(totals + i * width + x, sums[i], lanes);
	});
}

static void KERNEL(mix)(const float *input, const float *dy, const float *factors, size_t rows,
			size_t width, float *dx)
{
	for (; rows--; input += width, dy += width, dx += width)
		FOR_EACH_VECTOR(width, {
			const vec part = vec_fma(vec_get(input + x, lanes),
						 vec_get(factors + width + x, lanes),
						 vec_get(factors + 2 * width + x, lanes));

			vec_put(dx + x,
				vec_fma(vec_get(dy + x, lanes), vec_get(factors + x, lanes), part),
				lanes);
		});
}

static void KERNEL(normalise_back)(const float *input, const float *dy, float *dx, size_t width,
				   float epsilon, bool centred)
{
	vec sum = vec_splat(0), squares = sum, gradients = sum, products = sum;
	const float share = 1 / (float)width;
	float mean, gain, slope, offset;

	if (centred)
		FOR_EACH_VECTOR(width, sum = vec_add(sum, vec_get(input + x, lanes)));
	mean = vec_sum(sum) * share;
	FOR_EACH_VECTOR(width, {
		const vec d = vec_offset(vec_load_part(input + x, lanes, vec_splat(mean)), -mean);
		const vec gradient = vec_get(dy + x, lanes);

		squares = vec_fma(d, d, squares);
		gradients = vec_add(gradients, gradient);
		products = vec_fma(gradient, d, products);
	});
	gain = 1 / sqrtf(vec_sum(squares) * share + epsilon);
	slope = -vec_sum(products) * share * gain * gain;
	offset = centred ? -vec_sum(gradients) * share : 0;
	FOR_EACH_VECTOR(width, {
		const vec d = vec_offset(vec_get(input + x, lanes), -mean);
		const vec gradient = vec_offset(vec_get(dy + x, lanes), offset);

		vec_put(dx + x, vec_scale(vec_axpy(d, slope, gradient), gain), lanes);
	});
}

#endif
