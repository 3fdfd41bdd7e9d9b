/* SPDX-License-Identifier: MIT */
/* Runs the frozen part, on the CPU or on all the chosen devices, and keeps what it gives. */
#ifndef LIBACCEL_API_TRAIN_FROZEN_H
#define LIBACCEL_API_TRAIN_FROZEN_H

#include "libaccel/api/train/feeder.h"

/* A sample in flight. There is one of these for each device. */
struct frozen_lane {
	accel_session *session;
	uint8_t *record; /* where the result goes; NULL while idle */
};

/*
 * A sample's record holds its features, one after the other. Zero-initialise it, and close it
 * whether or not opening fails.
 */
struct frozen {
	struct feeder *feeder;
	struct frozen_lane lanes[MAX_DEVICES];
	int lane_count, turn;
	size_t record_bytes;
	/* The records of the last samples are kept, as many as fit. */
	int first_kept;
	struct blob *kept;
	struct blob *passing; /* room for a batch of the others */
};

/* It has then run for every sample that it keeps. */
int frozen_open(struct frozen *frozen, const struct graph *graph, struct feeder *feeder,
		struct error *error);
void frozen_close(struct frozen *frozen);
/* For up to a batch of samples. The records last until the next call. */
int frozen_get_records(struct frozen *frozen, const int *samples, int count, uint64_t random,
		       const uint8_t **records, struct error *error);

#endif
