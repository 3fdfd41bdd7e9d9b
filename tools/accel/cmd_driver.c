// SPDX-License-Identifier: MIT
#include <errno.h>
#include <libkmod.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/accel/command.h"
#include "tools/accel/report.h"
#include "tools/accel/terminal.h"

#define MODULE "odpu"
/* The jobs of a process that has just ended hold the module a moment longer. */
#define UNLOAD_TRIES 20
#define UNLOAD_PAUSE_US 50000

static accel_status explain(int code, const char *action, accel_error *error)
{
	const char *remedy = "";

	if (code == -EPERM)
		remedy = "; this takes root, and under Secure Boot a signed module";
	else if (code == -ENOENT)
		remedy = "; 'make modules modules_install' builds and installs it";
	else if (code == -ENOEXEC || code == -EINVAL)
		remedy = "; it may have been built for another kernel";
	return fail(error, "cannot %s the module %s: %s%s", action, MODULE, strerror(-code),
		    remedy);
}

static bool is_loaded(const struct kmod_module *module)
{
	int state = kmod_module_get_initstate(module);

	return state == KMOD_MODULE_LIVE || state == KMOD_MODULE_BUILTIN;
}

static accel_status status(struct kmod_module *module, accel_error *error)
{
	int boards = 0;
	cJSON *list;
	char *text;

	if (!is_loaded(module))
		return fail(error, "the module %s is not loaded; 'accel driver load' loads it",
			    MODULE);
	TRY(accel_list_devices(&text, error));
	print_line("%s is loaded", MODULE);
	list = report_take(text, false);
	for_each_item(device, list) {
		if (json_string(device, "name")[0] != '/')
			continue;
		print_line("%s  %s  %s", json_string(device, "name"), json_string(device, "target"),
			   json_string(device, "description"));
		boards++;
	}
	cJSON_Delete(list);
	if (!boards)
		note("no board is bound: load the bitstream and its overlay, or see 'dmesg'");
	return ACCEL_OK;
}

static accel_status load(struct kmod_module *module, accel_error *error)
{
	int code = kmod_module_probe_insert_module(module, 0, NULL, NULL, NULL, NULL);

	return code < 0 ? explain(code, "load", error) : status(module, error);
}

static accel_status unload(struct kmod_module *module, accel_error *error)
{
	int code;

	if (!is_loaded(module))
		return ACCEL_OK;
	for (int i = 0; i < UNLOAD_TRIES && kmod_module_get_refcnt(module) > 0; i++)
		usleep(UNLOAD_PAUSE_US);
	code = kmod_module_remove_module(module, 0);
	if (code == -EAGAIN)
		return fail(error, "the module %s is in use; 'accel top' shows by whom", MODULE);
	return code < 0 ? explain(code, "unload", error) : ACCEL_OK;
}

static const struct action {
	const char *name;
	accel_status (*run)(struct kmod_module *module, accel_error *error);
} actions[] = { { "load", load }, { "unload", unload }, { "status", status } };

static const struct action *find_action(const struct options *options)
{
	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (strcmp(options->arguments[0], actions[i].name) == 0)
			return &actions[i];
	return NULL;
}

static accel_status check(const struct options *options, accel_error *error)
{
	return find_action(options) ? ACCEL_OK : fail(error, "expected load, unload or status");
}

static accel_status driver(const struct options *options, accel_error *error)
{
	struct kmod_ctx *context = need(kmod_new(NULL, NULL));
	struct kmod_module *module;
	accel_status result;
	int code;

	/* The messages here say it better. */
	kmod_set_log_priority(context, 0);
	code = kmod_module_new_from_name(context, MODULE, &module);
	if (code < 0) {
		result = explain(code, "look up", error);
	} else {
		result = find_action(options)->run(module, error);
		kmod_module_unref(module);
	}
	kmod_unref(context);
	return result;
}

const struct command driver_command = {
	.name = "driver",
	.usage = "load|unload|status",
	.summary = "load or unload the kernel module, or show its state",
	.description =
		"Loads or unloads the installed odpu.ko, which takes root. 'status' lists the\n"
		"boards that it has bound, and fails if it is not loaded.",
	.example = "sudo accel driver load",
	.least_arguments = 1,
	.most_arguments = 1,
	.check = check,
	.run = driver,
};
