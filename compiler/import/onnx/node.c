// SPDX-License-Identifier: MIT
/* One node: its operator, attributes, inputs and outputs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/import/onnx/importer.h"

#define MAX_ATTRIBUTES 64

static const char *qualified_name(struct importer *importer, const Onnx__NodeProto *proto)
{
	if (!*onnx_text(proto->domain) || strcmp(proto->domain, "ai.onnx") == 0)
		return onnx_text(proto->op_type);
	return onnx_text(
		arena_printf(&importer->arena, "%s.%s", proto->domain, onnx_text(proto->op_type)));
}

static const struct rewrite *find_rewrite(const char *name, int64_t opset)
{
	const struct rewrite *tables[] = { onnx_upgrades, onnx_composites, onnx_fusions,
					   onnx_quantised_forms, onnx_training_forms };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct rewrite *rewrite = tables[i]; rewrite->name; rewrite++)
			if ((!rewrite->before || opset < rewrite->before) &&
			    strcmp(rewrite->name, name) == 0)
				return rewrite;
	return NULL;
}

static enum op find_op(const char *name, const struct rewrite *rewrite)
{
	enum op op = op_by_name(rewrite && rewrite->op ? rewrite->op : name);

	/* The compiler's own operators trust their inputs. */
	if (op == OP_COUNT || op_info(op)->traits & TRAIT_INTERNAL)
		return OP_COUNT;
	return op;
}

static bool list_missing(struct importer *importer, Onnx__NodeProto *const *nodes, size_t count,
			 int depth, struct missing_ops *missing)
{
	bool ok = true;

	for (size_t i = 0; ok && i < count && depth <= MAX_IMPORT_NESTING; i++) {
		const char *name = qualified_name(importer, nodes[i]);
		struct function *function = onnx_find_function(importer, nodes[i]);

		if (function && !function->checked) {
			function->checked = true;
			ok = list_missing(importer, function->proto->node, function->proto->n_node,
					  depth + 1, missing);
		} else if (!function && strcmp(name, "Constant") != 0 &&
			   !onnx_find_sequence_operator(name) && !onnx_is_gradient(nodes[i]) &&
			   find_op(name, find_rewrite(name, NEWEST_OPSET)) == OP_COUNT) {
			ok = missing_ops_add(missing, name);
		}
		for (size_t k = 0; ok && k < nodes[i]->n_attribute; k++) {
			const Onnx__GraphProto *graph = nodes[i]->attribute[k]->g;

			ok = !graph ||
			     list_missing(importer, graph->node, graph->n_node, depth + 1, missing);
		}
	}
	return ok;
}

int onnx_check_operators(struct importer *importer)
{
	const Onnx__GraphProto *graph = importer->model->graph;
	struct missing_ops missing = { 0 };
	bool ok = list_missing(importer, graph->node, graph->n_node, 0, &missing);
	bool blocked = map_get(&missing.seen, "com.microsoft.nchwc.Conv");
	int status = missing_ops_report(&missing, importer->error);

	if (blocked)
		error_format(
			importer->error,
			"ONNX Runtime has laid this model out for one CPU (NCHWc), and the file "
			"does not say which; use the original, or save it with "
			"ORT_ENABLE_EXTENDED");
	return ok ? status : fail_no_memory(importer->error);
}

static const char *join_strings(struct importer *importer, const ProtobufCBinaryData *strings,
				size_t count)
{
	size_t size = 1;
	char *text, *end;

	for (size_t i = 0; i < count; i++)
		size += strings[i].len + 1;
	text = arena_alloc(&importer->arena, size, 1);
	end = text;
	for (size_t i = 0; text && i < count; i++) {
		if (i)
			*end++ = ',';
		if (strings[i].len)
			end = mempcpy(end, strings[i].data, strings[i].len);
	}
	return text;
}

static bool names_a_type(const char *name)
{
	return strcmp(name, "to") == 0 || strcmp(name, "dtype") == 0 ||
	       strcmp(name, "output_dtype") == 0;
}

static int add_attribute(struct scope *scope, struct node *node, const char *name,
			 const Onnx__AttributeProto *proto)
{
	struct graph *graph = scope->graph;
	struct tensor *tensor;
	enum dtype dtype;

	if (proto->t) {
		TRY(onnx_constant(scope, proto->t, name, &tensor));
		if (node_resize_inputs(graph, node, node->input_count + 1))
			node_set_input(node, node->input_count - 1, tensor);
	} else if (node->op == OP_QUANTIZE_LINEAR && onnx_narrow_type(proto->i)) {
		attr_set_int(graph, node, name, proto->i);
	} else if (proto->i && names_a_type(name)) {
		TRY(onnx_dtype(scope->importer, proto->i, &dtype));
		attr_set_int(graph, node, name, dtype_widened(dtype));
	} else if (proto->n_ints || proto->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INTS) {
		attr_set_ints(graph, node, name, proto->ints, (int)proto->n_ints);
	} else if (proto->n_floats) {
		attr_set_floats(graph, node, name, proto->floats, (int)proto->n_floats);
	} else if (proto->n_strings) {
		attr_set_string(graph, node, name,
				join_strings(scope->importer, proto->strings, proto->n_strings));
	} else if (proto->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__INT ||
		   (!proto->type && proto->has_i)) {
		attr_set_int(graph, node, name, proto->i);
	} else if (proto->type == ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__FLOAT || proto->has_f) {
		attr_set_float(graph, node, name, proto->f);
	} else if (proto->s.len) {
		attr_set_string(graph, node, name, join_strings(scope->importer, &proto->s, 1));
	}
	return 0;
}

static int constant_value(struct scope *scope, const char *kind, const Onnx__AttributeProto *value,
			  const char *name, struct tensor **tensor)
{
	struct graph *graph = scope->graph;

	if (value->t)
		return onnx_constant(scope, value->t, name, tensor);
	if (value->sparse_tensor)
		return onnx_sparse_constant(scope, value->sparse_tensor, name, tensor);
	if (strcmp(kind, "value_float") == 0)
		*tensor = graph_add_scalar(graph, name, value->f);
	else if (strcmp(kind, "value_floats") == 0)
		*tensor = graph_add_constant(graph, name, DTYPE_FLOAT32,
					     &(struct shape){ 1, { (int64_t)value->n_floats } },
					     value->floats);
	else if (strcmp(kind, "value_int") == 0)
		*tensor = graph_add_constant(graph, name, DTYPE_INT64, &(struct shape){ 0 },
					     &value->i);
	else if (strcmp(kind, "value_ints") == 0)
		*tensor = graph_add_ints(graph, name, value->ints, (int)value->n_ints);
	else
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "constant '%s': %s is not supported", name, kind);
	return 0;
}

static int import_constant_node(struct scope *scope, const Onnx__NodeProto *proto)
{
	for (size_t i = 0; proto->n_output == 1 && i < proto->n_attribute; i++) {
		const Onnx__AttributeProto *value =
			onnx_resolve_attribute(scope, proto->attribute[i]);
		struct tensor *tensor;

		if (!value)
			continue;
		TRY(constant_value(scope, onnx_text(proto->attribute[i]->name), value,
				   onnx_scoped_name(scope, proto->output[0]), &tensor));
		return onnx_define(scope, proto->output[0], tensor);
	}
	return fail(scope->importer->error, STATUS_INVALID_MODEL,
		    "node '%s' (Constant) needs one value and one output", onnx_text(proto->name));
}

static int check_opset(const struct scope *scope, const Onnx__NodeProto *proto)
{
	/* Plain functions of one tensor have always meant the same. */
	bool timeless = proto->n_input == 1 && !proto->n_attribute;

	if (scope->opset < 9 && strcmp(onnx_text(proto->op_type), "Scan") == 0)
		return fail(scope->importer->error, STATUS_UNSUPPORTED,
			    "the batched Scan of opset 8 is not supported; use a later opset");
	if (scope->opset <= NEWEST_OPSET && (scope->opset >= OLDEST_OPSET || timeless))
		return 0;
	return fail(scope->importer->error, STATUS_UNSUPPORTED,
		    "opset %" PRId64
		    " is not supported; export the model with one from %d to %d, or "
		    "convert it with onnx.version_converter",
		    scope->opset, OLDEST_OPSET, NEWEST_OPSET);
}

static int fill_node(struct scope *scope, const Onnx__NodeProto *proto,
		     const struct names *captured, struct node *node)
{
	if (proto->n_attribute > MAX_ATTRIBUTES)
		return fail(scope->importer->error, STATUS_INVALID_MODEL, "too many attributes");
	for (int i = 0; i < node->input_count; i++) {
		struct tensor *tensor;

		TRY(onnx_lookup(scope, proto->input[i], &tensor));
		node_set_input(node, i, tensor);
	}
	for (size_t i = 0; i < proto->n_attribute; i++) {
		const Onnx__AttributeProto *value =
			onnx_resolve_attribute(scope, proto->attribute[i]);

		if (value)
			TRY(add_attribute(scope, node, onnx_text(proto->attribute[i]->name),
					  value));
	}
	TRY(onnx_import_subgraphs(scope, proto, captured, node));
	for (int i = 0; i < node->output_count; i++) {
		const char *name = onnx_scoped_name(scope, proto->output[i]);

		node_set_output(
			node, i,
			graph_add_tensor(scope->graph, *proto->output[i] ? name : "unused"));
		TRY(onnx_define(scope, proto->output[i], node->outputs[i]));
	}
	return 0;
}

void onnx_drop_foreign_attributes(struct node *node)
{
	for (const struct attr *attr = node->attrs; attr; attr = attr->next)
		if (!op_attr(node->op, attr->name))
			attr_remove(node, attr->name);
}

static int apply_rewrite(struct scope *scope, const struct rewrite *rewrite, struct node *node)
{
	if (!rewrite) {
		if (node_has(node, TRAIT_CHANNELS_LAST))
			build_channels_last(scope->graph, node);
		return 0;
	}
	if (node->input_count < rewrite->min_inputs || !node_input(node, 0))
		return fail(scope->importer->error, STATUS_INVALID_MODEL, "an input is missing");
	return rewrite->apply ? rewrite->apply(scope, node) : 0;
}

static size_t without_trailing_absent(char *const *names, size_t count)
{
	while (count && !*names[count - 1])
		count--;
	return count;
}

static int import_operator(struct scope *scope, const Onnx__NodeProto *proto, const char *type,
			   const struct names *captured)
{
	const struct rewrite *rewrite = find_rewrite(type, scope->opset);
	struct error *error = scope->importer->error;
	struct node *previous = scope->graph->last, *node;
	size_t inputs = proto->n_input, outputs = proto->n_output;
	enum op op = find_op(type, rewrite);
	const char *name;
	int status;

	if (op == OP_COUNT)
		return fail(error, STATUS_UNSUPPORTED, "unsupported operator: %s", type);
	if (!without_trailing_absent(proto->output, outputs))
		return 0;
	/* Where the number of inputs or outputs carries meaning, the absent ones count. */
	if (op_info(op)->max_inputs != INT32_MAX && op != OP_SPLIT) {
		inputs = without_trailing_absent(proto->input, inputs);
		outputs = without_trailing_absent(proto->output, outputs);
	}
	name = onnx_scoped_name(scope, *onnx_text(proto->name) ? proto->name : proto->output[0]);
	node = graph_add_node(scope->graph, NULL, op, name, (int)inputs, (int)outputs);
	if (!node)
		return fail_no_memory(error);
	status = fill_node(scope, proto, captured, node);
	if (!status)
		status = graph_check_memory(scope->graph, error);
	if (!status)
		status = apply_rewrite(scope, rewrite, node);
	if (status) {
		error_prefix(error, "node '%s' (%s)", name, type);
		return status;
	}
	return import_infer_since(scope->graph, previous, error);
}

int onnx_import_node(struct scope *scope, const Onnx__NodeProto *proto,
		     const struct names *captured)
{
	struct importer *importer = scope->importer;
	const struct function *function = onnx_find_function(importer, proto);
	const char *type = qualified_name(importer, proto);
	const struct sequence_operator *chooser = onnx_find_sequence_operator(type);

	/* Wide nodes count for more, or a few nested calls could multiply one without bound. */
	importer->node_budget -= 1 + (int64_t)(proto->n_input + proto->n_output) / 16;
	if (importer->node_budget < 0)
		return fail(importer->error, STATUS_UNSUPPORTED,
			    "the model passes the limit of %d nodes", MAX_IMPORT_NODES);
	if (function)
		return onnx_inline_call(scope, proto, function);
	if (strcmp(type, "Constant") == 0)
		return import_constant_node(scope, proto);
	if (onnx_is_gradient(proto))
		return onnx_import_gradient(scope, proto);
	TRY(check_opset(scope, proto));
	/* Identity takes either kind. */
	if (chooser &&
	    (op_by_name(type) == OP_COUNT ||
	     (proto->n_input && onnx_is_sequence(map_get(&scope->tensors, proto->input[0])))))
		return onnx_import_sequence_node(scope, proto, chooser);
	return import_operator(scope, proto, type, captured);
}
