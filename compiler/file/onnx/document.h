/* SPDX-License-Identifier: MIT */
/* An ONNX file in memory, to change a little and write again. All else in it stays as it was. */
#ifndef COMPILER_FILE_ONNX_DOCUMENT_H
#define COMPILER_FILE_ONNX_DOCUMENT_H

#include "compiler/graph/graph.h"

struct onnx_document;

/* A classifier's last layer, by the names of its tensors. They belong to the document. */
struct last_layer {
	const char *input, *weights;
	const char *logits; /* the scores, before any softmax */
	struct shape input_shape;
	int channel_axis; /* of the input */
	int64_t classes;
};

/* Takes a file that has been imported, so is sound. External data, beside `path`, is taken in. */
int onnx_document_read(const struct blob *file, const char *path, struct onnx_document **document,
		       struct error *error);
/* Accepts NULL. */
void onnx_document_destroy(struct onnx_document *document);
int onnx_document_pack(const struct onnx_document *document, struct blob **bytes,
		       struct error *error);

bool onnx_document_is_quantised(const struct onnx_document *document);
/* Whether an initialiser or a Constant node has this name. */
bool onnx_document_has_weights(const struct onnx_document *document, const char *name);
/* Of such a tensor, which keeps its type and shape. Fails for what that type cannot hold. */
int onnx_document_set_weights(struct onnx_document *document, const char *name, const float *values,
			      struct error *error);
/* An entry of `metadata_props`; NULL removes it. The strings must outlive the document. */
int onnx_document_set_entry(struct onnx_document *document, const char *key, const char *value,
			    struct error *error);
/* Rewrites the classes' names that Ultralytics stores in the metadata, if the file has them. */
int onnx_document_rename_classes(struct onnx_document *document, const char *const *labels,
				 int count, struct error *error);

/*
 * `shaped` is the file's graph, specialised for one sample but not simplified. Unless `classes` is
 * 0, the layer gets zeroes as weights for so many classes, and all that follows it is made to fit.
 */
int onnx_document_last_layer(struct onnx_document *document, const struct graph *shaped,
			     int classes, struct last_layer *layer, struct error *error);

#endif
