// SPDX-License-Identifier: MIT
/* Shape rules of element-wise operators and reductions. */
#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"

int infer_same(struct node *node, struct error *error)
{
	(void)error;
	return infer_output(node, 0, node->inputs[0]->dtype, &node->inputs[0]->shape);
}

int infer_clip(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, 2, error));
	TRY(check_single(node, 1, error));
	TRY(check_single(node, 2, error));
	return infer_same(node, error);
}

int infer_cast(struct node *node, struct error *error)
{
	enum dtype dtype;

	TRY(check_type_attribute(node, "to", DTYPE_NONE, &dtype, error));
	return infer_output(node, 0, dtype, &node->inputs[0]->shape);
}

int infer_bit_cast(struct node *node, struct error *error)
{
	enum dtype from = node->inputs[0]->dtype, to;

	TRY(check_type_attribute(node, "to", DTYPE_NONE, &to, error));
	if (dtype_size(from) != dtype_size(to))
		return node_invalid(node, error, "%s and %s differ in size", dtype_name(from),
				    dtype_name(to));
	return infer_output(node, 0, to, &node->inputs[0]->shape);
}

int infer_predicate(struct node *node, struct error *error)
{
	(void)error;
	return infer_output(node, 0, DTYPE_BOOL, &node->inputs[0]->shape);
}

static int broadcast_inputs(struct node *node, enum dtype dtype, struct error *error)
{
	struct shape shape = node->inputs[0]->shape;

	for (int i = 1; i < node->input_count; i++)
		TRY(broadcast_shapes(node, &shape, &node->inputs[i]->shape, error));
	return infer_output(node, 0, dtype, &shape);
}

int infer_broadcast(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, 1, error));
	return broadcast_inputs(node, node->inputs[0]->dtype, error);
}

int infer_pow(struct node *node, struct error *error)
{
	return broadcast_inputs(node, node->inputs[0]->dtype, error);
}

int infer_compare(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, 1, error));
	return broadcast_inputs(node, DTYPE_BOOL, error);
}

int infer_where(struct node *node, struct error *error)
{
	TRY(check_type(node, 0, DTYPE_BOOL, error));
	TRY(check_type(node, 2, node->inputs[1]->dtype, error));
	return broadcast_inputs(node, node->inputs[1]->dtype, error);
}

static struct shape reduced_shape(const struct node *node, const bool reduced[MAX_RANK])
{
	const struct shape *input = &node->inputs[0]->shape;
	struct shape shape = { 0 };

	for (int axis = 0; axis < input->rank; axis++)
		if (!reduced[axis] || attr_int(node, "keepdims", 1))
			shape.dims[shape.rank++] = reduced[axis] ? 1 : input->dims[axis];
	return shape;
}

int infer_reduce(struct node *node, struct error *error)
{
	const struct tensor *input = node->inputs[0];
	bool reduced[MAX_RANK];
	struct shape shape;

	if (input->shape.rank < 0 || !input_is_known(node, 1)) {
		bool same_rank = attr_int(node, "keepdims", 1) && input->shape.rank > 0;

		return infer_unknown_output(node, 0, input->dtype,
					    same_rank ? input->shape.rank : UNKNOWN);
	}
	TRY(reduce_resolve(node, reduced, error));
	shape = reduced_shape(node, reduced);
	return infer_output(node, 0, input->dtype, &shape);
}

int infer_arg_extreme(struct node *node, struct error *error)
{
	struct shape shape = node->inputs[0]->shape;
	bool reduced[MAX_RANK] = { false };
	int axis;

	if (shape.rank >= 0) {
		TRY(check_axis(node, attr_int(node, "axis", 0), shape.rank, &axis, error));
		if (shape.dims[axis] == 0)
			return node_invalid(node, error, "axis %d is empty", axis);
		reduced[axis] = true;
		shape = reduced_shape(node, reduced);
	}
	return infer_output(node, 0, DTYPE_INT64, &shape);
}

int infer_running_total(struct node *node, struct error *error)
{
	TRY(check_index_type(node, 1, error));
	TRY(check_single(node, 1, error));
	return infer_same(node, error);
}

int infer_softmax(struct node *node, struct error *error)
{
	int rank = node->inputs[0]->shape.rank, axis;

	if (rank >= 0)
		TRY(check_axis(node, attr_int(node, "axis", -1), rank, &axis, error));
	return infer_same(node, error);
}

/* One scale for the tensor, for each index of an axis, or for each block along it. */
static int check_scales(const struct node *node, struct error *error)
{
	const struct tensor *scale = node->inputs[1];
	int64_t block = attr_int(node, "block_size", 0);
	struct shape shape = node->inputs[0]->shape;
	int axis;

	if (block < 0)
		return node_invalid(node, error, "block_size is negative");
	if (!dtype_is_float(scale->dtype))
		return node_unsupported(node, error, "a scale of type %s is not supported",
					dtype_name(scale->dtype));
	if (shape.rank < 0 || !shape_is_known(&scale->shape))
		return 0;
	if (shape_elements(&scale->shape) == 1)
		return check_single(node, 2, error);
	TRY(check_axis(node, attr_int(node, "axis", 1), shape.rank, &axis, error));
	if (!block)
		shape = *SHAPE_OF(shape.dims[axis]);
	else if (shape.dims[axis] >= 0)
		shape.dims[axis] = ceil_div(shape.dims[axis], block);
	TRY(check_shape(node, 1, &shape, error));
	return check_shape(node, 2, &shape, error);
}

int infer_quantize_linear(struct node *node, struct error *error)
{
	const struct tensor *zero_point = node_input(node, 2);
	enum dtype dtype;

	TRY(check_type_attribute(node, "output_dtype", zero_point ? zero_point->dtype : DTYPE_UINT8,
				 &dtype, error));
	TRY(check_type(node, 2, dtype, error));
	TRY(check_scales(node, error));
	return infer_output(node, 0, dtype, &node->inputs[0]->shape);
}

int infer_dequantize_linear(struct node *node, struct error *error)
{
	enum dtype dtype;

	TRY(check_type_attribute(node, "output_dtype", node->inputs[1]->dtype, &dtype, error));
	TRY(check_same_types(node, 2, 2, error));
	TRY(check_scales(node, error));
	return infer_output(node, 0, dtype, &node->inputs[0]->shape);
}

int infer_dynamic_quantize_linear(struct node *node, struct error *error)
{
	(void)error;
	infer_unknown_output(node, 1, DTYPE_FLOAT32, 0);
	infer_unknown_output(node, 2, DTYPE_UINT8, 0);
	return infer_output(node, 0, DTYPE_UINT8, &node->inputs[0]->shape);
}
