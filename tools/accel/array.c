// SPDX-License-Identifier: MIT
#include "tools/accel/array.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

void arrays_take(struct arrays *arrays, accel_tensor tensor)
{
	arrays->items = need(reallocarray(arrays->items, arrays->count + 1, sizeof(struct array)));
	arrays->items[arrays->count++] = (struct array){ .tensor = tensor };
}

void arrays_release(struct arrays *arrays)
{
	for (int i = 0; i < arrays->count; i++) {
		free(arrays->items[i].name);
		free((void *)arrays->items[i].tensor.data);
	}
	free(arrays->items);
	*arrays = (struct arrays){ 0 };
}

size_t tensor_count(const accel_tensor *tensor)
{
	return tensor->bytes / accel_dtype_size(tensor->dtype);
}

/* A 16-bit IEEE-style number with `digits` bits of fraction. */
static double short_float(uint16_t bits, int digits)
{
	int largest = 0x7fff >> digits, exponent = (bits & 0x7fff) >> digits;
	int fraction = bits & ((1 << digits) - 1);
	double value = ldexp(exponent ? fraction + (1 << digits) : 2 * fraction,
			     exponent - largest / 2 - digits);

	if (exponent == largest)
		value = fraction ? NAN : INFINITY;
	return bits & 0x8000 ? -value : value;
}

double tensor_element(const accel_tensor *tensor, size_t index)
{
	const void *data = tensor->data;

	switch (tensor->dtype) {
	case ACCEL_FLOAT32:
		return ((const float *)data)[index];
	case ACCEL_FLOAT64:
		return ((const double *)data)[index];
	case ACCEL_FLOAT16:
		return short_float(((const uint16_t *)data)[index], 10);
	case ACCEL_BFLOAT16:
		return short_float(((const uint16_t *)data)[index], 7);
	case ACCEL_BOOL:
	case ACCEL_UINT8:
		return ((const uint8_t *)data)[index];
	case ACCEL_UINT16:
		return ((const uint16_t *)data)[index];
	case ACCEL_UINT32:
		return ((const uint32_t *)data)[index];
	case ACCEL_UINT64:
		return (double)((const uint64_t *)data)[index];
	case ACCEL_INT8:
		return ((const int8_t *)data)[index];
	case ACCEL_INT16:
		return ((const int16_t *)data)[index];
	case ACCEL_INT32:
		return ((const int32_t *)data)[index];
	case ACCEL_INT64:
		return (double)((const int64_t *)data)[index];
	}
	return NAN;
}

bool tensor_is_finite(const accel_tensor *tensor)
{
	for (size_t i = 0; i < tensor_count(tensor); i++)
		if (!isfinite(tensor_element(tensor, i)))
			return false;
	return true;
}

size_t tensor_largest(const accel_tensor *tensor, size_t start, size_t step, size_t count)
{
	double largest = -INFINITY;
	size_t best = 0;

	for (size_t i = 0; i < count; i++) {
		double value = tensor_element(tensor, start + i * step);

		if (value > largest) {
			largest = value;
			best = i;
		}
	}
	return best;
}

accel_tensor tensor_to_float32(const accel_tensor *tensor)
{
	size_t count = tensor_count(tensor);
	float *values = allocate(count, sizeof(*values));

	for (size_t i = 0; i < count; i++)
		values[i] = (float)tensor_element(tensor, i);
	return (accel_tensor){ ACCEL_FLOAT32, tensor->shape, values, count * sizeof(*values) };
}

struct shape_text shape_text(const accel_shape *shape)
{
	struct shape_text result = { "scalar" };
	char *end = result.text;

	if (shape->rank < 0)
		return (struct shape_text){ "any shape" };
	for (int i = 0; i < shape->rank; i++) {
		const char *separator = i ? "x" : "";

		end += shape->dims[i] < 0
			       ? sprintf(end, "%s?", separator)
			       : sprintf(end, "%s%lld", separator, (long long)shape->dims[i]);
	}
	return result;
}

bool shape_is_known(const accel_shape *shape)
{
	for (int i = 0; i < shape->rank; i++)
		if (shape->dims[i] < 0)
			return false;
	return shape->rank >= 0;
}

bool shape_bytes(const accel_shape *shape, accel_dtype dtype, size_t *bytes)
{
	*bytes = accel_dtype_size(dtype);
	for (int i = 0; i < shape->rank; i++)
		if (__builtin_mul_overflow(*bytes, shape->dims[i], bytes))
			return false;
	return shape_is_known(shape);
}
