// SPDX-License-Identifier: MIT
/* Loads, stores, fills and moves. */
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/isa/footprint.h"
#include "libaccel/device/sim/state.h"
#include "libaccel/kernels/unroll.h"

#define TASK_BYTES 32768
#define SQUARE_BYTES 16
/* An instruction's, and one over the items of a batch. */
#define LOOPS (ODPU_LOOPS + 1)

struct loop {
	int64_t count;
	ptrdiff_t from, to;
};

/* A transfer between host addresses. A task is a piece of one run, or a box of whole runs. */
struct transfer {
	const struct odpu_insn *insn;
	const uint8_t *from;
	uint8_t *to;
	int64_t bytes;
	struct loop loops[LOOPS];
	int64_t steps[LOOPS];
	bool transposes; /* runs are adjacent along loop 0 in `to`, and along loop 1 in `from` */
};

typedef uint8_t bytes16 __attribute__((vector_size(SQUARE_BYTES)));

INLINE void copy_piece(uint8_t *to, const uint8_t *from, int piece, uint8_t flip)
{
	bytes16 value = { 0 };
	uint64_t word = 0;

	if (piece == sizeof(value)) {
		memcpy(&value, from, piece);
		value ^= flip;
		memcpy(to, &value, piece);
	} else {
		memcpy(&word, from, piece);
		word ^= flip * (UINT64_MAX / UINT8_MAX);
		memcpy(to, &word, piece);
	}
}

/* In pieces of a fixed size, the last of which may overlap the one before it. */
INLINE void copy_runs_by(uint8_t *to, const uint8_t *from, int64_t bytes, struct loop loop,
			 int piece, uint8_t flip)
{
	for (int64_t i = 0; i < loop.count; i++) {
		uint8_t *out = to + i * loop.to;
		const uint8_t *in = from + i * loop.from;

		for (int64_t done = 0; done + piece < bytes; done += piece)
			copy_piece(out + done, in + done, piece, flip);
		copy_piece(out + bytes - piece, in + bytes - piece, piece, flip);
	}
}

static void copy_runs(uint8_t *to, const uint8_t *from, int64_t bytes, struct loop loop,
		      uint8_t flip)
{
	if (bytes > 128 && !flip) {
		for (int64_t i = 0; i < loop.count; i++)
			memmove(to + i * loop.to, from + i * loop.from, bytes);
	} else if (bytes >= 16) {
		copy_runs_by(to, from, bytes, loop, 16, flip);
	} else if (bytes >= 8) {
		copy_runs_by(to, from, bytes, loop, 8, flip);
	} else if (bytes > 4) {
		copy_runs_by(to, from, bytes, loop, 4, flip);
	} else if (bytes == 4) {
		copy_runs_by(to, from, 4, loop, 4, flip);
	} else if (bytes == 3) {
		copy_runs_by(to, from, 3, loop, 2, flip);
	} else if (bytes == 2) {
		copy_runs_by(to, from, 2, loop, 2, flip);
	} else {
		copy_runs_by(to, from, 1, loop, 1, flip);
	}
}

static void fill_runs(uint8_t *to, int64_t bytes, struct loop loop, uint16_t value)
{
	for (int64_t i = 0; i < loop.count; i++) {
		uint8_t *out = to + i * loop.to;

		memset(out, (uint8_t)value, bytes);
		for (int64_t odd = 1; value >> 8 != (uint8_t)value && odd < bytes; odd += 2)
			out[odd] = value >> 8;
	}
}

/* Byte i of the interleaving of two vectors' elements, from their lower or upper halves. */
#define ZIP(i, size, half) \
	((i) / (size) % 2 * 16 + (half)*8 + (i) / (size) / 2 * (size) + (i) % (size))
#define ZIP4(i, ...)                                                           \
	ZIP(i, __VA_ARGS__), ZIP(i + 1, __VA_ARGS__), ZIP(i + 2, __VA_ARGS__), \
		ZIP(i + 3, __VA_ARGS__)
#define ZIP16(...) \
	ZIP4(0, __VA_ARGS__), ZIP4(4, __VA_ARGS__), ZIP4(8, __VA_ARGS__), ZIP4(12, __VA_ARGS__)
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (bytes16){ __VA_ARGS__ })
#endif
#define INTERLEAVE(a, b, size, half)                   \
	((size) == 1   ? SHUFFLE(a, b, ZIP16(1, half)) \
	 : (size) == 2 ? SHUFFLE(a, b, ZIP16(2, half)) \
		       : SHUFFLE(a, b, ZIP16(4, half)))

/* Interleaving the halves of n rows, log2(n) times over, transposes them. */
INLINE void transpose_square(uint8_t *to, ptrdiff_t to_stride, const uint8_t *from,
			     ptrdiff_t from_stride, int size, uint8_t flip)
{
	const int n = SQUARE_BYTES / size;
	bytes16 rows[SQUARE_BYTES], next[SQUARE_BYTES];

	UNROLL
	for (int i = 0; i < n; i++)
		memcpy(&rows[i], from + i * from_stride, SQUARE_BYTES);
	UNROLL
	for (int round = 0; round < __builtin_ctz(n); round++) {
		UNROLL
		for (int i = 0; i < n / 2; i++) {
			next[2 * i] = INTERLEAVE(rows[i], rows[i + n / 2], size, 0);
			next[2 * i + 1] = INTERLEAVE(rows[i], rows[i + n / 2], size, 1);
		}
		UNROLL
		for (int i = 0; i < n; i++)
			rows[i] = next[i];
	}
	UNROLL
	for (int i = 0; i < n; i++) {
		rows[i] ^= flip;
		memcpy(to + i * to_stride, &rows[i], SQUARE_BYTES);
	}
}

/* Both counts are at least a square's. The last squares overlap those before them. */
INLINE void transpose(uint8_t *to, const uint8_t *from, struct loop inner, struct loop outer,
		      int size, uint8_t flip)
{
	const int n = SQUARE_BYTES / size;

	for (int64_t j = 0; j < outer.count; j += n) {
		int64_t row = min64(j, outer.count - n);

		for (int64_t i = 0; i < inner.count; i += n) {
			int64_t column = min64(i, inner.count - n);

			transpose_square(to + row * outer.to + column * size, outer.to,
					 from + column * inner.from + row * size, inner.from, size,
					 flip);
		}
	}
}

static void run_plane(const struct transfer *transfer, uint8_t *to, const uint8_t *from,
		      int64_t bytes, struct loop inner, struct loop outer)
{
	uint8_t flip = transfer->insn->flip ? 0x80 : 0;

	if (transfer->transposes && min64(inner.count, outer.count) * bytes >= SQUARE_BYTES) {
		if (bytes == 1)
			transpose(to, from, inner, outer, 1, flip);
		else if (bytes == 2)
			transpose(to, from, inner, outer, 2, flip);
		else
			transpose(to, from, inner, outer, 4, flip);
		return;
	}
	for (int64_t j = 0; j < outer.count; j++) {
		if (transfer->insn->opcode == ODPU_FILL)
			fill_runs(to + j * outer.to, bytes, inner, (uint16_t)transfer->insn->value);
		else
			copy_runs(to + j * outer.to, from + j * outer.from, bytes, inner, flip);
	}
}

static void run_task(const void *context, struct sim_worker *worker, int64_t task)
{
	const struct transfer *transfer = context;
	int64_t pieces = ceil_div(transfer->bytes, TASK_BYTES), start = task % pieces * TASK_BYTES;
	const uint8_t *from = transfer->from + start;
	uint8_t *to = transfer->to + start;
	struct loop loops[LOOPS];

	(void)worker;
	task /= pieces;
	for (int i = 0; i < LOOPS; i++) {
		int64_t step = transfer->steps[i], parts = ceil_div(transfer->loops[i].count, step);
		int64_t first = task % parts * step;

		loops[i] = transfer->loops[i];
		loops[i].count = min64(step, loops[i].count - first);
		from += first * loops[i].from;
		to += first * loops[i].to;
		task /= parts;
	}
	for (int64_t j = 0; j < loops[3].count; j++) {
		for (int64_t k = 0; k < loops[2].count; k++)
			run_plane(transfer, to + j * loops[3].to + k * loops[2].to,
				  from + j * loops[3].from + k * loops[2].from,
				  min64(TASK_BYTES, transfer->bytes - start), loops[0], loops[1]);
	}
}

static void swap_loops(struct loop *loops, int a, int b)
{
	struct loop loop = loops[a];

	loops[a] = loops[b];
	loops[b] = loop;
}

/* Runs do not overlap in a valid stream, so their order is free. */
static void order_loops(struct transfer *transfer)
{
	struct loop *loops = transfer->loops;
	int64_t bytes = transfer->bytes;

	for (int i = 0; i < LOOPS * LOOPS; i++) {
		int inner = i / LOOPS, outer = i % LOOPS;

		if (bytes > 4 || bytes == 3 || inner == outer || loops[inner].to != bytes ||
		    loops[outer].from != bytes ||
		    min64(loops[inner].count, loops[outer].count) * bytes < SQUARE_BYTES)
			continue;
		swap_loops(loops, 0, inner);
		swap_loops(loops, 1, outer ? outer : inner);
		transfer->transposes = true;
		return;
	}
	if (loops[0].count < 8 && loops[1].count > loops[0].count)
		swap_loops(loops, 0, 1);
}

/* Makes the runs, and then the inner loops, as long as they can be. */
static void merge_loops(struct transfer *transfer, struct loop items)
{
	const struct odpu_insn *insn = transfer->insn;
	bool fill = insn->opcode == ODPU_FILL;
	int used = 0;

	transfer->bytes = insn->bytes;
	for (int i = 0; i < LOOPS; i++) {
		struct loop loop = i < ODPU_LOOPS
					   ? (struct loop){ insn->count[i], insn->from.stride[i],
							    insn->to.stride[i] }
					   : items;
		struct loop *last = &transfer->loops[max64(used - 1, 0)];
		int64_t bytes = transfer->bytes;

		if (loop.count == 1)
			continue;
		if (loop.to == bytes && (fill ? bytes % 2 == 0 : loop.from == bytes))
			transfer->bytes *= loop.count;
		else if (used && loop.to == last->count * last->to &&
			 loop.from == last->count * last->from)
			last->count *= loop.count;
		else
			transfer->loops[used++] = loop;
	}
	while (used < LOOPS)
		transfer->loops[used++] = (struct loop){ 1, 0, 0 };
}

static void run_transfer(struct sim *sim, struct transfer *transfer)
{
	int64_t tasks = ceil_div(transfer->bytes, TASK_BYTES);
	int64_t room = max64(TASK_BYTES / transfer->bytes, 1);
	double cycles = 1 + (double)transfer->bytes / 24;

	order_loops(transfer);
	for (int i = 0; i < LOOPS; i++) {
		int64_t count = transfer->loops[i].count;
		int64_t parts = ceil_div(count, transfer->transposes && !i ? 256 : room);

		transfer->steps[i] = ceil_div(count, parts);
		room = max64(room / transfer->steps[i], 1);
		tasks *= ceil_div(count, transfer->steps[i]);
		cycles *= (double)count;
	}
	sim_parallel(sim, sim_threads_for(sim, cycles), tasks, run_task, transfer);
}

/* For memory that is scattered or partly missing: in order, so that a fault is the first one. */
static void run_through_bus(struct sim *sim, const struct odpu_insn *insn, uint8_t *chip,
			    struct sim_result *result)
{
	bool store = insn->opcode == ODPU_STORE;
	int64_t runs = (int64_t)insn->count[0] * insn->count[1] * insn->count[2];

	for (int64_t run = 0; run < runs && !sim_stopping(sim); run++) {
		int64_t from = insn->from.address, to = insn->to.address, rest = run;

		for (int i = 0; i < ODPU_LOOPS; rest /= insn->count[i++]) {
			from += rest % insn->count[i] * insn->from.stride[i];
			to += rest % insn->count[i] * insn->to.stride[i];
		}
		if (!sim_job_copy(sim->job, sim->job->bases[insn->base] + (store ? to : from),
				  chip + (store ? from : to), insn->bytes, store, result))
			return;
	}
}

/* The host memory of a region, if that is all in one piece. */
static uint8_t *map_region(const struct sim_job *job, const struct region *region, bool write)
{
	uint64_t address = job->bases[region->space - SPACE_MEMORY] + region->start;
	size_t bytes;
	uint8_t *memory = job->bus.map(job->bus.context, address, write, &bytes);

	return memory && bytes >= (uint64_t)(region->end - region->start) ? memory : NULL;
}

/* Whether a load fills a range of its buffer with one run, or with long ones in order. */
static bool can_borrow(const struct transfer *transfer)
{
	const struct loop *loops = transfer->loops;

	if (loops[0].count == 1)
		return true;
	return loops[1].count == 1 && loops[0].to == transfer->bytes &&
	       transfer->bytes >= ODPU_WEIGHT_ALIGN && loops[0].from >= transfer->bytes &&
	       loops[0].count * loops[0].from <= INT32_MAX;
}

static void load(struct sim *sim, struct transfer *transfer, const struct footprint *footprint,
		 struct sim_result *result)
{
	const struct odpu_insn *insn = transfer->insn;
	const struct region *write = &footprint->write;
	const uint8_t *memory = map_region(sim->job, &footprint->reads[0], false);
	uint8_t *chip = insn->buffer ? sim->weights.bytes : sim->data;

	if (insn->buffer && memory && can_borrow(transfer)) {
		weights_borrow(&sim->weights,
			       (struct loan){ write->start, write->end, write->start,
					      transfer->bytes, transfer->loops[0].from, memory });
		return;
	}
	if (insn->buffer)
		weights_settle(&sim->weights, write->start, write->end);
	if (!memory) {
		run_through_bus(sim, insn, chip, result);
		return;
	}
	transfer->from = memory + (insn->from.address - footprint->reads[0].start);
	transfer->to = chip + insn->to.address;
	run_transfer(sim, transfer);
}

static void store(struct sim *sim, struct transfer *transfer, const struct region *write,
		  struct sim_result *result)
{
	const struct odpu_insn *insn = transfer->insn;
	uint8_t *memory = map_region(sim->job, write, true);

	if (!memory) {
		weights_settle(&sim->weights, 0, sim->config->weight_bytes);
		run_through_bus(sim, insn, sim->data, result);
		return;
	}
	weights_settle_memory(&sim->weights, memory, write->end - write->start);
	transfer->from = sim->data + insn->from.address;
	transfer->to = memory + (insn->to.address - write->start);
	run_transfer(sim, transfer);
}

void sim_transfer(struct sim *sim, const struct odpu_insn *insn, struct sim_result *result)
{
	struct transfer transfer = { .insn = insn };
	struct footprint footprint;

	isa_footprint(insn, &footprint);
	merge_loops(&transfer, (struct loop){ 1, 0, 0 });
	if (insn->opcode == ODPU_LOAD)
		load(sim, &transfer, &footprint, result);
	else
		store(sim, &transfer, &footprint.write, result);
}

void sim_move(struct sim *sim, const struct sim_op *op)
{
	const enum whole_place from = op->insn.opcode == ODPU_FILL ? PLACE_OUT : PLACE_IN;
	struct transfer transfer = { .insn = &op->insn,
				     .from = op->places[from].data + op->insn.from.address,
				     .to = op->places[PLACE_OUT].data + op->insn.to.address };

	merge_loops(&transfer, (struct loop){ op->items, op->places[from].item_stride,
					      op->places[PLACE_OUT].item_stride });
	run_transfer(sim, &transfer);
}
