// SPDX-License-Identifier: MIT
/* From a path or bytes to a graph, by whichever reader the contents call for. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/graph/mapped.h"
#include "compiler/import/formats.h"
#include "compiler/passes/passes.h"
#include "libaccel/api/model.h"
#include "libaccel/api/names.h"
#include "libaccel/exec/evaluator.h"
#include "libaccel/vision/stored.h"

/* Above this size, a file must start as a model does, or it is not read. */
#define MOST_UNSEEN_BYTES ((size_t)64 << 20)
#define HEAD_BYTES 4096

static int fail_to_read(size_t size, struct error *error)
{
	if (errno == ENOMEM)
		return fail(error, STATUS_NO_MEMORY, "out of memory for its %zu bytes", size);
	if (errno == ENODATA)
		return fail(error, STATUS_IO, "it was truncated while it was being read");
	return fail(error, STATUS_IO, "%m");
}

static int read_contents(int fd, size_t size, struct blob **blob, struct error *error)
{
	struct blob *head = blob_read(fd, size < HEAD_BYTES ? size : HEAD_BYTES);
	bool compiled;
	int status;

	if (!head)
		return fail_to_read(size, error);
	compiled = model_file_detect(head);
	status = compiled || size <= MOST_UNSEEN_BYTES ? 0 : import_check_head(head, error);
	blob_unref(head);
	TRY(status);
	*blob = compiled ? blob_read(fd, size) : blob_read_tied(fd, size);
	return *blob ? 0 : fail_to_read(size, error);
}

int model_read_bytes(const char *path, struct blob **blob, struct error *error)
{
	/* Without O_NONBLOCK, opening a pipe would wait for a writer. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct stat info;
	int status;

	if (fd < 0)
		return fail(error, STATUS_IO, "%m");
	if (fstat(fd, &info))
		status = fail(error, STATUS_IO, "%m");
	else if (!S_ISREG(info.st_mode))
		status = fail(error, STATUS_INVALID_MODEL, "it is not a regular file");
	else if (info.st_size >= PTRDIFF_MAX)
		status = fail(error, STATUS_UNSUPPORTED, "it is too large for this machine");
	else
		status = read_contents(fd, (size_t)info.st_size, blob, error);
	close(fd);
	return status;
}

static int read_compiled(struct blob *blob, const accel_model_options *options,
			 struct model_file *file, struct error *error)
{
	if (options->output_count)
		return invalid_argument(
			error, "a compiled model's outputs are fixed; choose them when compiling");
	return model_file_read(blob, file, error);
}

static int finish_import(const accel_model_options *options, struct model_file *file,
			 struct error *error)
{
	struct evaluator_context context = { .threads = 1 };
	struct evaluator evaluator = evaluator_for(&context);
	size_t inputs = file->graph->inputs.count;

	if (options->output_count)
		TRY(select_named_outputs(file->graph, options->outputs, options->output_count,
					 &evaluator, error));
	TRY(graph_simplify(file->graph, &evaluator, error));
	TRY(graph_detach_constants(file->graph, error));
	file->target = CPU_TARGET;
	file->usual_shapes = arena_alloc(&file->arena, inputs, sizeof(struct shape));
	file->example_shapes = arena_alloc(&file->arena, inputs, sizeof(struct shape));
	if (file->arena.failed)
		return fail_no_memory(error);
	for (size_t i = 0; i < inputs; i++) {
		struct shape shape = file->graph->inputs.items[i].tensor->shape;

		if (shape.rank > 0 && shape.dims[0] == UNKNOWN)
			shape.dims[0] = 1;
		file->usual_shapes[i] = file->example_shapes[i] = shape;
	}
	return 0;
}

static int adopt_notes(const struct model_notes *notes, const accel_model_options *options,
		       struct model_file *file, struct error *error)
{
	const char *metadata = notes->metadata;
	accel_recipe given;

	TRY(api_read_struct(&given, sizeof(given), options->recipe, "accel_recipe", error));
	if (given.task && notes->metadata_with_task)
		metadata = notes->metadata_with_task;
	memcpy(file->preprocessing.mean, notes->mean, sizeof(notes->mean));
	memcpy(file->preprocessing.std, notes->std, sizeof(notes->std));
	file->properties = notes->properties;
	/* It describes the model's own outputs. */
	file->metadata = options->output_count ? "" : metadata;
	return 0;
}

static int load_blob(const char *path, struct blob *blob, const accel_model_options *options,
		     struct model_file *file, struct error *error)
{
	struct model_notes notes;

	if (model_file_detect(blob))
		return read_compiled(blob, options, file, error);
	TRY(import_file(blob, path, &file->graph, error));
	TRY(import_notes(blob, &notes, &file->arena, error));
	TRY(adopt_notes(&notes, options, file, error));
	TRY(finish_import(options, file, error));
	return notes.preprocessing ? preprocessing_restore(file, notes.preprocessing, error) : 0;
}

static int load_built(struct model_source source, const accel_model_options *options,
		      struct model_file *file, struct error *error)
{
	file->graph = source.build ? graph_create() : graph_clone(source.graph);
	if (!file->graph)
		return fail_no_memory(error);
	if (source.build)
		source.build(file->graph);
	TRY(graph_check_memory(file->graph, error));
	return finish_import(options, file, error);
}

int model_load(struct model_source source, const accel_model_options *options,
	       struct model_file *file, struct error *error)
{
	const char *path = source.path;
	struct blob *blob = source.blob;
	struct stat info;
	int status;

	if (source.build || source.graph)
		return load_built(source, options, file, error);
	if (blob)
		return load_blob(NULL, blob, options, file, error);
	if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
		TRY(import_find_in_folder(&file->arena, path, &path, error));
	TRY(model_read_bytes(path, &blob, error));
	status = load_blob(path, blob, options, file, error);
	blob_unref(blob);
	return status;
}
