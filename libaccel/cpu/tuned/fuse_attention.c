// SPDX-License-Identifier: MIT
/* Finds attention that is spelled out as products, so that its scores are never all in memory. */
#include <math.h>
#include <string.h>

#include "compiler/graph/build.h"
#include "compiler/passes/pass.h"
#include "libaccel/cpu/tuned/fuse.h"

#define MOST_NODES 10

static const int swap_tokens_and_heads[] = { 0, 2, 1, 3 };

struct match {
	const bool *kept;
	struct tensor *queries, *keys, *values, *mask; /* the keys are transposed */
	double scale;
	bool zeroes_hidden_rows;
	struct node *nodes[MOST_NODES]; /* readers come before what they read */
	int count;
};

static bool is_matched(const struct match *match, const struct node *node)
{
	for (int i = 0; i < match->count; i++)
		if (match->nodes[i] == node)
			return true;
	return false;
}

/* The producer, if it has this operator and only the nodes matched so far need it. */
static struct node *take(struct match *match, const struct tensor *tensor, enum op op)
{
	struct node *node = made_by(tensor, op);

	if (!node || match->count == MOST_NODES || node->on_device || node->cpu_reason ||
	    node->fusion || tensor->is_output || (match->kept && match->kept[tensor->id]))
		return NULL;
	for_each_use(use, tensor)
		if (!is_matched(match, use->node))
			return NULL;
	/* One Transpose may give two of the queries, keys and values. */
	if (!is_matched(match, node))
		match->nodes[match->count++] = node;
	return node;
}

/* Looks through a product or quotient with a positive number. */
static struct tensor *take_scale(struct match *match, struct tensor *tensor)
{
	const struct node *node = tensor->producer;
	struct tensor *scaled;
	double factor;

	if (!node || (node->op != OP_MUL && node->op != OP_DIV) ||
	    !(scaled = scalar_operand(node, &factor)))
		return tensor;
	factor = node->op == OP_DIV ? match->scale / factor : match->scale * factor;
	if (factor <= 0 || !isnormal((float)factor) || !take(match, tensor, node->op))
		return tensor;
	match->scale = factor;
	return scaled;
}

/* PyTorch follows its softmax with Where(IsNaN(x), 0, x), for rows that a mask hides wholly. */
static struct tensor *take_guard(struct match *match, struct tensor *tensor)
{
	const struct node *where = made_by(tensor, OP_WHERE);
	const struct node *test = where ? made_by(where->inputs[0], OP_IS_NAN) : NULL;

	match->zeroes_hidden_rows =
		test && test->inputs[0] == where->inputs[2] && scalar_is(where->inputs[1], 0) &&
		take(match, tensor, OP_WHERE) && take(match, where->inputs[0], OP_IS_NAN);
	return match->zeroes_hidden_rows ? where->inputs[2] : tensor;
}

static bool take_product(struct match *match, struct tensor *scores)
{
	const struct node *product = take(match, take_scale(match, scores), OP_MATMUL);

	if (!product || product->inputs[0] == product->inputs[1])
		return false;
	match->queries = take_scale(match, product->inputs[0]);
	match->keys = take_scale(match, product->inputs[1]);
	return true;
}

static bool take_scores(struct match *match, struct tensor *scores)
{
	const struct node *sum = take(match, scores, OP_ADD);

	for (int side = 0; sum && side < 2 && sum->inputs[0] != sum->inputs[1]; side++) {
		struct match attempt = *match;

		attempt.mask = sum->inputs[!side];
		if (shape_equal(&sum->inputs[side]->shape, &scores->shape) &&
		    take_product(&attempt, sum->inputs[side])) {
			*match = attempt;
			return true;
		}
	}
	return !sum && take_product(match, scores);
}

static bool shapes_suit(const struct match *match, const struct shape *scores)
{
	const struct tensor *parts[] = { match->queries, match->keys, match->values };
	const struct shape *mask = match->mask ? &match->mask->shape : NULL;
	const int rank = scores->rank;

	if (rank < 2 || shape_elements(scores) <= 0)
		return false;
	/* A constant is better packed once, as a MatMul does. */
	for (int i = 0; i < 3; i++)
		if (parts[i]->data || parts[i]->shape.rank != rank ||
		    shape_elements(&parts[i]->shape) <= 0 ||
		    memcmp(parts[i]->shape.dims, scores->dims, (rank - 2) * sizeof(int64_t)) != 0)
			return false;
	return !mask || (mask->rank > 0 && shape_is_known(mask) && (rank == 4 || mask->rank < 4) &&
			 mask->dims[mask->rank - 1] == scores->dims[rank - 1]);
}

static bool find(struct match *match, struct node *last)
{
	const struct node *softmax;

	match->nodes[match->count++] = last;
	match->values = last->inputs[1];
	softmax = take(match, take_guard(match, last->inputs[0]), OP_SOFTMAX);
	return softmax && last->inputs[0] != last->inputs[1] &&
	       node_axis(softmax) == softmax->inputs[0]->shape.rank - 1 &&
	       shape_equal(&softmax->inputs[0]->shape, &last->inputs[0]->shape) &&
	       take_scores(match, softmax->inputs[0]) &&
	       shapes_suit(match, &softmax->inputs[0]->shape);
}

/* Of [..., heads, tokens, size], with any number of leading axes. */
static int64_t head_count(const struct shape *shape)
{
	return shape->rank > 2 ? shape->dims[shape->rank - 3] : 1;
}

static bool swaps_tokens_and_heads(const int *perm, int rank)
{
	for (int axis = 0; axis < rank - 3; axis++)
		if (perm[axis] != axis)
			return false;
	return rank > 2 && perm[rank - 3] == rank - 2 && perm[rank - 2] == rank - 3;
}

/* In one of the two forms that Attention takes: where it can, the one that needs no Transpose. */
static struct tensor *build_heads(const struct builder *b, struct match *match, struct tensor *x,
				  bool flipped)
{
	const int rank = x->shape.rank;
	const int64_t heads = head_count(&x->shape), tokens = x->shape.dims[rank - 2 + flipped],
		      size = x->shape.dims[rank - 1 - flipped];
	const int64_t batch = shape_elements(&x->shape) / heads / tokens / size;
	const struct node *transpose = made_by(x, OP_TRANSPOSE);
	int perm[MAX_RANK], last;

	if (transpose && node_permutation(transpose, perm) == rank &&
	    take(match, x, OP_TRANSPOSE)) {
		x = transpose->inputs[0];
	} else {
		for (int axis = 0; axis < rank; axis++)
			perm[axis] = axis;
	}
	last = perm[rank - 1];
	perm[rank - 1] = perm[rank - 1 - flipped];
	perm[rank - 1 - flipped] = last;
	if (swaps_tokens_and_heads(perm, rank))
		return build_reshape(b, x, INTS(batch, tokens, heads * size));
	return build_reshape(b, build_transpose(b, x, perm, rank),
			     INTS(batch, heads, tokens, size));
}

/* Attention's output has the form of its queries. */
static void replace_result(struct graph *graph, struct node *last, struct tensor *x,
			   const bool *kept)
{
	const struct builder b = builder_before(graph, last);
	struct tensor *result = last->outputs[0];
	const struct shape *shape = &result->shape;
	struct node *next = tensor_only_user(result);
	int perm[MAX_RANK];

	if (x->shape.rank == 3 && node_permutation(next, perm) && !next->on_device &&
	    swaps_tokens_and_heads(perm, shape->rank) && !(kept && kept[result->id])) {
		/* The caller is walking the graph, so this node stays, with nothing to do. */
		next->op = OP_IDENTITY;
		attr_remove(next, "perm");
		result->shape = next->outputs[0]->shape;
	} else if (x->shape.rank == 3) {
		x = build_reshape(&b, x, INTS(0, 0, head_count(shape), -1));
		x = build_transpose(&b, x, swap_tokens_and_heads, 4);
	}
	build_replace(graph, last, build_reshape(&b, x, shape->dims, shape->rank));
}

void fuse_attention(struct graph *graph, struct node *last, const bool *kept)
{
	const struct builder b = builder_before(graph, last);
	const struct cpu_fusion fusion = fusion_of(last);
	struct match match = { .kept = kept, .scale = 1 };
	const int64_t heads = head_count(&last->outputs[0]->shape);
	struct tensor *queries, *keys, *values, *x;
	struct node *node;

	if (last->cpu_reason || !find(&match, last))
		return;
	queries = build_heads(&b, &match, match.queries, false);
	keys = build_heads(&b, &match, match.keys, true);
	values = build_heads(&b, &match, match.values, false);
	node = build_node(&b, OP_ATTENTION, TENSORS(queries, keys, values, match.mask));
	attr_set_int(graph, node, "q_num_heads", heads);
	attr_set_int(graph, node, "kv_num_heads", heads);
	attr_set_float(graph, node, "scale", (float)match.scale);
	x = build_finish(&b, node);
	if (!x || graph->arena.failed)
		return;
	if (!match.zeroes_hidden_rows)
		node->fusion = arena_copy(&graph->arena, &fusion, 1, sizeof(fusion));
	replace_result(graph, last, x, kept);
	for (int i = 1; i < match.count; i++) {
		struct tensor *output = match.nodes[i]->outputs[0];

		if (tensor_is_needed(output))
			continue;
		graph_remove_node(graph, match.nodes[i]);
		graph_drop_if_unused(graph, output);
	}
}
