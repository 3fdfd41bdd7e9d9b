// SPDX-License-Identifier: MIT
/* Rewrites of the float graph that leave fewer kinds of node for the quantiser to know. */
#include "compiler/graph/build.h"
#include "compiler/graph/geometry.h"
#include "compiler/passes/passes.h"
#include "compiler/quant/plan.h"

static bool inputs_are_constant(const struct node *node)
{
	for (int i = 0; i < node->input_count; i++)
		if (node->inputs[i] && !node->inputs[i]->data)
			return false;
	return true;
}

/* The steps that a constant was stored in, which its float form keeps in `quant`. */
static struct quant stored_steps(struct graph *graph, const struct node *node)
{
	const struct tensor *scale = node_input(node, 1);
	int64_t count;

	if (node->op != OP_DEQUANTIZE_LINEAR)
		return node_is_move(node) ? node->inputs[0]->quant : (struct quant){ 0 };
	count = shape_elements(&scale->shape);
	if (scale->dtype != DTYPE_FLOAT32 || scale->shape.rank > 1 || count > INT32_MAX)
		return (struct quant){ 0 };
	return (struct quant){ (int)count,
			       arena_copy(&graph->arena, scale->data, count, sizeof(float)), 0 };
}

/* Simplification leaves a quantised model's weights behind their DequantizeLinear. */
static int fold_weights(struct graph *graph, const struct evaluator *evaluator, struct error *error)
{
	for_each_node_safe(node, graph) {
		enum device_rule rule = op_info(node->op)->device;
		struct quant steps;

		if (!inputs_are_constant(node) || !node->outputs[0] ||
		    (rule == DEVICE_NONE && !node->cpu_reason && node->op != OP_CAST))
			continue;
		steps = stored_steps(graph, node);
		TRY(graph_check_memory(graph, error));
		TRY(node_infer(node, error));
		TRY(evaluator->fold(evaluator->context, node, error));
		node->outputs[0]->quant = steps;
		graph_remove_node(graph, node);
	}
	return 0;
}

/*
 * x + (slope - 1) * min(x, 0), since a table cannot differ between channels. With a zero for each
 * channel the Min is the core of a layer, not the end of one, and its output stage does the rest.
 */
static void lower_prelu(const struct builder *b, struct node *node)
{
	struct tensor *input = node->inputs[0], *slope = node->inputs[1], *excess, *below;

	if (!is_float_constant(slope) || shape_elements(&slope->shape) == 1)
		return;
	excess = build(b, OP_SUB, slope, build_scalar(b, DTYPE_FLOAT32, 1));
	below = build(b, OP_MIN, input,
		      last_dim(slope) == shape_elements(&slope->shape)
			      ? build_filled(b, last_dim(slope), 0)
			      : build_scalar(b, DTYPE_FLOAT32, 0));
	build_replace(b->graph, node, build(b, OP_ADD, build(b, OP_MUL, below, excess), input));
}

static void lower_division(const struct builder *b, struct node *node)
{
	if (!is_float_constant(node->inputs[1]))
		return;
	node_set_input(node, 1, build(b, OP_RECIPROCAL, node->inputs[1]));
	node->op = OP_MUL;
}

/* Along another axis than the last: swap the two, and back. */
static void lower_softmax(const struct builder *b, struct node *node)
{
	struct tensor *input = node->inputs[0];
	int rank = input->shape.rank, axis;

	if (rank == UNKNOWN || is_last_axis(input, attr_int(node, "axis")))
		return;
	axis = node_axis(node);
	input = build(b, OP_SOFTMAX, build_swap_with_last(b, input, axis, rank));
	build_replace(b->graph, node, build_swap_with_last(b, input, axis, rank));
}

/* Between the first axis and the last, a reduction is a pool. */
static void lower_reduction(const struct builder *b, struct node *node)
{
	struct tensor *input = node->inputs[0], *result;
	bool mean = node->op == OP_REDUCE_MEAN, reduced[MAX_RANK];
	const int64_t *dims = input->shape.dims;
	int rank = input->shape.rank;
	struct error ignored;
	struct node *pool;

	if (input->dtype != DTYPE_FLOAT32 || rank < 3 || rank > 4 || !node_input(node, 1) ||
	    !node->inputs[1]->data || reduce_resolve(node, reduced, &ignored) || reduced[0] ||
	    reduced[rank - 1] || !(reduced[1] || reduced[rank - 2]))
		return;
	if (reduced[1] && reduced[rank - 2]) {
		result = build(b, mean ? OP_GLOBAL_AVERAGE_POOL : OP_GLOBAL_MAX_POOL, input);
	} else if (dims[reduced[1] ? 1 : 2] > 0) {
		pool = build_node(b, mean ? OP_AVERAGE_POOL : OP_MAX_POOL, TENSORS(input));
		attr_set_ints(b->graph, pool, "kernel_shape",
			      INTS(reduced[1] ? dims[1] : 1, reduced[2] ? dims[2] : 1));
		result = build_finish(b, pool);
	} else {
		return;
	}
	if (!attr_int(node, "keepdims"))
		result = build(b, OP_SQUEEZE, result, node->inputs[1]);
	build_replace(b->graph, node, result);
}

/* The third input becomes an addition, which fuses as any other does. */
static void lower_gemm(struct graph *graph, struct node *node)
{
	struct builder b = builder_after(graph, node);
	struct tensor *bias = node_input(node, 2), *output;
	float beta = attr_float(node, "beta");

	if (!bias || bias->dtype != DTYPE_FLOAT32)
		return;
	node_resize_inputs(graph, node, 2);
	output = node_detach_output(graph, node, 0, ":product");
	if (beta != 1)
		bias = build(&b, OP_MUL, bias, build_scalar(&b, DTYPE_FLOAT32, beta));
	build_into(&b, build(&b, OP_ADD, build_finish(&b, node), bias), output);
}

int fold_and_sweep(struct graph *graph, const struct evaluator *evaluator, struct error *error)
{
	graph_sweep(graph);
	TRY(fold_weights(graph, evaluator, error));
	graph_sweep(graph);
	return graph_infer(graph, error);
}

int lower_graph(struct graph *graph, const struct evaluator *evaluator, struct error *error)
{
	TRY(fold_weights(graph, evaluator, error));
	TRY(graph_infer(graph, error));
	for_each_node_safe(node, graph) {
		struct builder b = builder_before(graph, node);

		if (node->op == OP_PRELU)
			lower_prelu(&b, node);
		else if (node->op == OP_REDUCE_MEAN || node->op == OP_REDUCE_MAX)
			lower_reduction(&b, node);
		else if (node->op == OP_DIV)
			lower_division(&b, node);
		else if (node->op == OP_SOFTMAX)
			lower_softmax(&b, node);
		else if (node->op == OP_GEMM)
			lower_gemm(graph, node);
		TRY(graph_check_memory(graph, error));
	}
	TRY(fold_weights(graph, evaluator, error));
	TRY(graph_rewrite_for_device(graph, graph_has_own_scales(graph), error));
	return fold_and_sweep(graph, evaluator, error);
}
