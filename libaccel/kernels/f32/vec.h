/* SPDX-License-Identifier: MIT */
/* What every vec_LEVEL.h starts with. vec_scalar.h describes the primitives. */
#ifndef LIBACCEL_KERNELS_F32_VEC_H
#define LIBACCEL_KERNELS_F32_VEC_H

#include <string.h>

#include "libaccel/kernels/f32/f32.h"

/* Bodies take their tile sizes as arguments, and rely on these to keep a tile in registers. */
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")

#endif
