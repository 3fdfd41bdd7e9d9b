// SPDX-License-Identifier: MIT
#include "libaccel/device/sim/tiles.h"

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"

#define STAGE_CYCLES 0.25
/* Smaller tiles than this spend too long on their edges. */
#define LEAST_POSITIONS 12

int tiling_even_part(int extent, int most)
{
	return (int)ceil_div(extent, ceil_div(extent, most));
}

void tiling_shape(struct tiling *tiling, int columns)
{
	const struct odpu_insn *insn = &tiling->op->insn;

	tiling->columns =
		tiling_even_part(insn->columns, (int)max64(columns, INT_POSITIONS / insn->rows));
	tiling->rows = tiling_even_part(insn->rows, INT_POSITIONS / tiling->columns);
}

static struct int_view operand_view(uint8_t *place, const struct odpu_operand *operand,
				    const struct tile *tile)
{
	int channel = operand->broadcast ? 0 : tile->channel;

	return (struct int_view){
		.data = place + operand->address + tile->row * operand->row_stride +
			tile->column * operand->column_stride +
			channel * isa_type_bytes(operand->type),
		.row_stride = operand->row_stride,
		.column_stride = operand->column_stride,
		.type = operand->type,
		.zero_point = operand->zero_point,
		.broadcast = operand->broadcast,
	};
}

struct int_view tile_view(const struct sim_op *op, enum whole_place place, const struct tile *tile)
{
	const struct odpu_operand *operands[] = { [PLACE_IN] = &op->insn.in,
						  [PLACE_OTHER] = &op->insn.other,
						  [PLACE_ADDEND] = &op->insn.addend,
						  [PLACE_OUT] = &op->insn.out };

	return operand_view(sim_place(op, place, tile->item), operands[place], tile);
}

int operand_limit(const struct odpu_operand *operand)
{
	return operand->type == ODPU_U8 ? UINT8_MAX : -INT16_MIN;
}

static void fold_partial_sums(const struct tiling *tiling, const struct tile *tile,
			      struct int_sums *sums)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	const int32_t column_bytes = tiling->channels * (int32_t)sizeof(int64_t);
	const struct odpu_operand operand = { .address = insn->partial,
					      .row_stride = insn->columns * column_bytes,
					      .column_stride = column_bytes,
					      .type = ODPU_SUM };
	const struct int_view view = operand_view(tiling->sim->data, &operand, tile);

	tiling->sim->kernels->load_sums(
		tile->extent, &view, insn->function == ODPU_FOLD_MAX ? INT_LOAD_MAX : INT_LOAD_ADD,
		sums);
}

static void run_group(const struct tiling *tiling, struct sim_worker *worker,
		      const struct tile *tile)
{
	const struct sim *sim = tiling->sim;
	const struct odpu_insn *insn = &tiling->op->insn;
	const struct int_records *records = &worker->records[tile->group];
	const bool scaled = insn->opcode == ODPU_ELEMENT && insn->function == ODPU_MAP_SCALE;
	struct int_stage stage = { .records = records,
				   .out = tile_view(tiling->op, PLACE_OUT, tile),
				   .min = insn->min,
				   .max = insn->max };
	struct int_sums *sums = &worker->sums;
	const bool widens = insn->has_partial || insn->out.type == ODPU_SUM ||
			    (scaled && records->largest_bias > INT_NEAR_BIAS) ||
			    tiling->largest_sum + records->largest_bias > INT32_MAX;
	bool wide = false;

	if (tiling->copies && !widens)
		stage.source = tile_view(tiling->op, PLACE_IN, tile);
	else
		wide = tiling->accumulate(tiling, worker, tile);
	if (sim_stopping(sim))
		return;
	if (!wide && widens) {
		sim->kernels->widen(tile->extent, sums->low, 0, true, sums);
		wide = true;
	}
	if (insn->has_partial)
		fold_partial_sums(tiling, tile, sums);
	if (insn->out.type == ODPU_SUM) {
		sim->kernels->store_sums(tile->extent, sums, &stage.out);
		return;
	}
	if (scaled)
		stage.scales = tile_view(tiling->op, PLACE_OTHER, tile);
	if (wide)
		sim->kernels->rescale_wide(tile->extent, records, scaled ? &stage.scales : NULL,
					   sums);
	stage.rescaled = wide;
	if (insn->has_addend)
		stage.addend = tile_view(tiling->op, PLACE_ADDEND, tile);
	if (insn->has_table)
		stage.table = &tiling->table;
	sim->kernels->output(tile->extent, &stage, sums);
}

static void run_large_group(const struct tiling *tiling, struct sim_worker *worker,
			    const struct tile *tile)
{
	const int columns = tiling_even_part(tile->extent.columns, INT_POSITIONS);
	const int rows = INT_POSITIONS / columns;
	struct tile part = *tile;

	tiling->sum_large_tile(tiling, worker, tile);
	for (int top = 0; top < tile->extent.rows; top += rows) {
		for (int left = 0; left < tile->extent.columns; left += columns) {
			part.row = tile->row + top;
			part.column = tile->column + left;
			part.extent.rows = (int)min64(rows, tile->extent.rows - top);
			part.extent.columns = (int)min64(columns, tile->extent.columns - left);
			run_group(tiling, worker, &part);
		}
	}
}

static void prepare_group(const struct tiling *tiling, struct sim_worker *worker,
			  const struct tile *tile)
{
	size_t stride = tiling->op->insn.shared_record ? 0 : sizeof(struct odpu_record);
	const uint8_t *records = tiling->op->places[PLACE_RECORDS].data;

	if (records)
		tiling->sim->kernels->unpack_records(records + tile->channel * stride, stride,
						     tile->extent.channels,
						     &worker->records[tile->group]);
	if (tiling->prepare)
		tiling->prepare(tiling, worker, tile);
}

static int64_t tile_count(const struct tiling *tiling)
{
	return ceil_div(tiling->op->insn.rows, tiling->rows) *
	       ceil_div(tiling->op->insn.columns, tiling->columns);
}

static int64_t task_count(const struct tiling *tiling)
{
	return tile_count(tiling) * ceil_div(tiling->channels, tiling->slab) * tiling->op->items;
}

static void run_task(const void *context, struct sim_worker *worker, int64_t task)
{
	const struct tiling *tiling = context;
	const struct odpu_insn *insn = &tiling->op->insn;
	int64_t tiles = tile_count(tiling), across = ceil_div(insn->columns, tiling->columns);
	int64_t slab = task / tiles, slabs = ceil_div(tiling->channels, tiling->slab);
	int end = (int)min64((slab % slabs + 1) * tiling->slab, tiling->channels);
	struct tile tile = { .item = (int)(slab / slabs),
			     .row = (int)(task % tiles / across) * tiling->rows,
			     .column = (int)(task % tiles % across) * tiling->columns,
			     .channel = (int)(slab % slabs) * tiling->slab };

	tile.extent.rows = (int)min64(tiling->rows, insn->rows - tile.row);
	tile.extent.columns = (int)min64(tiling->columns, insn->columns - tile.column);
	for (; tile.channel < end; tile.channel += tile.extent.channels, tile.group++) {
		tile.extent.channels = (int)min64(INT_GROUP, end - tile.channel);
		if (worker->slab != slab)
			prepare_group(tiling, worker, &tile);
		(tiling->sum_large_tile ? run_large_group : run_group)(tiling, worker, &tile);
	}
	worker->slab = slab;
}

/* Halves the tasks where that costs least. Returns false if they are small enough already. */
static bool split_tasks(struct tiling *tiling)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	bool large =
		!tiling->sum_large_tile && tiling->rows * tiling->columns >= 2 * LEAST_POSITIONS;

	if (tiling->slab > INT_GROUP)
		tiling->slab = (int)round_up(tiling->slab / 2, INT_GROUP);
	else if (large && tiling->rows > 1)
		tiling->rows = tiling_even_part(insn->rows, (tiling->rows + 1) / 2);
	else if (large)
		tiling->columns = tiling_even_part(insn->columns, (tiling->columns + 1) / 2);
	else if (tiling->slab > INT_GROUP / 2)
		tiling->slab = INT_GROUP / 2;
	else
		return false;
	return true;
}

/* Few tasks must divide evenly, and be of about one size. */
static bool shares_well(const struct tiling *tiling, int threads)
{
	const int last_slab = (tiling->channels - 1) % tiling->slab + 1;

	if (threads == 1 || task_count(tiling) >= 6 * (int64_t)threads)
		return true;
	return task_count(tiling) % threads == 0 &&
	       (last_slab == tiling->channels || tiling->slab - last_slab < INT_GROUP);
}

void tiling_run(struct tiling *tiling)
{
	const struct odpu_insn *insn = &tiling->op->insn;
	struct sim *sim = tiling->sim;
	int threads;

	tiling->channels = insn->opcode == ODPU_REDUCE ? 1 : insn->channels;
	if (insn->has_table)
		int_table_unpack(tiling->op->places[PLACE_TABLE].data, &tiling->table);
	tiling->slab = (int)round_up(
		tiling_even_part(tiling->channels, SIM_SLAB_GROUPS * INT_GROUP), INT_GROUP);
	threads =
		sim_threads_for(sim, (tiling->cycles + STAGE_CYCLES) * insn->rows * insn->columns *
					     tiling->channels * tiling->op->items);
	while (!shares_well(tiling, threads) && split_tasks(tiling))
		;
	sim_parallel(sim, threads, task_count(tiling), run_task, tiling);
}
