// SPDX-License-Identifier: MIT
#include "libaccel/kernels/f32/vec_avx2.h"

#include "libaccel/kernels/backward/table.h"
