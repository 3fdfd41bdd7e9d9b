// SPDX-License-Identifier: MIT
/* Chooses the size of a frame's tiles: of those that fit the chip, the fastest by the cycle model.
 */
#include <math.h>
#include <stdlib.h>

#include "compiler/codegen/pixel_plan.h"

#define MAX_TAPS 4095
#define MAX_BATCH UINT16_MAX

/* Hands out a buffer from its start. Addresses mean nothing once `used` has passed its end. */
static int take(int64_t *used, int64_t bytes)
{
	int64_t address = *used;

	*used += round_up(bytes, ODPU_WEIGHT_ALIGN);
	return (int)min64(address, INT32_MAX);
}

struct room {
	int64_t data, weights;
};

static void lay_out_plane(struct pixel_plan *plan, int plane, struct room *room)
{
	const struct pixel_filter *filter = &plan->source->planes[plane].y;
	const struct pixel_result *result = plan->result;
	struct pixel_layout *layout = &plan->layout;
	int64_t rows = 0, pitch = 0;

	for (int first = 0; first < result->rows; first += layout->rows) {
		struct pixel_span piece = pixel_piece(first, layout->rows, result->rows);

		rows = max64(rows, pixel_filter_span(filter, piece).count);
	}
	for (int first = 0; first < result->columns; first += layout->columns) {
		struct pixel_span piece = pixel_piece(first, layout->columns, result->columns);

		pitch = max64(pitch, pixel_plane_span(plan->source, plane, piece).count);
	}
	pitch = round_up(pitch, PIXEL_CHUNK);
	layout->raw_pitch[plane] = (int)pitch;
	for (int side = 0; side < 2; side++) {
		layout->raw[side][plane] = take(&room->data, rows * pitch);
		layout->blended[side][plane] = take(&room->data, 2 * pitch * layout->rows);
		layout->row_weights[side][plane] = take(
			&room->weights, (int64_t)layout->rows * filter->taps * PIXEL_TAP_BYTES);
	}
}

static void lay_out_group(struct pixel_plan *plan, int group, struct room *room)
{
	struct pixel_layout *layout = &plan->layout;
	int64_t depth = 0;

	for (int first = 0; first < plan->result->columns; first += layout->block) {
		struct pixel_span piece = pixel_piece(first, layout->block, plan->result->columns);

		depth = max64(depth, pixel_group_span(&plan->source->groups[group], piece).count);
	}
	layout->block_bytes[group] = pixel_conv_bytes(layout->block, (int)depth, true);
	layout->column_weights[group] =
		take(&room->weights,
		     ceil_div(layout->columns, layout->block) * layout->block_bytes[group]);
}

/* False if such tiles do not fit. */
static bool lay_out(struct pixel_plan *plan, int rows, int columns)
{
	const struct odpu_config *config = plan->base.config;
	const struct pixel_result *result = plan->result;
	struct pixel_layout *layout = &plan->layout;
	int64_t area = round_up((int64_t)rows * columns, PIXEL_CHUNK);
	int64_t result_bytes = area * result->channels << result->wide;
	struct room room = { PIXEL_PAD_RUN * result->channels << result->wide,
			     pixel_fixed_bytes(plan) };

	if (area > config->data_bytes)
		return false;
	*layout = (struct pixel_layout){ .rows = rows,
					 .columns = columns,
					 .block = (int)min64(columns, config->matrix_channels),
					 .area = (int)area };
	for (int i = 0; i < plan->source->plane_count; i++)
		lay_out_plane(plan, i, &room);
	for (int i = 0; i < plan->source->group_count; i++)
		lay_out_group(plan, i, &room);
	layout->resized = take(&room.data, 2 * area * MAX_PIXEL_CHANNELS);
	layout->levels = take(&room.data, area * result->channels);
	layout->stored = take(&room.data, result_bytes);
	layout->pixels = take(&room.data, pixel_interleaves(result) ? result_bytes : 0);
	return room.data <= config->data_bytes && room.weights <= config->weight_bytes;
}

/* The busiest engine or port sets the pace, but the others show at each end of a strip. */
static double estimate(struct pixel_plan *plan)
{
	const struct pixel_layout *layout = &plan->layout;
	const struct pixel_result *result = plan->result;
	struct pixel_trial trial = { 0 };
	double pace = 0, serial = 0;

	plan->trial = &trial;
	plan->table = 0;
	pixel_emit_rows(plan, pixel_piece(0, layout->columns, result->columns), layout->rows);
	plan->trial = NULL;
	for (int i = 0; i < ODPU_ENGINE_COUNT; i++) {
		pace = fmax(pace, trial.engines[i]);
		serial += trial.engines[i];
	}
	for (int i = 0; i < TIMING_PORT_COUNT; i++)
		pace = fmax(pace, trial.ports[i]);
	return (double)ceil_div(result->columns, layout->columns) *
	       (pace * (double)(ceil_div(result->rows, layout->rows) - 1) + fmax(serial, pace));
}

/* The next size to try: a multiple of `unit` that cuts `total` evenly, or else a part of a unit. */
static int smaller(int size, int unit, int total)
{
	int64_t most = (size - 1 - size / 8) / unit * unit;

	if (!most)
		return size > unit ? unit : size / 2;
	return (int)round_up(ceil_div(total, ceil_div(total, most)), unit);
}

static bool choose_layout(struct pixel_plan *plan)
{
	int height = plan->result->rows, width = plan->result->columns;
	struct pixel_layout best = { 0 };
	double least = INFINITY;

	for (int columns = width; columns;
	     columns = smaller(columns, plan->base.config->matrix_channels, width)) {
		double before = INFINITY;

		for (int rows = height; rows; rows = smaller(rows, 1, height)) {
			double cycles;

			if (!lay_out(plan, rows, columns))
				continue;
			cycles = estimate(plan);
			if (cycles < least) {
				least = cycles;
				best = plan->layout;
			}
			if (cycles > 1.1 * before)
				break;
			before = fmin(before, cycles);
		}
	}
	plan->layout = best;
	return best.rows;
}

static int generate(struct pixel_plan *plan, struct error *error)
{
	const struct pixel_result *result = plan->result;
	int64_t bytes = (int64_t)result->height * result->width * result->channels << result->wide;
	bool fits = true;

	if (result->batch > MAX_BATCH || bytes * result->batch > MAX_SEGMENT_BYTES)
		return fail(error, STATUS_UNSUPPORTED, "the input is too large for the device");
	for (int i = 0; i < plan->source->plane_count; i++)
		fits &= plan->source->planes[i].y.taps <= MAX_TAPS;
	if (!fits || !choose_layout(plan))
		return fail(error, STATUS_UNSUPPORTED,
			    "the frame shrinks so much that the pixels under one of the input's do "
			    "not fit the buffers of %s",
			    plan->base.config->name);
	pixel_add_constants(plan);
	pixel_emit(plan);
	return plan->base.status;
}

int pixels_generate(const struct pixel_source *source, const struct pixel_result *result,
		    const struct odpu_config *config, struct program *program, struct error *error)
{
	struct pixel_plan *plan = calloc(1, sizeof(*plan));
	int status;

	*program = (struct program){ 0 };
	if (!plan)
		return fail_no_memory(error);
	plan->base.config = config;
	plan->base.program = program;
	plan->base.error = error;
	plan->source = source;
	plan->result = result;
	status = generate(plan, error);
	if (status)
		program_release(program);
	arena_release(&plan->base.arena);
	free(plan);
	return status;
}
