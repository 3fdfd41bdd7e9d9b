// SPDX-License-Identifier: MIT
#include "tools/accel/answer.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "tools/accel/array.h"
#include "tools/accel/terminal.h"

#define DEFAULT_TOP 5
#define MOST_BOXES 300
#define MOST_SCORE 1.5f /* a coarsely quantised score may pass 1 */
#define MOST_VALUES_SHOWN 8

struct name class_name(const struct strings *labels, int index)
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

/* One too many is a header or a background class, which would shift every name. */
static accel_status check_labels(const struct strings *labels, size_t classes, accel_error *error)
{
	if (labels->count && (size_t)labels->count != classes)
		return fail(error, "there are %d labels, but the model has %zu classes",
			    labels->count, classes);
	return ACCEL_OK;
}

static accel_status print_classes(const struct answer *answer, const accel_tensor *output,
				  accel_error *error)
{
	const struct strings *labels = &answer->network->recipe.labels;
	size_t count = tensor_count(output);
	size_t top = answer->options->top ? answer->options->top : DEFAULT_TOP;
	accel_tensor wide;
	float *scores;

	TRY(check_labels(labels, count, error));
	wide = tensor_to_float32(output);
	scores = (float *)wide.data;
	to_probabilities(scores, count, output->dtype);
	for (size_t rank = 0; rank < MIN(top, count); rank++) {
		size_t best = tensor_largest(&wide, 0, 1, count);

		print_line("  %5.1f%%  %s", 100 * scores[best], class_name(labels, (int)best).text);
		scores[best] = -1;
	}
	free(scores);
	return ACCEL_OK;
}

static accel_status decode_yolo(struct answer *answer, accel_error *error)
{
	const struct network *network = answer->network;
	const accel_shape *shape = &answer->outputs[0].shape;
	struct image_size size = network_image_size(network);
	accel_detect_options options = { .size = sizeof(options),
					 .layout = (accel_box_layout)network->recipe.task,
					 .input_width = size.width,
					 .input_height = size.height,
					 .min_score = fmaxf(network->recipe.threshold, FLT_MIN) };

	answer->boxes = allocate(MOST_BOXES, sizeof(accel_box));
	TRY(accel_boxes_decode(&answer->outputs[0], &options, answer->boxes, MOST_BOXES,
			       &answer->box_count, error));
	if (answer->box_count && answer->boxes[0].score > MOST_SCORE)
		return fail(error, "a box scores %.3g, so the output %s is not what --boxes says",
			    answer->boxes[0].score, shape_text(shape).text);
	TRY(check_labels(&network->recipe.labels,
			 options.layout == ACCEL_BOXES_YOLOV8 ? shape->dims[shape->rank - 2] - 4
							      : shape->dims[shape->rank - 1] - 5,
			 error));
	if (!answer->image->pixels)
		return ACCEL_OK;
	return accel_session_map_boxes(network->session, answer->boxes, answer->box_count, error);
}

/* Paddle's detectors give rows of class, score and corners, then how many each image has. */
static bool has_box_rows(const struct answer *answer)
{
	const accel_tensor *rows = &answer->outputs[0], *counts = &answer->outputs[1];

	return answer->output_count >= 2 && rows->dtype == ACCEL_FLOAT32 && rows->shape.rank == 2 &&
	       rows->shape.dims[1] == 6 && counts->dtype == ACCEL_INT32 &&
	       tensor_count(counts) == 1;
}

static int best_first(const void *a, const void *b)
{
	float first = ((const accel_box *)a)->score, second = ((const accel_box *)b)->score;

	return (first < second) - (first > second);
}

static void clip_box(accel_box *box, const struct image *image)
{
	box->left = fminf(fmaxf(box->left, 0), (float)image->width);
	box->right = fminf(fmaxf(box->right, 0), (float)image->width);
	box->top = fminf(fmaxf(box->top, 0), (float)image->height);
	box->bottom = fminf(fmaxf(box->bottom, 0), (float)image->height);
}

accel_status answer_find_boxes(struct answer *answer, accel_error *error)
{
	const struct recipe *recipe = &answer->network->recipe;
	const accel_tensor *rows = &answer->outputs[0];

	if (recipe->task <= TASK_YOLOV5)
		return decode_yolo(answer, error);
	if (!has_box_rows(answer))
		return ACCEL_OK;
	answer->boxes = allocate(rows->shape.dims[0], sizeof(accel_box));
	for (int64_t i = 0; i < rows->shape.dims[0]; i++) {
		const float *row = (const float *)rows->data + i * 6;

		if (row[0] >= 0 && row[0] < 0x1p30f && row[1] >= recipe->threshold)
			answer->boxes[answer->box_count++] =
				(accel_box){ row[2], row[3], row[4], row[5], row[1], (int)row[0] };
	}
	qsort(answer->boxes, answer->box_count, sizeof(accel_box), best_first);
	for (int i = 0; i < answer->box_count && answer->image->pixels; i++)
		clip_box(&answer->boxes[i], answer->image);
	return ACCEL_OK;
}

static void print_boxes(const struct answer *answer)
{
	for (const accel_box *box = answer->boxes; box < answer->boxes + answer->box_count; box++)
		print_line("  %5.1f%%  %-20s  (%.0f, %.0f) to (%.0f, %.0f)", 100 * box->score,
			   class_name(&answer->network->recipe.labels, box->label).text, box->left,
			   box->top, box->right, box->bottom);
	if (!answer->box_count)
		print_line("  no boxes");
}

/* CTC's classes are a blank, the characters, and up to two spaces that a list does not show. */
static bool is_text_line(const accel_tensor *output, const struct strings *characters)
{
	const int64_t *dims = output->shape.dims;

	return characters->count && output->shape.rank == 3 && dims[0] == 1 && dims[1] > 1 &&
	       dims[2] > characters->count && dims[2] <= characters->count + 3;
}

static char *decode_text_line(const accel_tensor *output, const struct strings *characters)
{
	size_t classes = output->shape.dims[2], previous = 0, length;
	char *text = NULL;
	FILE *stream = need(open_memstream(&text, &length));

	for (size_t start = 0; start < tensor_count(output); start += classes) {
		size_t best = tensor_largest(output, start, 1, classes);
		bool listed = best && best <= (size_t)characters->count;

		if (best && best != previous)
			fputs(listed && *characters->items[best - 1] ? characters->items[best - 1]
								     : " ",
			      stream);
		previous = best;
	}
	fclose(stream);
	return need(text);
}

static void print_and_free(char *text)
{
	print_line("  %s", text);
	free(text);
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
	const struct recipe *recipe = &answer->network->recipe;
	const accel_tensor *first = &answer->outputs[0];
	bool wants_classes = answer->image->pixels || recipe->labels.count || answer->options->top;
	bool alone = answer->output_count == 1;

	if (answer->boxes)
		print_boxes(answer);
	else if (alone && recipe->task == TASK_FORMULA && first->dtype == ACCEL_INT64)
		print_and_free(formula_from_tokens(first, &recipe->labels));
	else if (alone && is_text_line(first, &recipe->labels))
		print_and_free(decode_text_line(first, &recipe->labels));
	else if (alone && wants_classes && is_vector(first) && first->dtype != ACCEL_INT64)
		return print_classes(answer, first, error);
	else
		for (int i = 0; i < answer->output_count; i++)
			print_tensor(accel_model_output(answer->network->model, i)->name,
				     &answer->outputs[i]);
	return ACCEL_OK;
}
