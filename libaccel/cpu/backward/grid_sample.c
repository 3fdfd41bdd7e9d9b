// SPDX-License-Identifier: MIT
/* GridSampleGradient. Samples overlap, so threads share whole images. */
#include <string.h>

#include "libaccel/cpu/sampler.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"

/* The taps of a sample along one axis, and how their weights change with its coordinate. */
struct line {
	int count;
	int64_t offsets[MAX_AXIS_TAPS];
	float weights[MAX_AXIS_TAPS], slopes[MAX_AXIS_TAPS];
};

struct grid_job {
	struct sampler sampler;
	const struct shape *shape;
	int rank;
	int64_t channels, plane, points;
	const float *x, *grid, *dy;
	float *dx, *dgrid; /* either may be NULL */
};

/* Of grid_position(). */
static float position_slope(const struct sampler *sampler, float coordinate, int64_t size)
{
	const struct sampler unpadded = { .align_corners = sampler->align_corners };
	const float span = (float)(size - sampler->align_corners);
	const float position = grid_position(sampler, coordinate, size);
	const float distance =
		grid_position(&unpadded, coordinate, size) + (sampler->align_corners ? 0 : 0.5F);

	if (sampler->padding == GRID_ZEROS || sampler->mode == RESIZE_CUBIC)
		return span / 2;
	if (position <= 0 || position >= (float)(size - 1))
		return 0;
	return (distance < 0) != (fmodf(fabsf(distance), 2 * span) > span) ? -span / 2 : span / 2;
}

/* Of tap_weight(). */
static float weight_slope(const struct sampler *sampler, float distance)
{
	if (sampler->mode != RESIZE_CUBIC)
		return sampler->mode == RESIZE_LINEAR ? -1 : 0;
	if (distance <= 1)
		return (3 * (CUBIC_A + 2) * distance - 2 * (CUBIC_A + 3)) * distance;
	return CUBIC_A * ((3 * distance - 10) * distance + 8);
}

static struct line locate(const struct sampler *sampler, float coordinate, int64_t size,
			  int64_t step)
{
	float position = grid_position(sampler, coordinate, size);
	const float slope = position_slope(sampler, coordinate, size);
	const int64_t first = first_tap(sampler, &position);
	struct line line = { 0 };

	for (int64_t tap = first; tap < first + (1 << sampler->mode); tap++) {
		const int64_t index = padded_index(sampler, tap, size);
		const float offset = position - (float)tap;

		if (index < 0)
			continue;
		line.offsets[line.count] = index * step;
		line.weights[line.count] = tap_weight(sampler, fabsf(offset));
		line.slopes[line.count++] =
			weight_slope(sampler, fabsf(offset)) * (offset < 0 ? -slope : slope);
	}
	return line;
}

/* Gives one pixel its share of a sample's gradient, and returns the two's product. */
static float visit_pixel(const struct grid_job *job, int64_t pixel, const float *dy, float weight)
{
	float product = 0;

	for (int64_t channel = 0; channel < job->channels; channel++, pixel += job->plane) {
		product += job->x[pixel] * dy[channel * job->points];
		if (job->dx)
			job->dx[pixel] += weight * dy[channel * job->points];
	}
	return product;
}

/* Lines are in the order of the grid's coordinates, from the last axis on. */
static void run_point(const struct grid_job *job, int64_t image, int64_t point)
{
	const int64_t at = (image * job->points + point) * job->rank;
	const float *dy = job->dy + image * job->channels * job->points + point;
	struct line lines[MAX_SPATIAL_RANK], *u = &lines[0], *v = &lines[1], *w = &lines[2];
	float sums[MAX_SPATIAL_RANK] = { 0 };
	int64_t step = 1;

	for (int i = 0; i < MAX_SPATIAL_RANK; i++) {
		const int64_t size = i < job->rank ? job->shape->dims[1 + job->rank - i] : 1;

		lines[i] = i < job->rank ? locate(&job->sampler, job->grid[at + i], size, step)
					 : (struct line){ .count = 1, .weights = { 1 } };
		step *= size;
	}
	for (int k = 0; k < w->count; k++) {
		for (int j = 0; j < v->count; j++) {
			for (int i = 0; i < u->count; i++) {
				const float product = visit_pixel(
					job,
					image * job->channels * job->plane + u->offsets[i] +
						v->offsets[j] + w->offsets[k],
					dy, u->weights[i] * v->weights[j] * w->weights[k]);

				sums[0] += product * u->slopes[i] * v->weights[j] * w->weights[k];
				sums[1] += product * u->weights[i] * v->slopes[j] * w->weights[k];
				sums[2] += product * u->weights[i] * v->weights[j] * w->slopes[k];
			}
		}
	}
	if (job->dgrid)
		memcpy(job->dgrid + at, sums, job->rank * sizeof(float));
}

static void run_images(void *context, size_t first, size_t count)
{
	const struct grid_job *job = context;
	const int64_t floats = job->channels * job->plane;

	for (int64_t image = (int64_t)first; image < (int64_t)(first + count); image++) {
		if (job->dx)
			memset(job->dx + image * floats, 0, floats * sizeof(float));
		for (int64_t point = 0; point < job->points; point++)
			run_point(job, image, point);
	}
}

static int run_grid_sample(const struct cpu_task *task, const struct cpu_call *call,
			   struct error *error)
{
	const struct node *node = task->node;
	const struct shape *shape = &node->inputs[0]->shape;
	struct grid_job job = { .sampler.align_corners = attr_int(node, "align_corners"),
				.shape = shape,
				.rank = shape->rank - 2,
				.channels = shape->dims[1],
				.plane = shape_product(shape, 2, shape->rank),
				.points = shape_product(&node->inputs[2]->shape, 2, shape->rank),
				.x = call->inputs[0],
				.grid = call->inputs[1],
				.dy = call->inputs[2],
				.dx = call_output(task, call, 0),
				.dgrid = call_output(task, call, 1) };

	TRY(grid_resolve(node, &job.sampler.mode, &job.sampler.padding, error));
	parallel_range(call->pool, shape->dims[0], job.points * (job.channels + 4) * 16, run_images,
		       &job);
	return 0;
}

const struct cpu_op cpu_grid_sample_gradient = { .prepare = prepare_float32,
						 .run = run_grid_sample };
