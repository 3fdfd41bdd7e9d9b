/* SPDX-License-Identifier: MIT */
/* The library's threads. They block all signals, so that the application's go to its own. */
#ifndef LIBACCEL_RUNTIME_THREADS_H
#define LIBACCEL_RUNTIME_THREADS_H

#include <pthread.h>
#include <pthreadpool.h>

#include "compiler/base/error.h"

#define MAX_THREADS 256

/* How many processors the calling thread may run on. */
int threads_available(void);
/* NULL for one thread. */
int pool_create(int threads, pthreadpool_t *pool, struct error *error);
int thread_create(pthread_t *thread, void *(*function)(void *), void *argument,
		  struct error *error);

#endif
