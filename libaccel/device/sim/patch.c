// SPDX-License-Identifier: MIT
#include "libaccel/device/sim/patch.h"

#include <string.h>

#include "compiler/base/util.h"

/* Squarer tiles share more of their inputs. */
#define SQUARE_COLUMNS 16

/*
 * One axis of a patch: `runs` runs of `length` inputs that are `step` apart. It is a plain range
 * of the input, or has a run for each tap if that is shorter, as with a large stride or dilation.
 */
struct span {
	int64_t first;
	int runs, length, step;
	int output_pitch, tap_pitch; /* in the patch */
};

static int part_size(const struct box *whole, int limit, int axis)
{
	for (int inner = 0; inner < axis; inner++)
		limit /= (int)min64(whole->count[inner], limit);
	return (int)min64(whole->count[axis], limit);
}

struct box box_first_part(const struct box *whole, int limit)
{
	struct box part = *whole;

	if (box_elements(whole) <= limit)
		return part;
	for (int axis = 0; axis < BOX_AXES; axis++)
		part.count[axis] = part_size(whole, limit, axis);
	return part;
}

bool box_next_part(const struct box *whole, int limit, struct box *part)
{
	if (box_elements(whole) <= limit)
		return false;
	for (int axis = 0; axis < BOX_AXES; axis++) {
		int size = part_size(whole, limit, axis);
		int left;

		part->first[axis] += size;
		left = whole->first[axis] + whole->count[axis] - part->first[axis];
		if (left > 0) {
			part->count[axis] = (int)min64(size, left);
			return true;
		}
		part->first[axis] = whole->first[axis];
		part->count[axis] = size;
	}
	return false;
}

struct box patch_taps(const struct odpu_insn *insn, int depth)
{
	return (struct box){ .count = { depth, insn->x.size ? insn->x.taps : 0,
					insn->y.size ? insn->y.taps : 0 } };
}

static int64_t input_under(const struct odpu_axis *axis, int64_t output, int64_t tap)
{
	return axis->origin + output * axis->stride + tap * axis->dilation;
}

static struct span make_span(const struct odpu_axis *axis, int output, int outputs, int tap,
			     int taps)
{
	int64_t first = input_under(axis, output, tap);
	int64_t range = input_under(axis, output + outputs - 1, tap + taps - 1) - first + 1;

	if (range <= outputs * taps)
		return (struct span){ first, 1, (int)range, 1, axis->stride, axis->dilation };
	return (struct span){ first, taps, outputs, axis->stride, 1, outputs };
}

static int span_pixels(struct span span)
{
	return span.runs * span.length;
}

bool patch_shape_tiles(struct tiling *tiling, const struct box *taps, int pixel_bytes)
{
	const struct odpu_insn *insn = &tiling->op->insn;

	tiling_shape(tiling, insn->y.taps > 1 ? SQUARE_COLUMNS : INT_POSITIONS);
	for (bool full = true; box_elements(taps); full = false) {
		struct span y = make_span(&insn->y, 0, tiling->rows, 0, taps->count[BOX_Y]);
		struct span x = make_span(&insn->x, 0, tiling->columns, 0, taps->count[BOX_X]);

		if ((int64_t)span_pixels(y) * span_pixels(x) * pixel_bytes <= SIM_PATCH_BYTES)
			return full;
		if (tiling->rows > tiling->columns)
			tiling->rows = tiling_even_part(insn->rows, (tiling->rows + 1) / 2);
		else
			tiling->columns = tiling_even_part(insn->columns, tiling->columns / 2);
	}
	return true;
}

void patch_set_blank(struct sim_worker *worker, enum odpu_type type, int channels, int value)
{
	worker->blank_type = type;
	if (type == ODPU_U8) {
		memset(worker->blank, value, channels);
		memset(worker->blank + channels, 0, ODPU_BLOCK_DEPTH);
		return;
	}
	memset(worker->blank, 0, channels * sizeof(int16_t));
	for (int i = 0; value && i < channels; i++)
		memcpy(worker->blank + i * sizeof(int16_t), &(int16_t){ value }, sizeof(int16_t));
}

/* For the positions from (`top`, `left`) on, of those that the patch was made for. */
static void set_offsets(struct patch *patch, int top, int left, struct int_extent extent)
{
	const int32_t step = (int32_t)patch->position_column;
	int32_t *offset = patch->offsets;

	for (int row = top; row < top + extent.rows; row++) {
		const int32_t first = (int32_t)(row * patch->position_row);

#pragma omp simd
		for (int column = 0; column < extent.columns; column++)
			offset[column] = first + (left + column) * step;
		offset += extent.columns;
	}
	memset(offset, 0, INT_SPARE_POSITIONS * sizeof(*offset));
}

void patch_narrow(struct patch *patch, const struct tile *tile, const struct tile *part)
{
	set_offsets(patch, part->row - tile->row, part->column - tile->column, part->extent);
}

int patch_clip_outputs(const struct odpu_axis *axis, int tap, int *first, int count)
{
	const int64_t input = input_under(axis, *first, tap);
	const int begin = (int)clamp64(ceil_div(-input, axis->stride), 0, count);

	*first += begin;
	return (int)clamp64(ceil_div(axis->size - input, axis->stride), begin, count) - begin;
}

struct tile patch_clip(const struct odpu_insn *insn, struct tile tile, const struct box *tap)
{
	tile.extent.rows =
		patch_clip_outputs(&insn->y, tap->first[BOX_Y], &tile.row, tile.extent.rows);
	tile.extent.columns =
		patch_clip_outputs(&insn->x, tap->first[BOX_X], &tile.column, tile.extent.columns);
	return tile;
}

void patch_set_slots(struct patch *patch, const struct tile *tile, const struct tile *part)
{
	int first = (part->row - tile->row) * tile->extent.columns + part->column - tile->column;
	uint8_t *slot = patch->slots;

	for (int row = 0; row < part->extent.rows; row++, first += tile->extent.columns) {
#pragma omp simd
		for (int column = 0; column < part->extent.columns; column++)
			slot[column] = (uint8_t)(first + column);
		slot += part->extent.columns;
	}
	memset(slot, INT_POSITIONS, INT_SPARE_POSITIONS);
}

static bool all_inside(const struct odpu_axis *axis, int output, int outputs, int tap, int taps)
{
	return input_under(axis, output, tap) >= 0 &&
	       input_under(axis, output + outputs - 1, tap + taps - 1) < axis->size;
}

bool patch_is_inside(const struct odpu_insn *insn, const struct tile *tile, const struct box *taps)
{
	return all_inside(&insn->y, tile->row, tile->extent.rows, taps->first[BOX_Y],
			  taps->count[BOX_Y]) &&
	       all_inside(&insn->x, tile->column, tile->extent.columns, taps->first[BOX_X],
			  taps->count[BOX_X]);
}

bool patch_in_place(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile,
		    const struct box *taps)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const struct odpu_axis *y = &insn->y, *x = &insn->x;
	const int64_t row_stride = insn->in.row_stride, column_stride = insn->in.column_stride;
	struct tile corner = { .item = tile->item, .channel = taps->first[BOX_DEPTH] };

	if (!patch_is_inside(insn, tile, taps))
		return false;
	corner.row = (int)input_under(y, tile->row, taps->first[BOX_Y]);
	corner.column = (int)input_under(x, tile->column, taps->first[BOX_X]);
	worker->patch.data = tile_view(tiling->op, PLACE_IN, &corner).data;
	worker->patch.tap_row = (ptrdiff_t)(y->dilation * row_stride);
	worker->patch.tap_column = (ptrdiff_t)(x->dilation * column_stride);
	worker->patch.position_row = y->stride * row_stride;
	worker->patch.position_column = x->stride * column_stride;
	set_offsets(&worker->patch, 0, 0, tile->extent);
	return true;
}

/* How many of a run's inputs come before `bound`. */
static int count_before(int64_t first, const struct span *span, int64_t bound)
{
	return (int)clamp64(span->step == 1 ? bound - first : ceil_div(bound - first, span->step),
			    0, span->length);
}

struct packer {
	int_pack_fn *pack;
	uint8_t *to;
	int channels, pixel_bytes;
	ptrdiff_t pitch;
	struct int_view in, blank;
};

static void pack_pixels(struct packer *packer, const struct int_view *from, int pixels)
{
	if (!pixels)
		return;
	packer->pack(packer->to, packer->pitch, from, pixels, packer->channels);
	packer->to += pixels * packer->pixel_bytes;
}

static void pack_row(struct packer *packer, const struct odpu_axis *axis, const struct span *x,
		     int64_t row)
{
	for (int run = 0; run < x->runs; run++) {
		int64_t first = x->first + (int64_t)run * axis->dilation;
		int start = count_before(first, x, 0), end = count_before(first, x, axis->size);
		struct int_view from = packer->in;

		pack_pixels(packer, &packer->blank, start);
		if (end > start) {
			from.data += row * from.row_stride +
				     (first + (int64_t)start * x->step) * from.column_stride;
			from.column_stride = (ptrdiff_t)((int64_t)from.column_stride * x->step);
			pack_pixels(packer, &from, end - start);
		}
		pack_pixels(packer, &packer->blank, x->length - end);
	}
}

void patch_pack(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile,
		const struct box *taps, int channels, int pixel_bytes, int_pack_fn *pack)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const struct span y = make_span(&insn->y, tile->row, tile->extent.rows, taps->first[BOX_Y],
					taps->count[BOX_Y]);
	const struct span x = make_span(&insn->x, tile->column, tile->extent.columns,
					taps->first[BOX_X], taps->count[BOX_X]);
	struct packer packer = { .pack = pack,
				 .to = worker->packed,
				 .channels = channels,
				 .pixel_bytes = pixel_bytes,
				 .pitch = pixel_bytes };
	int64_t row_bytes;

	/* Bundles lie in planes, and the patch's strides are those within one. */
	if (pack == tiling->sim->kernels->pack_bundles) {
		packer.pixel_bytes = pixel_bytes = INT_BUNDLE_BYTES;
		packer.pitch = worker->patch.plane =
			(ptrdiff_t)span_pixels(y) * span_pixels(x) * pixel_bytes;
	}
	row_bytes = (int64_t)span_pixels(x) * pixel_bytes;
	packer.in =
		tile_view(tiling->op, PLACE_IN,
			  &(struct tile){ .item = tile->item, .channel = taps->first[BOX_DEPTH] });
	packer.blank = (struct int_view){ .data = worker->blank, .type = worker->blank_type };
	if (packer.blank.type == ODPU_U8)
		packer.blank.zero_point = packer.in.zero_point;
	for (int64_t run = 0; run < y.runs; run++) {
		for (int64_t i = 0; i < y.length; i++) {
			int64_t row = y.first + run * insn->y.dilation + i * y.step;

			if (row >= 0 && row < insn->y.size)
				pack_row(&packer, &insn->x, &x, row);
			else
				pack_pixels(&packer, &packer.blank, span_pixels(x));
		}
	}
	worker->patch.data = worker->packed;
	worker->patch.tap_row = (ptrdiff_t)(y.tap_pitch * row_bytes);
	worker->patch.tap_column = (ptrdiff_t)((int64_t)x.tap_pitch * pixel_bytes);
	worker->patch.position_row = y.output_pitch * row_bytes;
	worker->patch.position_column = (int64_t)x.output_pitch * pixel_bytes;
	set_offsets(&worker->patch, 0, 0, tile->extent);
}

struct int_taps patch_select(const struct tiling *tiling, const struct sim_worker *worker,
			     const struct tile *tile, const struct box *taps,
			     const struct box *part, const uint8_t *weights)
{
	const struct odpu_weights *layout = &tiling->op->insn.weights;
	const struct patch *patch = &worker->patch;

	if (weights)
		weights += part->first[BOX_Y] * layout->row_stride +
			   part->first[BOX_X] * layout->column_stride;
	return (struct int_taps){
		.input = patch->data + (part->first[BOX_Y] - taps->first[BOX_Y]) * patch->tap_row +
			 (part->first[BOX_X] - taps->first[BOX_X]) * patch->tap_column,
		.offsets = patch->offsets,
		.slots = patch->slots,
		.positions = tile->extent.rows * tile->extent.columns,
		.channels = tile->extent.channels,
		.rows = part->count[BOX_Y],
		.columns = part->count[BOX_X],
		.input_row = patch->tap_row,
		.input_column = patch->tap_column,
		.input_plane = patch->plane,
		.weights = weights,
		.weight_row = layout->row_stride,
		.weight_column = layout->column_stride,
	};
}
