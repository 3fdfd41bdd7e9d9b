/* SPDX-License-Identifier: MIT */
/* The activations in double precision, from the C library. */
#ifndef TESTS_KERNELS_F32_REFERENCE_H
#define TESTS_KERNELS_F32_REFERENCE_H

#include "libaccel/kernels/f32/f32.h"

static inline double reference_clamp(double x, double low, double high)
{
	x = x < low ? low : x;
	return x > high ? high : x;
}

static inline double reference_activation(const struct f32_activation *with, double x)
{
	switch (with->function) {
	case F32_CLAMP:
		return reference_clamp(x, with->alpha, with->beta);
	case F32_ABS:
		return fabs(x);
	case F32_LINEAR:
		return with->alpha * x + with->beta;
	case F32_EXP:
		return exp(x);
	case F32_SQRT:
		return sqrt(x);
	case F32_RECIPROCAL:
		return 1 / x;
	case F32_ERF:
		return erf(x);
	case F32_TANH:
		return tanh(x);
	case F32_SIGMOID:
		return 1 / (1 + exp(-x));
	case F32_LEAKY_RELU:
		return x < 0 ? with->alpha * x : x;
	case F32_ELU:
		return x < 0 ? with->alpha * expm1(with->gamma * x) : with->beta * x;
	case F32_HARD_SIGMOID:
		return reference_clamp(with->alpha * x + with->beta, 0, 1);
	case F32_HARD_SWISH:
		return x * reference_clamp(with->alpha * x + with->beta, 0, 1);
	case F32_SWISH:
		return x / (1 + exp(-with->alpha * x));
	case F32_GELU:
		return x / 2 * erfc(-x / sqrt(2));
	case F32_GELU_TANH:
		return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
	case F32_MISH:
		return x * tanh(log1p(exp(x)));
	case F32_SOFTPLUS:
		return fmax(x, 0) + log1p(exp(-fabs(x)));
	case F32_LOG:
		return log(x);
	case F32_ROUND:
		return nearbyint(x);
	case F32_FLOOR:
		return floor(x);
	case F32_CEIL:
		return ceil(x);
	case F32_SIGN:
		return x > 0 ? 1 : x < 0 ? -1 : x;
	case F32_SIN:
		return sin(x);
	case F32_COS:
		return cos(x);
	default:
		return x / (1 + fabs(x));
	}
}

#endif
