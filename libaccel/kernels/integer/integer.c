// SPDX-License-Identifier: MIT
#include "libaccel/kernels/integer/integer.h"

#include <string.h>

extern const struct int_kernels int_kernels__scalar, int_kernels__avx2, int_kernels__avxvnni,
	int_kernels__avx512, int_kernels__avx512vnni, int_kernels__neon;

void int_table_unpack(const uint8_t *entries, struct int_table *table)
{
	int16_t overflows = 0;

	memcpy(table->values, entries, sizeof(table->values));
#pragma omp simd reduction(| : overflows)
	for (int i = 0; i < ODPU_TABLE_ENTRIES - 1; i++) {
		const int16_t from = table->values[i], to = table->values[i + 1];
		const int16_t slope = (int16_t)(to - from);

		table->slopes[i] = slope;
		overflows = (int16_t)(overflows | ((to ^ from) & (to ^ slope)));
	}
	table->steep = overflows < 0;
}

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
