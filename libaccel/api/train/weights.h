/* SPDX-License-Identifier: MIT */
/* Which of a classifier's constants are trained. Their values lie in one array of floats. */
#ifndef LIBACCEL_API_TRAIN_WEIGHTS_H
#define LIBACCEL_API_TRAIN_WEIGHTS_H

#include "libaccel/api/train/classifier.h"

struct weight {
	const struct tensor *tensor; /* in the classifier's graph, with the first values */
	size_t offset, count;
};

/* Zero-initialise it, and free() the list's items. */
struct weights {
	VECTOR(struct weight) list;
	size_t last_layer; /* where that starts in the array; it comes last */
	size_t total;
};

int weights_choose(struct weights *weights, const struct classifier *classifier,
		   struct training_job *job, struct error *error);
void weights_get_initial(const struct weights *weights, float *values);
int weights_store(const struct weights *weights, const float *values, struct classifier *classifier,
		  struct error *error);

#endif
