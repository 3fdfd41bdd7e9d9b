// SPDX-License-Identifier: MIT
/* What each node reads, and an order of the nodes that respects it. */
#include <stdlib.h>

#include "compiler/base/util.h"
#include "compiler/import/onnx/importer.h"

enum progress {
	WAITING,
	VISITING,
	IMPORTED
};

struct entry {
	const Onnx__NodeProto *proto;
	struct names captured;
	size_t next_read;
	enum progress progress;
	struct entry *caller; /* the walk's stack */
};

void names_release(struct names *names)
{
	free(names->list.items);
	map_release(&names->seen);
}

static bool note_read(struct names *names, const struct map *defined, const char *name)
{
	if (!*onnx_text(name) || map_get(defined, name) || map_get(&names->seen, name))
		return true;
	return map_put(&names->seen, name, names) && vector_push(&names->list, name);
}

static bool note_defined(struct map *defined, const char *name)
{
	return map_put(defined, onnx_text(name), defined);
}

static bool list_defined(const Onnx__GraphProto *graph, struct map *defined)
{
	bool ok = true;

	for (size_t i = 0; i < graph->n_input; i++)
		ok = ok && note_defined(defined, graph->input[i]->name);
	for (size_t i = 0; i < graph->n_initializer; i++)
		ok = ok && note_defined(defined, graph->initializer[i]->name);
	for (size_t i = 0; i < graph->n_sparse_initializer; i++)
		if (graph->sparse_initializer[i]->values)
			ok = ok &&
			     note_defined(defined, graph->sparse_initializer[i]->values->name);
	for (size_t i = 0; i < graph->n_node; i++)
		for (size_t k = 0; k < graph->node[i]->n_output; k++)
			ok = ok && note_defined(defined, graph->node[i]->output[k]);
	return ok;
}

static bool list_captured(const Onnx__NodeProto *node, struct names *names);

static bool list_free_names(const Onnx__GraphProto *graph, struct names *names)
{
	struct map defined = { 0 };
	bool ok = list_defined(graph, &defined);

	for (size_t i = 0; ok && i < graph->n_node; i++) {
		struct names inner = { 0 };

		for (size_t k = 0; k < graph->node[i]->n_input; k++)
			ok = ok && note_read(names, &defined, graph->node[i]->input[k]);
		ok = ok && list_captured(graph->node[i], &inner);
		vector_for_each(name, &inner.list)
			ok = ok && note_read(names, &defined, *name);
		names_release(&inner);
	}
	for (size_t i = 0; i < graph->n_output; i++)
		ok = ok && note_read(names, &defined, graph->output[i]->name);
	map_release(&defined);
	return ok;
}

static bool list_captured(const Onnx__NodeProto *node, struct names *names)
{
	for (size_t i = 0; i < node->n_attribute; i++)
		if (node->attribute[i]->g && !list_free_names(node->attribute[i]->g, names))
			return false;
	return true;
}

/* A Gradient reads what its attributes name. The names of `xs` are also noted in `variables`. */
static bool list_differentiated(struct scope *scope, struct entry *entry, struct names *variables)
{
	static const char *const attributes[] = { "xs", "zs", "y" };
	const struct map none = { 0 };
	bool ok = true;

	scope->importer->differentiates |= onnx_is_gradient(entry->proto);
	for (size_t i = 0; i < ARRAY_SIZE(attributes); i++) {
		struct name_list names =
			onnx_gradient_names(scope->importer, entry->proto, attributes[i]);

		for (size_t k = 0; k < names.count; k++)
			ok = ok && note_read(&entry->captured, &none, names.items[k]) &&
			     (i || note_read(variables, &none, names.items[k]));
	}
	return ok;
}

/* The next node that must come before this one, or NULL. */
static struct entry *next_dependency(struct entry *entry, const struct map *producers)
{
	const Onnx__NodeProto *proto = entry->proto;

	while (entry->next_read < proto->n_input + entry->captured.list.count) {
		size_t i = entry->next_read++;
		const char *name = i < proto->n_input
					   ? proto->input[i]
					   : entry->captured.list.items[i - proto->n_input];
		struct entry *producer = *name ? map_get(producers, name) : NULL;

		if (producer && producer->progress != IMPORTED)
			return producer;
	}
	return NULL;
}

/* Depth first, without recursion: a model in reverse order is as deep as it is long. */
static int import_after_dependencies(struct scope *scope, struct entry *entry,
				     const struct map *producers, const struct names *variables)
{
	while (entry) {
		struct entry *dependency;

		entry->progress = VISITING;
		dependency = next_dependency(entry, producers);
		if (dependency && dependency->progress == VISITING)
			return fail(scope->importer->error, STATUS_INVALID_MODEL,
				    "the graph has a cycle through tensor '%s'",
				    dependency->proto->output[0]);
		if (dependency) {
			dependency->caller = entry;
			entry = dependency;
			continue;
		}
		TRY(onnx_import_node(scope, entry->proto, &entry->captured));
		for (size_t i = 0; i < entry->proto->n_output; i++)
			if (map_get(&variables->seen, entry->proto->output[i]))
				TRY(onnx_make_variable(scope, entry->proto->output[i]));
		entry->progress = IMPORTED;
		entry = entry->caller;
	}
	return 0;
}

int onnx_import_nodes(struct scope *scope, Onnx__NodeProto *const *nodes, size_t count)
{
	struct entry *entries = calloc(count + 1, sizeof(*entries));
	struct map producers = { 0 };
	struct names variables = { 0 };
	bool ok = true;
	int status;

	if (!entries)
		return fail_no_memory(scope->importer->error);
	for (size_t i = 0; ok && i < count; i++) {
		entries[i].proto = nodes[i];
		ok = list_captured(nodes[i], &entries[i].captured) &&
		     list_differentiated(scope, &entries[i], &variables);
		for (size_t k = 0; k < nodes[i]->n_output; k++)
			ok = ok && map_put(&producers, nodes[i]->output[k], &entries[i]);
	}
	status = ok ? 0 : fail_no_memory(scope->importer->error);
	for (size_t i = 0; !status && i < variables.list.count; i++)
		status = onnx_make_variable(scope, variables.list.items[i]);
	for (size_t i = 0; !status && i < count; i++)
		if (entries[i].progress == WAITING)
			status = import_after_dependencies(scope, &entries[i], &producers,
							   &variables);
	for (size_t i = 0; i < count; i++)
		names_release(&entries[i].captured);
	names_release(&variables);
	map_release(&producers);
	free(entries);
	return status;
}
