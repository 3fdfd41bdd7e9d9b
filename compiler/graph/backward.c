// SPDX-License-Identifier: MIT
#include "compiler/graph/backward.h"

#include <stdlib.h>

bool wants(const struct backward *g, int input)
{
	return input < g->node->input_count && g->wanted[input];
}

struct tensor *number(const struct backward *g, double value)
{
	return build_scalar(&g->b, g->y->dtype, value);
}

struct tensor *times(const struct backward *g, struct tensor *x, double factor)
{
	return factor == 1 ? x : calc(g, OP_MUL, x, number(g, factor));
}

struct tensor *plus(const struct backward *g, struct tensor *x, double term)
{
	return calc(g, OP_ADD, x, number(g, term));
}

struct tensor *only_where(const struct backward *g, struct tensor *condition, struct tensor *x)
{
	return calc(g, OP_WHERE, condition, x, number(g, 0));
}

struct tensor *nonzero(const struct backward *g, struct tensor *x)
{
	struct tensor *is_zero = calc(g, OP_EQUAL, x, number(g, 0));

	return calc(g, OP_WHERE, is_zero, number(g, 1), x);
}

struct node *alike(const struct backward *g, enum op op, struct tensor *const *inputs, int count)
{
	struct node *node = build_node(&g->b, op, inputs, count);

	attr_copy_all(g->b.graph, node, g->node);
	return node;
}

void take_wanted_outputs(struct backward *g, struct node *node, int count)
{
	if (!build_more_outputs(&g->b, node, count))
		return;
	for (int i = 0; i < count; i++) {
		if (!wants(g, i))
			node_set_output(node, i, NULL);
		g->dxs[i] = node->outputs[i];
	}
	build_finish(&g->b, node);
}

struct tensor *build_shaped(const struct builder *b, struct tensor *x, const struct shape *shape)
{
	if (!x || shape_equal(&x->shape, shape))
		return x;
	return build_with(b, OP_RESHAPE, "allowzero", 1, x,
			  build_ints(b, shape->dims, shape->rank));
}

struct tensor *build_expanded(const struct builder *b, struct tensor *x, const struct shape *shape)
{
	if (!x || shape_equal(&x->shape, shape))
		return x;
	return build(b, OP_EXPAND, x, build_ints(b, shape->dims, shape->rank));
}

struct tensor *build_zeros(const struct builder *b, enum dtype dtype, const struct shape *shape)
{
	return build_expanded(b, build_scalar(b, dtype, 0), shape);
}

/* Of `x` as [outer, rows, columns]. A product that nothing else reads is not kept. */
static struct tensor *column_sums(const struct builder *b, struct tensor *x, int first, int end)
{
	const struct shape *shape = &x->shape;
	const struct shape *view =
		SHAPE_OF(shape_product(shape, 0, first), shape_product(shape, first, end),
			 shape_product(shape, end, shape->rank));
	const struct node *product = x->producer;
	struct tensor *factor = NULL;

	if (product && product->op == OP_MUL && !tensor_is_needed(x) &&
	    shape_equal(&product->inputs[0]->shape, &product->inputs[1]->shape)) {
		x = product->inputs[0];
		factor = build_shaped(b, product->inputs[1], view);
	}
	return build(b, OP_COLUMN_SUMS, build_shaped(b, x, view), factor);
}

struct tensor *build_sum_to(const struct builder *b, struct tensor *x, const struct shape *shape)
{
	int64_t axes[MAX_RANK], terms = 1;
	int count = 0, first, end;

	for (int axis = 0; x && axis < x->shape.rank; axis++) {
		int own = axis - (x->shape.rank - shape->rank);

		if (x->shape.dims[axis] != (own < 0 ? 1 : shape->dims[own])) {
			axes[count++] = axis;
			terms *= x->shape.dims[axis];
		}
	}
	if (!count)
		return build_shaped(b, x, shape);
	first = (int)axes[0];
	end = (int)axes[count - 1] + 1;
	if (x->dtype == DTYPE_FLOAT32 && shape_product(&x->shape, first, end) == terms &&
	    shape_product(&x->shape, end, x->shape.rank) > 1)
		return build_shaped(b, column_sums(b, x, first, end), shape);
	return build_shaped(b, build(b, OP_REDUCE_SUM, x, build_ints(b, axes, count)), shape);
}

void axis_taps_add(struct axis_taps *taps, int64_t output, int64_t input, double weight)
{
	if (weight != 0 && !taps->failed)
		taps->failed = !vector_push(&taps->list,
					    (struct axis_tap){ output, input, (float)weight });
}

struct tensor *through_taps(const struct backward *g, struct tensor *dy, int axis,
			    struct axis_taps *taps)
{
	const int64_t size = g->x->shape.dims[axis], count = (int64_t)taps->list.count;
	struct graph *graph = g->b.graph;
	struct tensor *ends = graph_add_constant(graph, "ends", DTYPE_INT64, SHAPE_OF(size), NULL);
	struct tensor *sources =
		graph_add_constant(graph, "sources", DTYPE_INT64, SHAPE_OF(count), NULL);
	struct tensor *weights = build_filled(&g->b, count, 0);

	if (graph_allocated(graph, ends && sources && weights && !taps->failed)) {
		int64_t *places = tensor_writable_data(ends);

		/* A counting sort by input, in which each start moves on until it is an end. */
		vector_for_each(tap, &taps->list)
			if (tap->input + 1 < size)
				places[tap->input + 1]++;
		for (int64_t i = 1; i < size; i++)
			places[i] += places[i - 1];
		vector_for_each(tap, &taps->list) {
			int64_t place = places[tap->input]++;

			((int64_t *)tensor_writable_data(sources))[place] = tap->output;
			((float *)tensor_writable_data(weights))[place] = tap->weight;
		}
	}
	free(taps->list.items);
	return build_with(&g->b, OP_AXIS_BLEND, "axis", axis, dy, ends, sources, weights);
}
