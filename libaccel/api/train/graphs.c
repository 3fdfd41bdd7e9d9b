// SPDX-License-Identifier: MIT
#include "libaccel/api/train/graphs.h"

#include "compiler/graph/build.h"
#include "libaccel/api/train/surgery.h"

/* PyTorch's. */
#define ADAM_ALPHA 0.9F
#define ADAM_BETA 0.999F
#define ADAM_EPSILON 1e-8F

static void add_results(struct graph *graph, struct node *node)
{
	for (int i = 0; node && i < node->output_count; i++) {
		node_set_output(node, i, graph_add_tensor(graph, node->name));
		make_output(graph, node->outputs[i]);
	}
}

static void add_gradient(struct graph *graph, const struct parts *parts, struct tensor *loss)
{
	int count = (int)parts->trained->inputs.count - parts->feature_count;
	struct node *node = graph_add_node(graph, NULL, OP_GRADIENT, "gradient", 1 + count, count);
	struct builder b = { graph, graph->first, "weights" };

	node_set_input(node, 0, loss);
	for (int i = 0; node && i < count; i++) {
		struct tensor *weight = graph->inputs.items[parts->feature_count + i].tensor;
		struct node *variable = build_node(&b, OP_VARIABLE, TENSORS(NULL));

		node_set_input(node, 1 + i, weight);
		if (variable)
			graph_replace_uses(graph, weight, variable->outputs[0]);
		node_set_input(variable, 0, weight);
	}
	add_results(graph, node);
}

struct graph *loss_graph(const struct parts *parts, bool with_gradient)
{
	struct graph *graph = graph_clone(parts->trained);
	struct builder b = { graph, NULL, "loss" };
	struct tensor *logits, *classes, *loss;
	struct node *node;

	if (!graph)
		return NULL;
	logits = graph->outputs.items->tensor;
	classes = new_input(graph, "classes", DTYPE_INT64, &(struct shape){ 1, { parts->group } });
	node = build_node(&b, OP_NEGATIVE_LOG_LIKELIHOOD_LOSS,
			  TENSORS(build_with(&b, OP_LOG_SOFTMAX, "axis", 1, logits), classes));
	attr_set_string(graph, node, "reduction", "sum");
	loss = build_with_int(&b, node, "ignore_index", NO_CLASS);
	drop_outputs(graph);
	make_output(graph, loss);
	make_output(graph, build_with(&b, OP_ARG_MAX, "axis", 1, logits));
	if (with_gradient && !graph->arena.failed)
		add_gradient(graph, parts, loss);
	return graph;
}

struct graph *adam_graph(void)
{
	static const char *const vectors[] = { "weights", "gradient", "moments", "squares" };
	struct graph *graph = graph_create();
	struct node *node =
		graph ? graph_add_node(graph, NULL, OP_ADAM, "adam", ADAM_INPUTS, 3) : NULL;

	if (!node)
		return graph;
	node_set_input(node, ADAM_RATE,
		       new_input(graph, "rate", DTYPE_FLOAT32, &(struct shape){ 0 }));
	node_set_input(node, ADAM_STEP,
		       new_input(graph, "step", DTYPE_INT64, &(struct shape){ 0 }));
	for (int i = ADAM_WEIGHTS; i < ADAM_INPUTS; i++)
		node_set_input(node, i,
			       new_input(graph, vectors[i - ADAM_WEIGHTS], DTYPE_FLOAT32,
					 &(struct shape){ 1, { UNKNOWN } }));
	attr_set_float(graph, node, "alpha", ADAM_ALPHA);
	attr_set_float(graph, node, "beta", ADAM_BETA);
	attr_set_float(graph, node, "epsilon", ADAM_EPSILON);
	add_results(graph, node);
	return graph;
}
