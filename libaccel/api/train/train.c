// SPDX-License-Identifier: MIT
/* The order of a training's steps. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "libaccel/api/train/epochs.h"
#include "libaccel/api/train/probe.h"

/* Low, as exporters fold the batch norms that would keep the layers' results in range. */
#define BODY_RATE 1e-5
/* How far a step can move a logit through the last layer. The sizes of its inputs vary widely. */
#define LOGIT_STEP 1

struct training {
	struct training_job job;
	struct classifier classifier;
	struct feeder feeder;
	struct weights weights;
	struct parts parts;
	struct rates rates;
	struct checkpoint state;
	const char *checkpoint_path;
	struct learner learner;
	struct frozen frozen;
};

static int blame_model(const struct training_job *job, int status, struct error *error)
{
	if (status)
		error_prefix(error, "%s", job->model->path);
	return status;
}

static int cut_model(struct training *training, struct error *error)
{
	struct classifier *classifier = &training->classifier;
	struct training_job *job = &training->job;

	TRY(classifier_adapt(classifier, job, &training->feeder.shape, error));
	TRY(weights_choose(&training->weights, classifier, job, error));
	return parts_cut(&training->parts, classifier, &training->weights, job, error);
}

static int choose_rates(struct training *training, struct error *error)
{
	struct training_job *job = &training->job;
	double given = job->options.rate, magnitude;
	struct rates *rates = &training->rates;
	size_t count = 0;

	TRY(probe_classifier(&training->classifier, &training->feeder, job, &magnitude, error));
	/* The bias has an input of 1. */
	*rates = given > 0 ? (struct rates){ given, given }
			   : (struct rates){ BODY_RATE, LOGIT_STEP / (magnitude + 1) };
	vector_for_each(weight, &training->weights.list)
		count += weight->count;
	if (!training->weights.last_layer)
		return job_say(job, "note", error,
			       "training the %zu weights of the last layer, at a rate of %.2g",
			       count, rates->last_layer);
	return job_say(job, "note", error,
		       "training %zu weights, at a rate of %.2g; that of the last layer is %.2g",
		       count, rates->body, rates->last_layer);
}

static uint64_t identity(const struct training *training)
{
	const struct preprocessing *preprocessing = feeder_preprocessing(&training->feeder);
	const accel_train_options *options = &training->job.options;
	const struct labelled_set *set = &training->job.training;
	const struct shape *shape = &training->feeder.shape;
	uint64_t numbers[] = { options->seed,	   options->batch,	  options->augment,
			       preprocessing->bgr, preprocessing->resize, preprocessing->anchor };
	uint64_t hash = hash_bytes(training->classifier.hash, numbers, sizeof(numbers));

	hash = hash_bytes(hash, preprocessing->mean, sizeof(preprocessing->mean));
	hash = hash_bytes(hash, preprocessing->std, sizeof(preprocessing->std));
	hash = hash_bytes(hash, preprocessing->fill, sizeof(preprocessing->fill));
	hash = hash_bytes(hash, &preprocessing->crop_fraction, sizeof(float));
	hash = hash_bytes(hash, shape->dims, shape->rank * sizeof(*shape->dims));
	hash = hash_bytes(hash, set->classes, set->samples.count * sizeof(*set->classes));
	for (int i = 0; i < options->label_count; i++)
		hash = hash_bytes(hash, options->labels[i], strlen(options->labels[i]));
	vector_for_each(weight, &training->weights.list)
		hash = hash_bytes(hash, weight->tensor->name, strlen(weight->tensor->name));
	return hash;
}

static int find_start(struct training *training, struct error *error)
{
	const struct training_job *job = &training->job;
	const char *path = training->checkpoint_path;
	struct checkpoint *state = &training->state;

	TRY(checkpoint_create(state, training->weights.total, identity(training), error));
	weights_get_initial(&training->weights, state->weights);
	if (access(path, F_OK) != 0)
		return job->options.resume ? job_say(job, "note", error,
						     "there is no %s, so starting anew", path)
					   : 0;
	if (!job->options.resume)
		return job_say(job, "warning", error,
			       "%s will be replaced after the first epoch; to go on from it, stop "
			       "now and give --resume",
			       path);
	TRY(checkpoint_read(state, path, error));
	if (state->header->epochs < 0 || state->header->epochs > job->options.epochs)
		return invalid_argument(error, "%s is already at epoch %lld, past the %d asked for",
					path, (long long)state->header->epochs,
					job->options.epochs);
	return job_say(job, "note", error, "resuming after epoch %lld",
		       (long long)state->header->epochs);
}

static int prepare(struct training *training, struct error *error)
{
	struct training_job *job = &training->job;

	if (!job->model->path)
		return invalid_argument(error, "to be trained, a model must be opened from its "
					       "file, with its own outputs");
	TRY(blame_model(job, classifier_read(&training->classifier, job, error), error));
	TRY(feeder_open(&training->feeder, job, error));
	TRY(blame_model(job, cut_model(training, error), error));
	training->learner = (struct learner){ .job = job,
					      .parts = &training->parts,
					      .weights = &training->weights,
					      .state = &training->state };
	TRY(choose_rates(training, error));
	TRY(find_start(training, error));
	TRY(blame_model(job, learner_open(&training->learner, error), error));
	return frozen_open(&training->frozen, training->parts.frozen, &training->feeder, error);
}

static int train(struct training *training, const accel_train_options *options, const char *path,
		 struct error *error)
{
	struct training_job *job = &training->job;

	TRY(job_accept(job, options, error));
	training->checkpoint_path = arena_printf(&job->arena, "%s.checkpoint", path);
	if (!training->checkpoint_path)
		return fail_no_memory(error);
	TRY(prepare(training, error));
	TRY(run_epochs(job, &training->frozen, &training->learner, training->rates,
		       training->checkpoint_path, error));
	TRY(weights_store(&training->weights, training->state.weights, &training->classifier,
			  error));
	TRY(classifier_write(&training->classifier, job, &training->feeder, path, error));
	unlink(training->checkpoint_path);
	return 0;
}

accel_status accel_train(accel_model *model, const accel_train_options *options, const char *path,
			 accel_error *error)
{
	struct training training = { .job.model = model };
	struct error cause;
	int status = model && options && path ? train(&training, options, path, &cause)
					      : missing_argument(&cause);

	frozen_close(&training.frozen);
	learner_close(&training.learner);
	blob_unref(training.state.bytes);
	parts_release(&training.parts);
	free(training.weights.list.items);
	feeder_close(&training.feeder);
	classifier_release(&training.classifier);
	arena_release(&training.job.arena);
	return api_result(status, &cause, error);
}
