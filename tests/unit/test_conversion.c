// SPDX-License-Identifier: MIT
/* Frames that the device converts. tests/rtl and tests/driver have the other back ends. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/base/util.h"
#include "libaccel/api/session.h"
#include "libaccel/device/backends.h"
#include "tests/support/frame_checks.h"
#include "tests/support/model.h"
#include "tests/support/test.h"

#define DEVICES 4

/* The last runs the model in whole steps, after the frame's stream. */
static const char *const sims[DEVICES] = { "sim:odpu-2048", "sim:odpu-256", "sim:odpu-64", "sim" };

static void check_random_frames(void **state, const char *const devices[DEVICES], int count,
				int frame_side, int input_side)
{
	const char *times = getenv("ACCEL_TEST_FRAMES");
	struct scratch_path path = scratch_path(state, "echo");
	struct frame_rig rig = { .path = path.text };

	for (int seed = 0; seed < count * (times ? strtol(times, NULL, 10) : 1); seed++) {
		struct frame_case frame = random_frame_case(seed, frame_side, input_side);

		rig.device = devices[seed % DEVICES];
		check_frame(&rig, &frame);
	}
	print_message("%.2f%% of the values differ\n",
		      100.0 * (double)rig.differing / (double)rig.values);
	assert_true(rig.differing < rig.values / 100);
}

static void any_frame_is_within_a_level_of_the_cpu(void **state)
{
	check_random_frames(state, sims, 150, 60, 50);
	check_random_frames(state, sims, 24, 700, 300);
}

static void the_jobs_lack_no_semaphore(void **state)
{
	static const char *const references[DEVICES] = { "reference:odpu-64", "reference:odpu-256",
							 "reference:odpu-2048",
							 "reference:odpu-64" };

	check_random_frames(state, references, 6, 300, 80);
}

static void full_hd_fits_each_target(void **state)
{
	struct scratch_path path = scratch_path(state, "echo");
	struct frame_rig rig = { .path = path.text };

	for (int i = 0; i < 2 * DEVICES; i++) {
		struct frame_case frame =
			full_hd_frame_case(i % 2 ? ACCEL_PIXEL_YUYV : ACCEL_PIXEL_NV12, 416);

		rig.device = sims[i / 2];
		check_frame(&rig, &frame);
	}
	assert_true(rig.differing < rig.values / 100);
}

/* The first takes several jobs. */
static void the_longest_sides_fit(void **state)
{
	const struct frame_case frames[] = {
		{ .width = 32768,
		  .height = 8,
		  .format = ACCEL_PIXEL_NV12,
		  .rows = 80,
		  .columns = 16000 },
		{ .width = 9,
		  .height = 32768,
		  .format = ACCEL_PIXEL_YUYV,
		  .rows = 4000,
		  .columns = 5 },
	};
	struct scratch_path path = scratch_path(state, "echo");
	struct frame_rig rig = { .device = "sim:odpu-64", .path = path.text };

	assert_true(check_frame(&rig, &frames[0]) > 12000000);
	check_frame(&rig, &frames[1]);
}

static void a_packed_frame_of_the_inputs_size_is_exact(void **state)
{
	struct scratch_path path = scratch_path(state, "echo");
	struct frame_rig rig = { .path = path.text };

	for (int seed = 0; seed < 15; seed++) {
		struct frame_case frame = random_frame_case(seed, 100, 100);

		frame.format = (accel_pixel_format)(seed % ACCEL_PIXEL_NV12);
		frame.width = frame.columns;
		frame.height = frame.rows;
		frame.grey &= frame.format == ACCEL_PIXEL_GREY;
		frame.chroma_apart = false;
		frame.preprocessing.crop_fraction = 0;
		frame.settings = NULL;
		rig.device = sims[seed % DEVICES];
		check_frame(&rig, &frame);
	}
	assert_int_equal(rig.differing, 0);
}

static void a_frame_that_shrinks_too_much_is_left_to_the_cpu(void **state)
{
	struct scratch_path path = scratch_path(state, "echo");
	struct frame_rig rig = { .device = "sim:odpu-64", .path = path.text };
	struct frame_case frame = { .width = 640,
				    .height = 480,
				    .format = ACCEL_PIXEL_NV12,
				    .slack = 3,
				    .chroma_apart = true,
				    .rows = 4,
				    .columns = 4 };

	check_frame_is_left(&rig, &frame, "the buffers of odpu-64");
	rig.device = "sim:odpu-2048";
	check_frame(&rig, &frame);
}

/* 16x16 NV12 in a memfd, all of one level. */
static accel_image flat_frame(int level)
{
	accel_image image = { .size = sizeof(image),
			      .width = 16,
			      .height = 16,
			      .format = ACCEL_PIXEL_NV12,
			      .in_dmabuf = 1,
			      .dmabuf_fd = memfd_create("frame", 0) };
	uint8_t bytes[16 * 24];

	memset(bytes, level, sizeof(bytes));
	assert_int_equal(write(image.dmabuf_fd, bytes, sizeof(bytes)), sizeof(bytes));
	return image;
}

static const char *cpu_reason(accel_session *session, accel_image image)
{
	accel_error error;

	assert_ok(accel_session_set_image(session, NULL, &image, &error), error);
	return accel_session_conversion(session)->cpu_reason;
}

static void the_cpu_says_why_it_converts(void **state)
{
	static const accel_point corners[] = { { 0, 0, 1 }, { 9, 1, 1 }, { 9, 9, 1 }, { 0, 8, 1 } };
	static const uint8_t black[16 * 24];
	accel_session *compiled = open_session(PATH("compiled"), "sim");
	accel_session *in_float = open_session(PATH("float"), NULL);
	accel_image image = flat_frame(90), other = image;
	accel_error error;

	assert_null(accel_session_conversion(compiled));
	assert_null(cpu_reason(compiled, image));
	assert_non_null(strstr(cpu_reason(in_float, image), "runs on the CPU"));
	other.corners = corners;
	assert_non_null(strstr(cpu_reason(compiled, other), "corners"));
	other = image;
	other.chroma = black;
	assert_non_null(strstr(cpu_reason(compiled, other), "not in a dma-buf"));
	other.chroma_in_dmabuf = 1;
	assert_refused(accel_session_set_image(compiled, NULL, &other, &error),
		       ACCEL_INVALID_ARGUMENT, error, "chroma_in_dmabuf");
	other.chroma = NULL;
	other.chroma_dmabuf_fd = image.dmabuf_fd;
	other.chroma_offset = 16 * 16 + 1;
	assert_refused(accel_session_set_image(compiled, NULL, &other, &error),
		       ACCEL_INVALID_ARGUMENT, error, "passes the end");
	close(image.dmabuf_fd);
	accel_session_destroy(compiled);
	accel_session_destroy(in_float);
}

static accel_session *open_normalised(void **state, accel_model **model)
{
	accel_preprocessing preprocessing = { .size = sizeof(preprocessing),
					      .mean = { 120, 128, 130 },
					      .std = { 128, 140, 150 } };
	accel_model_options options = { .size = sizeof(options),
					.device = "sim:odpu-256",
					.preprocessing = &preprocessing };
	accel_session *session;
	accel_error error;

	assert_ok(accel_model_open(PATH("compiled"), &options, model, &error), error);
	assert_ok(accel_session_create(*model, &session, &error), error);
	accel_model_close(*model);
	return session;
}

static struct {
	const struct device_ops *plain;
	uint64_t most_in_flight;
	bool times_out;
} watcher;

static int watch_and_finish(struct device_queue *queue, int slot, int64_t deadline,
			    struct error *error)
{
	if (queue->submitted - queue->retired > watcher.most_in_flight)
		watcher.most_in_flight = queue->submitted - queue->retired;
	if (watcher.times_out)
		return fail(error, STATUS_TIMEOUT, "the run timed out");
	return watcher.plain->finish(queue, slot, deadline, error);
}

/* The model's size follows the frame. A run that times out leaves its jobs in flight. */
static void frames_may_change_while_jobs_are_in_flight(void **state)
{
	accel_model *model;
	accel_session *plain = open_normalised(state, &model);
	accel_session *session = open_normalised(state, &model);
	struct device_ops ops = *model->devices.devices[0]->ops;
	const accel_warning *warning;
	uint8_t bytes[16 * 24];
	accel_error error;

	watcher.plain = model->devices.devices[0]->ops;
	ops.finish = watch_and_finish;
	model->devices.devices[0]->ops = &ops;
	for (int i = 0; i < 3 * KEPT_IMPORTS; i++) {
		accel_image image = flat_frame(60 + 3 * i);

		image.width -= i / 2 % 3;
		image.stride = 16;
		assert_null(cpu_reason(session, image));
		close(image.dmabuf_fd);
		watcher.times_out = i == 4;
		if (watcher.times_out)
			assert_int_equal(accel_session_run(session, ACCEL_NO_TIMEOUT, &error),
					 ACCEL_TIMEOUT);
		if (i >= 4 && i < 2 * KEPT_IMPORTS)
			continue;
		memset(bytes, 60 + 3 * i, sizeof(bytes));
		image.in_dmabuf = 0;
		image.data = bytes;
		assert_non_null(cpu_reason(plain, image));
		for (int again = 0; again < 2; again++)
			assert_same_tensor(run_for_output(session), run_for_output(plain));
	}
	/* The first partition is queued behind the frame's jobs. */
	assert_int_equal(watcher.most_in_flight, 2);
	assert_ok(accel_session_get_warning(session, &warning, &error), error);
	assert_null(warning);
	accel_session_destroy(session);
	accel_session_destroy(plain);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_frame_is_within_a_level_of_the_cpu),
		cmocka_unit_test(the_jobs_lack_no_semaphore),
		cmocka_unit_test(full_hd_fits_each_target),
		cmocka_unit_test(the_longest_sides_fit),
		cmocka_unit_test(a_packed_frame_of_the_inputs_size_is_exact),
		cmocka_unit_test(a_frame_that_shrinks_too_much_is_left_to_the_cpu),
		cmocka_unit_test(the_cpu_says_why_it_converts),
		cmocka_unit_test(frames_may_change_while_jobs_are_in_flight),
	};

	return cmocka_run_group_tests(tests, scratch_create_models, scratch_remove);
}
