// SPDX-License-Identifier: MIT
#include "libaccel/api/session.h"

#include <stdlib.h>

static void configure(accel_session *session, const accel_session_options *options)
{
	for (int i = 0; i < session->spread.lane_count; i++) {
		struct runner *runner = &session->spread.lanes[i].runner;

		runner->run.random = options->seed + i;
		runner->run.greedy = options->greedy;
		runner->run.max_trips =
			options->max_loop_trips ? options->max_loop_trips : DEFAULT_MAX_TRIPS;
		runner->timed = options->trace;
		runner->times.count = 0;
	}
}

int session_create(accel_model *model, accel_session **result, struct error *error)
{
	accel_session *session = calloc(1, sizeof(*session));
	size_t inputs = model->input_count, outputs = model->output_count;
	unsigned int turn = atomic_fetch_add(&model->sessions_dealt, 1);
	struct arena *arena;

	if (!session)
		return fail_no_memory(error);
	arena = &session->arena;
	session->inputs = arena_alloc(arena, inputs, sizeof(*session->inputs));
	session->input_states = arena_alloc(arena, inputs, sizeof(*session->input_states));
	session->input_copies = arena_alloc(arena, inputs, sizeof(struct blob *));
	session->outputs = arena_alloc(arena, outputs, sizeof(*session->outputs));
	session->targets = arena_alloc(arena, outputs, sizeof(*session->targets));
	session->output_copies = arena_alloc(arena, outputs, sizeof(struct blob *));
	spread_init(&session->spread, model->engines, model->engine_count, turn, arena);
	if (arena->failed) {
		arena_release(arena);
		free(session);
		return fail_no_memory(error);
	}
	atomic_fetch_add(&model->references, 1);
	session->model = model;
	session->spread.lanes[0].runner.run.direct = &session->direct;
	configure(session, &(accel_session_options){ 0 });
	*result = session;
	return 0;
}

accel_status accel_session_create(accel_model *model, accel_session **session, accel_error *error)
{
	struct error cause;

	if (session)
		*session = NULL;
	return api_result(model && session ? session_create(model, session, &cause)
					   : missing_argument(&cause),
			  &cause, error);
}

void accel_session_destroy(accel_session *session)
{
	if (!session)
		return;
	for (int i = 0; i < session->spread.lane_count; i++)
		atomic_store(&session->spread.lanes[i].runner.run.cancelled, true);
	worker_destroy(session->worker);
	spread_release(&session->spread);
	for (int i = 0; i < session->model->input_count; i++)
		blob_unref(session->input_copies[i]);
	for (int i = 0; i < session->model->output_count; i++)
		blob_unref(session->output_copies[i]);
	direct_release(&session->direct);
	blob_unref(session->image_scratch);
	blob_unref(session->straighten_scratch.whole);
	blob_unref(session->straighten_scratch.piece);
	formula_scratch_release(&session->formula_scratch);
	answer_release(&session->answer);
	accel_model_close(session->model);
	arena_release(&session->arena);
	free(session);
}

int session_check_idle(const accel_session *session, struct error *error)
{
	if (!session)
		return missing_argument(error);
	if (session->started)
		return invalid_argument(error, "the session is running; wait for it first");
	return 0;
}

static int configure_session(accel_session *session, const accel_session_options *given,
			     struct error *error)
{
	accel_session_options options;

	TRY(session_check_idle(session, error));
	TRY(api_read_struct(&options, sizeof(options), given, "accel_session_options", error));
	if (options.max_loop_trips < 0)
		return invalid_argument(error, "the limit on loop trips is negative");
	configure(session, &options);
	return 0;
}

accel_status accel_session_configure(accel_session *session, const accel_session_options *options,
				     accel_error *error)
{
	struct error cause;

	return api_result(configure_session(session, options, &cause), &cause, error);
}

int session_check_inputs(const accel_session *session, struct error *error)
{
	for (int i = 0; i < session->model->input_count; i++)
		if (session->input_states[i] == INPUT_UNSET)
			return invalid_argument(error, "input '%s' is not set",
						session->model->inputs[i].name);
	return 0;
}

static int run_session(void *user, struct error *error)
{
	accel_session *session = user;

	TRY(spread_run(&session->spread, session->inputs, session->targets, error));
	for (int i = 0; i < session->model->output_count; i++)
		TRY(session_take_output(session, i, error));
	session->has_results = true;
	return 0;
}

static int begin_run(accel_session *session, int64_t timeout_ns, struct error *error)
{
	int64_t deadline = deadline_after(timeout_ns);

	TRY(session_check_idle(session, error));
	TRY(session_check_inputs(session, error));
	session->has_results = false;
	for (int i = 0; i < session->spread.lane_count; i++)
		session->spread.lanes[i].runner.run.deadline = deadline;
	return 0;
}

int session_run(accel_session *session, int64_t timeout_ns, struct error *error)
{
	TRY(begin_run(session, timeout_ns, error));
	return run_session(session, error);
}

accel_status accel_session_run(accel_session *session, int64_t timeout_ns, accel_error *error)
{
	struct error cause;

	return api_result(session_run(session, timeout_ns, &cause), &cause, error);
}

int session_start(accel_session *session, int *fence, struct error *error)
{
	TRY(begin_run(session, ACCEL_NO_TIMEOUT, error));
	TRY(worker_start(&session->worker, run_session, session, error));
	session->started = true;
	if (fence)
		*fence = worker_fence(session->worker);
	return 0;
}

accel_status accel_session_start(accel_session *session, int *fence, accel_error *error)
{
	struct error cause;

	return api_result(session_start(session, fence, &cause), &cause, error);
}

int session_wait(accel_session *session, int64_t timeout_ns, struct error *error)
{
	int status;

	if (!session || !session->started)
		return invalid_argument(error, "no run has been started");
	if (!worker_wait(session->worker, timeout_ns))
		return fail(error, STATUS_TIMEOUT, "the run has not ended yet");
	session->started = false;
	status = worker_finish(session->worker, error);
	/* To the caller, a timeout here means that the run goes on. */
	return status == STATUS_TIMEOUT ? STATUS_DEVICE : status;
}

accel_status accel_session_wait(accel_session *session, int64_t timeout_ns, accel_error *error)
{
	struct error cause;

	return api_result(session_wait(session, timeout_ns, &cause), &cause, error);
}
