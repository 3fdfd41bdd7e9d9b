// SPDX-License-Identifier: MIT
/* Models and sessions, as an application sees them. */
#include <cjson/cJSON.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "libaccel/api/session.h"
#include "tests/support/model.h"
#include "tests/support/test.h"

#define LONG_NS 60000000000

static void ports_describe_the_model(void **state)
{
	accel_model *model = open_model(PATH("compiled"), "sim:odpu-256");
	const accel_port *input = accel_model_input(model, 0);

	assert_int_equal(accel_model_input_count(model), 1);
	assert_string_equal(input->name, "x");
	assert_string_equal(input->dim_names[0], "batch");
	assert_int_equal(input->shape.dims[2], ACCEL_UNKNOWN);
	assert_true(input->takes_images);
	assert_string_equal(accel_model_output(model, 0)->name, "y");
	assert_null(accel_model_output(model, 1));
	assert_null(accel_model_input(model, -1));
	assert_string_equal(accel_model_device(model), "sim");
	assert_string_equal(accel_model_target(model), "odpu-256");
	assert_string_equal(accel_model_metadata(model), "labels");
	accel_model_close(model);
}

static void a_wrong_device_is_refused_with_the_remedy(void **state)
{
	static const char *const cases[][3] = {
		{ "float", "sim", "compile it" },
		{ "float", "/dev/accel0", "compile it" },
		{ "float", "gpu", "unknown device 'gpu'" },
		{ "compiled", "cpu", "'sim'" },
		{ "compiled", "sim:odpu-1", "odpu-256" },
		{ "compiled", "sim,", "unknown device ''" },
	};

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		accel_model_options options = { .size = sizeof(options), .device = cases[i][1] };
		accel_model *model;
		accel_error error;

		assert_refused(accel_model_open(PATH(cases[i][0]), &options, &model, &error),
			       ACCEL_INVALID_ARGUMENT, error, cases[i][2]);
		assert_null(model);
	}
}

static void option_structs_may_be_older_or_newer(void **state)
{
	struct {
		accel_model_options known;
		int64_t later;
	} options = { { .size = sizeof(options) }, 0 };
	accel_model *model;
	accel_error error;

	assert_ok(accel_model_open(PATH("float"), &options.known, &model, &error), error);
	accel_model_close(model);
	options.later = 1;
	assert_refused(accel_model_open(PATH("float"), &options.known, &model, &error),
		       ACCEL_UNSUPPORTED, error, "lacks");
	options.known.threads = -1;
	options.known.size = offsetof(accel_model_options, threads);
	assert_ok(accel_model_open(PATH("float"), &options.known, &model, &error), error);
	accel_model_close(model);
	options.known.size = 0;
	assert_int_equal(accel_model_open(PATH("float"), &options.known, &model, NULL),
			 ACCEL_INVALID_ARGUMENT);
}

static void a_wrong_input_is_named(void **state)
{
	accel_session *session = open_session(PATH("float"), NULL);
	accel_tensor good = network_input(1, 4, 4, 0), bad, output;
	accel_error error;

#define assert_input_refused(change, words)                                 \
	bad = good;                                                         \
	change;                                                             \
	assert_refused(accel_session_set_input(session, "x", &bad, &error), \
		       ACCEL_INVALID_ARGUMENT, error, words)
	assert_input_refused(bad.dtype = ACCEL_INT32,
			     "has type int32, but the model takes float32");
	assert_input_refused((bad.shape.dims[1] = 4, bad.shape.dims[2] = 3), "takes ?x3x?x?");
	assert_input_refused(bad.bytes--, "takes 192 bytes, not 191");
	assert_input_refused(bad.data = (const char *)good.data + 1, "aligned");
	assert_input_refused(bad.shape.rank = 9, "rank");
	assert_input_refused(bad.shape.dims[0] = -1, "negative");
	assert_refused(accel_session_set_input(session, "z", &good, &error), ACCEL_INVALID_ARGUMENT,
		       error, "no input 'z'; the model has 'x'");
	assert_refused(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), ACCEL_INVALID_ARGUMENT,
		       error, "'x' is not set");
	assert_refused(accel_session_get_output(session, 0, &output, &error),
		       ACCEL_INVALID_ARGUMENT, error, "has not run");
	accel_session_destroy(session);
	free((void *)good.data);
}

/* More shapes than the cache holds, twice over, and only one of them has stored streams. */
static void every_device_gives_the_same_bits_for_every_shape(void **state)
{
	accel_session *sim = open_session(PATH("compiled"), "sim:odpu-2048");
	accel_session *whole = open_session(PATH("compiled"), "sim");
	accel_session *other = open_session(PATH("compiled"), "reference:odpu-256");

	for (int i = 0; i < 2 * (CACHED_SPECIALISATIONS + 3); i++) {
		int side = 2 + i % (CACHED_SPECIALISATIONS + 3);
		accel_tensor input = network_input(1 + side % 2, side, 12, i);
		const struct specialisation *used;

		assert_same_tensor(run_session(sim, &input), run_session(other, &input));
		assert_same_tensor(run_session(sim, &input), run_session(whole, &input));
		used = sim->spread.lanes[0].runner.current;
		assert_int_equal(used->program != &used->generated, side == 12);
		free((void *)input.data);
	}
	accel_session_destroy(sim);
	accel_session_destroy(whole);
	accel_session_destroy(other);
}

static void an_output_goes_to_the_callers_memory(void **state)
{
	accel_session *session = open_session(PATH("float"), NULL);
	accel_session *plain = open_session(PATH("float"), NULL);
	accel_tensor input = network_input(1, 3, 5, 0), output;
	float memory[NETWORK_CHANNELS * 3 * 5];
	accel_error error;

	assert_ok(accel_session_set_output(session, 0, memory, sizeof(memory), &error), error);
	output = run_session(session, &input);
	assert_ptr_equal(output.data, memory);
	assert_same_tensor(output, run_session(plain, &input));
	assert_ok(accel_session_set_output(session, 0, memory, sizeof(memory) - 4, &error), error);
	assert_refused(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), ACCEL_INVALID_ARGUMENT,
		       error, "output 'y' takes 480 bytes");
	assert_ok(accel_session_set_output(session, 0, NULL, 0, &error), error);
	assert_same_tensor(run_session(session, &input), run_session(plain, &input));
	accel_session_destroy(session);
	accel_session_destroy(plain);
	free((void *)input.data);
}

static accel_session *open_counter(void **state, const int64_t *trips)
{
	static const float zero;
	accel_session *session = open_session(PATH("counter"), NULL);
	accel_tensor count = { .dtype = ACCEL_INT64, .data = trips, .bytes = sizeof(*trips) };
	accel_tensor start = { .dtype = ACCEL_FLOAT32, .data = &zero, .bytes = sizeof(zero) };
	accel_error error;

	assert_ok(accel_session_set_input(session, "trips", &count, &error), error);
	assert_ok(accel_session_set_input(session, "start", &start, &error), error);
	return session;
}

static void an_output_may_be_fed_back(void **state)
{
	int64_t trips = 3;
	accel_session *session = open_counter(state, &trips);
	accel_tensor sum;
	accel_error error;

	for (int round = 1; round <= 3; round++) {
		assert_ok(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), error);
		/* The same again, although the first run has reused the output's memory. */
		assert_ok(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), error);
		assert_ok(accel_session_get_output(session, 0, &sum, &error), error);
		assert_float_equal(*(const float *)sum.data, 3 * round, 0);
		assert_ok(accel_session_set_input(session, "start", &sum, &error), error);
	}
	accel_session_destroy(session);
}

static void an_endless_loop_ends_at_a_limit_a_timeout_or_destruction(void **state)
{
	int64_t trips = INT64_MAX;
	accel_session *session = open_counter(state, &trips);
	accel_session_options options = { .size = sizeof(options), .max_loop_trips = 10 };
	accel_error error;

	assert_ok(accel_session_configure(session, &options, &error), error);
	assert_refused(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), ACCEL_UNSUPPORTED,
		       error, "limit of 10 loop trips");
	trips = 10;
	assert_ok(accel_session_run(session, LONG_NS, &error), error);
	options.max_loop_trips = trips = INT64_MAX;
	assert_ok(accel_session_configure(session, &options, &error), error);
	assert_int_equal(accel_session_run(session, 1000000, &error), ACCEL_TIMEOUT);
	assert_ok(accel_session_start(session, NULL, &error), error);
	assert_int_equal(accel_session_wait(session, 1000000, &error), ACCEL_TIMEOUT);
	assert_refused(accel_session_run(session, 0, &error), ACCEL_INVALID_ARGUMENT, error,
		       "running");
	accel_session_destroy(session);
}

static void the_software_device_stops_between_jobs_for_a_timeout(void **state)
{
	static const struct program_job jobs[3];
	accel_session *session = open_session(PATH("compiled"), "sim");
	accel_session *plain = open_session(PATH("compiled"), "sim");
	struct device_submission submission = { .jobs = jobs, .job_count = 3 };
	struct run_state *run = &session->spread.lanes[0].runner.run;
	accel_tensor input = network_input(1, 12, 12, 0);
	struct error error;

	run_session(session, &input);
	assert_ok(device_submit(run->queue, &submission, &run->fence, &error), error);
	assert_int_equal(accel_session_run(session, 0, NULL), ACCEL_TIMEOUT);
	assert_false(device_has_retired(run->queue, run->fence));
	assert_same_tensor(run_session(session, &input), run_session(plain, &input));
	accel_session_destroy(session);
	accel_session_destroy(plain);
	free((void *)input.data);
}

static void a_warning_is_of_the_last_run(void **state)
{
	accel_session *session = open_session(PATH("compiled"), "sim");
	accel_tensor input = network_input(1, 12, 12, 0);
	float *values = (float *)input.data;
	const accel_warning *warning;
	accel_error error;

	assert_refused(accel_session_get_warning(session, &warning, &error), ACCEL_INVALID_ARGUMENT,
		       error, "has not run");
	values[100] = NAN;
	run_session(session, &input);
	assert_ok(accel_session_get_warning(session, &warning, &error), error);
	assert_int_equal(warning->kind, ACCEL_WARNING_INPUT_NOT_FINITE);
	assert_string_equal(warning->tensor, "x");
	values[100] = 0;
	run_session(session, &input);
	assert_ok(accel_session_get_warning(session, &warning, &error), error);
	assert_null(warning);
	accel_session_destroy(session);
	free(values);
}

static void a_fence_polls_readable_until_the_wait(void **state)
{
	accel_session *session = open_session(PATH("compiled"), "sim");
	accel_session *plain = open_session(PATH("compiled"), "sim");
	struct pollfd fence = { .events = POLLIN };
	accel_error error;

	assert_int_equal(accel_session_wait(session, 0, &error), ACCEL_INVALID_ARGUMENT);
	for (int seed = 0; seed < 3; seed++) {
		accel_tensor input = network_input(1, 12, 12, seed), output;

		assert_ok(accel_session_set_input(session, NULL, &input, &error), error);
		assert_ok(accel_session_start(session, &fence.fd, &error), error);
		assert_int_equal(poll(&fence, 1, -1), 1);
		assert_ok(accel_session_wait(session, 0, &error), error);
		assert_int_equal(poll(&fence, 1, 0), 0);
		assert_ok(accel_session_get_output(session, 0, &output, &error), error);
		assert_same_tensor(output, run_session(plain, &input));
		free((void *)input.data);
	}
	accel_session_destroy(session);
	accel_session_destroy(plain);
}

static void a_batch_is_spread_evenly(void **state)
{
	accel_session *one = open_session(PATH("compiled"), "sim");
	accel_session *three = open_session(PATH("compiled"), "sim,sim:odpu-256,reference");

	for (int batch = 1; batch <= 7; batch++) {
		accel_tensor input = network_input(batch, 4, 5, batch);

		assert_same_tensor(run_session(three, &input), run_session(one, &input));
		assert_int_equal(three->spread.lanes_used, batch < 3 ? batch : 3);
		for (int i = 0; batch > 1 && i < three->spread.lanes_used; i++)
			assert_in_range(three->spread.lanes[i].inputs[0].shape.dims[0], batch / 3,
					(batch + 2) / 3);
		free((void *)input.data);
	}
	accel_session_destroy(one);
	accel_session_destroy(three);
}

static cJSON *parse(char *text)
{
	cJSON *json = cJSON_Parse(text);

	assert_non_null(json);
	accel_free(text);
	return json;
}

static double number(const cJSON *object, const char *key)
{
	return cJSON_GetNumberValue(cJSON_GetObjectItem(object, key));
}

static void inspect_counts_the_work_and_gives_reasons(void **state)
{
	accel_model *model = open_model(PATH("compiled"), "sim");
	const cJSON *nodes;
	accel_error error;
	cJSON *report;
	char *text;

	assert_ok(accel_model_inspect(model, &text, &error), error);
	report = parse(text);
	assert_int_equal(number(report, "macs"),
			 12 * 12 * NETWORK_CHANNELS * (27 + NETWORK_CHANNELS));
	assert_int_equal(number(report, "device_macs"), number(report, "macs"));
	assert_int_equal(number(report, "device_partitions"), 2);
	assert_true(number(report, "cycles") > number(report, "macs") / 2048);
	nodes = cJSON_GetObjectItem(report, "cpu_nodes");
	assert_int_equal(cJSON_GetArraySize(nodes), 1);
	assert_string_equal(cJSON_GetObjectItem(nodes->child, "op")->valuestring, "CumSum");
	assert_true(cJSON_IsString(cJSON_GetObjectItem(nodes->child, "reason")));
	cJSON_Delete(report);
	assert_ok(accel_model_disassemble(model, &text, &error), error);
	assert_non_null(strstr(text, "  conv "));
	accel_free(text);
	accel_model_close(model);

	model = open_model(PATH("float"), NULL);
	assert_ok(accel_model_inspect(model, &text, &error), error);
	report = parse(text);
	assert_true(cJSON_IsNull(cJSON_GetObjectItem(report, "macs")));
	cJSON_Delete(report);
	accel_model_close(model);
}

static void compare_reports_the_error_that_a_run_shows(void **state)
{
	accel_model *original = open_model(PATH("float"), NULL);
	accel_model *compiled = open_model(PATH("compiled"), "sim");
	accel_session *exact = open_session(PATH("float"), NULL);
	accel_session *rough = open_session(PATH("compiled"), "sim");
	accel_samples samples = network_samples();
	double signal = 0, noise = 0, previous = 0;
	const cJSON *layer;
	accel_error error;
	cJSON *report;
	char *text;

	for (int seed = 0; seed < samples.count; seed++) {
		accel_tensor input = network_input(1, 12, 12, seed);
		const float *a = run_session(exact, &input).data,
			    *b = run_session(rough, &input).data;

		for (int i = 0; i < NETWORK_CHANNELS * 12 * 12; i++) {
			signal += (double)a[i] * a[i];
			noise += pow(a[i] - b[i], 2);
		}
		free((void *)input.data);
	}
	assert_ok(accel_compare(original, compiled, &samples, &text, &error), error);
	report = parse(text);
	assert_true(10 * log10(signal / noise) > 25);
	assert_float_equal(number(cJSON_GetObjectItem(report, "outputs")->child, "snr_db"),
			   10 * log10(signal / noise), 0.01);
	assert_true(cJSON_GetArraySize(cJSON_GetObjectItem(report, "layers")) >= 3);
	cJSON_ArrayForEach(layer, cJSON_GetObjectItem(report, "layers")) {
		assert_true(number(layer, "snr_db") >= previous);
		previous = number(layer, "snr_db");
	}
	cJSON_Delete(report);
	accel_session_destroy(exact);
	accel_session_destroy(rough);
	accel_model_close(original);
	accel_model_close(compiled);
}

static void a_trace_has_the_cpu_and_the_engines(void **state)
{
	accel_session *session = open_session(PATH("compiled"), "sim");
	accel_session_options options = { .size = sizeof(options), .trace = 1 };
	accel_tensor input = network_input(1, 12, 12, 0);
	double ends[16] = { 0 };
	const cJSON *event;
	accel_error error;
	cJSON *trace;
	char *text;

	run_session(session, &input);
	assert_ok(accel_session_configure(session, &options, &error), error);
	assert_int_equal(accel_session_trace(session, &text, &error), ACCEL_INVALID_ARGUMENT);
	run_session(session, &input);
	assert_ok(accel_session_trace(session, &text, &error), error);
	assert_non_null(strstr(text, "\"cat\":\"CumSum\""));
	assert_non_null(strstr(text, "\"name\":\"conv\""));
	trace = parse(text);
	cJSON_ArrayForEach(event, cJSON_GetObjectItem(trace, "traceEvents")) {
		int track = (int)number(event, "tid");

		if (!cJSON_HasObjectItem(event, "dur"))
			continue;
		assert_true(number(event, "ts") >= ends[track] - 1e-6);
		ends[track] = number(event, "ts") + number(event, "dur");
	}
	cJSON_Delete(trace);
	accel_session_destroy(session);
	free((void *)input.data);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(ports_describe_the_model),
		cmocka_unit_test(a_wrong_device_is_refused_with_the_remedy),
		cmocka_unit_test(option_structs_may_be_older_or_newer),
		cmocka_unit_test(a_wrong_input_is_named),
		cmocka_unit_test(every_device_gives_the_same_bits_for_every_shape),
		cmocka_unit_test(an_output_goes_to_the_callers_memory),
		cmocka_unit_test(an_output_may_be_fed_back),
		cmocka_unit_test(an_endless_loop_ends_at_a_limit_a_timeout_or_destruction),
		cmocka_unit_test(the_software_device_stops_between_jobs_for_a_timeout),
		cmocka_unit_test(a_warning_is_of_the_last_run),
		cmocka_unit_test(a_fence_polls_readable_until_the_wait),
		cmocka_unit_test(a_batch_is_spread_evenly),
		cmocka_unit_test(inspect_counts_the_work_and_gives_reasons),
		cmocka_unit_test(compare_reports_the_error_that_a_run_shows),
		cmocka_unit_test(a_trace_has_the_cpu_and_the_engines),
	};

	return cmocka_run_group_tests(tests, scratch_create_models, scratch_remove);
}
