/* SPDX-License-Identifier: MIT */
/* Depthwise convolutions and pools of float32. */
#ifndef LIBACCEL_CPU_TUNED_CHANNELWISE_H
#define LIBACCEL_CPU_TUNED_CHANNELWISE_H

#include "libaccel/cpu/tuned/sweep.h"
#include "libaccel/cpu/tuned/weights.h"

struct channelwise {
	const struct f32_kernels *kernels;
	const struct sweep *sweep;
	enum f32_window_kind kind;
	bool count_padding;
	struct f32_activation activation;
	struct operands operands; /* weights are [taps][channels]; there is no addend */
};

/* A depthwise layer's weights, to be packed as [taps][channels]. */
static inline struct matrix depthwise_matrix(const struct sweep *sweep)
{
	return (struct matrix){ .groups = 1,
				.columns = sweep->input_channels,
				.depth = 1,
				.taps = sweep_taps(sweep),
				.column_step = sweep_taps(sweep),
				.panel = sweep->input_channels,
				.lanes = 1,
				.depth_block = 1 };
}

/* Whether depthwise_run_row() takes this window. Its rows count through the batch. */
bool depthwise_has_rows(const struct sweep *sweep);
void depthwise_run_row(const struct channelwise *job, int64_t index, float *output);
void channelwise_run(const struct channelwise *job, const struct cpu_task *task,
		     const struct cpu_call *call);

#endif
