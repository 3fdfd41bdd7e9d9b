/* SPDX-License-Identifier: MIT */
/*
 * What the software device takes in place of a stream. A whole step is an instruction of any size
 * that works on memory, so it needs no tiles, loads or stores. It is never stored in a file.
 */
#ifndef COMPILER_ISA_WHOLE_STEP_H
#define COMPILER_ISA_WHOLE_STEP_H

#include <stdalign.h>

#include "uapi/odpu_isa.h"

/* A move goes from PLACE_IN to PLACE_OUT. */
enum whole_place {
	PLACE_IN,
	PLACE_OTHER,
	PLACE_ADDEND,
	PLACE_OUT,
	PLACE_WEIGHTS,
	PLACE_RECORDS,
	PLACE_TABLE,
	PLACE_COUNT
};

struct whole_step {
	alignas(ODPU_WORD_BYTES) struct odpu_insn insn; /* its addresses are 0 */
	int32_t items; /* of the batch, for each of which the instruction is repeated */
	struct {
		int32_t base; /* -1 if the step has no such place */
		int32_t offset, item_stride;
	} places[PLACE_COUNT];
};

#endif
