// SPDX-License-Identifier: MIT
/* Initialisers and tensor attributes: raw, typed, external and sparse. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/import/onnx/importer.h"

struct source {
	const uint8_t *bytes;
	size_t size;
	struct blob *file;
	void *allocation;
};

int onnx_dtype(struct importer *importer, int64_t number, enum dtype *dtype)
{
	static const char *const others[] = {
		[8] = "string",	  [14] = "complex64", "complex128",	[17] = "float8e4m3fn",
		"float8e4m3fnuz", "float8e5m2",	      "float8e5m2fnuz", "uint4",
		"int4",		  "float4e2m1",	      "float8e8m0",	"uint2",
		"int2",
	};
	bool listed = number > 0 && number < (int64_t)ARRAY_SIZE(others);

	if (listed && dtype_size((enum dtype)number)) {
		*dtype = (enum dtype)number;
		importer->widened |= dtype_widened(*dtype) != *dtype;
		return 0;
	}
	if (listed)
		return fail(importer->error, STATUS_UNSUPPORTED, "the type %s is %s",
			    others[number],
			    onnx_narrow_type(number)
				    ? "only supported for quantised values inside a model"
				    : "not supported");
	return fail(importer->error, number > 0 ? STATUS_UNSUPPORTED : STATUS_INVALID_MODEL,
		    "the element type %" PRId64 " is not supported", number);
}

static int read_shape(struct importer *importer, const int64_t *dims, size_t rank, enum dtype dtype,
		      struct shape *shape)
{
	if (rank > MAX_RANK)
		return fail(importer->error, STATUS_UNSUPPORTED, "rank %zu passes the limit of %d",
			    rank, MAX_RANK);
	*shape = (struct shape){ .rank = (int)rank };
	for (size_t axis = 0; axis < rank; axis++)
		shape->dims[axis] = dims[axis];
	return import_charge(&importer->byte_budget, dtype, shape, importer->error);
}

static const char *external_entry(const Onnx__TensorProto *proto, const char *key)
{
	for (size_t i = 0; i < proto->n_external_data; i++)
		if (strcmp(onnx_text(proto->external_data[i]->key), key) == 0)
			return onnx_text(proto->external_data[i]->value);
	return NULL;
}

static int external_number(struct importer *importer, const Onnx__TensorProto *proto,
			   const char *key, uint64_t *value)
{
	const char *text = external_entry(proto, key);
	char *end;

	if (!text)
		return 0;
	errno = 0;
	*value = strtoull(text, &end, 10);
	if (errno || *end || *text < '0' || *text > '9')
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "the %s of its external data, '%.32s', is not a number", key, text);
	return 0;
}

static int open_data_file(struct importer *importer, const char *location, struct blob **file)
{
	*file = map_get(&importer->data_files, location);
	if (*file)
		return 0;
	if (!importer->folder)
		return fail(importer->error, STATUS_INVALID_ARGUMENT,
			    "its data is in the file '%s', so load the model by its path",
			    location);
	if (!vector_reserve(&importer->files, importer->files.count + 1))
		return fail_no_memory(importer->error);
	TRY(import_read_file(importer->folder, location, file, importer->error));
	importer->files.items[importer->files.count++] = *file;
	return map_put(&importer->data_files, location, *file) ? 0
							       : fail_no_memory(importer->error);
}

static int find_external(struct importer *importer, const Onnx__TensorProto *proto, uint64_t length,
			 struct source *source)
{
	const char *location = external_entry(proto, "location");
	uint64_t offset = 0;
	struct blob *file;

	if (!location || !*location)
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "its external data has no location");
	TRY(external_number(importer, proto, "offset", &offset));
	TRY(external_number(importer, proto, "length", &length));
	TRY(open_data_file(importer, location, &file));
	if (offset <= file->size && length <= file->size - offset) {
		*source = (struct source){ file->data + offset, length, file, NULL };
		return 0;
	}
	if (import_refuse_foreign(file, importer->error))
		error_prefix(importer->error, "'%s' is too short", location);
	else
		error_format(importer->error,
			     "'%s' is truncated at %zu bytes; download or export it again",
			     location, file->size);
	return STATUS_INVALID_MODEL;
}

/* Small types are stored one to a wider word. */
static int narrow(struct importer *importer, const void *words, size_t count, size_t word_size,
		  size_t size, struct source *source)
{
	uint8_t *bytes = malloc(count * size + 1);

	if (!bytes)
		return fail_no_memory(importer->error);
	for (size_t i = 0; i < count; i++)
		memcpy(bytes + i * size, (const uint8_t *)words + i * word_size, size);
	*source = (struct source){ bytes, count * size, NULL, bytes };
	return 0;
}

static int find_data(struct importer *importer, const Onnx__TensorProto *proto, enum dtype dtype,
		     uint64_t expected, struct source *source)
{
	size_t size = dtype_size(dtype);

	if (proto->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
		return find_external(importer, proto, expected, source);
	if (onnx_raw_data(proto, &source->bytes, &source->size)) {
		source->file = importer->file;
		return 0;
	}
	switch (dtype) {
	case DTYPE_FLOAT32:
		return narrow(importer, proto->float_data, proto->n_float_data, 4, size, source);
	case DTYPE_FLOAT64:
		return narrow(importer, proto->double_data, proto->n_double_data, 8, size, source);
	case DTYPE_INT64:
		return narrow(importer, proto->int64_data, proto->n_int64_data, 8, size, source);
	case DTYPE_UINT32:
	case DTYPE_UINT64:
		return narrow(importer, proto->uint64_data, proto->n_uint64_data, 8, size, source);
	default:
		return narrow(importer, proto->int32_data, proto->n_int32_data, 4, size, source);
	}
}

static struct tensor *unpack_constant(struct scope *scope, const char *name,
				      const struct narrow_type *type, const struct shape *shape,
				      const uint8_t *packed)
{
	struct tensor *tensor = graph_add_constant(scope->graph, name, type->stored, shape, NULL);

	if (!tensor || !onnx_note_narrow(scope->importer, tensor, type))
		return NULL;
	import_unpack(packed, type->bits, type->stored, shape_elements(shape),
		      tensor_writable_data(tensor));
	return tensor;
}

static int read_layout(struct importer *importer, const Onnx__TensorProto *proto, enum dtype *dtype,
		       struct shape *shape, uint64_t *bytes)
{
	const struct narrow_type *packed = onnx_narrow_type(proto->data_type);

	TRY(onnx_dtype(importer, packed ? (int)packed->stored : proto->data_type, dtype));
	TRY(read_shape(importer, proto->dims, proto->n_dims, *dtype, shape));
	*bytes = ceil_div(shape_elements(shape) * (packed ? packed->bits : 8), 8) *
		 dtype_size(*dtype);
	return 0;
}

int onnx_external_data(struct importer *importer, const Onnx__TensorProto *proto,
		       const uint8_t **bytes, size_t *size)
{
	struct source source;
	struct shape shape;
	enum dtype dtype;
	uint64_t expected;

	TRY(read_layout(importer, proto, &dtype, &shape, &expected));
	TRY(find_external(importer, proto, expected, &source));
	*bytes = source.bytes;
	*size = source.size;
	return 0;
}

static int read_constant(struct scope *scope, const Onnx__TensorProto *proto, const char *name,
			 struct tensor **tensor)
{
	const struct narrow_type *packed = onnx_narrow_type(proto->data_type);
	struct importer *importer = scope->importer;
	struct source source = { 0 };
	struct shape shape;
	enum dtype dtype;
	uint64_t expected;

	TRY(read_layout(importer, proto, &dtype, &shape, &expected));
	TRY(find_data(importer, proto, dtype, expected, &source));
	*tensor = NULL;
	if (source.size == expected)
		*tensor = packed ? unpack_constant(scope, name, packed, &shape, source.bytes)
				 : import_constant(scope->graph, name, dtype, &shape, source.bytes,
						   source.file);
	free(source.allocation);
	if (source.size != expected)
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "it has %zu bytes of data, but %s %s needs %" PRIu64, source.size,
			    dtype_name(dtype), shape_format(&shape).text, expected);
	return *tensor ? 0 : fail_no_memory(importer->error);
}

int onnx_constant(struct scope *scope, const Onnx__TensorProto *proto, const char *name,
		  struct tensor **tensor)
{
	int status = read_constant(scope, proto, name, tensor);

	if (status)
		error_prefix(scope->importer->error, "tensor '%s'", name);
	return status;
}

/* An index is one flat number, or a row of coordinates. Negative if it is out of range. */
static int64_t sparse_position(const struct tensor *indices, int64_t row, const struct shape *shape)
{
	const int64_t *data = indices->data;
	int64_t position = 0;

	if (indices->shape.rank == 1)
		return data[row] < shape_elements(shape) ? data[row] : -1;
	for (int axis = 0; axis < shape->rank; axis++) {
		int64_t index = data[row * shape->rank + axis];

		if (index < 0 || index >= shape->dims[axis] || !shape_elements(shape))
			return -1;
		position = position * shape->dims[axis] + index;
	}
	return position;
}

static bool scatter(struct tensor *dense, const struct tensor *values, const struct tensor *indices)
{
	int64_t count = shape_elements(&values->shape);
	int64_t width = indices->shape.rank == 1 ? 1 : dense->shape.rank;
	size_t size = dtype_size(dense->dtype);

	if (indices->dtype != DTYPE_INT64 || shape_elements(&indices->shape) != count * width)
		return false;
	for (int64_t i = 0; i < count; i++) {
		int64_t position = sparse_position(indices, i, &dense->shape);

		if (position < 0)
			return false;
		memcpy((uint8_t *)tensor_writable_data(dense) + position * size,
		       (const uint8_t *)values->data + i * size, size);
	}
	return true;
}

int onnx_sparse_constant(struct scope *scope, const Onnx__SparseTensorProto *proto,
			 const char *name, struct tensor **tensor)
{
	struct error *error = scope->importer->error;
	struct tensor *values, *indices;
	struct shape shape;

	if (!proto->values || !proto->indices)
		return fail(error, STATUS_INVALID_MODEL, "sparse tensor '%s' is incomplete", name);
	TRY(onnx_constant(scope, proto->values, "sparse values", &values));
	TRY(onnx_constant(scope, proto->indices, "sparse indices", &indices));
	TRY(read_shape(scope->importer, proto->dims, proto->n_dims, values->dtype, &shape));
	*tensor = graph_add_constant(scope->graph, name, values->dtype, &shape, NULL);
	if (!*tensor)
		return fail_no_memory(error);
	if (!scatter(*tensor, values, indices))
		return fail(error, STATUS_INVALID_MODEL, "sparse tensor '%s' has bad indices",
			    name);
	return 0;
}
