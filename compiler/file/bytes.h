/* SPDX-License-Identifier: MIT */
/* Little-endian records. A failure is sticky, so that a run of fields needs one check. */
#ifndef COMPILER_FILE_BYTES_H
#define COMPILER_FILE_BYTES_H

#include "compiler/graph/graph.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

/* Zero-initialise it, and free() its bytes. */
struct writer {
	VECTOR(uint8_t) bytes;
	bool failed;
};

/* Once it has failed, it gives zeroes and empty strings. */
struct reader {
	const uint8_t *data;
	size_t left;
	bool failed;
};

void put_bytes(struct writer *writer, const void *data, size_t size);
void put_u8(struct writer *writer, uint8_t value);
void put_u32(struct writer *writer, uint32_t value);
void put_u64(struct writer *writer, uint64_t value);
/* NULL is written as "". */
void put_string(struct writer *writer, const char *text);
void put_shape(struct writer *writer, const struct shape *shape);

/* Fails the reader unless the condition holds. Returns whether it is still good. */
bool expect(struct reader *reader, bool condition);
/* Steps over the bytes, which may be unaligned. NULL on failure. */
const void *take_bytes(struct reader *reader, size_t size);
void get_bytes(struct reader *reader, void *data, size_t size);
uint8_t get_u8(struct reader *reader);
uint32_t get_u32(struct reader *reader);
uint64_t get_u64(struct reader *reader);
/* The length of a list whose entries take at least this much each, so the file bounds it. */
int get_count(struct reader *reader, size_t entry_bytes);
/* It points into the data. */
const char *get_string(struct reader *reader);
struct shape get_shape(struct reader *reader);

#endif
