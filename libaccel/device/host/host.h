/* SPDX-License-Identifier: MIT */
/*
 * What the back ends without a board share. Their buffers are the process's own memory, and their
 * jobs run on the thread that waits for them, since a thread of their own would only compete with
 * it. Such a back end is thus no more than a machine that runs one job.
 */
#ifndef LIBACCEL_DEVICE_HOST_HOST_H
#define LIBACCEL_DEVICE_HOST_HOST_H

#include "libaccel/device/device.h"
#include "libaccel/device/host/job.h"

/* Puts the bases so far apart that no offset reaches the next. */
#define WIDE_BASE_SHIFT 52

/* Each queue has a machine. The `context` is that of host_device_open(). */
struct machine_ops {
	const char *name;
	int base_shift; /* base n is at address (n + 1) << base_shift */
	/* NULL if memory runs out. */
	void *(*create)(const void *context, const struct odpu_config *config,
			struct thread_pool *pool);
	void (*destroy)(const void *context, void *machine);
	struct sim_result (*run)(const void *context, void *machine, const struct sim_job *job);
};

int host_device_open(const struct machine_ops *machine, const void *context,
		     const struct odpu_config *config, struct device **device, struct error *error);

#endif
