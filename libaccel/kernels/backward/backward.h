/* SPDX-License-Identifier: MIT */
/* The float kernels that only training needs. They are built as those of f32.h are. */
#ifndef LIBACCEL_KERNELS_BACKWARD_BACKWARD_H
#define LIBACCEL_KERNELS_BACKWARD_BACKWARD_H

#include "libaccel/kernels/f32/f32.h"

/* sums[i][j] += a[k][i] * b[k][j], over k. Steps are between rows; `columns` is whole vectors. */
struct f32_outer {
	const float *a, *b;
	float *sums;
	size_t a_step, b_step, sum_step;
	size_t rows, columns, depth;
	bool starts; /* the sums count as 0 */
};

/* What `moments` gives for each column, of d = x - centre. */
enum f32_moment {
	MOMENT_D,
	MOMENT_D_D,
	MOMENT_DY,
	MOMENT_DY_D,
	MOMENT_COUNT
};

enum f32_optimiser {
	F32_MOMENTUM,
	F32_NESTEROV,
	F32_ADAGRAD,
	F32_ADAM
};

/* With ONNX's meanings, and the rate and beta of this step. An output may be any input. */
struct f32_update {
	enum f32_optimiser optimiser;
	float rate, alpha, beta, epsilon, norm, norm_post;
	const float *x, *gradient, *states[2];
	float *new_x, *new_states[2];
};

struct backward_kernels {
	void (*outer)(const struct f32_outer *outer);
	/* The transposes of winograd_output(), and of winograd_weights() into taps[9][count]. */
	void (*winograd_dy)(const struct f32_tile *tile, const float *image, float *points);
	void (*winograd_taps)(int size, const float *points, size_t point_step, float *taps,
			      size_t count);
	/* `width` floats of each pixel. Without an input it writes zeroes. */
	void (*copy)(const float *input, float *output, const struct f32_walk *walk, size_t width);
	/* Adds a * b, or `a` alone, of each pixel to the sums. `a` walks as input, `b` as output.
	 */
	void (*column_sums)(const float *a, const float *b, const struct f32_walk *walk,
			    size_t width, float *sums);
	/* Adds each dy to the dx of the first tap whose x is y. */
	void (*max_pool)(const float *x, const float *y, const float *dy, float *dx,
			 const struct f32_walk *walk, const struct f32_taps *taps, size_t width);
	/* `at` is the function's output for a clamp, a sigmoid and a tanh, and else its input. */
	void (*slope)(const struct f32_activation *function, const float *at, const float *dy,
		      float *dx, size_t count);
	/* Sets sums[MOMENT_COUNT][width]. */
	void (*moments)(const float *x, const float *dy, const float *centres, size_t rows,
			size_t width, float *sums);
	/* dx = dy * factors[0] + x * factors[1] + factors[2], by column. */
	void (*mix)(const float *x, const float *dy, const float *factors, size_t rows,
		    size_t width, float *dx);
	/* Of one row of f32_kernels' normalise(), with no scale. */
	void (*normalise)(const float *x, const float *dy, float *dx, size_t width, float epsilon,
			  bool centred);
	void (*update)(const struct f32_update *update, size_t begin, size_t end);
};

extern const struct backward_kernels f32_backward__scalar, f32_backward__avx2, f32_backward__avx512,
	f32_backward__neon;

const struct backward_kernels *backward_kernels(enum simd_level level);

#endif
