/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_KERNELS_UNROLL_H
#define LIBACCEL_KERNELS_UNROLL_H

/*
 * Kernels are specialised by inlining with constant arguments, and kept in registers by unrolling.
 * With a sanitizer's checks on every lane, that would take the compiler many minutes.
 */
#ifdef SANITIZED
#define INLINE static __attribute__((noinline, unused))
#define UNROLL
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

#endif
