// SPDX-License-Identifier: MIT
/* The float kernels that work along rows, against plain loops in double precision. */
#include <float.h>
#include <string.h>

#include "tests/kernels/f32_reference.h"
#include "tests/kernels/harness.h"

#define CLOSE 2e-6

/* What every test here starts from. */
struct rows {
	const struct f32_kernels *kernels;
	size_t rows, width, count;
	float *input, *output;
	double *expected;
};

static struct rows any_rows(struct trial *trial, int most_rows, float range)
{
	struct rows data = { .kernels = f32_kernels(trial->level) };

	data.rows = pick(trial, 1, most_rows);
	data.width = pick(trial, 1, 70);
	data.count = data.rows * data.width;
	data.input = random_floats(trial, data.count, range);
	data.output = random_floats(trial, data.count, 1);
	data.expected = copy_as_doubles(trial, data.output, data.count);
	return data;
}

static void test_unary(struct trial *trial)
{
	static const float ranges[] = { 1e-3F, 1, 8, 85, 3e4F, 1e7F };
	const struct f32_activation activation = { trial->index % F32_FUNCTION_COUNT, 0.25F, 0.5F,
						   2 };
	const enum f32_function function = activation.function;
	const struct rows data = any_rows(trial, 4, ranges[trial->index / F32_FUNCTION_COUNT % 6]);
	const size_t width = data.width - pick(trial, 0, 1);
	/* These keep their relative accuracy near 0. */
	const bool relative = function == F32_EXP || function == F32_TANH || function == F32_ERF ||
			      function == F32_ELU || function == F32_LOG ||
			      function == F32_SOFTPLUS;

	data.input[pick(trial, 0, (int)data.count - 1)] = NAN;
	data.input[pick(trial, 0, (int)data.count - 1)] = 0;
	for (size_t i = 0; i < data.count; i++) {
		if (i % data.width < width)
			data.expected[i] = reference_activation(&activation, data.input[i]);
	}
	data.kernels->unary(&activation, data.input, data.output, data.rows, width,
			    (ptrdiff_t)data.width);
	expect_close(trial, data.expected, data.output, data.count,
		     relative ? 2 * FLT_MIN : CLOSE / 4, CLOSE);
}

static double combine(enum f32_operator op, double a, double b)
{
	const double results[] = { a + b,
				   a - b,
				   a * b,
				   a / b,
				   a > b || isnan(a) ? a : b,
				   a < b || isnan(a) ? a : b,
				   a < 0 ? a * b : a };

	return results[op];
}

static void test_binary(struct trial *trial)
{
	const enum f32_operator op = trial->index % F32_OPERATOR_COUNT;
	const struct rows data = any_rows(trial, 4, 1);
	struct f32_operand operands[2];

	for (int i = 0; i < 2; i++) {
		const bool repeats = pick(trial, 0, 1);
		const size_t width = repeats ? 1 : data.width, step = width * pick(trial, 0, 1);
		float *values = random_floats(trial, (data.rows - 1) * step + width, 4);

		values[0] = pick(trial, 0, 5) ? values[0] : NAN;
		operands[i] = (struct f32_operand){ values, step, repeats };
	}
	for (size_t i = 0; i < data.count; i++) {
		double values[2];

		for (int k = 0; k < 2; k++)
			values[k] = operands[k].data[i / data.width * operands[k].row_step +
						     (operands[k].repeats ? 0 : i % data.width)];
		data.expected[i] = combine(op, values[0], values[1]);
	}
	data.kernels->binary(op, &operands[0], &operands[1], data.output, data.rows, data.width);
	expect_close(trial, data.expected, data.output, data.count, 0, 0);
}

static void test_affine(struct trial *trial)
{
	const struct rows data = any_rows(trial, 4, 1);
	const float *scale = random_floats(trial, data.width, 1),
		    *shift = random_floats(trial, data.width, 1);

	for (size_t i = 0; i < data.count; i++)
		data.expected[i] =
			(double)data.input[i] * scale[i % data.width] + shift[i % data.width];
	data.kernels->affine(data.input, scale, shift, data.output, data.rows, data.width);
	expect_close(trial, data.expected, data.output, data.count, CLOSE, 0);
}

static void test_blend(struct trial *trial)
{
	const struct rows data = any_rows(trial, 4, 1);
	const size_t taps = pick(trial, 1, 4);
	const float *weights = random_floats(trial, taps, 1);
	size_t offsets[4];

	memset(data.expected, 0, data.width * sizeof(double));
	for (size_t tap = 0; tap < taps; tap++) {
		offsets[tap] = pick(trial, 0, (int)data.rows - 1) * data.width;
		for (size_t x = 0; x < data.width; x++)
			data.expected[x] += (double)weights[tap] * data.input[offsets[tap] + x];
	}
	data.kernels->blend(data.input, offsets, weights, taps, data.output, data.width);
	expect_close(trial, data.expected, data.output, data.count, CLOSE, 0);
}

static void test_softmax(struct trial *trial)
{
	const struct rows data = any_rows(trial, 1, trial->index % 3 ? 4 : 400);
	const bool logarithm = trial->index % 2;
	double total = 0;

	if (data.width > 1)
		data.input[0] = -INFINITY;
	for (size_t i = 0; i < data.width; i++)
		total += exp(0.5 * data.input[i]);
	for (size_t i = 0; i < data.width; i++)
		data.expected[i] = logarithm ? 0.5 * data.input[i] - log(total)
					     : exp(0.5 * data.input[i]) / total;
	data.kernels->softmax(data.input, data.output, data.width, 0.5F, logarithm);
	expect_close(trial, data.expected, data.output, data.count, logarithm ? CLOSE : CLOSE / 100,
		     CLOSE);
}

static void test_normalise(struct trial *trial)
{
	const struct rows data = any_rows(trial, 1, 1);
	const float *scale = trial->index & 1 ? random_floats(trial, data.width, 1) : NULL;
	const float *shift = trial->index & 2 ? random_floats(trial, data.width, 1) : NULL;
	const bool centred = trial->index & 4;
	double mean = 0, variance = 0.25;
	float statistics[2];

	for (size_t i = 0; i < data.width && centred; i++)
		mean += data.input[i] / (double)data.width;
	for (size_t i = 0; i < data.width; i++)
		variance += pow(data.input[i] - mean, 2) / (double)data.width;
	for (size_t i = 0; i < data.width; i++)
		data.expected[i] =
			(data.input[i] - mean) / sqrt(variance) * (scale ? scale[i] : 1) +
			(shift ? shift[i] : 0);
	data.kernels->normalise(data.input, scale, shift, data.output, data.width, 0.25F, centred,
				statistics);
	expect_close(trial, data.expected, data.output, data.count, CLOSE, 0);
	expect_close(trial, (double[]){ mean, 1 / sqrt(variance) }, statistics, 2, CLOSE, 0);
}

static void test_totals(struct trial *trial)
{
	const struct rows data = any_rows(trial, 20, 1);
	float *sums = random_floats(trial, data.rows, 1),
	      *maxima = random_floats(trial, data.rows, 1);

	data.kernels->totals(data.input, data.rows, data.width, sums, maxima);
	for (size_t row = 0; row < data.rows; row++) {
		double sum = 0, most = -INFINITY;

		for (size_t x = 0; x < data.width; x++) {
			sum += data.input[row * data.width + x];
			most = fmax(most, data.input[row * data.width + x]);
		}
		expect_close(trial, &sum, sums + row, 1, CLOSE, CLOSE);
		expect_close(trial, &most, maxima + row, 1, 0, 0);
	}
}

static void test_moments(struct trial *trial)
{
	const struct rows data = any_rows(trial, 20, 1);
	float *means = random_floats(trial, data.width, 1),
	      *squares = random_floats(trial, data.width, 1);

	data.kernels->moments(data.input, data.rows, data.width, means, squares);
	for (size_t x = 0; x < data.width; x++) {
		double mean = 0, sum = 0;

		for (size_t i = x; i < data.count; i += data.width)
			mean += data.input[i] / (double)data.rows;
		for (size_t i = x; i < data.count; i += data.width)
			sum += pow(data.input[i] - mean, 2);
		expect_close(trial, &mean, means + x, 1, CLOSE, 0);
		expect_close(trial, &sum, squares + x, 1, CLOSE, CLOSE);
	}
}

static void test_transpose(struct trial *trial)
{
	const struct rows data = any_rows(trial, trial->index % 2 ? 70 : 4, 1);
	const size_t rows = data.rows - pick(trial, 0, 1), columns = data.width - pick(trial, 0, 1);

	for (size_t i = 0; i < rows * columns; i++)
		data.expected[i % columns * data.rows + i / columns] =
			data.input[i / columns * data.width + i % columns];
	data.kernels->transpose(data.input, data.width, data.output, data.rows, rows, columns);
	expect_close(trial, data.expected, data.output, data.count, 0, 0);
}

static void test_quantise(struct trial *trial)
{
	struct f32_quant quant = { .per_column = trial->index & 1, .wide = trial->index & 2 };
	const struct rows data = any_rows(trial, 1, quant.wide ? 30000 : 150);
	const size_t scale_count = quant.per_column ? data.width : 1,
		     bytes = data.count << quant.wide;
	float *scales = random_floats(trial, scale_count, 0.4F);
	void *stored = guarded(trial, bytes), *expected = guarded(trial, bytes);
	double expected_sum = 0;
	float sum;

	quant.scales = scales;
	quant.zero_point = quant.wide ? 0 : pick(trial, 0, UINT8_MAX);
	/* A scale of 1 meets ties. */
	for (size_t i = 0; i < scale_count; i++)
		scales[i] = trial->index & 4 ? 1 : scales[i] + 0.7F;
	for (size_t i = 0; i < data.count; i++) {
		const float scale = scales[i % scale_count];
		double level;

		data.input[i] = pick(trial, 0, 50) ? roundf(data.input[i] * 2) / 2 : NAN;
		expected_sum += data.input[i];
		level = (double)nearbyintf(data.input[i] / scale) + quant.zero_point;
		level = fmin(fmax(level, quant.wide ? INT16_MIN : 0),
			     quant.wide ? INT16_MAX : UINT8_MAX);
		if (quant.wide)
			((int16_t *)expected)[i] = (int16_t)level;
		else
			((uint8_t *)expected)[i] = (uint8_t)level;
		data.expected[i] = (level - quant.zero_point) * scale;
	}
	sum = data.kernels->quantise(&quant, data.input, stored, data.width);
	/* Sums of these halves are exact. */
	expect_close(trial, &expected_sum, &sum, 1, 0, 0);
	expect_same(trial, expected, stored, bytes);
	data.kernels->dequantise(&quant, stored, data.output, data.width);
	expect_close(trial, data.expected, data.output, data.count, 0, 0);
}

static void test_skip_less(struct trial *trial)
{
	const struct rows data = any_rows(trial, 2, 1);
	const float limit = trial->index % 4 ? 0.95F : data.input[data.count - 1];
	size_t expected = 0, found;

	data.input[pick(trial, 0, (int)data.count - 1)] = trial->index % 3 ? 0 : NAN;
	while (expected < data.count && data.input[expected] < limit)
		expected++;
	found = data.kernels->skip_less(data.input, data.count, limit);
	expect_same(trial, &expected, &found, sizeof(found));
}

/* Whole numbers, so that all is exact. */
static void test_skip_boxes(struct trial *trial)
{
	const size_t count = pick(trial, 1, 70);
	float *fields = guarded(trial, F32_BOX_FIELDS * count * sizeof(float));
	const float box[] = { 20, 30, 28, 40, 6 };
	size_t expected = count, found;

	for (size_t i = count; i--;) {
		float shared = 1, *allowance = fields + 4 * count + i;

		for (int axis = 0; axis < 2; axis++) {
			float *low = fields + axis * count + i, *high = low + 2 * count;

			*low = (float)pick(trial, 0, 50);
			*high = *low + (float)pick(trial, 0, 15);
			shared *= fmaxf(fminf(*high, box[2 + axis]) - fmaxf(*low, box[axis]), 0);
		}
		*allowance = pick(trial, 0, 100) ? (float)pick(trial, 0, 20) : NAN;
		expected = shared < *allowance + box[4] ? expected : i;
	}
	found = f32_kernels(trial->level)->skip_boxes(fields, count, count, box);
	expect_same(trial, &expected, &found, sizeof(found));
}

/* How much a pixel counts for a coordinate, along one axis. */
static double tent(const struct f32_grid *grid, double coordinate, double size, size_t pixel)
{
	double position = grid->align_corners ? (coordinate + 1) / 2 * (size - 1)
					      : ((coordinate + 1) * size - 1) / 2;

	position = grid->clamps ? reference_clamp(position, 0, size - 1) : position;
	return fmax(1 - fabs(position - (double)pixel), 0);
}

static void test_sample(struct trial *trial)
{
	const size_t width = pick(trial, 1, 9), height = pick(trial, 1, 9);
	const struct f32_grid grid = { (float)width, (float)height, trial->index & 1,
				       trial->index & 2 };
	const struct rows data = any_rows(trial, 1, 1);
	const size_t step = (data.count + data.kernels->lanes - 1) & -data.kernels->lanes;
	const struct f32_samples samples = { guarded(trial, 4 * step * sizeof(int32_t)),
					     guarded(trial, 4 * step * sizeof(float)), data.count,
					     4, step };
	const float *plane = random_floats(trial, width * height, 1);
	float *coordinates = random_floats(trial, 2 * data.count, 1.5F);

	coordinates[0] *= 1e30F;
	for (size_t i = 0; i < data.count; i++) {
		data.expected[i] = 0;
		for (size_t at = 0; at < width * height; at++)
			data.expected[i] +=
				plane[at] *
				tent(&grid, coordinates[2 * i], grid.width, at % width) *
				tent(&grid, coordinates[2 * i + 1], grid.height, at / width);
	}
	data.kernels->locate_bilinear(&grid, coordinates, &samples);
	data.kernels->sample(&samples, plane, data.output);
	expect_close(trial, data.expected, data.output, data.count, CLOSE, 0);
}

const struct kernel_test f32_element_tests[] = {
	{ "f32 unary", test_unary, 24 * F32_FUNCTION_COUNT },
	{ "f32 binary", test_binary, 210 },
	{ "f32 affine", test_affine, 50 },
	{ "f32 blend", test_blend, 50 },
	{ "f32 softmax", test_softmax, 120 },
	{ "f32 normalise", test_normalise, 120 },
	{ "f32 totals", test_totals, 50 },
	{ "f32 moments", test_moments, 50 },
	{ "f32 transpose", test_transpose, 100 },
	{ "f32 quantise", test_quantise, 160 },
	{ "f32 skip less", test_skip_less, 100 },
	{ "f32 skip boxes", test_skip_boxes, 100 },
	{ "f32 sample", test_sample, 80 },
	{ 0 },
};
