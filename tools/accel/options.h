/* SPDX-License-Identifier: MIT */
/* Every option of every command, described once: for parsing, help, the man page and completion. */
#ifndef TOOLS_ACCEL_OPTIONS_H
#define TOOLS_ACCEL_OPTIONS_H

#include "tools/accel/util.h"

enum option_id {
	OPTION_OUTPUT,
	OPTION_CALIBRATE,
	OPTION_INPUTS,
	OPTION_DATA,
	OPTION_ANNOTATIONS,
	OPTION_VALIDATE,
	OPTION_FROM,
	OPTION_ALL,
	OPTION_KEEP_LAST_LAYER,
	OPTION_EPOCHS,
	OPTION_RATE,
	OPTION_BATCH,
	OPTION_AUGMENT,
	OPTION_RESUME,
	OPTION_MAX_SAMPLES,
	OPTION_SNR,
	OPTION_MAX_CYCLES,
	OPTION_SWEEP,
	OPTION_PIN,
	OPTION_TARGET,
	OPTION_EP_CONTEXT,
	OPTION_INPUT,
	OPTION_OUT_DIR,
	OPTION_LABELS,
	OPTION_TOP,
	OPTION_BOXES,
	OPTION_TASK,
	OPTION_THRESHOLD,
	OPTION_SETTINGS,
	OPTION_ORIENTATION,
	OPTION_DRAW,
	OPTION_TRACE,
	OPTION_SEED,
	OPTION_GREEDY,
	OPTION_RUNS,
	OPTION_JSON,
	OPTION_LAYERS,
	OPTION_DISASSEMBLE,
	OPTION_HTML,
	OPTION_SHAPE,
	OPTION_OUTPUTS,
	OPTION_MEAN,
	OPTION_STD,
	OPTION_BGR,
	OPTION_RESIZE,
	OPTION_FILL,
	OPTION_ANCHOR,
	OPTION_CROP_FRACTION,
	OPTION_MAX_SIDE,
	OPTION_SIZE_MULTIPLE,
	OPTION_DEVICE,
	OPTION_THREADS,
	OPTION_HELP,
	OPTION_COUNT
};

/* Sets of options are bit masks. */
#define OPTION(name) (1ULL << OPTION_##name)
#define SHAPE_OPTIONS (OPTION(SHAPE) | OPTION(OUTPUTS))
#define RECIPE_OPTIONS \
	(OPTION(LABELS) | OPTION(BOXES) | OPTION(TASK) | OPTION(THRESHOLD) | OPTION(SETTINGS))
#define SAMPLING_OPTIONS (OPTION(SEED) | OPTION(GREEDY))
#define DEVICE_OPTIONS (OPTION(DEVICE) | OPTION(THREADS))
#define PREPROCESSING_OPTIONS                                                       \
	(OPTION(MEAN) | OPTION(STD) | OPTION(BGR) | OPTION(RESIZE) | OPTION(FILL) | \
	 OPTION(ANCHOR) | OPTION(CROP_FRACTION) | OPTION(MAX_SIDE) | OPTION(SIZE_MULTIPLE))

/* Zero-initialise it. `given` alone records an option that has no value. */
struct options {
	uint64_t given;
	char **arguments;
	int argument_count;

	const char *output, *samples, *target, *out_dir, *labels, *draw, *trace, *html, *device;
	const char *task, *settings, *orientation, *data, *annotations, *validate, *from;
	struct strings inputs, outputs, shape_names;
	accel_input_shape *shapes; /* as many as shape_names */
	accel_preprocessing preprocessing;
	int max_samples, top, seed, runs, threads, epochs, batch, augment;
	float threshold, snr, rate;
	int64_t max_cycles;
	struct strings pinned;
	accel_pin *pins; /* as many as pinned */
};

/* argv[0] is the command's name. */
accel_status options_parse(struct options *options, uint64_t allowed, int argc, char **argv,
			   accel_error *error);
accel_status options_require(const struct options *options, uint64_t required, accel_error *error);
/* Warns of each of these options that was given. */
void options_warn_idle(const struct options *options, uint64_t idle, const char *why);
void options_print_help(uint64_t allowed);
/* Changes only what the command line names. */
void options_apply_preprocessing(const struct options *options, accel_preprocessing *preprocessing);
/* The options that give these settings, each after a space. The caller frees it. */
char *options_describe(const accel_preprocessing *preprocessing, const accel_recipe *recipe);
void options_release(struct options *options);

#endif
