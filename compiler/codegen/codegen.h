/* SPDX-License-Identifier: MIT */
/* From a quantised graph with known shapes to command streams. */
#ifndef COMPILER_CODEGEN_CODEGEN_H
#define COMPILER_CODEGEN_CODEGEN_H

#include "compiler/graph/graph.h"
#include "compiler/isa/job.h"
#include "uapi/odpu_isa.h"

/* Raise it in a release whose streams are faster, so that those stored in files are not used. */
#define CODEGEN_VERSION 1

/* Neighbouring device nodes, counted in graph order. Their jobs run in order. */
struct program_partition {
	uint32_t first_node, node_count;
	uint32_t first_job, job_count;
};

/*
 * A tensor that crosses between the CPU and the device lies in the arena, dense and row-major,
 * on cache lines of its own. It is valid from its producer to its last reader.
 */
struct program_binding {
	uint32_t tensor_id, offset;
};

/* What a modelled cycle is spent on. Work that other work hides does not count. */
enum cause {
	CAUSE_MULTIPLYING,
	CAUSE_IDLE_LANES,
	CAUSE_SIXTEEN_BITS,
	CAUSE_WINDOWS,
	CAUSE_ELEMENTS,
	CAUSE_MOVES,
	CAUSE_NORMS,
	CAUSE_TABLES,
	CAUSE_MEMORY,
	CAUSE_WEIGHTS,
	CAUSE_LATENCY,
	CAUSE_COUNT
};

struct cause_text {
	const char *key, *description;
};

struct cause_text cause_text(enum cause cause);

/* A device node's part of the modelled cycles. */
struct program_layer {
	uint64_t node_id, cycles;
};

struct program {
	VECTOR(uint8_t) image; /* instructions, and the constants that depend on shapes */
	bool whole;	       /* its jobs are of whole steps, and it has no cycles */
	uint64_t arena_bytes;
	uint64_t cycles;
	uint64_t causes[CAUSE_COUNT]; /* not stored in files */
	VECTOR(struct program_job) jobs;
	VECTOR(struct program_partition) partitions;
	VECTOR(struct program_binding) bindings;
	VECTOR(struct program_layer) layers;
};

/* Moves the constants that the device reads into one blob. Call it once, after quantising. */
int graph_gather_device_weights(struct graph *graph, struct error *error);

/* Reorders a specialised graph so that its device nodes form as few partitions as possible. */
int graph_partition(struct graph *graph, struct error *error);

/*
 * Takes a partitioned graph. With no `config`, it makes whole steps (isa/whole_step.h) and not
 * streams. On failure there is nothing to release.
 */
int program_generate(const struct graph *graph, const struct odpu_config *config,
		     struct program *program, struct error *error);
void program_release(struct program *program);

#endif
