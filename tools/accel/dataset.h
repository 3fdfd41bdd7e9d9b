/* SPDX-License-Identifier: MIT */
/* The labelled files of a training, as the library's samples. */
#ifndef TOOLS_ACCEL_DATASET_H
#define TOOLS_ACCEL_DATASET_H

#include "tools/accel/class_folders.h"
#include "tools/accel/source.h"

struct labelled_files {
	accel_samples library;
	const struct network *network;
	struct class_folders set;
	struct source current;
};

/* Zero-initialise it, and release it even if finding fails. */
struct dataset {
	struct strings labels;
	struct labelled_files training, validation;
	char *training_folder, *validation_folder; /* the second may be NULL */
};

/* Files that cannot be read get a warning, and are left out. */
accel_status dataset_find(struct dataset *dataset, const struct network *network,
			  const struct options *options, accel_error *error);
void dataset_release(struct dataset *dataset);

#endif
