// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Never linked. If the part under PROBE_X compiles, odpu_features.h defines HAVE_X. */
#include <drm/drm_drv.h>
#include <drm/gpu_scheduler.h>
#include <linux/module.h>
#include <linux/platform_device.h>

#ifdef PROBE_BARE_NAMESPACE
MODULE_IMPORT_NS(DMA_BUF);
#endif

#ifdef PROBE_VOID_REMOVE
static_assert(__same_type(((struct platform_driver *)0)->remove(NULL), void));
#endif

static inline int odpu_probe(void)
{
#if defined(PROBE_DRIVER_DATE)
	return offsetof(struct drm_driver, date);
#elif defined(PROBE_DRIVER_PRIME_MMAP)
	return offsetof(struct drm_driver, gem_prime_mmap);
#elif defined(PROBE_SCHED_ARGS)
	return sizeof(struct drm_sched_init_args);
#elif defined(PROBE_SCHED_ARGS_RQS)
	return offsetof(struct drm_sched_init_args, num_rqs);
#elif defined(PROBE_SCHED_WORKQUEUE)
	return drm_sched_init(NULL, NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL);
#elif defined(PROBE_SCHED_RQS)
	return drm_sched_init(NULL, NULL, 0, 0, 0, 0, NULL, NULL, NULL, NULL);
#elif defined(PROBE_JOB_CLIENT_ID)
	return drm_sched_job_init(NULL, NULL, 0, NULL, 0);
#elif defined(PROBE_JOB_CREDITS)
	return drm_sched_job_init(NULL, NULL, 0, NULL);
#else
	return 0;
#endif
}
