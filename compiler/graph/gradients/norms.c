// SPDX-License-Identifier: MIT
/* Gradients of norms, of softmax and of losses. */
#include "compiler/graph/gradients/rules.h"

static struct tensor *along_axis(const struct backward *g, enum op reduction, struct tensor *x)
{
	return calc(g, reduction, x, build_ints(&g->b, INTS(node_axis(g->node))));
}

void gradient_softmax(struct backward *g)
{
	struct tensor *mean = along_axis(g, OP_REDUCE_SUM, calc(g, OP_MUL, g->dy, g->y));

	g->dxs[0] = calc(g, OP_MUL, calc(g, OP_SUB, g->dy, mean), g->y);
}

void gradient_log_softmax(struct backward *g)
{
	struct tensor *total = along_axis(g, OP_REDUCE_SUM, g->dy);

	g->dxs[0] = calc(g, OP_SUB, g->dy, calc(g, OP_MUL, calc(g, OP_EXP, g->y), total));
}

void gradient_likelihood_loss(struct backward *g)
{
	struct node *node = alike(g, OP_LIKELIHOOD_LOSS_GRADIENT,
				  TENSORS(g->x, g->node->inputs[1], node_input(g->node, 2), g->dy));

	g->dxs[0] = build_finish(&g->b, node);
}

void gradient_lp_normalization(struct backward *g)
{
	enum op length = attr_int(g->node, "p") == 2 ? OP_REDUCE_L2 : OP_REDUCE_L1;

	g->spelled = calc(g, OP_DIV, g->x, nonzero(g, along_axis(g, length, g->x)));
}

/* The mean of neighbouring channels is a pool along them. */
void gradient_lrn(struct backward *g)
{
	const struct shape *shape = &g->x->shape;
	const int64_t size = attr_int(g->node, "size");
	struct tensor *x =
		build_reshape(&g->b, calc(g, OP_MUL, g->x, g->x), INTS(-1, last_dim(shape), 1));
	struct node *pool = build_node(&g->b, OP_AVERAGE_POOL, TENSORS(x));

	attr_set_int(g->b.graph, pool, "kernel_shape", size);
	attr_set_ints(g->b.graph, pool, "pads", INTS((size - 1) / 2, size / 2));
	x = build_shaped(&g->b, build_with_int(&g->b, pool, "count_include_pad", 1), shape);
	x = plus(g, times(g, x, attr_float(g->node, "alpha")), attr_float(g->node, "bias"));
	x = calc(g, OP_POW, x, number(g, -attr_float(g->node, "beta")));
	g->spelled = calc(g, OP_MUL, g->x, x);
}

void gradient_layer_norm(struct backward *g)
{
	struct shape row = { 0 };
	struct tensor *ones;
	struct node *node;

	for (int i = 1; i < g->node->output_count; i++) {
		if (g->dys[i]) {
			g->refusal = "its mean or its deviation is differentiated";
			return;
		}
	}
	if (wants(g, 2))
		g->dxs[2] = build_sum_to(&g->b, g->dy, &g->node->inputs[2]->shape);
	shape_append(&row, &g->x->shape, node_axis(g->node), g->x->shape.rank);
	ones = build_expanded(&g->b, number(g, 1), &row);
	node = alike(g, g->node->op, TENSORS(g->x, ones));
	g->dxs[1] = build_sum_to(&g->b, calc(g, OP_MUL, g->dy, build_finish(&g->b, node)),
				 &g->node->inputs[1]->shape);
	node = alike(g, OP_ROW_NORM_GRADIENT,
		     TENSORS(calc(g, OP_MUL, g->dy, g->node->inputs[1]), g->x));
	g->dxs[0] = build_with_int(&g->b, node, "centred", g->node->op == OP_LAYER_NORMALIZATION);
}

/* With no groups, the statistics are those of each channel in the whole batch. */
static void normalise_back(struct backward *g, int64_t groups, struct tensor *mean,
			   struct tensor *variance)
{
	struct node *node = build_node(&g->b, OP_CHANNEL_NORM_GRADIENT,
				       TENSORS(g->dy, g->x, g->node->inputs[1], mean, variance));

	attr_set_int(g->b.graph, node, "num_groups", groups);
	attr_set_float(g->b.graph, node, "epsilon", attr_float(g->node, "epsilon"));
	take_wanted_outputs(g, node, 3);
}

void gradient_group_norm(struct backward *g)
{
	normalise_back(g, attr_int_or(g->node, "num_groups", last_dim(&g->x->shape)), NULL, NULL);
}

static bool has_own_statistics(const struct node *node)
{
	const struct node *source = node->inputs[3]->producer;

	return source && source->op == OP_BATCH_STATISTICS && source->output_count == 2 &&
	       source->inputs[0] == node->inputs[0] && source->outputs[0] == node->inputs[3] &&
	       source->outputs[1] == node->inputs[4];
}

void gradient_batch_norm(struct backward *g)
{
	struct tensor *scale = g->node->inputs[1], *mean = g->node->inputs[3];
	struct tensor *variance = g->node->inputs[4], *deviation;

	if (has_own_statistics(g->node)) {
		/* The kernel follows the paths through the mean and the variance too. */
		normalise_back(g, 0, NULL, NULL);
		g->flat = true;
		return;
	}
	if (wants(g, 1) && !wants(g, 3) && !wants(g, 4)) {
		normalise_back(g, 0, mean, variance);
		return;
	}
	deviation = calc(g, OP_SQRT, plus(g, variance, attr_float(g->node, "epsilon")));
	scale = calc(g, OP_DIV, scale, deviation);
	g->spelled = calc(g, OP_MUL, calc(g, OP_SUB, g->x, mean), scale);
	g->spelled = calc(g, OP_ADD, g->spelled, g->node->inputs[2]);
}

void gradient_batch_statistics(struct backward *g)
{
	const struct shape *shape = &g->x->shape;
	const double share = (double)last_dim(shape) / (double)shape_elements(shape);
	struct tensor *dx = g->dy ? g->dy : number(g, 0);

	if (g->node->output_count > 1 && g->dys[1]) {
		struct tensor *centred = calc(g, OP_SUB, g->x, g->y);

		dx = calc(g, OP_ADD, calc(g, OP_MUL, centred, times(g, g->dys[1], 2)), dx);
	}
	g->dxs[0] = build_expanded(&g->b, times(g, dx, share), shape);
}
