// SPDX-License-Identifier: MIT
/* Gradients of the operators that fold an axis, or run along one. */
#include "compiler/graph/gradients/rules.h"

/* A reduction's output and its gradient, with the reduced axes kept. */
struct reduced {
	struct shape shape;
	struct tensor *y, *dy;
};

/* It takes a global pool too, whose output has those axes. */
static struct reduced with_axes_kept(const struct backward *g)
{
	struct shape shape = g->y->shape;
	bool reduced[MAX_RANK];
	struct error ignored;

	if (node_has(g->node, TRAIT_REDUCES) && !reduce_resolve(g->node, reduced, &ignored)) {
		shape = g->x->shape;
		for (int axis = 0; axis < shape.rank; axis++)
			shape.dims[axis] = reduced[axis] ? 1 : shape.dims[axis];
	}
	return (struct reduced){ shape, build_shaped(&g->b, g->y, &shape),
				 build_shaped(&g->b, g->dy, &shape) };
}

void gradient_sum(struct backward *g)
{
	g->dxs[0] = build_expanded(&g->b, with_axes_kept(g).dy, &g->x->shape);
}

void gradient_mean(struct backward *g)
{
	double share = (double)shape_elements(&g->y->shape) / (double)shape_elements(&g->x->shape);

	g->dxs[0] = build_expanded(&g->b, times(g, with_axes_kept(g).dy, share), &g->x->shape);
}

/* Equal extremes share it evenly. */
void gradient_reduce_extreme(struct backward *g)
{
	const struct reduced kept = with_axes_kept(g);
	struct tensor *hits = build_cast(&g->b, calc(g, OP_EQUAL, g->x, kept.y), g->x->dtype);
	struct tensor *share = calc(g, OP_DIV, kept.dy, build_sum_to(&g->b, hits, &kept.shape));

	g->corner = true;
	g->dxs[0] = calc(g, OP_MUL, hits, share);
}

/* The product of the other factors, which dividing by this one does not give if it is 0. */
void gradient_product(struct backward *g)
{
	const struct reduced kept = with_axes_kept(g);
	struct tensor *zeros =
		build_cast(&g->b, calc(g, OP_EQUAL, g->x, number(g, 0)), g->x->dtype);
	struct tensor *no_other_zero =
		calc(g, OP_EQUAL, zeros, build_sum_to(&g->b, zeros, &kept.shape));
	struct tensor *factors = nonzero(g, g->x);
	struct node *product = alike(g, OP_REDUCE_PROD, TENSORS(factors, node_input(g->node, 1)));
	struct tensor *dx = calc(g, OP_DIV, build_with_int(&g->b, product, "keepdims", 1), factors);

	g->dxs[0] = only_where(g, no_other_zero, calc(g, OP_MUL, dx, kept.dy));
}

void gradient_l1(struct backward *g)
{
	struct tensor *dy = with_axes_kept(g).dy;

	g->dxs[0] = calc(g, OP_MUL, calc(g, OP_SIGN, g->x), dy);
}

void gradient_l2(struct backward *g)
{
	const struct reduced kept = with_axes_kept(g);

	g->dxs[0] = calc(g, OP_MUL, g->x, calc(g, OP_DIV, kept.dy, nonzero(g, kept.y)));
}

void gradient_sum_square(struct backward *g)
{
	g->dxs[0] = calc(g, OP_MUL, g->x, times(g, with_axes_kept(g).dy, 2));
}

void gradient_log_sum(struct backward *g)
{
	const struct reduced kept = with_axes_kept(g);

	g->dxs[0] = build_expanded(&g->b, calc(g, OP_DIV, kept.dy, calc(g, OP_EXP, kept.y)),
				   &g->x->shape);
}

void gradient_log_sum_exp(struct backward *g)
{
	const struct reduced kept = with_axes_kept(g);

	g->dxs[0] = calc(g, OP_MUL, kept.dy, calc(g, OP_EXP, calc(g, OP_SUB, g->x, kept.y)));
}

void gradient_cum_sum(struct backward *g)
{
	struct node *node = alike(g, OP_CUM_SUM, TENSORS(g->dy, g->node->inputs[1]));

	g->dxs[0] = build_with_int(&g->b, node, "reverse", !attr_int(g->node, "reverse"));
}

void gradient_column_sums(struct backward *g)
{
	struct tensor *factor = node_input(g->node, 1);

	g->dxs[0] = factor ? calc(g, OP_MUL, g->dy, factor)
			   : build_expanded(&g->b, g->dy, &g->x->shape);
	if (factor)
		g->dxs[1] = calc(g, OP_MUL, g->dy, g->x);
}
