// SPDX-License-Identifier: MIT
#include "libaccel/device/open.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"
#include "libaccel/device/backends.h"

static const struct named_backend {
	const char *name;
	int (*open)(const struct odpu_config *config, struct device **device, struct error *error);
} backends[] = {
	{ "sim", sim_device_open },
	{ "reference", reference_device_open },
	{ "rtl", rtl_device_open },
};

static const struct named_backend *find_backend(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(backends); i++)
		if (!strcmp(name, backends[i].name))
			return &backends[i];
	return NULL;
}

int target_find(const char *name, const struct odpu_config **config, struct error *error)
{
	char known[256] = "";

	*config = isa_target_by_name(name);
	if (*config)
		return 0;
	for (int i = 0; isa_target(i); i++)
		snprintf(known + strlen(known), sizeof(known) - strlen(known), "%s%s",
			 i ? ", " : "", isa_target(i)->name);
	return fail(error, STATUS_INVALID_ARGUMENT, "unknown target '%s'; the device comes as %s",
		    name, known);
}

/* With no `device`, it only checks the name. */
static int open_one(char *name, const char *target, struct device **device, struct error *error)
{
	/* A file for a target that only a later version knows runs on any, with the same bits. */
	const struct odpu_config *config = target ? isa_target_by_name(target) : NULL;
	const struct named_backend *backend;
	char *colon = strchr(name, ':');

	if (strchr(name, '/'))
		return device ? board_device_open(name, device, error) : 0;
	if (colon)
		*colon = 0;
	backend = find_backend(name);
	if (!backend)
		return fail(error, STATUS_INVALID_ARGUMENT,
			    "unknown device '%s'; use auto, cpu, sim, reference, rtl, all, "
			    "or a node such as /dev/accel0",
			    name);
	if (colon)
		TRY(target_find(colon + 1, &config, error));
	if (!device)
		return 0;
	TRY(backend->open(config ? config : isa_target(0), device, error));
	/* To name a target is to ask for its streams. */
	if (colon)
		(*device)->wants_whole_steps = false;
	return 0;
}

static int add_device(struct device_set *set, char *name, const char *target, struct error *error)
{
	size_t used;

	if (!set)
		return open_one(name, NULL, NULL, error);
	if (set->count == MAX_DEVICES)
		return fail(error, STATUS_UNSUPPORTED, "a model runs on %d devices at most",
			    MAX_DEVICES);
	TRY(open_one(name, target, &set->devices[set->count], error));
	used = strlen(set->names);
	snprintf(set->names + used, sizeof(set->names) - used, "%s%s", used ? "," : "",
		 set->devices[set->count++]->name);
	return 0;
}

static int add_list(struct device_set *set, const char *names, const char *target,
		    struct error *error)
{
	do {
		int length = (int)strcspn(names, ",");
		char name[PATH_MAX];

		snprintf(name, sizeof(name), "%.*s", length, names);
		TRY(add_device(set, name, target, error));
		names += length;
	} while (*names++);
	return 0;
}

static bool finds_boards(const char *names)
{
	return !strcmp(names, "auto") || !strcmp(names, "all");
}

int device_names_check(const char *names, struct error *error)
{
	return finds_boards(names) ? 0 : add_list(NULL, names, NULL, error);
}

int device_set_open(struct device_set *set, const char *names, const char *target,
		    struct error *error)
{
	char paths[MAX_DEVICES][BOARD_PATH_BYTES];
	bool all = !strcmp(names, "all");
	int count;

	if (!finds_boards(names))
		return add_list(set, names, target, error);
	count = board_list(paths, MAX_DEVICES);
	if (!count && all)
		return fail(error, STATUS_DEVICE,
			    "there is no board; load the driver, or use the device 'sim'");
	if (!count)
		return add_list(set, "sim", target, error);
	for (int i = 0; i < (all ? count : 1) && i < MAX_DEVICES; i++)
		TRY(add_device(set, paths[i], target, error));
	return 0;
}

void device_set_close(struct device_set *set)
{
	for (int i = 0; i < set->count; i++)
		device_close(set->devices[i]);
	set->count = 0;
}
