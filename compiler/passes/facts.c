// SPDX-License-Identifier: MIT
/* How symbolic dimensions and values pass through each operator. What is not said stays opaque. */
#include <stdlib.h>
#include <string.h>

#include "compiler/graph/infer.h"
#include "compiler/passes/pass.h"

static const struct facts nothing = { .rank = UNKNOWN, .may_be_empty = true };

static struct facts blank_facts(const struct tensor *tensor)
{
	struct facts facts = { .rank = tensor->shape.rank };
	int64_t count = shape_elements(&tensor->shape);

	for (int axis = 0; axis < MAX_RANK; axis++)
		facts.dims[axis].opaque = facts.values[axis].opaque = true;
	if ((tensor->dtype == DTYPE_INT64 || tensor->dtype == DTYPE_INT32) && count > 0 &&
	    count <= MAX_RANK)
		facts.value_count = (int)count;
	for (int i = 0; tensor->data && i < facts.value_count; i++)
		facts.values[i] = dim_number(element_as_int(tensor->dtype, tensor->data, i));
	return facts;
}

static const struct facts *store(struct fact_table *table, const struct tensor *tensor,
				 struct facts *facts)
{
	struct facts **slot;

	for (int axis = 0; axis < facts->rank; axis++) {
		struct dim *dim = &facts->dims[axis];

		if (tensor->shape.dims[axis] >= 0)
			*dim = dim_number(tensor->shape.dims[axis]);
		else if (dim->opaque || dim->factor < 0)
			*dim = (struct dim){ 1, { ++table->symbols }, false };
	}
	while (table->by_id.count <= (size_t)tensor->id) {
		if (!vector_push(&table->by_id, NULL)) {
			table->arena.failed = true;
			return &nothing;
		}
	}
	slot = &table->by_id.items[tensor->id];
	if (!*slot)
		*slot = arena_alloc(&table->arena, 1, sizeof(**slot));
	if (!*slot)
		return &nothing;
	**slot = *facts;
	return *slot;
}

bool facts_known(const struct fact_table *table, const struct tensor *tensor)
{
	return (size_t)tensor->id < table->by_id.count && table->by_id.items[tensor->id];
}

void facts_copy(struct fact_table *table, const struct tensor *tensor, const struct tensor *like)
{
	struct facts facts = *facts_of(table, like);

	if (tensor && tensor->shape.rank == facts.rank)
		store(table, tensor, &facts);
}

const struct facts *facts_of(struct fact_table *table, const struct tensor *tensor)
{
	struct facts facts;

	if (!tensor)
		return &nothing;
	/* A tensor may have become a constant since it was derived. */
	if (!tensor->data && facts_known(table, tensor))
		return table->by_id.items[tensor->id];
	facts = blank_facts(tensor);
	facts.may_be_empty = tensor->is_input && table->inputs_may_be_empty;
	return store(table, tensor, &facts);
}

void fact_table_release(struct fact_table *table)
{
	arena_release(&table->arena);
	free(table->by_id.items);
}

bool facts_same_shape(const struct facts *a, const struct facts *b)
{
	for (int axis = 0; axis < a->rank && a->rank == b->rank; axis++)
		if (!dim_equal(a->dims[axis], b->dims[axis]))
			return false;
	return a->rank == b->rank && a->rank >= 0;
}

/* Broadcasts the first `rank` of `dims` into the first `out_rank` of `out`. */
static void broadcast(struct dim *out, int out_rank, const struct dim *dims, int rank)
{
	for (int i = 1; i <= rank && i <= out_rank; i++) {
		struct dim *into = &out[out_rank - i], dim = dims[rank - i];

		if (dim_is(*into, 1) || (dim_is_number(dim) && dim.factor != 1))
			*into = dim;
		else if (!dim_is(dim, 1) && !dim_is_number(*into) && !dim_equal(*into, dim))
			into->opaque = true;
	}
}

static void fill_with_ones(struct facts *out)
{
	for (int axis = 0; axis < out->rank; axis++)
		out->dims[axis] = dim_number(1);
}

static void elementwise_dims(struct fact_table *table, const struct node *node, struct facts *out)
{
	fill_with_ones(out);
	for (int i = 0; i < node->input_count; i++) {
		const struct facts *input = facts_of(table, node->inputs[i]);

		broadcast(out->dims, out->rank, input->dims, input->rank);
	}
}

static void reshape_dims(const struct node *node, const struct facts *x, const struct facts *target,
			 struct facts *out)
{
	int free = -1;

	for (int axis = 0; axis < out->rank && target->value_count == out->rank; axis++) {
		struct dim value = target->values[axis];

		if (dim_is(value, 0) && !attr_int(node, "allowzero", 0)) {
			if (axis < x->rank)
				out->dims[axis] = x->dims[axis];
		} else if (!value.opaque && value.factor >= 0) {
			out->dims[axis] = value;
		}
	}
	for (int axis = 0; axis < out->rank; axis++)
		if (out->dims[axis].opaque)
			free = axis;
	if (free >= 0 && x->rank >= 0) {
		out->dims[free] = dim_number(1);
		out->dims[free] = dim_over(dim_product(x->dims, 0, x->rank),
					   dim_product(out->dims, 0, out->rank));
	}
}

/* For a Squeeze or Unsqueeze whose output has a known rank. */
static void unit_axis_dims(const struct node *node, const struct facts *x, struct facts *out)
{
	bool adds = node->op == OP_UNSQUEEZE, unit[MAX_RANK] = { false };
	int rank = adds ? out->rank : x->rank;
	struct int_list axes;
	struct error ignored;

	if (input_list(node, 1, &axes, &ignored) || !axes.known || !axes.count ||
	    check_axes(node, axes.values, axes.count, rank, &ignored))
		return;
	for (int i = 0; i < axes.count; i++)
		unit[axes.values[i]] = true;
	for (int wide = 0, narrow = 0; wide < rank; wide++) {
		if (!unit[wide]) {
			out->dims[adds ? wide : narrow] = x->dims[adds ? narrow : wide];
			narrow++;
		}
	}
}

static void window_dims(const struct node *node, const struct facts *x, struct facts *out)
{
	const char *automatic = attr_string(node, "auto_pad", "NOTSET");
	struct window window;
	struct error ignored;

	out->dims[0] = x->dims[0];
	if (node->op != OP_CONV && node->op != OP_CONV_TRANSPOSE)
		out->dims[x->rank - 1] = x->dims[x->rank - 1];
	if (window_resolve(node, &window, &ignored) || window.transposed)
		return;
	for (int i = 0; i < window.rank; i++) {
		const struct window_axis *axis = &window.axes[i];

		if (axis->stride == 1 && axis->taps > 0 &&
		    (strncmp(automatic, "SAME", 4) == 0 ||
		     axis->pad_begin + axis->pad_end == (axis->taps - 1) * axis->dilation))
			out->dims[1 + i] = x->dims[1 + i];
	}
}

static void reduction_dims(const struct node *node, const struct facts *x, struct facts *out)
{
	bool reduced[MAX_RANK];
	struct error ignored;

	if (!input_is_known(node, 1) || reduce_resolve(node, reduced, &ignored))
		return;
	for (int axis = 0, kept = 0; axis < x->rank; axis++)
		if (!reduced[axis])
			out->dims[out->rank == x->rank ? axis : kept++] = x->dims[axis];
}

static void matmul_dims(const struct facts *a, const struct facts *b, struct facts *out)
{
	if (a->rank < 2 || b->rank < 2)
		return;
	fill_with_ones(out);
	broadcast(out->dims, out->rank - 2, a->dims, a->rank - 2);
	broadcast(out->dims, out->rank - 2, b->dims, b->rank - 2);
	out->dims[out->rank - 2] = a->dims[a->rank - 2];
	out->dims[out->rank - 1] = b->dims[b->rank - 1];
}

static void keep_dims(const struct facts *x, struct facts *out)
{
	if (x->rank == out->rank)
		memcpy(out->dims, x->dims, sizeof(out->dims));
}

/* For Slice and Pad, which list the axes that they change in input 3. */
static void unlisted_dims(const struct node *node, const struct facts *x, struct facts *out)
{
	struct int_list axes;
	struct error ignored;

	if (input_list(node, 3, &axes, &ignored) || !axes.known || !axes.count ||
	    check_axes(node, axes.values, axes.count, x->rank, &ignored))
		return;
	keep_dims(x, out);
	for (int i = 0; i < axes.count; i++)
		out->dims[axes.values[i]].opaque = true;
}

static void resize_dims(const struct node *node, const struct facts *x, const struct facts *sizes,
			struct facts *out)
{
	const struct tensor *scales = node_input(node, 2);
	const int64_t *axes;
	int listed = attr_ints(node, "axes", &axes), count = listed ? listed : x->rank;
	bool exact =
		strcmp(attr_string(node, "keep_aspect_ratio_policy", "stretch"), "stretch") == 0;

	keep_dims(x, out);
	for (int i = 0; i < count && x->rank; i++) {
		struct dim *dim = &out->dims[listed ? (axes[i] % x->rank + x->rank) % x->rank : i];
		double scale = scales && scales->data && shape_elements(&scales->shape) == count
				       ? element_as_double(scales->dtype, scales->data, i)
				       : 0;

		if (sizes->value_count == count && exact)
			*dim = sizes->values[i];
		else if (scale >= 1 && scale <= INT16_MAX && scale == (int)scale &&
			 !node_input(node, 1))
			*dim = dim_times(*dim, dim_number((int)scale));
		else
			dim->opaque = true;
	}
}

static void gather_dims(const struct node *node, const struct facts *x, const struct facts *indices,
			struct facts *out)
{
	int axis = node_axis(node, 0), rank = 0;

	for (int i = 0; i < x->rank; i++) {
		if (i != axis)
			out->dims[rank++] = x->dims[i];
		for (int k = 0; i == axis && k < indices->rank; k++)
			out->dims[rank++] = indices->dims[k];
	}
}

static void generated_dims(const struct facts *shape, const struct facts *x, struct facts *out)
{
	if (!shape->value_count)
		return;
	fill_with_ones(out);
	broadcast(out->dims, out->rank, shape->values, shape->value_count);
	broadcast(out->dims, out->rank, x->dims, x->rank);
}

static void derive_dims(struct fact_table *table, const struct node *node, struct facts *out)
{
	const struct facts *x = facts_of(table, node_input(node, 0));
	const struct facts *second = facts_of(table, node_input(node, 1));
	int perm[MAX_RANK], axis;

	if (node->op == OP_RESHAPE)
		reshape_dims(node, x, second, out);
	if (x->rank < 0)
		return;
	switch (node->op) {
	case OP_SQUEEZE:
	case OP_UNSQUEEZE:
		unit_axis_dims(node, x, out);
		break;
	case OP_FLATTEN:
		axis = attr_int(node, "axis", 1) == x->rank ? x->rank : node_axis(node, 1);
		out->dims[0] = dim_product(x->dims, 0, axis);
		out->dims[1] = dim_product(x->dims, axis, x->rank);
		break;
	case OP_TRANSPOSE:
		for (axis = node_permutation(node, perm) - 1; axis >= 0; axis--)
			out->dims[axis] = x->dims[perm[axis]];
		break;
	case OP_CONV:
	case OP_CONV_TRANSPOSE:
	case OP_MAX_POOL:
	case OP_AVERAGE_POOL:
	case OP_GLOBAL_MAX_POOL:
	case OP_GLOBAL_AVERAGE_POOL:
		window_dims(node, x, out);
		break;
	case OP_MATMUL:
		matmul_dims(x, second, out);
		break;
	case OP_GEMM:
		out->dims[0] = x->dims[attr_int(node, "transA", 0) != 0];
		break;
	case OP_CONCAT:
	case OP_SPLIT:
		keep_dims(x, out);
		out->dims[node_axis(node, 0)].opaque = true;
		break;
	case OP_SLICE:
	case OP_PAD:
		unlisted_dims(node, x, out);
		break;
	case OP_RESIZE:
		resize_dims(node, x, facts_of(table, node_input(node, 3)), out);
		break;
	case OP_GATHER:
		gather_dims(node, x, second, out);
		break;
	case OP_EXPAND:
		generated_dims(second, x, out);
		break;
	case OP_CONSTANT_OF_SHAPE:
		generated_dims(x, &nothing, out);
		break;
	case OP_TILE:
		for (axis = 0; axis < second->value_count && axis < x->rank; axis++)
			out->dims[axis] = dim_times(x->dims[axis], second->values[axis]);
		break;
	case OP_RANGE:
		if (x->value_count && dim_is(x->values[0], 0) && scalar_is(node->inputs[2], 1))
			out->dims[0] = second->values[0];
		break;
	case OP_BATCH_NORMALIZATION:
	case OP_DEQUANTIZE_LINEAR:
	case OP_GROUP_NORMALIZATION:
	case OP_INSTANCE_NORMALIZATION:
	case OP_LAYER_NORMALIZATION:
	case OP_LOG_SOFTMAX:
	case OP_QUANTIZE_LINEAR:
	case OP_RMS_NORMALIZATION:
	case OP_SOFTMAX:
		keep_dims(x, out);
		break;
	default:
		if (node_is_elementwise(node))
			elementwise_dims(table, node, out);
		else if (node_is_reduction(node))
			reduction_dims(node, x, out);
	}
}

static void concat_values(struct fact_table *table, const struct node *node, struct facts *out)
{
	for (int i = 0, count = 0; i < node->input_count; i++) {
		const struct facts *input = facts_of(table, node->inputs[i]);

		for (int k = 0; k < input->value_count && count < out->value_count; k++)
			out->values[count++] = input->values[k];
	}
}

static void picked_values(const struct node *node, const struct facts *x,
			  const struct facts *indices, struct facts *out)
{
	struct error ignored;
	struct slice slice;

	if (node->op == OP_SLICE && slice_resolve(node, &slice, &ignored))
		return;
	for (int i = 0; i < out->value_count; i++) {
		int64_t index = node->op == OP_SLICE ? slice.start[0] + i * slice.step[0]
						     : indices->values[i].factor;

		if (index < 0)
			index += x->value_count;
		if (index >= 0 && index < x->value_count &&
		    (node->op == OP_SLICE ||
		     (i < indices->value_count && dim_is_number(indices->values[i]))))
			out->values[i] = x->values[index];
	}
}

static void derive_values(struct fact_table *table, const struct node *node, struct facts *out)
{
	const struct facts *x = facts_of(table, node_input(node, 0));
	const struct facts *y = facts_of(table, node_input(node, 1));
	int start, end;

	if (node->op == OP_SHAPE && x->rank >= 0) {
		shape_range_resolve(node, &start, &end);
		memcpy(out->values, x->dims + start, (end - start) * sizeof(*x->dims));
	} else if (node->op == OP_SIZE && x->rank >= 0) {
		out->values[0] = dim_product(x->dims, 0, x->rank);
	} else if (node->op == OP_CONCAT && out->rank == 1) {
		concat_values(table, node, out);
	} else if (!x->value_count) {
		return;
	} else if (node_is_reshape(node) || node->op == OP_IDENTITY || node->op == OP_CAST) {
		for (int i = 0; i < x->value_count; i++)
			if (x->values[i].factor >= INT32_MIN && x->values[i].factor <= INT32_MAX)
				out->values[i] = x->values[i];
	} else if ((node->op == OP_GATHER || node->op == OP_SLICE) && x->rank == 1) {
		picked_values(node, x, y, out);
	} else if (node->op == OP_ABS) {
		for (int i = 0; i < x->value_count; i++)
			out->values[i] = dim_times(x->values[i],
						   dim_number(x->values[i].factor < 0 ? -1 : 1));
	} else if (node->op == OP_REDUCE_PROD && out->value_count == 1) {
		out->values[0] = dim_product(x->values, 0, x->value_count);
	} else if ((node->op == OP_MUL || node->op == OP_DIV) && y->value_count && out->rank <= 1) {
		for (int i = 0; i < out->value_count; i++)
			out->values[i] = (node->op == OP_MUL ? dim_times : dim_over)(
				x->values[i % x->value_count], y->values[i % y->value_count]);
	}
}

/* Whether the node's data, not only its inputs' shapes, may decide how large its output is. */
static bool size_may_vary(const struct node *node)
{
	if (node->op == OP_SLICE || node->op == OP_SPLIT)
		return !input_is_known(node, 1) || !input_is_known(node, 2);
	if (node->op == OP_GEMM || node_is_elementwise(node) || node_is_reduction(node))
		return false;
	return op_info(node->op)->device == DEVICE_NONE && node->op != OP_QUANTIZE_LINEAR &&
	       node->op != OP_DEQUANTIZE_LINEAR && node->op != OP_CONSTANT_OF_SHAPE &&
	       node->op != OP_LSTM && node->op != OP_LP_NORMALIZATION;
}

void facts_derive(struct fact_table *table, const struct node *node)
{
	bool inherited = false;

	for (int i = 0; i < node->input_count; i++)
		inherited |= node->inputs[i] && facts_of(table, node->inputs[i])->may_be_empty;
	for (int i = 0; i < node->output_count; i++) {
		const struct tensor *output = node->outputs[i];
		struct facts facts;

		if (!output)
			continue;
		facts = blank_facts(output);
		facts.may_be_empty = inherited;
		if (!shape_is_known(&output->shape)) {
			facts.may_be_empty |= size_may_vary(node);
			if (facts.rank > 0 && (i == 0 || node->op == OP_SPLIT))
				derive_dims(table, node, &facts);
		} else if (facts.value_count && i == 0) {
			derive_values(table, node, &facts);
		}
		store(table, output, &facts);
	}
}
