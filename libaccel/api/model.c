// SPDX-License-Identifier: MIT
#include "libaccel/api/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/threads.h"
#include "libaccel/api/example.h"
#include "libaccel/exec/evaluator.h"
#include "libaccel/exec/task.h"
#include "libaccel/vision/image.h"
#include "libaccel/vision/recipe.h"

/* Filling so many takes far longer than planning for them a second time. */
#define LARGE_INPUT_ELEMENTS (1 << 24)

bool model_is_float(const struct model_file *file)
{
	return !strcmp(file->target, CPU_TARGET);
}

const struct graph *model_float_graph(const accel_model *model)
{
	return model_is_float(&model->file) ? model->file.graph : model->original;
}

int model_find_input(const struct graph *graph, const char *name, int *index, struct error *error)
{
	char known[512] = "";

	for (*index = 0; (size_t)*index < graph->inputs.count; ++*index)
		if (name ? !strcmp(graph->inputs.items[*index].name, name)
			 : graph->inputs.count == 1)
			return 0;
	vector_for_each(port, &graph->inputs)
		snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s'%s'",
			 *known ? ", " : "", port->name);
	if (!graph->inputs.count)
		return invalid_argument(error, "the model has no inputs");
	if (!name)
		return invalid_argument(error, "name the input; the model has %s", known);
	return invalid_argument(error, "there is no input '%s'; the model has %s", name, known);
}

int model_check_shape(const struct port *input, const struct shape *shape, struct error *error)
{
	if (shape_admits(&input->tensor->shape, shape))
		return 0;
	return invalid_argument(error, "input '%s' has shape %s, but the model takes %s",
				input->name, shape_format(shape).text,
				shape_format(&input->tensor->shape).text);
}

int model_quantise(const struct graph *graph, const struct calibration *calibration, int threads,
		   struct quant_report *report, struct graph **quantised, struct error *error)
{
	struct evaluator_context context = { .threads = threads,
					     .cancel = calibration ? calibration->cancel : NULL };
	struct evaluator evaluator = evaluator_for(&context);
	struct graph *clone = graph_clone(graph);
	int status = clone ? graph_quantise(clone, calibration, &evaluator, report, error)
			   : fail_no_memory(error);

	if (!status)
		status = graph_gather_device_weights(clone, error);
	if (status)
		graph_destroy(clone);
	else
		*quantised = clone;
	return status;
}

static int read_options(accel_model_options *options, const accel_model_options *given,
			struct error *error)
{
	TRY(api_read_struct(options, sizeof(*options), given, "accel_model_options", error));
	if (options->shape_count < 0 || (options->shape_count && !options->shapes) ||
	    options->output_count < 0 || (options->output_count && !options->outputs))
		return invalid_argument(error, "a list in the options does not match its count");
	for (int i = 0; i < options->output_count; i++)
		if (!options->outputs[i])
			return missing_argument(error);
	if (options->threads < 0 || options->threads > MAX_THREADS)
		return invalid_argument(error, "the number of threads must be from 0 to %d",
					MAX_THREADS);
	if (!options->device)
		options->device = "auto";
	return strcmp(options->device, CPU_TARGET) ? device_names_check(options->device, error) : 0;
}

static int apply_shapes(struct model_file *file, const accel_model_options *options,
			struct error *error)
{
	for (int i = 0; i < options->shape_count; i++) {
		const struct port *port;
		struct shape shape;
		int index;

		TRY(model_find_input(file->graph, options->shapes[i].name, &index, error));
		TRY(api_read_shape(&options->shapes[i].shape, UNKNOWN, &shape, error));
		port = &file->graph->inputs.items[index];
		for (int axis = 0; port->tensor->shape.rank == shape.rank && axis < shape.rank;
		     axis++)
			if (shape.dims[axis] == UNKNOWN)
				shape.dims[axis] = port->tensor->shape.dims[axis];
		TRY(model_check_shape(port, &shape, error));
		file->usual_shapes[index] = file->example_shapes[index] = shape;
	}
	return 0;
}

static bool is_zero(const float channels[3])
{
	return channels[0] == 0 && channels[1] == 0 && channels[2] == 0;
}

static int set_preprocessing(accel_model *model, const accel_preprocessing *given,
			     struct error *error)
{
	accel_preprocessing *api = &model->preprocessing;

	if (given) {
		TRY(api_read_struct(api, sizeof(*api), given, "accel_preprocessing", error));
		/* Without a normalisation of the caller's, an imported file keeps its own. */
		if (!model->file.was_read && is_zero(api->std)) {
			if (is_zero(api->mean))
				memcpy(api->mean, model->file.preprocessing.mean,
				       sizeof(api->mean));
			memcpy(api->std, model->file.preprocessing.std, sizeof(api->std));
		}
		model->file.preprocessing = preprocessing_from_api(api);
	}
	model->normalised =
		!is_zero(model->file.preprocessing.mean) || !is_zero(model->file.preprocessing.std);
	TRY(preprocessing_complete(&model->file.preprocessing, error));
	*api = preprocessing_to_api(&model->file.preprocessing);
	return 0;
}

static int set_recipe(accel_model *model, const accel_recipe *given, struct error *error)
{
	struct model_file *file = &model->file;
	accel_recipe changes;

	TRY(api_read_struct(&changes, sizeof(changes), given, "accel_recipe", error));
	TRY(recipe_from_metadata(&model->recipe, &model->details, file->metadata, &file->arena,
				 error));
	model->recipe_changed = given;
	return recipe_change(&model->recipe, &model->details, &changes, &file->arena, error);
}

static int choose_devices(accel_model *model, const char *names, struct error *error)
{
	struct model_file *file = &model->file;
	bool on_cpu = !strcmp(names, CPU_TARGET);
	struct quant_report report = { 0 };
	struct graph *quantised;
	int status;

	if (!model_is_float(file)) {
		if (on_cpu)
			return invalid_argument(error,
						"it is compiled for %s, not the CPU; the device "
						"'sim' runs it without a board",
						file->target);
		return device_set_open(&model->devices, names, file->target, error);
	}
	/* A file that was compiled for the CPU stays there, even if it has scales. */
	if (on_cpu ||
	    (!strcmp(names, "auto") && (file->was_read || !graph_has_own_scales(file->graph))))
		return 0;
	if (!graph_has_own_scales(file->graph))
		return invalid_argument(
			error,
			"a float model cannot run on the device '%s'; compile it with calibration "
			"data first (accel compile --calibrate), or use the device 'auto'",
			names);
	TRY(device_set_open(&model->devices, names, NULL, error));
	status = model_quantise(file->graph, NULL, model->threads, &report, &quantised, error);
	quant_report_release(&report);
	TRY(status);
	model->original = file->graph;
	file->graph = quantised;
	file->target = model->devices.devices[0]->config->name;
	return 0;
}

static accel_port describe_port(const struct port *port)
{
	accel_port result = { .name = port->name,
			      .dtype = (accel_dtype)port->tensor->dtype,
			      .shape = api_shape(&port->tensor->shape) };

	for (int axis = 0; axis < result.shape.rank; axis++)
		if (result.shape.dims[axis] == UNKNOWN)
			result.dim_names[axis] = port->dim_names[axis];
	result.usual_shape = result.shape;
	return result;
}

static int describe_ports(accel_model *model, struct error *error)
{
	struct model_file *file = &model->file;
	const struct graph *graph = file->graph;

	model->input_count = (int)graph->inputs.count;
	model->output_count = (int)graph->outputs.count;
	model->inputs = arena_alloc(&file->arena, graph->inputs.count, sizeof(accel_port));
	model->outputs = arena_alloc(&file->arena, graph->outputs.count, sizeof(accel_port));
	if (!model->inputs || !model->outputs)
		return fail_no_memory(error);
	for (int i = 0; i < model->input_count; i++) {
		const struct port *port = &graph->inputs.items[i];
		struct image_layout layout;

		TRY(model_check_shape(port, &file->usual_shapes[i], error));
		TRY(model_check_shape(port, &file->example_shapes[i], error));
		model->inputs[i] = describe_port(port);
		model->inputs[i].usual_shape = api_shape(&file->usual_shapes[i]);
		model->inputs[i].takes_images =
			image_layout_find(port->tensor->dtype, &file->usual_shapes[i], &layout);
	}
	for (int i = 0; i < model->output_count; i++)
		model->outputs[i] = describe_port(&graph->outputs.items[i]);
	return 0;
}

/* Planning refuses shapes past the device's limits, but a run plans only once it has its inputs. */
static int check_large_inputs(const accel_model *model, struct error *error)
{
	const struct model_file *file = &model->file;
	struct example example;
	double elements = 0;
	int status;

	for (int i = 0; i < model->input_count; i++)
		if (shape_is_known(&file->usual_shapes[i]))
			elements += (double)shape_elements(&file->usual_shapes[i]);
	if (!model->devices.count || elements < LARGE_INPUT_ELEMENTS)
		return 0;
	status = example_create(file, model->devices.devices[0]->config, &example, error);
	example_release(&example);
	return status;
}

static int start_engines(accel_model *model, struct error *error)
{
	int count = model->devices.count ? model->devices.count : 1;

	model->packs = pack_cache_create();
	model->engines = arena_alloc(&model->file.arena, count, sizeof(*model->engines));
	if (!model->packs || !model->engines)
		return fail_no_memory(error);
	for (int i = 0; i < count; i++)
		engine_init(&model->engines[model->engine_count++],
			    &(struct engine_settings){ .graph = model->file.graph,
						       .device = model->devices.devices[i],
						       .threads = model->threads,
						       .packs = model->packs,
						       .file = &model->file });
	return 0;
}

static int set_up(accel_model *model, struct model_source source,
		  const accel_model_options *options, struct error *error)
{
	struct model_file *file = &model->file;

	model->threads = options->threads ? options->threads : threads_available();
	TRY(model_load(source, options, file, error));
	if (source.path && !options->output_count &&
	    !(model->path = arena_printf(&file->arena, "%s", source.path)))
		return fail_no_memory(error);
	TRY(apply_shapes(file, options, error));
	TRY(set_preprocessing(model, options->preprocessing, error));
	TRY(set_recipe(model, options->recipe, error));
	TRY(choose_devices(model, options->device, error));
	TRY(describe_ports(model, error));
	TRY(check_large_inputs(model, error));
	return start_engines(model, error);
}

int model_open(struct model_source source, const accel_model_options *given, accel_model **result,
	       struct error *error)
{
	accel_model_options options;
	accel_model *model;
	int status;

	TRY(read_options(&options, given, error));
	model = calloc(1, sizeof(*model));
	if (!model)
		return fail_no_memory(error);
	atomic_init(&model->references, 1);
	status = set_up(model, source, &options, error);
	if (!status) {
		*result = model;
		return 0;
	}
	if (source.path)
		error_prefix(error, "%s", source.path);
	accel_model_close(model);
	return status;
}

accel_status accel_model_open(const char *path, const accel_model_options *options,
			      accel_model **model, accel_error *error)
{
	struct error cause;

	if (model)
		*model = NULL;
	return api_result(path && model ? model_open((struct model_source){ .path = path }, options,
						     model, &cause)
					: missing_argument(&cause),
			  &cause, error);
}

accel_status accel_model_open_memory(const void *data, size_t bytes,
				     const accel_model_options *options, accel_model **model,
				     accel_error *error)
{
	struct error cause;
	struct blob *blob;
	int status;

	if (model)
		*model = NULL;
	if (!data || !model)
		return api_result(missing_argument(&cause), &cause, error);
	blob = blob_create(bytes);
	if (blob)
		memcpy(blob->data, data, bytes);
	status = blob ? model_open((struct model_source){ .blob = blob }, options, model, &cause)
		      : fail_no_memory(&cause);
	blob_unref(blob);
	return api_result(status, &cause, error);
}

void accel_model_close(accel_model *model)
{
	if (!model || atomic_fetch_sub(&model->references, 1) > 1)
		return;
	for (int i = 0; i < model->engine_count; i++)
		engine_release(&model->engines[i]);
	device_set_close(&model->devices);
	if (model->packs)
		pack_cache_destroy(model->packs);
	graph_destroy(model->original);
	model_file_release(&model->file);
	free(model);
}

int accel_model_input_count(const accel_model *model)
{
	return model->input_count;
}

int accel_model_output_count(const accel_model *model)
{
	return model->output_count;
}

const accel_port *accel_model_input(const accel_model *model, int index)
{
	return index >= 0 && index < model->input_count ? &model->inputs[index] : NULL;
}

const accel_port *accel_model_output(const accel_model *model, int index)
{
	return index >= 0 && index < model->output_count ? &model->outputs[index] : NULL;
}

const char *accel_model_device(const accel_model *model)
{
	return model->devices.count ? model->devices.names : CPU_TARGET;
}

const char *accel_model_target(const accel_model *model)
{
	return model->devices.count ? model->devices.devices[0]->config->name : CPU_TARGET;
}

const accel_preprocessing *accel_model_preprocessing(const accel_model *model)
{
	return &model->preprocessing;
}

const char *accel_model_metadata(const accel_model *model)
{
	return model->file.metadata;
}

const char *accel_model_properties(const accel_model *model)
{
	return model->file.properties ? model->file.properties : "{}";
}

const accel_recipe *accel_model_recipe(const accel_model *model)
{
	return &model->recipe;
}
