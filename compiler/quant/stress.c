// SPDX-License-Identifier: MIT
/*
 * Float runs in which things happen that no sample showed, to see how far the tensors behind them
 * then go. A mask that hid nothing hides most; a gate that follows the input's size opens fully;
 * and a channel that slept below its Relu wakes, which the weights that a batch norm was folded
 * into can magnify many times. A softmax picks out single values where it averaged many. A smaller
 * input leaves less for a mean to even out, and what a norm has freed of the size still changes its
 * proportions.
 */
#include <float.h>
#include <math.h>
#include <string.h>

#include "compiler/graph/build.h"
#include "compiler/quant/resize.h"
#include "compiler/quant/trial.h"

#define RUNS 4
#define ASLEEP 0.01 /* the share of a channel's values that pass the Relu */
#define FAINT 0.125 /* its peak, against the tensor's */
#define WAKING 3    /* times its furthest way from its mean in the sample */
#define WOKEN_ROWS 4
#define RESIZING 4.0
#define NEGLIGIBLE 1e-10f /* its square is no subnormal, which would be slow */

/* What happens to one tensor. */
struct strain {
	const struct layer *wakes;	   /* it is that layer's argument */
	const struct assurance *assurance; /* it takes the ends of that range */
	bool sharpens;			   /* it is a softmax's result */
	struct statistics *seen;
};

struct stress {
	struct trial *trial;
	struct arena arena;
	struct graph *graph;
	struct strain *strains; /* by tensor id */
	bool *watched;
	bool strained, shrinks, drifts;
	int run;
	uint32_t random;
};

static bool is_asleep(const struct statistics *result, int channel)
{
	return statistics_activity(result, channel) < ASLEEP &&
	       result->of[channel].tails[SIDE_ABOVE].peak <
		       FAINT * statistics_peak(result, SIDE_ABOVE);
}

static bool has_sleepers(const struct quant_plan *plan, const struct layer *layer)
{
	const struct statistics *result = activation_of(plan, layer->output)->statistics;

	if (layer->kind != LAYER_FILTER || layer->clamp.low != 0 || !result)
		return false;
	for (int i = 0; i < result->channels; i++)
		if (is_asleep(result, i))
			return true;
	return false;
}

/* Where the channel comes nearest to waking, it goes further for a few positions. */
static void wake(const struct statistics *result, int channel, float *data, int64_t rows)
{
	int64_t stride = result->channels, top = 0;
	double mean = 0, woken;

	data += channel;
	for (int64_t row = 0; row < rows; row++) {
		mean += data[row * stride] / (double)rows;
		top = data[row * stride] > data[top * stride] ? row : top;
	}
	woken = fmin(mean + WAKING * (data[top * stride] - mean),
		     statistics_peak(result, SIDE_ABOVE));
	for (int64_t row = top; row < rows && row < top + WOKEN_ROWS; row++)
		data[row * stride] = fmaxf(data[row * stride], (float)woken);
}

/* From run to run more of the values are at the upper end: at first one, and at last all. */
static void take_ends(struct stress *stress, struct interval range, float *data, int64_t count)
{
	static const float shares[RUNS] = { 0, 0.1f, 0.5f, 1 };

	for (int64_t i = 0; i < count; i++)
		data[i] = (float)next_random(&stress->random) < shares[stress->run] * RANDOM_LIMIT
				  ? range.high
				  : range.low;
	if (count)
		data[0] = range.high;
}

/* As if the logits were multiplied, by more from run to run. */
static void sharpen(const struct stress *stress, float *row, int64_t length)
{
	static const int squarings[RUNS] = { 0, 1, 2, 5 };
	float top = FLT_MIN, sum = FLT_MIN;

	for (int64_t i = 0; i < length; i++)
		top = fmaxf(top, row[i]);
	for (int64_t i = 0; i < length; i++) {
		row[i] /= top;
		for (int j = 0; j < squarings[stress->run]; j++)
			row[i] = row[i] > NEGLIGIBLE ? row[i] * row[i] : 0;
		sum += row[i];
	}
	for (int64_t i = 0; i < length; i++)
		row[i] /= sum;
}

static int observe(void *user, int tensor_id, struct value *value, struct error *error)
{
	struct stress *stress = user;
	const struct strain *strain = &stress->strains[tensor_id];
	const struct statistics *result =
		strain->wakes
			? activation_of(stress->trial->plan, strain->wakes->output)->statistics
			: NULL;
	int64_t count = shape_elements(&value->shape);

	(void)error;
	if (strain->assurance)
		take_ends(stress, strain->assurance->range, value->data, count);
	for (int64_t i = 0, length; strain->sharpens && i < count; i += length) {
		length = value->shape.dims[value->shape.rank - 1];
		sharpen(stress, (float *)value->data + i, length);
	}
	for (int i = 0; result && count && i < result->channels; i++)
		if (is_asleep(result, i))
			wake(result, i, value->data, count / result->channels);
	if (strain->seen)
		statistics_add(strain->seen, value->data, count);
	return 0;
}

/* A sum with an input is never folded, and so can be seen and changed. */
static void unfold(struct graph *graph, struct tensor *tensor, struct tensor *zero)
{
	struct node *producer = tensor->producer;
	struct builder b = builder_after(graph, producer);

	node_detach_output(graph, producer, 0, ":unstrained");
	build_into(&b, build(&b, OP_ADD, build_finish(&b, producer), zero), tensor);
}

/* Batches aside. */
static bool has_open_size(const struct tensor *tensor)
{
	for (int axis = 1; axis < tensor->shape.rank; axis++)
		if (tensor->shape.dims[axis] == UNKNOWN)
			return true;
	return false;
}

static bool averages_open_size(const struct node *node)
{
	return (node->op == OP_GLOBAL_AVERAGE_POOL || node->op == OP_REDUCE_MEAN ||
		node->op == OP_SOFTMAX) &&
	       has_open_size(node->inputs[0]) &&
	       (node->op != OP_SOFTMAX || last_dim(node->inputs[0]) == UNKNOWN);
}

/* One behind a mask, for a heat map, or that pools. Plain attention shows its range in any sample.
 */
static bool may_sharpen(const struct quant_plan *plan, const struct node *node)
{
	const struct layer *layer = plan->layer_of[node->id];

	return node->op == OP_SOFTMAX && layer && layer->output->uses &&
	       (layer->kind == LAYER_SOFTMAX || layer->input->data) &&
	       activation_of(plan, node->outputs[0])->flow == FLOW_DATA;
}

static void plan_strains(struct stress *stress, const struct quantiser *job)
{
	const struct quant_plan *plan = stress->trial->plan;
	struct graph *graph = stress->graph;
	struct tensor *zero = graph_add_tensor(graph, "zero");
	size_t tensors = graph->tensors.count + 2 * job->assurances.count;

	stress->strains = arena_alloc(&stress->arena, tensors, sizeof(*stress->strains));
	stress->watched = arena_alloc(&stress->arena, tensors, sizeof(*stress->watched));
	if (!zero || stress->arena.failed)
		return;
	zero->dtype = DTYPE_FLOAT32;
	zero->shape.rank = 0;
	graph_add_input(graph, zero->name, zero);
	vector_for_each(assurance, &job->assurances) {
		struct tensor *tensor = graph->tensors.items[assurance->tensor_id];

		if (assurance->kind != ASSURED_UNSEEN || !tensor || !tensor->producer)
			continue;
		unfold(graph, tensor, zero);
		stress->strains[tensor->id].assurance = assurance;
		stress->strained = stress->watched[tensor->id] = true;
	}
	for_each_layer(layer, plan) {
		if (!has_sleepers(plan, layer))
			continue;
		stress->strains[layer->argument->id].wakes = layer;
		stress->strained = stress->watched[layer->argument->id] = true;
	}
	for_each_node(node, plan->graph) {
		if (!may_sharpen(plan, node))
			continue;
		stress->strains[node->outputs[0]->id].sharpens = true;
		stress->strained = stress->watched[node->outputs[0]->id] = true;
	}
	for_each_node(node, graph)
		stress->shrinks |= averages_open_size(node);
}

/* It is no failure if the model takes no such size. */
static int run_resized(struct stress *stress, struct watch *watch, const struct value *sample,
		       int first_axis, int axis_step, double factor, struct error *error)
{
	const struct graph *graph = stress->trial->plan->graph;
	int status = STATUS_INVALID_ARGUMENT;

	for (int linkage = LINK_AXIS; status && linkage <= LINK_INPUTS; linkage++) {
		struct value *inputs = arena_copy(&stress->arena, sample, graph->inputs.count + 1,
						  sizeof(*inputs));
		bool resized = false;

		for (int axis = first_axis; inputs && axis < MAX_RANK; axis += axis_step)
			resized |=
				resize_inputs(graph, inputs, axis, linkage, factor, &stress->arena);
		if (stress->arena.failed)
			return fail_no_memory(error);
		status = resized ? watch_run(watch, inputs, observe, stress, error) : 0;
		if (status == STATUS_NO_MEMORY)
			return status;
	}
	return 0;
}

static int run_strained(struct stress *stress, struct watch *watch, struct error *error)
{
	const struct trial *trial = stress->trial;
	struct quant_plan *plan = trial->plan;
	size_t count = plan->graph->inputs.count;
	struct value *inputs = arena_alloc(&stress->arena, count + 1, sizeof(*inputs));
	float zero = 0;

	for_each_tensor(tensor, plan->graph) {
		const struct activation *activation = activation_of(plan, tensor);

		if (!activation->statistics || !tensor->producer)
			continue;
		stress->strains[tensor->id].seen =
			statistics_create(&stress->arena, activation->channels);
		stress->watched[tensor->id] = true;
	}
	if (stress->arena.failed)
		return fail_no_memory(error);
	TRY(watch_open(watch, stress->graph, false, stress->watched, plan->evaluator, error));
	inputs[count] = (struct value){ .dtype = DTYPE_FLOAT32, .data = &zero };
	for (stress->run = 0; stress->run < RUNS; stress->run++) {
		memcpy(inputs, trial->inputs[stress->run * trial->sample_count / RUNS],
		       count * sizeof(*inputs));
		if (stress->strained)
			TRY(watch_run(watch, inputs, observe, stress, error));
		if (stress->shrinks)
			TRY(run_resized(stress, watch, inputs, 1, 1, 1 / RESIZING, error));
		/* The height, then the width. */
		if (stress->drifts)
			TRY(run_resized(stress, watch, inputs, 1 + stress->run / 2, 2,
					stress->run % 2 ? RESIZING : 1 / RESIZING, error));
	}
	for_each_tensor(tensor, plan->graph)
		if (stress->strains[tensor->id].seen)
			statistics_reach_as_far(activation_of(plan, tensor)->statistics,
						stress->strains[tensor->id].seen);
	return 0;
}

int stress_ranges(const struct quantiser *job, struct trial *trial, struct error *error)
{
	struct stress stress = { .trial = trial,
				 .graph = graph_clone(job->graph),
				 .drifts = job->drifts };
	struct watch watch = { 0 };
	int status;

	if (stress.graph)
		plan_strains(&stress, job);
	status = stress.arena.failed ? fail_no_memory(error)
				     : graph_check_memory(stress.graph, error);
	if (!status && (stress.strained || stress.shrinks || stress.drifts))
		status = run_strained(&stress, &watch, error);
	watch_close(&watch);
	graph_destroy(stress.graph);
	arena_release(&stress.arena);
	return status;
}
