// SPDX-License-Identifier: MIT
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/command.h"
#include "tools/accel/report.h"
#include "tools/accel/samples.h"
#include "tools/accel/terminal.h"

/* The library knows of --calibrate and --snr itself. */
static void warn_of_idle_options(const struct network *network, const struct options *options)
{
	const accel_preprocessing *preprocessing = accel_model_preprocessing(network->model);

	if (!options->samples)
		options_warn_idle(options, OPTION(MAX_SAMPLES) | OPTION(INPUT),
				  "without --calibrate");
	if (!find_image_port(network->model)) {
		options_warn_idle(options, PREPROCESSING_OPTIONS, "where no input takes images");
		return;
	}
	if (preprocessing->resize != ACCEL_RESIZE_LETTERBOX)
		options_warn_idle(options, OPTION(FILL) | OPTION(ANCHOR),
				  "without --resize letterbox");
	if (preprocessing->resize != ACCEL_RESIZE_CROP)
		options_warn_idle(options, OPTION(CROP_FRACTION), "without --resize crop");
	if (network_image_size(network).width > 0 && network_image_size(network).height > 0)
		options_warn_idle(options, OPTION(MAX_SIDE) | OPTION(SIZE_MULTIPLE),
				  "where the model or --shape fixes the image's size");
}

static void print_accuracy(const cJSON *summary)
{
	const cJSON *weakest = json_get(summary, "weakest");
	bool is_inner = isfinite(json_number(weakest, "snr_db"));

	for_each_item(output, json_get(summary, "outputs")) {
		const char *name = json_string(output, "name");
		const char *gauge = json_string(output, "measured_at");
		double snr = json_number(output, "snr_db");
		bool apart = strcmp(name, gauge) != 0;

		is_inner &= strcmp(gauge, json_string(weakest, "name")) != 0;
		if (isnan(snr))
			note("output %s: exact on the samples", name);
		else
			note("output %s: SNR %.1f dB on the samples (aim %.1f)%s%s", name, snr,
			     json_number(summary, "aim_db"), apart ? ", measured at " : "",
			     apart ? gauge : "");
	}
	if (is_inner)
		note("weakest part or logits, %s: SNR %.1f dB (aim %.1f)",
		     json_string(weakest, "name"), json_number(weakest, "snr_db"),
		     json_number(weakest, "aim_db"));
}

static void print_widths(const cJSON *summary)
{
	double layers = json_number(summary, "device_layers");
	double wide = json_number(summary, "wide_layers");
	double cost = json_number(summary, "cycles") / json_number(summary, "fastest_cycles") - 1;

	if (isfinite(cost))
		note("16 bits: in %.0f of %.0f layers, for %.0f%% more cycles than with --snr 1",
		     wide, layers, 100 * fmax(cost, 0));
	else if (layers)
		note("16 bits: in %.0f of %.0f layers", wide, layers);
	if (json_number(summary, "float_nodes"))
		note("nodes in float on the CPU, as 16 bits miss the aim: %.0f",
		     json_number(summary, "float_nodes"));
}

static void print_warnings(const cJSON *summary, const struct samples *samples)
{
	for_each_item(item, json_get(summary, "warnings")) {
		double sample = json_number(item, "sample");
		char *name = isnan(sample) ? NULL : samples_name(samples, (int)sample);

		warning("%s%s%s", name ? name : "", name ? ": " : "", json_string(item, "message"));
		free(name);
	}
}

static void print_sweep(const cJSON *summary)
{
	print_line("%12s %9s %8s", "cycles", "ms", "SNR, dB");
	for_each_item(point, json_get(summary, "sweep"))
		print_line("%12.0f %9.3f %8.1f", json_number(point, "cycles"),
			   json_number(point, "cycles") / json_number(summary, "megahertz") / 1000,
			   json_number(point, "snr_db"));
	note("the cycles are modelled, and the times are at %g MHz; --max-cycles chooses a point",
	     json_number(summary, "megahertz"));
}

static accel_status compile_to_output(struct network *network, const accel_compile_options *wishes,
				      const char *output, accel_error *error)
{
	char *unwanted;
	size_t size;

	if (!output) {
		TRY(accel_compile_memory(network->model, wishes, &unwanted, &size, error));
		accel_free(unwanted);
		note("with no -o, nothing is written; these options would give:");
		return ACCEL_OK;
	}
	TRY(accel_compile(network->model, wishes, output, error));
	note("wrote %s%s", output,
	     wishes->ep_context ? ", for ONNX Runtime with " ACCEL_PROVIDER_NAME
				: "; 'accel inspect' shows what runs where");
	return ACCEL_OK;
}

static accel_status compile_network(struct network *network, struct samples *samples,
				    const struct options *options, accel_error *error)
{
	char *text;
	accel_compile_options wishes = {
		.size = sizeof(wishes),
		.target = options->target,
		.snr = options->snr,
		.summary = &text,
		.ep_context = !!(options->given & OPTION(EP_CONTEXT)),
		.sweep = !!(options->given & OPTION(SWEEP)),
		.max_cycles = options->max_cycles,
		.pins = options->pins,
		.pin_count = options->pinned.count,
	};
	const char *model = options->arguments[0];
	cJSON *summary;

	if (options->output)
		TRY(check_output(model, options->output, error));
	/* The CPU saves work, but refuses a model that is already compiled for a device. */
	TRY(network_open(network, model, is_compiled_model(model) ? NULL : "cpu", options, error));
	if (options->samples) {
		TRY(samples_find(samples, network, options, error));
		wishes.calibration = &samples->library;
	}
	TRY(compile_to_output(network, &wishes, options->output, error));
	summary = report_take(text, false);
	print_accuracy(summary);
	if (strcmp(json_string(summary, "target"), "cpu") != 0)
		report_print_summary(summary, note);
	print_widths(summary);
	if (wishes.sweep)
		print_sweep(summary);
	warn_of_idle_options(network, options);
	print_warnings(summary, samples);
	cJSON_Delete(summary);
	return ACCEL_OK;
}

static accel_status compile(const struct options *options, accel_error *error)
{
	struct network network = { 0 };
	struct samples samples = { 0 };
	accel_status status = compile_network(&network, &samples, options, error);

	samples_release(&samples);
	network_close(&network);
	return status;
}

static accel_status check(const struct options *options, accel_error *error)
{
	return options_require(options, options->given & OPTION(SWEEP) ? 0 : OPTION(OUTPUT), error);
}

const struct command compile_command = {
	.name = "compile",
	.usage = "MODEL -o OUT.accel [--calibrate PATH] [OPTION]...",
	.summary = "quantise a model and compile it for the device",
	.description =
		"Compiles a model for the ODPU. A float model needs --calibrate: some dozens of\n"
		"typical inputs. A model that is already quantised needs none. The preprocessing\n"
		"and the labels are stored in the file, which runs on every target.",
	.example = "accel compile resnet18.onnx -o resnet18.accel --calibrate photos/ \\\n"
		   "      --mean 123.7,116.3,103.5 --std 58.4,57.1,57.4 --resize crop",
	.options = OPTION(OUTPUT) | OPTION(CALIBRATE) | OPTION(MAX_SAMPLES) | OPTION(SNR) |
		   OPTION(MAX_CYCLES) | OPTION(SWEEP) | OPTION(PIN) | OPTION(TARGET) |
		   OPTION(EP_CONTEXT) | OPTION(INPUT) | RECIPE_OPTIONS | SHAPE_OPTIONS |
		   PREPROCESSING_OPTIONS | OPTION(THREADS),
	.check = check,
	.least_arguments = 1,
	.most_arguments = 1,
	.run = compile,
};
