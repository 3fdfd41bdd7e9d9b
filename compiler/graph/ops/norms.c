// SPDX-License-Identifier: MIT
/* Norms, and softmax with its relatives. */
#include "compiler/graph/ops/family.h"

#define MAX_DEVICE_SOFTMAX 8192

/* Every input but the first has one value for each channel. */
static int infer_per_channel(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, node->input_count - 1, error));
	for (int i = 1; i < node->input_count; i++)
		TRY(check_shape(node, i, SHAPE_OF(last_dim(&node->inputs[0]->shape)), error));
	return infer_same(node, error);
}

static int infer_batch_normalization(struct node *node, struct error *error)
{
	TRY(check_least_rank(node, 0, 1, error));
	return infer_per_channel(node, error);
}

static int infer_batch_statistics(struct node *node, struct error *error)
{
	const struct tensor *x = node->inputs[0];

	TRY(check_least_rank(node, 0, 1, error));
	infer_output(node, 1, x->dtype, SHAPE_OF(last_dim(&x->shape)));
	return moved(node, SHAPE_OF(last_dim(&x->shape)));
}

static int infer_instance_normalization(struct node *node, struct error *error)
{
	TRY(check_least_rank(node, 0, 2, error));
	return infer_per_channel(node, error);
}

static int infer_group_normalization(struct node *node, struct error *error)
{
	int64_t groups = attr_int(node, "num_groups"), channels = last_dim(&node->inputs[0]->shape);

	TRY(check_least_rank(node, 0, 2, error));
	if (groups < 1 || (channels > 0 && channels % groups))
		return node_invalid(node, error,
				    "%" PRId64 " channels do not form %" PRId64 " groups", channels,
				    groups);
	return infer_per_channel(node, error);
}

static int infer_rms_normalization(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, 2, error));
	TRY(check_broadcasts_to(node, 1, &node->inputs[0]->shape, error));
	TRY(check_broadcasts_to(node, 2, &node->inputs[0]->shape, error));
	return infer_along_axis(node, error);
}

static int infer_layer_normalization(struct node *node, struct error *error)
{
	struct shape statistics = node->inputs[0]->shape;

	TRY(infer_rms_normalization(node, error));
	if (statistics.rank >= 0)
		for (int axis = node_axis(node); axis < statistics.rank; axis++)
			statistics.dims[axis] = 1;
	infer_output(node, 1, DTYPE_FLOAT32, &statistics);
	return infer_output(node, 2, DTYPE_FLOAT32, &statistics);
}

static int infer_lrn(struct node *node, struct error *error)
{
	if (attr_int(node, "size") < 1)
		return node_invalid(node, error, "size must be positive");
	TRY(check_least_rank(node, 0, 2, error));
	return infer_same(node, error);
}

static int infer_lp_normalization(struct node *node, struct error *error)
{
	if (attr_int(node, "p") != 1 && attr_int(node, "p") != 2)
		return node_invalid(node, error, "p must be 1 or 2");
	return infer_along_axis(node, error);
}

static void axes_layer_norm(struct axis_map *map)
{
	if (map->input) {
		axes_line_up(map, map->from->rank);
		return;
	}
	axes_link(map, 0, MAX_RANK, map->output ? AXIS_RESIZED : AXIS_MIXED);
	axes_link(map, 0, node_axis(map->node), AXIS_APART);
}

static void axes_group_norm(struct axis_map *map)
{
	axes_mixed(map);
	if (!map->input)
		axis_link(map, 0, 0, AXIS_APART);
}

static void axes_lrn(struct axis_map *map)
{
	axes_mixed(map);
	axes_link(map, 0, map->from->rank - 1, AXIS_APART);
}

/* These are fast, and run on the device, along the last axis. So one that is there stays. */
static bool permute_softmax(const struct builder *b, struct node *node, const int *perm, int rank)
{
	return (node_axis(node) != rank - 1 || perm[rank - 1] == rank - 1) &&
	       permute_axis(b, node, perm, rank);
}

static const char *norm_obstacle(const struct node *node)
{
	for (int i = 1; i < node->output_count; i++)
		if (tensor_is_needed(node->outputs[i]))
			return "the device does not give the mean or the deviation";
	for (int i = 1; i < node->input_count; i++) {
		const struct tensor *factor = node->inputs[i];

		if (factor && (!is_float_constant(factor) ||
			       (factor->shape.rank &&
				shape_elements(&factor->shape) != last_dim(&factor->shape))))
			return "its scale and bias must be constants, with one number for each "
			       "channel";
	}
	return NULL;
}

static const char *layer_norm_obstacle(const struct node *node)
{
	if (!is_last_axis(node->inputs[0], attr_int(node, "axis")))
		return "the device normalises along the last axis only";
	return norm_obstacle(node);
}

static const char *softmax_obstacle(const struct node *node)
{
	const char *reason = layer_norm_obstacle(node);

	if (!reason && last_dim(&node->inputs[0]->shape) > MAX_DEVICE_SOFTMAX)
		return "its rows are so long that 16 bits would round most probabilities to zero";
	return reason;
}

static const char *batch_norm_obstacle(const struct node *node)
{
	for (int i = 1; i < node->input_count; i++)
		if (!is_float_constant(node->inputs[i]))
			return "its statistics are computed at run time; export the model for "
			       "inference";
	return NULL;
}

#include "compiler/graph/ops/norms.def"
