// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/tuned.h"

/* Handing work to a spinning thread costs about as much as moving this many floats. */
#define WORK_PER_THREAD 8192

void parallel_shares(const struct cpu_task *task, const struct cpu_call *call, int64_t count,
		     int64_t work, share_fn function, const void *context)
{
	thread_pool_share(call->pool, min64(task->threads, work / WORK_PER_THREAD), count, function,
			  context);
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
