/* SPDX-License-Identifier: MIT */
/* Random changes to an image that is already a model's input. */
#ifndef LIBACCEL_VISION_AUGMENT_H
#define LIBACCEL_VISION_AUGMENT_H

#include "libaccel/vision/image.h"

/* `changes` is a sum of ACCEL_AUGMENT_ flags. The result has the input's type and shape. */
void augment_image(const struct value *input, const struct image_layout *layout, int changes,
		   uint64_t random, void *result);

#endif
