/* SPDX-License-Identifier: MIT */
/* What the outputs of a run mean, in words and as a picture. */
#ifndef TOOLS_ACCEL_ANSWER_H
#define TOOLS_ACCEL_ANSWER_H

#include "tools/accel/image.h"
#include "tools/accel/labels.h"
#include "tools/accel/network.h"

struct answer {
	const struct network *network;
	const struct options *options;
	const struct image *image; /* no pixels if the input was an array */
	const accel_tensor *outputs;
	int output_count;
	/* In the image's pixels. NULL if the outputs are not boxes; the owner frees them. */
	accel_box *boxes;
	int box_count;
};

struct name {
	char text[MAX_LABEL_BYTES + 1];
};

/* Its label, or else "class N". */
struct name class_name(const struct strings *labels, int index);
accel_status answer_find_boxes(struct answer *answer, accel_error *error);
accel_status answer_print(const struct answer *answer, accel_error *error);
accel_status answer_draw(const struct answer *answer, const char *path, accel_error *error);

#endif
