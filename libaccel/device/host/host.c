// SPDX-License-Identifier: MIT
#include "libaccel/device/host/host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/isa/isa.h"
#include "libaccel/device/backends.h"
#include "libaccel/device/dmabuf.h"

struct host_device {
	struct device base;
	const struct machine_ops *machine;
	const void *context;
};

struct host_buffer {
	struct device_buffer base;
	bool writable; /* and ours to free */
	int dmabuf_fd; /* of an import, which is ours to free too; else -1 */
};

struct host_queue {
	struct device_queue base;
	void *machine;
	/* Of the oldest submission: */
	int jobs_done;
	bool stopped; /* in the middle of a job, which cannot be resumed */
};

struct address_space {
	const struct device_submission *submission;
	int base_shift;
};

static const struct host_device *host_of(const struct device_queue *queue)
{
	return (struct host_device *)queue->device;
}

static void close_device(struct device *device)
{
	free(device);
}

static int wrap(struct device_buffer memory, bool writable, struct device_buffer **buffer,
		struct error *error)
{
	struct host_buffer *new = malloc(sizeof(*new));

	if (!new)
		return fail_no_memory(error);
	*new = (struct host_buffer){ memory, writable, -1 };
	*buffer = &new->base;
	return 0;
}

static int allocate(struct device *device, size_t bytes, struct device_buffer **buffer,
		    struct error *error)
{
	void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int status;

	if (data == MAP_FAILED)
		return fail_no_memory(error);
	status = wrap((struct device_buffer){ device, data, bytes }, true, buffer, error);
	if (status)
		munmap(data, bytes);
	return status;
}

static int upload(struct device *device, const void *data, size_t bytes,
		  struct device_buffer **buffer, struct error *error)
{
	return wrap((struct device_buffer){ device, (uint8_t *)data, bytes }, false, buffer, error);
}

static void release(struct device_buffer *base)
{
	struct host_buffer *buffer = (struct host_buffer *)base;

	if (base->data && (buffer->writable || buffer->dmabuf_fd >= 0))
		munmap(base->data, base->bytes);
	if (buffer->dmabuf_fd >= 0)
		close(buffer->dmabuf_fd);
	free(buffer);
}

static int import(struct device *device, int dmabuf_fd, struct device_buffer **buffer,
		  struct error *error)
{
	struct device_buffer *new;
	int copy, status;
	uint64_t bytes;

	TRY(dmabuf_size(dmabuf_fd, &bytes, error));
	if (bytes > PTRDIFF_MAX || bytes >> ((struct host_device *)device)->machine->base_shift)
		return fail(error, STATUS_UNSUPPORTED, "%s: the dma-buf is too large",
			    device->name);
	TRY(wrap((struct device_buffer){ device, NULL, (size_t)bytes }, false, &new, error));
	copy = ((struct host_buffer *)new)->dmabuf_fd = fcntl(dmabuf_fd, F_DUPFD_CLOEXEC, 0);
	status = copy < 0 ? fail(error, STATUS_IO, "cannot keep the dma-buf: %m")
			  : dmabuf_map(copy, new->bytes, &new->data, error);
	if (status)
		release(new);
	else
		*buffer = new;
	return status;
}

static int create_queue(struct device *device, struct thread_pool *pool,
			struct device_queue **queue, struct error *error)
{
	const struct host_device *host = (struct host_device *)device;
	struct host_queue *new = calloc(1, sizeof(*new));

	if (!new)
		return fail_no_memory(error);
	new->base.device = device;
	new->machine = host->machine->create(host->context, device->config, pool);
	if (!new->machine) {
		free(new);
		return fail_no_memory(error);
	}
	*queue = &new->base;
	return 0;
}

static void destroy_queue(struct device_queue *queue)
{
	const struct host_device *host = host_of(queue);

	host->machine->destroy(host->context, ((struct host_queue *)queue)->machine);
	free(queue);
}

static int start(struct device_queue *queue, int slot, struct error *error)
{
	int shift = host_of(queue)->machine->base_shift;

	for (int i = 0; i < ODPU_BASE_COUNT; i++) {
		const struct device_buffer *buffer = queue->slots[slot].bases[i];

		if (buffer && (uint64_t)buffer->bytes >> shift)
			return fail(error, STATUS_UNSUPPORTED, "%s: a buffer takes over %llu MB",
				    queue->device->name, 1ULL << (shift - 20));
	}
	return 0;
}

static uint8_t *map(void *context, uint64_t address, bool write, size_t *bytes)
{
	const struct address_space *space = context;
	uint64_t base = (address >> space->base_shift) - 1;
	uint64_t offset = address & ((1ULL << space->base_shift) - 1);
	struct device_buffer *buffer =
		base < ODPU_BASE_COUNT ? space->submission->bases[base] : NULL;

	if (!buffer || offset >= buffer->bytes ||
	    (write && !((struct host_buffer *)buffer)->writable))
		return NULL;
	*bytes = buffer->bytes - offset;
	return buffer->data + offset;
}

static int import_at(const struct device_submission *submission, int base)
{
	const struct host_buffer *buffer = (struct host_buffer *)submission->bases[base];

	return buffer ? buffer->dmabuf_fd : -1;
}

static void end_reads(const struct device_submission *submission, int bases)
{
	for (int i = 0; i < bases; i++)
		if (import_at(submission, i) >= 0)
			dmabuf_end_read(import_at(submission, i));
}

static int begin_reads(const struct device_submission *submission, struct error *error)
{
	for (int i = 0; i < ODPU_BASE_COUNT; i++) {
		int fd = import_at(submission, i),
		    status = fd < 0 ? 0 : dmabuf_begin_read(fd, error);

		if (status) {
			end_reads(submission, i);
			return status;
		}
	}
	return 0;
}

/* The job itself looks at the deadline, because one from a damaged file could take days. */
static int run_next_job(struct host_queue *queue, const struct device_submission *submission,
			int64_t deadline, struct error *error)
{
	const struct host_device *host = host_of(&queue->base);
	const struct program_job *range = &submission->jobs[queue->jobs_done];
	struct address_space space = { submission, host->machine->base_shift };
	struct sim_job job = { .bus = { map, &space },
			       .stream_bytes = range->bytes,
			       .whole_steps = submission->whole_steps,
			       .deadline = deadline == NO_DEADLINE ? 0 : deadline };
	struct sim_result result;

	if (deadline_has_passed(deadline))
		return fail(error, STATUS_TIMEOUT, "the run timed out");
	for (uint64_t i = 0; i < ODPU_BASE_COUNT; i++)
		job.bases[i] = ((i + 1) << space.base_shift) + submission->offsets[i];
	job.stream = job.bases[BASE_PROGRAM] + range->offset;
	TRY(begin_reads(submission, error));
	result = host->machine->run(host->context, queue->machine, &job);
	end_reads(submission, ODPU_BASE_COUNT);
	queue->jobs_done++;
	queue->stopped = result.fault == ODPU_FAULT_STOPPED;
	if (queue->stopped)
		return fail(error, STATUS_TIMEOUT, "the run timed out");
	if (!result.fault)
		return 0;
	return fail(error, STATUS_DEVICE, "%s: %s at offset 0x%x of the streams (detail 0x%llx)",
		    host->base.name, isa_fault_text(result.fault), range->offset + result.offset,
		    (unsigned long long)result.address);
}

static int finish(struct device_queue *base, int slot, int64_t deadline, struct error *error)
{
	struct host_queue *queue = (struct host_queue *)base;
	int status = 0;

	if (queue->stopped)
		status = fail(error, STATUS_DEVICE, "%s: an earlier timeout stopped the job",
			      base->device->name);
	while (!status && queue->jobs_done < base->slots[slot].job_count)
		status = run_next_job(queue, &base->slots[slot], deadline, error);
	if (status != STATUS_TIMEOUT) {
		queue->jobs_done = 0;
		queue->stopped = false;
	}
	return status;
}

static const struct device_ops host_ops = {
	.close = close_device,
	.allocate = allocate,
	.upload = upload,
	.import = import,
	.release = release,
	.create_queue = create_queue,
	.destroy_queue = destroy_queue,
	.start = start,
	.finish = finish,
};

int host_device_open(const struct machine_ops *machine, const void *context,
		     const struct odpu_config *config, struct device **device, struct error *error)
{
	struct host_device *new = malloc(sizeof(*new));

	if (!new)
		return fail_no_memory(error);
	*new = (struct host_device){ { .ops = &host_ops, .config = config }, machine, context };
	snprintf(new->base.name, sizeof(new->base.name), "%s", machine->name);
	*device = &new->base;
	return 0;
}
