/* SPDX-License-Identifier: MIT */
/* Depthwise convolutions and pools of float32. */
#ifndef LIBACCEL_CPU_TUNED_CHANNELWISE_H
#define LIBACCEL_CPU_TUNED_CHANNELWISE_H

#include "libaccel/cpu/tuned/sweep.h"

struct channelwise {
	const struct f32_kernels *kernels;
	const struct sweep *sweep;
	enum f32_window_kind kind;
	bool count_padding;
	struct f32_activation activation;
	struct operands operands; /* weights are [taps][channels]; there is no addend */
};

void channelwise_run(const struct channelwise *job, const struct cpu_task *task,
		     const struct cpu_call *call);

#endif
