// SPDX-License-Identifier: MIT
/* Shares each instruction's tasks among the pool's threads. */
#include <fenv.h>

#include "compiler/base/util.h"
#include "libaccel/device/sim/state.h"

/* A round costs each helper a few cache misses. */
#define CYCLES_PER_THREAD 4000

struct round {
	struct sim *sim;
	void (*run)(const void *context, struct sim_worker *worker, int64_t task);
	const void *context;
};

int sim_threads_for(const struct sim *sim, double cycles)
{
	if (cycles >= (double)CYCLES_PER_THREAD * sim->worker_count)
		return sim->worker_count;
	return (int)max64((int)(cycles / CYCLES_PER_THREAD), 1);
}

static void run_tasks(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct round *round = context;

	/* A helper has inherited the rounding of a thread of the application. */
	if (worker && fegetround() != FE_TONEAREST)
		fesetround(FE_TONEAREST);
	for (int64_t task = begin; task < end && !sim_stopping(round->sim); task++)
		round->run(round->context, &round->sim->workers[worker], task);
}

void sim_parallel(struct sim *sim, int threads, int64_t count,
		  void (*run)(const void *context, struct sim_worker *worker, int64_t task),
		  const void *context)
{
	for (int i = 0; i < threads; i++)
		sim->workers[i].slab = -1;
	thread_pool_share(sim->pool, threads, count, run_tasks,
			  &(struct round){ sim, run, context });
}
