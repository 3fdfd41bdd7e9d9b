// SPDX-License-Identifier: MIT
#include "compiler/codegen/ledger.h"

#include <math.h>
#include <stdlib.h>

#include "compiler/graph/ops.h"

struct cause_text cause_text(enum cause cause)
{
	static const struct cause_text texts[CAUSE_COUNT] = {
		[CAUSE_MULTIPLYING] = { "multiplying", "multiplying in the matrix engine" },
		[CAUSE_IDLE_LANES] = { "idle_lanes", "idle lanes of the matrix engine" },
		[CAUSE_SIXTEEN_BITS] = { "sixteen_bits", "16-bit numbers in place of 8" },
		[CAUSE_WINDOWS] = { "windows", "depthwise convolutions and pools" },
		[CAUSE_ELEMENTS] = { "elements", "element-wise work" },
		[CAUSE_MOVES] = { "moves", "moving data on the chip" },
		[CAUSE_NORMS] = { "norms", "softmax and norms" },
		[CAUSE_TABLES] = { "tables", "setting activation tables" },
		[CAUSE_MEMORY] = { "memory", "waiting for tensors in memory" },
		[CAUSE_WEIGHTS] = { "weights", "waiting for weights" },
		[CAUSE_LATENCY] = { "latency", "start-up and pipeline latency" },
	};

	return texts[cause];
}

void ledger_open(struct ledger *ledger, struct stream_plan *plan)
{
	*ledger =
		(struct ledger){ .plan = plan,
				 .cycles = calloc(plan->nodes.count + 1, sizeof(*ledger->cycles)) };
	plan_allocated(plan, ledger->cycles);
}

static enum cause cause_of(const struct odpu_insn *insn, const struct node *node)
{
	switch (insn->opcode) {
	case ODPU_LOAD:
		return insn->buffer == ODPU_BUFFER_WEIGHTS ? CAUSE_WEIGHTS : CAUSE_MEMORY;
	case ODPU_STORE:
		return CAUSE_MEMORY;
	case ODPU_FILL:
	case ODPU_MOVE:
		return CAUSE_MOVES;
	case ODPU_MATRIX_TABLE:
	case ODPU_VECTOR_TABLE:
		return CAUSE_TABLES;
	case ODPU_CONV:
		return CAUSE_IDLE_LANES; /* until the layer's own MACs are taken out */
	default:
		if (node->op == OP_Q_NORM || node->op == OP_Q_SOFTMAX || node->op == OP_Q_ATTENTION)
			return CAUSE_NORMS;
		return insn->opcode == ODPU_WINDOW ? CAUSE_WINDOWS : CAUSE_ELEMENTS;
	}
}

/* The part of its time that a convolution would not take with 8-bit inputs and weights. */
static double wide_part(const struct odpu_insn *insn, const struct odpu_config *config)
{
	struct odpu_insn narrow;

	if (insn->in.type != ODPU_S16 && !insn->weights.wide)
		return 0;
	narrow = *insn;
	narrow.in.type = ODPU_U8;
	narrow.weights.wide = false;
	return fmax(0, 1 - timing_of(&narrow, config).busy / timing_of(insn, config).busy);
}

void ledger_book(void *user, const struct timeline_span *span)
{
	struct ledger *ledger = user;
	double *cycles = ledger->cycles[span->tag], wide = 0;
	enum cause cause;

	/* A frame's jobs have no layers. */
	if (!ledger->plan->nodes.count)
		return;
	cause = cause_of(&span->insn, ledger->plan->nodes.items[span->tag]);
	if (cause == CAUSE_IDLE_LANES || cause == CAUSE_WINDOWS)
		wide = span->counted * wide_part(&span->insn, ledger->plan->config);
	cycles[cause] += span->counted - wide;
	cycles[CAUSE_SIXTEEN_BITS] += wide;
	cycles[CAUSE_LATENCY] += span->stalled;
	ledger->booked += span->counted + span->stalled;
	ledger->last_node = span->tag;
}

void ledger_end_job(struct ledger *ledger)
{
	double total = (double)ledger->plan->program->cycles;

	ledger->cycles[ledger->last_node][CAUSE_LATENCY] += total - ledger->booked;
	ledger->booked = total;
}

/* Rounds so that the results add up to the rounded sum. */
static uint64_t round_part(double *sum, double part)
{
	double before = round(*sum);

	*sum += fmax(part, 0);
	return (uint64_t)(round(*sum) - before);
}

void ledger_close(struct ledger *ledger)
{
	struct stream_plan *plan = ledger->plan;
	double peak = plan->config->matrix_depth * plan->config->matrix_channels;
	double causes[CAUSE_COUNT] = { 0 }, sum = 0;

	for (size_t i = 0; i < plan->nodes.count && !plan->status; i++) {
		const struct node *node = plan->nodes.items[i];
		struct program_layer layer = { (uint64_t)node->id, 0 };
		double *cycles = ledger->cycles[i];

		if (!node->on_device)
			continue;
		cycles[CAUSE_MULTIPLYING] =
			fmin(cycles[CAUSE_IDLE_LANES], (double)node_macs(node) / peak);
		cycles[CAUSE_IDLE_LANES] -= cycles[CAUSE_MULTIPLYING];
		for (int cause = 0; cause < CAUSE_COUNT; cause++) {
			layer.cycles += round_part(&sum, cycles[cause]);
			causes[cause] += cycles[cause];
		}
		plan_allocated(plan, vector_push(&plan->program->layers, layer));
	}
	sum = 0;
	for (int cause = 0; cause < CAUSE_COUNT; cause++)
		plan->program->causes[cause] = round_part(&sum, causes[cause]);
	free(ledger->cycles);
}
