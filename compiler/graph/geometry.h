/* SPDX-License-Identifier: MIT */
/*
 * Where an operator's outputs come from, resolved from its attributes and constant inputs.
 * Shape rules, CPU operators and the code generator all use these, so that they agree.
 * Each needs a known input rank, and data in the inputs that hold parameters. An unknown input
 * dimension gives an UNKNOWN output size, and leaves the rest of that axis unresolved.
 */
#ifndef COMPILER_GRAPH_GEOMETRY_H
#define COMPILER_GRAPH_GEOMETRY_H

#include "compiler/graph/graph.h"

#define MAX_SPATIAL_RANK 3

struct int_list;

/* Reads a list of input 0's axes; an absent one is the first `implied` axes. */
int input_axes(const struct node *node, int index, int implied, struct int_list *axes,
	       struct error *error);
/* Checks such a list, and replaces each axis i by perm[i]. An empty one is filled likewise. */
bool permute_list(const struct node *node, struct int_list *axes, const int *perm, int rank,
		  int64_t implied);

/*
 * Tap k joins output o and input `o * stride + k * dilation - pad_begin`. In a transposed window
 * it joins input i and output `i * stride + k * dilation - pad_begin`, and pad_end is negative if
 * the output goes on past the last tap.
 */
struct window_axis {
	int64_t input, output, taps, stride, dilation, pad_begin, pad_end;
};

struct window {
	int rank;
	bool transposed;
	struct window_axis axes[MAX_SPATIAL_RANK];
};

/*
 * For convolutions and pools, global and integer ones too; resolves auto_pad and ceil_mode.
 * A QConv without a kernel_shape has rank 0.
 */
int window_resolve(const struct node *node, struct window *window, struct error *error);
/* The window that cut a Col2Im's image into its blocks. */
int blocks_resolve(const struct node *node, struct window *window, struct error *error);
/* A SeparableConv's inputs after those of its depthwise layer. */
enum {
	SEPARABLE_WEIGHTS = 3,
	SEPARABLE_BIAS,
	SEPARABLE_ADDEND
};

/* What an average at output `index` divides by along one axis. */
int64_t window_divisor(const struct window_axis *axis, int64_t index, bool count_padding);

/* Output i of an axis is input `start + i * step`. */
struct slice {
	int64_t start[MAX_RANK], step[MAX_RANK], count[MAX_RANK];
};

int slice_resolve(const struct node *node, struct slice *slice, struct error *error);

struct fourier {
	int axis;
	int64_t length, outputs;
	bool real_result; /* from half of a spectrum */
};

int fourier_resolve(const struct node *node, struct fourier *fourier, struct error *error);

enum pad_mode {
	PAD_CONSTANT,
	PAD_REFLECT,
	PAD_EDGE,
	PAD_WRAP
};

struct padding {
	enum pad_mode mode;
	int64_t begin[MAX_RANK], end[MAX_RANK]; /* negative ones crop */
};

int pad_resolve(const struct node *node, struct padding *padding, struct error *error);
/* The input that output `index` of an axis of `size` inputs repeats, or -1 for the constant. */
int64_t pad_source(const struct padding *padding, int axis, int64_t size, int64_t index);

/* Resize's inputs after the data. */
enum {
	RESIZE_ROI = 1,
	RESIZE_SCALES,
	RESIZE_SIZES
};

enum resize_mode {
	RESIZE_NEAREST,
	RESIZE_LINEAR,
	RESIZE_CUBIC
};

struct resize_axis {
	int64_t input, output;
	float scale, roi_start, roi_end;
};

struct resize {
	enum resize_mode mode;
	int transform, rounding; /* for the functions below */
	bool antialias, crops;
	struct resize_axis axes[MAX_RANK];
};

int resize_resolve(const struct node *node, struct resize *resize, struct error *error);
/* These two need no data. The first sets only the members before `axes`. */
int resize_resolve_modes(const struct node *node, struct resize *resize, struct error *error);
int resize_resolve_axes(const struct node *node, struct int_list *axes, struct error *error);
/* The input position of output `index`; it may lie outside the input. */
double resize_position(const struct resize *resize, int axis, int64_t index);
int64_t resize_nearest(const struct resize *resize, int axis, int64_t index);
bool resize_keeps_axis(const struct resize *resize, int axis);
/* Whether output `index` takes the extrapolation value. */
bool resize_is_outside(const struct resize *resize, int axis, int64_t index);
/* An output that is interpolated is a weighted sum of so many inputs, which the second lists. */
int64_t resize_tap_count(const struct resize *resize, int axis);
void resize_taps(const struct node *node, const struct resize *resize, int axis, int64_t index,
		 size_t *sources, float *weights);

/* Output axis i of a Transpose is input axis perm[i]. */
int transpose_resolve(const struct node *node, int perm[MAX_RANK], struct error *error);

int reduce_resolve(const struct node *node, bool reduced[MAX_RANK], struct error *error);

/* The `axis` attribute of a node that has passed its shape rule, as an axis of input 0. */
int node_axis(const struct node *node);
bool is_last_axis(const struct tensor *tensor, int64_t axis);

/* The size of one part of a Split along its axis, even if that output is absent. */
int64_t split_size(const struct node *node, int part);

/* The axes whose sizes a Shape gives. */
void shape_range_resolve(const struct node *node, int *start, int *end);

enum grid_padding {
	GRID_ZEROS,
	GRID_BORDER,
	GRID_REFLECTION
};

int grid_resolve(const struct node *node, enum resize_mode *mode, enum grid_padding *padding,
		 struct error *error);

/* Along one axis of one of RoiAlign's bins. */
#define MAX_BIN_SAMPLES 1024

/* A tensor [batch, count, tokens, size], or [batch, tokens, count * size]. */
struct heads {
	int64_t batch, count, tokens, size;
	int64_t head_step, token_step;
};

/* Attention's inputs after the queries, keys and values. */
enum {
	ATTENTION_MASK = 3,
	ATTENTION_PAST, /* keys, then values */
	ATTENTION_LENGTHS = 6
};

/* The attribute that is named counts the heads of a tensor of rank 3. */
int heads_resolve(const struct node *node, const struct tensor *tensor, const char *count_name,
		  struct heads *heads, struct error *error);

/* Of the scores of an Attention whose heads have this size. */
float attention_scale(const struct node *node, int64_t size);

/* Heads are counted through the batch. */
static inline int64_t head_offset(const struct heads *heads, int64_t head, int64_t token)
{
	return head / heads->count * heads->count * heads->tokens * heads->size +
	       head % heads->count * heads->head_step + token * heads->token_step;
}

/* An optimiser's inputs. Its outputs are the tensor and the states. */
enum {
	UPDATE_RATE,
	UPDATE_COUNT,
	UPDATE_TENSOR,
	UPDATE_GRADIENT,
	UPDATE_STATES
};

#define EINSUM_INPUTS 3
#define EINSUM_LOOPS (2 * MAX_RANK)

/* One loop for each index. The output's come first, in order. */
struct einsum {
	int count, output_rank;
	int64_t sizes[EINSUM_LOOPS];
	int loops[1 + EINSUM_INPUTS][MAX_RANK]; /* of each axis of the output, then of each input */
};

int einsum_resolve(const struct node *node, struct einsum *einsum, struct error *error);

#endif
