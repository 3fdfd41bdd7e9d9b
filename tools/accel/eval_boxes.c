// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <unistd.h>

#include "tools/accel/eval.h"
#include "tools/accel/precision.h"
#include "tools/accel/terminal.h"

/* A threshold that suits a picture would cut off the tail of the precision curve. */
#define DEFAULT_THRESHOLD 0.001F

struct survey {
	struct coco coco;
	struct strings files;
	int *images; /* by file */
	accel_recipe changes;
	struct precision precision;
	int samples, model_classes, highest_label;
	bool told_of_size;
};

static accel_status find_files(struct survey *survey, const char *folder, accel_error *error)
{
	const struct coco *coco = &survey->coco;
	const char *missing = NULL;

	survey->images = allocate(coco->image_count, sizeof(int));
	for (int i = 0; i < coco->image_count; i++) {
		char *path = join_path(folder, coco->images[i].file);

		if (access(path, F_OK) == 0) {
			survey->images[survey->files.count] = i;
			strings_take(&survey->files, path);
		} else {
			missing = missing ? missing : coco->images[i].file;
			free(path);
		}
	}
	if (!survey->files.count)
		return fail(error, "%s has none of the annotated images, such as \"%s\"", folder,
			    missing);
	if (missing)
		warning("%s lacks %d of the %d annotated images, such as \"%s\"; they are left out",
			folder, coco->image_count - survey->files.count, coco->image_count,
			missing);
	return ACCEL_OK;
}

/* If each category is named as a label of its own, gives the objects those labels' numbers. */
static bool number_by_name(struct coco *coco, const accel_recipe *recipe)
{
	int *labels = allocate(coco->categories.count, sizeof(int));
	bool *taken = allocate(recipe->label_count, sizeof(bool));
	bool named = recipe->label_count > 0;

	for (int i = 0; i < coco->categories.count && named; i++) {
		const char *name = coco->categories.items[i];

		named = *name && labels_find(recipe, name, &labels[i]) == 1 && !taken[labels[i]];
		if (named)
			taken[labels[i]] = true;
	}
	for (int i = 0; i < coco->object_count && named; i++)
		coco->objects[i].category = labels[coco->objects[i].category];
	free(labels);
	free(taken);
	return named;
}

/* Names may be spelt in other ways, but one in another place means another order. */
static void check_order(const accel_recipe *recipe, const struct strings *categories)
{
	for (int i = 0; i < categories->count; i++) {
		const char *name = categories->items[i];
		int label;

		if (*name && labels_find(recipe, name, &label) == 1 && label != i) {
			warning("\"%s\" is the model's class %d, but is taken for class %d, its "
				"place among the categories by id; name each category as one of "
				"the labels, or number them in the model's order",
				name, label, i);
			return;
		}
	}
}

static void check_size(struct survey *survey, const struct outcome *outcome,
		       const struct coco_image *truth)
{
	const struct image *image = outcome->image;

	if (survey->told_of_size || !(truth->width > 0 && truth->height > 0) ||
	    (image->width == truth->width && image->height == truth->height))
		return;
	warning("%s is %dx%d when upright, but was annotated at %gx%g, so its boxes will not match",
		outcome->file, image->width, image->height, truth->width, truth->height);
	survey->told_of_size = true;
}

static accel_status take(void *user, int index, struct outcome *outcome, accel_error *error)
{
	struct survey *survey = user;
	const struct coco_image *truth = &survey->coco.images[survey->images[index]];
	const accel_answer *answer;

	if (!outcome->image->pixels)
		return fail(error, "%s is not an image", outcome->file);
	TRY(accel_session_get_answer(outcome->network->session, &survey->changes, &answer, error));
	if (answer->kind != ACCEL_ANSWER_BOXES)
		return fail(error, "the model gives no boxes; for a YOLO detector, give --boxes");
	check_size(survey, outcome, truth);
	precision_add(&survey->precision, truth, answer->boxes, answer->count);
	survey->model_classes = answer->model_classes;
	for (int i = 0; i < answer->count; i++)
		survey->highest_label = MAX(survey->highest_label, answer->boxes[i].label);
	survey->samples++;
	return ACCEL_OK;
}

static void check_classes(const struct survey *survey, const accel_recipe *recipe)
{
	int classes = survey->model_classes ? survey->model_classes : recipe->label_count;
	int categories = survey->coco.categories.count;

	if (classes && classes != categories)
		warning("the model has %d classes, but the annotations have %d categories; "
			"class i is taken for the i-th category by id",
			classes, categories);
	else if (survey->highest_label >= categories)
		warning("the model finds class %d, but the annotations have %d categories; "
			"class i is taken for the i-th category by id",
			survey->highest_label, categories);
}

static accel_status measure(struct runner *runner, struct survey *survey, double *map,
			    double *map50, accel_error *error)
{
	const accel_recipe *recipe = accel_model_recipe(runner->network.model);
	const struct options *options = runner->options;
	bool by_name;

	survey->changes = (accel_recipe){ .size = sizeof(accel_recipe),
					  .settings = "{\"masks\": false}",
					  .threshold = DEFAULT_THRESHOLD,
					  .has_threshold = !(options->given & OPTION(THRESHOLD)) };
	TRY(coco_read(options->annotations, &survey->coco, error));
	TRY(find_files(survey, options->data, error));
	thin_out(&survey->files, survey->images, options);
	by_name = number_by_name(&survey->coco, recipe);
	if (!by_name)
		check_order(recipe, &survey->coco.categories);
	survey->precision =
		precision_start(by_name ? recipe->label_count : survey->coco.categories.count);
	TRY(runner_run(runner, &survey->files, &(struct listener){ .take = take, .user = survey },
		       error));
	if (!survey->samples)
		return runner_verdict(runner, error);
	if (!by_name)
		check_classes(survey, recipe);
	if (survey->precision.met_id_zero)
		warning("a match with an annotation whose id is 0 counts as a miss, as it does in "
			"pycocotools; number the annotations from 1");
	if (!precision_finish(&survey->precision, map, map50))
		return fail(error, "%s has no objects in these images", options->annotations);
	return ACCEL_OK;
}

accel_status eval_boxes(struct runner *runner, struct accuracy *accuracy, accel_error *error)
{
	struct survey survey = { 0 };
	double map = 0, map50 = 0;
	accel_status status = measure(runner, &survey, &map, &map50, error);

	*accuracy =
		(struct accuracy){ survey.samples,
				   { { "map", "mAP", map }, { "map50", "mAP at 0.5", map50 } } };
	precision_release(&survey.precision);
	coco_release(&survey.coco);
	strings_release(&survey.files);
	free(survey.images);
	return status;
}
