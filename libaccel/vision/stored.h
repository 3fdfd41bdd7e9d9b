/* SPDX-License-Identifier: MIT */
/* The preprocessing and the usual shape of a model's only input, as JSON for an ONNX file. */
#ifndef LIBACCEL_VISION_STORED_H
#define LIBACCEL_VISION_STORED_H

#include "compiler/file/file.h"

/* The text lies in the arena. */
int preprocessing_store(const struct preprocessing *preprocessing, const struct shape *shape,
			const char **text, struct arena *arena, struct error *error);
/* The shape only fills the sizes that the input leaves open. */
int preprocessing_restore(struct model_file *file, const char *text, struct error *error);

#endif
