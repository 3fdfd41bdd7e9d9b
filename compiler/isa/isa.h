/* SPDX-License-Identifier: MIT */
/* Encoding, checking and printing instructions, from the description in uapi/odpu_isa.h. */
#ifndef COMPILER_ISA_ISA_H
#define COMPILER_ISA_ISA_H

#include <stdbool.h>
#include <stddef.h>

#include "compiler/base/error.h"
#include "uapi/odpu_isa.h"
#include "uapi/odpu_numerics.h"

#define ISA_TEXT_BYTES 1536

struct isa_field {
	const char *name, *text;
	size_t member; /* offset in struct odpu_insn */
	int bits;
	bool is_signed;
};

struct isa_format {
	const char *mnemonic, *text;
	enum odpu_engine engine;
	const struct isa_field *fields;
	int field_count;
	int bytes;
};

/* NULL for an unknown opcode, name or index. Target 0 is the default. */
const struct isa_format *isa_format(int opcode);
const struct odpu_config *isa_target(int index);
const struct odpu_config *isa_target_by_name(const char *name);
const char *isa_fault_text(enum odpu_fault fault);

static inline int isa_type_bytes(int type)
{
	return type == ODPU_U8 ? 1 : type == ODPU_S16 ? 2 : type == ODPU_SUM ? 8 : 4;
}

/* Writes isa_format()->bytes bytes. Fails if a value does not fit its field. */
int isa_encode(const struct odpu_insn *insn, uint8_t *code, struct error *error);
/* The instruction's length, or 0 for an unknown opcode, a reserved bit or too few bytes. */
size_t isa_decode(const uint8_t *code, size_t available, struct odpu_insn *insn);
/*
 * The fault that the instruction raises before it touches anything. One that passes has valid
 * types and alignments, and stays inside the on-chip buffers.
 */
enum odpu_fault isa_check(const struct odpu_insn *insn, const struct odpu_config *config);
/* One line, without the fields that are zero. */
void isa_disassemble(const struct odpu_insn *insn, char text[ISA_TEXT_BYTES]);

#endif
