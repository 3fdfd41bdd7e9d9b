// SPDX-License-Identifier: MIT
/* Keeps rounding from taking a division, a root or a logarithm on the CPU to where it fails. */
#include <float.h>
#include <math.h>

#include "compiler/passes/pass.h"
#include "compiler/quant/plan.h"

#define LARGEST_EPSILON 0.05
#define MAX_DEPTH 6
#define POLE_MARGIN 10	  /* dB */
#define NEAR_POLE 0x1p-12 /* of a tensor's range */
/* Of a tensor's range: what rounds to zero in 16 bits is about this large. */
#define LOST_SHARE 0x1p-17

enum domain {
	DOMAIN_ALL,
	DOMAIN_NOT_ZERO,
	DOMAIN_POSITIVE,
	DOMAIN_INTERVAL
};

struct pole {
	enum domain domain;
	int input;
	struct interval interval;
};

static struct pole pole_of_power(const struct node *node)
{
	double exponent;

	if (!scalar_value(node->inputs[1], &exponent))
		exponent = 0.5;
	if (exponent < 0)
		return (struct pole){ .domain = exponent == rint(exponent) ? DOMAIN_NOT_ZERO
									   : DOMAIN_POSITIVE };
	if (exponent == rint(exponent))
		return (struct pole){ .domain = DOMAIN_ALL };
	return (struct pole){ DOMAIN_INTERVAL, 0, { 0, INFINITY } };
}

static struct pole pole_of_operator(const struct node *node)
{
	const float under_one = 1 - FLT_EPSILON / 2;

	switch (node->op) {
	case OP_DIV:
		return (struct pole){ .domain = DOMAIN_NOT_ZERO, .input = 1 };
	case OP_RECIPROCAL:
		return (struct pole){ .domain = DOMAIN_NOT_ZERO };
	case OP_LOG:
	case OP_REDUCE_LOG_SUM:
		return (struct pole){ .domain = DOMAIN_POSITIVE };
	case OP_POW:
		return pole_of_power(node);
	case OP_SQRT:
		return (struct pole){ DOMAIN_INTERVAL, 0, { 0, INFINITY } };
	case OP_LOG1P:
		return (struct pole){ DOMAIN_INTERVAL, 0, { -under_one, INFINITY } };
	case OP_ACOSH:
		return (struct pole){ DOMAIN_INTERVAL, 0, { 1, INFINITY } };
	case OP_ACOS:
	case OP_ASIN:
		return (struct pole){ DOMAIN_INTERVAL, 0, { -1, 1 } };
	case OP_ATANH:
		return (struct pole){ DOMAIN_INTERVAL, 0, { -under_one, under_one } };
	default:
		return (struct pole){ .domain = DOMAIN_ALL };
	}
}

struct tensor *fragile_input(const struct node *node)
{
	struct pole pole = pole_of_operator(node);

	if (node->on_device || pole.domain == DOMAIN_ALL)
		return NULL;
	return node->inputs[pole.input]->dtype == DTYPE_FLOAT32 ? node->inputs[pole.input] : NULL;
}

/* It adds or clamps at a number just off 0 or 1. */
static bool is_guard(const struct node *node)
{
	if (node->op != OP_ADD && node->op != OP_SUB && node->op != OP_CLIP && node->op != OP_MAX &&
	    node->op != OP_MIN)
		return false;
	for (int i = 0; i < node->input_count; i++) {
		double number, epsilon;

		if (!scalar_value(node->inputs[i], &number))
			continue;
		epsilon = fmin(fabs(number), fabs(fabs(number) - 1));
		if (epsilon > 0 && epsilon <= LARGEST_EPSILON)
			return true;
	}
	return false;
}

static bool is_light(const struct node *node)
{
	enum device_rule rule = node ? op_info(node->op)->device : DEVICE_NONE;

	return rule == DEVICE_TABLE || rule == DEVICE_ARITHMETIC || rule == DEVICE_MOVE ||
	       rule == DEVICE_POOL;
}

/* Whether the tensor is a few light steps from a guard. If so, they all go to the CPU. */
static bool follow_guard(struct quant_plan *plan, const struct tensor *tensor, int depth)
{
	struct node *node = tensor->producer;
	bool guarded;

	if (depth == MAX_DEPTH || !is_light(node))
		return false;
	guarded = is_guard(node);
	for (int i = 0; i < data_input_count(node) && i < 2; i++)
		guarded |= follow_guard(plan, node->inputs[i], depth + 1);
	if (guarded)
		send_to_cpu(plan, node,
			    "it guards a division, root or logarithm with a number that integers "
			    "would round away");
	return guarded;
}

void keep_guards_in_float(struct quant_plan *plan)
{
	for_each_node(node, plan->graph)
		if (fragile_input(node))
			follow_guard(plan, fragile_input(node), 0);
}

/* It nears a limit without reaching it, so its tail is smaller than any step. */
static bool has_tail(const struct node *node)
{
	return node->op == OP_SIGMOID || node->op == OP_TANH || node->op == OP_SOFTPLUS ||
	       node->op == OP_EXP;
}

/* Two results that are rounded apart need not be zero together, as they are in float. */
static void release_light_layers(struct quant_plan *plan, const struct tensor *tensor, int depth)
{
	struct node *node = tensor->producer;

	if (depth == MAX_DEPTH || !is_light(node) ||
	    (node->on_device && !has_tail(node) &&
	     node_multiplies(plan->layer_of[node->id]->first)))
		return;
	send_to_cpu(plan, node, "it leads to a division or logarithm of values near zero");
	for (int i = 0; i < data_input_count(node) && i < 2; i++)
		release_light_layers(plan, node->inputs[i], depth + 1);
}

void heed_near_poles(struct quant_plan *plan)
{
	for_each_node(node, plan->graph) {
		const struct tensor *input = fragile_input(node);
		const struct activation *seen = input ? activation_of(plan, input) : NULL;

		if (!seen || seen->noise != NOISE_SMOOTH ||
		    pole_of_operator(node).domain == DOMAIN_INTERVAL ||
		    seen->statistics->least >= NEAR_POLE * statistics_magnitude(seen->statistics))
			continue;
		plan->margin = fmax(plan->margin, POLE_MARGIN);
		release_light_layers(plan, input, 0);
	}
}

static struct tensor *on_cpu(struct tensor *tensor)
{
	if (tensor)
		tensor->producer->cpu_reason = "it keeps a rounded value from a pole";
	return tensor;
}

/* Whether the samples were all within the domain, so that only rounding can leave it. */
static bool stayed_within(struct pole pole, const struct statistics *input,
			  const struct statistics *output)
{
	if (!input || !output || output->overflowed)
		return false;
	/* A power or a sum can take negative numbers after all. */
	return pole.domain == DOMAIN_NOT_ZERO || pole.interval.low != 0 ||
	       statistics_peak(input, SIDE_BELOW) == 0;
}

/* A clamp on the CPU has the last word already. */
static bool is_clamped(const struct tensor *tensor)
{
	const struct node *node = tensor->producer;

	while (node && !node->on_device && node_is_move(node) && data_input_count(node) == 1)
		node = node->inputs[0]->producer;
	return node && !node->on_device && (node->op == OP_CLIP || node->op == OP_MAX) &&
	       is_guard(node);
}

void guard_pole(const struct quant_plan *plan, const struct node *original, struct graph *graph,
		struct node *node)
{
	const struct pole pole = pole_of_operator(original);
	const struct statistics *seen =
		activation_of(plan, original->inputs[pole.input])->statistics;
	struct builder b = builder_before(graph, node);
	struct tensor *x = node->inputs[pole.input], *outside;
	double least;

	if (activation_of(plan, original->inputs[pole.input])->noise == NOISE_NONE ||
	    is_clamped(original->inputs[pole.input]) ||
	    !stayed_within(pole, seen, activation_of(plan, original->outputs[0])->statistics))
		return;
	if (pole.domain == DOMAIN_INTERVAL) {
		node_set_input(node, pole.input,
			       on_cpu(build(&b, OP_CLIP, x,
					    build_scalar(&b, DTYPE_FLOAT32, pole.interval.low),
					    build_scalar(&b, DTYPE_FLOAT32, pole.interval.high))));
		return;
	}
	least = fmax(statistics_magnitude(seen) * LOST_SHARE, FLT_MIN);
	if (statistics_peak(seen, SIDE_ABOVE) == 0)
		least = -least;
	outside = on_cpu(build(&b, pole.domain == DOMAIN_POSITIVE ? OP_LESS_OR_EQUAL : OP_EQUAL, x,
			       build_scalar(&b, DTYPE_FLOAT32, 0)));
	node_set_input(
		node, pole.input,
		on_cpu(build(&b, OP_WHERE, outside, build_scalar(&b, DTYPE_FLOAT32, least), x)));
}
