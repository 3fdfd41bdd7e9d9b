/* SPDX-License-Identifier: MIT */
/* Packs blocks of memory with known lifetimes into one range. */
#ifndef COMPILER_BASE_PLACEMENT_H
#define COMPILER_BASE_PLACEMENT_H

#include <stddef.h>
#include <stdint.h>

#include "compiler/base/error.h"

#define UNPLACED (-1)

struct placement {
	int64_t bytes;
	int first, last; /* the steps during which it is in use, both included */
	int64_t offset;	 /* the result */
};

/* Blocks in use at the same step do not overlap. Sets `total` to the size of the range. */
int place_blocks(struct placement *blocks, size_t count, int64_t alignment, int64_t *total,
		 struct error *error);

/*
 * Likewise for a range of `capacity` bytes; blocks that find no room are left UNPLACED. Where there
 * is room, a block also keeps clear of those in use just before or after it.
 */
int place_blocks_within(struct placement *blocks, size_t count, int64_t alignment, int64_t capacity,
			struct error *error);

#endif
