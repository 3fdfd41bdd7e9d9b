// SPDX-License-Identifier: MIT
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/base/lock.h"
#include "compiler/base/map.h"
#include "compiler/base/memory.h"

#define HUGE_PAGE ((size_t)2 << 20)
/* A tie holds a descriptor, and a model may keep every small tensor in a file of its own. */
#define LEAST_TIED_BYTES ((size_t)256 * 1024)

struct range {
	size_t begin, end;
	size_t reach;  /* of those before it */
	bool overlaps; /* another, so it is never dropped */
	bool dropped;
	uint64_t hash; /* once it is dropped */
};

struct blob_file {
	int fd;
	struct lock lock;
	VECTOR(struct range) ranges; /* in order and distinct, once it is trimmed */
	bool trimmed;
};

static struct blob *wrap(void *data, size_t size, bool paged)
{
	struct blob *blob = malloc(sizeof(*blob));

	if (!blob)
		return NULL;
	blob->data = data;
	blob->size = size;
	blob->paged = paged;
	blob->file = NULL;
	atomic_init(&blob->references, 1);
	return blob;
}

/* Huge pages fill several times faster than small ones, and spare the TLB. */
static struct blob *map_pages(size_t size)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE), length = (size + page - 1) & -page;
	uint8_t *pages = mmap(NULL, length + HUGE_PAGE, PROT_READ | PROT_WRITE,
			      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const size_t before = -(uintptr_t)pages & (HUGE_PAGE - 1);
	struct blob *blob;

	if (pages == MAP_FAILED)
		return NULL;
	if (before)
		munmap(pages, before);
	pages += before;
	munmap(pages + length, HUGE_PAGE - before);
	madvise(pages, length, MADV_HUGEPAGE);
	blob = wrap(pages, size, true);
	if (!blob)
		munmap(pages, length);
	return blob;
}

struct blob *blob_create(size_t size)
{
	struct blob *blob;
	void *data;

	if (size > SIZE_MAX / 2)
		return NULL;
	if (size >= HUGE_PAGE)
		return map_pages(size);
	if (posix_memalign(&data, BLOB_ALIGN, size ? size : 1))
		return NULL;
	blob = wrap(data, size, false);
	if (!blob)
		free(data);
	return blob;
}

/* Takes the blob over. NULL on failure, with errno set: ENODATA if the file ends too soon. */
static struct blob *fill(struct blob *blob, int fd, off_t offset)
{
	int cause = blob ? 0 : ENOMEM;

	for (size_t done = 0; !cause && done < blob->size;) {
		ssize_t count =
			pread(fd, blob->data + done, blob->size - done, offset + (off_t)done);

		if (count > 0)
			done += (size_t)count;
		else if (!count || errno != EINTR)
			cause = count ? errno : ENODATA;
	}
	if (!cause)
		return blob;
	blob_unref(blob);
	errno = cause;
	return NULL;
}

struct blob *blob_read(int fd, size_t size)
{
	return fill(blob_create(size), fd, 0);
}

struct blob *blob_read_tied(int fd, size_t size)
{
	struct blob *blob;

	if (size < LEAST_TIED_BYTES)
		return blob_read(fd, size);
	blob = fill(size > SIZE_MAX / 2 ? NULL : map_pages(size), fd, 0);
	if (!blob)
		return NULL;
	/* Or the kernel would fill the holes that dropping leaves. */
	madvise(blob->data, size, MADV_NOHUGEPAGE);
	blob->file = calloc(1, sizeof(*blob->file));
	if (blob->file && (blob->file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) >= 0) {
		lock_init(&blob->file->lock);
		return blob;
	}
	free(blob->file);
	blob->file = NULL;
	blob_unref(blob);
	return NULL;
}

static struct range range_of(const struct blob *blob, const void *bytes, size_t size)
{
	size_t begin = (const uint8_t *)bytes - blob->data;

	return (struct range){ .begin = begin, .end = begin + size };
}

bool blob_keep(struct blob *blob, const void *bytes, size_t size)
{
	return vector_push(&blob->file->ranges, range_of(blob, bytes, size));
}

static int compare_ranges(const void *first, const void *second)
{
	const struct range *a = first, *b = second;

	if (a->begin != b->begin)
		return a->begin < b->begin ? -1 : 1;
	return (a->end > b->end) - (a->end < b->end);
}

/* Those that lie wholly within these bytes. */
static void drop_pages(const struct blob *blob, size_t begin, size_t end)
{
	const size_t page = (size_t)sysconf(_SC_PAGESIZE);

	begin = (begin + page - 1) & -page;
	end &= -page;
	if (begin < end)
		madvise(blob->data + begin, end - begin, MADV_DONTNEED);
}

void blob_trim(struct blob *blob)
{
	struct blob_file *file = blob->file;
	struct range *ranges = file->ranges.items;
	size_t count = 0, reach = 0;

	if (file->trimmed)
		return;
	file->trimmed = true;
	qsort(ranges, file->ranges.count, sizeof(*ranges), compare_ranges);
	vector_for_each(range, &file->ranges) {
		if (count && compare_ranges(range, &ranges[count - 1]) == 0)
			continue;
		drop_pages(blob, reach, range->begin);
		if (range->begin < reach)
			range->overlaps = ranges[count - 1].overlaps = true;
		range->reach = reach;
		reach = range->end > reach ? range->end : reach;
		ranges[count++] = *range;
	}
	drop_pages(blob, reach, blob->size);
	file->ranges.count = count;
}

static void drop_range(const struct blob *blob, struct range *range, void **room)
{
	/* The room starts a little early, so those bytes must be of no more use. */
	const size_t aligned = range->begin & -(size_t)BLOB_ALIGN;

	range->dropped = true;
	if (room && (range->end - range->begin) % BLOB_ALIGN == 0 &&
	    (aligned >= range->reach || (range[-1].dropped && aligned >= range[-1].begin)))
		*room = blob->data + aligned;
	else
		drop_pages(blob, range->begin, range->end);
}

static int read_again(const struct blob *blob, const struct range *range, struct blob **copy,
		      struct error *error)
{
	*copy = fill(*copy, blob->file->fd, (off_t)range->begin);
	if (!*copy && errno != ENODATA)
		return fail(error, STATUS_IO, "cannot read the model's file: %m");
	if (*copy && range->hash == hash_bytes(0, (*copy)->data, (*copy)->size))
		return 0;
	blob_unref(*copy);
	*copy = NULL;
	return fail(error, STATUS_IO,
		    "the model's file has been overwritten since it was opened; open it again");
}

int blob_take(const struct blob *blob, const void *bytes, size_t size, struct blob **copy,
	      void **room, struct error *error)
{
	struct blob_file *file = blob->file;
	struct range wanted = range_of(blob, bytes, size), *range = NULL;
	int status = 0;

	*copy = blob_create(size);
	if (!*copy)
		return fail(error, STATUS_NO_MEMORY, "out of memory for %zu bytes", size);
	if (file->trimmed)
		range = bsearch(&wanted, file->ranges.items, file->ranges.count, sizeof(wanted),
				compare_ranges);
	/* A fork at any moment leaves the range either whole, or dropped with its hash. */
	lock_acquire(&file->lock);
	if (range && range->dropped) {
		status = read_again(blob, range, copy, error);
	} else {
		memcpy((*copy)->data, bytes, size);
		if (range && !range->overlaps) {
			range->hash = hash_bytes(0, (*copy)->data, size);
			drop_range(blob, range, room);
		}
	}
	lock_release(&file->lock);
	return status;
}

struct blob *blob_ref(struct blob *blob)
{
	if (blob)
		atomic_fetch_add(&blob->references, 1);
	return blob;
}

void blob_unref(struct blob *blob)
{
	if (!blob || atomic_fetch_sub(&blob->references, 1) > 1)
		return;
	if (blob->file) {
		close(blob->file->fd);
		lock_destroy(&blob->file->lock);
		free(blob->file->ranges.items);
		free(blob->file);
	}
	if (blob->paged)
		munmap(blob->data, blob->size);
	else
		free(blob->data);
	free(blob);
}
