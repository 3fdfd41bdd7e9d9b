/* SPDX-License-Identifier: MIT */
/* The pictures of --draw. */
#ifndef TOOLS_ACCEL_DRAWING_H
#define TOOLS_ACCEL_DRAWING_H

#include "tools/accel/answer.h"
#include "tools/accel/batch.h"
#include "tools/draw/overlay.h"

/* Zero-initialise it. */
struct drawing {
	struct strings paths; /* one for each run */
	bool in_folder;
	struct lettering *lettering;
	bool looked_for_fonts, warned_of_character;
};

/* Chooses the pictures' names: `path` itself for one run, else names in that folder. */
accel_status drawing_plan(struct drawing *drawing, const char *path, const struct batch *batch,
			  accel_error *error);
struct overlay drawing_overlay(struct drawing *drawing, const struct image *picture);
accel_status drawing_save(struct drawing *drawing, int run, const struct image *picture,
			  accel_error *error);
/* Draws the outcome's answer, or else its largest map, and saves it. */
accel_status drawing_make(struct drawing *drawing, int run, const struct outcome *outcome,
			  accel_error *error);
void drawing_release(struct drawing *drawing);

/* The caller frees the picture, even after a failure. */
accel_status draw_map(const struct outcome *outcome, struct image *picture, accel_error *error);

#endif
