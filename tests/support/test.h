/* SPDX-License-Identifier: MIT */
/* What every unit test includes: cmocka, and repeatable random numbers. */
#ifndef TESTS_SUPPORT_TEST_H
#define TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

/* cmocka has a fail() too. The library's is the one to keep, so fail_test() replaces fail_msg(). */
#include "compiler/base/error.h"
#pragma push_macro("fail")
#undef fail
#include <cmocka.h>
#pragma pop_macro("fail")

#define fail_test(...) (print_error(__VA_ARGS__), print_error("\n"), _fail(__FILE__, __LINE__))

/* Asserts that a call succeeds, and shows its message if not. */
#define assert_ok(call, error)                            \
	do {                                              \
		if (call)                                 \
			fail_test("%s", (error).message); \
	} while (0)

/* The state starts as the seed. */
static inline uint32_t random_bits(uint64_t *state)
{
	uint64_t mixed = *state = *state * 6364136223846793005ULL + 1442695040888963407ULL;

	return (uint32_t)(((mixed ^ (mixed >> 32)) * 0x9e3779b97f4a7c15ULL) >> 32);
}

/* From low to high, both included. */
static inline int random_int(uint64_t *state, int low, int high)
{
	return (int)(low + random_bits(state) % ((int64_t)high - low + 1));
}

static inline float random_float(uint64_t *state, float low, float high)
{
	return low + (high - low) * (float)(random_bits(state) >> 8) / (1 << 24);
}

#endif
