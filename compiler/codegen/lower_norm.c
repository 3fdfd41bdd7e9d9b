// SPDX-License-Identifier: MIT
/*
 * Norms, softmax and attention, as sequences of primitives. Every rounding here is part of these
 * operators' definitions, so it may depend on shapes but never on the target.
 */
#include <math.h>

#include "compiler/base/util.h"
#include "compiler/codegen/lower.h"

/* A sum of squares and epsilon each stay below this, so that together they cannot wrap. */
#define SUM_LIMIT 0x1p46
/* exp(-EXP_RANGE) rounds to zero in int16. */
#define EXP_RANGE 11.5
#define PROBABILITY_BITS 15

static const struct view none;

static void add_pass(struct stream_plan *plan, struct stream_step step, int function,
		     const struct view *in, const struct view *second, const struct view *out)
{
	struct view operands[OPERAND_COUNT] = { [OPERAND_IN] = *in, [OPERAND_OUT] = *out };

	operands[function == ODPU_MAP_SCALE ? OPERAND_OTHER : OPERAND_ADDEND] = *second;
	step.function = function;
	plan_add_pointwise(plan, &step, operands, NULL);
}

/* Folds the last axis into one index. `gain` applies to an int16 result. */
static struct view reduce(struct stream_plan *plan, enum odpu_fold fold, struct view in,
			  enum odpu_type type, double gain)
{
	struct view out = view_slice(in, in.rank - 1, 0, 1, 1);

	out = plan_temporary(plan, &out, type);
	add_pass(plan, lower_plain_stage(plan, ODPU_REDUCE, integer_record(0, gain, 0, 1), type),
		 fold, &in, &none, &out);
	return out;
}

static struct view invert(struct stream_plan *plan, struct view sums, int64_t bias, bool root)
{
	struct view out = plan_temporary(plan, &sums, ODPU_SCALE);

	add_pass(plan,
		 lower_plain_stage(plan, ODPU_INVERT, integer_record(bias, 0, 0, 0), out.type),
		 root, &sums, &none, &out);
	return out;
}

/*
 * out = in * gain - offset. The input and the addend are rescaled alike, so the offset can be the
 * input, which the vector engine need not read again along a row.
 */
static void subtract(struct stream_plan *plan, const struct view *in, double gain,
		     const struct view *offset, const struct view *out)
{
	bool swaps = offset->at.storage;
	struct odpu_record record = integer_record(0, swaps ? -1 : gain, gain, 1);

	add_pass(plan, lower_plain_stage(plan, ODPU_ELEMENT, record, ODPU_S16), ODPU_MAP_COPY,
		 swaps ? offset : in, swaps ? in : &none, out);
}

/* out = in * scales * gain. The gain's power of two goes in first, where it costs no precision. */
static void apply_scales(struct stream_plan *plan, const struct view *in, const struct view *scales,
			 double gain, const struct view *out)
{
	int power = ilogb(gain);
	struct odpu_record record = integer_record(0, 0, 0, ldexp(gain, -power));

	record.first_shift = (int8_t)-power;
	add_pass(plan, lower_plain_stage(plan, ODPU_ELEMENT, record, ODPU_S16), ODPU_MAP_SCALE, in,
		 scales, out);
}

/* Hands an int16 result to the node's own output stage. */
static void finish(struct stream_plan *plan, const struct stream_step *stage,
		   const struct view operands[OPERAND_COUNT], const struct view *result)
{
	add_pass(plan, *stage, ODPU_MAP_COPY, result, &operands[OPERAND_ADDEND],
		 &operands[OPERAND_OUT]);
}

/* As reduce(), but given groups, yields [batch, groups, 1] from all the axes between. */
static struct view statistic(struct stream_plan *plan, enum odpu_fold fold, struct view in,
			     int64_t groups, enum odpu_type type, double gain)
{
	struct view sums = { .rank = 2, .dims = { in.dims[0], view_channels(&in) } };
	struct view operands[OPERAND_COUNT] = { [OPERAND_IN] = in };

	if (!groups)
		return reduce(plan, fold, in, type, gain);
	operands[OPERAND_OUT] = sums = plan_temporary(plan, &sums, ODPU_SUM);
	lower_global_window(plan,
			    (struct stream_step){ .opcode = ODPU_WINDOW, .function = (int)fold },
			    operands);
	return reduce(plan, ODPU_FOLD_SUM, view_split(sums, 1, sums.dims[1] / groups), type, gain);
}

/* Repeats each group's value for its channels, in a view that broadcasts to `like`. */
static struct view spread(struct stream_plan *plan, struct view values, int64_t groups,
			  const struct view *like)
{
	struct view shape = *like, out;

	if (!groups)
		return values;
	values.dims[2] = view_channels(like) / groups;
	values.strides[2] = 0;
	for (int axis = 1; axis < like->rank - 1; axis++)
		shape.dims[axis] = 1;
	out = plan_temporary(plan, &values, values.type);
	plan_add_copy(plan, &values, &out, false);
	view_reshape(&out, &shape);
	return out;
}

/* The largest power of two at which differences fit int16, and their squares the sum. */
static double norm_gain(enum odpu_type type, bool centre, int64_t count)
{
	double range = type == ODPU_U8 ? UINT8_MAX : centre ? UINT16_MAX : -INT16_MIN;
	double gain = !centre ? 1 : type == ODPU_U8 ? integer_headroom(DTYPE_UINT8) : 0.5;

	while (range * gain * range * gain * (double)count >= SUM_LIMIT)
		gain /= 2;
	return gain;
}

void lower_norm(struct lowering *lowering, const struct node *node)
{
	struct stream_plan *plan = lowering->plan;
	struct view operands[OPERAND_COUNT], scales, mean = none;
	struct stream_step stage = lower_stage(lowering, node, ODPU_ELEMENT, operands);
	struct view in = operands[OPERAND_IN], work = plan_temporary(plan, &in, ODPU_S16);
	int64_t groups = attr_int(node, "groups");
	int64_t count = groups ? view_elements(&in) / in.dims[0] / groups : view_channels(&in);
	bool centre = attr_int(node, "centre");
	double gain = norm_gain(in.type, centre, count);
	double unit = node->inputs[Q_INPUT]->quant.scales[0] / gain;
	double epsilon = attr_float(node, "epsilon") / (unit * unit) * (double)count;

	if (centre)
		mean = spread(
			plan,
			statistic(plan, ODPU_FOLD_SUM, in, groups, ODPU_S16, gain / (double)count),
			groups, &in);
	if (centre || gain != 1) {
		subtract(plan, &in, gain, &mean, &work);
		in = work;
	}
	scales = invert(plan, statistic(plan, ODPU_FOLD_SQUARES, in, groups, ODPU_SUM, 0),
			llround(fmin(epsilon, SUM_LIMIT)), true);
	scales = spread(plan, scales, groups, &in);
	apply_scales(plan, &in, &scales,
		     ldexp(sqrt((double)count), (int)attr_int(node, "fraction_bits")), &work);
	finish(plan, &stage, operands, &work);
}

/* exp() over the negative half of the table's range. */
static struct place exponential_table(struct lowering *lowering)
{
	const int middle = ODPU_TABLE_ENTRIES / 2;
	int16_t table[ODPU_TABLE_ENTRIES];

	if (lowering->exponential_table.storage)
		return lowering->exponential_table;
	for (int i = 0; i < ODPU_TABLE_ENTRIES; i++)
		table[i] = (int16_t)lround(INT16_MAX *
					   exp(EXP_RANGE * (double)min64(i - middle, 0) / middle));
	lowering->exponential_table = plan_constant(lowering->plan, table, sizeof(table));
	return lowering->exponential_table;
}

/* Writes exp(in - the row's maximum) to `out`. */
static void exponentiate(struct lowering *lowering, const struct view *in, double scale,
			 const struct view *out)
{
	struct stream_plan *plan = lowering->plan;
	/* A difference may saturate if its exponential is zero anyway. */
	double gain = in->type == ODPU_U8	       ? integer_headroom(DTYPE_UINT8)
		      : scale * INT16_MAX >= EXP_RANGE ? 1
						       : 0.5;
	struct view peak = reduce(plan, ODPU_FOLD_MAX, *in, ODPU_S16, gain);
	struct stream_step step = lower_plain_stage(
		plan, ODPU_ELEMENT, integer_record(0, scale / gain * -INT16_MIN / EXP_RANGE, 0, 1),
		ODPU_S16);

	subtract(plan, in, gain, &peak, out);
	step.table = exponential_table(lowering);
	add_pass(plan, step, ODPU_MAP_COPY, out, &none, out);
}

void lower_softmax(struct lowering *lowering, const struct node *node)
{
	struct view operands[OPERAND_COUNT];
	struct stream_step stage = lower_stage(lowering, node, ODPU_ELEMENT, operands);
	struct view work = plan_temporary(lowering->plan, &operands[OPERAND_IN], ODPU_S16);
	struct view scales;

	exponentiate(lowering, &operands[OPERAND_IN], node->inputs[Q_INPUT]->quant.scales[0],
		     &work);
	scales = invert(lowering->plan, reduce(lowering->plan, ODPU_FOLD_SUM, work, ODPU_SUM, 0), 0,
			false);
	apply_scales(lowering->plan, &work, &scales, 1 << PROBABILITY_BITS, &work);
	finish(lowering->plan, &stage, operands, &work);
}

/* All of an attention, or some of its heads and queries. Every view has the output's rank. */
struct attention {
	struct view operands[OPERAND_COUNT];
	struct packed_matrices keys, values;
	struct view scores, sums, totals; /* as each stage leaves them */
};

/*
 * The stages of a part alternate between the engines. So each part starts before the last two have
 * finished, and both engines have work.
 */
struct attention_line {
	struct lowering *lowering;
	const struct node *node;
	struct stream_step stage;
	int64_t key_count, row_bytes, part_bytes;
	bool overlaps;
	bool with_ones; /* the array has a spare output, in which the product totals each row too */
	struct attention scored, summed; /* a place is empty if it has no scores */
};

static void score(const struct attention_line *line, struct attention *part)
{
	struct stream_plan *plan = line->lowering->plan;
	struct odpu_record record = integer_record(0, attr_float(line->node, "score_gain"), 0, 1);
	struct view operands[OPERAND_COUNT] = { [OPERAND_IN] = part->operands[OPERAND_IN] };

	part->scores = part->operands[OPERAND_OUT];
	part->scores.dims[part->scores.rank - 1] = line->key_count;
	operands[OPERAND_OUT] = part->scores = plan_temporary(plan, &part->scores, ODPU_S16);
	lower_product(plan, lower_plain_stage(plan, ODPU_CONV, record, ODPU_S16), operands,
		      &part->keys);
}

static void sum_values(const struct attention_line *line, struct attention *part)
{
	struct stream_plan *plan = line->lowering->plan;
	struct view operands[OPERAND_COUNT] = { [OPERAND_IN] = part->scores };
	struct view sums = part->operands[OPERAND_OUT];
	const int64_t channels = view_channels(&sums);
	const int last = sums.rank - 1;

	exponentiate(line->lowering, &part->scores, attr_float(line->node, "score_scale"),
		     &part->scores);
	sums.dims[last] += line->with_ones;
	operands[OPERAND_OUT] = sums = plan_temporary(plan, &sums, ODPU_SUM);
	lower_product(plan, (struct stream_step){ .opcode = ODPU_CONV }, operands, &part->values);
	part->sums = view_slice(sums, last, 0, channels, 1);
	part->totals = line->with_ones ? view_slice(sums, last, channels, 1, 1)
				       : reduce(plan, ODPU_FOLD_SUM, part->scores, ODPU_SUM, 0);
}

static void divide_sums(const struct attention_line *line, const struct attention *part)
{
	struct stream_plan *plan = line->lowering->plan;
	struct view mean = plan_temporary(plan, &part->sums, ODPU_S16);
	struct view scales = invert(plan, part->totals, 0, false);

	apply_scales(plan, &part->sums, &scales,
		     integer_headroom(line->node->inputs[Q_VALUES]->dtype), &mean);
	finish(plan, &line->stage, part->operands, &mean);
}

/* Takes each part one stage further. `part` is the next one, or NULL. */
static void advance_line(struct attention_line *line, struct attention *part)
{
	if (part)
		score(line, part);
	if (line->scored.scores.at.storage)
		sum_values(line, &line->scored);
	if (line->summed.scores.at.storage)
		divide_sums(line, &line->summed);
	line->summed = line->scored;
	line->scored = part ? *part : (struct attention){ 0 };
}

static void empty_line(struct attention_line *line)
{
	advance_line(line, NULL);
	advance_line(line, NULL);
}

/* Cuts the work along its outer axes until each part's scores and sums fit on the chip. */
static void attend_in_parts(struct attention_line *line, struct attention whole, int axis)
{
	const struct view *out = &whole.operands[OPERAND_OUT];
	int64_t bytes = view_elements(out) / view_channels(out) * line->row_bytes;
	int64_t most = max64(line->part_bytes / (bytes / out->dims[axis]), 1);
	int64_t count = ceil_div(out->dims[axis], ceil_div(out->dims[axis], most));

	if (bytes <= line->part_bytes || axis == out->rank - 1) {
		advance_line(line, &whole);
		if (!line->overlaps)
			empty_line(line);
		return;
	}
	for (int64_t start = 0; start < out->dims[axis] && !line->lowering->plan->status;
	     start += count) {
		struct attention part = whole;
		struct view *views[] = { &part.operands[OPERAND_IN], &part.operands[OPERAND_ADDEND],
					 &part.operands[OPERAND_OUT], &part.keys.view,
					 &part.values.view };

		for (size_t i = 0; i < ARRAY_SIZE(views); i++)
			*views[i] = view_slice(*views[i], axis, start,
					       min64(count, out->dims[axis] - start), 1);
		attend_in_parts(line, part, axis + 1);
	}
}

void lower_attention(struct lowering *lowering, const struct node *node)
{
	const struct odpu_config *config = lowering->plan->config;
	struct view values = lower_view(lowering, node->inputs[Q_VALUES]);
	struct attention_line line = { lowering, node, .key_count = values.dims[values.rank - 2] };
	struct attention whole = { 0 };
	const struct view *out = &whole.operands[OPERAND_OUT];

	line.stage = lower_stage(lowering, node, ODPU_ELEMENT, whole.operands);
	whole.keys =
		lower_pack_matrices(lowering->plan, lower_view(lowering, node->inputs[Q_OPERAND]),
				    attr_int(node, "transpose_b"), false);
	line.with_ones = view_channels(&values) % config->matrix_channels;
	whole.values = lower_pack_matrices(lowering->plan, values, false, line.with_ones);
	if (lowering->plan->status)
		return;
	whole.operands[OPERAND_IN] = view_broadcast(whole.operands[OPERAND_IN], out, 1);
	whole.keys.view = view_broadcast(whole.keys.view, out, 0);
	whole.values.view = view_broadcast(whole.values.view, out, 0);
	line.row_bytes = line.key_count * 2 + view_channels(out) * 10;
	/* With too few queries in a part, the array would wait for its weights. */
	line.overlaps = !plan_is_whole(lowering->plan) &&
			line.row_bytes * (config->matrix_depth * 3 / 4) <= config->data_bytes / 8;
	line.part_bytes = config->data_bytes / (line.overlaps ? 8 : 4);
	attend_in_parts(&line, whole, 0);
	empty_line(&line);
}
