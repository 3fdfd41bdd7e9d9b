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

#include "libaccel/kernels/features.h"
#include "uapi/odpu_isa.h"
#include "uapi/odpu_numerics.h"

#define INT_GROUP 64
#define INT_POSITIONS 112
/* Kernels take several positions at once, so they may run this far past the last. */
#define INT_SPARE_POSITIONS 8
#define INT_VECTOR_BYTES 64

/*
 * A narrow sum is `low` alone. A wide one is high * 65536 + low, with low in [0, 65536): so it
 * wraps at 48 bits as the device's does, and needs no 64-bit lanes.
 */
struct int_sums {
	alignas(INT_VECTOR_BYTES) int32_t low[INT_POSITIONS + INT_SPARE_POSITIONS][INT_GROUP];
	int32_t high[INT_POSITIONS + INT_SPARE_POSITIONS][INT_GROUP];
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
	alignas(INT_VECTOR_BYTES) int32_t lanes[17 * INT_GROUP];
	int64_t largest_bias; /* in magnitude */
	bool regular;	      /* see rescale.h */
};

struct int_stage {
	const struct int_records *records;
	bool rescaled;		/* the sums have had their bias and first rescale */
	struct int_view addend; /* its data is NULL if there is none */
	const int16_t *table;	/* or NULL */
	struct int_view out;
	int min, max;
};

/* The 8 bits of each weight that a product takes. */
enum int_part {
	INT_PART_WHOLE, /* of an int8 */
	INT_PART_LOW,	/* of an int16, unsigned */
	INT_PART_HIGH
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

	/* For products only. */
	ptrdiff_t weight_block;
	int quads; /* of input channels, in each tap */
	enum int_part part;
	const int32_t *initial; /* a group's worth */

	/* For windows only. Inputs are read in whole vectors. */
	enum odpu_fold fold;
	bool wide_weights;
	bool resume; /* go on from the maxima in the sums */
};

typedef void int_taps_fn(const struct int_taps *taps, int32_t (*sums)[INT_GROUP]);
/* Copies pixels and pads each with zeroes, up to a whole vector: so write them in order. */
typedef void int_pack_fn(uint8_t *to, ptrdiff_t pitch, const struct int_view *from, int pixels,
			 int channels);

struct int_kernels {
	/* On uint8 inputs, whatever their zero point. NULL at levels with no exact dot product. */
	int_pack_fn *pack_u8;
	int_taps_fn *igemm_u8;
	/* Whether that is the quicker way for the weights of a tap. NULL if it always is. */
	bool (*suits_u8)(const uint8_t *weights, ptrdiff_t block_stride, int blocks, int quads);
	/* On int16 inputs. Packing takes off the zero point. */
	int_pack_fn *pack_s16;
	int_taps_fn *igemm_s16, *window_s16;

	/* Narrow sums from one or two u8 or s16 operands. */
	void (*map)(struct int_extent extent, enum odpu_map map, const struct int_view *in,
		    const struct int_view *other, struct int_sums *sums);
	int64_t (*reduce)(const struct int_view *in, int depth, enum odpu_fold fold);
	/* Adds narrow terms, shifted left by 0 or 8, to wide sums; or starts them, if `first`. */
	void (*widen)(struct int_extent extent, int32_t (*terms)[INT_GROUP], int shift, bool first,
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
	/* Takes narrow sums, which must not overflow with their bias. */
	void (*output)(struct int_extent extent, const struct int_stage *stage,
		       const struct int_sums *sums);
};

const struct int_kernels *int_kernels_select(enum simd_level level);

#endif
