// SPDX-License-Identifier: MIT
#include "libaccel/api/train/job.h"

#include <float.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/utf8.h"
#include "libaccel/api/session.h"

#define DEFAULT_BATCH 32
/* Epochs cost next to nothing while the last layer's inputs stay the same. */
#define DEFAULT_CHEAP_EPOCHS 30
#define DEFAULT_EPOCHS 10
#define ALL_AUGMENTATIONS (ACCEL_AUGMENT_FLIP | ACCEL_AUGMENT_CROP | ACCEL_AUGMENT_LIGHT)

int job_sample_count(const struct training_job *job)
{
	return job->training.samples.count + job->validation.samples.count;
}

int job_class_of(const struct training_job *job, int sample)
{
	int first = job->training.samples.count;

	return sample < first ? job->training.classes[sample]
			      : job->validation.classes[sample - first];
}

static bool is_text(const char *text)
{
	while (*text && utf8_length(text))
		text += utf8_length(text);
	return !*text;
}

static int check_label(const char *label, struct map *seen, struct error *error)
{
	if (!label)
		return missing_argument(error);
	if (!is_text(label))
		return invalid_argument(error, "the name of the class '%s' is not UTF-8", label);
	if (map_get(seen, label))
		return invalid_argument(error, "two classes are called '%s'", label);
	return map_put(seen, label, seen) ? 0 : fail_no_memory(error);
}

static int check_labels(const accel_train_options *options, struct error *error)
{
	struct map seen = { 0 };
	int status = 0;

	if (options->label_count < 1 || !options->labels)
		return invalid_argument(error, "there are no classes");
	for (int i = 0; !status && i < options->label_count; i++)
		status = check_label(options->labels[i], &seen, error);
	map_release(&seen);
	if (!status && options->label_count == 1)
		return invalid_argument(error,
					"there is only the class '%s', and a classifier needs two "
					"or more; add one that shows what it is not",
					options->labels[0]);
	return status;
}

static int take_set(struct labelled_set *set, const accel_samples *samples, const int *classes,
		    int class_count, struct error *error)
{
	TRY(api_read_struct(&set->samples, sizeof(set->samples), samples, "accel_samples", error));
	if (set->samples.count < 0 || set->samples.count > INT_MAX / 2)
		return invalid_argument(error, "there cannot be %d samples", set->samples.count);
	if (set->samples.count && (!set->samples.fetch || !classes))
		return missing_argument(error);
	for (int i = 0; i < set->samples.count; i++)
		if (classes[i] < 0 || classes[i] >= class_count)
			return invalid_argument(error, "sample %d is of class %d, but there are %d",
						i, classes[i], class_count);
	set->classes = classes;
	return 0;
}

static int check_classes_have_samples(struct training_job *job, struct error *error)
{
	const accel_train_options *options = &job->options;
	bool *seen = arena_alloc(&job->arena, options->label_count, sizeof(*seen));

	if (!seen)
		return fail_no_memory(error);
	for (int i = 0; i < job->training.samples.count; i++)
		seen[job->training.classes[i]] = true;
	for (int i = 0; i < options->label_count; i++)
		if (!seen[i])
			return invalid_argument(error,
						"the class '%s' has nothing to train on; give it "
						"some images, or remove it",
						options->labels[i]);
	return 0;
}

static int settle_numbers(accel_train_options *options, struct error *error)
{
	if (options->epochs < 0 || options->batch < 0)
		return invalid_argument(error, "the epochs and the batch cannot be negative");
	if (!(options->rate >= 0 && options->rate <= FLT_MAX))
		return invalid_argument(error, "the rate must be a positive number");
	if (options->augment & ~ALL_AUGMENTATIONS)
		return invalid_argument(error, "there is no augmentation %#x",
					options->augment & ~ALL_AUGMENTATIONS);
	if (!options->epochs)
		options->epochs =
			options->from || options->augment ? DEFAULT_EPOCHS : DEFAULT_CHEAP_EPOCHS;
	if (!options->batch)
		options->batch = DEFAULT_BATCH;
	return 0;
}

/* So that a missing board is not found only after calibration. */
static int settle_device(accel_train_options *options, struct error *error)
{
	struct device_set devices = { 0 };
	int status;

	if (!options->device || strcmp(options->device, "auto") == 0 ||
	    strcmp(options->device, CPU_TARGET) == 0) {
		options->device = NULL;
		return 0;
	}
	TRY(device_names_check(options->device, error));
	status = device_set_open(&devices, options->device, NULL, error);
	device_set_close(&devices);
	return status;
}

int job_accept(struct training_job *job, const accel_train_options *given, struct error *error)
{
	accel_train_options *options = &job->options;

	TRY(api_read_struct(options, sizeof(*options), given, "accel_train_options", error));
	TRY(settle_numbers(options, error));
	TRY(check_labels(options, error));
	TRY(take_set(&job->training, options->samples, options->classes, options->label_count,
		     error));
	TRY(take_set(&job->validation, options->validation, options->validation_classes,
		     options->label_count, error));
	TRY(check_classes_have_samples(job, error));
	if (options->batch > job->training.samples.count)
		options->batch = job->training.samples.count;
	return settle_device(options, error);
}

int job_progress(const struct training_job *job, const char *stage, int done, int total,
		 struct error *error)
{
	const accel_samples *samples = &job->training.samples;

	if (samples->progress)
		samples->progress(samples->user, stage, done, total);
	return check_cancel(samples->cancel, error);
}

int job_report(const struct training_job *job, struct json *report, struct error *error)
{
	char *text;

	TRY(json_finish(report, 0, &text, error));
	if (job->options.report)
		job->options.report(job->training.samples.user, text);
	free(text);
	return 0;
}

int job_say(const struct training_job *job, const char *kind, struct error *error,
	    const char *format, ...)
{
	struct json report = { .root = cJSON_CreateObject() };
	char text[sizeof(error->message)];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	json_add_text(&report, report.root, kind, text);
	return job_report(job, &report, error);
}

int job_open_graph(const struct training_job *job, const struct graph *graph, accel_model **model,
		   struct error *error)
{
	accel_model_options options = { .size = sizeof(options),
					.device = CPU_TARGET,
					.threads = job->model->threads };

	TRY(graph_check_memory(graph, error));
	return model_open((struct model_source){ .graph = graph }, &options, model, error);
}

int job_start_graph(const struct training_job *job, const struct graph *graph,
		    accel_session **session, struct error *error)
{
	accel_model *model;
	int status;

	TRY(job_open_graph(job, graph, &model, error));
	status = session_create(model, session, error);
	accel_model_close(model);
	return status;
}
