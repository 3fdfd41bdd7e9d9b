/* SPDX-License-Identifier: MIT */
/*
 * A pass walks the graph once, in order, and offers each node to a list of rules. A rule may add
 * nodes before or after its node, change or remove it, and change the nodes that it reads from.
 * The walk then resumes at the first new node, having dropped whatever the node no longer reads.
 */
#ifndef COMPILER_PASSES_PASS_H
#define COMPILER_PASSES_PASS_H

#include "compiler/base/util.h"
#include "compiler/graph/build.h"
#include "compiler/graph/evaluator.h"
#include "compiler/graph/facts.h"
#include "compiler/graph/geometry.h"

struct pass;

/* Returns whether it changed the graph. */
typedef bool (*rule_fn)(struct pass *pass, struct node *node);

struct pass_settings {
	const rule_fn *rules; /* ends with NULL */
	const struct evaluator *evaluator;
	bool specialising;
	int64_t fold_budget; /* bytes by which folding may yet grow the constants */
	struct error *error;
};

struct pass {
	struct pass_settings *settings;
	struct graph *graph;
	struct fact_table facts;
	struct arena arena;
	struct arena scratch;	/* emptied after each node; check what it returns */
	struct map expressions; /* nodes already seen, by their hash */
	VECTOR(struct tensor *) released;
	bool node_settled; /* the current node's subgraphs have been walked */
	int status;
};

int pass_run(struct pass_settings *settings, struct graph *graph, bool nested);
/* Has the tensor, and what only it needs, dropped once the rule returns, if nothing reads it. */
void pass_release(struct pass *pass, struct tensor *tensor);
/* These three return true, so that a rule can end with them. */
bool pass_replace(struct pass *pass, struct node *node, struct tensor *value);
/* Gives the node another operator and inputs, and no attributes. */
bool pass_become(struct pass *pass, struct node *node, enum op op, struct tensor *const *inputs,
		 int count);
/* The readers of the node's output read `value`, which exists already. */
bool pass_bypass(struct pass *pass, struct node *node, struct tensor *value);

/* match.c */
struct node *made_by(const struct tensor *tensor, enum op op);
bool scalar_value(const struct tensor *tensor, double *value);
bool scalar_is(const struct tensor *tensor, double value);
bool is_filled_with(const struct tensor *tensor, double value);
/* The same, but the number of elements may depend on the input's size. */
bool only_repeats(const struct tensor *tensor, double value);
/* Equal but for the rounding of a constant that was written with six digits. */
bool nearly(double value, double expected);
/* For a node with two inputs, of which one is a scalar: the other. It may come first if the node
 * commutes. */
struct tensor *scalar_operand(const struct node *node, double *scalar);
/* The rank, or 0 unless the node is a Transpose of known rank. */
int node_permutation(const struct node *node, int perm[MAX_RANK]);

/* fold.c */
bool fold_constants(struct pass *pass, struct node *node);
bool fold_shape_values(struct pass *pass, struct node *node);
bool move_into_quantised_weights(struct pass *pass, struct node *node);
/* integers.c */
bool interpolate_real_values(struct pass *pass, struct node *node);
/* redundant.c */
bool remove_identity(struct pass *pass, struct node *node);
bool remove_expansion(struct pass *pass, struct node *node);
bool merge_duplicates(struct pass *pass, struct node *node);
/* control.c */
bool inline_constant_if(struct pass *pass, struct node *node);
bool walk_subgraphs(struct pass *pass, struct node *node);
bool hoist_invariants(struct pass *pass, struct node *node);
bool flatten_cheap_if(struct pass *pass, struct node *node);
/* reshape.c */
/* NULL if no constant target gives these dimensions. */
struct tensor *build_fixed_reshape(struct pass *pass, const struct builder *b, struct tensor *x,
				   const struct dim *dims, int rank);
bool simplify_reshape(struct pass *pass, struct node *node);
bool narrow_resize(struct pass *pass, struct node *node);
bool sink_through_reshape(struct pass *pass, struct node *node);
bool transpose_to_reshape(struct pass *pass, struct node *node);
/* layout.c */
bool perm_is_channels_first(const int *perm, int rank);
/* Whether the data stays in order, because only axes of size 1 move. */
bool perm_is_trivial(const struct facts *input, const int *perm);
bool merge_transposes(struct pass *pass, struct node *node);
bool sink_transpose(struct pass *pass, struct node *node);
bool sink_last_transpose(struct pass *pass, struct node *node);
bool lift_transpose(struct pass *pass, struct node *node);
/* activation.c */
bool recognise_activation(struct pass *pass, struct node *node);
/* norm.c */
/* A layer or RMS norm, with a scale of 1, over one axis of known size. */
struct tensor *build_axis_norm(struct pass *pass, const struct builder *b, enum op op,
			       struct tensor *x, int axis, double epsilon);
bool recognise_norm(struct pass *pass, struct node *node);
bool recognise_regrouped_norm(struct pass *pass, struct node *node);
bool recognise_batch_norm_of_groups(struct pass *pass, struct node *node);
bool recognise_softmax(struct pass *pass, struct node *node);
/* einsum.c */
bool expand_einsum(struct pass *pass, struct node *node);
/* product.c */
bool expand_attention(struct pass *pass, struct node *node);
bool simplify_product(struct pass *pass, struct node *node);
/* affine.c */
bool affine_before_reshape(struct pass *pass, struct node *node);
bool fold_affine(struct pass *pass, struct node *node);
/* variable_norm.c */
bool adopt_variable_affine(struct pass *pass, struct node *node);
/* window.c */
bool fold_pad(struct pass *pass, struct node *node);
bool pad_maxima_with_zero(struct pass *pass, struct node *node);
bool pad_before_unsqueeze(struct pass *pass, struct node *node);
bool sum_to_mean(struct pass *pass, struct node *node);
bool reduction_to_pool(struct pass *pass, struct node *node);

#endif
