// SPDX-License-Identifier: MIT
/*
 * protobuf-c copies every field and recurses without limit. So it is given an outline of the file:
 * the same messages, checked for depth and number, with the weights replaced by their positions.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/import/onnx/importer.h"
#include "compiler/import/onnx/onnx.h"

#define MAX_DEPTH (3 * MAX_IMPORT_NESTING + 16)
#define MAX_FIELDS (32 * MAX_IMPORT_NODES)
#define MAX_MESSAGES (8 * MAX_IMPORT_NODES)
#define LENGTH_BYTES 5

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_64_BITS = 1,
	WIRE_BYTES = 2,
	WIRE_32_BITS = 5
};

enum tensor_field {
	TENSOR_FLOAT_DATA = 4,
	TENSOR_RAW_DATA = 9
};

struct span {
	const uint8_t *start, *end;
};

struct field {
	uint64_t number;
	enum wire_type type;
	struct span whole, payload;
};

struct outline {
	VECTOR(uint8_t) bytes;
	int fields, messages, nodes;
	bool without_body;
	const struct blob *file;
	struct error *error;
};

static bool read_varint(struct span *span, uint64_t *value)
{
	*value = 0;
	for (int shift = 0; shift < 70 && span->start < span->end; shift += 7) {
		uint8_t byte = *span->start++;

		*value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}

static int fail_damaged(const struct outline *outline, const uint8_t *at)
{
	return fail(outline->error, STATUS_INVALID_MODEL,
		    "the ONNX file is damaged at byte %td; download or export it again",
		    at - outline->file->data);
}

static int read_field(const struct outline *outline, struct span *span, bool outermost,
		      struct field *field)
{
	uint64_t key, value, size = 0;
	bool complete;

	field->whole.start = span->start;
	complete = read_varint(span, &key);
	field->number = key >> 3;
	field->type = key & 7;
	if (complete && field->type == WIRE_VARINT)
		complete = read_varint(span, &value);
	else if (complete && field->type == WIRE_BYTES)
		complete = read_varint(span, &size);
	else if (field->type == WIRE_64_BITS || field->type == WIRE_32_BITS)
		size = field->type == WIRE_64_BITS ? 8 : 4;
	else if (complete)
		return fail_damaged(outline, field->whole.start);
	if (!complete || size > (uint64_t)(span->end - span->start)) {
		if (!outermost)
			return fail_damaged(outline, field->whole.start);
		return fail(outline->error, STATUS_INVALID_MODEL,
			    "the ONNX file is truncated at %zu bytes; download or export it again",
			    outline->file->size);
	}
	if (!field->number || key > UINT32_MAX)
		return fail_damaged(outline, field->whole.start);
	field->payload = (struct span){ span->start, span->start + size };
	span->start += size;
	field->whole.end = span->start;
	return 0;
}

static int append(struct outline *outline, const void *data, size_t size)
{
	if (outline->bytes.count + size > INT32_MAX)
		return fail(outline->error, STATUS_UNSUPPORTED,
			    "the graph passes the limit of 2 GiB, not counting its weights");
	if (!vector_reserve(&outline->bytes, outline->bytes.count + size) || !outline->bytes.items)
		return fail_no_memory(outline->error);
	memcpy(outline->bytes.items + outline->bytes.count, data, size);
	outline->bytes.count += size;
	return 0;
}

/* Of a fixed width, so that a length can be filled in afterwards. */
static void write_varint(uint8_t *bytes, uint32_t value)
{
	for (int i = 0; i < LENGTH_BYTES; i++, value >>= 7)
		bytes[i] = (value & 0x7f) | (i < LENGTH_BYTES - 1 ? 0x80 : 0);
}

static int append_header(struct outline *outline, uint32_t number, uint32_t size)
{
	uint8_t header[2 * LENGTH_BYTES];

	write_varint(header, number << 3 | WIRE_BYTES);
	write_varint(header + LENGTH_BYTES, size);
	return append(outline, header, sizeof(header));
}

static const ProtobufCMessageDescriptor *nested_type(const ProtobufCMessageDescriptor *type,
						     uint32_t number)
{
	const ProtobufCFieldDescriptor *field =
		protobuf_c_message_descriptor_get_field(type, number);

	if (type == &onnx__function_proto__descriptor && number == FUNCTION_DEFAULTS_FIELD)
		return &onnx__attribute_proto__descriptor;
	return field && field->type == PROTOBUF_C_TYPE_MESSAGE ? field->descriptor : NULL;
}

static int outline_message(struct outline *outline, const ProtobufCMessageDescriptor *type,
			   struct span span, int depth);

static int outline_nested(struct outline *outline, const ProtobufCMessageDescriptor *type,
			  const struct field *field, int depth)
{
	size_t start;

	if (depth > MAX_DEPTH)
		return fail(outline->error, STATUS_UNSUPPORTED,
			    "subgraphs are nested deeper than the limit of %d", MAX_IMPORT_NESTING);
	TRY(append_header(outline, field->number, 0));
	start = outline->bytes.count;
	outline->messages++;
	outline->nodes += type == &onnx__node_proto__descriptor;
	TRY(outline_message(outline, type, field->payload, depth));
	write_varint(outline->bytes.items + start - LENGTH_BYTES, outline->bytes.count - start);
	return 0;
}

static int outline_message(struct outline *outline, const ProtobufCMessageDescriptor *type,
			   struct span span, int depth)
{
	while (span.start < span.end) {
		const ProtobufCMessageDescriptor *nested;
		struct field field;

		if (++outline->fields > MAX_FIELDS || outline->messages > MAX_MESSAGES ||
		    outline->nodes > MAX_IMPORT_NODES)
			return fail(outline->error, STATUS_UNSUPPORTED,
				    "the model is larger than the limit of %d nodes allows",
				    MAX_IMPORT_NODES);
		TRY(read_field(outline, &span, depth == 0, &field));
		nested = field.type == WIRE_BYTES ? nested_type(type, field.number) : NULL;
		if (nested && outline->without_body && type == &onnx__graph_proto__descriptor)
			continue;
		if (nested) {
			TRY(outline_nested(outline, nested, &field, depth + 1));
		} else if (type == &onnx__tensor_proto__descriptor && field.type == WIRE_BYTES &&
			   (field.number == TENSOR_RAW_DATA || field.number == TENSOR_FLOAT_DATA)) {
			/* Packed floats are raw data by another name. */
			TRY(append_header(outline, TENSOR_RAW_DATA, sizeof(field.payload)));
			TRY(append(outline, &field.payload, sizeof(field.payload)));
		} else {
			TRY(append(outline, field.whole.start,
				   field.whole.end - field.whole.start));
		}
	}
	return 0;
}

bool onnx_raw_data(const Onnx__TensorProto *proto, const uint8_t **bytes, size_t *size)
{
	struct span span;

	if (!proto->has_raw_data || proto->raw_data.len != sizeof(span))
		return false;
	memcpy(&span, proto->raw_data.data, sizeof(span));
	*bytes = span.start;
	*size = span.end - span.start;
	return true;
}

static void *allocate(void *arena, size_t size)
{
	return arena_alloc(arena, 1, size);
}

static void keep(void *arena, void *pointer)
{
	(void)arena;
	(void)pointer;
}

static int unpack(struct importer *importer, const ProtobufCMessageDescriptor *type,
		  struct span span, ProtobufCMessage **message)
{
	ProtobufCAllocator allocator = { allocate, keep, &importer->arena };

	*message = protobuf_c_message_unpack(type, &allocator, span.end - span.start, span.start);
	if (importer->arena.failed)
		return fail_no_memory(importer->error);
	if (!*message)
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "the ONNX file is damaged; download or export it again");
	return 0;
}

/* Writers put fields in order, and every model has an IR version, which is field 1. */
bool onnx_starts_well(const struct blob *file)
{
	return file->size && file->data[0] == (1 << 3 | WIRE_VARINT);
}

static int decode_outline(struct importer *importer)
{
	const struct blob *file = importer->file;
	struct outline outline = { .file = file,
				   .without_body = importer->without_body,
				   .error = importer->error };
	ProtobufCMessage *model = NULL;
	int status = outline_message(&outline, &onnx__model_proto__descriptor,
				     (struct span){ file->data, file->data + file->size }, 0);

	if (!status && outline.bytes.items)
		status = unpack(importer, &onnx__model_proto__descriptor,
				(struct span){ outline.bytes.items,
					       outline.bytes.items + outline.bytes.count },
				&model);
	free(outline.bytes.items);
	importer->model = (Onnx__ModelProto *)model;
	if (!status && (!model || !importer->model->graph))
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "the ONNX file has no graph: it is truncated, or not a model");
	return status;
}

int onnx_decode_whole(struct importer *importer, struct arena *arena)
{
	const struct blob *file = importer->file;
	ProtobufCAllocator allocator = { allocate, keep, arena };

	importer->model = onnx__model_proto__unpack(&allocator, file->size, file->data);
	if (arena->failed)
		return fail_no_memory(importer->error);
	if (!importer->model || !importer->model->graph)
		return fail_damaged(&(struct outline){ .file = file, .error = importer->error },
				    file->data);
	return 0;
}

int onnx_decode(struct importer *importer)
{
	int status = decode_outline(importer);

	if (status != STATUS_INVALID_MODEL)
		return status;
	TRY(import_refuse_foreign(importer->file, importer->error));
	return onnx_starts_well(importer->file) ? status : import_refuse_unknown(importer->error);
}

static bool unknown_payload(const ProtobufCMessageUnknownField *field, uint32_t number,
			    struct span *span)
{
	uint64_t size;

	if (field->tag != number || field->wire_type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED)
		return false;
	*span = (struct span){ field->data, field->data + field->len };
	return read_varint(span, &size);
}

const char *onnx_string_field(struct importer *importer, const ProtobufCMessage *message,
			      uint32_t field)
{
	const ProtobufCFieldDescriptor *known =
		protobuf_c_message_descriptor_get_field(message->descriptor, field);
	struct span span;

	if (known)
		return onnx_text(*(const char *const *)((const char *)message + known->offset));
	for (unsigned int i = 0; i < message->n_unknown_fields; i++)
		if (unknown_payload(&message->unknown_fields[i], field, &span))
			return onnx_text(arena_printf(&importer->arena, "%.*s",
						      (int)(span.end - span.start), span.start));
	return "";
}

static int add_default(struct importer *importer, struct function *function,
		       Onnx__AttributeProto *attribute)
{
	if (!map_put(&function->defaults, onnx_text(attribute->name), attribute))
		return fail_no_memory(importer->error);
	return 0;
}

int onnx_function_defaults(struct importer *importer, struct function *function)
{
	const ProtobufCMessage *message = &function->proto->base;
	const ProtobufCFieldDescriptor *known = protobuf_c_message_descriptor_get_field(
		message->descriptor, FUNCTION_DEFAULTS_FIELD);
	const char *base = (const char *)message;
	size_t count = known ? *(const size_t *)(base + known->quantifier_offset) : 0;

	for (size_t i = 0; i < count; i++)
		TRY(add_default(importer, function,
				(*(Onnx__AttributeProto * *const *)(base + known->offset))[i]));
	for (unsigned int i = 0; i < message->n_unknown_fields; i++) {
		ProtobufCMessage *attribute;
		struct span span;

		if (!unknown_payload(&message->unknown_fields[i], FUNCTION_DEFAULTS_FIELD, &span))
			continue;
		TRY(unpack(importer, &onnx__attribute_proto__descriptor, span, &attribute));
		TRY(add_default(importer, function, (Onnx__AttributeProto *)attribute));
	}
	return 0;
}
