// SPDX-License-Identifier: MIT
/* Prints the manual's table of encodings from the description of the instruction set. */
#include <stdio.h>

#include "compiler/isa/isa.h"

static void describe(int opcode)
{
	static const char *const engines[] = { "load", "store", "matrix", "vector" };
	const struct isa_format *format = isa_format(opcode);

	printf("\n## `%s`\n\n%s Opcode %d, %s engine, %d bytes.\n\n", format->mnemonic,
	       format->text, opcode, engines[format->engine], format->bytes);
	printf("| bits | field | meaning |\n|---|---|---|\n");
	for (int i = 0, bit = 0; i < format->field_count; bit += format->fields[i++].bits) {
		const struct isa_field *field = &format->fields[i];

		printf("| %d:%d | `%s`%s | %s |\n", bit + field->bits - 1, bit, field->name,
		       field->is_signed ? ", signed" : "", field->text);
	}
}

int main(void)
{
	printf("# Instruction encoding\n\n"
	       "`make docs` writes this page from `uapi/odpu_isa.h`. "
	       "[Instruction set](instruction-set.md) says what the instructions do.\n");
	for (int opcode = 1; opcode < ODPU_OPCODE_END; opcode++)
		describe(opcode);
	return fflush(stdout) != 0;
}
