/* SPDX-License-Identifier: MIT */
/* The transposes of two of the transforms in f32/winograd.h, which give the weights' gradient. */
#ifndef LIBACCEL_KERNELS_BACKWARD_WINOGRAD_H
#define LIBACCEL_KERNELS_BACKWARD_WINOGRAD_H

#include "libaccel/kernels/backward/backward.h"
#include "libaccel/kernels/f32/functions.h"

#define MAX_SIDE 6

INLINE void outputs_to_points(int size, const vec *y, vec *point)
{
	vec even = y[0], odd = y[1];

	point[0] = y[0];
	point[size + 1] = y[size - 1];
	if (size == 4) {
		even = vec_axpy(y[2], 4, y[0]);
		odd = vec_axpy(y[3], 4, y[1]);
		point[3] = vec_axpy(odd, 2, even);
		point[4] = vec_axpy(odd, -2, even);
		even = vec_add(y[0], y[2]);
		odd = vec_add(y[1], y[3]);
	}
	point[1] = vec_add(even, odd);
	point[2] = vec_sub(even, odd);
}

INLINE void points_to_weights(int size, const vec *point, vec *g)
{
	const float share = size == 2 ? 0.5F : -1.0F / 6;
	const vec sum = vec_scale(vec_add(point[1], point[2]), share);
	vec far_sum;

	g[1] = vec_scale(vec_sub(point[1], point[2]), share);
	g[2] = vec_add(sum, point[size + 1]);
	if (size == 2) {
		g[0] = vec_add(sum, point[0]);
		return;
	}
	far_sum = vec_add(point[3], point[4]);
	g[0] = vec_axpy(far_sum, 1.0F / 24, vec_axpy(point[0], 0.25F, sum));
	g[1] = vec_axpy(vec_sub(point[3], point[4]), 1.0F / 12, g[1]);
	g[2] = vec_axpy(far_sum, 1.0F / 6, g[2]);
}

INLINE void tile_to_points(int size, struct f32_tile tile, const float *image, float *points,
			   size_t lanes)
{
	vec line[MAX_SIDE], result[MAX_SIDE], half[MAX_SIDE][MAX_SIDE];

	UNROLL
	for (int i = 0; i < size; i++) {
		UNROLL
		for (int j = 0; j < size; j++)
			line[j] =
				i < tile.row_end && j < tile.column_end
					? vec_get(image + i * tile.row_step + j * tile.column_step,
						  lanes)
					: vec_splat(0);
		outputs_to_points(size, line, half[i]);
	}
	UNROLL
	for (int j = 0; j < size + 2; j++) {
		UNROLL
		for (int i = 0; i < size; i++)
			line[i] = half[i][j];
		outputs_to_points(size, line, result);
		UNROLL
		for (int i = 0; i < size + 2; i++)
			vec_store(points + (i * (size + 2) + j) * tile.point_step, result[i]);
	}
}

static void KERNEL(winograd_dy)(const struct f32_tile *arguments, const float *image, float *points)
{
	const struct f32_tile tile = *arguments;

	if (tile.size == 2)
		FOR_EACH_VECTOR(tile.channels,
				tile_to_points(2, tile, image + x, points + x, lanes));
	else
		FOR_EACH_VECTOR(tile.channels,
				tile_to_points(4, tile, image + x, points + x, lanes));
}

INLINE void points_to_taps(int size, const float *points, size_t point_step, float *taps,
			   size_t tap_step)
{
	vec line[MAX_SIDE], result[3], half[MAX_SIDE][3];

	UNROLL
	for (int i = 0; i < size + 2; i++) {
		UNROLL
		for (int j = 0; j < size + 2; j++)
			line[j] = vec_load(points + (i * (size + 2) + j) * point_step);
		points_to_weights(size, line, half[i]);
	}
	UNROLL
	for (int j = 0; j < 3; j++) {
		UNROLL
		for (int i = 0; i < size + 2; i++)
			line[i] = half[i][j];
		points_to_weights(size, line, result);
		UNROLL
		for (int i = 0; i < 3; i++)
			vec_store(taps + (i * 3 + j) * tap_step, result[i]);
	}
}

static void KERNEL(winograd_taps)(int size, const float *points, size_t point_step, float *taps,
				  size_t count)
{
	for (size_t x = 0; x < count; x += LANES) {
		if (size == 2)
			points_to_taps(2, points + x, point_step, taps + x, count);
		else
			points_to_taps(4, points + x, point_step, taps + x, count);
	}
}

#endif
