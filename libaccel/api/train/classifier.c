// SPDX-License-Identifier: MIT
#include "libaccel/api/train/classifier.h"

#include "compiler/file/replace.h"
#include "compiler/import/onnx/onnx.h"
#include "libaccel/api/train/surgery.h"
#include "libaccel/vision/stored.h"

#define no_training(error, ...) fail(error, STATUS_UNSUPPORTED, __VA_ARGS__)

static int read_file(struct classifier *classifier, const char *path, struct blob *file,
		     struct error *error)
{
	if (!import_is_onnx(file))
		return no_training(error, "only an ONNX file can be trained; convert it first");
	TRY(import_file(file, path, &classifier->graph, error));
	TRY(onnx_document_read(file, path, &classifier->document, error));
	if (onnx_document_is_quantised(classifier->document))
		return no_training(error, "it is quantised; train the float model that it was made "
					  "from, and then compile that");
	if (classifier->graph->inputs.count != 1)
		return no_training(error, "it is not a classifier: it has %zu inputs, not one",
				   classifier->graph->inputs.count);
	return 0;
}

int classifier_read(struct classifier *classifier, const struct training_job *job,
		    struct error *error)
{
	const char *path = job->model->path;
	struct blob *file;
	int status;

	if (job->model->file.was_read)
		return no_training(error, "it is compiled; train the ONNX file that it came from");
	TRY(model_read_bytes(path, &file, error));
	status = read_file(classifier, path, file, error);
	blob_unref(file);
	return status;
}

static int find_last_layer(struct classifier *classifier, const struct shape *input, int classes,
			   struct error *error)
{
	struct graph *graph = classifier->graph, *shaped;
	int status;

	graph->inputs.items->tensor->shape = *input;
	status = specialise_as_declared(graph, &shaped, error);
	if (status == STATUS_INVALID_MODEL) {
		error_prefix(error, "training needs a model that takes one sample, of shape %s",
			     shape_format(input).text);
		return STATUS_UNSUPPORTED;
	}
	TRY(status);
	status = onnx_document_last_layer(classifier->document, shaped, classes, &classifier->layer,
					  error);
	graph_destroy(shaped);
	return status;
}

int classifier_adapt(struct classifier *classifier, const struct training_job *job,
		     const struct shape *input, struct error *error)
{
	int classes = job->options.label_count, status;
	struct blob *bytes;

	TRY(find_last_layer(classifier, input, job->options.keep_last_layer ? 0 : classes, error));
	if (classifier->layer.classes != classes)
		return invalid_argument(error,
					"its last layer has %lld classes, so cannot be kept for %d",
					(long long)classifier->layer.classes, classes);
	graph_destroy(classifier->graph);
	classifier->graph = NULL;
	TRY(onnx_document_pack(classifier->document, &bytes, error));
	classifier->hash = hash_bytes(0, bytes->data, bytes->size);
	status = import_file(bytes, NULL, &classifier->graph, error);
	blob_unref(bytes);
	TRY(status);
	classifier->graph->inputs.items->tensor->shape = *input;
	return 0;
}

static int store_recipe(struct classifier *classifier, struct training_job *job,
			struct error *error)
{
	accel_recipe recipe = job->model->recipe;
	const char *text = job->model->file.metadata;

	recipe.task = "classes";
	recipe.labels = job->options.labels;
	recipe.label_count = job->options.label_count;
	TRY(onnx_document_rename_classes(classifier->document, recipe.labels, recipe.label_count,
					 error));
	TRY(recipe_to_metadata(&recipe, &text, &job->arena, error));
	return onnx_document_set_entry(classifier->document, ONNX_RECIPE_KEY, text, error);
}

int classifier_write(struct classifier *classifier, struct training_job *job,
		     const struct feeder *feeder, const char *path, struct error *error)
{
	const char *preprocessing = NULL;
	struct blob *bytes;
	int status;

	TRY(store_recipe(classifier, job, error));
	/* Arrays do not tell how they were made. */
	if (feeder->gets_images || job->model->normalised)
		TRY(preprocessing_store(feeder_preprocessing(feeder), &feeder->shape,
					&preprocessing, &job->arena, error));
	TRY(onnx_document_set_entry(classifier->document, ONNX_PREPROCESSING_KEY, preprocessing,
				    error));
	TRY(onnx_document_pack(classifier->document, &bytes, error));
	status = replace_file_with(path, bytes, error);
	blob_unref(bytes);
	return status;
}

void classifier_release(struct classifier *classifier)
{
	graph_destroy(classifier->graph);
	onnx_document_destroy(classifier->document);
}
