// SPDX-License-Identifier: MIT
/* Small questions about nodes and tensors that many rules ask. */
#include <math.h>
#include <string.h>

#include "compiler/graph/infer.h"
#include "compiler/passes/pass.h"

struct node *made_by(const struct tensor *tensor, enum op op)
{
	return tensor && tensor->producer && tensor->producer->op == op ? tensor->producer : NULL;
}

bool scalar_value(const struct tensor *tensor, double *value)
{
	if (!tensor || !tensor->data || shape_elements(&tensor->shape) != 1)
		return false;
	*value = element_as_double(tensor->dtype, tensor->data, 0);
	return true;
}

bool scalar_is(const struct tensor *tensor, double value)
{
	double actual;

	return scalar_value(tensor, &actual) && actual == value;
}

bool nearly(double value, double expected)
{
	return fabs(value - expected) <= 1e-5 * fabs(expected);
}

struct tensor *scalar_operand(const struct node *node, double *scalar)
{
	bool commutes = node->op == OP_ADD || node->op == OP_MUL || node->op == OP_MAX ||
			node->op == OP_MIN;

	for (int side = 0; node->input_count == 2 && side <= commutes; side++) {
		struct tensor *x = node->inputs[side], *other = node->inputs[!side];

		/* A scalar of higher rank would change the shape. */
		if (scalar_value(other, scalar) && other->shape.rank <= max64(x->shape.rank, 0))
			return x;
	}
	return NULL;
}

bool node_has_subgraph(const struct node *node)
{
	return node->op == OP_IF || node->op == OP_LOOP;
}

bool node_is_random(const struct node *node)
{
	return node->op == OP_MULTINOMIAL;
}

bool node_is_elementwise(const struct node *node)
{
	const struct op_info *info = op_info(node->op);

	switch (node->op) {
	case OP_CAST:
	case OP_CEIL:
	case OP_FLOOR:
	case OP_IDENTITY:
	case OP_IS_INF:
	case OP_IS_NAN:
	case OP_NOT:
	case OP_ROUND:
	case OP_SIGN:
	case OP_WHERE:
		return true;
	default:
		return info->device == DEVICE_TABLE || info->infer == infer_broadcast ||
		       info->infer == infer_compare;
	}
}

bool node_is_reduction(const struct node *node)
{
	return op_info(node->op)->infer == infer_reduce;
}

bool node_is_reshape(const struct node *node)
{
	return node && (node->op == OP_RESHAPE || node->op == OP_FLATTEN ||
			node->op == OP_SQUEEZE || node->op == OP_UNSQUEEZE);
}

int node_permutation(const struct node *node, int perm[MAX_RANK])
{
	struct error ignored;

	if (!node || node->op != OP_TRANSPOSE || node->inputs[0]->shape.rank <= 0 ||
	    transpose_resolve(node, perm, &ignored))
		return 0;
	return node->inputs[0]->shape.rank;
}
