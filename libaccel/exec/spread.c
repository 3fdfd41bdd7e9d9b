// SPDX-License-Identifier: MIT
#include "libaccel/exec/spread.h"

#include <string.h>

#include "compiler/base/util.h"
#include "compiler/passes/passes.h"
#include "libaccel/exec/batch.h"
#include "libaccel/exec/direct.h"
#include "libaccel/exec/evaluator.h"
#include "libaccel/exec/task.h"

void spread_init(struct spread *spread, struct engine *engines, int count, unsigned int turn,
		 struct arena *arena)
{
	*spread = (struct spread){ .graph = engines->settings.graph,
				   .lanes = arena_alloc(arena, count, sizeof(struct lane)),
				   .lane_count = count };
	for (int i = 0; count > 1 && i < CACHED_SPECIALISATIONS; i++)
		spread->verdicts[i].shapes =
			arena_alloc(arena, spread->graph->inputs.count, sizeof(struct shape));
	for (int i = 0; spread->lanes && i < count; i++) {
		spread->lanes[i].runner.engine = &engines[(turn + i) % count];
		spread->lanes[i].inputs =
			arena_alloc(arena, spread->graph->inputs.count, sizeof(struct value));
	}
}

void spread_release(struct spread *spread)
{
	for (int i = 0; i < spread->lane_count; i++) {
		worker_destroy(spread->lanes[i].worker);
		runner_release(&spread->lanes[i].runner);
	}
}

/* 0 unless every input starts with the same dimension, which the model leaves open. */
static int64_t open_batch(const struct graph *graph, const struct value *inputs)
{
	for (size_t i = 0; i < graph->inputs.count; i++) {
		const struct shape *declared = &graph->inputs.items[i].tensor->shape;

		if (declared->rank < 1 || declared->dims[0] != UNKNOWN ||
		    inputs[i].shape.dims[0] != inputs[0].shape.dims[0])
			return 0;
	}
	return graph->inputs.count ? inputs[0].shape.dims[0] : 0;
}

/* A model that cannot take this batch is no failure, and leaves NULL. */
static int specialise_for_batch(const struct graph *graph, struct shape *shapes, int64_t batch,
				struct graph **result, struct error *error)
{
	struct evaluator_context context = { .threads = 1 };
	struct evaluator evaluator = evaluator_for(&context);
	int status;

	for (size_t i = 0; i < graph->inputs.count; i++)
		shapes[i].dims[0] = batch;
	status = graph_specialise(graph, shapes, &evaluator, result, error);
	return status == STATUS_NO_MEMORY ? status : 0;
}

/* The proof is for these very sizes: x[:4] keeps a batch of 4 apart, and cuts one of 5. */
static int judge(const struct graph *graph, struct spread_verdict *verdict, int64_t lanes,
		 struct error *error)
{
	int64_t batch = verdict->shapes[0].dims[0];
	struct graph *whole, *part;
	int status = specialise_for_batch(graph, verdict->shapes, batch, &whole, error);

	verdict->separable = whole;
	for (int64_t share = batch / lanes; verdict->separable && share <= ceil_div(batch, lanes);
	     share++) {
		verdict->separable = false;
		status = specialise_for_batch(graph, verdict->shapes, share, &part, error);
		if (part)
			status = batch_prove_separable(whole, part, ROUNDING_ALIKE,
						       &verdict->separable, error);
		graph_destroy(part);
	}
	graph_destroy(whole);
	/* No batch of 0 is judged, so a verdict that is not reached is never found. */
	for (size_t i = 0; i < graph->inputs.count; i++)
		verdict->shapes[i].dims[0] = status ? 0 : batch;
	return status;
}

static const struct spread_verdict *find_verdict(const struct spread *spread,
						 const struct value *inputs)
{
	for (int i = 0; i < CACHED_SPECIALISATIONS; i++) {
		size_t same = 0;

		while (same < spread->graph->inputs.count &&
		       shape_equal(&spread->verdicts[i].shapes[same], &inputs[same].shape))
			same++;
		if (same == spread->graph->inputs.count)
			return &spread->verdicts[i];
	}
	return NULL;
}

static int choose_lanes(struct spread *spread, const struct value *inputs, struct error *error)
{
	const struct direct_input *direct = spread->lanes[0].runner.run.direct;
	int64_t lanes = min64(open_batch(spread->graph, inputs), spread->lane_count);
	const struct spread_verdict *verdict;

	spread->lanes_used = 1;
	/* An image that is read in place is known to the first device only. */
	if (lanes < 2 || (direct && direct->active))
		return 0;
	verdict = find_verdict(spread, inputs);
	if (!verdict) {
		struct spread_verdict *oldest =
			&spread->verdicts[spread->verdict_count++ % CACHED_SPECIALISATIONS];

		for (size_t i = 0; i < spread->graph->inputs.count; i++)
			oldest->shapes[i] = inputs[i].shape;
		TRY(judge(spread->graph, oldest, lanes, error));
		verdict = oldest;
	}
	if (verdict->separable)
		spread->lanes_used = (int)lanes;
	return 0;
}

static void deal_inputs(struct spread *spread, const struct value *inputs)
{
	int64_t batch = inputs[0].shape.dims[0], first = 0;

	for (int lane = 0; lane < spread->lanes_used; lane++) {
		int64_t share = batch / spread->lanes_used + (lane < batch % spread->lanes_used);

		for (size_t i = 0; i < spread->graph->inputs.count; i++) {
			struct value *input = &spread->lanes[lane].inputs[i];

			*input = inputs[i];
			input->shape.dims[0] = first;
			input->data = (uint8_t *)input->data + value_bytes(input);
			input->shape.dims[0] = share;
		}
		first += share;
	}
}

static int run_share(void *user, struct error *error)
{
	struct lane *lane = user;

	return runner_run(&lane->runner, lane->inputs, NULL, error);
}

static int run_shares(struct spread *spread, struct error *error)
{
	struct lane *lanes = spread->lanes;
	int started = 1, status = 0;

	while (!status && started < spread->lanes_used) {
		status = worker_start(&lanes[started].worker, run_share, &lanes[started], error);
		started += !status;
	}
	if (!status)
		status = run_share(&lanes[0], error);
	for (int i = 1; i < started; i++) {
		struct error later;
		int result = worker_finish(lanes[i].worker, status ? &later : error);

		status = status ? status : result;
	}
	return status;
}

int spread_run(struct spread *spread, const struct value *inputs,
	       const struct output_target *targets, struct error *error)
{
	TRY(choose_lanes(spread, inputs, error));
	if (spread->lanes_used == 1)
		return runner_run(&spread->lanes[0].runner, inputs, targets, error);
	deal_inputs(spread, inputs);
	return run_shares(spread, error);
}

static struct value lane_output(const struct spread *spread, int lane, int index)
{
	return frame_output(&spread->lanes[lane].runner.frame, index);
}

static bool shares_an_input(const struct exec_plan *plan, int output)
{
	int index = plan->storage_of[plan->graph->outputs.items[output].tensor->id];

	return index != NO_STORAGE && plan->storages.items[index].kind == STORAGE_INPUT;
}

struct value spread_output(const struct spread *spread, int index)
{
	struct value output = lane_output(spread, 0, index);

	if (spread->lanes_used > 1 || shares_an_input(spread->lanes[0].runner.frame.plan, index))
		output.data = NULL;
	for (int i = 1; i < spread->lanes_used; i++)
		output.shape.dims[0] += lane_output(spread, i, index).shape.dims[0];
	return output;
}

void spread_copy_output(const struct spread *spread, int index, void *data)
{
	uint8_t *next = data;

	for (int i = 0; i < spread->lanes_used; i++) {
		struct value part = lane_output(spread, i, index);

		if (next != part.data && value_bytes(&part))
			memmove(next, part.data, value_bytes(&part));
		next += value_bytes(&part);
	}
}
