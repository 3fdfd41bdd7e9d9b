// SPDX-License-Identifier: MIT
/* The forms of other quantisers, brought to 8 bits or symmetric 16 with fixed scales. */
#include "compiler/passes/respell/rules.h"

#define MAX_MOVES 8

struct grid {
	double step, zero;
};

static bool read_grid(const struct node *node, struct grid *grid)
{
	grid->zero = 0;
	return node && node->inputs[1]->dtype == DTYPE_FLOAT32 &&
	       scalar_value(node->inputs[1], &grid->step) && grid->step > 0 &&
	       (!node_input(node, 2) || scalar_value(node->inputs[2], &grid->zero));
}

static struct tensor *clip_to_steps(const struct builder *b, struct tensor *x, struct grid grid,
				    double low, double high)
{
	return build(b, OP_CLIP, x, build_scalar(b, DTYPE_FLOAT32, (low - grid.zero) * grid.step),
		     build_scalar(b, DTYPE_FLOAT32, (high - grid.zero) * grid.step));
}

/* Brevitas spells fewer than 8 bits as a Clip of the integers. */
bool clip_before_rounding(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct node *rounding =
		node->op == OP_CLIP ? made_by(node->inputs[0], OP_QUANTIZE_LINEAR) : NULL;
	struct node *moved;
	struct grid grid;
	double low, high;

	if (!read_grid(rounding, &grid) || rounding->inputs[0]->dtype != DTYPE_FLOAT32 ||
	    dtype_size(node->inputs[0]->dtype) > 2)
		return false;
	low = (double)integer_lowest(node->inputs[0]->dtype);
	high = (double)integer_highest(node->inputs[0]->dtype);
	if ((node_input(node, 1) && !scalar_value(node->inputs[1], &low)) ||
	    (node_input(node, 2) && !scalar_value(node->inputs[2], &high)))
		return false;
	moved = build_node(&b, OP_QUANTIZE_LINEAR,
			   TENSORS(clip_to_steps(&b, rounding->inputs[0], grid, low, high),
				   rounding->inputs[1], node_input(rounding, 2)));
	attr_copy_all(pass->graph, moved, rounding);
	return pass_replace(pass, node, build_finish(&b, moved));
}

/*
 * The device's 16 bits have no zero point. Off centre they take every second step, which reaches
 * both ends of the range and is never more than one step out.
 */
bool centre_wide_rounding(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct node *rounding = node->op == OP_DEQUANTIZE_LINEAR
					? made_by(node->inputs[0], OP_QUANTIZE_LINEAR)
					: NULL;
	enum dtype stored = rounding ? node->inputs[0]->dtype : DTYPE_NONE;
	struct tensor *x, *step, *zero;
	struct grid grid, back;
	bool centred;

	if ((stored != DTYPE_UINT16 && stored != DTYPE_INT16) || !read_grid(rounding, &grid) ||
	    !read_grid(node, &back) || back.step != grid.step || back.zero != grid.zero ||
	    rounding->inputs[0]->dtype != DTYPE_FLOAT32 || node->outputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	centred = (double)integer_lowest(stored) - grid.zero == INT16_MIN;
	if (centred && stored == DTYPE_INT16)
		return false;
	x = rounding->inputs[0];
	if (!centred)
		x = clip_to_steps(&b, x, grid, (double)integer_lowest(stored),
				  (double)integer_highest(stored));
	step = build_scalar(&b, DTYPE_FLOAT32, centred ? grid.step : 2 * grid.step);
	zero = build_scalar(&b, DTYPE_INT16, 0);
	x = build(&b, OP_QUANTIZE_LINEAR, x, step, zero);
	return pass_replace(pass, node, build(&b, OP_DEQUANTIZE_LINEAR, x, step, zero));
}

static bool only_rearranges(const struct node *node, int input)
{
	return !input && (node->op == OP_TRANSPOSE || node_has(node, TRAIT_RESHAPES));
}

static bool is_only_cast(const struct tensor *sums, int depth)
{
	for_each_use(use, sums) {
		const struct tensor *next = use->node->outputs[0];

		if (use->node->op == OP_CAST
			    ? next->dtype != DTYPE_FLOAT32
			    : depth == MAX_MOVES || !only_rearranges(use->node, use->index) ||
				      !is_only_cast(next, depth + 1))
			return false;
	}
	return !sums->is_output;
}

/* How many products with constant weights read the integers, or -1 if anything else does. */
static int count_products(const struct tensor *x, const struct tensor *zero, int depth)
{
	int count = 0;

	for_each_use(use, x) {
		const struct node *node = use->node;
		int found = -1;

		if (depth < MAX_MOVES && only_rearranges(node, use->index))
			found = count_products(node->outputs[0], zero, depth + 1);
		else if ((node->op == OP_CONV_INTEGER || node->op == OP_MATMUL_INTEGER) &&
			 !use->index && node->inputs[1]->data && node_input(node, 2) == zero &&
			 is_only_cast(node->outputs[0], 0))
			found = 1;
		if (found < 0)
			return -1;
		count += found;
	}
	return x->is_output ? -1 : count;
}

static void multiply_reals(struct graph *graph, struct node *node)
{
	struct builder b = builder_before(graph, node);
	struct tensor *weights = build_cast(&b, node->inputs[1], DTYPE_FLOAT32);
	struct tensor *zero = node_input(node, 3);
	int64_t by_filter[MAX_RANK] = { -1, 1, 1, 1, 1 };

	if (zero && node->op == OP_CONV_INTEGER)
		zero = build_reshape(&b, zero, by_filter, node->inputs[1]->shape.rank);
	if (node_input(node, 3))
		weights = build(&b, OP_SUB, weights, build_cast(&b, zero, DTYPE_FLOAT32));
	node->op = node->op == OP_CONV_INTEGER ? OP_CONV : OP_MATMUL;
	node_set_input(node, 1, weights);
	node_resize_inputs(graph, node, 2);
}

/* A scale of 1 and no rounding satisfy the rest of the model as well as a scale found at each run.
 */
bool drop_dynamic_rounding(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct tensor *zero;
	int products;

	if (node->op != OP_DYNAMIC_QUANTIZE_LINEAR || node->output_count != 3 ||
	    node->inputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	zero = node->outputs[2];
	products = count_products(node->outputs[0], zero, 0);
	for_each_use(use, zero)
		products--;
	if (products || zero->is_output || node->outputs[1]->is_output)
		return false;
	while (zero->uses && !pass->graph->arena.failed)
		multiply_reals(pass->graph, zero->uses->node);
	build_into(&b, build_scalar(&b, DTYPE_FLOAT32, 1), node->outputs[1]);
	return pass_replace(pass, node, node->inputs[0]);
}
