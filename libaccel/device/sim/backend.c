// SPDX-License-Identifier: MIT
/* The software device as a back end. */
#include "libaccel/device/backends.h"
#include "libaccel/device/host/host.h"
#include "libaccel/device/sim/sim.h"

static void *create(const void *context, const struct odpu_config *config, struct thread_pool *pool)
{
	(void)context;
	return sim_create(config, simd_detect(), pool);
}

static void destroy(const void *context, void *sim)
{
	(void)context;
	sim_destroy(sim);
}

static struct sim_result run(const void *context, void *sim, const struct sim_job *job)
{
	(void)context;
	return sim_run(sim, job);
}

static const struct machine_ops sim_machine = { "sim", WIDE_BASE_SHIFT, create, destroy, run };

int sim_device_open(const struct odpu_config *config, struct device **device, struct error *error)
{
	TRY(host_device_open(&sim_machine, NULL, config, device, error));
	(*device)->wants_whole_steps = true;
	return 0;
}
