// SPDX-License-Identifier: MIT
#include "libaccel/kernels/integer/integer.h"

extern const struct int_kernels int_kernels__scalar, int_kernels__avx2, int_kernels__avxvnni,
	int_kernels__avx512, int_kernels__avx512vnni, int_kernels__neon;

const struct int_kernels *int_kernels_select(enum simd_level level)
{
	switch (level) {
#if defined(__x86_64__)
	case SIMD_AVX2:
		return &int_kernels__avx2;
	case SIMD_AVXVNNI:
		return &int_kernels__avxvnni;
	case SIMD_AVX512:
		return &int_kernels__avx512;
	case SIMD_AVX512VNNI:
		return &int_kernels__avx512vnni;
#elif defined(__aarch64__) || defined(__arm__)
	case SIMD_NEON:
		return &int_kernels__neon;
#endif
	default:
		return &int_kernels__scalar;
	}
}
