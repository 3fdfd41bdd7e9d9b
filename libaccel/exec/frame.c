// SPDX-License-Identifier: MIT
#include "libaccel/exec/frame.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/exec/control.h"
#include "libaccel/exec/direct.h"
#include "libaccel/exec/task.h"

bool buffer_list_extend(struct buffer_list *list, size_t count)
{
	while (list->blobs.count < count)
		if (!vector_push(&list->blobs, NULL))
			return false;
	return true;
}

static void buffer_list_release(struct buffer_list *list)
{
	vector_for_each(blob, &list->blobs)
		blob_unref(*blob);
	free(list->blobs.items);
}

void frame_release(struct frame *frame)
{
	vector_for_each(subframe, &frame->subframes)
		frame_release(subframe);
	blob_unref(frame->arena);
	blob_unref(frame->scratch);
	buffer_list_release(&frame->buffers);
	buffer_list_release(&frame->loop_buffers);
	free(frame->memory.items);
	free(frame->shapes.items);
	free(frame->pointers.items);
	free(frame->values.items);
	free(frame->subframes.items);
	free(frame->loop_values.items);
}

static void *data_of(const struct frame *frame, const struct tensor *tensor)
{
	if (!tensor)
		return NULL;
	if (tensor->data)
		return (void *)tensor->data;
	return frame->memory.items[frame->plan->storage_of[tensor->id]];
}

struct value frame_value(const struct frame *frame, const struct tensor *tensor)
{
	bool known = shape_is_known(&tensor->shape);

	return (struct value){ .dtype = tensor->dtype,
			       .shape = known ? tensor->shape : frame->shapes.items[tensor->id],
			       .data = data_of(frame, tensor) };
}

struct value frame_output(const struct frame *frame, int index)
{
	return frame_value(frame, frame->plan->graph->outputs.items[index].tensor);
}

/* Later steps were prepared for what the plan knows of the shape, so that much must hold. */
static int set_shape(struct frame *frame, const struct tensor *tensor, const struct shape *shape,
		     struct error *error)
{
	const struct shape *planned = &tensor->shape;

	if (!shape_admits(planned, shape))
		return fail(error, STATUS_INVALID_ARGUMENT, "tensor '%s' should be %s, but is %s",
			    tensor->name, shape_format(planned).text, shape_format(shape).text);
	if (!shape_is_known(planned))
		frame->shapes.items[tensor->id] = *shape;
	return 0;
}

static int check_dtype(const struct tensor *tensor, const struct value *value, struct error *error)
{
	if (value->dtype == tensor->dtype)
		return 0;
	return fail(error, STATUS_INVALID_ARGUMENT, "tensor '%s' should be %s, but is %s",
		    tensor->name, dtype_name(tensor->dtype), dtype_name(value->dtype));
}

static int place_output(void *user, struct tensor *tensor, const struct shape *shape, void **data,
			struct error *error)
{
	struct frame *frame = user;
	int index = frame->plan->storage_of[tensor->id];
	const struct exec_storage *storage = &frame->plan->storages.items[index];

	TRY(set_shape(frame, tensor, shape, error));
	if (!data)
		return 0;
	if (storage->kind == STORAGE_GROWING) {
		struct blob **buffer = &frame->buffers.blobs.items[storage->place];
		struct value value = { .dtype = tensor->dtype, .shape = *shape };

		TRY(blob_reserve(buffer, value_bytes(&value), 0, error));
		frame->memory.items[index] = (*buffer)->data;
	}
	*data = frame->memory.items[index];
	return 0;
}

int frame_store(struct frame *frame, struct tensor *tensor, const struct value *value,
		struct error *error)
{
	void *data;

	if (!tensor)
		return 0;
	TRY(check_dtype(tensor, value, error));
	TRY(place_output(frame, tensor, &value->shape, &data, error));
	if (value_bytes(value))
		memcpy(data, value->data, value_bytes(value));
	return 0;
}

static int reserve(struct frame *frame, const struct exec_plan *plan, struct error *error)
{
	if (!vector_reserve(&frame->memory, plan->storages.count) ||
	    !vector_reserve(&frame->shapes, plan->graph->tensors.count) ||
	    !vector_reserve(&frame->pointers, (size_t)plan->max_operands) ||
	    !vector_reserve(&frame->values, (size_t)plan->max_operands) ||
	    !buffer_list_extend(&frame->buffers, plan->buffer_count))
		return fail_no_memory(error);
	while (frame->subframes.count < (size_t)plan->subframe_count)
		if (!vector_push(&frame->subframes, (struct frame){ 0 }))
			return fail_no_memory(error);
	/* Dropped first, so that the old arena and the new are never both held. */
	if (frame->arena && frame->arena->size < plan->arena_bytes) {
		blob_unref(frame->arena);
		frame->arena = NULL;
	}
	return blob_reserve(&frame->arena, (int64_t)plan->arena_bytes, 0, error);
}

static void bind_storages(struct frame *frame, const struct run_state *run,
			  const struct value *inputs)
{
	for (size_t i = 0; i < frame->plan->storages.count; i++) {
		const struct exec_storage *storage = &frame->plan->storages.items[i];
		void **memory = &frame->memory.items[i];

		if (storage->kind == STORAGE_INPUT)
			*memory = inputs[storage->place].data;
		else if (storage->kind == STORAGE_ARENA)
			*memory = frame->arena->data + storage->place;
		else if (storage->kind == STORAGE_DEVICE)
			*memory = run->bases[BASE_ARENA]->data + storage->place;
	}
}

/* A target may be an input's memory. Only an optimiser can read that as it overwrites it. */
static bool spoils_an_input(const struct frame *frame, const struct exec_storage *output,
			    const void *target)
{
	const struct exec_plan *plan = frame->plan;
	const bool updates = node_has(plan->steps.items[output->first_step].node, TRAIT_UPDATES);

	vector_for_each(port, &plan->graph->inputs) {
		const int index = plan->storage_of[port->tensor->id];

		if (index != NO_STORAGE && frame->memory.items[index] == target &&
		    plan->storages.items[index].last_step >= output->first_step + updates)
			return true;
	}
	return false;
}

static void bind_targets(struct frame *frame, const struct output_target *targets)
{
	const struct exec_plan *plan = frame->plan;

	for (size_t i = 0; i < plan->graph->outputs.count; i++) {
		int index = plan->storage_of[plan->graph->outputs.items[i].tensor->id];

		if (targets[i].data && index != NO_STORAGE &&
		    plan->storages.items[index].kind == STORAGE_ARENA &&
		    plan->storages.items[index].bytes <= targets[i].bytes &&
		    !spoils_an_input(frame, &plan->storages.items[index], targets[i].data))
			frame->memory.items[index] = targets[i].data;
	}
}

static int observe(const struct frame *frame, const struct run_state *run,
		   const struct tensor *tensor, struct error *error)
{
	struct value value = frame_value(frame, tensor);

	return run->observer(run->user, tensor->id, &value, error);
}

static int bind_inputs(struct frame *frame, const struct run_state *run, const struct value *inputs,
		       bool observed, struct error *error)
{
	const struct graph *graph = frame->plan->graph;

	for (size_t i = 0; i < graph->inputs.count; i++) {
		struct tensor *tensor = graph->inputs.items[i].tensor;

		TRY(check_dtype(tensor, &inputs[i], error));
		TRY(set_shape(frame, tensor, &inputs[i].shape, error));
		/* The device reads this input as it is, from its own arena. */
		if (!tensor->data && data_of(frame, tensor) != inputs[i].data)
			TRY(frame_store(frame, tensor, &inputs[i], error));
		if (observed)
			TRY(observe(frame, run, tensor, error));
	}
	return 0;
}

static struct cpu_call start_call(struct run_state *run)
{
	return (struct cpu_call){ .pool = run->pool,
				  .random = &run->random,
				  .greedy = run->greedy,
				  .met = &run->crossings.met };
}

static int run_task(struct frame *frame, const struct exec_step *step, struct run_state *run,
		    struct error *error)
{
	const struct node *node = step->node;
	void **inputs = frame->pointers.items, **outputs = inputs + node->input_count;
	struct cpu_call call = start_call(run);

	for (int i = 0; i < node->input_count; i++)
		inputs[i] = data_of(frame, node->inputs[i]);
	for (int i = 0; i < node->output_count; i++)
		outputs[i] = data_of(frame, node->outputs[i]);
	call.inputs = (const void *const *)inputs;
	call.outputs = outputs;
	call.scratch = frame->arena->data + step->scratch_offset;
	return task_run(step->op, &step->task, &call, error);
}

static const struct value *gather_inputs(struct frame *frame, const struct node *node)
{
	for (int i = 0; i < node->input_count; i++)
		frame->values.items[i] =
			node->inputs[i] ? frame_value(frame, node->inputs[i]) : (struct value){ 0 };
	return frame->values.items;
}

static int run_dynamic(struct frame *frame, const struct exec_step *step, struct run_state *run,
		       struct error *error)
{
	struct instant_task instant = { .op = step->op,
					.task = step->task,
					.call = start_call(run),
					.inputs = gather_inputs(frame, step->node),
					.is_view = step->is_view,
					.scratch = &frame->scratch,
					.place_output = place_output,
					.user = frame };

	return task_run_instantly(&instant, error);
}

static int run_partition(const struct exec_step *step, struct run_state *run, struct error *error)
{
	struct device_submission submission = step->submission;

	if (!submission.job_count)
		return 0;
	/* A frame's jobs are writing the last input, which the CPU thus has no need to hand over.
	 */
	if (!device_has_retired(run->queue, run->fence))
		submission.input_count--;
	memcpy(submission.bases, run->bases, sizeof(run->bases));
	TRY(device_submit(run->queue, &submission, &run->fence, error));
	return run_wait_for_device(run, error);
}

/* Whether a partition comes next, and the CPU has no use for the step's result. */
static bool leads_into_device(const struct exec_plan *plan, const struct exec_step *step)
{
	const struct tensor *result = step->node->outputs[0];

	for_each_use(use, result)
		if (!use->node->on_device)
			return false;
	return !result->is_output && step + 1 < plan->steps.items + plan->steps.count &&
	       step[1].submission.job_count;
}

/* Where it can, the frame's jobs stay in flight, and the partition is queued behind them. */
static int run_direct(const struct exec_plan *plan, const struct exec_step *step,
		      struct run_state *run, struct error *error)
{
	bool in_flight = leads_into_device(plan, step);

	TRY(direct_submit(run->direct, plan, !in_flight, run, error));
	return in_flight ? 0 : run_wait_for_device(run, error);
}

static int run_step(struct frame *frame, const struct exec_step *step, struct run_state *run,
		    struct error *error)
{
	if (direct_replaces(run->direct, step))
		return step->node->op == OP_TO_DEVICE ? run_direct(frame->plan, step, run, error)
						      : 0;
	switch (step->kind) {
	case STEP_TASK:
		return step->is_view ? 0 : run_task(frame, step, run, error);
	case STEP_DYNAMIC:
		return run_dynamic(frame, step, run, error);
	case STEP_CONTROL:
		return control_run(frame, step, gather_inputs(frame, step->node), run, error);
	default:
		return run_partition(step, run, error);
	}
}

static void note_crossing(struct frame *frame, const struct node *node, struct run_state *run)
{
	if (node->op == OP_TO_DEVICE)
		crossing_note_inward(&run->crossings, node);
	else if (node->op == OP_FROM_DEVICE)
		crossing_note_outward(&run->crossings, node, gather_inputs(frame, node));
}

static int observe_step(const struct frame *frame, const struct exec_step *step,
			const struct run_state *run, struct error *error)
{
	const struct node *node = step->node;

	for (int done = 0; done < step->node_count; done++, node = node->next)
		for (int i = 0; i < node->output_count; i++)
			if (plan_watches(frame->plan, node->outputs[i]) &&
			    frame->plan->storage_of[node->outputs[i]->id] != NO_STORAGE)
				TRY(observe(frame, run, node->outputs[i], error));
	return 0;
}

int frame_run(struct frame *frame, const struct exec_plan *plan, struct run_state *run,
	      const struct value *inputs, const struct output_target *targets, struct error *error)
{
	bool observed = run->observer && plan->settings.watched;
	struct step_time *times = run->times;

	TRY(reserve(frame, plan, error));
	frame->plan = plan;
	bind_storages(frame, run, inputs);
	if (targets)
		bind_targets(frame, targets);
	TRY(bind_inputs(frame, run, inputs, observed, error));
	run->times = NULL;
	for (size_t i = 0; i < plan->steps.count; i++) {
		int64_t start = times ? monotonic_ns() : 0;

		TRY(run_check_deadline(run, error));
		TRY(run_step(frame, &plan->steps.items[i], run, error));
		note_crossing(frame, plan->steps.items[i].node, run);
		if (times)
			times[i] = (struct step_time){ start, monotonic_ns() };
		if (observed)
			TRY(observe_step(frame, &plan->steps.items[i], run, error));
	}
	return 0;
}
