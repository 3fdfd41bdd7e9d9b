// SPDX-License-Identifier: MIT
#include "tools/accel/image.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define JPEG_MAGIC "\xff\xd8\xff"
#define PNG_MAGIC "\x89PNG"
#define EXIF_ORIENTATION_TAG 0x112
#define EXIF_ENTRY_BYTES 12

accel_status image_create(struct image *image, int64_t width, int64_t height, accel_error *error)
{
	if (width < 1 || height < 1 || width > MAX_IMAGE_PIXELS / height)
		return fail(error, "an image of %lldx%lld is outside the limit of 1 to %d pixels",
			    (long long)width, (long long)height, MAX_IMAGE_PIXELS);
	*image = (struct image){ allocate(width * height, 3), (int)width, (int)height };
	return ACCEL_OK;
}

static void replace(struct image *image, struct image replacement)
{
	free(image->pixels);
	*image = replacement;
}

accel_status image_window(struct image *image, struct rectangle window, uint8_t fill,
			  accel_error *error)
{
	int left = MAX(window.x, 0), right = MIN(window.x + window.width, image->width);
	int top = MAX(window.y, 0), bottom = MIN(window.y + window.height, image->height);
	struct image result;

	TRY(image_create(&result, window.width, window.height, error));
	memset(result.pixels, fill, (size_t)result.width * result.height * 3);
	for (int y = top; y < bottom && left < right; y++)
		memcpy(image_pixel(&result, left - window.x, y - window.y),
		       image_pixel(image, left, y), (size_t)(right - left) * 3);
	replace(image, result);
	return ACCEL_OK;
}

/* Gives the rows a new length and transposes, so that two calls resize both ways. */
static accel_status resize_and_transpose(struct image *image, int length, accel_error *error)
{
	double step = (double)image->width / length, reach = fmax(step, 1);
	struct image result;

	TRY(image_create(&result, image->height, length, error));
	for (int y = 0; y < image->height; y++) {
		for (int x = 0; x < length; x++) {
			double centre = (x + 0.5) * step - 0.5, sums[3] = { 0 }, total = 0;
			int first = MAX((int)ceil(centre - reach), 0);
			int last = MIN((int)floor(centre + reach), image->width - 1);

			for (int source = first; source <= last; source++) {
				double weight = reach - fabs(source - centre);

				for (int c = 0; c < 3; c++)
					sums[c] += weight * image_pixel(image, source, y)[c];
				total += weight;
			}
			for (int c = 0; c < 3; c++)
				image_pixel(&result, y, x)[c] = (uint8_t)lrint(sums[c] / total);
		}
	}
	replace(image, result);
	return ACCEL_OK;
}

accel_status image_resize(struct image *image, int width, int height, accel_error *error)
{
	TRY(resize_and_transpose(image, width, error));
	return resize_and_transpose(image, height, error);
}

static uint32_t tiff_number(const uint8_t *tiff, size_t offset, int bytes)
{
	uint32_t number = 0;

	for (int i = 0; i < bytes; i++)
		number = number << 8 | tiff[offset + (tiff[0] == 'M' ? i : bytes - 1 - i)];
	return number;
}

int exif_orientation(const uint8_t *tiff, size_t size)
{
	size_t offset = size < 8 ? size : tiff_number(tiff, 4, 4);
	uint32_t count;

	if (offset >= size || size - offset < 2)
		return 1;
	count = tiff_number(tiff, offset, 2);
	for (offset += 2; count-- && size - offset >= EXIF_ENTRY_BYTES;
	     offset += EXIF_ENTRY_BYTES) {
		uint32_t value = tiff_number(tiff, offset + 8, 2);

		if (tiff_number(tiff, offset, 2) == EXIF_ORIENTATION_TAG && value >= 1 &&
		    value <= 8)
			return (int)value;
	}
	return 1;
}

static accel_status turn_upright(struct image *image, int orientation, accel_error *error)
{
	/* Which of the stored axes run backwards, for each orientation. */
	static const bool mirror_x[9] = { [2] = true, [3] = true, [7] = true, [8] = true };
	static const bool mirror_y[9] = { [3] = true, [4] = true, [6] = true, [7] = true };
	bool transpose = orientation >= 5;
	struct image result;

	TRY(image_create(&result, transpose ? image->height : image->width,
			 transpose ? image->width : image->height, error));
	for (int y = 0; y < image->height; y++) {
		for (int x = 0; x < image->width; x++) {
			int u = mirror_x[orientation] ? image->width - 1 - x : x;
			int v = mirror_y[orientation] ? image->height - 1 - y : y;

			memcpy(image_pixel(&result, transpose ? v : u, transpose ? u : v),
			       image_pixel(image, x, y), 3);
		}
	}
	replace(image, result);
	return ACCEL_OK;
}

bool is_image(const struct bytes *file)
{
	return starts_with(file, JPEG_MAGIC) || starts_with(file, PNG_MAGIC);
}

accel_status image_decode(const struct bytes *file, enum alpha alpha, struct image *image,
			  accel_error *error)
{
	int orientation = 1;
	accel_status status;

	*image = (struct image){ 0 };
	if (starts_with(file, JPEG_MAGIC))
		status = jpeg_decode(file, image, &orientation, error);
	else if (starts_with(file, PNG_MAGIC))
		status = png_decode(file, alpha, image, &orientation, error);
	else
		status = fail(error, "not a JPEG or PNG image");
	if (!status && orientation != 1)
		status = turn_upright(image, orientation, error);
	if (status)
		replace(image, (struct image){ 0 });
	return status;
}
