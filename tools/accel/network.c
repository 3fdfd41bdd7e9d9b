// SPDX-License-Identifier: MIT
#include "tools/accel/network.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/labels.h"
#include "tools/accel/terminal.h"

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

accel_status network_open(struct network *network, const char *path, const char *device,
			  const struct options *options, accel_error *error)
{
	accel_preprocessing preprocessing = { .size = sizeof(preprocessing) };
	accel_model_options model_options = {
		.size = sizeof(model_options),
		.device = device,
		.shapes = options->shapes,
		.shape_count = options->shape_names.count,
		.outputs = (const char *const *)options->outputs.items,
		.output_count = options->outputs.count,
		.threads = options->threads,
	};

	network->path = path;
	if (options->labels)
		TRY(labels_read(options->labels, &network->labels, error));
	if (options->given & PREPROCESSING_OPTIONS) {
		if (is_compiled_model(path))
			TRY(read_stored_preprocessing(path, &preprocessing, error));
		options_apply_preprocessing(options, &preprocessing);
		model_options.preprocessing = &preprocessing;
	}
	return accel_model_open(path, &model_options, &network->model, error);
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

accel_status network_start(struct network *network, const struct options *options,
			   accel_error *error)
{
	TRY(network_open(network, options->arguments[0], options->device, options, error));
	if (!options->device || strcmp(options->device, "auto") == 0)
		say_where(network->model);
	return accel_session_create(network->model, &network->session, error);
}

void network_close(struct network *network)
{
	accel_session_destroy(network->session);
	accel_model_close(network->model);
	strings_release(&network->labels);
}
