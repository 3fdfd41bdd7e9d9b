// SPDX-License-Identifier: MIT
/* Any Einsum, as one nest of loops. Those that are matrix products become MatMul before this. */
#include <string.h>

#include "compiler/graph/geometry.h"
#include "libaccel/cpu/convert.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"

_Static_assert(EINSUM_LOOPS <= WALK_RANK && EINSUM_INPUTS < WALK_OPERANDS, "an Einsum is a walk");

static const struct tensor *operand(const struct node *node, int index)
{
	return index ? node->inputs[index - 1] : node->outputs[0];
}

static int prepare_einsum(struct cpu_task *task, struct error *error)
{
	struct walk *walk = task_create_state(task, sizeof(*walk));
	struct walk_axis loops[EINSUM_LOOPS] = { { 0 } };
	const struct node *node = task->node;
	struct einsum einsum;

	if (!walk)
		return fail_no_memory(error);
	TRY(einsum_resolve(node, &einsum, error));
	for (int i = 0; i <= node->input_count; i++) {
		struct tensor wide = { .dtype = DTYPE_FLOAT64, .shape = operand(node, i)->shape };
		int64_t steps[MAX_RANK];

		tensor_steps(&wide, wide.shape.rank, steps);
		for (int axis = 0; axis < wide.shape.rank; axis++)
			loops[einsum.loops[i][axis]].steps[i] += steps[axis];
		task->scratch_bytes += tensor_bytes(&wide);
	}
	for (int i = 0; i < einsum.count; i++) {
		loops[i].size = einsum.sizes[i];
		walk_add_axis(walk, loops[i]);
	}
	return 0;
}

static void accumulate_row(const void *context, const struct walk_row *row)
{
	const struct node *node = context;

	for (int64_t x = 0; x < row->count; x++) {
		double product = 1;

		for (int i = 1; i <= node->input_count; i++)
			product *= *(const double *)((char *)row->data[i] + x * row->steps[i]);
		*(double *)((char *)row->data[0] + x * row->steps[0]) += product;
	}
}

static int run_einsum(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct node *node = task->node;
	int64_t outputs = shape_elements(&node->outputs[0]->shape);
	void *data[WALK_OPERANDS] = { call->scratch };
	double *next = (double *)call->scratch + outputs;
	enum dtype dtype = node->outputs[0]->dtype;

	(void)error;
	memset(data[0], 0, outputs * sizeof(double));
	for (int i = 0; i < node->input_count; i++) {
		int64_t count = shape_elements(&node->inputs[i]->shape);

		convert(next, DTYPE_FLOAT64, call->inputs[i], dtype, count);
		data[1 + i] = next;
		next += count;
	}
	/* On one thread, because many steps add to the same element. */
	walk_run(task->state, data, accumulate_row, node, NULL);
	convert(call->outputs[0], dtype, data[0], DTYPE_FLOAT64, outputs);
	return 0;
}

const struct cpu_op cpu_einsum = { .prepare = prepare_einsum, .run = run_einsum };
