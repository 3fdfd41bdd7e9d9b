// SPDX-License-Identifier: MIT
/* Recognises norms and softmax that an exporter spelled out. fold_affine() adds scale and bias. */
#include <math.h>

#include "compiler/passes/spread.h"

#define MAX_STEPS 8

struct norm {
	struct term x;
	struct spread spread; /* which elements share their statistics */
	bool centred;
	double epsilon;
};

static const struct term no_term;

/* What the reduction `sum` adds up to make the term a mean, however that divides by the count. */
static struct term summed_to_mean(struct pass *pass, struct term term, const struct spread *spread,
				  enum op sum)
{
	struct dim count = spread_size(spread, true);
	double gain = 1, scalar = 1;

	for (int i = 0; i < MAX_STEPS; i++) {
		struct term inner = term_beside_scalar(pass, term, OP_MUL, &scalar);

		if (!inner.tensor) {
			inner = term_beside_scalar(pass, term, OP_DIV, &scalar);
			scalar = 1 / scalar;
		}
		if (!inner.tensor)
			break;
		gain *= scalar;
		term = inner;
	}
	if (!term.tensor || !spread_equal(&term.spread, spread))
		return no_term;
	if (sum != OP_REDUCE_MEAN)
		gain *= dim_is_number(count) ? (double)count.factor : 0;
	return nearly(gain, 1) ? term_reduced(pass, term, sum) : no_term;
}

static struct term averaged(struct pass *pass, struct term term, const struct spread *spread)
{
	struct term x = summed_to_mean(pass, term, spread, OP_REDUCE_MEAN);

	return x.tensor ? x : summed_to_mean(pass, term, spread, OP_REDUCE_SUM);
}

/* x, if the term is mean(x * x). */
static struct term mean_squared(struct pass *pass, struct term term, const struct spread *spread)
{
	struct term x = summed_to_mean(pass, term, spread, OP_REDUCE_SUM_SQUARE);

	return x.tensor ? x : term_base(pass, averaged(pass, term, spread), 2);
}

/* x, if the term is x - mean(x). */
static struct term uncentred(struct pass *pass, struct term term, const struct spread *spread)
{
	struct term x = term_input(pass, term, OP_SUB, 0);

	return term_is(x, averaged(pass, term_input(pass, term, OP_SUB, 1), spread)) ? x : no_term;
}

/* Fills in the norm that the term, a variance plus epsilon, belongs to. */
static bool match_variance(struct pass *pass, struct term term, struct norm *norm)
{
	struct term variance = term_beside_scalar(pass, term, OP_ADD, &norm->epsilon), squares,
		    mean;

	if (!variance.tensor)
		return false;
	norm->spread = variance.spread;
	/* The one-pass form can come out negative, and is clamped. */
	if (made_by(variance.tensor, OP_RELU))
		variance = term_input(pass, variance, OP_RELU, 0);
	if (made_by(variance.tensor, OP_SUB)) {
		mean = term_base(pass, term_input(pass, variance, OP_SUB, 1), 2);
		norm->x = mean_squared(pass, term_input(pass, variance, OP_SUB, 0), &norm->spread);
		norm->centred = true;
		return term_is(norm->x, averaged(pass, mean, &norm->spread));
	}
	squares = mean_squared(pass, variance, &norm->spread);
	norm->x = uncentred(pass, squares, &norm->spread);
	norm->centred = norm->x.tensor;
	if (!norm->centred)
		norm->x = squares;
	return term_is(norm->x, norm->x);
}

static bool is_numerator(struct pass *pass, struct term term, const struct norm *norm)
{
	return term_is(norm->centred ? uncentred(pass, term, &norm->spread) : term, norm->x);
}

/* 1 / sqrt(variance + epsilon), perhaps times a constant that then multiplies the result as is. */
static bool match_multiplier(struct pass *pass, struct term term, const struct node *product,
			     struct norm *norm, struct tensor **scale)
{
	const struct node *node = made_by(term.tensor, OP_MUL);

	*scale = NULL;
	for (int side = 0; node && side < 2; side++) {
		if (node->inputs[side]->data &&
		    (product->inputs[0] == term.tensor || product->inputs[1] == term.tensor)) {
			*scale = node->inputs[side];
			term = term_input(pass, term, OP_MUL, !side);
			break;
		}
	}
	return match_variance(pass, term_base(pass, term, -0.5), norm);
}

static struct tensor *reshaped_like(struct pass *pass, const struct builder *b, struct tensor *x,
				    struct tensor *like)
{
	const struct facts *facts = facts_of(&pass->facts, like);
	struct tensor *fixed;

	if (!x || shape_is_known(&like->shape))
		return build_reshape(b, x, like->shape.dims, like->shape.rank);
	fixed = build_fixed_reshape(pass, b, x, facts->dims, facts->rank);
	return fixed ? fixed : build(b, OP_RESHAPE, x, build(b, OP_SHAPE, like));
}

/* Whether, a few element-wise steps back, it came out of a channels-last operator. */
static bool looks_channels_first(const struct tensor *x)
{
	int perm[MAX_RANK], rank;

	for (int i = 0; i < MAX_STEPS && x->producer && node_has(x->producer, TRAIT_ELEMENTWISE);
	     i++)
		x = x->producer->inputs[0];
	rank = node_permutation(x->producer, perm);
	return perm_is_channels_first(perm, rank);
}

/* How many groups make the spread that of a group norm of `x`, or 0. */
static int64_t count_groups(const struct facts *x, const struct spread *spread, bool channels_first)
{
	struct dim groups, channels;
	struct spread expected = { 0 };

	if (x->rank < 3)
		return 0;
	groups = dim_over(spread_size(spread, false), x->dims[0]);
	channels = x->dims[channels_first ? 1 : x->rank - 1];
	if (!dim_is_number(groups) || !dim_is_number(channels))
		return 0;
	spread_append(&expected, x->dims[0], false);
	if (!channels_first)
		spread_append(&expected, dim_product(x->dims, 1, x->rank - 1), true);
	spread_append(&expected, groups, false);
	spread_append(&expected, dim_over(channels, groups), true);
	if (channels_first)
		spread_append(&expected, dim_product(x->dims, 2, x->rank), true);
	return spread_equal(&expected, spread) ? groups.factor : 0;
}

static struct tensor *build_group_norm(struct pass *pass, const struct builder *b, struct tensor *x,
				       int64_t groups, bool channels_first, double epsilon)
{
	const struct facts *facts = facts_of(&pass->facts, x);
	int64_t channels = facts->dims[channels_first ? 1 : facts->rank - 1].factor;
	struct tensor *ones = build_filled(b, channels, 1), *output;
	struct node *node = build_node(b, OP_GROUP_NORMALIZATION,
				       TENSORS(x, ones, build_filled(b, channels, 0)));

	if (!node)
		return NULL;
	output = node->outputs[0];
	attr_set_int(b->graph, node, "num_groups", groups);
	attr_set_float(b->graph, node, "epsilon", (float)epsilon);
	if (channels_first)
		build_channels_last(b->graph, node);
	else
		build_finish(b, node);
	facts_copy(&pass->facts, output, x);
	return output;
}

struct tensor *build_axis_norm(struct pass *pass, const struct builder *b, enum op op,
			       struct tensor *x, int axis, double epsilon)
{
	const struct facts *facts = facts_of(&pass->facts, x);
	struct tensor *ones = build_filled(b, facts->dims[axis].factor, 1);
	int there[MAX_RANK], back[MAX_RANK], rank = facts->rank;
	struct node *node;

	for (int i = 0; i < rank; i++) {
		there[i] = i == rank - 1 ? axis : i + (i >= axis);
		back[there[i]] = i;
	}
	node = build_node(b, op, TENSORS(build_transpose(b, x, there, rank), ones));
	attr_set_float(b->graph, node, "epsilon", (float)epsilon);
	return build_transpose(b, build_finish(b, node), back, rank);
}

/* The norm's input in the shape of `result`: the first of its reshapes on the way that has it. */
static struct tensor *in_shape_of(struct pass *pass, const struct builder *b, struct tensor *x,
				  struct tensor *result)
{
	const struct facts *facts = facts_of(&pass->facts, result);
	struct tensor *reshaped;
	int steps = 0;

	if (facts_same_shape(facts_of(&pass->facts, x), facts))
		return x;
	for_each_use(use, x) {
		if (steps++ == MAX_STEPS)
			break;
		if (node_has(use->node, TRAIT_RESHAPES) &&
		    facts_known(&pass->facts, use->node->outputs[0]) &&
		    facts_same_shape(facts_of(&pass->facts, use->node->outputs[0]), facts))
			return use->node->outputs[0];
	}
	reshaped = build_fixed_reshape(pass, b, x, facts->dims, facts->rank);
	facts_copy(&pass->facts, reshaped, result);
	return reshaped;
}

/* NULL if no operator takes such elements together. */
static struct tensor *build_norm(struct pass *pass, const struct builder *b,
				 const struct norm *norm, struct tensor *result)
{
	struct tensor *source = norm->x.tensor, *x = in_shape_of(pass, b, source, result);
	const struct facts *facts = facts_of(&pass->facts, source);
	int axis = spread_axis(facts_of(&pass->facts, result), &norm->spread);
	int64_t first = count_groups(facts, &norm->spread, true);
	int64_t last = count_groups(facts, &norm->spread, false);
	enum op op = norm->centred ? OP_LAYER_NORMALIZATION : OP_RMS_NORMALIZATION;
	bool channels_first = first && (!last || looks_channels_first(source));

	if (!x)
		return NULL;
	pass_release(pass, x);
	if (axis >= 0 && !dim_is_number(facts_of(&pass->facts, result)->dims[axis]))
		axis = -1;
	/* Groups that were merged into one axis pass for a layer norm; the reshape gives them away.
	 */
	if (norm->centred && (first || last) && (axis < 0 || (x != source && facts->rank > 3)))
		return reshaped_like(pass, b,
				     build_group_norm(pass, b, source,
						      channels_first ? first : last, channels_first,
						      norm->epsilon),
				     x);
	return axis < 0 ? NULL : build_axis_norm(pass, b, op, x, axis, norm->epsilon);
}

static bool replace_norm(struct pass *pass, struct node *node, const struct norm *norm,
			 struct tensor *scale, struct tensor *bias)
{
	struct builder b = builder_before(pass->graph, node);
	struct dim groups = spread_size(&norm->spread, false);
	struct tensor *result;

	if (groups.opaque || !(norm->epsilon >= 0))
		return false;
	result = build_norm(pass, &b, norm, node->outputs[0]);
	if (!result)
		return false;
	if (scale)
		result = build(&b, OP_MUL, result, scale);
	return pass_replace(pass, node, bias ? build(&b, OP_ADD, result, bias) : result);
}

/* TensorFlow's form: x * multiplier + (bias - mean * multiplier). */
static bool recognise_folded_norm(struct pass *pass, struct node *node, struct term root)
{
	for (int choice = 0; choice < 8; choice++) {
		int side = choice & 1, x_side = choice >> 1 & 1, mean_side = choice >> 2;
		const struct node *scaled = made_by(node->inputs[side], OP_MUL);
		const struct node *shift = made_by(node->inputs[!side], OP_SUB);
		const struct node *offset = made_by(node_input(shift, 1), OP_MUL);
		struct term product, mean;
		struct tensor *scale;
		struct norm norm;

		if (!scaled || !offset || !shift->inputs[0]->data ||
		    offset->inputs[!mean_side] != scaled->inputs[!x_side])
			continue;
		product = term_input(pass, root, OP_ADD, side);
		mean = term_input(pass, term_input(pass, root, OP_ADD, !side), OP_SUB, 1);
		mean = term_input(pass, mean, OP_MUL, mean_side);
		if (match_multiplier(pass, term_input(pass, product, OP_MUL, !x_side), scaled,
				     &norm, &scale) &&
		    norm.centred && term_is(term_input(pass, product, OP_MUL, x_side), norm.x) &&
		    term_is(averaged(pass, mean, &norm.spread), norm.x))
			return replace_norm(pass, node, &norm, scale, shift->inputs[0]);
	}
	return false;
}

bool recognise_norm(struct pass *pass, struct node *node)
{
	struct tensor *scale = NULL;
	struct norm norm;
	struct term root;

	if ((node->op != OP_ADD && node->op != OP_MUL && node->op != OP_DIV) ||
	    node->outputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	root = term_of(pass, node->outputs[0]);
	if (node->op == OP_ADD)
		return recognise_folded_norm(pass, node, root);
	for (int side = node->op == OP_DIV; side < 2; side++) {
		struct term factor = term_input(pass, root, node->op, side);
		bool matched = node->op == OP_DIV
				       ? match_variance(pass, term_base(pass, factor, 0.5), &norm)
				       : match_multiplier(pass, factor, node, &norm, &scale);

		if (matched && is_numerator(pass, term_input(pass, root, node->op, !side), &norm))
			return replace_norm(pass, node, &norm, scale, NULL);
	}
	return false;
}

/* Keras writes its norms as a batch norm, on its own statistics, of 1 x groups x rest x 1. */
bool recognise_batch_norm_of_groups(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct node *transpose =
		node->op == OP_BATCH_NORMALIZATION ? node->inputs[0]->producer : NULL;
	int perm[MAX_RANK], rank = node_permutation(transpose, perm);
	struct norm norm = { .centred = true };
	struct term mean, variance, squares;
	struct tensor *grouped, *result;
	const struct facts *facts;

	if (!transpose || !rank || perm[rank - 1] != 1 || node->inputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	grouped = transpose->inputs[0];
	facts = facts_of(&pass->facts, grouped);
	for (int axis = 0; axis < facts->rank; axis++)
		spread_append(&norm.spread, facts->dims[axis], axis != 1);
	norm.x = term_of(pass, grouped);
	norm.epsilon = attr_float(node, "epsilon");
	mean = term_spread(pass, node->inputs[3], &norm.spread);
	variance = term_spread(pass, node->inputs[4], &norm.spread);
	squares = mean_squared(pass, variance, &norm.spread);
	if (!term_is(norm.x, averaged(pass, mean, &norm.spread)) ||
	    !term_is(norm.x, uncentred(pass, squares, &norm.spread)))
		return false;
	result = build_norm(pass, &b, &norm, norm.x.tensor);
	if (!result)
		return false;
	result = build_transpose(&b, reshaped_like(pass, &b, result, grouped), perm, rank);
	if (!only_repeats(node->inputs[1], 1))
		result = build(&b, OP_MUL, result, node->inputs[1]);
	if (!only_repeats(node->inputs[2], 0))
		result = build(&b, OP_ADD, result, node->inputs[2]);
	return pass_replace(pass, node, result);
}

/* PyTorch writes a group norm as an instance norm of N x groups x rest. */
bool recognise_regrouped_norm(struct pass *pass, struct node *node)
{
	struct builder b = builder_before(pass->graph, node);
	struct node *transpose =
		node->op == OP_INSTANCE_NORMALIZATION ? node->inputs[0]->producer : NULL;
	struct tensor *grouped, *x, *result;
	int perm[MAX_RANK];
	struct spread spread;
	int64_t groups;

	if (!transpose || node_permutation(transpose, perm) != 3 ||
	    !perm_is_channels_first(perm, 3) || node->inputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	grouped = transpose->inputs[0];
	if (!node_has(grouped->producer, TRAIT_RESHAPES))
		return false;
	x = grouped->producer->inputs[0];
	spread = spread_over(facts_of(&pass->facts, grouped), 2, 3);
	groups = count_groups(facts_of(&pass->facts, x), &spread, true);
	if (!groups)
		return false;
	result = build_group_norm(pass, &b, x, groups, true, attr_float(node, "epsilon"));
	result = build_transpose(&b, reshaped_like(pass, &b, result, grouped), perm, 3);
	result = build(&b, OP_MUL, result, node->inputs[1]);
	return pass_replace(pass, node, build(&b, OP_ADD, result, node->inputs[2]));
}

/* Given the exponents `x`, their term, and the sums of their exponentials. */
static bool replace_with_softmax(struct pass *pass, struct node *node, enum op op, struct tensor *x,
				 struct term exponents, struct term sums)
{
	struct builder b = builder_before(pass->graph, node);
	int axis = spread_axis(facts_of(&pass->facts, node->outputs[0]), &sums.spread);
	struct term maxima = term_input(pass, exponents, OP_SUB, 1);

	if (axis < 0 || x->shape.rank != node->outputs[0]->shape.rank)
		return false;
	if (made_by(x, OP_SUB) && spread_equal(&maxima.spread, &sums.spread) &&
	    term_is(term_input(pass, exponents, OP_SUB, 0),
		    term_reduced(pass, maxima, OP_REDUCE_MAX)))
		x = x->producer->inputs[0];
	return pass_replace(pass, node, build_with(&b, op, "axis", axis, x));
}

static bool recognise_log_softmax(struct pass *pass, struct node *node)
{
	struct term root = term_of(pass, node->outputs[0]);
	struct term exponents = term_input(pass, root, OP_SUB, 0);
	struct term sums = term_input(pass, term_input(pass, root, OP_SUB, 1), OP_LOG, 0);
	struct term exponentials = term_reduced(pass, sums, OP_REDUCE_SUM);

	return term_is(exponents, term_input(pass, exponentials, OP_EXP, 0)) &&
	       replace_with_softmax(pass, node, OP_LOG_SOFTMAX, node->inputs[0], exponents, sums);
}

bool recognise_softmax(struct pass *pass, struct node *node)
{
	struct node *power = node->op == OP_DIV ? made_by(node->inputs[0], OP_EXP) : NULL;
	struct term root, exponentials, sums;

	if (!power)
		return node->op == OP_SUB && recognise_log_softmax(pass, node);
	root = term_of(pass, node->outputs[0]);
	exponentials = term_input(pass, root, OP_DIV, 0);
	sums = term_input(pass, root, OP_DIV, 1);
	return term_is(exponentials, term_reduced(pass, sums, OP_REDUCE_SUM)) &&
	       replace_with_softmax(pass, node, OP_SOFTMAX, power->inputs[0],
				    term_input(pass, exponentials, OP_EXP, 0), sums);
}
