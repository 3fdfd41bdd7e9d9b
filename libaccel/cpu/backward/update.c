// SPDX-License-Identifier: MIT
/* Momentum, Adagrad and Adam. */
#include "libaccel/cpu/tuned/tuned.h"
#include "libaccel/kernels/backward/backward.h"

struct update_job {
	const struct backward_kernels *kernels;
	struct f32_update update;
};

static int prepare_update(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const enum dtype dtype = node->inputs[UPDATE_TENSOR]->dtype;
	struct f32_update *update = task_create_state(task, sizeof(*update));

	if (dtype != DTYPE_FLOAT32)
		return refuse_type(node, dtype, error);
	if (!update)
		return fail_no_memory(error);
	*update = (struct f32_update){ .alpha = attr_float(node, "alpha"),
				       .beta = attr_float(node, "beta"),
				       .epsilon = attr_float(node, "epsilon"),
				       .norm = attr_float(node, "norm_coefficient"),
				       .norm_post = attr_float(node, "norm_coefficient_post") };
	if (node->op == OP_MOMENTUM)
		update->optimiser =
			attr_equals(node, "mode", "nesterov") ? F32_NESTEROV : F32_MOMENTUM;
	else
		update->optimiser = node->op == OP_ADAM ? F32_ADAM : F32_ADAGRAD;
	return 0;
}

static void run_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct update_job *job = context;

	(void)worker;
	job->kernels->update(&job->update, begin, end);
}

static int run_update(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct node *node = task->node;
	const int64_t count = shape_elements(&node->outputs[0]->shape);
	const double steps = call_scalar(task, call, UPDATE_COUNT, 0);
	struct update_job job = { backward_kernels(task->simd),
				  *(const struct f32_update *)task->state };
	struct f32_update *update = &job.update;
	double rate = call_scalar(task, call, UPDATE_RATE, 0);

	(void)error;
	if (node->op == OP_ADAGRAD)
		rate /= 1 + steps * attr_float(node, "decay_factor");
	else if (node->op == OP_ADAM && steps > 0)
		rate *= sqrt(1 - pow(update->beta, steps)) / (1 - pow(update->alpha, steps));
	else if (node->op == OP_MOMENTUM && steps <= 0)
		update->beta = 1;
	update->rate = (float)rate;
	update->x = call->inputs[UPDATE_TENSOR];
	update->gradient = call->inputs[UPDATE_GRADIENT];
	update->new_x = call->outputs[0];
	for (int i = 0; i < node->output_count - 1; i++) {
		update->states[i] = call->inputs[UPDATE_STATES + i];
		update->new_states[i] = call->outputs[1 + i];
	}
	parallel_shares(task, call, count, 2 * count, run_range, &job);
	return 0;
}

const struct cpu_op cpu_update = { .prepare = prepare_update, .run = run_update };
