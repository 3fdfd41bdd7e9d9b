// SPDX-License-Identifier: MIT
#include "tools/accel/network.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/accel/array.h"
#include "tools/accel/labels.h"
#include "tools/accel/paddle_config.h"
#include "tools/accel/terminal.h"
#include "tools/accel/text_file.h"

#define MAX_CONFIG_MIB 16

bool is_compiled_model(const char *path)
{
	accel_error ignored;
	struct bytes head;
	bool compiled = !read_file(path, SELFMAG, &head, &ignored) && starts_with(&head, ELFMAG);

	free(head.data);
	return compiled;
}

/* The command line changes single fields of it, but the library replaces it whole. */
static accel_status read_stored_preprocessing(const char *path, accel_preprocessing *preprocessing,
					      accel_error *error)
{
	accel_model *model;

	TRY(accel_model_open(path, NULL, &model, error));
	*preprocessing = *accel_model_preprocessing(model);
	accel_model_close(model);
	return ACCEL_OK;
}

/* NULL unless `model` names a Paddle program, or the ONNX export of one, that has it. */
static char *find_paddle_config(const char *model)
{
	const char *name = basename(model), *suffix = strrchr(name, '.');
	char *path = NULL;

	if (is_folder(model))
		path = format_string("%s/inference.yml", model);
	else if ((suffix && strcasecmp(suffix, ".json") == 0) ||
		 strcmp(name, "inference.onnx") == 0)
		path = format_string("%.*sinference.yml", (int)(name - model), model);
	if (path && access(path, F_OK) == 0)
		return path;
	free(path);
	return NULL;
}

static accel_status read_paddle_config(const struct network *network,
				       struct model_settings *settings, bool *found,
				       accel_error *error)
{
	char *path = find_paddle_config(network->path);
	struct bytes file = { 0 };
	accel_status status =
		path ? read_file_within(path, MAX_CONFIG_MIB, &file, error) : ACCEL_OK;

	if (file.data) {
		status = paddle_config_decode(&file, settings, error);
		add_context(status, error, path);
	} else if (!path && network->usual_config) {
		file.size = strlen(network->usual_config);
		file.data = need(strdup(network->usual_config));
		status = paddle_config_decode(&file, settings, error);
	}
	*found = file.data;
	free(file.data);
	free(path);
	return status;
}

const accel_port *find_image_port(const accel_model *model)
{
	for (int i = 0; i < accel_model_input_count(model); i++)
		if (accel_model_input(model, i)->takes_images)
			return accel_model_input(model, i);
	return NULL;
}

struct image_size network_image_size(const struct network *network)
{
	const accel_port *port = find_image_port(network->model);
	const int64_t *dims;

	if (!port || port->usual_shape.rank != 4)
		return (struct image_size){ -1, -1 };
	dims = port->usual_shape.dims;
	if (dims[1] != 1 && dims[1] != 3)
		return (struct image_size){ (int)dims[2], (int)dims[1] };
	return (struct image_size){ (int)dims[3], (int)dims[2] };
}

/* Only the opened model tells whether it leaves the size to inference.yml, and for which input. */
static accel_status reopen_at_size(struct network *network, accel_model_options model_options,
				   struct image_size size, accel_error *error)
{
	const accel_port *port = find_image_port(network->model);
	accel_input_shape input;
	accel_model *model;

	if (!port || port->usual_shape.rank != 4)
		return ACCEL_OK;
	input = (accel_input_shape){ port->name, port->usual_shape };
	if (size.height && input.shape.dims[2] == ACCEL_UNKNOWN)
		input.shape.dims[2] = size.height;
	if (size.width && input.shape.dims[3] == ACCEL_UNKNOWN)
		input.shape.dims[3] = size.width;
	if (memcmp(input.shape.dims, port->usual_shape.dims, sizeof(input.shape.dims)) == 0)
		return ACCEL_OK;
	model_options.shapes = &input;
	model_options.shape_count = 1;
	TRY(accel_model_open(network->path, &model_options, &model, error));
	accel_model_close(network->model);
	network->model = model;
	return ACCEL_OK;
}

/* An option that says how to fit an image overrules what a file has said more finely. */
static accel_status apply_finer_options(struct model_settings *settings,
					const struct options *options, accel_error *error)
{
	const char *sizing = cJSON_GetStringValue(cJSON_GetObjectItem(settings->finer, "sizing"));
	bool suits_any_shape = sizing && strcmp(sizing, "line") == 0;
	cJSON *given = options->settings ? cJSON_Parse(options->settings) : NULL;

	if (options->settings && !cJSON_IsObject(given)) {
		cJSON_Delete(given);
		return fail(error, "--settings takes a JSON object, such as {\"dilate\": true}");
	}
	if (options->given & (OPTION(RESIZE) | OPTION(CROP_FRACTION)) ||
	    (options->given & OPTION(SHAPE) && !suits_any_shape))
		settings_put(settings, "sizing", cJSON_CreateNull());
	if (options->given & OPTION(FILL))
		settings_put(settings, "pad", cJSON_CreateNull());
	for (const cJSON *item = given ? given->child : NULL; item; item = item->next)
		settings_put(settings, item->string, cJSON_Duplicate(item, true));
	cJSON_Delete(given);
	if (settings->finer)
		settings->recipe.settings = need(cJSON_PrintUnformatted(settings->finer));
	return ACCEL_OK;
}

static accel_status apply_recipe_options(struct model_settings *settings,
					 const struct options *options, accel_error *error)
{
	accel_recipe *recipe = &settings->recipe;

	recipe->top = options->top;
	/* What inference.yml says of text boxes is about the model's own output. */
	if (options->outputs.count && recipe->task && strcmp(recipe->task, "text-boxes") == 0)
		recipe->task = NULL;
	if (options->task)
		recipe->task = options->task;
	if (options->given & OPTION(THRESHOLD)) {
		recipe->threshold = options->threshold;
		recipe->has_threshold = true;
	}
	if (options->labels) {
		strings_release(&settings->labels);
		TRY(labels_read(options->labels, &settings->labels, error));
	}
	recipe->labels = (const char *const *)settings->labels.items;
	recipe->label_count = settings->labels.count;
	return apply_finer_options(settings, options, error);
}

/* Most recipes give them for pixels from 0 to 1, and a model fed those answers nonsense. */
static void note_small_deviations(const struct options *options)
{
	const float *mean = options->preprocessing.mean, *std = options->preprocessing.std;

	if (std[0] > 0 && std[0] < 1 && mean[0] >= 0 && mean[0] < 1)
		note("--mean and --std are for pixels from 0 to 255; did you mean "
		     "--mean %.5g,%.5g,%.5g --std %.5g,%.5g,%.5g?",
		     mean[0] * 255, mean[1] * 255, mean[2] * 255, std[0] * 255, std[1] * 255,
		     std[2] * 255);
}

/* As an ONNX file from `accel train` does. */
static bool stores_preprocessing(const accel_model *model)
{
	cJSON *properties = need(cJSON_Parse(accel_model_properties(model)));
	bool stores = cJSON_HasObjectItem(cJSON_GetObjectItem(properties, "custom"),
					  "accel.preprocessing");

	cJSON_Delete(properties);
	return stores;
}

static accel_status reopen_as_stored(struct network *network, accel_model_options model_options,
				     const struct options *options, accel_error *error)
{
	accel_preprocessing preprocessing;

	TRY(read_stored_preprocessing(network->path, &preprocessing, error));
	options_apply_preprocessing(options, &preprocessing);
	model_options.preprocessing = &preprocessing;
	accel_model_close(network->model);
	return accel_model_open(network->path, &model_options, &network->model, error);
}

static accel_status open_model(struct network *network, struct model_settings *settings,
			       const char *device, const struct options *options,
			       accel_error *error)
{
	accel_model_options model_options = {
		.size = sizeof(model_options),
		.device = device,
		.shapes = options->shapes,
		.shape_count = options->shape_names.count,
		.outputs = (const char *const *)options->outputs.items,
		.output_count = options->outputs.count,
		.preprocessing = &settings->preprocessing,
		.threads = options->threads,
		.recipe = &settings->recipe,
	};
	bool compiled = is_compiled_model(network->path), configured = false;

	if (!compiled)
		TRY(read_paddle_config(network, settings, &configured, error));
	else if (options->given & PREPROCESSING_OPTIONS)
		TRY(read_stored_preprocessing(network->path, &settings->preprocessing, error));
	if (!configured && !(options->given & PREPROCESSING_OPTIONS))
		model_options.preprocessing = NULL;
	note_small_deviations(options);
	options_apply_preprocessing(options, &settings->preprocessing);
	TRY(apply_recipe_options(settings, options, error));
	TRY(accel_model_open(network->path, &model_options, &network->model, error));
	if (!compiled && stores_preprocessing(network->model)) {
		network->normalisation_given = true;
		return model_options.preprocessing
			       ? reopen_as_stored(network, model_options, options, error)
			       : ACCEL_OK;
	}
	if (!model_options.shape_count)
		return reopen_at_size(network, model_options, settings->size, error);
	return ACCEL_OK;
}

accel_status network_open(struct network *network, const char *path, const char *device,
			  const struct options *options, accel_error *error)
{
	struct model_settings settings = { .preprocessing.size = sizeof(accel_preprocessing),
					   .recipe.size = sizeof(accel_recipe) };
	accel_status status;

	network->path = path;
	network->normalisation_given = options->given & (OPTION(MEAN) | OPTION(STD));
	status = open_model(network, &settings, device, options, error);
	settings_release(&settings);
	return status;
}

bool network_reads_formulas(const struct network *network)
{
	const char *task = accel_model_recipe(network->model)->task;

	return task && strcmp(task, "formula") == 0;
}

static void say_where(const accel_model *model)
{
	const char *device = accel_model_device(model);

	if (strcmp(device, "cpu") == 0)
		note("running on the CPU, as the model is not compiled for a device");
	else if (strcmp(device, "sim") == 0)
		note("running on the software device (sim) as %s, as there is no board",
		     accel_model_target(model));
	else
		note("running on %s (%s)", device, accel_model_target(model));
}

accel_status network_create_session(struct network *network, const struct options *options,
				    accel_error *error)
{
	accel_session_options session_options = { .size = sizeof(session_options),
						  .seed = options->seed,
						  .greedy = !!(options->given & OPTION(GREEDY)),
						  .trace = !!options->trace };

	TRY(accel_session_create(network->model, &network->session, error));
	return accel_session_configure(network->session, &session_options, error);
}

accel_status network_start(struct network *network, const struct options *options,
			   accel_error *error)
{
	TRY(network_open(network, options->arguments[0], options->device, options, error));
	if (!options->device || strcmp(options->device, "auto") == 0)
		say_where(network->model);
	return network_create_session(network, options, error);
}

void network_close(struct network *network)
{
	accel_session_destroy(network->session);
	accel_model_close(network->model);
}
