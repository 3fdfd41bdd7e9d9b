// SPDX-License-Identifier: MIT
#include "compiler/quant/statistics.h"

#include <math.h>
#include <stdlib.h>

#include "compiler/base/util.h"
#include "compiler/quant/tune.h"

#define LANES 16
#define BLOCK_CHANNELS 256
#define BLOCK_ROWS 1024 /* few enough for float sums */

struct block {
	float sum[BLOCK_CHANNELS], squares[BLOCK_CHANNELS], nonzero[BLOCK_CHANNELS];
	float low[BLOCK_CHANNELS], high[BLOCK_CHANNELS];
};

struct statistics *statistics_create(struct arena *arena, int channels)
{
	struct statistics *statistics = arena_alloc(
		arena, 1, sizeof(*statistics) + (size_t)channels * sizeof(statistics->of[0]));

	if (statistics)
		statistics->channels = channels;
	return statistics;
}

static inline void add_lanes(struct block *restrict block, const float *restrict row, int first,
			     int count)
{
	for (int lane = 0; lane < count; lane++) {
		int i = first + lane;

		block->sum[i] += row[i];
		block->squares[i] += row[i] * row[i];
		block->nonzero[i] += row[i] != 0 ? 1.0f : 0.0f;
		block->low[i] = row[i] < block->low[i] ? row[i] : block->low[i];
		block->high[i] = row[i] > block->high[i] ? row[i] : block->high[i];
	}
}

/* A fixed count lets the compiler vectorise at -O2. */
static void add_row(struct block *restrict block, const float *restrict row, int width)
{
	int i = 0;

	for (; i + LANES <= width; i += LANES)
		add_lanes(block, row, i, LANES);
	add_lanes(block, row, i, width - i);
}

static void add_to_tail(struct tail *tail, float reach)
{
	tail->sum += reach;
	tail->squares += (double)reach * reach;
	if (reach > tail->peak) {
		tail->peak = reach;
		tail->peak_hits = 0;
	}
	tail->peak_hits += reach == tail->peak;
}

void statistics_add(struct statistics *statistics, const float *data, int64_t count)
{
	int channels = statistics->channels;
	int64_t rows = count / channels;

	if (!rows)
		return;
	for (int first = 0; first < channels; first += BLOCK_CHANNELS) {
		struct channel_statistics *of = &statistics->of[first];
		int width = (int)min64(BLOCK_CHANNELS, channels - first);
		struct block block = { 0 };

		for (int64_t row = 0; row < rows; row++) {
			add_row(&block, data + row * channels + first, width);
			if ((row + 1) % BLOCK_ROWS && row + 1 < rows)
				continue;
			for (int i = 0; i < width; i++) {
				of[i].sum += block.sum[i];
				of[i].squares += block.squares[i];
				of[i].nonzero += block.nonzero[i];
				block.sum[i] = block.squares[i] = block.nonzero[i] = 0;
			}
		}
		for (int i = 0; i < width; i++) {
			add_to_tail(&of[i].tails[SIDE_BELOW], -block.low[i]);
			add_to_tail(&of[i].tails[SIDE_ABOVE], block.high[i]);
			statistics->overflowed |= !isfinite(of[i].squares);
		}
	}
	statistics->rows += rows;
	statistics->samples++;
}

static const struct channel_statistics *channel_of(const struct statistics *statistics,
						   int64_t channel)
{
	return &statistics->of[statistics->channels > 1 ? channel : 0];
}

double statistics_mean(const struct statistics *statistics, int64_t channel)
{
	return channel_of(statistics, channel)->sum / (double)max64(statistics->rows, 1);
}

double statistics_variance(const struct statistics *statistics, int64_t channel)
{
	double mean = statistics_mean(statistics, channel);

	return fmax(statistics_mean_square(statistics, channel) - mean * mean, 0);
}

double statistics_mean_square(const struct statistics *statistics, int64_t channel)
{
	return channel_of(statistics, channel)->squares / (double)max64(statistics->rows, 1);
}

double statistics_activity(const struct statistics *statistics, int64_t channel)
{
	return channel_of(statistics, channel)->nonzero / (double)max64(statistics->rows, 1);
}

float statistics_peak(const struct statistics *statistics, enum side side)
{
	float peak = 0;

	for (int i = 0; i < statistics->channels; i++)
		peak = fmaxf(peak, statistics->of[i].tails[side].peak);
	return peak;
}

/*
 * The samples' extremes are taken to follow Gumbel's law, whose tail falls by a factor of e with
 * each `spread`. A lone far sample counts as evidence of a long tail.
 */
#define GUMBEL_SPREAD_PER_DEVIATION 0.78
#define GUMBEL_MEAN_OVER_MODE 0.577
/* A sample's extreme has neighbours nearly as large, which are clipped with it. */
#define CLIPPED_TOGETHER TUNE("CT", 4)
/* What few samples, or a channel that they hardly woke, leave unknown. */
#define LEAST_SPREAD_OF_ONE_SAMPLE 0.12
#define LEAST_SPREAD_OF_MEAN TUNE("LS", 0.25)

static double tail_spread(const struct tail *tail, double samples)
{
	double mean = tail->sum / samples;
	double deviation = sqrt(fmax(tail->squares / samples - mean * mean, 0));

	return fmax(fmax(GUMBEL_SPREAD_PER_DEVIATION * deviation,
			 (tail->peak - mean) / (log(samples) + 1)),
		    LEAST_SPREAD_OF_ONE_SAMPLE * tail->peak / sqrt(samples));
}

/*
 * A sample of n elements has the rounding error n (r / steps)^2 / 12 and the expected clipping
 * error 2 m spread^2 exp((mode - r) / spread). This finds where their slopes cancel.
 */
static double balance(double mode, double spread, double elements, double steps)
{
	double reach = mode + 4 * spread;

	for (int i = 0; i < 2; i++) {
		double ratio = 12 * CLIPPED_TOGETHER * spread * steps * steps / (elements * reach);

		reach = mode + spread * fmax(log(ratio), 2);
	}
	return reach;
}

void statistics_reach(const struct statistics *statistics, enum side side, double steps,
		      int sharers, float *reach)
{
	double samples = (double)max64(statistics->samples, 1), least = 0;
	double elements = (double)max64(statistics->rows, 1) / samples * sharers;

	for (int i = 0; i < statistics->channels; i++)
		least += tail_spread(&statistics->of[i].tails[side], samples);
	least *= LEAST_SPREAD_OF_MEAN / statistics->channels;
	for (int i = 0; i < statistics->channels; i++) {
		const struct tail *tail = &statistics->of[i].tails[side];
		double spread = fmax(tail_spread(tail, samples), least);
		double mode = fmax(tail->sum / samples - GUMBEL_MEAN_OVER_MODE * spread, 0);

		reach[i] = spread > 0 ? (float)balance(mode, spread, elements, steps) : 0;
	}
}
