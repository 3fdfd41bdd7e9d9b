// SPDX-License-Identifier: MIT
#include "tools/accel/samples.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "tools/accel/terminal.h"

/* Also ends a loop of symbolic links. */
#define MAX_FOLDER_DEPTH 4

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static accel_status list_folder(const char *folder, int depth, struct strings *paths,
				struct strings *strays, accel_error *error)
{
	accel_status status = ACCEL_OK;
	struct dirent **entries;
	int count = scandir(folder, &entries, is_visible, alphasort);

	if (count < 0)
		return fail(error, "cannot read %s: %s", folder, strerror(errno));
	for (int i = 0; i < count; i++) {
		char *path = format_string("%s/%s", folder, entries[i]->d_name);
		struct stat info;
		bool regular = stat(path, &info) == 0 && S_ISREG(info.st_mode);

		if (!status && !regular && depth < MAX_FOLDER_DEPTH && is_folder(path)) {
			status = list_folder(path, depth + 1, paths, strays, error);
			free(path);
		} else {
			strings_take(regular && is_source(path) ? paths : strays, path);
		}
		free(entries[i]);
	}
	free(entries);
	return status;
}

static accel_status list_files(const char *path, struct strings *paths, accel_error *error)
{
	struct strings strays = { 0 };
	accel_status status;

	if (!is_folder(path)) {
		strings_take(paths, strdup(path));
		return ACCEL_OK;
	}
	status = list_folder(path, 0, paths, &strays, error);
	if (!status && !paths->count)
		status = fail(error, "%s has no JPEG, PNG, .npy or .npz files", path);
	if (!status && strays.count == 1)
		note("skipping %s, which is not JPEG, PNG, .npy or .npz", strays.items[0]);
	else if (!status && strays.count)
		note("skipping %d files that are not JPEG, PNG, .npy or .npz, such as %s",
		     strays.count, strays.items[0]);
	strings_release(&strays);
	return status;
}

static accel_status load(struct samples *samples, int file, accel_error *error)
{
	const char *path = samples->paths.items[file];
	accel_status status;

	if (samples->current.path == path)
		return ACCEL_OK;
	source_release(&samples->current);
	status = source_read(&samples->current, samples->network, path, ANY_INPUT, error);
	if (status)
		source_release(&samples->current);
	return status;
}

static accel_status fetch(void *user, int index, accel_session *session, accel_error *error)
{
	struct samples *samples = user;
	const int *starts = samples->starts;
	int sample = (int)((int64_t)index * starts[samples->paths.count] / samples->library.count);
	int file = 0;

	while (starts[file + 1] <= sample)
		file++;
	TRY(load(samples, file, error));
	TRY(source_bind(&samples->current, samples->network, session, sample - starts[file],
			starts[file + 1] - starts[file], error));
	return named_sources_bind(&samples->fixed, samples->network, session, error);
}

static void show_progress(void *user, const char *stage, int done, int total)
{
	(void)user;
	progress_show(stage, done, total);
}

static accel_status count_samples(struct samples *samples, int file, int *count, accel_error *error)
{
	struct bytes head;
	bool image;

	TRY(read_file(samples->paths.items[file], MAGIC_BYTES, &head, error));
	image = is_image(&head);
	free(head.data);
	if (!image)
		TRY(load(samples, file, error));
	*count = image ? 1 : source_sample_count(&samples->current, samples->network);
	return ACCEL_OK;
}

accel_status samples_find(struct samples *samples, const struct network *network,
			  const struct options *options, accel_error *error)
{
	int total = 0;

	samples->network = network;
	TRY(named_sources_read(&samples->fixed, network, options, error));
	TRY(list_files(options->samples, &samples->paths, error));
	samples->starts = allocate(samples->paths.count + 1, sizeof(int));
	for (int file = 0; file < samples->paths.count; file++) {
		int count;

		TRY(count_samples(samples, file, &count, error));
		if (count > INT_MAX - total)
			return fail(error, "%s has too many samples", options->samples);
		samples->starts[file + 1] = total += count;
	}
	samples->library = (accel_samples){
		.size = sizeof(samples->library),
		.fetch = fetch,
		.progress = show_progress,
		.user = samples,
		.count = options->max_samples ? MIN(total, options->max_samples) : total,
	};
	return ACCEL_OK;
}

void samples_release(struct samples *samples)
{
	named_sources_release(&samples->fixed);
	source_release(&samples->current);
	strings_release(&samples->paths);
	free(samples->starts);
}
