// SPDX-License-Identifier: MIT
#include "tools/accel/command.h"
#include "tools/accel/report.h"
#include "tools/accel/terminal.h"

static void print_devices(const cJSON *list)
{
	int name_width = column_width(list, "name", 6),
	    target_width = column_width(list, "target", 6);

	print_line("%-*s  %-*s  %s", name_width, "device", target_width, "target", "description");
	for_each_item(device, list)
		print_line("%-*s  %-*s  %s", name_width, json_string(device, "name"), target_width,
			   json_string(device, "target"), json_string(device, "description"));
}

static accel_status devices(const struct options *options, accel_error *error)
{
	bool as_json = options->given & OPTION(JSON);
	cJSON *list;
	char *text;

	TRY(accel_list_devices(&text, error));
	list = report_take(text, as_json);
	if (!as_json)
		print_devices(list);
	cJSON_Delete(list);
	return ACCEL_OK;
}

const struct command devices_command = {
	.name = "devices",
	.usage = "[--json]",
	.summary = "list the boards and the software device",
	.description = "Lists the boards, then the software device, by their names for --device.",
	.options = OPTION(JSON),
	.run = devices,
};
