// SPDX-License-Identifier: MIT
/* Functions of one element. */
#include <string.h>

#include "libaccel/cpu/tuned/tuned.h"

struct unary_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	struct f32_activation activation;
};

static bool clip_bound(const struct node *node, int index, float *bound)
{
	const struct tensor *input = node_input(node, index);

	if (input && input->data)
		*bound = *(const float *)input->data;
	return !input || input->data;
}

/* Those without parameters; F32_FUNCTION_COUNT for any other operator. */
static enum f32_function function_of(enum op op)
{
	static const struct {
		enum op op;
		enum f32_function function;
	} pairs[] = {
		{ OP_ABS, F32_ABS },	       { OP_CEIL, F32_CEIL },
		{ OP_ERF, F32_ERF },	       { OP_EXP, F32_EXP },
		{ OP_FLOOR, F32_FLOOR },       { OP_LOG, F32_LOG },
		{ OP_MISH, F32_MISH },	       { OP_RECIPROCAL, F32_RECIPROCAL },
		{ OP_ROUND, F32_ROUND },       { OP_SIGMOID, F32_SIGMOID },
		{ OP_SOFTPLUS, F32_SOFTPLUS }, { OP_SOFTSIGN, F32_SOFTSIGN },
		{ OP_SQRT, F32_SQRT },	       { OP_TANH, F32_TANH },
	};

	for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
		if (pairs[i].op == op)
			return pairs[i].function;
	}
	return F32_FUNCTION_COUNT;
}

static struct f32_activation describe(const struct node *node)
{
	float alpha = attr_float(node, "alpha", 1), gamma;

	switch (node->op) {
	case OP_RELU:
		return (struct f32_activation){ F32_CLAMP, 0, INFINITY, 0 };
	case OP_CLIP:
		return F32_IDENTITY;
	case OP_NEG:
		return (struct f32_activation){ F32_LINEAR, -1, -0.0F, 0 };
	case OP_LEAKY_RELU:
		return (struct f32_activation){ F32_LEAKY_RELU, attr_float(node, "alpha", 0.01F), 0,
						0 };
	case OP_ELU:
		return (struct f32_activation){ F32_ELU, alpha, 1, 1 };
	case OP_CELU:
		return (struct f32_activation){ F32_ELU, alpha, 1, 1 / alpha };
	case OP_SELU:
		gamma = attr_float(node, "gamma", 1.05070102F);
		return (struct f32_activation){ F32_ELU,
						gamma * attr_float(node, "alpha", 1.67326319F),
						gamma, 1 };
	case OP_HARD_SIGMOID:
		return (struct f32_activation){ F32_HARD_SIGMOID, attr_float(node, "alpha", 0.2F),
						attr_float(node, "beta", 0.5F), 0 };
	case OP_HARD_SWISH:
		return (struct f32_activation){ F32_HARD_SWISH, 1.0F / 6, 0.5F, 0 };
	case OP_SWISH:
		return (struct f32_activation){ F32_SWISH, alpha, 0, 0 };
	case OP_GELU:
		return (struct f32_activation){
			.function = strcmp(attr_string(node, "approximate", ""), "tanh")
					    ? F32_GELU
					    : F32_GELU_TANH
		};
	default:
		return (struct f32_activation){ .function = function_of(node->op) };
	}
}

bool activation_of(const struct node *node, struct f32_activation *activation)
{
	*activation = describe(node);
	if (activation->function == F32_FUNCTION_COUNT || node->inputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	return node->op != OP_CLIP ||
	       (clip_bound(node, 1, &activation->alpha) && clip_bound(node, 2, &activation->beta));
}

struct f32_activation fused_activation(const struct node *node, const char *attribute)
{
	const float *values;

	if (attr_floats(node, attribute, &values) != 4 ||
	    !(values[0] >= 0 && values[0] < F32_FUNCTION_COUNT))
		return F32_IDENTITY;
	return (struct f32_activation){ (enum f32_function)values[0], values[1], values[2],
					values[3] };
}

void activation_apply(const struct f32_kernels *kernels, const struct f32_activation *activation,
		      float *data, int64_t count)
{
	if (!f32_is_identity(activation))
		kernels->unary(activation, data, data, 1, count, 0);
}

static void apply_kernel(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct unary_job *job = context;

	(void)worker;
	f32_kernels(job->task->simd)
		->unary(&job->activation, (const float *)job->call->inputs[0] + begin,
			(float *)job->call->outputs[0] + begin, 1, end - begin, 0);
}

/* For float64, and for the three functions that no kernel has. */
static double plain_function(enum op op, double x, double low, double high)
{
	switch (op) {
	case OP_ABS:
		return fabs(x);
	case OP_NEG:
		return -x;
	case OP_EXP:
		return exp(x);
	case OP_LOG:
		return log(x);
	case OP_SQRT:
		return sqrt(x);
	case OP_RECIPROCAL:
		return 1 / x;
	case OP_SOFTPLUS:
		return fmax(x, 0) + log1p(exp(-fabs(x)));
	case OP_SIN:
		return sin(x);
	case OP_COS:
		return cos(x);
	case OP_FLOOR:
		return floor(x);
	case OP_CEIL:
		return ceil(x);
	case OP_ROUND:
		return nearbyint(x);
	case OP_SIGN:
		return x > 0 ? 1 : x < 0 ? -1 : x;
	default:
		x = x < low ? low : x;
		return x > high ? high : x;
	}
}

static void apply_plain(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct unary_job *job = context;
	const struct node *node = job->task->node;
	const double low =
		call_scalar(job->task, job->call, 1, node->op == OP_RELU ? 0 : -INFINITY);
	const double high = call_scalar(job->task, job->call, 2, INFINITY);
	const void *input = job->call->inputs[0];
	void *output = job->call->outputs[0];

	(void)worker;
	for (int64_t i = begin; i < end; i++) {
		if (node->inputs[0]->dtype == DTYPE_FLOAT32 && node->op != OP_SIGN)
			((float *)output)[i] =
				(node->op == OP_SIN ? sinf : cosf)(((const float *)input)[i]);
		else if (node->inputs[0]->dtype == DTYPE_FLOAT32)
			((float *)output)[i] = (float)plain_function(
				node->op, ((const float *)input)[i], low, high);
		else
			((double *)output)[i] =
				plain_function(node->op, ((const double *)input)[i], low, high);
	}
}

static void apply_integer(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct unary_job *job = context;
	const struct node *node = job->task->node;
	const enum dtype dtype = node->inputs[0]->dtype;
	const size_t size = dtype_size(dtype);
	int64_t bounds[2] = { node->op == OP_RELU ? 0 : INT64_MIN, INT64_MAX };

	(void)worker;
	for (int i = 0; i < 2; i++) {
		if (node_input(node, 1 + i))
			bounds[i] = element_as_int(dtype, job->call->inputs[1 + i], 0);
	}
	for (int64_t i = begin; i < end; i++) {
		int64_t x = element_as_int(dtype, job->call->inputs[0], i);

		if (node->op == OP_NEG || (node->op == OP_ABS && x < 0))
			x = (int64_t)(0 - (uint64_t)x);
		x = node->op == OP_SIGN ? clamp64(x, -1, 1) : clamp64(x, bounds[0], bounds[1]);
		/* Every host is little-endian, as the device is. */
		memcpy((uint8_t *)job->call->outputs[0] + i * size, &x, size);
	}
}

static bool has_type(const struct node *node, enum dtype dtype)
{
	const enum op op = node->op;
	const bool whole =
		op == OP_ABS || op == OP_NEG || op == OP_SIGN || op == OP_RELU || op == OP_CLIP;

	if (dtype == DTYPE_FLOAT64)
		return whole || op == OP_EXP || op == OP_LOG || op == OP_SOFTPLUS ||
		       op == OP_ROUND || op == OP_FLOOR || op == OP_CEIL || op == OP_SQRT ||
		       op == OP_RECIPROCAL || describe(node).function == F32_FUNCTION_COUNT;
	return dtype == DTYPE_FLOAT32 ||
	       (whole && !dtype_is_float(dtype) && dtype != DTYPE_BOOL && dtype != DTYPE_UINT64);
}

static int prepare_unary(struct cpu_task *task, struct error *error)
{
	const enum dtype dtype = task->node->inputs[0]->dtype;
	struct f32_activation *activation;

	if (!has_type(task->node, dtype))
		return refuse_type(task->node, dtype, error);
	activation = task_create_state(task, sizeof(*activation));
	if (!activation)
		return fail_no_memory(error);
	*activation = describe(task->node);
	return 0;
}

static int run_unary(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct tensor *input = task->node->inputs[0];
	const int64_t count = shape_elements(&input->shape);
	struct unary_job job = { task, call, *(const struct f32_activation *)task->state };
	share_fn apply = dtype_is_float(input->dtype) ? apply_plain : apply_integer;

	(void)error;
	if (task->node->op == OP_CLIP) {
		job.activation.alpha = (float)call_scalar(task, call, 1, -INFINITY);
		job.activation.beta = (float)call_scalar(task, call, 2, INFINITY);
	}
	if (input->dtype == DTYPE_FLOAT32 && job.activation.function != F32_FUNCTION_COUNT)
		apply = apply_kernel;
	parallel_shares(task, call, count, count, apply, &job);
	return 0;
}

const struct cpu_op cpu_activation = { prepare_unary, run_unary, CPU_IN_PLACE };
