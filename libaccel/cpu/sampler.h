/* SPDX-License-Identifier: MIT */
/* Where a sample lies along one axis of an image, and what it is made of. */
#ifndef LIBACCEL_CPU_SAMPLER_H
#define LIBACCEL_CPU_SAMPLER_H

#include <math.h>

#include "compiler/base/util.h"
#include "compiler/graph/geometry.h"

#define MAX_AXIS_TAPS 4
#define CUBIC_A (-0.75F)

struct sampler {
	enum resize_mode mode;
	enum grid_padding padding;
	bool align_corners;
};

/* Mirrors at the image's edge, which passes through the outer pixels' centres if those align. */
static inline float reflect(const struct sampler *sampler, float position, int64_t size)
{
	float low = sampler->align_corners ? 0 : -0.5F, span = (float)(size - 1) - 2 * low;
	float distance = span > 0 ? fmodf(fabsf(position - low), 2 * span) : 0;

	return low + (distance > span ? 2 * span - distance : distance);
}

/* -1 for a pixel that counts as 0. */
static inline int64_t padded_index(const struct sampler *sampler, int64_t index, int64_t size)
{
	if (index >= 0 && index < size)
		return index;
	if (sampler->padding == GRID_REFLECTION)
		index = (int64_t)reflect(sampler, (float)index, size);
	return sampler->padding == GRID_ZEROS ? -1 : clamp64(index, 0, size - 1);
}

static inline float cubic_weight(float distance)
{
	const float a = CUBIC_A;

	if (distance <= 1)
		return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
	return ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a;
}

static inline float grid_position(const struct sampler *sampler, float coordinate, int64_t size)
{
	float last = (float)(size - 1);
	float position = sampler->align_corners ? (coordinate + 1) / 2 * last
						: ((coordinate + 1) * (float)size - 1) / 2;

	/* A cubic's taps are padded one by one. */
	if (sampler->padding == GRID_ZEROS || sampler->mode == RESIZE_CUBIC)
		return position;
	if (sampler->padding == GRID_REFLECTION)
		position = reflect(sampler, position, size);
	return fmaxf(0, fminf(position, last));
}

/* Of 1 << mode. It also bounds the position, to keep infinity and NaN from the conversion. */
static inline int64_t first_tap(const struct sampler *sampler, float *position)
{
	*position = *position > -0x1p60F ? *position : -0x1p60F;
	*position = *position < 0x1p60F ? *position : 0x1p60F;
	if (sampler->mode == RESIZE_NEAREST)
		return (int64_t)rintf(*position);
	return (int64_t)floorf(*position) - (sampler->mode == RESIZE_CUBIC);
}

static inline float tap_weight(const struct sampler *sampler, float distance)
{
	if (sampler->mode == RESIZE_CUBIC)
		return cubic_weight(distance);
	return sampler->mode == RESIZE_LINEAR ? 1 - distance : 1;
}

#endif
