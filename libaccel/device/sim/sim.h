/* SPDX-License-Identifier: MIT */
/* The software device: the reference's results, from SIMD kernels and threads. */
#ifndef LIBACCEL_DEVICE_SIM_SIM_H
#define LIBACCEL_DEVICE_SIM_SIM_H

#include "compiler/base/threads.h"
#include "libaccel/device/host/job.h"
#include "libaccel/kernels/features.h"

struct sim;

/* Buffers and tables start as zeroes. The pool may be NULL. NULL if memory runs out. */
struct sim *sim_create(const struct odpu_config *config, enum simd_level simd,
		       struct thread_pool *pool);
void sim_destroy(struct sim *sim);
/* Zeroes the buffers and tables, as the device does between address spaces. */
void sim_clear(struct sim *sim);
/* One job at a time. Allocates nothing, and is safe on any stream. */
struct sim_result sim_run(struct sim *sim, const struct sim_job *job);

#endif
