// SPDX-License-Identifier: MIT
/* Models that came quantised: the formats that they state, spread to the tensors around them. */
#include <math.h>
#include <string.h>

#include "compiler/quant/plan.h"

bool graph_has_own_scales(const struct graph *graph)
{
	for_each_node(node, graph) {
		const struct tensor *input = node_input(node, 0);

		if (node->op == OP_DEQUANTIZE_LINEAR && !input->data &&
		    !(input->producer && input->producer->op == OP_QUANTIZE_LINEAR &&
		      input->producer->inputs[0]->data))
			return true;
	}
	return false;
}

static bool is_single_constant(const struct tensor *tensor)
{
	return tensor->data && shape_elements(&tensor->shape) == 1;
}

bool stated_format(const struct node *node, struct format *format)
{
	const struct tensor *scale = node->inputs[1], *zero = node_input(node, 2);
	enum dtype stored =
		node->op == OP_QUANTIZE_LINEAR ? node->outputs[0]->dtype : node->inputs[0]->dtype;
	int64_t zero_point;

	if (!is_single_constant(scale) || scale->dtype != DTYPE_FLOAT32 ||
	    (zero && !is_single_constant(zero)))
		return false;
	zero_point = zero ? element_as_int(zero->dtype, zero->data, 0) : 0;
	zero_point += stored == DTYPE_INT8 ? NARROW_MIDDLE : 0;
	*format = (struct format){ stored == DTYPE_INT8 ? DTYPE_UINT8 : stored,
				   { 1, scale->data, (int32_t)zero_point } };
	return isnormal(format->quant.scales[0]) && format->quant.scales[0] > 0 &&
	       (format->dtype == DTYPE_UINT8 || (format->dtype == DTYPE_INT16 && !zero_point));
}

static void adopt(struct plan *plan, const struct tensor *tensor, const struct format *format)
{
	struct activation *activation = tensor ? activation_of(plan, tensor) : NULL;

	if (activation && format && !activation->has_own_format) {
		activation->has_own_format = true;
		activation->format = *format;
	}
}

static const struct format *own_format(const struct plan *plan, const struct tensor *tensor)
{
	const struct activation *activation = activation_of(plan, tensor);

	return activation->has_own_format ? &activation->format : NULL;
}

/* Its outputs are some of its inputs, or bounds of a clamp, so rounding commutes with it. */
static bool only_selects(const struct layer *layer)
{
	if (layer->kind == LAYER_MOVE)
		return true;
	if (!layer->function || layer->operand || layer->addend || layer->needs_table ||
	    strcmp(layer->function, "average") == 0)
		return false;
	return layer->affine_count == 1 && layer->affine->gain == 1 && layer->affine->offset == 0;
}

static const struct format *common_input_format(const struct plan *plan, const struct layer *layer)
{
	const struct format *format = own_format(plan, layer->input);

	for (int i = 1; format && layer->first->op == OP_CONCAT && i < layer->first->input_count;
	     i++) {
		const struct format *other = own_format(plan, layer->first->inputs[i]);

		if (!other || !format_equal(format, other))
			return NULL;
	}
	return format;
}

static void spread_forwards(struct plan *plan)
{
	for_each_node(node, plan->graph) {
		const struct layer *layer = plan->layer_of[node->id];
		struct format format;

		if ((node->op == OP_QUANTIZE_LINEAR || node->op == OP_DEQUANTIZE_LINEAR) &&
		    stated_format(node, &format))
			adopt(plan, node->outputs[0], &format);
		if (node->op == OP_TRANSPOSE)
			adopt(plan, node->outputs[0], own_format(plan, node->inputs[0]));
		if (!layer || layer->last != node || !only_selects(layer))
			continue;
		for (int i = 0; i < node->output_count; i++)
			adopt(plan, node->outputs[i], common_input_format(plan, layer));
	}
}

static void spread_backwards(struct plan *plan)
{
	for (struct node *node = plan->graph->last; node; node = node->prev) {
		const struct layer *layer = plan->layer_of[node->id];

		if (!layer || layer->first != node || !only_selects(layer) ||
		    node->output_count > 1 || layer_is_conversion(layer))
			continue;
		for (int i = 0; i < data_input_count(node); i++)
			if (tensor_only_user(node->inputs[i]) &&
			    (!node->inputs[i]->data || layer->kind == LAYER_MOVE))
				adopt(plan, node->inputs[i], own_format(plan, layer->output));
	}
}

void adopt_own_formats(struct plan *plan)
{
	spread_forwards(plan);
	spread_backwards(plan);
}

static bool lacks_format(const struct plan *plan, const struct tensor *tensor)
{
	return !tensor->data && !own_format(plan, tensor);
}

void require_own_formats(struct plan *plan)
{
	static const char reason[] = "the model gives no scale for one of its tensors; "
				     "compile with --calibrate to find one";

	for_each_node(node, plan->graph) {
		const struct layer *layer = plan->layer_of[node->id];
		const struct tensor *reads[LAYER_MAX_READS];
		bool lacking;

		if (!layer || layer_is_conversion(layer))
			continue;
		lacking = lacks_format(plan, layer->output) || layer->kind == LAYER_ATTENTION;
		for (int i = layer_reads(layer, reads); i--;)
			lacking |= lacks_format(plan, reads[i]);
		for (int i = 0; layer->kind == LAYER_MOVE && i < data_input_count(node); i++)
			lacking |= lacks_format(plan, node->inputs[i]);
		/* The rounding that ends a layer can still be the way onto the device. */
		if (lacking && node->op != OP_QUANTIZE_LINEAR)
			send_to_cpu(plan, node, reason);
	}
}
