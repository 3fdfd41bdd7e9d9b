// SPDX-License-Identifier: MIT
/*
 * A mask of -1e9 would take the whole range of the scores that it is added to. However the model
 * spells it, the logits become max(scores + mask, floor), where the floor is so low that its
 * exponential vanishes, and the mask is cut off where it takes any score down to the floor.
 */
#include <math.h>

#include "compiler/base/util.h"
#include "compiler/graph/build.h"
#include "compiler/passes/pass.h"
#include "compiler/quant/plan.h"
#include "compiler/quant/watch.h"

#define VANISHING 16 /* exp(-VANISHING) counts for nothing */
#define SCORE_HEADROOM 2
#define LARGE 50      /* a constant that may make a mask */
#define DROWNING 1e4  /* one that no score comes near */
#define ABSORBING 1e6 /* float32 itself loses the scores beside it */
#define MAX_DEPTH 6
#define NO_AXIS 0

static const char prepares_mask[] = "it prepares a mask, whose values integers cannot hold";

enum origin {
	FROM_DATA = 1 << 0,
	FROM_PRODUCT = 1 << 1, /* of data, and in float all the way: it is no mask */
	FROM_LARGE = 1 << 2
};

/* A tensor as a sum. Either part may be NULL. */
struct terms {
	struct tensor *scores, *mask;
	unsigned origin; /* of the mask */
};

struct site {
	struct node *reader, *first; /* the exponential, and the first move on the way to it */
	int axis;		     /* of the softmax in the input of `first`, from the end */
	double gain;		     /* from there to the reader */
	struct terms terms;
};

struct masker {
	struct quantiser *job;
	struct arena arena;
	uint8_t *origins; /* by tensor id */
	struct site *sites;
	int count;
};

static struct extent extent_of(const struct tensor *constant)
{
	struct value value = { constant->dtype, constant->shape, (void *)constant->data };
	struct extent extent = { 0 };

	note_extent(&extent, 0, &value, NULL);
	return extent;
}

static bool is_large(const struct tensor *tensor, double least)
{
	struct extent extent = is_float_constant(tensor) ? extent_of(tensor) : (struct extent){ 0 };

	return fmax(-extent.low, extent.high) >= least;
}

static void trace_origins(struct masker *masker, const struct graph *graph)
{
	vector_for_each(port, &graph->inputs)
		masker->origins[port->tensor->id] = FROM_DATA;
	for_each_node(node, graph) {
		unsigned origin = 0;

		for (int i = 0; i < node->input_count; i++) {
			const struct tensor *input = node->inputs[i];

			if (input && !node_multiplies(node) && is_large(input, LARGE))
				masker->origins[input->id] = FROM_LARGE;
			origin |= input ? masker->origins[input->id] : 0;
		}
		if (node->op == OP_SHAPE || node->op == OP_SIZE)
			origin = 0;
		if (node_multiplies(node) && origin & FROM_DATA)
			origin |= FROM_PRODUCT;
		for (int i = 0; i < node->output_count; i++)
			if (node->outputs[i])
				masker->origins[node->outputs[i]->id] =
					dtype_is_float(node->outputs[i]->dtype)
						? origin
						: origin & FROM_DATA;
	}
}

static struct tensor *on_cpu(struct tensor *tensor)
{
	if (tensor)
		tensor->producer->cpu_reason = prepares_mask;
	return tensor;
}

static struct tensor *number(const struct builder *b, double value)
{
	return build_scalar(b, DTYPE_FLOAT32, value);
}

/* The other input of a Mul by one number. */
static struct tensor *scaled_input(const struct node *node, double *gain)
{
	for (int i = 0; node->op == OP_MUL && i < 2; i++) {
		const struct tensor *factor = node->inputs[i];

		if (is_float_constant(factor) && shape_elements(&factor->shape) == 1 &&
		    factor->shape.rank <= node->inputs[!i]->shape.rank) {
			*gain = *(const float *)factor->data;
			return isnormal(*gain) ? node->inputs[!i] : NULL;
		}
	}
	return NULL;
}

static struct terms scale_terms(const struct builder *b, struct terms terms, double gain)
{
	if (terms.scores)
		terms.scores = build(b, OP_MUL, terms.scores, number(b, gain));
	if (terms.mask)
		terms.mask = on_cpu(build(b, OP_MUL, terms.mask, number(b, gain)));
	return terms;
}

static struct terms add_terms(const struct builder *b, struct terms x, struct terms y)
{
	if (y.scores)
		x.scores = x.scores ? build(b, OP_ADD, x.scores, y.scores) : y.scores;
	if (y.mask)
		x.mask = x.mask ? on_cpu(build(b, OP_ADD, x.mask, y.mask)) : y.mask;
	x.origin |= y.origin;
	return x;
}

/* Where(), with `inner` as input `kept`, and something else in place of the other. */
static struct tensor *choose(const struct builder *b, const struct node *where, int kept,
			     struct tensor *inner, struct tensor *other)
{
	return on_cpu(build(b, OP_WHERE, where->inputs[0], kept == 1 ? inner : other,
			    kept == 1 ? other : inner));
}

/* The scores that a fill replaces are multiplied by zero, unless it drowns them anyway. */
static struct terms fill_terms(const struct masker *masker, const struct builder *b,
			       const struct node *where, int kept, struct terms terms)
{
	struct tensor *fill = where->inputs[3 - kept];

	terms.origin |=
		masker->origins[fill->id] | (masker->origins[where->inputs[0]->id] & FROM_DATA);
	if (fill->data && fill->shape.rank <= terms.scores->shape.rank &&
	    shape_elements(&fill->shape) == 1 && extent_of(fill).high <= -DROWNING)
		fill = number(b, -INFINITY);
	else
		terms.scores = build(b, OP_MUL, terms.scores,
				     choose(b, where, kept, number(b, 1), number(b, 0)));
	terms.mask = choose(b, where, kept, terms.mask ? terms.mask : number(b, 0), fill);
	return terms;
}

static bool is_scores(const struct masker *masker, const struct tensor *tensor)
{
	return masker->origins[tensor->id] & FROM_PRODUCT;
}

/* Builds the two terms beside the model's own nodes, which the sweep takes if they are used. */
static struct terms separate(const struct masker *masker, const struct builder *b,
			     struct tensor *tensor, int depth)
{
	const struct node *node = tensor->producer;
	struct terms terms = { 0 }, other;
	struct tensor *scaled;
	double gain;

	if (!is_scores(masker, tensor))
		return (struct terms){ NULL, tensor, masker->origins[tensor->id] };
	if (depth == MAX_DEPTH)
		return (struct terms){ .scores = tensor };
	scaled = scaled_input(node, &gain);
	if (scaled) {
		terms = scale_terms(b, separate(masker, b, scaled, depth + 1), gain);
	} else if (node->op == OP_ADD || node->op == OP_SUB) {
		terms = separate(masker, b, node->inputs[0], depth + 1);
		other = separate(masker, b, node->inputs[1], depth + 1);
		terms = add_terms(b, terms, node->op == OP_SUB ? scale_terms(b, other, -1) : other);
	} else if (node->op == OP_WHERE &&
		   is_scores(masker, node->inputs[1]) != is_scores(masker, node->inputs[2])) {
		int kept = is_scores(masker, node->inputs[1]) ? 1 : 2;

		terms = separate(masker, b, node->inputs[kept], depth + 1);
		if (terms.scores)
			terms = fill_terms(masker, b, node, kept, terms);
	}
	return terms.mask ? terms : (struct terms){ .scores = tensor };
}

/* Steps back over a move or a scaling that nothing else reads. */
static bool step_back(struct site *site)
{
	const struct tensor *tensor = site->first->inputs[0];
	struct node *node = tensor->producer;
	int perm[MAX_RANK], rank = node_permutation(node, perm);
	double gain = 0;

	if (!node || !tensor_only_user(tensor))
		return false;
	if (rank) {
		site->axis = site->axis == NO_AXIS ? NO_AXIS : perm[rank + site->axis] - rank;
	} else if (node_has(node, TRAIT_RESHAPES)) {
		if (site->axis != -1 || last_dim(tensor) == UNKNOWN ||
		    last_dim(tensor) != last_dim(node->inputs[0]))
			site->axis = NO_AXIS;
	} else if (scaled_input(node, &gain) == node->inputs[0] && gain > 0) {
		site->gain *= gain;
	} else {
		return false;
	}
	site->first = node;
	return true;
}

static void find_site(struct masker *masker, struct node *node)
{
	bool softmax = node->op == OP_SOFTMAX;
	struct site site = { node, node, softmax ? -1 : NO_AXIS, 1, { 0 } };
	struct builder b;

	if (softmax ? !is_last_axis(node->inputs[0], attr_int(node, "axis"))
		    : node->op != OP_SIGMOID && node->op != OP_EXP)
		return;
	/* Scores that follow the input's size are in float already, and have no floor. */
	if (node->inputs[0]->dtype != DTYPE_FLOAT32 || node->cpu_reason)
		return;
	while (step_back(&site))
		;
	b = builder_before(masker->job->graph, site.first);
	site.terms = separate(masker, &b, site.first->inputs[0], 0);
	/* An input that is added to a softmax's scores may be a mask, with nothing to show it. */
	if (site.terms.mask && (site.terms.origin & FROM_LARGE ||
				(softmax && site.terms.scores && site.terms.origin & FROM_DATA)))
		masker->sites[masker->count++] = site;
}

/* A softmax is the same for a row whose mask is raised to zero, if float32 kept its scores. */
static struct tensor *raise_rows(const struct builder *b, struct tensor *mask, int axis)
{
	struct tensor *top, *kept;

	if (axis == NO_AXIS || mask->shape.rank < -axis)
		return mask;
	top = on_cpu(build(b, OP_REDUCE_MAX, mask, build_ints(b, INTS(axis))));
	kept = on_cpu(build(b, OP_GREATER, top, number(b, -ABSORBING)));
	return on_cpu(build(b, OP_SUB, mask, on_cpu(build(b, OP_WHERE, kept, top, number(b, 0)))));
}

static void rewrite(struct quantiser *job, const struct site *site, const struct extent *scores)
{
	struct builder b = builder_before(job->graph, site->first);
	double floor = SCORE_HEADROOM * fmin(scores->low, 0) - VANISHING / site->gain;
	double top = SCORE_HEADROOM * fmax(scores->high, 0), deepest = floor - top;
	struct tensor *logits = raise_rows(&b, site->terms.mask, site->axis);

	logits = on_cpu(build(&b, OP_MAX, logits, number(&b, deepest)));
	/* No sample need have masked anything. */
	assure_range(job, logits, (struct interval){ (float)deepest, 0 },
		     site->terms.origin & FROM_DATA ? ASSURED_UNSEEN : ASSURED_PLAIN);
	if (site->terms.scores) {
		assure_range(job, site->terms.scores,
			     (struct interval){ (float)(SCORE_HEADROOM * fmin(scores->low, 0)),
						(float)top },
			     ASSURED_PLAIN);
		logits = build(&b, OP_MAX, build(&b, OP_ADD, site->terms.scores, logits),
			       number(&b, floor));
		assure_range(job, logits, (struct interval){ (float)floor, (float)top },
			     ASSURED_PLAIN);
	}
	node_set_input(site->first, 0, logits);
	/* These no longer hold the values of the model's tensors of their names. */
	for (struct node *node = site->first; node != site->reader;
	     node = tensor_only_user(node->outputs[0]))
		graph_rename_tensor(
			job->graph, node->outputs[0],
			arena_printf(&job->graph->arena, "%s.masked", node->outputs[0]->name));
}

static int survey(struct masker *masker, struct extent *extents, bool *watched, struct error *error)
{
	struct quantiser *job = masker->job;

	for (const struct site *site = masker->sites; site < masker->sites + masker->count;
	     site++) {
		if (site->terms.scores)
			watched[site->terms.scores->id] = true;
		watched[site->terms.mask->id] |= !(site->terms.origin & FROM_LARGE);
	}
	return watch_samples(job->graph, watched, job->evaluator, job->samples, extents, error);
}

static int rewrite_sites(struct masker *masker, struct error *error)
{
	size_t tensors = masker->job->graph->tensors.count;
	struct extent *extents = arena_alloc(&masker->arena, tensors, sizeof(*extents));
	bool *watched = arena_alloc(&masker->arena, tensors, sizeof(*watched));
	static const struct extent none;

	if (masker->arena.failed)
		return fail_no_memory(error);
	TRY(survey(masker, extents, watched, error));
	for (const struct site *site = masker->sites; site < masker->sites + masker->count;
	     site++) {
		const struct extent *mask = &extents[site->terms.mask->id];
		const struct extent *scores =
			site->terms.scores ? &extents[site->terms.scores->id] : &none;

		if (isfinite(scores->high - scores->low) &&
		    (site->terms.origin & FROM_LARGE || mask->low < -VANISHING ||
		     mask->low == mask->high))
			rewrite(masker->job, site, scores);
		TRY(graph_check_memory(masker->job->graph, error));
	}
	return 0;
}

static int tame(struct masker *masker, struct error *error)
{
	struct graph *graph = masker->job->graph;

	masker->origins = arena_alloc(&masker->arena, graph->tensors.count, 1);
	masker->sites = arena_alloc(&masker->arena, graph->node_ids, sizeof(*masker->sites));
	if (masker->arena.failed)
		return fail_no_memory(error);
	trace_origins(masker, graph);
	for_each_node(node, graph) {
		find_site(masker, node);
		TRY(graph_check_memory(graph, error));
	}
	return masker->count ? rewrite_sites(masker, error) : 0;
}

int tame_masks(struct quantiser *job, struct error *error)
{
	struct masker masker = { .job = job };
	int status = tame(&masker, error);

	arena_release(&masker.arena);
	return status;
}

static bool is_plain_mask(const struct tensor *tensor)
{
	struct extent extent = is_float_constant(tensor) ? extent_of(tensor) : (struct extent){ 0 };

	return extent.low <= -DROWNING && fabs(extent.high) < LARGE;
}

void leave_other_masks(struct graph *graph)
{
	for_each_node(node, graph)
		if (node->op == OP_ADD &&
		    (is_plain_mask(node->inputs[0]) || is_plain_mask(node->inputs[1])))
			node->cpu_reason =
				"it adds a mask, beside which integers would lose all else";
}
