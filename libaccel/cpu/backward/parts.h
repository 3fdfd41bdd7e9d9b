/* SPDX-License-Identifier: MIT */
/*
 * A long sum is cut into parts that threads can share. The shapes alone say how many, so that the
 * result does not depend on the thread count.
 */
#ifndef LIBACCEL_CPU_BACKWARD_PARTS_H
#define LIBACCEL_CPU_BACKWARD_PARTS_H

#include "libaccel/cpu/tuned/tuned.h"
#include "libaccel/kernels/backward/backward.h"

struct parts {
	int64_t count, floats; /* of each */
	size_t scratch;
};

/* At most `most`, and no more than it takes to have enough of `items` each. */
struct parts parts_plan(struct cpu_task *task, int64_t items, int64_t most, int64_t floats);
/* Where a part of output 0 is to be written. */
float *parts_at(const struct parts *parts, const struct cpu_call *call, int64_t part);
void parts_join(const struct parts *parts, const struct cpu_task *task,
		const struct cpu_call *call);

#endif
