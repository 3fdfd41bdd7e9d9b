/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_KERNELS_FEATURES_H
#define LIBACCEL_KERNELS_FEATURES_H

#include <stdbool.h>

/* A source file whose name ends in a level, such as gemm_avx2.c, is built with its flags. */
enum simd_level {
	SIMD_SCALAR,
	SIMD_AVX2,	 /* with FMA and F16C */
	SIMD_AVXVNNI,	 /* AVX2 and the 256-bit dot products */
	SIMD_AVX512,	 /* F, BW, DQ and VL */
	SIMD_AVX512VNNI, /* those and the dot products */
	SIMD_NEON,
	SIMD_LEVEL_COUNT
};

const char *simd_name(enum simd_level level);
bool simd_supported(enum simd_level level);
/* The best that this CPU has, or the supported level that $ACCEL_SIMD names. */
enum simd_level simd_detect(void);

#endif
