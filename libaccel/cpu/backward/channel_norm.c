// SPDX-License-Identifier: MIT
/*
 * ChannelNormGradient and BatchStatistics. One pass sums what both need, and a second gives the
 * input's gradient, which is linear in the input and in the output's gradient.
 */
#include <string.h>

#include "libaccel/cpu/tuned/tuned.h"
#include "libaccel/kernels/backward/backward.h"

#define LEAST_BLOCK_PIXELS 16
#define MOST_SHARES 16

enum {
	NORM_DY,
	NORM_X,
	NORM_SCALE,
	NORM_MEAN,
	NORM_VARIANCE
};

/* A batch norm takes its whole batch as one image. Each share of an image has sums of its own. */
struct norm {
	int64_t images, pixels, channels, groups, block_pixels, shares;
	size_t sums, block_sums, centres, factors; /* places in scratch */
};

struct image_job {
	const struct norm *norm;
	const struct backward_kernels *kernels;
	const struct cpu_call *call;
	const float *x, *dy, *centres;
	float *dx, *factors;
	bool frozen; /* the factors are known, so one pass does both */
};

static int prepare_norm(struct cpu_task *task, struct error *error)
{
	const struct shape *shape = &task->node->inputs[0]->shape;
	const int64_t groups = attr_int(task->node, "num_groups");
	struct norm *norm;

	TRY(task_begin_float(task, sizeof(*norm), error));
	norm = task->state;
	norm->images = groups ? shape->dims[0] : 1;
	norm->pixels = shape_product(shape, groups > 0, shape->rank - 1);
	norm->channels = last_dim(shape);
	norm->groups = groups ? groups : norm->channels;
	norm->block_pixels = max64(BLOCK_FLOATS / norm->channels, LEAST_BLOCK_PIXELS);
	norm->shares = clamp64(norm->pixels / norm->block_pixels, 1, MOST_SHARES);
	norm->sums = scratch_reserve(task, 2 * norm->shares * MOMENT_COUNT * norm->channels);
	norm->block_sums = scratch_reserve(task, norm->shares * MOMENT_COUNT * norm->channels);
	norm->centres = scratch_reserve(task, norm->channels);
	norm->factors = scratch_reserve(task, 3 * norm->channels);
	return 0;
}

/* Doubles make up for what cancels. */
static double *sums_of(const struct image_job *job, int64_t share, enum f32_moment moment)
{
	return (double *)scratch_at(job->call, job->norm->sums) +
	       (share * MOMENT_COUNT + moment) * job->norm->channels;
}

static void mix_pixels(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct image_job *job = context;
	const int64_t at = begin * job->norm->channels;

	(void)worker;
	job->kernels->mix(job->x + at, job->dy + at, job->factors, end - begin, job->norm->channels,
			  job->dx + at);
}

static void measure_shares(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct image_job *job = context;
	const struct norm *norm = job->norm;
	const int64_t count = MOMENT_COUNT * norm->channels;

	for (int64_t share = begin; share < end; share++) {
		const int64_t last = norm->pixels * (share + 1) / norm->shares;
		float *block = scratch_at(job->call, norm->block_sums) + share * count;
		double *sums = sums_of(job, share, 0);

		memset(sums, 0, count * sizeof(double));
		for (int64_t pixel = norm->pixels * share / norm->shares; pixel < last;
		     pixel += norm->block_pixels) {
			const int64_t rows = min64(norm->block_pixels, last - pixel);
			const int64_t at = pixel * norm->channels;

			job->kernels->moments(job->x + at, job->dy + at, job->centres, rows,
					      norm->channels, block);
#pragma omp simd
			for (int64_t i = 0; i < count; i++)
				sums[i] += block[i];
			if (job->frozen && job->dx)
				mix_pixels(job, worker, pixel, pixel + rows);
		}
	}
}

/* Leaves the image's sums in those of share 0. */
static void measure(const struct cpu_task *task, const struct image_job *job)
{
	const struct norm *norm = job->norm;
	double *totals = sums_of(job, 0, 0);

	parallel_shares(task, job->call, norm->shares, 2 * norm->pixels * norm->channels,
			measure_shares, job);
	for (int64_t share = 1; share < norm->shares; share++) {
		const double *sums = sums_of(job, share, 0);

#pragma omp simd
		for (int64_t i = 0; i < MOMENT_COUNT * norm->channels; i++)
			totals[i] += sums[i];
	}
}

/* Sums are taken about the mean of a few pixels from all over, which is near the true one. */
static void choose_centres(struct image_job *job)
{
	const struct norm *norm = job->norm;
	const int64_t count = min64(norm->pixels, LEAST_BLOCK_PIXELS);
	float *centres = scratch_at(job->call, norm->centres);

	memset(centres, 0, norm->channels * sizeof(float));
	for (int64_t i = 0; i < count; i++) {
		const float *pixel =
			job->x + norm->pixels * (2 * i + 1) / (2 * count) * norm->channels;

#pragma omp simd
		for (int64_t c = 0; c < norm->channels; c++)
			centres[c] += pixel[c] / (float)count;
	}
	job->centres = centres;
}

struct statistics {
	double mean, variance;
};

static struct statistics statistics_of(const struct image_job *job, int64_t first, int64_t end)
{
	const double *linear = sums_of(job, 0, MOMENT_D), *squares = sums_of(job, 0, MOMENT_D_D);
	const double pixels = (double)job->norm->pixels, count = pixels * (double)(end - first);
	double mean = 0, spread = 0;

	for (int64_t c = first; c < end; c++)
		mean += (pixels * job->centres[c] + linear[c]) / count;
	for (int64_t c = first; c < end; c++) {
		const double offset = job->centres[c] - mean;

		spread += squares[c] + offset * (2 * linear[c] + pixels * offset);
	}
	return (struct statistics){ mean, spread < 0 ? 0 : spread / count };
}

static int run_statistics(const struct cpu_task *task, const struct cpu_call *call,
			  struct error *error)
{
	struct image_job job = { task->state, backward_kernels(task->simd), call,
				 .x = call->inputs[0], .dy = call->inputs[0] };
	float *means = call->outputs[0], *variances = call_output(task, call, 1);

	(void)error;
	choose_centres(&job);
	measure(task, &job);
	for (int64_t c = 0; c < job.norm->channels; c++) {
		const struct statistics own = statistics_of(&job, c, c + 1);

		means[c] = (float)own.mean;
		if (variances)
			variances[c] = (float)own.variance;
	}
	return 0;
}

const struct cpu_op cpu_batch_statistics = { .prepare = prepare_norm, .run = run_statistics };

/* Adds to the gradients of a group's scale and bias, and sets its factors. */
static void finish_group(const struct cpu_task *task, const struct image_job *job, int64_t first,
			 int64_t end, float epsilon)
{
	const double *plain = sums_of(job, 0, MOMENT_DY), *products = sums_of(job, 0, MOMENT_DY_D);
	const float *scale = job->call->inputs[NORM_SCALE];
	const float *variances = call_input(task, job->call, NORM_VARIANCE);
	const struct statistics own =
		variances ? (struct statistics){ job->centres[first], variances[first] }
			  : statistics_of(job, first, end);
	const double gain = 1 / sqrt(own.variance + epsilon);
	const double count = (double)job->norm->pixels * (double)(end - first);
	float *dscale = call_output(task, job->call, 1), *dbias = call_output(task, job->call, 2);
	const int64_t channels = job->norm->channels;
	double offset = 0, slope = 0;

	for (int64_t c = first; c < end; c++) {
		const double normal =
			(products[c] + (job->centres[c] - own.mean) * plain[c]) * gain;

		if (dscale)
			dscale[c] += (float)normal;
		if (dbias)
			dbias[c] += (float)plain[c];
		offset -= scale[c] * plain[c] * gain / count;
		slope -= scale[c] * normal * gain * gain / count;
	}
	for (int64_t c = first; c < end; c++) {
		job->factors[c] = (float)(scale[c] * gain);
		job->factors[channels + c] = (float)slope;
		job->factors[2 * channels + c] = (float)(offset - slope * own.mean);
	}
}

static void freeze(struct image_job *job, float epsilon)
{
	const float *scale = job->call->inputs[NORM_SCALE];
	const float *variances = job->call->inputs[NORM_VARIANCE];

	job->centres = job->call->inputs[NORM_MEAN];
	memset(job->factors, 0, 3 * job->norm->channels * sizeof(float));
	for (int64_t c = 0; c < job->norm->channels; c++)
		job->factors[c] = scale[c] / sqrtf(variances[c] + epsilon);
}

static int run_gradient(const struct cpu_task *task, const struct cpu_call *call,
			struct error *error)
{
	const struct norm *norm = task->state;
	const int64_t size = norm->pixels * norm->channels, width = norm->channels / norm->groups;
	const float epsilon = attr_float(task->node, "epsilon");
	float *dx = call_output(task, call, 0);

	(void)error;
	for (int i = 1; i < 3; i++)
		if (has_output(task->node, i))
			memset(call->outputs[i], 0, norm->channels * sizeof(float));
	for (int64_t at = 0; at < norm->images * size; at += size) {
		struct image_job job = { norm,
					 backward_kernels(task->simd),
					 call,
					 .x = (const float *)call->inputs[NORM_X] + at,
					 .dy = (const float *)call->inputs[NORM_DY] + at,
					 .dx = dx ? dx + at : NULL,
					 .factors = scratch_at(call, norm->factors),
					 .frozen = node_input(task->node, NORM_MEAN) };

		if (job.frozen)
			freeze(&job, epsilon);
		else
			choose_centres(&job);
		measure(task, &job);
		for (int64_t first = 0; first < norm->channels; first += width)
			finish_group(task, &job, first, first + width, epsilon);
		if (dx && !job.frozen)
			parallel_shares(task, call, norm->pixels, size, mix_pixels, &job);
	}
	return 0;
}

const struct cpu_op cpu_channel_norm_gradient = { .prepare = prepare_norm,
						  .run = run_gradient,
						  .aliasing = CPU_IN_PLACE };
