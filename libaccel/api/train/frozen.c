// SPDX-License-Identifier: MIT
#include "libaccel/api/train/frozen.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/util.h"
#include "libaccel/exec/task.h"

#define CALIBRATION_SAMPLES 32
#define KEPT_SHARE_OF_MEMORY 4

static int calibration_count(const struct training_job *job)
{
	return (int)min64(job->training.samples.count, CALIBRATION_SAMPLES);
}

static accel_status fetch_for_calibration(void *user, int index, accel_session *session,
					  accel_error *error)
{
	struct feeder *feeder = user;
	int64_t count = feeder->job->training.samples.count;
	struct error cause;
	struct value input;
	int status = feeder_fetch(feeder, (int)(index * count / calibration_count(feeder->job)),
				  &input, &cause);

	if (!status)
		session_give_input(session, 0, &input, INPUT_GIVEN);
	return api_result(status, &cause, error);
}

static void show_calibration(void *user, const char *stage, int done, int total)
{
	struct feeder *feeder = user;

	samples_progress(&feeder->training, stage, done, total);
}

static int pass_warnings_on(const struct training_job *job, const char *summary,
			    struct error *error)
{
	cJSON *json = cJSON_Parse(summary);
	const cJSON *item;
	int status = json ? 0 : fail_no_memory(error);

	cJSON_ArrayForEach(item, cJSON_GetObjectItem(json, "warnings"))
		if (!status)
			status =
				job_say(job, "warning", error, "in quantising the frozen part: %s",
					cJSON_GetStringValue(cJSON_GetObjectItem(item, "message")));
	cJSON_Delete(json);
	return status;
}

static int move_to_device(accel_model **model, struct feeder *feeder, struct error *error)
{
	const struct training_job *job = feeder->job;
	accel_samples samples = { .size = sizeof(samples),
				  .fetch = fetch_for_calibration,
				  .progress = show_calibration,
				  .user = feeder,
				  .count = calibration_count(job),
				  .cancel = job->training.samples.cancel };
	char *summary = NULL, *file;
	accel_compile_options wishes = { .size = sizeof(wishes),
					 .calibration = &samples,
					 .summary = &summary };
	accel_model_options options = { .size = sizeof(options),
					.device = job->options.device,
					.threads = job->model->threads };
	accel_error cause;
	size_t bytes;
	int status = (int)accel_compile_memory(*model, &wishes, &file, &bytes, &cause);

	accel_model_close(*model);
	*model = NULL;
	if (!status)
		status = (int)accel_model_open_memory(file, bytes, &options, model, &cause);
	status = status ? fail(error, status, "%s", cause.message)
			: pass_warnings_on(job, summary, error);
	free(file);
	free(summary);
	TRY(status);
	return job_say(job, "note", error, "the frozen part runs on %s (%s)",
		       accel_model_device(*model), accel_model_target(*model));
}

static bool multiplies(const struct graph *graph)
{
	for_each_node(node, graph)
		if (node_macs(node) > 0)
			return true;
	return false;
}

static int open_lanes(struct frozen *frozen, const struct graph *graph, struct error *error)
{
	const struct training_job *job = frozen->feeder->job;
	accel_model *model;
	int status = 0;

	TRY(job_open_graph(job, graph, &model, error));
	if (job->options.device && multiplies(graph))
		status = move_to_device(&model, frozen->feeder, error);
	else if (job->options.device)
		status = job_say(job, "warning", error,
				 "no layer is frozen, so the device '%s' has nothing to do; "
				 "gradients are computed on the CPU",
				 job->options.device);
	/* Sessions take the devices in turn. */
	while (!status && frozen->lane_count < model->engine_count)
		status = session_create(model, &frozen->lanes[frozen->lane_count++].session, error);
	accel_model_close(model);
	return status;
}

static int finish_lane(struct frozen_lane *lane, struct error *error)
{
	uint8_t *next = lane->record;

	if (!next)
		return 0;
	lane->record = NULL;
	TRY(session_wait(lane->session, ACCEL_NO_TIMEOUT, error));
	for (int i = 0; i < lane->session->model->output_count; i++) {
		const struct value *output = &lane->session->outputs[i];

		next = mempcpy(next, output->data, value_bytes(output));
	}
	return 0;
}

static int finish_lanes(struct frozen *frozen, struct error *error)
{
	for (int i = 0; i < frozen->lane_count; i++)
		TRY(finish_lane(&frozen->lanes[i], error));
	return 0;
}

/* The lanes go on while the next sample is fetched, so they get copies. */
static int start_sample(struct frozen *frozen, const struct value *input, uint8_t *record,
			struct error *error)
{
	struct frozen_lane *lane = &frozen->lanes[frozen->turn];

	frozen->turn = (frozen->turn + 1) % frozen->lane_count;
	TRY(finish_lane(lane, error));
	TRY(session_own_input(lane->session, 0, &input->shape, INPUT_GIVEN, error));
	memcpy(lane->session->inputs->data, input->data, value_bytes(input));
	TRY(session_start(lane->session, NULL, error));
	lane->record = record;
	return 0;
}

static uint8_t *kept_record(const struct frozen *frozen, int sample)
{
	return frozen->kept->data + (sample - frozen->first_kept) * frozen->record_bytes;
}

static int keep_records(struct frozen *frozen, struct error *error)
{
	const struct training_job *job = frozen->feeder->job;
	int64_t memory = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	int64_t bytes = max64((int64_t)frozen->record_bytes, 1);
	int total = job_sample_count(job);
	int constant = job->options.augment ? job->validation.samples.count : total;
	int count = (int)min64(constant, min64(memory, PTRDIFF_MAX) / KEPT_SHARE_OF_MEMORY / bytes);

	if (count < constant)
		TRY(job_say(job, "note", error,
			    "the memory holds the frozen part's results for %d of %d samples; the "
			    "others are computed again in each epoch",
			    count, constant));
	frozen->first_kept = total - count;
	TRY(blob_reserve(&frozen->kept, count * bytes, 0, error));
	if (frozen->first_kept)
		TRY(blob_reserve(&frozen->passing, job->options.batch * bytes, 0, error));
	for (int sample = frozen->first_kept; sample < total; sample++) {
		struct value input;

		TRY(job_progress(job, "running the frozen part", sample - frozen->first_kept, count,
				 error));
		TRY(feeder_fetch(frozen->feeder, sample, &input, error));
		TRY(start_sample(frozen, &input, kept_record(frozen, sample), error));
	}
	return finish_lanes(frozen, error);
}

int frozen_open(struct frozen *frozen, const struct graph *graph, struct feeder *feeder,
		struct error *error)
{
	frozen->feeder = feeder;
	vector_for_each(port, &graph->outputs)
		frozen->record_bytes += tensor_bytes(port->tensor);
	TRY(open_lanes(frozen, graph, error));
	return keep_records(frozen, error);
}

void frozen_close(struct frozen *frozen)
{
	for (int i = 0; i < frozen->lane_count; i++)
		accel_session_destroy(frozen->lanes[i].session);
	blob_unref(frozen->kept);
	blob_unref(frozen->passing);
}

int frozen_get_records(struct frozen *frozen, const int *samples, int count, uint64_t random,
		       const uint8_t **records, struct error *error)
{
	struct feeder *feeder = frozen->feeder;
	const struct training_job *job = feeder->job;

	for (int i = 0; i < count; i++) {
		struct value input;
		uint8_t *record;

		if (samples[i] >= frozen->first_kept) {
			records[i] = kept_record(frozen, samples[i]);
			continue;
		}
		if (job->options.augment && samples[i] < job->training.samples.count)
			TRY(feeder_fetch_augmented(feeder, samples[i],
						   hash_bytes(random, &samples[i], sizeof(int)),
						   &input, error));
		else
			TRY(feeder_fetch(feeder, samples[i], &input, error));
		records[i] = record = frozen->passing->data + i * frozen->record_bytes;
		TRY(start_sample(frozen, &input, record, error));
	}
	return finish_lanes(frozen, error);
}
