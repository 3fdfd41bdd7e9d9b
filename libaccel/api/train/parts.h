/* SPDX-License-Identifier: MIT */
/* A classifier cut in two. The features are what the frozen part hands the trained one. */
#ifndef LIBACCEL_API_TRAIN_PARTS_H
#define LIBACCEL_API_TRAIN_PARTS_H

#include "libaccel/api/train/weights.h"

/* Zero-initialise it, and release it whether or not cutting fails. */
struct parts {
	struct graph
		*frozen; /* from one sample to its features: all that needs no trained weight */
	/* From the features of a group of samples, and then the weights, to [group, classes]. */
	struct graph *trained;
	int feature_count;
	int group; /* at most the job's batch */
};

int parts_cut(struct parts *parts, const struct classifier *classifier,
	      const struct weights *weights, struct training_job *job, struct error *error);
void parts_release(struct parts *parts);

#endif
