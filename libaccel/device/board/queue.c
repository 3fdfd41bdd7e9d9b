// SPDX-License-Identifier: MIT
/* A submission's jobs are all queued at once, each with a sync object that holds its outcome. */
#include <errno.h>
#include <stdlib.h>
#include <xf86drm.h>

#include "libaccel/device/board/board.h"

struct board_slot {
	VECTOR(uint32_t) syncobjs;
	int queued; /* jobs, which use the first sync objects */
};

struct board_queue {
	struct device_queue base;
	struct board_slot slots[DEVICE_QUEUE_DEPTH];
	struct drm_odpu_job_status last_job;
};

int board_create_queue(struct device *device, struct thread_pool *pool,
		       struct device_queue **result, struct error *error)
{
	struct board_queue *queue = calloc(1, sizeof(*queue));

	(void)pool;
	if (!queue)
		return fail_no_memory(error);
	queue->base.device = device;
	*result = &queue->base;
	return 0;
}

void board_destroy_queue(struct device_queue *base)
{
	struct board_queue *queue = (struct board_queue *)base;
	const struct board *board = (struct board *)base->device;

	for (int i = 0; i < DEVICE_QUEUE_DEPTH; i++) {
		vector_for_each(syncobj, &queue->slots[i].syncobjs)
			drmSyncobjDestroy(board->fd, *syncobj);
		free(queue->slots[i].syncobjs.items);
	}
	free(queue);
}

static int make_room(const struct board *board, struct board_slot *slot, size_t jobs,
		     struct error *error)
{
	if (!vector_reserve(&slot->syncobjs, jobs))
		return fail_no_memory(error);
	for (; slot->syncobjs.count < jobs; slot->syncobjs.count++)
		if (drmSyncobjCreate(board->fd, 0, &slot->syncobjs.items[slot->syncobjs.count]))
			return board_fail(board, "create a sync object", error);
	return 0;
}

/* The buffer of a base, unless an earlier base has it too. */
static const struct board_buffer *new_buffer(const struct device_submission *submission, int base)
{
	for (int i = 0; i < base; i++)
		if (submission->bases[i] == submission->bases[base])
			return NULL;
	return (struct board_buffer *)submission->bases[base];
}

/* Fills in the bases, and lists each buffer once. */
static void list_buffers(const struct device_submission *submission, struct drm_odpu_submit *submit,
			 struct drm_odpu_submit_bo *list)
{
	for (int i = 0; i < ODPU_BASE_COUNT; i++) {
		const struct board_buffer *buffer = (struct board_buffer *)submission->bases[i];

		if (!buffer)
			continue;
		submit->bases[i] = buffer->address + submission->offsets[i];
		if (new_buffer(submission, i))
			list[submit->bo_count++] = (struct drm_odpu_submit_bo){
				buffer->handle, buffer->writable ? DRM_ODPU_SUBMIT_BO_WRITE : 0
			};
	}
	submit->bos = (uintptr_t)list;
	submit->bo_stride = sizeof(*list);
}

/* A file's jobs run in order, so the last stands for all. */
static int wait_for_jobs(const struct board *board, const struct board_slot *slot, int64_t deadline)
{
	if (!slot->queued)
		return 0;
	return drmSyncobjWait(board->fd, &slot->syncobjs.items[slot->queued - 1], 1, deadline, 0,
			      NULL);
}

static int queue_jobs(const struct board *board, struct board_slot *slot,
		      const struct device_submission *submission, struct error *error)
{
	struct drm_odpu_submit_bo list[ODPU_BASE_COUNT];
	struct drm_odpu_submit submit = { 0 };

	list_buffers(submission, &submit, list);
	slot->queued = 0;
	for (int i = 0; i < submission->job_count; i++) {
		if (!submission->jobs[i].bytes)
			continue;
		submit.stream = submit.bases[BASE_PROGRAM] + submission->jobs[i].offset;
		submit.stream_size = submission->jobs[i].bytes;
		submit.signal = slot->syncobjs.items[slot->queued];
		if (drmIoctl(board->fd, DRM_IOCTL_ODPU_SUBMIT, &submit))
			return board_fail(board, "submit a job", error);
		slot->queued++;
	}
	return 0;
}

/* Their writer may have been a CPU, and knows nothing of this device. */
static int hand_over_imports(const struct board *board, const struct device_submission *submission,
			     struct error *error)
{
	for (int i = 0; i < ODPU_BASE_COUNT; i++) {
		const struct board_buffer *buffer = new_buffer(submission, i);

		if (buffer && buffer->imported)
			TRY(board_sync(board, buffer,
				       (struct device_range){ 0, buffer->base.bytes },
				       DRM_ODPU_SYNC_TO_DEVICE, error));
	}
	return 0;
}

static int sync_ranges(const struct board *board, const struct device_submission *submission,
		       const struct device_range *ranges, int count,
		       enum drm_odpu_sync_direction direction, struct error *error)
{
	const struct board_buffer *arena = (struct board_buffer *)submission->bases[BASE_ARENA];

	for (int i = 0; i < count; i++)
		TRY(board_sync(board, arena, ranges[i], direction, error));
	return 0;
}

int board_start(struct device_queue *base, int slot, struct error *error)
{
	const struct device_submission *submission = &base->slots[slot];
	struct board_slot *own = &((struct board_queue *)base)->slots[slot];
	const struct board *board = (struct board *)base->device;
	int status;

	((struct board_queue *)base)->last_job.status = DRM_ODPU_STATUS_PENDING;
	TRY(make_room(board, own, submission->job_count, error));
	TRY(sync_ranges(board, submission, submission->inputs, submission->input_count,
			DRM_ODPU_SYNC_TO_DEVICE, error));
	TRY(hand_over_imports(board, submission, error));
	status = queue_jobs(board, own, submission, error);
	/* After a failure the caller takes it that none of the jobs is in flight. */
	if (status)
		wait_for_jobs(board, own, NO_DEADLINE);
	return status;
}

const struct drm_odpu_job_status *board_last_job(const struct device_queue *base)
{
	return &((const struct board_queue *)base)->last_job;
}

static int check_job(struct board_queue *queue, uint32_t syncobj, struct error *error)
{
	const struct board *board = (struct board *)queue->base.device;
	struct drm_odpu_job_status job = { .syncobj = syncobj };
	const char *name = board->base.name;

	if (drmIoctl(board->fd, DRM_IOCTL_ODPU_JOB_STATUS, &job))
		return board_fail(board, "read a job's status", error);
	queue->last_job = job;
	switch (job.status) {
	case DRM_ODPU_STATUS_DONE:
		return 0;
	case DRM_ODPU_STATUS_BAD_INSTRUCTION:
	case DRM_ODPU_STATUS_BUFFER_OVERRUN:
		return fail(error, STATUS_DEVICE, "%s: a job has a bad instruction at offset %u",
			    name, job.fault_offset);
	case DRM_ODPU_STATUS_PAGE_FAULT:
	case DRM_ODPU_STATUS_BUS_ERROR:
		return fail(error, STATUS_DEVICE,
			    "%s: a %s at address %#llx, at offset %u of a job", name,
			    job.status == DRM_ODPU_STATUS_BUS_ERROR ? "bus error" : "page fault",
			    (unsigned long long)job.fault_address, job.fault_offset);
	case DRM_ODPU_STATUS_TIMED_OUT:
		return fail(error, STATUS_DEVICE,
			    "%s: a job ran past the module's timeout_ms, and the device was reset",
			    name);
	case DRM_ODPU_STATUS_CANCELLED:
	case DRM_ODPU_STATUS_DEVICE_GONE:
		errno = job.status == DRM_ODPU_STATUS_CANCELLED ? ECANCELED : ENODEV;
		return board_fail(board, "run a job", error);
	default:
		return fail(error, STATUS_DEVICE,
			    "%s: the device failed; the kernel's log says how", name);
	}
}

int board_finish(struct device_queue *base, int slot, int64_t deadline, struct error *error)
{
	const struct device_submission *submission = &base->slots[slot];
	const struct board_slot *own = &((struct board_queue *)base)->slots[slot];
	const struct board *board = (struct board *)base->device;

	if (wait_for_jobs(board, own, deadline)) {
		if (errno != ETIME)
			return board_fail(board, "wait for a job", error);
		return fail(error, STATUS_TIMEOUT, "%s did not finish in time", board->base.name);
	}
	for (int i = 0; i < own->queued; i++)
		TRY(check_job((struct board_queue *)base, own->syncobjs.items[i], error));
	return sync_ranges(board, submission, submission->outputs, submission->output_count,
			   DRM_ODPU_SYNC_TO_CPU, error);
}
