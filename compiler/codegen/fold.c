// SPDX-License-Identifier: MIT
#include "compiler/codegen/fold.h"

#include <math.h>

#include "compiler/base/map.h"
#include "compiler/base/util.h"
#include "compiler/codegen/choice.h"
#include "compiler/codegen/repack.h"
#include "compiler/isa/isa.h"

#define MAX_FACTOR 64
#define SMALL_FACTOR 4
#define FEW_GROUPS 2
#define MAX_FOLDED_CHANNELS 640
#define MAX_EDGE_STEPS 8
/* A CPU takes so many channels at a time, at the least. */
#define THIN_CHANNELS 32
/* A shorter step has too little to gain. */
#define MIN_FOLDED_CYCLES 400

/* Output column i is column i / count of phase i % count. */
struct row {
	const struct stream_step *phases;
	int count;
	int64_t columns;
};

/* A fold in the making. `step` has the operands that the folded steps use. */
struct fold {
	struct stream_plan *plan;
	const struct row *row;
	int64_t factor;
	struct stream_step step;
};

static int64_t element_bytes(const struct access *access)
{
	return isa_type_bytes(access->type);
}

static bool repeats_channel(const struct stream_step *step, enum operand operand)
{
	return step->extent[DIM_CHANNELS] == 1 || !step->operands[operand].stride[DIM_CHANNELS];
}

/* Whether each pixel follows on from the last. */
static bool is_dense(const struct row *row, enum operand operand)
{
	const struct stream_step *step = row->phases;
	const struct access *access = &step->operands[operand];
	int64_t channels = step->extent[DIM_CHANNELS];

	return (channels == 1 || access->stride[DIM_CHANNELS]) &&
	       access->stride[DIM_COLUMNS] == row->count * channels * element_bytes(access);
}

/*
 * Writes out an operand that repeats: for all of a row if it has one value for each pixel, or for
 * one folded pixel if all pixels are the same.
 */
static void write_out(struct fold *fold, enum operand operand)
{
	struct access *access = &fold->step.operands[operand];
	struct view from = step_operand_view(&fold->step, operand), to;

	for (int dim = DIM_BATCH; dim <= DIM_ROWS; dim++)
		from.dims[dim] = from.strides[dim] ? from.dims[dim] : 1;
	if (!from.strides[DIM_COLUMNS])
		from.dims[DIM_COLUMNS] = fold->factor;
	to = plan_temporary(fold->plan, &from, from.type);
	plan_add_copy(fold->plan, &from, &to, false);
	access->at = to.at;
	for (int dim = DIM_BATCH; dim <= DIM_COLUMNS; dim++)
		access->stride[dim] = access->stride[dim] ? to.strides[dim] : 0;
}

/* Gives an operand with one element for each output the strides of unfolded, adjacent pixels. */
static bool prepare_operand(struct fold *fold, enum operand operand)
{
	struct access *access = &fold->step.operands[operand];

	if (!access->at.storage || fold->factor == 1)
		return true;
	if (!access->stride[DIM_COLUMNS] && operand != OPERAND_OUT) {
		if (repeats_channel(&fold->step, operand)) {
			access->stride[DIM_CHANNELS] = 0;
			return true;
		}
		write_out(fold, operand);
	} else if (!is_dense(fold->row, operand)) {
		if (operand == OPERAND_OUT || fold->row->count > 1 ||
		    !repeats_channel(&fold->step, operand))
			return false;
		write_out(fold, operand);
	}
	access->stride[DIM_COLUMNS] /= fold->row->count;
	access->stride[DIM_CHANNELS] = element_bytes(access);
	return true;
}

static bool prepare_fold(struct fold *fold, enum operand first)
{
	struct stream_step *step = &fold->step;

	for (int operand = OPERAND_OUT; operand >= (int)first; operand--) {
		if (!prepare_operand(fold, operand))
			return false;
	}
	if (fold->factor > 1 && step_record_bytes(step) && !step->shared_record)
		step->records = repack_records(fold->plan, step, fold->factor);
	return true;
}

/* `count` folded pixels of `width` columns each, in the operands from `first` on. */
static struct stream_step fold_outputs(const struct fold *fold, enum operand first, int64_t start,
				       int64_t width, int64_t count)
{
	struct stream_step step = fold->step;

	for (int operand = (int)first; operand < OPERAND_COUNT; operand++) {
		struct access *access = &step.operands[operand];

		access->at.offset += start * access->stride[DIM_COLUMNS];
		access->stride[DIM_COLUMNS] *= width;
	}
	step.extent[DIM_COLUMNS] = count;
	step.extent[DIM_CHANNELS] *= width;
	return step;
}

/* ---- On the matrix engine: all the input under a folded pixel's kernel row is one deep tap ----
 */

/* The first input column under an output column, padding included. */
static int64_t first_input(const struct row *row, int64_t column)
{
	const struct step_axis *x = &row->phases[column % row->count].axes[1];

	return x->origin + column / row->count * x->stride;
}

/* The input columns under some outputs. Both ends are included. */
struct reach {
	int64_t first, last;
};

static struct reach reach_of(const struct row *row, int64_t start, int64_t width)
{
	struct reach reach = { INT32_MAX, INT32_MIN };

	for (int64_t i = 0; i < min64(width, row->count); i++) {
		const struct stream_step *phase = &row->phases[(start + i) % row->count];
		int64_t last = start + i + (width - 1 - i) / row->count * row->count;

		if (!phase->extent[DIM_TAP_COLUMNS])
			continue;
		reach.first = min64(reach.first, first_input(row, start + i));
		reach.last = max64(reach.last,
				   first_input(row, last) + (phase->extent[DIM_TAP_COLUMNS] - 1) *
								    phase->axes[1].dilation);
	}
	return reach;
}

/* The elements from one input pixel to the next. Those of other tensors get zero weights. */
static int64_t input_pitch(const struct stream_step *step)
{
	const struct access *in = &step->operands[OPERAND_IN];

	return in->stride[DIM_COLUMNS] / element_bytes(in);
}

static bool suits_matrix(const struct row *row)
{
	const struct stream_step *step = row->phases;
	const struct access *in = &step->operands[OPERAND_IN];
	int64_t depth = repack_depth(step), pitch = input_pitch(step);
	/* An instruction must not read what it writes, even to multiply it by zero. */
	bool apart = in->at.storage != step->operands[OPERAND_OUT].at.storage;

	return depth && pitch >= depth && pitch * element_bytes(in) == in->stride[DIM_COLUMNS] &&
	       (apart || (pitch == depth && step->opcode != ODPU_ELEMENT));
}

/* The weights of a convolution may already lie as those of one deep tap do. */
static bool keeps_weights(const struct fold *fold)
{
	const struct stream_step *step = &fold->step;

	return fold->factor == 1 && step->opcode == ODPU_CONV && step->axes[1].dilation == 1 &&
	       input_pitch(step) == step->extent[DIM_DEPTH] &&
	       step->extent[DIM_DEPTH] % ODPU_BLOCK_DEPTH == 0 &&
	       step->weights.tap_stride[1] == step_tap_bytes(step);
}

static bool fill_weights(const struct fold *fold, struct stream_step *step, int64_t start,
			 int64_t first)
{
	const struct row *row = fold->row;
	const int64_t channels = row->phases->extent[DIM_CHANNELS],
		      pitch = input_pitch(&fold->step);

	if (keeps_weights(fold)) {
		step->weights.at.offset +=
			(first - first_input(row, start)) * step->weights.tap_stride[1];
		return true;
	}
	step->weights.at.storage = STORAGE_PROGRAM;
	if (step_weight_bytes(step) > REPACK_MAX_BYTES)
		return false;
	step->weights = repack_zeroes_for(fold->plan, step);
	for (int64_t i = 0; i * channels < step->extent[DIM_CHANNELS] && plan_is_real(fold->plan);
	     i++) {
		const struct stream_step *phase = &row->phases[(start + i) % row->count];

		for (int64_t tap = 0; tap < phase->extent[DIM_TAP_COLUMNS]; tap++) {
			int64_t input = first_input(row, start + i) + tap * phase->axes[1].dilation;

			if (input >= 0 && input < phase->axes[1].size)
				repack_tap(fold->plan, phase, tap, &step->weights, i * channels,
					   (input - first) * pitch);
		}
	}
	step->weights.at = plan_share_constant(fold->plan, step->weights.at);
	return true;
}

/* The input columns that rounding a whole step's depth up to a quad may reach. */
static int64_t spare_columns(const struct fold *fold)
{
	const int64_t pitch = input_pitch(&fold->step);

	if (!plan_is_whole(fold->plan) ||
	    (pitch | repack_depth(&fold->step)) % ODPU_BLOCK_DEPTH == 0)
		return 0;
	return ceil_div(ODPU_BLOCK_DEPTH - 1, pitch);
}

/* Taps in the padding are left out, so a part that has any must be one folded pixel. */
static bool add_matrix_part(const struct fold *fold, int64_t start, int64_t width, int64_t count)
{
	struct stream_step step = fold_outputs(fold, OPERAND_ADDEND, start, width, count);
	struct reach reach = reach_of(fold->row, start, width);
	struct access *in = &step.operands[OPERAND_IN];

	reach.first = max64(reach.first, 0);
	reach.last = min64(reach.last, step.axes[1].size - 1);
	if (reach.first > reach.last)
		return false;
	step.opcode = ODPU_CONV;
	step.function = 0;
	step.walks_down = false;
	step.extent[DIM_DEPTH] =
		(reach.last - reach.first) * input_pitch(&fold->step) + repack_depth(&fold->step);
	/* A CPU reads whole quads in place. The further inputs get zero weights. */
	if (reach.last + spare_columns(fold) < step.axes[1].size && plan_is_whole(fold->plan))
		step.extent[DIM_DEPTH] = round_up(step.extent[DIM_DEPTH], ODPU_BLOCK_DEPTH);
	step.extent[DIM_TAP_COLUMNS] = 1;
	in->at.offset += reach.first * in->stride[DIM_COLUMNS];
	in->stride[DIM_COLUMNS] *= count > 1 ? width / fold->row->count * step.axes[1].stride : 1;
	in->stride[DIM_CHANNELS] = element_bytes(in);
	step.axes[1] = (struct step_axis){ count, 1, 1, 0 };
	if (!fill_weights(fold, &step, start, reach.first))
		return false;
	plan_add_step(fold->plan, &step);
	return true;
}

static bool fold_on_matrix(struct fold *fold)
{
	const struct row *row = fold->row;
	const int64_t factor = fold->factor, total = ceil_div(row->columns, factor);
	const int64_t advance = factor / row->count * fold->step.axes[1].stride;
	struct reach reach = reach_of(row, 0, factor);
	int64_t first = clamp64(ceil_div(-reach.first, advance), 0, total);
	int64_t end = min64(
		floor_div(fold->step.axes[1].size - 1 - reach.last - spare_columns(fold), advance) +
			1,
		row->columns / factor);

	end = max64(end, first);
	if (total - (end - first) > MAX_EDGE_STEPS || !prepare_fold(fold, OPERAND_ADDEND))
		return false;
	/* The edges go first, so that the next layer can follow the middle down the rows. */
	for (int64_t i = first ? 0 : end; i < total; i = i + 1 == first ? end : i + 1) {
		if (!add_matrix_part(fold, i * factor, min64(factor, row->columns - i * factor), 1))
			return false;
	}
	return first == end || add_matrix_part(fold, first * factor, factor, end - first);
}

/* ---- On the vector engine: a tap of a folded pixel starts at any pixel of the input ---- */

/* A depthwise window is fastest along an axis on which it moves by one tap at a time. */
static void add_either_way(struct stream_plan *plan, struct stream_step step)
{
	struct stream_step turned = step;

	turned.walks_down = true;
	if (step.opcode == ODPU_WINDOW && step.function == ODPU_FOLD_WEIGHTED &&
	    step_trial_cycles(&turned, plan->config) < step_trial_cycles(&step, plan->config))
		step = turned;
	plan_add_step(plan, &step);
}

static void add_edge(const struct fold *fold, int64_t start, int64_t count)
{
	struct stream_step step = *fold->row->phases;

	if (!count)
		return;
	step_slice(&step, DIM_COLUMNS, start, count);
	step_drop_idle_taps(&step, 1);
	add_either_way(fold->plan, step);
}

static void add_vector_part(const struct fold *fold, int64_t start, int64_t width, int64_t count)
{
	bool window = fold->step.opcode == ODPU_WINDOW;
	struct stream_step step =
		fold_outputs(fold, window ? OPERAND_ADDEND : OPERAND_IN, start, width, count);

	if (!width || !count)
		return;
	if (window) {
		step.operands[OPERAND_IN].stride[DIM_CHANNELS] =
			element_bytes(&step.operands[OPERAND_IN]);
		step.axes[1].origin += start;
		step.axes[1].stride = width;
		step.axes[1].size -= width - 1;
	} else {
		step.axes[1].size = count;
	}
	add_either_way(fold->plan, step);
}

static bool fold_on_vector(struct fold *fold)
{
	struct stream_step *step = &fold->step;
	const struct step_axis *x = &step->axes[1];
	const bool window = step->opcode == ODPU_WINDOW;
	const int64_t columns = fold->row->columns, first = max64(-x->origin, 0);
	int64_t end = min64(columns, x->size - x->origin - step_span(step, 1) + columns);
	int64_t rest = (end - first) % fold->factor;

	if (end - first < fold->factor ||
	    (window && (x->stride != 1 || !is_dense(fold->row, OPERAND_IN))) ||
	    !prepare_fold(fold, window ? OPERAND_ADDEND : OPERAND_IN))
		return false;
	if (step_weight_bytes(step))
		step->weights = repack_depthwise(fold->plan, step, fold->factor);
	add_edge(fold, 0, first);
	add_edge(fold, end, columns - end);
	add_vector_part(fold, end - rest, rest, 1);
	add_vector_part(fold, first, fold->factor, (end - first) / fold->factor);
	return true;
}

/* ---- The choice ---- */

/* Small factors, and those that just fill the lanes, or a few groups of them. */
static bool is_worth_trying(int64_t factor, int64_t channels, const struct odpu_config *config)
{
	const int64_t lanes = config->lanes, total = factor * channels;

	if (factor <= SMALL_FACTOR)
		return true;
	if (total <= FEW_GROUPS * config->vector_channels)
		return !(factor & (factor - 1)) ||
		       ceil_div(total + channels, lanes) > ceil_div(total, lanes);
	return !(factor & (factor - 1)) && total / 2 % config->vector_channels;
}

/* Way 0 folds nothing. Then each factor is tried on the vector engine and on the matrix engine. */
static bool add_way(struct stream_plan *plan, const void *work, int way)
{
	const struct row *row = work;
	const enum odpu_opcode opcode = row->phases->opcode;
	const int64_t factor = (way + 1) / 2;
	struct fold fold;

	if (!way) {
		if (row->count == 1 && plan_is_whole(plan))
			plan_add_step(plan, row->phases);
		else if (row->count == 1)
			add_either_way(plan, *row->phases);
		for (int i = 0; row->count > 1 && i < row->count; i++)
			plan_add_folded(plan, &row->phases[i]);
		return true;
	}
	if (way % 2 ? factor == 1 || row->count > 1 ||
			      (opcode != ODPU_WINDOW && opcode != ODPU_ELEMENT)
		    : factor % row->count || !suits_matrix(row))
		return false;
	if (!plan_is_whole(plan) &&
	    !is_worth_trying(factor / row->count, row->count * row->phases->extent[DIM_CHANNELS],
			     plan->config))
		return false;
	fold = (struct fold){ plan, row, factor, *row->phases };
	return way % 2 ? fold_on_vector(&fold) : fold_on_matrix(&fold);
}

/* Of all that a step's cycles depend on. */
static uint64_t shape_key(const struct stream_step *step)
{
	int64_t facts[] = { step->opcode, step->function, step->weights.wide, step->shared_record,
			    suits_matrix(&(struct row){ step, 1, 0 }) };
	uint64_t key = hash_bytes(0, facts, sizeof(facts));

	key = hash_bytes(key, step->extent, sizeof(step->extent));
	key = hash_bytes(key, step->axes, sizeof(step->axes));
	for (int operand = 0; operand < OPERAND_COUNT; operand++) {
		const struct access *access = &step->operands[operand];

		key = hash_bytes(key + (access->at.storage ? 1 + access->type : 0), access->stride,
				 sizeof(access->stride));
	}
	return key;
}

/* On a CPU, only convolutions gain: those with few channels, or with part of a quad in each tap. */
static void add_whole_row(struct stream_plan *plan, const struct row *row)
{
	const struct stream_step *step = row->phases;
	const int64_t channels = step->extent[DIM_CHANNELS];
	const int64_t most = max64(THIN_CHANNELS / channels, 1);
	double fewest = INFINITY;
	int best = 0;

	if (step->opcode != ODPU_CONV || !step_taps(step) ||
	    (most == 1 && step->extent[DIM_DEPTH] % ODPU_BLOCK_DEPTH == 0)) {
		add_way(plan, row, 0);
		return;
	}
	for (int factor = 0; factor <= min64(most, row->columns);
	     factor = factor ? 2 * factor : row->count) {
		const double cycles = plan_try_way(plan, add_way, row, 2 * factor);

		if (cycles < fewest) {
			fewest = cycles;
			best = factor;
		}
	}
	add_way(plan, row, 2 * best);
}

void plan_add_phases(struct stream_plan *plan, const struct stream_step *phases, int count)
{
	struct row row = { phases, count, 0 };
	int64_t factors;

	for (int i = 0; i < count; i++)
		row.columns += phases[i].extent[DIM_COLUMNS];
	factors = min64(min64(row.columns, MAX_FACTOR),
			max64(MAX_FOLDED_CHANNELS / phases->extent[DIM_CHANNELS], count));
	if (plan_is_whole(plan))
		add_whole_row(plan, &row);
	else if (!phases->extent[DIM_TAP_ROWS] ||
		 (count == 1 && (!phases->extent[DIM_TAP_COLUMNS] ||
				 step_trial_cycles(phases, plan->config) < MIN_FOLDED_CYCLES)))
		add_way(plan, &row, 0);
	else
		plan_add_recalled(plan, count == 1 ? shape_key(phases) : 0, add_way, &row,
				  1 + 2 * (int)factors);
}

/*
 * The opposite of a fold: each group of lanes becomes a column. The vector engine then reads a
 * value for each pixel only once, and a copy suits the matrix engine, which has a read port of its
 * own.
 */
static bool add_unfolded_way(struct stream_plan *plan, const void *work, int way)
{
	const struct stream_step *step = work;
	const int64_t lanes = plan->config->lanes, channels = step->extent[DIM_CHANNELS];
	const int64_t whole = way ? channels / lanes * lanes : 0;
	struct stream_step part = *step;

	step_slice(&part, DIM_CHANNELS, whole, channels - whole);
	if (whole < channels)
		plan_add_phases(plan, &part, 1);
	if (!whole)
		return true;
	part = *step;
	for (int operand = 0; operand < OPERAND_COUNT; operand++) {
		int64_t *stride = part.operands[operand].stride;

		stride[DIM_ROWS] = stride[DIM_COLUMNS];
		stride[DIM_COLUMNS] = stride[DIM_CHANNELS] * lanes;
	}
	part.extent[DIM_ROWS] = part.extent[DIM_COLUMNS];
	part.extent[DIM_COLUMNS] = whole / lanes;
	part.extent[DIM_CHANNELS] = lanes;
	for (int i = 0; i < 2; i++)
		part.axes[i].size = part.extent[DIM_ROWS + i];
	plan_add_phases(plan, &part, 1);
	return true;
}

void plan_add_folded(struct stream_plan *plan, const struct stream_step *step)
{
	if (step->unit || step->opcode == ODPU_INVERT)
		plan_add_step(plan, step);
	else if (step->opcode == ODPU_ELEMENT && step->shared_record &&
		 step->extent[DIM_ROWS] == 1 && !plan_is_whole(plan) &&
		 step->extent[DIM_CHANNELS] >= 2 * plan->config->lanes)
		plan_add_fastest(plan, add_unfolded_way, step, 2);
	else
		plan_add_phases(plan, step, 1);
}
