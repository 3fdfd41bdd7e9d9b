// SPDX-License-Identifier: MIT
#include "tools/accel/drawing.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/accel/terminal.h"

static bool is_same_file(const char *first, const char *second)
{
	struct stat a, b;

	return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
	       a.st_ino == b.st_ino;
}

static accel_status plan_folder(struct drawing *drawing, const char *folder,
				const struct batch *batch, accel_error *error)
{
	for (int i = 0; i < batch->files.count; i++) {
		const char *name = batch->names.items[i];
		char *path = join_path(folder, name);

		strings_take(&drawing->paths,
			     format_string("%s%s", path, has_writable_suffix(name) ? "" : ".png"));
		free(path);
		if (is_same_file(drawing->paths.items[i], batch->files.items[i]))
			return fail(error, "--draw would write over %s; give another folder",
				    batch->files.items[i]);
	}
	return batch_check_distinct(batch, &drawing->paths, "picture", folder, error);
}

accel_status drawing_plan(struct drawing *drawing, const char *path, const struct batch *batch,
			  accel_error *error)
{
	bool names_folder = is_folder(path) || path[strlen(path) - 1] == '/';

	if (!names_folder && has_image_suffix(path) && batch->files.count > 1)
		return fail(error, "--draw %s names one file; give one image, or a folder for it",
			    path);
	if (!names_folder && has_image_suffix(path) && !has_writable_suffix(path))
		return fail(error, "--draw writes PNG and JPEG, so end the name in .png or .jpg");
	drawing->in_folder = batch->files.count > 1 || (names_folder && batch->files.count);
	if (drawing->in_folder)
		return plan_folder(drawing, path, batch, error);
	strings_take(&drawing->paths, strdup(path));
	return ACCEL_OK;
}

struct overlay drawing_overlay(struct drawing *drawing, const struct image *picture)
{
	if (!drawing->looked_for_fonts && !(drawing->lettering = lettering_open()))
		warning(NO_FONT_MESSAGE);
	drawing->looked_for_fonts = true;
	return (struct overlay){ canvas_of_rgb(picture->pixels, picture->width, picture->height),
				 drawing->lettering };
}

static void warn_of_character(struct drawing *drawing)
{
	unsigned int character = lettering_lacking(drawing->lettering);

	if (!character || drawing->warned_of_character)
		return;
	warning("no font has U+%04X, so it is drawn as a box; install one that does, such as "
		"fonts-noto-cjk for Chinese, Japanese and Korean",
		character);
	drawing->warned_of_character = true;
}

accel_status drawing_save(struct drawing *drawing, int run, const struct image *picture,
			  accel_error *error)
{
	const char *path = drawing->paths.items[run];

	warn_of_character(drawing);
	if (drawing->in_folder) {
		char *folder = need(strndup(path, strrchr(path, '/') - path + 1));
		accel_status status = make_folder(folder, error);

		free(folder);
		TRY(status);
	}
	return image_write(picture, path, error);
}

static accel_status draw(struct drawing *drawing, const struct outcome *outcome,
			 struct image *picture, accel_error *error)
{
	const struct image *photo = outcome->image;
	accel_answer_kind kind = outcome->answer->kind;
	struct overlay overlay;

	if (kind == ACCEL_ANSWER_EMBEDDING)
		return fail(error, "--draw has no picture of an embedding");
	if (!photo->pixels || kind == ACCEL_ANSWER_NONE)
		return draw_map(outcome, picture, error);
	TRY(image_create(picture, photo->width, photo->height, error));
	memcpy(picture->pixels, photo->pixels, (size_t)photo->width * photo->height * 3);
	overlay = drawing_overlay(drawing, picture);
	overlay_answer(&overlay, outcome->answer, accel_model_recipe(outcome->network->model));
	return ACCEL_OK;
}

accel_status drawing_make(struct drawing *drawing, int run, const struct outcome *outcome,
			  accel_error *error)
{
	struct image picture = { 0 };
	accel_status status = draw(drawing, outcome, &picture, error);

	if (!status)
		status = drawing_save(drawing, run, &picture, error);
	free(picture.pixels);
	return status;
}

void drawing_release(struct drawing *drawing)
{
	strings_release(&drawing->paths);
	lettering_close(drawing->lettering);
}
