// SPDX-License-Identifier: MIT
#include "libaccel/kernels/f32/vec_avx512.h"

#include "libaccel/kernels/backward/table.h"
