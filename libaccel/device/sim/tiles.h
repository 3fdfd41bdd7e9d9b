/* SPDX-License-Identifier: MIT */
/*
 * What the instructions with an output stage share. Their output is cut into tiles of positions
 * and slabs of channels. A task is one tile of one slab, which it takes a group at a time.
 */
#ifndef LIBACCEL_DEVICE_SIM_TILES_H
#define LIBACCEL_DEVICE_SIM_TILES_H

#include "libaccel/device/sim/state.h"

struct tile {
	int item, row, column, channel;
	struct int_extent extent;
	int group; /* within the slab */
};

/* Each instruction's own plan starts with this. */
struct tiling {
	struct sim *sim;
	const struct sim_op *op;
	/* Optional. Called for each group, without positions, when a worker comes to a slab. */
	void (*prepare)(const struct tiling *tiling, struct sim_worker *worker,
			const struct tile *tile);
	/* Optional. The tiles may then be larger, and `accumulate` gets each one's parts. */
	void (*sum_large_tile)(const struct tiling *tiling, struct sim_worker *worker,
			       const struct tile *tile);
	/* Sets the worker's sums, partial sums aside. Returns whether they are wide. */
	bool (*accumulate)(const struct tiling *tiling, struct sim_worker *worker,
			   const struct tile *tile);
	bool copies;	     /* the narrow sums are just the input */
	int64_t largest_sum; /* in magnitude, if narrow */
	double cycles;	     /* for each output, roughly */
	int rows, columns;   /* the most that a tile may have */

	int channels, slab;
	struct int_table table;
};

/* Cuts an extent into equal parts of at most `most`, and returns their size. */
int tiling_even_part(int extent, int most);
/* Sets the tile's shape, with at most `columns` of them unless rows are few. */
void tiling_shape(struct tiling *tiling, int columns);
void tiling_run(struct tiling *tiling);
/*
 * Runs a convolution of uint8 by int8 with narrow sums, unless the direct way costs less. That is
 * counted in int16 products, for each pair of an input and an output channel.
 */
bool sim_winograd(const struct tiling *direct, double direct_cost);

/* Of an operand, from PLACE_IN to PLACE_OUT. */
struct int_view tile_view(const struct sim_op *op, enum whole_place place, const struct tile *tile);
/* The greatest magnitude of a u8 or s16 operand. */
int operand_limit(const struct odpu_operand *operand);

#endif
