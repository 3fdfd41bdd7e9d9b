// SPDX-License-Identifier: MIT
#include "libaccel/cpu/convert.h"

#include <string.h>

#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"

typedef void (*convert_fn)(void *to, const void *from, int64_t count);

static inline int32_t float_to_int32(float value)
{
	float low = value > -0x1p31F ? value : -0x1p31F;

	return value >= 0x1p31F ? INT32_MAX : (int32_t)(__builtin_isnan(value) ? 0 : low);
}

static inline int64_t double_to_int64(double value)
{
	if (value >= 0x1p63)
		return INT64_MAX;
	return value > -0x1p63 ? (int64_t)value : value < 0 ? INT64_MIN : 0;
}

static inline int32_t double_to_int32(double value)
{
	return (int32_t)clamp64(double_to_int64(value), INT32_MIN, INT32_MAX);
}

static inline uint64_t double_to_uint64(double value)
{
	if (value >= 0x1p63)
		return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
	return (uint64_t)double_to_int64(value);
}

#define SAME(value) (value)
#define TRUTH(value) ((value) != 0)

/* X(type, its C type, how it is read, how it is made from a float, a double and an int64) */
#define FOR_EACH_TYPE(X)                                                                   \
	X(BOOL, uint8_t, TRUTH, TRUTH, TRUTH, TRUTH)                                       \
	X(UINT8, uint8_t, SAME, float_to_int32, double_to_int32, SAME)                     \
	X(INT8, int8_t, SAME, float_to_int32, double_to_int32, SAME)                       \
	X(UINT16, uint16_t, SAME, float_to_int32, double_to_int32, SAME)                   \
	X(INT16, int16_t, SAME, float_to_int32, double_to_int32, SAME)                     \
	X(UINT32, uint32_t, SAME, double_to_int64, double_to_int64, SAME)                  \
	X(INT32, int32_t, SAME, float_to_int32, double_to_int32, SAME)                     \
	X(UINT64, uint64_t, SAME, double_to_uint64, double_to_uint64, SAME)                \
	X(INT64, int64_t, SAME, double_to_int64, double_to_int64, SAME)                    \
	X(FLOAT32, float, SAME, SAME, SAME, SAME)                                          \
	X(FLOAT64, double, SAME, SAME, SAME, SAME)                                         \
	X(FLOAT16, uint16_t, float16_to_float, float16_from_float, float16_from_float,     \
	  float16_from_float)                                                              \
	X(BFLOAT16, uint16_t, bfloat16_to_float, bfloat16_from_float, bfloat16_from_float, \
	  bfloat16_from_float)

#define CONVERSION(name, to_type, from_type, function)                           \
	static void name(void *to, const void *from, int64_t count)              \
	{                                                                        \
		const from_type *in = from;                                      \
		to_type *out = to;                                               \
                                                                                 \
		_Pragma("omp simd") for (int64_t i = 0; i < count; i++) out[i] = \
			(to_type)function(in[i]);                                \
	}

#define DEFINE_CONVERSIONS(id, type, read, from_float, from_double, from_integer) \
	CONVERSION(id##_to_float, float, type, read)                              \
	CONVERSION(id##_to_double, double, type, read)                            \
	CONVERSION(id##_to_integer, int64_t, type, read)                          \
	CONVERSION(id##_from_float, type, float, from_float)                      \
	CONVERSION(id##_from_double, type, double, from_double)                   \
	CONVERSION(id##_from_integer, type, int64_t, from_integer)

FOR_EACH_TYPE(DEFINE_CONVERSIONS)

#define LIST_CONVERSIONS(id, ...)                                            \
	[DTYPE_##id] = { id##_to_float,	  id##_to_double,   id##_to_integer, \
			 id##_from_float, id##_from_double, id##_from_integer },

static const struct {
	convert_fn to_float, to_double, to_integer, from_float, from_double, from_integer;
} conversions[] = { FOR_EACH_TYPE(LIST_CONVERSIONS) };

/* NULL unless one of the types is a wide one. */
static convert_fn direct_conversion(enum dtype to, enum dtype from)
{
	if (from == DTYPE_FLOAT32)
		return conversions[to].from_float;
	if (from == DTYPE_FLOAT64)
		return conversions[to].from_double;
	if (from == DTYPE_INT64)
		return conversions[to].from_integer;
	if (to == DTYPE_FLOAT32)
		return conversions[from].to_float;
	if (to == DTYPE_FLOAT64)
		return conversions[from].to_double;
	return to == DTYPE_INT64 && !dtype_is_float(from) ? conversions[from].to_integer : NULL;
}

void convert(void *to, enum dtype to_type, const void *from, enum dtype from_type, int64_t count)
{
	convert_fn direct = direct_conversion(to_type, from_type);
	enum dtype middle;
	union chunk chunk;

	if (to_type == from_type) {
		if (count && to != from)
			memcpy(to, from, count * dtype_size(to_type));
		return;
	}
	if (direct) {
		direct(to, from, count);
		return;
	}
	middle = dtype_is_float(to_type) ? DTYPE_FLOAT32 : widened_type(from_type);
	for (int64_t done = 0; done < count; done += CHUNK_ELEMENTS) {
		int64_t part = min64(count - done, CHUNK_ELEMENTS);

		convert(&chunk, middle, element_at(from, from_type, done), from_type, part);
		convert(element_at(to, to_type, done), to_type, &chunk, middle, part);
	}
}

const void *converted(void *buffer, enum dtype to_type, const void *from, enum dtype from_type,
		      int64_t count)
{
	if (to_type == from_type)
		return from;
	convert(buffer, to_type, from, from_type, count);
	return buffer;
}

enum dtype widened_type(enum dtype dtype)
{
	if (!dtype_is_float(dtype))
		return DTYPE_INT64;
	return dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

static void cast_row(const void *context, const struct walk_row *row)
{
	const struct node *node = context;

	convert(row->data[0], node->outputs[0]->dtype, row->data[1], node->inputs[0]->dtype,
		row->count);
}

static int run_cast(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	(void)error;
	walk_run_node(task->state, task, call, cast_row, task->node);
	return 0;
}

const struct cpu_op cpu_cast = { .prepare = prepare_broadcast,
				 .run = run_cast,
				 .aliasing = CPU_IN_PLACE };
