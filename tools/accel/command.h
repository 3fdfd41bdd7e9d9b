/* SPDX-License-Identifier: MIT */
/* To add a command: write cmd_NAME.c, declare it here, and list it in main.c. */
#ifndef TOOLS_ACCEL_COMMAND_H
#define TOOLS_ACCEL_COMMAND_H

#include "tools/accel/options.h"

struct command {
	const char *name;
	const char *usage;	 /* what follows the name */
	const char *summary;	 /* for the list of commands */
	const char *description; /* lines of up to 80 columns */
	const char *example;
	uint64_t options, required_options;
	int least_arguments, most_arguments;
	/* Optional. A failure is a wrong call: the exit status is 2. */
	accel_status (*check)(const struct options *options, accel_error *error);
	/* A failure's message is printed, and the exit status is 1. */
	accel_status (*run)(const struct options *options, accel_error *error);
};

extern const struct command compile_command;
extern const struct command run_command;
extern const struct command ocr_command;
extern const struct command eval_command;
extern const struct command train_command;
extern const struct command bench_command;
extern const struct command inspect_command;
extern const struct command compare_command;
extern const struct command devices_command;
extern const struct command selftest_command;
extern const struct command driver_command;
extern const struct command top_command;

#endif
