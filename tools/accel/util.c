// SPDX-License-Identifier: MIT
#include "tools/accel/util.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/accel/terminal.h"

void set_message(accel_error *error, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

void add_context(accel_status status, accel_error *error, const char *context)
{
	if (status) {
		accel_error cause = *error;

		set_message(error, "%s: %s", context, cause.message);
	}
}

void *need(void *allocation)
{
	if (!allocation) {
		progress_clear();
		fputs("accel: out of memory\n", stderr);
		exit(EXIT_FAILURE);
	}
	return allocation;
}

void *allocate(size_t count, size_t size)
{
	return need(calloc(MAX(count, 1), MAX(size, 1)));
}

char *format_string(const char *format, ...)
{
	va_list arguments;
	char *string;
	int length;

	va_start(arguments, format);
	length = vasprintf(&string, format, arguments);
	va_end(arguments);
	return need(length < 0 ? NULL : string);
}

void strings_take(struct strings *strings, char *string)
{
	size_t count = strings->count;

	/* The capacity is the next power of two. */
	if ((count & (count - 1)) == 0)
		strings->items =
			need(reallocarray(strings->items, MAX(count * 2, 1), sizeof(char *)));
	strings->items[strings->count++] = need(string);
}

void strings_release(struct strings *strings)
{
	while (strings->count)
		free(strings->items[--strings->count]);
	free(strings->items);
	strings->items = NULL;
}

bool starts_with(const struct bytes *bytes, const char *magic)
{
	return bytes->size >= strlen(magic) && memcmp(bytes->data, magic, strlen(magic)) == 0;
}

static accel_status fail_on_path(const char *action, const char *path, accel_error *error)
{
	set_message(error, "cannot %s %s: %s", action, path, strerror(errno));
	return ACCEL_IO_ERROR;
}

accel_status read_file(const char *path, size_t limit, struct bytes *bytes, accel_error *error)
{
	FILE *stream = fopen(path, "rbe");
	accel_status status = ACCEL_OK;
	size_t capacity = 4096;
	struct stat info;

	*bytes = (struct bytes){ 0 };
	if (!stream)
		return fail_on_path("read", path, error);
	/* A pipe has no size, so go on until a read comes back short. */
	if (fstat(fileno(stream), &info) == 0)
		capacity += (size_t)MIN((uint64_t)info.st_size, SIZE_MAX / 4);
	for (;; capacity *= 2) {
		capacity = MIN(capacity, limit);
		bytes->data = need(realloc(bytes->data, capacity + 1));
		bytes->size += fread(bytes->data + bytes->size, 1, capacity - bytes->size, stream);
		if (bytes->size < capacity || capacity == limit)
			break;
	}
	bytes->data[bytes->size] = 0;
	if (ferror(stream)) {
		status = fail_on_path("read", path, error);
		free(bytes->data);
		*bytes = (struct bytes){ 0 };
	}
	fclose(stream);
	return status;
}

accel_status refuse_placeholder(const struct bytes *file, accel_error *error)
{
	if (starts_with(file, LFS_MAGIC))
		return fail(error, "a Git LFS pointer, not the file itself; run 'git lfs pull'");
	return file->size ? ACCEL_OK : fail(error, "the file is empty");
}

char *join_path(const char *folder, const char *name)
{
	bool has_slash = *folder && folder[strlen(folder) - 1] == '/';

	return format_string("%s%s%s", folder, has_slash ? "" : "/", name);
}

bool has_suffix(const char *path, const char *suffix)
{
	const char *dot = strrchr(path, '.');

	return dot && strcasecmp(dot, suffix) == 0;
}

bool is_folder(const char *path)
{
	struct stat info;

	return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

accel_status check_output(const char *model, const char *path, accel_error *error)
{
	char *copy = need(strdup(path));
	int problem = access(dirname(copy), W_OK) ? errno : is_folder(path) ? EISDIR : 0;
	struct stat from, to;

	free(copy);
	if (problem)
		return fail(error, "cannot write %s: %s", path, strerror(problem));
	if (stat(model, &from) == 0 && stat(path, &to) == 0 && from.st_dev == to.st_dev &&
	    from.st_ino == to.st_ino)
		return fail(error, "%s is the model itself; give -o another name", path);
	return ACCEL_OK;
}

accel_status make_folder(const char *path, accel_error *error)
{
	char *partial = format_string("%s/", path);
	accel_status status = ACCEL_OK;

	for (char *end = strchr(partial + 1, '/'); end && !status; end = strchr(end + 1, '/')) {
		*end = 0;
		if (!is_folder(partial) && mkdir(partial, 0777))
			status = fail_on_path("make the folder", partial, error);
		*end = '/';
	}
	free(partial);
	return status;
}

/* A file with no name leaves nothing behind after a kill. NULL where the system has none. */
static FILE *open_nameless(const char *path)
{
	char *copy = need(strdup(path));
	int fd = access("/proc/self/fd", X_OK)
			 ? -1
			 : open(dirname(copy), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);

	free(copy);
	return fd < 0 ? NULL : need(fdopen(fd, "wb"));
}

static int link_stream(FILE *stream, const char *path)
{
	char source[32];

	snprintf(source, sizeof(source), "/proc/self/fd/%d", fileno(stream));
	return linkat(AT_FDCWD, source, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

accel_status output_file_open(struct output_file *file, const char *path, accel_error *error)
{
	struct stat info;

	*file = (struct output_file){ .path = path };
	if (lstat(path, &info) || S_ISREG(info.st_mode)) {
		file->temporary = format_string("%s.%d.part", path, (int)getpid());
		file->stream = open_nameless(path);
		file->nameless = file->stream != NULL;
	}
	if (!file->stream)
		file->stream =
			file->temporary ? fopen(file->temporary, "wbxe") : fopen(path, "wbe");
	if (!file->stream) {
		accel_status status = fail_on_path("write", path, error);

		free(file->temporary);
		return status;
	}
	return ACCEL_OK;
}

accel_status output_file_close(struct output_file *file, accel_status status, accel_error *error)
{
	bool failed = fflush(file->stream) || ferror(file->stream);

	if (!status && (failed || (file->nameless && link_stream(file->stream, file->temporary))))
		status = fail_on_path("write", file->path, error);
	if (fclose(file->stream) && !status)
		status = fail_on_path("write", file->path, error);
	if (file->temporary) {
		if (!status && rename(file->temporary, file->path))
			status = fail_on_path("write", file->path, error);
		if (status)
			unlink(file->temporary);
		free(file->temporary);
	}
	return status;
}
