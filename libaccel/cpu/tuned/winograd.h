/* SPDX-License-Identifier: MIT */
/* 3x3 convolutions with stride 1, in 2.25 or 4 times fewer multiplications. */
#ifndef LIBACCEL_CPU_TUNED_WINOGRAD_H
#define LIBACCEL_CPU_TUNED_WINOGRAD_H

#include "libaccel/cpu/tuned/product.h"

/* The part of a tile that exists along one axis, and the offset of its first pixel. */
struct tile_span {
	int64_t offset;
	int begin, end;
};

/* Whether the layer has a Winograd form at all. */
bool winograd_suits(const struct sweep *sweep, int64_t groups);
/* An item of work is a strip of adjacent panels on one block of tiles. */
struct winograd {
	int64_t rows, columns; /* of tiles, in an image */
	/* For the output and the input: each row of tiles, then each column. */
	struct tile_span *spans[2];
	int64_t tiles, blocks, strips;
	int64_t strip;				      /* in columns */
	int64_t input_pitch, input_step, output_step; /* between tiles, and between points */
	int64_t worker_floats;
	size_t scratch;
};

/* If it beats the direct product, sets the matrix's tile size and plans. */
int winograd_plan(struct winograd *winograd, struct product *product, struct cpu_task *task,
		  struct error *error);
void winograd_run(const struct winograd *winograd, const struct product *product,
		  const struct operands *operands, const struct cpu_task *task,
		  const struct cpu_call *call);

#endif
