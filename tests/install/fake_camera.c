// SPDX-License-Identifier: MIT
/* Linked with --wrap=ioctl, it makes a file of 28x28 YUYV frames, a page each, into a camera. */
#include <errno.h>
#include <linux/videodev2.h>
#include <unistd.h>

#define SIDE 28
#define BUFFERS 3

int __wrap_ioctl(int fd, unsigned long request, void *argument);

int __wrap_ioctl(int fd, unsigned long request, void *argument)
{
	static unsigned int queued, next;
	struct v4l2_format *format = argument;
	struct v4l2_buffer *buffer = argument;

	(void)fd;
	switch (request) {
	case VIDIOC_S_FMT:
		format->fmt.pix.width = format->fmt.pix.height = SIDE;
		format->fmt.pix.bytesperline = 2 * SIDE;
		return 0;
	case VIDIOC_REQBUFS:
		((struct v4l2_requestbuffers *)argument)->count = BUFFERS;
		return 0;
	case VIDIOC_QUERYBUF:
		buffer->length = getpagesize();
		buffer->m.offset = buffer->index * buffer->length;
		return 0;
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
