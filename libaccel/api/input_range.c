// SPDX-License-Identifier: MIT
#include "libaccel/api/input_range.h"

#include <math.h>

#include "libaccel/exec/census.h"

/* A new picture may be a little brighter than all the samples were, or have a few strays. */
#define MARGIN 0.125
#define STRAY_SHARE 0.0625
/* Values that keep within this share of the range are rounded to next to nothing. */
#define FAINT_SHARE (1.0 / 64)
/* A sample misses the extremes, and so gets more. */
#define SLACK 0.05
#define SAMPLE_SLACK 0.25
/* About what the range of 8 bits adds to the samples'. */
#define SEEN_HEADROOM 1.4
#define MAX_MOVES 8

struct expectation {
	struct value_range range;
	bool is_picture;
	bool is_centred; /* a picture from which a mean has been taken */
};

static bool keeps_all_values(const struct node *node)
{
	return node_has(node, TRAIT_RESHAPES) || node->op == OP_TRANSPOSE ||
	       (node->op == OP_CAST && dtype_is_float(node->outputs[0]->dtype));
}

static const struct tensor *find_stored(const struct tensor *tensor, int moves)
{
	const struct tensor *stored = NULL;

	for_each_use(use, tensor) {
		if (use->node->op == OP_TO_DEVICE)
			return use->node->outputs[0];
		if (!stored && moves && use->index == 0 && keeps_all_values(use->node))
			stored = find_stored(use->node->outputs[0], moves - 1);
	}
	return stored;
}

const struct tensor *input_as_stored(const accel_model *model, int index)
{
	return find_stored(model->file.graph->inputs.items[index].tensor, MAX_MOVES);
}

static struct value_range pixel_range(const struct preprocessing *preprocessing, int channels)
{
	struct value_range range = { INFINITY, -INFINITY };

	for (int i = 0; i < channels; i++) {
		double black = image_normalise(preprocessing, i, 0);
		double white = image_normalise(preprocessing, i, UINT8_MAX);

		range.low = fmin(range.low, fmin(black, white));
		range.high = fmax(range.high, fmax(black, white));
	}
	return range;
}

static struct expectation expect(const struct tensor *stored, const struct value_range *pixels)
{
	bool wide = stored->dtype == DTYPE_INT16;
	struct expectation expected = { .is_picture = pixels };
	double scale = 0, least;
	const float *seen;

	for (int i = 0; i < stored->quant.count; i++)
		scale = fmax(scale, stored->quant.scales[i]);
	expected.range.low = scale * (wide ? -INT16_MAX : -stored->quant.zero_point);
	expected.range.high = scale * (wide ? INT16_MAX : UINT8_MAX - stored->quant.zero_point);
	if (!pixels)
		return expected;
	/* A range of 16 bits is symmetric whatever the samples were. Older files lack `seen`. */
	least = wide ? pixels->low : expected.range.low;
	if (attr_floats(stored->producer, "seen", &seen) == 2) {
		least = fmin(least, seen[0]);
		expected.range.low = fmax(expected.range.low, SEEN_HEADROOM * least);
		expected.range.high = fmin(expected.range.high, SEEN_HEADROOM * seen[1]);
	}
	expected.is_centred = least < -0.4;
	return expected;
}

static struct value_range with_margin(struct value_range range)
{
	double margin = MARGIN * (range.high - range.low);

	return (struct value_range){ range.low - margin, range.high + margin };
}

/* Such as pixels from 0 to 1 where the samples had 0 to 255. A blank picture is not. */
static bool is_faint(const struct expectation *expected, struct value_range found)
{
	return expected->is_picture && found.high > found.low &&
	       fmax(found.high, -found.low) <
		       FAINT_SHARE * (expected->range.high - expected->range.low);
}

/*
 * Pixels from 0 to 1, or to 255, may fit inside a centred range, but a centred photo has values
 * below 0. These come within the `slack` of black and of white.
 */
static bool lacks_mean(const struct expectation *expected, struct value_range found, double slack)
{
	double white = found.high > 1 ? UINT8_MAX : 1;

	return expected->is_centred && found.low >= 0 && found.low < slack * white &&
	       found.high > (1 - 3 * slack) * white && found.high <= white;
}

static double stray_share(const struct value *input, const struct expectation *expected,
			  enum census_reach reach, struct value_range *found)
{
	struct value_range limits = with_margin(expected->range);
	struct census census = census_take(input, limits.low, limits.high, reach);

	*found = (struct value_range){ census.least, census.most };
	return census.count ? (double)(census.below + census.above) / (double)census.count : 0;
}

static bool tensor_leaves(const struct value *input, const struct expectation *expected,
			  struct value_range *found)
{
	if (stray_share(input, expected, CENSUS_SAMPLE, found) < STRAY_SHARE / 2 &&
	    !is_faint(expected, *found) && !lacks_mean(expected, *found, SAMPLE_SLACK))
		return false;
	return stray_share(input, expected, CENSUS_WHOLE, found) >= STRAY_SHARE ||
	       is_faint(expected, *found) || lacks_mean(expected, *found, SLACK);
}

/* The preprocessing is judged, so that a dark or a pale photo is never taken for a mistake. */
static bool image_leaves(const struct value *input, const struct expectation *expected,
			 struct value_range pixels)
{
	struct value_range limits = with_margin(expected->range), found;

	if (is_faint(expected, pixels) || lacks_mean(expected, pixels, SLACK))
		return true;
	if (pixels.low > limits.low && pixels.high < limits.high)
		return false;
	/* The samples may have been dull, and this image too. The CPU never sees one read in place.
	 */
	return !input->data || stray_share(input, expected, CENSUS_SAMPLE, &found) >= STRAY_SHARE;
}

bool input_leaves_range(const accel_session *session, int index, struct range_mismatch *mismatch)
{
	const struct preprocessing *preprocessing = &session->model->file.preprocessing;
	const struct tensor *stored = input_as_stored(session->model, index);
	const struct value *input = &session->inputs[index];
	struct expectation expected;
	struct image_layout layout;
	bool is_picture;

	if (!stored)
		return false;
	is_picture = image_layout_find(input->dtype, &input->shape, &layout);
	mismatch->found = pixel_range(preprocessing, is_picture ? layout.channels : 0);
	expected = expect(stored, is_picture ? &mismatch->found : NULL);
	mismatch->calibrated = expected.range;
	if (session->input_states[index] == INPUT_IMAGE)
		return image_leaves(input, &expected, mismatch->found);
	return tensor_leaves(input, &expected, &mismatch->found);
}
