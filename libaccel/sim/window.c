// SPDX-License-Identifier: MIT
/* Depthwise convolution and pooling, in passes and batches like those of conv.c. */
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/sim/patch.h"

#define PASS_TAPS (SIM_PASS_ELEMENTS / INT_GROUP)

struct window {
	struct tiling tiling;
	struct box taps;
	const uint8_t *weights;
	int batch_taps;
	bool narrow;
	bool may_be_empty; /* a maximum of no inputs, which no blank can stand for */
};

static void prepare(const struct tiling *tiling, struct worker *worker, const struct tile *tile)
{
	const struct odpu_operand *in = &tiling->insn->in;
	int least = in->type == ODPU_U8 ? 0 : INT16_MIN;

	if (!tile->group)
		patch_set_blank(worker, in, INT_GROUP,
				tiling->insn->function == ODPU_FOLD_MAX ? least : in->zero_point);
}

static bool skips_every_tap(const struct odpu_axis *axis, int64_t output)
{
	int64_t first = axis->origin + output * axis->stride;
	int64_t tap = first >= 0 ? 0 : ceil_div(-first, axis->dilation);

	return tap >= axis->taps || first + tap * axis->dilation >= axis->size;
}

static bool any_skips_every_tap(const struct odpu_axis *axis, int outputs)
{
	for (int output = 0; output < outputs; output++) {
		if (skips_every_tap(axis, output))
			return true;
	}
	return false;
}

static void mark_empty_windows(const struct tiling *tiling, const struct tile *tile,
			       struct int_sums *sums)
{
	tiling->sim->kernels->widen(tile->extent, sums->low, 0, true, sums);
	for (int row = 0, p = 0; row < tile->extent.rows; row++) {
		for (int column = 0; column < tile->extent.columns; column++, p++) {
			if (!skips_every_tap(&tiling->insn->y, tile->row + row) &&
			    !skips_every_tap(&tiling->insn->x, tile->column + column))
				continue;
			for (int channel = 0; channel < tile->extent.channels; channel++)
				sums_set(sums, p, channel, ODPU_SUM_MIN);
		}
	}
}

static void add_pass(const struct window *window, struct worker *worker, const struct tile *tile,
		     struct box pass, bool first)
{
	const struct tiling *tiling = &window->tiling;
	const struct int_kernels *kernels = tiling->sim->kernels;
	const struct odpu_insn *insn = tiling->insn;
	const uint8_t *weights = window->weights;
	struct box batch;

	if (weights)
		weights += tile->channel << insn->weights.wide;
	pass.first[BOX_DEPTH] = tile->channel;
	patch_pack(tiling, worker, tile, &pass, tile->extent.channels,
		   (int)round_up(2 * tile->extent.channels, INT_VECTOR_BYTES), kernels->pack_s16);
	batch = box_first_part(&pass, window->batch_taps);
	do {
		struct int_taps taps = patch_select(tiling, worker, tile, &pass, &batch, weights);

		taps.fold = insn->function;
		taps.wide_weights = insn->weights.wide;
		taps.resume = !first;
		kernels->window_s16(&taps, window->narrow ? worker->sums.low : worker->terms);
		if (!window->narrow)
			kernels->widen(tile->extent, worker->terms, 0, first, &worker->sums);
		first = false;
	} while (box_next_part(&pass, window->batch_taps, &batch));
}

static bool accumulate(const struct tiling *tiling, struct worker *worker, const struct tile *tile)
{
	const struct window *window = (const struct window *)tiling;
	struct box pass = box_first_part(&window->taps, PASS_TAPS);

	if (box_elements(&pass)) {
		add_pass(window, worker, tile, pass, true);
		while (box_next_part(&window->taps, PASS_TAPS, &pass) && !sim_stopping(tiling->sim))
			add_pass(window, worker, tile, pass, false);
	} else {
		memset(worker->sums.low, 0, sizeof(worker->sums.low));
	}
	if (window->may_be_empty)
		mark_empty_windows(tiling, tile, &worker->sums);
	return window->may_be_empty || !window->narrow;
}

void sim_window(struct sim *sim, const struct odpu_insn *insn)
{
	struct window window = {
		.tiling = { .sim = sim,
			    .insn = insn,
			    .prepare = prepare,
			    .accumulate = accumulate },
		.taps = patch_taps(insn, 1),
	};
	const struct box pass = box_first_part(&window.taps, PASS_TAPS);
	const int64_t taps = box_elements(&window.taps);
	const bool max = insn->function == ODPU_FOLD_MAX;
	int term = operand_limit(&insn->in);

	if (insn->function == ODPU_FOLD_SQUARES)
		term *= term;
	if (insn->function == ODPU_FOLD_WEIGHTED && taps) {
		term *= insn->weights.wide ? -INT16_MIN : -INT8_MIN;
		window.weights = patch_weights(sim, insn);
	}
	window.batch_taps = (int)min64(INT32_MAX / term, PASS_TAPS);
	window.narrow = max || taps <= window.batch_taps;
	window.may_be_empty = max && (any_skips_every_tap(&insn->y, insn->rows) ||
				      any_skips_every_tap(&insn->x, insn->columns));
	window.tiling.largest_sum = max ? term : taps * term;
	window.tiling.cycles = (double)taps / 16;
	patch_shape_tiles(&window.tiling, &pass, INT_GROUP * sizeof(int16_t));
	tiling_run(&window.tiling);
}
