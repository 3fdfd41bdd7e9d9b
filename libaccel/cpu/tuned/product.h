/* SPDX-License-Identifier: MIT */
/* Matrix products and direct convolutions, as blocks of work for the gemm kernel. */
#ifndef LIBACCEL_CPU_TUNED_PRODUCT_H
#define LIBACCEL_CPU_TUNED_PRODUCT_H

#include "libaccel/cpu/tuned/sweep.h"
#include "libaccel/cpu/tuned/weights.h"

/* An item of work is one panel of the weights on one band of the output. */
struct product {
	const struct f32_kernels *kernels;
	struct sweep sweep;
	struct weights weights;
	struct f32_activation activation;
	int64_t bands; /* in a plane */
	int64_t items;
};

/* Given the sweep and the matrix but for its panels, fills in the rest, short of packing. */
void product_plan(struct product *product, const struct cpu_task *task, int threads);

static inline bool product_takes_dots(const struct product *product)
{
	return product->weights.matrix.lanes < (int64_t)product->kernels->lanes;
}

/* Panels count through the groups. */
void product_run_panels(const struct product *product, const struct operands *operands,
			const struct band *band, int64_t begin, int64_t end,
			struct upcoming inputs);
void product_run_items(const struct product *product, const struct operands *operands,
		       int64_t begin, int64_t end);
void product_run(const struct product *product, const struct operands *operands,
		 const struct cpu_task *task, const struct cpu_call *call);
/* Spreads the fetching of `floats` at `next` over gemm's work on `pixels` with `rows` of weights.
 */
struct f32_prefetch prefetch_during(const struct f32_kernels *kernels, const float *next,
				    int64_t floats, int64_t pixels, int64_t rows);
/* For parallel_shares(). */
int64_t product_work(const struct product *product);

#endif
