/* SPDX-License-Identifier: MIT */
/*
 * What the gradient rules in gradients/ are made of. A rule sees a node whose shapes are all known,
 * and builds the gradients of its inputs from those of its outputs. What nobody needs is swept.
 */
#ifndef COMPILER_GRAPH_BACKWARD_H
#define COMPILER_GRAPH_BACKWARD_H

#include "compiler/graph/build.h"
#include "compiler/graph/geometry.h"
#include "compiler/graph/infer.h"

struct backward {
	struct builder b;
	const struct node *node;
	struct tensor *x, *y, *dy; /* input 0, output 0 and its gradient */
	struct tensor *const *dys; /* by output; NULL for one that does not matter */
	const bool *wanted;	   /* by input */

	/*
	 * What the rule sets. A gradient in `dxs` may have the shape that its input was broadcast
	 * to. If that of a wanted input is left out, the node is refused.
	 */
	struct tensor **dxs;
	struct tensor *spelled; /* output 0 again, from operators that have rules */
	bool flat;		/* those that are left out are 0 */
	bool corner;		/* the gradient jumps where an input crosses some value */
	const char *refusal;	/* why this node has none, in words for the user */
};

#define calc(g, op, ...) build(&(g)->b, op, __VA_ARGS__)

/* False for an input that the node lacks. */
bool wants(const struct backward *g, int input);
/* A scalar of the type of the node's output. */
struct tensor *number(const struct backward *g, double value);
struct tensor *times(const struct backward *g, struct tensor *x, double factor);
struct tensor *plus(const struct backward *g, struct tensor *x, double term);
/* `x` where the condition holds, else 0. */
struct tensor *only_where(const struct backward *g, struct tensor *condition, struct tensor *x);
/* With 1 for each 0, for a divisor whose quotient does not matter there. */
struct tensor *nonzero(const struct backward *g, struct tensor *x);
/* A node of this operator, with the attributes of the rule's own. */
struct node *alike(const struct backward *g, enum op op, struct tensor *const *inputs, int count);
/* Has a new node give the gradients of the first `count` inputs, as far as they are wanted. */
void take_wanted_outputs(struct backward *g, struct node *node, int count);

struct tensor *build_shaped(const struct builder *b, struct tensor *x, const struct shape *shape);
struct tensor *build_expanded(const struct builder *b, struct tensor *x, const struct shape *shape);
struct tensor *build_zeros(const struct builder *b, enum dtype dtype, const struct shape *shape);
/* Undoes a broadcast from `shape`. */
struct tensor *build_sum_to(const struct builder *b, struct tensor *x, const struct shape *shape);

/* A linear map along one axis: each output is a weighted sum of inputs. Zero-initialise it. */
struct axis_tap {
	int64_t output, input;
	float weight;
};

struct axis_taps {
	VECTOR(struct axis_tap) list;
	bool failed;
};

void axis_taps_add(struct axis_taps *taps, int64_t output, int64_t input, double weight);
/* Sends `dy` back through the map along that axis of input 0, and frees the taps. */
struct tensor *through_taps(const struct backward *g, struct tensor *dy, int axis,
			    struct axis_taps *taps);

#endif
