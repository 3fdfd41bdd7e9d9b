// SPDX-License-Identifier: MIT
/* What ONNX Runtime's optimisers fuse, taken apart again: our own passes fuse it as suits us. */
#include "compiler/graph/infer.h"
#include "compiler/import/onnx/importer.h"

/* `parameters` go to the function's float attributes in their order, or are a Clip's bounds. */
static struct tensor *build_function(const struct builder *b, enum op op, struct tensor *x,
				     const float *parameters, int count)
{
	const struct attr_spec *spec = op_info(op)->attrs;
	struct node *node;

	if (op == OP_CLIP && count == 2)
		return build(b, op, x, build_scalar(b, DTYPE_FLOAT32, parameters[0]),
			     build_scalar(b, DTYPE_FLOAT32, parameters[1]));
	node = build_node(b, op, TENSORS(x));
	for (int i = 0; i < count && spec && spec[i].name; i++)
		attr_set_float(b->graph, node, spec[i].name, parameters[i]);
	return build_finish(b, node);
}

/* FusedGemm gives each parameter by its name. */
static void copy_parameters(struct graph *graph, struct node *function, const struct node *node)
{
	const struct attr_spec *spec = op_info(function->op)->attrs;

	for (; spec && spec->name; spec++) {
		const char *name =
			onnx_text(arena_printf(&graph->arena, "activation_%s", spec->name));

		if (attr_find(node, name))
			attr_set_float(graph, function, spec->name,
				       attr_float_or(node, name, spec->real));
	}
}

/* Moves the node's addend, which is input 3, and its activation into nodes after it. */
static int expand_activation(struct scope *scope, struct node *node)
{
	const struct attr *name = attr_find(node, "activation");
	enum op op = name && name->kind == ATTR_STRING ? op_by_name(name->string) : OP_IDENTITY;
	struct builder b = builder_after(scope->graph, node);
	struct tensor *output, *result;
	const float *parameters;
	int count = attr_floats(node, "activation_params", &parameters);

	if (op == OP_COUNT || !(op_info(op)->traits & TRAIT_ELEMENTWISE))
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "its activation, %.64s, is not supported", name ? name->string : "");
	output = node_detach_output(scope->graph, node, 0, ":linear");
	result = build_sum(&b, node->outputs[0], node_input(node, 3));
	result = build_function(&b, op, result, parameters, count);
	if (result)
		copy_parameters(scope->graph, result->producer, node);
	build_into(&b, result, output);
	node_resize_inputs(scope->graph, node, (int)min64(node->input_count, 3));
	onnx_drop_foreign_attributes(node);
	return 0;
}

static int expand_fused_conv(struct scope *scope, struct node *node)
{
	TRY(expand_activation(scope, node));
	build_channels_last(scope->graph, node);
	return 0;
}

/* Its weights are channels-last too. */
static int expand_nhwc_conv(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);

	node_set_input(node, 1, build_transpose(&b, node->inputs[1], (int[]){ 0, 3, 1, 2 }, 4));
	return expand_activation(scope, node);
}

/* With `batch_second`, the first axis holds the rows, and the batch axes follow it. */
static int arrange_operand(struct scope *scope, struct node *node, int index, bool flipped,
			   bool batch_second)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *x = node->inputs[index];
	int rank = x ? x->shape.rank : 0, perm[MAX_RANK];

	if (rank == UNKNOWN && (flipped || batch_second))
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "it transposes a tensor whose number of axes is not known");
	if (rank < 2)
		return 0;
	for (int axis = 0; axis < rank - 2; axis++)
		perm[axis] = axis + batch_second;
	perm[rank - 2 + flipped] = batch_second ? 0 : rank - 2;
	perm[rank - 1 - flipped] = rank - 1;
	node_set_input(node, index, build_transpose(&b, x, perm, rank));
	return 0;
}

static int expand_fused_matmul(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *result, *alpha;

	TRY(arrange_operand(scope, node, 0, attr_int_or(node, "transA", 0),
			    attr_int_or(node, "transBatchA", 0)));
	TRY(arrange_operand(scope, node, 1, attr_int_or(node, "transB", 0),
			    attr_int_or(node, "transBatchB", 0)));
	result = build(&b, OP_MATMUL, node->inputs[0], node->inputs[1]);
	alpha = build_scalar(&b, DTYPE_FLOAT32, attr_float_or(node, "alpha", 1));
	build_replace(scope->graph, node, build(&b, OP_MUL, result, alpha));
	return 0;
}

static int expand_bias_gelu(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);

	node_set_input(node, 0, build_sum(&b, node->inputs[0], node_input(node, 1)));
	node_resize_inputs(scope->graph, node, 1);
	return 0;
}

static int expand_fast_gelu(struct scope *scope, struct node *node)
{
	attr_set_string(scope->graph, node, "approximate", "tanh");
	return expand_bias_gelu(scope, node);
}

static int expand_quick_gelu(struct scope *scope, struct node *node)
{
	attr_set_float(scope->graph, node, "alpha", attr_float_or(node, "alpha", 1.702F));
	return 0;
}

static int expand_bias_add(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *biased = build(&b, OP_ADD, node->inputs[0], node->inputs[1]);

	build_replace(scope->graph, node, build(&b, OP_ADD, biased, node->inputs[2]));
	return 0;
}

static int expand_skip_norm(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	bool centred = node->op == OP_LAYER_NORMALIZATION;
	struct tensor *sum = build_sum(&b, node->inputs[0], node_input(node, 3 + centred));
	struct tensor *operands[] = { build(&b, OP_ADD, sum, node->inputs[1]), node->inputs[2],
				      node_input(node, 3) };
	struct node *norm = build_node(&b, node->op, operands, 2 + centred);

	attr_set_float(scope->graph, norm, "epsilon", attr_float_or(node, "epsilon", 1e-12F));
	/* Outputs 1 and 2 are for training, and ONNX Runtime leaves them unset. */
	if (node->output_count > 3)
		build_into(&b, operands[0], node->outputs[3]);
	build_replace(scope->graph, node, build_finish(&b, norm));
	return 0;
}

static int expand_group_norm(struct scope *scope, struct node *node)
{
	struct builder b = builder_after(scope->graph, node);
	bool channels_last = attr_int_or(node, "channels_last", 1);

	attr_set_int(scope->graph, node, "num_groups", attr_int_or(node, "groups", 0));
	if (attr_int_or(node, "activation", 0)) {
		struct tensor *output = node_detach_output(scope->graph, node, 0, ":linear");

		build_into(&b, build(&b, OP_SWISH, node->outputs[0]), output);
	}
	onnx_drop_foreign_attributes(node);
	if (!channels_last)
		build_channels_last(scope->graph, node);
	return 0;
}

/* Padding masks, caches and rotary embeddings belong to language models. */
static int check_attention(struct scope *scope, const struct node *node, int mask, int scores_bias)
{
	bool plain = node->output_count == 1 && !attr_int_or(node, "do_rotary", 0) &&
		     node->inputs[1] && node->inputs[2];

	for (int i = mask; i < node->input_count; i++)
		plain &= i == scores_bias || !node->inputs[i];
	for (int i = 0; plain && i < 3; i++)
		plain = node->inputs[i]->shape.rank <= 3;
	if (plain)
		return 0;
	return fail(scope->importer->error, STATUS_UNSUPPORTED,
		    "padding masks, caches, packed heads and rotary embeddings are not supported "
		    "in this form; use the model from before it was optimised");
}

static void replace_attention(struct scope *scope, struct node *node, struct tensor *const *parts)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *operands[] = { parts[0], parts[1], parts[2], node_input(node, 5) };
	struct node *attention = build_node(&b, OP_ATTENTION, operands, operands[3] ? 4 : 3);
	int64_t heads = attr_int_or(node, "num_heads", 0);

	attr_set_int(b.graph, attention, "q_num_heads", heads);
	attr_set_int(b.graph, attention, "kv_num_heads", heads);
	attr_set_int(b.graph, attention, "is_causal", attr_int_or(node, "unidirectional", 0));
	if (attr_float_or(node, "scale", 0) != 0)
		attr_set_float(b.graph, attention, "scale", attr_float(node, "scale"));
	build_replace(b.graph, node, build_finish(&b, attention));
}

/* The weights and the bias hold those of the queries, the keys and the values side by side. */
static int expand_packed_attention(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *parts[3];
	const int64_t *sizes;
	bool uneven = attr_ints(node, "qkv_hidden_sizes", &sizes) == 3;
	int64_t start = 0, end;

	TRY(check_attention(scope, node, 3, 5));
	for (int i = 0; i < 3; i++, start = end) {
		end = dim_add(start, uneven ? sizes[i] : last_dim(&node->inputs[1]->shape) / 3);
		parts[i] = build(&b, OP_MATMUL, node->inputs[0],
				 build_slice(&b, node->inputs[1], 1, start, end));
		parts[i] = build_sum(&b, parts[i], build_slice(&b, node->inputs[2], 0, start, end));
	}
	replace_attention(scope, node, parts);
	return 0;
}

static int expand_multi_head_attention(struct scope *scope, struct node *node)
{
	struct builder b = builder_before(scope->graph, node);
	struct tensor *parts[3], *bias = node_input(node, 3), *start = build_ints(&b, INTS(0));

	TRY(check_attention(scope, node, 4, 5));
	for (int i = 0; i < 3; i++) {
		struct tensor *end;

		parts[i] = node->inputs[i];
		if (!bias)
			continue;
		end = build(&b, OP_ADD, start, build_with(&b, OP_SHAPE, "start", -1, parts[i]));
		parts[i] = build_sum(&b, parts[i], build(&b, OP_SLICE, bias, start, end));
		start = end;
	}
	replace_attention(scope, node, parts);
	return 0;
}

const struct rewrite onnx_fusions[] = {
	{ "SimplifiedLayerNormalization", 0, "RMSNormalization", 2, NULL },
	{ "com.microsoft.Attention", 0, "Attention", 3, expand_packed_attention },
	{ "com.microsoft.BiasAdd", 0, "Add", 3, expand_bias_add },
	{ "com.microsoft.BiasGelu", 0, "Gelu", 2, expand_bias_gelu },
	{ "com.microsoft.FastGelu", 0, "Gelu", 1, expand_fast_gelu },
	{ "com.microsoft.FusedConv", 0, "Conv", 2, expand_fused_conv },
	{ "com.microsoft.FusedGemm", 0, "Gemm", 2, expand_activation },
	{ "com.microsoft.FusedMatMul", 0, "MatMul", 2, expand_fused_matmul },
	{ "com.microsoft.Gelu", 0, "Gelu", 1, NULL },
	{ "com.microsoft.GridSample", 0, "GridSample", 2, NULL },
	{ "com.microsoft.GroupNorm", 0, "GroupNormalization", 3, expand_group_norm },
	{ "com.microsoft.MultiHeadAttention", 0, "Attention", 3, expand_multi_head_attention },
	{ "com.microsoft.NhwcConv", 0, "Conv", 2, expand_nhwc_conv },
	{ "com.microsoft.NhwcMaxPool", 0, "MaxPool", 1, NULL },
	{ "com.microsoft.QuickGelu", 0, "Swish", 1, expand_quick_gelu },
	{ "com.microsoft.SkipLayerNormalization", 0, "LayerNormalization", 3, expand_skip_norm },
	{ "com.microsoft.SkipSimplifiedLayerNormalization", 0, "RMSNormalization", 3,
	  expand_skip_norm },
	{ "com.microsoft.TransposeMatMul", 0, "MatMul", 2, expand_fused_matmul },
	{ 0 },
};
