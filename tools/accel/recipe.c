// SPDX-License-Identifier: MIT
#include "tools/accel/recipe.h"

#include <math.h>
#include <string.h>

#include "tools/accel/report.h"

static const char *const task_names[] = {
	[TASK_YOLOX] = "yolox",
	[TASK_YOLOV8] = "yolov8",
	[TASK_YOLOV5] = "yolov5",
	[TASK_FORMULA] = "formula",
};

void recipe_from_metadata(struct recipe *recipe, const char *metadata)
{
	cJSON *json = cJSON_Parse(metadata);

	for (size_t task = 0; task < ARRAY_SIZE(task_names); task++)
		if (strcmp(json_string(json, "task"), task_names[task]) == 0)
			recipe->task = (enum task)task;
	if (isfinite(json_number(json, "threshold")))
		recipe->threshold = (float)json_number(json, "threshold");
	for_each_item(label, json_get(json, "labels"))
		strings_take(&recipe->labels,
			     strdup(cJSON_IsString(label) ? label->valuestring : ""));
	cJSON_Delete(json);
}

char *recipe_to_metadata(const struct recipe *recipe)
{
	cJSON *json = need(cJSON_CreateObject());
	cJSON *labels = need(cJSON_AddArrayToObject(json, "labels"));
	char *text;

	for (int i = 0; i < recipe->labels.count; i++)
		cJSON_AddItemToArray(labels, need(cJSON_CreateString(recipe->labels.items[i])));
	if (recipe->task != TASK_FROM_OUTPUTS)
		need(cJSON_AddStringToObject(json, "task", task_names[recipe->task]));
	need(cJSON_AddNumberToObject(json, "threshold", recipe->threshold));
	text = need(cJSON_PrintUnformatted(json));
	cJSON_Delete(json);
	return text;
}
