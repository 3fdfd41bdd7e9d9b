/* SPDX-License-Identifier: MIT */
/*
 * The 16-bit float types, as their bits. Narrowing rounds to nearest, ties to even. There are no
 * branches, so that loops of these vectorise.
 */
#ifndef COMPILER_GRAPH_HALF_H
#define COMPILER_GRAPH_HALF_H

#include <stdint.h>

union float_bits {
	float value;
	uint32_t bits;
};

/* The difference of the two types' exponent biases, at float32's exponent. */
#define FLOAT16_REBIAS ((127U - 15U) << 23)

static inline uint32_t bits_of_float(float value)
{
	return (union float_bits){ .value = value }.bits;
}

static inline float float_of_bits(uint32_t bits)
{
	return (union float_bits){ .bits = bits }.value;
}

static inline uint32_t choose_bits(int condition, uint32_t yes, uint32_t no)
{
	return no ^ ((yes ^ no) & -(uint32_t)condition);
}

static inline uint32_t shift_to_even(uint32_t bits, int shift)
{
	return (bits + (1U << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline float float16_to_float(uint16_t bits)
{
	int32_t magnitude = bits & 0x7fff;
	uint32_t normal = ((uint32_t)magnitude << 13) + FLOAT16_REBIAS +
			  choose_bits(magnitude >= 0x7c00, FLOAT16_REBIAS, 0);
	uint32_t subnormal = bits_of_float((float)magnitude * 0x1p-24F);

	return float_of_bits(choose_bits(magnitude < 0x400, subnormal, normal) | (bits & 0x8000U)
											 << 16);
}

static inline uint16_t float16_from_float(float value)
{
	uint32_t bits = bits_of_float(value) & INT32_MAX;
	float magnitude = float_of_bits(bits);
	/* Beside 0.5, a float's last bit is worth the smallest float16. */
	uint32_t subnormal = bits_of_float(magnitude + 0.5F) - bits_of_float(0.5F);
	uint32_t result = shift_to_even(bits - FLOAT16_REBIAS, 13);

	result = choose_bits(magnitude < 0x1p-14F, subnormal, result);
	result = choose_bits(magnitude >= 65520, 0x7c00, result);
	result = choose_bits(__builtin_isnan(value) != 0, 0x7e00, result);
	return (uint16_t)(result | (bits_of_float(value) >> 16 & 0x8000));
}

static inline float bfloat16_to_float(uint16_t bits)
{
	return float_of_bits((uint32_t)bits << 16);
}

static inline uint16_t bfloat16_from_float(float value)
{
	uint32_t bits = bits_of_float(value);

	return (uint16_t)choose_bits(__builtin_isnan(value) != 0, bits >> 16 | 0x40,
				     shift_to_even(bits, 16));
}

#endif
