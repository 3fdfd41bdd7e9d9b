// SPDX-License-Identifier: MIT
/* Camera frames in, boxes out. tests/runtime/test_preprocessing.py holds resizing to Pillow's. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/model.h"
#include "tests/support/test.h"

#define WIDTH 21
#define HEIGHT 13
#define STRIDE 96

/* The standards' values for 75% colour bars: red, green and blue; Y, U and V by encoding. */
static const struct {
	uint8_t rgb[3], yuv[3][3];
} bars[] = {
	{ { 191, 191, 0 }, { { 162, 44, 142 }, { 168, 44, 136 }, { 169, 32, 144 } } },
	{ { 191, 0, 191 }, { { 84, 184, 198 }, { 63, 193, 204 }, { 79, 191, 208 } } },
	{ { 0, 0, 191 }, { { 35, 212, 114 }, { 28, 212, 120 }, { 22, 224, 112 } } },
};

static accel_session *open_with(const char *path, accel_preprocessing preprocessing)
{
	accel_model_options options = { .size = sizeof(options), .threads = 1 };
	accel_session *session;
	accel_model *model;
	accel_error error;

	preprocessing.size = sizeof(preprocessing);
	options.preprocessing = &preprocessing;
	assert_ok(accel_model_open(path, &options, &model, &error), error);
	assert_ok(accel_session_create(model, &session, &error), error);
	accel_model_close(model);
	return session;
}

/* A model that gives back its uint8 input, channels last. */
static accel_session *open_echo(void **state, int64_t height, int64_t width,
				accel_preprocessing preprocessing)
{
	struct scratch_path path = scratch_path(state, "echo");

	write_identity(path.text, DTYPE_UINT8, &(struct shape){ 4, { 1, height, width, 3 } });
	return open_with(path.text, preprocessing);
}

static accel_tensor echo(accel_session *session, accel_image image)
{
	accel_tensor output;
	accel_error error;

	image.size = sizeof(image);
	assert_ok(accel_session_set_image(session, NULL, &image, &error), error);
	assert_ok(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), error);
	assert_ok(accel_session_get_output(session, 0, &output, &error), error);
	return output;
}

static void packed_formats_are_read_exactly(void **state)
{
	static const struct {
		accel_pixel_format format;
		int bytes, order[3];
	} cases[] = {
		{ ACCEL_PIXEL_RGB, 3, { 0, 1, 2 } },  { ACCEL_PIXEL_BGR, 3, { 2, 1, 0 } },
		{ ACCEL_PIXEL_RGBX, 4, { 0, 1, 2 } }, { ACCEL_PIXEL_BGRX, 4, { 2, 1, 0 } },
		{ ACCEL_PIXEL_GREY, 1, { 0, 0, 0 } },
	};
	accel_session *session = open_echo(state, UNKNOWN, UNKNOWN, (accel_preprocessing){ 0 });
	uint64_t seed = 0;

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		size_t size = (HEIGHT - 1) * STRIDE + WIDTH * cases[i].bytes;
		uint8_t *frame = malloc(size);
		const uint8_t *pixels;

		for (size_t at = 0; at < size; at++)
			frame[at] = (uint8_t)random_bits(&seed);
		pixels = echo(session, (accel_image){ .data = frame,
						      .stride = STRIDE,
						      .width = WIDTH,
						      .height = HEIGHT,
						      .format = cases[i].format })
				 .data;
		for (int at = 0; at < HEIGHT * WIDTH * 3; at++)
			assert_int_equal(
				pixels[at],
				frame[at / 3 / WIDTH * STRIDE + at / 3 % WIDTH * cases[i].bytes +
				      cases[i].order[at % 3]]);
		free(frame);
	}
	accel_session_destroy(session);
}

static int bar_at(int x, int y)
{
	return x < 10 ? 0 : y < 6 ? 1 : 2;
}

static void paint_bars(uint8_t *frame, accel_pixel_format format, int encoding)
{
	for (int y = 0; y < HEIGHT; y++) {
		for (int x = 0; x <= WIDTH; x++) {
			const uint8_t *yuv = bars[bar_at(x, y)].yuv[encoding];

			if (format == ACCEL_PIXEL_NV12) {
				frame[y * STRIDE + x] = yuv[0];
				frame[(HEIGHT + y / 2) * STRIDE + x] = yuv[1 + x % 2];
			} else {
				frame[y * STRIDE + 2 * x] = yuv[0];
				frame[y * STRIDE + 2 * x + 1] = yuv[1 + x % 2];
			}
		}
	}
}

static void yuv_frames_give_the_colour_bars(void **state)
{
	accel_session *session = open_echo(state, HEIGHT, WIDTH, (accel_preprocessing){ .bgr = 1 });
	uint8_t frame[2 * HEIGHT * STRIDE] = { 0 };

	for (int i = 0; i < 6; i++) {
		accel_image image = { .data = frame,
				      .stride = STRIDE,
				      .width = WIDTH,
				      .height = HEIGHT,
				      .format = i < 3 ? ACCEL_PIXEL_NV12 : ACCEL_PIXEL_YUYV,
				      .encoding = (accel_yuv_encoding)(i % 3) };
		const uint8_t *pixel;

		paint_bars(frame, image.format, i % 3);
		pixel = echo(session, image).data;
		for (int at = 0; at < HEIGHT * WIDTH; at++, pixel += 3) {
			int x = at % WIDTH, y = at / WIDTH;

			/* Chroma is blended where the bars meet. */
			for (int c = 0; c < 3 && bar_at(x - 1, y - 1) == bar_at(x + 1, y + 1); c++)
				assert_true(abs(pixel[2 - c] - bars[bar_at(x, y)].rgb[c]) <= 2);
		}
	}
	accel_session_destroy(session);
}

static void a_frame_may_lie_behind_a_descriptor(void **state)
{
	accel_session *session = open_echo(state, 1, 2, (accel_preprocessing){ 0 });
	static const uint8_t bytes[] = { 9, 9, 1, 2, 3, 4, 5, 6 };
	accel_image image = { .size = sizeof(image),
			      .width = 2,
			      .height = 1,
			      .in_dmabuf = 1,
			      .dmabuf_fd = memfd_create("frame", 0),
			      .dmabuf_offset = 2 };
	accel_error error;

	assert_int_equal(write(image.dmabuf_fd, bytes, sizeof(bytes)), sizeof(bytes));
	assert_memory_equal(echo(session, image).data, bytes + 2, 6);
	image.dmabuf_offset++;
	assert_refused(accel_session_set_image(session, NULL, &image, &error),
		       ACCEL_INVALID_ARGUMENT, error, "passes the end");
	image.stride = 5;
	assert_refused(accel_session_set_image(session, NULL, &image, &error),
		       ACCEL_INVALID_ARGUMENT, error, "stride");
	close(image.dmabuf_fd);
	accel_session_destroy(session);
}

static void a_letterbox_is_filled_and_boxes_map_back(void **state)
{
	uint8_t white[40 * 20];
	accel_image image = {
		.data = white, .width = 40, .height = 20, .format = ACCEL_PIXEL_GREY
	};

	memset(white, 255, sizeof(white));
	for (int top = 0; top <= 2; top += 2) {
		accel_preprocessing letterbox = { .resize = ACCEL_RESIZE_LETTERBOX,
						  .anchor = top ? ACCEL_ANCHOR_CENTRE
								: ACCEL_ANCHOR_TOP_LEFT,
						  .fill = { 1, 2, 3 } };
		accel_session *session = open_echo(state, 8, 8, letterbox);
		accel_box box = { .left = 1, .top = (float)top + 1, .right = 4, .bottom = 8 };
		const uint8_t *pixels = echo(session, image).data;
		accel_error error;

		for (int at = 0; at < 8 * 8 * 3; at++)
			assert_int_equal(pixels[at],
					 at / 24 >= top && at / 24 < top + 4 ? 255 : 1 + at % 3);
		assert_ok(accel_session_map_boxes(session, &box, 1, &error), error);
		assert_true(box.left == 5 && box.top == 5 && box.right == 20 && box.bottom == 20);
		accel_session_destroy(session);
	}
}

static void open_sizes_follow_the_image(void **state)
{
	static const struct {
		int64_t height;
		accel_preprocessing preprocessing;
		int64_t rows, columns;
	} cases[] = {
		{ 10, { 0 }, 10, 25 },
		{ UNKNOWN, { .max_side = 50 }, 20, 50 },
		{ UNKNOWN, { .size_multiple = 32 }, 32, 96 },
		{ UNKNOWN, { .size_multiple = 32, .resize = ACCEL_RESIZE_LETTERBOX }, 64, 128 },
	};
	static const uint8_t black[100 * 40 * 3];

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		accel_session *session =
			open_echo(state, cases[i].height, UNKNOWN, cases[i].preprocessing);
		accel_shape shape =
			echo(session, (accel_image){ .data = black, .width = 100, .height = 40 })
				.shape;

		assert_int_equal(shape.dims[1], cases[i].rows);
		assert_int_equal(shape.dims[2], cases[i].columns);
		accel_session_destroy(session);
	}
}

static void scale_factor_is_filled(void **state)
{
	static const uint8_t black[40 * 16 * 3];
	struct scratch_path path = scratch_path(state, "detector");
	struct graph *graph = graph_create();
	accel_session *session;
	const float *factor;

	add_input(graph, "image", DTYPE_FLOAT32, &(struct shape){ 4, { 2, 3, 8, 10 } });
	graph_add_output(graph, "y",
			 add_input(graph, "scale_factor", DTYPE_FLOAT32,
				   &(struct shape){ 2, { UNKNOWN, 2 } }));
	write_model(graph, path.text);
	session = open_with(path.text, (accel_preprocessing){ 0 });
	factor = echo(session, (accel_image){ .data = black, .width = 40, .height = 16 }).data;
	assert_memory_equal(factor, ((float[]){ 0.5F, 0.25F, 0.5F, 0.25F }), 4 * sizeof(float));
	accel_session_destroy(session);
}

static void yolox_cells_are_decoded(void **state)
{
	/* 64x32 has grids of 8x4, 4x2 and 2x1. */
	float values[42][7] = { [32 + 6] = { 0.5F, 0.25F, 0, logf(2), 0.5F, 0.1F, 0.8F } };
	accel_tensor output = { ACCEL_FLOAT32, { 3, { 1, 42, 7 } }, values, sizeof(values) };
	accel_detect_options options = { .size = sizeof(options),
					 .input_width = 64,
					 .input_height = 32 };
	accel_box boxes[4];
	accel_error error;
	int count;

	(void)state;
	assert_ok(accel_boxes_decode(&output, &options, boxes, 4, &count, &error), error);
	assert_int_equal(count, 1);
	assert_int_equal(boxes[0].label, 1);
	assert_float_equal(boxes[0].score, 0.4, 1e-6);
	assert_float_equal(boxes[0].left, 32, 1e-4);
	assert_float_equal(boxes[0].right, 48, 1e-4);
	assert_float_equal(boxes[0].top, 4, 1e-4);
	assert_float_equal(boxes[0].bottom, 36, 1e-4);
	options.input_height = 64;
	assert_refused(accel_boxes_decode(&output, &options, boxes, 4, &count, &error),
		       ACCEL_INVALID_ARGUMENT, error, "42 anchors");
}

static void overlaps_are_suppressed_within_a_label(void **state)
{
	static const float values[6][4] = {
		{ 10, 11, 10, 50 }, { 10, 10, 10, 50 },	     { 8, 8, 8, 8 },
		{ 8, 8, 8, 8 },	    { 0.6F, 0.9F, 0, 0.3F }, { 0, 0, 0.7F, NAN },
	};
	accel_tensor output = { ACCEL_FLOAT32, { 3, { 1, 6, 4 } }, values, sizeof(values) };
	accel_detect_options options = { .size = sizeof(options), .layout = ACCEL_BOXES_YOLOV8 };
	accel_box boxes[4];
	accel_error error;
	int count;

	(void)state;
	assert_ok(accel_boxes_decode(&output, &options, boxes, 4, &count, &error), error);
	assert_int_equal(count, 3);
	assert_true(boxes[0].left == 7 && boxes[1].label == 1 && boxes[2].top == 46);
	assert_int_equal(accel_boxes_suppress(boxes, count, 0.5F, 1), 2);
	assert_true(boxes[0].left == 7 && boxes[1].top == 46);
	assert_ok(accel_boxes_decode(&output, &options, boxes, 1, &count, &error), error);
	assert_true(count == 1 && boxes[0].score == 0.9F);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(packed_formats_are_read_exactly),
		cmocka_unit_test(yuv_frames_give_the_colour_bars),
		cmocka_unit_test(a_frame_may_lie_behind_a_descriptor),
		cmocka_unit_test(a_letterbox_is_filled_and_boxes_map_back),
		cmocka_unit_test(open_sizes_follow_the_image),
		cmocka_unit_test(scale_factor_is_filled),
		cmocka_unit_test(yolox_cells_are_decoded),
		cmocka_unit_test(overlaps_are_suppressed_within_a_label),
	};

	return cmocka_run_group_tests(tests, scratch_create, scratch_remove);
}
