// SPDX-License-Identifier: MIT
#include "compiler/graph/graph.h"

static struct tensor *twin(const struct graph *clone, const struct tensor *tensor)
{
	return tensor ? clone->tensors.items[tensor->id] : NULL;
}

static bool clone_tensor(struct graph *clone, const struct tensor *tensor)
{
	struct tensor *copy;

	if (!tensor)
		return vector_push(&clone->tensors, NULL);
	copy = graph_add_tensor(clone, tensor->name);
	if (!copy)
		return false;
	copy->dtype = tensor->dtype;
	copy->shape = tensor->shape;
	copy->quant = tensor->quant;
	if (tensor->quant.count)
		copy->quant.scales = arena_copy(&clone->arena, tensor->quant.scales,
						tensor->quant.count, sizeof(float));
	tensor_set_data(copy, tensor->blob, tensor->data);
	return true;
}

static bool clone_node(struct graph *clone, const struct node *node)
{
	struct node *copy = graph_add_node(clone, NULL, node->op, node->name, node->input_count,
					   node->output_count);

	if (!copy)
		return false;
	copy->id = node->id;
	copy->on_device = node->on_device;
	if (node->cpu_reason)
		copy->cpu_reason = graph_copy_string(clone, node->cpu_reason);
	for (int i = 0; i < node->input_count; i++)
		node_set_input(copy, i, twin(clone, node->inputs[i]));
	for (int i = 0; i < node->output_count; i++)
		node_set_output(copy, i, twin(clone, node->outputs[i]));
	return attr_copy_all(clone, copy, node);
}

static void clone_dim_names(struct graph *clone, struct port *copy, const struct port *port)
{
	for (int axis = 0; axis < MAX_RANK; axis++)
		if (port->dim_names[axis])
			copy->dim_names[axis] = graph_copy_string(clone, port->dim_names[axis]);
}

static bool clone_ports(struct graph *clone, const struct graph *graph)
{
	vector_for_each(port, &graph->inputs) {
		if (!graph_add_input(clone, port->name, twin(clone, port->tensor)))
			return false;
		clone_dim_names(clone, &clone->inputs.items[clone->inputs.count - 1], port);
	}
	vector_for_each(port, &graph->outputs) {
		if (!graph_add_output(clone, port->name, twin(clone, port->tensor)))
			return false;
		clone_dim_names(clone, &clone->outputs.items[clone->outputs.count - 1], port);
	}
	return true;
}

static bool clone_contents(struct graph *clone, const struct graph *graph)
{
	vector_for_each(tensor, &graph->tensors)
		if (!clone_tensor(clone, *tensor))
			return false;
	for_each_node(node, graph)
		if (!clone_node(clone, node))
			return false;
	clone->node_ids = graph->node_ids;
	clone->device_blob = blob_ref(graph->device_blob);
	clone->device_weights = graph->device_weights;
	clone->device_weight_bytes = graph->device_weight_bytes;
	return clone_ports(clone, graph) && !clone->arena.failed;
}

struct graph *graph_clone(const struct graph *graph)
{
	struct graph *clone = graph ? graph_create() : NULL;

	if (clone && !clone_contents(clone, graph)) {
		graph_destroy(clone);
		return NULL;
	}
	return clone;
}
