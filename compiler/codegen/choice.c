// SPDX-License-Identifier: MIT
#include "compiler/codegen/choice.h"

#include <math.h>

#include "compiler/base/util.h"
#include "compiler/isa/timing.h"

/* Tiles are not known yet, so a step is taken to run in bands of this many rows. */
#define BAND_ROWS 16
#define BAND_CYCLES 30
#define STEP_CYCLES 100
/* The engines work side by side, and in most networks the matrix engine has more to do. */
#define MATRIX_PRICE 1.3
/* Of the temporaries that are too large for the chip, most pass through it in bands. */
#define SPILLED_SHARE 0.1
/* No gain is worth a temporary that may not fit the memory that the device addresses. */
#define HUGE_BYTES (MAX_SEGMENT_BYTES / 16)
#define HUGE_PRICE 1000
/* A later way is less plain, so it has to be this much faster than the best so far. */
#define MARGIN 1.04

double step_trial_cycles(const struct stream_step *step, const struct odpu_config *config)
{
	const int64_t rows = step->extent[DIM_ROWS];
	const double price = step->opcode == ODPU_CONV ? MATRIX_PRICE : 1;
	struct stream_step band = *step;
	struct odpu_insn insn;
	double bands, parameters = (double)(step_weight_bytes(step) + step_record_bytes(step));

	if (step_has_window(step))
		band.extent[DIM_ROWS] = min64(rows, BAND_ROWS);
	bands = (double)step->extent[DIM_BATCH] * (double)rows / (double)band.extent[DIM_ROWS];
	insn = step_instruction(&band);
	return bands * (price * timing_of(&insn, config).busy + BAND_CYCLES) + STEP_CYCLES +
	       timing_of_memory(parameters, config) / 2;
}

double step_whole_cycles(const struct stream_step *step)
{
	const int64_t *extent = step->extent;
	const double blocks = (double)ceil_div(extent[DIM_CHANNELS], ODPU_BLOCK_CHANNELS);
	const double quads = (double)ceil_div(extent[DIM_DEPTH], ODPU_BLOCK_DEPTH);
	const double width = (1 + (step->operands[OPERAND_IN].type == ODPU_S16))
			     << step->weights.wide;
	/* A lone block waits for its inputs, and part of a quad has to be packed. */
	const double tap =
		fmax(blocks, 1.5) * quads * width / 2 + (extent[DIM_DEPTH] % ODPU_BLOCK_DEPTH != 0);
	const double stage = ceil(blocks / 2) * (step->table.storage ? 14 : 7);

	return (double)extent[DIM_BATCH] * (double)extent[DIM_ROWS] * (double)extent[DIM_COLUMNS] *
		       ((double)step_taps(step) * tap + stage) +
	       (double)step_weight_bytes(step) / 8 + 10 * STEP_CYCLES;
}

static double spill_cycles(const struct stream_plan *plan, size_t first_storage)
{
	double cycles = 0;

	for (size_t i = first_storage; i < plan->storages.count; i++) {
		const int64_t bytes = plan->storages.items[i].bytes;

		if (bytes > HUGE_BYTES)
			cycles += HUGE_PRICE * (double)bytes;
		else if (bytes > plan->config->data_bytes / 2 && !plan_is_whole(plan))
			cycles += timing_of_memory(2 * SPILLED_SHARE * (double)bytes, plan->config);
	}
	return cycles;
}

double plan_try_way(struct stream_plan *plan, lowering_way *add, const void *work, int way)
{
	const size_t storages = plan->storages.count;
	double cycles = 0, *outer = plan->trial_cycles;

	plan->trial_cycles = &cycles;
	cycles = add(plan, work, way) ? cycles + spill_cycles(plan, storages) : INFINITY;
	plan->trial_cycles = outer;
	plan->storages.count = storages;
	return cycles;
}

static void add_best(struct stream_plan *plan, uint64_t key, lowering_way *add, const void *work,
		     int count)
{
	struct recalled_way *recalled = &plan->recalled[key % RECALLED_WAYS];
	int best = key && recalled->key == key && recalled->way < count ? recalled->way : -1;
	double fewest = best < 0 ? INFINITY : plan_try_way(plan, add, work, best);
	const bool searches = isinf(fewest);

	for (int way = 0; searches && way < count && !plan->status; way++) {
		double cycles = plan_try_way(plan, add, work, way);

		if (cycles * (best > 0 ? 1 : MARGIN) < fewest) {
			fewest = cycles;
			best = way;
		}
	}
	if (plan->status)
		return;
	if (key)
		*recalled = (struct recalled_way){ key, best };
	if (plan->trial_cycles)
		*plan->trial_cycles += fewest;
	else
		add(plan, work, best);
}

void plan_add_recalled(struct stream_plan *plan, uint64_t key, lowering_way *add, const void *work,
		       int count)
{
	if (!plan_is_whole(plan))
		add_best(plan, key, add, work, count);
	else if (!plan->status)
		add(plan, work, 0);
}
