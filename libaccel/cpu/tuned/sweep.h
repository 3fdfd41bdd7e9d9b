/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_CPU_TUNED_SWEEP_H
#define LIBACCEL_CPU_TUNED_SWEEP_H

#include "compiler/graph/geometry.h"
#include "libaccel/cpu/tuned/tuned.h"

/*
 * A window's outputs are cut into regions, in each of which the same taps lie inside the input.
 * So no kernel sees padding: nothing is copied or tabulated for it, and none of it is multiplied.
 */

enum {
	SWEEP_PLANES,
	SWEEP_ROWS,
	SWEEP_COLUMNS,
	SWEEP_AXES
};

/* A window on three axes. Work is shared out by planes, which count through the batch, and rows. */
struct sweep {
	struct window_axis axes[SWEEP_AXES];
	int64_t batch, input_channels, output_channels;
	bool transposed;
	bool even_divisors; /* keeps apart the outputs whose averages may divide differently */
};

/* Rows [begin, end) of one plane of the output. */
struct band {
	int64_t plane, begin, end;
};

struct region {
	int64_t input, output; /* offsets of the first pixel, and for the input of its first tap */
	int64_t tap;	       /* the first, counted through the whole kernel */
	int64_t position[SWEEP_AXES]; /* of the first output */
	struct f32_walk walk;
	struct f32_taps taps;
};

/* Memory that is worth fetching in advance. */
struct upcoming {
	const float *data;
	int64_t floats;
};

typedef void (*region_fn)(const void *context, const struct region *region);

int sweep_resolve(const struct node *node, struct sweep *sweep, struct error *error);
/* The sweep of a matrix product. */
struct sweep sweep_of_rows(int64_t rows, int64_t input_channels, int64_t output_channels);
void sweep_regions(const struct sweep *sweep, const struct band *band, region_fn visit,
		   const void *context);
/* Band `index`, when each plane is cut into `bands`. */
struct band sweep_band(const struct sweep *sweep, int64_t bands, int64_t index);

/* The rows of input that the band after this one adds, or none. */
struct upcoming sweep_upcoming(const struct sweep *sweep, const float *input,
			       const struct band *band);

static inline int64_t sweep_planes(const struct sweep *sweep)
{
	return sweep->batch * sweep->axes[SWEEP_PLANES].output;
}

static inline int64_t sweep_pixels(const struct sweep *sweep)
{
	return sweep_planes(sweep) * sweep->axes[SWEEP_ROWS].output *
	       sweep->axes[SWEEP_COLUMNS].output;
}

static inline int64_t sweep_taps(const struct sweep *sweep)
{
	return size_product(size_product(sweep->axes[0].taps, sweep->axes[1].taps),
			    sweep->axes[2].taps);
}

#endif
