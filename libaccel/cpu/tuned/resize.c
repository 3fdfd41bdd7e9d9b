// SPDX-License-Identifier: MIT
/* Resize, one axis at a time from the last, so that the largest pass has the longest rows. */
#include <string.h>

#include "libaccel/cpu/tuned/tuned.h"

/* Each output of an axis is a weighted sum of `taps` rows, or if nearest a copy of one. */
struct resize_pass {
	int64_t outer, input, output, inner, taps;
	size_t *offsets;
	float *weights;
	bool *outside; /* the output lies beyond the input, and takes the extrapolation value */
};

struct resizer {
	struct resize resize;
	struct resize_pass passes[MAX_RANK];
	int count;
	size_t between[2]; /* scratch */
};

struct pass_job {
	const struct f32_kernels *kernels;
	const struct resize_pass *pass;
	const uint8_t *input;
	uint8_t *output;
	size_t size;
};

static bool plan_pass(struct cpu_task *task, const struct resize *resize, int axis,
		      struct resize_pass *pass)
{
	const bool nearest = resize->mode == RESIZE_NEAREST;
	size_t entries;

	pass->taps = resize_tap_count(resize, axis);
	entries = (size_t)min64(size_product(pass->output, pass->taps), PTRDIFF_MAX);
	pass->offsets = arena_alloc(task->arena, entries, sizeof(size_t));
	pass->weights = nearest ? NULL : arena_alloc(task->arena, entries, sizeof(float));
	pass->outside = arena_alloc(task->arena, pass->output, sizeof(bool));
	if (!pass->offsets || !pass->outside || (!nearest && !pass->weights))
		return false;
	for (int64_t index = 0; index < pass->output; index++) {
		size_t *offsets = pass->offsets + index * pass->taps;

		pass->outside[index] = resize_is_outside(resize, axis, index);
		if (nearest)
			*offsets = resize_nearest(resize, axis, index);
		else
			resize_taps(task->node, resize, axis, index, offsets,
				    pass->weights + index * pass->taps);
		for (int64_t tap = 0; tap < pass->taps; tap++)
			offsets[tap] *= pass->inner;
	}
	return true;
}

static int prepare_resize(struct cpu_task *task, struct error *error)
{
	const struct tensor *input = task->node->inputs[0], *output = task->node->outputs[0];
	struct resizer *resizer = task_create_state(task, sizeof(*resizer));
	int64_t between[2] = { 0, 0 };

	if (!resizer)
		return fail_no_memory(error);
	TRY(resize_resolve(task->node, &resizer->resize, error));
	if (resizer->resize.mode != RESIZE_NEAREST || resizer->resize.crops)
		TRY(prepare_float32(task, error));
	for (int axis = input->shape.rank - 1; axis >= 0 && shape_elements(&output->shape);
	     axis--) {
		const struct resize_axis *line = &resizer->resize.axes[axis];
		struct resize_pass *pass = &resizer->passes[resizer->count];

		if (resize_keeps_axis(&resizer->resize, axis))
			continue;
		*pass = (struct resize_pass){ .outer = shape_product(&input->shape, 0, axis),
					      .input = line->input,
					      .output = line->output,
					      .inner = shape_product(&output->shape, axis + 1,
								     output->shape.rank) };
		if (!plan_pass(task, &resizer->resize, axis, pass))
			return fail_no_memory(error);
		if (resizer->count++) {
			int64_t bytes =
				size_product(size_product(pass->outer * pass->input, pass->inner),
					     (int64_t)dtype_size(input->dtype));

			between[resizer->count % 2] =
				max64(between[resizer->count % 2], ceil_div(bytes, sizeof(float)));
		}
	}
	for (int i = 0; i < 2; i++)
		resizer->between[i] = scratch_reserve(task, between[i]);
	return 0;
}

/* The last axis: rows of one element are too short for the kernel. */
static void blend_elements(const struct resize_pass *pass, const float *input, float *output,
			   int64_t begin, int64_t end)
{
	for (int64_t index = begin; index < end; index++) {
		float sum = 0;

		for (int64_t tap = index * pass->taps; tap < (index + 1) * pass->taps; tap++)
			sum += input[pass->offsets[tap]] * pass->weights[tap];
		output[index] = sum;
	}
}

static void resize_line(const struct pass_job *job, int64_t outer, int64_t begin, int64_t end)
{
	const struct resize_pass *pass = job->pass;
	const size_t row = pass->inner * job->size;
	const uint8_t *input = job->input + outer * pass->input * row;
	uint8_t *output = job->output + outer * pass->output * row;

	if (pass->weights && pass->inner == 1) {
		blend_elements(pass, (const float *)input, (float *)output, begin, end);
		return;
	}
	for (int64_t index = begin; index < end; index++) {
		if (pass->weights)
			job->kernels->blend((const float *)input,
					    pass->offsets + index * pass->taps,
					    pass->weights + index * pass->taps, pass->taps,
					    (float *)(output + index * row), pass->inner);
		else if (row == sizeof(float))
			memcpy(output + index * row, input + pass->offsets[index] * job->size,
			       sizeof(float));
		else
			memcpy(output + index * row, input + pass->offsets[index] * job->size, row);
	}
}

static void resize_rows(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct pass_job *job = context;
	const int64_t length = job->pass->output;

	(void)worker;
	for (int64_t outer = begin / length; outer * length < end; outer++)
		resize_line(job, outer, max64(begin - outer * length, 0),
			    min64(end - outer * length, length));
}

static void extrapolate(const struct resize_pass *pass, float *output, int64_t count, float value)
{
	for (int64_t i = 0; i < count; i++) {
		if (pass->outside[i / pass->inner % pass->output])
			output[i] = value;
	}
}

static int run_resize(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct resizer *resizer = task->state;
	const struct tensor *output = task->node->outputs[0];
	struct pass_job job = { .kernels = f32_kernels(task->simd),
				.input = call->inputs[0],
				.size = dtype_size(output->dtype) };

	(void)error;
	if (!resizer->count)
		memcpy(call->outputs[0], call->inputs[0], tensor_bytes(output));
	for (int i = 0; i < resizer->count; i++) {
		const struct resize_pass *pass = &resizer->passes[i];
		const int64_t rows = pass->outer * pass->output;

		job.pass = pass;
		job.output = i == resizer->count - 1 ? call->outputs[0]
						     : scratch_at(call, resizer->between[i % 2]);
		parallel_shares(task, call, rows, rows * pass->inner, resize_rows, &job);
		job.input = job.output;
	}
	for (int i = 0; i < resizer->count && resizer->resize.crops; i++)
		extrapolate(&resizer->passes[i], call->outputs[0], shape_elements(&output->shape),
			    attr_float(task->node, "extrapolation_value"));
	return 0;
}

const struct cpu_op cpu_resize = { .prepare = prepare_resize, .run = run_resize };
