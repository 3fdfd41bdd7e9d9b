// SPDX-License-Identifier: MIT
#include "libaccel/vision/augment.h"

#include <math.h>

#include "compiler/base/random.h"
#include "compiler/graph/infer.h"

#define LEAST_AREA 0.5
#define MOST_CONTRAST 0.25
#define MOST_BRIGHTNESS 0.5 /* in the image's own deviations, which no preprocessing changes */

/* Pixel i of the result lies at start + i * step in the input. */
struct axis_walk {
	int64_t size, stride;
	double start, step;
};

/* Two neighbours, as offsets in elements, and the second one's share. */
struct tap {
	int64_t low, high;
	double share;
};

struct light {
	double gain, offset;
};

static struct axis_walk plan_walk(const struct shape *shape, int axis, double fraction,
				  uint64_t *random)
{
	double size = (double)shape->dims[axis];
	double edge = next_uniform(random) * (1 - fraction) * size;

	return (struct axis_walk){ shape->dims[axis], shape_product(shape, axis + 1, shape->rank),
				   edge + (fraction - 1) / 2, fraction };
}

static struct tap find_tap(const struct axis_walk *walk, int64_t index)
{
	double place = walk->start + (double)index * walk->step;
	int64_t low = clamp64((int64_t)place, 0, walk->size - 1);

	return (struct tap){ low * walk->stride, min64(low + 1, walk->size - 1) * walk->stride,
			     place > 0 ? place - (double)low : 0 };
}

static double next_signed(uint64_t *random)
{
	return 2 * next_uniform(random) - 1;
}

static struct light draw_light(const struct value *input, uint64_t *random)
{
	int64_t count = shape_elements(&input->shape);
	double gain = 1 + MOST_CONTRAST * next_signed(random), mean = 0, square = 0;

	for (int64_t i = 0; i < count; i++) {
		double value = element_as_double(input->dtype, input->data, i);

		mean += value / (double)count;
		square += value * value / (double)count;
	}
	return (struct light){ gain,
			       mean * (1 - gain) + MOST_BRIGHTNESS * next_signed(random) *
							   sqrt(fmax(square - mean * mean, 0)) };
}

static double blend_row(const struct value *input, int64_t row, struct tap x)
{
	return element_as_double(input->dtype, input->data, row + x.low) * (1 - x.share) +
	       element_as_double(input->dtype, input->data, row + x.high) * x.share;
}

static double representable(enum dtype dtype, double value)
{
	double least = dtype == DTYPE_INT8 ? INT8_MIN : 0;

	return dtype_is_float(dtype) ? value : rint(fmin(fmax(value, least), least + UINT8_MAX));
}

void augment_image(const struct value *input, const struct image_layout *layout, int changes,
		   uint64_t random, void *result)
{
	const struct shape *shape = &input->shape;
	int64_t channel_stride = shape_product(shape, layout->channel_axis + 1, shape->rank);
	double area =
		changes & ACCEL_AUGMENT_CROP ? 1 - (1 - LEAST_AREA) * next_uniform(&random) : 1;
	struct axis_walk down = plan_walk(shape, layout->height_axis, sqrt(area), &random);
	struct axis_walk across = plan_walk(shape, layout->height_axis + 1, sqrt(area), &random);
	bool flipped = changes & ACCEL_AUGMENT_FLIP && next_uniform(&random) < 0.5;
	struct light light =
		changes & ACCEL_AUGMENT_LIGHT ? draw_light(input, &random) : (struct light){ 1, 0 };

	for (int64_t pixel = 0; pixel < down.size * across.size; pixel++) {
		int64_t row = pixel / across.size, column = pixel % across.size;
		struct tap x = find_tap(&across, flipped ? across.size - 1 - column : column);
		struct tap y = find_tap(&down, row);

		for (int channel = 0; channel < layout->channels; channel++) {
			int64_t plane = channel * channel_stride;
			double value = blend_row(input, plane + y.low, x) * (1 - y.share) +
				       blend_row(input, plane + y.high, x) * y.share;

			element_set(input->dtype, result, plane + pixel * across.stride,
				    representable(input->dtype, value * light.gain + light.offset));
		}
	}
}
