// SPDX-License-Identifier: MIT
/*
 * The timeline of a run, in the trace event format that Perfetto reads. The host's steps are
 * measured. The device's layers and engines are modelled, from when each partition started.
 */
#include <math.h>

#include "compiler/base/util.h"
#include "compiler/isa/timeline.h"
#include "libaccel/api/json.h"
#include "libaccel/api/session.h"

enum {
	TRACK_CPU = 1,
	TRACK_DEVICE,
	TRACK_LAYERS,
	TRACK_ENGINES
};

static const char *const track_names[] = {
	[TRACK_CPU] = "CPU (measured)",
	[TRACK_DEVICE] = "device (measured)",
	[TRACK_LAYERS] = "layers (modelled)",
	[TRACK_ENGINES + ODPU_ENGINE_LOAD] = "load engine (modelled)",
	[TRACK_ENGINES + ODPU_ENGINE_STORE] = "store engine (modelled)",
	[TRACK_ENGINES + ODPU_ENGINE_MATRIX] = "matrix engine (modelled)",
	[TRACK_ENGINES + ODPU_ENGINE_VECTOR] = "vector engine (modelled)",
};

struct tracer {
	struct json json;
	cJSON *events;
	int64_t origin;
	int process;
};

static cJSON *add_event(struct tracer *tracer, const char *phase, const char *name, int track)
{
	cJSON *event = json_add(&tracer->json, tracer->events, NULL, cJSON_CreateObject());

	json_add_text(&tracer->json, event, "ph", phase);
	json_add_text(&tracer->json, event, "name", name);
	json_add_count(&tracer->json, event, "pid", tracer->process);
	json_add_count(&tracer->json, event, "tid", track);
	return event;
}

static void add_name(struct tracer *tracer, const char *kind, int track, const char *name)
{
	struct json *json = &tracer->json;
	cJSON *event = add_event(tracer, "M", kind, track);

	json_add_text(json, json_add(json, event, "args", cJSON_CreateObject()), "name", name);
}

/* Times are in microseconds. */
static void add_span(struct tracer *tracer, int track, const char *name, const char *category,
		     double start, double duration)
{
	cJSON *event = add_event(tracer, "X", name, track);
	/* Perfetto rounds both to nanoseconds, and drops a span that then overlaps the last. */
	double first = round(start * 1000), last = round((start + duration) * 1000);

	json_add_text(&tracer->json, event, "cat", category);
	json_add_number(&tracer->json, event, "ts", first / 1000);
	json_add_number(&tracer->json, event, "dur", (last - first) / 1000);
}

static void add_layers(struct tracer *tracer, const struct program *program,
		       const struct exec_step *step, double megahertz, double start)
{
	const struct node *node = step->node;

	for (int i = 0; i < step->node_count; i++, node = node->next) {
		vector_for_each(layer, &program->layers) {
			double duration = (double)layer->cycles / megahertz;

			if (layer->node_id != (uint64_t)node->id || !layer->cycles)
				continue;
			add_span(tracer, TRACK_LAYERS, node->name, op_info(node->op)->name, start,
				 duration);
			start += duration;
		}
	}
}

struct job_trace {
	struct tracer *tracer;
	double start, megahertz;
	double shown[ODPU_ENGINE_COUNT];
};

/* An engine starts an instruction while the last drains; a track has room for one at a time. */
static void add_instruction(void *user, const struct timeline_span *span)
{
	const struct isa_format *format = isa_format(span->insn.opcode);
	struct job_trace *job = user;
	double first = fmax(span->start, job->shown[format->engine]);

	job->shown[format->engine] = span->end;
	add_span(job->tracer, TRACK_ENGINES + (int)format->engine, format->mnemonic, "instruction",
		 job->start + first / job->megahertz, (span->end - first) / job->megahertz);
}

static void add_instructions(struct tracer *tracer, const struct program *program,
			     const struct program_partition *partition,
			     const struct odpu_config *config, double start)
{
	const uint8_t *image = program->image.items;

	for (uint32_t i = 0; i < partition->job_count; i++) {
		const struct program_job *job = &program->jobs.items[partition->first_job + i];
		size_t offset = job->offset, end = offset + job->bytes, length;
		struct job_trace trace = { tracer, start, config->megahertz, { 0 } };
		struct timeline timeline = { config, add_instruction, .user = &trace };
		struct odpu_insn insn;

		for (; (length = isa_decode(image + offset, end - offset, &insn)) &&
		       !isa_check(&insn, config);
		     offset += length)
			timeline_add(&timeline, &insn, 0);
		start += (double)timeline_finish(&timeline) / config->megahertz;
	}
}

static void add_steps(struct tracer *tracer, const struct runner *runner,
		      const struct program *program)
{
	const struct device *device = runner->engine->settings.device;
	bool on_device = device && program;
	size_t partition = 0;
	int last_track = on_device ? (int)ARRAY_SIZE(track_names) - 1 : TRACK_CPU;

	add_name(tracer, "process_name", 0, device ? device->name : CPU_TARGET);
	for (int track = TRACK_CPU; track <= last_track; track++)
		add_name(tracer, "thread_name", track, track_names[track]);
	for (size_t i = 0; i < runner->times.count; i++) {
		const struct exec_step *step = &runner->current->plan->steps.items[i];
		const struct step_time *time = &runner->times.items[i];
		double start = (double)(time->start - tracer->origin) / 1000;
		double duration = (double)(time->end - time->start) / 1000;

		if (on_device && step->kind == STEP_DEVICE) {
			add_span(tracer, TRACK_DEVICE, "partition", "device", start, duration);
			add_layers(tracer, program, step, device->config->megahertz, start);
			add_instructions(tracer, program, &program->partitions.items[partition++],
					 device->config, start);
		} else if (!step->is_view) {
			add_span(tracer, TRACK_CPU, step->node->name, op_info(step->node->op)->name,
				 start, duration);
		}
	}
}

/* Whole steps have no cycles, so a run of those is shown with the streams that a board would run.
 */
static int add_lane(struct tracer *tracer, const struct runner *runner, struct error *error)
{
	const struct program *program = runner->current->program;
	struct program streams = { 0 };

	if (program && program->whole) {
		TRY(program_generate(runner->current->graph,
				     runner->engine->settings.device->config, &streams, error));
		program = &streams;
	}
	add_steps(tracer, runner, program);
	program_release(&streams);
	return 0;
}

static int trace(const accel_session *session, char **text, struct error *error)
{
	struct tracer tracer = { .origin = INT64_MAX };
	int status = 0;

	*text = NULL;
	TRY(session_check_idle(session, error));
	if (!session->has_results || !session->spread.lanes[0].runner.times.count)
		return invalid_argument(error,
					"the session has not completed a run that it traced");
	for (int i = 0; i < session->spread.lanes_used; i++) {
		const struct runner *runner = &session->spread.lanes[i].runner;

		if (runner->times.count && runner->times.items[0].start < tracer.origin)
			tracer.origin = runner->times.items[0].start;
	}
	tracer.json.root = cJSON_CreateObject();
	tracer.events =
		json_add(&tracer.json, tracer.json.root, "traceEvents", cJSON_CreateArray());
	for (int i = 0; i < session->spread.lanes_used && !status; i++) {
		tracer.process = i + 1;
		status = add_lane(&tracer, &session->spread.lanes[i].runner, error);
	}
	return json_finish(&tracer.json, status, text, error);
}

accel_status accel_session_trace(const accel_session *session, char **json, accel_error *error)
{
	struct error cause;

	return api_result(json ? trace(session, json, &cause) : missing_argument(&cause), &cause,
			  error);
}
