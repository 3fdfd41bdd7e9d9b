// SPDX-License-Identifier: MIT
/* Writes the steps as they are, for the software device. */
#include "compiler/base/util.h"
#include "compiler/codegen/scan.h"
#include "compiler/codegen/tiling.h"
#include "compiler/codegen/transfer.h"
#include "compiler/isa/whole_step.h"

static int64_t storage_bytes(const struct stream_plan *plan, int storage)
{
	if (storage == STORAGE_WEIGHTS)
		return (int64_t)plan->graph->device_weight_bytes;
	if (storage == STORAGE_PROGRAM)
		return (int64_t)plan->program->image.count;
	return plan->storages.items[storage].bytes;
}

/* No buffer or MMU confines a whole step when it runs, so the bytes that it touches are checked. */
static void set_place(struct stream_plan *plan, struct whole_step *whole, enum whole_place place,
		      struct place at, int64_t item_stride, struct byte_range touched)
{
	const struct stream_storage *storage = &plan->storages.items[at.storage];

	whole->places[place].base = -1;
	if (!at.storage || touched.start == touched.end)
		return;
	if (touched.start < 0 || touched.end > storage_bytes(plan, at.storage) ||
	    (storage->segment &&
	     (storage->address < 0 ||
	      storage->address + storage->bytes > storage_bytes(plan, storage->segment))))
		plan_fail(plan, STATUS_INTERNAL, "a step reaches outside its operand");
	whole->places[place].base = plan_base_of(plan, at.storage);
	whole->places[place].offset = (int32_t)(storage->address + at.offset);
	whole->places[place].item_stride = whole->items > 1 ? (int32_t)item_stride : 0;
}

static struct byte_range bytes_from(struct place at, int64_t bytes)
{
	return (struct byte_range){ at.offset, at.offset + bytes };
}

static void repeat_range(struct byte_range *range, int64_t count, int64_t stride)
{
	*(stride < 0 ? &range->start : &range->end) += (count - 1) * stride;
}

static struct byte_range weights_touched(const struct stream_step *step)
{
	const struct transfer load = transfer_for_weights(step);
	struct byte_range range = bytes_from(step->weights.at, load.bytes);

	if (!step_weight_bytes(step))
		return (struct byte_range){ 0 };
	for (int loop = 0; loop < ODPU_LOOPS; loop++)
		repeat_range(&range, load.count[loop], load.from_stride[loop]);
	repeat_range(&range, step->extent[DIM_BATCH], step->weights.batch_stride);
	return range;
}

static bool fits_fields(const struct stream_step *step)
{
	for (int i = 0; step_has_window(step) && i < 2; i++) {
		if (step->axes[i].origin < INT32_MIN || step_span(step, i) > INT32_MAX)
			return false;
	}
	return true;
}

static struct odpu_insn whole_instruction(struct stream_step step)
{
	struct odpu_insn insn;

	for (int operand = 0; operand < OPERAND_COUNT; operand++)
		step.operands[operand].at.offset = 0;
	step.records.offset = 0;
	step.weights.at.offset = 0;
	insn = step_instruction(&step);
	insn.weights.row_stride = (int32_t)step.weights.tap_stride[0];
	insn.weights.column_stride = (int32_t)step.weights.tap_stride[1];
	insn.weights.block_stride = (int32_t)step.weights.block_stride;
	return insn;
}

static void add_step(struct stream_plan *plan, struct stream_step step)
{
	struct whole_step whole;
	struct scan scan;

	step_clip_input(&step);
	if (!fits_fields(&step)) {
		plan_fail(plan, STATUS_UNSUPPORTED, "its window spans over %d inputs", INT32_MAX);
		return;
	}
	scan = scan_of(&step);
	if (step_has_window(&step) && !step.axes[0].size)
		scan.reaches[OPERAND_IN].all = (struct byte_range){ 0 };
	whole = (struct whole_step){ whole_instruction(step),
				     .items = (int32_t)step.extent[DIM_BATCH] };
	for (int operand = 0; operand < OPERAND_COUNT; operand++)
		set_place(plan, &whole, PLACE_IN + operand, step.operands[operand].at,
			  step.operands[operand].stride[DIM_BATCH], scan.reaches[operand].all);
	set_place(plan, &whole, PLACE_WEIGHTS, step.weights.at, step.weights.batch_stride,
		  weights_touched(&step));
	set_place(plan, &whole, PLACE_RECORDS, step.records, 0,
		  bytes_from(step.records, step_record_bytes(&step)));
	set_place(plan, &whole, PLACE_TABLE, step.table, 0, bytes_from(step.table, TABLE_BYTES));
	plan_constant(plan, &whole, sizeof(whole));
}

void plan_write_whole_steps(struct stream_plan *plan, size_t first, size_t end)
{
	struct program *program = plan->program;
	struct program_job job = { .offset = (uint32_t)program->image.count };

	for (size_t i = first; i < end && !plan->status; i++) {
		add_step(plan, plan->steps.items[i]);
		plan_blame(plan, plan->nodes.items[plan->steps.items[i].node]);
	}
	job.bytes = (uint32_t)program->image.count - job.offset;
	if (job.bytes)
		plan_allocated(plan, vector_push(&program->jobs, job));
}
