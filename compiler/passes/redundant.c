// SPDX-License-Identifier: MIT
/* Removes nodes that do nothing, or that repeat another. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "compiler/graph/axes.h"
#include "compiler/graph/infer.h"
#include "compiler/passes/pass.h"

/* Constants up to this size are compared by value; exporters write each parameter anew. */
#define SMALL_BYTES 128

static bool slice_takes_all(const struct node *node)
{
	const struct shape *shape = &node->outputs[0]->shape;

	if (node_input(node, 4) && !is_filled_with(node->inputs[4], 1))
		return false;
	if (shape_is_known(shape))
		return shape_equal(shape, &node->inputs[0]->shape);
	return is_filled_with(node->inputs[1], 0) &&
	       is_filled_with(node->inputs[2], (double)INT64_MAX);
}

static bool resizes_nothing(const struct node *node)
{
	for (int axis = 0; axis < node->inputs[0]->shape.rank; axis++)
		if (node_axis_map(node, 0, 0).links[axis].fate != AXIS_APART)
			return false;
	return true;
}

static bool leaves_every_row_a_score(const struct tensor *mask)
{
	int64_t length = mask->shape.rank > 0 ? mask->shape.dims[mask->shape.rank - 1] : 1;
	bool found = false;

	for (int64_t i = 0; mask->data && i < shape_elements(&mask->shape); i++) {
		found = (found && i % length) ||
			isfinite(element_as_double(mask->dtype, mask->data, i));
		if (!found && (i + 1) % length == 0)
			return false;
	}
	return mask->data;
}

/* PyTorch's attention replaces the NaNs of a row that its mask hides wholly. Here none is. */
static bool guards_full_softmax(const struct node *where)
{
	const struct node *test = made_by(where->inputs[0], OP_IS_NAN);
	const struct node *softmax = made_by(where->inputs[2], OP_SOFTMAX), *sum;

	if (!test || !softmax || test->inputs[0] != where->inputs[2] ||
	    softmax->inputs[0]->shape.rank < 1 ||
	    node_axis(softmax) != softmax->inputs[0]->shape.rank - 1)
		return false;
	sum = made_by(softmax->inputs[0], OP_ADD);
	return made_by(sum ? sum->inputs[0] : softmax->inputs[0], OP_MATMUL) &&
	       (!sum || leaves_every_row_a_score(sum->inputs[1]));
}

/* The input that equals the output, or NULL. */
static struct tensor *passed_through(struct pass *pass, const struct node *node)
{
	struct tensor *x = node_input(node, 0), *y = node_input(node, 1);
	double neutral = node->op == OP_ADD || node->op == OP_SUB ? 0 : 1;

	switch (node->op) {
	case OP_IDENTITY:
		return x;
	case OP_CAST:
		return x->dtype == node->outputs[0]->dtype ? x : NULL;
	case OP_CONCAT:
		return node->input_count == 1 ? x : NULL;
	case OP_SPLIT:
		return node->output_count == 1 ? x : NULL;
	case OP_SLICE:
		return slice_takes_all(node) ? x : NULL;
	case OP_PAD:
		return is_filled_with(y, 0) ? x : NULL;
	case OP_RESIZE:
		x = resizes_nothing(node) ? x : NULL;
		break;
	case OP_WHERE:
		x = guards_full_softmax(node) ? node->inputs[2] : NULL;
		break;
	case OP_ADD:
	case OP_MUL:
		x = is_filled_with(y, neutral) ? x : is_filled_with(x, neutral) ? y : NULL;
		break;
	case OP_SUB:
	case OP_DIV:
	case OP_POW:
	case OP_TILE:
		x = is_filled_with(y, neutral) ? x : NULL;
		break;
	default:
		if (node->op != OP_EXPAND && !node_has(node, TRAIT_RESHAPES))
			return NULL;
	}
	return facts_same_shape(facts_of(&pass->facts, x), facts_of(&pass->facts, node->outputs[0]))
		       ? x
		       : NULL;
}

bool remove_identity(struct pass *pass, struct node *node)
{
	struct tensor *same = passed_through(pass, node);

	return same && pass_bypass(pass, node, same);
}

static bool is_small_constant(const struct tensor *tensor)
{
	return tensor && tensor->data && tensor_bytes(tensor) <= SMALL_BYTES;
}

static bool same_input(const struct tensor *a, const struct tensor *b)
{
	return a == b || (is_small_constant(a) && is_small_constant(b) && a->dtype == b->dtype &&
			  shape_equal(&a->shape, &b->shape) &&
			  memcmp(a->data, b->data, tensor_bytes(a)) == 0);
}

static bool computes_the_same(const struct node *node, const struct node *earlier)
{
	if (node == earlier || node->op != earlier->op ||
	    node->input_count != earlier->input_count ||
	    node->output_count != earlier->output_count)
		return false;
	/* This also rules out a node that has been removed since. */
	for (int i = 0; i < node->output_count; i++)
		if (!earlier->outputs[i])
			return false;
	for (int i = 0; i < node->input_count; i++)
		if (!same_input(node->inputs[i], earlier->inputs[i]))
			return false;
	return attrs_are_equal(node, earlier);
}

static uint64_t hash_node(const struct node *node)
{
	uint64_t hash = hash_bytes(0, &node->op, sizeof(node->op)), attrs = 0;

	for (int i = 0; i < node->input_count; i++) {
		const struct tensor *input = node->inputs[i];

		if (is_small_constant(input))
			hash = hash_bytes(hash, input->data, tensor_bytes(input));
		else if (input)
			hash = hash_bytes(hash, &input->id, sizeof(input->id));
	}
	for (const struct attr *attr = node->attrs; attr; attr = attr->next) {
		size_t size;
		const void *bytes = attr_bytes(attr, &size);

		attrs += hash_bytes(0, bytes, size);
	}
	return hash + attrs;
}

bool merge_duplicates(struct pass *pass, struct node *node)
{
	const struct node *earlier;
	const char *key;

	for (const struct attr *attr = node->attrs; attr; attr = attr->next)
		if (attr->kind == ATTR_GRAPH)
			return false;
	if (node_has(node, TRAIT_RANDOM | TRAIT_DISTINCT))
		return false;
	key = arena_printf(&pass->arena, "%" PRIx64, hash_node(node));
	earlier = key ? map_get(&pass->expressions, key) : NULL;
	if (!earlier || !computes_the_same(node, earlier)) {
		graph_allocated(pass->graph, key && map_put(&pass->expressions, key, node));
		return false;
	}
	for (int i = 0; i < node->output_count; i++)
		graph_replace_uses(pass->graph, node->outputs[i], earlier->outputs[i]);
	return true;
}

/* PyTorch's expand_as(), before an operator that would broadcast by itself. */
bool remove_expansion(struct pass *pass, struct node *node)
{
	if (!node_has(node, TRAIT_ELEMENTWISE) || node_operand_count(node) != 2 ||
	    node->op == OP_PRELU)
		return false;
	for (int side = 0; side < 2; side++) {
		const struct node *expand = made_by(node->inputs[side], OP_EXPAND);

		if (expand && facts_same_shape(facts_of(&pass->facts, node->inputs[side]),
					       facts_of(&pass->facts, node->inputs[!side]))) {
			node_set_input(node, side, expand->inputs[0]);
			return true;
		}
	}
	return false;
}
