// SPDX-License-Identifier: MIT
#include "libaccel/cpu/cpu.h"

#define CPU_OP(id, definition) extern const struct cpu_op definition;
#include "libaccel/cpu/registry.def"
#undef CPU_OP

static const struct cpu_op *const cpu_ops[OP_COUNT] = {
#define CPU_OP(id, definition) [OP_##id] = &(definition),
#include "libaccel/cpu/registry.def"
#undef CPU_OP
};

const struct cpu_op *cpu_op_find(enum op op)
{
	return cpu_ops[op];
}
