// SPDX-License-Identifier: MIT
/* Telling whether stored streams fit a graph and a device. */
#include "compiler/file/file.h"

#include <string.h>

static uint64_t hash_int(uint64_t hash, int64_t value)
{
	return hash_bytes(hash, &value, sizeof(value));
}

static uint64_t hash_tensors(uint64_t hash, struct tensor *const *tensors, int count)
{
	hash = hash_int(hash, count);
	for (int i = 0; i < count; i++) {
		const struct tensor *tensor = tensors[i];

		hash = hash_int(hash, tensor ? tensor->id : -1);
		if (!tensor)
			continue;
		hash = hash_int(hash, tensor->shape.rank);
		for (int axis = 0; axis < tensor->shape.rank; axis++)
			hash = hash_int(hash, tensor->shape.dims[axis]);
	}
	return hash;
}

/*
 * The input shapes alone would not do: streams name tensors by id and nodes by position, and
 * another version of the library may specialise the same graph differently.
 */
static uint64_t hash_graph(const struct graph *graph)
{
	uint64_t hash = 0;

	vector_for_each(port, &graph->inputs)
		hash = hash_tensors(hash, &port->tensor, 1);
	for_each_node(node, graph) {
		const char *op = op_info(node->op)->name;

		hash = hash_int(hash_bytes(hash, op, strlen(op)), node->on_device);
		hash = hash_tensors(hash, node->inputs, node->input_count);
		hash = hash_tensors(hash, node->outputs, node->output_count);
	}
	return hash;
}

struct stream_key stream_key_for(const struct graph *graph, const struct odpu_config *config)
{
	size_t start = offsetof(struct odpu_config, data_bytes);
	size_t end = offsetof(struct odpu_config, megahertz);

	return (struct stream_key){
		.isa_version = ODPU_ISA_VERSION,
		.config_hash = hash_bytes(0, (const char *)config + start, end - start),
		.graph_hash = hash_graph(graph),
	};
}

const struct program *model_file_find_program(const struct model_file *file,
					      const struct graph *graph,
					      const struct odpu_config *config)
{
	struct stream_key key = stream_key_for(graph, config);

	vector_for_each(stored, &file->programs)
		if (stored->key.isa_version == key.isa_version &&
		    stored->key.config_hash == key.config_hash &&
		    stored->key.graph_hash == key.graph_hash)
			return &stored->program;
	return NULL;
}
