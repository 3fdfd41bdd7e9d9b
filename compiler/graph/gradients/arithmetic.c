// SPDX-License-Identifier: MIT
/* Gradients of functions of two or three elements. The pass undoes the broadcasts. */
#include "compiler/graph/gradients/rules.h"

void gradient_add(struct backward *g)
{
	g->dxs[0] = g->dxs[1] = g->dy;
}

void gradient_sub(struct backward *g)
{
	g->dxs[0] = g->dy;
	g->dxs[1] = times(g, build_sum_to(&g->b, g->dy, &g->node->inputs[1]->shape), -1);
}

/* The sum comes first, so that the product that keeps its size can then be taken in place. */
void gradient_mul(struct backward *g)
{
	struct tensor *const *inputs = g->node->inputs;
	const int small = shape_elements(&inputs[1]->shape) < shape_elements(&inputs[0]->shape);

	g->dxs[small] =
		build_sum_to(&g->b, calc(g, OP_MUL, g->dy, inputs[!small]), &inputs[small]->shape);
	g->dxs[!small] = calc(g, OP_MUL, g->dy, inputs[small]);
}

void gradient_div(struct backward *g)
{
	struct tensor *divisor = g->node->inputs[1];

	g->dxs[0] = calc(g, OP_DIV, g->dy, divisor);
	g->dxs[1] = times(g, build_sum_to(&g->b, calc(g, OP_MUL, g->dxs[0], g->y), &divisor->shape),
			  -1);
}

/* Equal inputs take half each. */
void gradient_extreme(struct backward *g)
{
	g->corner = true;
	for (int i = 0; i < 2; i++) {
		struct tensor *tied = calc(g, OP_EQUAL, g->x, g->node->inputs[1]);
		struct tensor *share = calc(g, OP_WHERE, tied, times(g, g->dy, 0.5), g->dy);

		g->dxs[i] = only_where(g, calc(g, OP_EQUAL, g->node->inputs[i], g->y), share);
	}
}

void gradient_prelu(struct backward *g)
{
	struct tensor *positive = calc(g, OP_GREATER, g->x, number(g, 0));

	g->corner = true;
	g->dxs[0] = calc(g, OP_WHERE, positive, g->dy, calc(g, OP_MUL, g->dy, g->node->inputs[1]));
	g->dxs[1] = calc(g, OP_MUL, g->dy, calc(g, OP_MIN, g->x, number(g, 0)));
}

void gradient_pow(struct backward *g)
{
	struct tensor *given = g->node->inputs[1], *slope;
	struct tensor *exponent = build_cast(&g->b, given, g->y->dtype);

	/* Neither 0 to the power of -1 nor the logarithm of 0 may spoil a product that is 0. */
	slope = calc(g, OP_POW, g->x, plus(g, nonzero(g, exponent), -1));
	g->dxs[0] = calc(g, OP_MUL, g->dy, calc(g, OP_MUL, slope, exponent));
	slope = calc(g, OP_MUL, g->y, calc(g, OP_LOG, nonzero(g, g->x)));
	g->dxs[1] = build_cast(&g->b, calc(g, OP_MUL, g->dy, slope), given->dtype);
}

void gradient_where(struct backward *g)
{
	g->dxs[1] = only_where(g, g->x, g->dy);
	g->dxs[2] = calc(g, OP_WHERE, g->x, number(g, 0), g->dy);
}
