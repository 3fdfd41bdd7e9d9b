// SPDX-License-Identifier: MIT
#include "libaccel/api/train/checkpoint.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/file/replace.h"
#include "libaccel/api/model.h"

#define HEADER_BYTES BLOB_ALIGN

_Static_assert(sizeof(struct checkpoint_header) <= HEADER_BYTES, "the weights follow it");

int checkpoint_create(struct checkpoint *checkpoint, size_t count, uint64_t identity,
		      struct error *error)
{
	if (count > (PTRDIFF_MAX - HEADER_BYTES) / 3 / sizeof(float) ||
	    !(checkpoint->bytes = blob_create(HEADER_BYTES + 3 * count * sizeof(float))))
		return fail_no_memory(error);
	checkpoint->header = memset(checkpoint->bytes->data, 0, checkpoint->bytes->size);
	checkpoint->header->identity = identity;
	checkpoint->weights = (float *)(checkpoint->bytes->data + HEADER_BYTES);
	checkpoint->moments = checkpoint->weights + count;
	checkpoint->squares = checkpoint->moments + count;
	return 0;
}

static uint64_t hash_contents(const struct blob *bytes)
{
	return hash_bytes(0, bytes->data + sizeof(uint64_t), bytes->size - sizeof(uint64_t));
}

static int take(struct checkpoint *checkpoint, const struct blob *file, struct error *error)
{
	const struct checkpoint_header *header = (const void *)file->data;

	if (file->size < HEADER_BYTES || header->hash != hash_contents(file))
		return fail(error, STATUS_INVALID_MODEL, "it is damaged, or not a checkpoint");
	if (header->identity != checkpoint->header->identity ||
	    file->size != checkpoint->bytes->size)
		return invalid_argument(
			error, "it is for another model, other samples or other "
			       "options; only the epochs, the rate and the device may change");
	memcpy(checkpoint->bytes->data, file->data, file->size);
	return 0;
}

static int read_whole(const char *path, struct blob **file, struct error *error)
{
	/* Without O_NONBLOCK, opening a pipe would wait for a writer. */
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), status = 0;
	struct stat info;

	if (fd < 0)
		return fail(error, STATUS_IO, "%m");
	if (fstat(fd, &info) || !(*file = blob_read(fd, (size_t)info.st_size)))
		status = errno == ENOMEM ? fail_no_memory(error) : fail(error, STATUS_IO, "%m");
	close(fd);
	return status;
}

int checkpoint_read(struct checkpoint *checkpoint, const char *path, struct error *error)
{
	struct blob *file = NULL;
	int status = read_whole(path, &file, error);

	if (!status)
		status = take(checkpoint, file, error);
	blob_unref(file);
	if (status)
		error_prefix(error, "cannot resume from %s", path);
	return status;
}

int checkpoint_write(struct checkpoint *checkpoint, const char *path, struct error *error)
{
	checkpoint->header->hash = hash_contents(checkpoint->bytes);
	return replace_file_with(path, checkpoint->bytes, error);
}
