/* SPDX-License-Identifier: MIT */
/* Greedy non-maximum suppression, for the operators and for the decoding of detectors. */
#ifndef LIBACCEL_CPU_SUPPRESSOR_H
#define LIBACCEL_CPU_SUPPRESSOR_H

#include <math.h>
#include <stdbool.h>

#include "accel.h"
#include "libaccel/kernels/f32/f32.h"

/* Start it with a count of 0, and offer it the boxes best first. */
struct suppressor {
	accel_box *kept;
	int64_t count;
	float max_overlap; /* intersection over union */
	float border;	   /* 1 if a box includes the pixel at its far corner */
	bool across_labels;
	bool as_paddle; /* it differs from ONNX on boxes that are empty or inside out */
	/* Optional: F32_BOX_FIELDS rows of `capacity`, with which most pairs are skipped. */
	const struct f32_kernels *kernels;
	float *fields;
	int64_t capacity;
};

static inline float box_area(const accel_box *box, float border)
{
	float width = box->right - box->left, height = box->bottom - box->top;

	return width < 0 || height < 0 ? 0 : (width + border) * (height + border);
}

/* Along one axis. False if the two do not meet. */
static inline bool shared_length(const struct suppressor *suppressor, float a_low, float a_high,
				 float b_low, float b_high, float *length)
{
	float low = a_low > b_low ? a_low : b_low, high = a_high < b_high ? a_high : b_high;

	*length = high - low + suppressor->border;
	return !(high < low) || (suppressor->as_paddle && !(b_low > a_high || a_low > b_high));
}

static inline bool boxes_overlap(const struct suppressor *suppressor, const accel_box *a,
				 const accel_box *b)
{
	float width, height, shared, ratio;

	if (!shared_length(suppressor, a->left, a->right, b->left, b->right, &width) ||
	    !shared_length(suppressor, a->top, a->bottom, b->top, b->bottom, &height))
		return suppressor->max_overlap < 0;
	shared = width * height;
	ratio = shared /
		(box_area(a, suppressor->border) + box_area(b, suppressor->border) - shared);
	return ratio > suppressor->max_overlap || (isnan(ratio) && suppressor->as_paddle);
}

/*
 * Boxes overlap too much once they share overlap / (1 + overlap) of their two areas. The allowance
 * is a little less than a box's part of that, and NaN for an odd box, which is then never skipped.
 */
static inline float box_allowance(const struct suppressor *suppressor, const accel_box *box)
{
	const float area = box_area(box, suppressor->border), overlap = suppressor->max_overlap;

	return isnormal(area) && overlap > 0 ? 0.99F * overlap / (1 + overlap) * area : NAN;
}

/* Keeps the box, and says so, unless one that it has kept hides it. */
static inline bool suppressor_offer(struct suppressor *suppressor, accel_box box)
{
	const float border = suppressor->border;
	const float own[F32_BOX_FIELDS] = { box.left, box.top, box.right + border,
					    box.bottom + border, box_allowance(suppressor, &box) };

	for (int64_t i = 0; i < suppressor->count; i++) {
		if (suppressor->fields)
			i += (int64_t)suppressor->kernels->skip_boxes(
				suppressor->fields + i, suppressor->capacity,
				suppressor->count - 1 - i, own);
		if ((suppressor->across_labels || suppressor->kept[i].label == box.label) &&
		    boxes_overlap(suppressor, &box, &suppressor->kept[i]))
			return false;
	}
	for (int field = 0; suppressor->fields && field < F32_BOX_FIELDS; field++)
		suppressor->fields[field * suppressor->capacity + suppressor->count] = own[field];
	suppressor->kept[suppressor->count++] = box;
	return true;
}

#endif
