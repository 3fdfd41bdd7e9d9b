/* SPDX-License-Identifier: MIT */
/*
 * The integer operators: what the quantiser makes and the code generator takes. They define every
 * integer result, whatever the target or the tiling. Model files hold them, so they are for good.
 *
 * A device activation is uint8 with a zero point, or symmetric int16, and has `quant` set. So has
 * a constant that is used as one. ToDevice and FromDevice run on the CPU, and convert between such
 * a tensor and float32 (ties to even, saturating); with a `perm` attribute they also transpose.
 * ToDevice's `to` attribute is its output's dtype. With int16 it may have `seen`, the least and the
 * greatest value of calibration, which only a run's warnings read.
 *
 * Each Q operator forms an exact sum for each output element, from inputs less their zero points,
 * and hands it to odpu_output_stage(). The output's zero point is added, and the result is clamped
 * to the attributes `min` and `max` (stored values; by default the range of the dtype `to`).
 *
 * QConv	Conv's attributes or, with `transposed` = 1, ConvTranspose's, and `channels`, the
 *		output's. `kernel_shape` has 1 or 2 entries; without it the input has any rank, and
 *		its last axis is multiplied by the weights. Weights: integer_pack_matrix().
 * QDepthwise	The same, with one input channel for each output channel. Weights:
 *		integer_pack_depthwise().
 * QMatMul	MatMul of two activations of rank 2 or more; with `transpose_b` = 1 the second's
 *		last two axes are swapped first. The second is int16 or has zero point 128.
 * QPool	`function` "max" or "average", with MaxPool's or AveragePool's attributes, or
 *		`global` = 1 for all axes but the first and last. An average's records are those of
 *		a window of one element: see integer_record_for_mean().
 * QElement	`function` "copy", "multiply", "max" or "min". Input, operand and addend broadcast
 *		as in NumPy. An addition is a copy with an addend.
 *
 * The next three are fixed sequences of the device's primitives (codegen/lower_norm.c), whose last
 * int16 result takes the place of the sum. Their inputs have one scale each.
 *
 * QNorm	(x - mean) / sqrt(variance + `epsilon`), times 2^`fraction_bits` (0 to 15), over the
 *		last axis or, given `groups`, over each group of it and all axes but the first.
 *		With `centre` = 0 the mean counts as zero. The records hold the scale and the bias.
 * QSoftmax	Softmax over the last axis, times 2^15.
 * QAttention	Softmax(QMatMul(input, operand)) times Q_VALUES, in the values' stored units and
 *		times integer_headroom(). The products become int16 scores through `score_gain`,
 *		and `score_scale` is the softmax's argument for a score of 1. The values are int16
 *		or have zero point 128.
 *
 * Operators with the rule DEVICE_MOVE also run on the device, with the same `quant` on both sides
 * (a per-channel one rearranged to match). Their other inputs must depend on shapes alone. Pad's
 * value is a constant of the tensor's dtype, by default its zero point. Gather takes constant
 * indices. Resize is nearest, or linear on at most the two axes before the last, without
 * antialiasing or cropping.
 */
#ifndef COMPILER_GRAPH_INTEGER_H
#define COMPILER_GRAPH_INTEGER_H

#include "compiler/graph/graph.h"
#include "uapi/odpu_numerics.h"

/* The input slots of every Q operator. */
enum {
	Q_INPUT,
	Q_OPERAND, /* weights, or the second activation; empty if there is none */
	Q_RECORDS, /* uint8 [channels or 1, 16]: a struct odpu_record for each last index */
	Q_TABLE,   /* optional: int16 [ODPU_TABLE_ENTRIES] */
	Q_ADDEND,  /* optional: an activation that broadcasts to the output's shape */
	Q_INPUT_COUNT,
	Q_VALUES = Q_INPUT_COUNT /* QAttention has this one more */
};

/* The gain with which differences of stored values are kept in int16. */
static inline int integer_headroom(enum dtype dtype)
{
	return dtype == DTYPE_UINT8 ? 128 : 1;
}

/* Weights as [groups, outputs, rows, columns, depth], with outputs and depth counted per group. */
struct kernel_extent {
	int64_t groups, outputs, rows, columns, depth;
};

/*
 * Adds the constant [groups, outputs / 16, rows, columns, depth / 4, 16, 4], rounded up and
 * zero-filled. It is int8 if every weight fits, else int16. A transposed kernel is not flipped.
 */
struct tensor *integer_pack_matrix(struct graph *graph, const char *name, const int16_t *weights,
				   const struct kernel_extent *extent);
/* Likewise [rows, columns, groups rounded up to 16], for outputs = depth = 1. */
struct tensor *integer_pack_depthwise(struct graph *graph, const char *name, const int16_t *weights,
				      const struct kernel_extent *extent);
struct shape integer_matrix_shape(const struct kernel_extent *extent);
struct shape integer_depthwise_shape(const struct kernel_extent *extent);
/* Of a QConv or QDepthwise; all zeroes if its attributes are not valid. */
struct kernel_extent integer_kernel_extent(const struct node *node);
/* A QElement's function as an enum odpu_map, or -1. */
int integer_element_function(const struct node *node);

/* The nearest scale that the device has. Gains run from about 2^-48 to 2^16, of either sign. */
struct odpu_scale integer_scale(double gain);
struct odpu_record integer_record(int64_t bias, double first, double addend, double second);
/* The record that does to a sum of `count` elements what `record` does to their mean. */
struct odpu_record integer_record_for_mean(const struct odpu_record *record, int64_t count);

#endif
