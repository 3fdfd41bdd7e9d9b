/* SPDX-License-Identifier: MIT */
/* dma-bufs from other drivers. A case is skipped if the kernel lacks the one that it asks for. */
#ifndef TESTS_DRIVER_FRAMES_H
#define TESTS_DRIVER_FRAMES_H

#include "tests/driver/suite.h"

struct frame {
	int dmabuf;
	int source; /* the memfd or the camera */
	uint8_t *data;
	size_t bytes;
};

struct frame udmabuf_create(size_t bytes);
/* A new dma-buf of a sealed memfd. */
int udmabuf_share(int memfd, size_t bytes);
/* Packed RGB from the vivid driver, in one of its sizes. */
struct frame camera_capture(int width, int height);

#endif
