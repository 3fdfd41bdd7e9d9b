/* SPDX-License-Identifier: MIT */
/*
 * What leads from a picture to an answer, beyond the graph and its preprocessing. It comes from
 * Paddle's inference.yml or the command line, and is stored in a compiled model's metadata.
 */
#ifndef TOOLS_ACCEL_RECIPE_H
#define TOOLS_ACCEL_RECIPE_H

#include "tools/accel/image.h"

/* The first three are numbered as accel_box_layout, and as the choices of --boxes. */
enum task {
	TASK_YOLOX,
	TASK_YOLOV8,
	TASK_YOLOV5,
	TASK_FORMULA,
	TASK_FROM_OUTPUTS
};

struct recipe {
	enum task task;
	struct strings labels; /* classes, characters or tokens */
	float threshold;       /* the least score of a box */
};

#define DEFAULT_RECIPE ((struct recipe){ .task = TASK_FROM_OUTPUTS, .threshold = 0.5f })

/* Metadata of another kind leaves the recipe as it is. */
void recipe_from_metadata(struct recipe *recipe, const char *metadata);
/* The caller frees it. */
char *recipe_to_metadata(const struct recipe *recipe);

/* The size that images are resized to; zeroes if it follows the image. */
struct image_size {
	int width, height;
};

/* Changes what the file names. */
accel_status paddle_config_decode(const struct bytes *file, struct recipe *recipe,
				  accel_preprocessing *preprocessing, struct image_size *size,
				  accel_error *error);

/* Brings a picture of a formula within the sizes that LaTeX-OCR was trained on. */
accel_status formula_prepare(struct image *image, accel_error *error);
/* The caller frees it. */
char *formula_from_tokens(const accel_tensor *tokens, const struct strings *vocabulary);

#endif
