/* SPDX-License-Identifier: MIT */
/* Changes to a document's main graph. A failure to allocate is left in its arena. */
#ifndef COMPILER_FILE_ONNX_EDIT_H
#define COMPILER_FILE_ONNX_EDIT_H

#include "compiler/file/onnx/document.h"
#include "compiler/import/onnx/importer.h"

struct onnx_document {
	struct arena arena;
	Onnx__ModelProto *model;
	struct map producers, initialisers; /* by the tensor's name */
};

/* A copy of a list of pointers, with room for one more. */
#define edit_append(document, list, count, item)                 \
	do {                                                     \
		void *grown_ = edit_grow(document, list, count); \
		if (grown_ && (item))                            \
			((list) = grown_)[(count)++] = (item);   \
	} while (0)
void *edit_grow(struct onnx_document *document, const void *list, size_t count);

/* Takes out of a list of messages those whose `member` is this text. */
#define edit_remove(list, count, member, text)                                \
	do {                                                                  \
		size_t kept_ = 0;                                             \
		for (size_t i_ = 0; i_ < (count); i_++)                       \
			if (strcmp(onnx_text((list)[i_]->member), text) != 0) \
				(list)[kept_++] = (list)[i_];                 \
		(count) = kept_;                                              \
	} while (0)

void edit_index(struct onnx_document *document);
/* False for NULL, and for an operator of another domain. */
bool edit_node_is(const Onnx__NodeProto *node, const char *type);
const Onnx__AttributeProto *edit_attribute(const Onnx__NodeProto *node, const char *name);
/* An initialiser, the value of a Constant node, or NULL. */
Onnx__TensorProto *edit_find_constant(const struct onnx_document *document, const char *name);
/*
 * Gives the node a new initialiser of zeroes as an input, which may be one past its last, and
 * returns the data. What only made the old input is removed, and the name is then used again.
 */
void *edit_new_input(struct onnx_document *document, Onnx__NodeProto *node, size_t index,
		     enum dtype dtype, const struct shape *shape);

#endif
