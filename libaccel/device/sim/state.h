/* SPDX-License-Identifier: MIT */
/* What the software device's own files share. */
#ifndef LIBACCEL_DEVICE_SIM_STATE_H
#define LIBACCEL_DEVICE_SIM_STATE_H

#include "compiler/isa/whole_step.h"
#include "libaccel/device/sim/sim.h"
#include "libaccel/device/sim/weights.h"
#include "libaccel/kernels/integer/integer.h"

#define SIM_SLAB_GROUPS 4
#define SIM_PATCH_BYTES (256 * 1024)
/* The most input elements that one output takes from one patch. */
#define SIM_PASS_ELEMENTS 16384

/*
 * A whole step, or an instruction of a stream. The operands' addresses count from their places.
 * The places of the weights, the records and the table are where those start.
 */
struct sim_op {
	struct odpu_insn insn;
	int items;
	struct {
		uint8_t *data;
		ptrdiff_t item_stride;
	} places[PLACE_COUNT];
};

/* Where the kernels find a tile's inputs. Strides are in bytes. */
struct patch {
	const uint8_t *data;
	ptrdiff_t tap_row, tap_column, plane;
	int64_t position_row, position_column;
	int32_t offsets[INT_POSITIONS + INT_SPARE_POSITIONS];
	uint8_t slots[INT_POSITIONS + INT_SPARE_POSITIONS];
};

/* One thread's scratch memory. */
struct sim_worker {
	alignas(INT_VECTOR_BYTES) struct int_sums sums;
	int32_t terms[2][INT_POSITIONS + INT_SPARE_POSITIONS][INT_PITCH];
	uint8_t packed[SIM_PATCH_BYTES + INT_VECTOR_BYTES];
	uint8_t blank[2 * SIM_PASS_ELEMENTS]; /* the pixel that skipped taps read */
	struct int_records records[SIM_SLAB_GROUPS];
	int32_t initial[SIM_SLAB_GROUPS][INT_GROUP];
	enum odpu_type blank_type;
	struct patch patch;
	int64_t slab; /* that `records` and `initial` are for; -1 at the start of an instruction */
	struct int_winograd_scratch
		winograd; /* not cleared, so it takes no memory until it is used */
};

struct sim {
	const struct odpu_config *config;
	const struct int_kernels *kernels;
	struct thread_pool *pool;
	struct sim_worker *workers;
	int worker_count;

	const struct sim_job *job;
	uint8_t *data;
	struct weight_buffer weights;
	int16_t tables[ODPU_ENGINE_COUNT][ODPU_TABLE_ENTRIES];
};

static inline uint8_t *sim_place(const struct sim_op *op, enum whole_place place, int item)
{
	return op->places[place].data + item * op->places[place].item_stride;
}

static inline bool sim_stopping(const struct sim *sim)
{
	return sim_job_must_stop(sim->job);
}

/* How many threads are worth waking for about this many cycles of work. */
int sim_threads_for(const struct sim *sim, double cycles);
/* Runs tasks 0 to count - 1, or fewer if the job is stopped. */
void sim_parallel(struct sim *sim, int threads, int64_t count,
		  void (*run)(const void *context, struct sim_worker *worker, int64_t task),
		  const void *context);

/* A load or a store. */
void sim_transfer(struct sim *sim, const struct odpu_insn *insn, struct sim_result *result);
/* A move or a fill. */
void sim_move(struct sim *sim, const struct sim_op *op);
void sim_conv(struct sim *sim, const struct sim_op *op);
void sim_window(struct sim *sim, const struct sim_op *op);
void sim_element(struct sim *sim, const struct sim_op *op);
void sim_reduce(struct sim *sim, const struct sim_op *op);
void sim_invert(struct sim *sim, const struct sim_op *op);

#endif
