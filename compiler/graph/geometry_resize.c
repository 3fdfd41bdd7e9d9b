// SPDX-License-Identifier: MIT
#include <math.h>

#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"

enum transform {
	HALF_PIXEL,
	HALF_PIXEL_SYMMETRIC,
	PYTORCH_HALF_PIXEL,
	ALIGN_CORNERS,
	ASYMMETRIC,
	TF_HALF_PIXEL_FOR_NN,
	TF_CROP_AND_RESIZE
};

enum rounding {
	ROUND_PREFER_FLOOR,
	ROUND_PREFER_CEIL,
	ROUND_FLOOR,
	ROUND_CEIL
};

enum aspect_policy {
	STRETCH,
	NOT_LARGER,
	NOT_SMALLER
};

int resize_resolve_modes(const struct node *node, struct resize *resize, struct error *error)
{
	static const char *const modes[] = { "nearest", "linear", "cubic", NULL };
	static const char *const transforms[] = { "half_pixel",		"half_pixel_symmetric",
						  "pytorch_half_pixel", "align_corners",
						  "asymmetric",		"tf_half_pixel_for_nn",
						  "tf_crop_and_resize", NULL };
	static const char *const roundings[] = { "round_prefer_floor", "round_prefer_ceil", "floor",
						 "ceil", NULL };
	int mode;

	TRY(check_choice(node, "mode", modes, &mode, error));
	TRY(check_choice(node, "coordinate_transformation_mode", transforms, &resize->transform,
			 error));
	TRY(check_choice(node, "nearest_mode", roundings, &resize->rounding, error));
	resize->mode = mode;
	resize->antialias = mode != RESIZE_NEAREST && attr_int(node, "antialias");
	resize->crops = resize->transform == TF_CROP_AND_RESIZE;
	return 0;
}

int resize_resolve_axes(const struct node *node, struct int_list *axes, struct error *error)
{
	int rank = node->inputs[0]->shape.rank;
	const int64_t *given;
	int count = attr_ints(node, "axes", &given);

	TRY(check_rank_limit(node, count, error));
	axes->count = count ? count : rank;
	for (int i = 0; i < axes->count; i++)
		axes->values[i] = count ? given[i] : i;
	return check_axes(node, axes->values, axes->count, rank, error);
}

static bool is_given(const struct node *node, int index)
{
	return node_input(node, index) && shape_elements(&node->inputs[index]->shape) != 0;
}

static int read_floats(const struct node *node, int index, int count, float *values,
		       struct error *error)
{
	const struct tensor *input = node->inputs[index];

	TRY(check_shape(node, index, SHAPE_OF(count), error));
	if (!input->data)
		return node_unsupported(node, error, "input '%s' is not known", input->name);
	for (int i = 0; i < count; i++) {
		values[i] = (float)element_as_double(input->dtype, input->data, i);
		if (!(fabsf(values[i]) <= (float)INT32_MAX))
			return node_invalid(node, error, "input '%s' has %g, which is out of range",
					    input->name, values[i]);
	}
	return 0;
}

static int64_t to_size(double size)
{
	return (int64_t)fmin(size, 2.0 * MAX_ELEMENTS);
}

static int apply_scales(const struct node *node, const struct int_list *axes, struct resize *resize,
			struct error *error)
{
	float scales[MAX_RANK];

	TRY(read_floats(node, RESIZE_SCALES, axes->count, scales, error));
	for (int i = 0; i < axes->count; i++) {
		struct resize_axis *axis = &resize->axes[axes->values[i]];

		if (scales[i] <= 0)
			return node_invalid(node, error, "a scale of %g is not positive",
					    scales[i]);
		axis->scale = scales[i];
		if (axis->input >= 0 && axis->scale != 1)
			axis->output = to_size((float)axis->input * axis->scale);
	}
	return 0;
}

static void keep_aspect_ratio(const struct int_list *axes, enum aspect_policy policy,
			      struct resize *resize)
{
	float scale = policy == NOT_LARGER ? INFINITY : 0;
	bool known = true;

	for (int i = 0; i < axes->count; i++) {
		const struct resize_axis *axis = &resize->axes[axes->values[i]];

		known &= axis->input >= 0;
		scale = (policy == NOT_LARGER ? fminf : fmaxf)(scale, axis->scale);
	}
	for (int i = 0; i < axes->count; i++) {
		struct resize_axis *axis = &resize->axes[axes->values[i]];

		axis->scale = scale;
		axis->output = known ? to_size(roundf((float)axis->input * scale)) : UNKNOWN;
	}
}

static int apply_sizes(const struct node *node, const struct int_list *axes, struct resize *resize,
		       struct error *error)
{
	static const char *const policies[] = { "stretch", "not_larger", "not_smaller", NULL };
	struct int_list sizes;
	int policy;

	TRY(check_choice(node, "keep_aspect_ratio_policy", policies, &policy, error));
	TRY(check_shape(node, RESIZE_SIZES, SHAPE_OF(axes->count), error));
	TRY(input_list(node, RESIZE_SIZES, &sizes, error));
	for (int i = 0; i < axes->count; i++) {
		struct resize_axis *axis = &resize->axes[axes->values[i]];

		axis->output = sizes.known ? sizes.values[i] : UNKNOWN;
		if (sizes.known && (axis->output < 0 || (axis->output && !axis->input)))
			return node_invalid(node, error,
					    "a size of %" PRId64 " cannot become %" PRId64,
					    axis->input, axis->output);
		if (sizes.known && axis->input > 0)
			axis->scale = (float)axis->output / (float)axis->input;
	}
	if (policy != STRETCH && sizes.known)
		keep_aspect_ratio(axes, policy, resize);
	return 0;
}

int resize_resolve(const struct node *node, struct resize *resize, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	struct int_list axes;

	TRY(resize_resolve_modes(node, resize, error));
	TRY(resize_resolve_axes(node, &axes, error));
	for (int axis = 0; axis < MAX_RANK; axis++) {
		int64_t size = axis < input->rank ? input->dims[axis] : 1;

		resize->axes[axis] = (struct resize_axis){
			.input = size, .output = size, .scale = 1, .roi_end = 1
		};
	}
	if (resize->crops && is_given(node, RESIZE_ROI)) {
		float roi[2 * MAX_RANK];

		TRY(read_floats(node, RESIZE_ROI, 2 * axes.count, roi, error));
		for (int i = 0; i < axes.count; i++) {
			resize->axes[axes.values[i]].roi_start = roi[i];
			resize->axes[axes.values[i]].roi_end = roi[axes.count + i];
		}
	}
	if (is_given(node, RESIZE_SIZES))
		return apply_sizes(node, &axes, resize, error);
	if (is_given(node, RESIZE_SCALES))
		return apply_scales(node, &axes, resize, error);
	return node_invalid(node, error, "it has neither scales nor sizes");
}

/* In float, as the frameworks do it: their rounding decides which input a tie goes to. */
double resize_position(const struct resize *resize, int axis, int64_t index)
{
	const struct resize_axis *line = &resize->axes[axis];
	float x = (float)index, input = (float)line->input, output = (float)line->output;
	float centred = (x + 0.5F) / line->scale - 0.5F;

	/* An axis that is not resized is not shifted either. */
	if (line->scale == 1 && line->roi_start == 0 && line->roi_end == 1)
		return (double)index;
	switch (resize->transform) {
	case HALF_PIXEL_SYMMETRIC:
		return input / 2 * (1 - output / (line->scale * input)) + centred;
	case PYTORCH_HALF_PIXEL:
		return line->output > 1 ? centred : 0;
	case ALIGN_CORNERS:
		return line->output > 1 ? x * (input - 1) / (output - 1) : 0;
	case ASYMMETRIC:
		return x / line->scale;
	case TF_HALF_PIXEL_FOR_NN:
		return (x + 0.5F) / line->scale;
	case TF_CROP_AND_RESIZE:
		if (line->output <= 1)
			return (line->roi_start + line->roi_end) * (input - 1) / 2;
		return line->roi_start * (input - 1) +
		       x * (line->roi_end - line->roi_start) * (input - 1) / (output - 1);
	default:
		return centred;
	}
}

int64_t resize_nearest(const struct resize *resize, int axis, int64_t index)
{
	double position = resize_position(resize, axis, index);

	if (resize->rounding == ROUND_PREFER_FLOOR)
		position = ceil(position - 0.5);
	else if (resize->rounding == ROUND_PREFER_CEIL)
		position = floor(position + 0.5);
	else
		position = resize->rounding == ROUND_FLOOR ? floor(position) : ceil(position);
	return (int64_t)fmax(0, fmin(position, (double)(resize->axes[axis].input - 1)));
}

bool resize_keeps_axis(const struct resize *resize, int axis)
{
	const struct resize_axis *line = &resize->axes[axis];

	return line->input == line->output && line->scale == 1 && line->roi_start == 0 &&
	       line->roi_end == 1;
}

bool resize_is_outside(const struct resize *resize, int axis, int64_t index)
{
	const double position = resize_position(resize, axis, index);

	return resize->crops && (position < 0 || position > (double)(resize->axes[axis].input - 1));
}

static double filter(enum resize_mode mode, double distance, double a)
{
	if (mode == RESIZE_LINEAR)
		return fmax(1 - distance, 0);
	if (distance <= 1)
		return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
	return distance < 2 ? a * (((distance - 5) * distance + 8) * distance - 4) : 0;
}

/* Antialiasing stretches the filter by the inverse of this. */
static double filter_scale(const struct resize *resize, int axis)
{
	const struct resize_axis *line = &resize->axes[axis];

	return resize->antialias ? fmax(fmin(line->scale, 1), 0.5 / (double)line->input) : 1;
}

int64_t resize_tap_count(const struct resize *resize, int axis)
{
	if (resize->mode == RESIZE_NEAREST)
		return 1;
	return 2 *
	       (int64_t)ceil((resize->mode == RESIZE_CUBIC ? 2 : 1) / filter_scale(resize, axis));
}

void resize_taps(const struct node *node, const struct resize *resize, int axis, int64_t index,
		 size_t *sources, float *weights)
{
	const int64_t inputs = resize->axes[axis].input, taps = resize_tap_count(resize, axis);
	const double limit = 2.0 * (double)inputs + 2, scale = filter_scale(resize, axis);
	const double position = fmax(-limit, fmin(resize_position(resize, axis, index), limit));
	const int64_t first = (int64_t)floor(position) - taps / 2 + 1;
	const bool excludes = attr_int(node, "exclude_outside");
	const double a = attr_float(node, "cubic_coeff_a");
	double total = 0;

	for (int64_t tap = 0; tap < taps; tap++) {
		int64_t source = clamp64(first + tap, 0, inputs - 1);

		sources[tap] = source;
		weights[tap] = 0;
		if (!excludes || source == first + tap)
			weights[tap] = (float)filter(
				resize->mode, fabs((double)(first + tap) - position) * scale, a);
		total += weights[tap];
	}
	for (int64_t tap = 0; tap < taps && total != 0; tap++)
		weights[tap] = (float)(weights[tap] / total);
}
