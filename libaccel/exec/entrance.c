// SPDX-License-Identifier: MIT
#include "libaccel/exec/entrance.h"

#include <string.h>

#include "compiler/base/util.h"
#include "compiler/graph/ops.h"
#include "libaccel/cpu/convert.h"
#include "libaccel/kernels/f32/f32.h"

static bool is_absent_or_scalar(const struct tensor *tensor)
{
	return !tensor || (tensor->data && shape_elements(&tensor->shape) == 1);
}

static bool can_be_replaced(const struct node *node)
{
	switch (node->op) {
	case OP_TO_DEVICE:
	case OP_CAST:
		return true;
	case OP_TRANSPOSE:
		return attr_find(node, "perm");
	case OP_DEQUANTIZE_LINEAR:
		return node->outputs[0]->dtype == DTYPE_FLOAT32 &&
		       dtype_size(node->inputs[0]->dtype) <= 2 &&
		       is_absent_or_scalar(node->inputs[1]) &&
		       is_absent_or_scalar(node_input(node, 2));
	default:
		return false;
	}
}

static int find_reader(const struct tensor *tensor, const struct node **reader, struct error *error)
{
	*reader = NULL;
	for_each_use(use, tensor) {
		const struct node *node = use->node;

		if (node->op == OP_SHAPE)
			continue;
		if (use->index || node->on_device || !can_be_replaced(node))
			return fail(error, STATUS_UNSUPPORTED,
				    "node '%s' (%s) reads the image on the CPU", node->name,
				    op_info(node->op)->name);
		if (*reader)
			return fail(error, STATUS_UNSUPPORTED,
				    "the model reads the image in more than one form");
		*reader = node;
	}
	if (!*reader || tensor->is_output)
		return fail(error, STATUS_UNSUPPORTED, "the image is an output, or is not used");
	return 0;
}

int entrance_find(const struct graph *graph, int input, struct entrance *entrance,
		  struct error *error)
{
	const struct tensor *tensor = graph->inputs.items[input].tensor;

	for (entrance->count = 0; entrance->count < MAX_ENTRANCE_NODES;) {
		const struct node *node;

		TRY(find_reader(tensor, &node, error));
		entrance->nodes[entrance->count++] = node;
		if (node->op == OP_TO_DEVICE)
			return 0;
		tensor = node->outputs[0];
	}
	return fail(error, STATUS_UNSUPPORTED, "the image passes many nodes on the CPU");
}

/* Where an axis of the input ends up; -1 if a damaged `perm` loses it. */
static int follow_axis(const struct entrance *entrance, int axis)
{
	for (int i = 0; i < entrance->count && axis >= 0; i++) {
		const int64_t *perm;
		int place = attr_ints(entrance->nodes[i], "perm", &perm);

		if (!place)
			continue;
		while (--place >= 0 && perm[place] != axis)
			;
		axis = place;
	}
	return axis;
}

int entrance_lay_out(const struct entrance *entrance, int channel_axis, int height_axis,
		     struct pixel_result *result, struct error *error)
{
	const struct tensor *stored = entrance_result(entrance);
	int last = stored->shape.rank - 1, channels = follow_axis(entrance, channel_axis);
	int rows = follow_axis(entrance, height_axis), scales = stored->quant.count;

	result->planar = channels == last - 2;
	if ((channels != last && !result->planar) || rows != last - 2 + result->planar ||
	    follow_axis(entrance, height_axis + 1) != rows + 1)
		return fail(error, STATUS_UNSUPPORTED,
			    "the model turns the image before the device reads it");
	if (scales != 1 && (result->planar || scales != result->channels))
		return fail(error, STATUS_UNSUPPORTED,
			    "the model has a scale for each column of the image");
	return 0;
}

static float scalar_of(const struct tensor *tensor)
{
	float value = 0;

	if (tensor)
		convert(&value, DTYPE_FLOAT32, tensor->data, tensor->dtype, 1);
	return value;
}

void entrance_tabulate(const struct entrance *entrance, const struct level_values *values,
		       enum simd_level simd, struct pixel_result *result)
{
	const struct tensor *tensor = entrance_result(entrance);
	const struct f32_quant quant = { tensor->quant.scales, tensor->quant.count > 1,
					 tensor->dtype == DTYPE_INT16, tensor->quant.zero_point };
	int channels = result->channels, count = (PIXEL_LEVELS + 1) * channels;
	union {
		struct level_values any;
		float floats[ARRAY_SIZE(values->room)];
	} now = { *values }, before;

	for (int i = 0; i < entrance->count - 1; i++) {
		const struct node *node = entrance->nodes[i];

		before = now;
		convert(&now, node->outputs[0]->dtype, &before, node->inputs[0]->dtype, count);
		for (int at = 0; node->op == OP_DEQUANTIZE_LINEAR && at < count; at++)
			now.floats[at] = (now.floats[at] - scalar_of(node_input(node, 2))) *
					 scalar_of(node->inputs[1]);
	}
	result->wide = quant.wide;
	for (int level = 0; level <= PIXEL_LEVELS; level++) {
		union {
			uint8_t narrow[MAX_PIXEL_CHANNELS];
			int16_t wide[MAX_PIXEL_CHANNELS];
		} stored;

		f32_kernels(simd)->quantise(&quant, &now.floats[level * channels], &stored,
					    channels);
		for (int i = 0; i < channels; i++)
			result->stored[i][level] = quant.wide ? stored.wide[i] : stored.narrow[i];
	}
}
