// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "compiler/file/ep_context.h"
#include "compiler/file/replace.h"
#include "compiler/graph/mapped.h"
#include "compiler/isa/isa.h"
#include "compiler/passes/differentiate.h"
#include "libaccel/api/summary.h"
#include "libaccel/vision/recipe.h"

static bool all_known(const struct shape *shapes, int count)
{
	for (int i = 0; i < count; i++)
		if (!shape_is_known(&shapes[i]))
			return false;
	return true;
}

/*
 * Sizes that nothing else fixes are taken from the first sample, so that streams can be stored. So
 * is a batch, if the model cannot take the usual one.
 */
static int complete_shapes(struct compilation *job, struct error *error)
{
	int count = job->model->input_count;
	struct model_file *file = &job->file;
	struct shape *usual = arena_copy(&job->arena, file->usual_shapes, count, sizeof(*usual));
	struct shape *shapes = arena_alloc(&job->arena, count, sizeof(*shapes));
	bool takes_usual;

	if (job->arena.failed)
		return fail_no_memory(error);
	if (!job->source.session)
		return 0;
	TRY(samples_fetch(&job->source, 0, error));
	for (int i = 0; i < count; i++)
		shapes[i] = job->source.inputs[i].shape;
	TRY(samples_take_usual_batch(&job->source, &takes_usual, error));
	for (int i = 0; !takes_usual && i < count; i++)
		if (usual[i].rank > 0 && usual[i].rank == shapes[i].rank)
			usual[i].dims[0] = shapes[i].dims[0];
	file->usual_shapes = usual;
	if (!takes_usual || !all_known(file->example_shapes, count))
		file->example_shapes = shapes;
	return 0;
}

static int choose_graph(struct compilation *job, struct error *error)
{
	const struct graph *original = model_float_graph(job->model);
	struct calibration calibration = samples_as_calibration(&job->source);

	if (!job->config) {
		if (!original)
			return invalid_argument(
				error,
				"a model that is compiled for a device cannot go back to float");
		job->file.graph = job->loaded = graph_clone(original);
		TRY(graph_check_memory(job->loaded, error));
		return graph_load_weights(job->loaded, error);
	}
	/* A compiled file only changes its target, shapes, preprocessing or metadata. */
	if (!original || (job->model->original && !calibration.count))
		return 0;
	if (graph_has_variables(original))
		return fail(error, STATUS_UNSUPPORTED,
			    "gradients are computed on the CPU; use the target 'cpu'");
	if (!calibration.count && !graph_has_own_scales(original))
		return invalid_argument(
			error,
			"a float model needs calibration data to be compiled for %s; give some "
			"typical inputs (--calibrate), or use the target 'cpu'",
			job->config->name);
	TRY(pass_choice_on(job, &calibration, error));
	TRY(model_quantise(original, calibration.count ? &calibration : NULL, job->model->threads,
			   &job->report, &job->quantised, error));
	job->file.graph = job->quantised;
	return 0;
}

static int compile(struct compilation *job, const accel_compile_options *given, struct error *error)
{
	accel_compile_options *options = &job->options;

	TRY(api_read_struct(options, sizeof(*options), given, "accel_compile_options", error));
	job->file = job->model->file;
	job->file.programs.count = 0;
	job->file.target = options->target ? options->target : isa_target(0)->name;
	if (options->metadata)
		job->file.metadata = options->metadata;
	else if (job->model->recipe_changed)
		TRY(recipe_to_metadata(&job->model->recipe, &job->file.metadata, &job->arena,
				       error));
	if (!model_is_float(&job->file))
		TRY(target_find(job->file.target, &job->config, error));
	if (options->calibration)
		TRY(samples_open(&job->source, job->model, options->calibration, error));
	TRY(check_choice_options(job, error));
	TRY(complete_shapes(job, error));
	TRY(choose_graph(job, error));
	TRY(example_create(&job->file, job->config, &job->example, error));
	if (job->example.program.partitions.count) {
		job->stored.key = stream_key_for(job->example.graph, job->config);
		job->stored.program = job->example.program;
		job->file.programs.items = &job->stored;
		job->file.programs.count = 1;
	}
	if (options->summary)
		TRY(summarise(job, &job->summary, error));
	return check_cancel(job->source.samples.cancel, error);
}

static int serialise(const struct compilation *job, struct blob **bytes, struct error *error)
{
	struct blob *compiled;
	int status;

	if (!job->options.ep_context)
		return model_file_to_memory(&job->file, bytes, error);
	TRY(model_file_to_memory(&job->file, &compiled, error));
	status = ep_context_wrap(&job->file, compiled, ACCEL_PROVIDER_NAME, bytes, error);
	blob_unref(compiled);
	return status;
}

static int write_file(const struct compilation *job, const char *path, struct error *error)
{
	struct blob *bytes;
	int status;

	if (!job->options.ep_context)
		return model_file_write(&job->file, path, error);
	TRY(serialise(job, &bytes, error));
	status = replace_file_with(path, bytes, error);
	blob_unref(bytes);
	return status;
}

static int write_memory(const struct compilation *job, char **data, size_t *size,
			struct error *error)
{
	struct blob *bytes;

	TRY(serialise(job, &bytes, error));
	*data = malloc(bytes->size);
	if (*data) {
		memcpy(*data, bytes->data, bytes->size);
		*size = bytes->size;
	}
	blob_unref(bytes);
	return *data ? 0 : fail_no_memory(error);
}

/* Hands the summary over, and releases the rest. */
static void finish(struct compilation *job, int status)
{
	if (job->options.summary)
		*job->options.summary = status ? NULL : job->summary;
	if (status)
		free(job->summary);
	quant_report_release(&job->report);
	example_release(&job->example);
	graph_destroy(job->quantised);
	graph_destroy(job->loaded);
	samples_close(&job->source);
	arena_release(&job->arena);
}

accel_status accel_compile(accel_model *model, const accel_compile_options *options,
			   const char *path, accel_error *error)
{
	struct compilation job = { .model = model };
	struct error cause;
	int status = model && path ? compile(&job, options, &cause) : missing_argument(&cause);

	if (!status)
		status = write_file(&job, path, &cause);
	finish(&job, status);
	return api_result(status, &cause, error);
}

accel_status accel_compile_memory(accel_model *model, const accel_compile_options *options,
				  char **data, size_t *bytes, accel_error *error)
{
	struct compilation job = { .model = model };
	struct error cause;
	int status =
		model && data && bytes ? compile(&job, options, &cause) : missing_argument(&cause);

	if (data)
		*data = NULL;
	if (!status)
		status = write_memory(&job, data, bytes, &cause);
	finish(&job, status);
	return api_result(status, &cause, error);
}
