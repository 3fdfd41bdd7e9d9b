// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>

#include "tools/accel/command.h"
#include "tools/accel/dataset.h"
#include "tools/accel/report.h"
#include "tools/accel/terminal.h"

static void note_epoch(const cJSON *epoch)
{
	char validation[80] = "";

	if (!isnan(json_number(epoch, "validation_accuracy")))
		snprintf(validation, sizeof(validation), "; validation: loss %.4f, accuracy %.1f%%",
			 json_number(epoch, "validation_loss"),
			 100 * json_number(epoch, "validation_accuracy"));
	note("epoch %.0f/%.0f: loss %.4f, accuracy %.1f%%%s", json_number(epoch, "epoch"),
	     json_number(epoch, "epochs"), json_number(epoch, "loss"),
	     100 * json_number(epoch, "accuracy"), validation);
}

static void report_in_words(void *user, const char *text)
{
	cJSON *event = need(cJSON_Parse(text));

	(void)user;
	if (json_get(event, "note"))
		note("%s", json_string(event, "note"));
	else if (json_get(event, "warning"))
		warning("%s", json_string(event, "warning"));
	else
		note_epoch(event);
	cJSON_Delete(event);
}

static void report_with_json(void *user, const char *text)
{
	cJSON *event = need(cJSON_Parse(text));

	report_in_words(user, text);
	if (json_get(event, "epoch"))
		json_print(event);
	else
		cJSON_Delete(event);
}

static void note_dataset(const struct dataset *dataset)
{
	note("training on %d files in %s; classes: %d", dataset->training.library.count,
	     dataset->training_folder, dataset->labels.count);
	if (dataset->validation_folder)
		note("validating on %d files in %s", dataset->validation.library.count,
		     dataset->validation_folder);
	else
		note("with no --validate, the accuracy is on those same files, and says little "
		     "about others");
}

static accel_status train_network(struct network *network, struct dataset *dataset,
				  const struct options *options, accel_error *error)
{
	accel_train_options wishes = {
		.size = sizeof(wishes),
		.samples = &dataset->training.library,
		.from = options->from,
		.device = options->device,
		.report = options->given & OPTION(JSON) ? report_with_json : report_in_words,
		.seed = options->seed,
		.rate = options->rate,
		.epochs = options->epochs,
		.batch = options->batch,
		.augment = options->augment,
		.keep_last_layer = !!(options->given & OPTION(KEEP_LAST_LAYER)),
		.resume = !!(options->given & OPTION(RESUME)),
	};
	const char *model = options->arguments[0];

	TRY(check_output(model, options->output, error));
	TRY(network_open(network, model, is_compiled_model(model) ? NULL : "cpu", options, error));
	TRY(dataset_find(dataset, network, options, error));
	note_dataset(dataset);
	wishes.labels = (const char *const *)dataset->labels.items;
	wishes.label_count = dataset->labels.count;
	wishes.classes = dataset->training.set.classes;
	if (dataset->validation_folder) {
		wishes.validation = &dataset->validation.library;
		wishes.validation_classes = dataset->validation.set.classes;
	}
	if (options->given & OPTION(ALL) && accel_model_input_count(network->model))
		wishes.from = accel_model_input(network->model, 0)->name;
	TRY(accel_train(network->model, &wishes, options->output, error));
	note("wrote %s, with its labels and preprocessing", options->output);
	return ACCEL_OK;
}

static accel_status train(const struct options *options, accel_error *error)
{
	struct network network = { 0 };
	struct dataset dataset = { 0 };
	accel_status status = train_network(&network, &dataset, options, error);

	dataset_release(&dataset);
	network_close(&network);
	return status;
}

static accel_status check(const struct options *options, accel_error *error)
{
	if (options->from && options->given & OPTION(ALL))
		return fail(error, "give either --from or --all");
	return ACCEL_OK;
}

const struct command train_command = {
	.name = "train",
	.usage = "MODEL.onnx --data FOLDER -o OUT.onnx [OPTION]...",
	.summary = "teach a classifier the classes of a folder of images",
	.description =
		"Gives a classifier a new last layer for the folders in --data, and trains it.\n"
		"The layers before it stay frozen and run once for each image, on --device if\n"
		"that is given. Gradients are computed on the CPU. The result is the same ONNX\n"
		"file with new weights, the labels and the preprocessing.",
	.example = "accel train resnet18.onnx --data photos/ --validate others/ -o mine.onnx",
	.options = OPTION(OUTPUT) | OPTION(DATA) | OPTION(VALIDATE) | OPTION(FROM) | OPTION(ALL) |
		   OPTION(KEEP_LAST_LAYER) | OPTION(EPOCHS) | OPTION(RATE) | OPTION(BATCH) |
		   OPTION(AUGMENT) | OPTION(RESUME) | OPTION(SEED) | OPTION(LABELS) | OPTION(JSON) |
		   OPTION(SHAPE) | DEVICE_OPTIONS |
		   (PREPROCESSING_OPTIONS & ~(OPTION(MAX_SIDE) | OPTION(SIZE_MULTIPLE))),
	.required_options = OPTION(DATA) | OPTION(OUTPUT),
	.check = check,
	.least_arguments = 1,
	.most_arguments = 1,
	.run = train,
};
