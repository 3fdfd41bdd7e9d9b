// SPDX-License-Identifier: MIT
/* NegativeLogLikelihoodLoss, and its gradient. */
#include <string.h>

#include "libaccel/cpu/task.h"

#define IGNORED (-1)

struct loss {
	const struct node *node;
	const struct cpu_call *call;
	struct axis_split split;
	enum dtype dtype;
	int64_t count, ignored;
	bool ignores, reduces;
	double divisor;
};

/* The place of the labelled score, and its weight. */
struct pick {
	int64_t place;
	double weight;
};

static int64_t label_of(const struct loss *loss, int64_t index)
{
	return element_as_int(loss->node->inputs[1]->dtype, loss->call->inputs[1], index);
}

static struct pick pick(const struct loss *loss, int64_t index)
{
	const int64_t label = label_of(loss, index);

	if (loss->ignores && label == loss->ignored)
		return (struct pick){ IGNORED, 0 };
	return (struct pick){ line_start(&loss->split, index) + label * loss->split.inner,
			      node_input(loss->node, 2)
				      ? element_as_double(loss->dtype, loss->call->inputs[2], label)
				      : 1 };
}

static int start_loss(const struct node *node, const struct cpu_call *call, struct loss *loss,
		      struct error *error)
{
	double weights = 0;

	*loss = (struct loss){ .node = node,
			       .call = call,
			       .split = split_at_axis(&node->inputs[0]->shape, 1),
			       .dtype = node->inputs[0]->dtype,
			       .count = shape_elements(&node->inputs[1]->shape),
			       .ignored = attr_int(node, "ignore_index"),
			       .ignores = attr_find(node, "ignore_index"),
			       .reduces = !attr_equals(node, "reduction", "none") };
	for (int64_t i = 0; i < loss->count; i++) {
		const int64_t label = label_of(loss, i);

		if ((label < 0 || label >= loss->split.size) &&
		    !(loss->ignores && label == loss->ignored))
			return node_fail(node, error, STATUS_INVALID_ARGUMENT,
					 "label %" PRId64 " is not one of the %" PRId64 " classes",
					 label, loss->split.size);
		weights += pick(loss, i).weight;
	}
	loss->divisor = attr_equals(node, "reduction", "mean") ? weights : 1;
	return 0;
}

static int run_loss(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	struct loss loss;
	double total = 0;

	TRY(start_loss(task->node, call, &loss, error));
	for (int64_t i = 0; i < loss.count; i++) {
		const struct pick own = pick(&loss, i);
		double term = 0;

		if (own.place != IGNORED)
			term = -own.weight *
			       element_as_double(loss.dtype, call->inputs[0], own.place);
		if (!loss.reduces)
			element_set(loss.dtype, call->outputs[0], i, term);
		total += term;
	}
	if (loss.reduces)
		element_set(loss.dtype, call->outputs[0], 0, total / loss.divisor);
	return 0;
}

static int run_loss_gradient(const struct cpu_task *task, const struct cpu_call *call,
			     struct error *error)
{
	struct loss loss;

	TRY(start_loss(task->node, call, &loss, error));
	memset(call->outputs[0], 0, tensor_bytes(task->node->outputs[0]));
	for (int64_t i = 0; i < loss.count; i++) {
		const double dy =
			element_as_double(loss.dtype, call->inputs[3], loss.reduces ? 0 : i);
		const struct pick own = pick(&loss, i);

		if (own.place != IGNORED)
			element_set(loss.dtype, call->outputs[0], own.place,
				    -dy * own.weight / loss.divisor);
	}
	return 0;
}

const struct cpu_op cpu_likelihood_loss = { .run = run_loss };
const struct cpu_op cpu_likelihood_loss_gradient = { .run = run_loss_gradient };
