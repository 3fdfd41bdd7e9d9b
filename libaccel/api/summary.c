// SPDX-License-Identifier: MIT
#include "libaccel/api/summary.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "compiler/codegen/codegen.h"
#include "compiler/graph/integer.h"
#include "libaccel/api/names.h"

#define MOST_NAMED_SAMPLES 5
#define LEAST_DEVICE_SHARE 0.5

struct summary {
	struct compilation *job;
	struct json json;
	cJSON *warnings;
};

__attribute__((format(printf, 3, 4))) static void warn(struct summary *summary, int64_t sample,
						       const char *format, ...)
{
	cJSON *entry = json_add(&summary->json, summary->warnings, NULL, cJSON_CreateObject());
	struct error text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text.message, sizeof(text.message), format, arguments);
	va_end(arguments);
	json_add_text(&summary->json, entry, "message", text.message);
	json_add_count(&summary->json, entry, "sample", sample);
}

static void warn_of_idle_options(struct summary *summary)
{
	const struct compilation *job = summary->job;
	const char *why = NULL;

	if (!job->config)
		why = "the target 'cpu' stays in float";
	else if (!model_float_graph(job->model))
		why = "the model is compiled already; start from the one that it came from";
	else if (!job->options.calibration ||
		 (!job->report.used_samples && graph_uses_device(job->file.graph)))
		why = "the model came quantised, and keeps its own scales";
	if (why && job->options.calibration)
		warn(summary, UNKNOWN, "the samples (--calibrate) have no effect: %s", why);
	if (why && job->options.snr > 0)
		warn(summary, UNKNOWN, "the aim (--snr) has no effect: %s", why);
}

static void warn_of_samples(struct summary *summary, enum sample_verdict verdict, const char *fault)
{
	const struct compilation *job = summary->job;
	int count = 0;

	for (int i = 0; i < samples_count(&job->source); i++)
		if (job->report.verdicts[i] == verdict && count++ < MOST_NAMED_SAMPLES)
			warn(summary, (int64_t)i * job->source.group, "the sample %s", fault);
	if (count > MOST_NAMED_SAMPLES)
		warn(summary, UNKNOWN, "each of %d more samples %s", count - MOST_NAMED_SAMPLES,
		     fault);
}

static void warn_of_calibration(struct summary *summary)
{
	const struct quant_report *report = &summary->job->report;
	const struct measurement *worst = &report->furthest_short;

	warn_of_samples(summary, SAMPLE_NOT_FINITE,
			"holds NaN or Inf, and so is of no use for calibration");
	warn_of_samples(summary, SAMPLE_BLANK, "is blank, and so shows no typical ranges");
	if (!report->used_samples)
		return;
	if (report->distinct_samples < ENOUGH_SAMPLES)
		warn(summary, UNKNOWN,
		     "too few samples: %d sound and different, so other inputs may leave the "
		     "calibrated ranges; give about 32",
		     report->distinct_samples);
	if (worst->snr < worst->aim && summary->job->options.max_cycles)
		warn(summary, UNKNOWN,
		     "within these cycles, '%.200s' has an SNR of only %.1f dB, where the default "
		     "aim "
		     "is %.1f",
		     worst->tensor, floor(10 * worst->snr) / 10, worst->aim);
	else if (worst->snr < worst->aim)
		warn(summary, UNKNOWN,
		     "the aim of %.1f dB is missed: '%.200s' has an SNR of %.1f dB, even with 16 "
		     "bits; 'accel compare' shows where the error arises, and --target cpu has "
		     "none",
		     worst->aim, worst->tensor, floor(10 * worst->snr) / 10);
}

static const struct node *heaviest_on_cpu(const struct graph *graph)
{
	const struct node *heaviest = NULL;

	for_each_node(node, graph)
		if (!node->on_device && node->cpu_reason &&
		    (!heaviest || node_macs(node) > node_macs(heaviest)))
			heaviest = node;
	return heaviest;
}

static void warn_of_missing_scales(struct summary *summary, const struct graph *graph)
{
	int count = 0;

	for_each_node(node, graph)
		count += !node->on_device && node->cpu_reason &&
			 strcmp(node->cpu_reason, no_scale_reason) == 0;
	if (count)
		warn(summary, UNKNOWN,
		     "the model gives no scales for %d of its nodes, which run on the CPU; compile "
		     "with --calibrate to find them",
		     count);
}

static void warn_of_placement(struct summary *summary)
{
	const struct compilation *job = summary->job;
	const struct graph *graph = job->example.graph ? job->example.graph : job->file.graph;
	const struct node *node = heaviest_on_cpu(graph);
	struct macs macs = example_macs(&job->example);

	if (node && !graph_uses_device(graph))
		warn(summary, UNKNOWN,
		     "nothing runs on the device; '%.200s' (%s) is on the CPU because %s",
		     node->name, op_info(node->op)->name, node->cpu_reason);
	else if (node && macs.on_device < LEAST_DEVICE_SHARE * macs.all)
		warn(summary, UNKNOWN,
		     "only %.0f%% of the MACs run on the device; '%.200s' (%s) is on the CPU "
		     "because %s",
		     floor(100 * macs.on_device / macs.all), node->name, op_info(node->op)->name,
		     node->cpu_reason);
	else
		warn_of_missing_scales(summary, graph);
}

static void add_outputs(struct summary *summary)
{
	const struct compilation *job = summary->job;
	const struct graph *graph = job->file.graph;
	struct json *json = &summary->json;
	cJSON *list = json_add(json, json->root, "outputs", cJSON_CreateArray());

	for (size_t i = 0; job->report.outputs && i < graph->outputs.count; i++) {
		cJSON *entry = json_add(json, list, NULL, cJSON_CreateObject());

		json_add_text(json, entry, "name", graph->outputs.items[i].name);
		json_add_number(json, entry, "snr_db", job->report.outputs[i].snr);
		if (job->report.outputs[i].tensor)
			json_add_layer_name(json, entry, "measured_at", graph,
					    job->report.outputs[i].tensor);
		else
			json_add_text(json, entry, "measured_at", NULL);
	}
}

static void add_weakest(struct summary *summary)
{
	const struct measurement *worst = &summary->job->report.furthest_short;
	struct json *json = &summary->json;
	cJSON *entry = json_add(json, json->root, "weakest",
				worst->tensor ? cJSON_CreateObject() : cJSON_CreateNull());

	if (!worst->tensor)
		return;
	json_add_layer_name(json, entry, "name", summary->job->file.graph, worst->tensor);
	json_add_number(json, entry, "snr_db", worst->snr);
	json_add_number(json, entry, "aim_db", worst->aim);
}

static void add_sweep(struct summary *summary)
{
	const struct quant_report *report = &summary->job->report;
	struct json *json = &summary->json;
	cJSON *list = json_add(json, json->root, "sweep", cJSON_CreateArray());

	for (int i = 0; i < report->sweep_count; i++) {
		cJSON *point = json_add(json, list, NULL, cJSON_CreateObject());

		json_add_count(json, point, "cycles", report->sweep[i].cycles);
		json_add_number(json, point, "snr_db", report->sweep[i].snr);
	}
}

static bool is_wide(const struct tensor *tensor)
{
	return tensor && tensor->dtype == DTYPE_INT16;
}

static int add_widths(struct summary *summary, struct error *error)
{
	struct compilation *job = summary->job;
	struct json *json = &summary->json;
	int64_t fastest = (int64_t)job->example.program.cycles;
	int layers = 0, wide = 0;

	for_each_node(node, job->file.graph) {
		if (op_info(node->op)->device != DEVICE_INTEGER)
			continue;
		layers++;
		wide += is_wide(node->inputs[Q_INPUT]) || is_wide(node->inputs[Q_OPERAND]) ||
			is_wide(node->outputs[0]);
	}
	json_add_count(json, json->root, "device_layers", layers);
	json_add_count(json, json->root, "wide_layers", wide);
	json_add_count(json, json->root, "float_nodes", job->report.float_nodes);
	if (job->report.fastest)
		TRY(count_cycles(job, job->report.fastest, &fastest, error));
	json_add_count(json, json->root, "fastest_cycles",
		       job->report.outputs && job->example.graph ? fastest : UNKNOWN);
	return 0;
}

int summarise(struct compilation *job, char **text, struct error *error)
{
	struct summary summary = { .job = job, .json.root = cJSON_CreateObject() };
	struct json *json = &summary.json;

	inspect_placement(json, &job->file, job->config, &job->example);
	json_add_number(json, json->root, "aim_db", job->report.outputs ? job->report.aim : NAN);
	add_outputs(&summary);
	add_weakest(&summary);
	add_sweep(&summary);
	summary.warnings = json_add(json, json->root, "warnings", cJSON_CreateArray());
	warn_of_idle_options(&summary);
	if (job->report.verdicts)
		warn_of_calibration(&summary);
	if (job->config)
		warn_of_placement(&summary);
	return json_finish(json, add_widths(&summary, error), text, error);
}
