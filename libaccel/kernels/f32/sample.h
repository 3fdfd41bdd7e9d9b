/* SPDX-License-Identifier: MIT */
/* Reading a plane at computed positions. Each lane is a point. */
#ifndef LIBACCEL_KERNELS_F32_SAMPLE_H
#define LIBACCEL_KERNELS_F32_SAMPLE_H

#include "libaccel/kernels/f32/functions.h"

/* The two pixels around each position. One that lies outside has weight 0, and a valid index. */
INLINE void locate_axis(struct f32_grid grid, vec coordinate, float size, vec indices[2],
			vec weights[2])
{
	const float low = grid.clamps ? 0 : -1, high = grid.clamps ? size - 1 : size;
	vec position = vec_offset(coordinate, 1), first;

	position = grid.align_corners ? vec_scale(vec_scale(position, 0.5F), size - 1)
				      : vec_scale(vec_offset(vec_scale(position, size), -1), 0.5F);
	/* The comparison turns a NaN into the highest position. */
	position = vec_if_less(position, vec_splat(high), vec_max(vec_splat(low), position),
			       vec_splat(high));
	first = vec_floor(position);
	weights[1] = vec_sub(position, first);
	weights[0] = vec_sub(vec_splat(1), weights[1]);
	UNROLL
	for (int i = 0; i < 2; i++) {
		const vec index = vec_offset(first, (float)i);

		indices[i] = vec_clamp(index, 0, size - 1);
		weights[i] = vec_if_less(vec_abs(vec_sub(index, indices[i])), vec_splat(0.5F),
					 weights[i], vec_splat(0));
	}
}

INLINE void locate_vector(struct f32_grid grid, const float *coordinates, size_t lanes,
			  struct f32_samples samples, size_t at)
{
	vec x = vec_get(coordinates, 2 * lanes < LANES ? 2 * lanes : LANES), y = vec_splat(0);
	vec columns[2], rows[2], across[2], down[2];

	if (2 * lanes > LANES)
		y = vec_get(coordinates + LANES, 2 * lanes - LANES);
	/* One zip more than these would bring the pairs back. */
	UNROLL
	for (int bit = 0; bit < __builtin_ctz(LANES); bit++)
		vec_zip(x, y, &x, &y);
	locate_axis(grid, x, grid.width, columns, across);
	locate_axis(grid, y, grid.height, rows, down);
	UNROLL
	for (int tap = 0; tap < 4; tap++, at += samples.tap_step) {
		vec_store_s32(samples.offsets + at,
			      vec_axpy(rows[tap / 2], grid.width, columns[tap % 2]));
		vec_store(samples.weights + at, vec_mul(down[tap / 2], across[tap % 2]));
	}
}

static void KERNEL(locate_bilinear)(const struct f32_grid *grid, const float *coordinates,
				    const struct f32_samples *samples)
{
	const struct f32_samples to = *samples;

	FOR_EACH_VECTOR(to.count, locate_vector(*grid, coordinates + 2 * x, lanes, to, x));
}

INLINE vec sample_vector(struct f32_samples samples, const float *plane, size_t at)
{
	vec sum = vec_splat(0);

	for (size_t tap = 0; tap < samples.taps; tap++, at += samples.tap_step) {
		const vec weight = vec_load(samples.weights + at);

		sum = vec_if_less(vec_splat(0), vec_abs(weight),
				  vec_fma(vec_gather(plane, samples.offsets + at), weight, sum),
				  sum);
	}
	return sum;
}

static void KERNEL(sample)(const struct f32_samples *arguments, const float *plane, float *output)
{
	const struct f32_samples samples = *arguments;

	FOR_EACH_VECTOR(samples.count,
			vec_put(output + x, sample_vector(samples, plane, x), lanes));
}

#endif
