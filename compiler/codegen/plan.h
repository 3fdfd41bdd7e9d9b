/* SPDX-License-Identifier: MIT */
/*
 * What the code generator's stages share. Lowering turns nodes into steps on storages; allocation
 * joins steps into chains, cuts them into jobs and gives each storage an address; emission cuts
 * each step into tiles or bands and writes its instructions. A failure is sticky: later calls do
 * nothing, and each stage returns it.
 */
#ifndef COMPILER_CODEGEN_PLAN_H
#define COMPILER_CODEGEN_PLAN_H

#include "compiler/codegen/codegen.h"
#include "compiler/codegen/step.h"

/* What a base register and an offset can reach. */
#define MAX_SEGMENT_BYTES INT32_MAX

#define SHARED_CONSTANTS 256
#define RECALLED_WAYS 256

/* The first storages are the two read-only segments. */
enum {
	STORAGE_NONE,
	STORAGE_WEIGHTS,
	STORAGE_PROGRAM,
	STORAGE_FIRST_OWN
};

/* Both ends are included. */
struct lifetime {
	int first, last;
};

struct stream_storage {
	int64_t bytes, address;
	struct lifetime steps; /* empty until a step uses it */
	struct lifetime ticks; /* in which nodes count as well as steps, for the CPU's uses */
	int segment; /* for a constant operand: the read-only storage that it is a part of */
	bool needs_memory;
	bool stays, on_chip; /* whether it should be whole on the chip, and whether it is */
};

struct recalled_way {
	uint64_t key;
	int way;
};

struct stream_plan {
	const struct graph *graph;
	const struct odpu_config *config;
	struct program *program;
	struct error *error;
	int status;
	VECTOR(struct stream_storage) storages;
	VECTOR(struct stream_step) steps;
	VECTOR(const struct node *) nodes;
	VECTOR(struct chain) chains;
	struct arena arena;
	int node;			  /* the one being lowered */
	struct gap *gaps;		  /* the longest, for each step */
	int64_t shared[SHARED_CONSTANTS]; /* offsets of constants, by their hashes */
	struct recalled_way recalled[RECALLED_WAYS];
	double *trial_cycles; /* set while a lowering is only being tried: see choice.h */
};

/* A stretch of the data buffer that holds no storage: room for windows, or to stage tiles in. */
struct gap {
	int64_t start, end;
};

#define plan_fail(plan, code, ...) \
	((void)((plan)->status || ((plan)->status = fail((plan)->error, code, __VA_ARGS__))))

static inline bool plan_allocated(struct stream_plan *plan, bool success)
{
	if (!success)
		plan_fail(plan, STATUS_NO_MEMORY, "out of memory");
	return success;
}

/* Whether the constants that are being added have bytes to fill. */
static inline bool plan_is_real(const struct stream_plan *plan)
{
	return !plan->status && !plan->trial_cycles;
}

static inline bool plan_in_memory(const struct stream_plan *plan, const struct access *access)
{
	return access->at.storage && !plan->storages.items[access->at.storage].on_chip;
}

/* Whole steps are lowered in the plainest way, since the others serve the array's shape. */
static inline bool plan_is_whole(const struct stream_plan *plan)
{
	return plan->program->whole;
}

/* Names the node in the plan's error, if it has one. Returns the status. */
int plan_blame(struct stream_plan *plan, const struct node *node);
int32_t plan_base_of(const struct stream_plan *plan, int storage);

/* A new dense storage with the axes of `like`. */
struct view plan_temporary(struct stream_plan *plan, const struct view *like, enum odpu_type type);
/* Adds to the program's constants. Given NULL, leaves zeroes for plan_constant_data() to fill. */
struct place plan_constant(struct stream_plan *plan, const void *data, int64_t bytes);
/* Finishes the newest constant: if a recent one has the same bytes, that takes its place. */
struct place plan_share_constant(struct stream_plan *plan, struct place newest);
/* Valid until the next constant is added. */
uint8_t *plan_constant_data(const struct stream_plan *plan, struct place place);
void plan_use_storage(struct stream_plan *plan, int storage, int tick);

/* Adds a step of the node that is being lowered. */
void plan_add_step(struct stream_plan *plan, const struct stream_step *step);
/*
 * Adds the steps that apply `pattern` at each position of the output, whatever its rank. Operands
 * are broadcast to match. `weights`, if given, says which ones each position uses.
 */
void plan_add_pointwise(struct stream_plan *plan, const struct stream_step *pattern,
			const struct view operands[OPERAND_COUNT], const struct view *weights);
/* These take views of any strides. A copy onto itself adds nothing. */
void plan_add_copy(struct stream_plan *plan, const struct view *from, const struct view *to,
		   bool flip);
void plan_add_fill(struct stream_plan *plan, const struct view *to, int value);

int plan_lower(struct stream_plan *plan);
int plan_allocate(struct stream_plan *plan);
int plan_emit(struct stream_plan *plan);
/* Adds these steps to a whole program, as one job. */
void plan_write_whole_steps(struct stream_plan *plan, size_t first, size_t end);

#endif
