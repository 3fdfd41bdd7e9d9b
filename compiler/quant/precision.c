// SPDX-License-Identifier: MIT
/*
 * Everything starts at 8 bits. While the integer graph, run on the held samples, is noisier than
 * the aim, the candidates that remove the most noise for each added cycle get 16.
 */
#include "compiler/quant/precision.h"

#include <math.h>
#include <stdlib.h>

#include "compiler/quant/tune.h"

/* Signal-to-noise ratios in dB: one to reach at any price, and one to reach if it is cheap. */
#define REQUIRED_SNR TUNE("RS", 27)
#define DESIRED_SNR TUNE("DS", 33)
#define SUFFICIENT_SNR TUNE("SS", 31) /* without a search */
#define CHEAP TUNE("CH", 0.04)	      /* as a share of the cycles at 8 bits */
#define BARGAIN 0.01		      /* likewise, if all candidates were such */
#define PREDICTION_MARGIN 0.85
#define MAX_ROUNDS 5

struct search {
	struct trial *trial;
	struct candidates candidates;
	struct graph *graph;
	struct distortion distortion;
	int widened; /* candidates, from the first */
};

static double noise_ratio(double decibels)
{
	return pow(10, -decibels / 10);
}

static struct candidate *add_candidate(struct candidates *candidates, bool *wide)
{
	candidates->items[candidates->count].wide = wide;
	return &candidates->items[candidates->count++];
}

static int list_candidates(struct plan *plan, struct candidates *candidates, struct error *error)
{
	size_t tensors = plan->graph->tensors.count, nodes = plan->graph->node_ids;

	candidates->items =
		arena_alloc(&plan->arena, tensors + 2 * nodes, sizeof(struct candidate));
	candidates->of_family = arena_alloc(&plan->arena, tensors, sizeof(struct candidate *));
	candidates->of_weights = arena_alloc(&plan->arena, nodes, sizeof(struct candidate *));
	candidates->of_table = arena_alloc(&plan->arena, nodes, sizeof(struct candidate *));
	if (plan->arena.failed)
		return fail_no_memory(error);
	for_each_tensor(tensor, plan->graph)
	{
		struct activation *family = family_of(plan, tensor);

		if (activation_of(plan, tensor)->is_source && !family->wide &&
		    !candidates->of_family[family->family])
			candidates->of_family[family->family] =
				add_candidate(candidates, &family->wide);
	}
	for_each_layer(layer, plan)
	{
		if (layer->kind == LAYER_FILTER && !layer->filter.tensor->quant.count)
			candidates->of_weights[layer->first->id] =
				add_candidate(candidates, &layer->filter.wide);
		if (layer->gate && candidates->of_family[family_of(plan, layer->output)->family])
			candidates->of_table[layer->first->id] =
				add_candidate(candidates, &layer->gate->chosen);
	}
	return 0;
}

static int rebuild(struct search *search, struct error *error)
{
	struct trial *trial = search->trial;
	struct session session;
	int status;

	graph_destroy(search->graph);
	search->graph = NULL;
	TRY(choose_formats(trial->plan, error));
	TRY(emit_graph(trial->plan, &search->graph, error));
	if (!trial->gauges || search->widened == search->candidates.count) {
		search->distortion = (struct distortion){ 0 };
		return 0;
	}
	status = session_open(&session, trial, search->graph, NULL, error);
	if (!status)
		status = session_measure(&session, trial->sample_count, NULL, NULL,
					 &search->distortion, error);
	session_close(&session);
	return status;
}

/* The narrow candidate that removes the most noise for its cycles, among those within `limit`. */
static struct candidate *best_buy(const struct candidates *candidates, double limit)
{
	struct candidate *best = NULL;

	for (int i = 0; i < candidates->count; i++) {
		struct candidate *candidate = &candidates->items[i];

		if (!*candidate->wide && candidate->cycles <= limit &&
		    (!best || candidate->error * best->cycles > best->error * candidate->cycles))
			best = candidate;
	}
	return best;
}

/* Widens until the prediction meets the aims. `budget` is what is left for the desired one. */
static void widen(struct search *search, double *budget)
{
	struct candidates *candidates = &search->candidates;
	double remaining = 0, gain;

	for (int i = 0; i < candidates->count; i++)
		remaining += *candidates->items[i].wide ? 0 : candidates->items[i].error;
	gain = remaining > 0 ? search->distortion.worst / remaining : 0;
	if (search->distortion.worst > noise_ratio(REQUIRED_SNR))
		gain /= PREDICTION_MARGIN;
	while (gain * remaining > noise_ratio(DESIRED_SNR)) {
		bool required = gain * remaining > noise_ratio(REQUIRED_SNR);
		struct candidate *best = best_buy(candidates, required ? INFINITY : *budget);

		if (!best)
			return;
		*best->wide = true;
		remaining -= best->error;
		*budget -= best->cycles;
		search->widened++;
	}
}

/* Such as the vectors of a squeeze-and-excite block: not worth measuring. */
static void take_bargains(struct search *search)
{
	struct candidates *candidates = &search->candidates;

	estimate_cycles(search->trial, candidates);
	for (int i = 0; i < candidates->count; i++) {
		*candidates->items[i].wide = candidates->items[i].cycles <=
					     BARGAIN * candidates->cycles / candidates->count;
		search->widened += *candidates->items[i].wide;
	}
}

static int refine(struct search *search, struct error *error)
{
	double budget;

	TRY(list_candidates(search->trial->plan, &search->candidates, error));
	if (search->trial->gauges)
		take_bargains(search);
	TRY(rebuild(search, error));
	TRACE("8 bits: %.1f dB, %.0f cycles, %d candidates", -10 * log10(search->distortion.worst),
	      search->candidates.cycles, search->candidates.count);
	if (search->distortion.worst <= noise_ratio(SUFFICIENT_SNR))
		return 0;
	TRY(measure_sensitivity(search->trial, &search->candidates, error));
	TRACE_CANDIDATES(search);
	budget = CHEAP * search->candidates.cycles;
	for (int round = 0; round < MAX_ROUNDS; round++) {
		int before = search->widened;

		widen(search, &budget);
		if (search->widened == before)
			break;
		TRY(rebuild(search, error));
		estimate_cycles(search->trial, &search->candidates);
		TRACE("%d wide: %.1f dB, %.0f cycles", search->widened,
		      -10 * log10(search->distortion.worst), search->candidates.cycles);
		if (search->distortion.worst <= noise_ratio(REQUIRED_SNR))
			break;
	}
	return 0;
}

int choose_precision(struct trial *trial, struct graph **result, struct error *error)
{
	struct search search = { .trial = trial };
	int status = refine(&search, error);

	if (status)
		graph_destroy(search.graph);
	else
		*result = search.graph;
	return status;
}
