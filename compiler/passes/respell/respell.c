// SPDX-License-Identifier: MIT
#include "compiler/passes/passes.h"
#include "compiler/passes/respell/rules.h"

#define FOLD_BUDGET ((int64_t)1 << 30)

/* These make no tensor that needs a scale of its own. */
#define EXACT                                                                                 \
	fold_constants, fold_shape_values, move_into_quantised_weights, clip_before_rounding, \
		centre_wide_rounding, flatten_volume, scatter_to_moves

static const rule_fn exact[] = { EXACT, NULL };

/* It must see its reduction as the model wrote it. */
static const rule_fn first[] = { unit_length_to_norm, NULL };

static const rule_fn all[] = {
	EXACT,
	drop_dynamic_rounding,
	reduce_along_rows,
	multiply_by_computed_kernel,
	unroll_recurrence,
	multiply_before_recurrence,
	NULL,
};

int graph_respell_for_device(struct graph *graph, bool calibrated,
			     const struct evaluator *evaluator, struct error *error)
{
	struct pass_settings settings = { first, evaluator, false, FOLD_BUDGET, error };
	size_t tensors = graph->tensors.count;

	if (calibrated)
		TRY(pass_run(&settings, graph, false));
	settings.rules = calibrated ? all : exact;
	TRY(pass_run(&settings, graph, false));
	return graph->tensors.count == tensors ? 0 : graph_simplify(graph, evaluator, error);
}
