// SPDX-License-Identifier: MIT
/* Shape rules of the operators that choose elements by their indices or values. */
#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"

int infer_gather(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape, *indices = &node->inputs[1]->shape;
	struct shape shape = { 0 };
	int axis;

	TRY(check_index_type(node, 1, error));
	if (input->rank < 0 || indices->rank < 0)
		return infer_unknown_output(node, 0, node->inputs[0]->dtype, UNKNOWN);
	TRY(check_axis(node, attr_int(node, "axis", 0), input->rank, &axis, error));
	TRY(check_rank_limit(node, input->rank - 1 + indices->rank, error));
	shape_append(&shape, input, 0, axis);
	shape_append(&shape, indices, 0, indices->rank);
	shape_append(&shape, input, axis + 1, input->rank);
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

/* The shape of the elements, or of the slices, that input 1 picks from input 0. */
static int picked_elements(const struct node *node, struct shape *shape, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	int chosen;

	*shape = shape_unknown(input->rank);
	if (input->rank < 0)
		return 0;
	TRY(check_shape(node, 1, shape, error));
	TRY(check_axis(node, attr_int(node, "axis", 0), input->rank, &chosen, error));
	for (int axis = 0; axis < input->rank; axis++)
		if (axis != chosen && input->dims[axis] >= 0 &&
		    shape->dims[axis] > input->dims[axis])
			return node_invalid(node, error, "indices of shape %s do not fit into %s",
					    shape_format(shape).text, shape_format(input).text);
	return 0;
}

static int picked_slices(const struct node *node, struct shape *shape, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape, *indices = &node->inputs[1]->shape;
	int64_t batch_axes = attr_int(node, "batch_dims", 0), depth;
	bool fits;

	TRY(check_least_rank(node, 1, 1, error));
	*shape = shape_unknown(UNKNOWN);
	depth = indices->rank > 0 ? indices->dims[indices->rank - 1] : UNKNOWN;
	if (input->rank < 0 || depth < 0)
		return 0;
	*shape = *indices;
	shape->rank--;
	fits = batch_axes >= 0 && batch_axes < indices->rank && depth > 0 &&
	       batch_axes + depth <= input->rank;
	for (int axis = 0; fits && axis < batch_axes; axis++)
		fits = dim_merge(&shape->dims[axis], input->dims[axis]);
	if (!fits)
		return node_invalid(node, error, "indices of shape %s do not fit into %s",
				    shape_format(indices).text, shape_format(input).text);
	TRY(check_rank_limit(node, shape->rank + input->rank - batch_axes - depth, error));
	shape_append(shape, input, (int)(batch_axes + depth), input->rank);
	return 0;
}

static int picked_shape(const struct node *node, struct shape *shape, struct error *error)
{
	TRY(check_index_type(node, 1, error));
	if (node->op == OP_GATHER_ND || node->op == OP_SCATTER_ND)
		return picked_slices(node, shape, error);
	return picked_elements(node, shape, error);
}

int infer_pick(struct node *node, struct error *error)
{
	struct shape shape;

	TRY(picked_shape(node, &shape, error));
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

int infer_scatter(struct node *node, struct error *error)
{
	static const char *const reductions[] = { "none", "add", "mul", "max", "min", NULL };
	struct shape shape;
	int reduction;

	TRY(check_choice(node, "reduction", reductions, &reduction, error));
	TRY(check_same_types(node, 2, 2, error));
	TRY(picked_shape(node, &shape, error));
	if (shape.rank >= 0)
		TRY(check_shape(node, 2, &shape, error));
	return infer_same(node, error);
}

int infer_one_hot(struct node *node, struct error *error)
{
	const struct tensor *depth = node->inputs[1];
	const struct shape *indices = &node->inputs[0]->shape;
	struct shape shape = { 0 };
	int axis;

	TRY(check_single(node, 1, error));
	TRY(check_shape(node, 2, SHAPE_OF(2), error));
	if (indices->rank < 0)
		return infer_unknown_output(node, 0, node->inputs[2]->dtype, UNKNOWN);
	TRY(check_rank_limit(node, indices->rank + 1, error));
	TRY(check_axis(node, attr_int(node, "axis", -1), indices->rank + 1, &axis, error));
	shape_append(&shape, indices, 0, axis);
	shape.dims[shape.rank++] =
		depth->data ? element_as_int(depth->dtype, depth->data, 0) : UNKNOWN;
	if (depth->data && shape.dims[axis] < 0)
		return node_invalid(node, error, "its depth is negative");
	shape_append(&shape, indices, axis, indices->rank);
	return infer_output(node, 0, node->inputs[2]->dtype, &shape);
}
