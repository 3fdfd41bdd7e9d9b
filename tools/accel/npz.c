// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "tools/accel/array.h"

#define SUFFIX ".npy"
/* Deflate can do no better, so a header that claims more is false. */
#define MAX_COMPRESSION 1032

static accel_status read_member(zip_t *zip, const zip_stat_t *info, size_t archive_bytes,
				struct arrays *arrays, accel_error *error)
{
	struct bytes member = { .size = (size_t)info->size };
	accel_status status;
	zip_file_t *file;

	if (info->size / MAX_COMPRESSION > archive_bytes || info->size >= SIZE_MAX / 2)
		return fail(error, "its size is damaged");
	file = zip_fopen_index(zip, info->index, 0);
	if (!file)
		return fail(error, "%s", zip_strerror(zip));
	/* Only a read that finds the end checks the CRC. */
	member.data = malloc(member.size + 1);
	if (!member.data)
		status = fail(error, "there is no memory for its %zu bytes", member.size);
	else if (zip_fread(file, member.data, member.size) != (zip_int64_t)member.size ||
		 zip_fread(file, member.data + member.size, 1) != 0)
		status = fail(error, "its data is damaged");
	else
		status = npy_decode(&member, arrays, error);
	free(member.data);
	zip_fclose(file);
	return status;
}

static accel_status read_members(zip_t *zip, size_t archive_bytes, struct arrays *arrays,
				 accel_error *error)
{
	accel_status empty = fail(error, "a ZIP archive with no .npy arrays in it");
	int first = arrays->count;

	for (zip_int64_t i = 0; i < zip_get_num_entries(zip, 0); i++) {
		accel_status status;
		zip_stat_t info;
		size_t length;

		if (zip_stat_index(zip, i, 0, &info))
			return fail(error, "the .npz file is damaged: %s", zip_strerror(zip));
		length = strlen(info.name) - MIN(strlen(info.name), strlen(SUFFIX));
		if (strcmp(info.name + length, SUFFIX) != 0)
			continue;
		status = read_member(zip, &info, archive_bytes, arrays, error);
		add_context(status, error, info.name);
		/* File names and the like are often saved beside the inputs. */
		if (status == ACCEL_UNSUPPORTED)
			continue;
		TRY(status);
		arrays->items[arrays->count - 1].name = need(strndup(info.name, length));
	}
	return arrays->count == first ? empty : ACCEL_OK;
}

accel_status npz_decode(const struct bytes *file, struct arrays *arrays, accel_error *error)
{
	zip_source_t *source = need(zip_source_buffer_create(file->data, file->size, 0, NULL));
	zip_t *zip = zip_open_from_source(source, ZIP_RDONLY, NULL);
	accel_status status;

	if (!zip) {
		zip_source_free(source);
		return fail(error, "the .npz file is damaged or cut short");
	}
	status = read_members(zip, file->size, arrays, error);
	zip_discard(zip);
	return status;
}
