// SPDX-License-Identifier: MIT
/*
 * A convolution takes one pass for each patch that its taps need. The products are summed in 32
 * bits, and whenever more might not fit, these terms are added to wide sums. With uint8 inputs that
 * is hardly ever.
 */
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/device/sim/patch.h"

#define QUAD_BYTES (ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH)
/* From this depth on, a tap is worth a pass of its own, which can leave out the padding. */
#define DEEP_TAP 128

/* How a patch holds the inputs. */
enum form {
	FORM_SHORTS,
	FORM_BYTES, /* zero point and all */
	FORM_BUNDLES
};

struct conv {
	struct tiling tiling;
	struct box taps; /* with the depth in whole quads */
	enum form form;
	int_pack_fn *pack;
	int_taps_fn *igemm;
	bool bytewise; /* int16 weights are taken a byte at a time, as int16 inputs need */
	bool skips_padding;
	int pass_elements;  /* that one patch serves */
	int batch_elements; /* whose terms fit */
};

/* The sums of a tile in the making. */
struct tally {
	int32_t (*terms[2])[INT_PITCH]; /* for the weights' low and high bytes */
	int elements;			/* in those */
	bool wide;
	uintptr_t ahead; /* the next group's weights, from the first that has not been fetched */
};

static int packed_bytes(const struct conv *conv, int depth)
{
	if (conv->form == FORM_BUNDLES)
		return (int)ceil_div(depth, INT_BUNDLE_DEPTH) * INT_BUNDLE_BYTES;
	return conv->form == FORM_BYTES ? depth : 2 * depth;
}

static const uint8_t *tile_weights(const struct conv *conv, const struct tile *tile)
{
	return sim_place(conv->tiling.op, PLACE_WEIGHTS, tile->item) +
	       tile->channel / ODPU_BLOCK_CHANNELS * conv->tiling.op->insn.weights.block_stride;
}

static struct int_taps select_batch(const struct conv *conv, const struct sim_worker *worker,
				    const struct tile *tile, const struct box *pass,
				    const struct box *batch)
{
	const struct odpu_weights *layout = &conv->tiling.op->insn.weights;
	const int quad_bytes = QUAD_BYTES << layout->wide;
	struct int_taps taps = patch_select(
		&conv->tiling, worker, tile, pass, batch,
		tile_weights(conv, tile) + batch->first[BOX_DEPTH] / ODPU_BLOCK_DEPTH * quad_bytes);

	taps.input += packed_bytes(conv, batch->first[BOX_DEPTH] - pass->first[BOX_DEPTH]);
	taps.weight_block = layout->block_stride;
	taps.quads = batch->count[BOX_DEPTH] / ODPU_BLOCK_DEPTH;
	taps.initial = worker->initial[tile->group];
	taps.zero_point = conv->tiling.op->insn.in.zero_point;
	/* A kernel row that is one run on both sides, as in a first layer, is one long tap. */
	if (conv->form != FORM_BUNDLES &&
	    taps.input_column == packed_bytes(conv, batch->count[BOX_DEPTH]) &&
	    taps.weight_column == taps.quads * quad_bytes) {
		taps.quads *= taps.columns;
		taps.columns = 1;
	}
	return taps;
}

/* The byte kernel multiplies zero points too, so its sums start at minus those of a blank input. */
static void prepare(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile)
{
	static const int32_t offsets[1 + INT_SPARE_POSITIONS];
	static const uint8_t slots[1 + INT_SPARE_POSITIONS];
	const struct conv *conv = (const struct conv *)tiling;
	const struct odpu_insn *insn = &tiling->op->insn;
	int32_t *initial = worker->initial[tile->group];
	struct int_taps taps;

	if (!tile->group)
		patch_set_blank(worker, conv->form == FORM_SHORTS ? ODPU_S16 : ODPU_U8,
				(int)min64(insn->depth, SIM_PASS_ELEMENTS),
				conv->form == FORM_SHORTS ? 0 : insn->in.zero_point);
	memset(initial, 0, sizeof(worker->initial[0]));
	if (conv->form != FORM_BYTES || !insn->in.zero_point)
		return;
	taps = (struct int_taps){
		.input = worker->blank,
		.offsets = offsets,
		.slots = slots,
		.positions = 1,
		.channels = tile->extent.channels,
		.rows = insn->y.taps,
		.columns = insn->x.taps,
		.weights = tile_weights(conv, tile),
		.weight_row = insn->weights.row_stride,
		.weight_column = insn->weights.column_stride,
		.weight_block = insn->weights.block_stride,
		.quads = conv->taps.count[BOX_DEPTH] / ODPU_BLOCK_DEPTH,
		.initial = initial,
		.ahead = (uintptr_t)initial,
	};
	conv->igemm(&taps, worker->terms[0]);
	for (int channel = 0; channel < tile->extent.channels; channel++)
		initial[channel] = -worker->terms[0][0][channel];
}

/* The weights that pad a quad may be anything, so their inputs must be packed as zeroes. */
static bool needs_packing(const struct conv *conv)
{
	const struct odpu_insn *insn = &conv->tiling.op->insn;

	return insn->depth % ODPU_BLOCK_DEPTH ||
	       (conv->form != FORM_BYTES && insn->in.type == ODPU_U8);
}

static void make_patch(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
		       const struct box *pass)
{
	const int depth = pass->count[BOX_DEPTH];
	const int left = conv->tiling.op->insn.depth - pass->first[BOX_DEPTH];

	if (needs_packing(conv) || !patch_in_place(&conv->tiling, worker, tile, pass))
		patch_pack(&conv->tiling, worker, tile, pass, (int)min64(depth, left),
			   packed_bytes(conv, depth), conv->pack);
}

static void widen_terms(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
			struct tally *tally)
{
	for (int high = 0; high <= conv->bytewise; high++) {
		conv->tiling.sim->kernels->widen(tile->extent, tally->terms[high], 8 * high,
						 !tally->wide, &worker->sums);
		tally->wide = true;
	}
	tally->elements = 0;
}

static int tile_positions(const struct tile *tile)
{
	return tile->extent.rows * tile->extent.columns;
}

/* For `part`, which is all of the tile or some of its positions. The patch has the taps `held`. */
static void add_pass(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
		     const struct tile *part, const struct box *held, const struct box *pass,
		     struct tally *tally)
{
	const bool wide = conv->tiling.op->insn.weights.wide;
	const bool partial = tile_positions(part) < tile_positions(tile);
	struct box batch = box_first_part(pass, conv->batch_elements);

	do {
		struct int_taps taps = select_batch(conv, worker, part, held, &batch);

		if (tally->elements + box_elements(&batch) > conv->batch_elements)
			widen_terms(conv, worker, tile, tally);
		taps.resume = tally->elements || partial;
		taps.ahead_bytes = (int)box_elements(&batch) * INT_GROUP
				   << (wide && !conv->bytewise);
		for (int high = 0; high <= conv->bytewise;
		     high++, tally->ahead += taps.ahead_bytes) {
			taps.ahead = tally->ahead;
			if (!tally->elements && partial)
				memset(tally->terms[high], 0,
				       tile_positions(tile) * sizeof(*tally->terms[high]));
			if (conv->bytewise)
				taps.part = high ? INT_PART_HIGH : INT_PART_LOW;
			else
				taps.part = wide ? INT_PART_BOTH : INT_PART_WHOLE;
			conv->igemm(&taps, tally->terms[high]);
		}
		tally->elements += (int)box_elements(&batch);
	} while (box_next_part(pass, conv->batch_elements, &batch));
}

static int tap_elements(const struct conv *conv)
{
	return (int)min64(conv->taps.count[BOX_DEPTH], SIM_PASS_ELEMENTS);
}

static void add_passes(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
		       struct tally *tally)
{
	const struct odpu_insn *insn = &conv->tiling.op->insn;
	const bool by_taps = conv->skips_padding && !patch_is_inside(insn, tile, &conv->taps);
	const int limit = by_taps ? tap_elements(conv) : conv->pass_elements;
	/* One patch then serves every pass, and every group of the slab. */
	const bool shares_patch =
		box_elements(&conv->taps) <= (needs_packing(conv) ? conv->pass_elements : limit);
	struct box pass = box_first_part(&conv->taps, limit);

	tally->ahead =
		(uintptr_t)tile_weights(conv, tile) +
		ceil_div(tile->extent.channels, ODPU_BLOCK_CHANNELS) * insn->weights.block_stride;
	if (shares_patch && !tile->group)
		make_patch(conv, worker, tile, &conv->taps);
	do {
		const struct tile part = by_taps ? patch_clip(insn, *tile, &pass) : *tile;

		if (!tile_positions(&part))
			continue;
		if (!shares_patch)
			make_patch(conv, worker, &part, &pass);
		else if (by_taps)
			patch_narrow(&worker->patch, tile, &part);
		if (by_taps || !tile->group)
			patch_set_slots(&worker->patch, tile, &part);
		add_pass(conv, worker, tile, &part, shares_patch ? &conv->taps : &pass, &pass,
			 tally);
	} while (box_next_part(&conv->taps, limit, &pass) && !sim_stopping(conv->tiling.sim));
}

static bool accumulate(const struct tiling *tiling, struct sim_worker *worker,
		       const struct tile *tile)
{
	const struct conv *conv = (const struct conv *)tiling;
	const bool narrow = tiling->largest_sum;
	struct tally tally = { .terms = { narrow ? worker->sums.low : worker->terms[0],
					  worker->terms[1] } };

	if (box_elements(&conv->taps))
		add_passes(conv, worker, tile, &tally);
	if (!tally.elements)
		memset(worker->sums.low, 0, sizeof(worker->sums.low));
	else if (!narrow)
		widen_terms(conv, worker, tile, &tally);
	return tally.wide;
}

static bool multiplies_bytes(const struct conv *conv)
{
	const struct odpu_insn *insn = &conv->tiling.op->insn;

	return conv->tiling.largest_sum && insn->in.type == ODPU_U8 && !insn->weights.wide &&
	       insn->depth <= SIM_PASS_ELEMENTS;
}

static double axis_products(const struct conv *conv, const struct odpu_axis *axis, int outputs)
{
	double products = 0;

	for (int tap = 0; tap < axis->taps; tap++)
		products += conv->skips_padding
				    ? patch_clip_outputs(axis, tap, &(int){ 0 }, outputs)
				    : outputs;
	return products;
}

/* In the units of sim_winograd(). */
static double direct_cost(const struct conv *conv)
{
	static const double costs[] = {
		[FORM_SHORTS] = 1, [FORM_BYTES] = 0.4, [FORM_BUNDLES] = 0.62
	};
	const struct odpu_insn *insn = &conv->tiling.op->insn;

	return costs[conv->form] * axis_products(conv, &insn->y, insn->rows) *
	       axis_products(conv, &insn->x, insn->columns);
}

static void choose_form(struct conv *conv)
{
	const struct int_kernels *kernels = conv->tiling.sim->kernels;
	const struct sim_op *op = conv->tiling.op;
	const struct odpu_insn *insn = &op->insn;
	const struct int_view in = tile_view(op, PLACE_IN, &(struct tile){ 0 });

	conv->pack = kernels->pack_s16;
	conv->igemm = kernels->igemm_s16;
	if (!multiplies_bytes(conv))
		return;
	if (kernels->igemm_u8) {
		conv->form = FORM_BYTES;
		conv->pack = kernels->pack_u8;
		conv->igemm = kernels->igemm_u8;
	} else if (kernels->igemm_bundles &&
		   kernels->suits_bundles(
			   (struct int_extent){ insn->y.size, insn->x.size, insn->depth }, &in,
			   sim_place(op, PLACE_WEIGHTS, 0), insn->weights.block_stride,
			   (int)ceil_div(insn->channels, ODPU_BLOCK_CHANNELS))) {
		conv->form = FORM_BUNDLES;
		conv->pack = kernels->pack_bundles;
		conv->igemm = kernels->igemm_bundles;
	}
}

static bool shape_tiles(struct conv *conv, int pass_elements)
{
	const struct box pass = box_first_part(&conv->taps, pass_elements);

	conv->pass_elements = pass_elements;
	return patch_shape_tiles(&conv->tiling, &pass, packed_bytes(conv, pass.count[BOX_DEPTH]));
}

void sim_conv(struct sim *sim, const struct sim_op *op)
{
	const struct odpu_insn *insn = &op->insn;
	struct conv conv = {
		.tiling = { .sim = sim, .op = op, .prepare = prepare, .accumulate = accumulate },
		.taps = patch_taps(insn, (int)round_up(insn->depth, ODPU_BLOCK_DEPTH)),
		.bytewise = insn->weights.wide && insn->in.type == ODPU_S16,
	};
	const int64_t elements = box_elements(&conv.taps);
	const int product = operand_limit(&insn->in) * (conv.bytewise	     ? UINT8_MAX
							: insn->weights.wide ? -INT16_MIN
									     : -INT8_MIN);

	conv.batch_elements =
		(int)(INT_LARGEST_TERM / product / ODPU_BLOCK_DEPTH * ODPU_BLOCK_DEPTH);
	if (elements <= conv.batch_elements && !conv.bytewise)
		conv.tiling.largest_sum = elements * product;
	choose_form(&conv);
	conv.skips_padding =
		insn->depth >= DEEP_TAP && !(conv.form == FORM_BYTES && insn->in.zero_point);
	conv.tiling.cycles = (double)elements / (conv.form == FORM_BYTES ? 96 : 24);
	if (multiplies_bytes(&conv) && sim_winograd(&conv.tiling, direct_cost(&conv)))
		return;
	/* Small tiles would fetch the weights too often. */
	if (!shape_tiles(&conv, SIM_PASS_ELEMENTS) && insn->depth >= DEEP_TAP)
		shape_tiles(&conv, tap_elements(&conv));
	tiling_run(&conv.tiling);
}
