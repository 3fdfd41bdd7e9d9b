// SPDX-License-Identifier: MIT
/* Conv and ConvTranspose: chooses among the direct, Winograd and depthwise forms. */
#include "libaccel/cpu/tuned/channelwise.h"
#include "libaccel/cpu/tuned/winograd.h"

struct conv {
	struct product product;
	struct winograd winograd;
	bool depthwise;
};

/* With stride 1, a transposed window is a plain one on reversed taps, which has faster forms. */
static bool reverse_window(struct sweep *sweep, const struct matrix *matrix)
{
	struct sweep plain = *sweep;

	if (!sweep->transposed)
		return false;
	plain.transposed = false;
	for (struct window_axis *axis = plain.axes; axis < plain.axes + SWEEP_AXES; axis++) {
		axis->pad_begin = (axis->taps - 1) * axis->dilation - axis->pad_begin;
		axis->pad_end = (axis->taps - 1) * axis->dilation - axis->pad_end;
		if (axis->stride != 1 || axis->pad_begin < 0 || axis->pad_end < 0)
			return false;
	}
	if (!winograd_suits(&plain, matrix->groups) && matrix->columns * matrix->depth > 1)
		return false;
	*sweep = plain;
	return true;
}

static int prepare_conv(struct cpu_task *task, struct error *error)
{
	struct product *product;
	struct matrix *matrix;
	struct conv *conv;
	bool reversed;

	TRY(task_begin_float(task, sizeof(*conv), error));
	conv = task->state;
	product = &conv->product;
	matrix = &product->weights.matrix;
	TRY(sweep_resolve(task->node, &product->sweep, error));
	*matrix = matrix_of_conv(task->node, &product->sweep);
	reversed = reverse_window(&product->sweep, matrix);
	product_plan(product, task, task->threads);
	conv->depthwise =
		matrix->columns == 1 && matrix->depth == 1 && !node_input(task->node, FUSED_ADDEND);
	if (conv->depthwise)
		*matrix = depthwise_matrix(&product->sweep);
	else
		TRY(winograd_plan(&conv->winograd, product, task, error));
	matrix->reversed = reversed;
	return weights_prepare(task, 1, &product->weights, error);
}

static int run_conv(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct conv *conv = task->state;
	const struct product *product = &conv->product;
	const struct operands operands = {
		.input = call->inputs[0],
		.weights = weights_get(task, call, 1, &product->weights),
		.bias = call_input(task, call, FUSED_BIAS),
		.addend = call_input(task, call, FUSED_ADDEND),
		.output = call->outputs[0],
	};

	(void)error;
	if (conv->depthwise)
		channelwise_run(&(struct channelwise){ .kernels = product->kernels,
						       .sweep = &product->sweep,
						       .kind = F32_WINDOW_WEIGHTED,
						       .activation = product->activation,
						       .operands = operands },
				task, call);
	else if (product->weights.matrix.winograd)
		winograd_run(&conv->winograd, product, &operands, task, call);
	else
		product_run(product, &operands, task, call);
	return 0;
}

/* The size of the batch is one of the things that choose between the direct form and Winograd's. */
static bool may_use_winograd(const struct node *node, int axis)
{
	struct error ignored;
	struct matrix matrix;
	struct sweep sweep;

	(void)axis;
	if (sweep_resolve(node, &sweep, &ignored))
		return true;
	matrix = matrix_of_conv(node, &sweep);
	reverse_window(&sweep, &matrix);
	return winograd_suits(&sweep, matrix.groups);
}

const struct cpu_op cpu_conv = { .prepare = prepare_conv,
				 .run = run_conv,
				 .rounding_follows = may_use_winograd };
