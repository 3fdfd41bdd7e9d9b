/* SPDX-License-Identifier: MIT */
/* The user's ONNX file, with the last layer that will be trained. */
#ifndef LIBACCEL_API_TRAIN_CLASSIFIER_H
#define LIBACCEL_API_TRAIN_CLASSIFIER_H

#include "compiler/file/onnx/document.h"
#include "libaccel/api/train/feeder.h"

/* Zero-initialise it, and release it whether or not reading fails. */
struct classifier {
	struct onnx_document *document;
	struct last_layer layer;
	struct graph *graph; /* of the document, as imported, but with the shape of one sample */
	uint64_t hash;	     /* of the document before training */
};

int classifier_read(struct classifier *classifier, const struct training_job *job,
		    struct error *error);
/* Settles the input's shape and the last layer. */
int classifier_adapt(struct classifier *classifier, const struct training_job *job,
		     const struct shape *input, struct error *error);
/* With the job's labels and the feeder's preprocessing. */
int classifier_write(struct classifier *classifier, struct training_job *job,
		     const struct feeder *feeder, const char *path, struct error *error);
void classifier_release(struct classifier *classifier);

#endif
