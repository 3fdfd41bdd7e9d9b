// SPDX-License-Identifier: MIT
#include "compiler/graph/build.h"

#include "compiler/base/util.h"

struct builder builder_before(struct graph *graph, struct node *node)
{
	return (struct builder){ graph, node, node->name };
}

struct builder builder_after(struct graph *graph, struct node *node)
{
	return (struct builder){ graph, node->next, node->name };
}

/* Bounded, so that names do not grow with each rewrite of a rewrite. */
static const char *part_name(const struct builder *b, const char *part)
{
	return arena_printf(&b->graph->arena, "%.200s/%s", b->name ? b->name : "", part);
}

struct node *build_node(const struct builder *b, enum op op, struct tensor *const *inputs,
			int count)
{
	struct tensor *output = graph_apply(b->graph, b->before, op,
					    part_name(b, op_info(op)->name), inputs, count);

	return output ? output->producer : NULL;
}

bool build_more_outputs(const struct builder *b, struct node *node, int count)
{
	struct tensor **outputs = arena_alloc(&b->graph->arena, count, sizeof(struct tensor *));

	if (!node || !outputs)
		return false;
	outputs[0] = node->outputs[0];
	node->outputs = outputs;
	node->output_count = count;
	for (int i = 1; i < count; i++)
		node_set_output(node, i, graph_add_tensor(b->graph, node->name));
	return !b->graph->arena.failed;
}

struct tensor *build_finish(const struct builder *b, struct node *node)
{
	struct error ignored;

	if (!node || b->graph->arena.failed)
		return NULL;
	node_infer(node, &ignored);
	return node->output_count ? node->outputs[0] : NULL;
}

struct tensor *build_with_int(const struct builder *b, struct node *node, const char *attr,
			      int64_t value)
{
	attr_set_int(b->graph, node, attr, value);
	return build_finish(b, node);
}

struct tensor *build_ints(const struct builder *b, const int64_t *values, int count)
{
	return graph_add_ints(b->graph, part_name(b, "ints"), values, count);
}

struct tensor *build_scalar(const struct builder *b, enum dtype dtype, double value)
{
	struct tensor *scalar = graph_add_constant(b->graph, part_name(b, "scalar"), dtype,
						   &(struct shape){ 0 }, NULL);

	if (scalar)
		element_set(dtype, tensor_writable_data(scalar), 0, value);
	return scalar;
}

struct tensor *build_filled(const struct builder *b, int64_t count, float value)
{
	struct tensor *vector = graph_add_constant(b->graph, part_name(b, "vector"), DTYPE_FLOAT32,
						   &(struct shape){ 1, { count } }, NULL);
	float *data = tensor_writable_data(vector);

	for (int64_t i = 0; data && i < count; i++)
		data[i] = value;
	return vector;
}

struct tensor *build_view(const struct builder *b, const struct tensor *constant,
			  const struct shape *shape)
{
	struct tensor *view = constant ? graph_add_tensor(b->graph, constant->name) : NULL;

	if (!view)
		return NULL;
	view->dtype = constant->dtype;
	view->shape = *shape;
	tensor_set_data(view, constant->blob, constant->data);
	return view;
}

struct tensor *build_sum(const struct builder *b, struct tensor *x, struct tensor *y)
{
	return x && y ? build(b, OP_ADD, x, y) : x ? x : y;
}

struct tensor *build_cast(const struct builder *b, struct tensor *x, enum dtype dtype)
{
	return x && x->dtype == dtype ? x : build_with(b, OP_CAST, "to", dtype, x);
}

struct tensor *build_transpose(const struct builder *b, struct tensor *x, const int *perm, int rank)
{
	int64_t values[MAX_RANK];
	bool moves = false;
	struct node *node;

	for (int axis = 0; axis < rank; axis++) {
		values[axis] = perm[axis];
		moves |= perm[axis] != axis;
	}
	if (!moves)
		return x;
	node = build_node(b, OP_TRANSPOSE, TENSORS(x));
	attr_set_ints(b->graph, node, "perm", values, rank);
	return build_finish(b, node);
}

struct tensor *build_swap_with_last(const struct builder *b, struct tensor *x, int axis, int rank)
{
	int perm[MAX_RANK];

	for (int i = 0; i < rank; i++)
		perm[i] = i == axis ? rank - 1 : i == rank - 1 ? axis : i;
	return build_transpose(b, x, perm, rank);
}

struct tensor *build_reshape(const struct builder *b, struct tensor *x, const int64_t *dims,
			     int rank)
{
	return build(b, OP_RESHAPE, x, build_ints(b, dims, rank));
}

void build_batch_statistics(const struct builder *b, struct tensor *x, int rank, int channel,
			    struct tensor **mean, struct tensor **variance)
{
	struct tensor *axes, *centred;
	int64_t others[MAX_RANK];
	int count = 0;

	for (int axis = 0; axis < rank; axis++)
		if (axis != channel)
			others[count++] = axis;
	axes = build_ints(b, others, count);
	*mean = build(b, OP_REDUCE_MEAN, x, axes);
	centred = build(b, OP_SUB, x, *mean);
	*mean = build_reshape(b, *mean, INTS(-1));
	*variance = build_with(b, OP_REDUCE_MEAN, "keepdims", 0, build(b, OP_MUL, centred, centred),
			       axes);
}

struct tensor *build_slice(const struct builder *b, struct tensor *x, int axis, int64_t start,
			   int64_t end)
{
	struct tensor *starts = build_ints(b, INTS(start));
	struct tensor *ends = build_ints(b, INTS(end));

	return build(b, OP_SLICE, x, starts, ends, build_ints(b, INTS(axis)));
}

void perm_channels_last(int *perm, int rank)
{
	for (int axis = 0; axis < rank; axis++)
		perm[axis] = axis == 0 ? 0 : axis == rank - 1 ? 1 : axis + 1;
}

void perm_channels_first(int *perm, int rank)
{
	for (int axis = 0; axis < rank; axis++)
		perm[axis] = axis == 0 ? 0 : axis == 1 ? rank - 1 : axis - 1;
}

struct tensor *node_detach_output(struct graph *graph, struct node *node, int index,
				  const char *suffix)
{
	struct tensor *old = node->outputs[index];
	const char *name = arena_printf(&graph->arena, "%.200s%s", old->name, suffix);

	node_set_output(node, index, graph_add_tensor(graph, name));
	return old;
}

void build_into(const struct builder *b, struct tensor *value, struct tensor *target)
{
	struct node *node;

	if (!value || !target)
		return;
	/* Only a tensor that was made after the target can be one that nobody else knows. */
	if (!value->producer || value->id < target->id || tensor_is_needed(value) ||
	    value->producer->outputs[0] != value)
		value = build(b, OP_IDENTITY, value);
	if (!value)
		return;
	node = value->producer;
	node_set_output(node, 0, target);
	graph_drop_if_unused(b->graph, value);
	build_finish(b, node);
}

void build_replace(struct graph *graph, struct node *node, struct tensor *value)
{
	struct builder b = builder_before(graph, node);
	struct tensor *output = node->outputs[0];

	build_into(&b, value, output);
	if (output && output->producer)
		output->producer->name = node->name;
	graph_remove_node(graph, node);
}

static int spatial_operator_rank(const struct node *node)
{
	const struct tensor *weights = node_input(node, 1);
	const int64_t *kernel;
	int taps = attr_ints(node, "kernel_shape", &kernel);

	if (node->inputs[0]->shape.rank != UNKNOWN)
		return node->inputs[0]->shape.rank;
	if (taps && taps <= MAX_RANK - 2)
		return taps + 2;
	if (op_info(node->op)->fixed_rank)
		return op_info(node->op)->fixed_rank;
	return weights && weights->shape.rank > 2 ? weights->shape.rank : UNKNOWN;
}

/* Norms and global pools treat all spatial axes alike, so an unknown number can become one. */
static void merge_spatial_axes(struct graph *graph, struct node *node)
{
	struct builder before = builder_before(graph, node), after = builder_after(graph, node);
	struct tensor *shape = build(&before, OP_SHAPE, node->inputs[0]);
	struct tensor *output = node_detach_output(graph, node, 0, ":merged");

	node_set_input(node, 0, build_reshape(&before, node->inputs[0], INTS(0, 0, -1)));
	if (node_has(node, TRAIT_GLOBAL)) {
		struct tensor *outer = build_slice(&before, shape, 0, 0, 2);
		struct tensor *inner = build_slice(&before, shape, 0, 2, MAX_RANK);

		shape = build_with(&before, OP_CONCAT, "axis", 0, outer,
				   build(&before, OP_DIV, inner, inner));
	}
	build_into(&after, build(&after, OP_RESHAPE, node->outputs[0], shape), output);
}

void build_channels_last(struct graph *graph, struct node *node)
{
	int perm[MAX_RANK], rank;
	struct builder b;

	if (!node_input(node, 0) || !node->output_count || !node->outputs[0])
		return;
	rank = spatial_operator_rank(node);
	if (rank == UNKNOWN) {
		merge_spatial_axes(graph, node);
		rank = 3;
	}
	if (rank < 3 || graph->arena.failed)
		return;
	b = builder_before(graph, node);
	perm_channels_last(perm, rank);
	node_set_input(node, 0, build_transpose(&b, node->inputs[0], perm, rank));
	b = builder_after(graph, node);
	perm_channels_first(perm, rank);
	for (int i = 0; i < node->output_count; i++) {
		struct tensor *output;

		if (!node->outputs[i])
			continue;
		output = node_detach_output(graph, node, i, ":nhwc");
		build_finish(&b, node);
		build_into(&b, build_transpose(&b, node->outputs[i], perm, rank), output);
	}
}
