/* SPDX-License-Identifier: MIT */
/* What the software device, the reference and the RTL all take and give. */
#ifndef LIBACCEL_DEVICE_HOST_JOB_H
#define LIBACCEL_DEVICE_HOST_JOB_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <time.h>

#include "compiler/base/clock.h"
#include "uapi/odpu_isa.h"

/* The device's view of memory. Several threads may call map() at once. */
struct sim_bus {
	/*
	 * The host memory at a device address, or NULL for a page fault. Sets `bytes` to how many
	 * follow it without a break: at least 1. The memory stays put until the job ends.
	 */
	uint8_t *(*map)(void *context, uint64_t address, bool write, size_t *bytes);
	void *context;
};

struct sim_job {
	struct sim_bus bus;
	uint64_t stream;
	uint32_t stream_bytes;
	bool whole_steps; /* for the software device alone, which takes them on trust */
	uint64_t bases[ODPU_BASE_COUNT];
	const atomic_bool *stop; /* optional; once it is set, the job soon ends as stopped */
	int64_t deadline; /* optional; the same, once CLOCK_MONOTONIC has these nanoseconds */
};

struct sim_result {
	enum odpu_fault fault;
	uint32_t offset;  /* of the instruction at fault */
	uint64_t address; /* of a page fault; for a hazard, the offset of the other instruction */
};

/*
 * Fetches, decodes and checks the instruction at result->offset, and returns its length. Returns
 * 0 at the end of the stream, or with the fault set.
 */
size_t sim_job_fetch(const struct sim_job *job, const struct odpu_config *config,
		     struct odpu_insn *insn, struct sim_result *result);
/* Copies from or to device memory. Returns false, with the fault set, if part is not mapped. */
bool sim_job_copy(const struct sim_job *job, uint64_t address, uint8_t *chip, size_t bytes,
		  bool write, struct sim_result *result);

/* The coarse clock lags by a tick at most, and is cheap enough to ask for every tile. */
static inline bool sim_job_is_late(const struct sim_job *job)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
	return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec >= job->deadline;
}

static inline bool sim_job_must_stop(const struct sim_job *job)
{
	return (job->stop && atomic_load_explicit(job->stop, memory_order_relaxed)) ||
	       (job->deadline && sim_job_is_late(job));
}

/* The same, but sets the fault if it returns true. */
bool sim_job_stopped(const struct sim_job *job, struct sim_result *result);

#endif
