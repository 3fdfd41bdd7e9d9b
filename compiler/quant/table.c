// SPDX-License-Identifier: MIT
/* Tables for chains. Their 256 segments go where the argument falls and the function changes. */
#include <math.h>

#include "compiler/quant/plan.h"

#define SEGMENTS (ODPU_TABLE_ENTRIES - 1)
#define SEGMENT_STEPS 256
#define FINE_POINTS (2 * SEGMENTS + 1) /* the knots, and the middles between them */
#define ARGUMENT_HEADROOM 1.5
#define RESULT_HEADROOM 4.0f
#define FLAT 2e-5 /* of the function's range */
#define UNCALIBRATED_REACH 4096.0
#define LOGIT_REACH 8.0
#define TRIM_ROUNDS 3
#define STRAIGHT (1.0 / 256) /* of the largest bow */
#define BEND_SEGMENTS 208

struct domain {
	double low, high;
};

struct sampler {
	const struct plan *plan;
	const struct layer *layer;
	struct interval limits; /* of the result: a pole must not take all the table's bits */
	float values[FINE_POINTS];
};

/* Replaces the sampler's values with the function of them. */
static int evaluate(struct sampler *sampler, struct error *error)
{
	float *values = sampler->values, last = NAN;
	
	TRY(chain_evaluate(sampler->plan, sampler->layer, values, FINE_POINTS, error));
	/* Outside the function's own domain, the nearest value stands in. */
	for (int i = 0; i < FINE_POINTS && isnan(last); i++)
		last = values[i];
	for (int i = 0; i < FINE_POINTS; i++) {
		last = isnan(values[i]) ? last : values[i];
		values[i] = fminf(fmaxf(last, sampler->limits.low), sampler->limits.high);
	}
	return 0;
}

static int sample(struct sampler *sampler, struct domain domain, struct error *error)
{
	for (int i = 0; i < FINE_POINTS; i++)
		sampler->values[i] =
			(float)(domain.low + (domain.high - domain.low) * i / (FINE_POINTS - 1));
	return evaluate(sampler, error);
}

/* Drops the ends on which the function is constant: the stage saturates there anyway. */
static int trim(struct sampler *sampler, struct domain *domain, struct error *error)
{
	const float *values = sampler->values;

	for (int round = 0; round < TRIM_ROUNDS; round++) {
		double spacing = (domain->high - domain->low) / (FINE_POINTS - 1), tolerance = 0;
		int first = 0, last = FINE_POINTS - 1;

		TRY(sample(sampler, *domain, error));
		for (int i = 0; i < FINE_POINTS; i++)
			tolerance = fmax(tolerance, FLAT * fabsf(values[i] - values[0]));
		while (first + 1 < last && fabsf(values[first + 1] - values[0]) <= tolerance)
			first++;
		while (first + 1 < last &&
		       fabsf(values[last - 1] - values[FINE_POINTS - 1]) <= tolerance)
			last--;
		if (tolerance == 0)
			break;
		*domain = (struct domain){ domain->low + first * spacing, domain->low + last * spacing };
		if (last - first > FINE_POINTS / 4)
			break;
	}
	return 0;
}

static struct interval format_range(const struct format *format)
{
	struct interval steps = format_steps(format);

	return (struct interval){ steps.low * format->quant.scales[0],
				  steps.high * format->quant.scales[0] };
}

/* With room to spare, unless it is certain. False if nothing is known. */
static bool known_range(const struct plan *plan, const struct tensor *tensor, float headroom,
			struct interval *range)
{
	const struct activation *activation = activation_of(plan, tensor);

	if (activation->has_own_format)
		*range = format_range(&activation->format);
	else if (activation->statistics)
		*range = (struct interval){
			-headroom * statistics_peak(activation->statistics, SIDE_BELOW),
			headroom * statistics_peak(activation->statistics, SIDE_ABOVE)
		};
	return activation->has_own_format || activation->statistics;
}

/* The stage saturates each of its two terms, so both must fit as well as their sum. */
static double addend_reach(const struct plan *plan, const struct layer *layer)
{
	struct interval range = { 0, 0 };
	double gain = 0;

	if (!layer->addend)
		return 0;
	known_range(plan, layer->addend, ARGUMENT_HEADROOM, &range);
	for (int i = 0; i < layer->affine_count; i++)
		gain = fmax(gain, fabs(layer->affine[i].addend_gain));
	return gain * fmaxf(-range.low, range.high);
}

/* Zero is a knot, since that is where most functions bend. */
static void place_knots(struct table *table, struct domain domain, double margin)
{
	double segment = (domain.high - domain.low + 2 * margin) / (SEGMENTS - 1);

	table->step = segment / SEGMENT_STEPS;
	table->centre = round((domain.low + domain.high) / 2 / segment) * segment;
}

/* By how much a segment's chord misses the function. */
static float bow(const float *values, size_t segment)
{
	return values[2 * segment + 1] - (values[2 * segment] + values[2 * segment + 2]) / 2;
}

/* A chord misses a curve on one side only. Moving the knots halves the largest error. */
static void fit_knots(struct table *table, const float *values, struct interval limits)
{
	float before = 0;

	for (size_t i = 0; i < SEGMENTS; i++) {
		float after = bow(values, i);
		float shift = before * after > 0 ? copysignf(fminf(fabsf(before), fabsf(after)), after) :
						 0;

		table->values[i] = fminf(fmaxf(values[2 * i] + shift * 2 / 3, limits.low), limits.high);
		before = after;
	}
	table->values[SEGMENTS] = values[FINE_POINTS - 1];
}

/* The line through four points, which rise. */
static double follow(const double from[4], const double to[4], double x)
{
	int i = x < from[1] ? 0 : x <= from[2] ? 1 : 2;

	return to[i] + (x - from[i]) * (to[i + 1] - to[i]) / (from[i + 1] - from[i]);
}

/* The segments from `first` up to `end` hold the bend. Returns their mean squared bow. */
static double find_bend(const float *values, int *first, int *end)
{
	double worst = 0, squares = 0;

	for (int i = 0; i < SEGMENTS; i++)
		worst = fmax(worst, fabsf(bow(values, i)));
	*first = *end = 0;
	for (int i = 0; i < SEGMENTS; i++) {
		if (fabsf(bow(values, i)) <= worst * STRAIGHT)
			continue;
		*first = *end ? *first : i;
		*end = i + 1;
		squares += pow(bow(values, i), 2);
	}
	return *end ? squares / (*end - *first) : 0;
}

/* The sampler holds the single table's points. */
static int make_pair(struct plan *plan, struct layer *layer, struct sampler *sampler,
		     struct error *error)
{
	const struct table *table = layer->table;
	double coarse[4] = { 0, 0, 0, SEGMENTS }, fine[4] = { 0, 0, 0, SEGMENTS };
	int first, end, stretched;
	double noise = find_bend(sampler->values, &first, &end);
	struct table_pair *pair;

	if (noise == 0 || end - first > BEND_SEGMENTS / 2)
		return 0;
	pair = layer->pair = arena_alloc(&plan->arena, 1, sizeof(*pair));
	if (!pair)
		return fail_no_memory(error);
	/* Every knot in the bend stays one. The straight ends share the segments that are left. */
	stretched = BEND_SEGMENTS / (end - first) * (end - first);
	coarse[1] = first;
	coarse[2] = end;
	fine[1] = ceil((double)first * (SEGMENTS - stretched - (end < SEGMENTS)) / (SEGMENTS - end + first));
	fine[2] = fine[1] + stretched;
	*pair = (struct table_pair){ { table->centre, table->step, { 0 } }, { .step = 1 }, noise, false };
	for (int i = 0; i < ODPU_TABLE_ENTRIES; i++)
		pair->stretch.values[i] = (float)fmin(
			fmax(follow(coarse, fine, i) * SEGMENT_STEPS + INT16_MIN, -WIDE_MAX), WIDE_MAX);
	for (int i = 0; i < FINE_POINTS; i++)
		sampler->values[i] =
			(float)(table->centre +
				(follow(fine, coarse, i / 2.0) * SEGMENT_STEPS + INT16_MIN) * table->step);
	TRY(evaluate(sampler, error));
	fit_knots(&pair->function, sampler->values, sampler->limits);
	return 0;
}

static int make_table(struct plan *plan, struct layer *layer, struct error *error)
{
	struct interval range = { -UNCALIBRATED_REACH, UNCALIBRATED_REACH }, *bounds;
	const struct activation *argument = activation_of(plan, layer->argument);
	bool exact = argument->has_own_format && argument->format.dtype == DTYPE_UINT8;
	bool known = known_range(plan, layer->argument, ARGUMENT_HEADROOM, &range);
	struct sampler sampler = { .plan = plan, .layer = layer };
	struct domain domain = { range.low, range.high > range.low ? range.high : 1 };
	struct table *table = layer->table;

	known_range(plan, layer->output, RESULT_HEADROOM, &sampler.limits);
	/* A score must be able to reach 1, even if no sample came near. */
	if (!activation_of(plan, layer->output)->has_own_format) {
		sampler.limits = (struct interval){ fminf(sampler.limits.low, -1), fmaxf(sampler.limits.high, 1) };
		domain = (struct domain){ fmin(domain.low, -fmin(domain.high, LOGIT_REACH)),
					  fmax(domain.high, fmin(-domain.low, LOGIT_REACH)) };
	}
	if (exact) {
		/* One knot for each stored value. */
		table->step = argument->format.quant.scales[0] / SEGMENT_STEPS;
		table->centre = range.low + NARROW_MIDDLE * argument->format.quant.scales[0];
	} else {
		TRY(trim(&sampler, &domain, error));
		if (!known && domain.high - domain.low >= UNCALIBRATED_REACH)
			send_to_cpu(plan, layer->chain[0],
				    "the model gives no scale for its input; compile with --calibrate to find one");
		place_knots(table, domain, addend_reach(plan, layer));
	}
	domain = (struct domain){ table->centre + INT16_MIN * table->step,
				  table->centre - INT16_MIN * table->step };
	TRY(sample(&sampler, domain, error));
	for (size_t i = 0; exact && i < ODPU_TABLE_ENTRIES; i++)
		table->values[i] = sampler.values[2 * i];
	if (!exact)
		fit_knots(table, sampler.values, sampler.limits);
	bounds = &activation_of(plan, layer->output)->bounds;
	*bounds = (struct interval){ 0, 0 };
	for (int i = 0; i < ODPU_TABLE_ENTRIES; i++)
		*bounds = (struct interval){ fminf(bounds->low, table->values[i]),
					     fmaxf(bounds->high, table->values[i]) };
	return exact ? 0 : make_pair(plan, layer, &sampler, error);
}

int make_tables(struct plan *plan, struct error *error)
{
	for_each_layer(layer, plan) {
		if (!layer->needs_table)
			continue;
		layer->table = arena_alloc(&plan->arena, 1, sizeof(*layer->table));
		if (!layer->table)
			return fail_no_memory(error);
		TRY(make_table(plan, layer, error));
	}
	return 0;
}
