// SPDX-License-Identifier: MIT
#include "libaccel/api/names.h"

#include <string.h>

#include "compiler/passes/passes.h"

/* A pass cuts a longer name before it appends to it. */
#define MAX_STEM_BYTES 200

/* What the layout pass and the quantiser append, for the same values in another form. */
static const char *const layout_suffixes[] = { ":nhwc", ":permuted", NULL };
static const char *const format_suffixes[] = { ".device",   ".cpu",  ".float",
					       ".rescaled", ".rows", NULL };

/* The length without one of the suffixes; 0 if it has none. */
static size_t stem_length(const char *name, const char *const *suffixes)
{
	size_t length = strlen(name);

	for (; *suffixes; suffixes++)
		if (length > strlen(*suffixes) &&
		    strcmp(name + length - strlen(*suffixes), *suffixes) == 0)
			return length - strlen(*suffixes);
	return 0;
}

struct stem {
	char text[MAX_STEM_BYTES];
};

/* The name that the tensor has in the model's own layout, or "". */
static struct stem layout_stem(const char *name)
{
	size_t length = stem_length(name, layout_suffixes);
	struct stem stem = { "" };

	if (length < MAX_STEM_BYTES)
		memcpy(stem.text, name, length);
	return stem;
}

const struct tensor *layer_output(const struct node *node)
{
	for (int i = 0; i < node->output_count; i++)
		if (node->outputs[i])
			return node->outputs[i];
	return NULL;
}

void json_add_layer_name(struct json *json, cJSON *parent, const char *key,
			 const struct graph *graph, const char *tensor)
{
	struct stem stem = layout_stem(tensor);

	/* The model's own name is the better one, unless another layer has it. */
	json_add_text(json, parent, key,
		      *stem.text && !graph_find_tensor(graph, stem.text) ? stem.text : tensor);
}

/* An importer may have put a transpose after the node, to give the model's own tensor. */
static const char *node_result(const struct graph *graph, const struct node *node)
{
	const char *name = layer_output(node)->name;
	struct stem stem = layout_stem(name);
	const struct tensor *own = *stem.text ? graph_find_tensor(graph, stem.text) : NULL;

	return own ? own->name : name;
}

/* The name of a port or a tensor, or NULL. */
static const char *find_name(const struct graph *graph, const char *name)
{
	vector_for_each(port, &graph->outputs)
		if (strcmp(port->name, name) == 0)
			return name;
	if (graph_find_tensor(graph, name))
		return name;
	for_each_node(node, graph)
		if (strcmp(node->name, name) == 0 && layer_output(node))
			return node_result(graph, node);
	return NULL;
}

static const char *resolve(struct graph *graph, const char *name)
{
	const char *found = find_name(graph, name);
	char *stem = found ? NULL : arena_printf(&graph->arena, "%s", name);
	size_t length;

	while (stem && !found && (length = stem_length(stem, format_suffixes))) {
		stem[length] = '\0';
		found = find_name(graph, stem);
	}
	return found;
}

struct tensor *find_named_tensor(struct graph *graph, const char *name)
{
	const char *found = resolve(graph, name);

	vector_for_each(port, &graph->outputs)
		if (found && strcmp(port->name, found) == 0)
			return port->tensor;
	return found ? graph_find_tensor(graph, found) : NULL;
}

const char *name_without_format(struct arena *arena, const char *name)
{
	char *stem = arena_printf(arena, "%s", name);

	for (size_t length; stem && (length = stem_length(stem, format_suffixes));)
		stem[length] = '\0';
	return stem;
}

/* Passes make layers that the model does not name. What it does name must outlive them. */
static int find_made_names(struct graph *graph, const char *const *names, const char **found,
			   int count, const struct evaluator *evaluator, struct error *error)
{
	for (int i = 0; i < count; i++) {
		struct tensor *tensor = found[i] ? graph_find_tensor(graph, found[i]) : NULL;

		if (tensor && !graph_add_output(graph, found[i], tensor))
			return fail_no_memory(error);
	}
	TRY(graph_simplify(graph, evaluator, error));
	for (int i = 0; i < count; i++) {
		const char *made = found[i] ? found[i] : resolve(graph, names[i]);

		found[i] = made ? made : names[i];
	}
	return 0;
}

int select_named_outputs(struct graph *graph, const char *const *names, int count,
			 const struct evaluator *evaluator, struct error *error)
{
	const char **found = arena_alloc(&graph->arena, count, sizeof(*found));
	bool all = true;

	for (int i = 0; found && i < count; i++) {
		found[i] = resolve(graph, names[i]);
		all &= found[i] != NULL;
	}
	if (found && !all)
		TRY(find_made_names(graph, names, found, count, evaluator, error));
	if (!found || graph->arena.failed)
		return fail_no_memory(error);
	return graph_select_outputs(graph, found, count, error);
}
