// SPDX-License-Identifier: MIT
/* Linked with --wrap=ioctl, it makes a file of 28x28 YUYV frames, a page each, into a camera. */
#include <errno.h>
#include <linux/videodev2.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <unistd.h>

#define SIDE 28
#define BUFFERS 3

int __wrap_ioctl(int fd, unsigned long request, void *argument);

/* A temporary file stands in for the dma-buf. */
static int export_frame(int fd, struct v4l2_exportbuffer *request)
{
	off_t offset = (off_t)request->index * getpagesize();

	request->fd = fileno(tmpfile());
	return sendfile(request->fd, fd, &offset, 2L * SIDE * SIDE) < 0 ? -1 : 0;
}

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	static unsigned int queued, next;
	struct v4l2_format *format = argument;
	struct v4l2_buffer *buffer = argument;

	switch (request) {
	case VIDIOC_S_FMT:
		format->fmt.pix.width = format->fmt.pix.height = SIDE;
		format->fmt.pix.bytesperline = 2 * SIDE;
		return 0;
	case VIDIOC_REQBUFS:
		((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
		return 0;
	case VIDIOC_EXPBUF:
		return export_frame(fd, argument);
	case VIDIOC_QBUF:
		queued |= 1 << buffer->index;
		return 0;
	case VIDIOC_STREAMON:
		return 0;
	case VIDIOC_DQBUF:
		buffer->index = next++ % BUFFERS;
		if (queued & 1 << buffer->index) {
			queued &= ~(1 << buffer->index);
			return 0;
		}
	}
	errno = EINVAL;
	return -1;
}
