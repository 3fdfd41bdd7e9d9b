// SPDX-License-Identifier: MIT
/* ONNX does not say which constants were learnt, so this goes by how they are used. */
#include "libaccel/api/train/weights.h"

#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/api/names.h"
#include "libaccel/api/train/surgery.h"

/* Of moves between a constant and its layer. */
#define MAX_MOVES 8

/* Not the statistics of a batch norm, nor an operator's settings, such as a Resize's scales. */
static bool takes_weights(const struct use *use)
{
	switch (use->node->op) {
	case OP_CONV:
	case OP_CONV_TRANSPOSE:
	case OP_GEMM:
	case OP_MATMUL:
	case OP_EINSUM:
	case OP_ADD:
	case OP_MUL:
	case OP_PRELU:
	case OP_CONCAT:
	case OP_LAYER_NORMALIZATION:
	case OP_RMS_NORMALIZATION:
	case OP_GROUP_NORMALIZATION:
	case OP_INSTANCE_NORMALIZATION:
		return true;
	case OP_BATCH_NORMALIZATION:
		return use->index <= 2;
	default:
		return false;
	}
}

static bool only_moves(const struct use *use)
{
	enum op op = use->node->op;

	return !use->index && (node_has(use->node, TRAIT_RESHAPES) || op == OP_TRANSPOSE ||
			       op == OP_IDENTITY || op == OP_CAST || op == OP_EXPAND ||
			       op == OP_TILE || op == OP_GATHER || op == OP_SLICE);
}

/* Whether it has readers, and each one that is not a move is a marked layer. */
static bool feeds_layers(const struct tensor *tensor, const bool *marks, int moves)
{
	for_each_use(use, tensor) {
		const struct tensor *result = layer_output(use->node);

		if (only_moves(use) ? !moves || !feeds_layers(result, marks, moves - 1)
				    : !takes_weights(use) || !marks[result->id])
			return false;
	}
	return tensor->uses;
}

static bool is_weight(const struct classifier *classifier, const struct tensor *tensor,
		      const bool *marks)
{
	/* A lone number belongs to a formula, such as a GELU's or a norm's. */
	return is_float_constant(tensor) && shape_elements(&tensor->shape) > 1 &&
	       onnx_document_has_weights(classifier->document, tensor->name) &&
	       feeds_layers(tensor, marks, MAX_MOVES);
}

static bool add_weight(struct weights *weights, const struct tensor *tensor)
{
	struct weight weight = { tensor, weights->total, shape_elements(&tensor->shape) };

	weights->total += round_up((int64_t)weight.count, BLOB_ALIGN / sizeof(float));
	return vector_push(&weights->list, weight);
}

static int mark_after(struct graph *graph, const char *name, bool *marks, struct error *error)
{
	const struct tensor *tensor = find_named_tensor(graph, name);

	TRY(graph_check_memory(graph, error));
	if (!tensor || tensor->data)
		return invalid_argument(error,
					"there is no tensor or node '%s' to train from; "
					"'accel inspect --layers' lists names",
					name);
	marks[tensor->id] = true;
	mark_followers(graph, marks);
	marks[tensor->id] = false;
	return 0;
}

int weights_choose(struct weights *weights, const struct classifier *classifier,
		   struct training_job *job, struct error *error)
{
	struct graph *graph = classifier->graph;
	bool *last = arena_alloc(&job->arena, graph->tensors.count, sizeof(*last));
	bool *trained = arena_alloc(&job->arena, graph->tensors.count, sizeof(*trained));
	const char *from = job->options.from;

	if (job->arena.failed)
		return fail_no_memory(error);
	graph_sweep(graph);
	TRY(mark_after(graph, classifier->layer.input, last, error));
	if (from)
		TRY(mark_after(graph, from, trained, error));
	vector_for_each(tensor, &graph->tensors)
		if (is_weight(classifier, *tensor, trained) &&
		    !is_weight(classifier, *tensor, last) && !add_weight(weights, *tensor))
			return fail_no_memory(error);
	weights->last_layer = weights->total;
	vector_for_each(tensor, &graph->tensors)
		if (is_weight(classifier, *tensor, last) && !add_weight(weights, *tensor))
			return fail_no_memory(error);
	if (weights->total == weights->last_layer)
		return fail(error, STATUS_UNSUPPORTED,
			    "the weights '%s' cannot be trained: they must be floats of 16 or 32 "
			    "bits, stored in the file for the last layer alone",
			    classifier->layer.weights);
	return 0;
}

void weights_get_initial(const struct weights *weights, float *values)
{
	vector_for_each(weight, &weights->list)
		memcpy(values + weight->offset, weight->tensor->data,
		       weight->count * sizeof(float));
}

int weights_store(const struct weights *weights, const float *values, struct classifier *classifier,
		  struct error *error)
{
	vector_for_each(weight, &weights->list)
		TRY(onnx_document_set_weights(classifier->document, weight->tensor->name,
					      values + weight->offset, error));
	return 0;
}
