/* SPDX-License-Identifier: MIT */
/* Runs the trained part: to judge samples, to take their gradient, and to follow it. */
#ifndef LIBACCEL_API_TRAIN_LEARNER_H
#define LIBACCEL_API_TRAIN_LEARNER_H

#include "libaccel/api/train/checkpoint.h"
#include "libaccel/api/train/parts.h"

/* Zero-initialise it, and close it whether or not opening fails. */
struct learner {
	const struct training_job *job;
	const struct parts *parts;
	const struct weights *weights;
	struct checkpoint *state;
	accel_session *forward, *backward, *optimiser;
	struct blob *gradient;
};

struct batch {
	const int *samples;
	const uint8_t **records;
	int count;
};

struct tally {
	double loss; /* summed */
	int right, count;
};

struct rates {
	double body, last_layer;
};

/* The members up to `state` are set. */
int learner_open(struct learner *learner, struct error *error);
void learner_close(struct learner *learner);
/* Both add to the tally. */
int learner_judge(struct learner *learner, const struct batch *batch, struct tally *tally,
		  struct error *error);
/* Steps are counted from 1. */
int learner_step(struct learner *learner, const struct batch *batch, int64_t step,
		 struct rates rates, struct tally *tally, struct error *error);

#endif
