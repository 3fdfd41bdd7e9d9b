/* SPDX-License-Identifier: MIT */
/* For the file of a family, which ends by including its entries. They become its descriptors. */
#ifndef COMPILER_GRAPH_OPS_FAMILY_H
#define COMPILER_GRAPH_OPS_FAMILY_H

#include <limits.h>
#include <math.h>
#include <string.h>

#include "compiler/graph/axes.h"
#include "compiler/graph/build.h"
#include "compiler/graph/facts.h"
#include "compiler/graph/geometry.h"
#include "compiler/graph/gradients/rules.h"
#include "compiler/graph/infer.h"

#define OP(id, spelling, least, most, shape_rule, axis_rule, kernel, ...) \
	const struct op_info descriptor_##id = { .name = spelling,        \
						 .min_inputs = least,     \
						 .max_inputs = most,      \
						 .infer = shape_rule,     \
						 .axes = axis_rule,       \
						 __VA_ARGS__ };

#define GRADIENT(rule) .gradient = gradient_##rule
#define INPUT(index) (1U << (index))
#define INPUTS_FROM(index) (~0U << (index))

/* clang-format off */
#define ATTRS(...) .attrs = (const struct attr_spec[]){ __VA_ARGS__, { 0 } }
#define INT(text, value) { .name = text, .kind = ATTR_INTS, .integer = (value) }
#define FLOAT(text, value) { .name = text, .kind = ATTR_FLOATS, .real = (value) }
#define STRING(text, value) { .name = text, .kind = ATTR_STRING, .string = (value) }
/* A list, a value that must be given, or one whose default depends on the rest of the node. */
#define GIVEN(text, type) { .name = text, .kind = ATTR_##type }
/* clang-format on */

/* Attributes that several families have. */
#define GROUP INT("group", 1)
#define SLIDING                                                                        \
	GIVEN("kernel_shape", INTS), GIVEN("strides", INTS), GIVEN("dilations", INTS), \
		GIVEN("pads", INTS), STRING("auto_pad", "NOTSET")
#define SPREADING GIVEN("output_padding", INTS), GIVEN("output_shape", INTS)
#define POOLING SLIDING, INT("ceil_mode", 0)
#define AVERAGING INT("count_include_pad", 0)
#define INDEX_ORDER INT("storage_order", 0)
#define LOSS GIVEN("ignore_index", INTS), STRING("reduction", "mean")

/* Ends the shape rule of an operator whose output has the type of input 0. */
static inline int moved(struct node *node, const struct shape *shape)
{
	return infer_output(node, 0, node->inputs[0]->dtype, shape);
}

static inline int moved_unknown(struct node *node, int rank)
{
	return infer_unknown_output(node, 0, node->inputs[0]->dtype, rank);
}

/* shared.c */
int infer_same(struct node *node, struct error *error);
int infer_along_axis(struct node *node, struct error *error);
int infer_with_index(struct node *node, struct error *error);
/* Checks a convolution's weights against its groups and its input, and counts its outputs. */
int check_filters(const struct node *node, const struct shape *weights, int64_t channels,
		  int64_t *outputs, struct error *error);
/* An operand of an integer product has one zero point, or else `count`. */
int check_zero_points(const struct node *node, int operand, int64_t count, struct error *error);
/* The tensor's elements times the taps of the node's window. */
int64_t window_taps_times(const struct node *node, const struct tensor *tensor);
int64_t window_macs(const struct node *node);
int64_t product_macs(const struct node *node);
/* Input 0's, in their order. */
void same_values(struct fact_table *table, const struct node *node, struct facts *out);

#endif
