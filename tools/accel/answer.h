/* SPDX-License-Identifier: MIT */
/* What the outputs of a run mean, in words and as a picture. */
#ifndef TOOLS_ACCEL_ANSWER_H
#define TOOLS_ACCEL_ANSWER_H

#include "tools/accel/image.h"
#include "tools/accel/network.h"

struct answer {
	const struct network *network;
	const struct options *options;
	const struct image *image; /* no pixels if the input was an array */
	const accel_tensor *outputs;
	int output_count;
};

struct box {
	float left, top, right, bottom, score;
	int label;
};

/* False if the outputs are not boxes. Otherwise the caller frees them. */
bool answer_boxes(const struct answer *answer, struct box **boxes, int *count);
accel_status answer_print(const struct answer *answer, accel_error *error);
accel_status answer_draw(const struct answer *answer, const char *path, accel_error *error);

#endif
