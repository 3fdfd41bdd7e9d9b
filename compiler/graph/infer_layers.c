// SPDX-License-Identifier: MIT
/* Shape rules of convolutions, pools, matrix products, norms and recurrent layers. */
#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"

/* The input's shape, with the window's output sizes. */
static int window_shape(const struct node *node, struct shape *shape, struct error *error)
{
	struct window window;

	*shape = node->inputs[0]->shape;
	if (shape->rank < 0)
		return 0;
	TRY(window_resolve(node, &window, error));
	for (int axis = 0; axis < window.rank; axis++)
		shape->dims[1 + axis] = window.axes[axis].output;
	return 0;
}

int check_filters(const struct node *node, const struct shape *weights, int64_t channels,
		  int64_t *outputs, struct error *error)
{
	int64_t groups = attr_int(node, "group", 1), whole = weights->dims[0], inputs;
	bool transposed = node->op == OP_CONV_TRANSPOSE;

	if (groups < 1 || !whole || !weights->dims[1] || (whole > 0 && whole % groups))
		return node_invalid(node, error,
				    "weights of shape %s do not form %" PRId64 " groups",
				    shape_format(weights).text, groups);
	inputs = transposed ? whole : dim_multiply(weights->dims[1], groups);
	*outputs = transposed ? dim_multiply(weights->dims[1], groups) : whole;
	if (!dim_merge(&inputs, channels))
		return node_invalid(node, error,
				    "input '%s' has %" PRId64
				    " channels, but the weights take %" PRId64,
				    node->inputs[0]->name, channels, inputs);
	return 0;
}

static int convolved_shape(const struct node *node, struct shape *shape, struct error *error)
{
	struct shape weights = shape_unknown(node->inputs[0]->shape.rank);

	TRY(window_shape(node, shape, error));
	if (shape->rank < 0) {
		*shape = shape_unknown(node->inputs[1]->shape.rank);
		return 0;
	}
	TRY(check_shape(node, 1, &weights, error));
	return check_filters(node, &weights, last_dim(shape), &shape->dims[shape->rank - 1], error);
}

int infer_conv(struct node *node, struct error *error)
{
	struct shape shape;

	TRY(check_same_types(node, 1, 2, error));
	TRY(convolved_shape(node, &shape, error));
	TRY(check_shape(node, 2, SHAPE_OF(last_dim(&shape)), error));
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

/* An operand of an integer product has one zero point, or else `count`. */
static int check_zero_points(const struct node *node, int operand, int64_t count,
			     struct error *error)
{
	const struct tensor *zero_points = node_input(node, 2 + operand);

	TRY(check_type(node, 2 + operand, node->inputs[operand]->dtype, error));
	if (!zero_points || shape_elements(&zero_points->shape) == 1 ||
	    !shape_is_known(&zero_points->shape))
		return 0;
	return check_shape(node, 2 + operand, SHAPE_OF(count), error);
}

int infer_conv_integer(struct node *node, struct error *error)
{
	struct shape shape;

	TRY(convolved_shape(node, &shape, error));
	TRY(check_zero_points(node, 0, 1, error));
	TRY(check_zero_points(node, 1, last_dim(&shape), error));
	return infer_output(node, 0, DTYPE_INT32, &shape);
}

int infer_pool(struct node *node, struct error *error)
{
	struct shape shape;

	TRY(window_shape(node, &shape, error));
	if (node->op == OP_MAX_POOL)
		infer_output(node, 1, DTYPE_INT64, &shape);
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

int infer_global_pool(struct node *node, struct error *error)
{
	struct shape shape = node->inputs[0]->shape;

	TRY(check_least_rank(node, 0, 2, error));
	for (int axis = 1; axis < shape.rank - 1; axis++) {
		if (shape.dims[axis] == 0)
			return node_invalid(node, error, "its input is empty");
		shape.dims[axis] = 1;
	}
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

static int check_depths(const struct node *node, int64_t a, int64_t b, struct error *error)
{
	if (!dim_merge(&a, b))
		return node_invalid(node, error, "shapes %s and %s cannot be multiplied",
				    shape_format(&node->inputs[0]->shape).text,
				    shape_format(&node->inputs[1]->shape).text);
	return 0;
}

int infer_gemm(struct node *node, struct error *error)
{
	bool flip_a = attr_int(node, "transA", 0), flip_b = attr_int(node, "transB", 0);
	struct shape a = shape_unknown(2), b = shape_unknown(2), shape;

	TRY(check_same_types(node, 1, 2, error));
	TRY(check_shape(node, 0, &a, error));
	TRY(check_shape(node, 1, &b, error));
	TRY(check_depths(node, a.dims[!flip_a], b.dims[flip_b], error));
	shape = *SHAPE_OF(a.dims[flip_a], b.dims[!flip_b]);
	TRY(check_broadcasts_to(node, 2, &shape, error));
	return infer_output(node, 0, node->inputs[0]->dtype, &shape);
}

static int infer_product(struct node *node, enum dtype dtype, struct error *error)
{
	const struct shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
	struct shape shape = *a, batch = *b;

	TRY(check_least_rank(node, 0, 1, error));
	TRY(check_least_rank(node, 1, 1, error));
	if (a->rank < 0 || b->rank < 0)
		return infer_unknown_output(node, 0, dtype, UNKNOWN);
	shape.rank = (int)max64(a->rank - 2, 0);
	batch.rank = (int)max64(b->rank - 2, 0);
	TRY(check_depths(node, a->dims[a->rank - 1], b->dims[batch.rank], error));
	TRY(broadcast_shapes(node, &shape, &batch, error));
	if (a->rank > 1)
		shape.dims[shape.rank++] = a->dims[a->rank - 2];
	if (b->rank > 1)
		shape.dims[shape.rank++] = b->dims[b->rank - 1];
	return infer_output(node, 0, dtype, &shape);
}

int infer_matmul(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, 1, error));
	return infer_product(node, node->inputs[0]->dtype, error);
}

int infer_matmul_integer(struct node *node, struct error *error)
{
	const struct shape *a = &node->inputs[0]->shape;

	TRY(check_zero_points(node, 0, a->rank > 1 ? a->dims[a->rank - 2] : UNKNOWN, error));
	TRY(check_zero_points(node, 1, last_dim(&node->inputs[1]->shape), error));
	return infer_product(node, DTYPE_INT32, error);
}

/* Every input but the first has one value for each channel. */
static int infer_per_channel(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, node->input_count - 1, error));
	for (int i = 1; i < node->input_count; i++)
		TRY(check_shape(node, i, SHAPE_OF(last_dim(&node->inputs[0]->shape)), error));
	return infer_same(node, error);
}

int infer_batch_normalization(struct node *node, struct error *error)
{
	TRY(check_least_rank(node, 0, 1, error));
	return infer_per_channel(node, error);
}

int infer_group_normalization(struct node *node, struct error *error)
{
	int64_t groups = attr_int(node, "num_groups", 0),
		channels = last_dim(&node->inputs[0]->shape);

	TRY(check_least_rank(node, 0, 2, error));
	if (node->op == OP_GROUP_NORMALIZATION &&
	    (groups < 1 || (channels > 0 && channels % groups)))
		return node_invalid(node, error,
				    "%" PRId64 " channels do not form %" PRId64 " groups", channels,
				    groups);
	return infer_per_channel(node, error);
}

int infer_rms_normalization(struct node *node, struct error *error)
{
	TRY(check_same_types(node, 1, 2, error));
	TRY(check_broadcasts_to(node, 1, &node->inputs[0]->shape, error));
	TRY(check_broadcasts_to(node, 2, &node->inputs[0]->shape, error));
	return infer_softmax(node, error);
}

int infer_layer_normalization(struct node *node, struct error *error)
{
	struct shape statistics = node->inputs[0]->shape;

	TRY(infer_rms_normalization(node, error));
	if (statistics.rank >= 0)
		for (int axis = node_axis(node, -1); axis < statistics.rank; axis++)
			statistics.dims[axis] = 1;
	infer_output(node, 1, DTYPE_FLOAT32, &statistics);
	return infer_output(node, 2, DTYPE_FLOAT32, &statistics);
}

int infer_lrn(struct node *node, struct error *error)
{
	if (attr_int(node, "size", 0) < 1)
		return node_invalid(node, error, "size must be positive");
	TRY(check_least_rank(node, 0, 2, error));
	return infer_same(node, error);
}

int infer_lp_normalization(struct node *node, struct error *error)
{
	if (attr_int(node, "p", 2) != 1 && attr_int(node, "p", 2) != 2)
		return node_invalid(node, error, "p must be 1 or 2");
	return infer_softmax(node, error);
}

static int infer_recurrent(struct node *node, int gates, int states, struct error *error)
{
	static const char *const names[] = { "forward", "reverse", "bidirectional", NULL };
	bool batch_first = attr_int(node, "layout", 0);
	int64_t hidden = attr_int(node, "hidden_size", UNKNOWN), steps, batch;
	struct shape input = shape_unknown(3), recurrence = *SHAPE_OF(UNKNOWN, UNKNOWN, hidden),
		     state;
	enum dtype dtype = node->inputs[0]->dtype;
	int direction, directions;

	TRY(check_choice(node, "direction", names, &direction, error));
	TRY(check_same_types(node, 1, 3, error));
	TRY(check_type(node, 4, DTYPE_INT32, error));
	TRY(check_same_types(node, 5, 7, error));
	TRY(check_shape(node, 0, &input, error));
	TRY(check_shape(node, 2, &recurrence, error));
	directions = direction == 2 ? 2 : 1;
	hidden = max64(recurrence.dims[2], UNKNOWN);
	steps = input.dims[batch_first];
	batch = input.dims[!batch_first];
	state = batch_first ? *SHAPE_OF(batch, directions, hidden)
			    : *SHAPE_OF(directions, batch, hidden);
	TRY(check_shape(node, 1, SHAPE_OF(directions, dim_multiply(gates, hidden), input.dims[2]),
			error));
	TRY(check_shape(node, 2, SHAPE_OF(directions, dim_multiply(gates, hidden), hidden), error));
	TRY(check_shape(node, 3, SHAPE_OF(directions, dim_multiply(2 * gates, hidden)), error));
	TRY(check_shape(node, 4, SHAPE_OF(batch), error));
	TRY(check_shape(node, 7, SHAPE_OF(directions, dim_multiply(3, hidden)), error));
	for (int i = 0; i < states; i++) {
		TRY(check_shape(node, 5 + i, &state, error));
		infer_output(node, 1 + i, dtype, &state);
	}
	return infer_output(node, 0, dtype,
			    batch_first ? SHAPE_OF(batch, steps, directions, hidden)
					: SHAPE_OF(steps, directions, batch, hidden));
}

int infer_lstm(struct node *node, struct error *error)
{
	return infer_recurrent(node, 4, 2, error);
}

int infer_gru(struct node *node, struct error *error)
{
	return infer_recurrent(node, 3, 1, error);
}

int infer_rnn(struct node *node, struct error *error)
{
	return infer_recurrent(node, 1, 1, error);
}
