// SPDX-License-Identifier: MIT
#include <libgen.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/file/onnx/edit.h"
#include "compiler/file/onnx/proto.h"

static void set_raw_data(Onnx__TensorProto *tensor, uint8_t *bytes, size_t size)
{
	tensor->has_raw_data = true;
	tensor->raw_data = (ProtobufCBinaryData){ size, bytes };
	tensor->n_float_data = tensor->n_double_data = tensor->n_int32_data = 0;
	tensor->n_external_data = 0;
	tensor->has_data_location = false;
}

static int take_in_tensor(struct importer *importer, Onnx__TensorProto *tensor, struct arena *arena)
{
	const uint8_t *bytes;
	size_t size;

	if (tensor->data_location != ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
		return 0;
	TRY(onnx_external_data(importer, tensor, &bytes, &size));
	set_raw_data(tensor, arena_copy(arena, bytes, size, 1), size);
	return arena->failed ? fail_no_memory(importer->error) : 0;
}

/* Tensors lie in graphs, in attributes and in functions, so this goes by the schema. */
static int take_in_data(struct importer *importer, ProtobufCMessage *message, struct arena *arena)
{
	const ProtobufCMessageDescriptor *type = message->descriptor;
	char *base = (char *)message;

	if (type == &onnx__tensor_proto__descriptor)
		return take_in_tensor(importer, (Onnx__TensorProto *)message, arena);
	for (const ProtobufCFieldDescriptor *field = type->fields;
	     field < type->fields + type->n_fields; field++) {
		ProtobufCMessage **items = (ProtobufCMessage **)(base + field->offset);
		size_t count = 1;

		if (field->type != PROTOBUF_C_TYPE_MESSAGE ||
		    field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
			continue;
		if (field->label == PROTOBUF_C_LABEL_REPEATED) {
			count = *(size_t *)(base + field->quantifier_offset);
			items = *(ProtobufCMessage ***)(base + field->offset);
		}
		for (size_t i = 0; i < count && items[i]; i++)
			TRY(take_in_data(importer, items[i], arena));
	}
	return 0;
}

static int decode(struct onnx_document *document, struct importer *importer, const char *path)
{
	char *copy = arena_printf(&importer->arena, "%s", path);

	if (!copy)
		return fail_no_memory(importer->error);
	importer->folder = dirname(copy);
	TRY(onnx_decode_whole(importer, &document->arena));
	document->model = importer->model;
	TRY(take_in_data(importer, &document->model->base, &document->arena));
	edit_index(document);
	return document->arena.failed ? fail_no_memory(importer->error) : 0;
}

int onnx_document_read(const struct blob *file, const char *path, struct onnx_document **document,
		       struct error *error)
{
	struct importer importer = { .file = (struct blob *)file,
				     .byte_budget = MAX_IMPORT_BYTES,
				     .error = error };
	int status;

	*document = calloc(1, sizeof(**document));
	status = *document ? decode(*document, &importer, path) : fail_no_memory(error);
	onnx_release_importer(&importer);
	if (status) {
		onnx_document_destroy(*document);
		*document = NULL;
	}
	return status;
}

void onnx_document_destroy(struct onnx_document *document)
{
	if (!document)
		return;
	map_release(&document->producers);
	map_release(&document->initialisers);
	arena_release(&document->arena);
	free(document);
}

int onnx_document_pack(const struct onnx_document *document, struct blob **bytes,
		       struct error *error)
{
	return onnx_pack(document->model, bytes, error);
}

bool onnx_document_is_quantised(const struct onnx_document *document)
{
	/* The importer spells most of them in other operators, so the graph does not tell. */
	static const char *const parts[] = { "QuantizeLinear", "DequantizeLinear",
					     "QLinear",	       "Integer",
					     "QGemm",	       "NBits" };
	const Onnx__GraphProto *graph = document->model->graph;

	for (size_t i = 0; i < graph->n_node; i++)
		for (size_t k = 0; k < ARRAY_SIZE(parts); k++)
			if (strstr(onnx_text(graph->node[i]->op_type), parts[k]))
				return true;
	return false;
}

bool onnx_document_has_weights(const struct onnx_document *document, const char *name)
{
	return edit_find_constant(document, name);
}

int onnx_document_set_weights(struct onnx_document *document, const char *name, const float *values,
			      struct error *error)
{
	Onnx__TensorProto *tensor = edit_find_constant(document, name);
	enum dtype dtype = (enum dtype)tensor->data_type;
	size_t count = 1;
	uint8_t *bytes;

	for (size_t axis = 0; axis < tensor->n_dims; axis++)
		count *= tensor->dims[axis];
	bytes = arena_alloc(&document->arena, count, dtype_size(dtype));
	if (!bytes)
		return fail_no_memory(error);
	for (size_t i = 0; i < count; i++) {
		element_set(dtype, bytes, (int64_t)i, values[i]);
		if (isfinite(values[i]) && !isfinite(element_as_double(dtype, bytes, (int64_t)i)))
			return fail(error, STATUS_UNSUPPORTED,
				    "a weight of '%s' has become %g, which its %s cannot hold",
				    name, values[i], dtype_name(dtype));
	}
	set_raw_data(tensor, bytes, count * dtype_size(dtype));
	return 0;
}

int onnx_document_set_entry(struct onnx_document *document, const char *key, const char *value,
			    struct error *error)
{
	Onnx__ModelProto *model = document->model;
	Onnx__StringStringEntryProto *entry = arena_alloc(&document->arena, 1, sizeof(*entry));

	edit_remove(model->metadata_props, model->n_metadata_props, key, key);
	if (entry && value) {
		onnx__string_string_entry_proto__init(entry);
		entry->key = (char *)key;
		entry->value = (char *)value;
		edit_append(document, model->metadata_props, model->n_metadata_props, entry);
	}
	return document->arena.failed ? fail_no_memory(error) : 0;
}

/* As Python writes a dictionary. */
static void print_names(FILE *out, const char *const *labels, int count)
{
	for (int i = 0; i < count; i++) {
		fprintf(out, "%s%d: '", i ? ", " : "{", i);
		for (const char *c = labels[i]; *c; c++)
			if ((unsigned char)*c < ' ')
				fprintf(out, "\\x%02x", *c);
			else
				fprintf(out, "%s%c", strchr("'\\", *c) ? "\\" : "", *c);
		fputc('\'', out);
	}
	fputc('}', out);
}

int onnx_document_rename_classes(struct onnx_document *document, const char *const *labels,
				 int count, struct error *error)
{
	const char *names = onnx_copy_entry(document->model, ONNX_NAMES_KEY, &document->arena);
	char *text = NULL;
	size_t size;
	bool printed;
	FILE *out;

	if (!names || strncmp(names, "{0:", 3) != 0)
		return document->arena.failed ? fail_no_memory(error) : 0;
	out = open_memstream(&text, &size);
	if (!out)
		return fail_no_memory(error);
	print_names(out, labels, count);
	printed = !ferror(out);
	names = fclose(out) == 0 && printed && text ? arena_printf(&document->arena, "%s", text)
						    : NULL;
	free(text);
	return names ? onnx_document_set_entry(document, ONNX_NAMES_KEY, names, error)
		     : fail_no_memory(error);
}
