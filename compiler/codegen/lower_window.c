// SPDX-License-Identifier: MIT
/* Convolutions and pools. */
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/codegen/choice.h"
#include "compiler/codegen/fold.h"
#include "compiler/codegen/lower.h"
#include "compiler/codegen/repack.h"
#include "compiler/codegen/window.h"
#include "compiler/graph/geometry.h"
#include "compiler/isa/isa.h"

/* The narrow copy is part of the program. */
#define MAX_NARROWED_BYTES (1 << 20)

/* Takes views of [batch, columns, channels] or [batch, rows, columns, channels]. */
static void set_operands(struct stream_step *step, const struct view operands[OPERAND_COUNT])
{
	for (int operand = 0; operand < OPERAND_COUNT; operand++) {
		struct view view = operands[operand];

		if (view.rank == OUTPUT_DIMS - 1)
			view = view_insert(view, DIM_ROWS, 1);
		step->operands[operand] = step_access(&view);
		if (operand == OPERAND_OUT)
			memcpy(step->extent, view.dims, OUTPUT_DIMS * sizeof(*view.dims));
	}
	step->extent[DIM_DEPTH] = 1;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

/* The outputs at one offset within a stride form a plain convolution with some of the taps. */
static void select_phase(struct stream_step *step, int index, const struct window_axis *axis,
			 int64_t phase)
{
	int64_t divisor = common_divisor(axis->stride, axis->dilation);
	int64_t period = axis->stride / divisor, last = axis->taps - 1;
	enum dim dim = DIM_ROWS + index;

	while (last >= 0 && (phase + axis->pad_begin - last * axis->dilation) % axis->stride)
		last--;
	step->extent[dim] = ceil_div(axis->output - phase, axis->stride);
	step->extent[DIM_TAP_ROWS + index] = last < 0 ? 0 : last / period + 1;
	step->axes[index] = (struct step_axis){
		axis->input, 1, axis->dilation / divisor,
		last < 0 ? 0 : (phase + axis->pad_begin - last * axis->dilation) / axis->stride
	};
	step->weights.at.offset += max64(last, 0) * step->weights.tap_stride[index];
	step->weights.tap_stride[index] *= -min64(period, axis->taps);
	for (int operand = OPERAND_ADDEND; operand <= OPERAND_OUT; operand++) {
		step->operands[operand].at.offset += phase * step->operands[operand].stride[dim];
		step->operands[operand].stride[dim] *= min64(axis->stride, axis->output);
	}
}

static void add_transposed(struct stream_plan *plan, const struct stream_step *step,
			   const struct window_axis axes[2])
{
	const int64_t count = min64(axes[1].stride, axes[1].output);
	struct stream_step phases[MAX_PHASES];

	for (int64_t y = 0; y < min64(axes[0].stride, axes[0].output); y++) {
		for (int64_t x = 0; x < count && !plan->status; x++) {
			struct stream_step *phase = &phases[x % MAX_PHASES];

			*phase = *step;
			select_phase(phase, 0, &axes[0], y);
			select_phase(phase, 1, &axes[1], x);
			step_drop_idle_taps(phase, 0);
			step_drop_idle_taps(phase, 1);
			if (count > MAX_PHASES || count == 1)
				plan_add_window(plan, *phase);
			else if (x == count - 1)
				plan_add_phases(plan, phases, (int)count);
		}
	}
}

/* Sets the step's axes as for a window that is not transposed. */
static void resolve_axes(struct stream_plan *plan, const struct node *node,
			 struct stream_step *step, struct window_axis axes[2])
{
	struct window window;

	axes[0] = axes[1] = (struct window_axis){ 1, 1, 1, 1, 1, 0, 0 };
	if (plan->status || (plan->status = window_resolve(node, &window, plan->error)))
		return;
	memcpy(axes + 2 - window.rank, window.axes, window.rank * sizeof(*axes));
	for (int i = 0; i < 2; i++) {
		step->extent[DIM_TAP_ROWS + i] = axes[i].taps;
		step->axes[i] = (struct step_axis){ axes[i].input, axes[i].stride, axes[i].dilation,
						    -axes[i].pad_begin };
	}
}

static struct step_weights conv_weights(struct lowering *lowering, const struct node *node,
					const struct kernel_extent *kernel)
{
	const struct tensor *tensor = node->inputs[Q_OPERAND];
	struct step_weights weights = repack_layout(kernel, tensor->dtype == DTYPE_INT16);

	weights.at = lower_view(lowering, tensor).at;
	if (node->op == OP_Q_DEPTHWISE) {
		weights.tap_stride[1] = tensor->shape.dims[2] << weights.wide;
		weights.tap_stride[0] = weights.tap_stride[1] * kernel->columns;
	}
	return weights;
}

/* Small groups share the array, as one larger group with zeroes between them. */
static void join_groups(struct stream_plan *plan, struct kernel_extent *kernel,
			struct step_weights *weights)
{
	int64_t count = min64(plan->config->matrix_channels / kernel->outputs,
			      plan->config->matrix_depth / kernel->depth);

	while (count > 1 && kernel->groups % count)
		count--;
	if (count <= 1 || plan->status)
		return;
	*weights = repack_groups(plan, weights, kernel, count);
	kernel->groups /= count;
	kernel->outputs *= count;
	kernel->depth *= count;
}

static void add_group(struct lowering *lowering, const struct node *node, struct stream_step step,
		      const struct view operands[OPERAND_COUNT])
{
	struct window_axis axes[2];

	if (!attr_find(node, "kernel_shape")) {
		plan_add_pointwise(lowering->plan, &step, operands, NULL);
		return;
	}
	set_operands(&step, operands);
	if (step.opcode == ODPU_CONV)
		step.extent[DIM_DEPTH] = view_channels(&operands[OPERAND_IN]);
	resolve_axes(lowering->plan, node, &step, axes);
	if (lowering->plan->status)
		return;
	if (attr_int(node, "transposed"))
		add_transposed(lowering->plan, &step, axes);
	else
		plan_add_window(lowering->plan, step);
}

static void slice_channels(struct view views[OPERAND_COUNT], enum operand first, int64_t start,
			   int64_t count)
{
	for (int operand = (int)first; operand < OPERAND_COUNT; operand++) {
		if (views[operand].at.storage)
			views[operand] = view_slice(views[operand], views[operand].rank - 1, start,
						    count, 1);
	}
}

/* A layer with int16 weights, and one group or a depthwise kernel. */
struct wide_layer {
	struct lowering *lowering;
	const struct node *node;
	const struct kernel_extent *kernel;
	const struct stream_step *step;
	const struct view *operands;
	int64_t channels;
	uint64_t narrow; /* a bit for each part of the channels whose weights all fit int8 */
	int64_t part;
};

static struct stream_step from_channel(const struct wide_layer *layer, int64_t start)
{
	struct stream_step step = *layer->step;

	step_slice(&step, DIM_CHANNELS, start, 0);
	return step;
}

/* Way 1 gives narrow weights to each run of parts that can have them. */
static bool add_wide_layer(struct stream_plan *plan, const void *work, int way)
{
	const struct wide_layer *layer = work;
	const uint64_t narrow = way ? layer->narrow : 0;

	for (int64_t start = 0, end = 0; start < layer->channels; start = end) {
		const bool fits = narrow >> start / layer->part & 1;
		struct stream_step step = from_channel(layer, start);
		struct view operands[OPERAND_COUNT];

		while (end < layer->channels && (narrow >> end / layer->part & 1) == fits)
			end = min64(end + layer->part, layer->channels);
		memcpy(operands, layer->operands, sizeof(operands));
		slice_channels(operands, step.opcode == ODPU_CONV ? OPERAND_ADDEND : OPERAND_IN,
			       start, end - start);
		if (fits)
			step.weights =
				repack_as_int8(plan, &step.weights, layer->kernel, end - start);
		add_group(layer->lowering, layer->node, step, operands);
	}
	return true;
}

/*
 * Weights that came as uint8, with one scale and zero point for a whole layer, need a ninth bit in
 * only one or two channels. The others can run at the speed of int8.
 */
static void add_narrowed(struct wide_layer layer)
{
	struct stream_plan *plan = layer.lowering->plan;

	layer.channels = layer.kernel->groups * layer.kernel->outputs;
	layer.part = round_up(ceil_div(layer.channels, 64),
			      max64(plan->config->matrix_channels, ODPU_BLOCK_CHANNELS));
	for (int64_t start = 0; start < layer.channels && !plan->status; start += layer.part) {
		struct stream_step step = from_channel(&layer, start);

		if (repack_fits_int8(plan, &step.weights, layer.kernel,
				     min64(layer.part, layer.channels - start)))
			layer.narrow |= (uint64_t)1 << start / layer.part;
	}
	if (layer.narrow && !plan_is_whole(plan))
		plan_add_fastest(plan, add_wide_layer, &layer, 2);
	else
		add_wide_layer(plan, &layer, 1);
}

void lower_conv(struct lowering *lowering, const struct node *node)
{
	struct kernel_extent kernel = integer_kernel_extent(node);
	struct view operands[OPERAND_COUNT];
	struct stream_step step = lower_stage(lowering, node, ODPU_CONV, operands);
	int last = operands[OPERAND_OUT].rank - 1;

	step.weights = conv_weights(lowering, node, &kernel);
	if (node->op == OP_Q_DEPTHWISE) {
		step.opcode = ODPU_WINDOW;
		step.function = ODPU_FOLD_WEIGHTED;
	}
	if (step.weights.wide && (node->op == OP_Q_DEPTHWISE) == (kernel.groups > 1) &&
	    tensor_bytes(node->inputs[Q_OPERAND]) <= MAX_NARROWED_BYTES) {
		add_narrowed((struct wide_layer){ lowering, node, &kernel, &step,
						  .operands = operands });
		return;
	}
	if (node->op == OP_Q_DEPTHWISE) {
		add_group(lowering, node, step, operands);
		return;
	}
	join_groups(lowering->plan, &kernel, &step.weights);
	for (int64_t group = 0; group < kernel.groups && !lowering->plan->status; group++) {
		struct view parts[OPERAND_COUNT];

		memcpy(parts, operands, sizeof(parts));
		parts[OPERAND_IN] =
			view_slice(parts[OPERAND_IN], last, group * kernel.depth, kernel.depth, 1);
		slice_channels(parts, OPERAND_ADDEND, group * kernel.outputs, kernel.outputs);
		add_group(lowering, node, step, parts);
		step.weights.at.offset +=
			ceil_div(kernel.outputs, ODPU_BLOCK_CHANNELS) * step.weights.block_stride;
		if (!step.shared_record)
			step.records.offset += kernel.outputs * (int64_t)sizeof(struct odpu_record);
	}
}

static void divide_records(struct stream_plan *plan, struct stream_step *step,
			   const struct tensor *records, int64_t divisor)
{
	struct odpu_record record;

	step->records = plan_constant(plan, records->data, tensor_bytes(records));
	for (int64_t i = 0; i < records->shape.dims[0] && !plan->status; i++) {
		uint8_t *bytes = plan_constant_data(plan, step->records) + i * sizeof(record);

		memcpy(&record, bytes, sizeof(record));
		record = integer_record_for_mean(&record, divisor);
		memcpy(bytes, &record, sizeof(record));
	}
}

/* How many outputs from `start` on have the same divisor. */
static int64_t equal_divisors(const struct window_axis *axis, int64_t start, bool count_padding)
{
	int64_t divisor = window_divisor(axis, start, count_padding), end = start + 1;

	while (end < axis->output && window_divisor(axis, end, count_padding) == divisor)
		end++;
	return end - start;
}

static void add_averages(struct stream_plan *plan, const struct node *node,
			 const struct stream_step *step, const struct window_axis axes[2])
{
	bool count_padding = attr_int(node, "count_include_pad");

	for (int64_t y = 0, rows; y < axes[0].output; y += rows) {
		rows = equal_divisors(&axes[0], y, count_padding);
		for (int64_t x = 0, columns; x < axes[1].output && !plan->status; x += columns) {
			struct stream_step part = *step;

			columns = equal_divisors(&axes[1], x, count_padding);
			step_slice(&part, DIM_ROWS, y, rows);
			step_slice(&part, DIM_COLUMNS, x, columns);
			divide_records(plan, &part, node->inputs[Q_RECORDS],
				       window_divisor(&axes[0], y, count_padding) *
					       window_divisor(&axes[1], x, count_padding));
			plan_add_window(plan, part);
		}
	}
}

void lower_global_window(struct stream_plan *plan, struct stream_step step,
			 struct view operands[OPERAND_COUNT])
{
	struct view *in = &operands[OPERAND_IN];
	int64_t columns = in->rank > 2 ? in->dims[in->rank - 2] : 1;
	struct view like = { .rank = OUTPUT_DIMS,
			     .dims = { in->dims[0], 1, 1, view_channels(in) } };

	for (int operand = OPERAND_ADDEND; operand <= OPERAND_OUT; operand++) {
		if (operands[operand].at.storage)
			view_reshape(&operands[operand], &like);
	}
	like.dims[DIM_ROWS] = view_elements(in) / view_elements(&like) / columns;
	like.dims[DIM_COLUMNS] = columns;
	*in = lower_reshape(plan, *in, &like);
	set_operands(&step, operands);
	for (int i = 0; i < 2; i++) {
		step.extent[DIM_TAP_ROWS + i] = like.dims[DIM_ROWS + i];
		step.axes[i] = (struct step_axis){ like.dims[DIM_ROWS + i], 1, 1, 0 };
	}
	plan_add_window(plan, step);
}

void lower_pool(struct lowering *lowering, const struct node *node)
{
	bool average = strcmp(attr_string(node, "function"), "average") == 0;
	struct view operands[OPERAND_COUNT];
	struct stream_step step = lower_stage(lowering, node, ODPU_WINDOW, operands);
	struct stream_plan *plan = lowering->plan;
	struct window_axis axes[2];

	step.function = average ? ODPU_FOLD_SUM : ODPU_FOLD_MAX;
	if (attr_int(node, "global")) {
		if (average)
			divide_records(plan, &step, node->inputs[Q_RECORDS],
				       view_elements(&operands[OPERAND_IN]) /
					       view_elements(&operands[OPERAND_OUT]));
		lower_global_window(plan, step, operands);
		return;
	}
	set_operands(&step, operands);
	resolve_axes(plan, node, &step, axes);
	if (plan->status)
		return;
	if (average)
		add_averages(plan, node, &step, axes);
	else
		plan_add_window(plan, step);
}
