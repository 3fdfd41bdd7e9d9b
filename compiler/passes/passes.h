/* SPDX-License-Identifier: MIT */
#ifndef COMPILER_PASSES_PASSES_H
#define COMPILER_PASSES_PASSES_H

#include "compiler/graph/evaluator.h"

/* Makes the named tensors the outputs of a graph that has just been imported. */
int graph_select_outputs(struct graph *graph, const char *const *names, int count,
			 struct error *error);

/*
 * Every rewrite that holds for all input shapes: folds constants and batch norms, drops
 * identities, cancels transposes, and recognises spelled-out operators. It leaves
 * QuantizeLinear and DequantizeLinear in place, on weights too, for the quantiser.
 */
int graph_simplify(struct graph *graph, const struct evaluator *evaluator, struct error *error);

/*
 * Spells operators that the device lacks in ones that it has, and simplifies again. Unless the
 * model is to be `calibrated`, it makes no tensor that would need a scale of its own.
 */
int graph_respell_for_device(struct graph *graph, bool calibrated,
			     const struct evaluator *evaluator, struct error *error);

/*
 * The rewrites that only the device gains by, for a graph whose weights are float constants. With
 * `keep_roundings`, only those that need no format but the ones that the model states.
 */
int graph_rewrite_for_device(struct graph *graph, bool keep_roundings, struct error *error);

/*
 * A clone for one shape of each input, which is checked against the model's. Shape arithmetic and
 * all other constant CPU nodes are folded; only data-dependent shapes stay unknown. Each Gradient
 * becomes the nodes that compute it.
 */
int graph_specialise(const struct graph *graph, const struct shape *input_shapes,
		     const struct evaluator *evaluator, struct graph **specialised,
		     struct error *error);

#endif
