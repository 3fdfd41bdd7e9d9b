// SPDX-License-Identifier: MIT
#include "tests/support/frame_checks.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/base/util.h"
#include "tests/support/model.h"
#include "tests/support/test.h"

/* With these, a level is at most one step of 8 bits. */
static const float deviations[] = { 58, 57, 64 };
static const float narrow_scales[] = { 1 / 56.0F, 1 / 50.0F, 1 / 53.0F };
static const float wide_scales[] = { 1 / 8000.0F, 1 / 9000.0F, 1 / 7000.0F };
#define BYTE_DEVIATION 60

struct frame_case random_frame_case(uint64_t seed, int frame_side, int input_side)
{
	static const char *const settings[] = {
		"{\"filter\": \"pillow-nearest\"}",
		"{\"filter\": \"pillow-bicubic\"}",
		"{\"filter\": \"pillow-box\"}",
		"{\"filter\": \"pillow-lanczos\"}",
		"{\"filter\": \"opencv-nearest\"}",
		"{\"filter\": \"opencv-linear\"}",
		"{\"filter\": \"opencv-cubic\"}",
		"{\"filter\": \"opencv-area\"}",
		"{\"filter\": \"opencv-lanczos\"}",
		"{\"pad\": [0.5, -1, 2]}",
		"{\"sizing\": \"exact\", \"sides\": [40, 24]}",
	};
	struct frame_case frame = { .seed = seed };
	accel_preprocessing *preprocessing = &frame.preprocessing;
	int setting = random_int(&seed, 0, 2 * ARRAY_SIZE(settings));

	frame.width = random_int(&seed, 1, frame_side);
	frame.height = random_int(&seed, 1, frame_side);
	frame.format = (accel_pixel_format)(random_int(&seed, 0, 1)
						    ? random_int(&seed, 0, ACCEL_PIXEL_YUYV)
						    : ACCEL_PIXEL_NV12 + random_int(&seed, 0, 1));
	frame.encoding = (accel_yuv_encoding)random_int(&seed, 0, ACCEL_YUV_BT709_FULL);
	frame.slack = random_int(&seed, 0, 1) ? random_int(&seed, 1, 70) : 0;
	frame.chroma_apart = frame.format == ACCEL_PIXEL_NV12 && random_int(&seed, 0, 1);
	/* An axis of 1 or 3 might be taken for the channels. */
	frame.rows = random_int(&seed, 4 + frame_side / 40, input_side);
	frame.columns = random_int(&seed, 4 + frame_side / 40, input_side);
	frame.grey = !random_int(&seed, 0, 5);
	frame.batch_of_two = !random_int(&seed, 0, 5);
	frame.channels_last = random_int(&seed, 0, 1);
	frame.takes_bytes = !random_int(&seed, 0, 4);
	frame.takes_halves = !frame.takes_bytes && !random_int(&seed, 0, 4);
	frame.planar = !random_int(&seed, 0, 3);
	frame.wide = !random_int(&seed, 0, 2);
	frame.scale_for_each_channel = !frame.planar && random_int(&seed, 0, 1);
	frame.settings = setting < (int)ARRAY_SIZE(settings) ? settings[setting] : NULL;
	preprocessing->bgr = random_int(&seed, 0, 1);
	preprocessing->resize = (accel_resize)random_int(&seed, 0, ACCEL_RESIZE_LETTERBOX);
	preprocessing->anchor = (accel_anchor)random_int(&seed, 0, ACCEL_ANCHOR_TOP_LEFT);
	preprocessing->crop_fraction = random_int(&seed, 0, 1) ? 0.875F : 0;
	for (int i = 0; i < 3; i++)
		preprocessing->fill[i] = (uint8_t)random_bits(&seed);
	return frame;
}

static struct tensor *add_float_input(const struct builder *b, const struct frame_case *frame)
{
	int channels = frame->grey ? 1 : 3, batch = 1 + frame->batch_of_two;
	struct shape first = { 4, { batch, channels, frame->rows, frame->columns } };
	struct shape last = { 4, { batch, frame->rows, frame->columns, channels } };
	enum dtype dtype = frame->takes_halves ? DTYPE_FLOAT16 : DTYPE_FLOAT32;
	struct tensor *x = add_input(b->graph, "x", frame->takes_bytes ? DTYPE_UINT8 : dtype,
				     frame->channels_last ? &last : &first);

	if (frame->takes_bytes)
		return build(b, OP_DEQUANTIZE_LINEAR, x,
			     build_scalar(b, DTYPE_FLOAT32, 1.0 / BYTE_DEVIATION),
			     build_scalar(b, DTYPE_UINT8, 120));
	return build_cast(b, x, DTYPE_FLOAT32);
}

/* The device's work is to write its input twice. */
static void write_echo(const struct frame_case *frame, const char *path)
{
	struct builder b = { .graph = graph_create(), .name = "echo" };
	struct node *node = build_node(&b, OP_TO_DEVICE, TENSORS(add_float_input(&b, frame)));
	struct quant quant = { frame->scale_for_each_channel && !frame->grey ? 3 : 1,
			       frame->wide ? wide_scales : narrow_scales, frame->wide ? 0 : 117 };
	struct tensor *stored;

	if (frame->planar && frame->channels_last)
		attr_set_ints(b.graph, node, "perm", INTS(0, 3, 1, 2));
	else if (!frame->planar && !frame->channels_last)
		attr_set_ints(b.graph, node, "perm", INTS(0, 2, 3, 1));
	stored = build_with_int(&b, node, "to", frame->wide ? DTYPE_INT16 : DTYPE_UINT8);
	stored->quant = quant;
	stored = build_with(&b, OP_CONCAT, "axis", 0, stored, stored);
	stored->quant = quant;
	stored->producer->on_device = true;
	graph_add_output(b.graph, "y", stored);
	write_model(b.graph, path);
}

static accel_session *open_echo(const struct frame_rig *rig, const struct frame_case *frame)
{
	accel_preprocessing preprocessing = frame->preprocessing;
	accel_recipe recipe = { .size = sizeof(recipe), .settings = frame->settings };
	accel_model_options options = { .size = sizeof(options),
					.device = rig->device,
					.preprocessing = &preprocessing,
					.threads = 1,
					.recipe = &recipe };
	accel_session *session;
	accel_model *model;
	accel_error error;

	preprocessing.size = sizeof(preprocessing);
	for (int i = 0; i < 3 && !frame->takes_bytes; i++) {
		preprocessing.mean[i] = 110 + 7.5F * (float)i;
		preprocessing.std[i] = deviations[i];
	}
	write_echo(frame, rig->path);
	assert_ok(accel_model_open(rig->path, &options, &model, &error), error);
	assert_ok(accel_session_create(model, &session, &error), error);
	accel_model_close(model);
	return session;
}

struct shared_memory {
	int fd;
	uint8_t *data;
	size_t bytes;
};

/* A memfd ends with the frame, so that a read past it faults. */
static struct shared_memory share(const struct frame_rig *rig, size_t bytes)
{
	int memfd = memfd_create("frame", MFD_ALLOW_SEALING);
	struct shared_memory memory = { memfd, NULL,
					round_up((int64_t)bytes, rig->share ? getpagesize() : 1) };

	assert_int_equal(ftruncate(memfd, (off_t)memory.bytes), 0);
	assert_int_equal(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	memory.data = mmap(NULL, memory.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memfd, 0);
	assert_ptr_not_equal(memory.data, MAP_FAILED);
	if (rig->share) {
		memory.fd = rig->share(memfd, memory.bytes);
		close(memfd);
	}
	return memory;
}

/* Patches of noise, of black and white, and of grey with a little noise. */
static void paint(const struct shared_memory *memory, uint64_t seed)
{
	for (size_t at = 0; at < memory->bytes; at++) {
		uint32_t bits = random_bits(&seed);
		size_t patch = at / 1021 % 4;

		memory->data[at] = (uint8_t)(patch < 2	  ? bits
					     : patch == 2 ? -(bits & 1)
							  : 112 + (bits & 31));
	}
}

/* Fills one memory or two, and describes the frame that is in them. */
static accel_image place_frame(const struct frame_rig *rig, const struct frame_case *frame,
			       struct shared_memory memories[2])
{
	static const int pixel_bytes[] = { 3, 3, 1, 4, 4, 1, 2 };
	size_t slack = frame->slack, pairs = round_up(frame->width, 2);
	size_t row = pixel_bytes[frame->format] *
		     (frame->format == ACCEL_PIXEL_YUYV ? pairs : (size_t)frame->width);
	size_t bytes = (row + slack) * frame->height, chroma_bytes = 0;
	accel_image image = { .size = sizeof(image),
			      .stride = row + slack,
			      .width = frame->width,
			      .height = frame->height,
			      .format = frame->format,
			      .encoding = frame->encoding,
			      .dmabuf_offset = slack,
			      .in_dmabuf = 1,
			      .chroma_in_dmabuf = frame->chroma_apart };

	if (frame->format == ACCEL_PIXEL_NV12) {
		image.chroma_stride = pairs + 2 * slack;
		image.chroma_offset = frame->chroma_apart ? slack : bytes;
		chroma_bytes = slack + image.chroma_stride * ((frame->height - 1) / 2) + pairs;
	}
	memories[0] = share(rig, bytes + (frame->chroma_apart ? 0 : chroma_bytes));
	image.dmabuf_fd = memories[0].fd;
	if (frame->chroma_apart) {
		memories[1] = share(rig, chroma_bytes);
		image.chroma_dmabuf_fd = memories[1].fd;
	}
	return image;
}

accel_tensor run_for_output(accel_session *session)
{
	accel_tensor output;
	accel_error error;

	assert_ok(accel_session_run(session, ACCEL_NO_TIMEOUT, &error), error);
	assert_ok(accel_session_get_output(session, 0, &output, &error), error);
	return output;
}

/* What one level comes to at most, in the device's steps. */
static int steps_of_a_level(const struct frame_case *frame)
{
	double level = 1.0 / deviations[1] + (frame->takes_halves ? 1.0 / 512 : 0);

	return (int)ceil(level / (frame->wide ? wide_scales[1] : narrow_scales[0]));
}

static void compare(struct frame_rig *rig, const struct frame_case *frame, const void *device,
		    accel_tensor cpu, int tolerance)
{
	for (int64_t i = 0; i < (int64_t)(cpu.bytes >> frame->wide); i++) {
		int got = (int)element_as_int((enum dtype)cpu.dtype, device, i);
		int wanted = (int)element_as_int((enum dtype)cpu.dtype, cpu.data, i);

		if (abs(got - wanted) > tolerance)
			fail_test("%s, seed %d: value %d is %d, and %d on the CPU", rig->device,
				  (int)frame->seed, (int)i, got, wanted);
		rig->values++;
		rig->differing += got != wanted;
	}
}

static uint64_t check(struct frame_rig *rig, const struct frame_case *frame, const char *words)
{
	accel_session *session = open_echo(rig, frame);
	struct shared_memory memories[2] = { 0 };
	accel_image image = place_frame(rig, frame, memories);
	accel_conversion conversion;
	accel_tensor output;
	accel_error error;
	void *first;

	for (int i = 0; words && i <= frame->chroma_apart; i++)
		paint(&memories[i], frame->seed + i);
	assert_ok(accel_session_set_image(session, NULL, &image, &error), error);
	conversion = *accel_session_conversion(session);
	if (conversion.cpu_reason ? !words || !strstr(conversion.cpu_reason, words) : !!words)
		fail_test("%s, seed %d: %s", rig->device, (int)frame->seed,
			  conversion.cpu_reason ? conversion.cpu_reason : "the device took it");
	/* Painted only now, a frame shows that the CPU has not read it. */
	for (int i = 0; i <= frame->chroma_apart; i++) {
		paint(&memories[i], frame->seed + i);
		close(memories[i].fd);
	}
	output = run_for_output(session);
	first = test_malloc(output.bytes);
	memcpy(first, output.data, output.bytes);

	image.data = memories[0].data + image.dmabuf_offset;
	image.chroma = frame->chroma_apart ? memories[1].data + image.chroma_offset : NULL;
	image.in_dmabuf = image.chroma_in_dmabuf = 0;
	assert_ok(accel_session_set_image(session, NULL, &image, &error), error);
	compare(rig, frame, first, run_for_output(session), words ? 0 : steps_of_a_level(frame));
	test_free(first);
	for (int i = 0; i <= frame->chroma_apart; i++)
		munmap(memories[i].data, memories[i].bytes);
	accel_session_destroy(session);
	return conversion.cycles;
}

uint64_t check_frame(struct frame_rig *rig, const struct frame_case *frame)
{
	return check(rig, frame, NULL);
}

void check_frame_is_left(struct frame_rig *rig, const struct frame_case *frame, const char *words)
{
	assert_int_equal(check(rig, frame, words), 0);
}
