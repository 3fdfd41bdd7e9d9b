// SPDX-License-Identifier: MIT
/* Turns nodes into constants. */
#include "compiler/passes/pass.h"

/* A few numbers can ask for a huge tensor or product; those are left for the run. */
#define MAX_GROWTH_BYTES ((int64_t)512 << 20)
#define MAX_FOLDED_MACS ((int64_t)1 << 32)

static bool is_foldable(const struct pass *pass, const struct node *node)
{
	for (int i = 0; i < node->input_count; i++)
		if (node->inputs[i] && !node->inputs[i]->data)
			return false;
	/* The quantiser wants the model's own integers and scales. */
	if (node->op == OP_DEQUANTIZE_LINEAR)
		return pass->settings->specialising;
	return node->op != OP_TO_DEVICE && !node_has(node, TRAIT_SUBGRAPHS) &&
	       !node_has(node, TRAIT_RANDOM | TRAIT_DISTINCT) && node_macs(node) <= MAX_FOLDED_MACS;
}

static int64_t growth_in_bytes(const struct node *node)
{
	int64_t growth = 0;

	for (int i = 0; i < node->output_count; i++)
		growth += node->outputs[i] ? tensor_bytes(node->outputs[i]) : 0;
	for (int i = 0; i < node->input_count; i++)
		growth -= node->inputs[i] ? tensor_bytes(node->inputs[i]) : 0;
	return max64(growth, 0);
}

bool fold_constants(struct pass *pass, struct node *node)
{
	struct pass_settings *settings = pass->settings;
	int64_t growth;
	int status;

	if (!is_foldable(pass, node))
		return false;
	growth = growth_in_bytes(node);
	if (growth > min64(settings->fold_budget, MAX_GROWTH_BYTES))
		return false;
	status = settings->evaluator->fold(settings->evaluator->context, node, settings->error);
	/* Any other failure is reported if and when the node runs: it may be in an idle branch. */
	if (status == STATUS_NO_MEMORY)
		pass->status = status;
	if (status)
		return false;
	settings->fold_budget -= growth;
	graph_remove_node(pass->graph, node);
	return true;
}

bool fold_shape_values(struct pass *pass, struct node *node)
{
	struct tensor *output = node->outputs[0], *constant;
	const struct facts *facts = facts_of(&pass->facts, output);

	if (node->output_count != 1 || !output ||
	    (!facts->value_count && (node->op != OP_SHAPE || shape_elements(&output->shape))))
		return false;
	for (int i = 0; i < facts->value_count; i++)
		if (!dim_is_number(facts->values[i]))
			return false;
	constant = graph_add_constant(pass->graph, "", output->dtype, &output->shape, NULL);
	if (!constant)
		return false;
	for (int i = 0; i < facts->value_count; i++) {
		if (output->dtype == DTYPE_INT64)
			((int64_t *)tensor_writable_data(constant))[i] = facts->values[i].factor;
		else
			((int32_t *)tensor_writable_data(constant))[i] =
				(int32_t)facts->values[i].factor;
	}
	tensor_set_data(output, constant->blob, constant->data);
	pass_release(pass, constant);
	graph_remove_node(pass->graph, node);
	return true;
}

/* Where a scaled axis of `from` ends up under a reshape, or -1 if it is split or merged. */
static int reshaped_axis(const struct shape *from, int axis, const struct shape *to)
{
	int64_t before = 1, seen = 1;

	for (int i = 0; i < axis; i++)
		before *= from->dims[i];
	for (int i = 0; i < to->rank; seen *= to->dims[i++])
		if (seen == before && to->dims[i] == from->dims[axis])
			return i;
	return -1;
}

/* Rearranges stored weights, so that their DequantizeLinear directly feeds the layer. */
bool move_into_quantised_weights(struct pass *pass, struct node *node)
{
	struct node *source = made_by(node_input(node, 0), OP_DEQUANTIZE_LINEAR), *moved;
	struct builder b = builder_before(pass->graph, node);
	int perm[MAX_RANK], rank = node_permutation(node, perm), axis = 0;
	const struct shape *shape;
	struct tensor *weights;

	if (!source || !source->inputs[0]->data || (!rank && !node_has(node, TRAIT_RESHAPES)) ||
	    attr_int(source, "block_size") || !shape_is_known(&source->inputs[1]->shape))
		return false;
	weights = source->inputs[0];
	shape = &node->outputs[0]->shape;
	if (!shape_is_known(shape))
		return false;
	if (shape_elements(&source->inputs[1]->shape) != 1) {
		axis = rank ? 0 : reshaped_axis(&weights->shape, node_axis(source), shape);
		while (rank && perm[axis] != node_axis(source))
			axis++;
		if (axis < 0)
			return false;
	}
	weights = rank ? build_transpose(&b, weights, perm, rank) : build_view(&b, weights, shape);
	moved = build_node(&b, OP_DEQUANTIZE_LINEAR,
			   TENSORS(weights, source->inputs[1], node_input(source, 2)));
	return pass_replace(pass, node, build_with_int(&b, moved, "axis", axis));
}
