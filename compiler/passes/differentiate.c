// SPDX-License-Identifier: MIT
/* Reverse-mode differentiation: walks back from a tensor, and has each node's rule say the rest. */
#include "compiler/passes/differentiate.h"

#include <stdlib.h>

#include "compiler/graph/backward.h"

struct slot {
	struct tensor *gradient; /* the sum so far */
	bool independent, varies;
};

struct tape {
	struct builder b;
	VECTOR(struct slot) slots; /* by tensor id */
	struct arena arena;
	bool corner_follows;
	struct error *error;
};

static int walk_back(struct tape *tape, const struct node *stop, struct node *last);

static struct slot *slot_of(const struct tape *tape, const struct tensor *tensor)
{
	return &tape->slots.items[tensor->id];
}

static bool varies(const struct tape *tape, const struct tensor *tensor)
{
	return tensor && slot_of(tape, tensor)->varies;
}

/* Makes room for the tensors that have been added. */
static int extend(struct tape *tape)
{
	TRY(graph_check_memory(tape->b.graph, tape->error));
	while (tape->slots.count < tape->b.graph->tensors.count)
		if (!vector_push(&tape->slots, (struct slot){ 0 }))
			return fail_no_memory(tape->error);
	return 0;
}

static bool has_gradient(const struct tensor *tensor)
{
	return tensor && dtype_is_float(tensor->dtype) && shape_elements(&tensor->shape) != 0;
}

/* Finds what depends on the variables, from `first` up to the place where nodes are being added. */
static void mark_varying(struct tape *tape, const struct node *first)
{
	for (const struct node *node = first; node != tape->b.before; node = node->next) {
		bool any = false;

		for (int i = 0; i < node->input_count; i++)
			any |= varies(tape, node->inputs[i]);
		for (int i = 0; any && i < node->output_count; i++)
			if (has_gradient(node->outputs[i]))
				slot_of(tape, node->outputs[i])->varies = true;
	}
}

static void accumulate(struct tape *tape, const struct tensor *tensor, struct tensor *gradient)
{
	struct slot *slot = slot_of(tape, tensor);

	gradient = build_sum_to(&tape->b, gradient, &tensor->shape);
	slot->gradient =
		slot->gradient ? build(&tape->b, OP_ADD, gradient, slot->gradient) : gradient;
}

static int check_shapes(const struct node *node, struct tensor *const *tensors, int count,
			struct error *error)
{
	for (int i = 0; i < count; i++)
		if (tensors[i] && !shape_is_known(&tensors[i]->shape))
			return node_unsupported(
				node, error,
				"it has no gradient, as the shape of '%s' depends on the data",
				tensors[i]->name);
	return 0;
}

static int collect(struct tape *tape, const struct backward *g)
{
	const struct node *node = g->node;

	if (g->refusal)
		return node_unsupported(node, tape->error, "it has no gradient, as %s", g->refusal);
	for (int i = 0; i < node->input_count; i++) {
		if (g->wanted[i] && g->dxs[i])
			accumulate(tape, node->inputs[i], g->dxs[i]);
		else if (g->wanted[i] && !g->flat)
			return node_unsupported(node, tape->error,
						"it has no gradient for its input %d", i);
	}
	return 0;
}

static int apply_rule(struct tape *tape, struct backward *g)
{
	const struct node *node = g->node, *mark = tape->b.before->prev;
	struct node *last;

	if (!op_info(node->op)->gradient)
		return node_unsupported(node, tape->error, "this operator has no gradient");
	TRY(check_shapes(node, node->inputs, node->input_count, tape->error));
	TRY(check_shapes(node, node->outputs, node->output_count, tape->error));
	tape->b.name = arena_printf(&tape->arena, "%.180s/gradient", node->name);
	g->b = tape->b;
	g->x = node->inputs[0];
	g->y = node->outputs[0];
	g->dy = g->dys[0];
	op_info(node->op)->gradient(g);
	tape->corner_follows |= g->corner;
	TRY(extend(tape));
	if (!g->spelled)
		return collect(tape, g);
	mark_varying(tape, mark->next);
	last = tape->b.before->prev;
	accumulate(tape, g->spelled, g->dy);
	return walk_back(tape, mark, last);
}

static int visit(struct tape *tape, const struct node *node)
{
	struct tensor **dys =
		arena_alloc(&tape->arena, node->output_count, sizeof(struct tensor *));
	struct tensor **dxs = arena_alloc(&tape->arena, node->input_count, sizeof(struct tensor *));
	bool *wanted = arena_alloc(&tape->arena, node->input_count, sizeof(bool));
	bool reached = false;

	if (!dys || !dxs || !wanted || tape->arena.failed)
		return fail_no_memory(tape->error);
	for (int i = 0; i < node->output_count; i++) {
		if (node->outputs[i] && !slot_of(tape, node->outputs[i])->independent)
			dys[i] = slot_of(tape, node->outputs[i])->gradient;
		reached |= dys[i] != NULL;
	}
	for (int i = 0; i < node->input_count; i++)
		wanted[i] = varies(tape, node->inputs[i]);
	if (!reached)
		return 0;
	return apply_rule(
		tape, &(struct backward){ .node = node, .dys = dys, .wanted = wanted, .dxs = dxs });
}

/* From `last` back to the node after `stop`. */
static int walk_back(struct tape *tape, const struct node *stop, struct node *last)
{
	for (struct node *node = last; node != stop; node = node->prev) {
		/* An error that takes one value past a corner costs that value's whole gradient. */
		if (tape->corner_follows && op_attr(node->op, "precise"))
			attr_set_int(tape->b.graph, node, "precise", 1);
		TRY(visit(tape, node));
	}
	return 0;
}

static int spell_out(struct tape *tape, struct node *node)
{
	struct builder own = tape->b;
	struct node *last = node->prev;
	const struct tensor *y = node->inputs[0];

	TRY(check_shapes(node, node->inputs, node->input_count, tape->error));
	TRY(extend(tape));
	for (int i = 1; i < node->input_count; i++)
		*slot_of(tape, node->inputs[i]) =
			(struct slot){ .independent = true,
				       .varies = has_gradient(node->inputs[i]) };
	mark_varying(tape, own.graph->first);
	if (varies(tape, y))
		slot_of(tape, y)->gradient =
			build_expanded(&own, build_scalar(&own, y->dtype, 1), &y->shape);
	TRY(walk_back(tape, NULL, last));
	for (int i = 0; i < node->output_count; i++) {
		const struct tensor *x = node_input(node, 1 + i);
		struct tensor *gradient;

		if (!tensor_is_needed(node->outputs[i]))
			continue;
		gradient = slot_of(tape, x)->gradient;
		graph_replace_uses(own.graph, node->outputs[i],
				   gradient ? gradient : build_zeros(&own, x->dtype, &x->shape));
	}
	graph_remove_node(own.graph, node);
	return graph_check_memory(own.graph, tape->error);
}

bool graph_has_variables(const struct graph *graph)
{
	for_each_node(node, graph)
		if (node->op == OP_VARIABLE)
			return true;
	return false;
}

int graph_differentiate(struct graph *graph, struct error *error)
{
	for_each_node_safe(node, graph) {
		struct tape tape = { .b = builder_before(graph, node), .error = error };
		int status = node->op == OP_GRADIENT ? spell_out(&tape, node) : 0;

		free(tape.slots.items);
		arena_release(&tape.arena);
		TRY(status);
	}
	for_each_node(node, graph)
		if (node->op == OP_VARIABLE)
			graph_replace_uses(graph, node->outputs[0], node->inputs[0]);
	return 0;
}

static bool shares_a_tensor(const struct node *update, const struct node *other)
{
	for (int i = 0; i < update->input_count; i++)
		if (update->inputs[i]->producer == other)
			return true;
	/* Its old values are then still there for all who read them. */
	for (int i = 0; i < other->input_count; i++)
		if (other->inputs[i] == update->inputs[UPDATE_TENSOR])
			return true;
	return false;
}

void graph_update_early(struct graph *graph)
{
	for_each_node_safe(node, graph) {
		struct node *place = node;

		if (!node_has(node, TRAIT_UPDATES))
			continue;
		while (place->prev && !shares_a_tensor(node, place->prev))
			place = place->prev;
		graph_move_node(graph, node, place);
	}
}
