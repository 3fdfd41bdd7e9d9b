// SPDX-License-Identifier: MIT
/* The integer kernels against plain loops and odpu_numerics.h, with operands at a page's edge. */
#include "libaccel/kernels/integer/integer.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "tests/kernels/harness.h"

#define POSITIONS (INT_POSITIONS + INT_SPARE_POSITIONS)

static const struct int_kernels *kernels(const struct trial *trial)
{
	return int_kernels_select(trial->level);
}

/* Sometimes only extremes, at which a saturating instruction would show. */
static uint8_t *random_bytes(struct trial *trial, size_t count)
{
	static const uint8_t extremes[] = { 0, 0x7f, 0x80, 0xff };
	uint8_t *bytes = guarded(trial, count);
	bool extreme = !pick(trial, 0, 3);

	for (size_t i = 0; i < count; i++) {
		long bits = nrand48(trial->random);

		bytes[i] = extreme ? extremes[bits % 4] : (uint8_t)bits;
	}
	return bytes;
}

static int read_short(const uint8_t *bytes)
{
	return (int16_t)(bytes[0] | bytes[1] << 8);
}

static struct int_extent random_extent(struct trial *trial)
{
	return (struct int_extent){ pick(trial, 1, 2), pick(trial, 1, 9),
				    pick(trial, 1, INT_GROUP) };
}

static int element_bytes(const struct int_view *view)
{
	return view->type == ODPU_U8	? 1
	       : view->type == ODPU_S16 ? 2
	       : view->type == ODPU_SUM ? 8
					: 4;
}

static struct int_view random_view(struct trial *trial, struct int_extent extent, int type,
				   bool broadcast)
{
	struct int_view view = { .type = type, .broadcast = broadcast };

	view.zero_point = type == ODPU_U8 ? pick(trial, 0, UINT8_MAX) : 0;
	view.column_stride = (broadcast ? 1 : extent.channels) * element_bytes(&view);
	view.row_stride = extent.columns * view.column_stride;
	view.data = random_bytes(trial, extent.rows * view.row_stride);
	return view;
}

static struct int_view random_operand(struct trial *trial, struct int_extent extent)
{
	int type = pick(trial, 0, 2) ? ODPU_U8 : ODPU_S16;

	return random_view(trial, extent, type, !pick(trial, 0, 5));
}

static const uint8_t *element_at(const struct int_view *view, int position, int channel)
{
	return view->data + position * view->column_stride +
	       (view->broadcast ? 0 : channel * element_bytes(view));
}

static int value_at(const struct int_view *view, int position, int channel)
{
	const uint8_t *at = element_at(view, position, channel);

	return view->type == ODPU_U8 ? *at - view->zero_point : read_short(at);
}

static void expect_equal(struct trial *trial, int64_t expected, int64_t actual)
{
	expect_same(trial, &expected, &actual, sizeof(actual));
}

/* Packs a row of pixels, over which there are rows x columns taps at each position. */
static struct int_taps random_taps(struct trial *trial, struct int_view *in, int depth, int pitch,
				   int_pack_fn *pack)
{
	struct int_taps taps = { .input_row = 2 * pitch, .input_column = pitch };
	int32_t *offsets = guarded(trial, POSITIONS * sizeof(*offsets));
	uint8_t *patch;
	int pixels;

	taps.positions = pick(trial, 1, 13);
	taps.rows = pick(trial, 1, 2);
	taps.columns = pick(trial, 1, 3);
	pixels = taps.positions + 2 * (taps.rows - 1) + taps.columns - 1;
	*in = random_view(trial, (struct int_extent){ 1, pixels, depth }, in->type, false);
	patch = random_bytes(trial, pixels * pitch + INT_VECTOR_BYTES);
	if (pack)
		pack(patch, pitch, in, pixels, depth);
	for (int p = 0; p < taps.positions; p++)
		offsets[p] = p * pitch;
	taps.input = patch;
	taps.offsets = offsets;
	return taps;
}

static int64_t expected_product(const struct int_taps *taps, const struct int_view *in, int depth,
				int position, int channel)
{
	int64_t sum = taps->resume ? taps->slots[position] : taps->initial[channel];

	for (int tap = 0; tap < taps->rows * taps->columns; tap++) {
		const uint8_t *weights = taps->weights + channel / 16 * taps->weight_block +
					 tap * taps->weight_column;
		int pixel = position + tap / taps->columns * 2 + tap % taps->columns;

		for (int k = 0; k < depth; k++) {
			int i = k / 4 * 64 + channel % 16 * 4 + k % 4;
			int weight = taps->part == INT_PART_WHOLE  ? (int8_t)weights[i]
				     : taps->part == INT_PART_LOW  ? weights[2 * i]
				     : taps->part == INT_PART_BOTH ? read_short(weights + 2 * i)
								   : (int8_t)weights[2 * i + 1];

			sum += value_at(in, pixel, k) * weight;
		}
	}
	return sum;
}

static void test_igemm(struct trial *trial)
{
	const struct int_kernels *level = kernels(trial);
	const bool bytes = level->igemm_u8 && pick(trial, 0, 1);
	/* A few are deep enough for several panels. */
	const int depth = pick(trial, 1, pick(trial, 0, 7) ? 40 : 400);
	const int quads = (int)ceil_div(depth, ODPU_BLOCK_DEPTH);
	struct int_view in = { .type = bytes || depth > 40 ? ODPU_U8
							   : pick(trial, ODPU_U8, ODPU_S16) };
	struct int_taps taps = random_taps(trial, &in, depth, quads * (bytes ? 4 : 8),
					   bytes ? level->pack_u8 : level->pack_s16);
	struct int_sums *sums = guarded(trial, sizeof(*sums));
	uint8_t *slots = guarded(trial, taps.positions + INT_SPARE_POSITIONS);
	int32_t initial[INT_GROUP];

	for (int channel = 0; channel < INT_GROUP; channel++) {
		initial[channel] = pick(trial, -1000, 1000);
		for (int slot = 0; slot < POSITIONS; slot++)
			sums->low[slot][channel] = slot;
	}
	for (int p = 0; p < taps.positions; p++)
		slots[p] = (uint8_t)(3 * p + pick(trial, 1, 3));
	taps.slots = slots;
	taps.resume = pick(trial, 0, 1);
	taps.initial = initial;
	taps.channels = pick(trial, 1, INT_GROUP);
	taps.quads = quads;
	taps.part = bytes ? INT_PART_WHOLE
			  : pick(trial, INT_PART_WHOLE,
				 in.type == ODPU_U8 && depth <= 40 ? INT_PART_BOTH : INT_PART_HIGH);
	taps.weight_column = quads * (taps.part == INT_PART_WHOLE ? 64 : 128);
	taps.weight_row = taps.columns * taps.weight_column;
	taps.weight_block = taps.rows * taps.weight_row;
	taps.weights = random_bytes(trial, ceil_div(taps.channels, 16) * taps.weight_block);
	(bytes ? level->igemm_u8 : level->igemm_s16)(&taps, sums->low);
	if (bytes)
		in.zero_point = 0;
	for (int p = 0; p < taps.positions; p++) {
		for (int c = 0; c < taps.channels; c++)
			expect_equal(trial, expected_product(&taps, &in, depth, p, c),
				     sums->low[slots[p]][c]);
	}
}

/* Bytes of about one value, for which a bound by norms is tight; or anything up to that. */
static void fill_around(struct trial *trial, uint8_t *bytes, size_t count, int value, int least,
			int most)
{
	const int spread = pick(trial, 0, 2) ? pick(trial, 0, 2) : pick(trial, 0, 40);
	const int outliers = pick(trial, 0, 1) * 30;

	for (size_t i = 0; i < count; i++) {
		bytes[i] = (uint8_t)clamp64(value + pick(trial, -spread, spread), least, most);
		if (outliers && !pick(trial, 0, outliers))
			bytes[i] = (uint8_t)(pick(trial, 0, 1) ? least : most);
	}
}

/* Eight products come to about where 16 bits stop holding them. */
static void test_bundles(struct trial *trial)
{
	const struct int_kernels *level = kernels(trial);
	const int depth = pick(trial, 1, 70), size = pick(trial, 16, 128);
	struct int_view in = { .type = ODPU_U8 };
	struct int_sums *sums = guarded(trial, sizeof(*sums));
	uint8_t slots[POSITIONS], *weights;
	struct int_taps taps;
	int pixels, input = 4096 * pick(trial, 90, 105) / 100 / size;

	if (!level->igemm_bundles) {
		expect_equal(trial, true, trial->level != SIMD_AVX2);
		return;
	}
	taps = random_taps(trial, &in, depth, INT_BUNDLE_BYTES, NULL);
	pixels = (int)(in.row_stride / depth);
	taps.input_plane = pixels * INT_BUNDLE_BYTES;
	taps.input = guarded(trial, ceil_div(depth, INT_BUNDLE_DEPTH) * taps.input_plane);
	taps.zero_point = in.zero_point *= pick(trial, 0, 1);
	input = in.zero_point > input && pick(trial, 0, 1) ? -input : input;
	fill_around(trial, in.data, in.row_stride, in.zero_point + input, 0, UINT8_MAX);
	level->pack_bundles((uint8_t *)taps.input, taps.input_plane, &in, pixels, depth);
	for (int p = 0; p < POSITIONS; p++) {
		slots[p] = (uint8_t)((p ? slots[p - 1] : 0) + 1 + !pick(trial, 0, 3));
		for (int channel = 0; channel < INT_GROUP; channel++)
			sums->low[p][channel] = p;
	}
	taps.slots = slots;
	taps.resume = pick(trial, 0, 1);
	taps.initial = guarded(trial, INT_GROUP * sizeof(*taps.initial));
	taps.channels = pick(trial, 1, INT_GROUP);
	taps.quads = (int)ceil_div(depth, ODPU_BLOCK_DEPTH);
	taps.weight_column = taps.quads * 64;
	taps.weight_row = taps.columns * taps.weight_column;
	taps.weight_block = taps.rows * taps.weight_row;
	taps.weights = weights = guarded(trial, ceil_div(taps.channels, 16) * taps.weight_block);
	fill_around(trial, weights, ceil_div(taps.channels, 16) * taps.weight_block,
		    pick(trial, 0, 1) ? size : -size, INT8_MIN, INT8_MAX);
	level->igemm_bundles(&taps, sums->low);
	for (int p = 0; p < taps.positions; p++) {
		for (int c = 0; c < taps.channels; c++)
			expect_equal(trial, expected_product(&taps, &in, depth, p, c),
				     sums->low[slots[p]][c]);
	}
}

static int64_t fold_one(enum odpu_fold fold, int64_t sum, int64_t value)
{
	if (fold == ODPU_FOLD_MAX)
		return max64(sum, value);
	return sum + (fold == ODPU_FOLD_SQUARES ? value * value : value);
}

static int64_t expected_window(const struct int_taps *taps, const struct int_view *in, int position,
			       int channel)
{
	int64_t sum = taps->fold == ODPU_FOLD_MAX && !taps->resume ? INT16_MIN : 0;

	for (int tap = 0; tap < taps->rows * taps->columns; tap++) {
		const uint8_t *weights = taps->weights + tap * taps->weight_column;
		int value = value_at(in, position + tap / taps->columns * 2 + tap % taps->columns,
				     channel);

		if (taps->fold == ODPU_FOLD_WEIGHTED)
			value *= taps->wide_weights ? read_short(weights + 2 * channel)
						    : (int8_t)weights[channel];
		sum = fold_one(taps->fold, sum, value);
	}
	return sum;
}

static void test_window(struct trial *trial)
{
	const int channels = pick(trial, 1, INT_GROUP), fold = pick(trial, 0, ODPU_FOLD_WEIGHTED);
	struct int_view in = { .type = fold == ODPU_FOLD_SQUARES ? ODPU_U8 : pick(trial, 0, 1) };
	struct int_taps taps =
		random_taps(trial, &in, channels, 2 * INT_GROUP, kernels(trial)->pack_s16);
	struct int_sums *sums = guarded(trial, sizeof(*sums));

	taps.channels = channels;
	taps.fold = fold;
	taps.resume = pick(trial, 0, 1);
	taps.wide_weights = in.type == ODPU_U8 && pick(trial, 0, 1);
	taps.weight_column = channels << taps.wide_weights;
	taps.weight_row = taps.columns * taps.weight_column;
	taps.weights = random_bytes(trial, taps.rows * taps.weight_row);
	kernels(trial)->window_s16(&taps, sums->low);
	for (int p = 0; p < taps.positions; p++) {
		for (int c = 0; c < channels; c++)
			expect_equal(trial, expected_window(&taps, &in, p, c), sums->low[p][c]);
	}
}

static struct odpu_axis random_axis(struct trial *trial)
{
	return (struct odpu_axis){ pick(trial, 1, 9), pick(trial, 1, 5), pick(trial, 1, 3),
				   pick(trial, 1, 2), pick(trial, -4, 1) };
}

static int64_t expected_depthwise(const struct int_depthwise *layer, int row, int column,
				  int channel)
{
	int64_t sum = 0;

	for (int tap = 0; tap < layer->y.taps * layer->x.taps; tap++) {
		const uint8_t *weights = layer->weights + tap * layer->weight_column;
		int y = layer->y.origin + row * layer->y.stride +
			tap / layer->x.taps * layer->y.dilation;
		int x = layer->x.origin + column * layer->x.stride +
			tap % layer->x.taps * layer->x.dilation;

		if (y >= 0 && y < layer->y.size && x >= 0 && x < layer->x.size)
			sum += value_at(&layer->in, y * layer->x.size + x, channel) *
			       (layer->wide_weights ? read_short(weights + 2 * channel)
						    : (int8_t)weights[channel]);
	}
	return sum;
}

static void test_depthwise(struct trial *trial)
{
	struct int_extent extent = random_extent(trial);
	struct int_depthwise layer = { .row = pick(trial, 0, 1) };
	struct int_sums *sums = guarded(trial, sizeof(*sums));

	if (!kernels(trial)->depthwise) {
		expect_equal(trial, true, trial->level == SIMD_SCALAR || trial->level == SIMD_NEON);
		return;
	}
	extent.rows = pick(trial, 1, 10);
	layer.column = pick(trial, 0, 1);
	layer.y = random_axis(trial);
	layer.x = random_axis(trial);
	layer.in = random_view(trial,
			       (struct int_extent){ layer.y.size, layer.x.size, extent.channels },
			       pick(trial, ODPU_U8, ODPU_S16), false);
	layer.wide_weights = layer.in.type == ODPU_U8 && pick(trial, 0, 1);
	layer.weight_column = extent.channels << layer.wide_weights;
	layer.weight_row = layer.x.taps * layer.weight_column;
	layer.weights = random_bytes(trial, layer.y.taps * layer.weight_row);
	kernels(trial)->depthwise(
		extent, &layer,
		guarded(trial, (size_t)int_depthwise_bytes(&layer.y, &layer.x, extent.rows,
							   extent.columns)),
		sums->low);
	for (int p = 0; p < extent.rows * extent.columns; p++) {
		for (int c = 0; c < extent.channels; c++)
			expect_equal(trial,
				     expected_depthwise(&layer, layer.row + p / extent.columns,
							layer.column + p % extent.columns, c),
				     sums->low[p][c]);
	}
}

static int64_t expected_winograd(const struct int_winograd *layer, int row, int column, int channel)
{
	const uint8_t *weights =
		layer->weights + channel / 16 * layer->weight_block + channel % 16 * 4;
	int64_t sum = 0;

	for (int tap = 0; tap < 9; tap++, weights += layer->weight_column) {
		int y = layer->y.origin + row + tap / 3 * layer->y.dilation;
		int x = layer->x.origin + column + tap % 3 * layer->x.dilation;

		if (y < 0 || y >= layer->y.size || x < 0 || x >= layer->x.size)
			continue;
		for (int k = 0; k < layer->depth; k++)
			sum += value_at(&layer->in, y * layer->x.size + x, k) *
			       (int8_t)weights[k / 4 * 64 + k % 4];
	}
	return sum;
}

static void test_winograd(struct trial *trial)
{
	const struct int_kernels *level = kernels(trial);
	struct int_winograd layer = { .depth = pick(trial, 1, trial->index % 4 ? 40 : 200) };
	struct int_extent extent = random_extent(trial);
	struct int_winograd_scratch *scratch = guarded(trial, sizeof(*scratch));
	uint8_t *blank = guarded(trial, layer.depth), *weights;
	size_t weight_bytes;

	if (!level->winograd_sums) {
		expect_equal(trial, true, trial->level == SIMD_SCALAR || trial->level == SIMD_NEON);
		return;
	}
	extent.rows = pick(trial, 1, 10);
	layer.row = pick(trial, 0, 1);
	layer.column = pick(trial, 0, 1);
	layer.y = random_axis(trial);
	layer.x = random_axis(trial);
	layer.in =
		random_view(trial, (struct int_extent){ layer.y.size, layer.x.size, layer.depth },
			    ODPU_U8, false);
	layer.weight_column = ceil_div(layer.depth, ODPU_BLOCK_DEPTH) * 64;
	layer.weight_row = 3 * layer.weight_column;
	layer.weight_block = 3 * layer.weight_row;
	weight_bytes = ceil_div(extent.channels, 16) * layer.weight_block;
	layer.weights = weights = random_bytes(trial, weight_bytes);
	/* The largest sums that there are, of either sign. */
	if (trial->index % 8 == 0) {
		layer.in.zero_point = pick(trial, 0, 1) * UINT8_MAX;
		memset(layer.in.data, ~layer.in.zero_point, layer.y.size * layer.in.row_stride);
		memset(weights, INT8_MIN, weight_bytes);
	}
	layer.blank = memset(blank, layer.in.zero_point, layer.depth);
	level->winograd_inputs(extent, &layer, scratch);
	level->winograd_sums(extent, &layer, scratch);
	for (int p = 0; p < extent.rows * extent.columns; p++) {
		const int row = p / extent.columns, column = p % extent.columns;
		const int32_t *sums =
			scratch->sums[row * int_winograd_pitch(extent.columns, layer.x.dilation) +
				      column];

		for (int c = 0; c < extent.channels; c++)
			expect_equal(trial,
				     expected_winograd(&layer, layer.row + row,
						       layer.column + column, c),
				     sums[c]);
	}
}

static void test_total(struct trial *trial)
{
	const struct int_extent extent =
		trial->index % 50 ? random_extent(trial)
				  : (struct int_extent){ 2, INT_TOTAL_POSITIONS / 2, 3 };
	const struct int_view in =
		random_view(trial, extent, pick(trial, ODPU_U8, ODPU_S16), false);
	const enum odpu_fold fold = pick(trial, ODPU_FOLD_SUM, ODPU_FOLD_SQUARES);
	int32_t(*terms)[INT_PITCH] = guarded(trial, 2 * sizeof(*terms));

	kernels(trial)->total(extent, &in, fold == ODPU_FOLD_SQUARES, terms);
	for (int c = 0; c < extent.channels; c++) {
		int64_t sum = 0;

		for (int p = 0; p < extent.rows * extent.columns; p++)
			sum = fold_one(fold, sum, value_at(&in, p, c));
		expect_equal(trial, sum, terms[0][c] + terms[1][c] * (int64_t)65536);
	}
}

static void test_map(struct trial *trial)
{
	const struct int_extent extent = random_extent(trial);
	const struct int_view in = random_operand(trial, extent);
	const struct int_view other = random_operand(trial, extent);
	const enum odpu_map map = pick(trial, ODPU_MAP_COPY, ODPU_MAP_MIN);
	struct int_sums *sums = guarded(trial, sizeof(*sums));

	kernels(trial)->map(extent, map, &in, &other, sums);
	for (int p = 0; p < extent.rows * extent.columns; p++) {
		for (int c = 0; c < extent.channels; c++) {
			int64_t a = value_at(&in, p, c), b = value_at(&other, p, c);
			const int64_t results[] = { a, a * b, max64(a, b), min64(a, b) };

			expect_equal(trial, results[map], sums->low[p][c]);
		}
	}
}

static void test_reduce(struct trial *trial)
{
	const int depth = trial->index % 50 ? pick(trial, 1, 100) : UINT16_MAX;
	const enum odpu_fold fold = pick(trial, ODPU_FOLD_SUM, ODPU_FOLD_MAX);
	const struct int_view in =
		random_view(trial, (struct int_extent){ 1, 1, depth }, pick(trial, 0, 1), false);
	struct int_sums *sums = guarded(trial, sizeof(*sums));
	int64_t sum = fold == ODPU_FOLD_MAX ? INT16_MIN : 0;

	for (int c = 0; c < depth; c++)
		sum = fold_one(fold, sum, value_at(&in, 0, c));
	kernels(trial)->reduce((struct int_extent){ 1, 1, 1 }, &in, depth, fold, sums);
	expect_equal(trial, sum, sums->high[0][0] * (int64_t)65536 + sums->low[0][0]);
}

static void test_sums(struct trial *trial)
{
	const struct int_extent extent = random_extent(trial);
	const int count = extent.rows * extent.columns * extent.channels;
	const enum int_load how = pick(trial, INT_LOAD_SET, INT_LOAD_MAX);
	struct int_sums *sums = guarded(trial, sizeof(*sums));
	struct int_view views[3];

	for (int i = 0; i < 3; i++)
		views[i] = random_view(trial, extent, ODPU_SUM, false);
	kernels(trial)->load_sums(extent, &views[0], INT_LOAD_SET, sums);
	kernels(trial)->load_sums(extent, &views[1], how, sums);
	kernels(trial)->store_sums(extent, sums, &views[2]);
	for (int i = 0; i < count; i++) {
		int64_t a = odpu_wrap(((const int64_t *)views[0].data)[i]);
		int64_t b = odpu_wrap(((const int64_t *)views[1].data)[i]);
		const int64_t results[] = { b, odpu_wrap(a + b), max64((int16_t)a, (int16_t)b) };

		expect_equal(trial, results[how], ((const int64_t *)views[2].data)[i]);
	}
}

/* Round multipliers make ties. */
static int16_t random_multiplier(struct trial *trial, int least)
{
	int size = pick(trial, least, INT16_MAX) & (pick(trial, 0, 2) ? ~0 : ~0xfff);

	return (int16_t)(pick(trial, 0, 3) ? size : -size);
}

/* From those that the stage has short ways for, to those that only the hardware is made for. */
enum record_kind {
	RECORD_NO_SECOND,
	RECORD_SHORT_SECOND,
	RECORD_USUAL,
	RECORD_REGULAR,
	RECORD_IRREGULAR,
	RECORD_WILD
};

/* For sums of about `bits` bits, unless it is wild. */
static struct odpu_record random_record(struct trial *trial, int bits, enum record_kind kind)
{
	const bool regular = kind <= RECORD_REGULAR, wild = kind == RECORD_WILD;
	int64_t bias = (int64_t)jrand48(trial->random) * 65536 >> (ODPU_SUM_BITS - bits);
	struct odpu_record record = { .bias_low = (uint32_t)bias,
				      .bias_high = (int16_t)(bias >> 32) };

	record.first_multiplier = random_multiplier(trial, regular ? 1 << 14 : 0);
	record.addend_multiplier = random_multiplier(trial, 0);
	record.second_multiplier = random_multiplier(trial, 0);
	record.first_shift = (int8_t)(wild ? pick(trial, -128, 127) : bits - pick(trial, 22, 26));
	record.addend_shift = (int8_t)(wild ? pick(trial, -128, 127) : pick(trial, -18, -6));
	record.second_shift = (int8_t)(regular ? pick(trial, -9, 0) : pick(trial, -26, 3));
	if (kind <= RECORD_USUAL) {
		record.addend_shift = (int8_t)pick(trial, -9, 0);
		record.second_shift = (int8_t)pick(trial, -9, -1);
	}
	if (kind == RECORD_SHORT_SECOND) {
		record.second_shift = (int8_t)pick(trial, -6, 0);
		/* The roundest multiplier that makes no ties, or now and then the next. */
		record.second_multiplier &= ~0xff;
		record.second_multiplier |= (64 << !pick(trial, 0, 99)) >> -record.second_shift;
	}
	if (kind == RECORD_NO_SECOND) {
		record.second_multiplier = ODPU_SCALE_ONE.multiplier;
		record.second_shift = (int8_t)ODPU_SCALE_ONE.shift;
	}
	return record;
}

struct stage_case {
	struct int_extent extent;
	struct odpu_record *records;
	int64_t sums[2 * 9][INT_GROUP];
	struct int_table table;
	struct int_stage stage;
};

static int64_t expected_output(const struct stage_case *test, int position, int channel)
{
	const struct odpu_record *record = &test->records[channel];
	const struct int_stage *stage = &test->stage;
	struct odpu_scale first = { record->first_multiplier, record->first_shift };
	int addend = stage->addend.data ? value_at(&stage->addend, position, channel) : 0;

	if (stage->scales.data) {
		const uint8_t *scale = element_at(&stage->scales, position, channel);

		first.multiplier = (int16_t)read_short(scale);
		first.shift = (int16_t)odpu_saturate(first.shift + read_short(scale + 2), 16);
	}
	return odpu_clamp(odpu_output_stage(test->sums[position][channel], record, first, addend,
					    stage->table ? stage->table->values : NULL) +
				  stage->out.zero_point,
			  stage->min, stage->max);
}

/* Wide sums are built as the device builds them, from narrow terms. */
static void random_sums(struct trial *trial, struct stage_case *test, struct int_sums *sums,
			int bits)
{
	const bool wide = test->stage.rescaled;
	int32_t(*terms)[INT_PITCH] = wide ? guarded(trial, sizeof(sums->low)) : sums->low;

	for (int round = 0; round <= wide; round++) {
		int term_bits = (int)clamp64(bits - 8 * round, 1, 32);

		for (int p = 0; p < test->extent.rows * test->extent.columns; p++) {
			for (int c = 0; c < test->extent.channels; c++) {
				terms[p][c] = (int32_t)jrand48(trial->random) >> (32 - term_bits);
				test->sums[p][c] += (int64_t)terms[p][c] * (1 << 8 * round);
			}
		}
		if (wide)
			kernels(trial)->widen(test->extent, terms, 8 * round, !round, sums);
	}
}

static void random_stage(struct trial *trial, struct stage_case *test)
{
	struct int_stage *stage = &test->stage;
	int16_t *table = guarded(trial, ODPU_TABLE_ENTRIES * sizeof(*table));
	const int gentleness = pick(trial, 1, 2);

	for (int i = 0; i < ODPU_TABLE_ENTRIES; i++)
		table[i] = (int16_t)((int16_t)jrand48(trial->random) / gentleness);
	int_table_unpack((const uint8_t *)table, &test->table);
	stage->table = pick(trial, 0, 2) ? NULL : &test->table;
	if (!pick(trial, 0, 2))
		stage->addend = random_operand(trial, test->extent);
	stage->out = random_view(trial, test->extent, pick(trial, 0, 1), false);
	stage->min = pick(trial, 0, 2) + (stage->out.type == ODPU_U8 ? 0 : INT16_MIN);
	stage->max = pick(trial, -2, 0) + (stage->out.type == ODPU_U8 ? UINT8_MAX : INT16_MAX);
	stage->rescaled = !pick(trial, 0, 2);
	if (pick(trial, 0, 2))
		return;
	stage->scales = random_view(trial, test->extent, ODPU_SCALE, pick(trial, 0, 1));
	for (int i = 0; i < test->extent.rows * stage->scales.row_stride; i += 4) {
		if (pick(trial, 0, 9))
			memcpy(stage->scales.data + i + 2, &(int16_t){ pick(trial, -2, 2) }, 2);
	}
}

static void test_output(struct trial *trial)
{
	struct stage_case test = { .extent = random_extent(trial) };
	struct int_records *unpacked = guarded(trial, sizeof(*unpacked));
	struct int_sums *sums = guarded(trial, sizeof(*sums));
	const enum record_kind kind = pick(trial, RECORD_NO_SECOND, RECORD_WILD);
	int bits;

	random_stage(trial, &test);
	bits = pick(trial, 2, test.stage.rescaled || !test.stage.scales.data ? ODPU_SUM_BITS : 29);
	random_sums(trial, &test, sums, test.stage.rescaled ? bits : (int)min64(bits, 30));
	test.records = guarded(trial, test.extent.channels * sizeof(*test.records));
	for (int c = 0; c < test.extent.channels; c++)
		test.records[c] = random_record(trial, bits, kind);
	kernels(trial)->unpack_records((const uint8_t *)test.records, sizeof(*test.records),
				       test.extent.channels, unpacked);
	test.stage.records = unpacked;
	if (test.stage.rescaled)
		kernels(trial)->rescale_wide(test.extent, unpacked,
					     test.stage.scales.data ? &test.stage.scales : NULL,
					     sums);
	kernels(trial)->output(test.extent, &test.stage, sums);
	for (int p = 0; p < test.extent.rows * test.extent.columns; p++) {
		for (int c = 0; c < test.extent.channels; c++)
			expect_equal(trial, expected_output(&test, p, c),
				     value_at(&test.stage.out, p, c) + test.stage.out.zero_point);
	}
}

const struct kernel_test integer_tests[] = {
	{ "integer igemm", test_igemm, 100 },
	{ "integer bundles", test_bundles, 400 },
	{ "integer window", test_window, 100 },
	{ "integer depthwise", test_depthwise, 100 },
	{ "integer winograd", test_winograd, 60 },
	{ "integer total", test_total, 100 },
	{ "integer map", test_map, 100 },
	{ "integer reduce", test_reduce, 100 },
	{ "integer sums", test_sums, 50 },
	{ "integer output", test_output, 400 },
	{ NULL, NULL, 0 },
};
