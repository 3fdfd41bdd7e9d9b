/* SPDX-License-Identifier: MIT */
/* The kernel tests need no library, so that they build for any target that QEMU can run. */
#ifndef TESTS_KERNELS_HARNESS_H
#define TESTS_KERNELS_HARNESS_H

#include <stdbool.h>
#include <stddef.h>

#include "libaccel/kernels/features.h"

/* One random case of one test. Its buffers are released when it ends. */
struct trial {
	const char *name;
	enum simd_level level;
	int index;
	unsigned short random[3];
	size_t compared;
	struct mapping *mappings;
};

struct kernel_test {
	const char *name;
	void (*run)(struct trial *trial);
	int trials;
};

/* Each list ends with an empty entry. */
extern const struct kernel_test f32_window_tests[], f32_element_tests[], integer_tests[];

/* From low to high, both included. */
int pick(struct trial *trial, int low, int high);
/* Zeroed, and with one end or the other against a page that faults. */
void *guarded(struct trial *trial, size_t bytes);
/* Guarded, and filled from [-range, range]. */
float *random_floats(struct trial *trial, size_t count, float range);
double *copy_as_doubles(struct trial *trial, const float *values, size_t count);
/* Ends the program unless each |error| <= absolute + relative * |expected|. NaN equals NaN. */
void expect_close(struct trial *trial, const double *expected, const float *actual, size_t count,
		  double absolute, double relative);
void expect_same(struct trial *trial, const void *expected, const void *actual, size_t bytes);

#endif
