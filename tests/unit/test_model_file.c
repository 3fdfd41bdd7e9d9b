// SPDX-License-Identifier: MIT
#include <dirent.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/file/format.h"
#include "compiler/isa/isa.h"
#include "libaccel/api/session.h"
#include "tests/support/model.h"
#include "tests/support/test.h"

#define MUTATIONS 1500
/* The records come first. They get a share of their own, however large the streams grow. */
#define RECORD_BYTES 2048

static accel_status open_bytes(const uint8_t *data, size_t size, accel_error *error)
{
	accel_model_options options = { .size = sizeof(options), .threads = 1 };
	accel_model *model;
	accel_status status = accel_model_open_memory(data, size, &options, &model, error);

	accel_model_close(model);
	return status;
}

static void assert_same_file(const char *path, const uint8_t *expected, size_t expected_size)
{
	size_t size;
	uint8_t *data = read_whole_file(path, &size);

	assert_int_equal(size, expected_size);
	assert_memory_equal(data, expected, size);
	free(data);
}

static void what_is_read_writes_the_same_bytes(void **state)
{
	static const char *const names[] = { "float", "counter", "compiled" };

	for (int i = 0; i < 3; i++) {
		size_t size;
		uint8_t *data = read_whole_file(PATH(names[i]), &size);
		struct blob *blob = blob_create(size);
		struct model_file file = { 0 };
		struct error error;

		memcpy(blob->data, data, size);
		assert_ok(model_file_read(blob, &file, &error), error);
		vector_for_each(tensor, &file.graph->tensors)
			assert_true(!*tensor || !(*tensor)->data || (*tensor)->blob == blob);
		blob_unref(blob);
		assert_ok(model_file_write(&file, PATH("copy"), &error), error);
		assert_same_file(PATH("copy"), data, size);
		model_file_release(&file);
		free(data);
	}
}

static void shared_constants_are_stored_once(void **state)
{
	struct graph *graph = graph_create();
	struct builder b = { .graph = graph, .name = "twice" };
	struct tensor *x = add_input(graph, "x", DTYPE_FLOAT32, &(struct shape){ 0 });
	struct tensor *flat = build_filled(&b, 10000, 1);
	struct stat info;

	graph_add_output(graph, "flat", build(&b, OP_ADD, x, flat));
	graph_add_output(
		graph, "square",
		build(&b, OP_ADD, x, build_view(&b, flat, &(struct shape){ 2, { 100, 100 } })));
	write_model(graph, PATH("twice"));
	assert_int_equal(stat(PATH("twice"), &info), 0);
	assert_in_range(info.st_size, 40000, 45000);
}

static void any_change_or_cut_is_detected(void **state)
{
	size_t size;
	uint8_t *data = read_whole_file(PATH("compiled"), &size);
	accel_error error;

	for (size_t i = 0; i < size; i++) {
		data[i] ^= 1 << i % 8;
		assert_int_not_equal(open_bytes(data, size, &error), ACCEL_OK);
		data[i] ^= 1 << i % 8;
		if (i >= 4)
			assert_refused(open_bytes(data, i, &error), ACCEL_INVALID_MODEL, error,
				       "truncated");
	}
	assert_ok(open_bytes(data, size, &error), error);
	free(data);
}

static void a_newer_file_names_both_versions(void **state)
{
	size_t size;
	uint8_t *data = read_whole_file(PATH("compiled"), &size);
	accel_error error;

	data[HEADER_OFFSET + offsetof(struct file_header, version)] = 7;
	assert_refused(open_bytes(data, size, &error), ACCEL_UNSUPPORTED, error,
		       "version 7, and this libaccel reads up to version 1");
	free(data);
}

static void seal(uint8_t *data, size_t size)
{
	uint64_t checksum = file_checksum(&(struct blob){ .data = data, .size = size });

	memcpy(data + HEADER_OFFSET + offsetof(struct file_header, checksum), &checksum,
	       sizeof(checksum));
}

/* A writer with a bug leaves a good checksum on bad fields. The sanitizers judge this one. */
static void bad_fields_are_refused_or_harmless(void **state)
{
	accel_model_options options = { .size = sizeof(options), .threads = 1 };
	accel_tensor input = network_input(1, 12, 12, 0);
	int refused = 0, ran = 0;
	uint64_t seed = 1;
	size_t size;
	uint8_t *data = read_whole_file(PATH("compiled"), &size);

	for (int i = 0; i < MUTATIONS; i++) {
		size_t at = random_bits(&seed) % (i % 3 ? size : RECORD_BYTES);
		uint8_t original = data[at];
		accel_session *session = NULL;
		accel_model *model;

		data[at] = (uint8_t)(i % 2 ? original + random_int(&seed, -2, 2)
					   : random_int(&seed, 0, 255));
		seal(data, size);
		/* Only a named target runs the stored streams. */
		options.device = i % 4 < 2 ? "sim" : "sim:odpu-2048";
		if (accel_model_open_memory(data, size, &options, &model, NULL) ||
		    accel_session_create(model, &session, NULL) ||
		    accel_session_set_input(session, NULL, &input, NULL) ||
		    accel_session_run(session, ACCEL_NO_TIMEOUT, NULL))
			refused++;
		else
			ran++;
		accel_session_destroy(session);
		accel_model_close(model);
		data[at] = original;
	}
	assert_true(refused > MUTATIONS / 10 && ran > MUTATIONS / 10);
	free((void *)input.data);
	free(data);
}

static void streams_of_another_instruction_set_are_generated_again(void **state)
{
	accel_model *model = open_model(PATH("compiled"), "sim");
	struct stored_program *stored = model->file.programs.items;
	accel_tensor input = network_input(1, 12, 12, 0);
	accel_session *old, *current;
	struct error error;

	stored->key.isa_version++;
	memset(stored->program.image.items, 0, stored->program.image.count);
	assert_ok(model_file_write(&model->file, PATH("old"), &error), error);
	accel_model_close(model);
	old = open_session(PATH("old"), "sim:odpu-2048");
	current = open_session(PATH("compiled"), "sim");
	assert_same_tensor(run_session(old, &input), run_session(current, &input));
	accel_session_destroy(old);
	accel_session_destroy(current);
	free((void *)input.data);
}

static void a_timeout_ends_an_endless_stream(void **state)
{
	const struct odpu_insn endless = { ODPU_FILL, .bytes = 100000,
					   .count = { UINT16_MAX, UINT16_MAX, UINT16_MAX } };
	accel_session *session = open_session(PATH("compiled"), "sim:odpu-2048");
	struct program *program = &session->model->file.programs.items->program;
	accel_tensor input = network_input(1, 12, 12, 0);
	struct error error;

	assert_ok(isa_encode(&endless, program->image.items + program->jobs.items->offset, &error),
		  error);
	assert_int_equal(accel_session_set_input(session, NULL, &input, NULL), ACCEL_OK);
	assert_int_equal(accel_session_run(session, 100000000, NULL), ACCEL_TIMEOUT);
	accel_session_destroy(session);
	free((void *)input.data);
}

static int count_entries(const char *path)
{
	DIR *folder = opendir(path);
	int count = 0;

	while (folder && readdir(folder))
		count++;
	if (folder)
		closedir(folder);
	return count;
}

static void a_failed_write_leaves_the_old_file_and_no_other(void **state)
{
	accel_compile_options options = { .size = sizeof(options), .target = "cpu" };
	accel_model *model = open_model(PATH("float"), NULL);
	size_t size;
	uint8_t *before = read_whole_file(PATH("counter"), &size);
	int entries = count_entries(*state);
	struct rlimit usual;
	accel_status status;
	accel_error error;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &usual);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 1000, usual.rlim_max });
	status = accel_compile(model, &options, PATH("counter"), &error);
	setrlimit(RLIMIT_FSIZE, &usual);
	assert_refused(status, ACCEL_IO_ERROR, error, "cannot write");
	assert_refused(accel_compile(model, NULL, PATH("counter"), &error), ACCEL_INVALID_ARGUMENT,
		       error, "needs calibration data");
	assert_refused(accel_compile(model, &options, *state, &error), ACCEL_IO_ERROR, error,
		       "not a regular file");
	assert_same_file(PATH("counter"), before, size);
	assert_int_equal(count_entries(*state), entries);
	accel_model_close(model);
	free(before);
}

static void replacing_keeps_links_modes_and_open_models(void **state)
{
	accel_tensor input = network_input(1, 3, 3, 0);
	accel_session *early, *plain = open_session(PATH("float"), NULL);
	struct stat info;

	write_network(PATH("target"));
	early = open_session(PATH("target"), NULL);
	assert_int_equal(chmod(PATH("target"), 0600), 0);
	assert_int_equal(symlink("target", PATH("link")), 0);
	write_counter(PATH("link"));
	assert_true(!lstat(PATH("link"), &info) && S_ISLNK(info.st_mode));
	assert_true(!stat(PATH("target"), &info) && (info.st_mode & 0777) == 0600);
	assert_same_tensor(run_session(early, &input), run_session(plain, &input));
	accel_session_destroy(early);
	accel_session_destroy(plain);
	free((void *)input.data);
}

struct countdown {
	int reports_left;
	volatile int cancel;
};

static void count_down(void *user, const char *stage, int done, int total)
{
	struct countdown *countdown = user;

	(void)stage, (void)done, (void)total;
	if (!--countdown->reports_left)
		countdown->cancel = 1;
}

static void compiling_that_is_cancelled_at_any_point_writes_nothing(void **state)
{
	struct countdown countdown;
	accel_samples samples = network_samples();
	accel_compile_options options = { .size = sizeof(options),
					  .calibration = &samples,
					  .snr = 100 };
	accel_model *model = open_model(PATH("float"), "cpu");
	accel_status status;
	int reports = 0;

	samples.progress = count_down;
	samples.user = &countdown;
	samples.cancel = &countdown.cancel;
	do {
		assert_true(access(PATH("cancelled"), F_OK));
		countdown = (struct countdown){ .reports_left = ++reports };
		status = accel_compile(model, &options, PATH("cancelled"), NULL);
		assert_int_equal(status, countdown.cancel ? ACCEL_CANCELLED : ACCEL_OK);
	} while (status);
	assert_true(reports > samples.count + 1);
	assert_int_equal(unlink(PATH("cancelled")), 0);
	accel_model_close(model);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_read_writes_the_same_bytes),
		cmocka_unit_test(shared_constants_are_stored_once),
		cmocka_unit_test(any_change_or_cut_is_detected),
		cmocka_unit_test(a_newer_file_names_both_versions),
		cmocka_unit_test(bad_fields_are_refused_or_harmless),
		cmocka_unit_test(streams_of_another_instruction_set_are_generated_again),
		cmocka_unit_test(a_timeout_ends_an_endless_stream),
		cmocka_unit_test(a_failed_write_leaves_the_old_file_and_no_other),
		cmocka_unit_test(replacing_keeps_links_modes_and_open_models),
		cmocka_unit_test(compiling_that_is_cancelled_at_any_point_writes_nothing),
	};

	return cmocka_run_group_tests(tests, scratch_create_models, scratch_remove);
}
