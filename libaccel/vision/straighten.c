// SPDX-License-Identifier: MIT
/* Cuts a line of text out of a page, with the cubic filter that PaddleOCR has for that. */
#include <math.h>

#include "compiler/base/util.h"
#include "libaccel/exec/task.h"
#include "libaccel/vision/image.h"
#include "libaccel/vision/outline.h"

#define TAPS 4
#define UPRIGHT_RATIO 1.5

struct piece {
	struct vertex corners[4];
	int width, height;
};

struct page {
	accel_image image;
	int32_t lanes[3];
	int pixel_bytes;
};

static double distance(struct vertex a, struct vertex b)
{
	return hypot(a.x - b.x, a.y - b.y);
}

static int too_far(struct error *error)
{
	return invalid_argument(error,
				"the image's corners must lie within %d pixels of its origin, and "
				"of each other",
				MAX_IMAGE_SIDE);
}

/* The smallest rectangle around the corners, starting from the first of them. */
static int find_piece(const accel_point *corners, struct piece *piece, struct error *error)
{
	struct vertex given[4], hull[8], start = { corners->x, corners->y };
	const struct vertex *around;
	struct rectangle rectangle;
	double width, height;
	int first = 0;
	bool turned;

	for (int i = 0; i < 4; i++) {
		given[i] = (struct vertex){ corners[i].x, corners[i].y };
		if (!(fabs(given[i].x) <= MAX_IMAGE_SIDE && fabs(given[i].y) <= MAX_IMAGE_SIDE))
			return too_far(error);
	}
	rectangle = rectangle_around(given, 4, hull);
	around = rectangle.corners;
	for (int i = 1; i < 4; i++)
		if (distance(around[i], start) < distance(around[first], start))
			first = i;
	width = floor(distance(around[first], around[(first + 1) % 4]));
	height = floor(distance(around[first], around[(first + 3) % 4]));
	if (fmax(width, height) > MAX_IMAGE_SIDE)
		return too_far(error);
	turned = height >= UPRIGHT_RATIO * width;
	for (int i = 0; i < 4; i++)
		piece->corners[i] = around[(first + turned + i) % 4];
	piece->width = (int)fmax(turned ? height : width, 1);
	piece->height = (int)fmax(turned ? width : height, 1);
	return 0;
}

static void find_taps(double position, int size, size_t step, size_t offsets[TAPS],
		      float weights[TAPS])
{
	int64_t first = (int64_t)floor(position) - 1;

	for (int i = 0; i < TAPS; i++) {
		offsets[i] = clamp64(first + i, 0, size - 1) * step;
		weights[i] =
			(float)filter_weight(FILTER_OPENCV_CUBIC, (double)(first + i) - position);
	}
}

static void sample(const struct page *page, double x, double y, uint8_t *rgb)
{
	float across[TAPS], down[TAPS];
	size_t columns[TAPS], rows[TAPS];

	find_taps(x, page->image.width, page->pixel_bytes, columns, across);
	find_taps(y, page->image.height, page->image.stride, rows, down);
	for (int c = 0; c < 3; c++) {
		const uint8_t *plane = (const uint8_t *)page->image.data + page->lanes[c];
		float sum = 0.5F;

		for (int i = 0; i < TAPS; i++)
			for (int j = 0; j < TAPS; j++)
				sum += down[i] * across[j] * (float)plane[rows[i] + columns[j]];
		rgb[c] = (uint8_t)clamp64((int64_t)sum, 0, UINT8_MAX);
	}
}

static struct vertex between(struct vertex from, struct vertex to, int step, int steps)
{
	double part = (double)step / steps;

	return (struct vertex){ from.x + (to.x - from.x) * part, from.y + (to.y - from.y) * part };
}

static accel_image packed_rgb(const struct blob *pixels, int width, int height)
{
	return (accel_image){ .size = sizeof(accel_image),
			      .data = pixels->data,
			      .stride = (size_t)width * 3,
			      .width = width,
			      .height = height };
}

/* YUV is converted first. */
static int open_page(const accel_image *image, struct page *page, struct blob **whole,
		     struct blob **resampling, struct error *error)
{
	page->image = *image;
	page->pixel_bytes = image_packed_lanes(image->format, page->lanes);
	if (page->pixel_bytes)
		return 0;
	TRY(blob_reserve(whole, (int64_t)image->width * image->height * 3, 0, error));
	*page = (struct page){ packed_rgb(*whole, image->width, image->height), { 0, 1, 2 }, 3 };
	return image_resize(image, image->width, image->height, 3, (*whole)->data, resampling,
			    error);
}

int image_straighten(accel_image *image, struct straighten_scratch *scratch,
		     struct blob **resampling, struct error *error)
{
	struct piece piece;
	struct page page;
	uint8_t *rgb;

	TRY(find_piece(image->corners, &piece, error));
	TRY(open_page(image, &page, &scratch->whole, resampling, error));
	TRY(blob_reserve(&scratch->piece, (int64_t)piece.width * piece.height * 3, 0, error));
	rgb = scratch->piece->data;
	for (int y = 0; y < piece.height; y++) {
		struct vertex start = between(piece.corners[0], piece.corners[3], y, piece.height);
		struct vertex end = between(piece.corners[1], piece.corners[2], y, piece.height);

		for (int x = 0; x < piece.width; x++, rgb += 3) {
			struct vertex point = between(start, end, x, piece.width);

			sample(&page, point.x, point.y, rgb);
		}
	}
	*image = packed_rgb(scratch->piece, piece.width, piece.height);
	return 0;
}
