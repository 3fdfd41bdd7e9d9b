// SPDX-License-Identifier: MIT
/*
 * LSTM, GRU and RNN. The inputs' share of the gates is one product for all steps; directions run
 * side by side.
 */
#include <string.h>
#include <strings.h>

#include "libaccel/cpu/tuned/product.h"

enum recurrent_input {
	SLOT_X,
	SLOT_W,
	SLOT_R,
	SLOT_BIAS,
	SLOT_LENGTHS,
	SLOT_FIRST_STATE, /* hidden, then cell */
	SLOT_PEEPHOLES = 7
};

enum lstm_gate {
	GATE_INPUT,
	GATE_OUTPUT,
	GATE_FORGET,
	GATE_CELL
};

enum gru_gate {
	GRU_UPDATE,
	GRU_RESET,
	GRU_HIDDEN
};

#define FUNCTIONS 3 /* LSTM's: for the gates, for the cell's input, and for its output */

struct recurrent {
	int64_t steps, batch, hidden, directions, gates;
	enum op op;
	bool batch_first, reverse, coupled, resets_late;
	struct f32_activation functions[2][FUNCTIONS], clip;
	struct product from_input, from_hidden; /* of one direction */
	struct weights w, r;			/* of all */
	size_t scratch[2];
};

struct recurrent_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	const float *w, *r;
};

/* One direction's part of the scratch memory. */
struct direction {
	int64_t index;
	float *states[2], *gates;
	float *spare; /* as large as the gates of one step */
	const float *peepholes, *recurrence, *recurrent_bias;
};

static int parse_functions(const struct node *node, struct recurrent *layer, struct error *error)
{
	/* All but Affine are the operator of its name, with that one's defaults. */
	static const struct {
		const char *name;
		int parameters;
	} known[] = { { "Sigmoid", 0 },	  { "Tanh", 0 }, { "Relu", 0 },	       { "Softsign", 0 },
		      { "LeakyRelu", 1 }, { "Elu", 1 },	 { "HardSigmoid", 2 }, { "Affine", 2 } };
	const int count = node->op == OP_LSTM ? FUNCTIONS : node->op == OP_GRU ? 2 : 1;
	const char *names = attr_string(node, "activations");
	const float *alphas, *betas;
	int alpha_count = attr_floats(node, "activation_alpha", &alphas),
	    beta_count = attr_floats(node, "activation_beta", &betas);

	for (int i = 0; i < layer->directions * count; i++) {
		struct f32_activation *function = &layer->functions[i / count][i % count];
		size_t length = strcspn(names, ","), k = 0;

		while (k < ARRAY_SIZE(known) && (strlen(known[k].name) != length ||
						 strncasecmp(names, known[k].name, length) != 0))
			k++;
		if (k == ARRAY_SIZE(known))
			return node_unsupported(node, error, "activation '%.*s' is not supported",
						(int)length, names);
		if (op_by_name(known[k].name) == OP_COUNT)
			*function = (struct f32_activation){ F32_LINEAR, 1, 0, 0 };
		else
			simd_function_of(&(struct node){ .op = op_by_name(known[k].name) },
					 function);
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

static int prepare_recurrent(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const float clip = attr_float(node, "clip");
	struct recurrent *layer;

	TRY(task_begin_float(task, sizeof(*layer), error));
	layer = task->state;
	layer->batch_first = attr_int(node, "layout");
	layer->reverse = !strcmp(attr_string(node, "direction"), "reverse");
	layer->coupled = attr_int(node, "input_forget");
	layer->steps = node->inputs[SLOT_X]->shape.dims[layer->batch_first];
	layer->batch = node->inputs[SLOT_X]->shape.dims[!layer->batch_first];
	layer->directions = node->inputs[SLOT_R]->shape.dims[0];
	layer->hidden = node->inputs[SLOT_R]->shape.dims[2];
	layer->op = node->op;
	layer->gates = node->op == OP_LSTM ? 4 : node->op == OP_GRU ? 3 : 1;
	layer->resets_late = node->op == OP_GRU && attr_int(node, "linear_before_reset");
	layer->clip = (struct f32_activation){ F32_CLAMP, -clip, clip, 0 };
	TRY(parse_functions(node, layer, error));
	for (int i = 0; i < layer->directions; i++)
		layer->scratch[i] = scratch_reserve(
			task, size_product(2 + layer->gates * (2 + layer->batch * layer->steps),
					   layer->hidden));
	if (node->inputs[SLOT_W])
		TRY(prepare_product(task, SLOT_W, layer->steps * layer->batch, &layer->from_input,
				    &layer->w, error));
	return prepare_product(task, SLOT_R, 1, &layer->from_hidden, &layer->r, error);
}

static void activate(const struct recurrent *layer, const struct f32_activation *function,
		     float *data)
{
	activation_apply(layer->from_hidden.kernels, &layer->clip, data, layer->hidden);
	activation_apply(layer->from_hidden.kernels, function, data, layer->hidden);
}

static void peep(const struct recurrent *layer, const struct direction *direction,
		 enum lstm_gate gate, float *gates, const float *cell)
{
	for (int64_t i = 0; direction->peepholes && i < layer->hidden; i++)
		gates[gate * layer->hidden + i] +=
			direction->peepholes[gate * layer->hidden + i] * cell[i];
}

static void update_lstm(const struct recurrent *layer, const struct direction *direction,
			float *gates, float *hidden, float *cell)
{
	const struct f32_activation *functions = layer->functions[direction->index];
	const int64_t size = layer->hidden;
	float *input = gates + GATE_INPUT * size, *output = gates + GATE_OUTPUT * size;
	float *forget = gates + GATE_FORGET * size, *fresh = gates + GATE_CELL * size;

	peep(layer, direction, GATE_INPUT, gates, cell);
	peep(layer, direction, GATE_FORGET, gates, cell);
	activate(layer, &functions[0], input);
	activate(layer, &functions[0], forget);
	activate(layer, &functions[1], fresh);
	for (int64_t i = 0; layer->coupled && i < size; i++)
		forget[i] = 1 - input[i];
#pragma omp simd
	for (int64_t i = 0; i < size; i++)
		cell[i] = forget[i] * cell[i] + input[i] * fresh[i];
	peep(layer, direction, GATE_OUTPUT, gates, cell);
	activate(layer, &functions[0], output);
	layer->from_hidden.kernels->unary(&functions[2], cell, hidden, 1, size, 0);
#pragma omp simd
	for (int64_t i = 0; i < size; i++)
		hidden[i] *= output[i];
}

static void multiply_state(const struct recurrent *layer, const struct direction *direction,
			   const float *state, const float *addend, float *output)
{
	const struct operands operands = { state, direction->recurrence,
					   layer->resets_late ? direction->recurrent_bias : NULL,
					   addend, output };

	product_run_items(&layer->from_hidden, &operands, 0, layer->from_hidden.items);
}

static void update_gru(const struct recurrent *layer, const struct direction *direction,
		       float *gates, float *hidden)
{
	const struct f32_activation *functions = layer->functions[direction->index];
	const int64_t size = layer->hidden;
	float *update = gates + GRU_UPDATE * size, *reset = gates + GRU_RESET * size;
	float *fresh = gates + GRU_HIDDEN * size, *echo = direction->spare;

	multiply_state(layer, direction, hidden, NULL, echo);
	for (int64_t i = 0; i < GRU_HIDDEN * size; i++)
		gates[i] += echo[i];
	activate(layer, &functions[0], update);
	activate(layer, &functions[0], reset);
	if (!layer->resets_late) {
		for (int64_t i = 0; i < size; i++)
			reset[i] *= hidden[i];
		multiply_state(layer, direction, reset, NULL, echo);
	}
	for (int64_t i = 0; i < size; i++)
		fresh[i] += echo[GRU_HIDDEN * size + i] * (layer->resets_late ? reset[i] : 1);
	activate(layer, &functions[1], fresh);
	for (int64_t i = 0; i < size; i++)
		hidden[i] = (1 - update[i]) * fresh[i] + update[i] * hidden[i];
}

static void take_step(const struct recurrent *layer, const struct direction *direction,
		      float *gates)
{
	float *hidden = direction->states[0];

	if (layer->op == OP_GRU) {
		update_gru(layer, direction, gates, hidden);
		return;
	}
	multiply_state(layer, direction, hidden, gates, gates);
	if (layer->op == OP_LSTM) {
		update_lstm(layer, direction, gates, hidden, direction->states[1]);
		return;
	}
	activate(layer, layer->functions[direction->index], gates);
	memcpy(hidden, gates, layer->hidden * sizeof(float));
}

static void run_sequence(const struct recurrent_job *job, const struct direction *direction,
			 int64_t entry)
{
	const struct recurrent *layer = job->task->state;
	const int32_t *lengths = call_input(job->task, job->call, SLOT_LENGTHS);
	const int64_t length = lengths ? clamp64(lengths[entry], 0, layer->steps) : layer->steps,
		      size = layer->hidden;
	const int64_t place = layer->batch_first ? entry * layer->directions + direction->index
						 : direction->index * layer->batch + entry;
	float *const *states = direction->states, *sequence = call_output(job->task, job->call, 0);

	for (int i = 0; i < 2; i++) {
		const float *first = call_input(job->task, job->call, SLOT_FIRST_STATE + i);

		if (first)
			memcpy(states[i], first + place * size, size * sizeof(float));
		else
			memset(states[i], 0, size * sizeof(float));
	}
	for (int64_t i = 0; i < length; i++) {
		const int64_t step = layer->reverse || direction->index ? length - 1 - i : i;
		const int64_t row = layer->batch_first ? entry * layer->steps + step
						       : step * layer->batch + entry;
		const int64_t slot = layer->batch_first
					     ? row * layer->directions + direction->index
					     : step * layer->directions * layer->batch + place;

		take_step(layer, direction, direction->gates + row * layer->gates * size);
		if (sequence)
			memcpy(sequence + slot * size, states[0], size * sizeof(float));
	}
	for (int i = 0; i < 2; i++) {
		float *last = call_output(job->task, job->call, 1 + i);

		if (last)
			memcpy(last + place * size, states[i], size * sizeof(float));
	}
}

static void start_gates(const struct recurrent_job *job, const struct direction *direction,
			const float *bias)
{
	const struct recurrent *layer = job->task->state;
	const int64_t width = layer->gates * layer->hidden;
	const float *x = job->call->inputs[SLOT_X];

	if (job->w) {
		const struct operands operands = {
			x, job->w + matrix_offset(&layer->w.matrix, direction->index, 0), bias,
			NULL, direction->gates
		};

		product_run_items(&layer->from_input, &operands, 0, layer->from_input.items);
		return;
	}
	for (int64_t row = 0; row < layer->steps * layer->batch; row++)
		for (int64_t i = 0; i < width; i++)
			direction->gates[row * width + i] =
				x[(row * layer->directions + direction->index) * width + i] +
				bias[i];
}

static void run_directions(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct recurrent_job *job = context;
	const struct recurrent *layer = job->task->state;
	const int64_t size = layer->hidden, width = layer->gates * size;

	(void)worker;
	for (int64_t index = begin; index < end; index++) {
		const float *biases =
			optional_at(call_input(job->task, job->call, SLOT_BIAS), 2 * index * width);
		float *bias = scratch_at(job->call, layer->scratch[index]);
		const struct direction direction = {
			.index = index,
			.states = { bias + width, bias + width + size },
			.spare = bias + width + 2 * size,
			.gates = bias + 2 * width + 2 * size,
			.recurrence = job->r + matrix_offset(&layer->r.matrix, index, 0),
			.recurrent_bias = optional_at(biases, width),
			.peepholes = optional_at(call_input(job->task, job->call, SLOT_PEEPHOLES),
						 3 * index * size),
		};

		for (int64_t i = 0; i < width; i++)
			bias[i] = biases ? biases[i] + (layer->resets_late ? 0 : biases[width + i])
					 : 0;
		start_gates(job, &direction, bias);
		for (int64_t entry = 0; entry < layer->batch; entry++)
			run_sequence(job, &direction, entry);
	}
}

static int run_recurrent(const struct cpu_task *task, const struct cpu_call *call,
			 struct error *error)
{
	const struct recurrent *layer = task->state;
	const bool has_w = task->node->inputs[SLOT_W];
	const struct recurrent_job job = { task, call,
					   has_w ? weights_get(task, call, SLOT_W, &layer->w)
						 : NULL,
					   weights_get(task, call, SLOT_R, &layer->r) };
	const int64_t work = layer->steps * layer->batch * product_work(&layer->from_hidden);

	(void)error;
	if (call_output(task, call, 0) && call_input(task, call, SLOT_LENGTHS))
		memset(call->outputs[0], 0, tensor_bytes(task->node->outputs[0]));
	parallel_shares(task, call, layer->directions,
			work + (has_w ? product_work(&layer->from_input) : 0), run_directions,
			&job);
	return 0;
}

const struct cpu_op cpu_recurrent = { .prepare = prepare_recurrent, .run = run_recurrent };
