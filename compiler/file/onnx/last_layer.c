// SPDX-License-Identifier: MIT
/*
 * The last layer is the product with constant weights that comes before the output. The nodes
 * between the two, its tail, must each treat every class alike, or by one number for each.
 */
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/file/onnx/edit.h"
#include "compiler/graph/infer.h"

#define MAX_TAIL 32

enum tail_role {
	PASSES,
	NORMALISES, /* makes probabilities */
	RESHAPES,
	ADJUSTS /* by constants, which may have a value for each class */
};

static const struct tail_operator {
	const char *type;
	enum tail_role role;
	float neutral[5]; /* by input: the constant that changes nothing */
} tail_operators[] = {
	{ .type = "Softmax", .role = NORMALISES },
	{ .type = "LogSoftmax", .role = NORMALISES },
	{ .type = "Sigmoid", .role = NORMALISES },
	{ .type = "Reshape", .role = RESHAPES },
	{ "Add", ADJUSTS, { 0, 0 } },
	{ "Mul", ADJUSTS, { 1, 1 } },
	{ "Div", ADJUSTS, { 1, 1 } },
	{ "BatchNormalization", ADJUSTS, { 0, 1, 0, 0, 1 } },
	{ .type = "Identity" },
	{ .type = "Cast" },
	{ .type = "Dropout" },
	{ .type = "Flatten" },
	{ .type = "Squeeze" },
	{ .type = "Unsqueeze" },
	{ .type = "Transpose" },
	{ .type = "Relu" },
	{ .type = "LeakyRelu" },
	{ .type = "AveragePool" },
	{ .type = "GlobalAveragePool" },
	{ .type = "GlobalMaxPool" },
	{ .type = "ReduceMean" },
};

struct search {
	struct onnx_document *document;
	const struct graph *shaped;
	Onnx__NodeProto *layer, *tail[MAX_TAIL]; /* from the output back */
	int tail_length;
	int class_axis; /* of the layer's weights */
	bool rectified;
	struct last_layer *found;
	struct error *error;
};

#define no_classifier(search, format, ...) \
	fail((search)->error, STATUS_UNSUPPORTED, "it is not a classifier: " format, __VA_ARGS__)

static const struct tail_operator *find_tail_operator(const Onnx__NodeProto *node)
{
	for (size_t i = 0; i < ARRAY_SIZE(tail_operators); i++)
		if (edit_node_is(node, tail_operators[i].type))
			return &tail_operators[i];
	return NULL;
}

static const struct tensor *constant_input(const struct search *search, const Onnx__NodeProto *node,
					   size_t index)
{
	const struct tensor *tensor =
		index < node->n_input && *node->input[index]
			? graph_find_tensor(search->shaped, node->input[index])
			: NULL;

	return tensor && tensor->data ? tensor : NULL;
}

/* Of no known rank if the graph lacks the tensor. */
static struct shape shape_of(const struct search *search, const char *name)
{
	const struct tensor *tensor = graph_find_tensor(search->shaped, name);

	return tensor ? tensor->shape : shape_unknown(UNKNOWN);
}

/* The last axis of this size, or -1. */
static int find_axis(const struct shape *shape, int64_t size)
{
	int axis = shape->rank > 0 ? shape->rank - 1 : -1;

	while (axis >= 0 && shape->dims[axis] != size)
		axis--;
	return axis;
}

/* Whether it is one vector. */
static bool is_scores(const struct search *search, const char *name)
{
	struct shape shape = shape_of(search, name);

	return shape_is_known(&shape) && find_axis(&shape, shape_elements(&shape)) >= 0;
}

static int64_t int_attribute(const Onnx__NodeProto *node, const char *name, int64_t fallback)
{
	const Onnx__AttributeProto *attribute = edit_attribute(node, name);

	return attribute ? attribute->i : fallback;
}

static bool describe_layer(struct search *search, const Onnx__NodeProto *node)
{
	const struct tensor *weights = constant_input(search, node, 1);
	struct last_layer *found = search->found;
	bool conv = edit_node_is(node, "Conv"), gemm = edit_node_is(node, "Gemm");
	struct shape input;

	if (!weights || !(conv || gemm || edit_node_is(node, "MatMul")))
		return false;
	input = shape_of(search, node->input[0]);
	if (!shape_is_known(&input) || input.rank < 1 || int_attribute(node, "group", 1) != 1 ||
	    int_attribute(node, "transA", 0) || (!conv && weights->shape.rank != 2))
		return false;
	found->input = node->input[0];
	found->weights = node->input[1];
	found->channel_axis = conv ? 1 : input.rank - 1;
	found->input_shape = input;
	search->class_axis = !conv && !int_attribute(node, "transB", 0);
	found->classes = weights->shape.dims[search->class_axis];
	/* With one class, no shape would show which of its axes is the classes'. */
	return found->classes > conv;
}

/* The input that carries the scores, or NULL if the node cannot be in a tail. */
static const char *scores_input(const struct search *search, const Onnx__NodeProto *node)
{
	const struct tail_operator *known = find_tail_operator(node);
	size_t carrier = (edit_node_is(node, "Add") || edit_node_is(node, "Mul")) &&
			 constant_input(search, node, 0);

	for (size_t i = 0; known && known->role == ADJUSTS && i < node->n_input; i++)
		if (i != carrier && !constant_input(search, node, i))
			return NULL;
	return known ? node->input[carrier] : NULL;
}

static int find_layer(struct search *search)
{
	const Onnx__GraphProto *graph = search->document->model->graph;
	const char *output = onnx_text(graph->output[0]->name), *name = output;
	struct shape shape = shape_of(search, output);
	struct last_layer *found = search->found;

	if (graph->n_output > 1)
		return no_classifier(search,
				     "it has %zu outputs, not one with a score for each class",
				     graph->n_output);
	if (!is_scores(search, output))
		return no_classifier(search, "its output is %s, not a score for each class",
				     shape_format(&shape).text);
	found->logits = output;
	while ((search->layer = map_get(&search->document->producers, name)) &&
	       !describe_layer(search, search->layer)) {
		const char *input = scores_input(search, search->layer);

		if (!input || search->tail_length == MAX_TAIL)
			return no_classifier(search,
					     "its output comes from '%s' (%s), not from a Gemm, "
					     "MatMul or Conv with weights for each class",
					     name, onnx_text(search->layer->op_type));
		if (find_tail_operator(search->layer)->role == NORMALISES &&
		    is_scores(search, input))
			found->logits = input;
		search->rectified |= edit_node_is(search->layer, "Relu");
		search->tail[search->tail_length++] = search->layer;
		name = input;
	}
	if (!search->layer || shape_elements(&shape) != found->classes)
		return no_classifier(search, "no layer has weights for each element of '%s'",
				     output);
	return 0;
}

/* As the file has it; the graph computes 16-bit floats in 32 bits. */
static enum dtype stored_type(const struct search *search, const char *name)
{
	for (int step = 0; step < MAX_TAIL; step++) {
		const Onnx__TensorProto *constant = edit_find_constant(search->document, name);
		const Onnx__NodeProto *node = map_get(&search->document->producers, name);

		if (constant)
			return (enum dtype)constant->data_type;
		if (edit_node_is(node, "Cast"))
			return (enum dtype)int_attribute(node, "to", DTYPE_FLOAT32);
		if (!node || !node->n_input || edit_node_is(node, "ConstantOfShape"))
			break;
		name = node->input[0];
	}
	return DTYPE_FLOAT32;
}

static void renew_adjustments(const struct search *search, Onnx__NodeProto *node, int classes)
{
	for (size_t i = 0; i < node->n_input; i++) {
		const struct tensor *old = constant_input(search, node, i);
		int axis = old ? find_axis(&old->shape, search->found->classes) : -1;
		enum dtype dtype = stored_type(search, node->input[i]);
		struct shape shape;
		void *data;

		if (axis < 0)
			continue;
		shape = old->shape;
		shape.dims[axis] = classes;
		data = edit_new_input(search->document, node, i, dtype, &shape);
		for (int64_t k = 0; data && k < shape_elements(&shape); k++)
			element_set(dtype, data, k, find_tail_operator(node)->neutral[i]);
	}
}

static void renew_reshape(const struct search *search, Onnx__NodeProto *node, int classes)
{
	struct shape shape = shape_of(search, node->output[0]);
	int axis = find_axis(&shape, search->found->classes);
	void *data;

	if (axis < 0)
		return;
	shape.dims[0] = -1;
	shape.dims[axis] = classes;
	data = edit_new_input(search->document, node, 1, DTYPE_INT64,
			      &(struct shape){ 1, { shape.rank } });
	if (data)
		memcpy(data, shape.dims, shape.rank * sizeof(int64_t));
}

static void renew_weights(const struct search *search, int classes)
{
	struct last_layer *found = search->found;
	Onnx__NodeProto *node = search->layer;
	enum dtype dtype = stored_type(search, found->weights);
	struct shape shape = shape_of(search, found->weights);
	void *bias;

	shape.dims[search->class_axis] = classes;
	edit_new_input(search->document, node, 1, dtype, &shape);
	found->weights = node->input[1];
	if (edit_node_is(node, "MatMul"))
		return;
	edit_remove(node->attribute, node->n_attribute, name, "alpha");
	edit_remove(node->attribute, node->n_attribute, name, "beta");
	bias = edit_new_input(search->document, node, 2, dtype, &(struct shape){ 1, { classes } });
	/* No gradient would pass a ReLU at 0, and a softmax ignores what all classes get. */
	for (int i = 0; bias && search->rectified && i < classes; i++)
		element_set(dtype, bias, i, 1);
}

static void renew_output(const struct search *search, int classes)
{
	const Onnx__ValueInfoProto *output = search->document->model->graph->output[0];
	struct shape shape = shape_of(search, output->name);
	int axis = find_axis(&shape, search->found->classes);
	const Onnx__TensorShapeProto *declared;

	if (!output->type || output->type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
		return;
	declared = output->type->tensor_type->shape;
	if (!declared || declared->n_dim != (size_t)shape.rank)
		return;
	declared->dim[axis]->value_case = ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;
	declared->dim[axis]->dim_value = classes;
}

static void forget_shapes(Onnx__GraphProto *graph, const Onnx__NodeProto *node)
{
	for (size_t i = 0; i < node->n_output; i++)
		edit_remove(graph->value_info, graph->n_value_info, name, node->output[i]);
}

static void renew(const struct search *search, int classes)
{
	Onnx__GraphProto *graph = search->document->model->graph;

	renew_weights(search, classes);
	forget_shapes(graph, search->layer);
	for (int i = 0; i < search->tail_length; i++) {
		Onnx__NodeProto *node = search->tail[i];

		if (find_tail_operator(node)->role == ADJUSTS)
			renew_adjustments(search, node, classes);
		if (find_tail_operator(node)->role == RESHAPES)
			renew_reshape(search, node, classes);
		forget_shapes(graph, node);
	}
	renew_output(search, classes);
	search->found->classes = classes;
}

int onnx_document_last_layer(struct onnx_document *document, const struct graph *shaped,
			     int classes, struct last_layer *layer, struct error *error)
{
	struct search search = {
		.document = document, .shaped = shaped, .found = layer, .error = error
	};

	*layer = (struct last_layer){ 0 };
	TRY(find_layer(&search));
	if (classes)
		renew(&search, classes);
	return document->arena.failed ? fail_no_memory(error) : 0;
}
