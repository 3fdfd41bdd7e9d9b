/* SPDX-License-Identifier: MIT */
/* What the code generator and the devices agree on, beyond the instructions. */
#ifndef COMPILER_ISA_JOB_H
#define COMPILER_ISA_JOB_H

#include <stdint.h>

/* What the streams expect in the base registers. */
enum {
	BASE_WEIGHTS, /* graph->device_weights; read only */
	BASE_PROGRAM, /* program->image; read only */
	BASE_ARENA,   /* program->arena_bytes for each run in flight */
	BASE_USED,
	BASE_PIXELS = BASE_USED /* and the next: planes for codegen/pixels.h alone; read only */
};

/* A range of the image that is submitted as a whole, and assumes nothing about the chip. */
struct program_job {
	uint32_t offset, bytes;
	uint64_t cycles;
};

#endif
