/* SPDX-License-Identifier: MIT */
/* Three kinds of ownership: arenas for small things, blobs for shared data, growing vectors. */
#ifndef COMPILER_BASE_MEMORY_H
#define COMPILER_BASE_MEMORY_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "compiler/base/error.h"

#define BLOB_ALIGN 64

/* Zero-initialise it. Everything allocated from it lives until arena_release(). */
struct arena {
	struct arena_chunk *chunks;
	bool failed; /* sticky, so that a run of allocations needs one check */
};

/* Zeroed memory, or NULL. */
void *arena_alloc(struct arena *arena, size_t count, size_t size);
void *arena_copy(struct arena *arena, const void *data, size_t count, size_t size);
char *arena_printf(struct arena *arena, const char *format, ...)
	__attribute__((format(printf, 2, 3)));
void arena_release(struct arena *arena);

/* Reference-counted bytes. */
struct blob {
	uint8_t *data;
	size_t size;
	atomic_int references;
	bool paged;		/* from mmap() */
	struct blob_file *file; /* NULL unless it is tied to one */
};

/* Uninitialised and BLOB_ALIGN-aligned, or NULL. */
struct blob *blob_create(size_t size);
/*
 * The start of a file. It is never mapped, as a mapping faults once its file is truncated. NULL on
 * failure, with errno set: ENODATA if the file ends too soon.
 */
struct blob *blob_read(int fd, size_t size);
/* The same, and a large blob stays tied to the file, so that it can drop what it may read again. */
struct blob *blob_read_tied(int fd, size_t size);
/* Marks bytes of a tied blob that outlast blob_trim(). False if memory runs out. */
bool blob_keep(struct blob *blob, const void *bytes, size_t size);
/* Drops all other bytes. From then on, only blob_take() may read those that were kept. */
void blob_trim(struct blob *blob);
/*
 * Copies bytes of a tied blob. Kept ones are then dropped, so a later call reads them from the
 * file, and fails if they are no longer the same. `room` is optional. If it gets set, it is the
 * memory that held them, which is aligned and the caller's for as long as the blob lives.
 */
int blob_take(const struct blob *blob, const void *bytes, size_t size, struct blob **copy,
	      void **room, struct error *error);
/* Both accept NULL. */
struct blob *blob_ref(struct blob *blob);
void blob_unref(struct blob *blob);

/* Zero-initialise it, and free() its items. */
#define VECTOR(type)                    \
	struct {                        \
		type *items;            \
		size_t count, capacity; \
	}

/* `items` is the address of the vector's pointer. */
bool vector_grow(void *items, size_t *capacity, size_t needed, size_t size);

/* These yield false when memory runs out, and then leave the vector as it was. */
#define vector_reserve(vector, needed)                              \
	((needed) <= (vector)->capacity ||                          \
	 vector_grow(&(vector)->items, &(vector)->capacity, needed, \
		     sizeof(__typeof__(*(vector)->items))))
#define vector_push(vector, ...)                        \
	(vector_reserve(vector, (vector)->count + 1) && \
	 ((vector)->items[(vector)->count++] = (__VA_ARGS__), true))

#define vector_for_each(item, vector)                              \
	for (__typeof__(*(vector)->items) *item = (vector)->items; \
	     (item) && (item) < (vector)->items + (vector)->count; (item)++)

#endif
