// SPDX-License-Identifier: MIT
/* Gradients of convolutions and pools. */
#include "compiler/graph/gradients/rules.h"

/* The node's convolution the other way round, or the same way, with the window spelled out. */
static struct tensor *convolve(const struct backward *g, enum op op, const struct window *window,
			       struct tensor *x, struct tensor *other)
{
	int64_t taps[MAX_SPATIAL_RANK], strides[MAX_SPATIAL_RANK], dilations[MAX_SPATIAL_RANK];
	int64_t pads[2 * MAX_SPATIAL_RANK], extra[MAX_SPATIAL_RANK];
	struct node *node = build_node(&g->b, op, TENSORS(x, other));
	struct graph *graph = g->b.graph;

	for (int i = 0; i < window->rank; i++) {
		const struct window_axis *axis = &window->axes[i];
		const int64_t sparse = window->transposed ? axis->input : axis->output;
		const int64_t dense = window->transposed ? axis->output : axis->input;
		const int64_t overhang = (sparse - 1) * axis->stride +
					 (axis->taps - 1) * axis->dilation + 1 - axis->pad_begin -
					 dense;

		taps[i] = axis->taps;
		strides[i] = axis->stride;
		dilations[i] = axis->dilation;
		pads[i] = axis->pad_begin;
		pads[window->rank + i] = max64(overhang, 0);
		extra[i] = max64(-overhang, 0);
	}
	attr_set_ints(graph, node, "kernel_shape", taps, window->rank);
	attr_set_ints(graph, node, "strides", strides, window->rank);
	attr_set_ints(graph, node, "dilations", dilations, window->rank);
	attr_set_ints(graph, node, "pads", pads, 2 * window->rank);
	if (op == OP_CONV_TRANSPOSE)
		attr_set_ints(graph, node, "output_padding", extra, window->rank);
	return build_with_int(&g->b, node, "group", attr_int(g->node, "group"));
}

void gradient_conv(struct backward *g)
{
	struct tensor *weights = g->node->inputs[1], *dy = g->dy;
	struct error ignored;
	struct window window;

	if (window_resolve(g->node, &window, &ignored))
		return;
	if (wants(g, 2))
		g->dxs[2] = build_sum_to(&g->b, dy, &g->node->inputs[2]->shape);
	if (!window.transposed) {
		g->dxs[1] = convolve(g, OP_CONV_WEIGHT_GRADIENT, &window, g->x, dy);
		g->dxs[0] = convolve(g, OP_CONV_TRANSPOSE, &window, dy, weights);
		return;
	}
	/* Outputs far beyond the last tap would make room for further windows. */
	for (int i = 0; i < window.rank; i++)
		if (-window.axes[i].pad_end >= window.axes[i].stride)
			dy = build_slice(&g->b, dy, 1 + i, 0, window.axes[i].pad_end);
	g->dxs[1] = convolve(g, OP_CONV_WEIGHT_GRADIENT, &window, dy, g->x);
	g->dxs[0] = convolve(g, OP_CONV, &window, dy, weights);
}

void gradient_max_pool(struct backward *g)
{
	struct node *node = alike(g, OP_MAX_POOL_GRADIENT, TENSORS(g->x, g->y, g->dy));

	g->corner = true;
	g->dxs[0] = build_finish(&g->b, node);
}

/* Hands each output's share to all that its window covers, one axis at a time. */
static struct tensor *spread_over_windows(const struct backward *g, struct tensor *dy,
					  bool averages)
{
	const bool counts_padding = attr_int(g->node, "count_include_pad");
	struct error ignored;
	struct window window;

	if (window_resolve(g->node, &window, &ignored))
		return NULL;
	for (int i = window.rank - 1; i >= 0; i--) {
		const struct window_axis *axis = &window.axes[i];
		struct axis_taps taps = { 0 };

		for (int64_t output = 0; output < axis->output; output++) {
			const int64_t start = output * axis->stride - axis->pad_begin;
			const int64_t end =
				min64(ceil_div(axis->input - start, axis->dilation), axis->taps);
			const int64_t divisor =
				averages ? window_divisor(axis, output, counts_padding) : 1;

			for (int64_t tap = max64(ceil_div(-start, axis->dilation), 0); tap < end;
			     tap++)
				axis_taps_add(&taps, output, start + tap * axis->dilation,
					      1 / (double)divisor);
		}
		dy = through_taps(g, dy, 1 + i, &taps);
	}
	return dy;
}

void gradient_average_pool(struct backward *g)
{
	g->dxs[0] = spread_over_windows(g, g->dy, true);
}

void gradient_lp_pool(struct backward *g)
{
	struct tensor *power = number(g, (double)attr_int(g->node, "p") - 1), *slope;
	struct tensor *shares = calc(g, OP_DIV, g->dy, calc(g, OP_POW, nonzero(g, g->y), power));

	slope = calc(g, OP_POW, calc(g, OP_ABS, g->x), power);
	slope = calc(g, OP_MUL, slope, calc(g, OP_SIGN, g->x));
	g->dxs[0] = calc(g, OP_MUL, slope, spread_over_windows(g, shares, false));
}
