/* SPDX-License-Identifier: MIT */
/* What all the frames of one run share: its threads, its limits and its hold on the device. */
#ifndef LIBACCEL_EXEC_RUN_H
#define LIBACCEL_EXEC_RUN_H

#include "compiler/base/threads.h"
#include "compiler/graph/evaluator.h"
#include "libaccel/device/device.h"
#include "libaccel/exec/crossing.h"

#define DEFAULT_MAX_TRIPS 1000000

/* When a step ran, on the clock of monotonic_ns(). */
struct step_time {
	int64_t start, end;
};

struct run_state {
	struct thread_pool *pool;
	int64_t deadline;
	atomic_bool cancelled;	    /* another thread may set it */
	const volatile int *cancel; /* optional: the application's own such flag */
	int64_t max_trips, trips;   /* of all its loops together */
	uint64_t random;
	bool greedy;
	struct crossings crossings;
	struct device_queue *queue;
	struct device_buffer *bases[BASE_USED];
	struct device_fence fence; /* of the last submission */
	/* Optional, and for the outermost plan: */
	struct direct_input *direct;
	observer_fn observer;
	void *user;
	struct step_time *times;
};

/* STATUS_TIMEOUT once the deadline has passed. */
int run_check_deadline(const struct run_state *run, struct error *error);
/* Waits, until the deadline, for all that has been submitted. */
int run_wait_for_device(struct run_state *run, struct error *error);
/* The same for what an earlier run left in flight, whose outcome is of no concern. */
int run_settle_device(struct run_state *run, struct error *error);

#endif
