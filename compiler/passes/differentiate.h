/* SPDX-License-Identifier: MIT */
#ifndef COMPILER_PASSES_DIFFERENTIATE_H
#define COMPILER_PASSES_DIFFERENTIATE_H

#include "compiler/graph/graph.h"

bool graph_has_variables(const struct graph *graph);
/* Replaces each Gradient by ordinary nodes, and drops the Variables. Shapes must be settled. */
int graph_differentiate(struct graph *graph, struct error *error);
/* Moves each optimiser up to its gradient, which is then still in the cache, and dies early. */
void graph_update_early(struct graph *graph);

#endif
