/* SPDX-License-Identifier: MIT */
/* Builds every kernel on the vec_LEVEL.h that was included before it. */
#ifndef LIBACCEL_KERNELS_BACKWARD_TABLE_H
#define LIBACCEL_KERNELS_BACKWARD_TABLE_H

#include "libaccel/kernels/backward/elementwise.h"
#include "libaccel/kernels/backward/norms.h"
#include "libaccel/kernels/backward/outer.h"
#include "libaccel/kernels/backward/window.h"
#include "libaccel/kernels/backward/winograd.h"

const struct backward_kernels KERNEL(backward) = {
	.outer = KERNEL(outer),
	.winograd_dy = KERNEL(winograd_dy),
	.winograd_taps = KERNEL(winograd_taps),
	.copy = KERNEL(copy),
	.column_sums = KERNEL(column_sums),
	.max_pool = KERNEL(max_pool_back),
	.slope = KERNEL(slope),
	.moments = KERNEL(mixed_moments),
	.mix = KERNEL(mix),
	.normalise = KERNEL(normalise_back),
	.update = KERNEL(update),
};

#endif
