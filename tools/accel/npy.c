// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/array.h"

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? '>' : '<')
#define VERSION_OFFSET 6
#define LENGTH_OFFSET 8
#define DATA_ALIGN 64

static const char *const type_codes[] = {
	[ACCEL_FLOAT16] = "f2", [ACCEL_FLOAT32] = "f4", [ACCEL_FLOAT64] = "f8",
	[ACCEL_INT8] = "i1",	[ACCEL_INT16] = "i2",	[ACCEL_INT32] = "i4",
	[ACCEL_INT64] = "i8",	[ACCEL_UINT8] = "u1",	[ACCEL_UINT16] = "u2",
	[ACCEL_UINT32] = "u4",	[ACCEL_UINT64] = "u8",	[ACCEL_BOOL] = "b1",
};

struct header {
	accel_dtype dtype;
	accel_shape shape;
	bool swapped, column_major;
};

/* The header is a Python dictionary. Gives "" if it lacks the key. */
static const char *find_value(const char *text, const char *key)
{
	text = strstr(text, key);
	text = text ? strchr(text, ':') : NULL;
	return text ? text + 1 + strspn(text + 1, " ") : "";
}

static accel_status parse_type(const char *text, struct header *header, accel_error *error)
{
	char code[16] = "";

	if (*text == '[') {
		set_message(error, "a structured array is not a tensor");
		return ACCEL_UNSUPPORTED;
	}
	sscanf(text, "%*1['\"]%15[^'\"]", code);
	if (*code && strchr("<>|=", *code)) {
		header->swapped = strchr("<>", *code) && *code != NATIVE_ORDER;
		for (size_t i = 0; i < ARRAY_SIZE(type_codes); i++) {
			header->dtype = (accel_dtype)i;
			if (type_codes[i] && strcmp(code + 1, type_codes[i]) == 0)
				return ACCEL_OK;
		}
	}
	set_message(error, "the elements are \"%s\", not real numbers; save a float32 array",
		    code[1] == 'O' ? "pickled objects" : code);
	return ACCEL_UNSUPPORTED;
}

static accel_status parse_shape(const char *text, accel_shape *shape, accel_error *error)
{
	if (*text++ != '(')
		return fail(error, "the .npy header has no shape");
	for (text += strspn(text, " "); *text != ')';) {
		char *end;

		if (shape->rank == ACCEL_MAX_RANK)
			return fail(error, "the array has more than %d dimensions", ACCEL_MAX_RANK);
		errno = 0;
		shape->dims[shape->rank] = strtoll(text, &end, 10);
		if (end == text || errno || shape->dims[shape->rank++] < 0)
			return fail(error, "the .npy header has a damaged shape");
		text = end + strspn(end, "L, ");
	}
	return ACCEL_OK;
}

/* Moves `file` past the header. */
static accel_status parse_header(struct bytes *file, struct header *header, accel_error *error)
{
	size_t start, length = 0;
	accel_status status;
	char *text;

	if (!starts_with(file, NPY_MAGIC))
		return fail(error, "not a NumPy array");
	if (file->size < LENGTH_OFFSET + 4)
		return fail(error, "the file is cut short");
	if (file->data[VERSION_OFFSET] < 1 || file->data[VERSION_OFFSET] > 3)
		return fail(error, "version %d of .npy is unknown", file->data[VERSION_OFFSET]);
	start = LENGTH_OFFSET + (file->data[VERSION_OFFSET] == 1 ? 2 : 4);
	for (size_t i = start; i > LENGTH_OFFSET; i--)
		length = length << 8 | file->data[i - 1];
	if (length > file->size - start)
		return fail(error, "the file is cut short");

	text = need(strndup((const char *)file->data + start, length));
	header->column_major = *find_value(text, "fortran_order") == 'T';
	status = parse_type(find_value(text, "descr"), header, error);
	if (!status)
		status = parse_shape(find_value(text, "shape"), &header->shape, error);
	free(text);
	file->data += start + length;
	file->size -= start + length;
	return status;
}

static size_t column_major_index(const accel_shape *shape, size_t row_major)
{
	size_t index = 0;

	for (int axis = shape->rank - 1; axis >= 0; axis--) {
		index = index * shape->dims[axis] + row_major % shape->dims[axis];
		row_major /= shape->dims[axis];
	}
	return index;
}

static void copy_elements(uint8_t *to, const uint8_t *from, size_t bytes,
			  const struct header *header)
{
	size_t size = accel_dtype_size(header->dtype);

	if (!header->swapped && !header->column_major) {
		memcpy(to, from, bytes);
		return;
	}
	for (size_t i = 0; i < bytes / size; i++) {
		size_t source = header->column_major ? column_major_index(&header->shape, i) : i;

		for (size_t byte = 0; byte < size; byte++)
			*to++ = from[source * size + (header->swapped ? size - 1 - byte : byte)];
	}
}

accel_status npy_decode(const struct bytes *file, struct arrays *arrays, accel_error *error)
{
	struct header header = { 0 };
	struct bytes rest = *file;
	uint8_t *data;
	size_t bytes;

	TRY(parse_header(&rest, &header, error));
	if (!shape_bytes(&header.shape, header.dtype, &bytes) || bytes > rest.size)
		return fail(error, "the file is cut short: %zu bytes cannot hold %s of %s",
			    rest.size, shape_text(&header.shape).text,
			    accel_dtype_name(header.dtype));
	data = allocate(bytes, 1);
	copy_elements(data, rest.data, bytes, &header);
	arrays_take(arrays, (accel_tensor){ header.dtype, header.shape, data, bytes });
	return ACCEL_OK;
}

static accel_status write_as_it_is(const accel_tensor *tensor, const char *path, accel_error *error)
{
	const int start = LENGTH_OFFSET + 2;
	struct output_file file;
	char text[384], *end = text;
	int length;

	end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
		       accel_dtype_size(tensor->dtype) == 1 ? '|' : NATIVE_ORDER,
		       type_codes[tensor->dtype]);
	for (int i = 0; i < tensor->shape.rank; i++)
		end += sprintf(end, "%lld,", (long long)tensor->shape.dims[i]);
	end += sprintf(end, "), }");
	length = roundup(start + (int)(end - text) + 1, DATA_ALIGN) - start;

	TRY(output_file_open(&file, path, error));
	fprintf(file.stream, "%s%c%c%c%c%-*s\n", NPY_MAGIC, 1, 0, length & 0xff, length >> 8,
		length - 1, text);
	if (tensor->bytes)
		fwrite(tensor->data, 1, tensor->bytes, file.stream);
	return output_file_close(&file, ACCEL_OK, error);
}

accel_status npy_write(const accel_tensor *tensor, const char *path, accel_error *error)
{
	accel_status status;
	accel_tensor wide;

	if (tensor->dtype != ACCEL_BFLOAT16)
		return write_as_it_is(tensor, path, error);
	/* NumPy has no such type. */
	wide = tensor_to_float32(tensor);
	status = write_as_it_is(&wide, path, error);
	free((void *)wide.data);
	return status;
}
