// SPDX-License-Identifier: MIT
#include "libaccel/kernels/f32/vec_scalar.h"

#include "libaccel/kernels/backward/table.h"
