// SPDX-License-Identifier: MIT
/* Gradients of functions of one element. */
#include <math.h>

#include "compiler/graph/gradients/rules.h"

/* `at` is what the kernel takes for this function: see FunctionGradient. */
static void use_kernel(struct backward *g, struct tensor *at)
{
	struct node *node =
		alike(g, OP_FUNCTION_GRADIENT,
		      TENSORS(g->dy, at, node_input(g->node, 1), node_input(g->node, 2)));

	attr_set_string(g->b.graph, node, "function", op_info(g->node->op)->name);
	g->dxs[0] = build_finish(&g->b, node);
}

void gradient_by_input(struct backward *g)
{
	use_kernel(g, g->x);
}

void gradient_by_cornered_input(struct backward *g)
{
	g->corner = true;
	use_kernel(g, g->x);
}

void gradient_by_output(struct backward *g)
{
	use_kernel(g, g->y);
}

void gradient_flat(struct backward *g)
{
	g->flat = true;
}

void gradient_cast(struct backward *g)
{
	g->dxs[0] = build_cast(&g->b, g->dy, g->x->dtype);
}

void gradient_abs(struct backward *g)
{
	g->corner = true;
	if (g->x->dtype == DTYPE_FLOAT32)
		use_kernel(g, g->x);
	else
		g->dxs[0] = calc(g, OP_MUL, g->dy, calc(g, OP_SIGN, g->x));
}

void gradient_relu(struct backward *g)
{
	g->corner = true;
	if (g->x->dtype == DTYPE_FLOAT32)
		use_kernel(g, g->y);
	else
		g->dxs[0] = only_where(g, calc(g, OP_GREATER, g->y, number(g, 0)), g->dy);
}

static struct tensor *bound(const struct backward *g, int index, double fallback)
{
	struct tensor *given = node_input(g->node, index);

	return given ? build_shaped(&g->b, given, &(struct shape){ 0 }) : number(g, fallback);
}

void gradient_clip(struct backward *g)
{
	struct tensor *above_low, *below_high, *inside;

	g->corner = true;
	if (g->x->dtype == DTYPE_FLOAT32 && input_is_known(g->node, 1) &&
	    input_is_known(g->node, 2)) {
		use_kernel(g, g->y);
		return;
	}
	above_low = calc(g, OP_GREATER, g->y, bound(g, 1, -INFINITY));
	below_high = calc(g, OP_LESS, g->y, bound(g, 2, INFINITY));
	inside = only_where(g, below_high, g->dy);
	g->dxs[0] = only_where(g, above_low, inside);
	if (wants(g, 1))
		g->dxs[1] = calc(g, OP_SUB, inside, g->dxs[0]);
	if (wants(g, 2))
		g->dxs[2] = calc(g, OP_SUB, g->dy, inside);
}

static struct tensor *square(const struct backward *g, struct tensor *x)
{
	return calc(g, OP_MUL, x, x);
}

static struct tensor *one_less_square(const struct backward *g)
{
	return calc(g, OP_SUB, number(g, 1), square(g, g->x));
}

#define SLOPE(name, op, ...)                                 \
	void gradient_##name(struct backward *g)             \
	{                                                    \
		g->dxs[0] = calc(g, op, g->dy, __VA_ARGS__); \
	}
#define TIMES(name, ...) SLOPE(name, OP_MUL, __VA_ARGS__)
#define OVER(name, ...) SLOPE(name, OP_DIV, __VA_ARGS__)

TIMES(neg, number(g, -1))
TIMES(exp, g->y)
TIMES(expm1, plus(g, g->y, 1))
OVER(log, g->x)
OVER(log1p, plus(g, g->x, 1))
OVER(sqrt, times(g, g->y, 2))
TIMES(reciprocal, times(g, square(g, g->y), -1))
TIMES(softplus, calc(g, OP_EXP, calc(g, OP_SUB, g->x, g->y)))
TIMES(sin, calc(g, OP_COS, g->x))
TIMES(cos, times(g, calc(g, OP_SIN, g->x), -1))
TIMES(tan, plus(g, square(g, g->y), 1))
OVER(asin, calc(g, OP_SQRT, one_less_square(g)))
OVER(acos, times(g, calc(g, OP_SQRT, one_less_square(g)), -1))
OVER(atan, plus(g, square(g, g->x), 1))
TIMES(sinh, calc(g, OP_COSH, g->x))
TIMES(cosh, calc(g, OP_SINH, g->x))
OVER(asinh, calc(g, OP_COSH, g->y))
OVER(acosh, calc(g, OP_SINH, g->y))
OVER(atanh, one_less_square(g))

void gradient_thresholded_relu(struct backward *g)
{
	struct tensor *alpha = number(g, attr_float(g->node, "alpha"));

	g->dxs[0] = only_where(g, calc(g, OP_GREATER, g->x, alpha), g->dy);
}

void gradient_shrink(struct backward *g)
{
	struct tensor *limit = number(g, attr_float(g->node, "lambd"));

	g->dxs[0] = only_where(g, calc(g, OP_GREATER, calc(g, OP_ABS, g->x), limit), g->dy);
}
