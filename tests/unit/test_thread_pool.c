// SPDX-License-Identifier: MIT
/* `make test-threads` runs this under ThreadSanitizer. */
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

#include "compiler/base/threads.h"
#include "tests/support/test.h"

#define THREADS 5
#define MOST_ITEMS 300

struct tally {
	int workers;
	int visits[MOST_ITEMS];
	atomic_int inside[THREADS], faults;
};

static void visit(const void *context, int worker, int64_t begin, int64_t end)
{
	struct tally *tally = (struct tally *)context;

	tally->faults += worker >= tally->workers || begin >= end || tally->inside[worker]++;
	for (int64_t i = begin; i < end; i++)
		tally->visits[i]++;
	if (begin % 7 == 0)
		sched_yield();
	tally->inside[worker]--;
}

/* Returns the pool if every item of every call was done once. */
static void *make_calls(void *pool)
{
	uint64_t seed = 1;

	for (int call = 0; call < 300; call++) {
		struct tally tally = { .workers = random_int(&seed, 1, THREADS + 1) };
		int count = random_int(&seed, 0, call % 2 ? MOST_ITEMS : THREADS);

		/* Long enough for the helpers to fall asleep. */
		if (call % 30 == 0)
			usleep(1000);
		thread_pool_share(pool, tally.workers, count, visit, &tally);
		for (int i = 0; i < MOST_ITEMS; i++)
			if (tally.faults || tally.visits[i] != (i < count))
				return NULL;
	}
	return pool;
}

static void two_callers_get_each_item_done_once(void **state)
{
	struct error error;
	pthread_t other;
	void *result;

	assert_ok(thread_create(&other, make_calls, *state, &error), error);
	assert_non_null(make_calls(*state));
	pthread_join(other, &result);
	assert_non_null(result);
}

/* No item ends until every thread has one, and the caller's ends first. */
static void meet(const void *context, int worker, int64_t begin, int64_t end)
{
	(void)begin;
	(void)end;
	pthread_barrier_wait((pthread_barrier_t *)context);
	if (worker)
		usleep(2000);
}

static void sleeping_helpers_are_woken_and_waited_for(void **state)
{
	pthread_barrier_t barrier;

	pthread_barrier_init(&barrier, NULL, THREADS);
	for (int run = 0; run < 3; run++) {
		thread_pool_begin_run(*state, run);
		thread_pool_share(*state, THREADS, THREADS, meet, &barrier);
		thread_pool_end_run(*state);
		usleep(2000);
	}
	pthread_barrier_destroy(&barrier);
}

static int create_pool(void **state)
{
	struct error error;

	return thread_pool_create(THREADS, (struct thread_pool **)state, &error);
}

static int destroy_pool(void **state)
{
	thread_pool_destroy(*state);
	return 0;
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_callers_get_each_item_done_once),
		cmocka_unit_test(sleeping_helpers_are_woken_and_waited_for),
	};

	return cmocka_run_group_tests(tests, create_pool, destroy_pool);
}
