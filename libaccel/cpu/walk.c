// SPDX-License-Identifier: MIT
#include "libaccel/cpu/walk.h"

#include <stdlib.h>
#include <string.h>

#include "libaccel/cpu/task.h"

/* The least memory traffic that is worth waking a thread for. */
#define PARALLEL_BYTES 65536

struct range_job {
	range_fn function;
	void *context;
};

static void run_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct range_job *job = context;

	(void)worker;
	job->function(job->context, begin, end - begin);
}

void parallel_range(struct thread_pool *pool, int64_t count, int64_t item_bytes, range_fn function,
		    void *context)
{
	thread_pool_share(pool, count / ceil_div(PARALLEL_BYTES, max64(item_bytes, 1)), count,
			  run_range, &(struct range_job){ function, context });
}

void tensor_steps(const struct tensor *tensor, int rank, int64_t steps[MAX_RANK])
{
	const struct shape *shape = &tensor->shape;
	int64_t step = (int64_t)dtype_size(tensor->dtype);

	for (int axis = rank - 1, own = shape->rank - 1; axis >= 0; axis--, own--) {
		int64_t size = own >= 0 ? shape->dims[own] : 1;

		steps[axis] = size == 1 ? 0 : step;
		step *= size;
	}
}

void walk_add_axis(struct walk *walk, struct walk_axis axis)
{
	bool continues = walk->rank > 0;

	if (axis.size == 1)
		return;
	for (int i = 0; continues && i < WALK_OPERANDS; i++)
		continues = walk->axes[walk->rank - 1].steps[i] == axis.steps[i] * axis.size;
	if (continues)
		axis.size *= walk->axes[--walk->rank].size;
	walk->axes[walk->rank++] = axis;
}

void walk_broadcast(struct walk *walk, const struct node *node)
{
	const struct shape *shape = &node->outputs[0]->shape;
	int64_t steps[WALK_OPERANDS][MAX_RANK] = { { 0 } };

	tensor_steps(node->outputs[0], shape->rank, steps[0]);
	for (int i = 1; i < WALK_OPERANDS; i++) {
		const struct tensor *tensor = node_input(node, i - 1);

		if (tensor)
			tensor_steps(tensor, shape->rank, steps[i]);
	}
	walk_init(walk);
	for (int axis = 0; axis < shape->rank; axis++) {
		struct walk_axis next = { .size = shape->dims[axis] };

		for (int i = 0; i < WALK_OPERANDS; i++)
			next.steps[i] = steps[i][axis];
		walk_add_axis(walk, next);
	}
}

int prepare_broadcast(struct cpu_task *task, struct error *error)
{
	if (!task_create_state(task, sizeof(struct walk)))
		return fail_no_memory(error);
	walk_broadcast(task->state, task->node);
	return 0;
}

struct walk_job {
	const struct walk_axis *axes;
	int rank;
	void *const *data;
	walk_fn function;
	const void *context;
};

static void advance(int64_t offsets[WALK_OPERANDS], const struct walk_axis *axis, int64_t distance)
{
	for (int i = 0; i < WALK_OPERANDS; i++)
		offsets[i] += axis->steps[i] * distance;
}

static void walk_range(void *context, size_t first, size_t count)
{
	const struct walk_job *job = context;
	int64_t index[WALK_RANK], offsets[WALK_OPERANDS] = { 0 };
	int64_t position = (int64_t)first, left = (int64_t)count;
	const struct walk_axis *inner = &job->axes[job->rank - 1];
	struct walk_row row = { .steps = inner->steps };
	int64_t column = position % inner->size;

	position /= inner->size;
	for (int axis = job->rank - 2; axis >= 0; axis--) {
		index[axis] = position % job->axes[axis].size;
		position /= job->axes[axis].size;
		advance(offsets, &job->axes[axis], index[axis]);
	}
	for (; left; left -= row.count, column = 0) {
		for (int i = 0; i < WALK_OPERANDS && job->data[i]; i++)
			row.data[i] = (char *)job->data[i] + offsets[i] + column * inner->steps[i];
		row.count = min64(left, inner->size - column);
		job->function(job->context, &row);
		for (int axis = job->rank - 2; axis >= 0; axis--) {
			advance(offsets, &job->axes[axis], 1);
			if (++index[axis] < job->axes[axis].size)
				break;
			advance(offsets, &job->axes[axis], -index[axis]);
			index[axis] = 0;
		}
	}
}

static void run_job(struct walk_job *job, int64_t item_bytes, struct thread_pool *pool)
{
	static const struct walk_axis single = { .size = 1 };
	int64_t count = 1;

	if (!job->rank) {
		job->axes = &single;
		job->rank = 1;
	}
	for (int axis = 0; axis < job->rank; axis++)
		count *= job->axes[axis].size;
	parallel_range(pool, count, item_bytes, walk_range, job);
}

void walk_run(const struct walk *walk, void *const data[WALK_OPERANDS], walk_fn function,
	      const void *context, struct thread_pool *pool)
{
	struct walk_job job = { walk->axes, walk->rank, data, function, context };
	int64_t own_bytes = walk->rank ? llabs(walk->axes[walk->rank - 1].steps[0]) : 1;

	run_job(&job, max64(own_bytes, walk->element_cost), pool);
}

void walk_run_node(const struct walk *walk, const struct cpu_task *task,
		   const struct cpu_call *call, walk_fn function, const void *context)
{
	void *data[WALK_OPERANDS] = { call->outputs[0] };

	for (int i = 1; i < WALK_OPERANDS && i <= task->node->input_count; i++)
		data[i] = (void *)call->inputs[i - 1];
	walk_run(walk, data, function, context, call->pool);
}

/* Two moves of `chunk` bytes, which may overlap, cover any size up to twice that. */
static inline __attribute__((always_inline)) void copy_items(const struct walk_row *row,
							     size_t size, size_t chunk)
{
	int64_t to_step = row->steps[0], from_step = row->steps[1], count = row->count;
	const char *from = row->data[1];
	char *to = row->data[0];

	for (int64_t i = 0; i < count; i++) {
		memcpy(to + i * to_step, from + i * from_step, chunk);
		if (size != chunk)
			memcpy(to + i * to_step + size - chunk, from + i * from_step + size - chunk,
			       chunk);
	}
}

/* Doubles what is already there, so that a fill runs at the speed of memcpy(). */
static void repeat_item(char *to, const void *item, size_t size, size_t count)
{
	const size_t cached_bytes = 8192;
	size_t source = size;

	memcpy(to, item, size);
	for (size_t done = size; done < size * count;) {
		size_t part = min64(source, size * count - done);

		memcpy(to + done, to, part);
		done += part;
		if (source < cached_bytes)
			source = done;
	}
}

static void copy_row(const void *context, const struct walk_row *row)
{
	int64_t size = *(const int64_t *)context;

	if (row->steps[0] == size && row->steps[1] == size)
		/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): a copy has both. */
		memcpy(row->data[0], row->data[1], row->count * size);
	else if (row->steps[0] == size && row->steps[1] == 0 && row->count > 64)
		repeat_item(row->data[0], row->data[1], size, row->count);
	else if (size == 1)
		copy_items(row, 1, 1);
	else if (size == 4)
		copy_items(row, 4, 4);
	else if (size < 4)
		copy_items(row, size, 2);
	else if (size <= 8)
		copy_items(row, size, 4);
	else if (size <= 16)
		copy_items(row, size, 8);
	else if (size <= 32)
		copy_items(row, size, 16);
	else if (size <= 64)
		copy_items(row, size, 32);
	else
		copy_items(row, size, size);
}

void walk_copy(const struct walk *walk, void *to, const void *from, size_t size,
	       struct thread_pool *pool)
{
	void *const data[WALK_OPERANDS] = { to, (void *)from };
	int64_t item = (int64_t)size;
	struct walk_job job = { walk->axes, walk->rank, data, copy_row, &item };

	/* A dense innermost axis becomes one large item, which spares a call for each row. */
	if (walk->rank > 1) {
		const struct walk_axis *inner = &walk->axes[walk->rank - 1];

		if (inner->steps[0] == item && inner->steps[1] == item && inner->size) {
			item *= inner->size;
			job.rank--;
		}
	}
	run_job(&job, item, pool);
}

void copy_rows(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t rows,
	       int64_t row_bytes, struct thread_pool *pool)
{
	const struct walk_axis bytes = { row_bytes, { 1, 1 } };
	const struct walk_axis axis = { rows, { to_step, from_step } };
	void *const data[WALK_OPERANDS] = { to, (void *)from };
	int64_t item = rows == 1 ? 1 : row_bytes;
	struct walk_job job = { rows == 1 ? &bytes : &axis, 1, data, copy_row, &item };

	if (row_bytes)
		run_job(&job, item, pool);
}

void copy_bytes(void *to, const void *from, int64_t size, struct thread_pool *pool)
{
	copy_rows(to, 0, from, 0, 1, size, pool);
}
