// SPDX-License-Identifier: MIT
#include "tools/accel/class_folders.h"

#include <stdlib.h>
#include <string.h>

#include "tools/accel/folder.h"
#include "tools/accel/labels.h"
#include "tools/accel/source.h"
#include "tools/accel/terminal.h"

static accel_status find_folders(struct class_folders *set, const char *root, accel_error *error)
{
	struct strings entries = { 0 };
	int loose = 0;

	TRY(folder_entries(root, &entries, error));
	for (int i = 0; i < entries.count; i++) {
		if (is_folder(entries.items[i]))
			strings_take(&set->folders, strdup(entries.items[i]));
		else
			loose += has_source_suffix(entries.items[i]);
	}
	strings_release(&entries);
	if (!set->folders.count)
		return fail(error,
			    "%s has no folders; a classifier needs one for each class, and eval "
			    "of a detector needs --annotations",
			    root);
	if (loose)
		warning("files that lie in %s itself have no class, and are left out: %d", root,
			loose);
	return ACCEL_OK;
}

/* Sorted as text, 10 comes before 2. */
static void check_numbered_folders(const struct strings *folders)
{
	int misplaced = -1;

	for (int i = 0; i < folders->count; i++) {
		char *end;
		long number = strtol(basename(folders->items[i]), &end, 10);

		if (*end)
			return;
		if (number != i && misplaced < 0)
			misplaced = i;
	}
	if (misplaced >= 0)
		warning("by the sorted order, %s is class %d; if the folders' names are the "
			"classes' numbers, list those numbers in a file for --labels",
			folders->items[misplaced], misplaced);
}

static accel_status number_folders(struct class_folders *set, const accel_recipe *recipe,
				   int *numbers, accel_error *error)
{
	const char *named = NULL, *unnamed = NULL;

	for (int i = 0; i < set->folders.count; i++) {
		const char *name = basename(set->folders.items[i]);
		int matches;

		numbers[i] = i;
		matches = labels_find(recipe, name, &numbers[i]);
		if (matches > 1)
			return fail(error,
				    "%d labels fit the folder \"%s\"; give --labels that differ",
				    matches, name);
		if (matches)
			named = name;
		else
			unnamed = name;
	}
	if (named && unnamed)
		return fail(error,
			    "the folder \"%s\" is among the labels, but \"%s\" is not; rename it, "
			    "or give the folders' names as --labels",
			    named, unnamed);
	set->by_order = !named;
	if (set->by_order && recipe->label_count)
		note("no folder is named as a label, so the classes are in the folders' sorted "
		     "order");
	if (set->by_order)
		check_numbered_folders(&set->folders);
	return ACCEL_OK;
}

static accel_status find_files(struct class_folders *set, const int *numbers,
			       struct strings *strays, accel_error *error)
{
	for (int i = 0; i < set->folders.count; i++) {
		int file = set->files.count;

		TRY(folder_search(set->folders.items[i], MISNAMED_LISTED, &set->files, strays,
				  error));
		set->classes = need(reallocarray(set->classes, set->files.count + 1, sizeof(int)));
		while (file < set->files.count)
			set->classes[file++] = numbers[i];
	}
	note_strays(strays);
	return ACCEL_OK;
}

accel_status class_folders_read(struct class_folders *set, const char *root,
				const accel_recipe *recipe, accel_error *error)
{
	struct strings strays = { 0 };
	accel_status status;
	int *numbers;

	TRY(find_folders(set, root, error));
	numbers = allocate(set->folders.count, sizeof(int));
	status = number_folders(set, recipe, numbers, error);
	if (!status)
		status = find_files(set, numbers, &strays, error);
	if (!status && !set->files.count)
		status = fail(error, "the folders in %s have no images, .npy or .npz files", root);
	strings_release(&strays);
	free(numbers);
	return status;
}

void class_folders_release(struct class_folders *set)
{
	strings_release(&set->folders);
	strings_release(&set->files);
	free(set->classes);
}
