// SPDX-License-Identifier: MIT
/* Gradients of the operators that rearrange, repeat or leave out elements. */
#include "compiler/graph/gradients/rules.h"

void gradient_same(struct backward *g)
{
	g->dxs[0] = g->dy;
}

void gradient_reshape(struct backward *g)
{
	g->dxs[0] = build_shaped(&g->b, g->dy, &g->x->shape);
}

void gradient_transpose(struct backward *g)
{
	int perm[MAX_RANK], inverse[MAX_RANK];
	struct error ignored;

	if (transpose_resolve(g->node, perm, &ignored))
		return;
	for (int axis = 0; axis < g->x->shape.rank; axis++)
		inverse[perm[axis]] = axis;
	g->dxs[0] = build_transpose(&g->b, g->dy, inverse, g->x->shape.rank);
}

void gradient_concat(struct backward *g)
{
	const int axis = node_axis(g->node);
	int64_t start = 0;

	for (int i = 0; i < g->node->input_count; i++) {
		const int64_t end = start + g->node->inputs[i]->shape.dims[axis];

		g->dxs[i] = build_slice(&g->b, g->dy, axis, start, end);
		start = end;
	}
}

void gradient_split(struct backward *g)
{
	const int axis = node_axis(g->node), count = g->node->output_count;
	struct tensor **parts = arena_alloc(&g->b.graph->arena, count, sizeof(struct tensor *));
	struct shape shape = g->x->shape;

	if (!parts)
		return;
	for (int i = 0; i < count; i++) {
		shape.dims[axis] = split_size(g->node, i);
		parts[i] = g->dys[i] ? g->dys[i] : build_zeros(&g->b, g->x->dtype, &shape);
	}
	g->dxs[0] = build_with_int(&g->b, build_node(&g->b, OP_CONCAT, parts, count), "axis", axis);
}

void gradient_slice(struct backward *g)
{
	const struct shape *shape = &g->x->shape;
	int64_t pads[2 * MAX_RANK] = { 0 };
	struct tensor *dx = g->dy;
	struct error ignored;
	struct slice slice;

	if (slice_resolve(g->node, &slice, &ignored))
		return;
	for (int axis = 0; axis < shape->rank; axis++) {
		struct axis_taps taps = { 0 };

		if (slice.step[axis] == 1) {
			pads[axis] = slice.start[axis];
			pads[shape->rank + axis] =
				shape->dims[axis] - slice.start[axis] - slice.count[axis];
			continue;
		}
		for (int64_t i = 0; i < slice.count[axis]; i++)
			axis_taps_add(&taps, i, slice.start[axis] + i * slice.step[axis], 1);
		dx = through_taps(g, dx, axis, &taps);
	}
	g->dxs[0] = calc(g, OP_PAD, dx, build_ints(&g->b, pads, 2 * shape->rank));
}

static void crop_constant_padding(struct backward *g, const struct padding *padding)
{
	const struct shape scalar = { 0 };
	const int rank = g->x->shape.rank;
	int64_t pads[2 * MAX_RANK];

	for (int axis = 0; axis < rank; axis++) {
		pads[axis] = -padding->begin[axis];
		pads[rank + axis] = -padding->end[axis];
	}
	g->dxs[0] = calc(g, OP_PAD, g->dy, build_ints(&g->b, pads, 2 * rank));
	if (wants(g, 2)) {
		struct tensor *all = build_sum_to(&g->b, g->dy, &scalar);

		g->dxs[2] = calc(g, OP_SUB, all, build_sum_to(&g->b, g->dxs[0], &scalar));
	}
}

void gradient_pad(struct backward *g)
{
	const struct shape *shape = &g->x->shape;
	struct padding padding;
	struct error ignored;

	if (pad_resolve(g->node, &padding, &ignored))
		return;
	if (padding.mode == PAD_CONSTANT) {
		crop_constant_padding(g, &padding);
		return;
	}
	g->dxs[0] = g->dy;
	for (int axis = 0; axis < shape->rank; axis++) {
		struct axis_taps taps = { 0 };

		if (!padding.begin[axis] && !padding.end[axis])
			continue;
		for (int64_t i = 0; i < g->y->shape.dims[axis]; i++)
			axis_taps_add(&taps, i, pad_source(&padding, axis, shape->dims[axis], i),
				      1);
		g->dxs[0] = through_taps(g, g->dxs[0], axis, &taps);
	}
}

void gradient_tile(struct backward *g)
{
	const struct shape *from = &g->x->shape, *to = &g->y->shape;
	struct tensor *dx = g->dy;

	for (int axis = 0; axis < from->rank; axis++) {
		const int64_t outer = shape_product(from, 0, axis);
		const int64_t inner = from->dims[axis] * shape_product(to, axis + 1, to->rank);

		dx = build_shaped(&g->b, dx,
				  SHAPE_OF(outer, to->dims[axis] / from->dims[axis], inner));
		dx = build_sum_to(&g->b, dx, SHAPE_OF(outer, 1, inner));
	}
	g->dxs[0] = build_shaped(&g->b, dx, from);
}

void gradient_blocks(struct backward *g)
{
	enum op inverse = g->node->op == OP_DEPTH_TO_SPACE ? OP_SPACE_TO_DEPTH : OP_DEPTH_TO_SPACE;

	g->dxs[0] = build_finish(&g->b, alike(g, inverse, TENSORS(g->dy)));
}
