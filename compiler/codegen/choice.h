/* SPDX-License-Identifier: MIT */
/* Chooses between lowerings that give the same bits, by trying each against the cycle model. */
#ifndef COMPILER_CODEGEN_CHOICE_H
#define COMPILER_CODEGEN_CHOICE_H

#include "compiler/codegen/plan.h"

/*
 * Adds the steps of one way to do some work, or returns false if that way does not apply. Way 0
 * always applies. In a trial the plan keeps no steps, and its new constants have no bytes to fill.
 */
typedef bool lowering_way(struct stream_plan *plan, const void *work, int way);

/* The cycles that a way would take; infinite if it does not apply. */
double plan_try_way(struct stream_plan *plan, lowering_way *add, const void *work, int way);
/*
 * Takes the fastest of the ways from 0 to before `count`. Searches are often repeated, as in the
 * layers of a transformer, so work with the same key, unless that is 0, takes the way that was
 * found before, if it applies.
 */
void plan_add_recalled(struct stream_plan *plan, uint64_t key, lowering_way *add, const void *work,
		       int count);

static inline void plan_add_fastest(struct stream_plan *plan, lowering_way *add, const void *work,
				    int count)
{
	plan_add_recalled(plan, 0, add, work, count);
}

/* What a step adds to a trial. */
double step_trial_cycles(const struct stream_step *step, const struct odpu_config *config);
/* Likewise in a whole program: a CPU's cycles for a convolution, roughly. */
double step_whole_cycles(const struct stream_step *step);

#endif
