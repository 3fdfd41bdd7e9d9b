/* SPDX-License-Identifier: MIT */
/* What every step of a training sees: the caller's wishes, and the way to answer. */
#ifndef LIBACCEL_API_TRAIN_JOB_H
#define LIBACCEL_API_TRAIN_JOB_H

#include "libaccel/api/json.h"
#include "libaccel/api/model.h"

/* Labelled samples. There may be none for validation. */
struct labelled_set {
	accel_samples samples;
	const int *classes;
};

struct training_job {
	accel_model *model;
	accel_train_options options; /* with the defaults filled in, but for the rate */
	struct labelled_set training, validation;
	struct arena arena;
};

/* Samples are numbered through both sets, the validation's last. */
int job_sample_count(const struct training_job *job);
int job_class_of(const struct training_job *job, int sample);

/* Takes the options, and checks them. The model is set. */
int job_accept(struct training_job *job, const accel_train_options *given, struct error *error);
/* Fails if the caller has cancelled. */
int job_progress(const struct training_job *job, const char *stage, int done, int total,
		 struct error *error);
/* Releases the report. */
int job_report(const struct training_job *job, struct json *report, struct error *error);
/* `kind` is "note" or "warning". */
int job_say(const struct training_job *job, const char *kind, struct error *error,
	    const char *format, ...) __attribute__((format(printf, 4, 5)));
/* A model of this graph on the CPU, with the job's threads. */
int job_open_graph(const struct training_job *job, const struct graph *graph, accel_model **model,
		   struct error *error);
/* Likewise, but only a session keeps it. */
int job_start_graph(const struct training_job *job, const struct graph *graph,
		    accel_session **session, struct error *error);

#endif
