// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/winograd.h"

/* A block's transformed inputs and outputs, to stay in the second-level cache. */
#define BLOCK_POINT_FLOATS (96 * 1024)
/* With fewer tiles in a block, fetching the weights again for each block would show. */
#define BLOCK_LEAST_TILES 24
/* Keeps the points of a tile out of each other's cache sets. */
#define POINT_SKEW 16

/* In multiply-adds: to transform one point of one channel, and to fetch one weight. */
#define TRANSFORM_COST 10
#define FETCH_COST 10

struct winograd_job {
	const struct winograd *winograd;
	const struct product *product;
	const struct operands *operands;
	float *scratch;
};

/* A dilated convolution is a plain one on each of `dilation` interleaved grids. */
static int64_t tiles_along(const struct window_axis *axis, int64_t size)
{
	int64_t grids = min64(axis->dilation, axis->output);

	return grids * ceil_div(ceil_div(axis->output, axis->dilation), size);
}

static int64_t taps_inside(const struct window_axis *axis)
{
	int64_t count = 0;

	for (int64_t tap = 0; tap < axis->taps; tap++) {
		int64_t first = axis->pad_begin - tap * axis->dilation;

		count += max64(min64(axis->output, axis->input + first) - max64(first, 0), 0);
	}
	return count;
}

/* Size 0 is the direct product. Transformed weights are larger, which small images never repay. */
static double cost_of(const struct product *product, int64_t size)
{
	const struct window_axis *rows = &product->sweep.axes[SWEEP_ROWS],
				 *columns = &product->sweep.axes[SWEEP_COLUMNS];
	const struct matrix *matrix = &product->weights.matrix;
	const double inputs = (double)round_up(matrix->depth, matrix->lanes),
		     outputs = (double)round_up(matrix->columns, matrix->lanes);
	const double pairs = (double)matrix->depth * outputs,
		     points = (double)((size + 2) * (size + 2));
	double tiles = (double)product->sweep.batch;

	if (!size)
		return pairs * (tiles * (double)taps_inside(rows) * (double)taps_inside(columns) +
				9 * FETCH_COST);
	tiles *= (double)tiles_along(rows, size) * (double)tiles_along(columns, size);
	return points *
	       (tiles * (pairs + TRANSFORM_COST * (inputs + outputs)) + pairs * FETCH_COST);
}

static int64_t choose_size(const struct product *product)
{
	const struct sweep *sweep = &product->sweep;
	const struct window_axis *planes = &sweep->axes[SWEEP_PLANES];
	int64_t best = 0;

	if (sweep->transposed || product->weights.matrix.groups != 1 || !sweep_pixels(sweep) ||
	    planes->taps != 1 || planes->input != 1 || planes->output != 1 || planes->pad_begin)
		return 0;
	for (int axis = SWEEP_ROWS; axis < SWEEP_AXES; axis++) {
		if (sweep->axes[axis].taps != 3 || sweep->axes[axis].stride != 1)
			return 0;
	}
	/* A larger size takes more memory, so it has to win clearly. */
	for (int64_t size = 2; size <= 4; size += 2) {
		if (cost_of(product, size) < 0.85 * cost_of(product, best))
			best = size;
	}
	return best;
}

void winograd_plan(struct winograd *winograd, struct product *product, struct cpu_task *task)
{
	struct matrix *matrix = &product->weights.matrix;
	const int64_t size = choose_size(product), points = (size + 2) * (size + 2);
	const int64_t threads = max64(task->threads, 1), panels = matrix_panels(matrix);
	int64_t tiles;

	if (!size)
		return;
	matrix->winograd = size;
	winograd->rows = tiles_along(&product->sweep.axes[SWEEP_ROWS], size);
	winograd->columns = tiles_along(&product->sweep.axes[SWEEP_COLUMNS], size);
	winograd->tiles = product->sweep.batch * winograd->rows * winograd->columns;
	winograd->input_pitch = round_up(matrix->depth, matrix->lanes);
	tiles = max64(BLOCK_POINT_FLOATS / points / (winograd->input_pitch + matrix->panel),
		      BLOCK_LEAST_TILES);
	winograd->blocks = max64(winograd->tiles / tiles, 1);
	if (winograd->blocks * panels % threads && winograd->blocks * panels < 8 * threads)
		winograd->blocks = min64(round_up(winograd->blocks, threads), winograd->tiles);
	tiles = ceil_div(winograd->tiles, winograd->blocks);
	winograd->input_step = round_up(tiles * winograd->input_pitch, 2 * POINT_SKEW) + POINT_SKEW;
	winograd->output_step = round_up(tiles * matrix->panel, 2 * POINT_SKEW) + POINT_SKEW;
	winograd->worker_floats = points * (winograd->input_step + winograd->output_step);
	winograd->scratch = scratch_reserve(task, threads * winograd->worker_floats);
}

/* Returns the first index that exists, of the inputs or outputs of a tile along one axis. */
static int64_t clip_tile(const struct window_axis *axis, int64_t size, int64_t tile, bool input,
			 int *begin, int *end)
{
	const int64_t grids = min64(axis->dilation, axis->output), side = input ? size + 2 : size;
	const int64_t first =
		tile % grids + tile / grids * size * axis->dilation - (input ? axis->pad_begin : 0);

	*begin = (int)clamp64(ceil_div(-first, axis->dilation), 0, side);
	*end = (int)clamp64(ceil_div((input ? axis->input : axis->output) - first, axis->dilation),
			    0, side);
	return *begin < *end ? first + *begin * axis->dilation : 0;
}

/* Describes a tile of the input or the output, and returns its offset there. */
static int64_t locate_tile(const struct winograd_job *job, int64_t index, bool input,
			   struct f32_tile *tile)
{
	const struct sweep *sweep = &job->product->sweep;
	const struct window_axis *rows = &sweep->axes[SWEEP_ROWS],
				 *columns = &sweep->axes[SWEEP_COLUMNS];
	const int64_t channels = input ? sweep->input_channels : sweep->output_channels;
	const int64_t height = input ? rows->input : rows->output,
		      width = input ? columns->input : columns->output;
	const int64_t size = job->product->weights.matrix.winograd,
		      line = index / job->winograd->columns;
	int64_t y = clip_tile(rows, size, line % job->winograd->rows, input, &tile->row_begin,
			      &tile->row_end);
	int64_t x = clip_tile(columns, size, index % job->winograd->columns, input,
			      &tile->column_begin, &tile->column_end);

	tile->size = (int)size;
	tile->row_step = rows->dilation * width * channels;
	tile->column_step = columns->dilation * channels;
	tile->ahead = 2 * size * channels;
	return ((line / job->winograd->rows * height + y) * width + x) * channels;
}

static void transform_inputs(const struct winograd_job *job, int64_t first, int64_t count,
			     float *points)
{
	struct f32_tile tile = { .point_step = job->winograd->input_step,
				 .channels = job->product->sweep.input_channels };

	for (int64_t i = 0; i < count; i++) {
		int64_t offset = locate_tile(job, first + i, true, &tile);

		job->product->kernels->winograd_input(&tile, job->operands->input + offset,
						      points + i * job->winograd->input_pitch);
	}
}

static void run_panel(const struct winograd_job *job, int64_t first, int64_t count, int64_t column,
		      float *inputs)
{
	const struct winograd *winograd = job->winograd;
	const struct product *product = job->product;
	const struct operands *operands = job->operands;
	const struct matrix *matrix = &product->weights.matrix;
	const int64_t points = (matrix->winograd + 2) * (matrix->winograd + 2);
	struct f32_tile tile = { .point_step = winograd->output_step,
				 .channels = min64(matrix->panel, matrix->columns - column) };
	const int64_t width = round_up((int64_t)tile.channels, matrix->lanes);
	float *outputs = inputs + points * winograd->input_step;
	struct f32_gemm gemm = {
		.columns = width,
		.depth = matrix->depth,
		.walk = { .lines = 1,
			  .length = count,
			  .input_step = winograd->input_pitch,
			  .output_step = width },
		.taps = { .count = { 1, 1, 1 } },
		.bounds = F32_UNBOUNDED,
	};

	for (int64_t point = 0; point < points; point++) {
		gemm.input = inputs + point * winograd->input_step;
		gemm.weights = operands->weights + matrix_offset(matrix, 0, column) +
			       point * matrix->depth * width;
		gemm.output = outputs + point * winograd->output_step;
		gemm.prefetch =
			prefetch_during(product->kernels, gemm.weights + matrix->depth * width,
					matrix->depth * width, count, matrix->depth);
		product->kernels->gemm(&gemm);
	}
	for (int64_t i = 0; i < count; i++) {
		int64_t offset = locate_tile(job, first + i, false, &tile) + column;

		product->kernels->winograd_output(&tile, outputs + i * width,
						  optional_at(operands->bias, column),
						  optional_at(operands->addend, offset),
						  &product->activation, operands->output + offset);
	}
}

static void run_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct winograd_job *job = context;
	const struct winograd *winograd = job->winograd;
	const struct matrix *matrix = &job->product->weights.matrix;
	const int64_t panels = matrix_panels(matrix);
	float *points = job->scratch + worker * winograd->worker_floats;

	for (int64_t item = begin; item < end; item++) {
		int64_t block = item / panels, first = winograd->tiles * block / winograd->blocks;
		int64_t count = winograd->tiles * (block + 1) / winograd->blocks - first;

		if (item == begin || item % panels == 0)
			transform_inputs(job, first, count, points);
		run_panel(job, first, count, item % panels * matrix->panel, points);
	}
}

void winograd_run(const struct winograd *winograd, const struct product *product,
		  const struct operands *operands, const struct cpu_task *task,
		  const struct cpu_call *call)
{
	struct winograd_job job = { winograd, product, operands,
				    scratch_at(call, winograd->scratch) };

	parallel_shares(task, call, winograd->blocks * matrix_panels(&product->weights.matrix),
			product_work(product), run_range, &job);
}
