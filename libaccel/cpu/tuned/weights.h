/* SPDX-License-Identifier: MIT */
/* Weights in the kernels' layout: packed once if they are constant, else on every run. */
#ifndef LIBACCEL_CPU_TUNED_WEIGHTS_H
#define LIBACCEL_CPU_TUNED_WEIGHTS_H

#include "libaccel/cpu/tuned/sweep.h"

/*
 * Weights as they come, with adjacent taps, and how to pack them. Each group's columns are cut
 * into panels of [blocks][taps or Winograd points][depth_block][columns rounded up to `lanes`].
 */
struct matrix {
	int64_t groups, columns, depth, taps;
	int64_t group_step, column_step, depth_step;
	int64_t panel, lanes, depth_block;
	int64_t winograd; /* the tile size, or 0 */
	int64_t reversed; /* whether the last tap is packed first */
};

struct weights {
	struct matrix matrix;
	const void *packed; /* NULL unless constant */
	size_t scratch;
};

/* One way to pack a constant. */
struct packer {
	struct matrix matrix;
	int64_t bytes;
	void (*pack)(const struct cpu_task *task, struct thread_pool *pool,
		     const struct matrix *matrix, const void *source, void *packed);
};

/* All but the panels. */
struct matrix matrix_of_conv(const struct node *node, const struct sweep *sweep);
/* Sets `panel`, `lanes` and `depth_block` for the gemm kernel. */
void matrix_choose_panel(struct matrix *matrix, const struct f32_kernels *kernels);

static inline int64_t matrix_panels(const struct matrix *matrix)
{
	return ceil_div(matrix->columns, matrix->panel);
}

/* Rows of a packed panel. */
static inline int64_t matrix_rows(const struct matrix *matrix)
{
	int64_t side = matrix->winograd + 2;

	return (matrix->winograd ? side * side : matrix->taps) * matrix->depth;
}

/* Where the panel that starts at `column` is packed. */
static inline int64_t matrix_offset(const struct matrix *matrix, int64_t group, int64_t column)
{
	return (group * round_up(matrix->columns, matrix->lanes) + column) * matrix_rows(matrix);
}

/* Packs panels [begin, end), counted through all groups. */
void matrix_pack(const struct f32_kernels *kernels, const struct matrix *matrix,
		 const float *source, float *packed, int64_t begin, int64_t end);
/* Multiplies `rows` rows by one group of a packed matrix of one tap, on the calling thread. */
void matrix_multiply(const struct f32_kernels *kernels, const struct matrix *matrix,
		     const float *packed, int64_t group, const float *input, int64_t input_step,
		     float *output, int64_t output_step, int64_t rows);
/* Packs the constant, unless the task's cache has it in that form. */
int pack_cache_get(const struct cpu_task *task, const struct tensor *tensor,
		   const struct packer *packer, const void **packed, struct error *error);

/* For weights->matrix, which the caller has filled, and that input of the node. */
int weights_prepare(struct cpu_task *task, int input, struct weights *weights, struct error *error);
const float *weights_get(const struct cpu_task *task, const struct cpu_call *call, int input,
			 const struct weights *weights);

#endif
