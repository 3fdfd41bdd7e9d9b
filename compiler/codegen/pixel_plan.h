/* SPDX-License-Identifier: MIT */
/*
 * What the stages of pixels_generate() share. The picture is cut into strips of columns, and each
 * strip into tiles. A tile passes through these forms in the data buffer:
 *
 *   raw       the bytes of each plane that lie under it
 *   blended   those, resized vertically by a `window` for each row
 *   resized   a plane for each component, by a `conv` for each block of columns
 *   levels    a plane for each channel, mixed by a `window`
 *   stored    those, looked up in their tables
 *   pixels    those, interleaved by a `conv` if channels come last
 */
#ifndef COMPILER_CODEGEN_PIXEL_PLAN_H
#define COMPILER_CODEGEN_PIXEL_PLAN_H

#include "compiler/base/util.h"
#include "compiler/codegen/pixels.h"
#include "compiler/codegen/stream.h"

/* A row is treated as columns of this many channels, whose int16 weights make one aligned tap. */
#define PIXEL_CHUNK 32
#define PIXEL_TAP_BYTES ODPU_WEIGHT_ALIGN
/* Between the stages a byte is an int16, less this and with so many bits of fraction. */
#define PIXEL_MIDDLE 128
#define PIXEL_FRACTION_BITS 6
/* The longest run of padding that one store repeats, in pixels. */
#define PIXEL_PAD_RUN 256

struct aligned_record {
	_Alignas(ODPU_WEIGHT_ALIGN) struct odpu_record record;
};

struct aligned_table {
	_Alignas(ODPU_WEIGHT_ALIGN) int16_t entries[ODPU_TABLE_ENTRIES];
};

/* The start of the program, and of the weight buffer. The weights that interleave follow it. */
struct pixel_constants {
	struct aligned_table tables[MAX_PIXEL_CHANNELS];
	struct aligned_record blend[MAX_PIXEL_PLANES], resize[MAX_PIXEL_PLANES];
	struct aligned_record mix[MAX_PIXEL_CHANNELS], look_up, copy;
	int16_t mix_weights[MAX_PIXEL_CHANNELS][MAX_PIXEL_CHANNELS][PIXEL_CHUNK];
};

/* The size of a tile, and where its forms lie. Those with two places alternate between tiles. */
struct pixel_layout {
	int rows, columns;
	int block;			 /* the columns that one conv gives */
	int area;			 /* elements in a plane, from `resized` on */
	int raw_pitch[MAX_PIXEL_PLANES]; /* elements in a row, before that */
	int block_bytes[MAX_PIXEL_PLANES];
	/* In the data buffer, after the padding: */
	int raw[2][MAX_PIXEL_PLANES], blended[2][MAX_PIXEL_PLANES];
	int resized, levels, stored, pixels;
	/* In the weight buffer: */
	int row_weights[2][MAX_PIXEL_PLANES], column_weights[MAX_PIXEL_PLANES];
};

/* What instructions would take of each engine and shared port. */
struct pixel_trial {
	double engines[ODPU_ENGINE_COUNT], ports[TIMING_PORT_COUNT];
};

struct pixel_plan {
	struct stream_plan base;
	const struct pixel_source *source;
	const struct pixel_result *result;
	struct pixel_layout layout;
	/* Offsets in the program: */
	int padding, row_weights[MAX_PIXEL_PLANES];
	int *column_weights[MAX_PIXEL_PLANES]; /* by block */
	struct stream stream;
	struct pixel_trial *trial; /* if set, it gets the instructions instead */
	int table;		   /* the channel whose table the vector engine holds, or -1 */
};

/* Of samples, bytes or rows. */
struct pixel_span {
	int first, count;
};

/* The samples under some outputs. */
static inline struct pixel_span pixel_filter_span(const struct pixel_filter *filter,
						  struct pixel_span outputs)
{
	int first = filter->first[outputs.first];

	return (struct pixel_span){ first, filter->first[outputs.first + outputs.count - 1] +
						   filter->taps - first };
}

/* The piece that starts at `first`, when `total` is cut into pieces of `size`. */
static inline struct pixel_span pixel_piece(int first, int size, int total)
{
	return (struct pixel_span){ first, (int)min64(size, total - first) };
}

/* The bytes of a row that a group's first component has under some columns. */
static inline struct pixel_span pixel_group_span(const struct pixel_group *group,
						 struct pixel_span columns)
{
	struct pixel_span samples = pixel_filter_span(&group->x, columns);

	return (struct pixel_span){ samples.first * group->sample_bytes + group->first_byte,
				    (samples.count - 1) * group->sample_bytes + 1 };
}

/* The bytes of one tap of a block of a conv's weights. */
static inline int pixel_block_stride(int depth, bool wide)
{
	return (int)round_up(depth, ODPU_BLOCK_DEPTH) * ODPU_BLOCK_CHANNELS << wide;
}

static inline int pixel_conv_bytes(int channels, int depth, bool wide)
{
	return (int)ceil_div(channels, ODPU_BLOCK_CHANNELS) * pixel_block_stride(depth, wide);
}

static inline bool pixel_interleaves(const struct pixel_result *result)
{
	return !result->planar && result->channels > 1;
}

/* ---- pixel_weights.c ---- */

/* Of struct pixel_constants and what follows it. */
int pixel_fixed_bytes(const struct pixel_plan *plan);
/* Adds all that the instructions load from the program, once the layout is chosen. */
void pixel_add_constants(struct pixel_plan *plan);

/* ---- pixel_tiles.c ---- */

/* The bytes of a plane's row that lie under some columns. */
struct pixel_span pixel_plane_span(const struct pixel_source *source, int plane,
				   struct pixel_span columns);
/* Adds the instructions for the top rows of a strip, whose column weights are in place. */
void pixel_emit_rows(struct pixel_plan *plan, struct pixel_span columns, int rows);
/* Adds all the jobs. */
void pixel_emit(struct pixel_plan *plan);

#endif
