/* SPDX-License-Identifier: MIT */
/* The slopes of activations, and the optimisers. */
#ifndef LIBACCEL_KERNELS_BACKWARD_ELEMENTWISE_H
#define LIBACCEL_KERNELS_BACKWARD_ELEMENTWISE_H

#include "libaccel/kernels/backward/backward.h"
#include "libaccel/kernels/f32/functions.h"

INLINE vec one_less(vec x)
{
	return vec_sub(vec_splat(1), x);
}

INLINE vec if_between(float low, vec x, float high, vec yes, vec no)
{
	return vec_if_less(vec_splat(low), x, vec_if_less(x, vec_splat(high), yes, no), no);
}

/* Of x * sigmoid(u), given x times the slope of u. */
INLINE vec gated_slope(vec u, vec x_du)
{
	const vec gate = vec_logistic(vec_splat(1), u, 1);

	return vec_fma(vec_mul(gate, one_less(gate)), x_du, gate);
}

INLINE vec gelu_slope(vec x)
{
	const vec tail = vec_scale(erf_tail(vec_scale(x, (float)M_SQRT1_2)), 0.5F);
	const vec density =
		vec_scale(vec_exp_of(vec_mul(x, x), -0.5F), (float)(M_2_SQRTPI * M_SQRT1_2 / 2));

	return vec_fma(x, density, vec_if_less(x, vec_splat(0), tail, one_less(tail)));
}

INLINE vec gelu_tanh_slope(vec x)
{
	const vec linear = vec_scale(x, (float)(M_2_SQRTPI * M_SQRT2));
	const vec cubic = vec_mul(linear, vec_scale(vec_mul(x, x), 0.044715F));

	return gated_slope(vec_add(linear, cubic), vec_axpy(cubic, 3, linear));
}

INLINE vec mish_slope(vec x)
{
	const vec gate = vec_tanh(vec_softplus(x));

	return vec_fma(one_less(vec_mul(gate, gate)), vec_logistic(x, x, 1), gate);
}

/* At a corner, each takes the side that PyTorch takes. */
INLINE vec times_slope(enum f32_function function, struct f32_activation with, vec at, vec dy)
{
	const vec zero = vec_splat(0), ramp = vec_axpy(at, with.alpha, vec_splat(with.beta));

	switch (function) {
	case F32_CLAMP:
		return if_between(with.alpha, at, with.beta, dy, zero);
	case F32_SIGMOID:
		return vec_mul(dy, vec_mul(at, one_less(at)));
	case F32_TANH:
		return vec_mul(dy, one_less(vec_mul(at, at)));
	case F32_ABS:
		return vec_if_less(at, zero, vec_scale(dy, -1), vec_if_less(zero, at, dy, zero));
	case F32_ERF:
		return vec_mul(vec_scale(dy, (float)M_2_SQRTPI), vec_exp_of(vec_mul(at, at), -1));
	case F32_LEAKY_RELU:
		return vec_if_less(zero, at, dy, vec_scale(dy, with.alpha));
	case F32_ELU:
		return vec_mul(dy, vec_if_less(zero, at, vec_splat(with.beta),
					       vec_scale(vec_exp_of(at, with.gamma),
							 with.alpha * with.gamma)));
	case F32_HARD_SIGMOID:
		return if_between(0, ramp, 1, vec_scale(dy, with.alpha), zero);
	case F32_HARD_SWISH:
		return vec_mul(dy, if_between(0, ramp, 1, vec_axpy(at, with.alpha, ramp),
					      vec_clamp(ramp, 0, 1)));
	case F32_SWISH:
		at = vec_scale(at, with.alpha);
		return vec_mul(dy, gated_slope(at, at));
	case F32_GELU:
		return vec_mul(dy, gelu_slope(at));
	case F32_GELU_TANH:
		return vec_mul(dy, gelu_tanh_slope(at));
	case F32_MISH:
		return vec_mul(dy, mish_slope(at));
	case F32_SOFTSIGN:
		at = vec_offset(vec_abs(at), 1);
		return vec_div(dy, vec_mul(at, at));
	default: /* Its rule does not use this kernel. */
		return vec_splat(NAN);
	}
}

static void KERNEL(slope)(const struct f32_activation *activation, const float *at, const float *dy,
			  float *dx, size_t count)
{
	const struct f32_activation with = *activation;

	UNROLL
	for (int function = 0; function < F32_FUNCTION_COUNT; function++) {
		if ((int)with.function == function)
			FOR_EACH_VECTOR(count,
					vec_put(dx + x,
						times_slope(function, with, vec_get(at + x, lanes),
							    vec_get(dy + x, lanes)),
						lanes));
	}
}

INLINE void update_vector(enum f32_optimiser optimiser, const struct f32_update *with, size_t at,
			  size_t lanes)
{
	vec x = vec_get(with->x + at, lanes), state = vec_get(with->states[0] + at, lanes), step;
	const vec gradient = vec_axpy(x, with->norm, vec_get(with->gradient + at, lanes));

	if (optimiser == F32_ADAM) {
		const vec squares =
			vec_axpy(vec_get(with->states[1] + at, lanes), with->beta,
				 vec_mul(vec_scale(gradient, 1 - with->beta), gradient));

		state = vec_axpy(state, with->alpha, vec_scale(gradient, 1 - with->alpha));
		step = vec_div(state, vec_offset(vec_sqrt(squares), with->epsilon));
		vec_put(with->new_states[1] + at, squares, lanes);
	} else if (optimiser == F32_ADAGRAD) {
		state = vec_fma(gradient, gradient, state);
		step = vec_div(gradient, vec_offset(vec_sqrt(state), with->epsilon));
	} else {
		state = vec_axpy(state, with->alpha, vec_scale(gradient, with->beta));
		step = optimiser == F32_NESTEROV ? vec_axpy(state, with->alpha, gradient) : state;
	}
	x = vec_axpy(step, -with->rate, x);
	vec_put(with->new_x + at, optimiser == F32_ADAM ? vec_axpy(x, -with->norm_post, x) : x,
		lanes);
	vec_put(with->new_states[0] + at, state, lanes);
}

static void KERNEL(update)(const struct f32_update *arguments, size_t begin, size_t end)
{
	const struct f32_update update = *arguments;

	UNROLL
	for (int each = 0; each <= F32_ADAM; each++) {
		if ((int)update.optimiser == each)
			FOR_EACH_VECTOR(end - begin,
					update_vector(each, &update, begin + x, lanes));
	}
}

#endif
