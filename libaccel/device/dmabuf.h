/* SPDX-License-Identifier: MIT */
/* Reading a dma-buf with the CPU. Other memory that has a descriptor, such as a memfd, works too.
 */
#ifndef LIBACCEL_DEVICE_DMABUF_H
#define LIBACCEL_DEVICE_DMABUF_H

#include <stddef.h>
#include <stdint.h>

#include "compiler/base/error.h"

int dmabuf_size(int fd, uint64_t *bytes, struct error *error);
/* Its first bytes, read-only, for munmap(). */
int dmabuf_map(int fd, size_t bytes, uint8_t **data, struct error *error);
/* Waits for its writers, and makes what they wrote visible. */
int dmabuf_begin_read(int fd, struct error *error);
void dmabuf_end_read(int fd);

#endif
