// SPDX-License-Identifier: MIT
/* Adding storages, constants and steps to a plan. */
#include "compiler/codegen/plan.h"

#include <limits.h>
#include <string.h>

#include "compiler/base/map.h"
#include "compiler/base/util.h"
#include "compiler/codegen/choice.h"
#include "compiler/codegen/scan.h"

#define MAX_STEPS 500000

int plan_blame(struct stream_plan *plan, const struct node *node)
{
	if (plan->status && plan->status != STATUS_NO_MEMORY)
		node_prefix_error(node, plan->error);
	return plan->status;
}

int32_t plan_base_of(const struct stream_plan *plan, int storage)
{
	int segment = plan->storages.items[storage].segment;

	if (storage == STORAGE_WEIGHTS || segment == STORAGE_WEIGHTS)
		return BASE_WEIGHTS;
	return storage == STORAGE_PROGRAM || segment ? BASE_PROGRAM : BASE_ARENA;
}

struct view plan_temporary(struct stream_plan *plan, const struct view *like, enum odpu_type type)
{
	struct stream_storage storage = { .steps = { INT_MAX, -1 }, .ticks = { INT_MAX, -1 } };
	struct view view = *like;

	view.type = type;
	view.zero_point = type == ODPU_U8 ? like->zero_point : 0;
	storage.bytes = view_make_dense(&view);
	if (storage.bytes > MAX_SEGMENT_BYTES && !plan->trial_cycles)
		plan_fail(plan, STATUS_UNSUPPORTED,
			  "a tensor takes %lld MB; the device addresses 2048 MB",
			  (long long)(storage.bytes >> 20));
	view.at = (struct place){ (int)plan->storages.count, 0 };
	if (!plan_allocated(plan, vector_push(&plan->storages, storage)))
		view.at.storage = STORAGE_NONE;
	return view;
}

struct place plan_constant(struct stream_plan *plan, const void *data, int64_t bytes)
{
	struct program *program = plan->program;
	size_t start = program->image.count;
	int64_t padded = round_up(bytes, ODPU_WORD_BYTES);

	if (padded > MAX_SEGMENT_BYTES - (int64_t)start)
		plan_fail(plan, STATUS_UNSUPPORTED, "the program's constants take over 2048 MB");
	if (plan_is_real(plan) && bytes &&
	    plan_allocated(plan, vector_reserve(&program->image, start + (size_t)padded))) {
		program->image.count += (size_t)padded;
		memset(program->image.items + start, 0, (size_t)padded);
		if (data)
			memcpy(program->image.items + start, data, (size_t)bytes);
	}
	return (struct place){ STORAGE_PROGRAM, (int64_t)start };
}

struct place plan_share_constant(struct stream_plan *plan, struct place newest)
{
	const size_t bytes = plan->program->image.count - (size_t)newest.offset;
	const uint8_t *image = plan->program->image.items;
	int64_t *earlier;

	if (!plan_is_real(plan) || !bytes)
		return newest;
	earlier = &plan->shared[hash_bytes(0, image + newest.offset, bytes) % SHARED_CONSTANTS];
	if (*earlier + (int64_t)bytes > newest.offset ||
	    memcmp(image + *earlier, image + newest.offset, bytes) != 0)
		*earlier = newest.offset;
	else
		plan->program->image.count -= bytes;
	return (struct place){ STORAGE_PROGRAM, *earlier };
}

uint8_t *plan_constant_data(const struct stream_plan *plan, struct place place)
{
	if (place.storage == STORAGE_WEIGHTS)
		return (uint8_t *)plan->graph->device_weights + place.offset;
	return plan->program->image.items + place.offset;
}

static void widen(struct lifetime *interval, int index)
{
	interval->first = (int)min64(interval->first, index);
	interval->last = (int)max64(interval->last, index);
}

void plan_use_storage(struct stream_plan *plan, int storage, int tick)
{
	if (storage >= STORAGE_FIRST_OWN)
		widen(&plan->storages.items[storage].ticks, tick);
}

static void record_use(struct stream_plan *plan, int index)
{
	widen(&plan->storages.items[index].steps, (int)plan->steps.count);
	plan_use_storage(plan, index, (int)plan->steps.count + plan->node);
}

/* A constant operand gets a storage of its own, so that it can pass through a window. */
static void own_constant(struct stream_plan *plan, struct stream_step *step, enum operand operand)
{
	struct place *at = &step->operands[operand].at;
	struct stream_storage storage = { .steps = { INT_MAX, -1 },
					  .ticks = { INT_MAX, -1 },
					  .segment = at->storage,
					  .needs_memory = true };
	struct byte_range range;

	if (at->storage != STORAGE_WEIGHTS && at->storage != STORAGE_PROGRAM)
		return;
	range = scan_of(step).reaches[operand].all;
	storage.address = range.start;
	storage.bytes = range.end - range.start;
	if (plan_allocated(plan, vector_push(&plan->storages, storage)))
		*at = (struct place){ (int)plan->storages.count - 1, at->offset - range.start };
}

void plan_add_step(struct stream_plan *plan, const struct stream_step *step)
{
	struct stream_step added = *step;

	if (plan->steps.count >= MAX_STEPS)
		plan_fail(plan, STATUS_UNSUPPORTED, "the device's work has over %d steps",
			  MAX_STEPS);
	for (int dim = 0; dim < OUTPUT_DIMS; dim++) {
		if (!step->extent[dim])
			return;
	}
	if (plan->trial_cycles)
		*plan->trial_cycles += plan_is_whole(plan) ? step_whole_cycles(step)
							   : step_trial_cycles(step, plan->config);
	if (!plan_is_real(plan))
		return;
	for (int operand = 0; operand < OPERAND_COUNT; operand++) {
		own_constant(plan, &added, operand);
		record_use(plan, added.operands[operand].at.storage);
	}
	record_use(plan, step->weights.at.storage);
	/* The weight buffer is filled from memory only. */
	plan->storages.items[step->weights.at.storage].needs_memory = true;
	added.node = plan->node;
	plan_allocated(plan, vector_push(&plan->steps, added));
}
