// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/tuned.h"

/* Handing work to a spinning thread costs about as much as moving this many floats. */
#define WORK_PER_THREAD 8192

struct shares {
	share_fn function;
	const void *context;
	int64_t count, workers;
};

/* Fixed shares keep a part of the image in the same core's cache from layer to layer. */
static void run_share(void *argument, size_t index)
{
	const struct shares *shares = argument;
	int64_t worker = (int64_t)index;

	shares->function(shares->context, (int)worker, shares->count * worker / shares->workers,
			 shares->count * (worker + 1) / shares->workers);
}

void parallel_shares(const struct cpu_task *task, const struct cpu_call *call, int64_t count,
		     int64_t work, share_fn function, const void *context)
{
	struct shares shares = { function, context, count,
				 min64(min64(task->threads, count), work / WORK_PER_THREAD) };

	if (call->pool && shares.workers > 1)
		pthreadpool_parallelize_1d(call->pool, run_share, &shares, (size_t)shares.workers,
					   0);
	else if (count)
		function(context, 0, 0, count);
}

int task_begin_float(struct cpu_task *task, size_t state_bytes, struct error *error)
{
	TRY(prepare_float32(task, error));
	return task_create_state(task, state_bytes) ? 0 : fail_no_memory(error);
}

size_t scratch_reserve(struct cpu_task *task, int64_t floats)
{
	const size_t limit = SIZE_MAX / 4, place = task->scratch_bytes;

	if (place >= limit || (uint64_t)floats >= (limit - place) / sizeof(float))
		task->scratch_bytes = limit;
	else
		task->scratch_bytes +=
			(size_t)round_up(floats * (int64_t)sizeof(float), BLOB_ALIGN);
	return place;
}
