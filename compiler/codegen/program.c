// SPDX-License-Identifier: MIT
#include <stdlib.h>

#include "compiler/codegen/chain.h"

void program_release(struct program *program)
{
	free(program->image.items);
	free(program->jobs.items);
	free(program->partitions.items);
	free(program->bindings.items);
	free(program->layers.items);
	*program = (struct program){ 0 };
}

/* What lowering asks of a target, as it suits a CPU: its vectors, and twice its own cache. */
static const struct odpu_config processor = { .data_bytes = 2 << 20,
					      .matrix_depth = 64,
					      .matrix_channels = ODPU_BLOCK_CHANNELS };

int program_generate(const struct graph *graph, const struct odpu_config *config,
		     struct program *program, struct error *error)
{
	struct stream_plan plan = { .graph = graph,
				    .config = config ? config : &processor,
				    .program = program,
				    .error = error };

	*program = (struct program){ .whole = !config };
	if (plan_lower(&plan) || plan_allocate(&plan) || plan_emit(&plan))
		program_release(program);
	free(plan.storages.items);
	free(plan.steps.items);
	free(plan.nodes.items);
	free(plan.chains.items);
	arena_release(&plan.arena);
	return plan.status;
}
