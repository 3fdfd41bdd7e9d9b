// SPDX-License-Identifier: MIT
#include "libaccel/runtime/software.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "compiler/isa/isa.h"
#include "libaccel/sim/reference.h"
#include "libaccel/sim/sim.h"

/* Base n is at address (n + 1) << BASE_SHIFT, so far apart that no offset reaches the next. */
#define BASE_SHIFT 52

struct software_device {
	struct device device;
	bool is_reference;
};

struct software_buffer {
	struct device_buffer buffer;
	bool writable; /* and ours to free */
};

struct software_queue {
	struct device_queue queue;
	struct sim *sim;
	struct reference *reference;
};

static void close_device(struct device *device)
{
	free(device);
}

static int wrap(const void *data, size_t bytes, bool writable, struct device_buffer **buffer,
		struct error *error)
{
	struct software_buffer *new = malloc(sizeof(*new));

	if (!new)
		return fail_no_memory(error);
	*new = (struct software_buffer){ { .data = (uint8_t *)data, .bytes = bytes }, writable };
	*buffer = &new->buffer;
	return 0;
}

static int allocate(struct device *device, size_t bytes, struct device_buffer **buffer,
		    struct error *error)
{
	void *data = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int status;

	(void)device;
	if (data == MAP_FAILED)
		return fail_no_memory(error);
	status = wrap(data, bytes, true, buffer, error);
	if (status)
		munmap(data, bytes);
	return status;
}

static int upload(struct device *device, const void *data, size_t bytes,
		  struct device_buffer **buffer, struct error *error)
{
	(void)device;
	return wrap(data, bytes, false, buffer, error);
}

static void release(struct device *device, struct device_buffer *buffer)
{
	(void)device;
	if (((struct software_buffer *)buffer)->writable)
		munmap(buffer->data, buffer->bytes);
	free(buffer);
}

static int create_queue(struct device *device, pthreadpool_t pool, struct device_queue **queue,
			struct error *error)
{
	struct software_queue *new = calloc(1, sizeof(*new));

	if (!new)
		return fail_no_memory(error);
	new->queue.device = device;
	if (((struct software_device *)device)->is_reference)
		new->reference = reference_create(device->config);
	else
		new->sim = sim_create(device->config, simd_detect(), pool);
	if (!new->reference && !new->sim) {
		free(new);
		return fail_no_memory(error);
	}
	*queue = &new->queue;
	return 0;
}

static void destroy_queue(struct device_queue *base)
{
	struct software_queue *queue = (struct software_queue *)base;

	if (queue->reference)
		reference_destroy(queue->reference);
	else
		sim_destroy(queue->sim);
	free(queue);
}

static uint8_t *map(void *context, uint64_t address, bool write, size_t *bytes)
{
	const struct device_submission *submission = context;
	uint64_t base = (address >> BASE_SHIFT) - 1, offset = address & ((1ULL << BASE_SHIFT) - 1);
	struct device_buffer *buffer = base < ODPU_BASE_COUNT ? submission->bases[base] : NULL;

	if (!buffer || offset >= buffer->bytes ||
	    (write && !((struct software_buffer *)buffer)->writable))
		return NULL;
	*bytes = buffer->bytes - offset;
	return buffer->data + offset;
}

static int submit(struct device_queue *base, const struct device_submission *submission,
		  struct error *error)
{
	struct software_queue *queue = (struct software_queue *)base;
	struct sim_job job = { .bus = { map, (void *)submission } };

	for (uint64_t i = 0; i < ODPU_BASE_COUNT; i++)
		job.bases[i] = (i + 1) << BASE_SHIFT;
	for (int i = 0; i < submission->job_count; i++) {
		uint32_t offset = submission->jobs[i].offset;
		struct sim_result result;

		job.stream = job.bases[BASE_PROGRAM] + offset;
		job.stream_bytes = submission->jobs[i].bytes;
		result = queue->reference ? reference_run(queue->reference, &job)
					  : sim_run(queue->sim, &job);
		if (result.fault)
			return fail(error, STATUS_DEVICE,
				    "%s: %s at offset 0x%x of the streams (detail 0x%llx)",
				    base->device->name, isa_fault_text(result.fault),
				    offset + result.offset, (unsigned long long)result.address);
	}
	return 0;
}

static int wait_for_queue(struct device_queue *queue, int64_t timeout_ns, struct error *error)
{
	(void)queue, (void)timeout_ns, (void)error;
	return 0;
}

static const struct device_ops software_ops = {
	.close = close_device,
	.allocate = allocate,
	.upload = upload,
	.release = release,
	.create_queue = create_queue,
	.destroy_queue = destroy_queue,
	.submit = submit,
	.wait = wait_for_queue,
};

int software_device_open(const struct odpu_config *config, bool reference, struct device **device,
			 struct error *error)
{
	struct software_device *new = calloc(1, sizeof(*new));

	if (!new)
		return fail_no_memory(error);
	new->device.ops = &software_ops;
	new->device.config = config;
	new->is_reference = reference;
	snprintf(new->device.name, sizeof(new->device.name), reference ? "reference" : "sim");
	*device = &new->device;
	return 0;
}
