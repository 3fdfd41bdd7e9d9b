// SPDX-License-Identifier: MIT
#include "libaccel/api/train/learner.h"

#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/api/train/graphs.h"
#include "libaccel/exec/task.h"

static int start_graph(const struct learner *learner, struct graph *graph, accel_session **session,
		       struct error *error)
{
	int status = job_start_graph(learner->job, graph, session, error);

	graph_destroy(graph);
	return status;
}

static int start_trained_part(const struct learner *learner, bool with_gradient,
			      accel_session **result, struct error *error)
{
	const struct parts *parts = learner->parts;
	int input = 0;

	TRY(start_graph(learner, loss_graph(parts, with_gradient), result, error));
	for (; input < parts->feature_count; input++)
		TRY(session_own_input(*result, input,
				      &parts->trained->inputs.items[input].tensor->shape,
				      INPUT_GIVEN, error));
	vector_for_each(weight, &learner->weights->list)
		session_give_input(*result, input++,
				   &(struct value){ DTYPE_FLOAT32, weight->tensor->shape,
						    learner->state->weights + weight->offset },
				   INPUT_GIVEN);
	return session_own_input(*result, input, &(struct shape){ 1, { parts->group } },
				 INPUT_GIVEN, error);
}

int learner_open(struct learner *learner, struct error *error)
{
	TRY(start_trained_part(learner, true, &learner->backward, error));
	TRY(start_trained_part(learner, false, &learner->forward, error));
	TRY(start_graph(learner, adam_graph(), &learner->optimiser, error));
	return blob_reserve(&learner->gradient, (int64_t)(learner->weights->total * sizeof(float)),
			    0, error);
}

void learner_close(struct learner *learner)
{
	accel_session_destroy(learner->forward);
	accel_session_destroy(learner->backward);
	accel_session_destroy(learner->optimiser);
	blob_unref(learner->gradient);
}

static int64_t *classes_input(const accel_session *session)
{
	return session->inputs[session->model->input_count - 1].data;
}

/* A group past the batch's end is filled with its last sample, which then has no class. */
static void fill_group(const struct learner *learner, accel_session *session,
		       const struct batch *batch, int first)
{
	const struct parts *parts = learner->parts;

	for (int place = 0; place < parts->group; place++) {
		int index = (int)min64(first + place, batch->count - 1);
		const uint8_t *record = batch->records[index];

		classes_input(session)[place] =
			index == first + place ? job_class_of(learner->job, batch->samples[index])
					       : NO_CLASS;
		for (int i = 0; i < parts->feature_count; i++) {
			size_t bytes = value_bytes(&session->inputs[i]) / parts->group;

			memcpy((uint8_t *)session->inputs[i].data + place * bytes, record, bytes);
			record += bytes;
		}
	}
}

static int run_group(const struct learner *learner, accel_session *session,
		     const struct batch *batch, int first, struct tally *tally, struct error *error)
{
	const int64_t *guesses;

	TRY(check_cancel(learner->job->training.samples.cancel, error));
	fill_group(learner, session, batch, first);
	TRY(session_run(session, ACCEL_NO_TIMEOUT, error));
	guesses = session->outputs[GUESSES_OUTPUT].data;
	tally->loss += *(const float *)session->outputs[LOSS_OUTPUT].data;
	tally->count += (int)min64(learner->parts->group, batch->count - first);
	for (int place = 0; place < learner->parts->group; place++)
		tally->right += guesses[place] == classes_input(session)[place];
	return 0;
}

int learner_judge(struct learner *learner, const struct batch *batch, struct tally *tally,
		  struct error *error)
{
	for (int first = 0; first < batch->count; first += learner->parts->group)
		TRY(run_group(learner, learner->forward, batch, first, tally, error));
	return 0;
}

static void add_gradient(const struct learner *learner, float share)
{
	const struct value *output = &learner->backward->outputs[FIRST_GRADIENT_OUTPUT];

	vector_for_each(weight, &learner->weights->list) {
		float *sum = (float *)learner->gradient->data + weight->offset;
		const float *part = output++->data;

#pragma omp simd
		for (size_t i = 0; i < weight->count; i++)
			sum[i] += share * part[i];
	}
}

static int optimise(const struct learner *learner, size_t first, size_t end, float rate,
		    int64_t step, struct error *error)
{
	const struct checkpoint *state = learner->state;
	accel_session *session = learner->optimiser;
	struct shape shape = { 1, { (int64_t)(end - first) } };
	float *inputs[] = { state->weights, (float *)learner->gradient->data, state->moments,
			    state->squares };
	float *results[] = { state->weights, state->moments, state->squares };

	if (first == end)
		return 0;
	session_give_input(session, ADAM_RATE, &(struct value){ DTYPE_FLOAT32, { 0 }, &rate },
			   INPUT_GIVEN);
	session_give_input(session, ADAM_STEP, &(struct value){ DTYPE_INT64, { 0 }, &step },
			   INPUT_GIVEN);
	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		session_give_input(session, ADAM_WEIGHTS + (int)i,
				   &(struct value){ DTYPE_FLOAT32, shape, inputs[i] + first },
				   INPUT_GIVEN);
	for (size_t i = 0; i < ARRAY_SIZE(results); i++)
		session->targets[i] =
			(struct output_target){ results[i] + first, (end - first) * sizeof(float) };
	return session_run(session, ACCEL_NO_TIMEOUT, error);
}

int learner_step(struct learner *learner, const struct batch *batch, int64_t step,
		 struct rates rates, struct tally *tally, struct error *error)
{
	const struct weights *weights = learner->weights;

	memset(learner->gradient->data, 0, weights->total * sizeof(float));
	for (int first = 0; first < batch->count; first += learner->parts->group) {
		TRY(run_group(learner, learner->backward, batch, first, tally, error));
		add_gradient(learner, 1 / (float)batch->count);
	}
	TRY(optimise(learner, 0, weights->last_layer, (float)rates.body, step, error));
	return optimise(learner, weights->last_layer, weights->total, (float)rates.last_layer, step,
			error);
}
