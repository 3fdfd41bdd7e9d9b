/* SPDX-License-Identifier: MIT */
/* Functions of one element. functions.c defines each, and tuned/activation.c runs them. */
#ifndef LIBACCEL_CPU_FUNCTION_H
#define LIBACCEL_CPU_FUNCTION_H

#include "libaccel/cpu/cpu.h"
#include "libaccel/kernels/f32/f32.h"

/* A change of sign, which wraps around, and then a clamp. */
struct whole_function {
	enum {
		WHOLE_SAME,
		WHOLE_NEGATED,
		WHOLE_MAGNITUDE
	} sign;
	int64_t low, high;
};

/* The ways to compute a function. One is enough, and a type that none of them suits is refused. */
struct cpu_function {
	/* For float32, as a SIMD kernel, which can also be fused into the node before. */
	const struct f32_activation *simd;
	struct f32_activation (*simd_for)(const struct node *node);
	/* For float64 and, if there is no SIMD kernel, for every type that is left. */
	double (*plain)(double x);
	void (*plain_for)(const struct node *node, double *values, int64_t count);
	/* For the integers that int64_t holds. */
	const struct whole_function *whole;
	/* The result is then clamped to inputs 1 and 2, where the node has them. */
	bool clamps;
};

int function_prepare(struct cpu_task *task, struct error *error);
int function_run(const struct cpu_task *task, const struct cpu_call *call, struct error *error);

#endif
