/* SPDX-License-Identifier: MIT */
/* Add, Sub, Mul, Div, Max, Min and PRelu of float32. */
#ifndef LIBACCEL_CPU_TUNED_BINARY_H
#define LIBACCEL_CPU_TUNED_BINARY_H

#include "libaccel/cpu/cpu.h"

/* Whether cpu_float_binary runs the node. */
bool is_float_binary(const struct node *node);

extern const struct cpu_op cpu_float_binary;

#endif
