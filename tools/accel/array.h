/* SPDX-License-Identifier: MIT */
/* Tensors in NumPy's .npy and .npz files, and their elements. */
#ifndef TOOLS_ACCEL_ARRAY_H
#define TOOLS_ACCEL_ARRAY_H

#include "tools/accel/util.h"

#define NPY_MAGIC "\x93NUMPY"
#define NPZ_MAGIC "PK\x03\x04"

/* Row-major and in this machine's byte order, whatever the file had. */
struct array {
	char *name; /* NULL for a .npy file */
	accel_tensor tensor;
};

/* Zero-initialise it. It owns the names and the data. */
struct arrays {
	struct array *items;
	int count;
};

/* Both append to `arrays`. ACCEL_UNSUPPORTED is for elements that are not real numbers. */
accel_status npy_decode(const struct bytes *file, struct arrays *arrays, accel_error *error);
accel_status npz_decode(const struct bytes *file, struct arrays *arrays, accel_error *error);
accel_status npy_write(const accel_tensor *tensor, const char *path, accel_error *error);
void arrays_take(struct arrays *arrays, accel_tensor tensor);
void arrays_release(struct arrays *arrays);

size_t tensor_count(const accel_tensor *tensor);
double tensor_element(const accel_tensor *tensor, size_t index);
bool tensor_is_finite(const accel_tensor *tensor);
/* Which is the largest of `count` elements, `step` apart. */
size_t tensor_largest(const accel_tensor *tensor, size_t start, size_t step, size_t count);
/* Of any type, into memory that the caller frees. */
accel_tensor tensor_to_float32(const accel_tensor *tensor);

struct shape_text {
	char text[ACCEL_MAX_RANK * 21 + 1];
};

/* Such as "1x3x?x?". */
struct shape_text shape_text(const accel_shape *shape);
bool shape_is_known(const accel_shape *shape);
/* False if the shape is not known, or the size overflows. */
bool shape_bytes(const accel_shape *shape, accel_dtype dtype, size_t *bytes);

#endif
