/* SPDX-License-Identifier: MIT */
/*
 * Products of bytes without VNNI. vpmaddubsw adds two products in 16 bits, where they may not fit,
 * and widening each result costs as much again. But the inputs and the weights of real layers are
 * mostly small, and by the Cauchy-Schwarz inequality a sum of products is at most the product of
 * their norms. So inputs are packed in bundles, each with its norm. Where that proves it exact, a
 * bundle's products are summed in 16 bits and widened once. The few others are multiplied as int16.
 *
 * A 16-bit lane takes the same half of each of a bundle's quads: eight products.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_BUNDLES_AVX2_H
#define LIBACCEL_KERNELS_INTEGER_BUNDLES_AVX2_H

#define BUNDLE_QUADS (INT_BUNDLE_DEPTH / ODPU_BLOCK_DEPTH)
/* A packed zero point is no higher, which leaves room for a pair of inputs to stay within 256. */
#define HIGHEST_ZERO 80
#define SUITS_SAMPLES 32

INLINE int packed_zero(int zero_point)
{
	return zero_point < HIGHEST_ZERO ? zero_point : HIGHEST_ZERO;
}

/* Half the squared norm of each half of two bundles, rounded up; or over INT16_MAX - 1. */
INLINE __m256i measure_inputs(__m256i inputs, __m256i packed, int zero_point, bool centred)
{
	const __m256i zero = _mm256_set1_epi8((char)zero_point);
	const __m256i below = _mm256_subs_epu8(zero, inputs);
	__m256i size = inputs, norms;

	if (!centred)
		size = _mm256_or_si256(_mm256_subs_epu8(inputs, zero), below);
	/* Half of 255 counts as negative, which reads as huge. */
	norms = _mm256_maddubs_epi16(size, _mm256_avg_epu8(size, _mm256_setzero_si256()));
	if (!centred) {
		const __m256i wrapped = _mm256_subs_epu8(below, _mm256_set1_epi8(HIGHEST_ZERO));
		const __m256i pairs = _mm256_maddubs_epi16(packed, _mm256_set1_epi8(1));
		const __m256i excess = wrapped | _mm256_subs_epu16(pairs, _mm256_set1_epi16(256));

		norms |= _mm256_sign_epi16(_mm256_set1_epi16(INT16_MIN), excess);
	}
	norms = _mm256_adds_epu16(norms, _mm256_shuffle_epi32(norms, 0x4e));
	norms = _mm256_adds_epu16(norms, _mm256_shuffle_epi32(norms, 0xb1));
	return _mm256_max_epu16(norms, _mm256_srli_epi32(norms, 16));
}

INLINE void store_bundle(uint8_t *to, __m128i inputs, __m128i norm)
{
	_mm_storeu_si128((__m128i *)to, inputs);
	_mm_storeu_si32(to + INT_BUNDLE_DEPTH, norm);
}

/* One bundle, or two. */
INLINE void pack_vector(uint8_t *to, ptrdiff_t plane, __m256i inputs, int zero_point, bool centred,
			bool two)
{
	const __m256i lowering = _mm256_set1_epi8((char)(zero_point - packed_zero(zero_point)));
	const __m256i packed = centred ? inputs : _mm256_sub_epi8(inputs, lowering);
	const __m256i norms = measure_inputs(inputs, packed, zero_point, centred);

	store_bundle(to, _mm256_castsi256_si128(packed), _mm256_castsi256_si128(norms));
	if (two)
		store_bundle(to + plane, _mm256_extracti128_si256(packed, 1),
			     _mm256_extracti128_si256(norms, 1));
}

INLINE void pack_bundles(uint8_t *to, ptrdiff_t plane, struct int_view view, int pixels,
			 int channels, bool centred)
{
	const int rest = channels % VECTOR_BYTES, whole = channels - rest;
	const vint zero = splat((int32_t)(view.zero_point * 0x01010101U));
	const vint filler = zero ^ load_bytes((const uint8_t *)&zero, rest);

	for (int pixel = 0; pixel < pixels; pixel++, to += INT_BUNDLE_BYTES) {
		const uint8_t *from = view.data + pixel * view.column_stride;
		ptrdiff_t at = 0;

		for (int i = 0; i < whole; i += VECTOR_BYTES, at += 2 * plane)
			pack_vector(to + at, plane, (__m256i)load_vector(from + i), view.zero_point,
				    centred, true);
		if (rest)
			pack_vector(to + at, plane,
				    (__m256i)(load_bytes(from + whole, rest) | filler),
				    view.zero_point, centred, rest > INT_BUNDLE_DEPTH);
	}
}

static void UKERNEL(bundles_pack)(uint8_t *to, ptrdiff_t plane, const struct int_view *from,
				  int pixels, int channels)
{
	if (from->zero_point)
		pack_bundles(to, plane, *from, pixels, channels, false);
	else
		pack_bundles(to, plane, *from, pixels, channels, true);
}

/* A block's weights for one bundle. Those beyond the last quad are zeroes. */
struct bundle_weights {
	__m256i quads[BUNDLE_QUADS][2];
};

INLINE struct bundle_weights load_bundle_weights(const uint8_t *from, int quads)
{
	struct bundle_weights weights;

	for_each_vector(i, 2 * BUNDLE_QUADS)
		weights.quads[i / 2][i % 2] =
			(__m256i)(i / 2 < quads ? load_vector(from + i * VECTOR_BYTES) : splat(0));
	return weights;
}

/* The square of -128 counts as negative, which reads as more. */
INLINE __m256i add_squares(__m256i norms, __m256i sizes)
{
	return _mm256_adds_epu16(norms, _mm256_maddubs_epi16(sizes, sizes));
}

/*
 * The most that measure_inputs() may give for the sums with these weights to fit. If no input is
 * negative, weights of opposite signs cannot add up, and each sign has a norm of its own.
 */
INLINE uint16_t input_limit(const struct bundle_weights *weights, int quads, bool centred)
{
	__m256i norms[2][2] = { 0 }, most;
	uint32_t norm;

	for_each_vector(i, 2 * quads) {
		const __m256i quad = weights->quads[i / 2][i % 2];
		const __m256i positive = _mm256_max_epi8(quad, _mm256_setzero_si256());

		if (centred) {
			norms[0][i % 2] = add_squares(norms[0][i % 2], positive);
			norms[1][i % 2] =
				add_squares(norms[1][i % 2], _mm256_sub_epi8(positive, quad));
		} else {
			norms[0][i % 2] = add_squares(norms[0][i % 2], _mm256_abs_epi8(quad));
		}
	}
	most = ~_mm256_max_epu16(_mm256_max_epu16(norms[0][0], norms[0][1]),
				 _mm256_max_epu16(norms[1][0], norms[1][1]));
	norm = (uint16_t)~_mm_cvtsi128_si32(_mm_minpos_epu16(
		_mm_min_epu16(_mm256_castsi256_si128(most), _mm256_extracti128_si256(most, 1))));
	if (norm == UINT16_MAX)
		norm = 2 * BUNDLE_QUADS * INT8_MIN * INT8_MIN;
	return (uint16_t)min64(INT16_MAX * INT16_MAX / 2 / (norm + 1), INT16_MAX - 1);
}

INLINE uint16_t bundle_norm(const uint8_t *bundle)
{
	return (uint16_t)read_part(bundle + INT_BUNDLE_DEPTH, 2);
}

/* A position's inputs, among those of a bundle, and its sums, among those of a block. */
struct bundle_place {
	int32_t input, sums;
};

/* Positions that are evenly spaced. Looking each one up would take a quarter as long again. */
struct bundle_run {
	struct bundle_place first;
	int32_t end; /* of the sums */
};

/* One bundle of each position's inputs, by one block of channels. */
struct bundle_step {
	const struct bundle_run *runs, *end;
	ptrdiff_t input_step;
	const uint8_t *inputs, *weights;
	int32_t *sums;
	int quads, zero_point;
	bool first;
};

static void multiply_as_shorts(struct bundle_step step, const struct bundle_place *places,
			       int count)
{
	const struct bundle_weights bytes = load_bundle_weights(step.weights, step.quads);
	const __m128i lowering =
		_mm_set1_epi8((char)(step.zero_point - packed_zero(step.zero_point)));
	vint weights[2 * BUNDLE_QUADS][2];

	for_each_vector(i, 4 * BUNDLE_QUADS)
		weights[i / 2][i % 2] = load_pair((const uint8_t *)&bytes.quads[i / 4][i % 2],
						  i / 2 % 2, PRODUCT_S16, INT_PART_WHOLE);
	for (int p = 0; p < count; p++) {
		const __m128i packed = load_half(step.inputs + places[p].input, INT_BUNDLE_DEPTH);
		/* In memory, from where a broadcast costs nothing. */
		const volatile vint inputs =
			(vint)((vshort)_mm256_cvtepu8_epi16(_mm_add_epi8(packed, lowering)) -
			       (int16_t)step.zero_point);
		int32_t *to = step.sums + places[p].sums;
		vint sums[2];

		for_each_vector(v, 2)
			sums[v] = step.first ? splat(0) : load_vector(to + v * LANES);
		for_each_vector(i, 2 * BUNDLE_QUADS) {
			const vint pair = splat(inputs[i]);

			for_each_vector(v, 2)
				sums[v] = dot_shorts(sums[v], pair, weights[i][v]);
		}
		for_each_vector(v, 2)
			store_vector(to + v * LANES, sums[v]);
	}
}

/* The 16-bit sums may wrap on their way. */
INLINE void multiply_as_bytes(int32_t *to, const uint8_t *inputs,
			      const struct bundle_weights *weights, const __m256i initial[2],
			      int quads, bool first)
{
	__m256i sums[2] = { initial[0], initial[1] };

	for_each_vector(i, 2 * quads) {
		const vint quad = splat(read_s32(inputs + i / 2 * ODPU_BLOCK_DEPTH));

		sums[i % 2] = _mm256_add_epi16(
			sums[i % 2],
			_mm256_maddubs_epi16((__m256i)quad, weights->quads[i / 2][i % 2]));
	}
	for_each_vector(v, 2) {
		const vint sum = (vint)_mm256_madd_epi16(sums[v], _mm256_set1_epi16(1));

		store_vector(to + v * LANES,
			     first ? sum : wrapping_add(sum, load_vector(to + v * LANES)));
	}
}

/* The weights stay in registers for all positions. */
INLINE void multiply_bundle(struct bundle_step step, int quads, bool first, bool centred)
{
	const struct bundle_weights weights = load_bundle_weights(step.weights, step.quads);
	const uint16_t limit = input_limit(&weights, quads, centred);
	struct bundle_place large[INT_POSITIONS];
	__m256i initial[2] = { 0 };
	int count = 0;

	if (!centred) {
		const __m256i zero = _mm256_set1_epi8((char)packed_zero(step.zero_point));

		for_each_vector(i, 2 * quads)
			initial[i % 2] = _mm256_sub_epi16(
				initial[i % 2],
				_mm256_maddubs_epi16(zero, weights.quads[i / 2][i % 2]));
	}
	for (const struct bundle_run *run = step.runs; run != step.end; run++) {
		const int32_t *end = step.sums + run->end;
		const uint8_t *inputs = step.inputs + run->first.input;

		for (int32_t *to = step.sums + run->first.sums; to != end;
		     to += INT_PITCH, inputs += step.input_step) {
			if (__builtin_expect(bundle_norm(inputs) <= limit, 1))
				multiply_as_bytes(to, inputs, &weights, initial, quads, first);
			else
				large[count++] =
					(struct bundle_place){ (int32_t)(inputs - step.inputs),
							       (int32_t)(to - step.sums) };
		}
	}
	if (count)
		multiply_as_shorts(step, large, count);
}

INLINE void multiply_any_bundle(struct bundle_step step, int quads_left, bool centred)
{
	step.quads = BUNDLE_QUADS;
	if (quads_left >= BUNDLE_QUADS && !step.first) {
		multiply_bundle(step, BUNDLE_QUADS, false, centred);
		return;
	}
	step.quads = (int)min64(quads_left, BUNDLE_QUADS);
	if (step.first)
		multiply_bundle(step, BUNDLE_QUADS, true, centred);
	else if (quads_left > BUNDLE_QUADS / 2)
		multiply_bundle(step, BUNDLE_QUADS, false, centred);
	else
		multiply_bundle(step, BUNDLE_QUADS / 2, false, centred);
}

INLINE void multiply_block(struct bundle_step step, const struct int_taps *taps, bool centred)
{
	const uint8_t *block = step.weights;

	for_each_tap(tap, taps) {
		step.inputs = taps->input + tap.input;
		step.weights = block + tap.weight;
		for (int left = taps->quads; left > 0; left -= BUNDLE_QUADS, step.first = false) {
			for_each_vector(i, BUNDLE_QUADS)
				__builtin_prefetch(
					(const void *)((uintptr_t)step.weights +
						       (2 * BUNDLE_QUADS + i) * QUAD_BYTES));
			multiply_any_bundle(step, left, centred);
			step.inputs += taps->input_plane;
			step.weights += BUNDLE_QUADS * QUAD_BYTES;
		}
	}
}

static int find_runs(const struct int_taps *taps, int32_t step, struct bundle_run *runs)
{
	int count = 0;

	for (int p = 0, end; p < taps->positions; p = end) {
		for (end = p + 1;
		     end < taps->positions && taps->slots[end] == taps->slots[end - 1] + 1 &&
		     taps->offsets[end] == taps->offsets[end - 1] + step;
		     end++)
			;
		runs[count++] =
			(struct bundle_run){ { taps->offsets[p], taps->slots[p] * INT_PITCH },
					     (taps->slots[p] + end - p) * INT_PITCH };
	}
	return count;
}

static void UKERNEL(bundles_igemm)(const struct int_taps *given, int32_t (*sums)[INT_PITCH])
{
	/* A copy, which the stores cannot alias. */
	const struct int_taps taps = *given;
	const int32_t spacing = taps.positions > 1 ? taps.offsets[1] - taps.offsets[0] : 0;
	struct bundle_run runs[INT_POSITIONS];
	struct bundle_step step = { runs, runs + find_runs(&taps, spacing, runs), spacing,
				    .zero_point = taps.zero_point, .first = !taps.resume };

	for (int block = 0; block * ODPU_BLOCK_CHANNELS < taps.channels; block++) {
		step.sums = (int32_t *)sums + block * ODPU_BLOCK_CHANNELS;
		step.weights = taps.weights + block * taps.weight_block;
		if (taps.zero_point)
			multiply_block(step, &taps, false);
		else
			multiply_block(step, &taps, true);
	}
}

/* Judges by a sample, spread over the input and the weights. */
static bool UKERNEL(bundles_suit)(struct int_extent inputs, const struct int_view *in,
				  const uint8_t *weights, ptrdiff_t block_stride, int blocks)
{
	const int bundles = inputs.channels / INT_BUNDLE_DEPTH;
	int large = 0;

	for (int i = 0; bundles && i < SUITS_SAMPLES; i++) {
		const int bundle = i * bundles / SUITS_SAMPLES, across = i * 13 % SUITS_SAMPLES;
		const struct bundle_weights sample = load_bundle_weights(
			weights + i % blocks * block_stride + bundle * BUNDLE_QUADS * QUAD_BYTES,
			BUNDLE_QUADS);
		const uint8_t *pixel =
			in->data + (int64_t)i * inputs.rows / SUITS_SAMPLES * in->row_stride +
			(int64_t)across * inputs.columns / SUITS_SAMPLES * in->column_stride;
		uint8_t packed[INT_BUNDLE_BYTES];

		pack_vector(
			packed, 0,
			(__m256i)load_bytes(pixel + bundle * INT_BUNDLE_DEPTH, INT_BUNDLE_DEPTH),
			in->zero_point, !in->zero_point, false);
		large += bundle_norm(packed) > input_limit(&sample, BUNDLE_QUADS, !in->zero_point);
	}
	return bundles && 8 * large < SUITS_SAMPLES;
}

#endif
