/* SPDX-License-Identifier: MIT */
/* A specialised graph made ready to run: its steps, and where each tensor lies. Read-only. */
#ifndef LIBACCEL_EXEC_PLAN_H
#define LIBACCEL_EXEC_PLAN_H

#include "compiler/codegen/codegen.h"
#include "compiler/graph/control.h"
#include "libaccel/cpu/cpu.h"
#include "libaccel/device/device.h"

#define NO_STORAGE (-1)

enum step_kind {
	STEP_TASK,    /* a CPU node, prepared in advance */
	STEP_DYNAMIC, /* a CPU node with shapes that only a run tells */
	STEP_CONTROL, /* a node with subgraphs */
	STEP_DEVICE   /* a partition */
};

struct exec_step {
	enum step_kind kind;
	const struct node *node; /* the first of them */
	int node_count;
	const struct cpu_op *op;
	struct cpu_task task;
	bool is_view; /* the output shares the storage of input 0, so nothing is computed */
	size_t scratch_offset;
	const struct program_partition *partition;
	struct device_submission submission;	   /* all but the bases */
	struct exec_plan *subplans[MAX_SUBGRAPHS]; /* in the order of node_subgraphs() */
	int first_subframe;
};

enum storage_kind {
	STORAGE_INPUT,	/* the caller's; `place` is the input's index */
	STORAGE_ARENA,	/* `place` is an offset */
	STORAGE_DEVICE, /* `place` is an offset in the device's arena */
	STORAGE_GROWING /* of a size that only a run tells; `place` is the index of a buffer */
};

/* Memory that one tensor holds, or several in turn, as views or in place. */
struct exec_storage {
	enum storage_kind kind;
	size_t place, bytes;
	int first_step, last_step;
};

struct plan_settings {
	enum simd_level simd;
	int threads;
	struct pack_cache *packs;
	struct thread_pool *pool;      /* helps to pack weights; may be NULL */
	const bool *watched;	       /* by tensor id; may be NULL */
	const struct program *program; /* NULL without device nodes */
};

struct exec_plan {
	struct arena arena;
	const struct graph *graph;
	struct plan_settings settings;
	VECTOR(struct exec_step) steps;
	VECTOR(struct exec_storage) storages;
	int *storage_of; /* by tensor id; none for constants and those that stay on the device */
	size_t arena_bytes;
	int buffer_count, subframe_count;
	int max_operands; /* inputs and outputs of one CPU node */
};

/* The graph, and what the settings point to, must outlive the plan. */
int plan_create(const struct graph *graph, const struct plan_settings *settings,
		struct exec_plan **plan, struct error *error);
void plan_destroy(struct exec_plan *plan);

/* The last stage of plan_create(). */
int plan_memory(struct exec_plan *plan, struct error *error);

static inline bool plan_watches(const struct exec_plan *plan, const struct tensor *tensor)
{
	return tensor && plan->settings.watched && plan->settings.watched[tensor->id];
}

#endif
