/* SPDX-License-Identifier: MIT */
#ifndef COMPILER_IMPORT_ONNX_ONNX_H
#define COMPILER_IMPORT_ONNX_ONNX_H

#include "compiler/import/formats.h"

/* Keys of `metadata_props`, whose values are those of model_notes. */
#define ONNX_RECIPE_KEY "accel.recipe"
#define ONNX_PREPROCESSING_KEY "accel.preprocessing"

bool onnx_starts_well(const struct blob *file);
/* External data lies beside `path`, which is NULL for a model that came from memory. */
int onnx_import(struct blob *file, const char *path, struct graph **graph, struct error *error);
int onnx_describe(const struct blob *file, struct model_notes *notes, struct arena *arena,
		  struct error *error);

#endif
