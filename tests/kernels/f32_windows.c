// SPDX-License-Identifier: MIT
/* The float kernels that slide a window, against plain loops in double precision. */
#include <float.h>

#include "tests/kernels/f32_reference.h"
#include "tests/kernels/harness.h"

/* A random walk and taps, with gaps between everything, and the extents that they reach. */
struct layout {
	struct f32_walk walk;
	struct f32_taps taps;
	size_t pixels, tap_count, inputs, outputs, weight_rows;
};

static struct f32_activation any_activation(struct trial *trial)
{
	const struct f32_activation choices[] = { F32_IDENTITY,
						  { F32_CLAMP, -0.5F, 1, 0 },
						  { F32_LEAKY_RELU, 0.5F, 0, 0 } };

	return choices[pick(trial, 0, 2)];
}

static float *optional_floats(struct trial *trial, size_t count)
{
	return pick(trial, 0, 1) ? random_floats(trial, count, 1) : NULL;
}

/* For a sum of this many terms of at most 1. */
static double tolerance(size_t terms)
{
	return 4 * FLT_EPSILON * (double)(terms + 2);
}

static struct layout any_layout(struct trial *trial, size_t depth, size_t rows, size_t columns)
{
	struct layout layout = { .tap_count = 1, .weight_rows = rows };
	struct f32_walk *walk = &layout.walk;

	walk->lines = pick(trial, 1, 3);
	walk->length = pick(trial, 1, pick(trial, 0, 3) ? 9 : 35);
	walk->input_step = pick(trial, 0, 20);
	walk->input_line = pick(trial, 0, 50);
	walk->output_step = (ptrdiff_t)columns + pick(trial, 0, 2);
	walk->output_line = (ptrdiff_t)walk->length * walk->output_step + pick(trial, 0, 2);
	layout.pixels = walk->lines * walk->length;
	layout.inputs = (walk->lines - 1) * walk->input_line +
			(walk->length - 1) * walk->input_step + depth;
	layout.outputs = (walk->lines - 1) * walk->output_line +
			 (walk->length - 1) * walk->output_step + columns;
	for (int axis = 0; axis < F32_TAP_AXES; axis++) {
		size_t more = pick(trial, 0, axis ? 3 : 2);

		layout.taps.count[axis] = pick(trial, 0, 40) ? more + 1 : 0;
		layout.taps.input_step[axis] = pick(trial, 0, 30);
		layout.taps.weight_step[axis] = pick(trial, 0, 8);
		layout.tap_count *= layout.taps.count[axis];
		layout.inputs += more * layout.taps.input_step[axis];
		layout.weight_rows += more * layout.taps.weight_step[axis];
	}
	return layout;
}

static size_t output_at(const struct f32_walk *walk, size_t pixel)
{
	return pixel / walk->length * walk->output_line + pixel % walk->length * walk->output_step;
}

static size_t tap_at(const struct f32_taps *taps, const ptrdiff_t *steps, size_t tap)
{
	size_t offset = 0;

	for (int axis = 0; axis < F32_TAP_AXES; tap /= taps->count[axis++])
		offset += tap % taps->count[axis] * steps[axis];
	return offset;
}

static size_t input_at(const struct layout *layout, size_t pixel, size_t tap)
{
	const struct f32_walk *walk = &layout->walk;

	return pixel / walk->length * walk->input_line + pixel % walk->length * walk->input_step +
	       tap_at(&layout->taps, layout->taps.input_step, tap);
}

static void check_product(struct trial *trial, void (*kernel)(struct f32_gemm *), size_t depth,
			  size_t columns, size_t width)
{
	const struct layout layout = any_layout(trial, depth, depth, columns);
	struct f32_gemm gemm = {
		.columns = columns, .depth = depth, .walk = layout.walk, .taps = layout.taps
	};
	double *expected;

	gemm.input = random_floats(trial, layout.inputs, 1);
	gemm.weights = random_floats(trial, layout.weight_rows * width, 1);
	gemm.bias = optional_floats(trial, columns);
	gemm.output = random_floats(trial, layout.outputs, 1);
	gemm.addend = pick(trial, 0, 3) ? optional_floats(trial, layout.outputs) : gemm.output;
	gemm.bounds = pick(trial, 0, 1) ? F32_UNBOUNDED : (struct f32_bounds){ -0.5F, 1 };
	expected = copy_as_doubles(trial, gemm.output, layout.outputs);
	for (size_t i = 0; i < layout.pixels * columns; i++) {
		const size_t pixel = i / columns, column = i % columns,
			     at = output_at(&gemm.walk, pixel) + column;
		double sum = (gemm.bias ? gemm.bias[column] : 0.0) +
			     (gemm.addend ? gemm.addend[at] : 0.0);

		for (size_t tap = 0; tap < layout.tap_count; tap++) {
			const float *input = gemm.input + input_at(&layout, pixel, tap);
			const float *weights =
				gemm.weights +
				tap_at(&gemm.taps, gemm.taps.weight_step, tap) * width;

			for (size_t k = 0; k < depth; k++)
				sum += (double)input[k] * weights[k * width + column];
		}
		expected[at] = reference_clamp(sum, gemm.bounds.low, gemm.bounds.high);
	}
	kernel(&gemm);
	expect_close(trial, expected, gemm.output, layout.outputs,
		     tolerance(depth * layout.tap_count), 0);
}

static void test_gemm(struct trial *trial)
{
	const struct f32_kernels *kernels = f32_kernels(trial->level);
	const size_t columns = trial->index % kernels->panel + 1;

	check_product(trial, kernels->gemm, pick(trial, 0, 11), columns,
		      (columns + kernels->lanes - 1) & -kernels->lanes);
}

static void test_dot(struct trial *trial)
{
	check_product(trial, f32_kernels(trial->level)->dot, trial->index % 40, 1, 1);
}

static double window_result(const struct f32_window *window, const struct layout *layout,
			    size_t pixel, size_t channel)
{
	double sum = 0, most = -INFINITY, weighted = window->bias ? window->bias[channel] : 0;

	for (size_t tap = 0; tap < layout->tap_count; tap++) {
		double x = window->input[input_at(layout, pixel, tap) + channel];

		sum += x * window->scale;
		most = fmax(most, x);
		weighted +=
			x * window->weights[tap_at(&window->taps, window->taps.weight_step, tap) *
						    window->weight_stride +
					    channel];
	}
	return window->kind == F32_WINDOW_MAX	? most
	       : window->kind == F32_WINDOW_SUM ? sum
						: weighted;
}

static void test_window(struct trial *trial)
{
	const struct f32_kernels *kernels = f32_kernels(trial->level);
	const size_t channels = pick(trial, 1, 8 * (int)kernels->lanes);
	const struct layout layout = any_layout(trial, channels, 1, channels);
	struct f32_window window = { .kind = trial->index % 3,
				     .channels = channels,
				     .weight_stride = channels + 3,
				     .scale = 0.25F,
				     .walk = layout.walk,
				     .taps = layout.taps };
	double *expected;

	window.input = random_floats(trial, layout.inputs, 1);
	window.weights =
		random_floats(trial, (layout.weight_rows - 1) * window.weight_stride + channels, 1);
	window.bias = optional_floats(trial, channels);
	window.output = random_floats(trial, layout.outputs, 1);
	window.activation = any_activation(trial);
	expected = copy_as_doubles(trial, window.output, layout.outputs);
	for (size_t i = 0; i < layout.pixels * channels; i++)
		expected[output_at(&window.walk, i / channels) + i % channels] =
			reference_activation(
				&window.activation,
				window_result(&window, &layout, i / channels, i % channels));
	kernels->window(&window);
	expect_close(trial, expected, window.output, layout.outputs, tolerance(layout.tap_count),
		     0);
}

static void test_depthwise(struct trial *trial)
{
	const struct f32_kernels *kernels = f32_kernels(trial->level);
	struct f32_depthwise row = { .columns = trial->index % 3 * 2 + 3,
				     .stride = trial->index % 2 + 1 };
	const size_t channels = row.channels = pick(trial, 1, 3 * (int)kernels->lanes);
	double *expected;

	row.rows = pick(trial, 0, 5);
	row.input_width = pick(trial, 1, 45);
	row.output_width = pick(trial, 1, 27);
	row.input_row_step = (ptrdiff_t)(row.input_width * channels);
	row.pixel_step = (ptrdiff_t)channels;
	row.pad = pick(trial, 0, 6);
	row.input = random_floats(trial, row.rows * row.input_row_step, 1);
	row.weights = random_floats(trial, row.rows * row.columns * channels, 1);
	row.bias = optional_floats(trial, channels);
	row.output = random_floats(trial, row.output_width * channels, 1);
	row.activation = any_activation(trial);
	expected = copy_as_doubles(trial, row.output, row.output_width * channels);
	for (size_t i = 0; i < row.output_width * channels; i++) {
		double sum = row.bias ? row.bias[i % channels] : 0;

		for (size_t tap = 0; tap < row.rows * row.columns; tap++) {
			size_t x = i / channels * row.stride + tap % row.columns - row.pad;

			if (x < row.input_width)
				sum += (double)row.input[tap / row.columns * row.input_row_step +
							 x * channels + i % channels] *
				       row.weights[tap * channels + i % channels];
		}
		expected[i] = reference_activation(&row.activation, sum);
	}
	kernels->depthwise(&row);
	expect_close(trial, expected, row.output, row.output_width * channels,
		     tolerance(row.rows * row.columns), 0);
}

/* Some rectangle of a tile of that side, lying densely in its image. Returns its floats. */
static size_t clip_tile(struct trial *trial, struct f32_tile *tile, int side, int latest_begin)
{
	const bool whole = pick(trial, 0, 1);

	tile->row_begin = whole ? 0 : pick(trial, 0, latest_begin);
	tile->column_begin = whole ? 0 : pick(trial, 0, latest_begin);
	tile->row_end = whole ? side : pick(trial, tile->row_begin, side);
	tile->column_end = whole ? side : pick(trial, tile->column_begin, side);
	tile->column_step = (ptrdiff_t)tile->channels;
	tile->row_step = (tile->column_end - tile->column_begin) * tile->column_step;
	return (tile->row_end - tile->row_begin) * tile->row_step;
}

static double tile_value(const struct f32_tile *tile, const float *image, int y, int x,
			 size_t channel)
{
	if (y < tile->row_begin || y >= tile->row_end || x < tile->column_begin ||
	    x >= tile->column_end)
		return 0;
	return image[(y - tile->row_begin) * tile->row_step +
		     (x - tile->column_begin) * tile->column_step + channel];
}

/* The three transforms, around a product of the points, make a depthwise convolution. */
static void test_winograd(struct trial *trial)
{
	const struct f32_kernels *kernels = f32_kernels(trial->level);
	const int size = trial->index % 2 ? 2 : 4, side = size + 2;
	const size_t channels = pick(trial, 1, 3 * (int)kernels->lanes);
	const size_t width = (channels + kernels->lanes - 1) / kernels->lanes * kernels->lanes,
		     count = width * side * side;
	struct f32_tile from = { .size = size,
				 .point_step = (ptrdiff_t)width,
				 .channels = channels },
			to = from;
	const float *input = random_floats(trial, clip_tile(trial, &from, side, 2), 1);
	const size_t outputs = clip_tile(trial, &to, size, 0);
	const float *taps = random_floats(trial, 9 * width, 1),
		    *bias = optional_floats(trial, channels),
		    *addend = optional_floats(trial, outputs);
	float *weights = random_floats(trial, count, 1), *points = random_floats(trial, count, 1),
	      *output = random_floats(trial, outputs, 1);
	const struct f32_activation activation = any_activation(trial);
	double *expected = copy_as_doubles(trial, output, outputs);

	for (size_t i = 0; i < outputs; i++) {
		const int y = (int)(i / to.row_step), x = (int)(i % to.row_step / channels);
		double sum = (bias ? bias[i % channels] : 0.0) + (addend ? addend[i] : 0.0);

		for (int tap = 0; tap < 9; tap++)
			sum += tile_value(&from, input, y + tap / 3, x + tap % 3, i % channels) *
			       taps[tap * width + i % channels];
		expected[i] = reference_activation(&activation, sum);
	}
	kernels->winograd_weights(size, taps, width, weights, width, width);
	kernels->winograd_input(&from, input, points);
	for (size_t i = 0; i < count; i++)
		points[i] *= weights[i];
	kernels->winograd_output(&to, points, bias, addend, &activation, output);
	expect_close(trial, expected, output, outputs, tolerance((size_t)side * side), 0);
}

const struct kernel_test f32_window_tests[] = {
	{ "f32 gemm", test_gemm, 640 },		{ "f32 dot", test_dot, 80 },
	{ "f32 window", test_window, 150 },	{ "f32 depthwise", test_depthwise, 200 },
	{ "f32 winograd", test_winograd, 200 }, { 0 },
};
