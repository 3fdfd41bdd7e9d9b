// SPDX-License-Identifier: MIT
/*
 * The CPU and the device take turns, the CPU's being the even ones. Each node goes in the first
 * turn that its inputs allow, which gives the fewest turns.
 */
#include <stdlib.h>

#include "compiler/codegen/codegen.h"

struct turn {
	struct node *node;
	int number, position;
};

static int compare_turns(const void *left, const void *right)
{
	const struct turn *a = left, *b = right;

	return a->number != b->number ? a->number - b->number : a->position - b->position;
}

static int earliest_turn(const struct node *node, const struct turn *by_id)
{
	int number = 0;

	for (int i = 0; i < node->input_count; i++) {
		const struct node *producer = node->inputs[i] ? node->inputs[i]->producer : NULL;

		if (producer && by_id[producer->id].number > number)
			number = by_id[producer->id].number;
	}
	return number + (number % 2 != node->on_device);
}

int graph_partition(struct graph *graph, struct error *error)
{
	struct turn *turns = calloc((size_t)graph->node_ids + 1, sizeof(*turns));
	int position = 0;

	if (!turns)
		return fail_no_memory(error);
	for_each_node(node, graph)
		turns[node->id] = (struct turn){ node, earliest_turn(node, turns), position++ };
	qsort(turns, graph->node_ids, sizeof(*turns), compare_turns);
	for (int i = 0; i < graph->node_ids; i++) {
		if (turns[i].node)
			graph_move_node(graph, turns[i].node, NULL);
	}
	free(turns);
	return 0;
}
