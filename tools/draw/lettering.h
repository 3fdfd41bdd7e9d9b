/* SPDX-License-Identifier: MIT */
/* Text on a canvas, in the system's fonts. */
#ifndef TOOLS_DRAW_LETTERING_H
#define TOOLS_DRAW_LETTERING_H

#include "tools/draw/canvas.h"

struct lettering;

struct caption {
	const char *text; /* UTF-8 */
	int height;	  /* of the line, in pixels */
};

/* NULL if the system has no font. */
struct lettering *lettering_open(void);
/* Accepts NULL. */
void lettering_close(struct lettering *lettering);
int lettering_width(struct lettering *lettering, struct caption caption);
void lettering_paint(struct lettering *lettering, struct caption caption,
		     const struct canvas *canvas, int left, int top, struct ink ink);
/* The last character that no font had, or 0. Accepts NULL. */
unsigned int lettering_lacking(const struct lettering *lettering);

#endif
