/* SPDX-License-Identifier: MIT */
/* All that training changes. It lies in memory as it does in the file. */
#ifndef LIBACCEL_API_TRAIN_CHECKPOINT_H
#define LIBACCEL_API_TRAIN_CHECKPOINT_H

#include "compiler/base/memory.h"

struct checkpoint_header {
	uint64_t hash;	   /* of all that follows */
	uint64_t identity; /* of the model, the samples and the options that must stay the same */
	int64_t epochs;	   /* that are done */
	double first_loss;
};

/* Zero-initialise it, and unref the bytes. */
struct checkpoint {
	struct blob *bytes;
	struct checkpoint_header *header;
	float *weights, *moments, *squares; /* the last two are Adam's */
};

/* With zeroes for so many weights. */
int checkpoint_create(struct checkpoint *checkpoint, size_t count, uint64_t identity,
		      struct error *error);
/* Refuses a file of another identity. */
int checkpoint_read(struct checkpoint *checkpoint, const char *path, struct error *error);
int checkpoint_write(struct checkpoint *checkpoint, const char *path, struct error *error);

#endif
