/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ODPU_FENCE_H
#define ODPU_FENCE_H

#include <linux/dma-fence.h>

#include "uapi/odpu_accel.h"
#include "uapi/odpu_mailbox.h"

struct drm_device;
struct drm_file;

/* A job's outcome. It refers to nothing, so it may outlive the job, the file and the device. */
struct odpu_fence {
	struct dma_fence base;
	spinlock_t lock; /* of `base` */
	enum drm_odpu_status status;
	struct odpu_report report;
};

/* Takes zeroed memory from kzalloc(), which the last reference frees. */
void odpu_fence_init(struct odpu_fence *fence, u64 context, u64 seqno);
void odpu_fence_signal(struct odpu_fence *fence, enum drm_odpu_status status);
int odpu_ioctl_job_status(struct drm_device *drm, void *data, struct drm_file *file);

#endif
