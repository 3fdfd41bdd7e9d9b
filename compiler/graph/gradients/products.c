// SPDX-License-Identifier: MIT
/* Gradients of matrix products and of attention. */
#include <float.h>
#include <math.h>

#include "compiler/graph/gradients/rules.h"

/* A matrix, or its transpose. */
struct factor {
	struct tensor *matrix;
	bool flipped;
};

static struct factor flip(struct factor factor)
{
	return (struct factor){ factor.matrix, !factor.flipped };
}

/* The gradient of a factor, which is left * right, in the layout that its matrix has. */
static struct tensor *gemm_for(const struct backward *g, struct factor own, struct factor left,
			       struct factor right)
{
	const struct factor a = own.flipped ? flip(right) : left;
	const struct factor b = own.flipped ? flip(left) : right;
	struct node *node = build_node(&g->b, OP_GEMM, TENSORS(a.matrix, b.matrix));

	attr_set_int(g->b.graph, node, "backward", 1);
	attr_set_int(g->b.graph, node, "transA", a.flipped);
	return build_with_int(&g->b, node, "transB", b.flipped);
}

static void multiply_back(struct backward *g, struct factor a, struct factor b, struct tensor *dy)
{
	const struct factor result = { dy, false };

	g->dxs[1] = gemm_for(g, b, flip(a), result);
	g->dxs[0] = gemm_for(g, a, result, flip(b));
}

void gradient_gemm(struct backward *g)
{
	const struct node *node = g->node;

	if (wants(g, 2))
		g->dxs[2] = times(g, build_sum_to(&g->b, g->dy, &node->inputs[2]->shape),
				  attr_float(node, "beta"));
	multiply_back(g, (struct factor){ g->x, attr_int(node, "transA") },
		      (struct factor){ node->inputs[1], attr_int(node, "transB") },
		      times(g, g->dy, attr_float(node, "alpha")));
}

static struct tensor *last_axes_swapped(const struct backward *g, struct tensor *x, int rank)
{
	int perm[MAX_RANK];

	for (int axis = 0; axis < rank; axis++)
		perm[axis] = axis < rank - 2 ? axis : 2 * rank - 3 - axis;
	return build_transpose(&g->b, x, perm, rank);
}

static void multiply_batches_back(struct backward *g)
{
	struct shape left = g->x->shape, result = g->y->shape;
	struct tensor *right = g->node->inputs[1], *dy;

	if (left.rank == 1) {
		left = *SHAPE_OF(1, left.dims[0]);
		result.dims[result.rank] = result.dims[result.rank - 1];
		result.dims[result.rank++ - 1] = 1;
	}
	dy = build_shaped(&g->b, g->dy, &result);
	g->dxs[1] = calc(g, OP_MATMUL,
			 last_axes_swapped(g, build_shaped(&g->b, g->x, &left), left.rank), dy);
	g->dxs[0] = calc(g, OP_MATMUL, dy, last_axes_swapped(g, right, right->shape.rank));
}

void gradient_matmul(struct backward *g)
{
	struct tensor *right = g->node->inputs[1], *left;
	const int64_t depth = last_dim(&g->x->shape);
	const int64_t rows = shape_product(&g->x->shape, 0, g->x->shape.rank - 1);
	const int64_t columns = right->shape.rank == 1 ? 1 : last_dim(&right->shape);

	if (right->shape.rank > 2) {
		multiply_batches_back(g);
		return;
	}
	left = build_shaped(&g->b, g->x, SHAPE_OF(rows, depth));
	right = build_shaped(&g->b, right, SHAPE_OF(depth, columns));
	multiply_back(g, (struct factor){ left, false }, (struct factor){ right, false },
		      build_shaped(&g->b, g->dy, SHAPE_OF(rows, columns)));
	for (int i = 0; i < 2; i++)
		g->dxs[i] = build_shaped(&g->b, g->dxs[i], &g->node->inputs[i]->shape);
}

static const int swap_tokens_and_heads[] = { 0, 2, 1, 3 };

/* As [batch, groups, the tokens of all heads in a group, size]. */
static struct tensor *grouped_heads(const struct backward *g, struct tensor *x,
				    const struct heads *heads, int64_t groups)
{
	if (x->shape.rank == 3) {
		x = build_shaped(&g->b, x,
				 SHAPE_OF(heads->batch, heads->tokens, heads->count, heads->size));
		x = build_transpose(&g->b, x, swap_tokens_and_heads, 4);
	}
	return build_shaped(
		&g->b, x,
		SHAPE_OF(heads->batch, groups, heads->count / groups * heads->tokens, heads->size));
}

/* What is added to the scores, with minus infinity for a key that a query does not see. */
static struct tensor *attention_bias(const struct backward *g, int64_t queries, int64_t keys)
{
	struct tensor *mask = node_input(g->node, ATTENTION_MASK), *hidden = number(g, -INFINITY);
	struct tensor *bias = mask && mask->dtype != DTYPE_BOOL ? mask : number(g, 0), *later;

	if (mask && mask->dtype == DTYPE_BOOL)
		bias = calc(g, OP_WHERE, mask, bias, hidden);
	if (mask) {
		struct tensor *pads = build_ints(&g->b, INTS(0, keys - last_dim(&mask->shape)));

		bias = calc(g, OP_PAD, bias, pads, hidden, build_ints(&g->b, INTS(-1)));
	}
	if (!attr_int(g->node, "is_causal"))
		return bias;
	later = build_expanded(&g->b, hidden, SHAPE_OF(queries, keys));
	return calc(g, OP_ADD, bias, calc(g, OP_TRILU, later, build_scalar(&g->b, DTYPE_INT64, 1)));
}

/* A query that sees no key gives zeroes. */
static struct tensor *attention_weights(const struct backward *g, struct tensor *scores,
					struct tensor *bias)
{
	const double cap = attr_float(g->node, "softcap");
	struct tensor *seen = calc(g, OP_GREATER, bias, number(g, -INFINITY));

	if (cap != 0)
		scores = times(g, calc(g, OP_TANH, times(g, scores, 1 / cap)), cap);
	scores = calc(g, OP_ADD, scores, bias);
	scores = calc(g, OP_WHERE, seen, scores, number(g, -FLT_MAX));
	return only_where(g, seen, calc(g, OP_SOFTMAX, scores));
}

static const char *attention_refusal(const struct backward *g)
{
	const struct node *node = g->node;

	for (int i = 1; i < node->output_count; i++)
		if (g->dys[i])
			return "an output other than its first is differentiated";
	if (node_input(node, ATTENTION_PAST) || node_input(node, ATTENTION_LENGTHS))
		return "it has a cache of keys and values";
	if (attr_int(node, "left_window_size") >= 0 || attr_int(node, "right_window_size") >= 0)
		return "it has a sliding window";
	return NULL;
}

void gradient_attention(struct backward *g)
{
	const struct builder *b = &g->b;
	struct heads heads[3], *queries = &heads[0], *keys = &heads[1];
	struct tensor *parts[3], *x;
	struct error ignored;

	g->refusal = attention_refusal(g);
	for (int i = 0; i < 3; i++)
		if (g->refusal ||
		    heads_resolve(g->node, g->node->inputs[i], i ? "kv_num_heads" : "q_num_heads",
				  &heads[i], &ignored))
			return;
	g->flat = keys->tokens == 0;
	if (g->flat)
		return;
	for (int i = 0; i < 3; i++)
		parts[i] = grouped_heads(g, g->node->inputs[i], &heads[i], keys->count);
	x = times(g, parts[0], attention_scale(g->node, queries->size));
	x = calc(g, OP_MATMUL, x, last_axes_swapped(g, parts[1], 4));
	x = build_reshape(b, x, INTS(0, queries->count, -1, keys->tokens));
	x = attention_weights(g, x, attention_bias(g, queries->tokens, keys->tokens));
	x = calc(g, OP_MATMUL, build_reshape(b, x, INTS(0, keys->count, -1, 0)), parts[2]);
	x = build_reshape(b, x, INTS(0, queries->count, -1, 0));
	if (g->y->shape.rank == 3)
		x = build_transpose(b, x, swap_tokens_and_heads, 4);
	g->spelled = build_shaped(b, x, &g->y->shape);
}
