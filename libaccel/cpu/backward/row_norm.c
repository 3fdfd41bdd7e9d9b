// SPDX-License-Identifier: MIT
/* RowNormGradient. */
#include "libaccel/cpu/tuned/tuned.h"
#include "libaccel/kernels/backward/backward.h"

struct row_job {
	const struct backward_kernels *kernels;
	const struct cpu_call *call;
	int64_t width;
	float epsilon;
	bool centred;
};

static void run_rows(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct row_job *job = context;
	const float *dy = job->call->inputs[0], *x = job->call->inputs[1];

	(void)worker;
	for (int64_t at = begin * job->width; at < end * job->width; at += job->width)
		job->kernels->normalise(x + at, dy + at, (float *)job->call->outputs[0] + at,
					job->width, job->epsilon, job->centred);
}

static int run_row_norm(const struct cpu_task *task, const struct cpu_call *call,
			struct error *error)
{
	const struct node *node = task->node;
	const struct shape *shape = &node->inputs[0]->shape;
	const struct row_job job = { backward_kernels(task->simd), call,
				     shape_product(shape, node_axis(node), shape->rank),
				     attr_float(node, "epsilon"), attr_int(node, "centred") };

	(void)error;
	parallel_shares(task, call, shape_elements(shape) / job.width, 2 * shape_elements(shape),
			run_rows, &job);
	return 0;
}

const struct cpu_op cpu_row_norm_gradient = { .prepare = prepare_float32,
					      .run = run_row_norm,
					      .aliasing = CPU_IN_PLACE };
