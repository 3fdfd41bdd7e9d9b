/* SPDX-License-Identifier: MIT */
/* Failures, memory and files. As in the library, a failure is a status and a message. */
#ifndef TOOLS_ACCEL_UTIL_H
#define TOOLS_ACCEL_UTIL_H

#include <accel.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

void set_message(accel_error *error, const char *format, ...) PRINTF_LIKE(2);
/* Puts "context: " before the message if `status` is a failure. */
void add_context(accel_status status, accel_error *error, const char *context);

#define fail(error, ...) (set_message(error, __VA_ARGS__), ACCEL_INVALID_ARGUMENT)

/* Returns a failure to the caller. Only for functions that have nothing to release. */
#define TRY(call)                              \
	do {                                   \
		accel_status status_ = (call); \
		if (status_)                   \
			return status_;        \
	} while (0)

/* These end the program, with a message, when memory runs out. */
void *need(void *allocation) __attribute__((returns_nonnull));
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
char *format_string(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* Zero-initialise it. It owns its strings. */
struct strings {
	char **items;
	int count;
};

void strings_take(struct strings *strings, char *string);
void strings_release(struct strings *strings);

#define LFS_MAGIC "version https://git-lfs"

struct bytes {
	uint8_t *data;
	size_t size;
};

bool starts_with(const struct bytes *bytes, const char *magic);
/* Reads at most `limit` bytes, and puts a zero after them. The caller frees the data. */
accel_status read_file(const char *path, size_t limit, struct bytes *bytes, accel_error *error);
/* Fails for what a broken download leaves: an empty file, or a Git LFS pointer. */
accel_status refuse_placeholder(const struct bytes *file, accel_error *error);
/* The caller frees it. */
char *join_path(const char *folder, const char *name);
/* Case is ignored. */
bool has_suffix(const char *path, const char *suffix);
bool is_folder(const char *path);
/* Before work that may take minutes: whether its result can be written, and spares the model. */
accel_status check_output(const char *model, const char *path, accel_error *error);
/* With its parents, if need be. */
accel_status make_folder(const char *path, accel_error *error);

/* A file that gets its name only once it is complete. */
struct output_file {
	FILE *stream;
	const char *path;
	char *temporary; /* NULL for a pipe, a device or a link, which is written directly */
	bool nameless;
};

accel_status output_file_open(struct output_file *file, const char *path, accel_error *error);
/* Keeps the file if `status` is success and every write went through. */
accel_status output_file_close(struct output_file *file, accel_status status, accel_error *error);

#endif
