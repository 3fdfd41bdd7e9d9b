// SPDX-License-Identifier: MIT
#include "libaccel/cpu/backward/parts.h"

#define ENOUGH_ITEMS 8

struct join_job {
	const struct backward_kernels *kernels;
	const struct parts *parts;
	const struct cpu_call *call;
};

struct parts parts_plan(struct cpu_task *task, int64_t items, int64_t most, int64_t floats)
{
	struct parts parts = { .count = 1, .floats = floats };

	while (parts.count * items < ENOUGH_ITEMS && 2 * parts.count <= most)
		parts.count *= 2;
	parts.scratch = scratch_reserve(task, (parts.count - 1) * floats);
	return parts;
}

float *parts_at(const struct parts *parts, const struct cpu_call *call, int64_t part)
{
	return part ? scratch_at(call, parts->scratch) + (part - 1) * parts->floats
		    : call->outputs[0];
}

static void join_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct join_job *job = context;
	const struct f32_walk walk = { 1, job->parts->count - 1, .input_step = job->parts->floats };

	(void)worker;
	job->kernels->column_sums(parts_at(job->parts, job->call, 1) + begin, NULL, &walk,
				  end - begin, parts_at(job->parts, job->call, 0) + begin);
}

void parts_join(const struct parts *parts, const struct cpu_task *task, const struct cpu_call *call)
{
	if (parts->count > 1)
		parallel_shares(task, call, parts->floats, parts->count * parts->floats, join_range,
				&(struct join_job){ backward_kernels(task->simd), parts, call });
}
