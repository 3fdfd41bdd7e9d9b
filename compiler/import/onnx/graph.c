// SPDX-License-Identifier: MIT
/* The model's graph and its subgraphs: names, ports and initialisers. */
#include <libgen.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/graph/mapped.h"
#include "compiler/import/onnx/importer.h"
#include "compiler/import/onnx/onnx.h"

/* What a function's input stands for when the call leaves it out. */
static const struct tensor absent;

const char *onnx_scoped_name(struct scope *scope, const char *name)
{
	if (!scope->prefix)
		return name;
	return onnx_text(arena_printf(&scope->importer->arena, "%.200s/%s", scope->prefix, name));
}

int onnx_check_nesting(const struct scope *scope)
{
	if (scope->depth <= MAX_IMPORT_NESTING)
		return 0;
	return fail(scope->importer->error, STATUS_UNSUPPORTED,
		    "subgraphs and function calls are nested deeper than the limit of %d",
		    MAX_IMPORT_NESTING);
}

int onnx_define(struct scope *scope, const char *name, struct tensor *tensor)
{
	struct error *error = scope->importer->error;

	TRY(graph_check_memory(scope->graph, error));
	if (!*onnx_text(name))
		return 0;
	if (map_get(&scope->tensors, name))
		return fail(error, STATUS_INVALID_MODEL, "tensor '%s' is defined twice", name);
	if (!map_put(&scope->tensors, name, tensor ? tensor : (void *)&absent))
		return fail_no_memory(error);
	return 0;
}

int onnx_lookup_value(struct scope *scope, const char *name, struct tensor **value)
{
	void *found = *onnx_text(name) ? map_get(&scope->tensors, name) : (void *)&absent;

	*value = found == &absent ? NULL : found;
	if (found)
		return 0;
	return fail(scope->importer->error, STATUS_INVALID_MODEL,
		    "tensor '%s' is read, but nothing defines it", name);
}

int onnx_lookup(struct scope *scope, const char *name, struct tensor **tensor)
{
	TRY(onnx_lookup_value(scope, name, tensor));
	if (!onnx_is_sequence(*tensor))
		return 0;
	return fail(scope->importer->error, STATUS_UNSUPPORTED,
		    "'%s' is a sequence, which cannot be an output or enter a Loop or an If", name);
}

int64_t onnx_opset(Onnx__OperatorSetIdProto *const *imports, size_t count, int64_t fallback)
{
	for (size_t i = 0; i < count; i++)
		if (!*onnx_text(imports[i]->domain) || strcmp(imports[i]->domain, "ai.onnx") == 0)
			return imports[i]->version;
	return fallback;
}

/* The type is DTYPE_NONE if the model does not state it. */
static int read_type(struct importer *importer, const Onnx__TypeProto *type, enum dtype *dtype,
		     const Onnx__TensorShapeProto **shape)
{
	*dtype = DTYPE_NONE;
	*shape = NULL;
	if (!type || type->value_case == ONNX__TYPE_PROTO__VALUE__NOT_SET)
		return 0;
	if (type->value_case != ONNX__TYPE_PROTO__VALUE_TENSOR_TYPE)
		return fail(
			importer->error, STATUS_UNSUPPORTED,
			"only tensors can be inputs and outputs, not sequences, maps or optionals");
	*shape = type->tensor_type->shape;
	if (*shape && (*shape)->n_dim > MAX_RANK)
		return fail(importer->error, STATUS_UNSUPPORTED, "rank %zu passes the limit of %d",
			    (*shape)->n_dim, MAX_RANK);
	return type->tensor_type->elem_type
		       ? onnx_dtype(importer, type->tensor_type->elem_type, dtype)
		       : 0;
}

static void name_dimensions(struct graph *graph, struct port *port,
			    const Onnx__TensorShapeProto *shape)
{
	for (size_t axis = 0; shape && axis < shape->n_dim; axis++) {
		const Onnx__TensorShapeProto__Dimension *dim = shape->dim[axis];

		if (dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_PARAM &&
		    *dim->dim_param)
			port->dim_names[axis] = graph_copy_string(graph, dim->dim_param);
	}
}

static void read_input_shape(const Onnx__TensorShapeProto *proto, struct shape *shape)
{
	shape->rank = proto ? (int)proto->n_dim : UNKNOWN;
	for (int axis = 0; axis < shape->rank; axis++) {
		const Onnx__TensorShapeProto__Dimension *dim = proto->dim[axis];
		bool fixed =
			dim->value_case == ONNX__TENSOR_SHAPE_PROTO__DIMENSION__VALUE_DIM_VALUE;

		shape->dims[axis] = fixed && dim->dim_value >= 0 ? dim->dim_value : UNKNOWN;
	}
}

/* `argument` is what a subgraph's caller passes first; the shape may differ on later trips. */
static int add_input(struct scope *scope, const Onnx__ValueInfoProto *info,
		     const struct tensor *argument)
{
	struct graph *graph = scope->graph;
	const char *name = onnx_text(info->name);
	struct builder b = { graph, NULL, name };
	const Onnx__TensorShapeProto *shape;
	struct tensor *tensor = graph_add_tensor(graph, name);

	if (!tensor || !graph_add_input(graph, name, tensor))
		return fail_no_memory(scope->importer->error);
	TRY(read_type(scope->importer, info->type, &tensor->dtype, &shape));
	if (!tensor->dtype && argument)
		tensor->dtype = argument->dtype;
	if (!tensor->dtype)
		return fail(scope->importer->error, STATUS_INVALID_MODEL, "it has no type");
	read_input_shape(shape, &tensor->shape);
	if (scope->depth) {
		tensor->dtype = dtype_widened(tensor->dtype);
		for (int axis = 0; axis < tensor->shape.rank; axis++)
			tensor->shape.dims[axis] = UNKNOWN;
	} else {
		name_dimensions(graph, &graph->inputs.items[graph->inputs.count - 1], shape);
	}
	return onnx_define(scope, name, build_cast(&b, tensor, dtype_widened(tensor->dtype)));
}

static int add_output(struct scope *scope, const Onnx__ValueInfoProto *info)
{
	struct graph *graph = scope->graph;
	const char *name = onnx_text(info->name);
	struct builder b = { graph, NULL, name };
	const Onnx__TensorShapeProto *shape;
	struct tensor *tensor;
	enum dtype dtype;

	TRY(read_type(scope->importer, info->type, &dtype, &shape));
	TRY(onnx_lookup(scope, name, &tensor));
	if (!tensor)
		return fail(scope->importer->error, STATUS_INVALID_MODEL, "it has no value");
	if (!scope->depth && dtype != dtype_widened(dtype))
		tensor = build_cast(&b, tensor, dtype);
	if (!graph_add_output(graph, name, tensor))
		return fail_no_memory(scope->importer->error);
	name_dimensions(graph, &graph->outputs.items[graph->outputs.count - 1], shape);
	return 0;
}

static int add_initialisers(struct scope *scope, const Onnx__GraphProto *proto)
{
	struct tensor *tensor;

	for (size_t i = 0; i < proto->n_initializer; i++) {
		const char *name = onnx_text(proto->initializer[i]->name);

		/* Some exporters repeat a shared weight. */
		if (map_get(&scope->tensors, name))
			continue;
		TRY(onnx_constant(scope, proto->initializer[i], name, &tensor));
		TRY(onnx_define(scope, name, tensor));
	}
	for (size_t i = 0; i < proto->n_sparse_initializer; i++) {
		const Onnx__SparseTensorProto *sparse = proto->sparse_initializer[i];
		const char *name = sparse->values ? onnx_text(sparse->values->name) : "";

		TRY(onnx_sparse_constant(scope, sparse, name, &tensor));
		TRY(onnx_define(scope, name, tensor));
	}
	return 0;
}

static int add_inputs(struct scope *scope, const Onnx__GraphProto *proto, const struct node *caller)
{
	static const struct tensor trip = { .dtype = DTYPE_INT64 }, go_on = { .dtype = DTYPE_BOOL };
	bool loop = caller && caller->op == OP_LOOP && !attr_find(caller, "num_scan_inputs");

	TRY(add_initialisers(scope, proto));
	for (size_t i = 0; i < proto->n_input; i++) {
		const char *name = onnx_text(proto->input[i]->name);
		const struct tensor *known = map_get(&scope->tensors, name);
		const struct tensor *argument = node_input(caller, (int)i);
		int status;

		/* Old models list their weights as inputs too. */
		if (known && known->data)
			continue;
		if (loop && i < 2)
			argument = i ? &go_on : &trip;
		status = add_input(scope, proto->input[i], argument);
		if (status) {
			error_prefix(scope->importer->error, "input '%s'", name);
			return status;
		}
	}
	return 0;
}

static int add_body(struct scope *scope, const Onnx__GraphProto *proto)
{
	TRY(onnx_import_nodes(scope, proto->node, proto->n_node));
	for (size_t i = 0; i < proto->n_output; i++) {
		int status = add_output(scope, proto->output[i]);

		if (status) {
			error_prefix(scope->importer->error, "output '%s'",
				     onnx_text(proto->output[i]->name));
			return status;
		}
	}
	return graph_check_memory(scope->graph, scope->importer->error);
}

static int add_captured(struct scope *outer, struct scope *inner, const struct names *captured)
{
	vector_for_each(name, &captured->list) {
		struct tensor *tensor;

		TRY(onnx_lookup(outer, *name, &tensor));
		tensor = tensor ? import_capture(inner->graph, tensor) : NULL;
		/* One branch may define a name that the other takes from outside. */
		if (!map_get(&inner->tensors, *name))
			TRY(onnx_define(inner, *name, tensor));
	}
	return 0;
}

static int fill_subgraph(struct scope *outer, struct scope *inner, const Onnx__GraphProto *proto,
			 const struct names *captured, const struct node *node)
{
	TRY(graph_check_memory(inner->graph, outer->importer->error));
	TRY(onnx_check_nesting(inner));
	TRY(add_inputs(inner, proto, node));
	TRY(add_captured(outer, inner, captured));
	return add_body(inner, proto);
}

static int pass_captured(struct scope *scope, const struct names *captured, struct node *node)
{
	int first = node->input_count, count = first;

	if (!node_resize_inputs(scope->graph, node, first + (int)captured->list.count))
		return fail_no_memory(scope->importer->error);
	vector_for_each(name, &captured->list) {
		struct tensor *tensor;

		TRY(onnx_lookup(scope, *name, &tensor));
		if (tensor && !tensor->data)
			node_set_input(node, count++, tensor);
	}
	node_resize_inputs(scope->graph, node, count);
	attr_set_int(scope->graph, node, "captures", count - first);
	return 0;
}

int onnx_import_subgraphs(struct scope *scope, const Onnx__NodeProto *proto,
			  const struct names *captured, struct node *node)
{
	bool any = false;

	for (size_t i = 0; i < proto->n_attribute; i++) {
		const Onnx__AttributeProto *attribute = proto->attribute[i];
		struct scope inner = *scope;
		int status;

		if (!attribute->g)
			continue;
		inner.graph = graph_create();
		inner.tensors = (struct map){ 0 };
		inner.depth++;
		status = fill_subgraph(scope, &inner, attribute->g, captured, node);
		map_release(&inner.tensors);
		attr_set_graph(scope->graph, node, onnx_text(attribute->name), inner.graph);
		TRY(status);
		any = true;
	}
	return any ? pass_captured(scope, captured, node) : 0;
}

static int import_model(struct scope *scope)
{
	struct importer *importer = scope->importer;
	const Onnx__ModelProto *model;

	TRY(graph_check_memory(scope->graph, importer->error));
	TRY(onnx_decode(importer));
	model = importer->model;
	/* The list of opsets follows the graph, so a file that is cut there still decodes. */
	if (!model->n_opset_import && model->ir_version >= 3)
		return fail(importer->error, STATUS_INVALID_MODEL,
			    "the ONNX file names no opset: it is truncated; download or export it "
			    "again");
	if (!model->graph->n_output)
		return fail(importer->error, STATUS_INVALID_MODEL, "the model has no outputs");
	scope->opset = onnx_opset(model->opset_import, model->n_opset_import,
				  model->n_opset_import ? NEWEST_OPSET : 1);
	TRY(onnx_index_functions(importer));
	TRY(onnx_check_operators(importer));
	TRY(add_inputs(scope, model->graph, NULL));
	TRY(add_body(scope, model->graph));
	/* The backward pass reads weights in other ways than by packing them. */
	if (importer->differentiates)
		return graph_load_weights(scope->graph, importer->error);
	return graph_align_constants(scope->graph, importer->error);
}

void onnx_release_importer(struct importer *importer)
{
	vector_for_each(file, &importer->files)
		blob_unref(*file);
	vector_for_each(function, &importer->function_list)
		map_release(&(*function)->defaults);
	free(importer->files.items);
	free(importer->function_list.items);
	map_release(&importer->data_files);
	map_release(&importer->narrow);
	map_release(&importer->functions);
	arena_release(&importer->arena);
}

int onnx_import(struct blob *file, const char *path, struct graph **graph, struct error *error)
{
	struct importer importer = {
		.file = file,
		.byte_budget = MAX_IMPORT_BYTES,
		.node_budget = MAX_IMPORT_NODES,
		.error = error,
	};
	struct scope scope = { .importer = &importer, .graph = graph_create() };
	char *copy = path ? arena_printf(&importer.arena, "%s", path) : NULL;
	int status;

	importer.top = scope.graph;
	importer.folder = copy ? dirname(copy) : NULL;
	status = import_model(&scope);

	/* Whatever else went wrong may only follow from this. */
	if (importer.arena.failed || (scope.graph && scope.graph->arena.failed))
		status = fail_no_memory(error);
	map_release(&scope.tensors);
	onnx_release_importer(&importer);
	if (status)
		graph_destroy(scope.graph);
	*graph = status ? NULL : scope.graph;
	return status;
}
