// SPDX-License-Identifier: MIT
#include "compiler/graph/ops.h"

#include <limits.h>
#include <string.h>

#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"
#include "compiler/graph/integer.h"

static const struct op_info ops[OP_COUNT] = {
#define OP(id, ...) [OP_##id] = { __VA_ARGS__ },
#include "compiler/graph/ops.def"
#undef OP
};

const struct op_info *op_info(enum op op)
{
	return &ops[op];
}

enum op op_by_name(const char *name)
{
	enum op op = 0;

	while (op < OP_COUNT && strcmp(ops[op].name, name) != 0)
		op++;
	return op;
}

static int check_size(const struct node *node, const struct tensor *tensor, struct error *error)
{
	int64_t elements = 1;

	for (int axis = 0; axis < tensor->shape.rank; axis++)
		elements = dim_multiply(elements, max64(tensor->shape.dims[axis], 1));
	if (elements > MAX_ELEMENTS)
		return node_unsupported(
			node, error,
			"tensor '%s' of shape %s is too large: the limit is 2^40 elements",
			tensor->name, shape_format(&tensor->shape).text);
	return 0;
}

static bool input_is_required(const struct node *node, int index)
{
	if (ops[node->op].device == DEVICE_INTEGER && index == Q_OPERAND)
		return false;
	return index < ops[node->op].min_inputs || node->op == OP_CONCAT || node->op == OP_EINSUM;
}

static int check_inputs(const struct node *node, struct error *error)
{
	const struct op_info *info = &ops[node->op];

	if (node->input_count > info->max_inputs)
		return node_invalid(node, error, "it has %d inputs, but takes at most %d",
				    node->input_count, info->max_inputs);
	for (int i = 0; i < max64(node->input_count, info->min_inputs); i++) {
		const struct tensor *input = node_input(node, i);

		if (!input && input_is_required(node, i))
			return node_invalid(node, error, "input %d is missing", i);
		if (!input)
			continue;
		if (!dtype_size(input->dtype))
			return node_invalid(node, error, "input '%s' has no type", input->name);
		TRY(check_size(node, input, error));
	}
	return 0;
}

static bool first_output_is_optional(enum op op)
{
	return op == OP_SPLIT || op == OP_LSTM || op == OP_GRU || op == OP_RNN || op == OP_IF ||
	       op == OP_LOOP;
}

int node_infer(struct node *node, struct error *error)
{
	TRY(check_inputs(node, error));
	if (!node->output_count || (!node->outputs[0] && !first_output_is_optional(node->op)))
		return node_invalid(node, error, "its output is missing");
	/* An output that the rule then leaves alone is one that the operator does not have. */
	for (int i = 0; i < node->output_count; i++)
		infer_unknown_output(node, i, DTYPE_NONE, UNKNOWN);
	TRY(ops[node->op].infer(node, error));
	for (int i = 0; i < node->output_count; i++) {
		if (!node->outputs[i])
			continue;
		if (node->outputs[i]->dtype == DTYPE_NONE)
			return node_unsupported(node, error, "output %d ('%s') is not supported", i,
						node->outputs[i]->name);
		TRY(check_size(node, node->outputs[i], error));
	}
	return 0;
}

int graph_infer(struct graph *graph, struct error *error)
{
	for_each_node(node, graph)
		TRY(node_infer(node, error));
	return 0;
}

static int64_t convolution_macs(const struct node *node)
{
	const struct shape *input = &node->inputs[0]->shape, *output = &node->outputs[0]->shape;
	int64_t groups = max64(attr_int(node, "group", 1), 1), macs;
	struct window window;
	struct error ignored;

	/* The CPU gives a pointwise Conv the weights of a depthwise one before it, as input 4. */
	if (node->op == OP_CONV && node_input(node, 4))
		return dim_multiply(shape_product(output, 0, output->rank - 1),
				    shape_elements(&node->inputs[1]->shape) +
					    shape_elements(&node->inputs[4]->shape));
	if (window_resolve(node, &window, &ignored))
		return UNKNOWN;
	macs = shape_elements(window.transposed ? input : output);
	for (int axis = 0; axis < window.rank; axis++)
		macs = dim_multiply(macs, window.axes[axis].taps);
	if (node->op == OP_Q_DEPTHWISE)
		return macs;
	return dim_multiply(macs, floor_div(last_dim(window.transposed ? output : input), groups));
}

static int64_t einsum_macs(const struct node *node)
{
	int64_t macs = 1;
	struct einsum einsum;
	struct error ignored;

	if (node->outputs[0]->shape.rank < 0 || einsum_resolve(node, &einsum, &ignored))
		return UNKNOWN;
	for (int i = 0; i < einsum.count; i++)
		macs = dim_multiply(macs, einsum.sizes[i]);
	return macs;
}

static int64_t macs_or_unknown(const struct node *node)
{
	switch (node->op) {
	case OP_CONV:
	case OP_CONV_TRANSPOSE:
	case OP_CONV_INTEGER:
	case OP_Q_CONV:
	case OP_Q_DEPTHWISE:
		return convolution_macs(node);
	case OP_EINSUM:
		return einsum_macs(node);
	case OP_GEMM:
		return dim_multiply(shape_elements(&node->inputs[0]->shape),
				    last_dim(&node->outputs[0]->shape));
	case OP_MATMUL:
	case OP_MATMUL_INTEGER:
	case OP_Q_MATMUL:
		return dim_multiply(shape_elements(&node->outputs[0]->shape),
				    last_dim(&node->inputs[0]->shape));
	default:
		return 0;
	}
}

int64_t node_macs(const struct node *node)
{
	return max64(macs_or_unknown(node), 0);
}
