// SPDX-License-Identifier: MIT
/* Copies the input into place, then grows the borders from the last axis to the first. */
#include "compiler/graph/geometry.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"

struct pad_job {
	const struct cpu_call *call;
	int rank;
	size_t element;
	int64_t steps[MAX_RANK];		 /* the output's */
	int64_t start[MAX_RANK], size[MAX_RANK]; /* the box of the output that is written next */
};

static char *box_origin(const struct pad_job *job)
{
	char *origin = job->call->outputs[0];

	for (int axis = 0; axis < job->rank; axis++)
		origin += job->start[axis] * job->steps[axis];
	return origin;
}

static void write_box(const struct pad_job *job, const void *source, const int64_t *source_steps)
{
	struct walk walk;

	walk_init(&walk);
	for (int axis = 0; axis < job->rank; axis++)
		walk_add_axis(&walk,
			      (struct walk_axis){ job->size[axis],
						  { job->steps[axis], source_steps[axis] } });
	walk_copy(&walk, box_origin(job), source, job->element, job->call->pool);
}

static void write_border(const struct cpu_task *task, struct pad_job *job, int axis, int64_t first,
			 int64_t end)
{
	static const int64_t zeroes[MAX_RANK];
	const struct padding *padding = task->state;
	const void *value = call_input(task, job->call, 2);
	int64_t inputs = task->node->inputs[0]->shape.dims[axis];

	if (padding->mode == PAD_CONSTANT && first < end) {
		job->start[axis] = first;
		job->size[axis] = end - first;
		write_box(job, value ? value : zeroes, zeroes);
		return;
	}
	job->size[axis] = 1;
	for (int64_t index = first; index < end; index++) {
		int64_t source = pad_source(padding, axis, inputs, index) + padding->begin[axis];

		job->start[axis] = index;
		write_box(job, box_origin(job) + (source - index) * job->steps[axis], job->steps);
	}
}

static int run_pad(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct tensor *input = task->node->inputs[0], *output = task->node->outputs[0];
	struct pad_job job = { .call = call,
			       .rank = input->shape.rank,
			       .element = dtype_size(input->dtype) };
	const struct padding *padding = task->state;
	int64_t input_steps[MAX_RANK], offset = 0, kept = 1;

	(void)error;
	tensor_steps(output, job.rank, job.steps);
	tensor_steps(input, job.rank, input_steps);
	for (int axis = 0; axis < job.rank; axis++) {
		int64_t begin = padding->begin[axis], dim = output->shape.dims[axis];

		job.start[axis] = clamp64(begin, 0, dim);
		job.size[axis] = clamp64(begin + input->shape.dims[axis], 0, dim) - job.start[axis];
		offset += clamp64(-begin, 0, input->shape.dims[axis]) * input_steps[axis];
		kept *= job.size[axis];
	}
	if (kept)
		write_box(&job, (const char *)call->inputs[0] + offset, input_steps);
	for (int axis = job.rank - 1; axis >= 0; axis--) {
		int64_t first = job.start[axis], end = first + job.size[axis];

		write_border(task, &job, axis, 0, first);
		write_border(task, &job, axis, end, output->shape.dims[axis]);
		job.start[axis] = 0;
		job.size[axis] = output->shape.dims[axis];
	}
	return 0;
}

static int prepare_pad(struct cpu_task *task, struct error *error)
{
	struct padding *padding = task_create_state(task, sizeof(*padding));

	return padding ? pad_resolve(task->node, padding, error) : fail_no_memory(error);
}

const struct cpu_op cpu_pad = { .prepare = prepare_pad, .run = run_pad };
