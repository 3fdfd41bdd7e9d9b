/* SPDX-License-Identifier: MIT */
#ifndef COMPILER_BASE_UTIL_H
#define COMPILER_BASE_UTIL_H

#include <stdint.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

static inline int64_t min64(int64_t a, int64_t b)
{
	return a < b ? a : b;
}

static inline int64_t max64(int64_t a, int64_t b)
{
	return a > b ? a : b;
}

static inline int64_t clamp64(int64_t value, int64_t low, int64_t high)
{
	return min64(max64(value, low), high);
}

/* The divisor is positive; the value may have either sign. */
static inline int64_t floor_div(int64_t value, int64_t divisor)
{
	return value / divisor - (value % divisor < 0);
}

static inline int64_t ceil_div(int64_t value, int64_t divisor)
{
	return value / divisor + (value % divisor > 0);
}

static inline int64_t round_up(int64_t value, int64_t multiple)
{
	return ceil_div(value, multiple) * multiple;
}

#endif
