// SPDX-License-Identifier: MIT
/* ColumnSums and AxisBlend, which undo broadcasts and other linear maps along one axis. */
#include <string.h>

#include "libaccel/cpu/backward/parts.h"

/* The kernel goes down a block a few columns at a time, and each block adds once to the sums. */
#define LEAST_BLOCK_ROWS 8

struct sum_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	struct axis_split split;
};

static int prepare_column_sums(struct cpu_task *task, struct error *error)
{
	const struct axis_split split = split_at_axis(&task->node->inputs[0]->shape, 1);

	TRY(task_begin_float(task, sizeof(struct parts), error));
	*(struct parts *)task->state = parts_plan(
		task, split.outer,
		min64(split.size / LEAST_BLOCK_ROWS, split.size * split.inner / BLOCK_FLOATS),
		split.outer * split.inner);
	return 0;
}

static void sum_parts(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct sum_job *job = context;
	const struct parts *parts = job->task->state;
	const int64_t rows = job->split.size, width = job->split.inner;
	const int64_t block = max64(BLOCK_FLOATS / width, LEAST_BLOCK_ROWS);
	const float *a = job->call->inputs[0], *b = call_input(job->task, job->call, 1);

	(void)worker;
	for (int64_t item = begin; item < end; item++) {
		const int64_t outer = item / parts->count, part = item % parts->count;
		const int64_t last = rows * (part + 1) / parts->count;
		float *sums = parts_at(parts, job->call, part) + outer * width;

		memset(sums, 0, width * sizeof(float));
		for (int64_t row = rows * part / parts->count; row < last; row += block) {
			const int64_t at = (outer * rows + row) * width;
			const struct f32_walk walk = { 1, min64(block, last - row),
						       .input_step = width, .output_step = width };

			backward_kernels(job->task->simd)
				->column_sums(a + at, optional_at(b, at), &walk, width, sums);
		}
	}
}

static int run_column_sums(const struct cpu_task *task, const struct cpu_call *call,
			   struct error *error)
{
	const struct shape *shape = &task->node->inputs[0]->shape;
	const struct sum_job job = { task, call, split_at_axis(shape, 1) };
	const struct parts *parts = task->state;

	(void)error;
	parallel_shares(task, call, job.split.outer * parts->count, shape_elements(shape),
			sum_parts, &job);
	parts_join(parts, task, call);
	return 0;
}

const struct cpu_op cpu_column_sums = { .prepare = prepare_column_sums, .run = run_column_sums };

/* The state is the offset of each source. */
static int prepare_axis_blend(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const int64_t inner = split_at_axis(&node->inputs[0]->shape, node_axis(node)).inner;
	const int64_t count = shape_elements(&node->inputs[2]->shape);

	TRY(task_begin_float(task, (count + 1) * sizeof(size_t), error));
	for (int64_t i = 0; i < count; i++)
		((size_t *)task->state)[i] = ((const int64_t *)node->inputs[2]->data)[i] * inner;
	return 0;
}

static void blend_line(const struct sum_job *job, const float *input, float *output, int64_t begin,
		       int64_t end)
{
	const struct f32_kernels *kernels = f32_kernels(job->task->simd);
	const int64_t *ends = job->call->inputs[1], inner = job->split.inner;
	const float *weights = job->call->inputs[3];
	const size_t *offsets = job->task->state;

	for (int64_t i = begin, tap = begin ? ends[begin - 1] : 0; i < end; tap = ends[i++]) {
		float sum = 0;

		if (inner > 1) {
			kernels->blend(input, offsets + tap, weights + tap, ends[i] - tap,
				       output + i * inner, inner);
			continue;
		}
		for (; tap < ends[i]; tap++)
			sum += weights[tap] * input[offsets[tap]];
		output[i] = sum;
	}
}

static void blend_rows(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct sum_job *job = context;
	const int64_t length = job->task->node->inputs[1]->shape.dims[0], inner = job->split.inner;
	const float *input = job->call->inputs[0];
	float *output = job->call->outputs[0];

	(void)worker;
	for (int64_t outer = begin / length; outer * length < end; outer++)
		blend_line(job, input + outer * job->split.size * inner,
			   output + outer * length * inner, max64(begin - outer * length, 0),
			   min64(end - outer * length, length));
}

static int run_axis_blend(const struct cpu_task *task, const struct cpu_call *call,
			  struct error *error)
{
	const struct node *node = task->node;
	const struct sum_job job = { task, call,
				     split_at_axis(&node->inputs[0]->shape, node_axis(node)) };
	const int64_t count = shape_elements(&node->outputs[0]->shape);

	(void)error;
	parallel_shares(task, call, count / job.split.inner, count, blend_rows, &job);
	return 0;
}

const struct cpu_op cpu_axis_blend = { .prepare = prepare_axis_blend, .run = run_axis_blend };
