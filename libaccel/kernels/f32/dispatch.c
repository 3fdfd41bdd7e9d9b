// SPDX-License-Identifier: MIT
#include "libaccel/kernels/f32/f32.h"

const struct f32_kernels *f32_kernels(enum simd_level level)
{
	switch (level) {
#if defined(__x86_64__)
	case SIMD_AVX2:
	case SIMD_AVXVNNI:
		return &f32_kernels__avx2;
	case SIMD_AVX512:
	case SIMD_AVX512VNNI:
		return &f32_kernels__avx512;
#elif defined(__aarch64__) || defined(__arm__)
	case SIMD_NEON:
		return &f32_kernels__neon;
#endif
	default:
		return &f32_kernels__scalar;
	}
}
