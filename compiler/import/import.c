// SPDX-License-Identifier: MIT
#include "compiler/import/import.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/util.h"

#define LIST_BYTES 750 /* leaves room in the message for a path and the remedy */
#define LEAST_BYTES_IN_PLACE 16384
#define HUB_HASH_DIGITS 64

bool missing_ops_add(struct missing_ops *missing, const char *name)
{
	size_t length = strlen(missing->list.message);

	if (map_get(&missing->seen, name))
		return true;
	if (length > LIST_BYTES)
		missing->unlisted++;
	else
		snprintf(missing->list.message + length, sizeof(missing->list.message) - length,
			 "%s%.64s", length ? ", " : "", name);
	return map_put(&missing->seen, name, missing);
}

int missing_ops_report(struct missing_ops *missing, struct error *error)
{
	size_t count = missing->seen.count;
	char more[32] = "";

	map_release(&missing->seen);
	if (!count)
		return 0;
	if (missing->unlisted)
		snprintf(more, sizeof(more), " and %d more", missing->unlisted);
	return fail(error, STATUS_UNSUPPORTED,
		    "unsupported operator%s: %s%s (docs/operators.md lists the supported ones)",
		    count > 1 ? "s" : "", missing->list.message, more);
}

enum dtype dtype_widened(enum dtype dtype)
{
	return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16 ? DTYPE_FLOAT32 : dtype;
}

int import_charge(int64_t *budget, enum dtype dtype, const struct shape *shape, struct error *error)
{
	int64_t count = shape_elements(shape), size = (int64_t)dtype_size(dtype_widened(dtype));

	if (count < 0)
		return fail(error, STATUS_INVALID_MODEL, "a dimension is negative");
	if (count > *budget / size)
		return fail(error, STATUS_UNSUPPORTED,
			    "with its shape %s, the model's constants pass the limit of %d GiB",
			    shape_format(shape).text, (int)(MAX_IMPORT_BYTES >> 30));
	*budget -= count * size;
	return 0;
}

static void widen(enum dtype dtype, const uint8_t *from, float *to, size_t count)
{
#pragma omp simd
	for (size_t i = 0; i < count; i++) {
		uint16_t bits = from[2 * i] | from[2 * i + 1] << 8;

		to[i] = float_of_bits(choose_bits(dtype == DTYPE_FLOAT16,
						  bits_of_float(float16_to_float(bits)),
						  bits_of_float(bfloat16_to_float(bits))));
	}
}

struct tensor *import_constant(struct graph *graph, const char *name, enum dtype dtype,
			       const struct shape *shape, const uint8_t *bytes, struct blob *file)
{
	struct tensor *tensor = graph_add_tensor(graph, name);
	uint64_t count = shape_elements(shape), stored = count * dtype_size(dtype);
	uint64_t needed = count * dtype_size(dtype_widened(dtype));
	struct blob *blob;

	if (!tensor)
		return NULL;
	tensor->dtype = dtype_widened(dtype);
	tensor->shape = *shape;
	/* 32-bit Arm faults on a misaligned float. */
	if (file && file->file && dtype == DTYPE_FLOAT32 && stored >= LEAST_BYTES_IN_PLACE &&
	    sizeof(void *) == 8) {
		tensor_set_data(tensor, file, bytes);
		return tensor;
	}
	blob = needed <= SIZE_MAX ? blob_create(needed) : NULL;

	if (!graph_allocated(graph, blob) || !blob)
		return NULL;
	if (needed != stored)
		widen(dtype, bytes, (float *)blob->data, count);
	else if (stored)
		memcpy(blob->data, bytes, stored);
	for (size_t i = 0; dtype == DTYPE_BOOL && i < count; i++)
		blob->data[i] = blob->data[i] != 0;
	tensor_set_data(tensor, blob, blob->data);
	blob_unref(blob);
	return tensor;
}

void import_unpack(const uint8_t *packed, int bits, enum dtype dtype, int64_t count, void *values)
{
	int sign = dtype == DTYPE_INT8 ? 1 << (bits - 1) : 0;

	for (int64_t i = 0; i < count; i++) {
		int code = packed[i * bits / 8] >> (i * bits % 8) & ((1 << bits) - 1);

		((uint8_t *)values)[i] = (uint8_t)((code ^ sign) - sign);
	}
}

static int fail_to_open(const char *name, struct error *error)
{
	char reason[128];

	if (errno == ENOMEM)
		return fail_no_memory(error);
	if (errno == ENODATA)
		return fail(error, STATUS_IO, "'%s' was truncated while it was being read", name);
	return fail(error, STATUS_IO, "cannot read '%s', which belongs beside the model: %s", name,
		    strerror_r(errno, reason, sizeof(reason)));
}

static bool is_inside(const char *path, const char *folder)
{
	size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);

	return strncmp(path, folder, length) == 0 && path[length] == '/';
}

/*
 * In the Hugging Face cache, CACHE/REPOSITORY/snapshots/REVISION/FILE is a link into
 * REPOSITORY/blobs. There may be a second link from there into the store that all repositories
 * share, CACHE/blobs, whose files are named by their hashes.
 */
static bool is_hub_blob(const char *path, const char *folder, size_t repository_length)
{
	const char *slash = memrchr(folder, '/', repository_length), *hash;
	size_t cache_length = slash ? slash - folder : 0;

	if (strncmp(path, folder, repository_length) == 0 &&
	    is_inside(path + repository_length, "/blobs"))
		return true;
	if (!slash || !memmem(slash, repository_length - cache_length, "--", 2) ||
	    strncmp(path, folder, cache_length) != 0 || !is_inside(path + cache_length, "/blobs"))
		return false;
	hash = strrchr(path, '/') + 1;
	return strlen(hash) == HUB_HASH_DIGITS &&
	       strspn(hash, "0123456789abcdef") == HUB_HASH_DIGITS;
}

static bool is_in_hub_cache(const char *path, const char *folder)
{
	for (const char *at = folder; (at = strstr(at, "/snapshots/")); at++)
		if (is_hub_blob(path, folder, at - folder))
			return true;
	return false;
}

static int resolve_inside(const char *folder, const char *name, char *path, struct error *error)
{
	char root[PATH_MAX], joined[PATH_MAX];
	size_t length = strlen(name);
	bool climbs = name[0] == '/' || strncmp(name, "../", 3) == 0 || strstr(name, "/../");

	if (!climbs) {
		if (!realpath(*folder ? folder : ".", root))
			return fail_to_open(name, error);
		errno = ENAMETOOLONG;
		if (length >= PATH_MAX ||
		    snprintf(joined, sizeof(joined), "%s/%s", root, name) >= PATH_MAX ||
		    !realpath(joined, path))
			return fail_to_open(name, error);
		if (is_inside(path, root) || is_in_hub_cache(path, root))
			return 0;
	}
	return fail(error, STATUS_INVALID_MODEL,
		    "'%s' is outside the model's folder; copy the data beside the model", name);
}

int import_read_file(const char *folder, const char *name, struct blob **file, struct error *error)
{
	char path[PATH_MAX];
	struct stat info;
	int fd, status = 0;

	TRY(resolve_inside(folder, name, path, error));
	/* Without O_NONBLOCK a pipe of that name would hang us. */
	fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	if (fd < 0)
		return fail_to_open(name, error);
	if (fstat(fd, &info) || !S_ISREG(info.st_mode))
		status = fail(error, STATUS_IO, "'%s' is not a regular file", name);
	else if ((uint64_t)info.st_size > SIZE_MAX / 2)
		status =
			fail(error, STATUS_UNSUPPORTED, "'%s' is too large for this machine", name);
	else if (!(*file = blob_read_tied(fd, info.st_size)))
		status = fail_to_open(name, error);
	close(fd);
	return status;
}

struct tensor *import_capture(struct graph *subgraph, const struct tensor *outer)
{
	struct tensor *inner = graph_add_tensor(subgraph, outer->name);

	if (!inner)
		return NULL;
	inner->dtype = outer->dtype;
	inner->shape = outer->shape;
	/* A branch need not be valid for the sizes with which it is not taken. */
	for (int axis = 0; !outer->data && axis < inner->shape.rank; axis++)
		inner->shape.dims[axis] = UNKNOWN;
	tensor_set_data(inner, outer->blob, outer->data);
	return outer->data || graph_add_input(subgraph, inner->name, inner) ? inner : NULL;
}

/* One of another kind would read as its default, and give a wrong result in silence. */
static int check_attribute_kinds(const struct node *node, struct error *error)
{
	static const char *const kinds[] = { [ATTR_INTS] = "integer",
					     [ATTR_FLOATS] = "float",
					     [ATTR_STRING] = "string",
					     [ATTR_GRAPH] = "graph" };

	for (const struct attr *attr = node->attrs; attr; attr = attr->next) {
		const struct attr_spec *spec = op_attr(node->op, attr->name);

		if (spec && spec->kind != attr->kind && attr->count)
			return node_fail(node, error, STATUS_INVALID_MODEL,
					 "its attribute '%s' is of type %s, but must be of type %s",
					 attr->name, kinds[attr->kind], kinds[spec->kind]);
	}
	return 0;
}

int import_infer_since(struct graph *graph, struct node *previous, struct error *error)
{
	TRY(graph_check_memory(graph, error));
	for (struct node *node = previous ? previous->next : graph->first; node;
	     node = node->next) {
		TRY(check_attribute_kinds(node, error));
		TRY(node_infer(node, error));
	}
	return 0;
}
