// SPDX-License-Identifier: MIT
#include "compiler/base/util.h"
#include "compiler/file/format.h"

struct graph_writer {
	struct writer *writer;
	struct constant_pool *pool;
	const struct graph *root;
};

/* Constants that share their data, as views and subgraphs do, share it in the file too. */
static bool pool_add(struct constant_pool *pool, const struct tensor *tensor, uint64_t *offset)
{
	struct piece piece = { tensor->data, (size_t)tensor_bytes(tensor) };
	const char *key = arena_printf(&pool->arena, "%p+%zu", piece.data, piece.bytes);
	uint64_t *known = key ? map_get(&pool->offsets, key) : NULL;

	*offset = known ? *known : 0;
	if (known || !piece.bytes)
		return true;
	*offset = round_up((int64_t)pool->bytes, BLOB_ALIGN);
	pool->bytes = *offset + piece.bytes;
	known = arena_copy(&pool->arena, offset, 1, sizeof(*offset));
	return key && known && map_put(&pool->offsets, key, known) &&
	       vector_push(&pool->pieces, piece);
}

static void put_tensor(const struct graph_writer *context, const struct tensor *tensor)
{
	struct writer *writer = context->writer;
	enum stored_kind kind = STORED_ACTIVATION;
	uint64_t offset = 0;

	if (!tensor || !(tensor_is_needed(tensor) || tensor->producer || tensor->is_input)) {
		put_u8(writer, STORED_NOTHING);
		return;
	}
	if (tensor->data) {
		offset = (uintptr_t)tensor->data - (uintptr_t)context->root->device_weights;
		kind = offset < context->root->device_weight_bytes ? STORED_DEVICE_CONSTANT
								   : STORED_CONSTANT;
	}
	if (kind == STORED_CONSTANT && !pool_add(context->pool, tensor, &offset))
		writer->failed = true;
	put_u8(writer, kind);
	put_string(writer, tensor->name);
	put_u8(writer, tensor->dtype);
	put_shape(writer, &tensor->shape);
	put_u32(writer, tensor->quant.count);
	put_bytes(writer, tensor->quant.scales, tensor->quant.count * sizeof(float));
	put_u32(writer, tensor->quant.zero_point);
	if (tensor->data)
		put_u64(writer, offset);
}

static void put_tensor_ids(struct writer *writer, struct tensor *const *tensors, int count)
{
	put_u32(writer, count);
	for (int i = 0; i < count; i++)
		put_u32(writer, tensors[i] ? (uint32_t)tensors[i]->id : NO_TENSOR);
}

static void put_ports(struct writer *writer, const struct port *ports, size_t count)
{
	put_u32(writer, (uint32_t)count);
	for (size_t i = 0; i < count; i++) {
		put_string(writer, ports[i].name);
		put_u32(writer, ports[i].tensor->id);
		put_u32(writer, MAX_RANK);
		for (int axis = 0; axis < MAX_RANK; axis++)
			put_string(writer, ports[i].dim_names[axis]);
	}
}

static void put_body(const struct graph_writer *context, const struct graph *graph);

static void put_attr(const struct graph_writer *context, const struct attr *attr)
{
	struct writer *writer = context->writer;

	put_string(writer, attr->name);
	put_u8(writer, attr->kind);
	switch (attr->kind) {
	case ATTR_INTS:
		put_u32(writer, attr->count);
		put_bytes(writer, attr->ints, attr->count * sizeof(*attr->ints));
		break;
	case ATTR_FLOATS:
		put_u32(writer, attr->count);
		put_bytes(writer, attr->floats, attr->count * sizeof(*attr->floats));
		break;
	case ATTR_STRING:
		put_string(writer, attr->string);
		break;
	case ATTR_GRAPH:
		put_body(context, attr->graph);
		break;
	}
}

static void put_node(const struct graph_writer *context, const struct node *node)
{
	struct writer *writer = context->writer;
	uint32_t attr_count = 0;

	put_string(writer, op_info(node->op)->name);
	put_string(writer, node->name);
	put_u8(writer, node->on_device);
	put_string(writer, node->cpu_reason);
	put_u32(writer, node->id);
	put_tensor_ids(writer, node->inputs, node->input_count);
	put_tensor_ids(writer, node->outputs, node->output_count);
	for (const struct attr *attr = node->attrs; attr; attr = attr->next)
		attr_count++;
	put_u32(writer, attr_count);
	for (const struct attr *attr = node->attrs; attr; attr = attr->next)
		put_attr(context, attr);
}

/* Ids are kept, because stored streams refer to them. */
static void put_body(const struct graph_writer *context, const struct graph *graph)
{
	struct writer *writer = context->writer;
	uint32_t node_count = 0;

	put_u32(writer, (uint32_t)graph->tensors.count);
	vector_for_each(tensor, &graph->tensors)
		put_tensor(context, *tensor);
	put_ports(writer, graph->inputs.items, graph->inputs.count);
	for_each_node(node, graph)
		node_count++;
	put_u32(writer, graph->node_ids);
	put_u32(writer, node_count);
	for_each_node(node, graph)
		put_node(context, node);
	put_ports(writer, graph->outputs.items, graph->outputs.count);
}

void put_graph(struct writer *writer, const struct graph *graph, struct constant_pool *pool)
{
	put_body(&(struct graph_writer){ writer, pool, graph }, graph);
}
