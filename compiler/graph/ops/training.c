// SPDX-License-Identifier: MIT
/* Gradients, losses and optimisers. */
#include "compiler/graph/ops/family.h"

static int check_float(const struct node *node, int index, struct error *error)
{
	const struct tensor *input = node->inputs[index];
	const struct node *source = input->producer;

	if (dtype_is_float(input->dtype))
		return 0;
	return node_invalid(node, error, "'%s' is %s, not a float",
			    source && source->op == OP_VARIABLE ? source->name : input->name,
			    dtype_name(input->dtype));
}

static int infer_gradient(struct node *node, struct error *error)
{
	for (int i = 0; i < node->input_count; i++) {
		TRY(check_float(node, i, error));
		if (i)
			infer_output(node, i - 1, node->inputs[i]->dtype, &node->inputs[i]->shape);
	}
	return 0;
}

static int infer_likelihood_loss(struct node *node, struct error *error)
{
	static const char *const reductions[] = { "none", "sum", "mean", NULL };
	const struct shape *scores = &node->inputs[0]->shape;
	struct shape labels = node->inputs[1]->shape;
	int reduction;

	TRY(check_choice(node, "reduction", reductions, &reduction, error));
	TRY(check_float(node, 0, error));
	TRY(check_least_rank(node, 0, 2, error));
	TRY(check_index_type(node, 1, error));
	TRY(check_same_types(node, 2, 2, error));
	if (scores->rank >= 0) {
		labels = *SHAPE_OF(scores->dims[0]);
		shape_append(&labels, scores, 2, scores->rank);
		TRY(check_shape(node, 1, &labels, error));
		TRY(check_shape(node, 2, SHAPE_OF(scores->dims[1]), error));
	}
	return moved(node, reduction ? &(struct shape){ 0 } : &labels);
}

static int infer_update(struct node *node, struct error *error)
{
	static const char *const modes[] = { "standard", "nesterov", NULL };
	const struct tensor *x = node->inputs[UPDATE_TENSOR];
	struct shape shape = x->shape;
	int mode;

	if (node->op == OP_MOMENTUM)
		TRY(check_choice(node, "mode", modes, &mode, error));
	TRY(check_float(node, UPDATE_RATE, error));
	TRY(check_single(node, UPDATE_RATE, error));
	TRY(check_index_type(node, UPDATE_COUNT, error));
	TRY(check_single(node, UPDATE_COUNT, error));
	for (int i = UPDATE_GRADIENT; i < node->input_count; i++) {
		TRY(check_type(node, i, x->dtype, error));
		if (shape.rank >= 0)
			TRY(check_shape(node, i, &shape, error));
	}
	if (node->output_count != node->input_count - UPDATE_GRADIENT)
		return node_invalid(node, error, "it has %d outputs, but needs %d",
				    node->output_count, node->input_count - UPDATE_GRADIENT);
	for (int i = 0; i < node->output_count; i++) {
		if (!node->outputs[i])
			return node_invalid(node, error, "output %d is missing", i);
		infer_output(node, i, x->dtype, &shape);
	}
	return 0;
}

#include "compiler/graph/ops/training.def"
