/* SPDX-License-Identifier: MIT */
/*
 * The one interface to a device: buffers, and queues of submissions with a fence each. A device
 * knows jobs and bytes, never a graph. Any thread may call these, each on a queue of its own.
 */
#ifndef LIBACCEL_DEVICE_DEVICE_H
#define LIBACCEL_DEVICE_DEVICE_H

#include "compiler/base/clock.h"
#include "compiler/base/error.h"
#include "compiler/base/threads.h"
#include "compiler/isa/job.h"
#include "uapi/odpu_isa.h"

#define DEVICE_NAME_BYTES 64
#define DEVICE_QUEUE_DEPTH 8

/* A back end embeds the device, the buffer and the queue in structs of its own. */
struct device {
	const struct device_ops *ops;
	const struct odpu_config *config;
	char name[DEVICE_NAME_BYTES];
	bool wants_whole_steps; /* it takes streams too, but they are slower */
};

struct device_buffer {
	struct device *device;
	uint8_t *data; /* the CPU's view, of an allocated buffer */
	size_t bytes;
};

/* Of the arena. It starts on a cache line, and shares none with another. */
struct device_range {
	size_t offset, bytes;
};

/* Jobs that run in order. What this points to must last for as long as it is in flight. */
struct device_submission {
	struct device_buffer *bases[ODPU_BASE_COUNT]; /* the jobs lie in bases[BASE_PROGRAM] */
	size_t offsets[ODPU_BASE_COUNT];	      /* of each base within its buffer */
	const struct program_job *jobs;
	int job_count;
	bool whole_steps; /* the jobs are of those, and not of instructions */
	/* What the CPU has written since the last submission, and what it reads of this one. */
	const struct device_range *inputs, *outputs;
	int input_count, output_count;
};

/* Stands for a submission and all before it on its queue. A zeroed one stands for none. */
struct device_fence {
	uint64_t sequence;
};

/* Submissions run in order, whether or not the earlier ones succeed. */
struct device_queue {
	struct device *device;
	uint64_t submitted, retired;
	int oldest; /* the slot of the next to retire */
	struct device_submission slots[DEVICE_QUEUE_DEPTH];
};

/* Accepts NULL. Its buffers and queues go first. */
void device_close(struct device *device);

/* Zeroed memory that the device and the CPU may both write. */
int device_allocate(struct device *device, size_t bytes, struct device_buffer **buffer,
		    struct error *error);
/* A read-only buffer with these contents, which outlive it and so need not be copied. */
int device_upload(struct device *device, const void *data, size_t bytes,
		  struct device_buffer **buffer, struct error *error);
/* A read-only buffer of a dma-buf, whose descriptor may then be closed. */
int device_import(struct device *device, int dmabuf_fd, struct device_buffer **buffer,
		  struct error *error);
/* Whether importing a dma-buf costs less while an earlier import of it is held. */
bool device_reuses_imports(const struct device *device);
/* Accepts NULL. */
void device_release(struct device_buffer *buffer);

/* A back end that computes on the CPU does so on the pool, which may be NULL. */
int device_queue_create(struct device *device, struct thread_pool *pool,
			struct device_queue **queue, struct error *error);
/* Accepts NULL. It abandons what is in flight, whose buffers may then be released. */
void device_queue_destroy(struct device_queue *queue);

/*
 * Hands the inputs to the device and queues the jobs, without waiting for them. Up to
 * DEVICE_QUEUE_DEPTH submissions may be in flight. A failure queues nothing.
 */
int device_submit(struct device_queue *queue, const struct device_submission *submission,
		  struct device_fence *fence, struct error *error);
/*
 * Retires the submissions up to the fence, in order, and hands their outputs to the CPU. It stops
 * after one that has failed, or with STATUS_TIMEOUT at the deadline. The rest stay in flight.
 */
int device_wait(struct device_queue *queue, struct device_fence fence, int64_t deadline,
		struct error *error);

static inline bool device_has_retired(const struct device_queue *queue, struct device_fence fence)
{
	return queue->retired >= fence.sequence;
}

#endif
