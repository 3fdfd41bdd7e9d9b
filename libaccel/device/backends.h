/* SPDX-License-Identifier: MIT */
/* What a back end gives device.c, and how each is opened. Each has a folder of its own. */
#ifndef LIBACCEL_DEVICE_BACKENDS_H
#define LIBACCEL_DEVICE_BACKENDS_H

#include "libaccel/device/device.h"

#define MAX_BOARDS 16
#define BOARD_PATH_BYTES DEVICE_NAME_BYTES

/* device.h describes all but the last two. */
struct device_ops {
	void (*close)(struct device *device);
	int (*allocate)(struct device *device, size_t bytes, struct device_buffer **buffer,
			struct error *error);
	int (*upload)(struct device *device, const void *data, size_t bytes,
		      struct device_buffer **buffer, struct error *error);
	int (*import)(struct device *device, int dmabuf_fd, struct device_buffer **buffer,
		      struct error *error);
	bool reuses_imports;
	void (*release)(struct device_buffer *buffer);
	/* The queue comes zeroed, but for its device. */
	int (*create_queue)(struct device *device, struct thread_pool *pool,
			    struct device_queue **queue, struct error *error);
	void (*destroy_queue)(struct device_queue *queue);
	/* Takes on the submission in this slot of the queue. */
	int (*start)(struct device_queue *queue, int slot, struct error *error);
	/* The outcome of the oldest submission. Only after STATUS_TIMEOUT is it asked for again. */
	int (*finish)(struct device_queue *queue, int slot, int64_t deadline, struct error *error);
};

/* Fills in the nodes of the bound boards in order, even those that this user may not open. */
int board_list(char paths[][BOARD_PATH_BYTES], int capacity);
/* Through odpu.ko. Each device opened has an address space of its own. */
int board_device_open(const char *path, struct device **device, struct error *error);

/* These need no board, and can be any target. */
int sim_device_open(const struct odpu_config *config, struct device **device, struct error *error);
int reference_device_open(const struct odpu_config *config, struct device **device,
			  struct error *error);
int rtl_device_open(const struct odpu_config *config, struct device **device, struct error *error);

#endif
