// SPDX-License-Identifier: MIT
/* Pictures of outputs that are maps. Only labels or integers show that a map is one of classes. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/array.h"
#include "tools/accel/drawing.h"
#include "tools/accel/terminal.h"

#define LEGEND_CLASSES 1024
#define LEGEND_LINES 12
#define MOST_DISTORTION 4

enum view {
	VIEW_LEVELS,
	VIEW_COLOURS,
	VIEW_STRONGEST,
	VIEW_CLASSES
};

static const char *const view_names[] = {
	[VIEW_LEVELS] = "its values, lighter where they are larger",
	[VIEW_COLOURS] = "red, green and blue; if they are classes, give --labels",
	[VIEW_STRONGEST] = "the largest of its channels; if they are classes, give --labels",
	[VIEW_CLASSES] = "a class map:",
};

/* An output seen as channels of height by width, whatever its layout. */
struct map {
	const accel_tensor *tensor;
	int64_t channels, height, width;
	size_t channel_step, pixel_step;
};

/* From dark violet to pale yellow, ever lighter, for `level` from 0 to 1. */
static void level_colour(double level, uint8_t *rgb)
{
	static const uint8_t stops[][3] = {
		{ 5, 0, 20 }, { 85, 20, 125 }, { 185, 55, 115 }, { 250, 140, 90 }, { 255, 250, 190 }
	};
	const int last = ARRAY_SIZE(stops) - 1;
	double position = fmin(fmax(level, 0), 1) * last;
	int stop = MIN((int)position, last - 1);

	for (int c = 0; c < 3; c++)
		rgb[c] = (uint8_t)(stops[stop][c] +
				   (position - stop) * (stops[stop + 1][c] - stops[stop][c]));
}

static bool find_map(const accel_tensor *tensor, struct map *map)
{
	const accel_shape *shape = &tensor->shape;
	const int64_t *end = shape->dims + shape->rank;

	if (shape->rank < 2 || shape->rank > 4 || !tensor->bytes)
		return false;
	/* Channels come last only if the other two look more like a height and a width. */
	if (shape->rank == 4 && llabs(end[-3] - end[-2]) < llabs(end[-2] - end[-1]) &&
	    end[-1] < end[-3])
		*map = (struct map){ tensor, end[-1], end[-3], end[-2], 1, end[-1] };
	else
		*map = (struct map){
			tensor, shape->rank > 2 ? end[-3] : 1, end[-2], end[-1], end[-2] * end[-1],
			1
		};
	return map->height > 1 && map->width > 1;
}

static int64_t map_class(const struct map *map, size_t pixel)
{
	if (map->channels == 1)
		return (int32_t)fmin(fmax(tensor_element(map->tensor, pixel), 0), INT32_MAX);
	return (int64_t)tensor_largest(map->tensor, pixel * map->pixel_step, map->channel_step,
				       map->channels);
}

/* One channel goes from dark to light, and three are red, green and blue. */
static void draw_levels(struct image *picture, const struct map *map)
{
	size_t count = map->height * map->width;
	double least = INFINITY, most = -INFINITY;

	for (size_t i = 0; i < count * map->channels; i++) {
		least = fmin(least, tensor_element(map->tensor, i));
		most = fmax(most, tensor_element(map->tensor, i));
	}
	for (size_t i = 0; i < count * map->channels; i++) {
		size_t at =
			i / map->channels * map->pixel_step + i % map->channels * map->channel_step;
		double level = (tensor_element(map->tensor, at) - least) / (most - least);

		if (map->channels == 1)
			level_colour(level, picture->pixels + i * 3);
		else
			picture->pixels[i] = (uint8_t)lrint(255 * fmin(fmax(level, 0), 1));
	}
}

/* Class 0 is taken for the background, and stays black. */
static void draw_classes(struct image *picture, const struct map *map)
{
	for (size_t pixel = 0; pixel < (size_t)(map->height * map->width); pixel++) {
		int64_t label = map_class(map, pixel);

		if (label)
			memcpy(picture->pixels + pixel * 3, class_colour(label).rgb, 3);
	}
}

static void note_legend(const struct map *map, enum view view, const struct network *network)
{
	size_t pixels = map->height * map->width, counts[LEGEND_CLASSES] = { 0 };

	for (size_t pixel = 0; pixel < pixels; pixel++) {
		int64_t label = map_class(map, pixel);

		if (label < LEGEND_CLASSES)
			counts[label]++;
	}
	for (int line = 0; line < LEGEND_LINES; line++) {
		struct colour colour = { 0 };
		struct name name;
		int best = 0;

		for (int label = 1; label < LEGEND_CLASSES; label++)
			best = counts[label] > counts[best] ? label : best;
		if (!counts[best])
			break;
		if (best)
			colour = class_colour(best);
		if (view == VIEW_CLASSES)
			name = class_name(network, best);
		else
			snprintf(name.text, sizeof(name.text), "channel %d", best);
		note("  #%02x%02x%02x %5.1f%%  %s", colour.rgb[0], colour.rgb[1], colour.rgb[2],
		     100.0 * (double)counts[best] / (double)pixels, name.text);
		counts[best] = 0;
	}
}

/* A detector's table of anchors has two long axes too, but not in the input's proportions. */
static bool fits_input(const struct outcome *outcome, const struct map *map)
{
	struct image_size size = network_image_size(outcome->network);
	double ratio = (double)map->width / (double)map->height;

	if (!outcome->image->pixels)
		return true;
	if (size.width < 1 || size.height < 1)
		size = (struct image_size){ outcome->image->width, outcome->image->height };
	ratio *= (double)size.height / size.width;
	return fmax(ratio, 1 / ratio) <= MOST_DISTORTION;
}

static enum view choose_view(const struct map *map, const struct network *network)
{
	accel_dtype dtype = map->tensor->dtype;

	if (map->channels == 1)
		return dtype == ACCEL_INT32 || dtype == ACCEL_INT64 ? VIEW_CLASSES : VIEW_LEVELS;
	if (accel_model_recipe(network->model)->label_count)
		return VIEW_CLASSES;
	return map->channels == 3 ? VIEW_COLOURS : VIEW_STRONGEST;
}

accel_status draw_map(const struct outcome *outcome, struct image *picture, accel_error *error)
{
	const accel_preprocessing *fit = accel_model_preprocessing(outcome->network->model);
	const struct image *photo = outcome->image;
	struct map map = { 0 }, candidate;
	enum view view;

	for (int i = 0; i < outcome->output_count; i++)
		if (find_map(&outcome->outputs[i], &candidate) && fits_input(outcome, &candidate) &&
		    candidate.height * candidate.width > map.height * map.width)
			map = candidate;
	if (!map.tensor)
		return fail(error, "--draw finds no answer and no map among the outputs; "
				   "for a detector, give --boxes");
	view = choose_view(&map, outcome->network);
	TRY(image_create(picture, map.width, map.height, error));
	note("drawing \"%s\" as %s",
	     accel_model_output(outcome->network->model, (int)(map.tensor - outcome->outputs))
		     ->name,
	     view_names[view]);
	if (view < VIEW_STRONGEST) {
		draw_levels(picture, &map);
	} else {
		draw_classes(picture, &map);
		note_legend(&map, view, outcome->network);
	}

	/* Otherwise the map covers more or less than the photo. */
	if (!photo->pixels || fit->resize != ACCEL_RESIZE_STRETCH)
		return ACCEL_OK;
	TRY(image_resize(picture, photo->width, photo->height, error));
	for (size_t i = 0; view >= VIEW_STRONGEST && i < (size_t)photo->width * photo->height * 3;
	     i++)
		picture->pixels[i] = (picture->pixels[i] + photo->pixels[i]) / 2;
	return ACCEL_OK;
}
