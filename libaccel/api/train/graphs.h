/* SPDX-License-Identifier: MIT */
/* The graphs of a training step, in ONNX's own operators. Each is NULL if memory runs out. */
#ifndef LIBACCEL_API_TRAIN_GRAPHS_H
#define LIBACCEL_API_TRAIN_GRAPHS_H

#include "libaccel/api/train/parts.h"

#define NO_CLASS (-1) /* the sample does not count */

enum loss_output {
	LOSS_OUTPUT, /* summed over the group */
	GUESSES_OUTPUT,
	FIRST_GRADIENT_OUTPUT
};

enum adam_input {
	ADAM_RATE,
	ADAM_STEP,
	ADAM_WEIGHTS, /* then the gradient and the two averages; all are vectors of any length */
	ADAM_INPUTS = ADAM_WEIGHTS + 4
};

/* The trained part, with the group's classes as one more input. */
struct graph *loss_graph(const struct parts *parts, bool with_gradient);
/* It gives the new weights and the two averages. */
struct graph *adam_graph(void);

#endif
