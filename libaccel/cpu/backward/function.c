// SPDX-License-Identifier: MIT
/* FunctionGradient. */
#include "libaccel/cpu/tuned/tuned.h"
#include "libaccel/kernels/backward/backward.h"

struct slope_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
};

static int prepare_slope(struct cpu_task *task, struct error *error)
{
	struct node forward = *task->node;

	TRY(task_begin_float(task, sizeof(struct f32_activation), error));
	forward.op = op_by_name(attr_string(task->node, "function"));
	forward.inputs++;
	forward.input_count--;
	if (!activation_of(&forward, task->state))
		return node_fail(task->node, error, STATUS_INTERNAL, "its function has no kernel");
	return 0;
}

static void run_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct slope_job *job = context;
	const float *dy = job->call->inputs[0], *at = job->call->inputs[1];

	(void)worker;
	backward_kernels(job->task->simd)
		->slope(job->task->state, at + begin, dy + begin,
			(float *)job->call->outputs[0] + begin, end - begin);
}

static int run_slope(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const int64_t count = shape_elements(&task->node->inputs[0]->shape);

	(void)error;
	parallel_shares(task, call, count, count, run_range, &(struct slope_job){ task, call });
	return 0;
}

const struct cpu_op cpu_function_gradient = { .prepare = prepare_slope,
					      .run = run_slope,
					      .aliasing = CPU_IN_PLACE };
