// SPDX-License-Identifier: MIT
/* ONNX's Gradient, which names tensors in its attributes. */
#include <string.h>

#include "compiler/import/onnx/importer.h"

/* The tensors that `xs` and `zs` name, in that order, and the values that they are to take. */
struct point {
	struct tensor **named, **given;
	int variables, count;
};

bool onnx_is_gradient(const Onnx__NodeProto *proto)
{
	return strcmp(onnx_text(proto->op_type), "Gradient") == 0 &&
	       strcmp(onnx_text(proto->domain), TRAINING_DOMAIN) == 0;
}

struct name_list onnx_gradient_names(struct importer *importer, const Onnx__NodeProto *proto,
				     const char *attribute)
{
	for (size_t i = 0; onnx_is_gradient(proto) && i < proto->n_attribute; i++) {
		const Onnx__AttributeProto *value = proto->attribute[i];
		const ProtobufCBinaryData *strings = value->n_strings ? value->strings : &value->s;
		struct name_list names = { .count = value->n_strings ? value->n_strings
								     : value->s.len > 0 };

		if (strcmp(onnx_text(value->name), attribute) != 0)
			continue;
		names.items = arena_alloc(&importer->arena, names.count, sizeof(char *));
		for (size_t k = 0; names.items && k < names.count; k++)
			names.items[k] = onnx_text(
				arena_printf(&importer->arena, "%.*s", (int)strings[k].len,
					     onnx_text((const char *)strings[k].data)));
		if (names.items)
			return names;
	}
	return (struct name_list){ 0 };
}

static struct tensor *variable_of(struct graph *graph, struct tensor *tensor, const char *name)
{
	struct builder b = { graph, NULL, name };
	struct node *node = build_node(&b, OP_VARIABLE, TENSORS(tensor));

	if (node)
		node->name = graph_copy_string(graph, name);
	return build_finish(&b, node);
}

int onnx_make_variable(struct scope *scope, const char *name)
{
	struct tensor *tensor;

	if (!map_get(&scope->tensors, name))
		return 0;
	TRY(onnx_lookup(scope, name, &tensor));
	if (!tensor)
		return 0;
	tensor = variable_of(scope->graph, tensor, onnx_scoped_name(scope, name));
	if (!tensor || !map_put(&scope->tensors, name, tensor))
		return fail_no_memory(scope->importer->error);
	return 0;
}

static int find(struct scope *scope, const char *name, struct tensor **tensor)
{
	TRY(onnx_lookup(scope, name, tensor));
	return *tensor ? 0 : fail(scope->importer->error, STATUS_INVALID_MODEL, "a name is empty");
}

static int read_point(struct scope *scope, const Onnx__NodeProto *proto, struct point *point)
{
	struct importer *importer = scope->importer;
	const struct name_list xs = onnx_gradient_names(importer, proto, "xs");
	const struct name_list zs = onnx_gradient_names(importer, proto, "zs");

	if (!xs.count || proto->n_input != xs.count + zs.count || proto->n_output > xs.count)
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "it has %zu inputs and %zu outputs, but %zu names in xs and %zu in zs",
			    proto->n_input, proto->n_output, xs.count, zs.count);
	point->variables = (int)xs.count;
	point->count = (int)proto->n_input;
	point->named = arena_alloc(&importer->arena, point->count, sizeof(struct tensor *));
	point->given = arena_alloc(&importer->arena, point->count, sizeof(struct tensor *));
	if (!point->named || !point->given)
		return fail_no_memory(importer->error);
	for (size_t i = 0; i < proto->n_input; i++) {
		TRY(find(scope, i < xs.count ? xs.items[i] : zs.items[i - xs.count],
			 &point->named[i]));
		TRY(find(scope, proto->input[i], &point->given[i]));
	}
	return 0;
}

/* Repeats the node on the twins of its inputs, if any has one. */
static void repeat_node(struct graph *graph, const struct node *node, struct tensor **twins)
{
	struct node *copy;
	bool differs = false;

	for (int i = 0; i < node->input_count; i++)
		differs |= node->inputs[i] && twins[node->inputs[i]->id];
	copy = differs ? graph_add_node(graph, NULL, node->op, node->name, node->input_count,
					node->output_count)
		       : NULL;
	if (!copy || !attr_copy_all(graph, copy, node))
		return;
	for (int i = 0; i < node->input_count; i++) {
		struct tensor *input = node->inputs[i];

		node_set_input(copy, i, input && twins[input->id] ? twins[input->id] : input);
	}
	for (int i = 0; i < node->output_count; i++) {
		const struct tensor *output = node->outputs[i];

		if (!output)
			continue;
		node_set_output(copy, i, graph_add_tensor(graph, output->name));
		if (!twins[output->id])
			twins[output->id] = copy->outputs[i];
	}
}

/* Computes `y` a second time, from the given values. What it does not need is swept later. */
static int move_to_point(struct scope *scope, struct point *point, struct tensor **y)
{
	struct importer *importer = scope->importer;
	struct graph *graph = scope->graph;
	struct tensor **twins =
		arena_alloc(&importer->arena, graph->tensors.count, sizeof(struct tensor *));
	const struct node *last = graph->last;

	if (!twins)
		return fail_no_memory(importer->error);
	for (int i = 0; i < point->count; i++) {
		if (i < point->variables)
			point->given[i] =
				variable_of(graph, point->given[i], point->given[i]->name);
		twins[point->named[i]->id] = point->given[i];
	}
	for (const struct node *node = graph->first; last && node != last->next;
	     node = node->next) {
		if (--importer->node_budget < 0)
			return fail(importer->error, STATUS_UNSUPPORTED,
				    "the model passes the limit of %d nodes", MAX_IMPORT_NODES);
		repeat_node(graph, node, twins);
	}
	if (twins[(*y)->id])
		*y = twins[(*y)->id];
	return 0;
}

static int add_gradient(struct scope *scope, const Onnx__NodeProto *proto, const char *name)
{
	const struct name_list ys = onnx_gradient_names(scope->importer, proto, "y");
	struct error *error = scope->importer->error;
	struct point point;
	struct tensor *y;
	struct node *node;

	if (scope->graph != scope->importer->top)
		return fail(error, STATUS_UNSUPPORTED, "it cannot be inside an If or a Loop");
	if (ys.count != 1)
		return fail(error, STATUS_INVALID_MODEL, "its attribute 'y' must name one tensor");
	TRY(find(scope, ys.items[0], &y));
	TRY(read_point(scope, proto, &point));
	if (memcmp(point.named, point.given, point.count * sizeof(struct tensor *)) != 0)
		TRY(move_to_point(scope, &point, &y));
	node = graph_add_node(scope->graph, NULL, OP_GRADIENT, name, 1 + point.variables,
			      point.variables);
	node_set_input(node, 0, y);
	for (int i = 0; i < point.variables; i++)
		node_set_input(node, 1 + i, point.given[i]);
	for (size_t i = 0; i < proto->n_output; i++) {
		struct tensor *output;

		if (!*proto->output[i])
			continue;
		output = graph_add_tensor(scope->graph, onnx_scoped_name(scope, proto->output[i]));
		node_set_output(node, (int)i, output);
		TRY(onnx_define(scope, proto->output[i], output));
	}
	return 0;
}

int onnx_import_gradient(struct scope *scope, const Onnx__NodeProto *proto)
{
	const char *name = *onnx_text(proto->name) || !proto->n_output ? onnx_text(proto->name)
								       : proto->output[0];
	struct node *previous = scope->graph->last;
	int status = add_gradient(scope, proto, onnx_scoped_name(scope, name));

	if (status) {
		error_prefix(scope->importer->error, "node '%s' (Gradient)", name);
		return status;
	}
	return import_infer_since(scope->graph, previous, scope->importer->error);
}
