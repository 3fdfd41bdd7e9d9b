// SPDX-License-Identifier: MIT
#include "tests/driver/frames.h"

#include <linux/udmabuf.h>
#include <linux/videodev2.h>

int udmabuf_share(int memfd, size_t bytes)
{
	struct udmabuf_create request = { .memfd = memfd, .size = bytes };
	int driver = open("/dev/udmabuf", O_RDWR), dmabuf;

	if (driver < 0)
		skip();
	dmabuf = drmIoctl(driver, UDMABUF_CREATE, &request);
	assert_return_code(dmabuf, errno);
	close(driver);
	return dmabuf;
}

struct frame udmabuf_create(size_t bytes)
{
	struct frame frame = { .source = memfd_create("frame", MFD_ALLOW_SEALING),
			       .bytes = (bytes + PAGE - 1) / PAGE * PAGE };

	assert_int_equal(ftruncate(frame.source, frame.bytes), 0);
	assert_int_equal(fcntl(frame.source, F_ADD_SEALS, F_SEAL_SHRINK), 0);
	frame.dmabuf = udmabuf_share(frame.source, frame.bytes);
	frame.data = mmap(NULL, frame.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, frame.source, 0);
	assert_ptr_not_equal(frame.data, MAP_FAILED);
	return frame;
}

static int open_camera(int width, int height)
{
	struct v4l2_format format = {
		.type = V4L2_BUF_TYPE_VIDEO_CAPTURE,
		.fmt.pix = { .width = width, .height = height, .pixelformat = V4L2_PIX_FMT_RGB24 },
	};
	int camera;

	assert_int_equal(shell("modprobe vivid node_types=1 num_inputs=1"), 0);
	camera = open("/dev/video0", O_RDWR);
	assert_return_code(camera, errno);
	assert_int_equal(call(camera, VIDIOC_S_FMT, &format), 0);
	assert_int_equal(format.fmt.pix.bytesperline, 3 * width);
	assert_int_equal(format.fmt.pix.height, height);
	return camera;
}

struct frame camera_capture(int width, int height)
{
	int type = V4L2_BUF_TYPE_VIDEO_CAPTURE, camera = open_camera(width, height);
	struct v4l2_requestbuffers request = { .count = 2,
					       .type = type,
					       .memory = V4L2_MEMORY_MMAP };
	struct v4l2_buffer buffer = { .type = type, .memory = V4L2_MEMORY_MMAP };
	struct v4l2_exportbuffer export = { .type = type, .flags = O_RDONLY };
	uint8_t *data;

	assert_int_equal(call(camera, VIDIOC_REQBUFS, &request), 0);
	for (buffer.index = 0; buffer.index < request.count; buffer.index++)
		assert_int_equal(call(camera, VIDIOC_QBUF, &buffer), 0);
	assert_int_equal(call(camera, VIDIOC_STREAMON, &type), 0);
	assert_int_equal(call(camera, VIDIOC_DQBUF, &buffer), 0);
	assert_int_equal(call(camera, VIDIOC_STREAMOFF, &type), 0);
	export.index = buffer.index;
	assert_int_equal(call(camera, VIDIOC_EXPBUF, &export), 0);

	data = mmap(NULL, buffer.length, PROT_READ, MAP_SHARED, camera, buffer.m.offset);
	assert_ptr_not_equal(data, MAP_FAILED);
	/* Colour bars: the two ends of the last row differ. */
	assert_memory_not_equal(data + buffer.bytesused - 3L * width, data + buffer.bytesused - 3,
				3);
	return (struct frame){ export.fd, camera, data, buffer.bytesused };
}
