// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "tools/accel/command.h"
#include "tools/accel/eval.h"
#include "tools/accel/report.h"
#include "tools/accel/terminal.h"

void thin_out(struct strings *files, int *numbers, const struct options *options)
{
	int wanted = options->max_samples, kept = 0;

	if (!wanted || wanted >= files->count)
		return;
	for (int i = 0; i < files->count; i++) {
		if (i == (int64_t)kept * files->count / wanted) {
			numbers[kept] = numbers[i];
			files->items[kept++] = files->items[i];
		} else {
			free(files->items[i]);
		}
	}
	files->count = kept;
}

static void print_accuracy(const struct accuracy *accuracy)
{
	print_line("samples: %d", accuracy->samples);
	for (size_t i = 0; i < ARRAY_SIZE(accuracy->figures); i++)
		print_line("%s: %.1f%%", accuracy->figures[i].name,
			   100 * accuracy->figures[i].value);
}

static void print_accuracy_json(const struct accuracy *accuracy)
{
	cJSON *json = need(cJSON_CreateObject());

	need(cJSON_AddNumberToObject(json, "samples", accuracy->samples));
	for (size_t i = 0; i < ARRAY_SIZE(accuracy->figures); i++)
		need(cJSON_AddNumberToObject(json, accuracy->figures[i].key,
					     accuracy->figures[i].value));
	json_print(json);
}

static accel_status evaluate(struct runner *runner, const struct options *options,
			     accel_error *error)
{
	struct accuracy accuracy;

	if (!is_folder(options->data))
		return fail(error, "--data %s is not a folder", options->data);
	TRY(runner_open(runner, options, error));
	TRY(options->annotations ? eval_boxes(runner, &accuracy, error)
				 : eval_classes(runner, &accuracy, error));
	if (options->given & OPTION(JSON))
		print_accuracy_json(&accuracy);
	else
		print_accuracy(&accuracy);
	return runner_verdict(runner, error);
}

static accel_status eval(const struct options *options, accel_error *error)
{
	struct runner runner = { 0 };
	accel_status status = evaluate(&runner, options, error);

	runner_close(&runner);
	return status;
}

static accel_status check(const struct options *options, accel_error *error)
{
	if (options->given & (OPTION(BOXES) | OPTION(THRESHOLD)) && !options->annotations)
		return fail(error, "--boxes and --threshold are for a detector, which needs "
				   "--annotations");
	return ACCEL_OK;
}

const struct command eval_command = {
	.name = "eval",
	.usage = "MODEL --data FOLDER [--annotations COCO.json] [OPTION]...",
	.summary = "measure top-1 and top-5, or mAP, on labelled images",
	.description =
		"Measures a float or compiled model. A classifier gets top-1 and top-5: --data\n"
		"has a folder for each class, named as its label or else sorted in the order of\n"
		"the classes. A detector gets COCO's mAP: the categories of --annotations are\n"
		"named as its labels, or else have ids in the order of its classes. Bad files\n"
		"are left out, and the exit status is then 1.",
	.example = "accel eval yolox.accel --data val2017/ --annotations instances_val2017.json",
	.options = OPTION(DATA) | OPTION(ANNOTATIONS) | OPTION(MAX_SAMPLES) | OPTION(INPUT) |
		   OPTION(JSON) | RECIPE_OPTIONS | SHAPE_OPTIONS | PREPROCESSING_OPTIONS |
		   DEVICE_OPTIONS,
	.required_options = OPTION(DATA),
	.least_arguments = 1,
	.most_arguments = 1,
	.check = check,
	.run = eval,
};
