/* SPDX-License-Identifier: MIT */
/*
 * Conversion between element types. It is Cast, and it lets an operator serve every type with
 * loops for a few wide ones.
 */
#ifndef LIBACCEL_CPU_CONVERT_H
#define LIBACCEL_CPU_CONVERT_H

#include "compiler/graph/tensor.h"

/* The elements that are converted at a time, on the stack. */
#define CHUNK_ELEMENTS 256

union chunk {
	float floats[CHUNK_ELEMENTS];
	double doubles[CHUNK_ELEMENTS];
	int64_t integers[CHUNK_ELEMENTS];
};

/* Integers wrap. Floats lose their fraction and saturate at 32 or 64 bits; NaN becomes 0. */
void convert(void *to, enum dtype to_type, const void *from, enum dtype from_type, int64_t count);
/* Gives `from` itself if it has the type, else `buffer`, filled. */
const void *converted(void *buffer, enum dtype to_type, const void *from, enum dtype from_type,
		      int64_t count);

/* float32, float64 or int64: the first that holds the type's values, or uint64's bits. */
enum dtype widened_type(enum dtype dtype);

#endif
