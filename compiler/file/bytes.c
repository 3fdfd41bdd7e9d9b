// SPDX-License-Identifier: MIT
#include "compiler/file/bytes.h"

#include <limits.h>
#include <string.h>

void put_bytes(struct writer *writer, const void *data, size_t size)
{
	if (!size)
		return;
	if (!vector_reserve(&writer->bytes, writer->bytes.count + size)) {
		writer->failed = true;
		return;
	}
	memcpy(writer->bytes.items + writer->bytes.count, data, size);
	writer->bytes.count += size;
}

void put_u8(struct writer *writer, uint8_t value)
{
	put_bytes(writer, &value, sizeof(value));
}

void put_u32(struct writer *writer, uint32_t value)
{
	put_bytes(writer, &value, sizeof(value));
}

void put_u64(struct writer *writer, uint64_t value)
{
	put_bytes(writer, &value, sizeof(value));
}

void put_string(struct writer *writer, const char *text)
{
	size_t size = text ? strlen(text) + 1 : 1;

	put_u32(writer, (uint32_t)size);
	put_bytes(writer, text ? text : "", size);
}

void put_shape(struct writer *writer, const struct shape *shape)
{
	put_u32(writer, (uint32_t)shape->rank);
	for (int axis = 0; axis < shape->rank; axis++)
		put_u64(writer, (uint64_t)shape->dims[axis]);
}

bool expect(struct reader *reader, bool condition)
{
	reader->failed |= !condition;
	return !reader->failed;
}

const void *take_bytes(struct reader *reader, size_t size)
{
	if (!expect(reader, size <= reader->left))
		return NULL;
	reader->data += size;
	reader->left -= size;
	return reader->data - size;
}

void get_bytes(struct reader *reader, void *data, size_t size)
{
	const void *source = take_bytes(reader, size);

	if (size && source)
		memcpy(data, source, size);
	else if (size)
		memset(data, 0, size);
}

uint8_t get_u8(struct reader *reader)
{
	uint8_t value;

	get_bytes(reader, &value, sizeof(value));
	return value;
}

uint32_t get_u32(struct reader *reader)
{
	uint32_t value;

	get_bytes(reader, &value, sizeof(value));
	return value;
}

uint64_t get_u64(struct reader *reader)
{
	uint64_t value;

	get_bytes(reader, &value, sizeof(value));
	return value;
}

int get_count(struct reader *reader, size_t entry_bytes)
{
	uint32_t count = get_u32(reader);

	return expect(reader, count <= INT_MAX && count <= reader->left / entry_bytes) ? (int)count
										       : 0;
}

const char *get_string(struct reader *reader)
{
	int size = get_count(reader, 1);
	const char *text = take_bytes(reader, size);

	return expect(reader, text && size && !text[size - 1]) ? text : "";
}

struct shape get_shape(struct reader *reader)
{
	struct shape shape = { .rank = (int32_t)get_u32(reader) };

	if (!expect(reader, shape.rank >= UNKNOWN && shape.rank <= MAX_RANK))
		return (struct shape){ 0 };
	for (int axis = 0; axis < shape.rank; axis++) {
		shape.dims[axis] = (int64_t)get_u64(reader);
		if (!expect(reader, shape.dims[axis] >= UNKNOWN))
			return (struct shape){ 0 };
	}
	return shape;
}
