// SPDX-License-Identifier: MIT
#include "libaccel/api/train/surgery.h"

#include <stdlib.h>

#include "compiler/graph/build.h"
#include "compiler/passes/passes.h"
#include "libaccel/exec/evaluator.h"

void drop_inputs(struct graph *graph)
{
	vector_for_each(port, &graph->inputs)
		port->tensor->is_input = false;
	graph->inputs.count = 0;
}

void drop_outputs(struct graph *graph)
{
	vector_for_each(port, &graph->outputs)
		port->tensor->is_output = false;
	graph->outputs.count = 0;
}

void make_input(struct graph *graph, struct tensor *tensor)
{
	for (int i = 0; tensor->producer; i++)
		if (tensor->producer->outputs[i] == tensor &&
		    !node_detach_output(graph, tensor->producer, i, ":frozen"))
			return;
	tensor_set_data(tensor, NULL, NULL);
	graph_add_input(graph, tensor->name, tensor);
}

struct tensor *new_input(struct graph *graph, const char *name, enum dtype dtype,
			 const struct shape *shape)
{
	struct tensor *tensor = graph_add_tensor(graph, name);

	if (tensor) {
		tensor->dtype = dtype;
		tensor->shape = *shape;
		make_input(graph, tensor);
	}
	return tensor;
}

void make_output(struct graph *graph, struct tensor *tensor)
{
	graph_add_output(graph, tensor ? tensor->name : "", tensor);
}

void mark_followers(const struct graph *graph, bool *marks)
{
	for_each_node(node, graph) {
		bool follows = false;

		for (int i = 0; i < node->input_count; i++)
			follows |= node->inputs[i] && marks[node->inputs[i]->id];
		for (int i = 0; follows && i < node->output_count; i++)
			if (node->outputs[i])
				marks[node->outputs[i]->id] = true;
	}
}

int specialise_as_declared(const struct graph *graph, struct graph **specialised,
			   struct error *error)
{
	struct evaluator_context context = { .threads = 1 };
	struct evaluator evaluator = evaluator_for(&context);
	struct shape *shapes;
	int status;

	TRY(graph_check_memory(graph, error));
	shapes = calloc(graph->inputs.count, sizeof(*shapes));
	if (!shapes)
		return fail_no_memory(error);
	for (size_t i = 0; i < graph->inputs.count; i++)
		shapes[i] = graph->inputs.items[i].tensor->shape;
	status = graph_specialise(graph, shapes, &evaluator, specialised, error);
	free(shapes);
	return status;
}
