// SPDX-License-Identifier: MIT
#include "compiler/file/onnx/edit.h"

#include <string.h>

#include "compiler/file/onnx/proto.h"

/* What leads to a weight or a shape is short. The rest of a longer chain does no harm. */
#define MAX_REMOVAL_DEPTH 32

void *edit_grow(struct onnx_document *document, const void *list, size_t count)
{
	void *grown = arena_alloc(&document->arena, count + 1, sizeof(void *));

	return grown && count ? memcpy(grown, list, count * sizeof(void *)) : grown;
}

static void note(struct onnx_document *document, struct map *map, const char *name, void *item)
{
	document->arena.failed |= *onnx_text(name) && !map_put(map, name, item);
}

void edit_index(struct onnx_document *document)
{
	const Onnx__GraphProto *graph = document->model->graph;

	for (size_t i = 0; i < graph->n_node; i++)
		for (size_t k = 0; k < graph->node[i]->n_output; k++)
			note(document, &document->producers, graph->node[i]->output[k],
			     graph->node[i]);
	for (size_t i = 0; i < graph->n_initializer; i++)
		note(document, &document->initialisers, graph->initializer[i]->name,
		     graph->initializer[i]);
}

bool edit_node_is(const Onnx__NodeProto *node, const char *type)
{
	return node && strcmp(onnx_text(node->op_type), type) == 0 &&
	       (!*onnx_text(node->domain) || strcmp(node->domain, "ai.onnx") == 0);
}

const Onnx__AttributeProto *edit_attribute(const Onnx__NodeProto *node, const char *name)
{
	for (size_t i = 0; i < node->n_attribute; i++)
		if (strcmp(onnx_text(node->attribute[i]->name), name) == 0)
			return node->attribute[i];
	return NULL;
}

Onnx__TensorProto *edit_find_constant(const struct onnx_document *document, const char *name)
{
	const Onnx__NodeProto *node = map_get(&document->producers, name);
	const Onnx__AttributeProto *value =
		edit_node_is(node, "Constant") ? edit_attribute(node, "value") : NULL;

	return value ? value->t : map_get(&document->initialisers, name);
}

static bool is_read(const Onnx__GraphProto *graph, const char *name)
{
	for (size_t i = 0; i < graph->n_output; i++)
		if (strcmp(onnx_text(graph->output[i]->name), name) == 0)
			return true;
	for (size_t i = 0; i < graph->n_node; i++) {
		const Onnx__NodeProto *node = graph->node[i];

		for (size_t k = 0; k < node->n_input; k++)
			if (strcmp(node->input[k], name) == 0)
				return true;
		for (size_t k = 0; k < node->n_attribute; k++)
			if (node->attribute[k]->g && is_read(node->attribute[k]->g, name))
				return true;
	}
	return false;
}

static void remove_node(Onnx__GraphProto *graph, const Onnx__NodeProto *node)
{
	size_t kept = 0;

	for (size_t i = 0; i < graph->n_node; i++)
		if (graph->node[i] != node)
			graph->node[kept++] = graph->node[i];
	graph->n_node = kept;
}

static void remove_if_unread(struct onnx_document *document, const char *name, int depth)
{
	Onnx__GraphProto *graph = document->model->graph;
	const Onnx__NodeProto *node = map_get(&document->producers, name);

	if (!depth || (node ? node->n_output > 1 : !map_get(&document->initialisers, name)) ||
	    is_read(graph, name))
		return;
	remove_node(graph, node);
	edit_remove(graph->initializer, graph->n_initializer, name, name);
	edit_remove(graph->input, graph->n_input, name, name);
	edit_remove(graph->value_info, graph->n_value_info, name, name);
	note(document, node ? &document->producers : &document->initialisers, name, NULL);
	for (size_t i = 0; node && i < node->n_input; i++)
		remove_if_unread(document, node->input[i], depth - 1);
}

static char *free_name(struct onnx_document *document, char *name)
{
	while (name &&
	       (map_get(&document->producers, name) || map_get(&document->initialisers, name)))
		name = arena_printf(&document->arena, "%s_new", name);
	return name;
}

static void list_as_input(struct onnx_document *document, char *name, enum dtype dtype,
			  const struct shape *shape)
{
	Onnx__GraphProto *graph = document->model->graph;
	struct tensor tensor = { .dtype = dtype, .shape = *shape };
	Onnx__ValueInfoProto *info = onnx_describe_port(
		&(struct port){ .name = name, .tensor = &tensor }, &document->arena);

	edit_append(document, graph->input, graph->n_input, info);
}

static void *add_initialiser(struct onnx_document *document, char *name, enum dtype dtype,
			     const struct shape *shape)
{
	Onnx__GraphProto *graph = document->model->graph;
	struct arena *arena = &document->arena;
	Onnx__TensorProto *tensor = arena_alloc(arena, 1, sizeof(*tensor));

	if (!tensor)
		return NULL;
	onnx__tensor_proto__init(tensor);
	tensor->name = name;
	tensor->has_data_type = tensor->has_raw_data = true;
	tensor->data_type = (int32_t)dtype;
	tensor->n_dims = shape->rank;
	tensor->dims = arena_copy(arena, shape->dims, shape->rank, sizeof(int64_t));
	tensor->raw_data.len = shape_elements(shape) * dtype_size(dtype);
	tensor->raw_data.data = arena_alloc(arena, shape_elements(shape), dtype_size(dtype));
	edit_append(document, graph->initializer, graph->n_initializer, tensor);
	note(document, &document->initialisers, name, tensor);
	if (document->model->ir_version < 4)
		list_as_input(document, name, dtype, shape);
	return tensor->raw_data.data;
}

void *edit_new_input(struct onnx_document *document, Onnx__NodeProto *node, size_t index,
		     enum dtype dtype, const struct shape *shape)
{
	char *name = index < node->n_input ? node->input[index] : "", *absent = "";

	if (index == node->n_input)
		edit_append(document, node->input, node->n_input, absent);
	if (document->arena.failed)
		return NULL;
	node->input[index] = absent;
	remove_if_unread(document, name, MAX_REMOVAL_DEPTH);
	if (!*name)
		name = arena_printf(&document->arena, "%s_input%zu", node->output[0], index);
	name = free_name(document, name);
	if (!name)
		return NULL;
	node->input[index] = name;
	return add_initialiser(document, name, dtype, shape);
}
