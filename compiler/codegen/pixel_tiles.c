// SPDX-License-Identifier: MIT
/* The instructions of a frame's jobs. */
#include <limits.h>
#include <string.h>

#include "compiler/codegen/pixel_plan.h"

/* The address of an element of an array in struct pixel_constants. */
#define CONSTANT(array, index)                               \
	((int32_t)(offsetof(struct pixel_constants, array) + \
		   (index) * sizeof(((struct pixel_constants *)0)->array[0])))

struct pixel_tile {
	struct pixel_span rows, columns;
	int side; /* which of two places it takes */
};

static void add(struct pixel_plan *plan, struct odpu_insn insn)
{
	struct timing timing;

	if (!plan->trial) {
		stream_add(&plan->stream, insn, 0);
		return;
	}
	timing = timing_of(&insn, plan->base.config);
	plan->trial->engines[isa_format(insn.opcode)->engine] += timing.busy;
	for (int i = 0; i < TIMING_PORT_COUNT; i++)
		plan->trial->ports[i] += timing.use[i];
}

static void load_constant(struct pixel_plan *plan, int offset, enum odpu_buffer buffer, int address,
			  int bytes)
{
	add(plan, (struct odpu_insn){ .opcode = ODPU_LOAD,
				      .bytes = bytes,
				      .count = { 1, 1, 1 },
				      .from.address = offset,
				      .to.address = address,
				      .base = BASE_PROGRAM,
				      .buffer = buffer });
}

static struct odpu_axis plain_axis(int size, int taps)
{
	return (struct odpu_axis){ .size = size, .taps = taps, .stride = 1, .dilation = 1 };
}

static struct odpu_operand row_of_runs(int address, int run, bool wide)
{
	return (struct odpu_operand){ .address = address,
				      .column_stride = run << wide,
				      .type = wide ? ODPU_S16 : ODPU_U8 };
}

/* With one record, and the whole range of its output. */
static void add_computation(struct pixel_plan *plan, struct odpu_insn insn, int record)
{
	insn.records = record;
	insn.shared_record = 1;
	insn.min = insn.out.type == ODPU_S16 ? INT16_MIN : 0;
	insn.max = insn.out.type == ODPU_S16 ? INT16_MAX : UINT8_MAX;
	add(plan, insn);
}

/* A weighted sum of rows of `length` elements, less those at either end that have no weight. */
static struct odpu_insn sum_of_rows(struct odpu_operand in, int length, const float *shares,
				    int taps, int weights)
{
	int first = 0;

	while (taps > 1 && shares[taps - 1] == 0)
		taps--;
	while (first < taps - 1 && shares[first] == 0)
		first++;
	in.row_stride = length * isa_type_bytes(in.type);
	in.address += first * in.row_stride;
	return (struct odpu_insn){ .opcode = ODPU_WINDOW,
				   .function = ODPU_FOLD_WEIGHTED,
				   .rows = 1,
				   .columns = length / PIXEL_CHUNK,
				   .channels = PIXEL_CHUNK,
				   .in = in,
				   .y = plain_axis(taps - first, taps - first),
				   .x = plain_axis(length / PIXEL_CHUNK, 1),
				   .weights = { .address = weights + first * PIXEL_TAP_BYTES,
						.row_stride = PIXEL_TAP_BYTES,
						.wide = 1 } };
}

struct pixel_span pixel_plane_span(const struct pixel_source *source, int plane,
				   struct pixel_span columns)
{
	int64_t first = INT_MAX, end = 0;

	for (int i = 0; i < source->group_count; i++) {
		const struct pixel_group *group = &source->groups[i];
		struct pixel_span bytes = pixel_group_span(group, columns);
		int others = (group->count - 1) * group->byte_step;

		if (group->plane != plane)
			continue;
		first = min64(first, bytes.first);
		end = max64(end, bytes.first + bytes.count + others);
	}
	return (struct pixel_span){ (int)first, (int)(end - first) };
}

static void load_plane(struct pixel_plan *plan, struct pixel_tile tile, int index)
{
	const struct pixel_plane *plane = &plan->source->planes[index];
	const struct pixel_layout *layout = &plan->layout;
	struct pixel_span rows = pixel_filter_span(&plane->y, tile.rows);
	struct pixel_span bytes = pixel_plane_span(plan->source, index, tile.columns);
	int weight_bytes = plane->y.taps * PIXEL_TAP_BYTES;

	load_constant(plan, plan->row_weights[index] + tile.rows.first * weight_bytes,
		      ODPU_BUFFER_WEIGHTS, layout->row_weights[tile.side][index],
		      tile.rows.count * weight_bytes);
	add(plan, (struct odpu_insn){
			  .opcode = ODPU_LOAD,
			  .bytes = bytes.count,
			  .count = { rows.count, 1, 1 },
			  .from = { rows.first * plane->stride + bytes.first, { plane->stride } },
			  .to = { layout->raw[tile.side][index], { layout->raw_pitch[index] } },
			  .base = BASE_PIXELS + index });
}

static void blend_plane(struct pixel_plan *plan, struct pixel_tile tile, int plane)
{
	const struct pixel_filter *filter = &plan->source->planes[plane].y;
	const struct pixel_layout *layout = &plan->layout;
	int pitch = layout->raw_pitch[plane], taps = filter->taps;

	for (int i = 0; i < tile.rows.count; i++) {
		int row = tile.rows.first + i;
		int skipped = filter->first[row] - filter->first[tile.rows.first];
		struct odpu_insn insn = sum_of_rows(
			row_of_runs(layout->raw[tile.side][plane] + skipped * pitch, PIXEL_CHUNK,
				    false),
			pitch, filter->weights + (size_t)row * taps, taps,
			layout->row_weights[tile.side][plane] + i * taps * PIXEL_TAP_BYTES);

		insn.in.zero_point = PIXEL_MIDDLE;
		insn.out = row_of_runs(layout->blended[tile.side][plane] + 2 * i * pitch,
				       PIXEL_CHUNK, true);
		add_computation(plan, insn, CONSTANT(blend, plane));
	}
}

/* The group's components are the columns of each conv, so they share its weights. */
static void resize_group(struct pixel_plan *plan, struct pixel_tile tile, int index, int component)
{
	const struct pixel_group *group = &plan->source->groups[index];
	const struct pixel_layout *layout = &plan->layout;
	int origin = pixel_plane_span(plan->source, group->plane, tile.columns).first;
	int weights = layout->column_weights[index], end = tile.columns.first + tile.columns.count;

	for (int done = 0; done < tile.columns.count; done += layout->block) {
		struct pixel_span block =
			pixel_piece(tile.columns.first + done, layout->block, end);
		struct pixel_span bytes = pixel_group_span(group, block);
		struct odpu_insn insn = {
			.opcode = ODPU_CONV,
			.rows = tile.rows.count,
			.columns = group->count,
			.channels = block.count,
			.depth = bytes.count,
			.in = { layout->blended[tile.side][group->plane] +
					2 * (bytes.first - origin),
				2 * layout->raw_pitch[group->plane], 2 * group->byte_step,
				ODPU_S16 },
			.y = plain_axis(tile.rows.count, 1),
			.x = plain_axis(group->count, 1),
			.weights = { .address = weights,
				     .block_stride = pixel_block_stride(bytes.count, true),
				     .wide = 1 },
			.out = { layout->resized + 2 * (component * layout->area + done),
				 2 * layout->columns, 2 * layout->area, ODPU_S16 },
		};

		add_computation(plan, insn, CONSTANT(resize, index));
		weights += layout->block_bytes[index];
	}
}

static void mix_channel(struct pixel_plan *plan, int channel)
{
	const struct pixel_layout *layout = &plan->layout;
	struct odpu_insn insn = sum_of_rows(row_of_runs(layout->resized, PIXEL_CHUNK, true),
					    layout->area, plan->source->mix[channel],
					    MAX_PIXEL_CHANNELS, CONSTANT(mix_weights, channel));

	insn.out = row_of_runs(layout->levels + channel * layout->area, PIXEL_CHUNK, false);
	add_computation(plan, insn, CONSTANT(mix, channel));
}

static void look_up_channel(struct pixel_plan *plan, int channel)
{
	const struct pixel_result *result = plan->result;
	const struct pixel_layout *layout = &plan->layout;
	struct odpu_insn insn = {
		.opcode = ODPU_ELEMENT,
		.rows = 1,
		.columns = layout->area / PIXEL_CHUNK,
		.channels = PIXEL_CHUNK,
		.in = row_of_runs(layout->levels + channel * layout->area, PIXEL_CHUNK, false),
		.out = row_of_runs(layout->stored + (channel * layout->area << result->wide),
				   PIXEL_CHUNK, result->wide),
		.has_table = 1,
	};

	if (plan->table < 0 || memcmp(result->stored[plan->table], result->stored[channel],
				      sizeof(result->stored[0])) != 0)
		add(plan, (struct odpu_insn){ .opcode = ODPU_VECTOR_TABLE,
					      .from.address = CONSTANT(tables, channel) });
	plan->table = channel;
	insn.in.zero_point = PIXEL_LEVELS / 2;
	add_computation(plan, insn, offsetof(struct pixel_constants, look_up));
}

static void interleave(struct pixel_plan *plan)
{
	const struct pixel_layout *layout = &plan->layout;
	int channels = plan->result->channels, pixels = plan->base.config->matrix_channels;
	bool wide = plan->result->wide;
	struct odpu_insn insn = {
		.opcode = ODPU_CONV,
		.rows = 1,
		.columns = layout->area / pixels,
		.channels = channels * pixels,
		.depth = pixels,
		.in = row_of_runs(layout->stored, pixels, wide),
		.y = plain_axis(channels, channels),
		.x = plain_axis(layout->area / pixels, 1),
		.weights = { .address = sizeof(struct pixel_constants),
			     .row_stride = pixel_conv_bytes(channels * pixels, pixels, false),
			     .block_stride = pixel_block_stride(pixels, false) },
		.out = row_of_runs(layout->pixels, channels * pixels, wide),
	};

	insn.in.row_stride = layout->area << wide;
	add_computation(plan, insn, offsetof(struct pixel_constants, copy));
}

/* Into a rectangle of the result, from rows and planes that lie so many pixels apart. */
static void store(struct pixel_plan *plan, int address, int pitch, int area, struct pixel_span rows,
		  struct pixel_span columns)
{
	const struct pixel_result *result = plan->result;
	int planes = result->planar ? result->channels : 1;
	int pixel = result->channels / planes << result->wide;
	int row = result->width * pixel, plane = result->height * row;

	add(plan, (struct odpu_insn){ .opcode = ODPU_STORE,
				      .bytes = columns.count * pixel,
				      .count = { rows.count, planes, result->batch },
				      .from = { address, { pitch * pixel, area * pixel } },
				      .to = { rows.first * row + columns.first * pixel,
					      { row, plane, planes * plane } },
				      .base = BASE_ARENA });
}

static void load_tile(struct pixel_plan *plan, struct pixel_tile tile)
{
	for (int i = 0; i < plan->source->plane_count; i++)
		load_plane(plan, tile, i);
}

static void blend_tile(struct pixel_plan *plan, struct pixel_tile tile)
{
	for (int i = 0; i < plan->source->plane_count; i++)
		blend_plane(plan, tile, i);
}

static void resize_tile(struct pixel_plan *plan, struct pixel_tile tile)
{
	for (int i = 0, component = 0; i < plan->source->group_count; i++) {
		resize_group(plan, tile, i, component);
		component += plan->source->groups[i].count;
	}
}

static void finish_tile(struct pixel_plan *plan, struct pixel_tile tile)
{
	const struct pixel_result *result = plan->result;
	const struct pixel_layout *layout = &plan->layout;

	for (int i = 0; i < result->channels; i++)
		mix_channel(plan, i);
	for (int i = 0; i < result->channels; i++)
		look_up_channel(plan, i);
	if (pixel_interleaves(result))
		interleave(plan);
	tile.rows.first += result->top;
	tile.columns.first += result->left;
	store(plan, pixel_interleaves(result) ? layout->pixels : layout->stored, layout->columns,
	      layout->area, tile.rows, tile.columns);
}

/* One tile is loaded while the last is blended, and the one before that is resized. */
void pixel_emit_rows(struct pixel_plan *plan, struct pixel_span columns, int rows)
{
	struct pixel_tile last = { 0 }, tile = { 0 };
	int size = plan->layout.rows;

	for (int first = 0; first < rows || tile.rows.count || last.rows.count; first += size) {
		struct pixel_tile next = { pixel_piece(first, size, (int)max64(rows, first)),
					   columns, !tile.side };

		if (next.rows.count)
			load_tile(plan, next);
		if (last.rows.count)
			resize_tile(plan, last);
		if (tile.rows.count)
			blend_tile(plan, tile);
		if (last.rows.count)
			finish_tile(plan, last);
		last = tile;
		tile = next;
	}
}

static void load_column_weights(struct pixel_plan *plan, struct pixel_span columns, int group)
{
	const struct pixel_layout *layout = &plan->layout;
	int address = layout->column_weights[group], end = columns.first + columns.count;

	for (int first = columns.first; first < end; first += layout->block) {
		struct pixel_span block = pixel_piece(first, layout->block, end);
		int depth = pixel_group_span(&plan->source->groups[group], block).count;

		load_constant(plan, plan->column_weights[group][first / layout->block],
			      ODPU_BUFFER_WEIGHTS, address,
			      pixel_conv_bytes(block.count, depth, true));
		address += layout->block_bytes[group];
	}
}

static void pad(struct pixel_plan *plan, int top, int bottom, int left, int right)
{
	for (int first = left; top < bottom && first < right; first += PIXEL_PAD_RUN)
		store(plan, 0, 0, PIXEL_PAD_RUN, (struct pixel_span){ top, bottom - top },
		      pixel_piece(first, PIXEL_PAD_RUN, right));
}

static void pad_around_picture(struct pixel_plan *plan)
{
	const struct pixel_result *result = plan->result;
	int bottom = result->top + result->rows;

	load_constant(plan, plan->padding, ODPU_BUFFER_DATA, 0,
		      PIXEL_PAD_RUN * result->channels << result->wide);
	pad(plan, 0, result->top, 0, result->width);
	pad(plan, result->top, bottom, 0, result->left);
	pad(plan, result->top, bottom, result->left + result->columns, result->width);
	pad(plan, bottom, result->height, 0, result->width);
}

static void begin_job(struct pixel_plan *plan)
{
	load_constant(plan, 0, ODPU_BUFFER_WEIGHTS, 0, pixel_fixed_bytes(plan));
	plan->table = -1;
}

void pixel_emit(struct pixel_plan *plan)
{
	const struct pixel_result *result = plan->result;

	stream_open(&plan->stream, &plan->base);
	if (!plan->base.status) {
		begin_job(plan);
		pad_around_picture(plan);
	}
	for (int first = 0; first < result->columns && !plan->base.status;
	     first += plan->layout.columns) {
		struct pixel_span strip = pixel_piece(first, plan->layout.columns, result->columns);

		if (plan->stream.timeline.now > plan->base.config->job_cycles) {
			stream_end_job(&plan->stream);
			begin_job(plan);
		}
		for (int i = 0; i < plan->source->group_count; i++)
			load_column_weights(plan, strip, i);
		pixel_emit_rows(plan, strip, result->rows);
	}
	if (!plan->base.status)
		stream_end_job(&plan->stream);
	stream_close(&plan->stream);
}
