/* SPDX-License-Identifier: MIT */
/* The way into the importers, whatever the model's format. */
#ifndef COMPILER_IMPORT_FORMATS_H
#define COMPILER_IMPORT_FORMATS_H

#include "compiler/graph/graph.h"

/* What a file says of its own use. */
struct model_notes {
	float mean[3], std[3];	   /* of an image's pixels; all zero if it does not say */
	const char *metadata;	   /* of the task, as a compiled model stores it; else "" */
	const char *properties;	   /* as accel_model_properties() gives them, or NULL */
	const char *preprocessing; /* JSON, as training stores it; else NULL */
	/* In place of `metadata` if the caller names a task, or NULL. Alone, it could mislead. */
	const char *metadata_with_task;
};

/* The model that a folder stands for. Its path is allocated from `arena`. */
int import_find_in_folder(struct arena *arena, const char *folder, const char **path,
			  struct error *error);

/* Fails unless the first kilobytes of a file are those of a model. */
int import_check_head(const struct blob *head, struct error *error);
/* Whether it would be imported as ONNX. */
bool import_is_onnx(const struct blob *file);
/* Files that belong to the model lie beside `path`, which is NULL for a model from memory. */
int import_file(struct blob *file, const char *path, struct graph **graph, struct error *error);
/* For a file that has been imported. The text is allocated from `arena`. */
int import_notes(const struct blob *file, struct model_notes *notes, struct arena *arena,
		 struct error *error);

#endif
