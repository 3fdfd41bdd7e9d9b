/* SPDX-License-Identifier: MIT */
/* The interface between the runtime and the operators that run on the CPU. */
#ifndef LIBACCEL_CPU_CPU_H
#define LIBACCEL_CPU_CPU_H

#include "compiler/base/threads.h"
#include "compiler/graph/graph.h"
#include "libaccel/kernels/features.h"

struct cpu_function;
struct pack_cache;

/* A node with known shapes, made ready to run. Once prepared, threads share it read-only. */
struct cpu_task {
	const struct node *node;
	enum simd_level simd;
	int threads;		  /* of any pool that it will run on */
	struct arena *arena;	  /* for `state` */
	struct pack_cache *packs; /* the model's; outlives the task */
	struct thread_pool *pool; /* for prepare() alone; may be NULL */
	/* Set by prepare(): */
	void *state;
	size_t scratch_bytes;
};

enum cpu_met {
	CPU_MET_INFINITY = 1 << 0,
	CPU_MET_NAN = 1 << 1 /* or infinities of both signs */
};

/* Buffers are aligned for their elements only, and must not be overrun, even by a read. */
struct cpu_call {
	const void *const *inputs; /* NULL where the node has none */
	void *const *outputs;
	void *scratch;		  /* BLOB_ALIGN-aligned */
	struct thread_pool *pool; /* may be NULL */
	/*
	 * For an operator whose output shapes depend on its inputs' data, as NonZero's do: it calls
	 * this for each such output, in place of using `outputs`. NULL if memory runs out.
	 */
	void *(*allocate)(const struct cpu_call *call, int output, const struct shape *shape);
	void *runtime;
	uint64_t *random; /* the state of the run's generator */
	bool greedy;	  /* sampling takes the likeliest class */
	atomic_uint *met; /* optional; ToDevice adds what it has met and cannot store */
};

enum cpu_aliasing {
	CPU_DISTINCT,
	CPU_IN_PLACE, /* output 0 may share the memory of a dying input of its shape and type */
	CPU_VIEW      /* output 0 has input 0's bytes: if they share memory, run() is not needed */
};

struct cpu_op {
	/* Optional. Refuses types that the operator lacks, and does all that needs no input data.
	 */
	int (*prepare)(struct cpu_task *task, struct error *error);
	/* Allocates nothing. Not called when every output is empty. */
	int (*run)(const struct cpu_task *task, const struct cpu_call *call, struct error *error);
	enum cpu_aliasing aliasing;
	/* Optional. Whether the size of an axis of input 0 that it keeps apart may change a bit. */
	bool (*rounding_follows)(const struct node *node, int axis);
	const struct cpu_function *function; /* of one element: see function.h */
};

/* NULL for the integer operators and for control flow. */
const struct cpu_op *cpu_op_find(enum op op);

/*
 * Fuses CPU nodes of a specialised graph: activations and additions into convolutions, and the
 * like. Tensors whose ids are set in `kept` (which may be NULL) are still computed.
 */
int cpu_fuse(struct graph *graph, const bool *kept, struct error *error);

/* Weights in a kernel's own layout, made once for all the shapes and threads of a model. */
struct pack_cache *pack_cache_create(void);
void pack_cache_destroy(struct pack_cache *cache);

#endif
