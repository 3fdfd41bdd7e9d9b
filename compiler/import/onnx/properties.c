// SPDX-License-Identifier: MIT
/* What an ONNX file says about itself. */
#include <cjson/cJSON.h>
#include <string.h>

#include "compiler/import/onnx/importer.h"
#include "compiler/import/onnx/onnx.h"

static bool add_text(cJSON *json, const char *key, const char *text)
{
	return cJSON_AddStringToObject(json, onnx_text(key), onnx_text(text));
}

static bool add_properties(cJSON *json, const Onnx__ModelProto *model, struct arena *arena)
{
	/* As text, since a JSON number does not hold 64 bits. */
	const char *version = arena_printf(arena, "%lld", (long long)model->model_version);
	cJSON *custom = cJSON_AddObjectToObject(json, "custom");

	for (size_t i = 0; custom && i < model->n_metadata_props; i++)
		if (!add_text(custom, model->metadata_props[i]->key,
			      model->metadata_props[i]->value))
			return false;
	return custom && version && add_text(json, "version", version) &&
	       add_text(json, "producer_name", model->producer_name) &&
	       add_text(json, "domain", model->domain) &&
	       add_text(json, "description", model->doc_string) &&
	       add_text(json, "graph_name", model->graph->name) &&
	       add_text(json, "graph_description", model->graph->doc_string);
}

const char *onnx_print_json(const cJSON *json, struct arena *arena)
{
	char *text = cJSON_PrintUnformatted(json);
	const char *copy = text ? arena_copy(arena, text, strlen(text) + 1, 1) : NULL;

	cJSON_free(text);
	return copy;
}

static const char *print_properties(const Onnx__ModelProto *model, struct arena *arena)
{
	cJSON *json = cJSON_CreateObject();
	const char *text = add_properties(json, model, arena) ? onnx_print_json(json, arena) : NULL;

	cJSON_Delete(json);
	return text;
}

char *onnx_copy_entry(const Onnx__ModelProto *model, const char *key, struct arena *arena)
{
	for (size_t i = 0; i < model->n_metadata_props; i++)
		if (strcmp(onnx_text(model->metadata_props[i]->key), key) == 0)
			return arena_printf(arena, "%s",
					    onnx_text(model->metadata_props[i]->value));
	return NULL;
}

static int take_notes(const Onnx__ModelProto *model, struct model_notes *notes, struct arena *arena,
		      struct error *error)
{
	notes->properties = print_properties(model, arena);
	notes->metadata = onnx_text(onnx_copy_entry(model, ONNX_RECIPE_KEY, arena));
	notes->preprocessing = onnx_copy_entry(model, ONNX_PREPROCESSING_KEY, arena);
	return notes->properties && !arena->failed ? 0 : fail_no_memory(error);
}

int onnx_describe(const struct blob *file, struct model_notes *notes, struct arena *arena,
		  struct error *error)
{
	struct importer importer = { .file = (struct blob *)file,
				     .without_body = true,
				     .error = error };
	int status = onnx_decode(&importer);

	if (!status)
		status = take_notes(importer.model, notes, arena, error);
	if (!status && !*notes->metadata)
		status = onnx_read_labels(&importer, notes, arena);
	arena_release(&importer.arena);
	return status;
}
