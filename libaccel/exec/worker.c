// SPDX-License-Identifier: MIT
#include "libaccel/exec/worker.h"

#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "compiler/base/clock.h"
#include "compiler/base/threads.h"
#include "compiler/base/util.h"

struct worker {
	pid_t process; /* that has the thread */
	pthread_t thread;
	pthread_mutex_t lock;
	pthread_cond_t wake;
	int fence;
	work_fn work; /* NULL while there is none */
	void *user;
	bool quit;
	int status;
	struct error error;
};

/* It holds the lock but while it sleeps, so whoever takes the lock finds the work at rest. */
static void *serve(void *argument)
{
	struct worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	while (!worker->quit) {
		if (!worker->work) {
			pthread_cond_wait(&worker->wake, &worker->lock);
			continue;
		}
		worker->status = worker->work(worker->user, &worker->error);
		worker->work = NULL;
		eventfd_write(worker->fence, 1);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

/* After a fork. The child must not touch the lock, nor take the parent's signal from the fence. */
static bool is_inherited(const struct worker *worker)
{
	return worker->process != getpid();
}

static void release(struct worker *worker)
{
	if (worker->fence >= 0)
		close(worker->fence);
	if (!is_inherited(worker)) {
		pthread_cond_destroy(&worker->wake);
		pthread_mutex_destroy(&worker->lock);
	}
	free(worker);
}

static int create(struct worker **result, struct error *error)
{
	struct worker *worker = calloc(1, sizeof(*worker));
	int status;

	if (!worker)
		return fail_no_memory(error);
	worker->process = getpid();
	pthread_mutex_init(&worker->lock, NULL);
	pthread_cond_init(&worker->wake, NULL);
	worker->fence = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	status = worker->fence < 0 ? fail(error, STATUS_IO, "cannot make a fence: %m")
				   : thread_create(&worker->thread, serve, worker, error);
	if (status)
		release(worker);
	else
		*result = worker;
	return status;
}

int worker_start(struct worker **slot, work_fn work, void *user, struct error *error)
{
	struct worker *worker;

	if (*slot && is_inherited(*slot)) {
		release(*slot);
		*slot = NULL;
	}
	if (!*slot)
		TRY(create(slot, error));
	worker = *slot;
	pthread_mutex_lock(&worker->lock);
	worker->work = work;
	worker->user = user;
	pthread_mutex_unlock(&worker->lock);
	pthread_cond_signal(&worker->wake);
	return 0;
}

int worker_fence(const struct worker *worker)
{
	return worker->fence;
}

bool worker_wait(const struct worker *worker, int64_t timeout_ns)
{
	struct pollfd fence = { .fd = worker->fence, .events = POLLIN };
	int64_t deadline = deadline_after(timeout_ns), left;

	if (is_inherited(worker))
		return true;
	/* A signal ends the poll early. */
	do {
		struct timespec timeout;

		left = clamp64(deadline - monotonic_ns(), 0, (int64_t)INT32_MAX * SECOND_NS / 2);
		timeout = (struct timespec){ .tv_sec = left / SECOND_NS,
					     .tv_nsec = left % SECOND_NS };
		if (ppoll(&fence, 1, &timeout, NULL) > 0)
			return true;
	} while (left);
	return false;
}

int worker_finish(struct worker *worker, struct error *error)
{
	eventfd_t count;
	int status;

	if (is_inherited(worker))
		return invalid_argument(
			error,
			"the run was started before this process was forked; start it again");
	worker_wait(worker, -1);
	eventfd_read(worker->fence, &count);
	pthread_mutex_lock(&worker->lock);
	status = worker->status;
	if (status)
		*error = worker->error;
	pthread_mutex_unlock(&worker->lock);
	return status;
}

void worker_destroy(struct worker *worker)
{
	if (!worker)
		return;
	if (!is_inherited(worker)) {
		pthread_mutex_lock(&worker->lock);
		worker->quit = true;
		pthread_mutex_unlock(&worker->lock);
		pthread_cond_signal(&worker->wake);
		pthread_join(worker->thread, NULL);
	}
	release(worker);
}
