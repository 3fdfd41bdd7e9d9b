// SPDX-License-Identifier: MIT
/* The weights, records and tables of a frame's jobs. */
#include <math.h>
#include <string.h>

#include "compiler/codegen/pixel_plan.h"

#define MIX_BITS 13 /* blue takes over twice U */
#define MOST_FILTER_BITS 22

/* Multiplies by 2 to this power. */
static struct aligned_record scaling_record(int exponent, int64_t bias)
{
	return (struct aligned_record){ { .bias_low = (uint32_t)bias,
					  .bias_high = (int16_t)(bias >> 32),
					  .first_multiplier = ODPU_SCALE_ONE.multiplier,
					  .first_shift = (int8_t)(ODPU_SCALE_ONE.shift - exponent),
					  .second_multiplier = ODPU_SCALE_ONE.multiplier,
					  .second_shift = ODPU_SCALE_ONE.shift } };
}

/* The most bits of fraction with which the weights fit int16. */
static int filter_bits(const struct pixel_filter *filter, int outputs)
{
	float most = 0;
	int bits = 0;

	for (size_t i = 0; i < (size_t)outputs * filter->taps; i++)
		most = fmaxf(most, fabsf(filter->weights[i]));
	while (bits < MOST_FILTER_BITS && ldexpf(most, bits + 1) < INT16_MAX - 1)
		bits++;
	return bits;
}

/* Each weight carries the rounding of those before it, so that a flat area keeps its level. */
struct rounding {
	double scale, total;
	long given;
};

static int16_t round_weight(struct rounding *rounding, float weight)
{
	long before = rounding->given;

	rounding->total += weight;
	rounding->given = lrint(rounding->total * rounding->scale);
	return (int16_t)(rounding->given - before);
}

static void fill_tap(int16_t *tap, int16_t weight)
{
	for (int i = 0; i < PIXEL_CHUNK; i++)
		tap[i] = weight;
}

/* Within one tap of a conv, counted in weights. */
static int weight_index(int channel, int input, int depth)
{
	return channel / ODPU_BLOCK_CHANNELS * pixel_block_stride(depth, false) +
	       (input / ODPU_BLOCK_DEPTH * ODPU_BLOCK_CHANNELS + channel % ODPU_BLOCK_CHANNELS) *
		       ODPU_BLOCK_DEPTH +
	       input % ODPU_BLOCK_DEPTH;
}

/* Zeroes, which stay where they are until the next constant is added. NULL after a failure. */
static void *add_constant(struct pixel_plan *plan, int64_t bytes, int *offset)
{
	struct place place = plan_constant(&plan->base, NULL, bytes);

	*offset = (int)place.offset;
	return plan->base.status ? NULL : plan_constant_data(&plan->base, place);
}

static void set_channel(const struct pixel_plan *plan, int channel,
			struct pixel_constants *constants)
{
	const int bits = MIX_BITS + PIXEL_FRACTION_BITS;
	/* The least that the output stage sees, so that a half is rounded up as on the CPU. */
	double bias = plan->source->bias[channel] + ldexp(1, ODPU_SCALE_ONE.shift);

	for (int i = 0; i < MAX_PIXEL_CHANNELS; i++) {
		double share = plan->source->mix[channel][i];

		fill_tap(constants->mix_weights[channel][i],
			 (int16_t)lrint(ldexp(share, MIX_BITS)));
		bias += share * PIXEL_MIDDLE;
	}
	constants->mix[channel] = scaling_record(-bits, llrint(ldexp(bias, bits)));
	memcpy(constants->tables[channel].entries, plan->result->stored[channel],
	       PIXEL_LEVELS * sizeof(int16_t));
}

/* A channel's plane is a tap, and a pixel of it an input. */
static int interleaving_tap_bytes(const struct pixel_plan *plan)
{
	int pixels = plan->base.config->matrix_channels;

	return pixel_interleaves(plan->result)
		       ? pixel_conv_bytes(pixels * plan->result->channels, pixels, false)
		       : 0;
}

int pixel_fixed_bytes(const struct pixel_plan *plan)
{
	return (int)sizeof(struct pixel_constants) +
	       plan->result->channels * interleaving_tap_bytes(plan);
}

static void add_fixed(struct pixel_plan *plan, const int row_bits[], const int column_bits[])
{
	/* A level less 128, times 256, falls exactly on its table entry. */
	struct pixel_constants constants = { .look_up = scaling_record(8, 0),
					     .copy = scaling_record(0, 0) };
	int channels = plan->result->channels, pixels = plan->base.config->matrix_channels;
	int tap_bytes = interleaving_tap_bytes(plan), offset;
	int8_t *data = add_constant(plan, pixel_fixed_bytes(plan), &offset);

	if (!data)
		return;
	for (int i = 0; i < MAX_PIXEL_PLANES; i++) {
		constants.blend[i] = scaling_record(PIXEL_FRACTION_BITS - row_bits[i], 0);
		constants.resize[i] = scaling_record(-column_bits[i], 0);
	}
	for (int i = 0; i < channels; i++)
		set_channel(plan, i, &constants);
	memcpy(data, &constants, sizeof(constants));
	data += sizeof(constants);
	for (int i = 0; tap_bytes && i < pixels * channels; i++)
		data[i % channels * tap_bytes + weight_index(i, i / channels, pixels)] = 1;
}

static void add_padding(struct pixel_plan *plan)
{
	const struct pixel_result *result = plan->result;
	int count = PIXEL_PAD_RUN * result->channels;
	void *data = add_constant(plan, count << result->wide, &plan->padding);

	for (int i = 0; data && i < count; i++) {
		int channel = result->planar ? i / PIXEL_PAD_RUN : i % result->channels;

		if (result->wide)
			((int16_t *)data)[i] = result->stored[channel][PIXEL_PAD];
		else
			((uint8_t *)data)[i] = (uint8_t)result->stored[channel][PIXEL_PAD];
	}
}

static void add_row_weights(struct pixel_plan *plan, int plane, int bits)
{
	const struct pixel_filter *filter = &plan->source->planes[plane].y;
	const float *weight = filter->weights;
	int rows = plan->result->rows;
	int16_t *tap = add_constant(plan, (int64_t)rows * filter->taps * PIXEL_TAP_BYTES,
				    &plan->row_weights[plane]);

	for (int row = 0; tap && row < rows; row++) {
		struct rounding rounding = { .scale = ldexp(1, bits) };

		for (int i = 0; i < filter->taps; i++, tap += PIXEL_CHUNK)
			fill_tap(tap, round_weight(&rounding, *weight++));
	}
}

/* A band matrix, with zeroes for the bytes of the other components. */
static int add_block(struct pixel_plan *plan, const struct pixel_group *group,
		     struct pixel_span block, int bits)
{
	const struct pixel_filter *filter = &group->x;
	const float *weight = filter->weights + (size_t)block.first * filter->taps;
	int depth = pixel_group_span(group, block).count, offset;
	int16_t *weights = add_constant(plan, pixel_conv_bytes(block.count, depth, true), &offset);

	for (int column = 0; weights && column < block.count; column++) {
		int first = filter->first[block.first + column] - filter->first[block.first];
		struct rounding rounding = { .scale = ldexp(1, bits) };

		for (int i = first; i < first + filter->taps; i++)
			weights[weight_index(column, i * group->sample_bytes, depth)] =
				round_weight(&rounding, *weight++);
	}
	return (int)plan_share_constant(&plan->base, (struct place){ STORAGE_PROGRAM, offset })
		.offset;
}

static void add_column_weights(struct pixel_plan *plan, int group, int bits)
{
	int columns = plan->result->columns, size = plan->layout.block;
	int *offsets = arena_alloc(&plan->base.arena, ceil_div(columns, size), sizeof(*offsets));

	plan->column_weights[group] = offsets;
	if (!plan_allocated(&plan->base, offsets))
		return;
	for (int first = 0; first < columns; first += size)
		*offsets++ = add_block(plan, &plan->source->groups[group],
				       pixel_piece(first, size, columns), bits);
}

void pixel_add_constants(struct pixel_plan *plan)
{
	const struct pixel_source *source = plan->source;
	int row_bits[MAX_PIXEL_PLANES] = { 0 }, column_bits[MAX_PIXEL_PLANES] = { 0 };

	for (int i = 0; i < source->plane_count; i++)
		row_bits[i] = filter_bits(&source->planes[i].y, plan->result->rows);
	for (int i = 0; i < source->group_count; i++)
		column_bits[i] = filter_bits(&source->groups[i].x, plan->result->columns);
	add_fixed(plan, row_bits, column_bits);
	add_padding(plan);
	for (int i = 0; i < source->plane_count; i++)
		add_row_weights(plan, i, row_bits[i]);
	for (int i = 0; i < source->group_count; i++)
		add_column_weights(plan, i, column_bits[i]);
}
