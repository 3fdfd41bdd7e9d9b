// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/sweep.h"

static const struct window_axis unit_axis = {
	.input = 1, .output = 1, .taps = 1, .stride = 1, .dilation = 1
};

/*
 * The outputs first + i * step of an axis, for i in [begin, end), seen as a forward window.
 * A transposed axis has one such phase for each remainder of its stride; any other has one in all.
 */
struct phase {
	int64_t taps, stride, dilation, pad;
	int64_t first, step, begin, end, first_tap, tap_step;
};

struct cutter {
	const struct sweep *sweep;
	int64_t begin[SWEEP_AXES], end[SWEEP_AXES];
	int64_t input_pitch[SWEEP_AXES], output_pitch[SWEEP_AXES], tap_pitch[SWEEP_AXES];
	region_fn visit;
	const void *context;
	struct region region;
};

struct sweep sweep_of_rows(int64_t rows, int64_t input_channels, int64_t output_channels)
{
	struct sweep sweep = { .axes = { unit_axis, unit_axis, unit_axis },
			       .batch = 1,
			       .input_channels = input_channels,
			       .output_channels = output_channels };

	sweep.axes[SWEEP_ROWS].input = sweep.axes[SWEEP_ROWS].output = rows;
	return sweep;
}

static bool is_pointwise(const struct window_axis *axes, int count)
{
	for (const struct window_axis *axis = axes; axis < axes + count; axis++)
		if (axis->taps != 1 || axis->stride != 1 || axis->pad_begin ||
		    axis->input != axis->output)
			return false;
	return true;
}

int sweep_resolve(const struct node *node, struct sweep *sweep, struct error *error)
{
	const struct shape *input = &node->inputs[0]->shape, *output = &node->outputs[0]->shape;
	struct window window;

	TRY(window_resolve(node, &window, error));
	*sweep = sweep_of_rows(shape_product(output, 0, output->rank - 1),
			       input->dims[input->rank - 1], output->dims[output->rank - 1]);
	if (is_pointwise(window.axes, window.rank))
		return 0;
	for (int i = 0; i < window.rank; i++)
		sweep->axes[i + (window.rank < SWEEP_AXES)] = window.axes[i];
	sweep->batch = input->dims[0];
	sweep->transposed = window.transposed;
	return 0;
}

struct band sweep_band(const struct sweep *sweep, int64_t bands, int64_t index)
{
	int64_t rows = sweep->axes[SWEEP_ROWS].output, band = index % bands;

	return (struct band){ index / bands, rows * band / bands, rows * (band + 1) / bands };
}

struct upcoming sweep_upcoming(const struct sweep *sweep, const float *input,
			       const struct band *band)
{
	const struct window_axis *rows = &sweep->axes[SWEEP_ROWS];
	const int64_t pitch = sweep->axes[SWEEP_COLUMNS].input * sweep->input_channels;
	const int64_t first = (band->end - 1) * rows->stride + (rows->taps - 1) * rows->dilation +
			      1 - rows->pad_begin;
	const int64_t count = min64((band->end - band->begin) * rows->stride, rows->input - first);

	if (sweep->transposed || sweep->axes[SWEEP_PLANES].input != 1 ||
	    sweep_planes(sweep) != sweep->batch || first < 0 || count <= 0)
		return (struct upcoming){ 0 };
	return (struct upcoming){ input + (band->plane * rows->input + first) * pitch,
				  count * pitch };
}

/* The taps that reach these outputs, taken last first so that their inputs ascend. */
static struct phase transposed_phase(const struct window_axis *axis, int64_t first, int64_t end)
{
	struct phase phase = { .stride = 1,
			       .dilation = 1,
			       .first = first,
			       .step = axis->stride,
			       .end = ceil_div(end - first, axis->stride) };

	for (int64_t tap = axis->taps - 1; tap >= 0; tap--) {
		int64_t reach = tap * axis->dilation - axis->pad_begin - first;

		if (reach % axis->stride)
			continue;
		if (phase.taps == 0) {
			phase.first_tap = tap;
			phase.pad = reach / axis->stride;
		} else if (phase.taps == 1) {
			phase.tap_step = tap - phase.first_tap;
			phase.dilation = phase.pad - reach / axis->stride;
		}
		phase.taps++;
	}
	return phase;
}

/* Returns where the outputs from `index` on stop having taps [*low, *high) inside the input. */
static int64_t span_end(const struct phase *phase, int64_t size, int64_t index, int64_t *low,
			int64_t *high)
{
	int64_t start = index * phase->stride - phase->pad, end = phase->end;

	*low = clamp64(ceil_div(-start, phase->dilation), 0, phase->taps);
	*high = clamp64(ceil_div(size - start, phase->dilation), 0, phase->taps);
	if (*low)
		end = min64(end,
			    ceil_div(phase->pad - (*low - 1) * phase->dilation, phase->stride));
	if (*high)
		end = min64(end, ceil_div(size + phase->pad - (*high - 1) * phase->dilation,
					  phase->stride));
	return end;
}

static void cut_axis(struct cutter *cutter, int axis);

static void cut_phase(struct cutter *cutter, int axis, const struct phase *phase)
{
	struct region *region = &cutter->region;
	const int64_t input = region->input, output = region->output, tap = region->tap;
	const int64_t input_pitch = cutter->input_pitch[axis],
		      output_pitch = cutter->output_pitch[axis];

	for (int64_t index = phase->begin, end, low, high; index < phase->end; index = end) {
		int64_t input_step;

		end = span_end(phase, cutter->sweep->axes[axis].input, index, &low, &high);
		if (cutter->sweep->even_divisors && high < phase->taps)
			end = index + 1;
		region->position[axis] = phase->first + index * phase->step;
		region->output = output + region->position[axis] * output_pitch;
		region->input = input;
		region->tap = tap;
		region->taps.count[axis] = max64(high - low, 0);
		if (low < high) {
			region->input +=
				(index * phase->stride - phase->pad + low * phase->dilation) *
				input_pitch;
			region->tap += (phase->first_tap + low * phase->tap_step) *
				       cutter->tap_pitch[axis];
		}
		region->taps.input_step[axis] = low + 1 < high ? phase->dilation * input_pitch : 0;
		region->taps.weight_step[axis] = phase->tap_step * cutter->tap_pitch[axis];
		input_step = low < high && index + 1 < end ? phase->stride * input_pitch : 0;
		if (axis == SWEEP_COLUMNS) {
			region->walk.length = end - index;
			region->walk.input_step = input_step;
			region->walk.output_step = phase->step * output_pitch;
		} else {
			region->walk.lines = end - index;
			region->walk.input_line = input_step;
			region->walk.output_line = phase->step * output_pitch;
		}
		cut_axis(cutter, axis + 1);
	}
	region->input = input;
	region->output = output;
	region->tap = tap;
}

static void emit(const struct cutter *cutter)
{
	struct region region = cutter->region;
	struct f32_walk *walk = &region.walk;

	/* Kernels are quicker on one long line than on many of a single pixel. */
	if (walk->length == 1)
		*walk = (struct f32_walk){ .lines = 1,
					   .length = walk->lines,
					   .input_step = walk->input_line,
					   .output_step = walk->output_line };
	cutter->visit(cutter->context, &region);
}

static void cut_axis(struct cutter *cutter, int axis)
{
	const struct window_axis *window;
	struct phase phase;
	int64_t begin, end;

	if (axis == SWEEP_AXES) {
		emit(cutter);
		return;
	}
	window = &cutter->sweep->axes[axis];
	begin = cutter->begin[axis];
	end = cutter->end[axis];
	if (!cutter->sweep->transposed) {
		phase = (struct phase){ .taps = window->taps,
					.stride = window->stride,
					.dilation = window->dilation,
					.pad = window->pad_begin,
					.step = 1,
					.begin = begin,
					.end = end,
					.tap_step = 1 };
		cut_phase(cutter, axis, &phase);
		return;
	}
	for (int64_t first = begin; first < min64(end, begin + window->stride); first++) {
		phase = transposed_phase(window, first, end);
		cut_phase(cutter, axis, &phase);
	}
}

static void cut_band(const struct sweep *sweep, const struct band *band, region_fn visit,
		     const void *context)
{
	const int64_t depth = sweep->axes[SWEEP_PLANES].output, plane = band->plane % depth;
	int64_t input = sweep->input_channels, output = sweep->output_channels, taps = 1;
	struct cutter cutter = {
		.sweep = sweep,
		.begin = { plane, band->begin, 0 },
		.end = { plane + 1, band->end, sweep->axes[SWEEP_COLUMNS].output },
		.visit = visit,
		.context = context,
	};

	for (int axis = SWEEP_AXES - 1; axis >= 0; axis--) {
		cutter.input_pitch[axis] = input;
		cutter.output_pitch[axis] = output;
		cutter.tap_pitch[axis] = taps;
		input *= sweep->axes[axis].input;
		output *= sweep->axes[axis].output;
		taps = size_product(taps, sweep->axes[axis].taps);
	}
	cutter.region.input = band->plane / depth * input;
	cutter.region.output = band->plane / depth * output;
	cut_axis(&cutter, 0);
}

void sweep_regions(const struct sweep *sweep, const struct band *band, region_fn visit,
		   const void *context)
{
	const int64_t line = sweep->axes[SWEEP_COLUMNS].output;
	const int64_t first = (band->plane * sweep->axes[SWEEP_ROWS].output + band->begin) * line;

	/* Cutting takes many divisions, which would show in a small pointwise layer. */
	if (!is_pointwise(sweep->axes, SWEEP_AXES)) {
		cut_band(sweep, band, visit, context);
		return;
	}
	visit(context, &(struct region){ .input = first * sweep->input_channels,
					 .output = first * sweep->output_channels,
					 .walk = { .lines = 1,
						   .length = (band->end - band->begin) * line,
						   .input_step = sweep->input_channels,
						   .output_step = sweep->output_channels },
					 .taps = { .count = { 1, 1, 1 } } });
}
