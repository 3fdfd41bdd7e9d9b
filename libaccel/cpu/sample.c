// SPDX-License-Identifier: MIT
/* The operators that read a channels-first image at computed positions. */
#include <math.h>
#include <string.h>

#include "compiler/graph/geometry.h"
#include "libaccel/cpu/sampler.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"
#include "libaccel/kernels/f32/f32.h"

#define MAX_TAPS (MAX_AXIS_TAPS * MAX_AXIS_TAPS * MAX_AXIS_TAPS)
/* Points are located a batch at a time, and each plane is then read for all of them. */
#define BATCH_TAPS 2048

/* The elements of a plane that make up one sample. */
struct taps {
	int count;
	int64_t offsets[MAX_TAPS];
	float weights[MAX_TAPS];
};

static void start_taps(struct taps *taps)
{
	taps->count = 1;
	taps->offsets[0] = 0;
	taps->weights[0] = 1;
}

/* Splits each tap along a further axis, which lies inside those before it. */
static void add_axis(struct taps *taps, const struct sampler *sampler, float position, int64_t size)
{
	int width = 1 << sampler->mode, count = 0;
	int64_t indices[MAX_AXIS_TAPS], first = first_tap(sampler, &position);
	float weights[MAX_AXIS_TAPS];

	for (int64_t index = first; index < first + width; index++) {
		indices[count] = padded_index(sampler, index, size);
		weights[count] = tap_weight(sampler, fabsf(position - (float)index));
		count += indices[count] >= 0;
	}
	for (int old = taps->count - 1; old >= 0; old--) {
		for (int i = count - 1; i >= 0; i--) {
			taps->offsets[old * count + i] = taps->offsets[old] * size + indices[i];
			taps->weights[old * count + i] = taps->weights[old] * weights[i];
		}
	}
	taps->count *= count;
}

struct sample_job {
	const struct node *node;
	const struct cpu_call *call;
	const struct f32_kernels *kernels;
	struct sampler sampler;
	int64_t channels, plane, points; /* of the input, and in a plane of the output */
};

static struct sample_job start_job(const struct node *node, const struct cpu_call *call)
{
	const struct shape *input = &node->inputs[0]->shape;

	return (struct sample_job){ .node = node,
				    .call = call,
				    .channels = input->dims[1],
				    .plane = shape_product(input, 2, input->rank),
				    .points = shape_product(&node->outputs[0]->shape, 2,
							    input->rank) };
}

static void locate_points(const struct sample_job *job, const float *coordinates,
			  const struct f32_samples *samples)
{
	const struct shape *shape = &job->node->inputs[0]->shape;
	const struct sampler *sampler = &job->sampler;
	const int rank = shape->rank - 2;
	struct taps taps;

	if (rank == 2 && sampler->mode == RESIZE_LINEAR && sampler->padding != GRID_REFLECTION &&
	    job->plane < 1 << 22) {
		const struct f32_grid grid = { (float)shape->dims[3], (float)shape->dims[2],
					       sampler->align_corners,
					       sampler->padding == GRID_BORDER };

		job->kernels->locate_bilinear(&grid, coordinates, samples);
		return;
	}
	memset(samples->offsets, 0, BATCH_TAPS * sizeof(int32_t));
	memset(samples->weights, 0, BATCH_TAPS * sizeof(float));
	for (size_t point = 0; point < samples->count; point++, coordinates += rank) {
		start_taps(&taps);
		for (int axis = 0; axis < rank; axis++) {
			int64_t size = shape->dims[2 + axis];

			add_axis(&taps, sampler,
				 grid_position(sampler, coordinates[rank - 1 - axis], size), size);
		}
		for (int i = 0; i < taps.count; i++) {
			samples->offsets[i * samples->tap_step + point] = (int32_t)taps.offsets[i];
			samples->weights[i * samples->tap_step + point] = taps.weights[i];
		}
	}
}

static void sample_points(void *context, size_t first, size_t count)
{
	const struct sample_job *job = context;
	const int rank = job->node->inputs[0]->shape.rank - 2;
	const size_t taps = (size_t)1 << (job->sampler.mode * rank);
	const int64_t end = (int64_t)(first + count);
	int32_t offsets[BATCH_TAPS];
	float weights[BATCH_TAPS];
	struct f32_samples samples = { offsets, weights, 0, taps, BATCH_TAPS / taps };

	for (int64_t point = (int64_t)first; point < end; point += (int64_t)samples.count) {
		const int64_t planes = point / job->points * job->channels,
			      at = point % job->points;

		samples.count =
			min64(min64(end - point, job->points - at), (int64_t)samples.tap_step);
		locate_points(job, (const float *)job->call->inputs[1] + point * rank, &samples);
		for (int64_t i = planes; i < planes + job->channels; i++)
			job->kernels->sample(&samples,
					     (const float *)job->call->inputs[0] + i * job->plane,
					     (float *)job->call->outputs[0] + i * job->points + at);
	}
}

static int run_grid_sample(const struct cpu_task *task, const struct cpu_call *call,
			   struct error *error)
{
	struct sample_job job = start_job(task->node, call);

	if (job.plane > INT32_MAX)
		return node_unsupported(task->node, error, "an image has 2^31 pixels or more");
	if (!job.plane) {
		memset(call->outputs[0], 0, tensor_bytes(task->node->outputs[0]));
		return 0;
	}
	job.kernels = f32_kernels(task->simd);
	TRY(grid_resolve(task->node, &job.sampler.mode, &job.sampler.padding, error));
	job.sampler.align_corners = attr_int(task->node, "align_corners");
	parallel_range(call->pool, task->node->outputs[0]->shape.dims[0] * job.points,
		       (job.channels + 4) * 16, sample_points, &job);
	return 0;
}

const struct cpu_op cpu_grid_sample = { .prepare = prepare_float32, .run = run_grid_sample };

/* One axis of a region of interest, cut into bins that are each sampled several times. */
struct bins {
	float start, size;
	int64_t samples, pixels;
};

static struct bins cut_region(const struct node *node, const float *region, int axis)
{
	bool centred = !attr_equals(node, "coordinate_transformation_mode", "output_half_pixel");
	float scale = attr_float(node, "spatial_scale"), shift = centred ? 0.5F : 0;
	struct bins bins = { .start = region[1 - axis] * scale - shift,
			     .samples = attr_int(node, "sampling_ratio"),
			     .pixels = node->inputs[0]->shape.dims[2 + axis] };
	float extent = region[3 - axis] * scale - shift - bins.start;

	bins.size = (centred ? extent : fmaxf(extent, 1)) /
		    (float)node->outputs[0]->shape.dims[2 + axis];
	if (bins.samples <= 0)
		bins.samples = (int64_t)fminf(fmaxf(ceilf(bins.size), 0), MAX_BIN_SAMPLES);
	return bins;
}

static void add_bin_axis(struct taps *taps, const struct bins *bins, int64_t bin, int64_t sample)
{
	static const struct sampler sampler = { RESIZE_LINEAR, GRID_BORDER, true };
	float position = bins->start + (float)bin * bins->size +
			 ((float)sample + 0.5F) * bins->size / (float)bins->samples;

	if (position >= -1 && position <= (float)bins->pixels)
		add_axis(taps, &sampler, fmaxf(0, fminf(position, (float)(bins->pixels - 1))),
			 bins->pixels);
	else
		taps->count = 0;
}

#define BATCH_SAMPLES 256

/* One outside the image has weights of 0. */
struct bin_sample {
	int64_t bin, offsets[4];
	float weights[4];
};

static void locate_sample(const struct sample_job *job, const struct bins bins[2], int64_t index,
			  struct bin_sample *located)
{
	int64_t columns = job->node->outputs[0]->shape.dims[3];
	int64_t each = bins[0].samples * bins[1].samples, bin = index / each, sample = index % each;
	struct taps taps;

	start_taps(&taps);
	add_bin_axis(&taps, &bins[0], bin / columns, sample / bins[1].samples);
	add_bin_axis(&taps, &bins[1], bin % columns, sample % bins[1].samples);
	*located = (struct bin_sample){ .bin = bin };
	for (int i = 0; i < taps.count; i++) {
		located->offsets[i] = taps.offsets[i];
		located->weights[i] = taps.weights[i];
	}
}

/* ONNX takes the maximum over the weighted taps, not over their sums. */
static void pool_plane(const struct bin_sample *samples, int64_t count, bool takes_max, float share,
		       const float *plane, float *output)
{
	for (const struct bin_sample *at = samples; at < samples + count; at++) {
		float a = at->weights[0] * plane[at->offsets[0]],
		      b = at->weights[1] * plane[at->offsets[1]];
		float c = at->weights[2] * plane[at->offsets[2]],
		      d = at->weights[3] * plane[at->offsets[3]];

		if (takes_max)
			output[at->bin] = fmaxf(output[at->bin], fmaxf(fmaxf(a, b), fmaxf(c, d)));
		else
			output[at->bin] += (a + b + (c + d)) * share;
	}
}

static void pool_region(const struct sample_job *job, const struct bins bins[2], const float *input,
			float *output)
{
	int64_t each = bins[0].samples * bins[1].samples;
	bool takes_max = attr_equals(job->node, "mode", "max");
	struct bin_sample samples[BATCH_SAMPLES];

	for (int64_t i = 0; i < job->channels * job->points; i++)
		output[i] = takes_max && each ? -INFINITY : 0;
	for (int64_t done = 0; done < job->points * each; done += BATCH_SAMPLES) {
		int64_t count = min64(job->points * each - done, BATCH_SAMPLES);

		for (int64_t i = 0; i < count; i++)
			locate_sample(job, bins, done + i, &samples[i]);
		for (int64_t channel = 0; channel < job->channels; channel++)
			pool_plane(samples, count, takes_max, 1 / (float)each,
				   input + channel * job->plane, output + channel * job->points);
	}
}

static void pool_regions(void *context, size_t first, size_t count)
{
	const struct sample_job *job = context;

	for (int64_t i = (int64_t)first; i < (int64_t)(first + count); i++) {
		const float *region = (const float *)job->call->inputs[1] + 4 * i;
		int64_t image = ((const int64_t *)job->call->inputs[2])[i];
		const struct bins bins[2] = { cut_region(job->node, region, 0),
					      cut_region(job->node, region, 1) };

		pool_region(job, bins,
			    (const float *)job->call->inputs[0] +
				    image * job->channels * job->plane,
			    (float *)job->call->outputs[0] + i * job->channels * job->points);
	}
}

static int run_roi_align(const struct cpu_task *task, const struct cpu_call *call,
			 struct error *error)
{
	struct sample_job job = start_job(task->node, call);
	int64_t regions = task->node->outputs[0]->shape.dims[0];
	const int64_t *images = call->inputs[2];

	for (int64_t i = 0; i < regions; i++)
		if (images[i] < 0 || images[i] >= task->node->inputs[0]->shape.dims[0])
			return node_fail(task->node, error, STATUS_INVALID_ARGUMENT,
					 "there is no image %" PRId64, images[i]);
	parallel_range(call->pool, regions, job.channels * job.points * 16, pool_regions, &job);
	return 0;
}

const struct cpu_op cpu_roi_align = { .prepare = prepare_float32, .run = run_roi_align };

static int run_affine_grid(const struct cpu_task *task, const struct cpu_call *call,
			   struct error *error)
{
	const struct shape *shape = &task->node->outputs[0]->shape;
	bool align_corners = attr_int(task->node, "align_corners");
	int rank = shape->rank - 2;
	float *output = call->outputs[0], base[MAX_SPATIAL_RANK];

	(void)error;
	for (int64_t point = 0; point < shape_elements(shape) / rank; point++) {
		const float *matrix = call->inputs[0];
		int64_t rest = point;

		for (int i = 0; i < rank; i++) {
			int64_t size = shape->dims[rank - i];
			float index = (float)(rest % size);

			base[i] = align_corners ? 2 * index / (float)max64(size - 1, 1) - 1
						: (2 * index + 1) / (float)size - 1;
			rest /= size;
		}
		matrix += rest * rank * (rank + 1);
		for (int row = 0; row < rank; row++, matrix += rank + 1, output++) {
			*output = matrix[rank];
			for (int i = 0; i < rank; i++)
				*output += matrix[i] * base[i];
		}
	}
	return 0;
}

const struct cpu_op cpu_affine_grid = { .prepare = prepare_float32, .run = run_affine_grid };
