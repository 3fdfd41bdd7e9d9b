// SPDX-License-Identifier: MIT
#include "compiler/graph/mapped.h"

typedef int (*visitor_fn)(struct tensor *tensor, struct error *error);

static int visit_mapped(struct graph *graph, visitor_fn visit, struct error *error)
{
	vector_for_each(subgraph, &graph->subgraphs)
		TRY(visit_mapped(*subgraph, visit, error));
	vector_for_each(tensor, &graph->tensors)
		if (*tensor && (*tensor)->blob && (*tensor)->blob->file)
			TRY(visit(*tensor, error));
	return 0;
}

static bool is_only_weights(const struct tensor *tensor)
{
	for_each_use(use, tensor) {
		enum device_rule rule = op_info(use->node->op)->device;

		if (use->index != 1 || (rule != DEVICE_CONV && rule != DEVICE_MATMUL))
			return false;
	}
	return !tensor->is_output;
}

static int load(struct tensor *tensor, struct error *error)
{
	struct blob *copy;

	TRY(blob_take(tensor->blob, tensor->data, (size_t)tensor_bytes(tensor), &copy, NULL,
		      error));
	tensor_set_data(tensor, copy, copy->data);
	blob_unref(copy);
	return 0;
}

static int align(struct tensor *tensor, struct error *error)
{
	bool misaligned = (uintptr_t)tensor->data % sizeof(float);

	return misaligned && !is_only_weights(tensor) ? load(tensor, error) : 0;
}

static int detach(struct tensor *tensor, struct error *error)
{
	if (!is_only_weights(tensor))
		return load(tensor, error);
	if (!blob_keep(tensor->blob, tensor->data, (size_t)tensor_bytes(tensor)))
		return fail_no_memory(error);
	return 0;
}

static int trim(struct tensor *tensor, struct error *error)
{
	(void)error;
	blob_trim(tensor->blob);
	return 0;
}

int graph_align_constants(struct graph *graph, struct error *error)
{
	return visit_mapped(graph, align, error);
}

int graph_detach_constants(struct graph *graph, struct error *error)
{
	TRY(visit_mapped(graph, detach, error));
	return visit_mapped(graph, trim, error);
}

int graph_load_weights(struct graph *graph, struct error *error)
{
	return visit_mapped(graph, load, error);
}
