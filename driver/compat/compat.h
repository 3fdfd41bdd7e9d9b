/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
/*
 * Everything that differs among kernels from 6.1 on. Stable series take changes from later ones,
 * so version numbers say little: each HAVE_* comes from compiling a part of probes.c.
 */
#ifndef ODPU_COMPAT_H
#define ODPU_COMPAT_H

#include <drm/drm_device.h>
#include <drm/drm_file.h>
#include <drm/gpu_scheduler.h>

#include "odpu_features.h"

#if IS_ENABLED(CONFIG_DRM_ACCEL)
#include <drm/drm_accel.h>

#define ODPU_NODE_FEATURE DRIVER_COMPUTE_ACCEL
#define ODPU_NODE_FOPS DRM_ACCEL_FOPS
#define odpu_debugfs_root(drm) ((drm)->accel->debugfs_root)
#else
#ifdef FOP_UNSIGNED_OFFSET
#define ODPU_FOP_FLAGS .fop_flags = FOP_UNSIGNED_OFFSET,
#else
#define ODPU_FOP_FLAGS
#endif

#define ODPU_NODE_FEATURE DRIVER_RENDER
#define ODPU_NODE_FOPS                                                                 \
	ODPU_FOP_FLAGS .open = drm_open, .release = drm_release, .poll = drm_poll,     \
	.unlocked_ioctl = drm_ioctl, .compat_ioctl = drm_compat_ioctl, .read = drm_read, \
	.llseek = noop_llseek, .mmap = drm_gem_mmap
#define odpu_debugfs_root(drm) ((drm)->primary->debugfs_root)
#endif

#ifdef HAVE_DRIVER_PRIME_MMAP
#define ODPU_DRIVER_PRIME                                 \
	.prime_handle_to_fd = drm_gem_prime_handle_to_fd, \
	.prime_fd_to_handle = drm_gem_prime_fd_to_handle, .gem_prime_mmap = drm_gem_prime_mmap,
#else
#define ODPU_DRIVER_PRIME
#endif

#ifdef HAVE_DRIVER_DATE
#define ODPU_DRIVER_DATE .date = "0",
#else
#define ODPU_DRIVER_DATE
#endif

#ifdef HAVE_BARE_NAMESPACE
#define ODPU_IMPORT_NS(name) MODULE_IMPORT_NS(name)
#else
#define ODPU_IMPORT_NS(name) MODULE_IMPORT_NS(#name)
#endif

#ifdef HAVE_VOID_REMOVE
#define odpu_remove_result void
#define ODPU_REMOVED
#else
#define odpu_remove_result int
#define ODPU_REMOVED 0
#endif

/* Without limits of its own: the ring keeps the time, and each client has its window. */
static inline int odpu_sched_init(struct drm_gpu_scheduler *scheduler,
				  const struct drm_sched_backend_ops *ops, struct device *dev)
{
#if defined(HAVE_SCHED_ARGS)
	const struct drm_sched_init_args args = {
		.ops = ops,
#ifdef HAVE_SCHED_ARGS_RQS
		.num_rqs = DRM_SCHED_PRIORITY_COUNT,
#endif
		.credit_limit = INT_MAX,
		.timeout = MAX_SCHEDULE_TIMEOUT,
		.name = KBUILD_MODNAME,
		.dev = dev,
	};

	return drm_sched_init(scheduler, &args);
#elif defined(HAVE_SCHED_WORKQUEUE)
	return drm_sched_init(scheduler, ops, NULL, DRM_SCHED_PRIORITY_COUNT, INT_MAX, 0,
			      MAX_SCHEDULE_TIMEOUT, NULL, NULL, KBUILD_MODNAME, dev);
#elif defined(HAVE_SCHED_RQS)
	return drm_sched_init(scheduler, ops, DRM_SCHED_PRIORITY_COUNT, INT_MAX, 0,
			      MAX_SCHEDULE_TIMEOUT, NULL, NULL, KBUILD_MODNAME, dev);
#else
	return drm_sched_init(scheduler, ops, INT_MAX, 0, MAX_SCHEDULE_TIMEOUT, NULL, NULL,
			      KBUILD_MODNAME, dev);
#endif
}

static inline int odpu_sched_job_init(struct drm_sched_job *job, struct drm_sched_entity *entity,
				      u64 client_id)
{
#if defined(HAVE_JOB_CLIENT_ID)
	return drm_sched_job_init(job, entity, 1, NULL, client_id);
#elif defined(HAVE_JOB_CREDITS)
	return drm_sched_job_init(job, entity, 1, NULL);
#else
	return drm_sched_job_init(job, entity, NULL);
#endif
}

#endif
