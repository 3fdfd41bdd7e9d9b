// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/winograd.h"

/* A block's transformed inputs and outputs, to stay in the second-level cache. */
#define BLOCK_POINT_FLOATS (96 * 1024)
/* With fewer tiles in a block, fetching the weights again for each block would show. */
#define BLOCK_LEAST_TILES 24
/* Keeps the points of a tile out of each other's cache sets. */
#define POINT_SKEW 16

/* In multiply-adds: to transform one point of one channel. */
#define TRANSFORM_COST 10
/* In vector multiply-adds: to fetch one weight. */
#define FETCH_COST 0.6

struct winograd_job {
	const struct winograd *winograd;
	const struct product *product;
	const struct operands *operands;
	float *scratch;
	int64_t *transformed; /* the block whose inputs each worker has, plus 1 */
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
	const double fetch = FETCH_COST * (double)max64(matrix->lanes, 8);
	double tiles = (double)product->sweep.batch;

	if (!size)
		return pairs * (tiles * (double)taps_inside(rows) * (double)taps_inside(columns) +
				9 * fetch);
	tiles *= (double)tiles_along(rows, size) * (double)tiles_along(columns, size);
	return points * (tiles * (pairs + TRANSFORM_COST * (inputs + outputs)) + pairs * fetch);
}

bool winograd_suits(const struct sweep *sweep, int64_t groups)
{
	const struct window_axis *planes = &sweep->axes[SWEEP_PLANES];

	if (sweep->transposed || groups != 1 || !sweep_pixels(sweep) || planes->taps != 1 ||
	    planes->input != 1 || planes->output != 1 || planes->pad_begin)
		return false;
	for (int axis = SWEEP_ROWS; axis < SWEEP_AXES; axis++) {
		if (sweep->axes[axis].taps != 3 || sweep->axes[axis].stride != 1)
			return false;
	}
	return true;
}

static int64_t choose_size(const struct product *product, int64_t largest)
{
	int64_t best = 0;

	if (!winograd_suits(&product->sweep, product->weights.matrix.groups) ||
	    product_takes_dots(product))
		return 0;
	/* A larger size takes more memory, so it has to win clearly. */
	for (int64_t size = 2; size <= largest; size += 2) {
		if (cost_of(product, size) < 0.85 * cost_of(product, best))
			best = size;
	}
	return best;
}

static void clip_tiles(const struct window_axis *axis, int64_t size, bool input, int64_t pitch,
		       struct tile_span *spans)
{
	const int64_t grids = min64(axis->dilation, axis->output), side = input ? size + 2 : size;
	const int64_t count = tiles_along(axis, size), length = input ? axis->input : axis->output;

	for (int64_t i = 0; i < count; i++) {
		const int64_t first = i % grids + i / grids * size * axis->dilation -
				      (input ? axis->pad_begin : 0);
		const int begin = (int)clamp64(ceil_div(-first, axis->dilation), 0, side);
		const int end = (int)clamp64(ceil_div(length - first, axis->dilation), 0, side);

		spans[i] = (struct tile_span){
			begin < end ? (first + begin * axis->dilation) * pitch : 0, begin, end
		};
	}
}

static bool plan_spans(struct winograd *winograd, const struct sweep *sweep, int64_t size,
		       bool input, struct arena *arena)
{
	const struct window_axis *columns = &sweep->axes[SWEEP_COLUMNS];
	const int64_t channels = input ? sweep->input_channels : sweep->output_channels;
	struct tile_span *spans =
		arena_alloc(arena, winograd->rows + winograd->columns, sizeof(*spans));

	if (!spans)
		return false;
	clip_tiles(&sweep->axes[SWEEP_ROWS], size, input,
		   (input ? columns->input : columns->output) * channels, spans);
	clip_tiles(columns, size, input, channels, spans + winograd->rows);
	winograd->spans[input] = spans;
	return true;
}

int winograd_plan(struct winograd *winograd, struct product *product, struct cpu_task *task,
		  struct error *error)
{
	struct matrix *matrix = &product->weights.matrix;
	const int64_t size = choose_size(product, attr_int(task->node, "precise") ? 2 : 4);
	const int64_t points = (size + 2) * (size + 2);
	const int64_t threads = max64(task->threads, 1);
	int64_t tiles, items;

	if (!size)
		return 0;
	matrix->winograd = size;
	winograd->rows = tiles_along(&product->sweep.axes[SWEEP_ROWS], size);
	winograd->columns = tiles_along(&product->sweep.axes[SWEEP_COLUMNS], size);
	winograd->tiles = product->sweep.batch * winograd->rows * winograd->columns;
	winograd->input_pitch = round_up(matrix->depth, matrix->lanes);
	winograd->strip =
		min64(F32_MAX_PANEL / matrix->panel, matrix_panels(matrix)) * matrix->panel;
	winograd->strips = ceil_div(matrix->columns, winograd->strip);
	tiles = max64(BLOCK_POINT_FLOATS / points / (winograd->input_pitch + winograd->strip),
		      BLOCK_LEAST_TILES);
	winograd->blocks = max64(winograd->tiles / tiles, 1);
	items = winograd->blocks * winograd->strips;
	if (items % threads && items < 8 * threads)
		winograd->blocks = min64(round_up(winograd->blocks, threads), winograd->tiles);
	tiles = ceil_div(winograd->tiles, winograd->blocks);
	winograd->input_step = round_up(tiles * winograd->input_pitch, 2 * POINT_SKEW) + POINT_SKEW;
	winograd->output_step = round_up(tiles * winograd->strip, 2 * POINT_SKEW) + POINT_SKEW;
	winograd->worker_floats = points * (winograd->input_step + winograd->output_step);
	winograd->scratch = scratch_reserve(task, threads * winograd->worker_floats);
	if (!plan_spans(winograd, &product->sweep, size, false, task->arena) ||
	    !plan_spans(winograd, &product->sweep, size, true, task->arena))
		return fail_no_memory(error);
	return 0;
}

/* Steps through the tiles of the input or the output. */
struct tile_cursor {
	const struct winograd *winograd;
	const struct tile_span *spans;
	int64_t row, column, image, image_step;
	struct f32_tile tile;
};

static struct tile_cursor cursor_at(const struct winograd_job *job, int64_t index, bool input)
{
	const struct sweep *sweep = &job->product->sweep;
	const struct window_axis *rows = &sweep->axes[SWEEP_ROWS],
				 *columns = &sweep->axes[SWEEP_COLUMNS];
	const int64_t channels = input ? sweep->input_channels : sweep->output_channels;
	const int64_t pitch = (input ? columns->input : columns->output) * channels;
	const int64_t size = job->product->weights.matrix.winograd,
		      line = index / job->winograd->columns;

	return (struct tile_cursor){
		.winograd = job->winograd,
		.spans = job->winograd->spans[input],
		.row = line % job->winograd->rows,
		.column = index % job->winograd->columns,
		.image = line / job->winograd->rows,
		.image_step = (input ? rows->input : rows->output) * pitch,
		.tile = { .size = (int)size,
			  .row_step = rows->dilation * pitch,
			  .column_step = columns->dilation * channels,
			  .point_step =
				  input ? job->winograd->input_step : job->winograd->output_step,
			  .channels = channels,
			  .ahead = 2 * size * channels },
	};
}

/* Describes the next tile in cursor->tile, and returns its offset. */
static int64_t next_tile(struct tile_cursor *cursor)
{
	const struct tile_span *row = &cursor->spans[cursor->row],
			       *column = &cursor->spans[cursor->winograd->rows + cursor->column];
	const int64_t offset = cursor->image * cursor->image_step + row->offset + column->offset;

	cursor->tile.row_begin = row->begin;
	cursor->tile.row_end = row->end;
	cursor->tile.column_begin = column->begin;
	cursor->tile.column_end = column->end;
	if (++cursor->column == cursor->winograd->columns) {
		cursor->column = 0;
		if (++cursor->row == cursor->winograd->rows) {
			cursor->row = 0;
			cursor->image++;
		}
	}
	return offset;
}

static void transform_inputs(const struct winograd_job *job, int64_t first, int64_t count,
			     float *points)
{
	struct tile_cursor cursor = cursor_at(job, first, true);

	for (int64_t i = 0; i < count; i++) {
		int64_t offset = next_tile(&cursor);

		job->product->kernels->winograd_input(&cursor.tile, job->operands->input + offset,
						      points + i * job->winograd->input_pitch);
	}
}

static int64_t panel_width(const struct matrix *matrix, int64_t column)
{
	return (min64(matrix->panel, matrix->columns - column) + matrix->lanes - 1) &
	       -matrix->lanes;
}

static const float *point_weights(const struct winograd_job *job, int64_t column, int64_t point)
{
	const struct matrix *matrix = &job->product->weights.matrix;

	return job->operands->weights + column * matrix_rows(matrix) +
	       point * matrix->depth * panel_width(matrix, column);
}

/* Each point of the inputs meets all the strip's panels while it is in the nearest cache. */
static void multiply_points(const struct winograd_job *job, int64_t count, int64_t begin,
			    int64_t end, float *inputs)
{
	const struct winograd *winograd = job->winograd;
	const struct f32_kernels *kernels = job->product->kernels;
	const struct matrix *matrix = &job->product->weights.matrix;
	const int64_t points = (matrix->winograd + 2) * (matrix->winograd + 2);
	struct f32_gemm gemm = {
		.depth = matrix->depth,
		.walk = { .lines = 1,
			  .length = count,
			  .input_step = winograd->input_pitch,
			  .output_step = winograd->strip },
		.taps = { .count = { 1, 1, 1 } },
		.bounds = F32_UNBOUNDED,
		.prefetch = prefetch_during(kernels, NULL, matrix->depth * matrix->panel, count,
					    matrix->depth),
	};
	float *outputs = inputs + points * winograd->input_step;

	for (int64_t point = 0; point < points; point++) {
		for (int64_t column = begin; column < end; column += matrix->panel) {
			const int64_t next = column + matrix->panel;

			gemm.columns = panel_width(matrix, column);
			gemm.input = inputs + point * winograd->input_step;
			gemm.weights = point_weights(job, column, point);
			gemm.output = outputs + point * winograd->output_step + column - begin;
			gemm.prefetch.address =
				(uintptr_t)(next < end ? point_weights(job, next, point)
					    : point + 1 < points
						    ? point_weights(job, begin, point + 1)
						    : point_weights(job, column, points));
			kernels->gemm(&gemm);
		}
	}
}

static void run_strip(const struct winograd_job *job, int64_t first, int64_t count, int64_t column,
		      float *inputs)
{
	const struct winograd *winograd = job->winograd;
	const struct product *product = job->product;
	const struct operands *operands = job->operands;
	const struct matrix *matrix = &product->weights.matrix;
	const int64_t points = (matrix->winograd + 2) * (matrix->winograd + 2);
	const int64_t columns = min64(winograd->strip, matrix->columns - column);
	struct tile_cursor cursor = cursor_at(job, first, false);
	const float *outputs = inputs + points * winograd->input_step;

	multiply_points(job, count, column, column + columns, inputs);
	cursor.tile.channels = columns;
	for (int64_t i = 0; i < count; i++) {
		int64_t offset = next_tile(&cursor) + column;

		product->kernels->winograd_output(&cursor.tile, outputs + i * winograd->strip,
						  optional_at(operands->bias, column),
						  optional_at(operands->addend, offset),
						  &product->activation, operands->output + offset);
	}
}

static void run_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct winograd_job *job = context;
	const struct winograd *winograd = job->winograd;
	const int64_t strips = winograd->strips;
	float *points = job->scratch + worker * winograd->worker_floats;

	for (int64_t item = begin; item < end; item++) {
		int64_t block = item / strips, first = winograd->tiles * block / winograd->blocks;
		int64_t count = winograd->tiles * (block + 1) / winograd->blocks - first;

		if (job->transformed[worker] != block + 1) {
			transform_inputs(job, first, count, points);
			job->transformed[worker] = block + 1;
		}
		run_strip(job, first, count, item % strips * winograd->strip, points);
	}
}

void winograd_run(const struct winograd *winograd, const struct product *product,
		  const struct operands *operands, const struct cpu_task *task,
		  const struct cpu_call *call)
{
	int64_t transformed[MAX_THREADS] = { 0 };
	struct winograd_job job = { winograd, product, operands,
				    scratch_at(call, winograd->scratch), transformed };

	parallel_shares(task, call, winograd->blocks * winograd->strips, product_work(product),
			run_range, &job);
}
