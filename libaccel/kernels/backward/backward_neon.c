// SPDX-License-Identifier: MIT
#include "libaccel/kernels/f32/vec_neon.h"

#include "libaccel/kernels/backward/table.h"
