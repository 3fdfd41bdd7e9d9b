/* SPDX-License-Identifier: MIT */
/* Holds a device's conversion of a frame to the CPU's. A failure fails the test. */
#ifndef TESTS_SUPPORT_FRAME_CHECKS_H
#define TESTS_SUPPORT_FRAME_CHECKS_H

#include "accel.h"
#include "compiler/graph/graph.h"

/* A frame of noise, and a model that gives back what reaches the device. Zeroes are the usual. */
struct frame_case {
	uint64_t seed;
	int width, height;
	accel_pixel_format format;
	accel_yuv_encoding encoding;
	int slack;	   /* bytes before each plane, and after each row */
	bool chroma_apart; /* in a dma-buf of its own */

	int rows, columns; /* of the model's input */
	bool grey, batch_of_two, channels_last;
	bool takes_bytes, takes_halves;		   /* its input is uint8, or float16 */
	bool planar, wide, scale_for_each_channel; /* how the device has it */
	accel_preprocessing preprocessing;
	const char *settings;
};

struct frame_rig {
	const char *device;
	const char *path; /* where the model may be written */
	/* Makes a dma-buf of a sealed memfd. If it is NULL, the memfd stands in for one. */
	int (*share)(int memfd, size_t bytes);
	/* Of all cases so far: */
	int64_t values, differing;
};

/* With sides of up to so many pixels. */
struct frame_case random_frame_case(uint64_t seed, int frame_side, int input_side);

/* Letterboxed into a square, as for a detector. */
static inline struct frame_case full_hd_frame_case(accel_pixel_format format, int input_side)
{
	return (struct frame_case){ .width = 1920,
				    .height = 1080,
				    .format = format,
				    .encoding = ACCEL_YUV_BT709,
				    .rows = input_side,
				    .columns = input_side,
				    .preprocessing.resize = ACCEL_RESIZE_LETTERBOX };
}

accel_tensor run_for_output(accel_session *session);

/* The device must take it. Returns the modelled cycles. */
uint64_t check_frame(struct frame_rig *rig, const struct frame_case *frame);
/* The CPU must take it instead, for a reason with these words. */
void check_frame_is_left(struct frame_rig *rig, const struct frame_case *frame, const char *words);

#endif
