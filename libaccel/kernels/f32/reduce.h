/* SPDX-License-Identifier: MIT */
/* Kernels that need a statistic of a whole row or column. */
#ifndef LIBACCEL_KERNELS_F32_REDUCE_H
#define LIBACCEL_KERNELS_F32_REDUCE_H

#include <float.h>

#include "libaccel/kernels/f32/functions.h"

#define MOMENT_VECTORS 4

INLINE vec vec_get_or(const float *from, size_t lanes, float rest)
{
	return lanes == LANES ? vec_load(from) : vec_load_part(from, lanes, vec_splat(rest));
}

static void KERNEL(softmax)(const float *input, float *output, size_t width, float scale,
			    bool logarithm)
{
	vec most = vec_splat(-INFINITY), sum = vec_splat(0), ones = sum;
	float top, total;

	/* A short row stays in one register. */
	if (width <= LANES && !logarithm) {
		const vec row = vec_get_or(input, width, -INFINITY);
		const vec grown = vec_exp_of(vec_offset(row, -vec_largest(row)), scale);

		vec_put(output, vec_div(grown, vec_splat(vec_sum(grown))), width);
		return;
	}

	FOR_EACH_VECTOR(width, most = vec_max(most, vec_get_or(input + x, lanes, -INFINITY)));
	top = vec_largest(most);
	FOR_EACH_VECTOR(width, {
		vec grown = vec_exp_of(vec_offset(vec_get_or(input + x, lanes, -INFINITY), -top),
				       scale);

		/* Added to the largest term's 1, small ones would not reach the logarithm. */
		if (logarithm) {
			vec one =
				vec_if_less(vec_splat(1 - FLT_EPSILON), grown, grown, vec_splat(0));

			ones = vec_add(ones, one);
			grown = vec_sub(grown, one);
		} else {
			vec_put(output + x, grown, lanes);
		}
		sum = vec_add(sum, grown);
	});
	total = logarithm ? -log1pf(vec_sum(ones) - 1 + vec_sum(sum)) : 1 / vec_sum(sum);
	if (logarithm)
		FOR_EACH_VECTOR(width, vec_put(output + x,
					       vec_axpy(vec_offset(vec_get(input + x, lanes), -top),
							scale, vec_splat(total)),
					       lanes));
	else
		FOR_EACH_VECTOR(
			width,
			vec_put(output + x, vec_scale(vec_get(output + x, lanes), total), lanes));
}

static void KERNEL(normalise)(const float *input, const float *scale, const float *shift,
			      float *output, size_t width, float epsilon, bool centred,
			      float statistics[2])
{
	vec sum = vec_splat(0), squares = vec_splat(0);
	float mean, gain;

	if (centred)
		FOR_EACH_VECTOR(width, sum = vec_add(sum, vec_get(input + x, lanes)));
	mean = vec_sum(sum) / (float)width;
	FOR_EACH_VECTOR(width, {
		vec difference = vec_offset(vec_get_or(input + x, lanes, mean), -mean);

		squares = vec_fma(difference, difference, squares);
	});
	gain = 1 / sqrtf(vec_sum(squares) / (float)width + epsilon);
	FOR_EACH_VECTOR(width, {
		vec result = vec_scale(vec_offset(vec_get(input + x, lanes), -mean), gain);

		if (scale)
			result = vec_mul(result, vec_get(scale + x, lanes));
		if (shift)
			result = vec_add(result, vec_get(shift + x, lanes));
		vec_put(output + x, result, lanes);
	});
	statistics[0] = mean;
	statistics[1] = gain;
}

static void KERNEL(totals)(const float *input, size_t rows, size_t width, float *sums,
			   float *maxima)
{
	for (size_t row = 0; row < rows; row++, input += width) {
		vec sum = vec_splat(0), most = vec_splat(-INFINITY);

		FOR_EACH_VECTOR(width, {
			sum = vec_add(sum, vec_get(input + x, lanes));
			most = vec_max(most, vec_get_or(input + x, lanes, -INFINITY));
		});
		sums[row] = vec_sum(sum);
		maxima[row] = vec_largest(most);
	}
}

/* Several vectors at a time, as each sum waits for the last. */
INLINE void moments_of(int vectors, size_t lanes, const float *input, size_t rows, size_t width,
		       float *means, float *squares)
{
	vec mean[MOMENT_VECTORS], sum[MOMENT_VECTORS];

	UNROLL
	for (int v = 0; v < vectors; v++)
		mean[v] = sum[v] = vec_splat(0);
	for (size_t row = 0; row < rows; row++) {
		UNROLL
		for (int v = 0; v < vectors; v++)
			mean[v] = vec_add(mean[v], vec_get(input + row * width + v * LANES, lanes));
	}
	UNROLL
	for (int v = 0; v < vectors; v++)
		mean[v] = vec_scale(mean[v], 1 / (float)rows);
	for (size_t row = 0; row < rows; row++) {
		UNROLL
		for (int v = 0; v < vectors; v++) {
			const vec difference =
				vec_sub(vec_get(input + row * width + v * LANES, lanes), mean[v]);

			sum[v] = vec_fma(difference, difference, sum[v]);
		}
	}
	UNROLL
	for (int v = 0; v < vectors; v++) {
		vec_put(means + v * LANES, mean[v], lanes);
		vec_put(squares + v * LANES, sum[v], lanes);
	}
}

static void KERNEL(moments)(const float *input, size_t rows, size_t width, float *means,
			    float *squares)
{
	size_t at = 0;

	for (; at + MOMENT_VECTORS * LANES <= width; at += MOMENT_VECTORS * LANES)
		moments_of(MOMENT_VECTORS, LANES, input + at, rows, width, means + at,
			   squares + at);
	FOR_EACH_VECTOR(width - at, moments_of(1, lanes, input + at + x, rows, width,
					       means + at + x, squares + at + x));
}

#endif
