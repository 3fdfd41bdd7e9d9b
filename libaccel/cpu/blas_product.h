/* SPDX-License-Identifier: MIT */
/* The Gemm and MatMul nodes that OpenBLAS computes. */
#ifndef LIBACCEL_CPU_BLAS_PRODUCT_H
#define LIBACCEL_CPU_BLAS_PRODUCT_H

#include "libaccel/cpu/cpu.h"

struct blas_product;

/* Sets `*plan` to NULL for a node that our own kernels keep. */
int blas_product_plan(struct cpu_task *task, const struct blas_product **plan, struct error *error);
void blas_product_run(const struct blas_product *product, const struct cpu_task *task,
		      const struct cpu_call *call);

#endif
