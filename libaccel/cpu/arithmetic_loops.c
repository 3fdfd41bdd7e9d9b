// SPDX-License-Identifier: MIT
/*
 * Integers wrap around. Dividing one by 0 gives 0, as on Arm, so that no input can make the
 * process trap.
 */
#include <math.h>

#include "libaccel/cpu/arithmetic.h"
#include "libaccel/cpu/convert.h"
#include "libaccel/cpu/task.h"

#define EACH_ELEMENT(type, a_value, b_value, expression)        \
	_Pragma("omp simd") for (int64_t i = 0; i < count; i++) \
	{                                                       \
		type a = a_value, b = b_value;                  \
                                                                \
		out[i] = expression;                            \
	}

#define LOOP(name, type, result_type, expression)                     \
	static void name(const struct walk_row *row)                  \
	{                                                             \
		const type *x = row->data[1], *y = row->data[2];      \
		const type first_x = x[0], first_y = y[0];            \
		result_type *out = row->data[0];                      \
		int64_t count = row->count;                           \
                                                                      \
		if (!row->steps[2]) {                                 \
			EACH_ELEMENT(type, x[i], first_y, expression) \
		} else if (!row->steps[1]) {                          \
			EACH_ELEMENT(type, first_x, y[i], expression) \
		} else {                                              \
			EACH_ELEMENT(type, x[i], y[i], expression)    \
		}                                                     \
	}

#define REAL_LOOPS(name, expression)                 \
	LOOP(name##_float, float, float, expression) \
	LOOP(name##_double, double, double, expression)
#define SIGNED_LOOP(name, expression) LOOP(name##_signed, int64_t, int64_t, expression)
#define UNSIGNED_LOOP(name, expression) LOOP(name##_unsigned, uint64_t, uint64_t, expression)
/* Indices, masks and pixels come in these types, so they are not widened for the usual functions.
 */
#define NARROW_LOOPS(name, int32_type, expression)             \
	LOOP(name##_int32, int32_type, int32_type, expression) \
	LOOP(name##_uint8, uint8_t, uint8_t, expression)
#define WRAPPING_LOOPS(name, expression) \
	REAL_LOOPS(name, expression)     \
	UNSIGNED_LOOP(name, expression) NARROW_LOOPS(name, uint32_t, expression)
#define LOGIC_LOOPS(name, operator)                \
	UNSIGNED_LOOP(name, a operator b)          \
	NARROW_LOOPS(name, uint32_t, a operator b) \
	LOOP(name##_bool, uint8_t, uint8_t, (a != 0) operator(b != 0))
#define COMPARISON_LOOPS(name, operator)                    \
	LOOP(name##_float, float, uint8_t, a operator b)    \
	LOOP(name##_double, double, uint8_t, a operator b)  \
	LOOP(name##_int32, int32_t, uint8_t, a operator b)  \
	LOOP(name##_uint8, uint8_t, uint8_t, a operator b)  \
	LOOP(name##_signed, int64_t, uint8_t, a operator b) \
	LOOP(name##_unsigned, uint64_t, uint8_t, a operator b)

static double real_floor_mod(double a, double b)
{
	double rest = fmod(a, b);

	if (rest == 0)
		return copysign(0, b);
	return (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t integer_divide(int64_t a, int64_t b)
{
	if (b == -1)
		return (int64_t)(0 - (uint64_t)a);
	return b ? a / b : 0;
}

static int64_t integer_truncated_mod(int64_t a, int64_t b)
{
	return b == 0 || b == -1 ? 0 : a % b;
}

static int64_t integer_floor_mod(int64_t a, int64_t b)
{
	int64_t rest = integer_truncated_mod(a, b);

	return rest && (rest < 0) != (b < 0) ? rest + b : rest;
}

static int64_t integer_power(int64_t base, int64_t exponent)
{
	uint64_t result = 1, square = base;

	if (exponent < 0 && base != 1 && base != -1)
		return 0;
	for (uint64_t bits = exponent; bits; bits >>= 1, square *= square)
		if (bits & 1)
			result *= square;
	return (int64_t)result;
}

/* The formatter would take some of these products for pointers. */
/* clang-format off */
WRAPPING_LOOPS(add, a + b)
WRAPPING_LOOPS(subtract, a - b)
WRAPPING_LOOPS(multiply, a * b)
REAL_LOOPS(divide, a / b)
SIGNED_LOOP(divide, integer_divide(a, b))
UNSIGNED_LOOP(divide, b ? a / b : 0)
REAL_LOOPS(max, a > b || isnan(a) ? a : b)
SIGNED_LOOP(max, max64(a, b))
UNSIGNED_LOOP(max, a > b ? a : b)
NARROW_LOOPS(max, int32_t, a > b ? a : b)
REAL_LOOPS(min, a < b || isnan(a) ? a : b)
SIGNED_LOOP(min, min64(a, b))
UNSIGNED_LOOP(min, a < b ? a : b)
NARROW_LOOPS(min, int32_t, a < b ? a : b)
REAL_LOOPS(prelu, a < 0 ? a * b : a)
SIGNED_LOOP(prelu, a < 0 ? (int64_t)((uint64_t)a * b) : a)
LOOP(any_power_float, float, float, powf(a, b))
LOOP(power_double, double, double, pow(a, b))
SIGNED_LOOP(power, integer_power(a, b))
REAL_LOOPS(floor_mod, real_floor_mod(a, b))
SIGNED_LOOP(floor_mod, integer_floor_mod(a, b))
REAL_LOOPS(truncated_mod, fmod((double)a, (double)b))
SIGNED_LOOP(truncated_mod, integer_truncated_mod(a, b))
UNSIGNED_LOOP(mod, b ? a % b : 0)
LOGIC_LOOPS(and, &)
LOGIC_LOOPS(or, |)
LOGIC_LOOPS(xor, ^)
UNSIGNED_LOOP(shift_left, b < 64 ? a << b : 0)
SIGNED_LOOP(shift_right, a >> (b >= 0 && b < 64 ? b : 63))
UNSIGNED_LOOP(shift_right, b < 64 ? a >> b : 0)
COMPARISON_LOOPS(equal, ==)
COMPARISON_LOOPS(less, <)
COMPARISON_LOOPS(less_or_equal, <=)
COMPARISON_LOOPS(greater, >)
COMPARISON_LOOPS(greater_or_equal, >=)
LOOP(small_power_float, float, float, a * (b > 2 ? a * a : a))
/* clang-format on */

/* Norms square, and GELU cubes; powf() takes many times as long. */
static void power_float(const struct walk_row *row)
{
	float exponent = *(const float *)row->data[2];

	if (!row->steps[2] && (exponent == 2 || exponent == 3))
		small_power_float(row);
	else
		any_power_float(row);
}

enum loop_kind {
	LOOP_FLOAT,
	LOOP_DOUBLE,
	LOOP_SIGNED,
	LOOP_UNSIGNED,
	LOOP_INT32,
	LOOP_UINT8,
	LOOP_BOOL,
	LOOP_KIND_COUNT
};

static const enum dtype kind_types[] = { DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT64, DTYPE_UINT64,
					 DTYPE_INT32,	DTYPE_UINT8,   DTYPE_BOOL };

#define REALS(name) name##_float, name##_double
#define NARROW(name) name##_int32, name##_uint8
#define ALL(name) REALS(name), name##_signed, name##_unsigned, NARROW(name)
#define WRAPPING(name) REALS(name), name##_unsigned, name##_unsigned, NARROW(name)
#define LOGIC(name) NULL, NULL, name##_unsigned, name##_unsigned, NARROW(name), name##_bool

static void (*const loops[BINARY_FUNCTION_COUNT][LOOP_KIND_COUNT])(const struct walk_row *) = {
	[BINARY_ADD] = { WRAPPING(add) },
	[BINARY_SUBTRACT] = { WRAPPING(subtract) },
	[BINARY_MULTIPLY] = { WRAPPING(multiply) },
	[BINARY_DIVIDE] = { REALS(divide), divide_signed, divide_unsigned },
	[BINARY_MAX] = { ALL(max) },
	[BINARY_MIN] = { ALL(min) },
	[BINARY_PRELU] = { REALS(prelu), prelu_signed },
	[BINARY_POWER] = { REALS(power), power_signed },
	[BINARY_FLOOR_MOD] = { REALS(floor_mod), floor_mod_signed, mod_unsigned },
	[BINARY_TRUNCATED_MOD] = { REALS(truncated_mod), truncated_mod_signed, mod_unsigned },
	[BINARY_AND] = { LOGIC(and) },
	[BINARY_OR] = { LOGIC(or) },
	[BINARY_XOR] = { LOGIC(xor) },
	[BINARY_SHIFT_LEFT] = { NULL, NULL, shift_left_unsigned, shift_left_unsigned },
	[BINARY_SHIFT_RIGHT] = { NULL, NULL, shift_right_signed, shift_right_unsigned },
	[BINARY_EQUAL] = { ALL(equal) },
	[BINARY_LESS] = { ALL(less) },
	[BINARY_LESS_OR_EQUAL] = { ALL(less_or_equal) },
	[BINARY_GREATER] = { ALL(greater) },
	[BINARY_GREATER_OR_EQUAL] = { ALL(greater_or_equal) },
};

static enum loop_kind choose_kind(enum binary_function function, enum dtype a, enum dtype b)
{
	if (dtype_is_float(a))
		return a == DTYPE_FLOAT64 ? LOOP_DOUBLE : LOOP_FLOAT;
	if (dtype_is_float(b))
		return LOOP_DOUBLE;
	for (enum loop_kind kind = LOOP_INT32; kind < LOOP_KIND_COUNT; kind++)
		if (a == kind_types[kind] && loops[function][kind])
			return kind;
	return a == DTYPE_UINT64 ? LOOP_UNSIGNED : LOOP_SIGNED;
}

bool binary_init(struct binary *binary, enum binary_function function, enum dtype a, enum dtype b)
{
	enum loop_kind kind = choose_kind(function, a, b);
	bool compares = function >= BINARY_EQUAL;
	enum dtype wide = kind_types[kind];

	*binary = (struct binary){ .loop = loops[function][kind],
				   .types = { compares ? DTYPE_BOOL : a, a, b },
				   .loop_types = { compares ? DTYPE_BOOL : wide, wide, wide },
				   .converts = a != wide || b != wide };
	return binary->loop;
}

static void convert_and_loop(const struct binary *binary, const struct walk_row *row)
{
	union chunk chunks[3];
	struct walk_row wide = { { &chunks[0] }, row->steps, 0 };

	for (int64_t done = 0; done < row->count; done += wide.count) {
		wide.count = min64(row->count - done, CHUNK_ELEMENTS);
		for (int i = 1; i < 3; i++)
			wide.data[i] =
				(void *)converted(&chunks[i], binary->loop_types[i],
						  (char *)row->data[i] + done * row->steps[i],
						  binary->types[i], row->steps[i] ? wide.count : 1);
		binary->loop(&wide);
		convert((char *)row->data[0] + done * row->steps[0], binary->types[0], &chunks[0],
			binary->loop_types[0], wide.count);
	}
}

void binary_row(const void *context, const struct walk_row *row)
{
	const struct binary *binary = context;

	if (binary->converts)
		convert_and_loop(binary, row);
	else
		binary->loop(row);
}
