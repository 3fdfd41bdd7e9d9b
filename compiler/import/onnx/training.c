// SPDX-License-Identifier: MIT
/* Losses and optimisers. */
#include "compiler/graph/geometry.h"
#include "compiler/import/onnx/importer.h"

/* The node has become the loss of the logarithms. Its second output shows them. */
static int expand_cross_entropy(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *logarithms = build_with(&b, OP_LOG_SOFTMAX, "axis", 1, node->inputs[0]);

	node_set_input(node, 0, logarithms);
	if (node->output_count == 2) {
		build_into(&b, logarithms, node->outputs[1]);
		node->output_count = 1;
	}
	return 0;
}

/* ONNX lists all the tensors, then all their gradients, and so on. */
static int split_update(struct scope *scope, struct node *node)
{
	const int inputs = op_info(node->op)->max_inputs, each = inputs - UPDATE_TENSOR;
	const int count = (node->input_count - UPDATE_TENSOR) / each;

	if (node->input_count != UPDATE_TENSOR + count * each ||
	    node->output_count != count * (each - 1))
		return fail(scope->importer->error, STATUS_INVALID_MODEL,
			    "it has %d inputs and %d outputs, but n tensors take 2 + %dn and %dn",
			    node->input_count, node->output_count, each, each - 1);
	for (int i = 0; i < count; i++) {
		struct node *part = graph_add_node(scope->graph, node, node->op,
						   count > 1 ? node->outputs[i]->name : node->name,
						   inputs, each - 1);

		attr_copy_all(scope->graph, part, node);
		for (int k = 0; k < UPDATE_TENSOR; k++)
			node_set_input(part, k, node->inputs[k]);
		for (int k = 0; k < each; k++)
			node_set_input(part, UPDATE_TENSOR + k,
				       node->inputs[UPDATE_TENSOR + k * count + i]);
		for (int k = 0; k < each - 1; k++)
			node_set_output(part, k, node->outputs[k * count + i]);
	}
	graph_remove_node(scope->graph, node);
	return 0;
}

const struct rewrite onnx_training_forms[] = {
	{ "SoftmaxCrossEntropyLoss", 0, "NegativeLogLikelihoodLoss", 2, expand_cross_entropy },
	{ TRAINING_DOMAIN ".Adagrad", 0, "Adagrad", 5, split_update },
	{ TRAINING_DOMAIN ".Adam", 0, "Adam", 6, split_update },
	{ TRAINING_DOMAIN ".Momentum", 0, "Momentum", 5, split_update },
	{ 0 },
};
