// SPDX-License-Identifier: MIT
/* Depthwise convolution and pooling, in passes and batches like those of conv.c. */
#include "compiler/base/util.h"
#include "libaccel/device/sim/patch.h"

#define PASS_TAPS (SIM_PASS_ELEMENTS / INT_GROUP)
/* Of a depthwise tile, whose rows share their inputs. */
#define DEPTHWISE_COLUMNS 14

struct window {
	struct tiling tiling;
	struct box taps;
	int batch_taps;
	bool narrow;
};

static int empty_sum(const struct odpu_insn *insn)
{
	return insn->function == ODPU_FOLD_MAX ? INT16_MIN : 0;
}

static void prepare(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile)
{
	if (!tile->group)
		patch_set_blank(worker, ODPU_S16, INT_GROUP, empty_sum(&tiling->op->insn));
}

static const uint8_t *tile_weights(const struct sim_op *op, const struct tile *tile)
{
	return sim_place(op, PLACE_WEIGHTS, tile->item) +
	       ((ptrdiff_t)tile->channel << op->insn.weights.wide);
}

static void add_pass(const struct window *window, struct sim_worker *worker,
		     const struct tile *tile, struct box pass, bool first)
{
	const struct tiling *tiling = &window->tiling;
	const struct int_kernels *kernels = tiling->sim->kernels;
	const struct odpu_insn *insn = &tiling->op->insn;
	const uint8_t *weights = NULL;
	struct box batch;

	if (insn->function == ODPU_FOLD_WEIGHTED)
		weights = tile_weights(tiling->op, tile);
	pass.first[BOX_DEPTH] = tile->channel;
	patch_pack(tiling, worker, tile, &pass, tile->extent.channels,
		   (int)round_up(2 * tile->extent.channels, INT_VECTOR_BYTES), kernels->pack_s16);
	batch = box_first_part(&pass, window->batch_taps);
	do {
		struct int_taps taps = patch_select(tiling, worker, tile, &pass, &batch, weights);

		taps.fold = insn->function;
		taps.wide_weights = insn->weights.wide;
		taps.resume = !first;
		kernels->window_s16(&taps, window->narrow ? worker->sums.low : worker->terms[0]);
		if (!window->narrow)
			kernels->widen(tile->extent, worker->terms[0], 0, first, &worker->sums);
		first = false;
	} while (box_next_part(&pass, window->batch_taps, &batch));
}

static bool accumulate(const struct tiling *tiling, struct sim_worker *worker,
		       const struct tile *tile)
{
	const struct window *window = (const struct window *)tiling;
	struct box pass = box_first_part(&window->taps, PASS_TAPS);

	if (!box_elements(&pass)) {
		for (int p = 0; p < INT_POSITIONS; p++) {
			for (int channel = 0; channel < INT_GROUP; channel++)
				worker->sums.low[p][channel] = empty_sum(&tiling->op->insn);
		}
		return false;
	}
	add_pass(window, worker, tile, pass, true);
	while (box_next_part(&window->taps, PASS_TAPS, &pass) && !sim_stopping(tiling->sim))
		add_pass(window, worker, tile, pass, false);
	return !window->narrow;
}

/* A global pool, or a norm's statistics: the taps of one output, read where they are. */
static bool add_up(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile)
{
	const struct window *window = (const struct window *)tiling;
	const struct int_kernels *kernels = tiling->sim->kernels;
	const struct odpu_insn *insn = &tiling->op->insn;
	const bool squares = insn->function == ODPU_FOLD_SQUARES;
	struct box part = box_first_part(&window->taps, INT_TOTAL_POSITIONS);
	bool first = true;

	do {
		struct tile corner = *tile;
		struct int_view in;

		corner.row = insn->y.origin + part.first[BOX_Y];
		corner.column = insn->x.origin + part.first[BOX_X];
		in = tile_view(tiling->op, PLACE_IN, &corner);
		kernels->total((struct int_extent){ part.count[BOX_Y], part.count[BOX_X],
						    tile->extent.channels },
			       &in, squares, worker->terms[0]);
		for (int high = 0; high <= squares; high++, first = false)
			kernels->widen(tile->extent, worker->terms[0] + high, 16 * high, first,
				       &worker->sums);
	} while (box_next_part(&window->taps, INT_TOTAL_POSITIONS, &part) &&
		 !sim_stopping(tiling->sim));
	return true;
}

static bool is_total(const struct window *window)
{
	const struct odpu_insn *insn = &window->tiling.op->insn;

	return (insn->function == ODPU_FOLD_SUM || insn->function == ODPU_FOLD_SQUARES) &&
	       insn->rows == 1 && insn->columns == 1 && insn->y.dilation == 1 &&
	       insn->x.dilation == 1 && box_elements(&window->taps) &&
	       patch_is_inside(insn, &(struct tile){ .extent = { 1, 1, 1 } }, &window->taps);
}

static struct int_depthwise depthwise_of(const struct sim_op *op, const struct tile *tile)
{
	const struct odpu_insn *insn = &op->insn;

	return (struct int_depthwise){
		.in = tile_view(op, PLACE_IN,
				&(struct tile){ .item = tile->item, .channel = tile->channel }),
		.y = insn->y,
		.x = insn->x,
		.row = tile->row,
		.column = tile->column,
		.weights = tile_weights(op, tile),
		.weight_row = insn->weights.row_stride,
		.weight_column = insn->weights.column_stride,
		.wide_weights = insn->weights.wide,
	};
}

static bool convolve(const struct tiling *tiling, struct sim_worker *worker,
		     const struct tile *tile)
{
	const struct int_depthwise depthwise = depthwise_of(tiling->op, tile);

	tiling->sim->kernels->depthwise(tile->extent, &depthwise, worker->packed, worker->sums.low);
	return false;
}

/* Shapes the tiles for the level's own depthwise kernel, if it has one that applies. */
static bool shape_depthwise(struct window *window)
{
	struct tiling *tiling = &window->tiling;
	const struct odpu_insn *insn = &tiling->op->insn;

	if (insn->function != ODPU_FOLD_WEIGHTED || !window->narrow ||
	    !box_elements(&window->taps) || !tiling->sim->kernels->depthwise)
		return false;
	tiling_shape(tiling, DEPTHWISE_COLUMNS);
	return int_depthwise_bytes(&insn->y, &insn->x, tiling->rows, tiling->columns) <=
	       SIM_PATCH_BYTES;
}

void sim_window(struct sim *sim, const struct sim_op *op)
{
	const struct odpu_insn *insn = &op->insn;
	struct window window = {
		.tiling = { .sim = sim, .op = op },
		.taps = patch_taps(insn, 1),
	};
	const struct box pass = box_first_part(&window.taps, PASS_TAPS);
	const int64_t taps = box_elements(&window.taps);
	const bool max = insn->function == ODPU_FOLD_MAX;
	int term = operand_limit(&insn->in);

	if (insn->function == ODPU_FOLD_SQUARES)
		term *= term;
	if (insn->function == ODPU_FOLD_WEIGHTED)
		term *= insn->weights.wide ? -INT16_MIN : -INT8_MIN;
	window.batch_taps = (int)min64(INT32_MAX / term, PASS_TAPS);
	window.narrow = max || taps <= window.batch_taps;
	if (window.narrow)
		window.tiling.largest_sum = max ? -INT16_MIN : taps * term;
	window.tiling.cycles = (double)taps / 16;
	if (shape_depthwise(&window)) {
		window.tiling.accumulate = convolve;
	} else {
		window.tiling.prepare = prepare;
		window.tiling.accumulate = is_total(&window) ? add_up : accumulate;
		patch_shape_tiles(&window.tiling, &pass, INT_GROUP * sizeof(int16_t));
	}
	tiling_run(&window.tiling);
}
