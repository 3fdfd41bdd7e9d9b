/* SPDX-License-Identifier: MIT */
/* What calibration learns of a tensor in one pass, channel by channel. */
#ifndef COMPILER_QUANT_STATISTICS_H
#define COMPILER_QUANT_STATISTICS_H

#include "compiler/base/memory.h"

enum side {
	SIDE_BELOW,
	SIDE_ABOVE,
	SIDE_COUNT
};

/* How far each sample reached on one side of zero. */
struct tail {
	double sum, squares;
	float peak;
	int peak_hits;
};

struct channel_statistics {
	double sum, squares, nonzero;
	struct tail tails[SIDE_COUNT];
};

struct statistics {
	int channels, samples;
	int64_t rows; /* elements of each channel, in all samples */
	bool overflowed; /* some value was infinite or not a number */
	struct channel_statistics of[];
};

struct statistics *statistics_create(struct arena *arena, int channels);
void statistics_add(struct statistics *statistics, const float *data, int64_t count);

double statistics_mean(const struct statistics *statistics, int64_t channel);
double statistics_variance(const struct statistics *statistics, int64_t channel);
double statistics_mean_square(const struct statistics *statistics, int64_t channel);
/* The share of values that are not zero, and so have a rounding error. */
double statistics_activity(const struct statistics *statistics, int64_t channel);
/* The furthest that any channel reached. */
float statistics_peak(const struct statistics *statistics, enum side side);

/*
 * For each channel, the reach that makes rounding plus clipping error least on unseen samples.
 * `steps` cover it, and `sharers` channels have the same scale.
 */
void statistics_reach(const struct statistics *statistics, enum side side, double steps,
		      int sharers, float *reach);

#endif
