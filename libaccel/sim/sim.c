// SPDX-License-Identifier: MIT
/* Instructions run one after another, which meets every wait, each on as many threads as pay. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"
#include "libaccel/sim/state.h"

/* Waking the pool and joining it again costs a few thousand. */
#define CYCLES_PER_THREAD 8000

struct sim *sim_create(const struct odpu_config *config, enum simd_level simd, pthreadpool_t pool)
{
	struct sim *sim = calloc(1, sizeof(*sim));

	if (!sim)
		return NULL;
	sim->config = config;
	sim->kernels = int_kernels_select(simd);
	sim->pool = pool;
	sim->worker_count = (int)pthreadpool_get_threads_count(pool);
	sim->workers = aligned_alloc(INT_VECTOR_BYTES, sim->worker_count * sizeof(struct worker));
	sim->data = aligned_alloc(INT_VECTOR_BYTES, config->data_bytes);
	sim->weights.bytes = aligned_alloc(INT_VECTOR_BYTES, config->weight_bytes);
	if (!sim->workers || !sim->data || !sim->weights.bytes) {
		sim_destroy(sim);
		return NULL;
	}
	memset(sim->workers, 0, sim->worker_count * sizeof(struct worker));
	sim_clear(sim);
	return sim;
}

void sim_destroy(struct sim *sim)
{
	if (!sim)
		return;
	free(sim->workers);
	free(sim->data);
	free(sim->weights.bytes);
	free(sim);
}

void sim_clear(struct sim *sim)
{
	memset(sim->data, 0, sim->config->data_bytes);
	memset(sim->weights.bytes, 0, sim->config->weight_bytes);
	memset(sim->tables, 0, sizeof(sim->tables));
}

int sim_threads_for(const struct sim *sim, double cycles)
{
	if (cycles >= (double)CYCLES_PER_THREAD * sim->worker_count)
		return sim->worker_count;
	return (int)max64((int)(cycles / CYCLES_PER_THREAD), 1);
}

struct team {
	struct sim *sim;
	int threads;
	void (*run)(const void *context, struct worker *worker, int64_t task);
	const void *context;
};

/*
 * A thread starts on its own run of tasks, so that it meets the same rows of one layer after
 * another in its cache, and then helps the others.
 */
static void work(void *context, size_t index)
{
	const struct team team = *(const struct team *)context;
	struct worker *workers = team.sim->workers;
	int rounding = fegetround();

	/* The rescales round in floating point, on threads that belong to the application. */
	if (rounding != FE_TONEAREST)
		fesetround(FE_TONEAREST);
	workers[index].slab = -1;
	for (int i = 0; i < team.threads; i++) {
		struct worker *owner = &workers[(index + i) % team.threads];

		while (!sim_stopping(team.sim)) {
			int64_t task = atomic_fetch_add_explicit(&owner->next_task, 1,
								 memory_order_relaxed);

			if (task >= owner->end_task)
				break;
			team.run(team.context, &workers[index], task);
		}
	}
	if (rounding != FE_TONEAREST)
		fesetround(rounding);
}

void sim_parallel(struct sim *sim, int threads, int64_t count,
		  void (*run)(const void *context, struct worker *worker, int64_t task),
		  const void *context)
{
	struct team team = { sim, (int)min64(threads, count), run, context };
	int64_t start = 0;

	for (int i = 0; i < team.threads; i++) {
		atomic_store_explicit(&sim->workers[i].next_task, start, memory_order_relaxed);
		start += (count - start) / (team.threads - i);
		sim->workers[i].end_task = start;
	}
	if (team.threads == 1)
		work(&team, 0);
	else
		pthreadpool_parallelize_1d(sim->pool, work, &team, team.threads, 0);
}

static void set_table(struct sim *sim, const struct odpu_insn *insn)
{
	const int32_t bytes = sizeof(sim->tables[0]);

	memcpy(sim->tables[isa_format(insn->opcode)->engine],
	       weights_read(&sim->weights, insn->from.address, insn->from.address + bytes), bytes);
}

static void execute(struct sim *sim, const struct odpu_insn *insn, struct sim_result *result)
{
	switch (insn->opcode) {
	case ODPU_MATRIX_TABLE:
	case ODPU_VECTOR_TABLE:
		set_table(sim, insn);
		break;
	case ODPU_CONV:
		sim_conv(sim, insn);
		break;
	case ODPU_WINDOW:
		sim_window(sim, insn);
		break;
	case ODPU_ELEMENT:
		sim_element(sim, insn);
		break;
	case ODPU_REDUCE:
		sim_reduce(sim, insn);
		break;
	case ODPU_INVERT:
		sim_invert(sim, insn);
		break;
	default:
		sim_transfer(sim, insn, result);
	}
}

struct sim_result sim_run(struct sim *sim, const struct sim_job *job)
{
	struct sim_result result = { 0 };
	struct odpu_insn insn;
	size_t bytes;

	sim->job = job;
	while ((bytes = sim_job_fetch(job, sim->config, &insn, &result))) {
		execute(sim, &insn, &result);
		if (result.fault || sim_job_stopped(job, &result))
			break;
		result.offset += bytes;
	}
	weights_settle(&sim->weights, 0, sim->config->weight_bytes);
	sim->job = NULL;
	return result;
}
