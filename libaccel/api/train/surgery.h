/* SPDX-License-Identifier: MIT */
/* Changes to a graph's inputs and outputs. As in graph.h, a failure to allocate is sticky. */
#ifndef LIBACCEL_API_TRAIN_SURGERY_H
#define LIBACCEL_API_TRAIN_SURGERY_H

#include "compiler/graph/graph.h"

/* The graph keeps no ports of this kind. */
void drop_inputs(struct graph *graph);
void drop_outputs(struct graph *graph);
/* The tensor loses its data or its producer. */
void make_input(struct graph *graph, struct tensor *tensor);
struct tensor *new_input(struct graph *graph, const char *name, enum dtype dtype,
			 const struct shape *shape);
/* Accepts NULL. */
void make_output(struct graph *graph, struct tensor *tensor);
/* Sets the mark, by tensor id, of everything that is computed from a marked tensor. */
void mark_followers(const struct graph *graph, bool *marks);
/* For the shapes that its inputs have. Tensors keep their ids. */
int specialise_as_declared(const struct graph *graph, struct graph **specialised,
			   struct error *error);

#endif
