/* SPDX-License-Identifier: MIT */
/* The operator table, ops.def, and what is derived from it. */
#ifndef COMPILER_GRAPH_OPS_H
#define COMPILER_GRAPH_OPS_H

#include <stdint.h>

#include "compiler/base/error.h"

struct graph;
struct node;

/* How an operator can run on the device. The quantiser checks each rule's conditions. */
enum device_rule {
	DEVICE_NONE,
	DEVICE_CONV,
	DEVICE_MATMUL,
	DEVICE_POOL,
	DEVICE_TABLE,	   /* a function of each element alone */
	DEVICE_ARITHMETIC, /* element by element, with broadcasting or per-channel constants */
	DEVICE_NORM,	   /* a norm or a softmax, along the last axis or in groups of it */
	DEVICE_MOVE,	   /* rearranges input 0 (Concat: all inputs) and keeps its scale */
	DEVICE_INTEGER	   /* made by the quantiser: see integer.h */
};

enum op {
#define OP(id, ...) OP_##id,
#include "compiler/graph/ops.def"
#undef OP
	OP_COUNT
};

struct op_info {
	const char *name;
	int min_inputs, max_inputs;
	int (*infer)(struct node *node, struct error *error);
	enum device_rule device;
};

const struct op_info *op_info(enum op op);
/* OP_COUNT if there is none. */
enum op op_by_name(const char *name);

/*
 * Checks the node and sets its outputs' types and shapes, as far as its inputs' shapes and
 * constant data tell. A node that passes with known shapes is safe to run.
 */
int node_infer(struct node *node, struct error *error);
int graph_infer(struct graph *graph, struct error *error);

/* Multiply-adds of a convolution or matrix product with known shapes, float or integer; else 0. */
int64_t node_macs(const struct node *node);

#endif
