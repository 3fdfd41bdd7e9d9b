// SPDX-License-Identifier: MIT
/* The operators that are strided copies of their inputs. */
#include "compiler/graph/geometry.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"

static int run_view(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	(void)error;
	if (call->outputs[0] != call->inputs[0])
		copy_bytes(call->outputs[0], call->inputs[0], tensor_bytes(task->node->outputs[0]),
			   call->pool);
	return 0;
}

const struct cpu_op cpu_view = { .run = run_view, .aliasing = CPU_VIEW };

/* Fills the output in order, from input 0 at `offset`. */
struct strided_read {
	struct walk walk;
	int64_t offset;
};

struct source_axis {
	int64_t size, step;
};

static int prepare_read(struct cpu_task *task, const struct source_axis *axes, int rank,
			int64_t offset, struct error *error)
{
	struct strided_read *read = task_create_state(task, sizeof(*read));
	int64_t step = tensor_bytes(task->node->outputs[0]);

	if (!read)
		return fail_no_memory(error);
	read->offset = offset;
	for (int i = 0; step && i < rank; i++) {
		step /= axes[i].size;
		walk_add_axis(&read->walk,
			      (struct walk_axis){ axes[i].size, { step, axes[i].step } });
	}
	return 0;
}

static int run_read(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct strided_read *read = task->state;

	(void)error;
	walk_copy(&read->walk, call->outputs[0], (const char *)call->inputs[0] + read->offset,
		  dtype_size(task->node->inputs[0]->dtype), call->pool);
	return 0;
}

static int prepare_slice(struct cpu_task *task, struct error *error)
{
	const struct tensor *input = task->node->inputs[0];
	struct source_axis axes[MAX_RANK];
	int64_t steps[MAX_RANK], offset = 0;
	int rank = input->shape.rank;
	struct slice slice;

	TRY(slice_resolve(task->node, &slice, error));
	tensor_steps(input, rank, steps);
	for (int axis = 0; axis < rank; axis++) {
		axes[axis] =
			(struct source_axis){ slice.count[axis], slice.step[axis] * steps[axis] };
		offset += slice.start[axis] * steps[axis];
	}
	return prepare_read(task, axes, rank, offset, error);
}

const struct cpu_op cpu_slice = { .prepare = prepare_slice, .run = run_read };

/* Expand too: to broadcast an axis is to repeat it. */
static int prepare_tile(struct cpu_task *task, struct error *error)
{
	const struct shape *output = &task->node->outputs[0]->shape;
	const struct tensor *input = task->node->inputs[0];
	struct source_axis axes[2 * MAX_RANK];
	int64_t steps[MAX_RANK];
	int count = 0;

	tensor_steps(input, output->rank, steps);
	for (int axis = 0; axis < output->rank; axis++) {
		int own = axis - (output->rank - input->shape.rank);
		int64_t size = own < 0 ? 1 : max64(input->shape.dims[own], 1);

		axes[count++] = (struct source_axis){ output->dims[axis] / size, 0 };
		axes[count++] = (struct source_axis){ size, steps[axis] };
	}
	return prepare_read(task, axes, count, 0, error);
}

const struct cpu_op cpu_tile = { .prepare = prepare_tile, .run = run_read };

static int prepare_depth_to_space(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const int64_t *dims = node->inputs[0]->shape.dims;
	int64_t block = attr_int(node, "blocksize"), channels = node->outputs[0]->shape.dims[3];
	int64_t element = (int64_t)dtype_size(node->inputs[0]->dtype), pixel = dims[3] * element;
	int64_t column = attr_equals(node, "mode", "CRD") ? element : channels * element;
	const struct source_axis axes[] = {
		{ dims[0] * dims[1], dims[2] * pixel },
		{ block, block * column },
		{ dims[2], pixel },
		{ block, column },
		{ channels, attr_equals(node, "mode", "CRD") ? block * block * element : element },
	};

	return prepare_read(task, axes, ARRAY_SIZE(axes), 0, error);
}

const struct cpu_op cpu_depth_to_space = { .prepare = prepare_depth_to_space, .run = run_read };

static int prepare_space_to_depth(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const int64_t *dims = node->inputs[0]->shape.dims;
	int64_t block = attr_int(node, "blocksize");
	int64_t element = (int64_t)dtype_size(node->inputs[0]->dtype), pixel = dims[3] * element;
	bool outermost = attr_equals(node, "mode", "CRD");
	const struct source_axis axes[] = {
		{ dims[0] * dims[1] / block, block * dims[2] * pixel },
		{ dims[2] / block, block * pixel },
		{ outermost ? dims[3] : 1, element },
		{ block, dims[2] * pixel },
		{ block, pixel },
		{ outermost ? 1 : dims[3], element },
	};

	return prepare_read(task, axes, ARRAY_SIZE(axes), 0, error);
}

const struct cpu_op cpu_space_to_depth = { .prepare = prepare_space_to_depth, .run = run_read };

/* Concat and Split: each row of the whole is a row of each part, side by side. */
struct joint {
	bool splits;
	int parts;
	int64_t rows, row_bytes;
	int64_t part_bytes[];
};

struct joint_job {
	const struct joint *joint;
	const struct cpu_call *call;
	struct thread_pool *pool;
};

static void copy_part(const struct joint_job *job, int part, int64_t offset, int64_t row,
		      int64_t rows)
{
	const struct joint *joint = job->joint;
	int64_t bytes = joint->part_bytes[part];
	int64_t whole = row * joint->row_bytes + offset;
	const void *const *inputs = job->call->inputs;
	void *const *outputs = job->call->outputs;

	if (!joint->splits)
		copy_rows((char *)outputs[0] + whole, joint->row_bytes,
			  (const char *)inputs[part] + row * bytes, bytes, rows, bytes, job->pool);
	else if (outputs[part])
		copy_rows((char *)outputs[part] + row * bytes, bytes,
			  (const char *)inputs[0] + whole, joint->row_bytes, rows, bytes,
			  job->pool);
}

/* A band at a time, so that the whole stays in the cache while each part passes over it. */
static void copy_bands(void *context, size_t first, size_t count)
{
	const struct joint_job *job = context;
	const struct joint *joint = job->joint;
	int64_t band = ceil_div(16384, joint->row_bytes), end = (int64_t)(first + count);

	for (int64_t row = (int64_t)first; row < end; row += band) {
		int64_t offset = 0;

		for (int part = 0; part < joint->parts; offset += joint->part_bytes[part++])
			if (joint->part_bytes[part])
				copy_part(job, part, offset, row, min64(band, end - row));
	}
}

static int run_joint(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct joint *joint = task->state;
	bool share_rows = joint->rows >= task->threads;
	struct joint_job job = { joint, call, share_rows ? NULL : call->pool };

	(void)error;
	parallel_range(share_rows ? call->pool : NULL, joint->rows, joint->row_bytes, copy_bands,
		       &job);
	return 0;
}

static int prepare_joint(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	bool splits = node->op == OP_SPLIT;
	const struct tensor *whole = splits ? node->inputs[0] : node->outputs[0];
	int parts = splits ? node->output_count : node->input_count, axis = node_axis(node);
	struct axis_split split = split_at_axis(&whole->shape, axis);
	int64_t slice_bytes = split.inner * (int64_t)dtype_size(whole->dtype);
	struct joint *joint = task_create_state(task, sizeof(*joint) + parts * sizeof(int64_t));

	if (!joint)
		return fail_no_memory(error);
	*joint = (struct joint){ splits, parts, split.outer, split.size * slice_bytes };
	for (int i = 0; i < parts; i++)
		joint->part_bytes[i] = slice_bytes * (splits ? split_size(node, i)
							     : node->inputs[i]->shape.dims[axis]);
	return 0;
}

const struct cpu_op cpu_joint = { .prepare = prepare_joint, .run = run_joint };
