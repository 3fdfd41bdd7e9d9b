// SPDX-License-Identifier: MIT
/*
 * The proof walks both graphs side by side. They must have the same nodes, and each tensor must
 * either be the same in both, or hold the items at a known place, each as its own inputs alone made
 * it. Working on specialised graphs shows every use of the batch's size, such as a division by it.
 */
#include "libaccel/exec/batch.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/graph/axes.h"
#include "compiler/graph/infer.h"
#include "libaccel/cpu/cpu.h"

#define NO_AXIS (-1)

/*
 * Index i of `axis` belongs to item `i / run % items`. A reshape may merge the batch with other
 * axes, as attention does with its heads, and take it out again later.
 */
struct item_place {
	int axis; /* NO_AXIS for a tensor that is the same for every batch */
	int64_t run;
};

struct tensor_pair {
	const struct tensor *twin; /* in the part; NULL until it is proved */
	struct item_place place;
};

struct proof {
	enum rounding rounding;
	int64_t items, part_items;
	struct tensor_pair *pairs; /* by id in the whole */
};

static bool same_format(const struct tensor *a, const struct tensor *b)
{
	return a->dtype == b->dtype && a->quant.count == b->quant.count &&
	       a->quant.zero_point == b->quant.zero_point &&
	       (!a->quant.count ||
		memcmp(a->quant.scales, b->quant.scales, a->quant.count * sizeof(float)) == 0);
}

/* Records the pair, if the two differ only in the number of their items. */
static bool pair_up(struct proof *proof, const struct tensor *tensor, const struct tensor *twin,
		    struct item_place place)
{
	struct shape shape = tensor->shape;

	if (!twin || !same_format(tensor, twin) || shape_elements(&shape) <= 0)
		return false;
	if (place.axis != NO_AXIS) {
		if (shape.dims[place.axis] % (place.run * proof->items))
			return false;
		shape.dims[place.axis] = shape.dims[place.axis] / proof->items * proof->part_items;
	}
	if (!shape_equal(&shape, &twin->shape))
		return false;
	proof->pairs[tensor->id] = (struct tensor_pair){ twin, place };
	return true;
}

/* Whether every item of both constants has the same values, as an expanded class token has. */
static bool only_repeats(const struct proof *proof, const struct tensor *tensor,
			 const struct tensor *twin, int axis)
{
	int64_t outer = shape_product(&tensor->shape, 0, axis);
	int64_t bytes = tensor_bytes(tensor) / outer / proof->items;
	const char *own = tensor->data, *other = twin->data;

	for (; outer--; own += proof->items * bytes, other += proof->part_items * bytes)
		if (memcmp(own, own + bytes, (proof->items - 1) * bytes) != 0 ||
		    memcmp(own, other, proof->part_items * bytes) != 0)
			return false;
	return true;
}

static bool pair_constants(struct proof *proof, const struct tensor *tensor,
			   const struct tensor *twin)
{
	int axis = 0;

	if (!twin->data || tensor->dtype != twin->dtype)
		return false;
	if (shape_equal(&tensor->shape, &twin->shape)) {
		proof->pairs[tensor->id] = (struct tensor_pair){ twin, { NO_AXIS, 0 } };
		return same_format(tensor, twin) &&
		       (tensor->data == twin->data ||
			memcmp(tensor->data, twin->data, tensor_bytes(tensor)) == 0);
	}
	while (axis < tensor->shape.rank && tensor->shape.dims[axis] == twin->shape.dims[axis])
		axis++;
	return axis < tensor->shape.rank && tensor->shape.dims[axis] >= proof->items &&
	       pair_up(proof, tensor, twin,
		       (struct item_place){ axis, tensor->shape.dims[axis] / proof->items }) &&
	       only_repeats(proof, tensor, twin, axis);
}

static bool is_paired(struct proof *proof, const struct tensor *tensor, const struct tensor *twin)
{
	if (!tensor || !twin)
		return tensor == twin;
	return proof->pairs[tensor->id].twin == twin ||
	       (tensor->data && pair_constants(proof, tensor, twin));
}

/* Sizes do follow the batch. They need no proof, since the outputs' shapes are compared. */
static bool matters(const struct node *node, int input)
{
	return node->inputs[input] &&
	       !(node->inputs[input]->data && input_is_only_sizes(node, input));
}

static bool nodes_match(struct proof *proof, const struct node *node, const struct node *twin)
{
	if (!twin || node->op != twin->op || node->on_device != twin->on_device ||
	    node->input_count != twin->input_count || node->output_count != twin->output_count ||
	    node_has(node, TRAIT_RANDOM | TRAIT_SUBGRAPHS) || !attrs_are_equal(node, twin))
		return false;
	for (int i = 0; i < node->input_count; i++)
		if ((matters(node, i) || !node->inputs[i]) &&
		    !is_paired(proof, node->inputs[i], twin->inputs[i]))
			return false;
	return true;
}

/* The items stay as many elements apart, and must again lie within one axis. */
static bool place_after_reshape(const struct proof *proof, const struct node *node,
				struct item_place *place)
{
	const struct shape *from = &node->inputs[0]->shape, *to = &node->outputs[0]->shape;
	struct item_place source = proof->pairs[node->inputs[0]->id].place;
	int64_t step;

	if (source.axis == NO_AXIS)
		return true;
	step = source.run * shape_product(from, source.axis + 1, from->rank);
	for (int axis = to->rank - 1; axis >= 0 && to->dims[axis] > 0; axis--) {
		if (to->dims[axis] > step) {
			*place = (struct item_place){ axis, step };
			return true;
		}
		if (step % to->dims[axis])
			return false;
		step /= to->dims[axis];
	}
	return false;
}

/* Whether anything but the input's items, or a value for all of them, reaches the batch's axis. */
static bool intrudes(const struct axis_map *map, int own_axis, int batch_axis)
{
	for (int axis = 0; axis < map->from->rank; axis++)
		if (axis != own_axis && map->links[axis].fate >= AXIS_RESIZED &&
		    map->links[axis].to == batch_axis &&
		    !(map->broadcasts && map->from->dims[axis] == 1))
			return true;
	return false;
}

/* Every input that holds items must hand them on apart, and all to the same place. */
static bool place_along_axes(const struct proof *proof, const struct node *node, int output,
			     struct item_place *place)
{
	for (int i = 0; i < node->input_count; i++) {
		struct item_place source;
		struct axis_link link;
		struct axis_map map;

		if (!matters(node, i) || proof->pairs[node->inputs[i]->id].place.axis == NO_AXIS)
			continue;
		source = proof->pairs[node->inputs[i]->id].place;
		map = node_axis_map(node, i, output);
		link = map.links[source.axis];
		if (link.fate != AXIS_APART ||
		    map.from->dims[source.axis] != map.to->dims[link.to] ||
		    (place->axis != NO_AXIS &&
		     (place->axis != link.to || place->run != source.run)))
			return false;
		*place = (struct item_place){ link.to, source.run };
	}
	for (int i = 0; place->axis != NO_AXIS && i < node->input_count; i++) {
		struct axis_map map = node_axis_map(node, i, output);

		if (matters(node, i) &&
		    intrudes(&map, proof->pairs[node->inputs[i]->id].place.axis, place->axis))
			return false;
	}
	return true;
}

static bool rounds_alike(const struct proof *proof, const struct node *node)
{
	const struct cpu_op *op = node->on_device ? NULL : cpu_op_find(node->op);
	int axis =
		op && op->rounding_follows ? proof->pairs[node->inputs[0]->id].place.axis : NO_AXIS;

	return axis == NO_AXIS || proof->rounding == ROUNDING_MAY_DIFFER ||
	       !op->rounding_follows(node, axis);
}

static bool prove_node(struct proof *proof, const struct node *node, const struct node *twin)
{
	if (!nodes_match(proof, node, twin) || !rounds_alike(proof, node))
		return false;
	for (int i = 0; i < node->output_count; i++) {
		struct item_place place = { NO_AXIS, 0 };

		/* Such as the indices of a MaxPool, which number the whole batch. */
		if (!tensor_is_needed(node->outputs[i]))
			continue;
		if (!shape_is_known(&node->outputs[i]->shape) ||
		    !(node_has(node, TRAIT_RESHAPES) ? place_after_reshape(proof, node, &place)
						     : place_along_axes(proof, node, i, &place)) ||
		    !pair_up(proof, node->outputs[i], twin->outputs[i], place))
			return false;
	}
	return true;
}

static bool prove(struct proof *proof, const struct graph *whole, const struct graph *part)
{
	const struct node *twin = part->first;

	for (size_t i = 0; i < whole->inputs.count; i++)
		if (!pair_up(proof, whole->inputs.items[i].tensor, part->inputs.items[i].tensor,
			     (struct item_place){ 0, 1 }))
			return false;
	for_each_node(node, whole) {
		if (!prove_node(proof, node, twin))
			return false;
		twin = twin->next;
	}
	for (size_t i = 0; i < whole->outputs.count; i++) {
		const struct tensor *output = whole->outputs.items[i].tensor;

		if (!is_paired(proof, output, part->outputs.items[i].tensor) ||
		    proof->pairs[output->id].place.axis != 0 ||
		    output->shape.dims[0] != proof->items)
			return false;
	}
	return !twin;
}

int batch_prove_separable(const struct graph *whole, const struct graph *part,
			  enum rounding rounding, bool *separable, struct error *error)
{
	struct proof proof = {
		.items = whole->inputs.items[0].tensor->shape.dims[0],
		.rounding = rounding,
		.part_items = part->inputs.items[0].tensor->shape.dims[0],
		.pairs = calloc(whole->tensors.count, sizeof(*proof.pairs)),
	};

	if (!proof.pairs)
		return fail_no_memory(error);
	*separable = prove(&proof, whole, part);
	free(proof.pairs);
	return 0;
}
