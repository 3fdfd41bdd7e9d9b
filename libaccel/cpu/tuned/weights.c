// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/weights.h"

#include <string.h>

/* Rows that are staged on the stack at a time. */
#define STAGED_ROWS 16
#define STAGED_DEPTH 8
/* A block of a panel, and the next as it is fetched, stay in a second-level cache of 512 KiB. */
#define PANEL_FLOATS (32 * 1024)

/* Some columns and depths of a matrix, on their way to [taps][depth][width]. */
struct block {
	const float *source;
	float *packed;
	int64_t columns, width, depth;
};

struct matrix matrix_of_conv(const struct node *node, const struct sweep *sweep)
{
	const int64_t groups = attr_int(node, "group"), taps = sweep_taps(sweep);
	const int64_t columns = sweep->output_channels / groups,
		      depth = sweep->input_channels / groups;
	const bool transposed = node->op == OP_CONV_TRANSPOSE;

	return (struct matrix){
		.groups = groups,
		.columns = columns,
		.depth = depth,
		.taps = taps,
		.group_step = columns * depth * taps,
		.column_step = transposed ? taps : depth * taps,
		.depth_step = transposed ? columns * taps : taps,
	};
}

void matrix_choose_panel(struct matrix *matrix, const struct f32_kernels *kernels)
{
	int64_t columns = max64(matrix->columns, 1), blocks;

	/* Equal panels: a narrow last one would be slow. */
	matrix->lanes = (int64_t)kernels->lanes;
	matrix->panel = round_up(ceil_div(columns, ceil_div(columns, (int64_t)kernels->panel)),
				 matrix->lanes);
	blocks = max64(ceil_div(matrix_rows(matrix) * matrix->panel, PANEL_FLOATS), 1);
	matrix->depth_block = round_up(max64(ceil_div(matrix->depth, blocks), 1), 16);
}

/* Each column is [depth][taps], as a convolution's are. */
static void pack_columns(const struct f32_kernels *kernels, const struct matrix *matrix,
			 const struct block *block)
{
	const int64_t rows = block->depth * matrix->taps;
	float staged[STAGED_ROWS][F32_MAX_PANEL];
	int64_t tap = 0, depth = 0;

	for (int64_t row = 0; row < rows; row += STAGED_ROWS) {
		int64_t count = min64(STAGED_ROWS, rows - row);

		kernels->transpose(block->source + row, matrix->column_step, staged[0],
				   F32_MAX_PANEL, block->columns, count);
		for (int64_t i = 0; i < count; i++) {
			memcpy(block->packed + (tap * block->depth + depth) * block->width,
			       staged[i], block->columns * sizeof(float));
			if (++tap == matrix->taps) {
				tap = 0;
				depth++;
			}
		}
	}
}

static void reverse_taps(float *packed, int64_t taps, int64_t floats)
{
	for (int64_t tap = 0; tap < taps / 2; tap++) {
		float *early = packed + tap * floats, *late = packed + (taps - 1 - tap) * floats;

#pragma omp simd
		for (int64_t i = 0; i < floats; i++) {
			const float kept = early[i];

			early[i] = late[i];
			late[i] = kept;
		}
	}
}

static void pack_block(const struct f32_kernels *kernels, const struct matrix *matrix,
		       const struct block *block)
{
	if (block->columns < block->width)
		memset(block->packed, 0,
		       matrix->taps * block->depth * block->width * sizeof(float));
	if (matrix->column_step == matrix->taps) {
		for (int64_t i = 0; i < block->depth; i++) {
			const float *from = block->source + i * matrix->depth_step;
			float *to = block->packed + i * block->width;

			if (matrix->taps == 1)
				memcpy(to, from, block->columns * sizeof(float));
			else
				kernels->transpose(from, matrix->taps, to,
						   block->depth * block->width, block->columns,
						   matrix->taps);
		}
	} else if (matrix->taps == 1) {
		kernels->transpose(block->source, matrix->column_step, block->packed, block->width,
				   block->columns, block->depth);
	} else {
		pack_columns(kernels, matrix, block);
	}
	if (matrix->reversed)
		reverse_taps(block->packed, matrix->taps, block->depth * block->width);
}

static void pack_taps(const struct f32_kernels *kernels, const struct matrix *matrix,
		      const struct block *panel)
{
	for (int64_t i = 0; i < panel->depth; i += matrix->depth_block)
		pack_block(kernels, matrix,
			   &(struct block){ panel->source + i * matrix->depth_step,
					    panel->packed + i * matrix->taps * panel->width,
					    panel->columns, panel->width,
					    min64(matrix->depth_block, panel->depth - i) });
}

static void pack_points(const struct f32_kernels *kernels, const struct matrix *matrix,
			const struct block *panel)
{
	float taps[9 * STAGED_DEPTH * F32_MAX_PANEL];

	for (int64_t i = 0; i < panel->depth; i += STAGED_DEPTH) {
		struct block block = { panel->source + i * matrix->depth_step, taps, panel->columns,
				       panel->width, min64(STAGED_DEPTH, panel->depth - i) };
		size_t count = block.depth * block.width;

		pack_block(kernels, matrix, &block);
		kernels->winograd_weights((int)matrix->winograd, taps, count,
					  panel->packed + i * panel->width,
					  panel->depth * panel->width, count);
	}
}

void matrix_pack(const struct f32_kernels *kernels, const struct matrix *matrix,
		 const float *source, float *packed, int64_t begin, int64_t end)
{
	for (int64_t item = begin; item < end && matrix_rows(matrix); item++) {
		int64_t group = item / matrix_panels(matrix);
		int64_t column = item % matrix_panels(matrix) * matrix->panel;
		struct block panel = {
			.source =
				source + group * matrix->group_step + column * matrix->column_step,
			.packed = packed + matrix_offset(matrix, group, column),
			.columns = min64(matrix->panel, matrix->columns - column),
			.depth = matrix->depth,
		};

		panel.width = round_up(panel.columns, matrix->lanes);
		if (matrix->winograd)
			pack_points(kernels, matrix, &panel);
		else
			pack_taps(kernels, matrix, &panel);
	}
}

struct packing {
	const struct f32_kernels *kernels;
	const struct matrix *matrix;
	const float *source;
	float *packed;
};

static void pack_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct packing *job = context;

	(void)worker;
	matrix_pack(job->kernels, job->matrix, job->source, job->packed, begin, end);
}

static void pack_floats(const struct cpu_task *task, struct thread_pool *pool,
			const struct matrix *matrix, const void *source, void *packed)
{
	parallel_shares(task, &(struct cpu_call){ .pool = pool },
			matrix->groups * matrix_panels(matrix),
			matrix_offset(matrix, matrix->groups, 0), pack_range,
			&(struct packing){ f32_kernels(task->simd), matrix, source, packed });
}

int weights_prepare(struct cpu_task *task, int input, struct weights *weights, struct error *error)
{
	const struct tensor *tensor = task->node->inputs[input];
	const struct matrix *matrix = &weights->matrix;
	const int64_t floats = matrix_offset(matrix, matrix->groups, 0);
	const struct packer packer = { *matrix, size_product(floats, sizeof(float)), pack_floats };

	if (tensor->data && tensor->blob && task->packs)
		return pack_cache_get(task, tensor, &packer, &weights->packed, error);
	weights->scratch = scratch_reserve(task, floats);
	return 0;
}

const float *weights_get(const struct cpu_task *task, const struct cpu_call *call, int input,
			 const struct weights *weights)
{
	if (weights->packed)
		return weights->packed;
	pack_floats(task, call->pool, &weights->matrix, call->inputs[input],
		    scratch_at(call, weights->scratch));
	return scratch_at(call, weights->scratch);
}

void matrix_multiply(const struct f32_kernels *kernels, const struct matrix *matrix,
		     const float *packed, int64_t group, const float *input, int64_t input_step,
		     float *output, int64_t output_step, int64_t rows)
{
	for (int64_t column = 0; column < matrix->columns; column += matrix->panel)
		kernels->gemm(&(struct f32_gemm){
			.input = input,
			.weights = packed + matrix_offset(matrix, group, column),
			.output = output + column,
			.columns = min64(matrix->columns - column, matrix->panel),
			.depth = matrix->depth,
			.walk = { 1, rows, .input_step = input_step, .output_step = output_step },
			.taps = { .count = { 1, 1, 1 } },
			.bounds = F32_UNBOUNDED,
		});
}
