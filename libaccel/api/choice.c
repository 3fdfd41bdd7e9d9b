// SPDX-License-Identifier: MIT
/* Hands the quantiser the user's choice between cycles and error. */
#include <limits.h>

#include "libaccel/api/names.h"
#include "libaccel/api/summary.h"

int count_cycles(void *user, const struct graph *graph, int64_t *cycles, struct error *error)
{
	const struct compilation *job = user;
	struct model_file file = job->file;
	struct example example = { 0 };
	int status;

	file.graph = graph_clone(graph);
	status =
		file.graph ? graph_gather_device_weights(file.graph, error) : fail_no_memory(error);
	if (!status)
		status = example_create(&file, job->config, &example, error);
	*cycles = (int64_t)example.program.cycles;
	example_release(&example);
	graph_destroy(file.graph);
	return status;
}

int check_choice_options(const struct compilation *job, struct error *error)
{
	const accel_compile_options *options = &job->options;

	if (!(options->snr >= 0) || options->max_cycles < 0)
		return invalid_argument(error,
					"the SNR to reach and the cycles cannot be negative");
	if (options->snr > 0 && options->max_cycles)
		return invalid_argument(error,
					"give an SNR to reach or a limit on cycles, not both");
	if (options->pin_count > INT_MAX || (options->pin_count && !options->pins))
		return invalid_argument(error, "the pins are missing");
	for (size_t i = 0; i < options->pin_count; i++) {
		int bits = options->pins[i].bits;

		if (!options->pins[i].layer || (bits != 8 && bits != 16 && bits != PIN_FLOAT))
			return invalid_argument(
				error, "a pin needs a layer, and 8, 16 or 32 (float) bits");
	}
	if ((options->sweep || options->max_cycles || options->pin_count) &&
	    !(job->config && job->source.session && model_float_graph(job->model)))
		return invalid_argument(
			error, "a sweep, a limit on cycles and pins need the original model, "
			       "calibration data (--calibrate) and a device as the target");
	return 0;
}

int pass_choice_on(struct compilation *job, struct calibration *calibration, struct error *error)
{
	const accel_compile_options *options = &job->options;
	struct pin *pins = arena_alloc(&job->arena, options->pin_count + 1, sizeof(*pins));

	for (size_t i = 0; pins && i < options->pin_count; i++)
		pins[i] = (struct pin){ name_without_format(&job->arena, options->pins[i].layer),
					options->pins[i].bits };
	calibration->snr = options->snr;
	calibration->target = job->config;
	calibration->sweep = options->sweep;
	calibration->max_cycles = options->max_cycles;
	calibration->count_cycles = count_cycles;
	calibration->counter = job;
	calibration->pins = pins;
	calibration->pin_count = (int)options->pin_count;
	return job->arena.failed ? fail_no_memory(error) : 0;
}
