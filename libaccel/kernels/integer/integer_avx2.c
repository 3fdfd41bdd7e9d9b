// SPDX-License-Identifier: MIT
#define LEVEL avx2
#include "libaccel/kernels/integer/lanes_avx2.h"

#include "libaccel/kernels/integer/depthwise_x86.h"
#include "libaccel/kernels/integer/igemm_x86.h"
#include "libaccel/kernels/integer/winograd_x86.h"

#include "libaccel/kernels/integer/bundles_avx2.h"

#include "libaccel/kernels/integer/level.h"
