// SPDX-License-Identifier: MIT
/* DFT. A length that is no power of two becomes a convolution that is one (Bluestein's method). */
#include <complex.h>
#include <math.h>
#include <string.h>

#include "compiler/graph/geometry.h"
#include "libaccel/cpu/task.h"

struct transform {
	struct fourier fourier;
	struct axis_split lines; /* of the input, in numbers and not in their parts */
	int64_t size;		 /* of the radix-2 transform */
	double complex *twiddles;
	double complex *chirp, *chirp_spectrum; /* NULL if `size` is the length */
};

struct transform_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
};

/* C's own product calls a library to recover infinities. */
static inline double complex times(double complex a, double complex b)
{
	return __builtin_complex(creal(a) * creal(b) - cimag(a) * cimag(b),
				 creal(a) * cimag(b) + cimag(a) * creal(b));
}

static void radix_two(const struct transform *transform, double complex *line)
{
	int64_t size = transform->size;

	for (int64_t i = 1, mirror = 0; i < size; i++) {
		double complex held = line[i];

		for (int64_t bit = size / 2; !((mirror ^= bit) & bit);)
			bit /= 2;
		if (i < mirror) {
			line[i] = line[mirror];
			line[mirror] = held;
		}
	}
	for (int64_t half = 1, step = size / 2; half < size; half *= 2, step /= 2) {
		for (double complex *pair = line; pair < line + size; pair += 2 * half) {
			for (int64_t i = 0; i < half; i++) {
				double complex odd =
					times(pair[half + i], transform->twiddles[i * step]);

				pair[half + i] = pair[i] - odd;
				pair[i] += odd;
			}
		}
	}
}

static void forward(const struct transform *transform, double complex *line)
{
	int64_t chirped = transform->chirp ? transform->fourier.length : 0;

	for (int64_t i = 0; i < chirped; i++)
		line[i] = times(line[i], transform->chirp[i]);
	radix_two(transform, line);
	if (!chirped)
		return;
	for (int64_t i = 0; i < transform->size; i++)
		line[i] = conj(times(line[i], transform->chirp_spectrum[i]));
	radix_two(transform, line);
	for (int64_t i = 0; i < chirped; i++)
		line[i] = times(conj(line[i]), transform->chirp[i]);
}

static bool prepare_chirp(struct transform *transform, struct arena *arena)
{
	int64_t length = transform->fourier.length, size = transform->size;

	transform->chirp = arena_alloc(arena, length, sizeof(double complex));
	transform->chirp_spectrum = arena_alloc(arena, size, sizeof(double complex));
	if (!transform->chirp || !transform->chirp_spectrum)
		return false;
	for (int64_t i = 0; i < length; i++) {
		transform->chirp[i] =
			cexp(-I * M_PI * (double)(i * i % (2 * length)) / (double)length);
		transform->chirp_spectrum[i] = conj(transform->chirp[i]) / (double)size;
		transform->chirp_spectrum[-i & (size - 1)] = transform->chirp_spectrum[i];
	}
	radix_two(transform, transform->chirp_spectrum);
	return true;
}

static int prepare_dft(struct cpu_task *task, struct error *error)
{
	struct transform *transform = task_create_state(task, sizeof(*transform));
	struct shape numbers = task->node->inputs[0]->shape;
	int64_t length;
	bool whole;

	TRY(prepare_float32(task, error));
	if (!transform)
		return fail_no_memory(error);
	TRY(fourier_resolve(task->node, &transform->fourier, error));
	numbers.rank--;
	transform->lines = split_at_axis(&numbers, transform->fourier.axis);
	length = transform->fourier.length;
	whole = !(length & (length - 1));
	for (transform->size = 1; transform->size < (whole ? length : 2 * length - 1);)
		transform->size *= 2;
	transform->twiddles =
		arena_alloc(task->arena, transform->size / 2 + 1, sizeof(double complex));
	if (!transform->twiddles)
		return fail_no_memory(error);
	for (int64_t i = 0; i < transform->size / 2; i++)
		transform->twiddles[i] = cexp(-2 * I * M_PI * (double)i / (double)transform->size);
	if ((uint64_t)transform->size > SIZE_MAX / sizeof(double complex) / task->threads)
		return fail_no_memory(error);
	task->scratch_bytes = task->threads * transform->size * sizeof(double complex);
	return whole || prepare_chirp(transform, task->arena) ? 0 : fail_no_memory(error);
}

/* The inverse is the forward transform between two conjugations. */
static void transform_line(const struct transform_job *job, int64_t index, double complex *line)
{
	const struct transform *transform = job->task->state;
	const struct fourier *fourier = &transform->fourier;
	const struct node *node = job->task->node;
	struct axis_split from = transform->lines,
			  to = { from.outer, fourier->outputs, from.inner };
	int64_t parts = last_dim(&node->inputs[0]->shape), length = fourier->length;
	int64_t count = min64(from.size, fourier->real_result ? length / 2 + 1 : length);
	const float *in = (const float *)job->call->inputs[0] + line_start(&from, index) * parts;
	double sign = attr_int(node, "inverse") ? -1 : 1, gain = sign < 0 ? 1 / (double)length : 1;
	float *out;

	memset(line, 0, transform->size * sizeof(*line));
	for (int64_t i = 0; i < count; i++, in += from.inner * parts) {
		line[i] = __builtin_complex((double)in[0], parts == 2 ? sign * in[1] : 0);
		if (fourier->real_result && i && 2 * i < length)
			line[length - i] = conj(line[i]);
	}
	forward(transform, line);
	parts = fourier->real_result ? 1 : 2;
	out = (float *)job->call->outputs[0] + line_start(&to, index) * parts;
	for (int64_t i = 0; i < to.size; i++, out += to.inner * parts) {
		out[0] = (float)(creal(line[i]) * gain);
		if (parts == 2)
			out[1] = (float)(cimag(line[i]) * gain * sign);
	}
}

static void transform_lines(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct transform_job *job = context;
	const struct transform *transform = job->task->state;

	for (int64_t i = begin; i < end; i++)
		transform_line(job, i,
			       (double complex *)job->call->scratch + worker * transform->size);
}

static int run_dft(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct transform *transform = task->state;
	const struct transform_job job = { task, call };

	(void)error;
	thread_pool_share(call->pool, task->threads,
			  transform->lines.outer * transform->lines.inner, transform_lines, &job);
	return 0;
}

const struct cpu_op cpu_dft = { .prepare = prepare_dft, .run = run_dft };
