// SPDX-License-Identifier: MIT
#include "compiler/graph/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "compiler/base/util.h"

static const struct {
	const char *name;
	size_t size;
} dtypes[] = {
	[DTYPE_FLOAT32] = { "float32", 4 },   [DTYPE_UINT8] = { "uint8", 1 },
	[DTYPE_INT8] = { "int8", 1 },	      [DTYPE_UINT16] = { "uint16", 2 },
	[DTYPE_INT16] = { "int16", 2 },	      [DTYPE_INT32] = { "int32", 4 },
	[DTYPE_INT64] = { "int64", 8 },	      [DTYPE_BOOL] = { "bool", 1 },
	[DTYPE_FLOAT16] = { "float16", 2 },   [DTYPE_FLOAT64] = { "float64", 8 },
	[DTYPE_UINT32] = { "uint32", 4 },     [DTYPE_UINT64] = { "uint64", 8 },
	[DTYPE_BFLOAT16] = { "bfloat16", 2 },
};

size_t dtype_size(enum dtype dtype)
{
	return (size_t)dtype < ARRAY_SIZE(dtypes) ? dtypes[dtype].size : 0;
}

const char *dtype_name(enum dtype dtype)
{
	return dtype_size(dtype) ? dtypes[dtype].name : "unknown";
}

bool dtype_is_float(enum dtype dtype)
{
	return dtype == DTYPE_FLOAT32 || dtype == DTYPE_FLOAT64 || dtype == DTYPE_FLOAT16 ||
	       dtype == DTYPE_BFLOAT16;
}

static bool is_signed(enum dtype dtype)
{
	return dtype == DTYPE_INT8 || dtype == DTYPE_INT16 || dtype == DTYPE_INT32 ||
	       dtype == DTYPE_INT64;
}

int64_t integer_highest(enum dtype dtype)
{
	int bits = dtype == DTYPE_BOOL ? 1 : 8 * (int)dtype_size(dtype) - is_signed(dtype);

	return bits >= 63 || bits < 0 ? INT64_MAX : (INT64_C(1) << bits) - 1;
}

int64_t integer_lowest(enum dtype dtype)
{
	return is_signed(dtype) ? -integer_highest(dtype) - 1 : 0;
}

double element_as_double(enum dtype dtype, const void *data, int64_t index)
{
	switch (dtype) {
	case DTYPE_FLOAT32:
		return ((const float *)data)[index];
	case DTYPE_FLOAT64:
		return ((const double *)data)[index];
	case DTYPE_FLOAT16:
		return float16_to_float(((const uint16_t *)data)[index]);
	case DTYPE_BFLOAT16:
		return bfloat16_to_float(((const uint16_t *)data)[index]);
	case DTYPE_UINT64:
		return (double)((const uint64_t *)data)[index];
	default:
		return (double)element_as_int(dtype, data, index);
	}
}

static int64_t saturate_to_int(double value)
{
	if (isnan(value))
		return 0;
	if (fabs(value) >= 0x1p63)
		return value < 0 ? INT64_MIN : INT64_MAX;
	return (int64_t)value;
}

int64_t element_as_int(enum dtype dtype, const void *data, int64_t index)
{
	switch (dtype) {
	case DTYPE_BOOL:
		return ((const uint8_t *)data)[index] != 0;
	case DTYPE_UINT8:
		return ((const uint8_t *)data)[index];
	case DTYPE_INT8:
		return ((const int8_t *)data)[index];
	case DTYPE_UINT16:
		return ((const uint16_t *)data)[index];
	case DTYPE_INT16:
		return ((const int16_t *)data)[index];
	case DTYPE_UINT32:
		return ((const uint32_t *)data)[index];
	case DTYPE_INT32:
		return ((const int32_t *)data)[index];
	case DTYPE_UINT64:
	case DTYPE_INT64:
		return ((const int64_t *)data)[index];
	default:
		return dtype_is_float(dtype)
			       ? saturate_to_int(element_as_double(dtype, data, index))
			       : 0;
	}
}

void element_set(enum dtype dtype, void *data, int64_t index, double value)
{
	int64_t integer = dtype == DTYPE_BOOL ? value != 0 : saturate_to_int(value);

	if (dtype == DTYPE_FLOAT32)
		((float *)data)[index] = (float)value;
	else if (dtype == DTYPE_FLOAT64)
		((double *)data)[index] = value;
	else if (dtype == DTYPE_FLOAT16)
		((uint16_t *)data)[index] = float16_from_float((float)value);
	else if (dtype == DTYPE_BFLOAT16)
		((uint16_t *)data)[index] = bfloat16_from_float((float)value);
	else /* the low bytes come first */
		memcpy((uint8_t *)data + index * dtype_size(dtype), &integer, dtype_size(dtype));
}

bool shape_is_known(const struct shape *shape)
{
	for (int axis = 0; axis < shape->rank; axis++)
		if (shape->dims[axis] < 0)
			return false;
	return shape->rank >= 0;
}

bool shape_equal(const struct shape *a, const struct shape *b)
{
	for (int axis = 0; axis < a->rank && axis < b->rank; axis++)
		if (a->dims[axis] != b->dims[axis])
			return false;
	return a->rank == b->rank;
}

int64_t shape_elements(const struct shape *shape)
{
	int64_t count = 1;

	if (!shape_is_known(shape))
		return UNKNOWN;
	for (int axis = 0; axis < shape->rank; axis++)
		if (__builtin_mul_overflow(count, shape->dims[axis], &count))
			count = INT64_MAX;
	return count;
}

struct shape_text shape_format(const struct shape *shape)
{
	struct shape_text result;
	size_t length = 0;

	snprintf(result.text, sizeof(result.text), "%s", shape->rank ? "unknown" : "scalar");
	for (int axis = 0; axis < shape->rank; axis++) {
		const char *separator = axis ? "x" : "";
		size_t room = sizeof(result.text) - length;

		if (shape->dims[axis] < 0)
			length += snprintf(result.text + length, room, "%s?", separator);
		else
			length += snprintf(result.text + length, room, "%s%" PRId64, separator,
					   shape->dims[axis]);
	}
	return result;
}
