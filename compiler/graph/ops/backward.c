// SPDX-License-Identifier: MIT
/* The operators that only gradient rules make. */
#include "compiler/graph/ops/family.h"

static int infer_resized_axis(struct node *node, int axis, int64_t size)
{
	struct shape shape = node->inputs[0]->shape;

	shape.dims[axis] = size;
	return moved(node, &shape);
}

static int infer_column_sums(struct node *node, struct error *error)
{
	(void)error;
	return infer_resized_axis(node, 1, 1);
}

static int infer_axis_blend(struct node *node, struct error *error)
{
	(void)error;
	return infer_resized_axis(node, node_axis(node), node->inputs[1]->shape.dims[0]);
}

static int infer_conv_weight_gradient(struct node *node, struct error *error)
{
	struct shape shape = *SHAPE_OF(last_dim(&node->inputs[1]->shape),
				       last_dim(&node->inputs[0]->shape) / attr_int(node, "group"));
	const int64_t *taps;
	const int rank = attr_ints(node, "kernel_shape", &taps);

	(void)error;
	for (int i = 0; i < rank; i++)
		shape.dims[shape.rank++] = taps[i];
	return moved(node, &shape);
}

static int64_t conv_weight_gradient_macs(const struct node *node)
{
	const struct shape *dy = &node->inputs[1]->shape;

	return dim_multiply(shape_product(dy, 0, dy->rank - 1),
			    shape_elements(&node->outputs[0]->shape));
}

static int infer_grid_sample_gradient(struct node *node, struct error *error)
{
	infer_output(node, 1, node->inputs[1]->dtype, &node->inputs[1]->shape);
	return infer_same(node, error);
}

static int infer_channel_norm_gradient(struct node *node, struct error *error)
{
	for (int i = 1; i < 3; i++)
		infer_output(node, i, node->inputs[2]->dtype, &node->inputs[2]->shape);
	return infer_same(node, error);
}

#include "compiler/graph/ops/backward.def"
