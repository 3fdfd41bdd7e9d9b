// SPDX-License-Identifier: MIT
/*
 * The .pdiparams file has no names: it holds the parameters back to back, sorted by name. Each is a
 * version, a count of offset tables, another version, a protobuf of type and shape, and the data.
 */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/import/paddle/importer.h"

#define FIXED_HEADER_BYTES 20

struct parameter {
	const char *name;
	const cJSON *value;
};

const char *paddle_parameter_name(const cJSON *operation)
{
	if (strcmp(json_text(json_at(operation, "#")), "p") != 0)
		return NULL;
	return json_text(cJSON_GetArrayItem(json_at(operation, "A"), 3));
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct parameter *)a)->name, ((const struct parameter *)b)->name);
}

/* The number of elements that the protobuf states: the product of its field 2. */
static int64_t stated_elements(const uint8_t *bytes, size_t size)
{
	int64_t elements = 1;

	for (size_t at = 0; at < size;) {
		uint8_t key = bytes[at++];
		uint64_t value = 0;

		for (int shift = 0; at < size && shift < 63; shift += 7) {
			value |= (uint64_t)(bytes[at] & 0x7f) << shift;
			if (bytes[at++] < 0x80)
				break;
		}
		if (key == 2 << 3)
			elements = dim_multiply(elements, (int64_t)value);
	}
	return elements;
}

static int read_parameter(struct scope *scope, const struct parameter *parameter, struct blob *file,
			  size_t *offset)
{
	static const uint8_t zeroes[FIXED_HEADER_BYTES - sizeof(uint32_t)];
	struct importer *importer = scope->importer;
	const uint8_t *start = file->data + *offset;
	struct shape shape;
	enum dtype dtype = json_value_type(parameter->value, &shape);
	uint64_t bytes, left = file->size - *offset;
	uint32_t description = 0;
	struct tensor *tensor;

	if (!dtype)
		return fail(importer->error, STATUS_UNSUPPORTED, "its type is not supported");
	TRY(import_charge(&importer->byte_budget, dtype, &shape, importer->error));
	bytes = shape_elements(&shape) * dtype_size(dtype);
	if (left >= FIXED_HEADER_BYTES)
		memcpy(&description, start + sizeof(zeroes), sizeof(description));
	if (left >= FIXED_HEADER_BYTES + (uint64_t)description &&
	    (memcmp(start, zeroes, sizeof(zeroes)) != 0 ||
	     stated_elements(start + FIXED_HEADER_BYTES, description) != shape_elements(&shape)))
		return fail(
			importer->error, STATUS_INVALID_MODEL,
			"the file does not have it with shape %s, so it is damaged or belongs to "
			"another model",
			shape_format(&shape).text);
	if (left < FIXED_HEADER_BYTES + (uint64_t)description + bytes)
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "the file is truncated at %zu bytes; download or export it again",
			    file->size);
	start += FIXED_HEADER_BYTES + description;
	*offset = start + bytes - file->data;
	tensor = import_constant(scope->graph, parameter->name, dtype, &shape, start, file);
	if (!tensor || !map_put(&importer->parameters, parameter->name, tensor))
		return fail_no_memory(importer->error);
	return 0;
}

static int read_file(struct scope *scope, const struct parameter *parameters, size_t count,
		     struct blob *file)
{
	struct error *error = scope->importer->error;
	size_t offset = 0;

	if (!file->size || file->data[0])
		TRY(import_refuse_foreign(file, error));
	for (size_t i = 0; i < count; i++) {
		int status;

		/* Recurrent layers declare a state for dropout, which is not saved. */
		if (strstr(parameters[i].name, "__non_persistable"))
			continue;
		if (i && compare_names(&parameters[i - 1], &parameters[i]) == 0)
			continue;
		status = read_parameter(scope, &parameters[i], file, &offset);
		if (status) {
			error_prefix(error, "parameter '%s'", parameters[i].name);
			return status;
		}
	}
	if (offset != file->size)
		return fail(
			error, STATUS_INVALID_MODEL,
			"it has more parameters than the program, so it belongs to another model");
	return 0;
}

static int read_beside(struct scope *scope, const struct parameter *parameters, size_t count,
		       const char *path)
{
	struct importer *importer = scope->importer;
	const char *slash, *stem, *dot, *name;
	struct blob *file;
	char *folder;
	int status;

	if (!path)
		return fail(importer->error, STATUS_INVALID_ARGUMENT,
			    "a Paddle program's parameters are in another file, so load it by its "
			    "path");
	slash = strrchr(path, '/');
	stem = slash ? slash + 1 : path;
	dot = strrchr(stem, '.');
	name = arena_printf(&importer->arena, "%.*s.pdiparams", (int)(dot ? dot - stem : INT16_MAX),
			    stem);
	folder = arena_printf(&importer->arena, "%s", path);
	if (!name || !folder)
		return fail_no_memory(importer->error);
	TRY(import_read_file(dirname(folder), name, &file, importer->error));
	status = read_file(scope, parameters, count, file);
	if (status)
		error_prefix(importer->error, "%s", name);
	blob_unref(file);
	return status;
}

int paddle_read_parameters(struct scope *scope, const cJSON *block, const char *path)
{
	const cJSON *operations = json_at(block, "ops"), *operation;
	struct parameter *parameters = arena_alloc(
		&scope->importer->arena, cJSON_GetArraySize(operations) + 1, sizeof(*parameters));
	size_t count = 0;

	if (!parameters)
		return fail_no_memory(scope->importer->error);
	cJSON_ArrayForEach(operation, operations)
		if (paddle_parameter_name(operation))
			parameters[count++] = (struct parameter){ paddle_parameter_name(operation),
								  json_at(operation, "O") };
	qsort(parameters, count, sizeof(*parameters), compare_names);
	return count ? read_beside(scope, parameters, count, path) : 0;
}
