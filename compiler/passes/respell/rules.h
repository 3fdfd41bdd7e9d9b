/* SPDX-License-Identifier: MIT */
/*
 * Rules that spell an operator which the device lacks in ones that it has. On the CPU the result is
 * slower than the original, so they run only when a model is compiled for the device.
 */
#ifndef COMPILER_PASSES_RESPELL_RULES_H
#define COMPILER_PASSES_RESPELL_RULES_H

#include "compiler/graph/infer.h"
#include "compiler/passes/pass.h"

/* quantised.c */
bool clip_before_rounding(struct pass *pass, struct node *node);
bool centre_wide_rounding(struct pass *pass, struct node *node);
bool drop_dynamic_rounding(struct pass *pass, struct node *node);
/* reductions.c */
bool unit_length_to_norm(struct pass *pass, struct node *node);
bool reduce_along_rows(struct pass *pass, struct node *node);
/* windows.c */
bool flatten_volume(struct pass *pass, struct node *node);
bool multiply_by_computed_kernel(struct pass *pass, struct node *node);
/* scatter.c */
bool scatter_to_moves(struct pass *pass, struct node *node);
/* recurrent.c */
bool unroll_recurrence(struct pass *pass, struct node *node);
bool multiply_before_recurrence(struct pass *pass, struct node *node);

/* Axes `first` up to `end` of the tensor's shape, as a list. */
static inline struct tensor *build_sizes(const struct builder *b, struct tensor *x, int first,
					 int end)
{
	return build_slice(b, build(b, OP_SHAPE, x), 0, first, end);
}

static inline struct tensor *build_joined(const struct builder *b, int axis,
					  struct tensor *const *parts, int count)
{
	return count == 1 ? parts[0]
			  : build_with_int(b, build_node(b, OP_CONCAT, parts, count), "axis", axis);
}

#endif
