// SPDX-License-Identifier: MIT
/* Reductions that no pool covers, and scaling to unit length. */
#include <math.h>

#include "compiler/passes/respell/rules.h"
#include "compiler/passes/spread.h"

/* A floor under a length that is this small matters only to a vector of zeroes. */
#define NEGLIGIBLE_LENGTH 1.01e-6
#define MAX_STEPS 8

/* Looks past an added or clamping epsilon, if that is at most `limit`. */
static struct term past_floor(struct pass *pass, struct term term, double limit, double *floor)
{
	const struct node *clip = made_by(term.tensor, OP_CLIP);
	struct term inner = term_beside_scalar(pass, term, OP_ADD, floor);

	if (!inner.tensor)
		inner = term_beside_scalar(pass, term, OP_MAX, floor);
	if (clip && (!node_input(clip, 2) || is_filled_with(clip->inputs[2], INFINITY)) &&
	    scalar_value(node_input(clip, 1), floor))
		inner = term_input(pass, term, OP_CLIP, 0);
	if (inner.tensor && *floor >= 0 && *floor <= limit)
		return inner;
	*floor = 0;
	return term;
}

/* x, if the term is the sum of its squares. `epsilon` is what is added to that. */
static struct term squared_length_of(struct pass *pass, struct term term, struct spread *spread,
				     double *epsilon)
{
	double limit =
		made_by(term.tensor, OP_ADD) ? INFINITY : NEGLIGIBLE_LENGTH * NEGLIGIBLE_LENGTH;

	term = past_floor(pass, term, limit, epsilon);
	*spread = term.spread;
	if (made_by(term.tensor, OP_REDUCE_SUM_SQUARE))
		return term_reduced(pass, term, OP_REDUCE_SUM_SQUARE);
	return term_base(pass, term_reduced(pass, term, OP_REDUCE_SUM), 2);
}

static struct term length_of(struct pass *pass, struct term term, struct spread *spread,
			     double *epsilon)
{
	double floor;
	struct term x;

	term = past_floor(pass, term, NEGLIGIBLE_LENGTH, &floor);
	*spread = term.spread;
	*epsilon = 0;
	x = made_by(term.tensor, OP_REDUCE_L2)
		    ? term_reduced(pass, term, OP_REDUCE_L2)
		    : squared_length_of(pass, term_base(pass, term, 0.5), spread, epsilon);
	*epsilon += floor * floor;
	return x;
}

static bool replace_with_norm(struct pass *pass, struct node *node, struct tensor *x, int axis,
			      double epsilon)
{
	struct builder b = builder_before(pass->graph, node);
	double count = axis >= 0 && shape_equal(&x->shape, &node->outputs[0]->shape)
			       ? (double)x->shape.dims[axis]
			       : 0;

	if (count < 1)
		return false;
	x = build_axis_norm(pass, &b, OP_RMS_NORMALIZATION, x, axis, fmax(epsilon / count, 1e-30));
	return pass_replace(pass, node,
			    build(&b, OP_MUL, x, build_scalar(&b, DTYPE_FLOAT32, 1 / sqrt(count))));
}

/* x / |x| is an RMS norm, but for the root of the count. */
bool unit_length_to_norm(struct pass *pass, struct node *node)
{
	struct tensor *output = node->outputs[0];

	if (!output || output->dtype != DTYPE_FLOAT32 || output->shape.rank < 1)
		return false;
	if (node->op == OP_LP_NORMALIZATION && attr_int(node, "p") == 2)
		return replace_with_norm(pass, node, node->inputs[0], node_axis(node), 0);
	for (int side = node->op == OP_DIV; (node->op == OP_DIV || node->op == OP_MUL) && side < 2;
	     side++) {
		struct term root = term_of(pass, output), x;
		struct term factor = term_input(pass, root, node->op, side);
		struct spread spread;
		double epsilon;

		x = node->op == OP_DIV ? length_of(pass, factor, &spread, &epsilon)
				       : squared_length_of(pass, term_base(pass, factor, -0.5),
							   &spread, &epsilon);
		if (term_is(x, term_input(pass, root, node->op, !side)))
			return replace_with_norm(
				pass, node, node->inputs[!side],
				spread_axis(facts_of(&pass->facts, output), &spread), epsilon);
	}
	return false;
}

static bool is_layer(const struct node *node)
{
	return op_info(node->op)->device == DEVICE_CONV ||
	       op_info(node->op)->device == DEVICE_MATMUL;
}

/* A sum becomes a product, and a product alone between two CPU operators is not worth the trip. */
static bool is_near_layer(const struct node *node, bool forwards)
{
	for (int i = 0; i < MAX_STEPS; i++) {
		const struct use *use = node->outputs[0] ? node->outputs[0]->uses : NULL;

		node = !forwards ? node->inputs[node->inputs[0]->data && node_input(node, 1)]
					   ->producer
		       : use ? use->node
			     : NULL;
		if (!node || op_info(node->op)->device == DEVICE_NONE)
			return false;
		if (is_layer(node))
			return true;
	}
	return true;
}

/* The rows become the width of an image of one channel. */
static struct tensor *largest_of_rows(const struct builder *b, struct tensor *x, int rank,
				      int64_t count)
{
	struct tensor *shape =
		build_joined(b, 0, TENSORS(build_sizes(b, x, 0, rank - 1), build_ints(b, INTS(1))));
	struct node *pool =
		build_node(b, OP_MAX_POOL, TENSORS(build_reshape(b, x, INTS(0, -1, count, 1))));

	attr_set_ints(b->graph, pool, "kernel_shape", INTS(1, count));
	return build(b, OP_RESHAPE, build_finish(b, pool), shape);
}

static struct tensor *reduce_rows(const struct builder *b, enum op op, struct tensor *x, int rank,
				  int64_t count)
{
	struct tensor *column;

	if (op == OP_REDUCE_MAX)
		return largest_of_rows(b, x, rank, count);
	if (op == OP_REDUCE_MIN)
		return build(b, OP_NEG, largest_of_rows(b, build(b, OP_NEG, x), rank, count));
	if (op == OP_REDUCE_L1)
		x = build(b, OP_ABS, x);
	if (op == OP_REDUCE_L2 || op == OP_REDUCE_SUM_SQUARE)
		x = build(b, OP_MUL, x, x);
	column = build_filled(b, count, op == OP_REDUCE_MEAN ? 1 / (float)count : 1);
	return build(b, OP_MATMUL, x, build_view(b, column, SHAPE_OF(count, 1)));
}

/* Means and maxima between the first axis and the last of an image become pools later. */
static bool suits_rows(const struct node *node, const bool *reduced)
{
	const struct shape *shape = &node->inputs[0]->shape;
	bool pools = node->op == OP_REDUCE_MEAN || node->op == OP_REDUCE_MAX;

	if (node->op == OP_REDUCE_PROD || node->op == OP_REDUCE_LOG_SUM ||
	    node->op == OP_REDUCE_LOG_SUM_EXP || reduced[0] ||
	    (pools && shape->rank <= 4 && !reduced[shape->rank - 1]))
		return false;
	for (int axis = 0; axis < shape->rank; axis++)
		if (reduced[axis] && (shape->dims[axis] < 1 || shape->dims[axis] > INT16_MAX))
			return false;
	return is_near_layer(node, false) || is_near_layer(node, true);
}

bool reduce_along_rows(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct tensor *x = node_has(node, TRAIT_REDUCES) ? node->inputs[0] : NULL;
	const struct shape *shape = x ? &x->shape : NULL;
	bool reduced[MAX_RANK];
	enum op op = node->op;
	struct error ignored;

	if (!x || x->dtype != DTYPE_FLOAT32 || shape->rank < 2 || !node_input(node, 1) ||
	    !node->inputs[1]->data || shape_elements(&node->inputs[1]->shape) < 1 ||
	    facts_of(&pass->facts, x)->may_be_empty || reduce_resolve(node, reduced, &ignored) ||
	    !suits_rows(node, reduced))
		return false;
	for (int axis = shape->rank - 1; axis > 0; axis--) {
		if (!reduced[axis])
			continue;
		x = build_swap_with_last(&b, x, axis, shape->rank);
		x = reduce_rows(&b, op, x, shape->rank, shape->dims[axis]);
		x = build_swap_with_last(&b, x, axis, shape->rank);
		if (op == OP_REDUCE_L1 || op == OP_REDUCE_L2 || op == OP_REDUCE_SUM_SQUARE)
			op = OP_REDUCE_SUM;
	}
	if (node->op == OP_REDUCE_L2)
		x = build(&b, OP_SQRT, x);
	if (!attr_int(node, "keepdims"))
		x = build(&b, OP_SQUEEZE, x, node->inputs[1]);
	return pass_replace(pass, node, x);
}
