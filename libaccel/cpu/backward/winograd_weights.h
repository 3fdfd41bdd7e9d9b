/* SPDX-License-Identifier: MIT */
/* The weights' gradient of a 3x3 convolution with stride 1, on the tiles of the forward form. */
#ifndef LIBACCEL_CPU_BACKWARD_WINOGRAD_WEIGHTS_H
#define LIBACCEL_CPU_BACKWARD_WINOGRAD_WEIGHTS_H

#include "libaccel/cpu/backward/parts.h"
#include "libaccel/cpu/tuned/sweep.h"

/* An item of work sums one block of the weights' points over one part of the tiles. */
struct winograd_weights {
	const struct sweep *sweep;
	int64_t size;			   /* of a tile; 0 if the direct form is faster */
	int64_t rows, columns, tiles;	   /* the first two in an image */
	int64_t inputs, outputs;	   /* of a block, in whole vectors */
	int64_t blocks, chunk;		   /* tiles are transformed a chunk at a time */
	int64_t x_step, dy_step, sum_step; /* between points */
	struct parts parts;
	size_t scratch;
};

struct winograd_weights winograd_weights_plan(struct cpu_task *task, const struct sweep *sweep);
void winograd_weights_run(const struct winograd_weights *plan, const struct cpu_task *task,
			  const struct cpu_call *call);

#endif
