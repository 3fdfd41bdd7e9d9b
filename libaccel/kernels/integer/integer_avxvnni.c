// SPDX-License-Identifier: MIT
#define LEVEL avxvnni
#include "libaccel/kernels/integer/lanes_avx2.h"

#include "libaccel/kernels/integer/depthwise_x86.h"
#include "libaccel/kernels/integer/igemm_x86.h"
#include "libaccel/kernels/integer/winograd_x86.h"

#include "libaccel/kernels/integer/level.h"
