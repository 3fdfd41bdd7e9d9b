/* SPDX-License-Identifier: MIT */
/* Fetches the caller's samples as the model's input, one at a time and all of one shape. */
#ifndef LIBACCEL_API_TRAIN_FEEDER_H
#define LIBACCEL_API_TRAIN_FEEDER_H

#include "libaccel/api/samples.h"
#include "libaccel/api/train/job.h"
#include "libaccel/vision/image.h"

/* Zero-initialise it, and close it whether or not opening fails. */
struct feeder {
	const struct training_job *job;
	accel_model *model; /* of no nodes: it only lends sessions */
	struct sample_source training, validation;
	struct shape shape;
	bool gets_images; /* so that the preprocessing counts */
	struct image_layout layout;
	struct blob *augmented;
};

int feeder_open(struct feeder *feeder, const struct training_job *job, struct error *error);
void feeder_close(struct feeder *feeder);
/* A change holds for later samples. */
struct preprocessing *feeder_preprocessing(const struct feeder *feeder);
/* The input lasts until the next fetch. */
int feeder_fetch(struct feeder *feeder, int sample, struct value *input, struct error *error);
/* With the job's augmentation, as drawn from `random`. */
int feeder_fetch_augmented(struct feeder *feeder, int sample, uint64_t random, struct value *input,
			   struct error *error);

#endif
