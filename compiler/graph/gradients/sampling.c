// SPDX-License-Identifier: MIT
/* Gradients of the operators that read an image at computed positions. */
#include <stdlib.h>

#include "compiler/graph/gradients/rules.h"

static struct axis_taps list_resize_taps(const struct node *node, const struct resize *resize,
					 int axis)
{
	const int64_t count = resize_tap_count(resize, axis);
	size_t *sources = calloc(count, sizeof(*sources));
	float *weights = calloc(count, sizeof(*weights));
	struct axis_taps taps = { .failed = !sources || !weights };

	for (int64_t i = 0; sources && weights && i < resize->axes[axis].output; i++) {
		if (resize_is_outside(resize, axis, i))
			continue;
		if (resize->mode == RESIZE_NEAREST) {
			axis_taps_add(&taps, i, resize_nearest(resize, axis, i), 1);
			continue;
		}
		resize_taps(node, resize, axis, i, sources, weights);
		for (int64_t tap = 0; tap < count; tap++)
			axis_taps_add(&taps, i, (int64_t)sources[tap], weights[tap]);
	}
	free(sources);
	free(weights);
	return taps;
}

void gradient_resize(struct backward *g)
{
	struct error ignored;
	struct resize resize;

	if (resize_resolve(g->node, &resize, &ignored))
		return;
	g->dxs[0] = g->dy;
	for (int axis = 0; axis < g->x->shape.rank; axis++) {
		struct axis_taps taps;

		if (resize_keeps_axis(&resize, axis))
			continue;
		taps = list_resize_taps(g->node, &resize, axis);
		g->dxs[0] = through_taps(g, g->dxs[0], axis, &taps);
	}
}

void gradient_grid_sample(struct backward *g)
{
	struct tensor *grid = g->node->inputs[1];

	take_wanted_outputs(g, alike(g, OP_GRID_SAMPLE_GRADIENT, TENSORS(g->x, grid, g->dy)), 2);
}

/* The grid is linear in its matrices. Matrices that pick one coordinate each give the factors. */
void gradient_affine_grid(struct backward *g)
{
	const int64_t batch = g->x->shape.dims[0], rank = g->x->shape.dims[1];
	const int64_t points = shape_elements(&g->y->shape) / batch / rank;
	struct tensor *identity =
		calc(g, OP_EYE_LIKE, build_zeros(&g->b, g->x->dtype, SHAPE_OF(rank, rank + 1)));
	struct tensor *base, *dy = build_shaped(&g->b, g->dy, SHAPE_OF(batch, points, rank));

	identity = build_expanded(&g->b, identity, &g->x->shape);
	base = build_finish(&g->b, alike(g, OP_AFFINE_GRID, TENSORS(identity, g->node->inputs[1])));
	base = build_shaped(&g->b, base, SHAPE_OF(batch, points, rank));
	base = calc(g, OP_PAD, base, build_ints(&g->b, INTS(0, 0, 0, 0, 0, 1)), number(g, 1));
	g->dxs[0] =
		calc(g, OP_MATMUL, build_transpose(&g->b, dy, (const int[]){ 0, 2, 1 }, 3), base);
}
