/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_CPU_RARE_NORMS_H
#define LIBACCEL_CPU_RARE_NORMS_H

#include "libaccel/cpu/cpu.h"

/* Softmax or LogSoftmax. */
void softmax_of_doubles(const struct node *node, const double *input, double *output);

#endif
