// SPDX-License-Identifier: MIT
#include "compiler/graph/integer.h"

#include <math.h>

#include "compiler/base/util.h"
#include "uapi/odpu_isa.h"

static enum dtype weight_dtype(const int16_t *weights, const struct kernel_extent *extent)
{
	int64_t count =
		extent->groups * extent->outputs * extent->rows * extent->columns * extent->depth;
	int outside = 0;

	for (int64_t i = 0; i < count; i++)
		outside |= (weights[i] + 128) >> 8;
	return outside ? DTYPE_INT16 : DTYPE_INT8;
}

static void put_weight(void *packed, enum dtype dtype, int64_t index, int16_t weight)
{
	if (dtype == DTYPE_INT8)
		((int8_t *)packed)[index] = (int8_t)weight;
	else
		((int16_t *)packed)[index] = weight;
}

struct shape integer_matrix_shape(const struct kernel_extent *extent)
{
	return (struct shape){ 7,
			       { extent->groups, ceil_div(extent->outputs, ODPU_BLOCK_CHANNELS),
				 extent->rows, extent->columns,
				 ceil_div(extent->depth, ODPU_BLOCK_DEPTH), ODPU_BLOCK_CHANNELS,
				 ODPU_BLOCK_DEPTH } };
}

struct shape integer_depthwise_shape(const struct kernel_extent *extent)
{
	return (struct shape){
		3, { extent->rows, extent->columns, round_up(extent->groups, ODPU_BLOCK_CHANNELS) }
	};
}

struct tensor *integer_pack_matrix(struct graph *graph, const char *name, const int16_t *weights,
				   const struct kernel_extent *extent)
{
	const int64_t word = (int64_t)ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH;
	struct shape shape = integer_matrix_shape(extent);
	enum dtype dtype = weight_dtype(weights, extent);
	struct tensor *tensor = graph_add_constant(graph, name, dtype, &shape, NULL);
	int64_t taps = extent->rows * extent->columns;
	void *packed;

	if (!tensor)
		return NULL;
	packed = tensor_writable_data(tensor);
	for (int64_t channel = 0; channel < extent->groups * extent->outputs; channel++) {
		int64_t output = channel % extent->outputs;
		int64_t block =
			channel / extent->outputs * shape.dims[1] + output / ODPU_BLOCK_CHANNELS;

		for (int64_t tap = 0; tap < taps; tap++) {
			int64_t lane = (block * taps + tap) * shape.dims[4] * word +
				       output % ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH;

			for (int64_t i = 0; i < extent->depth; i++)
				put_weight(packed, dtype,
					   lane + i / ODPU_BLOCK_DEPTH * word +
						   i % ODPU_BLOCK_DEPTH,
					   *weights++);
		}
	}
	return tensor;
}

struct tensor *integer_pack_depthwise(struct graph *graph, const char *name, const int16_t *weights,
				      const struct kernel_extent *extent)
{
	struct shape shape = integer_depthwise_shape(extent);
	enum dtype dtype = weight_dtype(weights, extent);
	struct tensor *tensor = graph_add_constant(graph, name, dtype, &shape, NULL);

	for (int64_t channel = 0; tensor && channel < extent->groups; channel++) {
		for (int64_t tap = 0; tap < extent->rows * extent->columns; tap++)
			put_weight(tensor_writable_data(tensor), dtype,
				   tap * shape.dims[2] + channel, *weights++);
	}
	return tensor;
}

struct odpu_scale integer_scale(double gain)
{
	const int fraction_bits = 15;
	double multiplier;
	int exponent, shift;

	if (gain == 0 || !isfinite(gain))
		return (struct odpu_scale){ 0, 0 };
	/* Rounding can carry into the next power of two. */
	if (fabs(round(ldexp(frexp(gain, &exponent), fraction_bits))) > INT16_MAX)
		exponent++;
	shift = (int)clamp64(fraction_bits - ODPU_RESCALE_POINT - exponent, ODPU_SHIFT_MIN,
			     ODPU_SHIFT_MAX);
	multiplier = round(ldexp(gain, ODPU_RESCALE_POINT + shift));
	return (struct odpu_scale){ (int16_t)fmax(-INT16_MAX, fmin(INT16_MAX, multiplier)),
				    (int16_t)shift };
}

static void set_first(struct odpu_record *record, int64_t bias, double gain)
{
	struct odpu_scale scale = integer_scale(gain);

	bias = odpu_saturate(bias, ODPU_SUM_BITS);
	record->bias_low = (uint32_t)bias;
	record->bias_high = (int16_t)(bias >> 32);
	record->first_multiplier = scale.multiplier;
	record->first_shift = (int8_t)scale.shift;
}

struct odpu_record integer_record(int64_t bias, double first, double addend, double second)
{
	struct odpu_scale addend_scale = integer_scale(addend),
			  second_scale = integer_scale(second);
	struct odpu_record record = {
		.addend_multiplier = addend_scale.multiplier,
		.addend_shift = (int8_t)addend_scale.shift,
		.second_multiplier = second_scale.multiplier,
		.second_shift = (int8_t)second_scale.shift,
	};

	set_first(&record, bias, first);
	return record;
}

struct odpu_record integer_record_for_mean(const struct odpu_record *record, int64_t count)
{
	double gain = ldexp(record->first_multiplier, -ODPU_RESCALE_POINT - record->first_shift);
	struct odpu_record mean = *record;
	int64_t bias;

	count = max64(count, 1);
	if (__builtin_mul_overflow(odpu_record_bias(record), count, &bias))
		bias = record->bias_high < 0 ? INT64_MIN : INT64_MAX;
	set_first(&mean, bias, gain / (double)count);
	return mean;
}
