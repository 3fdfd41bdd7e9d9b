// SPDX-License-Identifier: MIT
#include "tools/accel/answer.h"

#include <math.h>
#include <stdlib.h>

#include "tools/accel/array.h"
#include "tools/accel/terminal.h"

#define DEFAULT_TOP 5
#define DEFAULT_THRESHOLD 0.5f
#define MOST_VALUES_SHOWN 8

struct name {
	char text[256];
};

static struct name class_name(const struct strings *labels, int index)
{
	struct name name;

	if (index >= 0 && index < labels->count && *labels->items[index])
		snprintf(name.text, sizeof(name.text), "%s", labels->items[index]);
	else
		snprintf(name.text, sizeof(name.text), "class %d", index);
	return name;
}

static bool is_vector(const accel_tensor *tensor)
{
	size_t count = tensor_count(tensor);

	for (int i = 0; i < tensor->shape.rank; i++)
		if ((size_t)tensor->shape.dims[i] == count)
			return count > 1;
	return false;
}

/* Scores that look like probabilities, or quantised ones, are only scaled to a sum of 1. */
static void to_probabilities(float *scores, size_t count, accel_dtype dtype)
{
	double least = INFINITY, most = -INFINITY, sum = 0;

	for (size_t i = 0; i < count; i++) {
		least = fmin(least, scores[i]);
		most = fmax(most, scores[i]);
		sum += scores[i];
	}
	if (dtype != ACCEL_UINT8 && least >= 0 && most <= 1)
		return;
	if (dtype != ACCEL_UINT8) {
		sum = 0;
		for (size_t i = 0; i < count; i++)
			sum += scores[i] = (float)exp(scores[i] - most);
	}
	for (size_t i = 0; i < count && sum > 0; i++)
		scores[i] = (float)(scores[i] / sum);
}

static accel_status print_classes(const struct answer *answer, const accel_tensor *output,
				  accel_error *error)
{
	const struct strings *labels = &answer->network->labels;
	size_t count = tensor_count(output);
	size_t top = answer->options->top ? answer->options->top : DEFAULT_TOP;
	float *scores;

	/* One too many is a header or a background class, which would shift every name. */
	if (labels->count && (size_t)labels->count != count)
		return fail(error, "there are %d labels, but the model has %zu classes",
			    labels->count, count);
	scores = (float *)tensor_to_float32(output).data;
	to_probabilities(scores, count, output->dtype);
	for (size_t rank = 0; rank < MIN(top, count); rank++) {
		size_t best = 0;

		for (size_t i = 1; i < count; i++)
			if (scores[i] > scores[best])
				best = i;
		print_line("  %5.1f%%  %s", 100 * scores[best], class_name(labels, (int)best).text);
		scores[best] = -1;
	}
	free(scores);
	return ACCEL_OK;
}

/* Paddle's detectors give rows of class, score and corners, then the rows for each image. */
bool answer_boxes(const struct answer *answer, struct box **boxes, int *count)
{
	const accel_tensor *rows = &answer->outputs[0];
	float threshold = answer->options->given & OPTION(THRESHOLD) ? answer->options->threshold
								     : DEFAULT_THRESHOLD;
	const float *row;
	int64_t total;

	if (answer->output_count < 2 || rows->dtype != ACCEL_FLOAT32 || rows->shape.rank != 2 ||
	    rows->shape.dims[1] != 6 || answer->outputs[1].dtype != ACCEL_INT32 ||
	    answer->outputs[1].bytes != sizeof(int32_t))
		return false;
	total = rows->shape.dims[0];
	row = rows->data;
	*boxes = allocate(total, sizeof(**boxes));
	for (*count = 0; total--; row += 6)
		if (row[0] >= 0 && row[0] < 0x1p30f && row[1] >= threshold)
			(*boxes)[(*count)++] =
				(struct box){ row[2], row[3], row[4], row[5], row[1], (int)row[0] };
	return true;
}

static bool print_boxes(const struct answer *answer)
{
	struct box *boxes;
	int count;

	if (!answer_boxes(answer, &boxes, &count))
		return false;
	for (const struct box *box = boxes; box < boxes + count; box++)
		print_line("  %5.1f%%  %-20s  (%.0f, %.0f) to (%.0f, %.0f)", 100 * box->score,
			   class_name(&answer->network->labels, box->label).text, box->left,
			   box->top, box->right, box->bottom);
	if (!count)
		print_line("  no boxes");
	free(boxes);
	return true;
}

static void print_tensor(const char *name, const accel_tensor *tensor)
{
	double least = INFINITY, most = -INFINITY, sum = 0;
	char text[MOST_VALUES_SHOWN * 16 + 1] = "", *end = text;
	size_t count = tensor_count(tensor);

	for (size_t i = 0; i < count; i++) {
		double value = tensor_element(tensor, i);

		least = fmin(least, value);
		most = fmax(most, value);
		sum += value;
		if (count <= MOST_VALUES_SHOWN)
			end += sprintf(end, "%s %g", i ? "" : ",", value);
	}
	if (count > MOST_VALUES_SHOWN)
		sprintf(text, ", from %g to %g, mean %g", least, most, sum / (double)count);
	print_line("  %s: %s %s%s", name, accel_dtype_name(tensor->dtype),
		   shape_text(&tensor->shape).text, text);
}

accel_status answer_print(const struct answer *answer, accel_error *error)
{
	bool wants_classes =
		answer->image->pixels || answer->network->labels.count || answer->options->top;

	if (print_boxes(answer))
		return ACCEL_OK;
	if (wants_classes && answer->output_count == 1 && is_vector(&answer->outputs[0]))
		return print_classes(answer, &answer->outputs[0], error);
	for (int i = 0; i < answer->output_count; i++)
		print_tensor(accel_model_output(answer->network->model, i)->name,
			     &answer->outputs[i]);
	return ACCEL_OK;
}
