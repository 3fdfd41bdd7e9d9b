// SPDX-License-Identifier: MIT
/* Brings the standard operators of older opsets to the one meaning that their descriptors give
 * them. */
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/import/onnx/importer.h"

static void ints_to_input(struct scope *scope, struct node *node, const char *name, int index)
{
	struct builder b = builder_before(scope->graph, node);
	const int64_t *values;
	int count = attr_ints(node, name, &values);

	if (count)
		node_put_input(scope->graph, node, index, build_ints(&b, values, count));
	attr_remove(node, name);
}

static void float_to_input(struct scope *scope, struct node *node, const char *name, int index)
{
	struct builder b = builder_before(scope->graph, node);

	if (attr_find(node, name))
		node_put_input(scope->graph, node, index,
			       build_scalar(&b, node->inputs[0]->dtype, attr_float(node, name)));
	attr_remove(node, name);
}

static int upgrade_axes(struct scope *scope, struct node *node)
{
	ints_to_input(scope, node, "axes", 1);
	return 0;
}

static int upgrade_clip(struct scope *scope, struct node *node)
{
	float_to_input(scope, node, "min", 1);
	float_to_input(scope, node, "max", 2);
	return 0;
}

static int upgrade_pad(struct scope *scope, struct node *node)
{
	ints_to_input(scope, node, "pads", 1);
	float_to_input(scope, node, "value", 2);
	return 0;
}

static int upgrade_slice(struct scope *scope, struct node *node)
{
	ints_to_input(scope, node, "starts", 1);
	ints_to_input(scope, node, "ends", 2);
	ints_to_input(scope, node, "axes", 3);
	return 0;
}

static int upgrade_split(struct scope *scope, struct node *node)
{
	ints_to_input(scope, node, "split", 1);
	if (!node_input(node, 1))
		attr_set_int(scope->graph, node, "num_outputs", node->output_count);
	return 0;
}

static int upgrade_dft(struct scope *scope, struct node *node)
{
	attr_set_int(scope->graph, node, "axis", attr_int_or(node, "axis", 1));
	ints_to_input(scope, node, "axis", 2);
	return 0;
}

static int upgrade_top_k(struct scope *scope, struct node *node)
{
	ints_to_input(scope, node, "k", 1);
	return 0;
}

/* "bilinear" and "bicubic" lost their prefix. */
static int upgrade_mode(struct scope *scope, struct node *node)
{
	const char *mode = attr_string(node, "mode");

	if (strncmp(mode, "bi", 2) == 0)
		attr_set_string(scope->graph, node, "mode", mode + 2);
	return 0;
}

static int upgrade_upsample(struct scope *scope, struct node *node)
{
	struct graph *graph = scope->graph;
	struct tensor *scales = node_input(node, 1);
	const float *values;
	int count = attr_floats(node, "scales", &values);

	if (count)
		scales = graph_add_constant(graph, "scales", DTYPE_FLOAT32,
					    &(struct shape){ 1, { count } }, values);
	attr_remove(node, "scales");
	node_resize_inputs(graph, node, 1);
	node_put_input(graph, node, 2, scales);
	attr_set_string(graph, node, "coordinate_transformation_mode", "asymmetric");
	attr_set_string(graph, node, "nearest_mode", "floor");
	return upgrade_mode(scope, node);
}

/* Opset 11 has no optional inputs here, so exporters pass empty tensors, and some still do. */
static int drop_empty_inputs(struct scope *scope, struct node *node)
{
	(void)scope;
	for (int i = 1; i < node->input_count; i++)
		if (node->inputs[i] && shape_elements(&node->inputs[i]->shape) == 0)
			node_set_input(node, i, NULL);
	return 0;
}

static int upgrade_roi_align(struct scope *scope, struct node *node)
{
	attr_set_string(scope->graph, node, "coordinate_transformation_mode", "output_half_pixel");
	return 0;
}

/* The old form takes all axes from `axis` on as one. */
int onnx_flatten_softmax(struct scope *scope, struct node *node)
{
	struct graph *graph = scope->graph;
	struct builder before = builder_before(graph, node), after = builder_after(graph, node);
	struct tensor *x = node->inputs[0], *shape, *output;
	int64_t axis = attr_int_or(node, "axis", 1);
	bool alone = axis == -1 || (axis >= 0 && axis < x->shape.rank);

	for (int64_t inner = axis; alone && axis >= 0 && ++inner < x->shape.rank;)
		alone = x->shape.dims[inner] == 1;
	attr_set_int(graph, node, "axis", alone ? axis : 1);
	if (alone)
		return 0;
	shape = build(&before, OP_SHAPE, x);
	node_set_input(node, 0, build_with(&before, OP_FLATTEN, "axis", axis, x));
	output = node_detach_output(graph, node, 0, ":flat");
	build_into(
		&after,
		build_with(&after, OP_RESHAPE, "allowzero", 1, build_finish(&after, node), shape),
		output);
	return 0;
}

static struct tensor *running_average(const struct builder *b, const struct node *node,
				      struct tensor *old, struct tensor *latest)
{
	struct tensor *weight;

	if (!old)
		return NULL;
	weight = build_scalar(b, old->dtype, 1 - attr_float(node, "momentum"));
	latest = build_cast(b, latest, old->dtype);
	return build(b, OP_ADD, old, build(b, OP_MUL, build(b, OP_SUB, latest, old), weight));
}

/* Passes know the spelled-out form from other norms, but one operator has a faster gradient. */
static void measure_batch(const struct scope *scope, const struct builder *b, struct tensor *x,
			  struct tensor *statistics[2])
{
	int perm[MAX_RANK];
	struct node *node;

	if (!scope->importer->differentiates || x->shape.rank < 2) {
		build_batch_statistics(b, build_reshape(b, x, INTS(0, 0, -1)), 3, 1, &statistics[0],
				       &statistics[1]);
		return;
	}
	perm_channels_last(perm, x->shape.rank);
	node = build_node(b, OP_BATCH_STATISTICS,
			  TENSORS(build_transpose(b, x, perm, x->shape.rank)));
	if (build_more_outputs(b, node, 2) && build_finish(b, node))
		memcpy(statistics, node->outputs, 2 * sizeof(struct tensor *));
}

/* Training mode is also how exporters write the standardised weights of NFNet and BiT. */
static void use_batch_statistics(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *x = node->inputs[0], *statistics[2] = { NULL };
	struct node *norm;

	measure_batch(scope, &b, x, statistics);
	for (int i = 1; i < node->output_count; i++) {
		struct tensor *value = statistics[(i - 1) % 2];

		build_into(&b,
			   i < 3 ? running_average(&b, node, node->inputs[2 + i], value) : value,
			   node->outputs[i]);
	}
	norm = build_node(
		&b, node->op,
		TENSORS(x, node->inputs[1], node->inputs[2], statistics[0], statistics[1]));
	attr_set_float(scope->graph, norm, "epsilon", attr_float(node, "epsilon"));
	build_replace(scope->graph, node, build_finish(&b, norm));
	if (norm)
		build_channels_last(scope->graph, norm);
}

static int upgrade_batch_normalization(struct scope *scope, struct node *node)
{
	if (!attr_int_or(node, "spatial", 1) && node->inputs[1] && node->inputs[1]->shape.rank > 1)
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "statistics for each position (spatial=0) are not supported");
	if (attr_int_or(node, "training_mode", node->output_count > 1)) {
		use_batch_statistics(scope, node);
		return 0;
	}
	attr_remove(node, "spatial");
	build_channels_last(scope->graph, node);
	return 0;
}

/* Scale and bias were given for each group, not each channel. */
static int upgrade_group_normalization(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *channels = build_slice(&b, build(&b, OP_SHAPE, node->inputs[0]), 0, 1, 2);

	for (int i = 1; i < 3; i++) {
		struct tensor *given = build(&b, OP_SHAPE, node->inputs[i]);
		struct tensor *repeats = build(&b, OP_DIV, channels, given);
		struct tensor *column = build_reshape(&b, node->inputs[i], INTS(-1, 1));

		column = build(&b, OP_EXPAND, column, repeats);
		node_set_input(node, i, build_reshape(&b, column, INTS(-1)));
	}
	build_channels_last(scope->graph, node);
	return 0;
}

static int refuse_widened_bits(struct scope *scope, struct node *node)
{
	(void)node;
	if (!scope->importer->widened && !scope->importer->narrow.count)
		return 0;
	return fail(
		scope->importer->error, STATUS_UNSUPPORTED,
		"it is not supported in a model with 16-bit floats or with integers under 8 bits");
}

static struct tensor *chain(const struct builder *b, const struct node *node)
{
	struct tensor *result = node->inputs[0];

	for (int i = 1; i < node->input_count; i++)
		result = build(b, node->op, result, node->inputs[i]);
	return result;
}

static int expand_variadic(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);

	if (node->input_count != 2)
		build_replace(scope->graph, node, chain(&b, node));
	return 0;
}

static int expand_mean(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *count = build_scalar(&b, node->inputs[0]->dtype, node->input_count);

	build_replace(scope->graph, node, build(&b, OP_DIV, chain(&b, node), count));
	return 0;
}

static int expand_cast_like(struct scope *scope, struct node *node)
{
	const struct narrow_type *narrow;

	if (!node->inputs[1])
		return fail(scope->importer->error, STATUS_INVALID_MODEL, "an input is missing");
	TRY(onnx_narrow_like(scope->importer, node->inputs[1], &narrow));
	if (narrow)
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "a cast to %d bits is not supported", narrow->bits);
	attr_set_int(scope->graph, node, "to", node->inputs[1]->dtype);
	node_resize_inputs(scope->graph, node, 1);
	return 0;
}

static bool is_constant_zero(const struct tensor *tensor)
{
	return tensor && tensor->data && shape_elements(&tensor->shape) == 1 &&
	       element_as_double(tensor->dtype, tensor->data, 0) == 0;
}

static int expand_dropout(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *x = node->inputs[0], *training = node_input(node, 2);

	if (training && !is_constant_zero(training) && !is_constant_zero(node->inputs[1]))
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "training mode is not supported; export the model for inference");
	if (node->output_count > 1) {
		struct tensor *keep =
			build_scalar(&b, scope->opset < 10 ? x->dtype : DTYPE_BOOL, 1);

		build_into(&b, build(&b, OP_EXPAND, keep, build(&b, OP_SHAPE, x)),
			   node->outputs[1]);
	}
	build_replace(scope->graph, node, x);
	return 0;
}

const struct rewrite onnx_upgrades[] = {
	{ "BatchNormalization", 0, NULL, 5, upgrade_batch_normalization },
	{ "BitCast", 0, NULL, 1, refuse_widened_bits },
	{ "CastLike", 0, "Cast", 2, expand_cast_like },
	{ "Clip", 11, NULL, 1, upgrade_clip },
	{ "DFT", 20, NULL, 1, upgrade_dft },
	{ "Dropout", 0, "Identity", 1, expand_dropout },
	{ "GridSample", 20, NULL, 2, upgrade_mode },
	{ "GroupNormalization", 21, NULL, 3, upgrade_group_normalization },
	{ "Hardmax", 13, NULL, 1, onnx_flatten_softmax },
	{ "LogSoftmax", 13, NULL, 1, onnx_flatten_softmax },
	{ "Max", 0, NULL, 1, expand_variadic },
	{ "Mean", 0, "Add", 1, expand_mean },
	{ "Min", 0, NULL, 1, expand_variadic },
	{ "Pad", 11, NULL, 1, upgrade_pad },
	{ "QuantizeLinear", 0, NULL, 2, onnx_clip_narrow_rounding },
	{ "ReduceL1", 18, NULL, 1, upgrade_axes },
	{ "ReduceL2", 18, NULL, 1, upgrade_axes },
	{ "ReduceLogSum", 18, NULL, 1, upgrade_axes },
	{ "ReduceLogSumExp", 18, NULL, 1, upgrade_axes },
	{ "ReduceMax", 18, NULL, 1, upgrade_axes },
	{ "ReduceMean", 18, NULL, 1, upgrade_axes },
	{ "ReduceMin", 18, NULL, 1, upgrade_axes },
	{ "ReduceProd", 18, NULL, 1, upgrade_axes },
	{ "ReduceSum", 13, NULL, 1, upgrade_axes },
	{ "ReduceSumSquare", 18, NULL, 1, upgrade_axes },
	{ "Resize", 11, NULL, 2, upgrade_upsample },
	{ "Resize", 0, NULL, 1, drop_empty_inputs },
	{ "RoiAlign", 16, NULL, 3, upgrade_roi_align },
	{ "Scan", 0, "Loop", 1, onnx_scan_to_loop },
	{ "Scatter", 0, "ScatterElements", 3, NULL },
	{ "Slice", 10, NULL, 1, upgrade_slice },
	{ "Softmax", 13, NULL, 1, onnx_flatten_softmax },
	{ "Split", 18, NULL, 1, upgrade_split },
	{ "Squeeze", 13, NULL, 1, upgrade_axes },
	{ "Sum", 0, "Add", 1, expand_variadic },
	{ "TopK", 10, NULL, 1, upgrade_top_k },
	{ "Unsqueeze", 13, NULL, 1, upgrade_axes },
	{ "Upsample", 0, "Resize", 1, upgrade_upsample },
	{ 0 },
};
