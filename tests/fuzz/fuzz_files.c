// SPDX-License-Identifier: MIT
/* The command's readers: images, arrays, labels, inference.yml and stored metadata. */
#include <stdlib.h>
#include <string.h>

#include "tests/fuzz/fuzz.h"
#include "tools/accel/array.h"
#include "tools/accel/labels.h"
#include "tools/accel/recipe.h"

#define MOST_PREPARED 100000 /* pixels or elements */

static void read_text(const struct bytes *file)
{
	static const int64_t ids[] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	accel_tensor tokens = { .dtype = ACCEL_INT64, .data = ids, .bytes = sizeof(ids) };
	accel_preprocessing preprocessing = { 0 };
	struct recipe recipe = DEFAULT_RECIPE;
	struct image_size size = { 0 };
	accel_error error;

	labels_decode(file, &recipe.labels, &error);
	free(formula_from_tokens(&tokens, &recipe.labels));
	strings_release(&recipe.labels);
	paddle_config_decode(file, &recipe, &preprocessing, &size, &error);
	recipe_from_metadata(&recipe, (const char *)file->data);
	strings_release(&recipe.labels);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct bytes file = { memcpy(allocate(size + 1, 1), data, size), size };
	struct arrays arrays = { 0 };
	struct image image = { 0 };
	accel_error error;

	if (starts_with(&file, NPY_MAGIC))
		npy_decode(&file, &arrays, &error);
	else if (starts_with(&file, NPZ_MAGIC))
		npz_decode(&file, &arrays, &error);
	else if (!is_image(&file))
		read_text(&file);
	else if (!image_decode(&file, size % 2 ? ALPHA_ON_WHITE : ALPHA_IGNORED, &image, &error) &&
		 image.width * image.height <= MOST_PREPARED)
		formula_prepare(&image, &error);
	for (int i = 0; i < arrays.count; i++)
		if (tensor_count(&arrays.items[i].tensor) <= MOST_PREPARED)
			free((void *)tensor_to_float32(&arrays.items[i].tensor).data);
	free(image.pixels);
	arrays_release(&arrays);
	free(file.data);
	return 0;
}
