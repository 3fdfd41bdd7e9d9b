// SPDX-License-Identifier: MIT
/* Turns nodes into steps. */
#include "libaccel/exec/plan.h"

#include <stdlib.h>

#include "compiler/base/util.h"
#include "libaccel/exec/task.h"

static bool shapes_known(struct tensor *const *tensors, int count)
{
	for (int i = 0; i < count; i++)
		if (tensors[i] && !shape_is_known(&tensors[i]->shape))
			return false;
	return true;
}

static int plan_subgraphs(struct exec_plan *plan, struct exec_step *step,
			  struct graph *const *subgraphs, int count, struct error *error)
{
	struct plan_settings settings = plan->settings;

	settings.watched = NULL;
	settings.program = NULL;
	step->kind = STEP_CONTROL;
	step->first_subframe = plan->subframe_count;
	plan->subframe_count += count;
	for (int i = 0; i < count; i++)
		TRY(plan_create(subgraphs[i], &settings, &step->subplans[i], error));
	return 0;
}

static int plan_cpu_node(struct exec_plan *plan, struct exec_step *step, struct error *error)
{
	const struct node *node = step->node;
	struct graph *subgraphs[MAX_SUBGRAPHS];
	int subgraph_count = node_subgraphs(node, subgraphs), status;

	plan->max_operands = (int)max64(plan->max_operands, node->input_count + node->output_count);
	if (subgraph_count)
		return plan_subgraphs(plan, step, subgraphs, subgraph_count, error);
	TRY(task_find_op(node, &step->op, error));
	step->task = (struct cpu_task){ .node = node,
					.simd = plan->settings.simd,
					.threads = plan->settings.threads,
					.arena = &plan->arena,
					.packs = plan->settings.packs };
	if (!shapes_known(node->inputs, node->input_count) ||
	    !shapes_known(node->outputs, node->output_count)) {
		step->kind = STEP_DYNAMIC;
		return 0;
	}
	step->kind = STEP_TASK;
	step->task.pool = plan->settings.pool;
	status = task_prepare(step->op, &step->task, error);
	step->task.pool = NULL;
	return status;
}

/* The program may come from a file, so nothing in it is taken on trust. */
static int plan_partition(const struct exec_plan *plan, struct exec_step *step, size_t index,
			  uint32_t position, struct error *error)
{
	const struct program *program = plan->settings.program;
	const struct node *node = step->node;

	if (!program)
		return node_fail(node, error, STATUS_INVALID_MODEL,
				 "it cannot run on a device here");
	if (index >= program->partitions.count)
		return fail(error, STATUS_INVALID_MODEL, "the streams lack a partition");
	step->kind = STEP_DEVICE;
	step->partition = &program->partitions.items[index];
	for (step->node_count = 0;
	     node && node->on_device && (uint32_t)step->node_count < step->partition->node_count;
	     node = node->next)
		step->node_count++;
	step->submission.job_count = (int)step->partition->job_count;
	step->submission.whole_steps = program->whole;
	if (step->submission.job_count)
		step->submission.jobs = program->jobs.items + step->partition->first_job;
	if (step->partition->first_node != position || !step->node_count ||
	    step->partition->node_count != (uint32_t)step->node_count)
		return fail(error, STATUS_INVALID_MODEL, "the streams do not match the graph");
	return 0;
}

static int plan_steps(struct exec_plan *plan, struct error *error)
{
	const struct node *node = plan->graph->first;
	size_t partitions = 0, count = 0;
	uint32_t position = 0;

	/* Reserved at once, because an operator may keep the address of its task. */
	for_each_node(each, plan->graph)
		count++;
	if (!vector_reserve(&plan->steps, count))
		return fail_no_memory(error);
	while (node) {
		struct exec_step *step = &plan->steps.items[plan->steps.count++];

		*step = (struct exec_step){ .node = node, .node_count = 1 };
		TRY(node->on_device ? plan_partition(plan, step, partitions++, position, error)
				    : plan_cpu_node(plan, step, error));
		for (int i = 0; i < step->node_count; i++, position++)
			node = node->next;
	}
	return plan_memory(plan, error);
}

int plan_create(const struct graph *graph, const struct plan_settings *settings,
		struct exec_plan **plan, struct error *error)
{
	struct exec_plan *new = calloc(1, sizeof(*new));
	int status;

	if (!new)
		return fail_no_memory(error);
	new->graph = graph;
	new->settings = *settings;
	status = plan_steps(new, error);
	new->settings.pool = NULL;
	if (status)
		plan_destroy(new);
	else
		*plan = new;
	return status;
}

void plan_destroy(struct exec_plan *plan)
{
	if (!plan)
		return;
	vector_for_each(step, &plan->steps)
		for (int i = 0; i < MAX_SUBGRAPHS; i++)
			plan_destroy(step->subplans[i]);
	free(plan->steps.items);
	free(plan->storages.items);
	arena_release(&plan->arena);
	free(plan);
}
