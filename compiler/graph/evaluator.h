/* SPDX-License-Identifier: MIT */
/* How the compiler runs graphs. Its caller supplies this, so that it needs no runtime itself. */
#ifndef COMPILER_GRAPH_EVALUATOR_H
#define COMPILER_GRAPH_EVALUATOR_H

#include "compiler/graph/graph.h"

struct evaluation;

/* Sees a tensor of the opened graph, by id, once it is computed. It may change the data. */
typedef int (*observer_fn)(void *user, int tensor_id, struct value *value, struct error *error);

struct evaluator {
	void *context;
	/* Runs a CPU node whose inputs are all constants, and sets its outputs' shapes and data. */
	int (*fold)(void *context, struct node *node, struct error *error);
	/*
	 * Prepares a graph, which may have unknown dimensions and device nodes, for any number of
	 * runs. The observer sees the inputs and the tensors whose ids are set in `watched`; others
	 * may be fused away. The graph must outlive the evaluation, unchanged.
	 */
	int (*open)(void *context, const struct graph *graph, const bool *watched,
		    struct evaluation **evaluation, struct error *error);
	int (*run)(struct evaluation *evaluation, const struct value *inputs, observer_fn observer,
		   void *user, struct error *error);
	void (*close)(struct evaluation *evaluation);
};

#endif
