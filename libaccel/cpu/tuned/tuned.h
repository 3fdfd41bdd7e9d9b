/* SPDX-License-Identifier: MIT */
/* What the tuned operators share: threads, scratch memory and fused work. */
#ifndef LIBACCEL_CPU_TUNED_TUNED_H
#define LIBACCEL_CPU_TUNED_TUNED_H

#include "compiler/base/util.h"
#include "compiler/graph/geometry.h"
#include "libaccel/cpu/task.h"
#include "libaccel/kernels/f32/f32.h"

/* Floats that an operator of several passes takes at a time, to stay in the nearest cache. */
#define BLOCK_FLOATS 4096

/* Weights up to this count stay in the second-level cache while an image passes. */
#define RESIDENT_WEIGHTS (64 * 1024)

/* cpu_fuse() gives convolutions and matrix products these inputs. */
enum {
	FUSED_BIAS = 2,
	FUSED_ADDEND
};

/* The functions that cpu_fuse() has merged into a node. Each is the identity until then. */
struct cpu_fusion {
	struct f32_activation activation; /* of the output */
	struct f32_activation between;	  /* the two layers of a SeparableConv */
};

static inline struct cpu_fusion fusion_of(const struct node *node)
{
	return node->fusion ? *node->fusion : (struct cpu_fusion){ F32_IDENTITY, F32_IDENTITY };
}

/* The operands of a convolution or a matrix product. Bias and addend are optional. */
struct operands {
	const float *input, *weights, *bias, *addend;
	float *output;
};

/* Shares `count` items among the threads, if `work` (floats moved, or the like) repays that. */
void parallel_shares(const struct cpu_task *task, const struct cpu_call *call, int64_t count,
		     int64_t work, share_fn function, const void *context);

/* Sets task->state to zeroed memory, once the first input is known to be float32. */
int task_begin_float(struct cpu_task *task, size_t state_bytes, struct error *error);
/* Adds to the task's scratch memory, and returns the place for scratch_at(). */
size_t scratch_reserve(struct cpu_task *task, int64_t floats);

static inline float *scratch_at(const struct cpu_call *call, size_t place)
{
	return (float *)((uint8_t *)call->scratch + place);
}

static inline const float *optional_at(const float *data, int64_t offset)
{
	return data ? data + offset : NULL;
}

/* Saturates, so that an absurd size ends as a failed allocation. */
static inline int64_t size_product(int64_t a, int64_t b)
{
	int64_t product;

	return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

/* Whether `tensor` has one value for each index of the last axis of `whole`, and no others. */
static inline bool is_row_of(const struct tensor *tensor, const struct tensor *whole)
{
	const struct shape *own = &tensor->shape, *other = &whole->shape;

	return own->rank > 0 && other->rank > 0 &&
	       shape_elements(own) == own->dims[own->rank - 1] &&
	       shape_elements(own) == other->dims[other->rank - 1];
}

/* Whether a Gemm does no more than multiply and add a bias. */
bool gemm_is_plain(const struct node *node);

/* Output axis i is axis perm[i] of the input, whose elements have `size` bytes. */
void transpose_array(const struct cpu_task *task, const struct cpu_call *call,
		     const struct shape *shape, const int *perm, size_t size, const void *input,
		     void *output);

/* False unless the node's operator is a function of one element that the SIMD kernels have. */
bool simd_function_of(const struct node *node, struct f32_activation *activation);
/* The same, and the node is float32, with constant parameters. */
bool activation_of(const struct node *node, struct f32_activation *activation);
/* Applies it in place. */
void activation_apply(const struct f32_kernels *kernels, const struct f32_activation *activation,
		      float *data, int64_t count);

#endif
