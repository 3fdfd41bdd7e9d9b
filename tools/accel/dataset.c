// SPDX-License-Identifier: MIT
#include "tools/accel/dataset.h"

#include <stdlib.h>
#include <string.h>

#include "tools/accel/folder.h"
#include "tools/accel/terminal.h"

static bool has_folders(const char *path)
{
	struct strings entries = { 0 };
	accel_error ignored;
	bool found = false;

	folder_entries(path, &entries, &ignored);
	for (int i = 0; i < entries.count; i++)
		found |= is_folder(entries.items[i]);
	strings_release(&entries);
	return found;
}

/* NULL unless it is there, and holds folders. */
static char *find_split(const char *root, const char *name)
{
	char *path = join_path(root, name);

	if (has_folders(path))
		return path;
	free(path);
	return NULL;
}

/* Data sets come as train/ and val/, which must not be taken for two classes. */
static void find_splits(struct dataset *dataset, const struct options *options)
{
	static const char *const names[] = { "val", "valid", "validation" };

	if (options->validate)
		dataset->validation_folder = need(strdup(options->validate));
	dataset->training_folder = find_split(options->data, "train");
	if (!dataset->training_folder) {
		dataset->training_folder = need(strdup(options->data));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(names) && !dataset->validation_folder; i++)
		dataset->validation_folder = find_split(options->data, names[i]);
}

static accel_status load(struct labelled_files *files, const char *path, accel_error *error)
{
	const struct arrays *arrays = &files->current.arrays;

	source_release(&files->current);
	TRY(source_read(&files->current, files->network, path, ANY_INPUT, error));
	for (int i = 0; i < arrays->count; i++)
		if (files->current.array_inputs[i] != ANY_INPUT &&
		    !tensor_is_finite(&arrays->items[i].tensor))
			return fail(error, "%s: it holds NaN or Inf", path);
	return ACCEL_OK;
}

static accel_status fetch(void *user, int index, accel_session *session, accel_error *error)
{
	struct labelled_files *files = user;
	accel_image image;

	TRY(load(files, files->set.files.items[index], error));
	if (!files->current.image.pixels)
		return source_bind(&files->current, files->network, session, 0, 1, error);
	/* The library may have filled sizes that our model leaves open. */
	image = image_view(&files->current.image);
	return accel_session_set_image(session, NULL, &image, error);
}

static void show_progress(void *user, const char *stage, int done, int total)
{
	(void)user;
	progress_show(stage, done, total);
}

/* Now, since one that fails later would end the training. */
static void drop_bad_files(struct labelled_files *files)
{
	struct strings *paths = &files->set.files;
	int kept = 0;

	for (int i = 0; i < paths->count; i++) {
		accel_error cause;

		progress_show("reading the files", i, paths->count);
		if (load(files, paths->items[i], &cause)) {
			warning("%s; it is left out", cause.message);
			free(paths->items[i]);
		} else {
			files->set.classes[kept] = files->set.classes[i];
			paths->items[kept++] = paths->items[i];
		}
	}
	paths->count = kept;
}

static accel_status find_files(struct labelled_files *files, const char *folder,
			       const accel_recipe *recipe, const struct network *network,
			       accel_error *error)
{
	files->network = network;
	TRY(class_folders_read(&files->set, folder, recipe, error));
	drop_bad_files(files);
	files->library = (accel_samples){ .size = sizeof(files->library),
					  .fetch = fetch,
					  .progress = show_progress,
					  .user = files,
					  .count = files->set.files.count };
	return files->library.count ? ACCEL_OK : fail(error, "no file in %s can be read", folder);
}

static accel_status name_classes(struct dataset *dataset, const accel_recipe *given,
				 accel_error *error)
{
	const struct class_folders *set = &dataset->training.set;

	if (set->by_order && given->label_count && given->label_count != set->folders.count)
		return fail(error, "there are %d labels, but %s has %d folders", given->label_count,
			    dataset->training_folder, set->folders.count);
	for (int i = 0; i < given->label_count; i++)
		strings_take(&dataset->labels, strdup(given->labels[i]));
	for (int i = 0; !given->label_count && i < set->folders.count; i++)
		strings_take(&dataset->labels, strdup(basename(set->folders.items[i])));
	return ACCEL_OK;
}

/* Its folders are named as the training's are, but some may be absent. */
static accel_status find_validation(struct dataset *dataset, const struct network *network,
				    accel_error *error)
{
	const struct class_folders *trained = &dataset->training.set;
	const char **names = allocate(dataset->labels.count, sizeof(*names));
	accel_recipe recipe = { .labels = names, .label_count = dataset->labels.count };
	accel_status status;

	for (int i = 0; i < recipe.label_count; i++)
		names[i] = trained->by_order ? basename(trained->folders.items[i])
					     : dataset->labels.items[i];
	status = find_files(&dataset->validation, dataset->validation_folder, &recipe, network,
			    error);
	free(names);
	if (!status && dataset->validation.set.by_order)
		return fail(error, "no folder in %s is named as one in %s",
			    dataset->validation_folder, dataset->training_folder);
	return status;
}

accel_status dataset_find(struct dataset *dataset, const struct network *network,
			  const struct options *options, accel_error *error)
{
	/* The labels that a model has stored are those of its own last layer. */
	const accel_recipe *given = options->given & (OPTION(LABELS) | OPTION(KEEP_LAST_LAYER))
					    ? accel_model_recipe(network->model)
					    : &(accel_recipe){ 0 };

	find_splits(dataset, options);
	TRY(find_files(&dataset->training, dataset->training_folder, given, network, error));
	TRY(name_classes(dataset, given, error));
	return dataset->validation_folder ? find_validation(dataset, network, error) : ACCEL_OK;
}

static void release_files(struct labelled_files *files)
{
	source_release(&files->current);
	class_folders_release(&files->set);
}

void dataset_release(struct dataset *dataset)
{
	release_files(&dataset->training);
	release_files(&dataset->validation);
	strings_release(&dataset->labels);
	free(dataset->training_folder);
	free(dataset->validation_folder);
}
