// SPDX-License-Identifier: MIT
/* The kernel of each function of one element. */
#include <math.h>

#include "libaccel/cpu/function.h"
#include "libaccel/cpu/task.h"

#define FUNCTION(name, ...)                                       \
	const struct cpu_op name = { .prepare = function_prepare, \
				     .run = function_run,         \
				     .aliasing = CPU_IN_PLACE,    \
				     .function = &(const struct cpu_function){ __VA_ARGS__ } }
#define SIMD(...) .simd = (&(const struct f32_activation){ .function = __VA_ARGS__ })
#define WHOLE(...) .whole = (&(const struct whole_function){ __VA_ARGS__ })

static double same(double x)
{
	return x;
}

static double negate(double x)
{
	return -x;
}

static double sign(double x)
{
	return x > 0 ? 1 : x < 0 ? -1 : x;
}

static double relu(double x)
{
	return x < 0 ? 0 : x;
}

static double reciprocal(double x)
{
	return 1 / x;
}

static double softplus(double x)
{
	return fmax(x, 0) + log1p(exp(-fabs(x)));
}

static double is_nan(double x)
{
	return isnan(x);
}

static void shrink(const struct node *node, double *values, int64_t count)
{
	double limit = attr_float(node, "lambd"), bias = attr_float(node, "bias");

	for (int64_t i = 0; i < count; i++)
		values[i] = fabs(values[i]) > limit ? values[i] - copysign(1, values[i]) * bias : 0;
}

static void threshold(const struct node *node, double *values, int64_t count)
{
	double alpha = attr_float(node, "alpha");

	for (int64_t i = 0; i < count; i++)
		values[i] = values[i] > alpha ? values[i] : 0;
}

static void find_infinities(const struct node *node, double *values, int64_t count)
{
	bool negative = attr_int(node, "detect_negative");
	bool positive = attr_int(node, "detect_positive");

	for (int64_t i = 0; i < count; i++)
		values[i] = isinf(values[i]) && (values[i] < 0 ? negative : positive);
}

static struct f32_activation leaky_relu(const struct node *node)
{
	return (struct f32_activation){ F32_LEAKY_RELU, attr_float(node, "alpha"), 0, 0 };
}

static struct f32_activation elu(const struct node *node)
{
	return (struct f32_activation){ F32_ELU, attr_float(node, "alpha"), 1, 1 };
}

static struct f32_activation celu(const struct node *node)
{
	float alpha = attr_float(node, "alpha");

	return (struct f32_activation){ F32_ELU, alpha, 1, 1 / alpha };
}

static struct f32_activation selu(const struct node *node)
{
	float gamma = attr_float(node, "gamma");

	return (struct f32_activation){ F32_ELU, gamma * attr_float(node, "alpha"), gamma, 1 };
}

static struct f32_activation hard_sigmoid(const struct node *node)
{
	return (struct f32_activation){ F32_HARD_SIGMOID, attr_float(node, "alpha"),
					attr_float(node, "beta"), 0 };
}

static struct f32_activation swish(const struct node *node)
{
	return (struct f32_activation){ F32_SWISH, attr_float(node, "alpha"), 0, 0 };
}

static struct f32_activation gelu(const struct node *node)
{
	bool approximate = attr_equals(node, "approximate", "tanh");

	return (struct f32_activation){ .function = approximate ? F32_GELU_TANH : F32_GELU };
}

FUNCTION(cpu_abs, SIMD(F32_ABS), .plain = fabs, WHOLE(WHOLE_MAGNITUDE, INT64_MIN, INT64_MAX));
FUNCTION(cpu_neg, SIMD(F32_LINEAR, .alpha = -1, .beta = -0.0F), .plain = negate,
	 WHOLE(WHOLE_NEGATED, INT64_MIN, INT64_MAX));
FUNCTION(cpu_relu, SIMD(F32_CLAMP, .beta = INFINITY), .plain = relu,
	 WHOLE(WHOLE_SAME, 0, INT64_MAX));
FUNCTION(cpu_clip, SIMD(F32_CLAMP, .alpha = -INFINITY, .beta = INFINITY), .plain = same,
	 WHOLE(WHOLE_SAME, INT64_MIN, INT64_MAX), .clamps = true);
FUNCTION(cpu_sign, SIMD(F32_SIGN), .plain = sign, WHOLE(WHOLE_SAME, -1, 1));
FUNCTION(cpu_floor, SIMD(F32_FLOOR), .plain = floor);
FUNCTION(cpu_ceil, SIMD(F32_CEIL), .plain = ceil);
FUNCTION(cpu_round, SIMD(F32_ROUND), .plain = nearbyint);
FUNCTION(cpu_exp, SIMD(F32_EXP), .plain = exp);
FUNCTION(cpu_log, SIMD(F32_LOG), .plain = log);
FUNCTION(cpu_sqrt, SIMD(F32_SQRT), .plain = sqrt);
FUNCTION(cpu_reciprocal, SIMD(F32_RECIPROCAL), .plain = reciprocal);
FUNCTION(cpu_softplus, SIMD(F32_SOFTPLUS), .plain = softplus);
FUNCTION(cpu_erf, SIMD(F32_ERF));
FUNCTION(cpu_tanh, SIMD(F32_TANH));
FUNCTION(cpu_sigmoid, SIMD(F32_SIGMOID));
FUNCTION(cpu_mish, SIMD(F32_MISH));
FUNCTION(cpu_softsign, SIMD(F32_SOFTSIGN));
FUNCTION(cpu_hard_swish, SIMD(F32_HARD_SWISH, .alpha = 1.0F / 6, .beta = 0.5F));
FUNCTION(cpu_leaky_relu, .simd_for = leaky_relu);
FUNCTION(cpu_elu, .simd_for = elu);
FUNCTION(cpu_celu, .simd_for = celu);
FUNCTION(cpu_selu, .simd_for = selu);
FUNCTION(cpu_hard_sigmoid, .simd_for = hard_sigmoid);
FUNCTION(cpu_swish, .simd_for = swish);
FUNCTION(cpu_gelu, .simd_for = gelu);
FUNCTION(cpu_sin, SIMD(F32_SIN), .plain = sin);
FUNCTION(cpu_cos, SIMD(F32_COS), .plain = cos);
FUNCTION(cpu_tan, .plain = tan);
FUNCTION(cpu_asin, .plain = asin);
FUNCTION(cpu_acos, .plain = acos);
FUNCTION(cpu_atan, .plain = atan);
FUNCTION(cpu_sinh, .plain = sinh);
FUNCTION(cpu_cosh, .plain = cosh);
FUNCTION(cpu_asinh, .plain = asinh);
FUNCTION(cpu_acosh, .plain = acosh);
FUNCTION(cpu_atanh, .plain = atanh);
FUNCTION(cpu_log1p, .plain = log1p);
FUNCTION(cpu_expm1, .plain = expm1);
FUNCTION(cpu_is_nan, .plain = is_nan);
FUNCTION(cpu_is_inf, .plain_for = find_infinities);
FUNCTION(cpu_shrink, .plain_for = shrink);
FUNCTION(cpu_thresholded_relu, .plain_for = threshold);

static int run_not(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct tensor *input = task->node->inputs[0];
	int64_t bytes = tensor_bytes(input);
	bool logical = input->dtype == DTYPE_BOOL;
	const uint8_t *in = call->inputs[0];
	uint8_t *out = call->outputs[0];

	if (dtype_is_float(input->dtype))
		return refuse_type(task->node, input->dtype, error);
#pragma omp simd
	for (int64_t i = 0; i < bytes; i++)
		out[i] = logical ? !in[i] : (uint8_t)~in[i];
	return 0;
}

const struct cpu_op cpu_not = { .run = run_not, .aliasing = CPU_IN_PLACE };
