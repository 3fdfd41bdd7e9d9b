// SPDX-License-Identifier: MIT
/* The quantiser's steps, in order. docs/quantisation.md explains them. */
#include "compiler/quant/quant.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "compiler/graph/mapped.h"
#include "compiler/graph/verify.h"
#include "compiler/passes/passes.h"
#include "compiler/quant/precision.h"

#define MOST_FALLBACK_ROUNDS 8
/* To beat the default aim, only a few layers that stand out go to the CPU. */
#define FEW_LAYERS 4
#define WORTH_THE_CPU 0.5 /* the noise that remains, if the aim is still missed */

struct progress {
	struct quantiser job;
	struct quant_report *report;
	struct outcome best;
	struct fallback fallback;
	bool done;
};

static int plan_layers(struct quant_plan *plan, bool calibrated, struct error *error)
{
	plan->activations =
		arena_alloc(&plan->arena, plan->graph->tensors.count, sizeof(struct activation));
	plan->layer_of = arena_alloc(&plan->arena, plan->graph->node_ids, sizeof(struct layer *));
	if (plan->arena.failed)
		return fail_no_memory(error);
	TRY(place_nodes(plan, error));
	plan->stale = false;
	TRY(form_layers(plan, error));
	adopt_own_formats(plan);
	if (!calibrated)
		require_own_formats(plan);
	if (plan->arena.failed)
		return fail_no_memory(error);
	return plan->stale ? 0 : form_families(plan, error);
}

static void refuse_overflows(struct quant_plan *plan)
{
	static const char reason[] = "it meets infinities, NaNs or values too large for integers";

	for_each_tensor(tensor, plan->graph) {
		const struct statistics *statistics = activation_of(plan, tensor)->statistics;

		if (!statistics || !statistics->overflowed)
			continue;
		if (tensor->producer)
			send_to_cpu(plan, tensor->producer, reason);
		for_each_use(use, tensor)
			send_to_cpu(plan, use->node, reason);
	}
}

static bool uses_device(const struct graph *graph)
{
	for_each_node(node, graph)
		if (node->on_device)
			return true;
	return false;
}

/* Leaves the plan stale if a node turns out to belong on the CPU. */
static int prepare(const struct quantiser *job, struct trial *trial, struct error *error)
{
	struct quant_plan *plan = trial->plan;

	TRY(plan_layers(plan, job->samples, error));
	if (plan->stale)
		return 0;
	measure_constants(plan);
	if (plan->arena.failed)
		return fail_no_memory(error);
	refuse_overflows(plan);
	if (!plan->stale && job->samples && uses_device(plan->graph)) {
		TRY(calibrate(trial, error));
		TRY(stress_ranges(job, trial, error));
		apply_assurances(job, plan);
		refuse_overflows(plan);
		if (!plan->stale && !graph_has_own_scales(plan->graph)) {
			separate_parts(trial);
			heed_near_poles(plan);
			heed_growing_noise(job, plan);
		}
	}
	if (!plan->stale && job->samples)
		TRY(apply_pins(plan, job->samples->calibration, error));
	if (!plan->stale)
		TRY(make_tables(plan, error));
	if (plan->stale)
		return 0;
	/* Without samples there is no telling whether 8 bits would do. */
	for_each_layer(layer, plan)
		layer->filter.wide |= !job->samples;
	TRY(weigh_channels(plan, error));
	return survey_filter_inputs(trial, error);
}

static bool depends_on_samples(const struct quant_plan *plan)
{
	for_each_tensor(tensor, plan->graph)
		if (activation_of(plan, tensor)->is_source && !tensor->data)
			return true;
	for_each_layer(layer, plan)
		if (layer->kind == LAYER_FILTER && !layer->filter.tensor->quant.count)
			return true;
	return false;
}

static void describe(const struct trial *trial, struct quant_report *report)
{
	report->used_samples = depends_on_samples(trial->plan);
	report->float_nodes = 0;
	for_each_node(node, trial->plan->graph)
		report->float_nodes += node->cpu_reason == too_coarse_reason;
	report_gauges(trial, report);
}

/* Whether the float nodes of a later outcome have paid for themselves. */
static bool is_better(const struct progress *progress, const struct outcome *outcome)
{
	return !progress->best.graph || outcome->noise <= outcome->required ||
	       (progress->fallback.most_layers != FEW_LAYERS &&
		outcome->noise <= progress->best.noise * WORTH_THE_CPU);
}

static int conclude(struct progress *progress, struct trial *trial, struct outcome *outcome,
		    struct error *error)
{
	const struct calibration *wishes = trial->samples ? trial->samples->calibration : NULL;
	struct fallback *fallback = &progress->fallback;
	struct quant_plan *plan = trial->plan;
	bool better;

	if (wishes && wishes->sweep && !progress->report->sweep_count && uses_device(plan->graph))
		TRY(sweep_precision(trial, progress->report, error));
	/* With a budget there is no aim to miss, and so no retreat to float. */
	if (wishes && wishes->max_cycles && uses_device(plan->graph)) {
		outcome->required = INFINITY;
		TRY(spend_cycles(trial, wishes->max_cycles, outcome, error));
	} else {
		TRY(choose_precision(trial, fallback->rounds, outcome, error));
		progress->report->aim = -10 * log10(outcome->required);
	}
	better = is_better(progress, outcome);
	if (better && trial->samples)
		describe(trial, progress->report);
	/* A model's own rounding is noise that float would repeat. */
	if (trial->samples && outcome->noise > outcome->required &&
	    fallback->rounds < MOST_FALLBACK_ROUNDS && !graph_has_own_scales(plan->graph)) {
		bool fair = -10 * log10(outcome->noise) >= precision_aim(trial->samples, 0);

		fallback->most_layers = fair ? FEW_LAYERS : INT_MAX;
		TRY(release_culprits(trial, outcome, fallback, error));
	}
	progress->done = !plan->stale || fallback->hopeless;
	if (better) {
		struct outcome loser = progress->best;

		progress->best = *outcome;
		*outcome = loser;
	}
	return plan->arena.failed ? fail_no_memory(error) : 0;
}

static int attempt(struct progress *progress, struct error *error)
{
	const struct quantiser *job = &progress->job;
	struct quant_plan plan = { .graph = job->graph, .evaluator = job->evaluator };
	struct trial trial = { .plan = &plan, .samples = job->samples };
	struct outcome outcome = { 0 };
	int status = prepare(job, &trial, error);

	if (!status && !plan.stale)
		status = conclude(progress, &trial, &outcome, error);
	outcome_release(&outcome);
	arena_release(&plan.arena);
	return status;
}

static int rewrite(struct quantiser *job, struct error *error)
{
	TRY(graph_load_weights(job->graph, error));
	TRY(graph_respell_for_device(job->graph, job->samples, job->evaluator, error));
	TRY(lower_graph(job->graph, job->evaluator, error));
	if (job->samples) {
		TRY(allow_for_other_sizes(job, error));
		TRY(tame_masks(job, error));
		graph_sweep(job->graph);
		TRY(multiply_by_reciprocals(job, error));
		hold_weighted_means(job);
		TRY(graph_check_memory(job->graph, error));
		TRY(fold_and_sweep(job->graph, job->evaluator, error));
	}
	leave_other_masks(job->graph);
	return graph_finish_stage(job->graph, "lower", error);
}

static int quantise(struct progress *progress, const struct calibration *calibration,
		    struct sample_set *samples, struct error *error)
{
	struct quant_report *report = progress->report;
	struct quantiser *job = &progress->job;

	if (calibration) {
		TRY(sample_set_open(samples, job->graph, calibration, &report->arena, error));
		job->samples = samples;
		report->verdicts = samples->verdicts;
		report->aim = precision_aim(samples, calibration->snr);
	}
	TRY(rewrite(job, error));
	while (!progress->done)
		TRY(attempt(progress, error));
	report->distinct_samples = samples->distinct;
	return report->arena.failed ? fail_no_memory(error) : 0;
}

int graph_quantise(struct graph *graph, const struct calibration *calibration,
		   const struct evaluator *evaluator, struct quant_report *report,
		   struct error *error)
{
	struct progress progress = { .job = { graph, evaluator }, .report = report };
	struct sample_set samples = { 0 };
	int status;

	if (calibration && calibration->count < 1)
		calibration = NULL;
	if (!calibration && !graph_has_own_scales(graph))
		return fail(error, STATUS_INVALID_ARGUMENT,
			    "a float model needs calibration data to run on the device");
	status = quantise(&progress, calibration, &samples, error);
	if (!status) {
		struct graph floats = *graph;

		*graph = *progress.best.graph;
		*progress.best.graph = floats;
		report->fastest = progress.best.fastest;
		progress.best.fastest = NULL;
	}
	outcome_release(&progress.best);
	free(progress.job.assurances.items);
	free(progress.job.magnified.items);
	free(progress.job.open_softmaxes.items);
	return status ? status : graph_finish_stage(graph, "quantise", error);
}

void quant_report_release(struct quant_report *report)
{
	graph_destroy(report->fastest);
	arena_release(&report->arena);
}
