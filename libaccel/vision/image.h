/* SPDX-License-Identifier: MIT */
/* From an image to a model's input. */
#ifndef LIBACCEL_VISION_IMAGE_H
#define LIBACCEL_VISION_IMAGE_H

#include "accel.h"
#include "compiler/file/file.h"
#include "libaccel/exec/entrance.h"
#include "libaccel/vision/settings.h"

#define MAX_IMAGE_SIDE 32768

/* Which axis of an input is which. The width follows the height, and a batch comes first. */
struct image_layout {
	int channel_axis, height_axis;
	int channels;
};

/* Along one axis: the input from `first`, for `count` pixels, shows the image from `start` on. */
struct axis_fit {
	int image_size, input_size;
	int first, count;
	double start, step; /* in the image's pixels */
};

struct image_fit {
	struct axis_fit x, y;
	enum filter_kind filter;
	float pad[3]; /* what the input holds around the image */
};

/* From a position in the input to the nearest one within the image. */
float axis_clip_to_image(const struct axis_fit *fit, double position);

/* A completed image, and how it goes into one of the model's inputs. */
struct image_input {
	accel_image image;
	int index;
	struct shape shape;
	struct image_layout layout;
	struct image_fit fit;
};

/* False if such an input takes no images. */
bool image_layout_find(enum dtype dtype, const struct shape *shape, struct image_layout *layout);
/* Also completes the shape, if it leaves sizes open. */
int image_fit_find(const accel_image *image, const struct preprocessing *preprocessing,
		   const struct vision_settings *settings, const struct image_layout *layout,
		   struct shape *shape, struct image_fit *fit, struct error *error);

/* The least power of two whose multiples the model takes as open sizes; 1 if that stays unclear. */
int image_probe_multiple(const struct model_file *file, uint32_t *multiple, struct error *error);

struct preprocessing preprocessing_from_api(const accel_preprocessing *api);
accel_preprocessing preprocessing_to_api(const struct preprocessing *preprocessing);
/* Checks it, and spells out its defaults. */
int preprocessing_complete(struct preprocessing *preprocessing, struct error *error);

static inline float image_normalise(const struct preprocessing *preprocessing, int channel,
				    int level)
{
	return ((float)level - preprocessing->mean[channel]) / preprocessing->std[channel];
}

/* Says which bytes of a pixel are red, green and blue, and returns its size; 0 for YUV. */
int image_packed_lanes(accel_pixel_format format, int32_t lanes[3]);

/* Checks it, spells out its strides and offset, and gives the bytes that it spans. */
int image_complete(accel_image *image, size_t *bytes, struct error *error);
/* What the second plane of a completed NV12 image spans. */
size_t image_chroma_bytes(const accel_image *image);
/* Takes a completed image that lies in memory. `scratch` is grown as needed. */
int image_convert(const accel_image *image, const struct preprocessing *preprocessing,
		  const struct image_layout *layout, const struct image_fit *fit,
		  const struct value *input, struct blob **scratch, struct error *error);
/* Likewise, but to packed pixels of RGB, or of grey if there is one channel. */
int image_resize(const accel_image *image, int width, int height, int channels, uint8_t *pixels,
		 struct blob **scratch, struct error *error);

/* What image_convert() does, for the device to do. The source's filters lie in `scratch`. */
int image_describe(const struct image_input *input, const struct preprocessing *preprocessing,
		   struct pixel_source *source, struct blob **scratch, struct error *error);
void image_level_values(const struct image_input *input, const struct preprocessing *preprocessing,
			enum dtype dtype, struct level_values *values);

/* Zero-initialise it, and unref both. */
struct straighten_scratch {
	struct blob *whole, *piece;
};

/* Replaces a completed image that lies in memory by the piece within its corners. */
int image_straighten(accel_image *image, struct straighten_scratch *scratch,
		     struct blob **resampling, struct error *error);

#endif
