/* SPDX-License-Identifier: MIT */
/* Ends a level's source file: builds the shared kernels on its primitives, and lists them all. */
#ifndef LIBACCEL_KERNELS_INTEGER_LEVEL_H
#define LIBACCEL_KERNELS_INTEGER_LEVEL_H

#include "libaccel/kernels/integer/element.h"
#include "libaccel/kernels/integer/output.h"
#include "libaccel/kernels/integer/window.h"

const struct int_kernels JOIN(int_kernels, LEVEL) = {
#ifdef HAS_DOT
	.pack_u8 = UKERNEL(u8_pack),
	.igemm_u8 = UKERNEL(u8_igemm),
#endif
#ifdef BUNDLE_QUADS
	.pack_bundles = UKERNEL(bundles_pack),
	.igemm_bundles = UKERNEL(bundles_igemm),
	.suits_bundles = UKERNEL(bundles_suit),
#endif
	.pack_s16 = UKERNEL(s16_pack),
	.igemm_s16 = UKERNEL(s16_igemm),
	.window_s16 = UKERNEL(s16_window),
#ifdef DEPTHWISE_VECTORS
	.depthwise = UKERNEL(s32_depthwise),
#endif
#ifdef STRIP_VECTORS
	.winograd_inputs = UKERNEL(winograd_inputs),
	.winograd_sums = UKERNEL(winograd_sums),
#endif
	.total = UKERNEL(s32_total),
	.map = UKERNEL(s32_map),
	.reduce = UKERNEL(s48_reduce),
	.widen = UKERNEL(s32_s48_widen),
	.load_sums = UKERNEL(s48_load),
	.store_sums = UKERNEL(s48_store),
	.unpack_records = UKERNEL(records_unpack),
	.rescale_wide = UKERNEL(s48_s32_rescale),
	.output = UKERNEL(s32_output),
};

#endif
