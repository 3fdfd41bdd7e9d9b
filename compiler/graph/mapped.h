/* SPDX-License-Identifier: MIT */
/*
 * Large float constants start in the image of the model's file. Weights, which only convolutions
 * and matrix products read as input 1, may stay there: the CPU packs them into a layout of its own,
 * and so holds them once. These are the three stages of leaving the file.
 */
#ifndef COMPILER_GRAPH_MAPPED_H
#define COMPILER_GRAPH_MAPPED_H

#include "compiler/graph/graph.h"

/* After the import: copies misaligned constants but for weights, which passes read by memcpy(). */
int graph_align_constants(struct graph *graph, struct error *error);
/* After the passes: copies all but the weights. From now on those are read by blob_take() alone.
 */
int graph_detach_constants(struct graph *graph, struct error *error);
/* Copies the weights too, for whatever else has to read them. */
int graph_load_weights(struct graph *graph, struct error *error);

#endif
