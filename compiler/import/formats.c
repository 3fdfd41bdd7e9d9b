// SPDX-License-Identifier: MIT
#include "compiler/import/formats.h"

#include <unistd.h>

#include "compiler/base/util.h"
#include "compiler/graph/verify.h"
#include "compiler/import/import.h"
#include "compiler/import/onnx/onnx.h"
#include "compiler/import/paddle/paddle.h"
#include "compiler/import/tflite/tflite.h"

struct model_format {
	/* By content, never by name. */
	bool (*detect)(const struct blob *file);
	/* Leaves a graph only if it succeeds. */
	int (*import)(struct blob *file, const char *path, struct graph **graph,
		      struct error *error);
	/* Optional. */
	int (*describe)(const struct blob *file, struct model_notes *notes, struct arena *arena,
			struct error *error);
	/* Optional: what the model is called when the user gives its folder. Ends with NULL. */
	const char *const *names_in_folder;
};

/* ONNX has no signature, so it comes last and takes whatever is left. */
static const struct model_format formats[] = {
	{ tflite_detect, tflite_import, tflite_describe, NULL },
	{ paddle_detect, paddle_import, NULL, paddle_program_names },
	{ NULL, onnx_import, onnx_describe, NULL },
};

static const struct model_format *format_of(const struct blob *file)
{
	const struct model_format *format = formats;

	while (format->detect && !format->detect(file))
		format++;
	return format;
}

bool import_is_onnx(const struct blob *file)
{
	return format_of(file)->import == onnx_import;
}

int import_find_in_folder(struct arena *arena, const char *folder, const char **path,
			  struct error *error)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		for (const char *const *name = formats[i].names_in_folder; name && *name; name++) {
			*path = arena_printf(arena, "%s/%s", folder, *name);
			if (!*path)
				return fail_no_memory(error);
			if (access(*path, F_OK) == 0)
				return 0;
		}
	}
	return fail(error, STATUS_INVALID_MODEL,
		    "it is a folder with no inference.json; give the model's file");
}

int import_check_head(const struct blob *head, struct error *error)
{
	if (format_of(head)->detect || onnx_starts_well(head))
		return 0;
	TRY(import_refuse_foreign(head, error));
	return import_refuse_unknown(error);
}

int import_file(struct blob *file, const char *path, struct graph **graph, struct error *error)
{
	int status;

	TRY(format_of(file)->import(file, path, graph, error));
	status = graph_finish_stage(*graph, "import", error);
	if (status) {
		graph_destroy(*graph);
		*graph = NULL;
	}
	return status;
}

int import_notes(const struct blob *file, struct model_notes *notes, struct arena *arena,
		 struct error *error)
{
	const struct model_format *format = format_of(file);

	*notes = (struct model_notes){ .metadata = "" };
	return format->describe ? format->describe(file, notes, arena, error) : 0;
}
