/* SPDX-License-Identifier: MIT */
/* Windows taken tap by tap, for the operators that have no kernel of their own. */
#ifndef LIBACCEL_CPU_RARE_POOLS_H
#define LIBACCEL_CPU_RARE_POOLS_H

#include "compiler/graph/geometry.h"
#include "libaccel/cpu/cpu.h"

int64_t window_taps(const struct window *window);
/* The input pixel under a tap, or -1 in the padding. Pixels are counted through the batch. */
int64_t window_source(const struct window *window, int64_t output_pixel, int64_t tap);

/* Fills the second output of a MaxPool, given its first. */
int max_pool_find_indices(const struct node *node, const struct cpu_call *call,
			  struct error *error);

#endif
