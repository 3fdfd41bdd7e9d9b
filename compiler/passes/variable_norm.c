// SPDX-License-Identifier: MIT
/* Gives a spelled-out norm its own scale and bias back, where those are being trained. */
#include "compiler/graph/infer.h"
#include "compiler/passes/pass.h"

static bool is_variable(const struct tensor *tensor)
{
	while (node_has(tensor->producer, TRAIT_RESHAPES) || made_by(tensor, OP_TRANSPOSE))
		tensor = tensor->producer->inputs[0];
	return made_by(tensor, OP_VARIABLE);
}

static bool is_norm_of_channels(const struct node *node)
{
	if (!node || node->output_count != 1)
		return false;
	if (node->op == OP_LAYER_NORMALIZATION)
		return is_last_axis(node->inputs[0], attr_int(node, "axis"));
	return node->op == OP_GROUP_NORMALIZATION || node->op == OP_INSTANCE_NORMALIZATION;
}

static bool adopt(struct pass *pass, struct node *node, struct tensor *x, struct tensor *factor)
{
	struct builder b = builder_before(pass->graph, node);
	const int64_t channels = last_dim(&x->shape);
	const struct node *norm = x->producer;
	struct tensor *scale, *bias;
	struct node *whole;

	if (!is_norm_of_channels(norm) || !tensor_only_user(x) || !is_variable(factor) ||
	    channels < 1 || factor->shape.rank > x->shape.rank ||
	    last_dim(&factor->shape) != channels || shape_elements(&factor->shape) != channels)
		return false;
	scale = norm->inputs[1];
	bias = node_input(norm, 2);
	if ((bias && !is_filled_with(bias, 0)) || (node->op == OP_MUL && !is_filled_with(scale, 1)))
		return false;
	*(node->op == OP_MUL ? &scale : &bias) = build_reshape(&b, factor, INTS(channels));
	whole = build_node(&b, norm->op, TENSORS(norm->inputs[0], scale, bias));
	attr_copy_all(pass->graph, whole, norm);
	return pass_replace(pass, node, build_finish(&b, whole));
}

bool adopt_variable_affine(struct pass *pass, struct node *node)
{
	return (node->op == OP_MUL || node->op == OP_ADD) &&
	       (adopt(pass, node, node->inputs[0], node->inputs[1]) ||
		adopt(pass, node, node->inputs[1], node->inputs[0]));
}
