/* SPDX-License-Identifier: MIT */
/* Kernels that skip what cannot matter, so that exact scalar code sees only a few elements. */
#ifndef LIBACCEL_KERNELS_F32_SEARCH_H
#define LIBACCEL_KERNELS_F32_SEARCH_H

#include "libaccel/kernels/f32/functions.h"

static size_t KERNEL(skip_less)(const float *input, size_t count, float limit)
{
	FOR_EACH_VECTOR(count, {
		const size_t run = vec_leading_less(vec_get(input + x, lanes), vec_splat(limit));

		if (run < lanes)
			return x + run;
	});
	return count;
}

INLINE vec shared_extent(const float *lows, const float *highs, size_t lanes, float low, float high)
{
	return vec_max(vec_splat(0), vec_sub(vec_min(vec_splat(high), vec_get(highs, lanes)),
					     vec_max(vec_splat(low), vec_get(lows, lanes))));
}

static size_t KERNEL(skip_boxes)(const float *fields, size_t field_step, size_t count,
				 const float box[F32_BOX_FIELDS])
{
	const float left = box[0], top = box[1], right = box[2], bottom = box[3], allowed = box[4];

	FOR_EACH_VECTOR(count, {
		const float *at = fields + x;
		const vec width = shared_extent(at, at + 2 * field_step, lanes, left, right);
		const vec height =
			shared_extent(at + field_step, at + 3 * field_step, lanes, top, bottom);
		const size_t run =
			vec_leading_less(vec_mul(width, height),
					 vec_offset(vec_get(at + 4 * field_step, lanes), allowed));

		if (run < lanes)
			return x + run;
	});
	return count;
}

#endif
