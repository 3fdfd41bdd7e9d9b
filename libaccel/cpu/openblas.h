/* SPDX-License-Identifier: MIT */
/* The few calls of OpenBLAS that we use. Loading it starts its threads, so it is not linked. */
#ifndef LIBACCEL_CPU_OPENBLAS_H
#define LIBACCEL_CPU_OPENBLAS_H

#include "compiler/base/error.h"

/* CBLAS's numbers. */
enum {
	BLAS_ROW_MAJOR = 101,
	BLAS_PLAIN = 111,
	BLAS_TRANSPOSED = 112
};

#define BLAS_GEMM(name, real)                                                                     \
	void (*name)(int order, int flip_a, int flip_b, int rows, int columns, int depth,         \
		     real alpha, const real *a, int a_step, const real *b, int b_step, real beta, \
		     real *c, int c_step)

struct openblas {
	BLAS_GEMM(sgemm, float);
	BLAS_GEMM(dgemm, double);
	int (*threads)(void);
};

/* It stays for the life of the process. Unless that had it already, it is held to one thread. */
int openblas_load(struct openblas *blas, struct error *error);

#endif
