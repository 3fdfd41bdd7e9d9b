// SPDX-License-Identifier: MIT
/* Instructions run one after another, which meets every wait, each on as many threads as pay. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/isa/isa.h"
#include "libaccel/device/sim/state.h"

struct sim *sim_create(const struct odpu_config *config, enum simd_level simd,
		       struct thread_pool *pool)
{
	struct sim *sim = calloc(1, sizeof(*sim));

	if (!sim)
		return NULL;
	sim->config = config;
	sim->kernels = int_kernels_select(simd);
	sim->pool = pool;
	sim->worker_count = thread_pool_size(pool);
	sim->workers =
		aligned_alloc(INT_VECTOR_BYTES, sim->worker_count * sizeof(struct sim_worker));
	sim->data = aligned_alloc(INT_VECTOR_BYTES, config->data_bytes);
	sim->weights.bytes = aligned_alloc(INT_VECTOR_BYTES, config->weight_bytes);
	if (!sim->workers || !sim->data || !sim->weights.bytes) {
		sim_destroy(sim);
		return NULL;
	}
	memset(sim->workers, 0, sim->worker_count * sizeof(struct sim_worker));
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

static void run_stream(struct sim *sim, struct sim_result *result)
{
	struct odpu_insn insn;
	size_t bytes;

	while ((bytes = sim_job_fetch(sim->job, sim->config, &insn, result))) {
		execute(sim, &insn, result);
		if (result->fault || sim_job_stopped(sim->job, result))
			break;
		result->offset += bytes;
	}
	weights_settle(&sim->weights, 0, sim->config->weight_bytes);
}

struct sim_result sim_run(struct sim *sim, const struct sim_job *job)
{
	const int rounding = fegetround();
	struct sim_result result = { 0 };

	sim->job = job;
	/* The rescales round in floating point, on a thread that belongs to the application. */
	fesetround(FE_TONEAREST);
	run_stream(sim, &result);
	fesetround(rounding);
	sim->job = NULL;
	return result;
}
