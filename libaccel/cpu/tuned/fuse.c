// SPDX-License-Identifier: MIT
/* Moves a node's work into the node that makes its input, which saves a pass over memory. */
#include "libaccel/cpu/tuned/fuse.h"
#include "libaccel/cpu/tuned/binary.h"
#include "libaccel/cpu/tuned/separable.h"

static bool is_ready(const struct node *node)
{
	if (node->on_device || node->output_count != 1 || !node->outputs[0] ||
	    node->outputs[0]->dtype != DTYPE_FLOAT32 || !shape_is_known(&node->outputs[0]->shape))
		return false;
	for (int i = 0; i < node->input_count; i++) {
		if (node->inputs[i] && !shape_is_known(&node->inputs[i]->shape))
			return false;
	}
	return true;
}

static bool is_private(const struct tensor *tensor, const struct node *reader, const bool *kept)
{
	return !(kept && kept[tensor->id]) && tensor_only_user(tensor) == reader;
}

/* The producer of one of the node's inputs, if it can take the node's place. */
static struct node *host_of(const struct node *node, int index, const bool *kept)
{
	const struct tensor *between = node->inputs[index];
	struct node *host = between->producer;
	struct cpu_fusion fusion;

	if (!host || !is_ready(host) || !is_private(between, node, kept) ||
	    !shape_equal(&between->shape, &node->outputs[0]->shape))
		return NULL;
	fusion = fusion_of(host);
	return f32_is_identity(&fusion.activation) ? host : NULL;
}

static bool is_product(const struct node *node)
{
	if (node->op == OP_GEMM)
		return gemm_is_plain(node);
	if (node->op == OP_MATMUL)
		return node->inputs[1]->shape.rank > 1;
	return node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE;
}

static bool takes_activation(const struct node *node)
{
	return is_product(node) || is_float_binary(node) || node->op == OP_BATCH_NORMALIZATION ||
	       node->op == OP_GROUP_NORMALIZATION || node->op == OP_INSTANCE_NORMALIZATION;
}

static bool is_depthwise(const struct node *node)
{
	const struct shape *input = &node->inputs[0]->shape;

	return (node->op == OP_CONV || node->op == OP_CONV_TRANSPOSE) &&
	       attr_int(node, "group") == input->dims[input->rank - 1];
}

static void set_fusion(struct graph *graph, struct node *node, struct cpu_fusion fusion)
{
	node->fusion = arena_copy(&graph->arena, &fusion, 1, sizeof(fusion));
}

static void absorb(struct graph *graph, struct node *host, struct node *node,
		   struct f32_activation activation)
{
	struct tensor *output = node->outputs[0], *between = host->outputs[0];

	set_fusion(graph, host, (struct cpu_fusion){ activation, F32_IDENTITY });
	graph_move_node(graph, host, node);
	graph_remove_node(graph, node);
	node_set_output(host, 0, output);
	graph_drop_if_unused(graph, between);
}

static void fuse_activation(struct graph *graph, struct node *node,
			    const struct f32_activation *activation, const bool *kept)
{
	struct node *host = host_of(node, 0, kept);

	if (host && takes_activation(host))
		absorb(graph, host, node, *activation);
}

static bool fuse_addition(struct graph *graph, struct node *node, int index, const bool *kept)
{
	struct tensor *other = node->inputs[!index];
	struct node *host = host_of(node, index, kept);
	int slot;

	if (!host || !is_product(host) || other == node->inputs[index])
		return false;
	if (!node_input(host, FUSED_BIAS) && is_row_of(other, node->outputs[0]) &&
	    (host->op != OP_GEMM || attr_float(host, "beta") == 1))
		slot = FUSED_BIAS;
	else if (!node_input(host, FUSED_ADDEND) && !is_depthwise(host) &&
		 shape_elements(&other->shape) == shape_elements(&node->outputs[0]->shape))
		slot = FUSED_ADDEND;
	else
		return false;
	if (!node_resize_inputs(graph, host, (int)max64(host->input_count, slot + 1)))
		return false;
	node_set_input(host, slot, other);
	absorb(graph, host, node, F32_IDENTITY);
	return true;
}

/* The pointwise Conv `node` and the depthwise one before it become a SeparableConv. */
static void fuse_separable(struct graph *graph, struct node *node, const bool *kept)
{
	struct tensor *between = node->inputs[0];
	struct node *first = between->producer, *both;

	if (!first || !is_ready(first) || !is_private(between, node, kept) ||
	    !separable_pays(first, node))
		return;
	both = graph_add_node(graph, node, OP_SEPARABLE_CONV, node->name, SEPARABLE_ADDEND + 1, 1);
	if (!attr_copy_all(graph, both, first))
		return;
	for (int i = 0; i < SEPARABLE_WEIGHTS; i++) {
		node_set_input(both, i, node_input(first, i));
		node_set_input(both, SEPARABLE_WEIGHTS + i, node_input(node, 1 + i));
	}
	set_fusion(graph, both,
		   (struct cpu_fusion){ fusion_of(node).activation, fusion_of(first).activation });
	node_set_output(both, 0, node->outputs[0]);
	graph_remove_node(graph, node);
	graph_remove_node(graph, first);
	graph_drop_if_unused(graph, between);
}

int cpu_fuse(struct graph *graph, const bool *kept, struct error *error)
{
	for_each_node_safe(node, graph) {
		if (node->op == OP_MATMUL && is_ready(node))
			fuse_attention(graph, node, kept);
	}
	TRY(graph_check_memory(graph, error));
	for_each_node_safe(node, graph) {
		struct f32_activation activation;

		if (!is_ready(node))
			continue;
		if (activation_of(node, &activation))
			fuse_activation(graph, node, &activation, kept);
		else if (node->op == OP_ADD && !fuse_addition(graph, node, 0, kept))
			fuse_addition(graph, node, 1, kept);
	}
	for_each_node_safe(node, graph) {
		if (node->op == OP_CONV && is_ready(node))
			fuse_separable(graph, node, kept);
	}
	return graph_check_memory(graph, error);
}
