// SPDX-License-Identifier: MIT
#include "libaccel/cpu/backward/winograd_weights.h"

#include "libaccel/cpu/tuned/winograd.h"

#define BLOCK_CHANNELS 64
#define CHUNK_TILES 48
/* Keeps the points of a tile out of each other's cache sets. */
#define POINT_SKEW 16
/* In multiply-adds: to transform one point of one channel, and one point of one weight. */
#define TRANSFORM_COST 20
#define WEIGHT_COST 8

struct winograd_job {
	const struct winograd_weights *plan;
	const struct f32_kernels *forward;
	const struct backward_kernels *kernels;
	const struct cpu_call *call;
};

struct block {
	int64_t input, output, inputs, outputs;
	float *x, *dy, *sums; /* points */
};

static int64_t points_of(const struct winograd_weights *plan)
{
	return (plan->size + 2) * (plan->size + 2);
}

static int64_t worker_floats(const struct winograd_weights *plan)
{
	return points_of(plan) * (plan->x_step + plan->dy_step + plan->sum_step);
}

static int64_t block_side(int64_t channels, int64_t lanes)
{
	return round_up(ceil_div(channels, ceil_div(channels, BLOCK_CHANNELS)), lanes);
}

static int64_t skewed(int64_t floats)
{
	return round_up(floats, 2 * POINT_SKEW) + POINT_SKEW;
}

static struct winograd_weights plan_for(const struct sweep *sweep, int64_t size, int64_t lanes)
{
	struct winograd_weights plan = {
		.sweep = sweep,
		.size = size,
		.rows = ceil_div(sweep->axes[SWEEP_ROWS].output, size),
		.columns = ceil_div(sweep->axes[SWEEP_COLUMNS].output, size),
		.inputs = block_side(sweep->input_channels, lanes),
		.outputs = block_side(sweep->output_channels, lanes),
	};

	plan.tiles = sweep->batch * plan.rows * plan.columns;
	plan.blocks = ceil_div(sweep->input_channels, plan.inputs) *
		      ceil_div(sweep->output_channels, plan.outputs);
	plan.chunk = min64(CHUNK_TILES, plan.tiles);
	plan.x_step = skewed(plan.chunk * plan.inputs);
	plan.dy_step = skewed(plan.chunk * plan.outputs);
	plan.sum_step = skewed(plan.outputs * plan.inputs);
	return plan;
}

static double cost_of(const struct winograd_weights *plan)
{
	const int64_t pairs = plan->inputs * min64(plan->outputs, plan->sweep->output_channels);
	const int64_t each = pairs + TRANSFORM_COST * (plan->inputs + plan->outputs);

	return (double)plan->blocks * (double)points_of(plan) *
	       ((double)plan->tiles * (double)each + (double)(WEIGHT_COST * pairs));
}

struct winograd_weights winograd_weights_plan(struct cpu_task *task, const struct sweep *sweep)
{
	const int64_t weights = shape_elements(&task->node->outputs[0]->shape);
	double least = (double)sweep_pixels(sweep) * (double)weights;
	struct winograd_weights best = { 0 };

	if (!winograd_suits(sweep, attr_int(task->node, "group")) ||
	    sweep->axes[SWEEP_ROWS].dilation > 1 || sweep->axes[SWEEP_COLUMNS].dilation > 1)
		return best;
	for (int64_t size = 2; size <= 4; size += 2) {
		const struct winograd_weights plan =
			plan_for(sweep, size, (int64_t)f32_kernels(task->simd)->lanes);

		if (cost_of(&plan) < least) {
			least = cost_of(&plan);
			best = plan;
		}
	}
	if (best.size) {
		best.parts = parts_plan(task, best.blocks, best.tiles / (2 * CHUNK_TILES), weights);
		best.scratch = scratch_reserve(task, task->threads * worker_floats(&best));
	}
	return best;
}

/* Describes a tile of x or of dy, and returns the offset of its first pixel that exists. */
static int64_t locate(const struct winograd_weights *plan, int64_t index, bool input,
		      struct f32_tile *tile)
{
	const struct window_axis *axes = &plan->sweep->axes[SWEEP_ROWS];
	const int64_t place[] = { index / plan->columns % plan->rows, index % plan->columns };
	const int64_t channels = input ? plan->sweep->input_channels : plan->sweep->output_channels;
	const int64_t side = input ? plan->size + 2 : plan->size;
	int64_t pixel = index / plan->columns / plan->rows, length = 0;
	int begin[2], end[2];

	for (int i = 0; i < 2; i++) {
		const int64_t first = place[i] * plan->size - (input ? axes[i].pad_begin : 0);

		length = input ? axes[i].input : axes[i].output;
		begin[i] = (int)clamp64(-first, 0, side);
		end[i] = (int)clamp64(length - first, 0, side);
		pixel = pixel * length + clamp64(first, 0, length - 1);
	}
	*tile = (struct f32_tile){ .size = (int)plan->size,
				   .row_begin = begin[0],
				   .row_end = end[0],
				   .column_begin = begin[1],
				   .column_end = end[1],
				   .row_step = length * channels,
				   .column_step = channels,
				   .point_step = input ? plan->x_step : plan->dy_step,
				   .ahead = 2 * plan->size * channels };
	return pixel * channels;
}

static void sum_chunk(const struct winograd_job *job, const struct block *block, int64_t first,
		      int64_t count, bool starts)
{
	const struct winograd_weights *plan = job->plan;
	const float *x = job->call->inputs[0], *dy = job->call->inputs[1];

	for (int64_t i = 0; i < count; i++) {
		struct f32_tile tile;
		int64_t at = locate(plan, first + i, true, &tile) + block->input;

		tile.channels = block->inputs;
		job->forward->winograd_input(&tile, x + at, block->x + i * plan->inputs);
		at = locate(plan, first + i, false, &tile) + block->output;
		tile.channels = block->outputs;
		job->kernels->winograd_dy(&tile, dy + at, block->dy + i * plan->outputs);
	}
	for (int64_t point = 0; point < points_of(plan); point++)
		job->kernels->outer(&(struct f32_outer){
			.a = block->dy + point * plan->dy_step,
			.b = block->x + point * plan->x_step,
			.sums = block->sums + point * plan->sum_step,
			.a_step = plan->outputs,
			.b_step = plan->inputs,
			.sum_step = plan->inputs,
			.rows = block->outputs,
			.columns = round_up(block->inputs, (int64_t)job->forward->lanes),
			.depth = count,
			.starts = starts });
}

static void write_block(const struct winograd_job *job, const struct block *block, float *result)
{
	const struct winograd_weights *plan = job->plan;
	const int64_t width = round_up(block->inputs, (int64_t)job->forward->lanes);
	float taps[9 * BLOCK_CHANNELS];

	for (int64_t i = 0; i < block->outputs; i++) {
		const int64_t first =
			(block->output + i) * plan->sweep->input_channels + block->input;

		job->kernels->winograd_taps((int)plan->size, block->sums + i * plan->inputs,
					    plan->sum_step, taps, width);
		job->forward->transpose(taps, width, result + 9 * first, 9, 9, block->inputs);
	}
}

static void run_items(const void *context, int worker, int64_t first, int64_t last)
{
	const struct winograd_job *job = context;
	const struct winograd_weights *plan = job->plan;
	const int64_t across = ceil_div(plan->sweep->input_channels, plan->inputs);
	struct block block = { .x = scratch_at(job->call, plan->scratch) +
				    worker * worker_floats(plan) };

	block.dy = block.x + points_of(plan) * plan->x_step;
	block.sums = block.dy + points_of(plan) * plan->dy_step;
	for (int64_t item = first; item < last; item++) {
		const int64_t part = item / plan->blocks,
			      begin = plan->tiles * part / plan->parts.count;
		const int64_t count = plan->tiles * (part + 1) / plan->parts.count - begin;
		const int64_t chunks = ceil_div(count, plan->chunk);

		block.input = item % across * plan->inputs;
		block.output = item % plan->blocks / across * plan->outputs;
		block.inputs = min64(plan->inputs, plan->sweep->input_channels - block.input);
		block.outputs = min64(plan->outputs, plan->sweep->output_channels - block.output);
		for (int64_t i = 0; i < chunks; i++)
			sum_chunk(job, &block, begin + count * i / chunks,
				  count * (i + 1) / chunks - count * i / chunks, i == 0);
		write_block(job, &block, parts_at(&plan->parts, job->call, part));
	}
}

void winograd_weights_run(const struct winograd_weights *plan, const struct cpu_task *task,
			  const struct cpu_call *call)
{
	const struct winograd_job job = { plan, f32_kernels(task->simd),
					  backward_kernels(task->simd), call };

	parallel_shares(task, call, plan->blocks * plan->parts.count,
			size_product(plan->tiles, plan->parts.floats), run_items, &job);
	parts_join(&plan->parts, task, call);
}
