/* SPDX-License-Identifier: MIT */
/* The passes over the samples. */
#ifndef LIBACCEL_API_TRAIN_EPOCHS_H
#define LIBACCEL_API_TRAIN_EPOCHS_H

#include "libaccel/api/train/frozen.h"
#include "libaccel/api/train/learner.h"

/* Those that the learner's state still lacks, with a checkpoint after each. `rates` are peaks. */
int run_epochs(struct training_job *job, struct frozen *frozen, struct learner *learner,
	       struct rates rates, const char *checkpoint_path, struct error *error);

#endif
