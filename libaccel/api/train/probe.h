/* SPDX-License-Identifier: MIT */
/* What the last layer's input says, on a few samples, about settings that were left out. */
#ifndef LIBACCEL_API_TRAIN_PROBE_H
#define LIBACCEL_API_TRAIN_PROBE_H

#include "libaccel/api/train/classifier.h"

/*
 * Gives the feeder a normalisation, if it gets images and has none. `magnitude` is the usual sum
 * of the absolute values that one class's weights multiply.
 */
int probe_classifier(const struct classifier *classifier, struct feeder *feeder,
		     struct training_job *job, double *magnitude, struct error *error);

#endif
