/* SPDX-License-Identifier: MIT */
/* Winograd's transforms, on the points 0, 1, -1, for size 4 also 2 and -2, and infinity. */
#ifndef LIBACCEL_KERNELS_F32_WINOGRAD_H
#define LIBACCEL_KERNELS_F32_WINOGRAD_H

#include "libaccel/kernels/f32/elementwise.h"

#define WINOGRAD_MAX_POINTS 6

INLINE void weights_to_points(int size, const vec *g, vec *point)
{
	vec ends = vec_add(g[0], g[2]);

	point[size + 1] = g[2];
	if (size == 2) {
		point[0] = g[0];
		point[1] = vec_scale(vec_add(ends, g[1]), 0.5F);
		point[2] = vec_scale(vec_sub(ends, g[1]), 0.5F);
		return;
	}
	point[0] = vec_scale(g[0], 0.25F);
	point[1] = vec_scale(vec_add(ends, g[1]), -1.0F / 6);
	point[2] = vec_scale(vec_sub(ends, g[1]), -1.0F / 6);
	ends = vec_axpy(g[2], 4, g[0]);
	point[3] = vec_scale(vec_axpy(g[1], 2, ends), 1.0F / 24);
	point[4] = vec_scale(vec_axpy(g[1], -2, ends), 1.0F / 24);
}

INLINE void inputs_to_points(int size, const vec *d, vec *point)
{
	vec even, odd;

	if (size == 2) {
		point[0] = vec_sub(d[0], d[2]);
		point[1] = vec_add(d[1], d[2]);
		point[2] = vec_sub(d[2], d[1]);
		point[3] = vec_sub(d[3], d[1]);
		return;
	}
	even = vec_axpy(d[2], -4, d[4]);
	odd = vec_axpy(d[1], -4, d[3]);
	point[1] = vec_add(even, odd);
	point[2] = vec_sub(even, odd);
	even = vec_sub(d[4], d[2]);
	odd = vec_sub(d[3], d[1]);
	point[3] = vec_axpy(odd, 2, even);
	point[4] = vec_axpy(odd, -2, even);
	point[0] = vec_axpy(vec_sub(d[0], d[2]), 4, even);
	point[5] = vec_axpy(odd, -4, vec_sub(d[5], d[3]));
}

INLINE void points_to_outputs(int size, const vec *point, vec *y)
{
	vec sum = vec_add(point[1], point[2]), difference = vec_sub(point[1], point[2]);
	vec far_sum, far_difference;

	y[0] = vec_add(point[0], sum);
	if (size == 2) {
		y[1] = vec_add(difference, point[3]);
		return;
	}
	far_sum = vec_add(point[3], point[4]);
	far_difference = vec_sub(point[3], point[4]);
	y[0] = vec_add(y[0], far_sum);
	y[1] = vec_axpy(far_difference, 2, difference);
	y[2] = vec_axpy(far_sum, 4, sum);
	y[3] = vec_add(vec_axpy(far_difference, 8, difference), point[5]);
}

/* Each transform goes along the rows into `half`, then down its columns. */
typedef vec winograd_half[WINOGRAD_MAX_POINTS][WINOGRAD_MAX_POINTS];

INLINE void winograd_weights_vector(int size, const float *taps, size_t tap_step, float *points,
				    size_t point_step)
{
	vec line[3], result[WINOGRAD_MAX_POINTS];
	winograd_half half;

	for (int i = 0; i < 3; i++) {
		UNROLL
		for (int j = 0; j < 3; j++)
			line[j] = vec_load(taps + (i * 3 + j) * tap_step);
		weights_to_points(size, line, half[i]);
	}
	for (int j = 0; j < size + 2; j++) {
		UNROLL
		for (int i = 0; i < 3; i++)
			line[i] = half[i][j];
		weights_to_points(size, line, result);
		UNROLL
		for (int i = 0; i < size + 2; i++)
			vec_store(points + (i * (size + 2) + j) * point_step, result[i]);
	}
}

static void KERNEL(winograd_weights)(int size, const float *taps, size_t tap_step, float *points,
				     size_t point_step, size_t count)
{
	for (size_t x = 0; x < count; x += LANES) {
		if (size == 2)
			winograd_weights_vector(2, taps + x, tap_step, points + x, point_step);
		else
			winograd_weights_vector(4, taps + x, tap_step, points + x, point_step);
	}
}

/* Tiles take their pixels in an order that the CPU does not foresee. */
INLINE void prefetch_later_tile(struct f32_tile tile, const float *pixel)
{
	__builtin_prefetch((const void *)((uintptr_t)pixel + tile.ahead * sizeof(float)), 0, 2);
}

INLINE void winograd_input_vector(int size, struct f32_tile tile, const float *image, float *points,
				  size_t lanes)
{
	vec line[WINOGRAD_MAX_POINTS], result[WINOGRAD_MAX_POINTS];
	winograd_half half;

	for (int i = 0; i < size + 2; i++) {
		const bool inside = i >= tile.row_begin && i < tile.row_end;
		const ptrdiff_t at =
			(i - tile.row_begin) * tile.row_step - tile.column_begin * tile.column_step;

		UNROLL
		for (int j = 0; j < size + 2; j++) {
			line[j] = vec_splat(0);
			if (!inside || j < tile.column_begin || j >= tile.column_end)
				continue;
			line[j] = vec_get(image + (at + j * tile.column_step), lanes);
			if (j >= 2)
				prefetch_later_tile(tile, image + (at + j * tile.column_step));
		}
		inputs_to_points(size, line, half[i]);
	}
	for (int j = 0; j < size + 2; j++) {
		UNROLL
		for (int i = 0; i < size + 2; i++)
			line[i] = half[i][j];
		inputs_to_points(size, line, result);
		UNROLL
		for (int i = 0; i < size + 2; i++)
			vec_store(points + (i * (size + 2) + j) * tile.point_step, result[i]);
	}
}

/* Most tiles lie wholly inside the image. With these constants, their tests fall away. */
INLINE bool is_whole(struct f32_tile tile, int side)
{
	return tile.row_end - tile.row_begin == side &&
	       tile.column_end - tile.column_begin == side && tile.channels % LANES == 0;
}

INLINE struct f32_tile as_whole(struct f32_tile tile, int side)
{
	tile.row_begin = tile.column_begin = 0;
	tile.row_end = tile.column_end = side;
	return tile;
}

static void KERNEL(winograd_input)(const struct f32_tile *arguments, const float *image,
				   float *points)
{
	const struct f32_tile tile = *arguments;

	if (tile.size == 2)
		FOR_EACH_VECTOR(tile.channels,
				winograd_input_vector(2, tile, image + x, points + x, lanes));
	else if (is_whole(tile, 6))
		for (size_t x = 0; x < tile.channels; x += LANES)
			winograd_input_vector(4, as_whole(tile, 6), image + x, points + x, LANES);
	else
		FOR_EACH_VECTOR(tile.channels,
				winograd_input_vector(4, tile, image + x, points + x, lanes));
}

struct winograd_target {
	const float *bias, *addend;
	float *image;
	struct f32_bounds bounds;
};

INLINE void winograd_output_vector(int size, struct f32_tile tile, const float *points,
				   struct winograd_target to, size_t channel, size_t lanes)
{
	const vec bias = to.bias ? vec_get(to.bias + channel, lanes) : vec_splat(0);
	vec line[WINOGRAD_MAX_POINTS], result[WINOGRAD_MAX_POINTS];
	winograd_half half;

	for (int i = 0; i < size + 2; i++) {
		UNROLL
		for (int j = 0; j < size + 2; j++)
			line[j] =
				vec_load(points + (i * (size + 2) + j) * tile.point_step + channel);
		points_to_outputs(size, line, half[i]);
	}
	for (int j = 0; j < size && j < tile.column_end; j++) {
		UNROLL
		for (int i = 0; i < size + 2; i++)
			line[i] = half[i][j];
		/* Point 1 has weight 1 in every output. */
		line[1] = vec_add(line[1], bias);
		points_to_outputs(size, line, result);
		UNROLL
		for (int i = 0; i < size; i++) {
			const ptrdiff_t at =
				i * tile.row_step + j * tile.column_step + (ptrdiff_t)channel;

			if (i >= tile.row_end)
				continue;
			prefetch_later_tile(tile, to.image + at);
			if (to.addend) {
				prefetch_later_tile(tile, to.addend + at);
				result[i] = vec_add(result[i], vec_get(to.addend + at, lanes));
			}
			vec_put(to.image + at, vec_clamp(result[i], to.bounds.low, to.bounds.high),
				lanes);
		}
	}
}

static void KERNEL(winograd_output)(const struct f32_tile *arguments, const float *points,
				    const float *bias, const float *addend,
				    const struct f32_activation *activation, float *image)
{
	const struct winograd_target to = { bias, addend, image, f32_bounds_of(activation) };
	const struct f32_tile tile = *arguments;

	if (tile.size == 2)
		FOR_EACH_VECTOR(tile.channels,
				winograd_output_vector(2, tile, points, to, x, lanes));
	else if (is_whole(tile, 4))
		for (size_t x = 0; x < tile.channels; x += LANES)
			winograd_output_vector(4, as_whole(tile, 4), points, to, x, LANES);
	else
		FOR_EACH_VECTOR(tile.channels,
				winograd_output_vector(4, tile, points, to, x, lanes));
	for (int i = 0; i < tile.row_end; i++)
		finish(activation, image + i * tile.row_step, (size_t)tile.column_end,
		       tile.channels, tile.column_step);
}

#endif
