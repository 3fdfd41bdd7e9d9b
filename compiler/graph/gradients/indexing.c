// SPDX-License-Identifier: MIT
/* Gradients of the operators that choose elements by their indices or values. */
#include "compiler/graph/gradients/rules.h"

/* Adds the updates to zeroes of this shape. */
static struct tensor *scattered(const struct backward *g, enum op op, const struct shape *shape,
				struct tensor *indices, struct tensor *updates)
{
	struct node *node = build_node(
		&g->b, op, TENSORS(build_zeros(&g->b, g->x->dtype, shape), indices, updates));

	attr_set_string(g->b.graph, node, "reduction", "add");
	if (op == OP_SCATTER_ELEMENTS)
		attr_set_int(g->b.graph, node, "axis", node_axis(g->node));
	return build_finish(&g->b, node);
}

void gradient_gather(struct backward *g)
{
	static const int swap[] = { 1, 0, 2 };
	const struct shape *shape = &g->x->shape;
	const int axis = node_axis(g->node);
	const int64_t outer = shape_product(shape, 0, axis);
	const int64_t inner = shape_product(shape, axis + 1, shape->rank);
	const int64_t count = shape_elements(&g->node->inputs[1]->shape);
	struct tensor *indices = build_shaped(&g->b, g->node->inputs[1], SHAPE_OF(count, 1));
	struct tensor *dx = build_shaped(&g->b, g->dy, SHAPE_OF(outer, count, inner));

	dx = scattered(g, OP_SCATTER_ND, SHAPE_OF(shape->dims[axis], outer, inner), indices,
		       build_transpose(&g->b, dx, swap, 3));
	g->dxs[0] = build_shaped(&g->b, build_transpose(&g->b, dx, swap, 3), shape);
}

void gradient_gather_elements(struct backward *g)
{
	g->dxs[0] = scattered(g, OP_SCATTER_ELEMENTS, &g->x->shape, g->node->inputs[1], g->dy);
}

void gradient_gather_nd(struct backward *g)
{
	if (attr_int(g->node, "batch_dims"))
		g->refusal = "it has batch_dims";
	else
		g->dxs[0] = scattered(g, OP_SCATTER_ND, &g->x->shape, g->node->inputs[1], g->dy);
}

void gradient_scatter(struct backward *g)
{
	struct tensor *indices = g->node->inputs[1], *zeros;

	if (attr_equals(g->node, "reduction", "add")) {
		g->dxs[0] = g->dy;
	} else if (attr_equals(g->node, "reduction", "none")) {
		zeros = build_zeros(&g->b, g->x->dtype, &g->node->inputs[2]->shape);
		g->dxs[0] =
			build_finish(&g->b, alike(g, g->node->op, TENSORS(g->dy, indices, zeros)));
	} else {
		g->refusal = "its reduction is neither none nor add";
	}
	g->dxs[2] = g->node->op == OP_SCATTER_ND ? calc(g, OP_GATHER_ND, g->dy, indices)
						 : build_with(&g->b, OP_GATHER_ELEMENTS, "axis",
							      node_axis(g->node), g->dy, indices);
}

void gradient_top_k(struct backward *g)
{
	if (g->node->output_count < 2 || !g->node->outputs[1])
		g->refusal = "its indices are not among its outputs";
	else
		g->dxs[0] =
			scattered(g, OP_SCATTER_ELEMENTS, &g->x->shape, g->node->outputs[1], g->dy);
}

void gradient_trilu(struct backward *g)
{
	g->dxs[0] = build_finish(&g->b, alike(g, OP_TRILU, TENSORS(g->dy, node_input(g->node, 1))));
}
