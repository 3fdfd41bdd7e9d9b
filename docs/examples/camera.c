// SPDX-License-Identifier: MIT
/*
 * Classifies the frames of a V4L2 camera: camera MODEL.accel /dev/video0 FRAMES
 *
 * The device reads the camera's own buffers. Two sessions take turns, so that it always has work.
 */
#include <accel.h>
#include <err.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#define BUFFERS 4
#define SESSIONS 2
#define TYPE V4L2_BUF_TYPE_VIDEO_CAPTURE

static accel_error error;

struct camera {
	int fd;
	struct v4l2_pix_format format;
	int dmabufs[BUFFERS];
};

static void check(accel_status status)
{
	if (status)
		errx(1, "%s", error.message);
}

static void control(const struct camera *camera, unsigned long request, void *argument)
{
	if (ioctl(camera->fd, request, argument))
		err(1, "the camera");
}

static void start_camera(struct camera *camera, const char *path)
{
	struct v4l2_format format = {
		.type = TYPE,
		.fmt.pix = { .width = 640, .height = 480, .pixelformat = V4L2_PIX_FMT_YUYV },
	};
	struct v4l2_requestbuffers request = { .count = BUFFERS,
					       .type = TYPE,
					       .memory = V4L2_MEMORY_MMAP };

	camera->fd = open(path, O_RDWR);
	if (camera->fd < 0)
		err(1, "%s", path);
	control(camera, VIDIOC_S_FMT, &format);
	camera->format = format.fmt.pix;
	if (camera->format.pixelformat != V4L2_PIX_FMT_YUYV)
		errx(1, "%s cannot give YUYV", path);
	control(camera, VIDIOC_REQBUFS, &request);
	for (unsigned int i = 0; i < request.count && i < BUFFERS; i++) {
		struct v4l2_buffer buffer = { .index = i,
					      .type = TYPE,
					      .memory = V4L2_MEMORY_MMAP };
		struct v4l2_exportbuffer export = { .type = TYPE, .index = i, .flags = O_CLOEXEC };

		control(camera, VIDIOC_EXPBUF, &export);
		camera->dmabufs[i] = export.fd;
		control(camera, VIDIOC_QBUF, &buffer);
	}
	control(camera, VIDIOC_STREAMON, &format.type);
}

static struct v4l2_buffer start_frame(const struct camera *camera, accel_session *session)
{
	struct v4l2_buffer buffer = { .type = TYPE, .memory = V4L2_MEMORY_MMAP };
	accel_image image = { .size = sizeof(image),
			      .stride = camera->format.bytesperline,
			      .width = (int)camera->format.width,
			      .height = (int)camera->format.height,
			      .format = ACCEL_PIXEL_YUYV,
			      .in_dmabuf = 1 };

	control(camera, VIDIOC_DQBUF, &buffer);
	image.dmabuf_fd = camera->dmabufs[buffer.index];
	check(accel_session_set_image(session, NULL, &image, &error));
	check(accel_session_start(session, NULL, &error));
	return buffer;
}

static void finish_frame(accel_session *session, long frame)
{
	accel_tensor output;
	const float *scores;
	size_t best = 0;

	check(accel_session_wait(session, ACCEL_NO_TIMEOUT, &error));
	check(accel_session_get_output(session, 0, &output, &error));
	if (output.dtype != ACCEL_FLOAT32)
		errx(1, "the model's scores are not float32");
	scores = output.data;
	for (size_t i = 1; i < output.bytes / sizeof(*scores); i++)
		best = scores[i] > scores[best] ? i : best;
	printf("frame %ld: class %zu\n", frame, best);
}

int main(int argc, char **argv)
{
	accel_session *sessions[SESSIONS];
	struct v4l2_buffer held[SESSIONS];
	struct camera camera = { 0 };
	accel_model *model;
	long frames;

	if (argc != 4)
		errx(2, "usage: camera MODEL.accel /dev/video0 FRAMES");
	frames = strtol(argv[3], NULL, 10);
	check(accel_model_open(argv[1], NULL, &model, &error));
	for (int i = 0; i < SESSIONS; i++)
		check(accel_session_create(model, &sessions[i], &error));
	start_camera(&camera, argv[2]);
	for (long frame = 0; frame <= frames; frame++) {
		if (frame < frames)
			held[frame % SESSIONS] = start_frame(&camera, sessions[frame % SESSIONS]);
		if (frame > 0) {
			finish_frame(sessions[(frame - 1) % SESSIONS], frame - 1);
			/* Only now may the camera fill the buffer again. */
			control(&camera, VIDIOC_QBUF, &held[(frame - 1) % SESSIONS]);
		}
	}
	for (int i = 0; i < SESSIONS; i++)
		accel_session_destroy(sessions[i]);
	accel_model_close(model);
	return 0;
}
