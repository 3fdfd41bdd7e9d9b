// SPDX-License-Identifier: MIT
/* Use of the boards by each open file, from two readings of the driver's fdinfo. */
#include <glob.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "tools/accel/command.h"
#include "tools/accel/report.h"
#include "tools/accel/terminal.h"

#define MAX_FDINFO_BYTES 4096

struct client {
	uint64_t id, index, busy_ns, jobs, kib;
	long pid;
	double percent, jobs_per_second;
};

struct reading {
	struct client *clients;
	int count;
	double seconds;
};

static uint64_t field(const char *text, const char *key)
{
	const char *line = strstr(text, key);

	return line ? strtoull(line + strlen(key), NULL, 10) : 0;
}

static const struct client *find_client(const struct reading *reading, uint64_t id)
{
	for (int i = 0; i < reading->count; i++)
		if (reading->clients[i].id == id)
			return &reading->clients[i];
	return NULL;
}

/* Processes and descriptors that share a file share an id. The first stands for them all. */
static void add_client(struct reading *reading, const char *path, const char *text)
{
	struct client client = { .id = field(text, "drm-client-id:"),
				 .index = field(text, "odpu-index:"),
				 .busy_ns = field(text, "drm-engine-odpu:"),
				 .jobs = field(text, "odpu-jobs:"),
				 .kib = field(text, "drm-total-memory:"),
				 .pid = strtol(path + strlen("/proc/"), NULL, 10) };

	if (!strstr(text, "drm-driver:\todpu\n") || find_client(reading, client.id))
		return;
	reading->clients = need(reallocarray(reading->clients, reading->count + 1, sizeof(client)));
	reading->clients[reading->count++] = client;
}

static struct reading take_reading(void)
{
	struct reading reading = { 0 };
	glob_t files = { 0 };
	struct timespec now;

	glob("/proc/[0-9]*/fdinfo/*", GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		accel_error ignored; /* the file may be gone, or another user's */
		struct bytes text;

		if (read_file(files.gl_pathv[i], MAX_FDINFO_BYTES, &text, &ignored))
			continue;
		add_client(&reading, files.gl_pathv[i], (char *)text.data);
		free(text.data);
	}
	globfree(&files);
	clock_gettime(CLOCK_MONOTONIC, &now);
	reading.seconds = now.tv_sec + now.tv_nsec * 1e-9;
	return reading;
}

static int busiest_first(const void *left, const void *right)
{
	const struct client *a = left, *b = right;

	if (a->percent != b->percent)
		return a->percent < b->percent ? 1 : -1;
	return (a->id > b->id) - (a->id < b->id);
}

static void measure(struct reading *now, const struct reading *before)
{
	double seconds = now->seconds - before->seconds;

	for (int i = 0; i < now->count; i++) {
		struct client *client = &now->clients[i];
		const struct client *old = find_client(before, client->id);

		/* A job counts when it ends, so one that began earlier can bring more than all. */
		client->percent =
			MIN(100, (client->busy_ns - (old ? old->busy_ns : 0)) * 1e-7 / seconds);
		client->jobs_per_second =
			(uint32_t)(client->jobs - (old ? old->jobs : 0)) / seconds;
	}
	if (now->count)
		qsort(now->clients, now->count, sizeof(*now->clients), busiest_first);
}

static char *command_name(long pid)
{
	char *path = format_string("/proc/%ld/comm", pid), *name;
	accel_error ignored;
	struct bytes text;

	name = read_file(path, 64, &text, &ignored) ? need(strdup("?")) : (char *)text.data;
	name[strcspn(name, "\n")] = '\0';
	free(path);
	return name;
}

static cJSON *describe(const struct client *client)
{
	char *device = format_string("/dev/accel%" PRIu64, client->index);
	char *command = command_name(client->pid);
	cJSON *row = need(cJSON_CreateObject());

	need(cJSON_AddNumberToObject(row, "pid", client->pid));
	need(cJSON_AddStringToObject(row, "command", command));
	need(cJSON_AddStringToObject(row, "device", device));
	need(cJSON_AddNumberToObject(row, "busy_percent", client->percent));
	need(cJSON_AddNumberToObject(row, "busy_seconds", client->busy_ns * 1e-9));
	need(cJSON_AddNumberToObject(row, "jobs_per_second", client->jobs_per_second));
	need(cJSON_AddNumberToObject(row, "memory_bytes", client->kib * 1024.0));
	free(command);
	free(device);
	return row;
}

static void print_table(const cJSON *rows)
{
	print_line("%8s  %-12s %6s %9s %8s %10s  %s", "pid", "device", "busy", "time", "jobs/s",
		   "memory", "command");
	for_each_item(row, rows)
		print_line(
			"%8.0f  %-12s %5.1f%% %8.2fs %8.1f %6.1f MiB  %s", json_number(row, "pid"),
			json_string(row, "device"), json_number(row, "busy_percent"),
			json_number(row, "busy_seconds"), json_number(row, "jobs_per_second"),
			json_number(row, "memory_bytes") / (1 << 20), json_string(row, "command"));
}

static void print_reading(const struct reading *reading, bool as_json)
{
	cJSON *rows = need(cJSON_CreateArray());

	for (int i = 0; i < reading->count; i++)
		cJSON_AddItemToArray(rows, describe(&reading->clients[i]));
	if (as_json) {
		char *text = need(cJSON_PrintUnformatted(rows));

		puts(text);
		cJSON_free(text);
	} else {
		print_table(rows);
	}
	cJSON_Delete(rows);
}

static accel_status top(const struct options *options, accel_error *error)
{
	bool as_json = options->given & OPTION(JSON), live = !as_json && isatty(STDOUT_FILENO);
	struct reading before;

	if (access("/sys/bus/platform/drivers/odpu", F_OK))
		return fail(error, "the module odpu is not loaded; 'accel driver load' loads it");
	before = take_reading();
	do {
		struct reading now;

		sleep(1);
		now = take_reading();
		measure(&now, &before);
		if (live)
			fputs("\033[H\033[J", stdout);
		print_reading(&now, as_json);
		free(before.clients);
		before = now;
	} while (live && !fflush(stdout));
	free(before.clients);
	return ACCEL_OK;
}

const struct command top_command = {
	.name = "top",
	.usage = "[--json]",
	.summary = "show how much each process uses the boards",
	.description =
		"Shows each open model's share of its board over one second, and its memory.\n"
		"On a terminal it goes on until interrupted. Only root sees other users.",
	.options = OPTION(JSON),
	.run = top,
};
