// SPDX-License-Identifier: MIT
/*
 * LSTM, GRU and RNN. A fixed number of steps is written out. Of the others, the device can still
 * take the product of the inputs, which no step waits for.
 */
#include <math.h>
#include <string.h>

#include "compiler/passes/respell/rules.h"

#define MAX_STEPS 256
/* Each step has scales of its own, and so its own copy of the weights. */
#define MAX_COPIED_WEIGHTS ((int64_t)64 << 20)

enum {
	INPUT_WEIGHTS = 1,
	STATE_WEIGHTS,
	BIASES,
	LENGTHS,
	FIRST_HIDDEN,
	FIRST_CELL,
	PEEPHOLES
};

/* Neighbouring gates with one activation. */
struct gates {
	struct tensor *from_input;     /* for all steps at once */
	struct tensor *weights, *bias; /* for the state */
};

/* The states are 1 x batch x size, or NULL for zeroes. */
struct direction {
	struct builder b;
	const struct node *node;
	int64_t index, size, step;
	struct gates sigmoids, candidate;
	struct tensor *hidden, *cell;
};

static struct tensor *own_part(const struct direction *run, struct tensor *both)
{
	return build_slice(&run->b, both, 0, run->index, run->index + 1);
}

static struct tensor *gate_rows(const struct direction *run, int input, int first, int end)
{
	struct tensor *all = node_input(run->node, input);

	if (!all)
		return NULL;
	all = build_slice(&run->b, own_part(run, all), 1, first * run->size, end * run->size);
	all = build(&run->b, OP_SQUEEZE, all, build_ints(&run->b, INTS(0)));
	return input == BIASES ? all : build_transpose(&run->b, all, (const int[]){ 1, 0 }, 2);
}

static struct gates prepare_gates(const struct direction *run, int first, int end, int count)
{
	struct tensor *product = build(&run->b, OP_MATMUL, run->node->inputs[0],
				       gate_rows(run, INPUT_WEIGHTS, first, end));

	return (struct gates){ build_sum(&run->b, product, gate_rows(run, BIASES, first, end)),
			       gate_rows(run, STATE_WEIGHTS, first, end),
			       gate_rows(run, BIASES, count + first, count + end) };
}

static struct tensor *from_state(const struct direction *run, const struct gates *gates,
				 struct tensor *state)
{
	return build_sum(&run->b, state ? build(&run->b, OP_MATMUL, state, gates->weights) : NULL,
			 gates->bias);
}

static struct tensor *activate(const struct direction *run, const struct gates *gates, enum op op,
			       struct tensor *recurrent)
{
	struct tensor *now = build_slice(&run->b, gates->from_input, 0, run->step, run->step + 1);

	return build(&run->b, op, build_sum(&run->b, recurrent, now));
}

/* `x`, which may be NULL, times one of the sigmoid gates. */
static struct tensor *gated(const struct direction *run, struct tensor *gates, int index,
			    struct tensor *x)
{
	if (!x)
		return NULL;
	return build(&run->b, OP_MUL,
		     build_slice(&run->b, gates, 2, index * run->size, (index + 1) * run->size), x);
}

static void advance(struct direction *run)
{
	const struct gates *last = &run->candidate;
	const struct builder *b = &run->b;
	struct tensor *hidden = run->hidden, *gates = NULL, *fresh;

	if (run->node->op != OP_RNN)
		gates = activate(run, &run->sigmoids, OP_SIGMOID,
				 from_state(run, &run->sigmoids, hidden));
	if (run->node->op != OP_GRU)
		fresh = from_state(run, last, hidden);
	else if (attr_int(run->node, "linear_before_reset"))
		fresh = gated(run, gates, 1, from_state(run, last, hidden));
	else
		fresh = from_state(run, last, gated(run, gates, 1, hidden));
	fresh = activate(run, last, OP_TANH, fresh);
	if (run->node->op == OP_LSTM) {
		run->cell =
			build_sum(b, gated(run, gates, 0, fresh), gated(run, gates, 2, run->cell));
		fresh = gated(run, gates, 1, build(b, OP_TANH, run->cell));
	} else if (run->node->op == OP_GRU) {
		hidden = hidden ? build(b, OP_SUB, hidden, fresh) : build(b, OP_NEG, fresh);
		fresh = build_sum(b, gated(run, gates, 0, hidden), fresh);
	}
	run->hidden = fresh;
}

static struct tensor *first_state(const struct direction *run, int input)
{
	struct tensor *both = node_input(run->node, input);

	return both && !only_repeats(both, 0) ? own_part(run, both) : NULL;
}

/* The hidden states of all steps, as steps x 1 x batch x size. */
static struct tensor *unroll(struct direction *run, int steps, bool backwards)
{
	int gates = run->node->op == OP_LSTM ? 4 : run->node->op == OP_GRU ? 3 : 1;
	struct tensor *states[MAX_STEPS];

	if (gates > 1)
		run->sigmoids = prepare_gates(run, 0, gates - 1, gates);
	run->candidate = prepare_gates(run, gates - 1, gates, gates);
	run->hidden = first_state(run, FIRST_HIDDEN);
	run->cell = first_state(run, FIRST_CELL);
	for (int i = 0; i < steps; i++) {
		run->step = backwards ? steps - 1 - i : i;
		advance(run);
		states[run->step] = run->hidden;
	}
	return build(&run->b, OP_UNSQUEEZE, build_joined(&run->b, 0, states, steps),
		     build_ints(&run->b, INTS(1)));
}

static bool is_plain(const struct node *node, int64_t steps)
{
	const char *activations = attr_string(node, "activations");

	for (int i = STATE_WEIGHTS; i <= BIASES; i++)
		if (node_input(node, i) && !is_float_constant(node->inputs[i]))
			return false;
	return strstr(op_attr(node->op, "activations")->string, activations) ==
		       op_attr(node->op, "activations")->string &&
	       !attr_int(node, "layout") && isinf(attr_float(node, "clip")) &&
	       !attr_int_or(node, "input_forget", 0) && !node_input(node, PEEPHOLES) &&
	       (!node_input(node, LENGTHS) || only_repeats(node->inputs[LENGTHS], (double)steps));
}

static bool has_input_weights(const struct node *node)
{
	return (node->op == OP_LSTM || node->op == OP_GRU || node->op == OP_RNN) &&
	       node->inputs[0]->shape.rank == 3 && node->inputs[INPUT_WEIGHTS] &&
	       is_float_constant(node->inputs[INPUT_WEIGHTS]);
}

bool unroll_recurrence(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct tensor *results[3][2];
	const struct shape *weights;
	int64_t steps;

	if (!has_input_weights(node))
		return false;
	steps = node->inputs[0]->shape.dims[0];
	weights = &node->inputs[STATE_WEIGHTS]->shape;
	if (steps < 1 || steps > MAX_STEPS || !is_plain(node, steps) ||
	    shape_elements(weights) < 1 || shape_elements(weights) > MAX_COPIED_WEIGHTS / steps)
		return false;
	for (int i = 0; i < weights->dims[0]; i++) {
		struct direction run = {
			.b = b, .node = node, .index = i, .size = weights->dims[2]
		};

		results[0][i] =
			unroll(&run, (int)steps, i || attr_equals(node, "direction", "reverse"));
		results[1][i] = run.hidden;
		results[2][i] = run.cell;
	}
	for (int i = 0; i < min64(node->output_count, node->op == OP_LSTM ? 3 : 2); i++)
		build_into(&b, build_joined(&b, !i, results[i], (int)weights->dims[0]),
			   node->outputs[i]);
	graph_remove_node(pass->graph, node);
	return true;
}

bool multiply_before_recurrence(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct tensor *rows;

	if (!has_input_weights(node))
		return false;
	rows = build_with(&b, OP_FLATTEN, "axis", 2, node->inputs[INPUT_WEIGHTS]);
	node_set_input(node, 0,
		       build(&b, OP_MATMUL, node->inputs[0],
			     build_transpose(&b, rows, (const int[]){ 1, 0 }, 2)));
	node_set_input(node, INPUT_WEIGHTS, NULL);
	return true;
}
