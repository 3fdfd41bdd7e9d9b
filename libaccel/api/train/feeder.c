// SPDX-License-Identifier: MIT
#include "libaccel/api/train/feeder.h"

#include <math.h>

#include "compiler/graph/infer.h"
#include "libaccel/exec/task.h"
#include "libaccel/vision/augment.h"

/* What most classifiers were trained at. */
#define USUAL_SIDE 224

/* A batch needs images of one size, so those that the model leaves open are filled. */
static struct shape one_sample(const struct shape *usual, enum dtype dtype)
{
	struct shape shape = *usual;
	struct image_layout layout;

	if (shape.rank == 4 && shape.dims[1] == UNKNOWN && shape.dims[3] == UNKNOWN)
		shape.dims[1] = 3;
	if (!image_layout_find(dtype, &shape, &layout))
		return shape;
	if (shape.rank == 4)
		shape.dims[0] = 1;
	for (int axis = 0; axis < shape.rank; axis++)
		if (shape.dims[axis] == UNKNOWN)
			shape.dims[axis] = USUAL_SIDE;
	return shape;
}

static int open_model(struct feeder *feeder, struct error *error)
{
	const accel_model *theirs = feeder->job->model;
	const struct port *port = theirs->file.graph->inputs.items;
	struct shape shape = one_sample(theirs->file.usual_shapes, port->tensor->dtype);
	struct graph *graph = graph_create();
	struct tensor *input = graph ? graph_add_tensor(graph, port->name) : NULL;
	int status;

	if (input) {
		input->dtype = port->tensor->dtype;
		input->shape = port->tensor->shape;
		if (shape.rank == 4 && input->shape.rank == 4)
			input->shape.dims[0] = shape.dims[0];
		graph_add_input(graph, port->name, input);
		graph_add_output(graph, port->name, input);
	}
	status = job_open_graph(feeder->job, graph, &feeder->model, error);
	graph_destroy(graph);
	TRY(status);
	*feeder->model->file.usual_shapes = shape;
	feeder->model->file.preprocessing = theirs->file.preprocessing;
	feeder->model->details = theirs->details;
	return 0;
}

int feeder_open(struct feeder *feeder, const struct training_job *job, struct error *error)
{
	const struct value *first;

	feeder->job = job;
	TRY(open_model(feeder, error));
	TRY(samples_open(&feeder->training, feeder->model, &job->training.samples, error));
	if (job->validation.samples.count)
		TRY(samples_open(&feeder->validation, feeder->model, &job->validation.samples,
				 error));
	TRY(samples_fetch(&feeder->training, 0, error));
	first = feeder->training.inputs;
	feeder->shape = first->shape;
	feeder->gets_images = *feeder->training.session->input_states == INPUT_IMAGE;
	if (!image_layout_find(first->dtype, &first->shape, &feeder->layout) &&
	    job->options.augment)
		return invalid_argument(error, "only images can be augmented, and the input is %s",
					shape_format(&first->shape).text);
	if (feeder->gets_images && !shape_is_known(job->model->file.usual_shapes))
		return job_say(job, "note", error,
			       "the model leaves the size open, so its input will be %s; --shape "
			       "sets another",
			       shape_format(&first->shape).text);
	return 0;
}

void feeder_close(struct feeder *feeder)
{
	samples_close(&feeder->training);
	samples_close(&feeder->validation);
	accel_model_close(feeder->model);
	blob_unref(feeder->augmented);
}

struct preprocessing *feeder_preprocessing(const struct feeder *feeder)
{
	return &feeder->model->file.preprocessing;
}

static bool is_finite(const struct value *input)
{
	for (int64_t i = shape_elements(&input->shape); i--;)
		if (!isfinite(element_as_double(input->dtype, input->data, i)))
			return false;
	return true;
}

int feeder_fetch(struct feeder *feeder, int sample, struct value *input, struct error *error)
{
	int first = feeder->job->training.samples.count;
	struct sample_source *source = sample < first ? &feeder->training : &feeder->validation;
	const char *kind = sample < first ? "sample" : "validation sample";
	int index = sample < first ? sample : sample - first;
	const char *label = feeder->job->options.labels[job_class_of(feeder->job, sample)];

	TRY(samples_fetch(source, index, error));
	*input = *source->inputs;
	if (!shape_equal(&input->shape, &feeder->shape))
		return invalid_argument(
			error, "%s %d, of the class '%s', has shape %s, but the first has %s", kind,
			index, label, shape_format(&input->shape).text,
			shape_format(&feeder->shape).text);
	if (*source->session->input_states != INPUT_IMAGE && !is_finite(input))
		return invalid_argument(error, "%s %d, of the class '%s', holds NaN or Inf", kind,
					index, label);
	return 0;
}

int feeder_fetch_augmented(struct feeder *feeder, int sample, uint64_t random, struct value *input,
			   struct error *error)
{
	TRY(feeder_fetch(feeder, sample, input, error));
	TRY(blob_reserve(&feeder->augmented, value_bytes(input), 0, error));
	augment_image(input, &feeder->layout, feeder->job->options.augment, random,
		      feeder->augmented->data);
	input->data = feeder->augmented->data;
	return 0;
}
