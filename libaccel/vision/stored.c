// SPDX-License-Identifier: MIT
#include "libaccel/vision/stored.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/vision/image.h"

static const char *const resize_names[] = { "stretch", "crop", "letterbox", NULL };
static const char *const anchor_names[] = { "centre", "top-left", NULL };

int preprocessing_store(const struct preprocessing *preprocessing, const struct shape *shape,
			const char **text, struct arena *arena, struct error *error)
{
	const uint8_t *fill = preprocessing->fill;
	/* Other programs read it, and do not know that 0 stands for 1. */
	float crop_fraction = preprocessing->crop_fraction > 0 ? preprocessing->crop_fraction : 1;
	cJSON *json = cJSON_CreateObject();
	double dims[MAX_RANK];
	char *printed = NULL;

	for (int axis = 0; axis < shape->rank; axis++)
		dims[axis] = (double)shape->dims[axis];
	if (json &&
	    cJSON_AddItemToObjectCS(json, "shape", cJSON_CreateDoubleArray(dims, shape->rank)) &&
	    cJSON_AddItemToObjectCS(json, "mean", cJSON_CreateFloatArray(preprocessing->mean, 3)) &&
	    cJSON_AddItemToObjectCS(json, "std", cJSON_CreateFloatArray(preprocessing->std, 3)) &&
	    cJSON_AddBoolToObject(json, "bgr", preprocessing->bgr) &&
	    cJSON_AddStringToObject(json, "resize", resize_names[preprocessing->resize]) &&
	    cJSON_AddNumberToObject(json, "crop_fraction", crop_fraction) &&
	    cJSON_AddStringToObject(json, "anchor", anchor_names[preprocessing->anchor]) &&
	    cJSON_AddItemToObjectCS(json, "fill",
				    cJSON_CreateIntArray((int[]){ fill[0], fill[1], fill[2] }, 3)))
		printed = cJSON_PrintUnformatted(json);
	*text = printed ? arena_printf(arena, "%s", printed) : NULL;
	cJSON_free(printed);
	cJSON_Delete(json);
	return *text ? 0 : fail_no_memory(error);
}

static bool read_numbers(const cJSON *json, const char *key, int count, float *values)
{
	const cJSON *list = cJSON_GetObjectItemCaseSensitive(json, key);
	bool valid = cJSON_GetArraySize(list) == count;

	for (int i = 0; valid && i < count; i++) {
		values[i] = (float)cJSON_GetNumberValue(cJSON_GetArrayItem(list, i));
		valid = isfinite(values[i]);
	}
	return valid;
}

static bool read_choice(const cJSON *json, const char *key, const char *const *names,
			uint8_t *choice)
{
	const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, key));

	for (*choice = 0; name && names[*choice]; ++*choice)
		if (strcmp(name, names[*choice]) == 0)
			return true;
	return false;
}

static bool read_preprocessing(const cJSON *json, struct preprocessing *preprocessing)
{
	float fill[3];

	preprocessing->bgr = cJSON_IsTrue(cJSON_GetObjectItemCaseSensitive(json, "bgr"));
	preprocessing->crop_fraction = (float)cJSON_GetNumberValue(
		cJSON_GetObjectItemCaseSensitive(json, "crop_fraction"));
	if (!read_numbers(json, "fill", 3, fill))
		return false;
	for (int i = 0; i < 3; i++)
		preprocessing->fill[i] = (uint8_t)fminf(fmaxf(fill[i], 0), UINT8_MAX);
	return read_numbers(json, "mean", 3, preprocessing->mean) &&
	       read_numbers(json, "std", 3, preprocessing->std) &&
	       read_choice(json, "resize", resize_names, &preprocessing->resize) &&
	       read_choice(json, "anchor", anchor_names, &preprocessing->anchor);
}

static void read_shape(const cJSON *json, struct shape *shape)
{
	float dims[MAX_RANK];

	if (!read_numbers(json, "shape", shape->rank, dims))
		return;
	for (int axis = 0; axis < shape->rank; axis++)
		if (shape->dims[axis] == UNKNOWN && dims[axis] >= 1 && dims[axis] <= MAX_IMAGE_SIDE)
			shape->dims[axis] = (int64_t)dims[axis];
}

int preprocessing_restore(struct model_file *file, const char *text, struct error *error)
{
	cJSON *json;
	bool valid;

	errno = 0;
	json = cJSON_Parse(text);
	if (!json && errno == ENOMEM)
		return fail_no_memory(error);
	valid = read_preprocessing(json, &file->preprocessing);
	if (file->graph->inputs.count == 1) {
		read_shape(json, file->usual_shapes);
		*file->example_shapes = *file->usual_shapes;
	}
	cJSON_Delete(json);
	if (!valid)
		return fail(error, STATUS_INVALID_MODEL,
			    "the preprocessing in the file's metadata is damaged");
	return 0;
}
