// SPDX-License-Identifier: MIT
/* libaccel's public API on a board. payload.py makes the models. */
#include <accel.h>
#include <poll.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "libaccel/exec/direct.h"
#include "tests/driver/frames.h"
#include "tests/support/device_checks.h"
#include "tests/support/frame_checks.h"

#define WIDTH 320
#define HEIGHT 180

static accel_session *open_session(const char *path, const char *device)
{
	accel_model_options options = { .size = sizeof(options), .device = device, .threads = 1 };
	accel_session *session;
	accel_model *model;
	accel_error error;

	assert_ok(accel_model_open(path, &options, &model, &error), error);
	assert_ok(accel_session_create(model, &session, &error), error);
	accel_model_close(model);
	return session;
}

static accel_image describe(int width, int height, accel_pixel_format format)
{
	return (accel_image){
		.size = sizeof(accel_image), .width = width, .height = height, .format = format
	};
}

static void set_dmabuf(accel_session *session, accel_image image, const struct frame *frame)
{
	accel_error error;

	image.in_dmabuf = 1;
	image.dmabuf_fd = frame->dmabuf;
	assert_ok(accel_session_set_image(session, NULL, &image, &error), error);
}

static void set_memory(accel_session *session, accel_image image, const uint8_t *data)
{
	accel_error error;

	image.data = data + image.dmabuf_offset;
	assert_ok(accel_session_set_image(session, NULL, &image, &error), error);
}

static void assert_same_output(const accel_session *one, const accel_session *other)
{
	accel_tensor a, b;
	accel_error error;

	assert_ok(accel_session_get_output(one, 0, &a, &error), error);
	assert_ok(accel_session_get_output(other, 0, &b, &error), error);
	assert_int_equal(a.bytes, b.bytes);
	assert_true(memcmp(a.data, b.data, a.bytes) == 0);
}

static void assert_same_run(accel_session *one, accel_session *other)
{
	accel_error error;

	assert_ok(accel_session_run(one, ACCEL_NO_TIMEOUT, &error), error);
	assert_ok(accel_session_run(other, ACCEL_NO_TIMEOUT, &error), error);
	assert_same_output(one, other);
}

/* Each frame is written only after it is set, so the result shows when it was read. */
CASE(frames_are_read_in_place)
{
	static const char *const models[] = { "/data/frame.accel", "/data/frame-bgr.accel",
					      "/data/frame-wide.accel" };
	struct frame frame = udmabuf_create(4L * (WIDTH + 8) * HEIGHT);
	accel_image images[] = { describe(WIDTH, HEIGHT, ACCEL_PIXEL_RGB),
				 describe(WIDTH, HEIGHT, ACCEL_PIXEL_BGRX) };

	images[1].stride = 4 * WIDTH + 13;
	images[1].dmabuf_offset = 77;
	for (int i = 0; i < 3; i++) {
		accel_session *direct = open_session(models[i], "auto");
		accel_session *plain = open_session(models[i], "auto");

		for (int j = 0; j < 2; j++) {
			set_dmabuf(direct, images[j], &frame);
			fill_random(frame.data, frame.bytes, 2 * i + j);
			set_memory(plain, images[j], frame.data);
			assert_same_run(direct, plain);
		}
		accel_session_destroy(direct);
		accel_session_destroy(plain);
	}
}

/* Some kernel after 6.12 began to join their pages into pieces too large for a bounce buffer. */
static bool can_map_large_udmabufs(void)
{
	struct utsname kernel;

	assert_int_equal(uname(&kernel), 0);
	return strverscmp(kernel.release, "6.13") < 0 ||
	       shell("grep -q 'swiotlb=.*force' /proc/cmdline");
}

CASE(frames_are_converted_by_the_device)
{
	struct frame_rig rig = { "/dev/accel0", "/tmp/echo.accel", udmabuf_share, 0, 0 };
	struct frame_case full_hd = full_hd_frame_case(ACCEL_PIXEL_NV12, 96);

	full_hd.slack = 64;
	full_hd.chroma_apart = true;
	if (can_map_large_udmabufs())
		check_frame(&rig, &full_hd);
	for (int seed = 0; seed < 8; seed++) {
		struct frame_case frame = random_frame_case(seed, 150, 60);

		check_frame(&rig, &frame);
	}
	assert_true(rig.differing < rig.values / 100);
	/* A board cannot reach a plain memfd. */
	rig.share = NULL;
	check_frame_is_left(
		&rig, &(struct frame_case){ .width = 9, .height = 9, .rows = 4, .columns = 4 },
		"import the dma-buf");
}

/* More of them than a session keeps, and with two descriptors for each. */
CASE(a_pool_of_frames_gives_the_bits_of_the_software_device)
{
	accel_session *board = open_session("/data/frame.accel", "auto");
	accel_session *sim = open_session("/data/frame.accel", "sim");
	accel_image image = describe(64, 48, ACCEL_PIXEL_NV12);
	struct frame frames[KEPT_IMPORTS + 1];
	accel_error error;

	image.chroma_in_dmabuf = 1;
	image.chroma_offset = 64L * 48;
	for (int i = 0; i < KEPT_IMPORTS + 3; i++) {
		struct frame *frame = &frames[i % (KEPT_IMPORTS + 1)];

		if (i <= KEPT_IMPORTS)
			*frame = udmabuf_create(64L * 72);
		fill_random(frame->data, frame->bytes, i);
		image.chroma_dmabuf_fd = dup(frame->dmabuf);
		set_dmabuf(board, image, frame);
		set_dmabuf(sim, image, frame);
		close(image.chroma_dmabuf_fd);
		assert_null(accel_session_conversion(board)->cpu_reason);
		if (i < KEPT_IMPORTS)
			assert_ok(accel_session_run(board, ACCEL_NO_TIMEOUT, &error), error);
		else
			assert_same_run(board, sim);
	}
	accel_session_destroy(board);
	accel_session_destroy(sim);
}

CASE(camera_frame_through_the_library)
{
	accel_session *board = open_session("/data/frame.accel", "auto");
	accel_session *sim = open_session("/data/frame.accel", "sim");
	struct frame frame = camera_capture(WIDTH, HEIGHT);
	accel_image image = describe(WIDTH, HEIGHT, ACCEL_PIXEL_RGB);

	set_dmabuf(board, image, &frame);
	close(frame.dmabuf);
	set_memory(sim, image, frame.data);
	assert_same_run(board, sim);
}

CASE(runs_in_flight)
{
	accel_image image = describe(28, 28, ACCEL_PIXEL_GREY);
	accel_session *sessions[3], *sim = open_session("/data/fashion.accel", "sim");
	struct pollfd fences[3];
	uint8_t pixels[3][28 * 28];
	accel_error error;

	inject(0, "stall-job");
	for (int i = 0; i < 3; i++) {
		fill_random(pixels[i], sizeof(pixels[i]), i);
		sessions[i] = open_session("/data/fashion.accel", "/dev/accel0");
		set_memory(sessions[i], image, pixels[i]);
		fences[i].events = POLLIN;
		assert_ok(accel_session_start(sessions[i], &fences[i].fd, &error), error);
	}
	assert_int_equal(poll(fences, 3, 300), 0);
	inject(0, "release");
	for (int i = 0; i < 3; i++) {
		assert_int_equal(poll(&fences[i], 1, -1), 1);
		assert_ok(accel_session_wait(sessions[i], 0, &error), error);
		set_memory(sim, image, pixels[i]);
		assert_ok(accel_session_run(sim, ACCEL_NO_TIMEOUT, &error), error);
		assert_same_output(sessions[i], sim);
	}
}

CASE(a_session_serves_both_sides_of_a_fork)
{
	accel_image image = describe(28, 28, ACCEL_PIXEL_GREY);
	accel_session *board = open_session("/data/fashion.accel", "/dev/accel0");
	accel_session *sim = open_session("/data/fashion.accel", "sim");
	uint8_t pixels[28 * 28];

	/* The first child leaves before its parent runs again, and the second outlasts the model.
	 */
	for (int round = 0; round < 2; round++) {
		pid_t child;

		fill_random(pixels, sizeof(pixels), round);
		set_memory(board, image, pixels);
		set_memory(sim, image, pixels);
		assert_same_run(board, sim);
		child = fork();
		for (int run = 0; run < (child ? 2 : 8); run++) {
			fill_random(pixels, sizeof(pixels), run + (child ? 10 : 20));
			set_memory(board, image, pixels);
			set_memory(sim, image, pixels);
			assert_same_run(board, sim);
		}
		if (!child || round)
			accel_session_destroy(board);
		if (!child)
			_exit(0);
		assert_exits_well(child);
	}
}

static void hold_device(bool stalled)
{
	inject(0, stalled ? "stall-job" : "release");
}

CASE(the_back_end_keeps_its_fences)
{
	struct device *device;
	struct error error;

	assert_ok(board_device_open("/dev/accel0", &device, &error), error);
	check_submissions_in_flight(device);
	check_fault_in_flight(device);
	check_timeout_in_flight(device, hold_device);
	device_close(device);
}

CASE(run_times_out_and_runs_again)
{
	accel_session *board = open_session("/data/fashion.accel", "auto");
	accel_session *sim = open_session("/data/fashion.accel", "sim");
	accel_image image = describe(28, 28, ACCEL_PIXEL_GREY);
	uint8_t pixels[28 * 28];
	accel_error error;

	fill_random(pixels, sizeof(pixels), 0);
	set_memory(board, image, pixels);
	set_memory(sim, image, pixels);
	assert_same_run(board, sim);
	inject(0, "stall-job");
	assert_int_equal(accel_session_run(board, 300000000, &error), ACCEL_TIMEOUT);
	inject(0, "release");
	assert_same_run(board, sim);

	/* The driver's own timeout is final. */
	inject(0, "stall-job");
	expire_soon();
	assert_int_equal(accel_session_run(board, ACCEL_NO_TIMEOUT, &error), ACCEL_DEVICE_ERROR);
	assert_non_null(strstr(error.message, "timeout_ms"));
	assert_int_equal(accel_session_run(board, ACCEL_NO_TIMEOUT, &error), ACCEL_DEVICE_ERROR);
	assert_non_null(strstr(error.message, "open the model again"));
}
