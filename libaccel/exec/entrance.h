/* SPDX-License-Identifier: MIT */
/* The CPU nodes by which an image reaches the device, if a table and a layout can stand for them.
 */
#ifndef LIBACCEL_EXEC_ENTRANCE_H
#define LIBACCEL_EXEC_ENTRANCE_H

#include "compiler/codegen/pixels.h"
#include "libaccel/kernels/features.h"

#define MAX_ENTRANCE_NODES 8

/* Each is the only reader of the values before it, and the last is a ToDevice. */
struct entrance {
	const struct node *nodes[MAX_ENTRANCE_NODES];
	int count;
};

/* An input's value for each level and then for the padding, by channel, packed in its own type. */
struct level_values {
	uint64_t room[(PIXEL_LEVELS + 1) * MAX_PIXEL_CHANNELS];
};

/* STATUS_UNSUPPORTED, with the reason, if the CPU has more to do with the input. */
int entrance_find(const struct graph *graph, int input, struct entrance *entrance,
		  struct error *error);
/* Sets the result's `planar`, for an input whose width follows its height. */
int entrance_lay_out(const struct entrance *entrance, int channel_axis, int height_axis,
		     struct pixel_result *result, struct error *error);
/* Sets the result's `wide` and `stored` to the very bits that the nodes would give. */
void entrance_tabulate(const struct entrance *entrance, const struct level_values *values,
		       enum simd_level simd, struct pixel_result *result);

static inline const struct tensor *entrance_result(const struct entrance *entrance)
{
	return entrance->nodes[entrance->count - 1]->outputs[0];
}

#endif
