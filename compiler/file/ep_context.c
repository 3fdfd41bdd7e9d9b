// SPDX-License-Identifier: MIT
#include "compiler/file/ep_context.h"

#include <cjson/cJSON.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/file/onnx/proto.h"

#define CONTEXT_DOMAIN "com.microsoft"
#define IR_VERSION 8
#define OPSET 17

static void add_ports(const struct port *ports, size_t count, Onnx__ValueInfoProto ***infos,
		      char ***names, struct arena *arena)
{
	*infos = arena_alloc(arena, count, sizeof(void *));
	*names = arena_alloc(arena, count, sizeof(char *));
	for (size_t i = 0; !arena->failed && i < count; i++) {
		(*infos)[i] = onnx_describe_port(&ports[i], arena);
		(*names)[i] = (char *)ports[i].name;
	}
}

static char *text_of(const cJSON *json, const char *key)
{
	return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(json, key));
}

static void add_properties(Onnx__ModelProto *model, const cJSON *json, struct arena *arena)
{
	const cJSON *custom = cJSON_GetObjectItemCaseSensitive(json, "custom"), *item;
	size_t count = cJSON_GetArraySize(custom);
	Onnx__StringStringEntryProto *entry = arena_alloc(arena, count, sizeof(*entry));
	const char *version = text_of(json, "version");

	model->producer_name = text_of(json, "producer_name");
	model->domain = text_of(json, "domain");
	model->doc_string = text_of(json, "description");
	model->model_version = version ? strtoll(version, NULL, 10) : 0;
	model->has_model_version = model->model_version != 0;
	model->graph->name = text_of(json, "graph_name");
	model->graph->doc_string = text_of(json, "graph_description");
	model->metadata_props = arena_alloc(arena, count, sizeof(void *));
	if (arena->failed)
		return;
	cJSON_ArrayForEach(item, custom) {
		onnx__string_string_entry_proto__init(entry);
		entry->key = item->string;
		entry->value = cJSON_GetStringValue(item);
		model->metadata_props[model->n_metadata_props++] = entry++;
	}
}

static Onnx__AttributeProto bytes_attribute(char *name, const void *data, size_t size)
{
	Onnx__AttributeProto attribute = ONNX__ATTRIBUTE_PROTO__INIT;

	attribute.name = name;
	attribute.has_type = attribute.has_s = true;
	attribute.type = ONNX__ATTRIBUTE_PROTO__ATTRIBUTE_TYPE__STRING;
	attribute.s = (ProtobufCBinaryData){ size, (uint8_t *)data };
	return attribute;
}

static Onnx__OperatorSetIdProto opset(char *domain, int64_t version)
{
	Onnx__OperatorSetIdProto set = ONNX__OPERATOR_SET_ID_PROTO__INIT;

	set.domain = domain;
	set.has_version = true;
	set.version = version;
	return set;
}

int ep_context_wrap(const struct model_file *file, const struct blob *compiled,
		    const char *provider, struct blob **onnx, struct error *error)
{
	/* By default the node is a main context, and embeds its data. */
	Onnx__AttributeProto source = bytes_attribute("source", provider, strlen(provider));
	Onnx__AttributeProto context =
		bytes_attribute("ep_cache_context", compiled->data, compiled->size);
	Onnx__AttributeProto *attributes[] = { &source, &context };
	Onnx__OperatorSetIdProto standard = opset("", OPSET), extended = opset(CONTEXT_DOMAIN, 1);
	Onnx__OperatorSetIdProto *opsets[] = { &standard, &extended };
	Onnx__NodeProto node = ONNX__NODE_PROTO__INIT, *nodes[] = { &node };
	Onnx__GraphProto graph = ONNX__GRAPH_PROTO__INIT;
	Onnx__ModelProto model = ONNX__MODEL_PROTO__INIT;
	struct arena arena = { 0 };
	cJSON *properties;
	int status;

	errno = 0;
	properties = cJSON_Parse(file->properties);
	if (!properties && errno == ENOMEM)
		return fail_no_memory(error);
	node.name = node.op_type = "EPContext";
	node.domain = CONTEXT_DOMAIN;
	node.attribute = attributes;
	node.n_attribute = ARRAY_SIZE(attributes);
	graph.node = nodes;
	graph.n_node = 1;
	graph.n_input = node.n_input = file->graph->inputs.count;
	graph.n_output = node.n_output = file->graph->outputs.count;
	add_ports(file->graph->inputs.items, graph.n_input, &graph.input, &node.input, &arena);
	add_ports(file->graph->outputs.items, graph.n_output, &graph.output, &node.output, &arena);
	model.has_ir_version = true;
	model.ir_version = IR_VERSION;
	model.opset_import = opsets;
	model.n_opset_import = ARRAY_SIZE(opsets);
	model.graph = &graph;
	add_properties(&model, properties, &arena);
	if (!graph.name || !*graph.name)
		graph.name = "compiled";
	status = arena.failed ? fail_no_memory(error) : onnx_pack(&model, onnx, error);
	cJSON_Delete(properties);
	arena_release(&arena);
	return status;
}
