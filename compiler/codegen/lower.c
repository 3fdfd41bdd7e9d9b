// SPDX-License-Identifier: MIT
/*
 * Tensors that the CPU touches get their storage first. A backward pass then places the inputs of
 * rearrangements inside their outputs, and a forward pass makes the steps.
 */
#include "compiler/codegen/lower.h"

#include <stdlib.h>
#include <string.h>

struct view lower_describe(const struct tensor *tensor)
{
	struct view view = {
		.type = tensor->dtype == DTYPE_UINT8 ? ODPU_U8 : ODPU_S16,
		.zero_point = tensor->dtype == DTYPE_UINT8 ? tensor->quant.zero_point : 0,
		.rank = tensor->shape.rank > 0 ? tensor->shape.rank : 1,
		.dims = { 1 },
	};

	for (int axis = 0; axis < tensor->shape.rank; axis++)
		view.dims[axis] = tensor->shape.dims[axis];
	view_make_dense(&view);
	return view;
}

/* A constant that depends on the input shapes is not among the weights. */
static struct place constant_place(struct stream_plan *plan, const struct tensor *tensor)
{
	uintptr_t offset = (uintptr_t)tensor->data - (uintptr_t)plan->graph->device_weights;

	if (offset < plan->graph->device_weight_bytes &&
	    (uint64_t)tensor_bytes(tensor) <= plan->graph->device_weight_bytes - offset)
		return (struct place){ STORAGE_WEIGHTS, (int64_t)offset };
	return plan_constant(plan, tensor->data, tensor_bytes(tensor));
}

struct view lower_view(struct lowering *lowering, const struct tensor *tensor)
{
	struct view *view, described;

	if (!tensor)
		return (struct view){ 0 };
	view = &lowering->views[tensor->id];
	if (view->at.storage)
		return *view;
	described = lower_describe(tensor);
	if (tensor->data)
		described.at = constant_place(lowering->plan, tensor);
	*view = tensor->data ? described
			     : plan_temporary(lowering->plan, &described, described.type);
	return *view;
}

struct view lower_reshape(struct stream_plan *plan, struct view view, const struct view *like)
{
	struct view shaped = view;

	if (view_reshape(&shaped, like) && view_is_operand(&shaped))
		return shaped;
	shaped = plan_temporary(plan, &view, view.type);
	plan_add_copy(plan, &view, &shaped, false);
	view_reshape(&shaped, like);
	return shaped;
}

struct stream_step lower_plain_stage(struct stream_plan *plan, enum odpu_opcode opcode,
				     struct odpu_record record, enum odpu_type type)
{
	struct stream_step step = { .opcode = opcode, .shared_record = true };

	if (type != ODPU_SUM)
		step.records =
			plan_share_constant(plan, plan_constant(plan, &record, sizeof(record)));
	step.min = type == ODPU_U8 ? 0 : INT16_MIN;
	step.max = type == ODPU_U8 ? UINT8_MAX : INT16_MAX;
	return step;
}

static bool records_are_equal(const struct tensor *records)
{
	const size_t size = sizeof(struct odpu_record);

	return memcmp(records->data, (const uint8_t *)records->data + size,
		      (size_t)tensor_bytes(records) - size) == 0;
}

struct stream_step lower_stage(struct lowering *lowering, const struct node *node,
			       enum odpu_opcode opcode, struct view operands[OPERAND_COUNT])
{
	bool narrow = node->outputs[0]->dtype == DTYPE_UINT8;

	operands[OPERAND_IN] = lower_view(lowering, node->inputs[Q_INPUT]);
	operands[OPERAND_OTHER] = (struct view){ 0 };
	operands[OPERAND_OUT] = lower_view(lowering, node->outputs[0]);
	operands[OPERAND_ADDEND] = view_broadcast(lower_view(lowering, node_input(node, Q_ADDEND)),
						  &operands[OPERAND_OUT], 0);
	return (struct stream_step){
		.opcode = opcode,
		.records = lower_view(lowering, node->inputs[Q_RECORDS]).at,
		.shared_record = records_are_equal(node->inputs[Q_RECORDS]),
		.table = lower_view(lowering, node_input(node, Q_TABLE)).at,
		.min = (int)attr_int_or(node, "min", narrow ? 0 : INT16_MIN),
		.max = (int)attr_int_or(node, "max", narrow ? UINT8_MAX : INT16_MAX),
	};
}

static void lower_element(struct lowering *lowering, const struct node *node)
{
	struct view operands[OPERAND_COUNT];
	struct stream_step step = lower_stage(lowering, node, ODPU_ELEMENT, operands);

	step.function = integer_element_function(node);
	if (step.function != ODPU_MAP_COPY)
		operands[OPERAND_OTHER] = lower_view(lowering, node->inputs[Q_OPERAND]);
	plan_add_pointwise(lowering->plan, &step, operands, NULL);
}

static bool has_work(const struct node *node)
{
	for (int i = 0; i < node->output_count; i++) {
		if (node->outputs[i] && shape_elements(&node->outputs[i]->shape))
			return true;
	}
	return false;
}

static void lower_node(struct lowering *lowering, const struct node *node)
{
	static void (*const rules[OP_COUNT])(struct lowering *, const struct node *) = {
		[OP_Q_CONV] = lower_conv,	[OP_Q_DEPTHWISE] = lower_conv,
		[OP_Q_MATMUL] = lower_matmul,	[OP_Q_POOL] = lower_pool,
		[OP_Q_ELEMENT] = lower_element, [OP_Q_NORM] = lower_norm,
		[OP_Q_SOFTMAX] = lower_softmax, [OP_Q_ATTENTION] = lower_attention,
		[OP_PAD] = lower_resampling,	[OP_RESIZE] = lower_resampling,
		[OP_TILE] = lower_resampling,	[OP_GATHER] = lower_resampling,
	};

	(rules[node->op] ? rules[node->op] : lower_rearrangement)(lowering, node);
}

static bool is_activation_input(const struct node *node, int index)
{
	if (op_info(node->op)->device == DEVICE_INTEGER)
		return node->inputs[index] && !node->inputs[index]->data;
	return node->inputs[index] && index < node_operand_count(node);
}

static const char *tensor_problem(const struct tensor *tensor)
{
	if (!shape_is_known(&tensor->shape))
		return "has a shape that depends on data";
	if (tensor->dtype != DTYPE_UINT8 && tensor->dtype != DTYPE_INT16)
		return "is not uint8 or int16";
	if (tensor_bytes(tensor) > MAX_SEGMENT_BYTES)
		return "takes more than the 2048 MB that the device addresses";
	return NULL;
}

static void check_tensor(struct stream_plan *plan, const struct tensor *tensor)
{
	const char *problem = tensor ? tensor_problem(tensor) : NULL;

	if (problem)
		plan_fail(plan, STATUS_UNSUPPORTED, "'%s' %s", tensor->name, problem);
}

static void check_node(struct stream_plan *plan, const struct node *node)
{
	enum device_rule rule = op_info(node->op)->device;

	if (rule != DEVICE_INTEGER && rule != DEVICE_MOVE)
		plan_fail(plan, STATUS_INVALID_MODEL, "the device has no such operator");
	for (int i = 0; i < node->output_count; i++)
		check_tensor(plan, node->outputs[i]);
	for (int i = 0; i < node->input_count && !plan->status; i++) {
		const struct tensor *tensor = node->inputs[i];

		if (is_activation_input(node, i))
			check_tensor(plan, tensor);
		else if (tensor && !tensor->data)
			plan_fail(plan, STATUS_UNSUPPORTED, "'%s' is not constant", tensor->name);
		if (rule == DEVICE_INTEGER && tensor && !shape_elements(&tensor->shape) &&
		    has_work(node))
			plan_fail(plan, STATUS_UNSUPPORTED, "'%s' is empty", tensor->name);
	}
}

static bool on_device(const struct node *node)
{
	return node && node->on_device;
}

static bool crosses(const struct tensor *tensor)
{
	bool read_on_device = false, read_on_cpu = tensor->is_output;

	for_each_use(use, tensor) {
		read_on_device |= use->node->on_device;
		read_on_cpu |= !use->node->on_device;
	}
	return on_device(tensor->producer) ? read_on_cpu : read_on_device && !tensor->data;
}

/* Until addresses are known, a binding's offset is its storage. */
static void bind_tensors(struct lowering *lowering)
{
	struct stream_plan *plan = lowering->plan;

	vector_for_each(slot, &plan->graph->tensors) {
		struct program_binding binding;

		if (!*slot || plan->status || !crosses(*slot))
			continue;
		binding.tensor_id = (uint32_t)(*slot)->id;
		binding.offset = (uint32_t)lower_view(lowering, *slot).at.storage;
		if (!plan_allocated(plan, vector_push(&plan->program->bindings, binding)))
			return;
		plan->storages.items[binding.offset].needs_memory = true;
		if (!(*slot)->producer)
			plan_use_storage(plan, (int)binding.offset, 0);
	}
}

static void use_on_cpu(struct lowering *lowering, const struct tensor *tensor)
{
	struct stream_plan *plan = lowering->plan;

	if (tensor)
		plan_use_storage(plan, lowering->views[tensor->id].at.storage,
				 (int)plan->steps.count + plan->node);
}

static void visit_node(struct lowering *lowering, const struct node *node)
{
	if (node->on_device) {
		if (has_work(node))
			lower_node(lowering, node);
		return;
	}
	for (int i = 0; i < node->input_count; i++)
		use_on_cpu(lowering, node->inputs[i]);
	for (int i = 0; i < node->output_count; i++)
		use_on_cpu(lowering, node->outputs[i]);
}

static int lower_graph(struct lowering *lowering)
{
	struct stream_plan *plan = lowering->plan;

	for_each_node(node, plan->graph) {
		if (plan_allocated(plan, vector_push(&plan->nodes, node)) && node->on_device)
			check_node(plan, node);
		TRY(plan_blame(plan, node));
	}
	bind_tensors(lowering);
	for (const struct node *node = plan->graph->last; node && !plan->status;
	     node = node->prev) {
		if (node->on_device && has_work(node))
			lower_place_inputs(lowering, node);
	}
	TRY(plan->status);
	for_each_node(node, plan->graph) {
		visit_node(lowering, node);
		TRY(plan_blame(plan, node));
		plan->node++;
	}
	vector_for_each(port, &plan->graph->outputs)
		use_on_cpu(lowering, port->tensor);
	return 0;
}

int plan_lower(struct stream_plan *plan)
{
	struct lowering lowering = { .plan = plan };

	lowering.views = calloc(plan->graph->tensors.count + 1, sizeof(*lowering.views));
	for (int i = 0; i < STORAGE_FIRST_OWN; i++)
		plan_allocated(plan, vector_push(&plan->storages, (struct stream_storage){ 0 }));
	if (plan_allocated(plan, lowering.views) && !plan->status)
		lower_graph(&lowering);
	free(lowering.views);
	return plan->status;
}
