// SPDX-License-Identifier: MIT
/* The instructions that read their operands in place: `element`, `reduce` and `invert`. */
#include <math.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"
#include "libaccel/device/sim/tiles.h"

#define INVERT_CYCLES 20

static bool has_two_inputs(const struct odpu_insn *insn)
{
	return insn->function != ODPU_MAP_COPY && insn->function != ODPU_MAP_SCALE;
}

static bool map_tile(const struct tiling *tiling, struct sim_worker *worker,
		     const struct tile *tile)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const struct int_view in = tile_view(tiling->op, PLACE_IN, tile);

	if (has_two_inputs(insn)) {
		const struct int_view other = tile_view(tiling->op, PLACE_OTHER, tile);

		tiling->sim->kernels->map(tile->extent, insn->function, &in, &other, &worker->sums);
		return false;
	}
	if (in.type != ODPU_SUM) {
		tiling->sim->kernels->map(tile->extent, ODPU_MAP_COPY, &in, &in, &worker->sums);
		return false;
	}
	tiling->sim->kernels->load_sums(tile->extent, &in, INT_LOAD_SET, &worker->sums);
	return true;
}

/* Makes `factor` columns into one. Fails unless their channels follow on from each other. */
static bool join_columns(struct odpu_operand *operand, int channels, int factor)
{
	if (operand->column_stride !=
	    (operand->broadcast ? 0 : channels * isa_type_bytes(operand->type)))
		return false;
	operand->column_stride *= factor;
	return true;
}

/* Few channels leave lanes idle. With one record for them all, columns can fill those. */
static struct odpu_insn fill_lanes(const struct odpu_insn *insn)
{
	struct odpu_insn joined = *insn;
	int factor = INT_GROUP / insn->channels;

	while (factor > 1 && insn->columns % factor)
		factor--;
	if (factor < 2 || !insn->shared_record ||
	    !join_columns(&joined.in, insn->channels, factor) ||
	    !join_columns(&joined.out, insn->channels, factor) ||
	    (insn->function != ODPU_MAP_COPY &&
	     !join_columns(&joined.other, insn->channels, factor)) ||
	    (insn->has_addend && !join_columns(&joined.addend, insn->channels, factor)))
		return *insn;
	joined.columns /= factor;
	joined.channels *= factor;
	return joined;
}

static void map_tiles(struct sim *sim, const struct sim_op *op)
{
	const struct odpu_insn *insn = &op->insn;
	struct tiling tiling = { .sim = sim,
				 .op = op,
				 .accumulate = map_tile,
				 .copies = !has_two_inputs(insn) && insn->in.type != ODPU_SUM,
				 .largest_sum = operand_limit(&insn->in),
				 .cycles = 0.1 };

	if (has_two_inputs(insn))
		tiling.largest_sum *= operand_limit(&insn->other);
	tiling_shape(&tiling, INT_POSITIONS);
	tiling_run(&tiling);
}

/* Of a single position: takes `columns` runs of `channels`, from channel `first` on. */
static void map_as_columns(struct sim *sim, struct sim_op op, int first, int columns, int channels)
{
	struct odpu_operand *operands[] = { &op.insn.in, &op.insn.other, &op.insn.addend,
					    &op.insn.out };

	if (!channels)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(operands); i++) {
		int bytes = operands[i]->broadcast ? 0 : isa_type_bytes(operands[i]->type);

		operands[i]->address += first * bytes;
		operands[i]->column_stride = channels * bytes;
	}
	op.insn.columns = columns;
	op.insn.channels = channels;
	map_tiles(sim, &op);
}

void sim_element(struct sim *sim, const struct sim_op *op)
{
	const struct odpu_insn *insn = &op->insn;
	const int groups = insn->channels / INT_GROUP;

	/* A flattened tensor would be tiles of one position, which are all overhead. */
	if (insn->rows == 1 && insn->columns == 1 && groups > 1 && insn->shared_record) {
		map_as_columns(sim, *op, 0, groups, INT_GROUP);
		map_as_columns(sim, *op, groups * INT_GROUP, 1, insn->channels % INT_GROUP);
	} else {
		struct sim_op joined = *op;

		joined.insn = fill_lanes(insn);
		map_tiles(sim, &joined);
	}
}

static int64_t read_sum(const struct int_view *view, int channel)
{
	int64_t sum;

	memcpy(&sum, view->data + channel * sizeof(sum), sizeof(sum));
	return odpu_wrap(sum);
}

static int64_t add_sums(const struct int_view *in, int depth)
{
	int64_t total = 0;

	for (int channel = 0; channel < depth; channel++)
		total += read_sum(in, channel);
	return total;
}

static bool reduce_tile(const struct tiling *tiling, struct sim_worker *worker,
			const struct tile *tile)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const struct int_view first = tile_view(tiling->op, PLACE_IN, tile);
	struct int_view in = first;

	if (in.type != ODPU_SUM) {
		tiling->sim->kernels->reduce(tile->extent, &in, insn->depth, insn->function,
					     &worker->sums);
		return true;
	}
	for (int row = 0, p = 0; row < tile->extent.rows; row++) {
		for (int column = 0; column < tile->extent.columns; column++, p++) {
			int64_t sum;

			in.data = first.data + row * in.row_stride + column * in.column_stride;
			sum = add_sums(&in, insn->depth);
			worker->sums.low[p][0] = (int32_t)(sum & 0xffff);
			worker->sums.high[p][0] = (int32_t)(sum >> 16);
		}
	}
	return true;
}

void sim_reduce(struct sim *sim, const struct sim_op *op)
{
	struct tiling tiling = {
		.sim = sim, .op = op, .accumulate = reduce_tile, .cycles = 30 + op->insn.depth / 8.0
	};

	tiling_shape(&tiling, INT_POSITIONS);
	tiling_run(&tiling);
}

/* odpu_invert(), whose search bit by bit finds a quotient or its square root. */
static struct odpu_scale invert(int64_t value, bool root)
{
	const uint64_t positive = value < 1 ? 1 : (uint64_t)value;
	const int exponent = (63 - __builtin_clzll(positive)) & ~(int)root;
	const uint64_t quotient = (1ULL << (root ? 46 : 31)) / (positive << 16 >> exponent);
	const int64_t multiplier = root ? (int64_t)sqrt((double)quotient) : (int64_t)quotient;

	return (struct odpu_scale){ (int16_t)min64(multiplier, INT16_MAX),
				    (int16_t)((exponent >> root) - 8) };
}

static void invert_run(const void *context, struct sim_worker *worker, int64_t task)
{
	const struct sim_op *op = context;
	const struct odpu_insn *insn = &op->insn;
	const int64_t runs = ceil_div(insn->columns, INT_POSITIONS);
	const struct tile at = { .item = (int)(task / runs / insn->rows),
				 .row = (int)(task / runs % insn->rows),
				 .column = (int)(task % runs) * INT_POSITIONS };
	const struct int_view first = tile_view(op, PLACE_IN, &at),
			      out = tile_view(op, PLACE_OUT, &at);
	struct int_view in = first;
	struct odpu_record record;

	(void)worker;
	memcpy(&record, op->places[PLACE_RECORDS].data, sizeof(record));
	for (int column = 0; column < min64(insn->columns - at.column, INT_POSITIONS); column++) {
		in.data = first.data + column * in.column_stride;
		for (int channel = 0; channel < insn->channels; channel++) {
			int64_t sum = odpu_wrap(read_sum(&in, channel) + odpu_record_bias(&record));
			struct odpu_scale scale = invert(sum, insn->function);

			memcpy(out.data + column * out.column_stride + channel * sizeof(scale),
			       &scale, sizeof(scale));
		}
	}
}

void sim_invert(struct sim *sim, const struct sim_op *op)
{
	const struct odpu_insn *insn = &op->insn;
	const int64_t rows = (int64_t)op->items * insn->rows;

	sim_parallel(
		sim,
		sim_threads_for(sim, (double)rows * insn->columns * insn->channels * INVERT_CYCLES),
		rows * ceil_div(insn->columns, INT_POSITIONS), invert_run, op);
}
