// SPDX-License-Identifier: MIT
/* Prints the float multiply-adds that one core can do in a second, in thousands of millions. */
#include <stdio.h>
#include <time.h>

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX__)
#define LANES 8
#else
#define LANES 4
#endif

/* Independent sums: enough to hide the latency, and few enough for 16 registers. */
#define CHAINS 12
#define STEPS 1000000
#define ROUNDS 100

typedef float vec __attribute__((vector_size(LANES * sizeof(float))));

static double seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static double time_round(void)
{
	volatile float opaque = 0.5F;
	const vec half = (vec){ 0 } + opaque;
	const double start = seconds();
	vec sums[CHAINS];

#pragma GCC unroll 16
	for (int i = 0; i < CHAINS; i++)
		sums[i] = half + (float)i;
	for (int step = 0; step < STEPS; step++) {
#pragma GCC unroll 16
		for (int i = 0; i < CHAINS; i++)
			sums[i] = sums[i] * half + half;
	}
#pragma GCC unroll 16
	for (int i = 0; i < CHAINS; i++)
		opaque += sums[i][LANES - 1] + sums[i][0];
	return seconds() - start;
}

int main(void)
{
	double best = time_round();

	for (int round = 1; round < ROUNDS; round++) {
		double time = time_round();

		best = time < best ? time : best;
	}
	printf("%.1f\n", (double)LANES * CHAINS * STEPS / best / 1e9);
	return 0;
}
