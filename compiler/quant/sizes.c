// SPDX-License-Identifier: MIT
/*
 * A format is fixed, so a tensor whose range follows the input's size stays in float: a sum or a
 * softmax over positions, a grid, a size used as a value, and what is made from those until the
 * size cancels or a function bounds it. The graph says where that may be; runs at other sizes say
 * where it is.
 */
#include <math.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/quant/plan.h"
#include "compiler/quant/resize.h"
#include "compiler/quant/watch.h"

/* Factors by which a tensor's strength changes when a size doubles. */
#define SAME 1.001
#define STEADY 1.18
#define GROWING 1.5
/* In dB: scores that are products of two sums, at 32 times the area. */
#define GROWTH_MARGIN 60

struct sizer {
	struct quantiser *job;
	struct arena arena;
	struct watch watch;
	/* By tensor id. */
	bool *varies, *watched;
	struct extent *before, *after;
	double *change;
	bool *lengthens; /* by node id: the number of its terms changed */
	bool probed;
};

/* Whether each result takes in a run of values whose length the model leaves open. */
static bool may_gather_open_run(const struct node *node)
{
	switch (node->op) {
	case OP_GEMM:
	case OP_MATMUL:
		return last_dim(node->inputs[0]) == UNKNOWN && !node->inputs[1]->data;
	case OP_SOFTMAX:
		return last_dim(node->inputs[0]) == UNKNOWN;
	case OP_CUM_PROD:
	case OP_CUM_SUM:
	case OP_GLOBAL_LP_POOL:
	case OP_LOG_CUM_SUM_EXP:
	case OP_LOG_SOFTMAX:
	case OP_LP_NORMALIZATION:
	case OP_REDUCE_L1:
	case OP_REDUCE_L2:
	case OP_REDUCE_LOG_SUM:
	case OP_REDUCE_LOG_SUM_EXP:
	case OP_REDUCE_PROD:
	case OP_REDUCE_SUM:
	case OP_REDUCE_SUM_SQUARE:
		return !shape_is_known(&node->inputs[0]->shape);
	default:
		return false;
	}
}

static int64_t run_length(const struct node *node, const struct extent *extents)
{
	const struct shape *in = &extents[node->inputs[0]->id].shape;
	const struct tensor *given = node_input(node, 1);
	int64_t axis = -1;

	if (node_has(node, TRAIT_REDUCES) || node->op == OP_GLOBAL_LP_POOL)
		return shape_elements(in) /
		       max64(shape_elements(&extents[node->outputs[0]->id].shape), 1);
	if (!node_multiplies(node))
		axis = given && given->data ? element_as_int(given->dtype, given->data, 0)
					    : attr_int_or(node, "axis", -1);
	return axis >= -in->rank && axis < in->rank ? in->dims[axis < 0 ? axis + in->rank : axis]
						    : 0;
}

/* False unless the node limits its result whatever its input. Norms have no useful limit. */
static bool is_bounded(const struct node *node, struct interval *bounds)
{
	const struct tensor *low = node_input(node, 1), *high = node_input(node, 2);

	*bounds = (struct interval){ 0, 0 };
	switch (node->op) {
	case OP_COS:
	case OP_ERF:
	case OP_SIN:
	case OP_SOFTSIGN:
	case OP_TANH:
		*bounds = (struct interval){ -1, 1 };
		return true;
	case OP_HARD_SIGMOID:
	case OP_SIGMOID:
	case OP_SOFTMAX:
		bounds->high = 1;
		return true;
	case OP_CLIP:
		if (!low || !high || !is_float_constant(low) || !is_float_constant(high))
			return false;
		*bounds =
			(struct interval){ *(const float *)low->data, *(const float *)high->data };
		return isfinite(bounds->high - bounds->low);
	default:
		return op_info(node->op)->device == DEVICE_NORM || node->op == OP_LP_NORMALIZATION;
	}
}

/* The others say where values go, and not what they are. */
static bool gives_values(const struct node *node, int index)
{
	switch (node->op) {
	case OP_CONSTANT_OF_SHAPE:
		return index == 1;
	case OP_GATHER_ELEMENTS:
	case OP_GATHER_ND:
	case OP_GRID_SAMPLE:
	case OP_TOP_K:
	case OP_TRILU:
		return index == 0;
	case OP_SCATTER_ELEMENTS:
	case OP_SCATTER_ND:
		return index != 1;
	default:
		return !node_is_move(node) || index < data_input_count(node);
	}
}

/* A table that is cut to the input's size may be a grid. */
static bool cuts_constant(const struct node *node)
{
	return (node->op == OP_SLICE || node->op == OP_GATHER) &&
	       is_float_constant(node->inputs[0]) && !shape_is_known(&node->outputs[0]->shape);
}

static bool may_cancel(const struct node *node)
{
	return node->op == OP_MUL || node->op == OP_DIV || node->op == OP_MOD ||
	       node->op == OP_CAST || may_gather_open_run(node);
}

/* Before the probe, whatever might vary does. */
static bool exceeds(const struct sizer *sizer, const struct tensor *tensor, double change)
{
	return !sizer->probed || sizer->change[tensor->id] > change;
}

static bool lengthens(const struct sizer *sizer, const struct node *node)
{
	return may_gather_open_run(node) && (!sizer->probed || sizer->lengthens[node->id]);
}

/* Weights that sum to one give a mean, however many they are. */
static bool is_weighted_mean(const struct node *node)
{
	return weighing_softmax(node) || (node->op == OP_SOFTMAX && weighed_product(node));
}

static bool output_varies(const struct sizer *sizer, const struct node *node, int varying_inputs)
{
	const struct tensor *output = node->outputs[0];
	bool source = lengthens(sizer, node) && !is_weighted_mean(node), cancels;
	struct interval bounds;

	if (node->op == OP_SHAPE || node->op == OP_SIZE)
		return true;
	if (cuts_constant(node))
		return exceeds(sizer, output, GROWING);
	if (!source && (!varying_inputs || is_bounded(node, &bounds)))
		return false;
	if (node->op == OP_CAST)
		return exceeds(sizer, output, SAME);
	cancels = may_cancel(node) && varying_inputs + source >= 2;
	for (int i = 0; cancels && i < node->input_count; i++)
		if (node->inputs[i] && sizer->varies[node->inputs[i]->id])
			cancels = exceeds(sizer, node->inputs[i], STEADY);
	return !cancels || exceeds(sizer, output, STEADY);
}

static void watch_node(struct sizer *sizer, const struct node *node)
{
	for (int i = 0; i < node->input_count; i++)
		if (node->inputs[i] && !node->inputs[i]->data)
			sizer->watched[node->inputs[i]->id] = true;
	sizer->watched[node->outputs[0]->id] = true;
}

static void keep_in_float(struct sizer *sizer, struct node *node, bool varies)
{
	static const char reason[] = "its values grow or shrink with the input's size, so no fixed "
				     "scale holds them; export the model with fixed sizes";
	struct node *softmax = weighing_softmax(node);
	struct interval bounds;

	node->cpu_reason = reason;
	if (softmax && may_gather_open_run(softmax))
		softmax->cpu_reason = reason;
	if (!is_bounded(node, &bounds))
		return;
	/* The input's noise grows with it, or with a softmax's length, and the result does not. */
	if (bounds.low < bounds.high)
		graph_allocated(sizer->job->graph,
				vector_push(&sizer->job->magnified, node->inputs[0]->id));
	if (varies)
		return;
	sizer->job->drifts = true;
	if (bounds.low < bounds.high)
		assure_range(sizer->job, node->outputs[0], bounds,
			     node->op == OP_SOFTMAX ? ASSURED_PLAIN : ASSURED_UNSEEN);
}

/* Returns whether any float tensor is in question. */
static bool trace(struct sizer *sizer)
{
	bool any = false;

	for_each_node(node, sizer->job->graph) {
		bool varies, is_float;
		int inputs = 0;

		if (!node->output_count || !node->outputs[0])
			continue;
		for (int i = 0; node->op != OP_SHAPE && i < node->input_count; i++)
			inputs += node->inputs[i] && sizer->varies[node->inputs[i]->id] &&
				  gives_values(node, i);
		varies = output_varies(sizer, node, inputs);
		for (int i = 0; i < node->output_count; i++)
			if (node->outputs[i])
				sizer->varies[node->outputs[i]->id] =
					varies && node->outputs[i]->dtype != DTYPE_BOOL;
		is_float = dtype_is_float(node->outputs[0]->dtype);
		if (sizer->probed) {
			if (is_float && (varies || inputs))
				keep_in_float(sizer, node, varies);
			continue;
		}
		if (varies && (may_cancel(node) || cuts_constant(node)))
			watch_node(sizer, node);
		if (node->op == OP_SOFTMAX && lengthens(sizer, node) && weighed_product(node) &&
		    !is_fused_attention(node)) {
			watch_node(sizer, node);
			any = true;
		}
		any |= varies && is_float;
	}
	return any;
}

static int observe(struct sizer *sizer, const struct value *inputs, struct extent *extents,
		   struct error *error)
{
	const struct quantiser *job = sizer->job;

	memset(extents, 0, job->graph->tensors.count * sizeof(*extents));
	TRY(watch_folded(job->graph, sizer->watched, job->evaluator, inputs, note_extent, extents,
			 error));
	return watch_run(&sizer->watch, inputs, note_extent, extents, error);
}

static double strength(const struct extent *extent)
{
	return sqrt(extent->squares / (double)max64(extent->count, 1));
}

static void note_changes(struct sizer *sizer)
{
	for (size_t id = 0; id < sizer->job->graph->tensors.count; id++) {
		double before = strength(&sizer->before[id]), after = strength(&sizer->after[id]);

		sizer->change[id] = fmax(sizer->change[id], fmax(before / after, after / before));
	}
	for_each_node(node, sizer->job->graph)
		if (may_gather_open_run(node))
			sizer->lengthens[node->id] |=
				run_length(node, sizer->before) != run_length(node, sizer->after);
}

/* It is no failure if the model does not take the sizes: then they are not `taken`. */
static int probe_once(struct sizer *sizer, int axis, enum linkage linkage, double factor,
		      bool *taken, struct error *error)
{
	const struct graph *graph = sizer->job->graph;
	struct arena arena = { 0 };
	struct value *inputs = arena_copy(&arena, sizer->job->samples->inputs, graph->inputs.count,
					  sizeof(*inputs));
	bool resized = inputs && resize_inputs(graph, inputs, axis, linkage, factor, &arena);
	int status = arena.failed ? fail_no_memory(error) : 0;

	if (!status && resized)
		status = observe(sizer, inputs, sizer->after, error);
	*taken = resized && !status;
	if (*taken)
		note_changes(sizer);
	arena_release(&arena);
	return status == STATUS_NO_MEMORY ? status : 0;
}

/* One axis at a time, since a ratio of two sizes would not show if both grew. */
static int probe(struct sizer *sizer, struct error *error)
{
	struct sample_set *samples = sizer->job->samples;

	TRY(sample_set_fetch(samples, sample_set_typical(samples), error));
	TRY(observe(sizer, samples->inputs, sizer->before, error));
	for (int axis = 0; axis < MAX_RANK; axis++) {
		bool taken = false;

		for (int i = 0; !taken && i < 2 * LINK_COUNT; i++)
			TRY(probe_once(sizer, axis, i % LINK_COUNT, i < LINK_COUNT ? 2 : 0.5,
				       &taken, error));
	}
	sizer->probed = true;
	return 0;
}

static int examine(struct sizer *sizer, struct error *error)
{
	struct quantiser *job = sizer->job;
	size_t tensors = job->graph->tensors.count;

	sizer->varies = arena_alloc(&sizer->arena, tensors, sizeof(bool));
	sizer->watched = arena_alloc(&sizer->arena, tensors, sizeof(bool));
	sizer->before = arena_alloc(&sizer->arena, tensors, sizeof(struct extent));
	sizer->after = arena_alloc(&sizer->arena, tensors, sizeof(struct extent));
	sizer->change = arena_alloc(&sizer->arena, tensors, sizeof(double));
	sizer->lengthens = arena_alloc(&sizer->arena, job->graph->node_ids, sizeof(bool));
	if (sizer->arena.failed)
		return fail_no_memory(error);
	if (!trace(sizer))
		return 0;
	TRY(watch_open(&sizer->watch, job->graph, false, sizer->watched, job->evaluator, error));
	TRY(probe(sizer, error));
	trace(sizer);
	for_each_node(node, job->graph)
		if (node->op == OP_SOFTMAX && sizer->lengthens[node->id])
			graph_allocated(job->graph, vector_push(&job->open_softmaxes, node));
	return graph_check_memory(job->graph, error);
}

int allow_for_other_sizes(struct quantiser *job, struct error *error)
{
	struct sizer sizer = { .job = job };
	bool open = false;
	int status;

	vector_for_each(port, &job->graph->inputs)
		open |= !shape_is_known(&port->tensor->shape);
	status = open ? examine(&sizer, error) : 0;
	watch_close(&sizer.watch);
	arena_release(&sizer.arena);
	return status;
}

void heed_growing_noise(const struct quantiser *job, struct quant_plan *plan)
{
	vector_for_each(id, &job->magnified)
		if (plan->activations[*id].noise == NOISE_SMOOTH)
			plan->margin = fmax(plan->margin, GROWTH_MARGIN);
}
