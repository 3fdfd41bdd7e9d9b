/* SPDX-License-Identifier: MIT */
/*
 * The software device's exact integer kernels. They work on tiles: a few positions by a group of
 * up to INT_GROUP channels, whose sums stay in the first-level cache between one kernel and the
 * next. No kernel touches memory outside its operands, except for the slack noted below.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_INTEGER_H
#define LIBACCEL_KERNELS_INTEGER_INTEGER_H

#include <stdalign.h>
#include <stddef.h>

#include "compiler/base/util.h"
#include "libaccel/kernels/features.h"
#include "uapi/odpu_isa.h"
#include "uapi/odpu_numerics.h"

#define INT_GROUP 64
/* Between positions' sums. An odd number of cache lines spreads them over the cache's sets. */
#define INT_PITCH (INT_GROUP + 16)
#define INT_POSITIONS 196
/* Kernels take several positions at once, so they may run this far past the last. */
#define INT_SPARE_POSITIONS 8
#define INT_VECTOR_BYTES 64
/* A term of this size has wrapped to INT32_MIN, which no sum of products reaches otherwise. */
#define INT_LARGEST_TERM ((int64_t)1 << 31)
/* A bias beyond this is added in two parts, before and after its record's own shift. */
#define INT_NEAR_BIAS (1 << 29)
#define INT_TOTAL_POSITIONS 32768
/* So many uint8 inputs, then their norm. See bundles_avx2.h. */
#define INT_BUNDLE_DEPTH 16
#define INT_BUNDLE_BYTES (INT_BUNDLE_DEPTH + 4)

/*
 * A narrow sum is `low` alone. A wide one is high * 65536 + low, with low in [0, 65536): so it
 * wraps at 48 bits as the device's does, and needs no 64-bit lanes.
 */
struct int_sums {
	alignas(INT_VECTOR_BYTES) int32_t low[INT_POSITIONS + INT_SPARE_POSITIONS][INT_PITCH];
	int32_t high[INT_POSITIONS + INT_SPARE_POSITIONS][INT_PITCH];
};

struct int_extent {
	int rows, columns, channels;
};

/* An operand, from the tile's first element. */
struct int_view {
	uint8_t *data;
	ptrdiff_t row_stride, column_stride;
	int type, zero_point;
	bool broadcast;
};

/* A group's records, in the form that the level's output stage wants. */
struct int_records {
	alignas(INT_VECTOR_BYTES) int32_t lanes[23 * INT_GROUP];
	int32_t largest_bias; /* in magnitude, of the part that is added to a narrow sum */
	int traits;	      /* see rescale.h */
	bool shared;
};

struct int_table {
	alignas(INT_VECTOR_BYTES) int16_t slopes[ODPU_TABLE_ENTRIES - 1];
	int16_t values[ODPU_TABLE_ENTRIES];
	bool steep; /* a slope does not fit */
};

struct int_stage {
	const struct int_records *records;
	bool rescaled; /* the sums have had their bias and first rescale */
	/* Their data is NULL if there is none. A source is read in place of the sums. */
	struct int_view source, scales, addend;
	const struct int_table *table; /* or NULL */
	struct int_view out;
	int min, max;
};

/* The bits of each weight that a product takes. */
enum int_part {
	INT_PART_WHOLE, /* of an int8 */
	INT_PART_LOW,	/* of an int16, unsigned */
	INT_PART_HIGH,
	INT_PART_BOTH
};

/* How an operand of sums meets those in a tile. */
enum int_load {
	INT_LOAD_SET,
	INT_LOAD_ADD,
	INT_LOAD_MAX /* of its low 16 bits */
};

/* The same box of taps at each of several positions. The caller sees that the sums fit. */
struct int_taps {
	const uint8_t *input;
	const int32_t *offsets; /* of each position's first tap; the spare ones must be valid too */
	int positions, channels;
	int rows, columns;
	ptrdiff_t input_row, input_column;
	const uint8_t *weights;
	ptrdiff_t weight_row, weight_column;
	bool resume; /* go on from the products or the maxima in the sums */

	/* For products only. */
	const uint8_t *slots; /* each position's index among the sums, the spare ones' too */
	ptrdiff_t weight_block;
	int quads; /* of input channels, in each tap */
	enum int_part part;
	int zero_point;		/* that bundles were packed with */
	ptrdiff_t input_plane;	/* between a pixel's bundles */
	const int32_t *initial; /* a group's worth */
	uintptr_t ahead;	/* where later weights may be, to fetch meanwhile */
	int ahead_bytes;

	/* For windows only. Inputs are read in whole vectors. */
	enum odpu_fold fold;
	bool wide_weights;
};

/* A depthwise layer, padding and all. The caller sees that the sums fit. */
struct int_depthwise {
	struct int_view in; /* from its first row and column */
	struct odpu_axis y, x;
	int row, column; /* of the tile's first output */
	const uint8_t *weights;
	ptrdiff_t weight_row, weight_column;
	bool wide_weights;
};

/* The input columns under so many outputs. */
static inline int64_t int_depthwise_span(const struct odpu_axis *x, int columns)
{
	return (int64_t)(columns - 1) * x->stride + (int64_t)(x->taps - 1) * x->dilation + 1;
}

/* The scratch memory that a depthwise tile needs, at most. */
static inline double int_depthwise_bytes(const struct odpu_axis *y, const struct odpu_axis *x,
					 int rows, int columns)
{
	return ((double)int_depthwise_span(x, columns + INT_SPARE_POSITIONS) + x->taps) *
	       (y->taps + 4.0 * rows) * INT_VECTOR_BYTES;
}

/* A 3x3 convolution of uint8 by int8 with a stride of 1, padding and all. See winograd_x86.h. */
struct int_winograd {
	struct int_view in;   /* from its first row and column */
	const uint8_t *blank; /* a pixel of zero points */
	struct odpu_axis y, x;
	int depth;
	int row, column; /* of the tile's first output */
	const uint8_t *weights;
	ptrdiff_t weight_row, weight_column, weight_block;
};

#define INT_WINOGRAD_SIDE 4
#define INT_WINOGRAD_DEPTH 96
#define INT_WINOGRAD_SQUARES 50
#define INT_WINOGRAD_POINTS 37 /* one is spare, to spread the squares over the cache's sets */
#define INT_WINOGRAD_BYTES (1200 * 1024)

struct int_winograd_scratch {
	alignas(INT_VECTOR_BYTES) uint8_t inputs[INT_WINOGRAD_BYTES];
	uint8_t products[INT_WINOGRAD_SQUARES * INT_WINOGRAD_POINTS * 2 * INT_VECTOR_BYTES];
	/* Row by row, int_winograd_pitch() apart. */
	int32_t sums[INT_WINOGRAD_SQUARES * INT_WINOGRAD_SIDE * INT_WINOGRAD_SIDE][INT_GROUP];
};

/* The squares along an axis of so many outputs. */
static inline int int_winograd_squares(int outputs, int dilation)
{
	const int period = INT_WINOGRAD_SIDE * dilation;

	return outputs / period * dilation + (int)min64(outputs % period, dilation);
}

static inline int int_winograd_pitch(int columns, int dilation)
{
	return (int)round_up(columns, (int64_t)INT_WINOGRAD_SIDE * dilation);
}

/* Of the transformed inputs. */
static inline int64_t int_winograd_bytes(int squares, int depth)
{
	return 36 * (squares * round_up(2 * (int64_t)depth, INT_VECTOR_BYTES) +
		     ceil_div(depth, INT_WINOGRAD_DEPTH) * INT_VECTOR_BYTES);
}

typedef void int_winograd_fn(struct int_extent extent, const struct int_winograd *layer,
			     struct int_winograd_scratch *scratch);
typedef void int_taps_fn(const struct int_taps *taps, int32_t (*sums)[INT_PITCH]);
/* Copies pixels and pads each with zeroes, up to a whole vector: so write them in order. */
typedef void int_pack_fn(uint8_t *to, ptrdiff_t pitch, const struct int_view *from, int pixels,
			 int channels);

struct int_kernels {
	/* On uint8 inputs, whatever their zero point. NULL at levels with no exact dot product. */
	int_pack_fn *pack_u8;
	int_taps_fn *igemm_u8;
	/*
	 * In their place, at some levels. The pitch is between planes, each of which has one bundle
	 * of every pixel. The sums start at 0, and the zero point is taken off.
	 */
	int_pack_fn *pack_bundles;
	int_taps_fn *igemm_bundles;
	/* Whether those are quicker than widening, for an input and the weights of one tap. */
	bool (*suits_bundles)(struct int_extent inputs, const struct int_view *in,
			      const uint8_t *weights, ptrdiff_t block_stride, int blocks);
	/* On int16 inputs. Packing takes off the zero point. */
	int_pack_fn *pack_s16;
	int_taps_fn *igemm_s16, *window_s16;
	/* NULL at levels with no dot product, where a weighted window does as well. */
	void (*depthwise)(struct int_extent extent, const struct int_depthwise *layer,
			  uint8_t *scratch, int32_t (*sums)[INT_PITCH]);
	/* NULL at levels without it. The inputs, once transformed, serve any group's sums. */
	int_winograd_fn *winograd_inputs, *winograd_sums;
	/*
	 * Sums each channel over up to INT_TOTAL_POSITIONS. Squares give two terms: the sums of
	 * their low 16 bits, and of the rest.
	 */
	void (*total)(struct int_extent extent, const struct int_view *in, bool squares,
		      int32_t (*terms)[INT_PITCH]);

	/* Narrow sums from one or two u8 or s16 operands. */
	void (*map)(struct int_extent extent, enum odpu_map map, const struct int_view *in,
		    const struct int_view *other, struct int_sums *sums);
	/* A wide sum for each position, in channel 0. */
	void (*reduce)(struct int_extent extent, const struct int_view *in, int depth,
		       enum odpu_fold fold, struct int_sums *sums);
	/* Adds narrow terms, shifted left by up to 16, to wide sums; or starts them, if `first`. */
	void (*widen)(struct int_extent extent, int32_t (*terms)[INT_PITCH], int shift, bool first,
		      struct int_sums *sums);
	/* Wide sums from and to operands of type `sum`. */
	void (*load_sums)(struct int_extent extent, const struct int_view *from, enum int_load how,
			  struct int_sums *sums);
	void (*store_sums)(struct int_extent extent, const struct int_sums *sums,
			   const struct int_view *to);

	/* With a stride of 0, every channel has the same record. */
	void (*unpack_records)(const uint8_t *records, size_t stride, int channels,
			       struct int_records *unpacked);
	/* The bias and first rescale, which make wide sums narrow. `scales` may be NULL. */
	void (*rescale_wide)(struct int_extent extent, const struct int_records *records,
			     const struct int_view *scales, struct int_sums *sums);
	/* Takes narrow sums, which must not overflow with their bias, and spoils them. */
	void (*output)(struct int_extent extent, const struct int_stage *stage,
		       struct int_sums *sums);
};

void int_table_unpack(const uint8_t *entries, struct int_table *table);
const struct int_kernels *int_kernels_select(enum simd_level level);

#endif
