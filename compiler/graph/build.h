/* SPDX-License-Identifier: MIT */
/*
 * Writes runs of nodes as expressions, for importers and passes. New tensors get their types and
 * shapes at once; a node that fails inference is left for the next graph_infer() to report.
 * As in graph.h, NULL passes through, and one check of the graph's memory at the end is enough.
 */
#ifndef COMPILER_GRAPH_BUILD_H
#define COMPILER_GRAPH_BUILD_H

#include "compiler/graph/graph.h"

struct builder {
	struct graph *graph;
	struct node *before; /* NULL appends */
	const char *name;    /* new nodes are called NAME/OP */
};

#define TENSORS(...)                             \
	(struct tensor *const[]){ __VA_ARGS__ }, \
		(int)(sizeof((struct tensor *const[]){ __VA_ARGS__ }) / sizeof(struct tensor *))
#define INTS(...)                         \
	(const int64_t[]){ __VA_ARGS__ }, \
		(int)(sizeof((const int64_t[]){ __VA_ARGS__ }) / sizeof(int64_t))

struct builder builder_before(struct graph *graph, struct node *node);
struct builder builder_after(struct graph *graph, struct node *node);

/* Adds a node with one output. Set its attributes, then take the output from build_finish(). */
struct node *build_node(const struct builder *b, enum op op, struct tensor *const *inputs,
			int count);
/* Gives such a node `count` outputs in all. */
bool build_more_outputs(const struct builder *b, struct node *node, int count);
struct tensor *build_finish(const struct builder *b, struct node *node);

#define build(b, op, ...) build_finish(b, build_node(b, op, TENSORS(__VA_ARGS__)))
#define build_with(b, op, attr, value, ...) \
	build_with_int(b, build_node(b, op, TENSORS(__VA_ARGS__)), attr, value)
struct tensor *build_with_int(const struct builder *b, struct node *node, const char *attr,
			      int64_t value);

struct tensor *build_ints(const struct builder *b, const int64_t *values, int count);
struct tensor *build_scalar(const struct builder *b, enum dtype dtype, double value);
/* A float32 vector. */
struct tensor *build_filled(const struct builder *b, int64_t count, float value);
/* The same data under another shape. */
struct tensor *build_view(const struct builder *b, const struct tensor *constant,
			  const struct shape *shape);

/* Either term may be absent. */
struct tensor *build_sum(const struct builder *b, struct tensor *x, struct tensor *y);

/* These three return `x` itself if there is nothing to do. */
struct tensor *build_cast(const struct builder *b, struct tensor *x, enum dtype dtype);
struct tensor *build_transpose(const struct builder *b, struct tensor *x, const int *perm,
			       int rank);
struct tensor *build_swap_with_last(const struct builder *b, struct tensor *x, int axis, int rank);
struct tensor *build_reshape(const struct builder *b, struct tensor *x, const int64_t *dims,
			     int rank);
/* Over every axis but `channel`. */
void build_batch_statistics(const struct builder *b, struct tensor *x, int rank, int channel,
			    struct tensor **mean, struct tensor **variance);
struct tensor *build_slice(const struct builder *b, struct tensor *x, int axis, int64_t start,
			   int64_t end);

/* Moves the channels of NCHW data last, or back. */
void perm_channels_last(int *perm, int rank);
void perm_channels_first(int *perm, int rank);
/* Puts transposes around a node with TRAIT_CHANNELS_LAST that was written with NCHW tensors. */
void build_channels_last(struct graph *graph, struct node *node);

/* Gives the node a new output, and returns the old one, which is left without a producer. */
struct tensor *node_detach_output(struct graph *graph, struct node *node, int index,
				  const char *suffix);
/* Computes `target`, which keeps its name and readers, as `value`. */
void build_into(const struct builder *b, struct tensor *value, struct tensor *target);
/* Removes the node, whose first output becomes `value`. */
void build_replace(struct graph *graph, struct node *node, struct tensor *value);

#endif
