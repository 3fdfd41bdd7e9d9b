// SPDX-License-Identifier: MIT
#include "libaccel/exec/runner.h"

#include <stdlib.h>
#include <unistd.h>

#include "compiler/base/util.h"
#include "libaccel/exec/direct.h"

static int prepare_device(struct runner *runner, struct error *error)
{
	struct device *device = runner->engine->settings.device;
	struct run_state *run = &runner->run;
	struct device_buffer **arena = &run->bases[BASE_ARENA];
	uint64_t bytes = runner->current->program->arena_bytes;

	if (!run->queue)
		TRY(device_queue_create(device, run->pool, &run->queue, error));
	if (*arena && (*arena)->bytes < bytes) {
		device_release(*arena);
		*arena = NULL;
	}
	if (!*arena)
		TRY(device_allocate(device, max64(bytes, 1), arena, error));
	run->bases[BASE_PROGRAM] = runner->current->image;
	run->bases[BASE_WEIGHTS] = runner->engine->weights;
	return 0;
}

/*
 * A forked child has none of the pool's threads, and shares a board's queue and buffers with its
 * parent. Destroying the pool or the queue would hang or hurt the parent, so they are left behind.
 */
static void leave_parent(struct runner *runner)
{
	struct run_state *run = &runner->run;
	pid_t self = getpid();

	if (runner->process == self)
		return;
	runner->process = self;
	run->pool = NULL;
	run->queue = NULL;
	run->fence = (struct device_fence){ 0 };
	device_release(run->bases[BASE_ARENA]);
	run->bases[BASE_ARENA] = NULL;
	specialisation_unref(runner->current);
	runner->current = NULL;
	if (run->direct)
		direct_forget_upload(run->direct);
}

int runner_run(struct runner *runner, const struct value *inputs,
	       const struct output_target *targets, struct error *error)
{
	struct run_state *run = &runner->run;
	bool repeats;
	int status;

	leave_parent(runner);
	if (!run->pool)
		TRY(thread_pool_create(runner->engine->settings.threads, &run->pool, error));
	TRY(run_settle_device(run, error));
	repeats = runner->current && specialisation_fits(runner->current, inputs);
	if (!repeats) {
		specialisation_unref(runner->current);
		runner->current = NULL;
		thread_pool_begin_run(run->pool, false);
		status = engine_specialise(runner->engine, inputs, run->pool, &runner->current,
					   error);
		thread_pool_end_run(run->pool);
		TRY(status);
	}
	if (runner->current->program)
		TRY(prepare_device(runner, error));
	TRY(direct_begin_run(run->direct, runner->current->plan, error));
	if (runner->timed && !vector_reserve(&runner->times, runner->current->plan->steps.count))
		return fail_no_memory(error);
	run->times = runner->timed ? runner->times.items : NULL;
	runner->times.count = runner->timed ? runner->current->plan->steps.count : 0;
	run->trips = 0;
	run->crossings = (struct crossings){ 0 };
	thread_pool_begin_run(run->pool, repeats);
	status = frame_run(&runner->frame, runner->current->plan, run, inputs, targets, error);
	thread_pool_end_run(run->pool);
	return status;
}

void runner_release(struct runner *runner)
{
	struct run_state *run = &runner->run;

	leave_parent(runner);
	device_queue_destroy(run->queue);
	device_release(run->bases[BASE_ARENA]);
	thread_pool_destroy(run->pool);
	frame_release(&runner->frame);
	specialisation_unref(runner->current);
	free(runner->times.items);
}
