// SPDX-License-Identifier: MIT
#include "libaccel/kernels/features.h"

#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>

#ifdef __x86_64__
#include <cpuid.h>

static bool has_avx_vnni(void)
{
	unsigned int eax, ebx, ecx, edx;

	return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}
#endif

const char *simd_name(enum simd_level level)
{
	static const char *const names[] = { "scalar", "avx2",	     "avxvnni",
					     "avx512", "avx512vnni", "neon" };

	return names[level];
}

bool simd_supported(enum simd_level level)
{
	switch (level) {
	case SIMD_SCALAR:
		return true;
#if defined(__x86_64__)
	case SIMD_AVX2:
		return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
	case SIMD_AVXVNNI:
		return __builtin_cpu_supports("avx2") && has_avx_vnni();
	case SIMD_AVX512:
	case SIMD_AVX512VNNI:
		return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
		       __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl") &&
		       (level == SIMD_AVX512 || __builtin_cpu_supports("avx512vnni"));
#elif defined(__aarch64__)
	case SIMD_NEON:
		return getauxval(AT_HWCAP) & HWCAP_ASIMD;
#elif defined(__arm__)
	case SIMD_NEON:
		return getauxval(AT_HWCAP) & HWCAP_ARM_NEON;
#endif
	default:
		return false;
	}
}

enum simd_level simd_detect(void)
{
	const char *wanted = getenv("ACCEL_SIMD");
	enum simd_level best = SIMD_SCALAR;

	for (enum simd_level level = SIMD_SCALAR; level < SIMD_LEVEL_COUNT; level++) {
		if (!simd_supported(level))
			continue;
		if (wanted && !strcmp(wanted, simd_name(level)))
			return level;
		best = level;
	}
	return best;
}
