// SPDX-License-Identifier: MIT
/* Recurrent layers. */
#include "compiler/graph/ops/family.h"

enum {
	RECURRENT_LENGTHS = 4,
	RECURRENT_STATES, /* the hidden state, then an LSTM's cell */
	RECURRENT_PEEPHOLES = 7
};

static int infer_recurrent(struct node *node, int gates, int states, struct error *error)
{
	static const char *const names[] = { "forward", "reverse", "bidirectional", NULL };
	bool batch_first = attr_int(node, "layout");
	int64_t hidden = attr_int(node, "hidden_size"), steps, batch;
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
	if (!node->inputs[1]) {
		input.dims[2] = dim_multiply((int64_t)directions * gates, hidden);
		TRY(check_shape(node, 0, &input, error));
	}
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

static int infer_lstm(struct node *node, struct error *error)
{
	return infer_recurrent(node, 4, 2, error);
}

static int infer_gru(struct node *node, struct error *error)
{
	return infer_recurrent(node, 3, 1, error);
}

static int infer_rnn(struct node *node, struct error *error)
{
	return infer_recurrent(node, 1, 1, error);
}

static void axes_recurrent(struct axis_map *map)
{
	bool batch_first = attr_int(map->node, "layout");
	int batch = batch_first ? 0 : map->output ? 1 : 2;

	if (map->input == RECURRENT_LENGTHS)
		axis_link(map, 0, batch, AXIS_APART);
	else if (!map->input ||
		 (map->input >= RECURRENT_STATES && map->input < RECURRENT_PEEPHOLES))
		axis_link(map, !batch_first, batch, AXIS_APART);
	if (!map->input && !map->output)
		axis_link(map, batch_first, batch_first, AXIS_MIXED);
}

/* Each step of each sequence meets every weight once. */
static int64_t recurrent_macs(const struct node *node)
{
	const struct shape *input = &node->inputs[0]->shape;

	return dim_multiply(input->rank == 3 ? shape_product(input, 0, 2) : UNKNOWN,
			    dim_add(node->inputs[1] ? shape_elements(&node->inputs[1]->shape) : 0,
				    shape_elements(&node->inputs[2]->shape)));
}

#include "compiler/graph/ops/recurrent.def"
