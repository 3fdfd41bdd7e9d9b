/* SPDX-License-Identifier: MIT */
/* Functions of a vector, built on the primitives. Each is good to about 1e-6. */
#ifndef LIBACCEL_KERNELS_F32_FUNCTIONS_H
#define LIBACCEL_KERNELS_F32_FUNCTIONS_H

#include <float.h>

/* Hides a value from the optimiser, which otherwise spills every address of a tile to the stack. */
#define KEEP_IN_REGISTER(value) __asm__ volatile("" : "+r"(value))

INLINE size_t lanes_left(size_t index, size_t count)
{
	return count - index < LANES ? count - index : LANES;
}

/* With a constant count of LANES these two are plain loads and stores. */
INLINE vec vec_get(const float *from, size_t count)
{
	if (__builtin_constant_p(count) && count == LANES)
		return vec_load(from);
	return vec_load_part(from, count, vec_splat(0));
}

INLINE void vec_put(float *to, vec value, size_t count)
{
	if (__builtin_constant_p(count) && count == LANES)
		vec_store(to, value);
	else
		vec_store_part(to, value, count);
}

/* Runs the statement for each vector of `width`: at `x`, with `lanes` constant but in the last. */
#define FOR_EACH_VECTOR(width, ...)                        \
	do {                                               \
		size_t x = 0;                              \
		for (; x + LANES <= (width); x += LANES) { \
			const size_t lanes = LANES;        \
			__VA_ARGS__;                       \
		}                                          \
		if (LANES > 1 && x < (width)) {            \
			const size_t lanes = (width)-x;    \
			__VA_ARGS__;                       \
		}                                          \
	} while (0)

INLINE vec vec_clamp(vec x, float low, float high)
{
	return vec_min(vec_splat(high), vec_max(vec_splat(low), x));
}

INLINE vec vec_scale(vec x, float factor)
{
	return vec_mul(x, vec_splat(factor));
}

INLINE vec vec_offset(vec x, float term)
{
	return vec_add(x, vec_splat(term));
}

/* x * factor + y */
INLINE vec vec_axpy(vec x, float factor, vec y)
{
	return vec_fma(x, vec_splat(factor), y);
}

/* One step of Horner's rule. */
INLINE vec vec_horner(vec sum, vec x, float coefficient)
{
	return vec_fma(sum, x, vec_splat(coefficient));
}

/* Adding this leaves no bits for a fraction, so it rounds to a whole number, with ties to even. */
#define ROUNDER 0x1.8p23F

/* exp(x) = power * (1 + result). The power is 0 below about -87.7, and infinite above 88.4. */
INLINE vec exp_parts(vec x, vec *power)
{
	const float bias = ROUNDER + 127;
	vec whole, rest, sum;

	x = vec_clamp(x, -88, 89);
	whole = vec_axpy(x, (float)M_LOG2E, vec_splat(bias));
	*power = vec_to_exponent(whole);
	whole = vec_offset(whole, -bias);
	/* ln 2 in two parts, of which the first multiplies exactly. */
	rest = vec_axpy(whole, -0x1.63p-1F, x);
	rest = vec_axpy(whole, (float)(0x1.63p-1 - M_LN2), rest);
	sum = vec_horner(vec_splat(1.0F / 720), rest, 1.0F / 120);
	sum = vec_horner(sum, rest, 1.0F / 24);
	sum = vec_horner(sum, rest, 1.0F / 6);
	sum = vec_horner(sum, rest, 0.5F);
	return vec_mul(vec_horner(sum, rest, 1), rest);
}

INLINE vec vec_exp(vec x)
{
	vec power, fraction = exp_parts(x, &power);

	return vec_mul(power, vec_offset(fraction, 1));
}

/* For x below 88. */
INLINE vec vec_expm1(vec x)
{
	vec power, fraction = exp_parts(x, &power);

	return vec_fma(power, fraction, vec_offset(power, -1));
}

/* 2^exponent + term */
INLINE vec exp2_plus(vec exponent, float term)
{
	vec power, rest, sum;

#ifdef HAS_SCALE
	rest = vec_fraction(exponent);
	power = vec_sub(exponent, rest);
#else
	exponent = vec_clamp(exponent, -127, 128);
	power = vec_offset(exponent, ROUNDER + 127);
	rest = vec_sub(exponent, vec_offset(power, -(ROUNDER + 127)));
#endif
	/* A minimax fit of 2^rest on [-1/2, 1/2], good to 1e-7. */
	sum = vec_horner(vec_splat(0.00132647272F), rest, 0.00967151281F);
	sum = vec_horner(sum, rest, 0.0555073374F);
	sum = vec_horner(sum, rest, 0.240222421F);
	sum = vec_horner(vec_horner(sum, rest, 0.693146978F), rest, 1);
#ifdef HAS_SCALE
	sum = vec_ldexp(sum, power);
	return term == 0 ? sum : vec_offset(sum, term);
#else
	power = vec_to_exponent(power);
	return term == 0 ? vec_mul(sum, power) : vec_horner(sum, power, term);
#endif
}

/* The quickest: exp(factor * x), with an error that grows with the exponent, by 6e-8 for each 1. */
INLINE vec vec_exp_of(vec x, float factor)
{
	return exp2_plus(vec_scale(x, factor * (float)M_LOG2E), 0);
}

/* numerator * sigmoid(gain * x) */
INLINE vec vec_logistic(vec numerator, vec x, float gain)
{
	return vec_quick_div(numerator, exp2_plus(vec_scale(x, -gain * (float)M_LOG2E), 1));
}

INLINE vec vec_tanh(vec x)
{
	vec grown = vec_expm1(vec_scale(vec_clamp(x, -10, 10), 2));

	return vec_quick_div(grown, vec_offset(grown, 2));
}

/* erfc(|x|), by formula 7.1.26 of Abramowitz and Stegun. */
INLINE vec erf_tail(vec x)
{
	vec t = vec_quick_div(vec_splat(1), vec_axpy(vec_abs(x), 0.3275911F, vec_splat(1)));
	vec sum = vec_horner(vec_splat(1.061405429F), t, -1.453152027F);

	sum = vec_horner(sum, t, 1.421413741F);
	sum = vec_horner(sum, t, -0.284496736F);
	sum = vec_horner(sum, t, 0.254829592F);
	return vec_mul(vec_mul(sum, t), vec_exp_of(vec_mul(x, x), -1));
}

INLINE vec vec_erf(vec x)
{
	vec far = vec_sub(vec_splat(1), erf_tail(x)), square = vec_mul(x, x);
	/* Near 0 the difference above cancels, and Taylor's series takes over. */
	vec near = vec_horner(vec_splat(1.0F / 216), square, -1.0F / 42);

	near = vec_horner(near, square, 0.1F);
	near = vec_horner(near, square, -1.0F / 3);
	near = vec_mul(vec_horner(near, square, 1), vec_scale(x, (float)M_2_SQRTPI));
	far = vec_if_less(x, vec_splat(0), vec_scale(far, -1), far);
	return vec_if_less(square, vec_splat(0.16F), near, far);
}

/* Relu, less |x| times the normal distribution's tail, whose logarithm is a minimax fit. */
INLINE vec vec_gelu(vec x)
{
	static const float fit[] = { -6.89341174e-4F, 0.0078235026F, -0.0530276617F,
				     -0.45904152F,    -1.15112184F,  -1 };
	/* At this distance the tail underflows. */
	const vec distance = vec_min(vec_splat(13.5F), vec_abs(x));
	vec sum = vec_splat(2.3861623e-5F);

	UNROLL
	for (int i = 0; i < 6; i++)
		sum = vec_horner(sum, distance, fit[i]);
	return vec_sub(vec_max(vec_splat(0), x), vec_mul(distance, exp2_plus(sum, 0)));
}

INLINE vec vec_gelu_tanh(vec x)
{
	return vec_logistic(x, vec_mul(x, vec_axpy(vec_mul(x, x), 0.044715F, vec_splat(1))),
			    (float)(M_2_SQRTPI * M_SQRT2));
}

INLINE vec vec_mish(vec x)
{
	vec grown = vec_exp(vec_min(vec_splat(20), x));

	grown = vec_mul(grown, vec_offset(grown, 2));
	return vec_mul(x, vec_quick_div(grown, vec_offset(grown, 2)));
}

/* log(1 + x) = 2 atanh(x / (2 + x)), for x from -0.3 to 0.42. */
INLINE vec log_near_one(vec x)
{
	vec ratio = vec_quick_div(x, vec_offset(x, 2)), square = vec_mul(ratio, ratio);
	vec sum = vec_horner(vec_splat(2.0F / 7), square, 2.0F / 5);

	return vec_mul(vec_horner(vec_horner(sum, square, 2.0F / 3), square, 2), ratio);
}

INLINE vec vec_log(vec x)
{
	const vec least = vec_splat(FLT_MIN), root = vec_splat((float)M_SQRT2);
	vec exponent,
		fraction = vec_split(vec_if_less(x, least, vec_scale(x, 0x1p24F), x), &exponent);
	vec result;

	exponent = vec_if_less(x, least, vec_offset(exponent, -24), exponent);
	exponent = vec_if_less(fraction, root, exponent, vec_offset(exponent, 1));
	fraction = vec_if_less(fraction, root, fraction, vec_scale(fraction, 0.5F));
	result = vec_axpy(exponent, (float)M_LN2, log_near_one(vec_offset(fraction, -1)));
	result = vec_if_less(vec_splat(0), x, result, vec_splat(-INFINITY));
	result = vec_if_less(x, vec_splat(INFINITY), result, x);
	return vec_if_less(x, vec_splat(0), vec_splat(NAN), result);
}

INLINE vec vec_softplus(vec x)
{
	const vec small = vec_exp(vec_scale(vec_abs(x), -1)), limit = vec_splat(0.42F);
	/* Above the limit, halve 1 + small and add ln 2. */
	vec tail = log_near_one(
		vec_if_less(small, limit, small, vec_scale(vec_offset(small, -1), 0.5F)));

	return vec_add(vec_max(vec_splat(0), x),
		       vec_if_less(small, limit, tail, vec_offset(tail, (float)M_LN2)));
}

/* Ties to even. From 2^23 on, every float is whole. */
INLINE vec vec_round(vec x)
{
	vec large = vec_if_less(x, vec_splat(0), vec_splat(-0x1p23F), vec_splat(0x1p23F));

	return vec_if_less(vec_abs(x), vec_splat(0x1p23F), vec_sub(vec_add(x, large), large), x);
}

INLINE vec vec_floor(vec x)
{
	const vec whole = vec_round(x);

	return vec_if_less(x, whole, vec_offset(whole, -1), whole);
}

INLINE vec vec_sign(vec x)
{
	return vec_if_less(x, vec_splat(0), vec_splat(-1),
			   vec_if_less(vec_splat(0), x, vec_splat(1), x));
}

/* Below this, the number of half turns multiplies each part of pi exactly. */
#define SINE_REACH 25000

/* Angles beyond that are rare, and left to the C library. */
static __attribute__((noinline, unused)) void far_sines(const float *angles, float *results,
							bool cosine)
{
	for (int i = 0; i < LANES; i++)
		if (fabsf(angles[i]) >= SINE_REACH)
			results[i] = cosine ? cosf(angles[i]) : sinf(angles[i]);
}

INLINE vec vec_sine(vec x, bool cosine)
{
	static const float pi[] = { 0x1.92p+1F, 0x1.fbp-11F, 0x1.51p-21F, 0x1.0b4612p-33F };
	static const float taylor[] = { -1 / 39916800.0F, 1 / 362880.0F, -1 / 5040.0F, 1 / 120.0F,
					-1 / 6.0F };
	const vec rounded =
		vec_offset(vec_axpy(x, (float)M_1_PI, vec_splat(cosine ? 0.5F : 0)), ROUNDER);
	const vec turns = vec_offset(rounded, -ROUNDER), half = vec_scale(turns, 0.5F);
	const vec odd = vec_abs(vec_sub(half, vec_offset(vec_offset(half, ROUNDER), -ROUNDER)));
	vec rest = x, square, sum = vec_splat(1 / 6227020800.0F);
	float angles[LANES], results[LANES];

	UNROLL
	for (int i = 0; i < 4; i++)
		rest = vec_axpy(cosine ? vec_offset(turns, -0.5F) : turns, -pi[i], rest);
	rest = vec_mul(rest, vec_axpy(odd, -4, vec_splat(1)));
	square = vec_mul(rest, rest);
	UNROLL
	for (int i = 0; i < 5; i++)
		sum = vec_horner(sum, square, taylor[i]);
	sum = vec_clamp(vec_fma(vec_mul(sum, square), rest, rest), -1, 1);
	if (vec_leading_less(vec_abs(x), vec_splat(SINE_REACH)) == LANES)
		return sum;
	vec_store(angles, x);
	vec_store(results, sum);
	far_sines(angles, results, cosine);
	return vec_load(results);
}

INLINE vec vec_prelu(vec x, vec slope)
{
	return vec_if_less(x, vec_splat(0), vec_mul(x, slope), x);
}

#endif
