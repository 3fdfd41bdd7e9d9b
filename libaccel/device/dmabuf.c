// SPDX-License-Identifier: MIT
#include "libaccel/device/dmabuf.h"

#include <errno.h>
#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

int dmabuf_size(int fd, uint64_t *bytes, struct error *error)
{
	off_t size = lseek(fd, 0, SEEK_END);

	if (size < 0)
		return invalid_argument(error, "the image's descriptor is not a dma-buf: %m");
	*bytes = (uint64_t)size;
	return 0;
}

int dmabuf_map(int fd, size_t bytes, uint8_t **data, struct error *error)
{
	void *mapping = mmap(NULL, bytes, PROT_READ, MAP_SHARED | MAP_POPULATE, fd, 0);

	if (mapping == MAP_FAILED)
		return fail(error, errno == ENOMEM ? STATUS_NO_MEMORY : STATUS_IO,
			    "cannot map the dma-buf: %m");
	*data = mapping;
	return 0;
}

/* A memfd needs no bracketing, and refuses it. */
static int bracket_read(int fd, uint64_t flags, struct error *error)
{
	struct dma_buf_sync sync = { .flags = DMA_BUF_SYNC_READ | flags };

	while (ioctl(fd, DMA_BUF_IOCTL_SYNC, &sync) && errno != ENOTTY)
		if (errno != EINTR && errno != EAGAIN)
			return fail(error, STATUS_IO, "cannot read the dma-buf: %m");
	return 0;
}

int dmabuf_begin_read(int fd, struct error *error)
{
	return bracket_read(fd, DMA_BUF_SYNC_START, error);
}

void dmabuf_end_read(int fd)
{
	struct error ignored;

	bracket_read(fd, DMA_BUF_SYNC_END, &ignored);
}
