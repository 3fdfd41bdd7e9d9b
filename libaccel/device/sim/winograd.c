// SPDX-License-Identifier: MIT
/*
 * 3x3 convolutions by Winograd's method, where that is quicker. Transforming the weights takes
 * many positions to repay, so its tiles are large, and the output stage takes them in parts.
 */
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/device/sim/patch.h"

#define SQUARES_ACROSS 8
/* Costs for each pair of an input and an output channel, in int16 products. */
#define SQUARE_COST 38
#define WEIGHTS_COST 70
#define INPUTS_COST 130	 /* shared by a slab's channels */
#define OUTPUTS_COST 250 /* shared by a batch's */

static struct int_winograd layer_of(const struct sim_op *op, const struct sim_worker *worker,
				    const struct tile *tile)
{
	const struct odpu_insn *insn = &op->insn;

	return (struct int_winograd){
		.in = tile_view(op, PLACE_IN, &(struct tile){ .item = tile->item }),
		.blank = worker->blank,
		.y = insn->y,
		.x = insn->x,
		.depth = insn->depth,
		.row = tile->row,
		.column = tile->column,
		.weights = sim_place(op, PLACE_WEIGHTS, tile->item) +
			   tile->channel / ODPU_BLOCK_CHANNELS * insn->weights.block_stride,
		.weight_row = insn->weights.row_stride,
		.weight_column = insn->weights.column_stride,
		.weight_block = insn->weights.block_stride,
	};
}

static void prepare(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile)
{
	const struct odpu_insn *insn = &tiling->op->insn;

	if (!tile->group)
		patch_set_blank(worker, ODPU_U8, insn->depth, insn->in.zero_point);
}

static void sum_tile(const struct tiling *tiling, struct sim_worker *worker,
		     const struct tile *tile)
{
	const struct int_winograd layer = layer_of(tiling->op, worker, tile);

	if (!tile->group)
		tiling->sim->kernels->winograd_inputs(tile->extent, &layer, &worker->winograd);
	tiling->sim->kernels->winograd_sums(tile->extent, &layer, &worker->winograd);
}

static bool take_part(const struct tiling *tiling, struct sim_worker *worker,
		      const struct tile *part)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const int left = part->column % tiling->columns, top = part->row % tiling->rows;
	const int pitch = int_winograd_pitch(
		(int)min64(tiling->columns, insn->columns - part->column + left), insn->x.dilation);
	int32_t(*to)[INT_PITCH] = worker->sums.low;

	for (int row = top; row < top + part->extent.rows; row++) {
		for (int column = left; column < left + part->extent.columns; column++)
			memcpy(to++, worker->winograd.sums[row * pitch + column],
			       sizeof(*worker->winograd.sums));
	}
	return false;
}

static bool suits_axis(const struct odpu_axis *axis)
{
	return axis->taps == 3 && axis->stride == 1 && axis->dilation > 0 &&
	       axis->dilation <= INT_WINOGRAD_SQUARES;
}

/* At most so many squares along an axis, or those of one period of its dilation. */
static int tile_side(int outputs, int dilation, int squares)
{
	const int period = INT_WINOGRAD_SIDE * dilation;

	return period *
	       tiling_even_part((int)ceil_div(outputs, period), (int)max64(squares / dilation, 1));
}

static bool shape_tiles(struct tiling *tiling)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const int down = insn->y.dilation;
	int most = INT_WINOGRAD_SQUARES;

	while (most && int_winograd_bytes(most, insn->depth) > INT_WINOGRAD_BYTES)
		most--;
	if (down * insn->x.dilation > most)
		return false;
	tiling->columns =
		tile_side(insn->columns, insn->x.dilation, (int)min64(SQUARES_ACROSS, most / down));
	tiling->rows = tile_side(insn->rows, down, most / (tiling->columns / INT_WINOGRAD_SIDE));
	return true;
}

static double cost(const struct tiling *tiling)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const double squares = (double)int_winograd_squares(insn->rows, insn->y.dilation) *
			       int_winograd_squares(insn->columns, insn->x.dilation);
	const double tiles = (double)ceil_div(insn->rows, tiling->rows) *
			     (double)ceil_div(insn->columns, tiling->columns);
	const double slab = (double)min64(insn->channels, SIM_SLAB_GROUPS * INT_GROUP);
	const double batch = (double)min64(insn->depth, INT_WINOGRAD_DEPTH);

	return squares * (SQUARE_COST + INPUTS_COST / slab + OUTPUTS_COST / batch) +
	       tiles * WEIGHTS_COST;
}

bool sim_winograd(const struct tiling *direct, double direct_cost)
{
	const struct odpu_insn *insn = &direct->op->insn;
	struct tiling tiling = *direct;

	if (!tiling.sim->kernels->winograd_sums || !suits_axis(&insn->y) || !suits_axis(&insn->x) ||
	    !shape_tiles(&tiling) || cost(&tiling) >= direct_cost)
		return false;
	tiling.prepare = prepare;
	tiling.sum_large_tile = sum_tile;
	tiling.accumulate = take_part;
	tiling_run(&tiling);
	return true;
}
