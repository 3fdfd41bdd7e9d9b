// SPDX-License-Identifier: MIT
#include "libaccel/api/train/epochs.h"

#include <math.h>
#include <stdio.h>

#include "compiler/base/random.h"
#include "compiler/base/util.h"

/* Adam's first steps move every weight by the whole rate, however little it matters. */
#define WARM_UP_SHARE 0.1
/* Of the loss at the start, or of that of guessing if it is more. */
#define DIVERGED_FACTOR 20
/* Of the loss of a model that knows only how common each class is. */
#define UNLEARNT_SHARE 0.95

struct course {
	struct training_job *job;
	struct frozen *frozen;
	struct learner *learner;
	struct checkpoint_header *done;
	struct rates peak;
	int *order; /* of all samples; only the training's are shuffled */
	const uint8_t **records;
	int batches;
	double *batch_losses;
	struct tally training, validation, final;
};

static void shuffle(int *order, int count, uint64_t *random)
{
	for (int i = 0; i < count; i++) {
		int other = (int)(next_uniform(random) * (i + 1));

		order[i] = order[other];
		order[other] = i;
	}
}

/* They rise and fall in straight lines. Steps are counted from 1. */
static struct rates rates_at(const struct course *course, int64_t step)
{
	double steps = (double)course->batches * course->job->options.epochs;
	double peak = ceil(steps * WARM_UP_SHARE);
	double share = fmin((double)step / peak, (steps + 1 - (double)step) / (steps + 1 - peak));

	return (struct rates){ course->peak.body * share, course->peak.last_layer * share };
}

static int fetch_batch(struct course *course, int first, int end, uint64_t random,
		       struct batch *batch, struct error *error)
{
	*batch = (struct batch){ course->order + first, course->records,
				 (int)min64(course->job->options.batch, end - first) };
	return frozen_get_records(course->frozen, batch->samples, batch->count, random,
				  course->records, error);
}

static int diverged(const struct course *course, double loss, struct error *error)
{
	return invalid_argument(
		error,
		"the loss has diverged in epoch %lld, from %.3g to %.3g; try a "
		"lower rate than %g",
		(long long)course->done->epochs + 1, course->done->first_loss, fabs(loss),
		course->learner->weights->last_layer ? course->peak.body : course->peak.last_layer);
}

static int take_step(struct course *course, int index, uint64_t random, struct error *error)
{
	const struct training_job *job = course->job;
	int64_t step = course->done->epochs * course->batches + index + 1;
	double before = course->training.loss, loss;
	struct batch batch;

	TRY(fetch_batch(course, index * job->options.batch, job->training.samples.count, random,
			&batch, error));
	TRY(learner_step(course->learner, &batch, step, rates_at(course, step), &course->training,
			 error));
	course->batch_losses[index] = loss = (course->training.loss - before) / batch.count;
	if (step == 1)
		course->done->first_loss = loss;
	return isfinite(loss) ? 0 : diverged(course, loss, error);
}

static int train(struct course *course, struct error *error)
{
	const accel_train_options *options = &course->job->options;
	uint64_t random = options->seed + ((uint64_t)course->done->epochs << 32);
	char stage[64];

	shuffle(course->order, course->job->training.samples.count, &random);
	course->training = (struct tally){ 0 };
	for (int index = 0; index < course->batches; index++) {
		int length = snprintf(stage, sizeof(stage), "epoch %d/%d",
				      (int)course->done->epochs + 1, options->epochs);

		if (index)
			snprintf(stage + length, sizeof(stage) - length, ", loss %.4f",
				 course->training.loss / course->training.count);
		TRY(job_progress(course->job, stage, index, course->batches, error));
		TRY(take_step(course, index, random, error));
	}
	return 0;
}

static int judge(struct course *course, int first, int end, struct tally *tally,
		 struct error *error)
{
	*tally = (struct tally){ 0 };
	while (first + tally->count < end) {
		struct batch batch;

		TRY(job_progress(course->job, "validating", tally->count, end - first, error));
		TRY(fetch_batch(course, first + tally->count, end, 0, &batch, error));
		TRY(learner_judge(course->learner, &batch, tally, error));
	}
	return 0;
}

static int check_loss(const struct course *course, const struct tally *tally, struct error *error)
{
	double start = fmax(course->done->first_loss, log(course->job->options.label_count));
	double loss = tally->loss / tally->count;

	return loss <= DIVERGED_FACTOR * start ? 0 : diverged(course, loss, error);
}

/* A batch's loss is from before its step, so nothing has yet tried the last one. */
static int check_last_step(struct course *course, struct error *error)
{
	TRY(judge(course, 0, course->job->options.batch, &course->final, error));
	return check_loss(course, &course->final, error);
}

static int report_epoch(const struct course *course, struct error *error)
{
	const struct tally *training = &course->training, *validation = &course->validation;
	struct json json = { .root = cJSON_CreateObject() };
	double validated = validation->count ? (double)validation->count : NAN;

	json_add_count(&json, json.root, "epoch", course->done->epochs);
	json_add_count(&json, json.root, "epochs", course->job->options.epochs);
	json_add_number(&json, json.root, "loss", training->loss / training->count);
	json_add_number(&json, json.root, "accuracy", (double)training->right / training->count);
	json_add_number(&json, json.root, "validation_loss", validation->loss / validated);
	json_add_number(&json, json.root, "validation_accuracy", validation->right / validated);
	json_add(&json, json.root, "batch_losses",
		 cJSON_CreateDoubleArray(course->batch_losses, course->batches));
	return job_report(course->job, &json, error);
}

static int run_epoch(struct course *course, const char *checkpoint_path, struct error *error)
{
	const struct training_job *job = course->job;

	TRY(train(course, error));
	TRY(check_loss(course, &course->training, error));
	if (course->done->epochs + 1 == job->options.epochs)
		TRY(check_last_step(course, error));
	TRY(judge(course, job->training.samples.count, job_sample_count(job), &course->validation,
		  error));
	course->done->epochs++;
	TRY(checkpoint_write(course->learner->state, checkpoint_path, error));
	return report_epoch(course, error);
}

static int warn_if_unlearnt(const struct course *course, struct error *error)
{
	struct training_job *job = course->job;
	double *shares = arena_alloc(&job->arena, job->options.label_count, sizeof(*shares));
	double loss = course->training.loss / course->training.count, guessing = 0;

	if (!shares)
		return fail_no_memory(error);
	for (int i = 0; i < course->training.count; i++)
		shares[job_class_of(job, i)] += 1.0 / course->training.count;
	for (int i = 0; i < job->options.label_count; i++)
		guessing -= shares[i] * log(shares[i]);
	if (fmin(loss, course->final.loss / course->final.count) < UNLEARNT_SHARE * guessing)
		return 0;
	return job_say(
		job, "warning", error,
		"the model has learnt next to nothing: its loss is %.3g, and that of guessing "
		"%.3g; try more epochs or another rate, and check the mean and std",
		loss, guessing);
}

int run_epochs(struct training_job *job, struct frozen *frozen, struct learner *learner,
	       struct rates rates, const char *checkpoint_path, struct error *error)
{
	struct course course = {
		.job = job,
		.frozen = frozen,
		.learner = learner,
		.done = learner->state->header,
		.peak = rates,
		.order = arena_alloc(&job->arena, job_sample_count(job), sizeof(int)),
		.records = arena_alloc(&job->arena, job->options.batch, sizeof(uint8_t *)),
		.batches = (int)ceil_div(job->training.samples.count, job->options.batch),
	};

	course.batch_losses = arena_alloc(&job->arena, course.batches, sizeof(double));
	if (job->arena.failed)
		return fail_no_memory(error);
	for (int i = 0; i < job_sample_count(job); i++)
		course.order[i] = i;
	while (course.done->epochs < job->options.epochs)
		TRY(run_epoch(&course, checkpoint_path, error));
	return course.training.count ? warn_if_unlearnt(&course, error) : 0;
}
