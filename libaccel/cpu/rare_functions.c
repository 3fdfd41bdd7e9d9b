// SPDX-License-Identifier: MIT
/* Functions of one element that take little of any network's time, and so have no SIMD kernel. */
#include <math.h>

#include "libaccel/cpu/convert.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"

static double (*const library_functions[OP_COUNT])(double) = {
	[OP_TAN] = tan,	    [OP_ASIN] = asin,	[OP_ACOS] = acos,   [OP_ATAN] = atan,
	[OP_SINH] = sinh,   [OP_COSH] = cosh,	[OP_ASINH] = asinh, [OP_ACOSH] = acosh,
	[OP_ATANH] = atanh, [OP_LOG1P] = log1p, [OP_EXPM1] = expm1,
};

static void shrink(const struct node *node, double *values, int64_t count)
{
	double limit = attr_float(node, "lambd", 0.5F), bias = attr_float(node, "bias", 0);

	for (int64_t i = 0; i < count; i++)
		values[i] = fabs(values[i]) > limit ? values[i] - copysign(1, values[i]) * bias : 0;
}

static void threshold(const struct node *node, double *values, int64_t count)
{
	double alpha = attr_float(node, "alpha", 1);

	for (int64_t i = 0; i < count; i++)
		values[i] = values[i] > alpha ? values[i] : 0;
}

static void find_infinities(const struct node *node, double *values, int64_t count)
{
	bool negative = attr_int(node, "detect_negative", 1);
	bool positive = attr_int(node, "detect_positive", 1);

	for (int64_t i = 0; i < count; i++)
		values[i] = isinf(values[i]) && (values[i] < 0 ? negative : positive);
}

static void apply(const struct node *node, double *values, int64_t count)
{
	if (node->op == OP_SHRINK)
		shrink(node, values, count);
	else if (node->op == OP_THRESHOLDED_RELU)
		threshold(node, values, count);
	else if (node->op == OP_IS_INF)
		find_infinities(node, values, count);
	else
		for (int64_t i = 0; i < count; i++)
			values[i] = node->op == OP_IS_NAN ? isnan(values[i])
							  : library_functions[node->op](values[i]);
}

static void function_row(const void *context, const struct walk_row *row)
{
	const struct node *node = context;
	enum dtype from = node->inputs[0]->dtype, to = node->outputs[0]->dtype;
	double values[CHUNK_ELEMENTS];

	for (int64_t done = 0; done < row->count; done += CHUNK_ELEMENTS) {
		int64_t count = min64(row->count - done, CHUNK_ELEMENTS);

		convert(values, DTYPE_FLOAT64, element_at(row->data[1], from, done), from, count);
		apply(node, values, count);
		convert(element_at(row->data[0], to, done), to, values, DTYPE_FLOAT64, count);
	}
}

static int run_function(const struct cpu_task *task, const struct cpu_call *call,
			struct error *error)
{
	(void)error;
	walk_run_node(task->state, task, call, function_row, task->node);
	return 0;
}

const struct cpu_op cpu_rare_function = { prepare_broadcast, run_function, CPU_IN_PLACE };

static int run_not(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct tensor *input = task->node->inputs[0];
	int64_t bytes = tensor_bytes(input);
	bool logical = input->dtype == DTYPE_BOOL;
	const uint8_t *in = call->inputs[0];
	uint8_t *out = call->outputs[0];

	if (dtype_is_float(input->dtype))
		return refuse_type(task->node, input->dtype, error);
#pragma omp simd
	for (int64_t i = 0; i < bytes; i++)
		out[i] = logical ? !in[i] : (uint8_t)~in[i];
	return 0;
}

const struct cpu_op cpu_not = { .run = run_not, .aliasing = CPU_IN_PLACE };
