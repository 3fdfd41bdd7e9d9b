/* SPDX-License-Identifier: MIT */
/* If and Loop. Each subgraph is planned once, however its shapes change from trip to trip. */
#ifndef LIBACCEL_RUNTIME_CONTROL_H
#define LIBACCEL_RUNTIME_CONTROL_H

#include "libaccel/runtime/frame.h"

/* Returns their number, which is 0 for any other node. */
int control_subgraphs(const struct node *node, const struct graph *subgraphs[MAX_SUBPLANS]);
int control_run(struct frame *frame, const struct step *step, const struct value *inputs,
		struct run *run, struct error *error);

#endif
