// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/separable.h"

#include "libaccel/cpu/tuned/channelwise.h"
#include "libaccel/cpu/tuned/product.h"

/* A smaller tensor stays in the second-level cache anyway. */
#define LEAST_FLOATS (64 * 1024)
#define LEAST_ROWS 8
#define LEAST_BAND_PIXELS 48

struct separable {
	struct sweep sweep;
	struct weights weights;
	struct f32_activation activation;
	struct product product;
	int64_t band_rows, band_floats;
	size_t scratch;
};

struct separable_job {
	const struct separable *separable;
	struct channelwise depthwise;
	struct operands pointwise;
	float *scratch;
};

bool separable_pays(const struct node *first, const struct node *second)
{
	struct sweep depthwise, pointwise;
	struct error ignored;

	if (first->op != OP_CONV || node_input(first, FUSED_ADDEND) ||
	    attr_int(second, "group") != 1 || sweep_resolve(first, &depthwise, &ignored) ||
	    sweep_resolve(second, &pointwise, &ignored))
		return false;
	/* Only a pointwise layer has all its pixels in one column. */
	return pointwise.axes[SWEEP_ROWS].input == sweep_pixels(&depthwise) &&
	       pointwise.axes[SWEEP_ROWS].output == sweep_pixels(&depthwise) &&
	       depthwise.input_channels == depthwise.output_channels &&
	       attr_int(first, "group") == depthwise.input_channels &&
	       depthwise_has_rows(&depthwise) && depthwise.axes[SWEEP_ROWS].output >= LEAST_ROWS &&
	       depthwise.axes[SWEEP_COLUMNS].output > 1 &&
	       shape_elements(&first->outputs[0]->shape) >= LEAST_FLOATS &&
	       shape_elements(&second->inputs[1]->shape) <= RESIDENT_WEIGHTS;
}

static int prepare_separable(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	struct separable *state;
	int64_t channels, columns, line;

	TRY(task_begin_float(task, sizeof(*state), error));
	state = task->state;
	TRY(sweep_resolve(node, &state->sweep, error));
	channels = state->sweep.input_channels;
	columns = state->sweep.output_channels;
	line = state->sweep.axes[SWEEP_COLUMNS].output;
	state->weights.matrix = depthwise_matrix(&state->sweep);
	state->activation = fusion_of(node).between;
	state->band_rows =
		max64(BLOCK_FLOATS / (line * channels), ceil_div(LEAST_BAND_PIXELS, line));
	state->band_floats = round_up(state->band_rows * line * channels, BLOB_ALIGN);
	state->scratch = scratch_reserve(task, task->threads * state->band_floats);
	state->product.sweep = sweep_of_rows(state->band_rows * line, channels, columns);
	state->product.weights.matrix = (struct matrix){ .groups = 1,
							 .columns = columns,
							 .depth = channels,
							 .taps = 1,
							 .column_step = channels,
							 .depth_step = 1 };
	product_plan(&state->product, task, 1);
	TRY(weights_prepare(task, 1, &state->weights, error));
	return weights_prepare(task, SEPARABLE_WEIGHTS, &state->product.weights, error);
}

static void run_rows(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct separable_job *job = context;
	const struct separable *state = job->separable;
	const struct sweep *sweep = &state->sweep;
	const int64_t height = sweep->axes[SWEEP_ROWS].output,
		      line = sweep->axes[SWEEP_COLUMNS].output;
	float *between = job->scratch + worker * state->band_floats;

	for (int64_t row = begin; row < end; row += state->band_rows) {
		const int64_t rows = min64(state->band_rows, end - row),
			      at = row * line * sweep->output_channels;
		const struct band done = { row / height, row % height, row % height + rows };
		const struct upcoming next =
			sweep_upcoming(sweep, job->depthwise.operands.input, &done);
		const struct operands operands = { between, job->pointwise.weights,
						   job->pointwise.bias,
						   optional_at(job->pointwise.addend, at),
						   job->pointwise.output + at };

		for (int64_t i = 0; i < rows; i++)
			depthwise_run_row(&job->depthwise, row + i,
					  between + i * line * sweep->input_channels);
		product_run_panels(&state->product, &operands, &(struct band){ .end = rows * line },
				   0, matrix_panels(&state->product.weights.matrix), next);
	}
}

static int run_separable(const struct cpu_task *task, const struct cpu_call *call,
			 struct error *error)
{
	const struct separable *state = task->state;
	const struct sweep *sweep = &state->sweep;
	const struct separable_job job = {
		.separable = state,
		.depthwise = { .kernels = state->product.kernels,
			       .sweep = sweep,
			       .activation = state->activation,
			       .operands = { call->inputs[0],
					     weights_get(task, call, 1, &state->weights),
					     call_input(task, call, FUSED_BIAS), NULL, NULL } },
		.pointwise = { NULL,
			       weights_get(task, call, SEPARABLE_WEIGHTS, &state->product.weights),
			       call_input(task, call, SEPARABLE_BIAS),
			       call_input(task, call, SEPARABLE_ADDEND), call->outputs[0] },
		.scratch = scratch_at(call, state->scratch),
	};

	(void)error;
	parallel_shares(task, call, sweep->batch * sweep->axes[SWEEP_ROWS].output,
			sweep_pixels(sweep) * sweep->input_channels, run_rows, &job);
	return 0;
}

const struct cpu_op cpu_separable = { .prepare = prepare_separable, .run = run_separable };
