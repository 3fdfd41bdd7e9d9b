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
	static const char *const reductions[] = {
		"none", "add", "mul", "max", "min", "mean", NULL
	};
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

int infer_top_k(struct node *node, struct error *error)
{
	const struct tensor *k = node->inputs[1];
	struct shape shape = node->inputs[0]->shape;
	int axis;

	TRY(check_index_type(node, 1, error));
	TRY(check_single(node, 1, error));
	if (shape.rank >= 0) {
		int64_t count = k->data ? element_as_int(k->dtype, k->data, 0) : UNKNOWN;

		TRY(check_axis(node, attr_int(node, "axis", -1), shape.rank, &axis, error));
		if (k->data && (count < 0 || (shape.dims[axis] >= 0 && count > shape.dims[axis])))
			return node_invalid(node, error, "k is %" PRId64 " for shape %s", count,
					    shape_format(&shape).text);
		shape.dims[axis] = count;
	}
	infer_output(node, 1, DTYPE_INT64, &shape);
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

int infer_non_zero(struct node *node, struct error *error)
{
	(void)error;
	return infer_output(node, 0, DTYPE_INT64, SHAPE_OF(node->inputs[0]->shape.rank, UNKNOWN));
}

/* Some of the slices along `axis` or, without that, some of the elements. */
static int infer_some_slices(struct node *node, int64_t *slices, struct error *error)
{
	struct shape shape = node->inputs[0]->shape;
	int axis = 0;

	if (!attr_find(node, "axis"))
		shape = *SHAPE_OF(shape_elements(&shape));
	else if (shape.rank >= 0)
		TRY(check_axis(node, attr_int(node, "axis", 0), shape.rank, &axis, error));
	*slices = shape.rank < 0 ? UNKNOWN : shape.dims[axis];
	shape.dims[axis] = UNKNOWN;
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

int infer_compress(struct node *node, struct error *error)
{
	int64_t slices;

	TRY(check_type(node, 1, DTYPE_BOOL, error));
	return infer_some_slices(node, &slices, error);
}

int infer_unique(struct node *node, struct error *error)
{
	int64_t slices;

	TRY(infer_some_slices(node, &slices, error));
	infer_unknown_output(node, 1, DTYPE_INT64, 1);
	infer_output(node, 2, DTYPE_INT64, SHAPE_OF(slices));
	return infer_unknown_output(node, 3, DTYPE_INT64, 1);
}

int infer_trilu(struct node *node, struct error *error)
{
	TRY(check_least_rank(node, 0, 2, error));
	return infer_running_total(node, error);
}

int infer_reverse_sequence(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	int64_t time_axis = attr_int(node, "time_axis", 0);

	if ((time_axis != 0 && time_axis != 1) || attr_int(node, "batch_axis", 1) != !time_axis)
		return node_invalid(node, error, "time_axis and batch_axis must be 0 and 1");
	TRY(check_least_rank(node, 0, 2, error));
	TRY(check_type(node, 1, DTYPE_INT64, error));
	TRY(check_shape(node, 1, SHAPE_OF(input->rank < 0 ? UNKNOWN : input->dims[!time_axis]),
			error));
	return infer_same(node, error);
}

int infer_multinomial(struct node *node, struct error *error)
{
	struct shape shape = shape_unknown(2);
	enum dtype dtype;

	TRY(check_type_attribute(node, "dtype", DTYPE_INT32, &dtype, error));
	TRY(check_shape(node, 0, &shape, error));
	if (shape.dims[1] == 0 || attr_int(node, "sample_size", 1) < 0)
		return node_invalid(node, error, "it has no classes, or a negative sample_size");
	return infer_output(node, 0, dtype,
			    SHAPE_OF(shape.dims[0], attr_int(node, "sample_size", 1)));
}
