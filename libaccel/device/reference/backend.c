// SPDX-License-Identifier: MIT
/* The reference as a back end. */
#include "libaccel/device/backends.h"
#include "libaccel/device/host/host.h"
#include "libaccel/device/reference/reference.h"

static void *create(const void *context, const struct odpu_config *config, struct thread_pool *pool)
{
	(void)context;
	(void)pool;
	return reference_create(config);
}

static void destroy(const void *context, void *reference)
{
	(void)context;
	reference_destroy(reference);
}

static struct sim_result run(const void *context, void *reference, const struct sim_job *job)
{
	(void)context;
	return reference_run(reference, job);
}

static const struct machine_ops reference_machine = { "reference", WIDE_BASE_SHIFT, create, destroy,
						      run };

int reference_device_open(const struct odpu_config *config, struct device **device,
			  struct error *error)
{
	return host_device_open(&reference_machine, NULL, config, device, error);
}
