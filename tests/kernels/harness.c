// SPDX-License-Identifier: MIT
#include "tests/kernels/harness.h"

#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

struct mapping {
	void *start;
	size_t bytes;
	struct mapping *next;
};

static _Noreturn void give_up(const struct trial *trial, const char *reason)
{
	fprintf(stderr, "%s, %s, case %d: %s\n", trial->name, simd_name(trial->level), trial->index,
		reason);
	_exit(1);
}

int pick(struct trial *trial, int low, int high)
{
	return low + (int)(erand48(trial->random) * ((double)high - low + 1));
}

void *guarded(struct trial *trial, size_t bytes)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE), inner = (bytes / page + 1) * page;
	uint8_t *start =
		mmap(NULL, inner + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct mapping *mapping = malloc(sizeof(*mapping));

	if (!mapping || start == MAP_FAILED ||
	    mprotect(start + page, inner, PROT_READ | PROT_WRITE))
		give_up(trial, "out of memory");
	*mapping = (struct mapping){ start, inner + 2 * page, trial->mappings };
	trial->mappings = mapping;
	return start + page + (pick(trial, 0, 3) ? inner - bytes : 0);
}

float *random_floats(struct trial *trial, size_t count, float range)
{
	float *values = guarded(trial, count * sizeof(float));

	for (size_t i = 0; i < count; i++)
		values[i] = (float)jrand48(trial->random) * 0x1p-31F * range;
	return values;
}

double *copy_as_doubles(struct trial *trial, const float *values, size_t count)
{
	double *copy = guarded(trial, count * sizeof(double));

	for (size_t i = 0; i < count; i++)
		copy[i] = values[i];
	return copy;
}

void expect_close(struct trial *trial, const double *expected, const float *actual, size_t count,
		  double absolute, double relative)
{
	for (size_t i = 0; i < count; i++) {
		if ((float)expected[i] == actual[i] || (isnan(expected[i]) && isnan(actual[i])) ||
		    (isfinite(expected[i]) &&
		     fabs(expected[i] - actual[i]) <= absolute + relative * fabs(expected[i])))
			continue;
		fprintf(stderr, "element %zu is %.9g, not %.9g\n", i, actual[i], expected[i]);
		give_up(trial, "wrong result");
	}
	trial->compared += count;
}

void expect_same(struct trial *trial, const void *expected, const void *actual, size_t bytes)
{
	for (size_t i = 0; i < bytes; i++) {
		int want = ((const uint8_t *)expected)[i], got = ((const uint8_t *)actual)[i];

		if (want != got) {
			fprintf(stderr, "byte %zu is %d, not %d\n", i, got, want);
			give_up(trial, "wrong result");
		}
	}
	trial->compared += bytes;
}

static void run_test(const struct kernel_test *test, enum simd_level level)
{
	struct trial trial = { .name = test->name, .level = level, .random = { 1, 2, 3 } };

	/* Named first, since an overrun ends in a fault. */
	printf("%s %s\n", simd_name(level), test->name);
	fflush(stdout);
	for (; trial.index < test->trials; trial.index++) {
		test->run(&trial);
		while (trial.mappings) {
			struct mapping *mapping = trial.mappings;

			trial.mappings = mapping->next;
			munmap(mapping->start, mapping->bytes);
			free(mapping);
		}
	}
	if (!trial.compared)
		give_up(&trial, "nothing was compared");
}

int main(void)
{
	static const struct kernel_test *const lists[] = { f32_window_tests, f32_element_tests,
							   integer_tests, NULL };

	for (enum simd_level level = SIMD_SCALAR; level < SIMD_LEVEL_COUNT; level++) {
		for (size_t i = 0; lists[i] && simd_supported(level); i++) {
			for (const struct kernel_test *test = lists[i]; test->name; test++)
				run_test(test, level);
		}
	}
	return 0;
}
