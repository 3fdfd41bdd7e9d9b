// SPDX-License-Identifier: MIT
#include "libaccel/api/train/parts.h"

#include "compiler/base/util.h"
#include "compiler/graph/build.h"
#include "libaccel/api/names.h"
#include "libaccel/api/train/surgery.h"
#include "libaccel/exec/batch.h"

/* Of all the tensors of a group, of which the backward pass keeps some. */
#define GROUP_BYTES (256 << 20)

static struct tensor *twin(const struct graph *graph, const struct tensor *tensor)
{
	return graph->tensors.items[tensor->id];
}

/* For one sample, from it and the weights to the logits. */
static int expose_weights(const struct classifier *classifier, const struct weights *weights,
			  struct graph **exposed, struct error *error)
{
	struct graph *graph = graph_clone(classifier->graph);
	struct builder b = { graph, NULL, "logits" };
	struct tensor *logits;
	int status;

	if (!graph)
		return fail_no_memory(error);
	logits = find_named_tensor(graph, classifier->layer.logits);
	/* Rounding to a 16-bit output would only blur the gradient. */
	while (logits->dtype != DTYPE_FLOAT32 && logits->producer->op == OP_CAST)
		logits = logits->producer->inputs[0];
	drop_outputs(graph);
	make_output(graph, build_reshape(&b, logits, INTS(1, classifier->layer.classes)));
	vector_for_each(weight, &weights->list)
		make_input(graph, twin(graph, weight->tensor));
	graph_sweep(graph);
	status = specialise_as_declared(graph, exposed, error);
	graph_destroy(graph);
	return status;
}

static bool is_feature(const struct tensor *tensor, const bool *trained)
{
	if (!tensor || tensor->data || trained[tensor->id])
		return false;
	for_each_use(use, tensor)
		if (trained[layer_output(use->node)->id])
			return true;
	return false;
}

static int cut(struct parts *parts, const struct graph *whole, struct arena *arena,
	       struct error *error)
{
	bool *trained = arena_alloc(arena, whole->tensors.count, sizeof(*trained));
	struct graph *frozen = parts->frozen = graph_clone(whole);
	struct graph *rest = parts->trained = graph_clone(whole);

	if (!trained || !frozen || !rest)
		return fail_no_memory(error);
	for (size_t i = 1; i < whole->inputs.count; i++)
		trained[whole->inputs.items[i].tensor->id] = true;
	mark_followers(whole, trained);
	drop_outputs(frozen);
	drop_inputs(frozen);
	make_input(frozen, twin(frozen, whole->inputs.items->tensor));
	drop_inputs(rest);
	vector_for_each(tensor, &whole->tensors) {
		if (!is_feature(*tensor, trained))
			continue;
		if (!shape_is_known(&(*tensor)->shape))
			return fail(error, STATUS_UNSUPPORTED,
				    "the shape of '%s' depends on the sample, so it cannot be "
				    "trained from",
				    (*tensor)->name);
		make_output(frozen, twin(frozen, *tensor));
		make_input(rest, twin(rest, *tensor));
		parts->feature_count++;
	}
	for (size_t i = 1; i < whole->inputs.count; i++)
		make_input(rest, twin(rest, whole->inputs.items[i].tensor));
	graph_sweep(frozen);
	graph_sweep(rest);
	TRY(graph_check_memory(frozen, error));
	return graph_check_memory(rest, error);
}

/* So many that a batch falls into equal groups, which fit the memory. */
static int wanted_group(const struct graph *graph, int batch)
{
	int64_t bytes = 1;

	for_each_node(node, graph)
		if (node->op != OP_TRANSPOSE && !node_has(node, TRAIT_RESHAPES))
			bytes += max64(tensor_bytes(layer_output(node)), 0);
	return (int)ceil_div(batch, ceil_div(batch, max64(GROUP_BYTES / bytes, 1)));
}

/* Exporters write a batch of 1 into each Reshape, and specialising does so too. */
static void open_reshapes(struct graph *graph)
{
	for_each_node(node, graph) {
		struct builder b = builder_before(graph, node);
		struct shape shape = layer_output(node)->shape;

		if (node->op != OP_RESHAPE || !shape_is_known(&shape) || !shape.rank)
			continue;
		shape.dims[0] = -1;
		node_set_input(node, 1, build_ints(&b, shape.dims, shape.rank));
	}
}

static void set_group(const struct parts *parts, struct graph *graph, int group)
{
	for (int i = 0; i < parts->feature_count; i++)
		graph->inputs.items[i].tensor->shape.dims[0] = group;
}

/* The proof takes every input to be a batch, so the weights are constants again. */
static int prove_group(const struct parts *parts, struct graph *graph,
		       const struct weights *weights, int group, bool *proven, struct error *error)
{
	struct graph *one = NULL, *many = NULL;
	int status;

	vector_for_each(weight, &weights->list) {
		struct tensor *tensor = twin(graph, weight->tensor);

		tensor->is_input = false;
		tensor_set_data(tensor, weight->tensor->blob, weight->tensor->data);
	}
	graph->inputs.count = parts->feature_count;
	status = specialise_as_declared(graph, &one, error);
	set_group(parts, graph, group);
	if (!status)
		status = specialise_as_declared(graph, &many, error);
	if (!status)
		status = batch_prove_separable(many, one, ROUNDING_MAY_DIFFER, proven, error);
	graph_destroy(one);
	graph_destroy(many);
	return status == STATUS_NO_MEMORY ? status : 0;
}

/* Where samples are not sure to stay apart, they go one by one, and their gradients are summed. */
static int choose_group(struct parts *parts, const struct weights *weights, int batch,
			struct error *error)
{
	int group = wanted_group(parts->trained, batch), status;
	bool proven = false;
	struct graph *trial;

	parts->group = 1;
	for (int i = 0; i < parts->feature_count; i++) {
		const struct shape *shape = &parts->trained->inputs.items[i].tensor->shape;

		if (!shape->rank || shape->dims[0] != 1)
			return 0;
	}
	open_reshapes(parts->trained);
	TRY(graph_check_memory(parts->trained, error));
	trial = graph_clone(parts->trained);
	status = trial ? prove_group(parts, trial, weights, group, &proven, error)
		       : fail_no_memory(error);
	graph_destroy(trial);
	if (status || !proven)
		return status;
	parts->group = group;
	set_group(parts, parts->trained, group);
	return graph_infer(parts->trained, error);
}

int parts_cut(struct parts *parts, const struct classifier *classifier,
	      const struct weights *weights, struct training_job *job, struct error *error)
{
	struct graph *whole;
	int status;

	TRY(expose_weights(classifier, weights, &whole, error));
	status = cut(parts, whole, &job->arena, error);
	graph_destroy(whole);
	return status ? status : choose_group(parts, weights, job->options.batch, error);
}

void parts_release(struct parts *parts)
{
	graph_destroy(parts->frozen);
	graph_destroy(parts->trained);
}
