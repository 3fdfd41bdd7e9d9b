// SPDX-License-Identifier: MIT
/*
 * A run is hundreds of calls of some microseconds each. OpenMP and pthreadpool end each call with a
 * barrier, at which a thread that has lost its core holds up all the others. Here work is offered,
 * and the caller takes back what no helper has begun, so it waits only for items in progress.
 */
#include "compiler/base/threads.h"

#include <errno.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/clock.h"
#include "compiler/base/util.h"

#define CACHE_LINE 64
/* How long a thread polls before it sleeps: during a run, and between runs. */
#define BUSY_PATIENCE_NS 500000
#define IDLE_PATIENCE_NS 20000
#define POLLS_PER_YIELD 128
/* A helper takes some 50 microseconds to wake. */
#define BRIEF_RUN_NS 200000
/* The shortest run of items that is handed out, as a part of a worker's share. */
#define GRAINS_PER_SHARE 16

enum worker_state {
	WORKER_POLLING,
	WORKER_ASLEEP,
	WORKER_OFFERED,
	WORKER_BUSY,
	WORKER_AWAITED, /* busy, and the caller sleeps until it has finished */
	WORKER_DISMISSED
};

struct round {
	share_fn function;
	const void *context;
	int64_t grain;
	int workers;
};

struct worker {
	alignas(CACHE_LINE) atomic_int state;
	struct round round;
	atomic_int_least64_t next; /* of its share */
	int64_t end;

	alignas(CACHE_LINE) struct thread_pool *pool;
	pthread_t thread;
	sem_t wake, finished;
};

struct thread_pool {
	int size;
	atomic_bool running;

	alignas(CACHE_LINE) atomic_bool taken;
	atomic_int_least64_t alone_until; /* or 0 */
	int64_t run_began;
	bool was_brief;

	struct worker workers[];
};

int threads_available(void)
{
	cpu_set_t set;

	if (sched_getaffinity(0, sizeof(set), &set))
		return (int)clamp64(sysconf(_SC_NPROCESSORS_ONLN), 1, MAX_THREADS);
	return (int)clamp64(CPU_COUNT(&set), 1, MAX_THREADS);
}

/* A new thread inherits the mask. Faults stay open: blocking one would make it fatal. */
int thread_create(pthread_t *thread, void *(*function)(void *), void *argument, struct error *error)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGSYS, SIGTRAP };
	sigset_t blocked, old;
	int failed;

	sigfillset(&blocked);
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_BLOCK, &blocked, &old);
	failed = pthread_create(thread, NULL, function, argument);
	pthread_sigmask(SIG_SETMASK, &old, NULL);
	return failed ? fail(error, STATUS_NO_MEMORY, "cannot start a thread") : 0;
}

static void relax(void)
{
#ifdef __x86_64__
	__builtin_ia32_pause();
#endif
}

static bool change_state(struct worker *worker, int from, int to)
{
	return atomic_compare_exchange_strong(&worker->state, &from, to);
}

/* False if the worker is still in that state when the time is up. */
static bool poll_while(const struct worker *worker, int state)
{
	const atomic_bool *running = &worker->pool->running;

	for (int64_t began = 0;; sched_yield()) {
		int64_t now;

		for (int i = 0; i < POLLS_PER_YIELD; i++, relax())
			if (worker->state != state)
				return true;
		now = monotonic_ns();
		began = began ? began : now;
		if (now - began > (*running ? BUSY_PATIENCE_NS : IDLE_PATIENCE_NS))
			return false;
	}
}

static void sleep_on(sem_t *semaphore)
{
	while (sem_wait(semaphore) && errno == EINTR)
		;
}

/*
 * A worker starts on its own share, so that it meets the same part of one layer after another in
 * its cache, and then helps with the others'. Runs get shorter, so that all finish together.
 */
static void work(struct thread_pool *pool, int index, struct round round)
{
	for (int i = 0; i < round.workers; i++) {
		struct worker *owner = &pool->workers[(index + i) % round.workers];
		int64_t begin = owner->next;

		while (begin < owner->end) {
			int64_t end = min64(begin + max64((owner->end - begin) / 2, round.grain),
					    owner->end);

			if (!atomic_compare_exchange_weak(&owner->next, &begin, end))
				continue;
			round.function(round.context, index, begin, end);
			begin = end;
		}
	}
}

static void *help(void *argument)
{
	struct worker *self = argument;

	sleep_on(&self->wake);
	while (self->state != WORKER_DISMISSED) {
		if (!poll_while(self, WORKER_POLLING)) {
			if (change_state(self, WORKER_POLLING, WORKER_ASLEEP))
				sleep_on(&self->wake);
		} else if (change_state(self, WORKER_OFFERED, WORKER_BUSY)) {
			work(self->pool, (int)(self - self->pool->workers), self->round);
			if (atomic_exchange(&self->state, WORKER_POLLING) == WORKER_AWAITED)
				sem_post(&self->finished);
		}
	}
	return NULL;
}

static void summon(struct worker *helper, int state)
{
	if (atomic_exchange(&helper->state, state) == WORKER_ASLEEP)
		sem_post(&helper->wake);
}

static void withdraw(struct worker *helper)
{
	if (!change_state(helper, WORKER_OFFERED, WORKER_POLLING) &&
	    !poll_while(helper, WORKER_BUSY) && change_state(helper, WORKER_BUSY, WORKER_AWAITED))
		sleep_on(&helper->finished);
}

static bool take(struct thread_pool *pool)
{
	int64_t alone_until = pool->alone_until;

	return (!alone_until || monotonic_ns() > alone_until) &&
	       !atomic_exchange(&pool->taken, true);
}

void thread_pool_share(struct thread_pool *pool, int64_t workers, int64_t count, share_fn function,
		       const void *context)
{
	struct round round = { .function = function, .context = context };
	int64_t begin = 0;

	round.workers = (int)clamp64(min64(workers, count), 1, thread_pool_size(pool));
	if (round.workers == 1 || !take(pool)) {
		if (count)
			function(context, 0, 0, count);
		return;
	}
	round.grain = ceil_div(count, (int64_t)round.workers * GRAINS_PER_SHARE);
	for (int i = 0; i < round.workers; i++) {
		struct worker *worker = &pool->workers[i];

		worker->round = round;
		atomic_store_explicit(&worker->next, begin, memory_order_relaxed);
		begin += (count - begin) / (round.workers - i);
		worker->end = begin;
	}
	for (int i = 1; i < round.workers; i++)
		summon(&pool->workers[i], WORKER_OFFERED);
	work(pool, 0, round);
	for (int i = 1; i < round.workers; i++)
		withdraw(&pool->workers[i]);
	atomic_store_explicit(&pool->taken, false, memory_order_release);
}

void thread_pool_begin_run(struct thread_pool *pool, bool repeats)
{
	if (!pool)
		return;
	pool->run_began = monotonic_ns();
	pool->alone_until = repeats && pool->was_brief ? pool->run_began + BRIEF_RUN_NS : 0;
	pool->running = true;
}

void thread_pool_end_run(struct thread_pool *pool)
{
	if (!pool)
		return;
	/* A run that is brief only with help must keep it. */
	pool->was_brief = monotonic_ns() - pool->run_began <
			  (pool->alone_until ? BRIEF_RUN_NS : BRIEF_RUN_NS / 2);
	pool->running = false;
}

int thread_pool_size(const struct thread_pool *pool)
{
	return pool ? pool->size : 1;
}

int thread_pool_create(int threads, struct thread_pool **result, struct error *error)
{
	const size_t bytes = sizeof(struct thread_pool) + threads * sizeof(struct worker);
	struct thread_pool *pool;

	*result = NULL;
	if (threads <= 1)
		return 0;
	pool = aligned_alloc(CACHE_LINE, bytes);
	if (!pool)
		return fail_no_memory(error);
	memset(pool, 0, bytes);
	for (pool->size = 1; pool->size < threads; pool->size++) {
		struct worker *helper = &pool->workers[pool->size];

		helper->pool = pool;
		atomic_init(&helper->state, WORKER_ASLEEP);
		sem_init(&helper->wake, 0, 0);
		sem_init(&helper->finished, 0, 0);
		if (thread_create(&helper->thread, help, helper, error)) {
			thread_pool_destroy(pool);
			return fail(error, STATUS_NO_MEMORY, "cannot start %d threads", threads);
		}
	}
	*result = pool;
	return 0;
}

void thread_pool_destroy(struct thread_pool *pool)
{
	for (int i = 1; i < thread_pool_size(pool); i++) {
		struct worker *helper = &pool->workers[i];

		summon(helper, WORKER_DISMISSED);
		pthread_join(helper->thread, NULL);
		sem_destroy(&helper->wake);
		sem_destroy(&helper->finished);
	}
	free(pool);
}
