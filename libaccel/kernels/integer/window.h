/* SPDX-License-Identifier: MIT */
/* Packing inputs into patches, and folding each channel of a patch over a window. */
#ifndef LIBACCEL_KERNELS_INTEGER_WINDOW_H
#define LIBACCEL_KERNELS_INTEGER_WINDOW_H

INLINE void pack_bytes(uint8_t *to, ptrdiff_t pitch, const struct int_view *view, int pixels,
		       int bytes)
{
	const int whole = bytes / VECTOR_BYTES * VECTOR_BYTES;
	const ptrdiff_t stride = view->column_stride;
	const uint8_t *first = view->data;

	for (int pixel = 0; pixel < pixels; pixel++, to += pitch) {
		const uint8_t *from = first + pixel * stride;

		for (int i = 0; i < whole; i += VECTOR_BYTES)
			store_vector(to + i, load_vector(from + i));
		if (bytes > whole)
			store_vector(to + whole, load_bytes(from + whole, bytes - whole));
	}
}

#ifdef HAS_DOT
static void UKERNEL(u8_pack)(uint8_t *to, ptrdiff_t pitch, const struct int_view *from, int pixels,
			     int channels)
{
	pack_bytes(to, pitch, from, pixels, channels);
}
#endif

INLINE void pack_shorts(uint8_t *to, ptrdiff_t pitch, const struct int_view *view, int pixels,
			int channels)
{
	const int whole = channels / SHORT_LANES * SHORT_LANES, rest = channels - whole;
	const vshort zero = (vshort){ 0 } + (int16_t)view->zero_point;
	const ptrdiff_t stride = view->column_stride;
	const uint8_t *first = view->data;
	vshort rest_zero = { 0 };

	if (rest)
		rest_zero = (vshort)load_bytes((const uint8_t *)&zero, 2 * rest);
	for (int pixel = 0; pixel < pixels; pixel++, to += pitch) {
		const uint8_t *from = first + pixel * stride;

		for (int i = 0; i < whole; i += SHORT_LANES)
			store_vector(to + 2 * i,
				     (vint)(load_u8_shorts(from + i, SHORT_LANES) - zero));
		if (rest)
			store_vector(to + 2 * whole,
				     (vint)(load_u8_shorts(from + whole, rest) - rest_zero));
	}
}

static void UKERNEL(s16_pack)(uint8_t *to, ptrdiff_t pitch, const struct int_view *from, int pixels,
			      int channels)
{
	if (from->type == ODPU_S16)
		pack_bytes(to, pitch, from, pixels, 2 * channels);
	else if (channels == INT_GROUP)
		pack_shorts(to, pitch, from, pixels, INT_GROUP);
	else
		pack_shorts(to, pitch, from, pixels, channels);
	/* A vector of two lanes does not reach the end of the last quad. */
	for (int i = 0; SHORT_LANES < ODPU_BLOCK_DEPTH && i < pixels; i++)
		memset(to + i * pitch + 2 * channels, 0, pitch - 2 * channels);
}

INLINE vshort window_weights(const struct int_taps *taps, const uint8_t *tap, int channel,
			     int lanes)
{
	if (taps->wide_weights)
		return (vshort)load_bytes(tap + 2 * channel, 2 * lanes);
	return load_s8_shorts(tap + channel, lanes);
}

INLINE void window_store(int32_t *to, vint sums[2], vshort most, enum odpu_fold fold, bool resume)
{
	vint earlier[2];

	resume = resume && fold == ODPU_FOLD_MAX;
	if (resume)
		memcpy(earlier, to, sizeof(earlier));
	if (fold == ODPU_FOLD_MAX)
		multiply_shorts(sums, most, (vshort){ 0 } + 1);
	store_products(to, sums);
	for (int i = 0; resume && i < 2; i++)
		store_vector(to + i * LANES, int_max(earlier[i], load_vector(to + i * LANES)));
}

INLINE void window_tile(const struct int_taps *taps, int32_t (*out)[INT_PITCH], int position,
			int channel, int lanes, int positions, enum odpu_fold fold)
{
	const uint8_t *inputs[WINDOW_POSITIONS];
	vint sums[WINDOW_POSITIONS][2];
	vshort most[WINDOW_POSITIONS];

	UNROLL
	for (int p = 0; p < positions; p++) {
		inputs[p] = taps->input + taps->offsets[position + p] + 2 * channel;
		sums[p][0] = sums[p][1] = splat(0);
		most[p] = (vshort){ 0 } + INT16_MIN;
	}
	for_each_tap(tap, taps) {
		vshort weights = (vshort){ 0 } + 1;

		if (fold == ODPU_FOLD_WEIGHTED)
			weights = window_weights(taps, taps->weights + tap.weight, channel, lanes);
		UNROLL
		for (int p = 0; p < positions; p++) {
			vshort value = (vshort)load_vector(inputs[p] + tap.input);

			if (fold == ODPU_FOLD_MAX)
				most[p] = short_max(most[p], value);
			else
				multiply_shorts(sums[p], value,
						fold == ODPU_FOLD_SQUARES ? value : weights);
		}
	}
	UNROLL
	for (int p = 0; p < positions; p++)
		window_store(&out[position + p][channel], sums[p], most[p], fold, taps->resume);
}

INLINE void window(const struct int_taps *given, int32_t (*out)[INT_PITCH], enum odpu_fold fold)
{
	/* A copy, which the stores cannot alias. */
	const struct int_taps taps = *given;

	for (int channel = 0; channel < taps.channels; channel += SHORT_LANES) {
		int lanes = (int)min64(taps.channels - channel, SHORT_LANES), position = 0;

		for (; taps.positions - position > 2; position += WINDOW_POSITIONS)
			window_tile(&taps, out, position, channel, lanes, WINDOW_POSITIONS, fold);
		for (; position < taps.positions; position++)
			window_tile(&taps, out, position, channel, lanes, 1, fold);
	}
}

static void UKERNEL(s16_window)(const struct int_taps *taps, int32_t (*sums)[INT_PITCH])
{
	switch (taps->fold) {
	case ODPU_FOLD_SUM:
		window(taps, sums, ODPU_FOLD_SUM);
		break;
	case ODPU_FOLD_SQUARES:
		window(taps, sums, ODPU_FOLD_SQUARES);
		break;
	case ODPU_FOLD_MAX:
		window(taps, sums, ODPU_FOLD_MAX);
		break;
	case ODPU_FOLD_WEIGHTED:
		window(taps, sums, ODPU_FOLD_WEIGHTED);
	}
}

#endif
