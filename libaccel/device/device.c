// SPDX-License-Identifier: MIT
/* What is the same on every back end: the order of a queue, and its fences. */
#include "libaccel/device/backends.h"

void device_close(struct device *device)
{
	if (device)
		device->ops->close(device);
}

int device_allocate(struct device *device, size_t bytes, struct device_buffer **buffer,
		    struct error *error)
{
	return device->ops->allocate(device, bytes, buffer, error);
}

int device_upload(struct device *device, const void *data, size_t bytes,
		  struct device_buffer **buffer, struct error *error)
{
	return device->ops->upload(device, data, bytes, buffer, error);
}

int device_import(struct device *device, int dmabuf_fd, struct device_buffer **buffer,
		  struct error *error)
{
	return device->ops->import(device, dmabuf_fd, buffer, error);
}

bool device_reuses_imports(const struct device *device)
{
	return device->ops->reuses_imports;
}

void device_release(struct device_buffer *buffer)
{
	if (buffer)
		buffer->device->ops->release(buffer);
}

int device_queue_create(struct device *device, struct thread_pool *pool,
			struct device_queue **queue, struct error *error)
{
	return device->ops->create_queue(device, pool, queue, error);
}

void device_queue_destroy(struct device_queue *queue)
{
	if (queue)
		queue->device->ops->destroy_queue(queue);
}

int device_submit(struct device_queue *queue, const struct device_submission *submission,
		  struct device_fence *fence, struct error *error)
{
	int in_flight = (int)(queue->submitted - queue->retired), slot;

	if (in_flight == DEVICE_QUEUE_DEPTH)
		return fail(error, STATUS_INTERNAL, "%s: %d submissions are in flight already",
			    queue->device->name, in_flight);
	/* Each run then meets the same slots, and what a back end keeps for them stops growing. */
	if (!in_flight)
		queue->oldest = 0;
	slot = (queue->oldest + in_flight) % DEVICE_QUEUE_DEPTH;
	queue->slots[slot] = *submission;
	TRY(queue->device->ops->start(queue, slot, error));
	fence->sequence = ++queue->submitted;
	return 0;
}

int device_wait(struct device_queue *queue, struct device_fence fence, int64_t deadline,
		struct error *error)
{
	int status = 0;

	while (!status && !device_has_retired(queue, fence)) {
		status = queue->device->ops->finish(queue, queue->oldest, deadline, error);
		if (status == STATUS_TIMEOUT)
			break;
		queue->oldest = (queue->oldest + 1) % DEVICE_QUEUE_DEPTH;
		queue->retired++;
	}
	return status;
}
