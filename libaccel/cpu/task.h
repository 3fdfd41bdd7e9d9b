/* SPDX-License-Identifier: MIT */
/* Small steps that many CPU operators take. */
#ifndef LIBACCEL_CPU_TASK_H
#define LIBACCEL_CPU_TASK_H

#include "compiler/graph/infer.h"
#include "libaccel/cpu/cpu.h"

/* Sets the task's state to zeroed memory, and returns it. NULL if memory runs out. */
static inline void *task_create_state(struct cpu_task *task, size_t size)
{
	task->state = arena_alloc(task->arena, 1, size);
	return task->state;
}

#define refuse_type(node, dtype, error) \
	node_unsupported(node, error, "type %s is not supported", dtype_name(dtype))

/* The prepare() of an operator that has no state, and whose input 0 must be float32. */
static inline int prepare_float32(struct cpu_task *task, struct error *error)
{
	enum dtype dtype = task->node->inputs[0]->dtype;

	return dtype == DTYPE_FLOAT32 ? 0 : refuse_type(task->node, dtype, error);
}

/* NULL if the slot is empty or past the end. */
static inline const void *call_input(const struct cpu_task *task, const struct cpu_call *call,
				     int index)
{
	return node_input(task->node, index) ? call->inputs[index] : NULL;
}

static inline bool has_output(const struct node *node, int index)
{
	return index < node->output_count && node->outputs[index];
}

static inline void *call_output(const struct cpu_task *task, const struct cpu_call *call, int index)
{
	return has_output(task->node, index) ? call->outputs[index] : NULL;
}

/* The value of an optional input of one element. */
static inline double call_scalar(const struct cpu_task *task, const struct cpu_call *call,
				 int index, double fallback)
{
	const struct tensor *input = node_input(task->node, index);

	return input ? element_as_double(input->dtype, call->inputs[index], 0) : fallback;
}

static inline int64_t call_integer(const struct cpu_task *task, const struct cpu_call *call,
				   int index, int64_t fallback)
{
	const struct tensor *input = node_input(task->node, index);

	return input ? element_as_int(input->dtype, call->inputs[index], 0) : fallback;
}

/* Like strchr(), it leaves constness to the caller. */
static inline void *element_at(const void *data, enum dtype dtype, int64_t index)
{
	return (char *)data + index * (int64_t)dtype_size(dtype);
}

/* A tensor seen as [outer, size, inner] around one axis. */
struct axis_split {
	int64_t outer, size, inner;
};

static inline struct axis_split split_at_axis(const struct shape *shape, int axis)
{
	return (struct axis_split){ shape_product(shape, 0, axis), shape->dims[axis],
				    shape_product(shape, axis + 1, shape->rank) };
}

/* The first element of one of the outer * inner lines that run along the axis. */
static inline int64_t line_start(const struct axis_split *split, int64_t line)
{
	return line / split->inner * split->size * split->inner + line % split->inner;
}

#endif
