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

struct conv {
	struct tiling tiling;
	struct box taps; /* with the depth in whole quads */
	bool bytes;	 /* the patch is uint8, zero point and all; otherwise it is int16 */
	bool bytewise;	 /* int16 weights are taken a byte at a time, as int16 inputs need */
	bool skips_padding;
	int batch_elements; /* whose terms fit */
};

/* The sums of a tile in the making. */
struct tally {
	int32_t (*terms[2])[INT_GROUP]; /* for the weights' low and high bytes */
	int elements;			/* in those */
	bool wide;
	uintptr_t ahead; /* the next group's weights, from the first that has not been fetched */
};

static int element_bytes(const struct conv *conv)
{
	return conv->bytes ? 1 : 2;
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

	taps.input += (batch->first[BOX_DEPTH] - pass->first[BOX_DEPTH]) * element_bytes(conv);
	taps.weight_block = layout->block_stride;
	taps.quads = batch->count[BOX_DEPTH] / ODPU_BLOCK_DEPTH;
	taps.initial = worker->initial[tile->group];
	/* A kernel row that is one run on both sides, as in a first layer, is one long tap. */
	if (taps.input_column == batch->count[BOX_DEPTH] * element_bytes(conv) &&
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
		patch_set_blank(worker, conv->bytes ? ODPU_U8 : ODPU_S16,
				(int)min64(insn->depth, SIM_PASS_ELEMENTS),
				conv->bytes ? insn->in.zero_point : 0);
	memset(initial, 0, sizeof(worker->initial[0]));
	if (!conv->bytes || !insn->in.zero_point)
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
	tiling->sim->kernels->igemm_u8(&taps, worker->terms[0]);
	for (int channel = 0; channel < tile->extent.channels; channel++)
		initial[channel] = -worker->terms[0][0][channel];
}

static void make_patch(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
		       const struct box *pass)
{
	const struct odpu_insn *insn = &conv->tiling.op->insn;
	const struct int_kernels *kernels = conv->tiling.sim->kernels;
	int depth = pass->count[BOX_DEPTH];
	int channels = (int)min64(depth, insn->depth - pass->first[BOX_DEPTH]);

	/* The weights that pad a quad may be anything, so their inputs must be zeroes. */
	if (channels == depth && (conv->bytes || insn->in.type == ODPU_S16) &&
	    patch_in_place(&conv->tiling, worker, tile, pass))
		return;
	patch_pack(&conv->tiling, worker, tile, pass, channels, depth * element_bytes(conv),
		   conv->bytes ? kernels->pack_u8 : kernels->pack_s16);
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

/* The patch is that of `part`, which is all of the tile or some of its positions. */
static void add_pass(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
		     const struct tile *part, const struct box *pass, struct tally *tally)
{
	const struct int_kernels *kernels = conv->tiling.sim->kernels;
	const bool wide = conv->tiling.op->insn.weights.wide;
	const bool partial = tile_positions(part) < tile_positions(tile);
	struct box batch = box_first_part(pass, conv->batch_elements);

	do {
		struct int_taps taps = select_batch(conv, worker, part, pass, &batch);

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
			(conv->bytes ? kernels->igemm_u8 : kernels->igemm_s16)(&taps,
									       tally->terms[high]);
		}
		tally->elements += (int)box_elements(&batch);
	} while (box_next_part(pass, conv->batch_elements, &batch));
}

static void add_passes(const struct conv *conv, struct sim_worker *worker, const struct tile *tile,
		       struct tally *tally)
{
	const struct odpu_insn *insn = &conv->tiling.op->insn;
	const bool by_taps = conv->skips_padding && !patch_is_inside(insn, tile, &conv->taps);
	const int limit = by_taps ? (int)min64(conv->taps.count[BOX_DEPTH], SIM_PASS_ELEMENTS)
				  : SIM_PASS_ELEMENTS;
	const bool keeps_patch = tile->group && box_elements(&conv->taps) <= limit;
	struct box pass = box_first_part(&conv->taps, limit);

	tally->ahead =
		(uintptr_t)tile_weights(conv, tile) +
		ceil_div(tile->extent.channels, ODPU_BLOCK_CHANNELS) * insn->weights.block_stride;
	do {
		const struct tile part = by_taps ? patch_clip(insn, *tile, &pass) : *tile;

		if (!tile_positions(&part))
			continue;
		if (!keeps_patch) {
			make_patch(conv, worker, &part, &pass);
			patch_set_slots(&worker->patch, tile, &part);
		}
		add_pass(conv, worker, tile, &part, &pass, tally);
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

static bool prefers_bytes(const struct conv *conv)
{
	const struct int_kernels *kernels = conv->tiling.sim->kernels;
	const struct odpu_insn *insn = &conv->tiling.op->insn;

	if (insn->in.type != ODPU_U8 || insn->weights.wide || !kernels->igemm_u8 ||
	    insn->depth > SIM_PASS_ELEMENTS)
		return false;
	return !kernels->suits_u8 ||
	       kernels->suits_u8(sim_place(conv->tiling.op, PLACE_WEIGHTS, 0),
				 insn->weights.block_stride,
				 (int)ceil_div(insn->channels, ODPU_BLOCK_CHANNELS),
				 conv->taps.count[BOX_DEPTH] / ODPU_BLOCK_DEPTH);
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
	const struct box pass = box_first_part(&conv.taps, SIM_PASS_ELEMENTS);

	conv.batch_elements =
		(int)(INT_LARGEST_TERM / product / ODPU_BLOCK_DEPTH * ODPU_BLOCK_DEPTH);
	if (elements && elements <= conv.batch_elements && !conv.bytewise) {
		conv.tiling.largest_sum = elements * product;
		conv.bytes = prefers_bytes(&conv);
	}
	conv.skips_padding = insn->depth >= DEEP_TAP && !(conv.bytes && insn->in.zero_point);
	conv.tiling.cycles = (double)elements / (conv.bytes ? 96 : 24);
	patch_shape_tiles(&conv.tiling, &pass, pass.count[BOX_DEPTH] * element_bytes(&conv));
	tiling_run(&conv.tiling);
}
