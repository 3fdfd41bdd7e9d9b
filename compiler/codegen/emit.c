// SPDX-License-Identifier: MIT
/* Walks each step's tiles or bands, and writes their loads, instruction and store. */
#include <stdlib.h>

#include "compiler/base/util.h"
#include "compiler/codegen/chain.h"
#include "compiler/codegen/order.h"
#include "compiler/codegen/ring.h"
#include "compiler/codegen/tiling.h"

enum {
	SLOT_TABLE,
	SLOT_RECORDS,
	SLOT_WEIGHTS,
	SLOT_COUNT
};

struct emitter {
	struct stream_plan *plan;
	struct order order;
	struct ring data, weights;
	size_t step, chain; /* the next of each */
	/* Of the step in hand: */
	int node;
	struct tiling tiling;
	int64_t partial_address;
	bool is_whole_job;
};

static void start_job(struct emitter *emitter)
{
	order_end_job(&emitter->order);
	ring_reset(&emitter->weights, 0, emitter->plan->config->weight_bytes);
	ring_reset(&emitter->data, emitter->data.start, emitter->data.end);
}

static void emit_transfer(struct emitter *emitter, const struct ring_slot *slot,
			  enum odpu_opcode opcode, enum odpu_buffer buffer)
{
	struct transfer transfer = slot->load;
	struct odpu_insn insn;

	transfer.to = slot->address;
	if (opcode == ODPU_STORE)
		transfer = transfer_reversed(&transfer);
	insn = transfer_instruction(&transfer, opcode);
	insn.base = plan_base_of(emitter->plan, slot->storage);
	insn.buffer = (int32_t)buffer;
	order_add(&emitter->order, &insn, (struct order_table){ 0 }, emitter->node);
}

static void fill_slots(struct emitter *emitter, enum odpu_buffer buffer, struct ring_slot *slots,
		       int count)
{
	if (!ring_take(buffer == ODPU_BUFFER_DATA ? &emitter->data : &emitter->weights, slots,
		       count))
		plan_fail(emitter->plan, STATUS_INTERNAL, "a tile does not fit on the chip");
	for (int i = 0; i < count; i++) {
		if (slots[i].storage && slots[i].bytes && !slots[i].present)
			emit_transfer(emitter, &slots[i], ODPU_LOAD, buffer);
	}
}

static struct ring_slot slot_for_bytes(struct place place, int64_t bytes)
{
	return (struct ring_slot){ place.storage, transfer_for_bytes(place.offset, bytes),
				   .bytes = bytes };
}

static struct order_table load_parameters(struct emitter *emitter, struct stream_step *tile)
{
	struct ring_slot slots[SLOT_COUNT] = {
		slot_for_bytes(tile->table, tile->table.storage ? TABLE_BYTES : 0),
		slot_for_bytes(tile->records, step_record_bytes(tile)),
		{ tile->weights.at.storage, transfer_for_weights(tile),
		  .bytes = step_weight_bytes(tile) },
	};

	fill_slots(emitter, ODPU_BUFFER_WEIGHTS, slots, SLOT_COUNT);
	tile->records.offset = slots[SLOT_RECORDS].address;
	tile->weights.at.offset = slots[SLOT_WEIGHTS].address;
	return (struct order_table){ tile->table, (int32_t)slots[SLOT_TABLE].address };
}

/* Points the tile at its staged operands. Returns the store that is to follow, if any. */
static struct ring_slot stage_operands(struct emitter *emitter, struct stream_step *tile, bool last)
{
	struct ring_slot slots[OPERAND_COUNT] = { 0 };

	for (int operand = 0; operand < OPERAND_COUNT; operand++) {
		struct access *access = &tile->operands[operand];
		struct staging staging;

		if (!emitter->tiling.staged[operand] || (operand > OPERAND_OTHER && !last) ||
		    (operand == OPERAND_IN && step_has_window(tile) && !tile->axes[0].size))
			continue;
		staging = transfer_for_operand(tile, operand);
		slots[operand] =
			(struct ring_slot){ operand == OPERAND_OUT ? 0 : access->at.storage,
					    staging.load, .bytes = staging.bytes };
		*access = staging.packed;
	}
	fill_slots(emitter, ODPU_BUFFER_DATA, slots, OPERAND_COUNT);
	for (int operand = 0; operand < OPERAND_COUNT; operand++)
		tile->operands[operand].at.offset += slots[operand].address;
	slots[OPERAND_OUT].storage = tile->operands[OPERAND_OUT].at.storage;
	return slots[OPERAND_OUT];
}

static void write_partial_sums(const struct emitter *emitter, struct stream_step *tile)
{
	int64_t sum = isa_type_bytes(ODPU_SUM), column = tile->extent[DIM_CHANNELS] * sum;
	struct access *out = &tile->operands[OPERAND_OUT];

	*out = (struct access){ { out->at.storage, emitter->partial_address },
				{ 0, tile->extent[DIM_COLUMNS] * column, column, sum },
				ODPU_SUM,
				0 };
	if (tile->walks_down) {
		out->stride[DIM_ROWS] = column;
		out->stride[DIM_COLUMNS] = tile->extent[DIM_ROWS] * column;
	}
	tile->operands[OPERAND_ADDEND].at = tile->records = tile->table = (struct place){ 0 };
}

/* The operand that a load or a store has in memory. */
static struct access *memory_end(struct stream_step *step)
{
	if (step->opcode != ODPU_LOAD && step->opcode != ODPU_STORE)
		return NULL;
	return &step->operands[step->opcode == ODPU_LOAD ? OPERAND_IN : OPERAND_OUT];
}

static void emit_tile(struct emitter *emitter, struct stream_step tile, bool first, bool last)
{
	struct order_table table;
	struct ring_slot store;
	struct odpu_insn insn;

	step_clip_input(&tile);
	if (!last)
		write_partial_sums(emitter, &tile);
	table = load_parameters(emitter, &tile);
	store = stage_operands(emitter, &tile, last);
	insn = step_instruction(&tile);
	insn.has_partial = !first;
	insn.partial = first ? 0 : (int32_t)emitter->partial_address;
	if (memory_end(&tile))
		insn.base = plan_base_of(emitter->plan, memory_end(&tile)->at.storage);
	order_add(&emitter->order, &insn, table, emitter->node);
	if (store.bytes)
		emit_transfer(emitter, &store, ODPU_STORE, ODPU_BUFFER_DATA);
}

/* `first` and `last` are about the parts of one sum. */
static void emit_loops(struct emitter *emitter, const struct stream_step *step, int level,
		       bool first, bool last)
{
	static const enum dim orders[2][DIM_COUNT] = {
		{ DIM_BATCH, DIM_ROWS, DIM_COLUMNS, DIM_CHANNELS, DIM_DEPTH, DIM_TAP_ROWS,
		  DIM_TAP_COLUMNS },
		{ DIM_CHANNELS, DIM_BATCH, DIM_ROWS, DIM_COLUMNS, DIM_DEPTH, DIM_TAP_ROWS,
		  DIM_TAP_COLUMNS },
	};
	const enum dim *order = orders[emitter->tiling.channels_first];
	int64_t extent, size;

	while (level < DIM_COUNT &&
	       step->extent[order[level]] <= emitter->tiling.size[order[level]])
		level++;
	if (level == DIM_COUNT) {
		if (first && emitter->is_whole_job &&
		    order_job_cycles(&emitter->order) >= emitter->plan->config->job_cycles)
			start_job(emitter);
		emit_tile(emitter, *step, first, last);
		return;
	}
	extent = step->extent[order[level]];
	size = emitter->tiling.size[order[level]];
	for (int64_t start = 0; start < extent && !emitter->plan->status; start += size) {
		struct stream_step part = *step;
		bool summed = level >= OUTPUT_DIMS;

		step_slice(&part, order[level], start, min64(size, extent - start));
		emit_loops(emitter, &part, level + 1, first && !(summed && start),
			   last && !(summed && start + size < extent));
	}
}

static void emit_step(struct emitter *emitter, size_t index)
{
	const struct stream_plan *plan = emitter->plan;
	struct stream_step step = plan->steps.items[index];
	struct gap gap = plan->gaps[index];

	/* Such a step has all its operands in memory, so it can be cut between any two tiles. */
	emitter->is_whole_job = step.starts_job && (index + 1 == plan->steps.count ||
						    plan->steps.items[index + 1].starts_job);
	emitter->node = step.node;
	emitter->tiling = tiling_choose(plan, index);
	emitter->partial_address = gap.start;
	ring_reset(&emitter->data, gap.start + emitter->tiling.partial_bytes, gap.end);
	for (int operand = 0; operand < OPERAND_COUNT; operand++) {
		struct place *at = &step.operands[operand].at;

		at->offset += plan->storages.items[at->storage].address;
		/* A copy with one end in memory, and not staged, is itself the load or the store.
		 */
		if (plan_in_memory(plan, &step.operands[operand]) &&
		    !emitter->tiling.staged[operand])
			step.opcode = operand == OPERAND_IN ? ODPU_LOAD : ODPU_STORE;
	}
	step.weights.at.offset += plan->storages.items[step.weights.at.storage].address;
	emit_loops(emitter, &step, 0, true, true);
}

static void emit_band(void *user, const struct band *band)
{
	struct emitter *emitter = user;
	const struct stream_storage *storages = emitter->plan->storages.items;
	struct stream_step step = band->step;
	struct access *in_memory = memory_end(&step);

	if (in_memory)
		in_memory->at.offset += storages[in_memory->at.storage].address;
	step.weights.at.offset += storages[step.weights.at.storage].address;
	emitter->node = step.node;
	emitter->is_whole_job = false;
	emitter->tiling = tiling_for_fields(&step, emitter->plan->config);
	emitter->partial_address = band->partial_address;
	emit_loops(emitter, &step, 0, band->first, band->last);
}

/* Emits the next step, or the chain that starts with it. */
static void emit_next(struct emitter *emitter)
{
	struct stream_plan *plan = emitter->plan;
	struct chain *chain =
		emitter->chain < plan->chains.count ? &plan->chains.items[emitter->chain] : NULL;

	if (plan->steps.items[emitter->step].starts_job)
		start_job(emitter);
	if (chain && (size_t)chain->first == emitter->step) {
		ring_reserve(&emitter->weights, chain->parameter_bytes);
		chain_run(chain, emit_band, emitter);
		emitter->step = (size_t)chain->end;
		emitter->chain++;
	} else {
		emit_step(emitter, emitter->step++);
	}
	plan_blame(plan, plan->nodes.items[emitter->node]);
}

static void emit_steps(struct emitter *emitter, size_t end)
{
	if (plan_is_whole(emitter->plan)) {
		plan_write_whole_steps(emitter->plan, emitter->step, end);
		emitter->step = end;
		return;
	}
	while (emitter->step < end && !emitter->plan->status)
		emit_next(emitter);
	order_end_job(&emitter->order);
}

/* Emits the device nodes from `first` on, and returns the position of the node after them. */
static size_t emit_partition(struct emitter *emitter, size_t first)
{
	struct stream_plan *plan = emitter->plan;
	struct program *program = plan->program;
	struct program_partition partition = { .first_node = (uint32_t)first,
					       .first_job = (uint32_t)program->jobs.count };
	size_t node = first, end = emitter->step;

	while (node < plan->nodes.count && plan->nodes.items[node]->on_device)
		node++;
	while (end < plan->steps.count && plan->steps.items[end].node < (int)node)
		end++;
	emit_steps(emitter, end);
	partition.node_count = (uint32_t)(node - first);
	partition.job_count = (uint32_t)program->jobs.count - partition.first_job;
	plan_allocated(plan, vector_push(&program->partitions, partition));
	return node;
}

int plan_emit(struct stream_plan *plan)
{
	struct emitter *emitter = calloc(1, sizeof(*emitter));

	if (!plan_allocated(plan, emitter))
		return plan->status;
	emitter->plan = plan;
	order_open(&emitter->order, plan);
	for (size_t node = 0; node < plan->nodes.count && !plan->status; node++) {
		if (plan->nodes.items[node]->on_device)
			node = emit_partition(emitter, node);
	}
	stream_close(&emitter->order.stream);
	free(emitter);
	return plan->status;
}
