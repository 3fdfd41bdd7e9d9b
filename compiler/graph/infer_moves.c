// SPDX-License-Identifier: MIT
/* Shape rules of the operators that rearrange elements. */
#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"

static int moved(struct node *node, const struct shape *shape)
{
	return infer_output(node, 0, node->inputs[0]->dtype, shape);
}

static int moved_unknown(struct node *node, int rank)
{
	return infer_unknown_output(node, 0, node->inputs[0]->dtype, rank);
}

/* Axes that are copied from the input cancel, so -1 resolves even if they are unknown. */
static int solve_reshape(const struct node *node, struct shape *shape, const bool *copied, int free,
			 struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	int64_t elements = input->rank < 0 ? UNKNOWN : 1, placed = 1;

	for (int axis = 0; axis < MAX_RANK; axis++) {
		if (copied[axis] && shape->dims[axis] != 0)
			continue;
		if (axis < input->rank)
			elements = dim_multiply(elements, input->dims[axis]);
		if (axis < shape->rank && axis != free)
			placed = dim_multiply(placed, shape->dims[axis]);
	}
	if (elements < 0)
		return 0;
	if (free < 0 ? placed != elements : placed <= 0 || elements % placed)
		return node_invalid(node, error, "shape %s cannot become %s",
				    shape_format(input).text, shape_format(shape).text);
	if (free >= 0)
		shape->dims[free] = elements / placed;
	return 0;
}

/* A computed shape is mostly a Concat, in which the channels at least are a constant. */
static void fill_constant_parts(const struct node *concat, struct shape *shape)
{
	int64_t axis = 0;

	for (int i = 0; concat && concat->op == OP_CONCAT && i < concat->input_count; i++) {
		const struct tensor *part = concat->inputs[i];
		int64_t count = shape_elements(&part->shape);

		if (count < 0 || count > shape->rank - axis)
			return;
		for (int64_t k = 0; part->data && k < count; k++)
			if (element_as_int(part->dtype, part->data, k) > 0)
				shape->dims[axis + k] = element_as_int(part->dtype, part->data, k);
		axis += count;
	}
}

int infer_reshape(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	bool copied[MAX_RANK] = { false };
	struct int_list target;
	struct shape shape;
	int free = -1;

	TRY(input_list(node, 1, &target, error));
	TRY(check_rank_limit(node, target.count, error));
	shape = shape_unknown(target.count);
	if (!target.known) {
		fill_constant_parts(node->inputs[1]->producer, &shape);
		return moved(node, &shape);
	}
	for (int axis = 0; axis < shape.rank; axis++) {
		int64_t dim = target.values[axis];

		copied[axis] = dim == 0 && !attr_int(node, "allowzero", 0);
		if (dim < -1 || (dim == -1 && free >= 0) ||
		    (copied[axis] && input->rank >= 0 && axis >= input->rank))
			return node_invalid(node, error,
					    "axis %d of the new shape cannot be %" PRId64, axis,
					    dim);
		if (dim == -1)
			free = axis;
		else if (!copied[axis])
			shape.dims[axis] = dim;
		else if (input->rank >= 0)
			shape.dims[axis] = input->dims[axis];
	}
	TRY(solve_reshape(node, &shape, copied, free, error));
	return moved(node, &shape);
}

int infer_flatten(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	int axis = input->rank;

	if (input->rank < 0)
		return moved_unknown(node, 2);
	if (attr_int(node, "axis", 1) != input->rank)
		TRY(check_axis(node, attr_int(node, "axis", 1), input->rank, &axis, error));
	return moved(node, SHAPE_OF(shape_product(input, 0, axis),
				    shape_product(input, axis, input->rank)));
}

int infer_squeeze(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	bool dropped[MAX_RANK] = { false };
	struct shape shape = { 0 };
	struct int_list axes;

	TRY(input_list(node, 1, &axes, error));
	if (input->rank < 0 || !axes.known || (!axes.count && !shape_is_known(input)))
		return moved_unknown(node, UNKNOWN);
	TRY(check_axes(node, axes.values, axes.count, input->rank, error));
	for (int i = 0; i < axes.count; i++)
		dropped[axes.values[i]] = true;
	for (int axis = 0; axis < input->rank; axis++) {
		int64_t dim = input->dims[axis];

		if (dropped[axis] && !dim_merge(&dim, 1))
			return node_invalid(node, error, "axis %d of shape %s is not 1", axis,
					    shape_format(input).text);
		if (axes.count ? !dropped[axis] : dim != 1)
			shape.dims[shape.rank++] = dim;
	}
	return moved(node, &shape);
}

int infer_unsqueeze(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	struct int_list axes;
	struct shape shape;

	TRY(input_list(node, 1, &axes, error));
	if (input->rank < 0 || axes.count < 0)
		return moved_unknown(node, UNKNOWN);
	TRY(check_rank_limit(node, input->rank + axes.count, error));
	shape = shape_unknown(input->rank + axes.count);
	if (!axes.known)
		return moved(node, &shape);
	TRY(check_axes(node, axes.values, axes.count, shape.rank, error));
	for (int i = 0; i < axes.count; i++)
		shape.dims[axes.values[i]] = 1;
	for (int axis = 0, source = 0; axis < shape.rank; axis++)
		if (shape.dims[axis] < 0)
			shape.dims[axis] = input->dims[source++];
	return moved(node, &shape);
}

int infer_transpose(struct node *node, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape;
	struct shape shape = *input;
	const int64_t *given;
	int perm[MAX_RANK];

	TRY(transpose_resolve(node, perm, error));
	if (input->rank < 0 && attr_ints(node, "perm", &given))
		return moved_unknown(node, attr_ints(node, "perm", &given));
	for (int axis = 0; axis < input->rank; axis++)
		shape.dims[axis] = input->dims[perm[axis]];
	return moved(node, &shape);
}

int infer_concat(struct node *node, struct error *error)
{
	int rank = UNKNOWN, axis;
	struct shape shape;
	int64_t total = 0;

	TRY(check_same_types(node, 1, node->input_count - 1, error));
	for (int i = 0; i < node->input_count && rank < 0; i++)
		rank = node->inputs[i]->shape.rank;
	shape = shape_unknown(rank);
	if (rank < 0)
		return moved(node, &shape);
	TRY(check_axis(node, attr_int(node, "axis", 0), rank, &axis, error));
	for (int i = 0; i < node->input_count; i++) {
		shape.dims[axis] = UNKNOWN;
		TRY(check_shape(node, i, &shape, error));
		total = dim_add(total, shape.dims[axis]);
	}
	shape.dims[axis] = total;
	return moved(node, &shape);
}

int infer_split(struct node *node, struct error *error)
{
	const struct tensor *input = node->inputs[0], *sizes = node_input(node, 1);
	struct shape shape = input->shape;
	int64_t size = UNKNOWN, total = 0;
	int axis = 0;

	TRY(check_index_type(node, 1, error));
	TRY(check_shape(node, 1, SHAPE_OF(node->output_count), error));
	if (shape.rank >= 0) {
		TRY(check_axis(node, attr_int(node, "axis", 0), shape.rank, &axis, error));
		size = shape.dims[axis];
	}
	for (int i = 0; i < node->output_count; i++) {
		int64_t part = split_size(node, i);

		if (part < 0 && sizes && sizes->data)
			return node_invalid(node, error, "part %d has a negative size", i);
		total = dim_add(total, part);
		shape.dims[axis] = part;
		infer_output(node, i, input->dtype, &shape);
	}
	if (!dim_merge(&size, total))
		return node_invalid(node, error, "the parts add up to %" PRId64 ", not %" PRId64,
				    total, size);
	return 0;
}

int infer_slice(struct node *node, struct error *error)
{
	struct shape shape = shape_unknown(node->inputs[0]->shape.rank);
	struct slice slice;

	TRY(check_least_rank(node, 0, 1, error));
	if (shape.rank >= 0 && input_is_known(node, 3)) {
		TRY(slice_resolve(node, &slice, error));
		for (int axis = 0; axis < shape.rank; axis++)
			shape.dims[axis] = slice.count[axis];
	}
	return moved(node, &shape);
}

int infer_pad(struct node *node, struct error *error)
{
	struct shape shape = node->inputs[0]->shape;
	struct padding padding;

	TRY(check_same_types(node, 2, 2, error));
	TRY(check_single(node, 2, error));
	if (shape.rank > 0 && !input_is_known(node, 1) && node_input(node, 3) &&
	    input_is_known(node, 3)) {
		struct int_list axes;

		TRY(input_list(node, 3, &axes, error));
		TRY(check_axes(node, axes.values, axes.count, shape.rank, error));
		for (int i = 0; i < axes.count; i++)
			shape.dims[axes.values[i]] = UNKNOWN;
		if (axes.count)
			return moved(node, &shape);
	}
	if (shape.rank < 0 || !input_is_known(node, 1) || !input_is_known(node, 3))
		return moved_unknown(node, shape.rank ? shape.rank : UNKNOWN);
	TRY(pad_resolve(node, &padding, error));
	for (int axis = 0; axis < shape.rank; axis++)
		if (shape.dims[axis] >= 0)
			shape.dims[axis] += padding.begin[axis] + padding.end[axis];
	return moved(node, &shape);
}

/* Moves blocks between the two spatial axes and the channels. */
static int infer_blocks(struct node *node, bool to_space, struct error *error)
{
	static const char *const modes[] = { "DCR", "CRD", NULL };
	int64_t block = attr_int(node, "blocksize", 0);
	struct shape shape = shape_unknown(4);
	int mode;

	TRY(check_choice(node, "mode", modes, &mode, error));
	TRY(check_shape(node, 0, &shape, error));
	if (block < 1)
		return node_invalid(node, error, "blocksize must be positive");
	for (int axis = 1; axis < 4; axis++) {
		int64_t factor = axis == 3 ? dim_multiply(block, block) : block;

		if (to_space != (axis == 3))
			shape.dims[axis] = dim_multiply(shape.dims[axis], factor);
		else if (shape.dims[axis] > 0 && shape.dims[axis] % factor)
			return node_invalid(node, error,
					    "a size of %" PRId64 " is no multiple of %" PRId64,
					    shape.dims[axis], factor);
		else if (shape.dims[axis] > 0)
			shape.dims[axis] /= factor;
	}
	return moved(node, &shape);
}

int infer_depth_to_space(struct node *node, struct error *error)
{
	return infer_blocks(node, true, error);
}

int infer_space_to_depth(struct node *node, struct error *error)
{
	return infer_blocks(node, false, error);
}

int infer_expand(struct node *node, struct error *error)
{
	struct shape shape;

	TRY(input_as_shape(node, 1, &shape, error));
	TRY(broadcast_shapes(node, &shape, &node->inputs[0]->shape, error));
	return moved(node, &shape);
}

int infer_tile(struct node *node, struct error *error)
{
	struct shape shape = node->inputs[0]->shape, repeats;

	TRY(input_as_shape(node, 1, &repeats, error));
	if (shape.rank < 0 || repeats.rank < 0)
		return moved_unknown(node, shape.rank > 0 ? shape.rank : UNKNOWN);
	TRY(check_shape(node, 1, SHAPE_OF(shape.rank), error));
	for (int axis = 0; axis < shape.rank; axis++)
		shape.dims[axis] = dim_multiply(shape.dims[axis], repeats.dims[axis]);
	return moved(node, &shape);
}
