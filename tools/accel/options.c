// SPDX-License-Identifier: MIT
#include "tools/accel/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "tools/accel/terminal.h"

#define FIRST_LONG_OPTION 256

static const struct option_info {
	const char *name;
	const char *value; /* NULL if it takes none; "a|b" lists the choices */
	const char *help;
} table[OPTION_COUNT] = {
	[OPTION_OUTPUT] = { "output", "FILE", "the model to write" },
	[OPTION_CALIBRATE] = { "calibrate", "PATH",
			       "typical inputs: an image, .npy or .npz file, or a folder" },
	[OPTION_INPUTS] = { "inputs", "PATH", "an image, .npy or .npz file, or a folder" },
	[OPTION_DATA] = { "data", "FOLDER",
			  "the images; for a classifier, a folder for each class" },
	[OPTION_ANNOTATIONS] = { "annotations", "FILE", "a detector's true boxes, as COCO's JSON" },
	[OPTION_VALIDATE] = { "validate", "FOLDER",
			      "other images of those classes, to measure on" },
	[OPTION_FROM] = { "from", "NAME", "train all that follows this tensor or layer" },
	[OPTION_ALL] = { "all", NULL, "train every layer" },
	[OPTION_KEEP_LAST_LAYER] = { "keep-last-layer", NULL,
				     "start from the model's own, and not a new one" },
	[OPTION_EPOCHS] = { "epochs", "N", "passes over the images (default 30, or 10 if slow)" },
	[OPTION_RATE] = { "rate", "R", "Adam's learning rate at its peak, such as 0.001" },
	[OPTION_BATCH] = { "batch", "N", "images for each step (default 32)" },
	[OPTION_AUGMENT] = { "augment", "KIND,...", "change images at random: flip, crop, light" },
	[OPTION_RESUME] = { "resume", NULL, "go on from the checkpoint of an unfinished run" },
	[OPTION_MAX_SAMPLES] = { "max-samples", "N", "use only N of them, evenly spread" },
	[OPTION_SNR] = { "snr", "DB", "use 16 bits to reach this accuracy (default 27 to 32)" },
	[OPTION_MAX_CYCLES] = { "max-cycles", "N",
				"the most exact model within N cycles, such as 2.5e6" },
	[OPTION_SWEEP] = { "sweep", NULL, "print cycles against error; -o may be left out" },
	[OPTION_PIN] = { "pin", "LAYER=BITS", "give a layer 8 or 16 bits, or float" },
	[OPTION_TARGET] = { "target", "odpu-2048|odpu-256|odpu-64|cpu",
			    "the device (default odpu-2048); cpu stays in float" },
	[OPTION_EP_CONTEXT] = { "ep-context", NULL,
				"write an ONNX file for the ONNX Runtime provider" },
	[OPTION_INPUT] = { "input", "NAME=FILE", "an input, from a .npy or .npz file or an image" },
	[OPTION_OUT_DIR] = { "out-dir", "DIR", "write output_0.npy, output_1.npy, ... there" },
	[OPTION_LABELS] = { "labels", "FILE", "class names, one to a line or as JSON" },
	[OPTION_TOP] = { "top", "N", "how many classes to print (default 5)" },
	[OPTION_BOXES] = { "boxes", "yolox|yolov8|yolov5|yolov8-pose|ssd|detr|rt-detr",
			   "decode the output as this kind of detector's" },
	[OPTION_TASK] = { "task", "classes|embedding|text-boxes",
			  "what the output is, where that is not plain" },
	[OPTION_SETTINGS] = { "settings", "JSON", "finer settings of resizing and of decoding" },
	[OPTION_ORIENTATION] = { "orientation", "MODEL",
				 "a classifier that finds lines that are upside down" },
	[OPTION_THRESHOLD] = { "threshold", "SCORE",
			       "the least score of a box (default 0.5; for eval, 0.001)" },
	[OPTION_DRAW] = { "draw", "PATH",
			  "draw the answer in a .png or .jpg file, or in a folder" },
	[OPTION_TRACE] = { "trace", "FILE", "write the run's timeline as JSON for Perfetto" },
	[OPTION_SEED] = { "seed", "N", "the seed of sampling, or of training (default 0)" },
	[OPTION_GREEDY] = { "greedy", NULL, "in place of sampling, take the likeliest token" },
	[OPTION_RUNS] = { "runs", "N", "how many runs to time (default: about two seconds)" },
	[OPTION_JSON] = { "json", NULL, "print JSON" },
	[OPTION_LAYERS] = { "layers", NULL, "list every layer" },
	[OPTION_DISASSEMBLE] = { "disassemble", NULL, "print the device's instructions" },
	[OPTION_HTML] = { "html", "FILE", "write the report as one self-contained page" },
	[OPTION_SHAPE] = { "shape", "NAME=DIMS", "an input's usual shape, such as x=1x3x224x224" },
	[OPTION_OUTPUTS] = { "outputs", "NAME,...",
			     "these tensors or layers in place of the outputs" },
	[OPTION_MEAN] = { "mean", "A,B,C", "a pixel, 0 to 255, becomes (pixel - mean) / std" },
	[OPTION_STD] = { "std", "A,B,C", "see --mean; one number serves all channels" },
	[OPTION_BGR] = { "bgr", NULL, "the model takes blue first" },
	[OPTION_RESIZE] = { "resize", "stretch|crop|letterbox",
			    "how an image is fitted (default stretch)" },
	[OPTION_FILL] = { "fill", "A,B,C", "the pixel around a letterbox (default 0)" },
	[OPTION_ANCHOR] = { "anchor", "centre|top-left", "where a letterbox puts the image" },
	[OPTION_CROP_FRACTION] = { "crop-fraction", "F",
				   "the part of each side that a crop keeps (default 1)" },
	[OPTION_MAX_SIDE] = { "max-side", "N", "if the size follows the image, at most this" },
	[OPTION_SIZE_MULTIPLE] = { "size-multiple", "N",
				   "if the size follows the image, a multiple of this" },
	[OPTION_DEVICE] = { "device", "DEVICE",
			    "auto, cpu, sim, reference, rtl, all, or /dev/accelN" },
	[OPTION_THREADS] = { "threads", "N", "CPU threads (default: one for each core)" },
	[OPTION_HELP] = { "help", NULL, "print this help" },
};

static const char letters[OPTION_COUNT] = { [OPTION_OUTPUT] = 'o', [OPTION_HELP] = 'h' };

static accel_status parse_count(const char *text, int least, int *count, accel_error *error)
{
	char *end;
	long long value = strtoll(text, &end, 10);

	if (end == text || *end || value < least || value > INT_MAX)
		return fail(error, "expected a whole number from %d to %d", least, INT_MAX);
	*count = (int)value;
	return ACCEL_OK;
}

static accel_status parse_choice(const char *text, const char *choices, int *index,
				 accel_error *error)
{
	const char *choice = choices;

	for (*index = 0; *choice; ++*index) {
		size_t length = strcspn(choice, "|");

		if (length == strlen(text) && strncmp(choice, text, length) == 0)
			return ACCEL_OK;
		choice += length + (choice[length] == '|');
	}
	return fail(error, "expected one of %s", choices);
}

/* The count of finite numbers in a list with commas, or 0 if it is malformed or too long. */
static int parse_numbers(const char *text, float *numbers, int most)
{
	for (int count = 0; count < most;) {
		char *end;

		numbers[count] = strtof(text, &end);
		if (end == text || !isfinite(numbers[count++]))
			break;
		end += strspn(end, " ");
		if (*end != ',')
			return *end ? 0 : count;
		text = end + 1;
	}
	return 0;
}

static accel_status parse_channels(const char *text, float *values, accel_error *error)
{
	int count = parse_numbers(text, values, 3);

	if (count == 1)
		values[1] = values[2] = values[0];
	else if (count != 3)
		return fail(error, "expected one number or three, such as 123.7,116.3,103.5");
	return ACCEL_OK;
}

static accel_status parse_fill(const char *text, uint8_t *fill, accel_error *error)
{
	float values[3];

	TRY(parse_channels(text, values, error));
	for (int i = 0; i < 3; i++) {
		if (values[i] < 0 || values[i] > 255)
			return fail(error, "a pixel goes from 0 to 255");
		fill[i] = (uint8_t)lrintf(values[i]);
	}
	return ACCEL_OK;
}

static accel_status add_shape(struct options *options, const char *text, accel_error *error)
{
	const char *equals = strrchr(text, '=');
	const char *dims = equals ? equals + 1 : text;
	int count = options->shape_names.count;
	accel_input_shape input = { 0 };
	char *end;

	do {
		errno = 0;
		long long dim = strtoll(dims, &end, 10);

		if (errno || dim < 1 || input.shape.rank == ACCEL_MAX_RANK || !strchr("x,", *end))
			return fail(error, "expected a shape such as input=1x3x224x224");
		input.shape.dims[input.shape.rank++] = dim;
		dims = end + 1;
	} while (*end);
	strings_take(&options->shape_names, strndup(text, equals ? equals - text : 0));
	input.name = equals ? options->shape_names.items[count] : NULL;
	options->shapes = need(reallocarray(options->shapes, count + 1, sizeof(input)));
	options->shapes[count] = input;
	return ACCEL_OK;
}

static accel_status add_pin(struct options *options, const char *text, accel_error *error)
{
	const char *equals = strrchr(text, '=');
	int count = options->pinned.count, choice;

	if (!equals || equals == text || parse_choice(equals + 1, "8|16|float", &choice, error))
		return fail(error, "expected a layer's name and then =8, =16 or =float");
	strings_take(&options->pinned, strndup(text, equals - text));
	options->pins = need(reallocarray(options->pins, count + 1, sizeof(accel_pin)));
	options->pins[count] = (accel_pin){ options->pinned.items[count], 8 << choice };
	return ACCEL_OK;
}

static accel_status parse_cycles(const char *text, int64_t *cycles, accel_error *error)
{
	char *end;
	double value = strtod(text, &end);

	if (*end || !(value >= 1 && value < 0x1p63))
		return fail(error, "expected a number of cycles, such as 2500000 or 2.5e6");
	*cycles = (int64_t)value;
	return ACCEL_OK;
}

static accel_status add_names(struct strings *names, const char *text, accel_error *error)
{
	do {
		size_t length = strcspn(text, ",");

		if (!length)
			return fail(error, "a name is empty");
		strings_take(names, strndup(text, length));
		text += length;
	} while (*text++);
	return ACCEL_OK;
}

/* In the order of the ACCEL_AUGMENT_ flags. */
static accel_status add_augmentations(int *flags, const char *text, accel_error *error)
{
	struct strings names = { 0 };
	accel_status status = add_names(&names, text, error);

	for (int i = 0, bit; !status && i < names.count; i++) {
		status = parse_choice(names.items[i], "flip|crop|light", &bit, error);
		*flags |= 1 << bit;
	}
	strings_release(&names);
	return status;
}

static accel_status set_option(struct options *options, enum option_id id, const char *value,
			       accel_error *error)
{
	accel_preprocessing *preprocessing = &options->preprocessing;
	int choice = 0;

	if (!*value)
		return fail(error, "the value is empty");
	if (id == OPTION_ANCHOR && strcmp(value, "center") == 0)
		value = "centre";
	if (strchr(table[id].value, '|'))
		TRY(parse_choice(value, table[id].value, &choice, error));
	switch (id) {
	case OPTION_OUTPUT:
		options->output = value;
		break;
	case OPTION_CALIBRATE:
	case OPTION_INPUTS:
		if (options->samples)
			return fail(error, "give it once, with a folder for several files");
		options->samples = value;
		break;
	case OPTION_DATA:
		options->data = value;
		break;
	case OPTION_ANNOTATIONS:
		options->annotations = value;
		break;
	case OPTION_VALIDATE:
		options->validate = value;
		break;
	case OPTION_FROM:
		options->from = value;
		break;
	case OPTION_EPOCHS:
		return parse_count(value, 1, &options->epochs, error);
	case OPTION_RATE:
		if (!parse_numbers(value, &options->rate, 1) || options->rate <= 0)
			return fail(error, "expected a positive number, such as 0.001");
		break;
	case OPTION_BATCH:
		return parse_count(value, 1, &options->batch, error);
	case OPTION_AUGMENT:
		return add_augmentations(&options->augment, value, error);
	case OPTION_MAX_SAMPLES:
		return parse_count(value, 1, &options->max_samples, error);
	case OPTION_TARGET:
		options->target = value;
		break;
	case OPTION_INPUT:
		strings_take(&options->inputs, strdup(value));
		break;
	case OPTION_OUT_DIR:
		options->out_dir = value;
		break;
	case OPTION_LABELS:
		options->labels = value;
		break;
	case OPTION_TOP:
		return parse_count(value, 1, &options->top, error);
	case OPTION_SNR:
		if (!parse_numbers(value, &options->snr, 1) || options->snr <= 0)
			return fail(error, "expected a positive number of decibels, such as 30");
		break;
	case OPTION_MAX_CYCLES:
		return parse_cycles(value, &options->max_cycles, error);
	case OPTION_PIN:
		return add_pin(options, value, error);
	case OPTION_THRESHOLD:
		if (!parse_numbers(value, &options->threshold, 1) || options->threshold < 0 ||
		    options->threshold > 1)
			return fail(error, "expected a number from 0 to 1, such as 0.5");
		break;
	case OPTION_DRAW:
		options->draw = value;
		break;
	case OPTION_BOXES:
	case OPTION_TASK:
		if (options->given & (id == OPTION_TASK ? OPTION(BOXES) : OPTION(TASK)))
			return fail(error, "give either --boxes or --task");
		options->task = value;
		break;
	case OPTION_SETTINGS:
		options->settings = value;
		break;
	case OPTION_ORIENTATION:
		options->orientation = value;
		break;
	case OPTION_TRACE:
		options->trace = value;
		break;
	case OPTION_SEED:
		return parse_count(value, 0, &options->seed, error);
	case OPTION_RUNS:
		return parse_count(value, 1, &options->runs, error);
	case OPTION_HTML:
		options->html = value;
		break;
	case OPTION_SHAPE:
		return add_shape(options, value, error);
	case OPTION_OUTPUTS:
		return add_names(&options->outputs, value, error);
	case OPTION_MEAN:
		return parse_channels(value, preprocessing->mean, error);
	case OPTION_STD:
		TRY(parse_channels(value, preprocessing->std, error));
		if (!preprocessing->std[0] || !preprocessing->std[1] || !preprocessing->std[2])
			return fail(error, "pixels are divided by it, so it cannot be 0");
		break;
	case OPTION_RESIZE:
		preprocessing->resize = (accel_resize)choice;
		break;
	case OPTION_FILL:
		return parse_fill(value, preprocessing->fill, error);
	case OPTION_ANCHOR:
		preprocessing->anchor = (accel_anchor)choice;
		break;
	case OPTION_CROP_FRACTION:
		if (!parse_numbers(value, &preprocessing->crop_fraction, 1) ||
		    preprocessing->crop_fraction <= 0 || preprocessing->crop_fraction > 1)
			return fail(error, "expected a number above 0 and up to 1, such as 0.875");
		break;
	case OPTION_MAX_SIDE:
		return parse_count(value, 0, &preprocessing->max_side, error);
	case OPTION_SIZE_MULTIPLE:
		return parse_count(value, 0, &preprocessing->size_multiple, error);
	case OPTION_DEVICE:
		options->device = value;
		break;
	case OPTION_THREADS:
		return parse_count(value, 0, &options->threads, error);
	default:
		break;
	}
	return ACCEL_OK;
}

static int find_option(int code)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		if (code == FIRST_LONG_OPTION + id || (code && code == letters[id]))
			return id;
	return -1;
}

/* getopt accepts any unique prefix. A script that used one would break with the next new option. */
static bool is_abbreviated(const char *word, const char *name)
{
	return strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") != strlen(name);
}

accel_status options_parse(struct options *options, uint64_t allowed, int argc, char **argv,
			   accel_error *error)
{
	struct option known[OPTION_COUNT + 1] = { 0 };
	int code;

	/* All of them, so that another command's option is named as such. */
	for (int id = 0; id < OPTION_COUNT; id++)
		known[id] = (struct option){ table[id].name,
					     table[id].value ? required_argument : no_argument,
					     NULL, FIRST_LONG_OPTION + id };
	opterr = 0;
	while ((code = getopt_long(argc, argv, ":ho:", known, NULL)) != -1) {
		int id = find_option(code == ':' || code == '?' ? optopt : code);
		const char *word = argv[optind - 1 - (optarg == argv[optind - 1])];
		accel_error cause;

		if (id < 0 && optopt)
			return fail(error, "unknown option -%c", optopt);
		if (id < 0 || (code >= FIRST_LONG_OPTION && is_abbreviated(word, table[id].name)))
			return fail(error, "unknown option %s", word);
		if (!(allowed & 1ULL << id))
			return fail(error, "%s has no option --%s", argv[0], table[id].name);
		if (code == ':')
			return fail(error, "--%s needs %s", table[id].name, table[id].value);
		if (code == '?')
			return fail(error, "--%s takes no value", table[id].name);
		if (table[id].value && set_option(options, id, optarg, &cause))
			return fail(error, "--%s %s: %s", table[id].name, optarg, cause.message);
		options->given |= 1ULL << id;
	}
	options->arguments = argv + optind;
	options->argument_count = argc - optind;
	return ACCEL_OK;
}

accel_status options_require(const struct options *options, uint64_t required, accel_error *error)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		if (required & ~options->given & 1ULL << id)
			return fail(error, "--%s %s is missing: %s", table[id].name,
				    table[id].value, table[id].help);
	return ACCEL_OK;
}

void options_warn_idle(const struct options *options, uint64_t idle, const char *why)
{
	for (int id = 0; id < OPTION_COUNT; id++)
		if (options->given & idle & 1ULL << id)
			warning("--%s has no effect %s", table[id].name, why);
}

void options_print_help(uint64_t allowed)
{
	const int column = 24;

	for (int id = 0; id < OPTION_COUNT; id++) {
		const struct option_info *option = &table[id];
		int width;

		if (!(allowed & 1ULL << id))
			continue;
		width = letters[id] ? printf("  -%c, ", letters[id]) : printf("  ");
		width += printf("--%s", option->name);
		if (option->value)
			width += printf(" %s", option->value);
		if (width + 2 > column) {
			putchar('\n');
			width = 0;
		}
		printf("%*s%s\n", column - width, "", option->help);
	}
}

void options_apply_preprocessing(const struct options *options, accel_preprocessing *preprocessing)
{
	const accel_preprocessing *given = &options->preprocessing;

	if (options->given & OPTION(MEAN))
		memcpy(preprocessing->mean, given->mean, sizeof(given->mean));
	if (options->given & OPTION(STD))
		memcpy(preprocessing->std, given->std, sizeof(given->std));
	if (options->given & OPTION(BGR))
		preprocessing->bgr = 1;
	if (options->given & OPTION(RESIZE))
		preprocessing->resize = given->resize;
	if (options->given & OPTION(FILL))
		memcpy(preprocessing->fill, given->fill, sizeof(given->fill));
	if (options->given & OPTION(ANCHOR))
		preprocessing->anchor = given->anchor;
	if (options->given & OPTION(CROP_FRACTION))
		preprocessing->crop_fraction = given->crop_fraction;
	if (options->given & OPTION(MAX_SIDE))
		preprocessing->max_side = given->max_side;
	if (options->given & OPTION(SIZE_MULTIPLE))
		preprocessing->size_multiple = given->size_multiple;
}

static void write_choice(FILE *stream, enum option_id id, int index)
{
	const char *choice = table[id].value;

	for (; index > 0 && strchr(choice, '|'); index--)
		choice = strchr(choice, '|') + 1;
	fprintf(stream, " --%s %.*s", table[id].name, (int)strcspn(choice, "|"), choice);
}

static void write_channels(FILE *stream, enum option_id id, const float *values)
{
	fprintf(stream, " --%s %g", table[id].name, values[0]);
	if (values[1] != values[0] || values[2] != values[0])
		fprintf(stream, ",%g,%g", values[1], values[2]);
}

static void write_recipe(FILE *stream, const accel_recipe *recipe)
{
	const char *task = recipe->task ? recipe->task : "";
	accel_error ignored;
	int index;

	if (!parse_choice(task, table[OPTION_BOXES].value, &index, &ignored))
		fprintf(stream, " --boxes %s --threshold %g", task, recipe->threshold);
	else if (!parse_choice(task, table[OPTION_TASK].value, &index, &ignored))
		fprintf(stream, " --task %s", task);
	if (strcmp(task, "text-boxes") == 0)
		fprintf(stream, " --threshold %g", recipe->threshold);
	if (strcmp(recipe->settings, "{}") != 0)
		fprintf(stream, " --settings '%s'", recipe->settings);
}

char *options_describe(const accel_preprocessing *preprocessing, const accel_recipe *recipe)
{
	const uint8_t *fill = preprocessing->fill;
	const float *std = preprocessing->std;
	char *text = NULL;
	size_t length;
	FILE *stream = need(open_memstream(&text, &length));

	write_channels(stream, OPTION_MEAN, preprocessing->mean);
	write_channels(stream, OPTION_STD, std[0] ? std : (float[]){ 1, 1, 1 });
	if (preprocessing->bgr)
		fputs(" --bgr", stream);
	write_choice(stream, OPTION_RESIZE, preprocessing->resize);
	if (preprocessing->resize == ACCEL_RESIZE_LETTERBOX) {
		write_choice(stream, OPTION_ANCHOR, preprocessing->anchor);
		write_channels(stream, OPTION_FILL, (float[]){ fill[0], fill[1], fill[2] });
	}
	if (preprocessing->resize == ACCEL_RESIZE_CROP && preprocessing->crop_fraction)
		fprintf(stream, " --crop-fraction %g", preprocessing->crop_fraction);
	if (preprocessing->max_side)
		fprintf(stream, " --max-side %d", preprocessing->max_side);
	if (preprocessing->size_multiple)
		fprintf(stream, " --size-multiple %d", preprocessing->size_multiple);
	write_recipe(stream, recipe);
	fclose(stream);
	return need(text);
}

void options_release(struct options *options)
{
	strings_release(&options->inputs);
	strings_release(&options->outputs);
	strings_release(&options->shape_names);
	free(options->shapes);
	strings_release(&options->pinned);
	free(options->pins);
}
