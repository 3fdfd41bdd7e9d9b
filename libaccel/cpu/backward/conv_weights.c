// SPDX-License-Identifier: MIT
/*
 * ConvWeightGradient. An item of work sums one block of the weights over one part of the pixels,
 * a few rows at a time: it lays their windows out side by side, and multiplies them by dy.
 */
#include <string.h>

#include "libaccel/cpu/backward/winograd_weights.h"

/* A block's sums and its windows stay in the second-level cache. */
#define BLOCK_COLUMNS 576
#define BLOCK_OUTPUTS 192
#define CHUNK_PIXELS 128
/* Of a depthwise layer's dy, to stay in the nearest cache from tap to tap. */
#define CHUNK_FLOATS 4096

struct weight_gradient {
	struct sweep sweep;
	int64_t groups, inputs, outputs, taps; /* channels are counted in one group */
	int64_t block_inputs, block_outputs, blocks;
	int64_t rows, chunk_rows; /* of dy, counted through its planes */
	int64_t pitch;		  /* of the windows and of the sums */
	int64_t window_floats, worker_floats;
	bool depthwise;
	struct winograd_weights winograd;
	struct parts parts;
	size_t scratch;
};

struct weight_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
};

struct item {
	const struct weight_gradient *plan;
	const struct backward_kernels *kernels;
	const float *x, *dy;
	float *windows, *sums;
	int64_t inputs, outputs;
	int64_t first_pixel; /* of the chunk */
};

static int64_t even_block(int64_t count, int64_t most, int64_t multiple)
{
	return min64(round_up(ceil_div(count, ceil_div(count, most)), multiple), count);
}

static void plan_blocks(struct weight_gradient *plan, int64_t lanes)
{
	const int64_t line = plan->sweep.axes[SWEEP_COLUMNS].output;

	plan->block_inputs =
		even_block(plan->inputs, max64(BLOCK_COLUMNS / plan->taps, lanes), lanes);
	plan->block_outputs = even_block(plan->outputs, BLOCK_OUTPUTS, 2);
	plan->blocks = plan->groups * ceil_div(plan->inputs, plan->block_inputs) *
		       ceil_div(plan->outputs, plan->block_outputs);
	/* An odd number of cache lines keeps the rows out of each other's sets. */
	plan->pitch = round_up(plan->taps * plan->block_inputs, 16) | 16;
	plan->chunk_rows = clamp64(CHUNK_PIXELS / line, 1, plan->rows);
	plan->window_floats = size_product(plan->chunk_rows * line, plan->pitch);
	plan->worker_floats =
		size_product(plan->chunk_rows * line + plan->block_outputs, plan->pitch);
}

static int prepare_weight_gradient(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const struct shape *weights = &node->outputs[0]->shape;
	struct weight_gradient *plan;
	struct node forward = *node;

	TRY(task_begin_float(task, sizeof(*plan), error));
	plan = task->state;
	forward.op = OP_CONV;
	forward.inputs = (struct tensor *[]){ node->inputs[0], node->outputs[0] };
	forward.outputs = &node->inputs[1];
	TRY(sweep_resolve(&forward, &plan->sweep, error));
	plan->winograd = winograd_weights_plan(task, &plan->sweep);
	if (plan->winograd.size)
		return 0;
	plan->groups = attr_int(node, "group");
	plan->inputs = weights->dims[1];
	plan->outputs = weights->dims[0] / plan->groups;
	plan->taps = sweep_taps(&plan->sweep);
	plan->rows = sweep_planes(&plan->sweep) * plan->sweep.axes[SWEEP_ROWS].output;
	plan->depthwise = plan->inputs == 1 && plan->outputs == 1;
	if (plan->depthwise) {
		plan->blocks = 1;
		plan->chunk_rows = max64(CHUNK_FLOATS / plan->sweep.axes[SWEEP_COLUMNS].output /
						 min64(plan->groups, 64),
					 1);
		plan->worker_floats = round_up(plan->taps * plan->groups, 16);
	} else {
		plan_blocks(plan, (int64_t)f32_kernels(task->simd)->lanes);
	}
	plan->parts = parts_plan(task, plan->blocks,
				 min64(plan->rows, sweep_pixels(&plan->sweep) / CHUNK_PIXELS),
				 shape_elements(weights));
	plan->scratch = scratch_reserve(task, size_product(task->threads, plan->worker_floats));
	return 0;
}

/* The offsets of tap `index` of a region, in the input and among the kernel's taps. */
static void locate_tap(const struct region *region, size_t index, int64_t *input, int64_t *tap)
{
	*input = region->input;
	*tap = region->tap;
	for (int axis = F32_TAP_AXES - 1; axis >= 0; axis--) {
		const int64_t along = (int64_t)(index % region->taps.count[axis]);

		*input += along * region->taps.input_step[axis];
		*tap += along * region->taps.weight_step[axis];
		index /= region->taps.count[axis];
	}
}

static size_t taps_in(const struct region *region)
{
	return region->taps.count[0] * region->taps.count[1] * region->taps.count[2];
}

static void sum_depthwise(const void *context, const struct region *region)
{
	const struct item *item = context;
	const int64_t channels = item->plan->groups;

	for (size_t i = 0; i < taps_in(region); i++) {
		int64_t input, tap;

		locate_tap(region, i, &input, &tap);
		item->kernels->column_sums(item->x + input, item->dy + region->output,
					   &region->walk, channels, item->sums + tap * channels);
	}
}

/* The sweep's output is the matrix of windows. */
static void copy_windows(const void *context, const struct region *region)
{
	const struct item *item = context;
	const struct weight_gradient *plan = item->plan;
	float *windows = item->windows + (region->output - item->first_pixel * plan->pitch);
	const int last = F32_TAP_AXES - 1;
	const size_t run =
		region->taps.input_step[last] == item->inputs ? region->taps.count[last] : 1;

	if ((int64_t)taps_in(region) < plan->taps)
		item->kernels->copy(NULL, windows, &region->walk, plan->taps * item->inputs);
	for (size_t i = 0; i < taps_in(region); i += run) {
		int64_t input, tap;

		locate_tap(region, i, &input, &tap);
		item->kernels->copy(item->x + input, windows + tap * item->inputs, &region->walk,
				    run * item->inputs);
	}
}

static void visit_rows(const struct sweep *sweep, int64_t begin, int64_t end, region_fn visit,
		       const struct item *item)
{
	const int64_t rows = sweep->axes[SWEEP_ROWS].output;

	while (begin < end) {
		const struct band band = { begin / rows, begin % rows,
					   min64(rows, begin % rows + end - begin) };

		sweep_regions(sweep, &band, visit, item);
		begin += band.end - band.begin;
	}
}

static void run_depthwise(const struct f32_kernels *forward, const struct item *item, int64_t begin,
			  int64_t end, float *result)
{
	const struct weight_gradient *plan = item->plan;

	memset(item->sums, 0, plan->taps * plan->groups * sizeof(float));
	for (int64_t row = begin; row < end; row += plan->chunk_rows)
		visit_rows(&plan->sweep, row, min64(row + plan->chunk_rows, end), sum_depthwise,
			   item);
	forward->transpose(item->sums, plan->groups, result, plan->taps, plan->taps, plan->groups);
}

static void sum_block(struct item *item, int64_t columns, int64_t begin, int64_t end)
{
	const struct weight_gradient *plan = item->plan;
	const int64_t line = plan->sweep.axes[SWEEP_COLUMNS].output;
	const int64_t channels = plan->sweep.output_channels, used = plan->taps * item->inputs;
	struct sweep sweep = plan->sweep;

	sweep.output_channels = plan->pitch;
	item->kernels->copy(
		NULL, item->windows + used,
		&(struct f32_walk){ 1, plan->chunk_rows * line, .output_step = plan->pitch },
		columns - used);
	for (int64_t row = begin; row < end; row += plan->chunk_rows) {
		const int64_t rows = min64(plan->chunk_rows, end - row);

		item->first_pixel = row * line;
		visit_rows(&sweep, row, row + rows, copy_windows, item);
		item->kernels->outer(&(struct f32_outer){ .a = item->dy + row * line * channels,
							  .b = item->windows,
							  .sums = item->sums,
							  .a_step = channels,
							  .b_step = plan->pitch,
							  .sum_step = plan->pitch,
							  .rows = item->outputs,
							  .columns = columns,
							  .depth = rows * line,
							  .starts = row == begin });
	}
}

static void run_block(const struct f32_kernels *forward, struct item *item, int64_t block,
		      int64_t begin, int64_t end, float *result)
{
	const struct weight_gradient *plan = item->plan;
	const int64_t across = ceil_div(plan->inputs, plan->block_inputs);
	const int64_t down = ceil_div(plan->outputs, plan->block_outputs);
	const int64_t group = block / across / down, input = block % across * plan->block_inputs;
	const int64_t output = block / across % down * plan->block_outputs;

	item->inputs = min64(plan->block_inputs, plan->inputs - input);
	item->outputs = min64(plan->block_outputs, plan->outputs - output);
	item->x += group * plan->inputs + input;
	item->dy += group * plan->outputs + output;
	sum_block(item, round_up(plan->taps * item->inputs, (int64_t)forward->lanes), begin, end);
	result += ((group * plan->outputs + output) * plan->inputs + input) * plan->taps;
	for (int64_t i = 0; i < item->outputs; i++) {
		float *to = result + i * plan->inputs * plan->taps;

		if (plan->taps == 1)
			memcpy(to, item->sums + i * plan->pitch, item->inputs * sizeof(float));
		else
			forward->transpose(item->sums + i * plan->pitch, item->inputs, to,
					   plan->taps, plan->taps, item->inputs);
	}
}

static void run_items(const void *context, int worker, int64_t first, int64_t last)
{
	const struct weight_job *job = context;
	const struct weight_gradient *plan = job->task->state;
	const struct f32_kernels *forward = f32_kernels(job->task->simd);
	float *scratch = scratch_at(job->call, plan->scratch) + worker * plan->worker_floats;

	for (int64_t index = first; index < last; index++) {
		const int64_t part = index / plan->blocks;
		const int64_t begin = plan->rows * part / plan->parts.count;
		const int64_t end = plan->rows * (part + 1) / plan->parts.count;
		float *result = parts_at(&plan->parts, job->call, part);
		struct item item = { plan,
				     backward_kernels(job->task->simd),
				     .x = job->call->inputs[0],
				     .dy = job->call->inputs[1],
				     .windows = scratch,
				     .sums = scratch + plan->window_floats };

		if (plan->depthwise)
			run_depthwise(forward, &item, begin, end, result);
		else
			run_block(forward, &item, index % plan->blocks, begin, end, result);
	}
}

static int run_weight_gradient(const struct cpu_task *task, const struct cpu_call *call,
			       struct error *error)
{
	const struct weight_gradient *plan = task->state;

	(void)error;
	if (plan->winograd.size) {
		winograd_weights_run(&plan->winograd, task, call);
		return 0;
	}
	parallel_shares(task, call, plan->blocks * plan->parts.count,
			size_product(1 + sweep_pixels(&plan->sweep) / 8, plan->parts.floats),
			run_items, &(struct weight_job){ task, call });
	parts_join(&plan->parts, task, call);
	return 0;
}

const struct cpu_op cpu_conv_weight_gradient = { .prepare = prepare_weight_gradient,
						 .run = run_weight_gradient };
