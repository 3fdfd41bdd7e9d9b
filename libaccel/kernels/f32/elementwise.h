/* SPDX-License-Identifier: MIT */
/* Kernels whose every output depends on the inputs at its own place. */
#ifndef LIBACCEL_KERNELS_F32_ELEMENTWISE_H
#define LIBACCEL_KERNELS_F32_ELEMENTWISE_H

#include "libaccel/kernels/f32/functions.h"

INLINE vec activate(enum f32_function function, struct f32_activation with, vec x)
{
	switch (function) {
	case F32_CLAMP:
		return vec_clamp(x, with.alpha, with.beta);
	case F32_ABS:
		return vec_abs(x);
	case F32_LINEAR:
		return vec_axpy(x, with.alpha, vec_splat(with.beta));
	case F32_EXP:
		/* Squaring reaches the ends of the range, which vec_exp() cuts short. */
		x = vec_exp(vec_scale(x, 0.5F));
		return vec_mul(x, x);
	case F32_SQRT:
		return vec_sqrt(x);
	case F32_RECIPROCAL:
		return vec_div(vec_splat(1), x);
	case F32_ERF:
		return vec_erf(x);
	case F32_TANH:
		return vec_tanh(x);
	case F32_SIGMOID:
		return vec_logistic(vec_splat(1), x, 1);
	case F32_LEAKY_RELU:
		return vec_prelu(x, vec_splat(with.alpha));
	case F32_ELU:
		return vec_if_less(
			x, vec_splat(0),
			vec_scale(vec_expm1(vec_min(vec_splat(88), vec_scale(x, with.gamma))),
				  with.alpha),
			vec_scale(x, with.beta));
	case F32_HARD_SIGMOID:
		return vec_clamp(vec_axpy(x, with.alpha, vec_splat(with.beta)), 0, 1);
	case F32_HARD_SWISH:
		return vec_mul(x, vec_clamp(vec_axpy(x, with.alpha, vec_splat(with.beta)), 0, 1));
	case F32_SWISH:
		return vec_logistic(x, x, with.alpha);
	case F32_GELU:
		return vec_gelu(x);
	case F32_GELU_TANH:
		return vec_gelu_tanh(x);
	case F32_MISH:
		return vec_mish(x);
	case F32_SOFTPLUS:
		return vec_softplus(x);
	case F32_LOG:
		return vec_log(x);
	case F32_ROUND:
		return vec_round(x);
	case F32_FLOOR:
		return vec_floor(x);
	case F32_CEIL:
		return vec_if_less(vec_round(x), x, vec_offset(vec_round(x), 1), vec_round(x));
	case F32_SIGN:
		return vec_sign(x);
	case F32_SIN:
	case F32_COS:
		return vec_sine(x, function == F32_COS);
	default:
		return vec_quick_div(x, vec_offset(vec_abs(x), 1));
	}
}

INLINE void unary_rows(enum f32_function function, struct f32_activation with, const float *input,
		       float *output, size_t rows, size_t width, ptrdiff_t stride)
{
	for (ptrdiff_t at = 0; rows--; at += stride)
		FOR_EACH_VECTOR(width,
				vec_put(output + at + x,
					activate(function, with, vec_get(input + at + x, lanes)),
					lanes));
}

static void KERNEL(unary)(const struct f32_activation *activation, const float *input,
			  float *output, size_t rows, size_t width, ptrdiff_t stride)
{
	if (stride == (ptrdiff_t)width) {
		width *= rows;
		rows = 1;
	}
	UNROLL
	for (int function = 0; function < F32_FUNCTION_COUNT; function++) {
		if ((int)activation->function == function)
			unary_rows(function, *activation, input, output, rows, width, stride);
	}
}

/* The second pass, while the results are still in the nearest cache. */
INLINE void finish(const struct f32_activation *activation, float *output, size_t rows,
		   size_t width, ptrdiff_t stride)
{
	if (activation->function != F32_CLAMP)
		KERNEL(unary)(activation, output, output, rows, width, stride);
}

INLINE vec combine(enum f32_operator op, vec a, vec b)
{
	switch (op) {
	case F32_ADD:
		return vec_add(a, b);
	case F32_SUB:
		return vec_sub(a, b);
	case F32_MUL:
		return vec_mul(a, b);
	case F32_DIV:
		return vec_div(a, b);
	/* Both orders, to pass on a NaN from either side. */
	case F32_MAX:
		return vec_if_less(b, vec_splat(INFINITY), vec_max(b, a), vec_max(a, b));
	case F32_MIN:
		return vec_if_less(vec_splat(-INFINITY), b, vec_min(b, a), vec_min(a, b));
	default:
		return vec_prelu(a, b);
	}
}

INLINE vec operand_at(struct f32_operand operand, size_t row, size_t x, size_t lanes)
{
	const float *data = operand.data + row * operand.row_step;

	return operand.repeats ? vec_splat(*data) : vec_get(data + x, lanes);
}

INLINE void binary_rows(enum f32_operator op, struct f32_operand a, struct f32_operand b,
			float *output, size_t rows, size_t width)
{
	for (size_t row = 0; row < rows; row++, output += width)
		FOR_EACH_VECTOR(width, vec_put(output + x,
					       combine(op, operand_at(a, row, x, lanes),
						       operand_at(b, row, x, lanes)),
					       lanes));
}

static void KERNEL(binary)(enum f32_operator op, const struct f32_operand *a,
			   const struct f32_operand *b, float *output, size_t rows, size_t width)
{
	UNROLL
	for (int each = 0; each < F32_OPERATOR_COUNT; each++) {
		if ((int)op == each)
			binary_rows(each, *a, *b, output, rows, width);
	}
}

static void KERNEL(affine)(const float *input, const float *scale, const float *shift,
			   float *output, size_t rows, size_t width)
{
	for (; rows--; input += width, output += width)
		FOR_EACH_VECTOR(
			width, vec_put(output + x,
				       vec_fma(vec_get(input + x, lanes), vec_get(scale + x, lanes),
					       vec_get(shift + x, lanes)),
				       lanes));
}

INLINE vec blend_at(const float *input, const size_t *offsets, const float *weights, size_t taps,
		    size_t lanes)
{
	vec sum = vec_splat(0);

	for (size_t tap = 0; tap < taps; tap++)
		sum = vec_axpy(vec_get(input + offsets[tap], lanes), weights[tap], sum);
	return sum;
}

static void KERNEL(blend)(const float *input, const size_t *offsets, const float *weights,
			  size_t taps, float *output, size_t width)
{
	FOR_EACH_VECTOR(width, vec_put(output + x,
				       blend_at(input + x, offsets, weights, taps, lanes), lanes));
}

#endif
