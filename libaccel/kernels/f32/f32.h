/* SPDX-License-Identifier: MIT */
/*
 * The float kernels. Each has one body, written on the few primitives of vec_LEVEL.h and built
 * once for each SIMD level. Counts and strides are in elements. No kernel needs aligned data or
 * touches anything outside the elements that its arguments describe.
 */
#ifndef LIBACCEL_KERNELS_F32_F32_H
#define LIBACCEL_KERNELS_F32_F32_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>

#include "libaccel/kernels/features.h"

#define F32_MAX_PANEL 64 /* the widest panel of any level */
#define F32_TAP_AXES 3
#define F32_BOX_FIELDS 5

enum f32_function {
	F32_CLAMP, /* to [alpha, beta] */
	F32_ABS,
	F32_LINEAR, /* alpha * x + beta */
	F32_EXP,
	F32_SQRT,
	F32_RECIPROCAL,
	F32_ERF,
	F32_TANH,
	F32_SIGMOID,
	F32_LEAKY_RELU,
	F32_ELU,	  /* x > 0 ? beta * x : alpha * (exp(gamma * x) - 1) */
	F32_HARD_SIGMOID, /* alpha * x + beta, clamped to [0, 1] */
	F32_HARD_SWISH,	  /* x times that */
	F32_SWISH,	  /* x * sigmoid(alpha * x) */
	F32_GELU,
	F32_GELU_TANH,
	F32_MISH,
	F32_SOFTSIGN,
	F32_SOFTPLUS,
	F32_LOG,
	F32_ROUND,
	F32_FLOOR,
	F32_CEIL,
	F32_SIGN,
	F32_SIN,
	F32_COS,
	F32_FUNCTION_COUNT
};

struct f32_activation {
	enum f32_function function;
	float alpha, beta, gamma;
};

#define F32_IDENTITY ((struct f32_activation){ F32_CLAMP, -INFINITY, INFINITY, 0 })

/* Kernels clamp their results in registers, and leave any other activation to a second pass. */
struct f32_bounds {
	float low, high;
};

#define F32_UNBOUNDED ((struct f32_bounds){ -INFINITY, INFINITY })

/*
 * Memory for gemm to fetch as it works: `step` bytes further on for each row of weights that a
 * tile takes. The address need not be valid.
 */
struct f32_prefetch {
	uintptr_t address;
	size_t step;
};

/* A rectangle of pixels: `lines` of `length` each. */
struct f32_walk {
	size_t lines, length;
	ptrdiff_t input_step, input_line, output_step, output_line;
};

/* The taps of a window that lie inside the input. A weight step counts rows of weights. */
struct f32_taps {
	size_t count[F32_TAP_AXES];
	ptrdiff_t input_step[F32_TAP_AXES], weight_step[F32_TAP_AXES];
};

/*
 * For each pixel: output = clamp(bias + addend + the sum over taps of input * weights).
 * The weights are one panel: rows of `columns`, each zero-filled to a whole number of vectors.
 */
struct f32_gemm {
	const float *input, *weights;
	const float *bias;   /* optional */
	const float *addend; /* optional; laid out as the output, which it may be */
	float *output;
	size_t columns, depth;
	struct f32_walk walk;
	struct f32_taps taps;
	struct f32_bounds bounds;
	struct f32_prefetch prefetch; /* is moved on */
};

enum f32_window_kind {
	F32_WINDOW_WEIGHTED,
	F32_WINDOW_MAX,
	F32_WINDOW_SUM /* times `scale` */
};

/* Any window in which channels do not mix. */
struct f32_window {
	enum f32_window_kind kind;
	const float *input, *weights, *bias; /* the last two if weighted; bias is optional */
	float *output;
	size_t channels, weight_stride;
	float scale;
	struct f32_walk walk;
	struct f32_taps taps;
	struct f32_activation activation;
};

/* One output row of a depthwise convolution with 3, 5 or 7 columns and stride 1 or 2. */
struct f32_depthwise {
	const float *input, *weights; /* at the first of `rows` that lie inside the input */
	const float *bias;	      /* optional */
	float *output;
	size_t channels, rows, input_width, output_width;
	ptrdiff_t input_row_step, pixel_step, pad; /* the pixel step is of both input and output */
	int columns, stride;
	struct f32_activation activation;
};

/*
 * One tile of Winograd's F(size x size, 3 x 3), with size 2 or 4. It has (size + 2)^2 points,
 * `point_step` apart. Only rows and columns in [begin, end) of the image's tile exist.
 */
struct f32_tile {
	int size, row_begin, row_end, column_begin, column_end;
	ptrdiff_t row_step, column_step, point_step;
	size_t channels;
	size_t ahead; /* from a pixel to one that will be wanted soon */
};

enum f32_operator {
	F32_ADD,
	F32_SUB,
	F32_MUL,
	F32_DIV,
	F32_MAX,
	F32_MIN,
	F32_PRELU,
	F32_OPERATOR_COUNT
};

struct f32_operand {
	const float *data;
	size_t row_step;
	bool repeats; /* one element stands for its whole row */
};

/* real = (stored - zero_point) * scale, for uint8 or int16. */
struct f32_quant {
	const float *scales;
	bool per_column, wide;
	int32_t zero_point;
};

/* How GridSample's coordinates, from -1 to 1, lie on a plane of fewer than 2^22 pixels. */
struct f32_grid {
	float width, height;
	bool align_corners;
	bool clamps; /* or else all is 0 outside */
};

/* For each tap, the offsets and weights of `count` points, and valid ones up to a whole vector. */
struct f32_samples {
	int32_t *offsets;
	float *weights;
	size_t count, taps, tap_step;
};

struct f32_kernels {
	size_t lanes, panel; /* floats in a vector, and in gemm's widest panel */
	size_t tile_rows;    /* for that panel */
	void (*gemm)(struct f32_gemm *gemm);
	/* The same for one column, whose weights are not padded to a vector. */
	void (*dot)(struct f32_gemm *gemm);
	void (*window)(const struct f32_window *window);
	void (*depthwise)(const struct f32_depthwise *row);
	/* From 9 taps to the points; `count` is a whole number of vectors. */
	void (*winograd_weights)(int size, const float *taps, size_t tap_step, float *points,
				 size_t point_step, size_t count);
	/* `image` is at the first row and column that exist. Points are whole vectors. */
	void (*winograd_input)(const struct f32_tile *tile, const float *image, float *points);
	void (*winograd_output)(const struct f32_tile *tile, const float *points, const float *bias,
				const float *addend, const struct f32_activation *activation,
				float *image);
	/* Here and below, outputs may be the inputs, except in transpose and blend. */
	void (*unary)(const struct f32_activation *activation, const float *input, float *output,
		      size_t rows, size_t width, ptrdiff_t stride);
	void (*binary)(enum f32_operator op, const struct f32_operand *a,
		       const struct f32_operand *b, float *output, size_t rows, size_t width);
	/* input * scale + shift, by column. */
	void (*affine)(const float *input, const float *scale, const float *shift, float *output,
		       size_t rows, size_t width);
	/* The sum of weights[i] * input[offsets[i] + x], for each x below `width`. */
	void (*blend)(const float *input, const size_t *offsets, const float *weights, size_t taps,
		      float *output, size_t width);
	/* Of scale * input, with a positive scale. */
	void (*softmax)(const float *input, float *output, size_t width, float scale,
			bool logarithm);
	/* Sets the mean (0 unless `centred`) and 1 / deviation. Scale and shift are optional. */
	void (*normalise)(const float *input, const float *scale, const float *shift, float *output,
			  size_t width, float epsilon, bool centred, float statistics[2]);
	/* Each row's sum and maximum. A NaN always shows in the sum, but may not in the maximum. */
	void (*totals)(const float *input, size_t rows, size_t width, float *sums, float *maxima);
	/* Each column's mean, and its sum of squared differences from that. */
	void (*moments)(const float *input, size_t rows, size_t width, float *means,
			float *squares);
	/* Moves bits unchanged, so it serves every 32-bit type. */
	void (*transpose)(const float *input, size_t input_stride, float *output,
			  size_t output_stride, size_t rows, size_t columns);
	/* Ties to even, saturating. Gives the input's sum, in which NaN and infinities show. */
	float (*quantise)(const struct f32_quant *quant, const float *input, void *output,
			  size_t width);
	void (*dequantise)(const struct f32_quant *quant, const void *input, float *output,
			   size_t width);
	/* The index of the first element that is not less than the limit, or `count`. */
	size_t (*skip_less)(const float *input, size_t count, float limit);
	/*
	 * The same, for the area that a box shares with each of the others. Its fields are left,
	 * top, right, bottom and an allowance, and the limit is the sum of the two allowances.
	 */
	size_t (*skip_boxes)(const float *fields, size_t field_step, size_t count,
			     const float box[F32_BOX_FIELDS]);
	/* Fills four taps from pairs of x and y. */
	void (*locate_bilinear)(const struct f32_grid *grid, const float *coordinates,
				const struct f32_samples *samples);
	/* Each point's weighted sum. A tap with weight 0 counts for nothing, even on a NaN. */
	void (*sample)(const struct f32_samples *samples, const float *plane, float *output);
};

extern const struct f32_kernels f32_kernels__scalar, f32_kernels__avx2, f32_kernels__avx512,
	f32_kernels__neon;

const struct f32_kernels *f32_kernels(enum simd_level level);

static inline struct f32_bounds f32_bounds_of(const struct f32_activation *activation)
{
	if (activation->function == F32_CLAMP)
		return (struct f32_bounds){ activation->alpha, activation->beta };
	return F32_UNBOUNDED;
}

static inline bool f32_is_identity(const struct f32_activation *activation)
{
	return activation->function == F32_CLAMP && activation->alpha == -INFINITY &&
	       activation->beta == INFINITY;
}

#endif
