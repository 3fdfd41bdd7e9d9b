// SPDX-License-Identifier: MIT
/* Runs a function of one element, in the best way that it has for the node's type. */
#include "libaccel/cpu/convert.h"
#include "libaccel/cpu/function.h"
#include "libaccel/cpu/tuned/tuned.h"

struct unary {
	const struct cpu_function *function;
	struct f32_activation activation;
	share_fn apply;
};

struct unary_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	const struct cpu_function *function;
	struct f32_activation activation;
};

static bool clip_bound(const struct node *node, int index, float *bound)
{
	const struct tensor *input = node_input(node, index);

	if (input && input->data)
		*bound = *(const float *)input->data;
	return !input || input->data;
}

static const struct cpu_function *function_of(const struct node *node)
{
	const struct cpu_op *op = cpu_op_find(node->op);

	return op ? op->function : NULL;
}

bool simd_function_of(const struct node *node, struct f32_activation *activation)
{
	const struct cpu_function *function = function_of(node);

	if (!function || (!function->simd && !function->simd_for))
		return false;
	*activation = function->simd ? *function->simd : function->simd_for(node);
	return true;
}

bool activation_of(const struct node *node, struct f32_activation *activation)
{
	if (!simd_function_of(node, activation) || node->inputs[0]->dtype != DTYPE_FLOAT32)
		return false;
	return !function_of(node)->clamps ||
	       (clip_bound(node, 1, &activation->alpha) && clip_bound(node, 2, &activation->beta));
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

static void apply_to_doubles(const struct unary_job *job, double *values, int64_t count)
{
	const struct cpu_function *function = job->function;
	const double low = call_scalar(job->task, job->call, 1, -INFINITY);
	const double high = call_scalar(job->task, job->call, 2, INFINITY);

	if (function->plain_for)
		function->plain_for(job->task->node, values, count);
	for (int64_t i = 0; function->plain && i < count; i++)
		values[i] = function->plain(values[i]);
	for (int64_t i = 0; function->clamps && i < count; i++) {
		values[i] = values[i] < low ? low : values[i];
		values[i] = values[i] > high ? high : values[i];
	}
}

static void apply_plain(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct unary_job *job = context;
	const struct node *node = job->task->node;
	const enum dtype from = node->inputs[0]->dtype, to = node->outputs[0]->dtype;
	double values[CHUNK_ELEMENTS];

	(void)worker;
	for (; begin < end; begin += CHUNK_ELEMENTS) {
		int64_t count = min64(end - begin, CHUNK_ELEMENTS);

		convert(values, DTYPE_FLOAT64, element_at(job->call->inputs[0], from, begin), from,
			count);
		apply_to_doubles(job, values, count);
		convert(element_at(job->call->outputs[0], to, begin), to, values, DTYPE_FLOAT64,
			count);
	}
}

#define WHOLE_LOOP(type, unsigned_type)                                                           \
	static void apply_to_##type(struct whole_function with, const type *in, type *out,        \
				    int64_t count)                                                \
	{                                                                                         \
		const type low = (type)with.low, high = (type)with.high;                          \
		const type always = with.sign == WHOLE_NEGATED ? -1 : 0;                          \
		const type if_negative = with.sign == WHOLE_MAGNITUDE ? -1 : 0;                   \
                                                                                                  \
		_Pragma("omp simd") for (int64_t i = 0; i < count; i++)                           \
		{                                                                                 \
			const unsigned_type flip = always | (in[i] < 0 ? if_negative : 0);        \
			const type x = (type)((in[i] ^ flip) - flip), raised = x < low ? low : x; \
                                                                                                  \
			out[i] = raised > high ? high : raised;                                   \
		}                                                                                 \
	}

WHOLE_LOOP(int32_t, uint32_t)
WHOLE_LOOP(int64_t, uint64_t)

static void apply_whole(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct unary_job *job = context;
	const enum dtype dtype = job->task->node->inputs[0]->dtype;
	struct whole_function with = *job->function->whole;
	union chunk chunk;

	(void)worker;
	with.low = call_integer(job->task, job->call, 1, with.low);
	with.high = call_integer(job->task, job->call, 2, with.high);
	if (dtype == DTYPE_INT32) {
		with.low = max64(with.low, INT32_MIN);
		with.high = min64(with.high, INT32_MAX);
		apply_to_int32_t(with, (const int32_t *)job->call->inputs[0] + begin,
				 (int32_t *)job->call->outputs[0] + begin, end - begin);
		return;
	}
	for (; begin < end; begin += CHUNK_ELEMENTS) {
		const int64_t count = min64(end - begin, CHUNK_ELEMENTS);
		const void *input = element_at(job->call->inputs[0], dtype, begin);

		apply_to_int64_t(with, converted(&chunk, DTYPE_INT64, input, dtype, count),
				 chunk.integers, count);
		convert(element_at(job->call->outputs[0], dtype, begin), dtype, &chunk, DTYPE_INT64,
			count);
	}
}

static share_fn choose_loop(const struct cpu_function *function, enum dtype dtype, bool has_simd)
{
	if (dtype == DTYPE_FLOAT32 && has_simd)
		return apply_kernel;
	if (!dtype_is_float(dtype) && function->whole)
		return dtype == DTYPE_BOOL || dtype == DTYPE_UINT64 ? NULL : apply_whole;
	if (has_simd && dtype != DTYPE_FLOAT64)
		return NULL;
	return function->plain || function->plain_for ? apply_plain : NULL;
}

int function_prepare(struct cpu_task *task, struct error *error)
{
	struct unary *unary = task_create_state(task, sizeof(*unary));
	const enum dtype dtype = task->node->inputs[0]->dtype;

	if (!unary)
		return fail_no_memory(error);
	unary->function = function_of(task->node);
	unary->apply = choose_loop(unary->function, dtype,
				   simd_function_of(task->node, &unary->activation));
	return unary->apply ? 0 : refuse_type(task->node, dtype, error);
}

int function_run(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const int64_t count = shape_elements(&task->node->inputs[0]->shape);
	const struct unary *unary = task->state;
	struct unary_job job = { task, call, unary->function, unary->activation };

	(void)error;
	if (unary->function->clamps) {
		job.activation.alpha = (float)call_scalar(task, call, 1, -INFINITY);
		job.activation.beta = (float)call_scalar(task, call, 2, INFINITY);
	}
	parallel_shares(task, call, count, count, unary->apply, &job);
	return 0;
}
