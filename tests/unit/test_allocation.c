// SPDX-License-Identifier: MIT
/* Fails each allocation in turn. The linker sends the library's calls to the __wrap_ functions. */
#include <cjson/cJSON.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/model.h"
#include "tests/support/test.h"

#define ONNX_MODEL "tools/models/fashion.onnx"
#define MAX_LIVE 65536

static struct {
	bool watching;
	long calls, doomed;
	void *live[MAX_LIVE];
	int live_count;
} heap;

static const char *given_model;

static bool refuses(void)
{
	if (!heap.watching || ++heap.calls != heap.doomed)
		return false;
	errno = ENOMEM;
	return true;
}

static void *remember(void *block)
{
	if (heap.watching && block && heap.live_count < MAX_LIVE)
		heap.live[heap.live_count++] = block;
	return block;
}

static void forget(const void *block)
{
	for (int i = heap.live_count - 1; i >= 0; i--) {
		if (heap.live[i] == block) {
			heap.live[i] = heap.live[--heap.live_count];
			return;
		}
	}
}

#define WRAP(type, name, ...)            \
	type __real_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__); \
	type __wrap_##name(__VA_ARGS__)

WRAP(void *, malloc, size_t size)
{
	return refuses() ? NULL : remember(__real_malloc(size));
}

WRAP(void *, calloc, size_t count, size_t size)
{
	return refuses() ? NULL : remember(__real_calloc(count, size));
}

WRAP(void *, realloc, void *block, size_t size)
{
	if (refuses())
		return NULL;
	forget(block);
	return remember(__real_realloc(block, size));
}

WRAP(char *, strdup, const char *text)
{
	return refuses() ? NULL : remember(__real_strdup(text));
}

WRAP(void *, aligned_alloc, size_t alignment, size_t size)
{
	return refuses() ? NULL : remember(__real_aligned_alloc(alignment, size));
}

WRAP(int, posix_memalign, void **block, size_t alignment, size_t size)
{
	if (refuses() || __real_posix_memalign(block, alignment, size))
		return ENOMEM;
	remember(*block);
	return 0;
}

WRAP(void, free, void *block)
{
	forget(block);
	__real_free(block);
}

WRAP(void *, mmap64, void *address, size_t size, int access, int flags, int fd, off_t offset)
{
	return refuses() ? MAP_FAILED
			 : remember(__real_mmap64(address, size, access, flags, fd, offset));
}

WRAP(int, munmap, void *address, size_t size)
{
	forget(address);
	return __real_munmap(address, size);
}

static int next_descriptor(void)
{
	int fd = dup(STDERR_FILENO);

	if (fd >= 0)
		close(fd);
	return fd;
}

/* What a scenario has made when it ends, well or not. */
struct scene {
	void **state;
	accel_model *model, *other;
	accel_session *session;
	accel_tensor input;
	char *texts[4];
	uint64_t result; /* a hash of what it computed */
	accel_error error;
};

static int play(int (*scenario)(struct scene *), struct scene *scene, long doomed)
{
	int fd = next_descriptor(), status;

	heap.calls = 0;
	heap.doomed = doomed;
	heap.watching = true;
	status = scenario(scene);
	accel_session_destroy(scene->session);
	accel_model_close(scene->model);
	accel_model_close(scene->other);
	for (int i = 0; i < 4; i++)
		accel_free(scene->texts[i]);
	heap.watching = false;
	if (heap.live_count || next_descriptor() != fd) {
		heap.live_count = 0;
		fail_test("allocation %ld: a leak after \"%s\"", doomed, scene->error.message);
	}
	return status;
}

/* Each failure must be reported as what it is, or else make no difference. */
static void sweep(void **state, int (*scenario)(struct scene *))
{
	const struct scene start = { .state = state, .input = network_input(2, 5, 6, 0) };
	struct scene expected = start;
	long calls;

	assert_ok(play(scenario, &expected, 0), expected.error);
	calls = heap.calls;
	assert_true(calls > 10);
	for (long doomed = 1; doomed <= calls; doomed++) {
		struct scene scene = start;
		int status = play(scenario, &scene, doomed);

		if (status ? status != ACCEL_NO_MEMORY : scene.result != expected.result)
			fail_test("allocation %ld: status %d, \"%s\"", doomed, status,
				  scene.error.message);
	}
	free((void *)start.input.data);
}

static int open_into(struct scene *scene, const char *path, const char *device, accel_model **model)
{
	accel_model_options options = { .size = sizeof(options), .device = device, .threads = 1 };

	return accel_model_open(path, &options, model, &scene->error);
}

static int start(struct scene *scene, const char *path, const char *device)
{
	TRY(open_into(scene, path, device, &scene->model));
	return accel_session_create(scene->model, &scene->session, &scene->error);
}

static int run(struct scene *scene)
{
	accel_tensor output;

	TRY(accel_session_start(scene->session, NULL, &scene->error));
	TRY(accel_session_wait(scene->session, ACCEL_NO_TIMEOUT, &scene->error));
	TRY(accel_session_get_output(scene->session, 0, &output, &scene->error));
	scene->result = hash_bytes(scene->result, output.data, output.bytes);
	return 0;
}

static int run_onnx(struct scene *scene)
{
	accel_image image = {
		.size = sizeof(image), .data = scene->input.data, .width = 6, .height = 5
	};

	TRY(start(scene, ONNX_MODEL, NULL));
	TRY(accel_session_set_image(scene->session, NULL, &image, &scene->error));
	return run(scene);
}

static int run_loop(struct scene *scene)
{
	static const int64_t three = 3;
	accel_tensor trips = { .dtype = ACCEL_INT64, .data = &three, .bytes = sizeof(three) };
	accel_tensor first = { .dtype = ACCEL_FLOAT32, .data = scene->input.data, .bytes = 4 };

	TRY(start(scene, scratch_path(scene->state, "counter").text, NULL));
	TRY(accel_session_set_input(scene->session, "trips", &trips, &scene->error));
	TRY(accel_session_set_input(scene->session, "start", &first, &scene->error));
	return run(scene);
}

static int run_compiled(struct scene *scene)
{
	accel_session_options options = { .size = sizeof(options), .trace = 1 };

	TRY(start(scene, scratch_path(scene->state, "compiled").text, "sim:odpu-2048"));
	TRY(accel_session_configure(scene->session, &options, &scene->error));
	TRY(accel_session_set_input(scene->session, NULL, &scene->input, &scene->error));
	TRY(run(scene));
	return accel_session_trace(scene->session, &scene->texts[0], &scene->error);
}

static int run_dmabuf(struct scene *scene)
{
	int fd = memfd_create("frame", 0), status;
	accel_image image = { .size = sizeof(image),
			      .width = 6,
			      .height = 4,
			      .format = ACCEL_PIXEL_NV12,
			      .in_dmabuf = 1,
			      .dmabuf_fd = fd };

	assert_int_equal(write(fd, scene->input.data, 36), 36);
	status = start(scene, scratch_path(scene->state, "compiled").text, "sim");
	if (!status)
		status = accel_session_set_image(scene->session, NULL, &image, &scene->error);
	close(fd);
	return status ? status : run(scene);
}

static void hash_file(struct scene *scene, const char *path)
{
	uint8_t *bytes;
	size_t size;

	heap.watching = false;
	bytes = read_whole_file(path, &size);
	scene->result = hash_bytes(0, bytes, size);
	free(bytes);
}

static int compile_from(struct scene *scene, const char *source, const accel_samples *samples)
{
	struct scratch_path path = scratch_path(scene->state, "out");
	accel_compile_options options = { .size = sizeof(options), .calibration = samples };

	TRY(open_into(scene, source, "cpu", &scene->model));
	TRY(accel_compile(scene->model, &options, path.text, &scene->error));
	hash_file(scene, path.text);
	return 0;
}

static int compile(struct scene *scene)
{
	accel_samples samples = network_samples();

	return compile_from(scene, scratch_path(scene->state, "float").text, &samples);
}

static accel_status fetch_image(void *pixels, int index, accel_session *session, accel_error *error)
{
	accel_image image = { .size = sizeof(image), .data = pixels, .width = 8, .height = 8 };

	(void)index;
	return accel_session_set_image(session, NULL, &image, error);
}

static int compile_given(struct scene *scene)
{
	accel_samples samples = { .size = sizeof(samples),
				  .fetch = fetch_image,
				  .user = (void *)scene->input.data,
				  .count = 1 };

	return compile_from(scene, given_model, &samples);
}

static int report(struct scene *scene)
{
	accel_samples samples = network_samples();

	TRY(open_into(scene, scratch_path(scene->state, "float").text, NULL, &scene->other));
	TRY(open_into(scene, scratch_path(scene->state, "compiled").text, "sim", &scene->model));
	TRY(accel_model_inspect(scene->model, &scene->texts[0], &scene->error));
	TRY(accel_model_disassemble(scene->model, &scene->texts[1], &scene->error));
	TRY(accel_compare(scene->other, scene->model, &samples, &scene->texts[2], &scene->error));
	for (int i = 0; i < 3; i++)
		scene->result = hash_bytes(scene->result, scene->texts[i], strlen(scene->texts[i]));
	return 0;
}

/* The picture is too small for a formula, so it is prepared. */
static int store_recipe_and_answer(struct scene *scene)
{
	static const char *const labels[10] = { "0", "1", "2", "3", "4", "5", "6", "7", "8", "9" };
	accel_recipe recipe = { .size = sizeof(recipe),
				.task = "formula",
				.labels = labels,
				.label_count = 10,
				.settings = "{\"filter\": \"opencv-cubic\", \"pad\": [1, 2, 3]}" };
	accel_model_options options = { .size = sizeof(options), .threads = 1, .recipe = &recipe };
	accel_compile_options for_cpu = { .size = sizeof(for_cpu), .target = "cpu" };
	accel_image image = {
		.size = sizeof(image), .data = scene->input.data, .width = 6, .height = 5
	};
	struct scratch_path path = scratch_path(scene->state, "out");
	const accel_answer *answer;

	TRY(accel_model_open(ONNX_MODEL, &options, &scene->other, &scene->error));
	TRY(accel_compile(scene->other, &for_cpu, path.text, &scene->error));
	TRY(start(scene, path.text, NULL));
	TRY(accel_session_set_image(scene->session, NULL, &image, &scene->error));
	TRY(run(scene));
	TRY(accel_session_get_answer(scene->session, NULL, &answer, &scene->error));
	scene->result += answer->count + accel_model_recipe(scene->model)->label_count;
	return 0;
}

static int serve_a_host(struct scene *scene)
{
	accel_compile_options options = { .size = sizeof(options), .target = "cpu" };
	size_t bytes;

	TRY(open_into(scene, ONNX_MODEL, "cpu", &scene->model));
	TRY(accel_compile_memory(scene->model, &options, &scene->texts[0], &bytes, &scene->error));
	TRY(accel_check_support(scene->texts[0], bytes, &scene->error));
	options.ep_context = true;
	TRY(accel_compile_memory(scene->model, &options, &scene->texts[1], &bytes, &scene->error));
	scene->result = hash_bytes(0, scene->texts[1], bytes);
	return 0;
}

static accel_status fetch_shifted(void *pixels, int index, accel_session *session,
				  accel_error *error)
{
	return fetch_image((uint8_t *)pixels + 7 * index, index, session, error);
}

static int train(struct scene *scene)
{
	struct scratch_path path = scratch_path(scene->state, "out");
	accel_samples samples = { .size = sizeof(samples),
				  .fetch = fetch_shifted,
				  .user = (void *)scene->input.data,
				  .count = 2 };
	accel_train_options options = { .size = sizeof(options),
					.labels = (const char *[]){ "a", "b" },
					.label_count = 2,
					.samples = &samples,
					.classes = (int[]){ 0, 1 },
					.epochs = 1,
					.augment = ACCEL_AUGMENT_FLIP };

	TRY(open_into(scene, ONNX_MODEL, "cpu", &scene->model));
	TRY(accel_train(scene->model, &options, path.text, &scene->error));
	hash_file(scene, path.text);
	return 0;
}

static void training_survives(void **state)
{
	sweep(state, train);
}

static void serving_a_host_survives(void **state)
{
	sweep(state, serve_a_host);
}

static void recipes_and_answers_survive(void **state)
{
	sweep(state, store_recipe_and_answer);
}

static void running_an_onnx_model_survives(void **state)
{
	sweep(state, run_onnx);
}

static void running_a_loop_survives(void **state)
{
	sweep(state, run_loop);
}

static void running_a_compiled_model_survives(void **state)
{
	sweep(state, run_compiled);
}

static void converting_on_the_device_survives(void **state)
{
	sweep(state, run_dmabuf);
}

static void compiling_survives(void **state)
{
	sweep(state, compile);
}

static void compiling_the_given_model_survives(void **state)
{
	sweep(state, compile_given);
}

static void the_reports_survive(void **state)
{
	sweep(state, report);
}

static void shapes_that_have_been_seen_allocate_nothing(void **state)
{
	accel_tensor inputs[] = { network_input(1, 5, 6, 0), network_input(2, 9, 7, 0) };
	accel_image image = {
		.size = sizeof(image), .data = inputs[0].data, .width = 8, .height = 8
	};

	for (int compiled = 0; compiled < 2; compiled++) {
		accel_session *session = compiled ? open_session(PATH("compiled"), "sim")
						  : open_session(PATH("float"), NULL);

		heap.calls = heap.doomed = 0;
		for (int round = 0; round < 2; round++) {
			heap.watching = round;
			run_session(session, &inputs[0]);
			run_session(session, &inputs[1]);
			assert_int_equal(accel_session_set_image(session, NULL, &image, NULL), 0);
			assert_int_equal(accel_session_run(session, ACCEL_NO_TIMEOUT, NULL), 0);
		}
		heap.watching = false;
		assert_int_equal(heap.calls, 0);
		accel_session_destroy(session);
	}
	free((void *)inputs[0].data);
	free((void *)inputs[1].data);
}

/* Given a model that takes an image, it tries that alone. */
int main(int argc, char **argv)
{
	const struct CMUnitTest given[] = { cmocka_unit_test(compiling_the_given_model_survives) };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(shapes_that_have_been_seen_allocate_nothing),
		cmocka_unit_test(running_an_onnx_model_survives),
		cmocka_unit_test(running_a_loop_survives),
		cmocka_unit_test(running_a_compiled_model_survives),
		cmocka_unit_test(converting_on_the_device_survives),
		cmocka_unit_test(compiling_survives),
		cmocka_unit_test(the_reports_survive),
		cmocka_unit_test(recipes_and_answers_survive),
		cmocka_unit_test(serving_a_host_survives),
		cmocka_unit_test(training_survives),
	};

	if (argc > 1) {
		given_model = argv[1];
		return cmocka_run_group_tests(given, scratch_create, scratch_remove);
	}
	cJSON_InitHooks(&(cJSON_Hooks){ __wrap_malloc, __wrap_free });
	return cmocka_run_group_tests(tests, scratch_create_models, scratch_remove);
}
