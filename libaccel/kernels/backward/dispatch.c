// SPDX-License-Identifier: MIT
#include "libaccel/kernels/backward/backward.h"

const struct backward_kernels *backward_kernels(enum simd_level level)
{
	const struct f32_kernels *forward = f32_kernels(level);

#if defined(__x86_64__)
	if (forward == &f32_kernels__avx512)
		return &f32_backward__avx512;
	if (forward == &f32_kernels__avx2)
		return &f32_backward__avx2;
#elif defined(__aarch64__) || defined(__arm__)
	if (forward == &f32_kernels__neon)
		return &f32_backward__neon;
#endif
	(void)forward;
	return &f32_backward__scalar;
}
