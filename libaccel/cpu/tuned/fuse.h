/* SPDX-License-Identifier: MIT */
/* The parts of cpu_fuse(). */
#ifndef LIBACCEL_CPU_TUNED_FUSE_H
#define LIBACCEL_CPU_TUNED_FUSE_H

#include "libaccel/cpu/tuned/tuned.h"

/* Replaces the attention that ends in the MatMul `last`, if there is one. */
void fuse_attention(struct graph *graph, struct node *last, const bool *kept);

#endif
