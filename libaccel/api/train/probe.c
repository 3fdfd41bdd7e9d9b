// SPDX-License-Identifier: MIT
/*
 * An ONNX file does not say how its pixels were normalised, and a wrong guess costs much of what
 * the network knows. The right one is that under which samples of one class look most alike.
 */
#include "libaccel/api/train/probe.h"

#include <math.h>
#include <string.h>

#include "compiler/graph/build.h"
#include "compiler/graph/infer.h"
#include "libaccel/api/names.h"
#include "libaccel/api/train/surgery.h"

#define MAX_PROBES 40
#define FEW_PROBES 30
#define MAX_PROBED_CLASSES 8
#define MAGNITUDE_PROBES 8
/* So few samples are noisy, so the others must beat the commonest by this factor. */
#define CLEAR_LEAD 1.15

/* The commonest first. */
static const struct normalisation {
	float mean[3], std[3];
	bool colour, bgr;
} normalisations[] = {
	{ { 123.675F, 116.28F, 103.53F }, { 58.395F, 57.12F, 57.375F }, .colour = true },
	{ .std = { 255, 255, 255 } },
	{ .mean = { 127.5F, 127.5F, 127.5F }, .std = { 127.5F, 127.5F, 127.5F } },
	{ .std = { 1, 1, 1 } },
	{ { 103.939F, 116.779F, 123.68F }, { 1, 1, 1 }, .colour = true, .bgr = true },
};

struct probe {
	struct feeder *feeder;
	accel_session *session;
	int samples[MAX_PROBES], count;
	int64_t channels, inner; /* of the layer's input; `inner` elements follow each channel */
	double *vectors;	 /* [count][channels]: means over the positions */
	double magnitude;
};

/* The classes take turns, and each gives samples from all over its own. */
static void pick_samples(struct probe *probe, const struct training_job *job, int most)
{
	int classes = (int)min64(job->options.label_count, MAX_PROBED_CLASSES);

	for (int turn = 0; turn < classes; turn++) {
		int class = (int)((int64_t)turn * job->options.label_count / classes);
		int64_t size = 0, seen = 0, taken = 0, wanted;

		for (int i = 0; i < job->training.samples.count; i++)
			size += job_class_of(job, i) == class;
		wanted = min64(most / classes, size);
		for (int i = 0; taken < wanted; i++)
			if (job_class_of(job, i) == class && seen++ == taken * size / wanted)
				probe->samples[probe->count + taken++] = i;
		probe->count += (int)taken;
	}
}

static int open_session(struct probe *probe, const struct classifier *classifier,
			struct error *error)
{
	struct graph *graph = graph_clone(classifier->graph);
	struct builder b = { graph, NULL, "probe" };
	int status;

	if (graph) {
		drop_outputs(graph);
		make_output(graph, build_cast(&b, find_named_tensor(graph, classifier->layer.input),
					      DTYPE_FLOAT32));
		graph_sweep(graph);
	}
	status = job_start_graph(probe->feeder->job, graph, &probe->session, error);
	graph_destroy(graph);
	return status;
}

static int measure(struct probe *probe, const char *stage, struct error *error)
{
	memset(probe->vectors, 0, probe->count * probe->channels * sizeof(double));
	probe->magnitude = 0;
	for (int i = 0; i < probe->count; i++) {
		const struct value *output = probe->session->outputs;
		struct value input;
		int64_t count;
		double share;

		TRY(job_progress(probe->feeder->job, stage, i, probe->count, error));
		TRY(feeder_fetch(probe->feeder, probe->samples[i], &input, error));
		session_give_input(probe->session, 0, &input, INPUT_GIVEN);
		TRY(session_run(probe->session, ACCEL_NO_TIMEOUT, error));
		count = shape_elements(&output->shape);
		share = (double)probe->channels / (double)count;
		for (int64_t k = 0; k < count; k++) {
			double value = ((const float *)output->data)[k] * share;

			probe->vectors[i * probe->channels + k / probe->inner % probe->channels] +=
				value;
			probe->magnitude += fabs(value) / probe->count;
		}
	}
	return 0;
}

static void centre(struct probe *probe)
{
	for (int64_t k = 0; k < probe->channels; k++) {
		double mean = 0;

		for (int i = 0; i < probe->count; i++)
			mean += probe->vectors[i * probe->channels + k] / probe->count;
		for (int i = 0; i < probe->count; i++)
			probe->vectors[i * probe->channels + k] -= mean;
	}
}

static double dot(const struct probe *probe, int a, int b)
{
	double sum = 0;

	for (int64_t k = 0; k < probe->channels; k++)
		sum += probe->vectors[a * probe->channels + k] *
		       probe->vectors[b * probe->channels + k];
	return sum;
}

/* The correlation, over all pairs, of their cosine with their being of one class; else 0. */
static double separation(struct probe *probe)
{
	const struct training_job *job = probe->feeder->job;
	double pairs = 0, alike = 0, sum = 0, squares = 0, sum_alike = 0, result;

	centre(probe);
	for (int a = 0; a < probe->count; a++) {
		for (int b = 0; b < a; b++) {
			double cosine =
				dot(probe, a, b) / sqrt(dot(probe, a, a) * dot(probe, b, b));
			bool same = job_class_of(job, probe->samples[a]) ==
				    job_class_of(job, probe->samples[b]);

			pairs++;
			alike += same;
			sum += cosine;
			squares += cosine * cosine;
			sum_alike += same * cosine;
		}
	}
	result = (pairs * sum_alike - alike * sum) /
		 sqrt((pairs * squares - sum * sum) * alike * (pairs - alike));
	return isfinite(result) && result > 0 ? result : 0;
}

static int say_choice(const struct probe *probe, const struct preprocessing *chosen,
		      struct error *error)
{
	const float *mean = chosen->mean, *std = chosen->std;
	bool few = probe->count < FEW_PROBES;

	return job_say(probe->feeder->job, few ? "warning" : "note", error,
		       "no mean or std is given; of the usual ones, this suits the model best: "
		       "--mean %g,%g,%g --std %g,%g,%g%s%s",
		       mean[0], mean[1], mean[2], std[0], std[1], std[2],
		       chosen->bgr ? " --bgr" : "",
		       few ? "; so few images may mislead, so give the model's own" : "");
}

static int choose_normalisation(struct probe *probe, struct error *error)
{
	struct preprocessing *tried = feeder_preprocessing(probe->feeder), best = *tried;
	double best_score = -1, best_magnitude = 0;
	bool bgr = tried->bgr;

	for (size_t i = 0; i < ARRAY_SIZE(normalisations); i++) {
		const struct normalisation *normalisation = &normalisations[i];
		double score;

		if (normalisation->colour && probe->feeder->layout.channels == 1)
			continue;
		memcpy(tried->mean, normalisation->mean, sizeof(tried->mean));
		memcpy(tried->std, normalisation->std, sizeof(tried->std));
		tried->bgr = bgr || normalisation->bgr;
		TRY(measure(probe, "trying a normalisation", error));
		score = separation(probe) * (best_score < 0 ? CLEAR_LEAD : 1);
		if (score > best_score) {
			best = *tried;
			best_score = score;
			best_magnitude = probe->magnitude;
		}
	}
	*tried = best;
	probe->magnitude = best_magnitude;
	return say_choice(probe, &best, error);
}

static int run(struct probe *probe, const struct classifier *classifier, struct training_job *job,
	       struct error *error)
{
	const struct last_layer *layer = &classifier->layer;
	bool guessing = probe->feeder->gets_images && !job->model->normalised &&
			dtype_is_float(probe->feeder->training.inputs->dtype);

	pick_samples(probe, job, guessing ? MAX_PROBES : MAGNITUDE_PROBES);
	probe->channels = layer->input_shape.dims[layer->channel_axis];
	probe->inner = shape_product(&layer->input_shape, layer->channel_axis + 1,
				     layer->input_shape.rank);
	probe->vectors = arena_alloc(&job->arena, probe->count * probe->channels, sizeof(double));
	if (!probe->vectors)
		return fail_no_memory(error);
	TRY(open_session(probe, classifier, error));
	TRY(guessing ? choose_normalisation(probe, error) : measure(probe, "measuring", error));
	if (!isfinite(probe->magnitude))
		return invalid_argument(error,
					"the model gives NaN or Inf at '%s' before any training; "
					"check its weights, and the mean and std",
					layer->input);
	return 0;
}

int probe_classifier(const struct classifier *classifier, struct feeder *feeder,
		     struct training_job *job, double *magnitude, struct error *error)
{
	struct probe probe = { .feeder = feeder };
	int status = run(&probe, classifier, job, error);

	accel_session_destroy(probe.session);
	*magnitude = probe.magnitude;
	return status;
}
