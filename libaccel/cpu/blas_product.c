// SPDX-License-Identifier: MIT
/* Our threads each give OpenBLAS a block, so that its own have nothing to do. */
#include "libaccel/cpu/blas_product.h"

#include <limits.h>

#include "libaccel/cpu/backward/parts.h"
#include "libaccel/cpu/openblas.h"
#include "libaccel/cpu/walk.h"

/* Below this, no gain repays the loading. */
#define LEAST_MACS (1 << 24)
/* On shorter sums our kernel is level, or takes as little as 0.7 of the time. */
#define LEAST_DEPTH 1024
/*
 * With AVX-512, wider results are level with OpenBLAS's, or take half its time where it does not
 * know the CPU. Narrower ones do not repay our transposing and packing.
 */
#define NARROW_SIDE 32
#define LEAST_BLOCK 256
#define MOST_BLOCKS 16

struct blas_product {
	struct openblas blas;
	enum dtype dtype;
	int64_t rows, columns, depth, pairs;
	bool flip_a, flip_b;
	int64_t blocks; /* along the longer side of each result */
	struct parts parts;
};

struct blas_job {
	const struct blas_product *product;
	const struct cpu_task *task;
	const struct cpu_call *call;
};

struct span {
	int64_t begin, count;
};

static bool is_faster(const struct cpu_task *task)
{
	const struct node *node = task->node;
	const int64_t *dims = node->outputs[0]->shape.dims;

	if (node->op != OP_GEMM || node->inputs[0]->dtype != DTYPE_FLOAT32 || node->fusion ||
	    node->input_count > 2 || !attr_int(node, "backward") || !attr_int(node, "transA") ||
	    node->inputs[0]->shape.dims[0] < LEAST_DEPTH || node_macs(node) < LEAST_MACS)
		return false;
	return f32_kernels(task->simd)->lanes < 16 || min64(dims[0], dims[1]) <= NARROW_SIDE;
}

static int plan_blocks(struct blas_product *product, struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const struct shape *a = &node->inputs[0]->shape, *b = &node->inputs[1]->shape;
	const int64_t elements = shape_elements(&node->outputs[0]->shape);

	product->dtype = node->inputs[0]->dtype;
	product->flip_a = node->op == OP_GEMM && attr_int(node, "transA");
	product->flip_b = node->op == OP_GEMM && attr_int(node, "transB");
	product->rows = a->rank > 1 ? a->dims[a->rank - 2 + product->flip_a] : 1;
	product->depth = a->dims[a->rank - 1 - product->flip_a];
	product->columns = b->rank > 1 ? b->dims[b->rank - 1 - product->flip_b] : 1;
	if (max64(max64(product->rows, product->columns), product->depth) > INT_MAX)
		return node_unsupported(node, error,
					"a side of its matrices is too long for OpenBLAS");
	product->pairs = elements / product->rows / product->columns;
	product->blocks =
		clamp64(max64(product->rows, product->columns) / LEAST_BLOCK, 1, MOST_BLOCKS);
	product->parts = parts_plan(
		task, 4 * product->blocks,
		product->dtype == DTYPE_FLOAT32 ? product->depth / LEAST_BLOCK : 1, elements);
	return 0;
}

int blas_product_plan(struct cpu_task *task, const struct blas_product **plan, struct error *error)
{
	struct blas_product product = { 0 };
	struct error cause;

	*plan = NULL;
	if (task->node->inputs[0]->dtype == DTYPE_FLOAT64) {
		if (openblas_load(&product.blas, &cause))
			return node_unsupported(task->node, error, "in float64 %s", cause.message);
	} else if (!is_faster(task) || openblas_load(&product.blas, &cause)) {
		return 0;
	}
	TRY(plan_blocks(&product, task, error));
	*plan = arena_copy(task->arena, &product, 1, sizeof(product));
	return *plan ? 0 : fail_no_memory(error);
}

/* Which of an input's matrices a result is made of. */
static int64_t matrix_for(const struct node *node, int input, int64_t pair)
{
	const struct shape *own = &node->inputs[input]->shape,
			   *other = &node->inputs[!input]->shape;
	int64_t index = 0, step = 1;

	for (int back = 3; back <= own->rank; back++) {
		const int64_t size = own->dims[own->rank - back];

		index += pair % size * step;
		step *= size;
		pair /= back <= other->rank ? max64(size, other->dims[other->rank - back]) : size;
	}
	return index;
}

static struct span cut(int64_t size, int64_t index, int64_t count)
{
	return (struct span){ size * index / count,
			      size * (index + 1) / count - size * index / count };
}

static void multiply(const struct blas_job *job, int64_t pair, int64_t block, int64_t part)
{
	const struct blas_product *p = job->product;
	const struct node *node = job->task->node;
	const bool tall = p->rows > p->columns;
	const struct span rows = tall ? cut(p->rows, block, p->blocks) : cut(p->rows, 0, 1);
	const struct span columns =
		tall ? cut(p->columns, 0, 1) : cut(p->columns, block, p->blocks);
	const struct span depth = cut(p->depth, part, p->parts.count);
	const int a_step = (int)max64(p->flip_a ? p->rows : p->depth, 1);
	const int b_step = (int)max64(p->flip_b ? p->depth : p->columns, 1);
	const void *a = element_at(job->call->inputs[0], p->dtype,
				   matrix_for(node, 0, pair) * p->rows * p->depth +
					   (p->flip_a ? depth.begin * a_step + rows.begin
						      : rows.begin * p->depth + depth.begin));
	const void *b = element_at(job->call->inputs[1], p->dtype,
				   matrix_for(node, 1, pair) * p->depth * p->columns +
					   (p->flip_b ? columns.begin * p->depth + depth.begin
						      : depth.begin * b_step + columns.begin));
	void *c = element_at(parts_at(&p->parts, job->call, part), p->dtype,
			     (pair * p->rows + rows.begin) * p->columns + columns.begin);
	const float alpha = node->op == OP_GEMM ? attr_float(node, "alpha") : 1;
	const int flip_a = p->flip_a ? BLAS_TRANSPOSED : BLAS_PLAIN;
	const int flip_b = p->flip_b ? BLAS_TRANSPOSED : BLAS_PLAIN;

	if (p->dtype == DTYPE_FLOAT32)
		p->blas.sgemm(BLAS_ROW_MAJOR, flip_a, flip_b, (int)rows.count, (int)columns.count,
			      (int)depth.count, alpha, a, a_step, b, b_step, 0, c, (int)p->columns);
	else
		p->blas.dgemm(BLAS_ROW_MAJOR, flip_a, flip_b, (int)rows.count, (int)columns.count,
			      (int)depth.count, alpha, a, a_step, b, b_step, 0, c, (int)p->columns);
}

static void run_items(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct blas_job *job = context;
	const struct blas_product *product = job->product;

	(void)worker;
	for (int64_t item = begin; item < end; item++)
		multiply(job, item / product->blocks % product->pairs, item % product->blocks,
			 item / product->blocks / product->pairs);
}

/* Gemm's third input, in float64. */
static void add_term(const struct blas_product *product, const struct cpu_task *task,
		     const struct cpu_call *call)
{
	const double beta = attr_float(task->node, "beta");
	const uint8_t *term = call->inputs[2];
	double *output = call->outputs[0];
	int64_t steps[MAX_RANK];

	tensor_steps(task->node->inputs[2], 2, steps);
	for (int64_t row = 0; row < product->rows; row++)
		for (int64_t column = 0; column < product->columns; column++)
			*output++ +=
				beta * *(const double *)(term + row * steps[0] + column * steps[1]);
}

void blas_product_run(const struct blas_product *product, const struct cpu_task *task,
		      const struct cpu_call *call)
{
	/* The application may use it too, with threads that ours must not fight. */
	const int64_t work = product->blas.threads() > 1 ? 0 : node_macs(task->node) / 8;

	parallel_shares(task, call, product->pairs * product->blocks * product->parts.count, work,
			run_items, &(struct blas_job){ product, task, call });
	parts_join(&product->parts, task, call);
	if (node_input(task->node, 2))
		add_term(product, task, call);
}
