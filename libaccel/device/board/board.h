/* SPDX-License-Identifier: MIT */
/* What the back end's files share. */
#ifndef LIBACCEL_DEVICE_BOARD_BOARD_H
#define LIBACCEL_DEVICE_BOARD_BOARD_H

#include "compiler/base/lock.h"
#include "compiler/base/memory.h"
#include "libaccel/device/backends.h"
#include "uapi/odpu_accel.h"

struct board {
	struct device base;
	int fd;
	int minor_version; /* of the driver's interface */
	struct lock lock;  /* guards `imports` */
	struct board_buffer *imports;
};

struct board_buffer {
	struct device_buffer base;
	uint64_t address;
	uint32_t handle;
	pid_t process; /* that made the handle. A forked child shares it, and must not close it. */
	bool writable; /* and mapped */
	bool imported;
	/* Importing a dma-buf again gives the same handle, so the importers share one of these. */
	int importers;
	struct board_buffer *next;
};

/* Explains errno after a call on the board, and returns the status for it. */
int board_fail(const struct board *board, const char *action, struct error *error);

/* 0 if the driver does not know the parameter. */
uint64_t board_query(const struct device *device, enum drm_odpu_param param);
/* Of the last job whose outcome the queue has looked at since its last submission. */
const struct drm_odpu_job_status *board_last_job(const struct device_queue *base);

int board_allocate(struct device *device, size_t bytes, struct device_buffer **buffer,
		   struct error *error);
int board_upload(struct device *device, const void *data, size_t bytes,
		 struct device_buffer **buffer, struct error *error);
int board_import(struct device *device, int dmabuf_fd, struct device_buffer **buffer,
		 struct error *error);
void board_release(struct device_buffer *base);
int board_sync(const struct board *board, const struct board_buffer *buffer,
	       struct device_range range, enum drm_odpu_sync_direction direction,
	       struct error *error);

int board_create_queue(struct device *device, struct thread_pool *pool,
		       struct device_queue **result, struct error *error);
void board_destroy_queue(struct device_queue *base);
int board_start(struct device_queue *base, int slot, struct error *error);
int board_finish(struct device_queue *base, int slot, int64_t deadline, struct error *error);

#endif
