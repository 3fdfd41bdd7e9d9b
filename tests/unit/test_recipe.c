// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "tools/accel/recipe.h"

/* The tests have the library's helpers of these names. */
#undef fail
#undef TRY
#include "tests/support/test.h"

struct config {
	struct recipe recipe;
	accel_preprocessing preprocessing;
	struct image_size size;
};

static struct config parse(const char *text)
{
	struct bytes file = { (uint8_t *)text, strlen(text) };
	struct config config = { .recipe = DEFAULT_RECIPE };
	accel_error error;

	assert_ok(paddle_config_decode(&file, &config.recipe, &config.preprocessing, &config.size,
				       &error),
		  error);
	return config;
}

static void detector_dialect(void **state)
{
	struct config config =
		parse("draw_threshold: 0.25\n"
		      "Preprocess:\n"
		      "- {type: Resize, keep_ratio: false, target_size: [800, 608]}\n"
		      "- {type: NormalizeImage, is_scale: true,\n"
		      "   mean: [0.4, 0.5, 0.6], std: [0.2, 0.2, 0.1]}\n"
		      "- type: Permute\n"
		      "label_list: [text, 'no', table]\n");

	(void)state;
	assert_int_equal(config.size.width, 608);
	assert_int_equal(config.size.height, 800);
	assert_float_equal(config.preprocessing.mean[0], 102, 1e-4);
	assert_float_equal(config.preprocessing.std[2], 25.5, 1e-4);
	assert_float_equal(config.recipe.threshold, 0.25, 0);
	assert_int_equal(config.recipe.labels.count, 3);
	assert_string_equal(config.recipe.labels.items[1], "no");
	strings_release(&config.recipe.labels);
}

static void classifier_dialect(void **state)
{
	struct config config =
		parse("\xef\xbb\xbfPreProcess:\r\n"
		      "  transform_ops:\r\n"
		      "  - ResizeImage: {resize_short: 256}\r\n"
		      "  - CropImage: {size: 224}\r\n"
		      "  - NormalizeImage: {mean: 0.5, std: 0.25, scale: 1./128.}\r\n"
		      "  - ToCHWImage: null\r\n");

	(void)state;
	assert_int_equal(config.size.height, 224);
	assert_int_equal(config.preprocessing.resize, ACCEL_RESIZE_CROP);
	assert_float_equal(config.preprocessing.crop_fraction, 0.875, 0);
	assert_float_equal(config.preprocessing.mean[1], 64, 1e-4);
	assert_float_equal(config.preprocessing.std[1], 32, 1e-4);
}

static void tokens_become_latex_after_a_trip_through_the_metadata(void **state)
{
	struct config config = parse("PostProcess:\n"
				     "  name: LaTeXOCRDecode\n"
				     "  character_dict: {model: {vocab: {\n"
				     "    '[PAD]': 0, '[BOS]': 1, '[EOS]': 2, 'Ġ\\': 3, alpha: 4,\n"
				     "    Ġx: 7, Ġ^: 5, Ġ2: 6}}}\n");
	const int64_t ids[] = { 1, 3, 4, 7, 7, 5, 6, 3, 6, 3, 4, 6, 99, 2, 7 };
	accel_tensor tokens = { .dtype = ACCEL_INT64, .data = ids, .bytes = sizeof(ids) };
	char *text = recipe_to_metadata(&config.recipe);
	struct recipe stored = DEFAULT_RECIPE;

	(void)state;
	recipe_from_metadata(&stored, text);
	free(text);
	assert_int_equal(stored.task, TASK_FORMULA);
	text = formula_from_tokens(&tokens, &stored.labels);
	assert_string_equal(text, "\\alpha xx^2\\ 2\\alpha2");
	free(text);
	strings_release(&stored.labels);
	strings_release(&config.recipe.labels);
}

static void large_formula_is_cropped_to_dark_ink(void **state)
{
	struct image image;
	accel_error error;

	(void)state;
	assert_ok(image_create(&image, 2000, 1000, &error), error);
	for (int y = 300; y < 340; y++)
		memset(image_pixel(&image, 500, y), 200, 100 * 3);
	assert_ok(formula_prepare(&image, &error), error);
	assert_int_equal(image.width, 128);
	assert_int_equal(image.height, 64);
	assert_int_equal(*image_pixel(&image, 99, 39), 0);
	assert_int_equal(*image_pixel(&image, 100, 39), 255);
	free(image.pixels);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(detector_dialect),
		cmocka_unit_test(classifier_dialect),
		cmocka_unit_test(tokens_become_latex_after_a_trip_through_the_metadata),
		cmocka_unit_test(large_formula_is_cropped_to_dark_ink),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
