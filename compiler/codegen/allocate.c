// SPDX-License-Identifier: MIT
/* Cuts the steps into jobs, and puts each storage on the chip, in windows or in the arena. */
#include <stdlib.h>

#include "compiler/base/placement.h"
#include "compiler/base/util.h"
#include "compiler/codegen/chain.h"
#include "compiler/codegen/fuse.h"

/* No cache line of any board holds two tensors. */
#define ARENA_ALIGN 128
#define CHIP_ALIGN 64
/* How long temporaries are held after their last use, and up to what share of the buffer. */
#define HOLD_STEPS 16
#define HOLD_SHARE 0.8

struct allocation {
	struct placement *blocks;
	int *owners; /* the storage of each block */
	size_t count;
	struct gap *gaps;
	struct survey survey;
	/* For each step: */
	struct fusion *fusions;
	int *jobs;
	int64_t *live; /* bytes on the chip */
};

/* Nothing stays on the chip from one job to the next. */
static void number_jobs(struct stream_plan *plan, int *jobs)
{
	for (size_t i = 0; i < plan->steps.count; i++)
		jobs[i] = i ? jobs[i - 1] + plan->steps.items[i].starts_job : 0;
	vector_for_each(storage, &plan->storages) {
		if (storage->steps.last > storage->steps.first)
			storage->needs_memory |=
				jobs[storage->steps.first] != jobs[storage->steps.last];
	}
}

static void cut_partitions(struct stream_plan *plan, int *jobs)
{
	int node = 0;

	vector_for_each(step, &plan->steps) {
		step->starts_job = step == plan->steps.items;
		for (; node < step->node; node++)
			step->starts_job |= !plan->nodes.items[node]->on_device;
	}
	number_jobs(plan, jobs);
}

static void cut_jobs(struct stream_plan *plan, struct allocation *allocation)
{
	double cycles = 0;

	for (int i = 0; i < (int)plan->steps.count; i = allocation->fusions[i].end) {
		const struct fusion *fusion = &allocation->fusions[i];
		struct stream_step *step = &plan->steps.items[i];
		struct workload work = step_workload(step);
		double own =
			fusion->end - i > 1 ? fusion->cycles : workload_cycles(&work, plan->config);

		step->starts_job |= cycles + own > plan->config->job_cycles;
		cycles = step->starts_job ? own : cycles + own;
	}
	number_jobs(plan, allocation->jobs);
}

static void add_block(struct allocation *allocation, int owner, int64_t bytes, struct lifetime life)
{
	allocation->owners[allocation->count] = owner;
	allocation->blocks[allocation->count++] =
		(struct placement){ bytes, life.first, life.last, 0 };
}

/*
 * A step that reuses the bytes of a storage must wait for that one's last reader. So where there is
 * room to spare, a node's temporaries are held for some more steps, and its parts can overlap.
 */
static void hold_longer(const struct stream_plan *plan, struct allocation *allocation)
{
	const int steps = (int)plan->steps.count;
	int64_t *live = allocation->live, sum = 0;

	for (size_t i = 0; i < allocation->count; i++) {
		live[allocation->blocks[i].first] += allocation->blocks[i].bytes;
		live[allocation->blocks[i].last + 1] -= allocation->blocks[i].bytes;
	}
	for (int step = 0; step < steps; step++) {
		sum += live[step];
		live[step] = sum + (int64_t)allocation->fusions[step].room;
	}
	for (size_t i = 0; i < allocation->count; i++) {
		struct placement *block = &allocation->blocks[i];
		int end = (int)min64(block->last + HOLD_STEPS, steps - 1);

		while (block->last < end &&
		       plan->steps.items[block->last + 1].node ==
			       plan->steps.items[block->first].node &&
		       (double)(live[block->last + 1] + block->bytes) <=
			       HOLD_SHARE * plan->config->data_bytes)
			live[++block->last] += block->bytes;
	}
}

static int place_on_chip(struct stream_plan *plan, struct allocation *allocation)
{
	int64_t capacity = plan->config->data_bytes - plan->config->data_bytes / STAGING_SHARE;

	for (int i = STORAGE_FIRST_OWN; i < (int)plan->storages.count; i++) {
		const struct stream_storage *storage = &plan->storages.items[i];

		if (storage->stays && !storage->needs_memory)
			add_block(allocation, i, storage->bytes,
				  (struct lifetime){
					  allocation->fusions[storage->steps.first].first,
					  allocation->fusions[storage->steps.last].end - 1 });
	}
	hold_longer(plan, allocation);
	TRY(place_blocks_within(allocation->blocks, allocation->count, CHIP_ALIGN, capacity,
				plan->error));
	for (size_t i = 0; i < allocation->count; i++) {
		struct stream_storage *storage = &plan->storages.items[allocation->owners[i]];

		storage->address = allocation->blocks[i].offset;
		storage->on_chip = storage->address != UNPLACED;
	}
	return 0;
}

static int earlier_first(const void *left, const void *right)
{
	return ((const struct placement *)left)->first - ((const struct placement *)right)->first;
}

static int lower_first(const void *left, const void *right)
{
	return (int)(((const struct placement *)left)->offset -
		     ((const struct placement *)right)->offset);
}

/* Between those of the blocks, sorted by offset, that are in use at some time in `life`. */
static size_t list_gaps(const struct placement *blocks, size_t count, struct lifetime life,
			int64_t bytes, struct gap *gaps)
{
	size_t found = 0;
	int64_t top = 0;

	for (size_t i = 0; i < count; i++) {
		if (blocks[i].first > life.last || blocks[i].last < life.first)
			continue;
		if (blocks[i].offset > top)
			gaps[found++] = (struct gap){ top, blocks[i].offset };
		top = max64(top, round_up(blocks[i].offset + blocks[i].bytes, CHIP_ALIGN));
	}
	gaps[found] = (struct gap){ top, bytes };
	return found + 1;
}

static struct gap longest_gap(const struct gap *gaps, size_t count)
{
	struct gap best = { 0 };

	for (size_t i = 0; i < count; i++) {
		if (gaps[i].end - gaps[i].start > best.end - best.start)
			best = gaps[i];
	}
	return best;
}

/* A chain that proves too long for its room is halved. */
static void add_chains(struct stream_plan *plan, struct allocation *allocation,
		       struct fusion fusion, size_t gap_count)
{
	struct fusion rest = fusion;

	if (fusion.end - fusion.first < 2 || plan->status ||
	    chain_add(plan, &allocation->survey, fusion.first, fusion.end, fusion.pace,
		      allocation->gaps, gap_count))
		return;
	fusion.end = rest.first = (fusion.first + fusion.end) / 2;
	add_chains(plan, allocation, fusion, gap_count);
	add_chains(plan, allocation, rest, gap_count);
}

/* Staging also keeps clear of the neighbouring steps' storages, so as not to wait for them. */
static void fill_gaps(struct stream_plan *plan, struct allocation *allocation)
{
	struct placement *blocks = allocation->blocks;
	int32_t bytes = plan->config->data_bytes;
	size_t live = 0, next = 0, count;

	qsort(blocks, allocation->count, sizeof(*blocks), earlier_first);
	for (int first = 0; first < (int)plan->steps.count;
	     first = allocation->fusions[first].end) {
		const struct fusion *fusion = &allocation->fusions[first];
		size_t kept = 0;

		for (; next < allocation->count && blocks[next].first <= fusion->end; next++)
			blocks[live++] = blocks[next];
		for (size_t i = 0; i < live; i++) {
			if (blocks[i].offset != UNPLACED && blocks[i].last >= first - 1)
				blocks[kept++] = blocks[i];
		}
		live = kept;
		qsort(blocks, live, sizeof(*blocks), lower_first);
		count = list_gaps(blocks, live, (struct lifetime){ first - 1, fusion->end }, bytes,
				  allocation->gaps);
		for (int step = first; step < fusion->end; step++)
			plan->gaps[step] = longest_gap(allocation->gaps, count);
		add_chains(plan, allocation, *fusion,
			   list_gaps(blocks, live, (struct lifetime){ first, fusion->end - 1 },
				     bytes, allocation->gaps));
	}
}

/* A chain uses all its storages throughout, but those that live in its windows need no memory. */
static void update_ticks(struct stream_plan *plan, const struct chain *chain)
{
	for (int i = 0; i < chain->window_count; i++) {
		int index = chain->windows[i].storage;
		struct stream_storage *storage = &plan->storages.items[index];

		plan_use_storage(plan, index, chain->first + plan->steps.items[chain->first].node);
		plan_use_storage(plan, index,
				 chain->end - 1 + plan->steps.items[chain->end - 1].node);
		if (!storage->needs_memory && storage->steps.first >= chain->first &&
		    storage->steps.last < chain->end)
			storage->ticks.last = -1;
	}
	for (int i = chain->first; i < chain->end; i++)
		plan_use_storage(plan, plan->steps.items[i].weights.at.storage,
				 chain->end - 1 + plan->steps.items[chain->end - 1].node);
}

static int place_in_arena(struct stream_plan *plan, struct allocation *allocation)
{
	int64_t total;

	allocation->count = 0;
	for (int i = STORAGE_FIRST_OWN; i < (int)plan->storages.count; i++) {
		const struct stream_storage *storage = &plan->storages.items[i];

		if (!storage->on_chip && !storage->segment && storage->ticks.last >= 0)
			add_block(allocation, i, storage->bytes, storage->ticks);
	}
	TRY(place_blocks(allocation->blocks, allocation->count, ARENA_ALIGN, &total, plan->error));
	if (total > MAX_SEGMENT_BYTES)
		return fail(plan->error, STATUS_UNSUPPORTED,
			    "a run needs %lld MB of tensors; the device addresses 2048 MB",
			    (long long)(total >> 20));
	plan->program->arena_bytes = (uint64_t)total;
	for (size_t i = 0; i < allocation->count; i++)
		plan->storages.items[allocation->owners[i]].address = allocation->blocks[i].offset;
	vector_for_each(binding, &plan->program->bindings)
		binding->offset = (uint32_t)plan->storages.items[binding->offset].address;
	return 0;
}

static int allocate(struct stream_plan *plan, struct allocation *allocation, struct arena *arena)
{
	if (plan_is_whole(plan))
		return place_in_arena(plan, allocation);
	if (!survey_open(&allocation->survey, plan, arena))
		return fail_no_memory(plan->error);
	cut_partitions(plan, allocation->jobs);
	if (!fuse_steps(plan, &allocation->survey, allocation->fusions))
		return fail_no_memory(plan->error);
	cut_jobs(plan, allocation);
	TRY(place_on_chip(plan, allocation));
	fill_gaps(plan, allocation);
	TRY(plan->status);
	vector_for_each(chain, &plan->chains)
		update_ticks(plan, chain);
	return place_in_arena(plan, allocation);
}

int plan_allocate(struct stream_plan *plan)
{
	struct arena arena = { 0 };
	struct allocation allocation = {
		.blocks = arena_alloc(&arena, plan->storages.count, sizeof(struct placement)),
		.owners = arena_alloc(&arena, plan->storages.count, sizeof(int)),
		.gaps = arena_alloc(&arena, plan->storages.count + 1, sizeof(struct gap)),
		.fusions = arena_alloc(&arena, plan->steps.count, sizeof(struct fusion)),
		.live = arena_alloc(&arena, plan->steps.count + 1, sizeof(int64_t)),
		.jobs = arena_alloc(&arena, plan->steps.count, sizeof(int)),
	};

	plan->gaps = arena_alloc(&plan->arena, plan->steps.count + 1, sizeof(*plan->gaps));
	if (plan_allocated(plan, plan->gaps && !arena.failed))
		plan->status = allocate(plan, &allocation, &arena);
	arena_release(&arena);
	return plan->status;
}
