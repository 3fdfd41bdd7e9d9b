/* SPDX-License-Identifier: MIT */
/*
 * The vector types that the kernels are written in. A level defines LEVEL and LANES, includes
 * this, and adds what C's operators cannot say:
 *
 *   int_min, int_max, short_max
 *   load_u8, load_s16				the first n lanes of a vint; n may be 0
 *   store_u8, store_s16			the first n lanes of four or two vints, clamped
 *   load_bytes					n bytes, then zeroes
 *   load_u8_shorts, load_s8_shorts		n lanes of a vshort, then zeroes
 *   alternate_lanes				every other lane of two vints
 *   multiply_shorts, store_products		a vshort's products, summed in two vints
 *   float_min, float_max, float_fma		if HAS_FMA
 *   rescale_pair, store_pairs_u8,		if HAS_SHORT_RESCALE: two vints, saturated to int16,
 *   short_saturating_add			times multiplier * unit / 2^31, rounded half up
 *   interpolate_gently				if HAS_LOOKUP: int16 lanes, in a gentle table
 */
#ifndef LIBACCEL_KERNELS_INTEGER_LANES_H
#define LIBACCEL_KERNELS_INTEGER_LANES_H

#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/kernels/integer/integer.h"
#include "libaccel/kernels/unroll.h"

#define SHORT_LANES (2 * LANES)
#define VECTOR_BYTES (4 * LANES)

#define JOIN_(name, level) name##__##level
#define JOIN(name, level) JOIN_(name, level)
#define UKERNEL(name) JOIN(name##_ukernel, LEVEL)

typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES), may_alias));
typedef float vfloat __attribute__((vector_size(VECTOR_BYTES), may_alias));

/* Offsets into the inputs and the weights, and the taps that are left. There is at least one. */
struct tap {
	ptrdiff_t input, weight;
	int rows, columns;
};

INLINE bool next_tap(struct tap *tap, const struct int_taps *taps)
{
	if (--tap->columns) {
		tap->input += taps->input_column;
		tap->weight += taps->weight_column;
		return true;
	}
	if (!--tap->rows)
		return false;
	tap->columns = taps->columns;
	tap->input += taps->input_row - (taps->columns - 1) * taps->input_column;
	tap->weight += taps->weight_row - (taps->columns - 1) * taps->weight_column;
	return true;
}

#define for_each_tap(name, taps)                                                             \
	for (struct tap name = { 0, 0, (taps)->rows, (taps)->columns }, *more = &name; more; \
	     more = next_tap(&name, taps) ? more : NULL)

#define for_each_vector(i, count) UNROLL for (int i = 0; i < (count); i++)

INLINE vint splat(int32_t value)
{
	return (vint){ 0 } + value;
}

INLINE vint wrapping_add(vint a, vint b)
{
	return (vint)((vuint)a + (vuint)b);
}

/* Of `count` lanes in all, those in the vector with this index. */
INLINE int lanes_in(int index, int count)
{
	return (int)clamp64(count - index * LANES, 0, LANES);
}

INLINE vint shift_left(vint value, vint bits)
{
	return (vint)((vuint)value << (vuint)bits);
}

INLINE vint low_half(vint pairs)
{
	return (vint)((vuint)pairs << 16) >> 16;
}

INLINE int32_t read_s32(const void *from)
{
	int32_t value;

	memcpy(&value, from, sizeof(value));
	return value;
}

INLINE vint load_vector(const void *from)
{
	vint value;

	memcpy(&value, from, sizeof(value));
	return value;
}

INLINE void store_vector(void *to, vint value)
{
	memcpy(to, &value, sizeof(value));
}

/* Up to 8 bytes, for levels without masks. A copy through memory would stall the load after it. */
INLINE uint64_t read_part(const uint8_t *from, int bytes)
{
	uint64_t value = 0;

	if (bytes >= 8)
		memcpy(&value, from, 8);
	else if (bytes >= 4)
		value = (uint32_t)read_s32(from) | (uint64_t)(uint32_t)read_s32(from + bytes - 4)
							   << (bytes - 4) * 8;
	else if (bytes > 0)
		value = from[0] | from[bytes / 2] << bytes / 2 * 8 |
			from[bytes - 1] << (bytes - 1) * 8;
	return value;
}

INLINE void write_part(uint8_t *to, uint64_t value, int bytes)
{
	if (bytes >= 8) {
		memcpy(to, &value, 8);
	} else if (bytes >= 4) {
		uint32_t head = (uint32_t)value, tail = (uint32_t)(value >> (bytes - 4) * 8);

		memcpy(to, &head, 4);
		memcpy(to + bytes - 4, &tail, 4);
	} else if (bytes > 0) {
		to[0] = (uint8_t)value;
		to[bytes / 2] = (uint8_t)(value >> bytes / 2 * 8);
		to[bytes - 1] = (uint8_t)(value >> (bytes - 1) * 8);
	}
}

INLINE void write_later_part(uint8_t *to, int offset, uint64_t value, int bytes)
{
	if (bytes > offset)
		write_part(to + offset, value, bytes - offset);
}

/* The part from `offset` on, without forming a pointer past the end. */
INLINE uint64_t read_later_part(const uint8_t *from, int offset, int bytes)
{
	return bytes > offset ? read_part(from + offset, bytes - offset) : 0;
}

#endif
