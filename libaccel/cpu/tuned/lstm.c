// SPDX-License-Identifier: MIT
/* LSTM. The inputs' share of the gates is one product for all steps; directions run side by side.
 */
#include <string.h>
#include <strings.h>

#include "libaccel/cpu/tuned/product.h"

enum lstm_input {
	LSTM_X,
	LSTM_W,
	LSTM_R,
	LSTM_BIAS,
	LSTM_LENGTHS,
	LSTM_FIRST_STATE, /* hidden, then cell */
	LSTM_PEEPHOLES = 7
};

enum gate {
	GATE_INPUT,
	GATE_OUTPUT,
	GATE_FORGET,
	GATE_CELL,
	GATES
};

#define FUNCTIONS 3 /* for the gates, for the cell's input, and for its output */

struct lstm {
	int64_t steps, batch, hidden, directions;
	bool batch_first, reverse, coupled;
	struct f32_activation functions[2][FUNCTIONS], clip;
	struct product from_input, from_hidden; /* of one direction */
	struct weights w, r;			/* of all */
	size_t scratch[2];
};

struct lstm_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	const float *w, *r;
};

/* One direction's part of the scratch memory. */
struct direction {
	int64_t index;
	float *states[2], *gates;
	const float *peepholes;
};

static int parse_functions(const struct node *node, struct lstm *lstm, struct error *error)
{
	static const struct {
		const char *name;
		struct f32_activation activation;
		int parameters;
	} known[] = {
		{ "Sigmoid", { F32_SIGMOID, 0, 0, 0 }, 0 },
		{ "Tanh", { F32_TANH, 0, 0, 0 }, 0 },
		{ "Relu", { F32_CLAMP, 0, INFINITY, 0 }, 0 },
		{ "Softsign", { F32_SOFTSIGN, 0, 0, 0 }, 0 },
		{ "LeakyRelu", { F32_LEAKY_RELU, 0.01F, 0, 0 }, 1 },
		{ "Elu", { F32_ELU, 1, 1, 1 }, 1 },
		{ "HardSigmoid", { F32_HARD_SIGMOID, 0.2F, 0.5F, 0 }, 2 },
		{ "Affine", { F32_LINEAR, 1, 0, 0 }, 2 },
	};
	const char *names = attr_string(node, "activations", "Sigmoid,Tanh,Tanh,Sigmoid,Tanh,Tanh");
	const float *alphas, *betas;
	int alpha_count = attr_floats(node, "activation_alpha", &alphas),
	    beta_count = attr_floats(node, "activation_beta", &betas);

	for (int i = 0; i < lstm->directions * FUNCTIONS; i++) {
		struct f32_activation *function = &lstm->functions[i / FUNCTIONS][i % FUNCTIONS];
		size_t length = strcspn(names, ","), k = 0;

		while (k < ARRAY_SIZE(known) && (strlen(known[k].name) != length ||
						 strncasecmp(names, known[k].name, length) != 0))
			k++;
		if (k == ARRAY_SIZE(known))
			return node_unsupported(node, error, "activation '%.*s' is not supported",
						(int)length, names);
		*function = known[k].activation;
		if (known[k].parameters > 0 && alpha_count-- > 0)
			function->alpha = *alphas++;
		if (known[k].parameters > 1 && beta_count-- > 0)
			function->beta = *betas++;
		names += length + (names[length] == ',');
	}
	return 0;
}

static int prepare_product(struct cpu_task *task, int input, int64_t rows, struct product *product,
			   struct weights *weights, struct error *error)
{
	const int64_t *dims = task->node->inputs[input]->shape.dims;

	product->sweep = sweep_of_rows(rows, dims[2], dims[1]);
	product->weights.matrix = (struct matrix){ .groups = 1,
						   .columns = dims[1],
						   .depth = dims[2],
						   .taps = 1,
						   .group_step = dims[1] * dims[2],
						   .column_step = dims[2],
						   .depth_step = 1 };
	product_plan(product, task, 1);
	*weights = product->weights;
	weights->matrix.groups = dims[0];
	return weights_prepare(task, input, weights, error);
}

static int prepare_lstm(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const float clip = attr_float(node, "clip", INFINITY);
	struct lstm *lstm;

	TRY(task_begin_float(task, sizeof(*lstm), error));
	lstm = task->state;
	lstm->batch_first = attr_int(node, "layout", 0);
	lstm->reverse = !strcmp(attr_string(node, "direction", ""), "reverse");
	lstm->coupled = attr_int(node, "input_forget", 0);
	lstm->steps = node->inputs[LSTM_X]->shape.dims[lstm->batch_first];
	lstm->batch = node->inputs[LSTM_X]->shape.dims[!lstm->batch_first];
	lstm->directions = node->inputs[LSTM_R]->shape.dims[0];
	lstm->hidden = node->inputs[LSTM_R]->shape.dims[2];
	lstm->clip = (struct f32_activation){ F32_CLAMP, -clip, clip, 0 };
	TRY(parse_functions(node, lstm, error));
	for (int i = 0; i < lstm->directions; i++)
		lstm->scratch[i] = scratch_reserve(
			task,
			size_product(GATES + 2 + GATES * lstm->batch * lstm->steps, lstm->hidden));
	TRY(prepare_product(task, LSTM_W, lstm->steps * lstm->batch, &lstm->from_input, &lstm->w,
			    error));
	return prepare_product(task, LSTM_R, 1, &lstm->from_hidden, &lstm->r, error);
}

static void activate(const struct lstm *lstm, const struct f32_activation *function, float *data)
{
	activation_apply(lstm->from_input.kernels, &lstm->clip, data, lstm->hidden);
	activation_apply(lstm->from_input.kernels, function, data, lstm->hidden);
}

static void peep(const struct lstm *lstm, const struct direction *direction, enum gate gate,
		 float *gates, const float *cell)
{
	for (int64_t i = 0; direction->peepholes && i < lstm->hidden; i++)
		gates[gate * lstm->hidden + i] +=
			direction->peepholes[gate * lstm->hidden + i] * cell[i];
}

static void update_state(const struct lstm *lstm, const struct direction *direction, float *gates,
			 float *hidden, float *cell)
{
	const struct f32_activation *functions = lstm->functions[direction->index];
	const int64_t size = lstm->hidden;
	float *input = gates + GATE_INPUT * size, *output = gates + GATE_OUTPUT * size;
	float *forget = gates + GATE_FORGET * size, *fresh = gates + GATE_CELL * size;

	peep(lstm, direction, GATE_INPUT, gates, cell);
	peep(lstm, direction, GATE_FORGET, gates, cell);
	activate(lstm, &functions[0], input);
	activate(lstm, &functions[0], forget);
	activate(lstm, &functions[1], fresh);
	for (int64_t i = 0; lstm->coupled && i < size; i++)
		forget[i] = 1 - input[i];
#pragma omp simd
	for (int64_t i = 0; i < size; i++)
		cell[i] = forget[i] * cell[i] + input[i] * fresh[i];
	peep(lstm, direction, GATE_OUTPUT, gates, cell);
	activate(lstm, &functions[0], output);
	lstm->from_input.kernels->unary(&functions[2], cell, hidden, 1, size, 0);
#pragma omp simd
	for (int64_t i = 0; i < size; i++)
		hidden[i] *= output[i];
}

static void run_sequence(const struct lstm_job *job, const struct direction *direction,
			 int64_t entry)
{
	const struct lstm *lstm = job->task->state;
	const int32_t *lengths = call_input(job->task, job->call, LSTM_LENGTHS);
	const int64_t length = lengths ? clamp64(lengths[entry], 0, lstm->steps) : lstm->steps,
		      size = lstm->hidden;
	const int64_t place = lstm->batch_first ? entry * lstm->directions + direction->index
						: direction->index * lstm->batch + entry;
	float *const *states = direction->states, *sequence = call_output(job->task, job->call, 0);

	for (int i = 0; i < 2; i++) {
		const float *first = call_input(job->task, job->call, LSTM_FIRST_STATE + i);

		if (first)
			memcpy(states[i], first + place * size, size * sizeof(float));
		else
			memset(states[i], 0, size * sizeof(float));
	}
	for (int64_t i = 0; i < length; i++) {
		const int64_t step = lstm->reverse || direction->index ? length - 1 - i : i;
		const int64_t row =
			lstm->batch_first ? entry * lstm->steps + step : step * lstm->batch + entry;
		const int64_t slot = lstm->batch_first
					     ? row * lstm->directions + direction->index
					     : step * lstm->directions * lstm->batch + place;
		float *gates = direction->gates + row * GATES * size;
		const struct operands operands = {
			states[0], job->r + matrix_offset(&lstm->r.matrix, direction->index, 0),
			NULL, gates, gates
		};

		product_run_items(&lstm->from_hidden, &operands, 0, lstm->from_hidden.items);
		update_state(lstm, direction, gates, states[0], states[1]);
		if (sequence)
			memcpy(sequence + slot * size, states[0], size * sizeof(float));
	}
	for (int i = 0; i < 2; i++) {
		float *last = call_output(job->task, job->call, 1 + i);

		if (last)
			memcpy(last + place * size, states[i], size * sizeof(float));
	}
}

static void run_directions(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct lstm_job *job = context;
	const struct lstm *lstm = job->task->state;
	const int64_t size = lstm->hidden, width = GATES * size;

	(void)worker;
	for (int64_t index = begin; index < end; index++) {
		const float *biases =
			optional_at(call_input(job->task, job->call, LSTM_BIAS), 2 * index * width);
		float *bias = scratch_at(job->call, lstm->scratch[index]);
		const struct direction direction = {
			.index = index,
			.states = { bias + width, bias + width + size },
			.gates = bias + width + 2 * size,
			.peepholes = optional_at(call_input(job->task, job->call, LSTM_PEEPHOLES),
						 3 * index * size),
		};
		const struct operands operands = { job->call->inputs[LSTM_X],
						   job->w +
							   matrix_offset(&lstm->w.matrix, index, 0),
						   bias, NULL, direction.gates };

		for (int64_t i = 0; i < width; i++)
			bias[i] = biases ? biases[i] + biases[width + i] : 0;
		product_run_items(&lstm->from_input, &operands, 0, lstm->from_input.items);
		for (int64_t entry = 0; entry < lstm->batch; entry++)
			run_sequence(job, &direction, entry);
	}
}

static int run_lstm(const struct cpu_task *task, const struct cpu_call *call, struct error *error)
{
	const struct lstm *lstm = task->state;
	const struct lstm_job job = { task, call, weights_get(task, call, LSTM_W, &lstm->w),
				      weights_get(task, call, LSTM_R, &lstm->r) };

	(void)error;
	if (call_output(task, call, 0) && call_input(task, call, LSTM_LENGTHS))
		memset(call->outputs[0], 0, tensor_bytes(task->node->outputs[0]));
	parallel_shares(task, call, lstm->directions, product_work(&lstm->from_input),
			run_directions, &job);
	return 0;
}

const struct cpu_op cpu_lstm = { prepare_lstm, run_lstm, CPU_DISTINCT };
