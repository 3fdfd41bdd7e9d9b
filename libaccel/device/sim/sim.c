// SPDX-License-Identifier: MIT
/* Instructions run one after another, which meets every wait, each on as many threads as pay. */
#include <fenv.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/isa/isa.h"
#include "compiler/isa/job.h"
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
	for (int i = 0; i < sim->worker_count; i++)
		memset(&sim->workers[i], 0, offsetof(struct sim_worker, winograd));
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

static void compute(struct sim *sim, const struct sim_op *op)
{
	static void (*const functions[])(struct sim *, const struct sim_op *) = {
		[ODPU_FILL] = sim_move,	      [ODPU_MOVE] = sim_move,
		[ODPU_CONV] = sim_conv,	      [ODPU_WINDOW] = sim_window,
		[ODPU_ELEMENT] = sim_element, [ODPU_REDUCE] = sim_reduce,
		[ODPU_INVERT] = sim_invert,
	};

	functions[op->insn.opcode](sim, op);
}

static bool reads_weights(const struct odpu_insn *insn)
{
	return (insn->opcode == ODPU_CONV ||
		(insn->opcode == ODPU_WINDOW && insn->function == ODPU_FOLD_WEIGHTED)) &&
	       insn->y.size && insn->y.taps && insn->x.size && insn->x.taps;
}

static int32_t record_bytes(const struct odpu_insn *insn)
{
	const bool one =
		insn->shared_record || insn->opcode == ODPU_REDUCE || insn->opcode == ODPU_INVERT;

	if (insn->opcode == ODPU_FILL || insn->opcode == ODPU_MOVE || insn->out.type == ODPU_SUM)
		return 0;
	return (one ? 1 : insn->channels) * (int32_t)sizeof(struct odpu_record);
}

static void compute_on_chip(struct sim *sim, const struct odpu_insn *insn)
{
	struct sim_op op = { *insn, .items = 1 };

	for (int place = PLACE_IN; place <= PLACE_OUT; place++)
		op.places[place].data = sim->data;
	if (reads_weights(insn))
		op.places[PLACE_WEIGHTS].data =
			(uint8_t *)weights_read_taps(&sim->weights, &op.insn);
	if (record_bytes(insn))
		op.places[PLACE_RECORDS].data = (uint8_t *)weights_read(
			&sim->weights, insn->records, insn->records + record_bytes(insn));
	op.places[PLACE_TABLE].data = (uint8_t *)sim->tables[isa_format(insn->opcode)->engine];
	compute(sim, &op);
}

static void execute(struct sim *sim, const struct odpu_insn *insn, struct sim_result *result)
{
	if (insn->opcode == ODPU_MATRIX_TABLE || insn->opcode == ODPU_VECTOR_TABLE)
		set_table(sim, insn);
	else if (insn->opcode == ODPU_LOAD || insn->opcode == ODPU_STORE)
		sim_transfer(sim, insn, result);
	else
		compute_on_chip(sim, insn);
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

static uint8_t *host_memory(const struct sim_job *job, uint64_t address)
{
	size_t bytes;

	return job->bus.map(job->bus.context, address, false, &bytes);
}

static void run_whole_steps(struct sim *sim, struct sim_result *result)
{
	const struct sim_job *job = sim->job;
	const uint8_t *steps = host_memory(job, job->stream);
	uint8_t *bases[BASE_USED];
	struct whole_step step;

	for (int base = 0; base < BASE_USED; base++)
		bases[base] = host_memory(job, job->bases[base]);
	for (; result->offset < job->stream_bytes; result->offset += sizeof(step)) {
		struct sim_op op;

		memcpy(&step, steps + result->offset, sizeof(step));
		op = (struct sim_op){ step.insn, .items = step.items };
		for (int place = 0; place < PLACE_COUNT; place++) {
			if (step.places[place].base < 0)
				continue;
			op.places[place].data =
				bases[step.places[place].base] + step.places[place].offset;
			op.places[place].item_stride = step.places[place].item_stride;
		}
		compute(sim, &op);
		if (sim_job_stopped(job, result))
			return;
	}
}

struct sim_result sim_run(struct sim *sim, const struct sim_job *job)
{
	const int rounding = fegetround();
	struct sim_result result = { 0 };

	sim->job = job;
	/* The rescales round in floating point, on a thread that belongs to the application. */
	fesetround(FE_TONEAREST);
	(job->whole_steps ? run_whole_steps : run_stream)(sim, &result);
	fesetround(rounding);
	sim->job = NULL;
	return result;
}
