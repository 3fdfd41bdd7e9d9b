// SPDX-License-Identifier: MIT
#define LEVEL avx512vnni
#include "libaccel/kernels/integer/lanes_avx512.h"

#include "libaccel/kernels/integer/depthwise_x86.h"
#include "libaccel/kernels/integer/igemm_x86.h"
#include "libaccel/kernels/integer/winograd_x86.h"

#include "libaccel/kernels/integer/level.h"
