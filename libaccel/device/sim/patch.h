/* SPDX-License-Identifier: MIT */
/*
 * The inputs of `conv` and `window`. Those under a tile are packed into a patch, with blanks for
 * the skipped taps, so that the kernels have no edges to mind.
 */
#ifndef LIBACCEL_DEVICE_SIM_PATCH_H
#define LIBACCEL_DEVICE_SIM_PATCH_H

#include "libaccel/device/sim/tiles.h"

enum {
	BOX_DEPTH,
	BOX_X,
	BOX_Y,
	BOX_AXES
};

/* Some of the taps, and some of the input channels of each. */
struct box {
	int first[BOX_AXES], count[BOX_AXES];
};

/* The first part of a box, of at most `limit` elements. Depth is cut only at the limit. */
struct box box_first_part(const struct box *whole, int limit);
/* Moves to the next such part. Returns false after the last. */
bool box_next_part(const struct box *whole, int limit, struct box *part);

static inline int64_t box_elements(const struct box *box)
{
	return (int64_t)box->count[BOX_DEPTH] * box->count[BOX_X] * box->count[BOX_Y];
}

/* All of an instruction's taps: none, if there is no input. */
struct box patch_taps(const struct odpu_insn *insn, int depth);
/* Shapes the tiles so that a patch for these taps fits. Returns false if that shrank them. */
bool patch_shape_tiles(struct tiling *tiling, const struct box *taps, int pixel_bytes);
/* Makes the pixel that skipped taps read, in the patch's type and padded to a quad. */
void patch_set_blank(struct sim_worker *worker, enum odpu_type type, int channels, int value);

/* Whether the tile skips none of these taps. */
bool patch_is_inside(const struct odpu_insn *insn, const struct tile *tile, const struct box *taps);
/* The outputs, of those from `*first` on, for which a tap lies inside the input. */
int patch_clip_outputs(const struct odpu_axis *axis, int tap, int *first, int count);
/* The part of a tile that does not skip the box's first tap. It may be empty. */
struct tile patch_clip(const struct odpu_insn *insn, struct tile tile, const struct box *tap);
/* Limits a tile's patch to a part of its positions. */
void patch_narrow(struct patch *patch, const struct tile *tile, const struct tile *part);
/* Sends the products of a part of a tile to their places among the tile's sums. */
void patch_set_slots(struct patch *patch, const struct tile *tile, const struct tile *part);

/* Points the worker's patch at the input itself. Fails if the tile skips any tap. */
bool patch_in_place(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile,
		    const struct box *taps);
/* Packs `channels` input channels, from the box's first on, into pixels of the given size. */
void patch_pack(const struct tiling *tiling, struct sim_worker *worker, const struct tile *tile,
		const struct box *taps, int channels, int pixel_bytes, int_pack_fn *pack);
/* A kernel's arguments for some of the taps that the patch was made for. */
struct int_taps patch_select(const struct tiling *tiling, const struct sim_worker *worker,
			     const struct tile *tile, const struct box *taps,
			     const struct box *part, const uint8_t *weights);

#endif
