// SPDX-License-Identifier: MIT
/* MaxPoolGradient. Windows overlap, so threads share whole images. */
#include <string.h>

#include "libaccel/cpu/tuned/sweep.h"
#include "libaccel/kernels/backward/backward.h"

struct pool_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
};

static int prepare_max_pool(struct cpu_task *task, struct error *error)
{
	TRY(task_begin_float(task, sizeof(struct sweep), error));
	return sweep_resolve(task->node, task->state, error);
}

static void run_region(const void *context, const struct region *region)
{
	const struct pool_job *job = context;
	const struct sweep *sweep = job->task->state;
	const float *x = job->call->inputs[0], *y = job->call->inputs[1],
		    *dy = job->call->inputs[2];

	backward_kernels(job->task->simd)
		->max_pool(x + region->input, y + region->output, dy + region->output,
			   (float *)job->call->outputs[0] + region->input, &region->walk,
			   &region->taps, sweep->input_channels);
}

static void run_images(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct pool_job *job = context;
	const struct sweep *sweep = job->task->state;
	const int64_t floats = shape_elements(&job->task->node->inputs[0]->shape) / sweep->batch;
	const int64_t planes = sweep->axes[SWEEP_PLANES].output;

	(void)worker;
	for (int64_t image = begin; image < end; image++) {
		memset((float *)job->call->outputs[0] + image * floats, 0, floats * sizeof(float));
		for (int64_t plane = image * planes; plane < (image + 1) * planes; plane++) {
			const struct band band = sweep_band(sweep, 1, plane);

			sweep_regions(sweep, &band, run_region, job);
		}
	}
}

static int run_max_pool(const struct cpu_task *task, const struct cpu_call *call,
			struct error *error)
{
	const struct sweep *sweep = task->state;

	(void)error;
	parallel_shares(task, call, sweep->batch, shape_elements(&task->node->inputs[0]->shape),
			run_images, &(struct pool_job){ task, call });
	return 0;
}

const struct cpu_op cpu_max_pool_gradient = { .prepare = prepare_max_pool, .run = run_max_pool };
