// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * The fences that leave the driver are these, never drm_sched's. Those point back at the
 * scheduler, which a sync file or a shared buffer can outlive.
 */
#include <drm/drm_syncobj.h>
#include <linux/module.h>

#include "odpu_fence.h"

static const int odpu_fence_errors[] = {
	[DRM_ODPU_STATUS_BAD_INSTRUCTION] = -EILSEQ,
	[DRM_ODPU_STATUS_BUFFER_OVERRUN] = -ERANGE,
	[DRM_ODPU_STATUS_PAGE_FAULT] = -EFAULT,
	[DRM_ODPU_STATUS_BUS_ERROR] = -EREMOTEIO,
	[DRM_ODPU_STATUS_TIMED_OUT] = -ETIMEDOUT,
	[DRM_ODPU_STATUS_CANCELLED] = -ECANCELED,
	[DRM_ODPU_STATUS_DEVICE_FAILED] = -EIO,
	[DRM_ODPU_STATUS_DEVICE_GONE] = -ENODEV,
};

static const char *odpu_fence_name(struct dma_fence *fence)
{
	return KBUILD_MODNAME;
}

static void odpu_fence_release(struct dma_fence *fence)
{
	dma_fence_free(fence);
	module_put(THIS_MODULE);
}

static const struct dma_fence_ops odpu_fence_ops = {
	.get_driver_name = odpu_fence_name,
	.get_timeline_name = odpu_fence_name,
	.release = odpu_fence_release,
};

void odpu_fence_init(struct odpu_fence *fence, u64 context, u64 seqno)
{
	/* The operations must last as long as the fence does. */
	__module_get(THIS_MODULE);
	spin_lock_init(&fence->lock);
	dma_fence_init(&fence->base, &odpu_fence_ops, &fence->lock, context, seqno);
}

void odpu_fence_signal(struct odpu_fence *fence, enum drm_odpu_status status)
{
	/* A callback may drop every other reference while the lock inside is still held. */
	dma_fence_get(&fence->base);
	fence->status = status;
	if (status != DRM_ODPU_STATUS_DONE)
		dma_fence_set_error(&fence->base, odpu_fence_errors[status]);
	dma_fence_signal(&fence->base);
	dma_fence_put(&fence->base);
}

static void odpu_fence_describe(struct odpu_fence *fence, struct drm_odpu_job_status *args)
{
	unsigned int i;

	*args = (struct drm_odpu_job_status){ .syncobj = args->syncobj };
	/* This takes the fence's lock, which orders the reads below after the signal. */
	if (!dma_fence_get_status(&fence->base))
		return;

	args->status = fence->status;
	args->fault_offset = fence->report.fault_offset;
	args->fault_address = fence->report.fault_address;
	args->cycles = fence->report.cycles;
	for (i = 0; i < ARRAY_SIZE(args->busy_cycles); i++)
		args->busy_cycles[i] = fence->report.busy_cycles[i];
}

int odpu_ioctl_job_status(struct drm_device *drm, void *data, struct drm_file *file)
{
	struct drm_odpu_job_status *args = data;
	struct dma_fence *fence;
	int err;

	if (args->pad)
		return -EINVAL;
	err = drm_syncobj_find_fence(file, args->syncobj, 0, 0, &fence);
	if (err)
		return err;

	if (fence->ops == &odpu_fence_ops)
		odpu_fence_describe(container_of(fence, struct odpu_fence, base), args);
	else
		err = -EINVAL;
	dma_fence_put(fence);
	return err;
}
