/* SPDX-License-Identifier: MIT */
/* The descriptor of an operator, which is all that a pass knows of it. ops/all.def lists them. */
#ifndef COMPILER_GRAPH_OPS_H
#define COMPILER_GRAPH_OPS_H

#include <stdbool.h>
#include <stdint.h>

#include "compiler/base/error.h"

struct axis_map;
struct backward;
struct builder;
struct fact_table;
struct facts;
struct graph;
struct node;

enum op {
#define OP(id, ...) OP_##id,
#include "compiler/graph/ops/all.def"
#undef OP
	OP_COUNT
};

enum op_trait {
	/* Each output element comes from the operands' elements at its own place. */
	TRAIT_ELEMENTWISE = 1 << 0,
	TRAIT_COMMUTES = 1 << 1,
	TRAIT_COMPARES = 1 << 2,
	/* It folds the axes that input 1 lists, and has `keepdims`. */
	TRAIT_REDUCES = 1 << 3,
	/* The output has input 0's elements in their order. */
	TRAIT_RESHAPES = 1 << 4,
	/* ONNX defines it on NCHW data, and we have it channels-last. */
	TRAIT_CHANNELS_LAST = 1 << 5,
	/* Of windows: input 1 is the kernel; it covers the whole image; it spreads, not gathers. */
	TRAIT_FILTERS = 1 << 6,
	TRAIT_GLOBAL = 1 << 7,
	TRAIT_TRANSPOSED = 1 << 8,
	/* The values of its `shaping` inputs can leave an output with no elements. */
	TRAIT_MAY_EMPTY = 1 << 9,
	TRAIT_RANDOM = 1 << 10,
	TRAIT_SUBGRAPHS = 1 << 11,
	/* Any of its outputs may be absent, the first too. */
	TRAIT_OPTIONAL_OUTPUTS = 1 << 12,
	/* No input may be absent, however many there are. */
	TRAIT_VARIADIC = 1 << 13,
	/* Only the compiler makes it, so an importer does not take its name. */
	TRAIT_INTERNAL = 1 << 14,
	/* It exists only between specialising and running, so no model file holds it. */
	TRAIT_TRANSIENT = 1 << 15,
	/* It stands for itself: it is neither folded nor merged with its like. */
	TRAIT_DISTINCT = 1 << 16,
	/* An optimiser: it gives new values for its inputs. */
	TRAIT_UPDATES = 1 << 17
};

/* How an operator can run on the device. */
enum device_rule {
	DEVICE_NONE,
	DEVICE_CONV,
	DEVICE_MATMUL,
	DEVICE_POOL,
	DEVICE_TABLE,	   /* a function of each element alone */
	DEVICE_ARITHMETIC, /* element by element, with broadcasting or per-channel constants */
	DEVICE_NORM,	   /* a norm or a softmax, along the last axis or in groups of it */
	DEVICE_MOVE,	   /* rearranges its operands and keeps their scale */
	DEVICE_CONVERSION, /* states the format of a tensor, and costs nothing */
	DEVICE_INTEGER	   /* made by the quantiser: see integer.h */
};

enum attr_kind {
	ATTR_INTS, /* a single number is a list of one */
	ATTR_FLOATS,
	ATTR_STRING, /* a list of strings is joined with commas */
	ATTR_GRAPH   /* owned by the node's graph; reads outer tensors only through its inputs */
};

/* An attribute of an operator, and what it reads as when a node does not give it. */
struct attr_spec {
	const char *name;
	enum attr_kind kind;
	int64_t integer;
	float real;
	const char *string;
};

#define ALL_OPERANDS (-1)

typedef void gradient_rule(struct backward *g);

struct op_info {
	const char *name;
	int min_inputs, max_inputs;
	/* The shape rule: see infer.h. */
	int (*infer)(struct node *node, struct error *error);
	/* What it does to each axis: see axes.h. */
	void (*axes)(struct axis_map *map);

	/* Each of the rest may be left out, which is always the cautious answer. */
	unsigned traits;
	const struct attr_spec *attrs; /* ends with a NULL name */
	int operands;		       /* leading inputs that hold data, not parameters; 0 is 1 */
	int fixed_rank;		       /* of input 0, if it takes only one */
	/* Sets of inputs, a bit for each. */
	unsigned optional; /* may be absent, though among the first `min_inputs` */
	unsigned shaping;  /* their values, not only their shapes, decide an output's shape */
	unsigned sizing;   /* those of `shaping` that say nothing but that shape */
	/*
	 * Rewrites the parameters for operands whose axis i has become axis perm[i]. False, with
	 * the node unchanged, if it cannot. An element-wise operator needs none.
	 */
	bool (*permute)(const struct builder *b, struct node *node, const int *perm, int rank);
	/* Symbolic sizes of output 0 that `axes` cannot tell, and its symbolic values: facts.h. */
	void (*sizes)(struct fact_table *table, const struct node *node, struct facts *out);
	void (*values)(struct fact_table *table, const struct node *node, struct facts *out);
	/* Multiply-adds, or UNKNOWN. */
	int64_t (*macs)(const struct node *node);
	/* Builds the gradients of its inputs: see backward.h. */
	gradient_rule *gradient;
	enum device_rule device;
	/* Why this node cannot use the device rule, in words for the user, or NULL if it can. */
	const char *(*obstacle)(const struct node *node);
};

const struct op_info *op_info(enum op op);
/* OP_COUNT if there is none. */
enum op op_by_name(const char *name);
/* NULL if the operator has no such attribute. */
const struct attr_spec *op_attr(enum op op, const char *name);

/* Whether the node, which may be NULL, has any of these traits. */
bool node_has(const struct node *node, unsigned traits);
int node_operand_count(const struct node *node);
bool input_shapes_outputs(const struct node *node, int index);
bool input_is_only_sizes(const struct node *node, int index);

/*
 * Checks the node and sets its outputs' types and shapes, as far as its inputs' shapes and
 * constant data tell. A node that passes with known shapes is safe to run.
 */
int node_infer(struct node *node, struct error *error);
int graph_infer(struct graph *graph, struct error *error);

/* Multiply-adds of a node with known shapes, float or integer; else 0. */
int64_t node_macs(const struct node *node);

#endif
