// SPDX-License-Identifier: MIT
/* The order of the rules. */
#include "compiler/passes/passes.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/graph/verify.h"
#include "compiler/passes/differentiate.h"
#include "compiler/passes/pass.h"

#define FOLD_BUDGET ((int64_t)4 << 30)

/* Other rules leave it to these to tidy up after them. */
#define TIDYING                                                             \
	walk_subgraphs, fold_constants, fold_shape_values, remove_identity, \
		move_into_quantised_weights, simplify_reshape, merge_transposes, merge_duplicates

/* Patterns count readers, so duplicates and shape arithmetic must be gone before they start. */
static const rule_fn cleaning[] = {
	TIDYING,
	expand_einsum,
	expand_attention,
	narrow_resize,
	interpolate_real_values,
	pad_before_unsqueeze,
	flatten_cheap_if,
	hoist_invariants,
	remove_expansion,
	NULL,
};

static const rule_fn recognising[] = {
	TIDYING,
	recognise_activation,
	recognise_norm,
	recognise_regrouped_norm,
	recognise_batch_norm_of_groups,
	recognise_softmax,
	NULL,
};

static const rule_fn laying_out[] = {
	TIDYING,
	sink_transpose,
	sink_through_reshape,
	NULL,
};

static const rule_fn fusing[] = {
	TIDYING,	fold_affine,	      affine_before_reshape, simplify_product,
	fold_pad,	pad_maxima_with_zero, sum_to_mean,	     reduction_to_pool,
	lift_transpose, transpose_to_reshape, hoist_invariants,	     adopt_variable_affine,
	NULL,
};

static const rule_fn specialising[] = {
	walk_subgraphs,
	fold_constants,
	fold_shape_values,
	NULL,
};

/* A gradient rule sees only its own node, and leaves the rest to these. */
static const rule_fn tidying_gradients[] = {
	TIDYING,
	remove_expansion,
	transpose_to_reshape,
	NULL,
};

int graph_simplify(struct graph *graph, const struct evaluator *evaluator, struct error *error)
{
	static const struct {
		const char *name;
		const rule_fn *rules;
	} passes[] = {
		{ "clean", cleaning },
		{ "recognise", recognising },
		{ "layout", laying_out },
		{ "fuse", fusing },
	};
	struct pass_settings settings = { NULL, evaluator, false, FOLD_BUDGET, error };

	for (size_t i = 0; i < ARRAY_SIZE(passes); i++) {
		settings.rules = passes[i].rules;
		TRY(pass_run(&settings, graph, false));
		TRY(graph_finish_stage(graph, passes[i].name, error));
	}
	return 0;
}

static int set_input_shape(const struct port *port, const struct shape *given, struct error *error)
{
	struct shape *shape = &port->tensor->shape;
	bool fits = shape->rank == UNKNOWN || shape->rank == given->rank;

	for (int axis = 0; fits && axis < shape->rank; axis++)
		fits = shape->dims[axis] < 0 || shape->dims[axis] == given->dims[axis];
	if (!fits)
		return fail(error, STATUS_INVALID_ARGUMENT,
			    "input '%s' has shape %s, but the model takes %s", port->name,
			    shape_format(given).text, shape_format(shape).text);
	*shape = *given;
	return 0;
}

static int specialise(struct graph *graph, const struct shape *input_shapes,
		      const struct evaluator *evaluator, struct error *error)
{
	struct pass_settings settings = { specialising, evaluator, true, FOLD_BUDGET, error };
	const struct port *open = NULL;
	int status;

	TRY(graph_check_memory(graph, error));
	for (size_t i = 0; i < graph->inputs.count; i++) {
		if (!open && !shape_is_known(&graph->inputs.items[i].tensor->shape))
			open = &graph->inputs.items[i];
		TRY(set_input_shape(&graph->inputs.items[i], &input_shapes[i], error));
	}
	status = pass_run(&settings, graph, false);
	if (!status && graph_has_variables(graph)) {
		TRY(graph_differentiate(graph, error));
		settings.rules = tidying_gradients;
		TRY(pass_run(&settings, graph, false));
	}
	if (!status)
		return graph_finish_stage(graph, "specialise", error);
	if (status != STATUS_INVALID_MODEL || !open)
		return status;
	/* The model passed while its sizes were open, so it is these sizes that it cannot take. */
	error_prefix(error, "the model cannot take shape %s for input '%s'",
		     shape_format(&open->tensor->shape).text, open->name);
	return STATUS_INVALID_ARGUMENT;
}

int graph_specialise(const struct graph *graph, const struct shape *input_shapes,
		     const struct evaluator *evaluator, struct graph **specialised,
		     struct error *error)
{
	struct graph *clone = graph_clone(graph);
	int status = specialise(clone, input_shapes, evaluator, error);

	if (status)
		graph_destroy(clone);
	*specialised = status ? NULL : clone;
	return status;
}

static int select_output(struct graph *graph, const struct port *old, size_t old_count,
			 const char *name, struct error *error)
{
	struct tensor *tensor = graph_find_tensor(graph, name);
	const struct port *port = NULL;

	for (size_t i = 0; i < old_count; i++)
		if (strcmp(old[i].name, name) == 0)
			port = &old[i];
	if (!port && !tensor)
		return fail(error, STATUS_INVALID_ARGUMENT, "the model has no tensor named '%s'",
			    name);
	if (!graph_add_output(graph, name, port ? port->tensor : tensor))
		return fail_no_memory(error);
	if (port)
		graph->outputs.items[graph->outputs.count - 1] = *port;
	return 0;
}

int graph_select_outputs(struct graph *graph, const char *const *names, int count,
			 struct error *error)
{
	struct port *old = graph->outputs.items;
	size_t old_count = graph->outputs.count;
	int status = 0;

	vector_for_each(port, &graph->outputs)
		port->tensor->is_output = false;
	memset(&graph->outputs, 0, sizeof(graph->outputs));
	for (int i = 0; i < count && !status; i++)
		status = select_output(graph, old, old_count, names[i], error);
	free(old);
	return status;
}
