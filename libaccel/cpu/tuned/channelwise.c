// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/channelwise.h"

/* An output of a single row, as a global pool's is, is shared out by this many channels. */
#define CHANNEL_BLOCK 64

struct channel_range {
	const struct channelwise *job;
	int64_t begin, end;
};

static void run_region(const void *context, const struct region *region)
{
	const struct channel_range *range = context;
	const struct channelwise *job = range->job;
	const int64_t channels = job->sweep->input_channels;
	struct f32_window window = {
		.kind = job->kind,
		.input = job->operands.input + region->input + range->begin,
		.bias = optional_at(job->operands.bias, range->begin),
		.output = job->operands.output + region->output + range->begin,
		.channels = range->end - range->begin,
		.scale = 1,
		.walk = region->walk,
		.taps = region->taps,
		.activation = job->activation,
	};

	if (job->kind == F32_WINDOW_WEIGHTED) {
		window.weights = job->operands.weights + region->tap * channels + range->begin;
		window.weight_stride = channels;
	}
	for (int axis = 0; axis < SWEEP_AXES && job->kind == F32_WINDOW_SUM; axis++)
		window.scale /=
			(float)max64(window_divisor(&job->sweep->axes[axis], region->position[axis],
						    job->count_padding),
				     1);
	job->kernels->window(&window);
}

bool depthwise_has_rows(const struct sweep *sweep)
{
	const struct window_axis *planes = &sweep->axes[SWEEP_PLANES],
				 *columns = &sweep->axes[SWEEP_COLUMNS];

	return !sweep->transposed && planes->taps == 1 && planes->input == 1 &&
	       planes->output == 1 && !planes->pad_begin &&
	       (columns->taps == 3 || columns->taps == 5 || columns->taps == 7) &&
	       columns->stride <= (columns->dilation == 1 ? 2 : 1);
}

void depthwise_run_row(const struct channelwise *job, int64_t index, float *output)
{
	const struct window_axis *rows = &job->sweep->axes[SWEEP_ROWS],
				 *columns = &job->sweep->axes[SWEEP_COLUMNS];
	const int64_t channels = job->sweep->input_channels, pitch = columns->input * channels;
	const int64_t start = index % rows->output * rows->stride - rows->pad_begin;
	const int64_t low = clamp64(ceil_div(-start, rows->dilation), 0, rows->taps);
	const int64_t high =
		clamp64(ceil_div(rows->input - start, rows->dilation), low, rows->taps);
	const int64_t first = index / rows->output * rows->input +
			      (low < high ? start + low * rows->dilation : 0);
	struct f32_depthwise row = {
		.weights = job->operands.weights + low * columns->taps * channels,
		.bias = job->operands.bias,
		.channels = channels,
		.rows = high - low,
		.input_row_step = rows->dilation * pitch,
		.pixel_step = columns->dilation * channels,
		.columns = (int)columns->taps,
		.stride = (int)columns->stride,
		.activation = job->activation,
	};

	/* A dilated row is a plain one on each of `dilation` interleaved grids. */
	for (int64_t grid = 0; grid < min64(columns->dilation, columns->output); grid++) {
		const int64_t pad = ceil_div(columns->pad_begin - grid, columns->dilation);
		const int64_t x =
			min64(grid - columns->pad_begin + pad * columns->dilation, columns->input);

		row.input = job->operands.input + first * pitch + x * channels;
		row.output = output + grid * channels;
		row.input_width = ceil_div(columns->input - x, columns->dilation);
		row.output_width = ceil_div(columns->output - grid, columns->dilation);
		row.pad = pad;
		job->kernels->depthwise(&row);
	}
}

/* Rows count through the planes. */
static void run_rows(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct channelwise *job = context;
	const int64_t rows = job->sweep->axes[SWEEP_ROWS].output;
	const struct channel_range all = { job, 0, job->sweep->input_channels };

	(void)worker;
	if (job->kind == F32_WINDOW_WEIGHTED && depthwise_has_rows(job->sweep)) {
		for (; begin < end; begin++)
			depthwise_run_row(job, begin,
					  job->operands.output +
						  begin * job->sweep->axes[SWEEP_COLUMNS].output *
							  all.end);
	}
	while (begin < end) {
		struct band band = { begin / rows, begin % rows,
				     min64(rows, begin % rows + end - begin) };

		sweep_regions(job->sweep, &band, run_region, &all);
		begin += band.end - band.begin;
	}
}

static void run_channels(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct channelwise *job = context;
	const struct channel_range range = {
		job, begin * CHANNEL_BLOCK, min64(end * CHANNEL_BLOCK, job->sweep->input_channels)
	};

	(void)worker;
	sweep_regions(job->sweep, &(struct band){ .end = 1 }, run_region, &range);
}

void channelwise_run(const struct channelwise *job, const struct cpu_task *task,
		     const struct cpu_call *call)
{
	const struct sweep *sweep = job->sweep;
	const int64_t rows = sweep_planes(sweep) * sweep->axes[SWEEP_ROWS].output;
	const int64_t work = size_product(sweep_pixels(sweep) * sweep->input_channels,
					  1 + sweep_taps(sweep) / 4);

	if (rows == 1)
		parallel_shares(task, call, ceil_div(sweep->input_channels, CHANNEL_BLOCK), work,
				run_channels, job);
	else
		parallel_shares(task, call, rows, work, run_rows, job);
}
