// SPDX-License-Identifier: MIT
/*
 * pthreadpool synchronises by futexes, in code that ThreadSanitizer cannot see. This stands in for
 * the calls that we make, on threads that it can, so races between work items are still found.
 */
#include <pthread.h>
#include <pthreadpool.h>
#include <stdlib.h>

#define MAX_THREADS 8

struct pthreadpool {
	size_t threads;
};

struct share {
	pthread_t thread;
	pthreadpool_task_1d_t each;
	pthreadpool_task_1d_tile_1d_t tiled;
	void *context;
	size_t first, step, range, tile;
};

pthreadpool_t pthreadpool_create(size_t threads_count)
{
	pthreadpool_t threadpool =
		threads_count <= MAX_THREADS ? malloc(sizeof(*threadpool)) : NULL;

	if (threadpool)
		threadpool->threads = threads_count;
	return threadpool;
}

void pthreadpool_destroy(pthreadpool_t threadpool)
{
	free(threadpool);
}

size_t pthreadpool_get_threads_count(pthreadpool_t threadpool)
{
	return threadpool ? threadpool->threads : 1;
}

static void *work(void *argument)
{
	const struct share *share = argument;

	for (size_t i = share->first; i < share->range; i += share->step) {
		if (share->each)
			share->each(share->context, i);
		else
			share->tiled(share->context, i,
				     share->range - i < share->tile ? share->range - i
								    : share->tile);
	}
	return NULL;
}

static void parallelize(pthreadpool_t threadpool, struct share all)
{
	size_t threads = pthreadpool_get_threads_count(threadpool);
	struct share shares[MAX_THREADS];

	all.step = threads * all.tile;
	for (size_t i = 1; i < threads; i++) {
		shares[i] = all;
		shares[i].first = i * all.tile;
		if (pthread_create(&shares[i].thread, NULL, work, &shares[i]))
			abort();
	}
	work(&all);
	for (size_t i = 1; i < threads; i++)
		pthread_join(shares[i].thread, NULL);
}

void pthreadpool_parallelize_1d(pthreadpool_t threadpool, pthreadpool_task_1d_t function,
				void *context, size_t range, uint32_t flags)
{
	(void)flags;
	parallelize(
		threadpool,
		(struct share){ .each = function, .context = context, .range = range, .tile = 1 });
}

void pthreadpool_parallelize_1d_tile_1d(pthreadpool_t threadpool,
					pthreadpool_task_1d_tile_1d_t function, void *context,
					size_t range, size_t tile, uint32_t flags)
{
	(void)flags;
	parallelize(threadpool,
		    (struct share){
			    .tiled = function, .context = context, .range = range, .tile = tile });
}
