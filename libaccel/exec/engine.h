/* SPDX-License-Identifier: MIT */
/* An engine is a graph on one device, with its cache of specialisations; threads share it. */
#ifndef LIBACCEL_EXEC_ENGINE_H
#define LIBACCEL_EXEC_ENGINE_H

#include "compiler/base/lock.h"
#include "compiler/file/file.h"
#include "compiler/graph/evaluator.h"
#include "libaccel/exec/plan.h"

#define CACHED_SPECIALISATIONS 8

/* Everything for one shape of each input. It lasts while the cache or a runner holds it. */
struct specialisation {
	atomic_int references;
	struct shape *shapes;
	struct graph *graph;
	bool *watched;
	struct program generated;
	const struct program *program; /* that one, a stored one, or NULL */
	struct device_buffer *image;
	struct exec_plan *plan;
};

/* What these point to must outlive the engine. */
struct engine_settings {
	const struct graph *graph;
	struct device *device; /* NULL if the graph has no device nodes */
	int threads;
	struct pack_cache *packs;
	const bool *watched;	       /* by tensor id; may be NULL */
	const struct model_file *file; /* with streams to look in first; may be NULL */
};

struct engine {
	struct engine_settings settings;
	enum simd_level simd;
	struct lock lock;
	struct device_buffer *weights;
	struct specialisation *cache[CACHED_SPECIALISATIONS]; /* the last used first */
};

bool graph_uses_device(const struct graph *graph);

/*
 * The graph as it is run for these shapes: specialised, fused and partitioned. `watched`, if not
 * NULL, is replaced by a list for the new graph, which the caller frees, even after a failure.
 */
int graph_for_shapes(const struct graph *graph, const struct shape *shapes, bool **watched,
		     struct graph **result, struct error *error);

void engine_init(struct engine *engine, const struct engine_settings *settings);
void engine_release(struct engine *engine);
/* Finds or makes the specialisation for the inputs' shapes, and gives the caller a reference. */
int engine_specialise(struct engine *engine, const struct value *inputs, struct thread_pool *pool,
		      struct specialisation **result, struct error *error);
bool specialisation_fits(const struct specialisation *specialisation, const struct value *inputs);
void specialisation_unref(struct specialisation *specialisation);

#endif
