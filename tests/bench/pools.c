// SPDX-License-Identifier: MIT
/* Our thread pool beside pthreadpool, on runs of short calls, with idle and with busy cores. */
#include <pthreadpool.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "compiler/base/clock.h"
#include "compiler/base/threads.h"

#define THREADS 2
#define ITEMS 16
#define ITEM_STEPS 2000
#define RUNS 60
#define PAUSE_US 5000

enum way {
	ALONE,
	OURS,
	SPINNING,
	SLEEPING,
	WAY_COUNT
};

struct pools {
	struct thread_pool *ours;
	pthreadpool_t theirs;
};

static void do_item(void *context, size_t item)
{
	(void)context;
	for (int i = 0; i < ITEM_STEPS; i++)
		__asm__ volatile("" : "+r"(item));
}

static void do_items(const void *context, int worker, int64_t begin, int64_t end)
{
	(void)context;
	(void)worker;
	for (; begin < end; begin++)
		do_item(NULL, (size_t)begin);
}

static void run(const struct pools *pools, enum way way, int calls)
{
	struct thread_pool *ours = way == OURS ? pools->ours : NULL;

	thread_pool_begin_run(ours, true);
	for (int call = 1; call <= calls; call++) {
		const bool sleeps = way == SLEEPING && call == calls;

		if (way <= OURS)
			thread_pool_share(ours, THREADS, ITEMS, do_items, NULL);
		else
			pthreadpool_parallelize_1d(pools->theirs, do_item, NULL, ITEMS,
						   sleeps ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0);
	}
	thread_pool_end_run(ours);
}

static double cpu_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

/* The rivals come first, as reading a thread's clock brings the process's up to date. */
static double own_cpu_ms(const pthread_t *rivals, int count)
{
	double theirs = 0;
	clockid_t clock;

	for (int i = 0; i < count; i++)
		if (!pthread_getcpuclockid(rivals[i], &clock))
			theirs += cpu_ms(clock);
	return cpu_ms(CLOCK_PROCESS_CPUTIME_ID) - theirs;
}

static void *compete(void *nothing)
{
	for (;;)
		do_item(NULL, 0);
	return nothing;
}

static void print_row(const struct pools *pools, int calls, const pthread_t *rivals, int count)
{
	printf("| %d calls, %s cores |", calls, count ? "busy" : "idle");
	for (enum way way = 0; way < WAY_COUNT; way++) {
		int64_t waited = 0;
		double before;

		run(pools, SLEEPING, 1);
		before = own_cpu_ms(rivals, count);
		for (int i = 0; i < RUNS; i++) {
			waited -= monotonic_ns();
			run(pools, way, calls);
			waited += monotonic_ns();
			usleep(PAUSE_US);
		}
		printf(" %.2f / %.2f |", (double)waited / 1e6 / RUNS,
		       (own_cpu_ms(rivals, count) - before) / RUNS);
	}
	puts("");
}

int main(void)
{
	static pthread_t rivals[MAX_THREADS];
	struct pools pools = { NULL, pthreadpool_create(THREADS) };
	const int count = threads_available();
	struct error error;

	if (!pools.theirs || thread_pool_create(THREADS, &pools.ours, &error))
		return 1;
	puts("| mean ms a run: elapsed / CPU | one thread | ours | pthreadpool | the same, told to "
	     "sleep after a run |\n"
	     "| --- | ---: | ---: | ---: | ---: |");
	print_row(&pools, 4, rivals, 0);
	print_row(&pools, 400, rivals, 0);
	for (int i = 0; i < count; i++)
		if (thread_create(&rivals[i], compete, NULL, &error))
			return 1;
	print_row(&pools, 4, rivals, count);
	print_row(&pools, 400, rivals, count);
	return 0;
}
