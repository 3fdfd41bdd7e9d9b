/* SPDX-License-Identifier: MIT */
/* Element types and shapes. All tensor data is dense and row-major. */
#ifndef COMPILER_GRAPH_TENSOR_H
#define COMPILER_GRAPH_TENSOR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compiler/graph/half.h"

#define MAX_RANK 8
#define UNKNOWN (-1) /* a rank or a dimension that depends on the inputs */

/* Numbered as in ONNX. */
enum dtype {
	DTYPE_NONE = 0,
	DTYPE_FLOAT32 = 1,
	DTYPE_UINT8 = 2,
	DTYPE_INT8 = 3,
	DTYPE_UINT16 = 4,
	DTYPE_INT16 = 5,
	DTYPE_INT32 = 6,
	DTYPE_INT64 = 7,
	DTYPE_BOOL = 9,
	DTYPE_FLOAT16 = 10,
	DTYPE_FLOAT64 = 11,
	DTYPE_UINT32 = 12,
	DTYPE_UINT64 = 13,
	DTYPE_BFLOAT16 = 16
};

struct shape {
	int rank;
	int64_t dims[MAX_RANK];
};

/* Data that passes between the compiler and its caller. It does not own the bytes. */
struct value {
	enum dtype dtype;
	struct shape shape;
	void *data;
};

struct shape_text {
	char text[MAX_RANK * 21 + 1];
};

/* 0 for a type that is not listed above. */
size_t dtype_size(enum dtype dtype);
const char *dtype_name(enum dtype dtype);
bool dtype_is_float(enum dtype dtype);
/* For bool and the integer types, as far as int64 reaches. */
int64_t integer_lowest(enum dtype dtype);
int64_t integer_highest(enum dtype dtype);

/* Element `index` of an array of any type, converted. For parameters, not for hot loops. */
double element_as_double(enum dtype dtype, const void *data, int64_t index);
int64_t element_as_int(enum dtype dtype, const void *data, int64_t index);
void element_set(enum dtype dtype, void *data, int64_t index, double value);

bool shape_is_known(const struct shape *shape);
bool shape_equal(const struct shape *a, const struct shape *b);
/* UNKNOWN unless the shape is known. Saturates rather than overflows. */
int64_t shape_elements(const struct shape *shape);
/* "1x3x?x?" or "scalar"; use as shape_format(shape).text within one expression. */
struct shape_text shape_format(const struct shape *shape);

#endif
