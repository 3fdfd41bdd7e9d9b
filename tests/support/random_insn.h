/* SPDX-License-Identifier: MIT */
/* The instructions of random streams. */
#ifndef TESTS_SUPPORT_RANDOM_INSN_H
#define TESTS_SUPPORT_RANDOM_INSN_H

#include "compiler/isa/isa.h"

static inline bool is_transfer(int opcode)
{
	return opcode == ODPU_LOAD || opcode == ODPU_FILL || opcode == ODPU_STORE ||
	       opcode == ODPU_MOVE;
}

bool one_in(uint64_t *random, int n);
/* From 1 to `most`, with each order of magnitude as likely as the next. */
int random_extent(uint64_t *random, int most);
/*
 * A valid instruction that does not race with itself, of any opcode but a table's. It has no
 * waits, and the memory that it names starts at offset 0 of base 0.
 */
struct odpu_insn random_insn(uint64_t *random, const struct odpu_config *config, int opcode,
			     int effort);

#endif
