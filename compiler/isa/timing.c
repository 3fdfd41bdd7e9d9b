// SPDX-License-Identifier: MIT
#include "compiler/isa/timing.h"

#include "compiler/base/util.h"

#define CHIP_BYTES_PER_CYCLE(config) ((int64_t)(config)->matrix_depth)
#define MEMORY_PORTS 2
#define BURST_BEATS 16
#define BURSTS_IN_FLIGHT 16
#define SETUP_CYCLES 4
#define PIPELINE_CYCLES 24
#define INVERT_CYCLES 16

static int64_t run_count(const struct odpu_insn *insn)
{
	return (int64_t)insn->count[0] * insn->count[1] * insn->count[2];
}

int64_t timing_transfer(int64_t bytes, int64_t runs, const struct odpu_config *config)
{
	int64_t beats = ceil_div(bytes, config->beat_bytes);
	int64_t ports = runs * ceil_div(beats, MEMORY_PORTS);
	int64_t memory =
		runs * beats * config->beat_bytes * 10 / config->memory_bytes_per_10_cycles;
	int64_t trips =
		runs * ceil_div(beats, BURST_BEATS) * config->memory_latency / BURSTS_IN_FLIGHT;

	return max64(ports, max64(memory, trips));
}

/* How many pairs of an output and a tap read inside the input. */
static int64_t pairs_inside(const struct odpu_axis *axis, int64_t outputs)
{
	int64_t pairs = 0;

	for (int64_t tap = 0; tap < axis->taps; tap++) {
		int64_t origin = axis->origin + tap * axis->dilation;
		int64_t first = max64(0, ceil_div(-origin, axis->stride));
		int64_t end = min64(outputs, ceil_div(axis->size - origin, axis->stride));

		pairs += max64(0, end - first);
	}
	return pairs;
}

/* Cycles for one position's channels to pass an output stage with this many lanes. */
static int64_t drain_cycles(const struct odpu_insn *insn, int64_t channels, int lanes,
			    const struct odpu_config *config)
{
	int64_t sums = ceil_div(channels * isa_type_bytes(ODPU_SUM), CHIP_BYTES_PER_CYCLE(config));

	if (insn->has_partial || insn->out.type == ODPU_SUM)
		return max64(sums, ceil_div(channels, lanes));
	return ceil_div(channels, lanes);
}

/* The array holds a tile of weights while positions stream past, and loads the next meanwhile. */
static int64_t conv_cycles(const struct odpu_insn *insn, const struct odpu_config *config)
{
	int64_t positions = (int64_t)insn->rows * insn->columns;
	int64_t tiles = ceil_div(insn->depth, config->matrix_depth) << insn->weights.wide;
	int64_t work = pairs_inside(&insn->y, insn->rows) * pairs_inside(&insn->x, insn->columns) *
		       tiles * isa_type_bytes(insn->in.type);
	int64_t loads = ceil_div(positions, config->matrix_positions) * insn->y.taps *
			insn->x.taps * tiles * config->matrix_channels *
			min64(insn->depth, config->matrix_depth) / 64;
	int64_t drain =
		positions * drain_cycles(insn, min64(insn->channels, config->matrix_channels),
					 config->lanes, config);

	return ceil_div(insn->channels, config->matrix_channels) * max64(work, max64(loads, drain));
}

static int64_t window_cycles(const struct odpu_insn *insn, const struct odpu_config *config)
{
	int64_t passes =
		insn->x.dilation == 1 ? ceil_div(insn->x.taps, config->vector_taps) : insn->x.taps;
	int64_t groups = ceil_div((int64_t)insn->channels * isa_type_bytes(insn->in.type),
				  config->vector_channels);
	int64_t work = pairs_inside(&insn->y, insn->rows) * insn->columns * passes * groups;

	return max64(work << insn->weights.wide,
		     (int64_t)insn->rows * insn->columns *
			     drain_cycles(insn, insn->channels, config->lanes, config));
}

static int64_t work_cycles(const struct odpu_insn *insn, const struct odpu_config *config)
{
	int64_t positions = (int64_t)insn->rows * insn->columns;

	switch (insn->opcode) {
	case ODPU_LOAD:
	case ODPU_STORE:
		return timing_transfer(insn->bytes, run_count(insn), config);
	case ODPU_FILL:
	case ODPU_MOVE:
		return run_count(insn) * ceil_div(insn->bytes, CHIP_BYTES_PER_CYCLE(config));
	case ODPU_CONV:
		return conv_cycles(insn, config);
	case ODPU_WINDOW:
		return window_cycles(insn, config);
	case ODPU_ELEMENT:
		return positions * drain_cycles(insn, insn->channels, config->lanes, config);
	case ODPU_REDUCE:
		return positions * ceil_div(insn->depth, config->lanes);
	case ODPU_INVERT:
		return positions * insn->channels * INVERT_CYCLES;
	default:
		return ODPU_TABLE_ENTRIES;
	}
}

int64_t timing_busy(const struct odpu_insn *insn, const struct odpu_config *config)
{
	return SETUP_CYCLES + work_cycles(insn, config);
}

int64_t timing_latency(enum odpu_engine engine, const struct odpu_config *config)
{
	bool memory = engine == ODPU_ENGINE_LOAD || engine == ODPU_ENGINE_STORE;

	return PIPELINE_CYCLES + (memory ? config->memory_latency : 0);
}

/* When the engine's n-th last instruction finishes. */
static int64_t finish_time(const struct timing_engine *engine, uint32_t n)
{
	if (!n || n > engine->count || n > ODPU_QUEUE_DEPTH)
		return 0;
	return engine->recent[(engine->count - n) % ODPU_QUEUE_DEPTH].end;
}

/* Loads and stores share the memory. The later one in the stream pays for their overlap. */
static int64_t contention(const struct timing_engine *rival, int64_t latency, int64_t start,
			  int64_t end)
{
	int64_t overlap = 0;

	for (uint32_t n = 1; n <= rival->count && n <= ODPU_QUEUE_DEPTH; n++) {
		struct timing_span span = rival->recent[(rival->count - n) % ODPU_QUEUE_DEPTH];

		if (span.end <= start)
			break;
		overlap += max64(0, min64(end, span.end - latency) - max64(start, span.start));
	}
	return overlap;
}

struct timing_span timeline_add(struct timeline *timeline, const struct odpu_insn *insn)
{
	const struct odpu_config *config = timeline->config;
	const struct isa_format *format = isa_format(insn->opcode);
	struct timing_engine *engine = &timeline->engines[format->engine];
	int64_t latency = timing_latency(format->engine, config);
	struct timing_span span;

	timeline->dispatch = max64(max64(timeline->dispatch, config->memory_latency) +
					   format->bytes / config->beat_bytes,
				   finish_time(engine, ODPU_QUEUE_DEPTH));
	span.start = max64(timeline->dispatch, engine->free);
	for (int i = 0; i < ODPU_ENGINE_COUNT; i++)
		span.start = max64(span.start, finish_time(&timeline->engines[i], insn->wait[i]));
	engine->free = span.start + timing_busy(insn, config);
	if (insn->opcode == ODPU_LOAD || insn->opcode == ODPU_STORE) {
		int rival = insn->opcode == ODPU_LOAD ? ODPU_ENGINE_STORE : ODPU_ENGINE_LOAD;

		engine->free +=
			contention(&timeline->engines[rival], latency, span.start, engine->free);
	}
	span.end = engine->free + latency;
	engine->recent[engine->count++ % ODPU_QUEUE_DEPTH] = span;
	timeline->end = max64(timeline->end, span.end);
	return span;
}
