// SPDX-License-Identifier: MIT
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/command.h"
#include "tools/accel/terminal.h"

#define EXIT_WRONG_CALL 2

static const struct command *const commands[] = {
	&compile_command, &run_command,	     &ocr_command,     &eval_command,
	&train_command,	  &bench_command,    &inspect_command, &compare_command,
	&devices_command, &selftest_command, &driver_command,  &top_command,
};

static void print_overview(FILE *stream)
{
	fputs("Usage: accel COMMAND [ARGUMENT]... [OPTION]...\n\n"
	      "Compiles vision networks for the ODPU, and runs them on a board, on the software\n"
	      "device or on the CPU. A MODEL is an ONNX or TFLite file, a Paddle\n"
	      "inference.json or its folder, or a compiled .accel file.\n\nCommands:\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-10s%s\n", commands[i]->name, commands[i]->summary);
	fputs("\n'accel COMMAND --help' lists a command's options; 'accel --version' the "
	      "version.\n",
	      stream);
}

static void print_help(const struct command *command)
{
	printf("Usage: accel %s %s\n\n%s\n\nOptions:\n", command->name, command->usage,
	       command->description);
	options_print_help(command->options | OPTION(HELP));
	if (command->example)
		printf("\nExample:\n  %s\n", command->example);
}

static accel_status check_call(const struct command *command, const struct options *options,
			       accel_error *error)
{
	if (options->argument_count < command->least_arguments)
		return fail(error, "an argument is missing");
	if (options->argument_count > command->most_arguments)
		return fail(error, "unexpected argument \"%s\"",
			    options->arguments[command->most_arguments]);
	TRY(options_require(options, command->required_options, error));
	return command->check ? command->check(options, error) : ACCEL_OK;
}

static int call(const struct command *command, int argc, char **argv)
{
	struct options options = { 0 };
	int exit_status = EXIT_SUCCESS;
	accel_error error;
	accel_status status =
		options_parse(&options, command->options | OPTION(HELP), argc, argv, &error);

	if (!status && options.given & OPTION(HELP)) {
		print_help(command);
	} else if (status || check_call(command, &options, &error)) {
		note("%s", error.message);
		fprintf(stderr, "Usage: accel %s %s\n'accel %s --help' says more.\n", command->name,
			command->usage, command->name);
		exit_status = EXIT_WRONG_CALL;
	} else if (command->run(&options, &error)) {
		note("%s", error.message);
		exit_status = EXIT_FAILURE;
	}
	progress_clear();
	options_release(&options);
	return exit_status;
}

static int dispatch(int argc, char **argv)
{
	bool wants_help;
	const char *name;

	if (argc < 2) {
		print_overview(stderr);
		return EXIT_WRONG_CALL;
	}
	if (strcmp(argv[1], "--version") == 0) {
		printf("accel %s\n", accel_version());
		return EXIT_SUCCESS;
	}
	wants_help = strcmp(argv[1], "help") == 0 || strcmp(argv[1], "--help") == 0 ||
		     strcmp(argv[1], "-h") == 0;
	name = argv[wants_help ? 2 : 1];
	if (!name) {
		print_overview(stdout);
		return EXIT_SUCCESS;
	}
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		if (strcmp(name, commands[i]->name) != 0)
			continue;
		if (!wants_help)
			return call(commands[i], argc - 1, argv + 1);
		print_help(commands[i]);
		return EXIT_SUCCESS;
	}
	note("there is no command \"%s\"; 'accel --help' lists them", name);
	return EXIT_WRONG_CALL;
}

int main(int argc, char **argv)
{
	int exit_status;

	setvbuf(stderr, NULL, _IOLBF, 0);
	exit_status = dispatch(argc, argv);
	if ((fflush(stdout) || ferror(stdout)) && exit_status == EXIT_SUCCESS) {
		note("cannot write the output: %s", strerror(errno));
		return EXIT_FAILURE;
	}
	return exit_status;
}
