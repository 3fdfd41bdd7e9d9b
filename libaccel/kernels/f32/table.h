/* SPDX-License-Identifier: MIT */
/* Builds every kernel on the vec_LEVEL.h that was included before it. */
#ifndef LIBACCEL_KERNELS_F32_TABLE_H
#define LIBACCEL_KERNELS_F32_TABLE_H

#include "libaccel/kernels/f32/convert.h"
#include "libaccel/kernels/f32/depthwise.h"
#include "libaccel/kernels/f32/dot.h"
#include "libaccel/kernels/f32/elementwise.h"
#include "libaccel/kernels/f32/gemm.h"
#include "libaccel/kernels/f32/reduce.h"
#include "libaccel/kernels/f32/sample.h"
#include "libaccel/kernels/f32/search.h"
#include "libaccel/kernels/f32/window.h"
#include "libaccel/kernels/f32/winograd.h"

const struct f32_kernels KERNEL(kernels) = {
	.lanes = LANES,
	.panel = (size_t)GEMM_VECTORS * LANES,
	.tile_rows = GEMM_ROWS(GEMM_VECTORS),
	.gemm = KERNEL(gemm),
	.dot = KERNEL(dot),
	.window = KERNEL(window),
	.depthwise = KERNEL(depthwise),
	.winograd_weights = KERNEL(winograd_weights),
	.winograd_input = KERNEL(winograd_input),
	.winograd_output = KERNEL(winograd_output),
	.unary = KERNEL(unary),
	.binary = KERNEL(binary),
	.affine = KERNEL(affine),
	.blend = KERNEL(blend),
	.softmax = KERNEL(softmax),
	.normalise = KERNEL(normalise),
	.totals = KERNEL(totals),
	.moments = KERNEL(moments),
	.transpose = KERNEL(transpose),
	.quantise = KERNEL(quantise),
	.dequantise = KERNEL(dequantise),
	.skip_less = KERNEL(skip_less),
	.skip_boxes = KERNEL(skip_boxes),
	.locate_bilinear = KERNEL(locate_bilinear),
	.sample = KERNEL(sample),
};

#endif
