/* SPDX-License-Identifier: MIT */
/* The library's threads. They block all signals, so that the application's go to its own. */
#ifndef COMPILER_BASE_THREADS_H
#define COMPILER_BASE_THREADS_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "compiler/base/error.h"

#define MAX_THREADS 256

/* The caller and its helpers. Every function takes NULL as a pool of the caller alone. */
struct thread_pool;

/* Does items [begin, end). No two calls at a time have the same worker. The caller is worker 0. */
typedef void (*share_fn)(const void *context, int worker, int64_t begin, int64_t end);

/* How many processors the calling thread may run on. */
int threads_available(void);
int thread_create(pthread_t *thread, void *(*function)(void *), void *argument,
		  struct error *error);

int thread_pool_create(int threads, struct thread_pool **result, struct error *error);
void thread_pool_destroy(struct thread_pool *pool);
int thread_pool_size(const struct thread_pool *pool);
/*
 * Does `count` items, in runs of any length, on at most the first `workers` threads. While the pool
 * serves one caller, any other works alone.
 */
void thread_pool_share(struct thread_pool *pool, int64_t workers, int64_t count, share_fn function,
		       const void *context);
/*
 * Between these two the helpers stay ready for the next call. If a run `repeats` one that was too
 * short to repay waking them, they sleep on.
 */
void thread_pool_begin_run(struct thread_pool *pool, bool repeats);
void thread_pool_end_run(struct thread_pool *pool);

#endif
