/* SPDX-License-Identifier: MIT */
/*
 * The jobs that make a frame into a model's input, in place of the CPU and its ToDevice node. They
 * resize the frame's components, mix those into a level from 0 to 255 for each channel, and look
 * each level up in a table.
 */
#ifndef COMPILER_CODEGEN_PIXELS_H
#define COMPILER_CODEGEN_PIXELS_H

#include "compiler/codegen/codegen.h"

#define PIXEL_LEVELS 256
#define PIXEL_PAD PIXEL_LEVELS /* in a table: the value around the picture */
#define MAX_PIXEL_CHANNELS 3
#define MAX_PIXEL_PLANES 2

/* Output i is a weighted sum of the samples from first[i] on, which never falls as i grows. */
struct pixel_filter {
	int taps;
	const int *first;
	const float *weights; /* by output, then tap */
};

/* Plane i starts at the base BASE_PIXELS + i. */
struct pixel_plane {
	int stride;
	struct pixel_filter y;
};

/* Components that are resized alike: evenly spaced bytes in each sample of a plane. */
struct pixel_group {
	int plane, sample_bytes;
	int first_byte, byte_step, count;
	struct pixel_filter x;
};

struct pixel_source {
	int plane_count, group_count;
	struct pixel_plane planes[MAX_PIXEL_PLANES];
	struct pixel_group groups[MAX_PIXEL_PLANES];
	/* A channel's level is its bias plus this mix of the components, counted across groups. */
	float mix[MAX_PIXEL_CHANNELS][MAX_PIXEL_CHANNELS], bias[MAX_PIXEL_CHANNELS];
};

/* The dense tensor at BASE_ARENA. Each entry of its batch gets the same values. */
struct pixel_result {
	int batch, height, width, channels;
	int top, left, rows, columns; /* of the picture within it */
	bool planar;		      /* it has a plane for each channel; else channels come last */
	bool wide;		      /* int16; else uint8 */
	int16_t stored[MAX_PIXEL_CHANNELS][PIXEL_LEVELS + 1];
};

/*
 * Fills the program's image, jobs and cycles. STATUS_UNSUPPORTED means that the frame is beyond the
 * target. On failure there is nothing to release.
 */
int pixels_generate(const struct pixel_source *source, const struct pixel_result *result,
		    const struct odpu_config *config, struct program *program, struct error *error);

#endif
