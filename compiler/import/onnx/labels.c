// SPDX-License-Identifier: MIT
/* The labels that exporters put in the metadata. They are advice: odd ones are passed over. */
#include <cjson/cJSON.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/import/onnx/importer.h"

#define MOST_LABELS (1 << 20)

/* Cuts the label of that number off the text, in place. NULL if the text does not go on with it. */
typedef char *(*label_reader)(char **rest, long number);

static char *read_line(char **rest, long number)
{
	char *line = strsep(rest, "\n");

	(void)number;
	line[strcspn(line, "\r")] = '\0';
	return line;
}

/* From a dictionary as Python prints it: {0: 'person', 1: "men's shoe"} */
static char *read_entry(char **rest, long number)
{
	char *at = *rest, *label, *end;
	char quote;

	if (*at != (number ? ',' : '{') || strtol(at + 1, &at, 10) != number || *at++ != ':')
		return NULL;
	at += strspn(at, " ");
	quote = *at++;
	if (quote != '\'' && quote != '"')
		return NULL;
	for (label = end = at; *at != quote; *end++ = *at++) {
		if (*at == '\\' && (at[1] == '\\' || at[1] == quote))
			at++;
		if (!*at)
			return NULL;
	}
	*end = '\0';
	*rest = strcmp(at + 1, "}") == 0 ? NULL : at + 1;
	return at[1] ? label : NULL;
}

/* Leaves `metadata` alone if the key has no labels. */
static int read_labels(struct importer *importer, const char *key, label_reader read,
		       const char **metadata, struct arena *arena)
{
	char *rest = onnx_copy_entry(importer->model, key, &importer->arena);
	cJSON *json = cJSON_CreateObject(), *labels = cJSON_AddArrayToObject(json, "labels");
	bool has_memory = labels && !importer->arena.failed, sound = rest && *rest;

	for (long number = 0; sound && has_memory && rest && *rest; number++) {
		const char *label = read(&rest, number);

		sound = label && number < MOST_LABELS;
		has_memory = !sound || cJSON_AddItemToArray(labels, cJSON_CreateString(label));
	}
	if (sound && has_memory) {
		*metadata = onnx_print_json(json, arena);
		has_memory = *metadata;
	}
	cJSON_Delete(json);
	return has_memory ? 0 : fail_no_memory(importer->error);
}

int onnx_read_labels(struct importer *importer, struct model_notes *notes, struct arena *arena)
{
	/* A recogniser's characters, as RapidOCR stores them; and Ultralytics' classes. */
	TRY(read_labels(importer, "character", read_line, &notes->metadata, arena));
	return read_labels(importer, ONNX_NAMES_KEY, read_entry, &notes->metadata_with_task, arena);
}
