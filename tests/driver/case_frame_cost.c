// SPDX-License-Identifier: MIT
/* For tests/bench/frames.py: counts the instructions of each frame, in a guest with one CPU. */
#include <accel.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "tests/driver/frames.h"

#define WIDTH 1920
#define HEIGHT 1080
#define FRAMES 4

/* Of everything that the CPU runs, in the kernel and in interrupts too. */
static int open_counter(void)
{
	struct perf_event_attr attributes = { .type = PERF_TYPE_HARDWARE,
					      .size = sizeof(attributes),
					      .config = PERF_COUNT_HW_INSTRUCTIONS };
	int counter = (int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, 0);

	assert_return_code(counter, errno);
	return counter;
}

static long long count(int counter)
{
	long long instructions;

	assert_int_equal(read(counter, &instructions, sizeof(instructions)), sizeof(instructions));
	return instructions;
}

static void print_frame(accel_session *session, const accel_image *image, int counter)
{
	const accel_answer *answer;
	accel_error error;
	long long at[4];

	at[0] = count(counter);
	assert_ok(accel_session_set_image(session, NULL, image, &error), error);
	at[1] = count(counter);
	assert_ok(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), error);
	at[2] = count(counter);
	assert_ok(accel_session_get_answer(session, NULL, &answer, &error), error);
	at[3] = count(counter);
	printf("frame %s %s %lld %lld %lld %llu",
	       image->format == ACCEL_PIXEL_NV12 ? "NV12" : "YUYV",
	       accel_session_conversion(session)->cpu_reason ? "CPU" : "device", at[1] - at[0],
	       at[2] - at[1], at[3] - at[2],
	       (unsigned long long)accel_session_conversion(session)->cycles);
	for (int i = 0; i < answer->count; i++)
		printf(" %d", answer->boxes[i].label);
	printf("\n");
}

static void print_frames(accel_model *model, const char *path, accel_pixel_format format,
			 int counter)
{
	size_t bytes = (size_t)WIDTH * HEIGHT * (format == ACCEL_PIXEL_NV12 ? 3 : 4) / 2;
	struct frame frame = udmabuf_create(bytes);
	accel_image image = { .size = sizeof(image),
			      .data = frame.data,
			      .width = WIDTH,
			      .height = HEIGHT,
			      .format = format,
			      .encoding = ACCEL_YUV_BT601_FULL,
			      .dmabuf_fd = frame.dmabuf };
	int file = open(path, O_RDONLY);

	assert_int_equal(read(file, frame.data, bytes), bytes);
	close(file);
	for (image.in_dmabuf = 0; image.in_dmabuf < 2; image.in_dmabuf++) {
		accel_session *session;
		accel_error error;

		assert_ok(accel_session_create(model, &session, &error), error);
		for (int i = 0; i < FRAMES; i++)
			print_frame(session, &image, counter);
		accel_session_destroy(session);
	}
}

CASE(frame_cost)
{
	int counter = open_counter();
	accel_model *model;
	accel_error error;

	assert_ok(accel_model_open("/data/detector.accel", NULL, &model, &error), error);
	print_frames(model, "/data/frame.nv12", ACCEL_PIXEL_NV12, counter);
	print_frames(model, "/data/frame.yuyv", ACCEL_PIXEL_YUYV, counter);
	accel_model_close(model);
}
