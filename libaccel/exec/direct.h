/* SPDX-License-Identifier: MIT */
/*
 * An input that the device makes from a frame in dma-bufs, so that the CPU never touches it. A run
 * that timed out may still be reading the last frame with the last program, so a new one of either
 * replaces the old only when it is submitted.
 */
#ifndef LIBACCEL_EXEC_DIRECT_H
#define LIBACCEL_EXEC_DIRECT_H

#include "libaccel/exec/engine.h"
#include "libaccel/exec/entrance.h"
#include "libaccel/exec/run.h"

/* A camera's or a decoder's buffers come round again, and mapping one for a board is not free. */
#define KEPT_IMPORTS 16

struct direct_plane {
	int dmabuf_fd;
	size_t offset;
};

/* Zero-initialise it. */
struct direct_input {
	bool active; /* the frame stands for the input, whose value then has no data */
	int input;
	struct entrance entrance; /* in the plan that is running */
	struct device_buffer *planes[MAX_PIXEL_PLANES];
	size_t offsets[MAX_PIXEL_PLANES];
	bool planes_are_new;			     /* and so not among the imports */
	struct device_buffer *imports[KEPT_IMPORTS]; /* the newest first */
	struct program program, next_program;
	struct device_buffer *uploaded;
	struct device_range result;
};

/* Takes over the program, for the frames from now on. */
void direct_set_program(struct direct_input *direct, const struct program *program);
/* A failure changes nothing. */
int direct_take(struct direct_input *direct, struct device *device, int input,
		const struct direct_plane planes[MAX_PIXEL_PLANES], struct error *error);
/* The input has been given a value in memory. */
void direct_drop(struct direct_input *direct, int input);
/* The next submission uploads the program again. */
void direct_forget_upload(struct direct_input *direct);
void direct_release(struct direct_input *direct);

/* Before a plan runs. Like the next, it accepts NULL. */
int direct_begin_run(struct direct_input *direct, const struct exec_plan *plan,
		     struct error *error);
/* Whether the step is one of those that the frame's jobs replace. The last is a ToDevice. */
bool direct_replaces(const struct direct_input *direct, const struct exec_step *step);
/* Submits those jobs without waiting. The result returns to the CPU only if `hand_back` is set. */
int direct_submit(struct direct_input *direct, const struct exec_plan *plan, bool hand_back,
		  struct run_state *run, struct error *error);

#endif
