// SPDX-License-Identifier: MIT
/* The operators that find the largest or smallest elements along an axis, or sample among them. */
#include <math.h>

#include "compiler/base/random.h"
#include "compiler/graph/geometry.h"
#include "libaccel/cpu/convert.h"
#include "libaccel/cpu/ranking.h"
#include "libaccel/cpu/task.h"
#include "libaccel/cpu/walk.h"
#include "libaccel/kernels/f32/f32.h"

struct search {
	enum dtype dtype;
	const void *input;
	struct axis_split split;
	bool smallest, last;
	int64_t *found; /* for each line */
	const struct f32_kernels *kernels;
};

static int64_t search_line(const struct search *search, int64_t start)
{
	uint64_t flip = search->smallest ? UINT64_MAX : 0, best = 0;
	int64_t found = 0;

	for (int64_t i = 0; i < search->split.size; i++) {
		uint64_t key =
			element_key(search->dtype, search->input, start + i * search->split.inner) ^
			flip;

		if (key > best || (search->last && key == best)) {
			best = key;
			found = i;
		}
	}
	return found;
}

/* Lines that lie side by side, as the classes of a segmentation do, fill the SIMD lanes. */
static void search_adjacent_floats(const struct search *search, int64_t line, int64_t width)
{
	const float *values = (const float *)search->input + line_start(&search->split, line);
	float sign = search->smallest ? -1 : 1, best[CHUNK_ELEMENTS];
	int32_t found[CHUNK_ELEMENTS], largest = !search->smallest;

	for (int64_t x = 0; x < width; x++) {
		best[x] = -INFINITY;
		found[x] = 0;
	}
	for (int32_t i = 0; i < search->split.size; i++) {
		const float *row = values + i * search->split.inner;

#pragma omp simd
		for (int64_t x = 0; x < width; x++) {
			float value = row[x] * sign;
			int32_t first_nan = (isnan(value) != 0) & !isnan(best[x]) & largest;
			int32_t better = -((value > best[x]) | first_nan);

			found[x] = (i & better) | (found[x] & ~better);
			best[x] = better ? value : best[x];
		}
	}
	convert(search->found + line, DTYPE_INT64, found, DTYPE_INT32, width);
}

static void search_float_rows(const struct search *search, int64_t line, int64_t rows)
{
	int64_t size = search->split.size;
	const float *values = (const float *)search->input + line * size;
	float sums[CHUNK_ELEMENTS], maxima[CHUNK_ELEMENTS];

	search->kernels->totals(values, rows, size, sums, maxima);
	for (int64_t row = 0; row < rows; row++, values += size) {
		int64_t found = isnan(sums[row]) ? search_line(search, (line + row) * size) : 0;

		while (found < size - 1 && values[found] < maxima[row])
			found++;
		search->found[line + row] = found;
	}
}

static void search_lines(void *context, size_t first, size_t count)
{
	const struct search *search = context;
	int64_t end = (int64_t)(first + count), inner = search->split.inner, lines = 1;
	bool plain =
		search->dtype == DTYPE_FLOAT32 && !search->last && search->split.size < INT32_MAX;

	for (int64_t line = (int64_t)first; line < end; line += lines) {
		if (plain && inner > 1) {
			lines = min64(min64(end - line, inner - line % inner), CHUNK_ELEMENTS);
			search_adjacent_floats(search, line, lines);
		} else if (plain && !search->smallest) {
			lines = min64(end - line, CHUNK_ELEMENTS);
			search_float_rows(search, line, lines);
		} else {
			search->found[line] = search_line(search, line_start(&search->split, line));
		}
	}
}

static struct axis_split find_extremes(const struct cpu_task *task, const struct cpu_call *call,
				       int64_t *found)
{
	const struct node *node = task->node;
	struct search search = {
		.kernels = f32_kernels(task->simd),
		.dtype = node->inputs[0]->dtype,
		.input = call->inputs[0],
		.split = split_at_axis(&node->inputs[0]->shape, node_axis(node)),
		.smallest = node->op == OP_ARG_MIN,
		.last = attr_int(node, "select_last_index"),
		.found = found,
	};

	parallel_range(call->pool, search.split.outer * search.split.inner,
		       search.split.size * (int64_t)sizeof(float), search_lines, &search);
	return search.split;
}

static int run_arg_extreme(const struct cpu_task *task, const struct cpu_call *call,
			   struct error *error)
{
	(void)error;
	find_extremes(task, call, call->outputs[0]);
	return 0;
}

const struct cpu_op cpu_arg_extreme = { .run = run_arg_extreme };

static int prepare_hardmax(struct cpu_task *task, struct error *error)
{
	struct axis_split split =
		split_at_axis(&task->node->inputs[0]->shape, node_axis(task->node));

	(void)error;
	task->scratch_bytes = split.outer * split.inner * sizeof(int64_t);
	return 0;
}

static int run_hardmax(const struct cpu_task *task, const struct cpu_call *call,
		       struct error *error)
{
	const struct tensor *output = task->node->outputs[0];
	int64_t *found = call->scratch, one = 1;
	struct axis_split split = find_extremes(task, call, found);

	(void)error;
	memset(call->outputs[0], 0, tensor_bytes(output));
	for (int64_t line = 0; line < split.outer * split.inner; line++)
		convert(element_at(call->outputs[0], output->dtype,
				   line_start(&split, line) + found[line] * split.inner),
			output->dtype, &one, DTYPE_INT64, 1);
	return 0;
}

const struct cpu_op cpu_hardmax = { .prepare = prepare_hardmax, .run = run_hardmax };

struct top_k_job {
	const struct f32_kernels *kernels;
	enum dtype dtype;
	struct axis_split from, to;
	uint64_t flip;
	const void *input;
	void *values;
	int64_t *indices;
	struct ranked *entries; /* k for each line */
};

static void offer_line(const struct top_k_job *job, const void *input, struct ranking *ranking)
{
	int64_t size = job->from.size, step = job->from.inner;
	bool screens = job->dtype == DTYPE_FLOAT32 && !job->flip;
	const float *floats = input;

	for (int64_t i = 0; i < size; i++) {
		/* Most elements lose to the worst one kept, which needs no key to see. */
		if (screens && ranking->count == ranking->capacity) {
			float worst = floats[ranking->entries[0].index * step];

			if (step == 1)
				i += (int64_t)job->kernels->skip_less(floats + i, size - 1 - i,
								      worst);
			while (i < size - 1 && floats[i * step] <= worst)
				i++;
		}
		ranking_offer(ranking, element_key(job->dtype, input, i * step) ^ job->flip, i);
	}
}

static void rank_lines(void *context, size_t first, size_t count)
{
	const struct top_k_job *job = context;
	int64_t inner = job->from.inner, size = (int64_t)dtype_size(job->dtype);

	for (int64_t line = (int64_t)first; line < (int64_t)(first + count); line++) {
		const char *input =
			element_at(job->input, job->dtype, line_start(&job->from, line));
		struct ranking ranking = { job->entries + first * job->to.size, job->to.size, 0 };
		int64_t at = line_start(&job->to, line);

		offer_line(job, input, &ranking);
		ranking_sort(&ranking);
		for (int64_t i = 0; i < ranking.count; i++, at += inner) {
			int64_t index = ranking.entries[i].index;

			memcpy((char *)job->values + at * size, input + index * inner * size, size);
			if (job->indices)
				job->indices[at] = index;
		}
	}
}

static int prepare_top_k(struct cpu_task *task, struct error *error)
{
	(void)error;
	task->scratch_bytes =
		shape_elements(&task->node->outputs[0]->shape) * sizeof(struct ranked);
	return 0;
}

static int run_top_k(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct node *node = task->node;
	struct top_k_job job = {
		.kernels = f32_kernels(task->simd),
		.dtype = node->inputs[0]->dtype,
		.from = split_at_axis(&node->inputs[0]->shape, node_axis(node)),
		.to = split_at_axis(&node->outputs[0]->shape, node_axis(node)),
		.flip = attr_int(node, "largest") ? 0 : UINT64_MAX,
		.input = call->inputs[0],
		.values = call->outputs[0],
		.indices = call_output(task, call, 1),
		.entries = call->scratch,
	};

	(void)error;
	parallel_range(call->pool, job.from.outer * job.from.inner,
		       job.from.size * (int64_t)sizeof(struct ranked), rank_lines, &job);
	return 0;
}

const struct cpu_op cpu_top_k = { .prepare = prepare_top_k, .run = run_top_k };

static int64_t draw(const double *running_totals, int64_t classes, uint64_t *state)
{
	double target = next_uniform(state) * running_totals[classes - 1];
	int64_t low = 0, high = classes - 1;

	while (low < high) {
		int64_t middle = (low + high) / 2;

		if (running_totals[middle] > target)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

static int prepare_multinomial(struct cpu_task *task, struct error *error)
{
	task->scratch_bytes = task->node->inputs[0]->shape.dims[1] * sizeof(double);
	return prepare_float32(task, error);
}

static int run_multinomial(const struct cpu_task *task, const struct cpu_call *call,
			   struct error *error)
{
	const struct tensor *output = task->node->outputs[0];
	int64_t classes = task->node->inputs[0]->shape.dims[1], samples = output->shape.dims[1];
	struct search search = { DTYPE_FLOAT32, call->inputs[0], .split = { 1, classes, 1 } };
	double *totals = call->scratch;

	for (int64_t row = 0; row < output->shape.dims[0]; row++) {
		const float *logits = (const float *)call->inputs[0] + row * classes;
		int64_t likeliest = search_line(&search, row * classes);

		if (!isfinite(logits[likeliest]))
			return node_fail(task->node, error, STATUS_INVALID_ARGUMENT,
					 "row %" PRId64 " is not a distribution", row);
		for (int64_t i = 0; !call->greedy && i < classes; i++)
			totals[i] = (i ? totals[i - 1] : 0) + expf(logits[i] - logits[likeliest]);
		for (int64_t i = 0; i < samples; i++) {
			int64_t choice =
				call->greedy ? likeliest : draw(totals, classes, call->random);

			convert(element_at(call->outputs[0], output->dtype, row * samples + i),
				output->dtype, &choice, DTYPE_INT64, 1);
		}
	}
	return 0;
}

const struct cpu_op cpu_multinomial = { .prepare = prepare_multinomial, .run = run_multinomial };
