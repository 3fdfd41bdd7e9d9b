// SPDX-License-Identifier: MIT
#include <math.h>
#include <string.h>

#include "libaccel/vision/augment.h"
#include "tests/support/test.h"

#define HEIGHT 6
#define WIDTH 9
#define COUNT (3 * HEIGHT * WIDTH)
#define SEEDS 32

/* A plane, which blending leaves a plane. */
static float level(int channel, int row, int column)
{
	return (float)(100 * channel + 10 * row + column);
}

static int place(bool planar, int channel, int row, int column)
{
	return planar ? (channel * HEIGHT + row) * WIDTH + column
		      : (row * WIDTH + column) * 3 + channel;
}

static void augment(bool planar, int changes, uint64_t seed, float *result)
{
	float pixels[COUNT];
	struct value input = { DTYPE_FLOAT32,
			       planar ? (struct shape){ 4, { 1, 3, HEIGHT, WIDTH } }
				      : (struct shape){ 4, { 1, HEIGHT, WIDTH, 3 } },
			       pixels };
	struct image_layout layout;

	for (int i = 0; i < COUNT; i++)
		pixels[place(planar, i % 3, i / 3 / WIDTH, i / 3 % WIDTH)] =
			level(i % 3, i / 3 / WIDTH, i / 3 % WIDTH);
	assert_true(image_layout_find(input.dtype, &input.shape, &layout));
	augment_image(&input, &layout, changes, seed, result);
}

static void some_images_are_mirrored_and_the_rest_stay(void **state)
{
	int mirrored = 0;

	(void)state;
	for (int seed = 0; seed < SEEDS; seed++) {
		float result[COUNT];

		augment(seed % 2, ACCEL_AUGMENT_FLIP, seed, result);
		mirrored += result[0] != 0;
		for (int i = 0; i < COUNT; i++) {
			int row = i / 3 / WIDTH, column = i / 3 % WIDTH;

			assert_true(
				result[place(seed % 2, i % 3, row, column)] ==
				level(i % 3, row, result[0] != 0 ? WIDTH - 1 - column : column));
		}
	}
	assert_true(mirrored > SEEDS / 4 && mirrored < SEEDS * 3 / 4);
}

static void a_crop_keeps_the_proportions_and_half_the_area(void **state)
{
	(void)state;
	for (int seed = 0; seed < SEEDS; seed++) {
		bool planar = seed % 2;
		float result[COUNT], middle, across;

		augment(planar, ACCEL_AUGMENT_CROP, seed, result);
		middle = result[place(planar, 1, 2, 4)];
		across = result[place(planar, 1, 2, 5)] - middle;
		assert_true(across * across > 0.499F && across < 1);
		assert_true(fabsf(result[place(planar, 1, 3, 4)] - middle - 10 * across) < 1e-3F);
		assert_true(fabsf(result[place(planar, 2, 2, 4)] - middle - 100) < 1e-3F);
	}
}

static void light_saturates_bytes(void **state)
{
	uint8_t pixels[] = { 0, 0, 255, 255 }, result[4];
	struct value input = { DTYPE_UINT8, { 4, { 1, 1, 2, 2 } }, pixels };
	struct image_layout layout;

	(void)state;
	assert_true(image_layout_find(input.dtype, &input.shape, &layout));
	for (int seed = 0; seed < SEEDS; seed++) {
		augment_image(&input, &layout, ACCEL_AUGMENT_LIGHT, seed, result);
		assert_true(result[0] < 100 && result[3] > 155);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(some_images_are_mirrored_and_the_rest_stay),
		cmocka_unit_test(a_crop_keeps_the_proportions_and_half_the_area),
		cmocka_unit_test(light_saturates_bytes),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
