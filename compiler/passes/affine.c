// SPDX-License-Identifier: MIT
/* Folds a scale and a shift for each channel into the weights of the layer before. */
#include <math.h>
#include <stdlib.h>

#include "compiler/passes/pass.h"

/* A layer whose input 1 scales each output channel and whose input 2, if any, shifts it. */
struct layer {
	struct node *node;
	int64_t channels;
	/* The weights are [groups][outer][channels / groups][inner]. */
	int64_t groups, outer, inner;
	bool has_bias_slot;
};

struct channel_map {
	double scale, shift;
};

/* One value, or one for each index of the last axis of a tensor of this rank. */
static bool is_per_channel(const struct tensor *tensor, int64_t channels, int rank)
{
	int64_t count = is_float_constant(tensor) ? shape_elements(&tensor->shape) : 0;

	if (!count || tensor->shape.rank > rank)
		return false;
	return count == 1 ||
	       (count == channels && tensor->shape.dims[tensor->shape.rank - 1] == count);
}

static double channel_value(const struct tensor *tensor, int64_t channel)
{
	return ((const float *)tensor->data)[shape_elements(&tensor->shape) == 1 ? 0 : channel];
}

static bool describe_layer(struct node *node, struct layer *layer)
{
	const struct tensor *weights = node_input(node, 1), *bias = node_input(node, 2);
	const struct shape *shape = node->outputs[0] ? &node->outputs[0]->shape : NULL;
	int64_t count = is_float_constant(weights) ? shape_elements(&weights->shape) : 0;

	if (!count || !shape || shape->rank < 1 || shape->dims[shape->rank - 1] < 1)
		return false;
	*layer = (struct layer){ node, shape->dims[shape->rank - 1], 1, 1, 1, true };
	if (bias && !is_per_channel(bias, layer->channels, shape->rank))
		return false;
	switch (node->op) {
	case OP_CONV:
		layer->inner = count / layer->channels;
		return true;
	case OP_CONV_TRANSPOSE:
		layer->groups = attr_int(node, "group");
		layer->outer = weights->shape.dims[0] / layer->groups;
		layer->inner = count / layer->outer / layer->channels;
		return true;
	case OP_GEMM:
		*(attr_int(node, "transB") ? &layer->inner : &layer->outer) =
			count / layer->channels;
		return true;
	case OP_MATMUL:
		layer->outer = count / layer->channels;
		layer->has_bias_slot = shape->rank == 2 && node->inputs[0]->shape.rank == 2;
		return weights->shape.rank == 2;
	case OP_RMS_NORMALIZATION:
		layer->has_bias_slot = false;
		/* fall through */
	case OP_BATCH_NORMALIZATION:
	case OP_GROUP_NORMALIZATION:
	case OP_INSTANCE_NORMALIZATION:
	case OP_LAYER_NORMALIZATION:
		return count == layer->channels && is_per_channel(weights, count, shape->rank);
	default:
		return false;
	}
}

/* The input that the node may be a per-channel map of, or -1. */
static int mapped_input(const struct node *node)
{
	switch (node->op) {
	case OP_BATCH_NORMALIZATION:
	case OP_DIV:
		return 0;
	case OP_ADD:
	case OP_SUB:
	case OP_MUL:
		return node->inputs[0]->data != NULL;
	default:
		return -1;
	}
}

static struct channel_map map_of_channel(const struct node *node, int side, int64_t channel)
{
	double value = channel_value(node->inputs[!side], channel);

	switch (node->op) {
	case OP_ADD:
		return (struct channel_map){ 1, value };
	case OP_SUB:
		return side ? (struct channel_map){ -1, value } : (struct channel_map){ 1, -value };
	case OP_MUL:
		return (struct channel_map){ value, 0 };
	case OP_DIV:
		return (struct channel_map){ 1 / value, 0 };
	default:
		value /=
			sqrt(channel_value(node->inputs[4], channel) + attr_float(node, "epsilon"));
		return (struct channel_map){ value, channel_value(node->inputs[2], channel) -
							    value * channel_value(node->inputs[3],
										  channel) };
	}
}

/* In place where nothing else can see the data, which saves a copy of nearly every weight. */
static float *own_weights(struct pass *pass, struct node *node)
{
	struct tensor *weights = node->inputs[1];

	if (weights->uses->next || weights->is_output || !weights->blob || weights->blob->file ||
	    atomic_load(&weights->blob->references) > 1) {
		struct tensor *shared = weights;

		pass_release(pass, shared);
		weights = graph_add_constant(pass->graph, shared->name, DTYPE_FLOAT32,
					     &shared->shape, shared->data);
		node_set_input(node, 1, weights);
	}
	return tensor_writable_data(weights);
}

static void scale_weights(float *weights, const struct layer *layer, const struct channel_map *maps)
{
	int64_t per_group = layer->channels / layer->groups;

	for (int64_t row = 0; weights && row < layer->groups * layer->outer; row++) {
		for (int64_t c = 0; c < per_group; c++, weights += layer->inner) {
			float scale = (float)maps[row / layer->outer * per_group + c].scale;

#pragma omp simd
			for (int64_t i = 0; i < layer->inner; i++)
				weights[i] *= scale;
		}
	}
}

static void shift_bias(struct pass *pass, const struct layer *layer, const struct channel_map *maps)
{
	struct node *node = layer->node;
	struct builder b = builder_before(pass->graph, node);
	struct tensor *old = node_input(node, 2), *bias = build_filled(&b, layer->channels, 0);
	double beta = node->op == OP_GEMM ? attr_float(node, "beta") : 1;
	float *data = tensor_writable_data(bias);

	if (!data || (node->input_count < 3 && !node_resize_inputs(pass->graph, node, 3)))
		return;
	for (int64_t c = 0; c < layer->channels; c++)
		data[c] = (float)((old ? beta * channel_value(old, c) : 0) * maps[c].scale +
				  maps[c].shift);
	node_set_input(node, 2, bias);
	pass_release(pass, old);
	attr_remove(node, "beta");
	if (node->op == OP_MATMUL)
		node->op = OP_GEMM;
}

static bool apply_maps(struct pass *pass, const struct layer *layer, const struct channel_map *maps)
{
	bool scales = false, shifts = node_input(layer->node, 2);

	for (int64_t c = 0; c < layer->channels; c++) {
		if (!isfinite((float)maps[c].scale) || !isfinite((float)maps[c].shift))
			return false;
		scales |= maps[c].scale != 1;
		shifts |= maps[c].shift != 0;
	}
	if (shifts && !layer->has_bias_slot)
		return false;
	if (scales)
		scale_weights(own_weights(pass, layer->node), layer, maps);
	if (shifts)
		shift_bias(pass, layer, maps);
	return true;
}

bool fold_affine(struct pass *pass, struct node *node)
{
	int side = mapped_input(node);
	struct tensor *x = side < 0 ? NULL : node->inputs[side];
	struct channel_map *maps;
	struct layer layer;
	bool folded;

	if (!x || !tensor_only_user(x) || !x->producer || x->producer->outputs[0] != x ||
	    node->output_count != 1 || !describe_layer(x->producer, &layer))
		return false;
	for (int i = 0; i < node->input_count; i++)
		if (i != side && !is_per_channel(node->inputs[i], layer.channels, x->shape.rank))
			return false;
	maps = calloc(layer.channels, sizeof(*maps));
	if (!maps)
		return graph_allocated(pass->graph, false);
	for (int64_t c = 0; c < layer.channels; c++)
		maps[c] = map_of_channel(node, side, c);
	folded = apply_maps(pass, &layer, maps);
	free(maps);
	if (folded) {
		node_set_output(layer.node, 0, node->outputs[0]);
		graph_remove_node(pass->graph, node);
	}
	return folded;
}

/* Layers are often reshaped into heads or groups before they are scaled. */
bool affine_before_reshape(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	int side = node->input_count == 2 ? mapped_input(node) : -1;
	struct tensor *x = side < 0 ? NULL : node->inputs[side], *operands[2], *constant;
	struct node *reshape = x && tensor_only_user(x) ? x->producer : NULL;
	struct tensor *source =
		reshape && node_has(reshape, TRAIT_RESHAPES) ? reshape->inputs[0] : NULL;
	struct layer layer;
	int64_t count, covered = 1;

	if (!source || !tensor_only_user(source) || !source->producer ||
	    !describe_layer(source->producer, &layer))
		return false;
	constant = node->inputs[!side];
	if (!is_float_constant(constant) || constant->shape.rank > x->shape.rank)
		return false;
	count = shape_elements(&constant->shape);
	for (int i = 1; covered < count; i++) {
		if (constant->shape.dims[constant->shape.rank - i] !=
		    x->shape.dims[x->shape.rank - i])
			return false;
		covered *= x->shape.dims[x->shape.rank - i];
	}
	if (count != 1 && count != layer.channels)
		return false;
	operands[side] = source;
	operands[!side] = build_view(&b, constant, &(struct shape){ 1, { count } });
	x = build_finish(&b, build_node(&b, node->op, operands, 2));
	pass_become(pass, node, reshape->op, TENSORS(x, node_input(reshape, 1)));
	node_resize_inputs(pass->graph, node, reshape->input_count);
	attr_copy_all(pass->graph, node, reshape);
	return true;
}
