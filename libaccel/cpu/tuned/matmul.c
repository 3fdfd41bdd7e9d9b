// SPDX-License-Identifier: MIT
/* Gemm and MatMul. */
#include "libaccel/cpu/blas_product.h"
#include "libaccel/cpu/tuned/product.h"
#include "libaccel/cpu/walk.h"

/* The product is that of one pair of matrices, and `batch` steps through the pairs. */
struct matmul {
	struct product product;
	struct weights right; /* all of them */
	struct walk
		batch; /* innermost first; steps count matrices: of the left, and of the right */
	int64_t pairs;
	size_t transposed;		 /* scratch for Gemm's transA */
	bool scaled;			 /* Gemm's alpha, beta and C are more than a bias */
	const struct blas_product *blas; /* if set, nothing else is */
};

struct matmul_job {
	const struct matmul *matmul;
	struct operands operands;
};

static int begin_product(struct cpu_task *task, struct matmul **matmul, struct error *error)
{
	const struct blas_product *blas;

	TRY(blas_product_plan(task, &blas, error));
	if (!blas)
		TRY(task_begin_float(task, sizeof(**matmul), error));
	else if (!task_create_state(task, sizeof(**matmul)))
		return fail_no_memory(error);
	*matmul = task->state;
	(*matmul)->blas = blas;
	return 0;
}

static void plan(struct cpu_task *task, int64_t rows, int64_t depth, int64_t columns, bool flipped)
{
	struct matmul *matmul = task->state;
	struct product *product = &matmul->product;

	product->sweep = sweep_of_rows(rows, depth, columns);
	product->weights.matrix = (struct matrix){
		.groups = 1,
		.columns = columns,
		.depth = depth,
		.taps = 1,
		.group_step = depth * columns,
		.column_step = flipped ? depth : 1,
		.depth_step = flipped ? 1 : columns,
	};
	product_plan(product, task, matmul->pairs % max64(task->threads, 1) ? task->threads : 1);
}

/* The size of a batch axis, counted from the last, or 1 where the shape has none. */
static int64_t batch_size(const struct shape *shape, int axis)
{
	return axis < shape->rank - 2 ? shape->dims[shape->rank - 3 - axis] : 1;
}

static int prepare_matmul(struct cpu_task *task, struct error *error)
{
	const struct shape *a = &task->node->inputs[0]->shape, *b = &task->node->inputs[1]->shape;
	int64_t rows = a->rank > 1 ? a->dims[a->rank - 2] : 1, left = 1, right = 1;
	struct matmul *matmul;

	TRY(begin_product(task, &matmul, error));
	if (matmul->blas)
		return 0;
	matmul->pairs = 1;
	for (int axis = 0; axis < max64(a->rank, b->rank) - 2; axis++) {
		int64_t own = batch_size(a, axis), other = batch_size(b, axis);
		struct walk_axis next = { own == 1 ? other : own,
					  { own == 1 ? 0 : left, other == 1 ? 0 : right } };

		matmul->batch.axes[matmul->batch.rank++] = next;
		matmul->pairs *= next.size;
		left *= own;
		right *= other;
	}
	if (right == 1) {
		rows *= matmul->pairs;
		matmul->pairs = 1;
	}
	plan(task, rows, a->dims[a->rank - 1], b->rank > 1 ? b->dims[b->rank - 1] : 1, false);
	matmul->right = matmul->product.weights;
	matmul->right.matrix.groups = right;
	return weights_prepare(task, 1, &matmul->right, error);
}

static void run_pairs(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct matmul_job *job = context;
	const struct matmul *matmul = job->matmul;
	const struct product *product = &matmul->product;
	const int64_t rows = sweep_pixels(&product->sweep), items = product->items;

	(void)worker;
	for (int64_t pair = begin / items; pair * items < end; pair++) {
		const int64_t output = pair * rows * product->sweep.output_channels;
		struct operands operands = job->operands;
		int64_t rest = pair;

		for (int axis = 0; axis < matmul->batch.rank; axis++) {
			const struct walk_axis *batch = &matmul->batch.axes[axis];
			int64_t index = rest % batch->size;

			operands.input +=
				index * batch->steps[0] * rows * product->sweep.input_channels;
			operands.weights +=
				matrix_offset(&matmul->right.matrix, index * batch->steps[1], 0);
			rest /= batch->size;
		}
		operands.addend = optional_at(operands.addend, output);
		operands.output += output;
		product_run_items(product, &operands, max64(begin - pair * items, 0),
				  min64(end - pair * items, items));
	}
}

static void multiply(const struct cpu_task *task, const struct cpu_call *call, const float *left)
{
	const struct matmul *matmul = task->state;
	const struct matmul_job job = {
		matmul,
		{
			.input = left,
			.weights = weights_get(task, call, 1, &matmul->right),
			.bias = matmul->scaled ? NULL : call_input(task, call, FUSED_BIAS),
			.addend = call_input(task, call, FUSED_ADDEND),
			.output = call->outputs[0],
		}
	};

	parallel_shares(task, call, matmul->pairs * matmul->product.items,
			size_product(matmul->pairs, product_work(&matmul->product)), run_pairs,
			&job);
}

static int run_matmul(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct matmul *matmul = task->state;

	(void)error;
	if (matmul->blas)
		blas_product_run(matmul->blas, task, call);
	else
		multiply(task, call, call->inputs[0]);
	return 0;
}

bool gemm_is_plain(const struct node *node)
{
	const struct tensor *c = node_input(node, 2);

	return attr_float(node, "alpha") == 1 &&
	       (!c || (attr_float(node, "beta") == 1 && is_row_of(c, node->outputs[0])));
}

static int prepare_gemm(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const struct shape *output = &node->outputs[0]->shape;
	const bool flip_a = attr_int(node, "transA");
	const int64_t depth = node->inputs[0]->shape.dims[!flip_a];
	struct matmul *matmul;

	TRY(begin_product(task, &matmul, error));
	if (matmul->blas)
		return 0;
	matmul->pairs = 1;
	matmul->scaled = !gemm_is_plain(node);
	if (flip_a)
		matmul->transposed = scratch_reserve(task, output->dims[0] * depth);
	plan(task, output->dims[0], depth, output->dims[1], attr_int(node, "transB"));
	matmul->right = matmul->product.weights;
	return weights_prepare(task, 1, &matmul->right, error);
}

static void scale_and_add(const struct cpu_task *task, const struct cpu_call *call)
{
	const struct node *node = task->node;
	const float alpha = attr_float(node, "alpha"), beta = attr_float(node, "beta");
	const int64_t *dims = node->outputs[0]->shape.dims;
	const uint8_t *c = call_input(task, call, 2);
	float *output = call->outputs[0];
	int64_t steps[MAX_RANK] = { 0 };

	if (c)
		tensor_steps(node->inputs[2], 2, steps);
	for (int64_t row = 0; row < dims[0]; row++) {
		for (int64_t column = 0; column < dims[1]; column++, output++) {
			*output *= alpha;
			if (c)
				*output += beta *
					   *(const float *)(c + row * steps[0] + column * steps[1]);
		}
	}
}

static int run_gemm(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct matmul *matmul = task->state;
	const float *left = call->inputs[0];

	if (matmul->blas)
		return run_matmul(task, call, error);
	if (attr_int(task->node, "transA") && shape_elements(&task->node->inputs[0]->shape)) {
		float *transposed = scratch_at(call, matmul->transposed);

		transpose_array(task, call, &task->node->inputs[0]->shape, (const int[]){ 1, 0 },
				sizeof(float), left, transposed);
		left = transposed;
	}
	multiply(task, call, left);
	if (matmul->scaled)
		scale_and_add(task, call);
	return 0;
}

const struct cpu_op cpu_matmul = { .prepare = prepare_matmul, .run = run_matmul };
const struct cpu_op cpu_gemm = { .prepare = prepare_gemm, .run = run_gemm };
