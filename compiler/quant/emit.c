// SPDX-License-Identifier: MIT
/*
 * Makes the integer graph in a clone of the float one. Each device tensor gets an integer twin,
 * which takes over its name; the float tensor lives on, behind a FromDevice, if the CPU needs it.
 */
#include "compiler/quant/emit.h"

#include <math.h>
#include <stdlib.h>

#include "compiler/base/util.h"

static struct tensor *clone_of(const struct emitter *emitter, const struct tensor *tensor)
{
	return tensor ? emitter->graph->tensors.items[tensor->id] : NULL;
}

const char *derived_name(struct emitter *emitter, const char *name, const char *suffix)
{
	return arena_printf(&emitter->graph->arena, "%s.%s", name, suffix);
}

struct tensor *set_format(struct graph *graph, struct tensor *tensor, const struct format *format)
{
	if (!tensor)
		return NULL;
	tensor->dtype = format->dtype;
	tensor->quant = format->quant;
	tensor->quant.scales =
		arena_copy(&graph->arena, format->quant.scales, format->quant.count, sizeof(float));
	return tensor;
}

static struct tensor *add_constant(struct emitter *emitter, const struct tensor *constant,
				   const struct format *format)
{
	struct tensor *tensor =
		graph_add_constant(emitter->graph, derived_name(emitter, constant->name, "device"),
				   format->dtype, &constant->shape, NULL);
	struct interval steps = format_steps(format);
	void *data = tensor_writable_data(tensor);
	const float *values = constant->data;

	for (int64_t i = 0, count = shape_elements(&constant->shape); data && i < count; i++) {
		double step = nearbyint(values[i] / format_scale(format, i % format->quant.count));

		element_set(format->dtype, data, i,
			    fmin(fmax(step, steps.low), steps.high) + format->quant.zero_point);
	}
	return set_format(emitter->graph, tensor, format);
}

static struct tensor *convert(struct emitter *emitter, enum op op, const char *name,
			      struct tensor *input, const struct node *transpose)
{
	struct tensor *output = graph_apply(emitter->graph, emitter->before, op, name, &input, 1);
	const int64_t *perm;
	int rank = attr_ints(transpose, "perm", &perm);

	if (!output)
		return NULL;
	output->producer->cpu_reason = "it converts between float and the device's integers";
	if (rank)
		attr_set_ints(emitter->graph, output->producer, "perm", perm, rank);
	return output;
}

static bool is_cpu_transpose(const struct node *node)
{
	return node && node->op == OP_TRANSPOSE && !node->on_device && attr_find(node, "perm");
}

/* A range of 16 bits is symmetric and has room to spare, so it says little of the samples. */
static void note_seen_range(struct emitter *emitter, struct node *node,
			    const struct statistics *statistics)
{
	const float seen[] = { -statistics_peak(statistics, SIDE_BELOW),
			       statistics_peak(statistics, SIDE_ABOVE) };

	attr_set_floats(emitter->graph, node, "seen", seen, ARRAY_SIZE(seen));
}

static struct tensor *to_device(struct emitter *emitter, const struct tensor *tensor,
				const struct format *format)
{
	const struct node *transpose = is_cpu_transpose(tensor->producer) ? tensor->producer : NULL;
	const struct activation *activation = activation_of(emitter->plan, tensor);
	struct tensor *twin =
		convert(emitter, OP_TO_DEVICE, derived_name(emitter, tensor->name, "device"),
			clone_of(emitter, transpose ? transpose->inputs[0] : tensor), transpose);

	if (twin)
		attr_set_int(emitter->graph, twin->producer, "to", format->dtype);
	if (twin && format->dtype == DTYPE_INT16 && activation->statistics &&
	    !activation->has_own_format)
		note_seen_range(emitter, twin->producer, activation->statistics);
	return set_format(emitter->graph, twin, format);
}

struct tensor *twin_of(struct emitter *emitter, const struct tensor *tensor)
{
	struct tensor **twin = tensor ? &emitter->twins[tensor->id] : NULL;

	if (twin && !*twin)
		*twin = tensor->data ? add_constant(emitter, tensor, format_of(emitter, tensor))
				     : to_device(emitter, tensor, format_of(emitter, tensor));
	return twin ? *twin : NULL;
}

static void take_name(struct emitter *emitter, const struct tensor *tensor, struct tensor *twin)
{
	graph_rename_tensor(emitter->graph, clone_of(emitter, tensor),
			    derived_name(emitter, tensor->name, "cpu"));
	graph_rename_tensor(emitter->graph, twin, tensor->name);
}

static void set_twin(struct emitter *emitter, const struct tensor *tensor, struct tensor *twin)
{
	emitter->twins[tensor->id] = twin;
	/* A model's own integers may be signed, so only their real values can be compared. */
	if (tensor->dtype == DTYPE_FLOAT32)
		take_name(emitter, tensor, twin);
}

void add_output(struct emitter *emitter, struct node *node, int index, const struct tensor *tensor)
{
	struct tensor *twin =
		graph_add_tensor(emitter->graph, derived_name(emitter, tensor->name, "device"));

	node_set_output(node, index, set_format(emitter->graph, twin, format_of(emitter, tensor)));
	set_twin(emitter, tensor, twin);
}

struct node *add_device_node(struct emitter *emitter, enum op op, const char *name,
			     struct tensor *input, struct tensor *operand)
{
	struct node *node = graph_add_node(emitter->graph, emitter->before, op, name,
					   Q_INPUT_COUNT + (op == OP_Q_ATTENTION), 1);

	if (!node)
		return NULL;
	node->on_device = true;
	node_set_input(node, Q_INPUT, input);
	node_set_input(node, Q_OPERAND, operand);
	return node;
}

struct tensor *twin_as(struct emitter *emitter, const struct tensor *tensor,
		       const struct format *format)
{
	const struct format *own = format_of(emitter, tensor);
	const char *name = derived_name(emitter, tensor->name, "rescaled");
	struct graph *graph = emitter->graph;
	double finer = format->dtype == DTYPE_INT16 ? 1 : NARROW_MIDDLE;
	struct odpu_record record;
	struct node *node;

	if (format_equal(own, format))
		return twin_of(emitter, tensor);
	if (tensor->data)
		return add_constant(emitter, tensor, format);
	record = integer_record(0, finer * format_scale(own, 0) / format_scale(format, 0), 0,
				1 / finer);
	node = add_device_node(emitter, OP_Q_ELEMENT, name, twin_of(emitter, tensor), NULL);
	node_set_input(node, Q_RECORDS,
		       graph_add_constant(graph, derived_name(emitter, tensor->name, "records"),
					  DTYPE_UINT8, &(struct shape){ 2, { 1, sizeof(record) } },
					  &record));
	attr_set_string(graph, node, "function", "copy");
	attr_set_int(graph, node, "to", format->dtype);
	node_set_output(node, 0, set_format(graph, graph_add_tensor(graph, name), format));
	return node ? node->outputs[0] : NULL;
}

/* The twin, in a format that goes with the twin of `model`. */
static struct tensor *twin_like(struct emitter *emitter, const struct tensor *tensor,
				const struct tensor *model)
{
	if (family_of(emitter->plan, tensor) == family_of(emitter->plan, model))
		return twin_of(emitter, tensor);
	return twin_as(emitter, tensor, format_of(emitter, model));
}

/* The clone of the node stays, and moves integers instead. */
static void emit_move(struct emitter *emitter, const struct node *original)
{
	const struct tensor *output = original->outputs[0], *value = node_input(original, 2);
	struct node *node = emitter->nodes[original->id];

	if (original->op == OP_DEQUANTIZE_LINEAR) {
		set_twin(emitter, output, twin_of(emitter, original->inputs[0]));
		graph_remove_node(emitter->graph, node);
		return;
	}
	for (int i = 0; i < data_input_count(original); i++)
		node_set_input(node, i, twin_like(emitter, original->inputs[i], output));
	if (original->op == OP_PAD && value)
		node_set_input(node, 2,
			       element_as_double(value->dtype, value->data, 0) != 0
				       ? add_constant(emitter, value, format_of(emitter, output))
				       : NULL);
	for (int i = 0; i < original->output_count; i++)
		if (original->outputs[i])
			add_output(emitter, node, i, original->outputs[i]);
}

static int emit_layer(struct emitter *emitter, const struct layer *layer, struct error *error)
{
	const struct format *format = format_of(emitter, layer->output);
	const struct tensor *reads[LAYER_MAX_READS];

	emitter->before = emitter->nodes[layer->last->id];
	/* Conversions go in first, so that they come before the node that reads them. */
	for (int i = layer_reads(layer, reads); i--;)
		twin_of(emitter, reads[i]);
	if (layer->kind == LAYER_MOVE)
		emit_move(emitter, layer->first);
	else if (layer_is_conversion(layer))
		set_twin(emitter, layer->output, to_device(emitter, layer->input, format));
	else if (layer->first->op == OP_QUANTIZE_LINEAR &&
		 format_of(emitter, layer->input)->quant.count == 1)
		set_twin(emitter, layer->output, twin_as(emitter, layer->input, format));
	else if (layer->kind == LAYER_FILTER)
		TRY(emit_filter(emitter, layer, error));
	else
		TRY(emit_unweighted(emitter, layer, error));
	return graph_check_memory(emitter->graph, error);
}

/* The CPU reads a model's own integers by rounding their real values again. */
static struct tensor *restore_integers(struct emitter *emitter, const struct tensor *tensor,
				       struct tensor *real)
{
	const struct format *format = format_of(emitter, tensor);
	int16_t wide_zero = 0;
	uint8_t zero = (uint8_t)(format->quant.zero_point -
				 (tensor->dtype == DTYPE_INT8 ? NARROW_MIDDLE : 0));
	struct graph *graph = emitter->graph;
	struct tensor *inputs[] = {
		real, graph_add_scalar(graph, "scale", format->quant.scales[0]),
		graph_add_constant(graph, "zero_point", tensor->dtype, &(struct shape){ 0 },
				   tensor->dtype == DTYPE_INT16 ? (void *)&wide_zero : &zero)
	};
	struct tensor *result =
		graph_apply(graph, emitter->before, OP_QUANTIZE_LINEAR, tensor->name, inputs, 3);

	if (result)
		result->producer->cpu_reason = real->producer->cpu_reason;
	return result;
}

/* Makes `tensor` from the twin of `source`, which is the same tensor or its transpose's input. */
static void from_device(struct emitter *emitter, const struct tensor *tensor,
			const struct tensor *source)
{
	struct tensor *real =
		convert(emitter, OP_FROM_DEVICE, derived_name(emitter, tensor->name, "float"),
			emitter->twins[source->id], tensor != source ? tensor->producer : NULL);

	if (tensor->dtype != DTYPE_FLOAT32)
		real = restore_integers(emitter, source, real);
	if (real)
		node_set_output(real->producer, 0, clone_of(emitter, tensor));
}

/* Every device result gets a way back to the CPU; the sweep keeps those that are taken. */
static void connect_cpu(struct emitter *emitter, const struct node *node)
{
	struct node *clone = emitter->nodes[node->id];
	const struct tensor *input = node_input(node, 0);

	emitter->before = node->next ? emitter->nodes[node->next->id] : NULL;
	if (node->on_device) {
		for (int i = 0; i < node->output_count; i++)
			if (node->outputs[i] && emitter->twins[node->outputs[i]->id])
				from_device(emitter, node->outputs[i], node->outputs[i]);
	} else if (input && made_on_device(input)) {
		if (is_cpu_transpose(node))
			from_device(emitter, node->outputs[0], input);
		else if (node->op == OP_SHAPE || node->op == OP_SIZE)
			node_set_input(clone, 0, emitter->twins[input->id]);
	}
}

static int emit(struct emitter *emitter, struct error *error)
{
	const struct quant_plan *plan = emitter->plan;

	for_each_tensor(tensor, emitter->graph)
		tensor->quant = (struct quant){ 0 };
	for_each_node(node, emitter->graph)
		emitter->nodes[node->id] = node;
	for_each_node(node, plan->graph) {
		const struct layer *layer = plan->layer_of[node->id];

		if (layer && layer->last == node)
			TRY(emit_layer(emitter, layer, error));
		connect_cpu(emitter, node);
		if (fragile_input(node))
			guard_pole(plan, node, emitter->graph, emitter->nodes[node->id]);
		TRY(graph_check_memory(emitter->graph, error));
	}
	graph_sweep(emitter->graph);
	return graph_infer(emitter->graph, error);
}

int emit_graph(const struct quant_plan *plan, struct graph **result, struct error *error)
{
	struct emitter emitter = {
		.plan = plan,
		.graph = graph_clone(plan->graph),
		.twins = calloc(plan->graph->tensors.count + 1, sizeof(struct tensor *)),
		.nodes = calloc((size_t)plan->graph->node_ids + 1, sizeof(struct node *)),
	};
	int status = emitter.graph && emitter.twins && emitter.nodes ? emit(&emitter, error)
								     : fail_no_memory(error);

	free(emitter.nodes);
	free(emitter.twins);
	if (status)
		graph_destroy(emitter.graph);
	else
		*result = emitter.graph;
	return status;
}
