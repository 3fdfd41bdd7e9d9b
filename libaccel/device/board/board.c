// SPDX-License-Identifier: MIT
/* Finding and opening boards. libdrm's own enumeration does not know accel nodes. */
#include "libaccel/device/board/board.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xf86drm.h>

#include "compiler/isa/isa.h"

/* Ends in the node's name, such as ".../accel/accel0" or ".../drm/renderD128". */
#define NODE_PATTERN "/sys/bus/platform/drivers/odpu/*/{accel/accel,drm/renderD}[0-9]*"

static int read_index(const char *node)
{
	char path[PATH_MAX], text[16] = "";
	ssize_t length;
	int fd;

	snprintf(path, sizeof(path), "%s/device/index", node);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	length = read(fd, text, sizeof(text) - 1);
	close(fd);
	return length > 0 ? (int)strtol(text, NULL, 10) : -1;
}

/* The udev rule's name if it is there, else the kernel's. */
static void name_node(const char *node, int index, char *path)
{
	const char *name = strrchr(node, '/') + 1;

	snprintf(path, BOARD_PATH_BYTES, "/dev/accel%d", index);
	if (access(path, F_OK))
		snprintf(path, BOARD_PATH_BYTES, "/dev/%s/%s", name[0] == 'a' ? "accel" : "dri",
			 name);
}

int board_list(char paths[][BOARD_PATH_BYTES], int capacity)
{
	const char *nodes[MAX_BOARDS] = { 0 };
	glob_t found = { 0 };
	int count = 0;

	glob(NODE_PATTERN, GLOB_BRACE, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		int index = read_index(found.gl_pathv[i]);

		if (index >= 0 && index < MAX_BOARDS)
			nodes[index] = found.gl_pathv[i];
	}
	for (int i = 0; i < MAX_BOARDS && count < capacity; i++)
		if (nodes[i])
			name_node(nodes[i], i, paths[count++]);
	globfree(&found);
	return count;
}

int board_fail(const struct board *board, const char *action, struct error *error)
{
	const char *name = board->base.name;

	switch (errno) {
	case ENOMEM:
		return fail(error, STATUS_NO_MEMORY, "%s: cannot %s: out of memory", name, action);
	case ENOSPC:
		return fail(error, STATUS_NO_MEMORY,
			    "%s: cannot %s: the model's 4 GiB of device addresses are used up",
			    name, action);
	case ENODEV:
		return fail(error, STATUS_DEVICE, "%s: the device has been removed", name);
	case ECANCELED:
		return fail(error, STATUS_DEVICE,
			    "%s: an earlier job of this model timed out; open the model again",
			    name);
	default:
		return fail(error, STATUS_DEVICE, "%s: cannot %s: %m", name, action);
	}
}

static int explain_open(const struct board *board, struct error *error)
{
	if (errno == ENOENT || errno == ENXIO)
		return fail(error, STATUS_DEVICE,
			    "%s: there is no such device; 'accel driver status' shows the boards, "
			    "and the device \"sim\" needs none",
			    board->base.name);
	if (errno == EACCES || errno == EPERM)
		return fail(error, STATUS_DEVICE,
			    "%s: permission denied; join the group \"render\" "
			    "(sudo usermod -aG render $USER) and log in again",
			    board->base.name);
	return board_fail(board, "open it", error);
}

static int check_driver(struct board *board, struct error *error)
{
	char name[8] = "";
	struct drm_version version = { .name = name, .name_len = sizeof(name) - 1 };

	if (drmIoctl(board->fd, DRM_IOCTL_VERSION, &version) || strcmp(name, "odpu") != 0)
		return fail(error, STATUS_DEVICE, "%s is not an ODPU; 'accel devices' lists those",
			    board->base.name);
	if (version.version_major != 1)
		return fail(error, STATUS_UNSUPPORTED,
			    "%s: the driver's interface is version %d, and this library needs 1",
			    board->base.name, version.version_major);
	board->minor_version = version.version_minor;
	return 0;
}

uint64_t board_query(const struct device *device, enum drm_odpu_param param)
{
	struct drm_odpu_query query = { .param = param };

	return drmIoctl(((const struct board *)device)->fd, DRM_IOCTL_ODPU_QUERY, &query)
		       ? 0
		       : query.value;
}

static int identify(struct board *board, struct error *error)
{
	struct drm_odpu_query target = { .param = DRM_ODPU_PARAM_TARGET };
	struct drm_odpu_query isa = { .param = DRM_ODPU_PARAM_ISA_VERSION };
	char name[32];

	TRY(check_driver(board, error));
	if (drmIoctl(board->fd, DRM_IOCTL_ODPU_QUERY, &target) ||
	    drmIoctl(board->fd, DRM_IOCTL_ODPU_QUERY, &isa))
		return board_fail(board, "query it", error);
	snprintf(name, sizeof(name), "odpu-%llu", (unsigned long long)target.value);
	board->base.config = isa_target_by_name(name);
	if (!board->base.config || isa.value != ODPU_ISA_VERSION)
		return fail(error, STATUS_UNSUPPORTED,
			    "%s is an %s with instruction set %llu, which this library (set %d) "
			    "does not know; build the bitstream and the library from one release",
			    board->base.name, name, (unsigned long long)isa.value,
			    ODPU_ISA_VERSION);
	return 0;
}

static void board_close(struct device *device)
{
	struct board *board = (struct board *)device;

	if (board->fd >= 0)
		close(board->fd);
	lock_destroy(&board->lock);
	free(board);
}

static const struct device_ops board_ops = {
	.close = board_close,
	.allocate = board_allocate,
	.upload = board_upload,
	.import = board_import,
	.reuses_imports = true,
	.release = board_release,
	.create_queue = board_create_queue,
	.destroy_queue = board_destroy_queue,
	.start = board_start,
	.finish = board_finish,
};

int board_device_open(const char *path, struct device **device, struct error *error)
{
	struct board *board = calloc(1, sizeof(*board));
	int status;

	if (!board)
		return fail_no_memory(error);
	board->base.ops = &board_ops;
	snprintf(board->base.name, sizeof(board->base.name), "%s", path);
	lock_init(&board->lock);
	board->fd = open(path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	status = board->fd < 0 ? explain_open(board, error) : identify(board, error);
	if (status)
		board_close(&board->base);
	else
		*device = &board->base;
	return status;
}
