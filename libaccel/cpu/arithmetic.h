/* SPDX-License-Identifier: MIT */
/* Functions of two elements, for all types. */
#ifndef LIBACCEL_CPU_ARITHMETIC_H
#define LIBACCEL_CPU_ARITHMETIC_H

#include "libaccel/cpu/walk.h"

enum binary_function {
	BINARY_ADD,
	BINARY_SUBTRACT,
	BINARY_MULTIPLY,
	BINARY_DIVIDE,
	BINARY_MAX,
	BINARY_MIN,
	BINARY_PRELU,
	BINARY_POWER,
	BINARY_FLOOR_MOD,
	BINARY_TRUNCATED_MOD,
	BINARY_AND,
	BINARY_OR,
	BINARY_XOR,
	BINARY_SHIFT_LEFT,
	BINARY_SHIFT_RIGHT,
	/* Those from here on give bool. */
	BINARY_EQUAL,
	BINARY_LESS,
	BINARY_LESS_OR_EQUAL,
	BINARY_GREATER,
	BINARY_GREATER_OR_EQUAL,
	BINARY_FUNCTION_COUNT
};

struct binary {
	void (*loop)(const struct walk_row *row);
	enum dtype types[3], loop_types[3]; /* of the result and the operands */
	bool converts;
};

/* False if the function is not defined for such operands. */
bool binary_init(struct binary *binary, enum binary_function function, enum dtype a, enum dtype b);
/* A walk_fn, for the rows that walk_broadcast() gives; its context is a struct binary. */
void binary_row(const void *context, const struct walk_row *row);

#endif
