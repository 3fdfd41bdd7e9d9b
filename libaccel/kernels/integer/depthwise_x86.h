/* SPDX-License-Identifier: MIT */
/*
 * Depthwise layers on x86's dot products. The input rows under a row of outputs are interleaved, so
 * that a lane holds one channel of four rows of bytes, or of two of int16: a band. One product then
 * takes all of a band's taps in a column.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_DEPTHWISE_X86_H
#define LIBACCEL_KERNELS_INTEGER_DEPTHWISE_X86_H

#define DEPTHWISE_POSITIONS 7

/* The channels that one vector of a row holds. Each pixel of a band takes `height` vectors. */
struct slice {
	int height, channel, lanes;
	int bands, span;
	vint *weights, *inputs;
	vint blank;
};

INLINE vint dot_band(vint sum, vint inputs, vint weights, int height)
{
#ifdef HAS_DOT
	if (height == 4)
		return dot_bytes(sum, inputs, weights);
#endif
	(void)height;
	return dot_shorts(sum, inputs, weights);
}

INLINE void zip_rows(vint *band, const vint *rows, int height)
{
	if (height == 4)
		zip_bytes(band, rows);
	else
		zip_shorts(band, (vshort)rows[0], (vshort)rows[1]);
}

INLINE vint load_row_weights(const struct int_depthwise *layer, const struct slice *slice, int row,
			     int column)
{
	const uint8_t *tap;

	if (row >= layer->y.taps)
		return splat(0);
	tap = layer->weights + row * layer->weight_row + column * layer->weight_column;
	if (layer->wide_weights)
		return load_bytes(tap + 2 * slice->channel, 2 * slice->lanes);
	return slice->height == 4 ? load_bytes(tap + slice->channel, slice->lanes)
				  : (vint)load_s8_shorts(tap + slice->channel, slice->lanes);
}

/* Also finds what the sums start from, which takes off the zero points. */
INLINE void zip_weights(const struct int_depthwise *layer, const struct slice *slice, vint *initial)
{
	vint *to = slice->weights;

	for_each_vector(i, slice->height)
		initial[i] = splat(0);
	for (int band = 0; band < slice->bands; band++) {
		for (int column = 0; column < layer->x.taps; column++, to += slice->height) {
			vint rows[4];

			for_each_vector(i, slice->height)
				rows[i] = load_row_weights(layer, slice, band * slice->height + i,
							   column);
			zip_rows(to, rows, slice->height);
			for_each_vector(i, slice->height)
				initial[i] =
					dot_band(initial[i], slice->blank, to[i], slice->height);
		}
	}
	for_each_vector(i, slice->height)
		initial[i] = -initial[i];
}

/* Where a band's rows are read. One in the padding reads the same blank pixel throughout. */
struct band_rows {
	const uint8_t *data[4];
	ptrdiff_t strides[4];
};

INLINE void zip_pixels(vint *to, struct band_rows from, int count, int height, int lanes,
		       int vectors, bool widens)
{
	for (int pixel = 0; pixel < count; pixel++, to += height) {
		vint rows[4], band[4];

		if (widens) {
			zip_widened(band, from.data[0], from.data[1], lanes);
		} else {
			for_each_vector(i, height)
				rows[i] = load_bytes(from.data[i], height == 4 ? lanes : 2 * lanes);
			zip_rows(band, rows, height);
		}
		for_each_vector(i, height)
			from.data[i] += from.strides[i];
		for_each_vector(i, vectors)
			to[i] = band[i];
	}
}

/* From a row's first band on. The columns from `begin` to `end` lie inside the input, at `first`.
 */
INLINE void zip_inputs(const struct int_depthwise *layer, const struct slice *slice, int row,
		       int bands, const uint8_t *first, int begin, int end)
{
	const struct odpu_axis *y = &layer->y;
	const int64_t top = y->origin + (int64_t)(layer->row + row) * y->stride;
	const int height = slice->height, lanes = slice->lanes, count = end - begin;
	const int taps = y->taps + (bands - slice->bands) * height;
	const bool widens = height == 2 && layer->in.type == ODPU_U8;
	const vint blank = splat((int32_t)(layer->in.zero_point * 0x01010101U));

	for (int band = 0; band < bands; band++) {
		vint *to = slice->inputs + (band * slice->span + begin) * height;
		struct band_rows from;

		for_each_vector(i, height) {
			const int tap = band * height + i;
			const int64_t input = top + (int64_t)tap * y->dilation;
			const bool inside = tap < taps && input >= 0 && input < y->size;

			from.data[i] = inside ? first + input * layer->in.row_stride
					      : (const uint8_t *)&blank;
			from.strides[i] = inside ? layer->in.column_stride : 0;
		}
		if (lanes == height * LANES && widens)
			zip_pixels(to, from, count, height, height * LANES, height, true);
		else if (lanes == height * LANES)
			zip_pixels(to, from, count, height, height * LANES, height, false);
		else if (lanes <= 2 * LANES)
			zip_pixels(to, from, count, height, lanes, 2, widens);
		else
			zip_pixels(to, from, count, height, lanes, height, widens);
	}
}

typedef vint depthwise_sums[DEPTHWISE_POSITIONS][DEPTHWISE_VECTORS];

/* For a kernel of any width: each tap reads all of its inputs. */
INLINE void add_band(depthwise_sums sums, const vint *inputs, const vint *weights,
		     const struct odpu_axis *x, int height)
{
	for (int tap = 0; tap < x->taps; tap++, weights += height) {
		for_each_vector(p, DEPTHWISE_POSITIONS) {
			const vint *input = inputs + (p * x->stride + tap * x->dilation) * height;

			for_each_vector(v, DEPTHWISE_VECTORS)
				sums[p][v] = dot_band(sums[p][v], input[v], weights[v], height);
		}
	}
}

/* For a constant width and stride: the weights are in registers, and each input is read once. */
INLINE void slide_band(depthwise_sums sums, const vint *inputs, const vint *weights, int taps,
		       int stride, int height)
{
	for_each_vector(column, (DEPTHWISE_POSITIONS - 1) * stride + taps) {
		for_each_vector(v, DEPTHWISE_VECTORS) {
			const vint input = inputs[column * height + v];

			for_each_vector(p, DEPTHWISE_POSITIONS) {
				const int tap = column - p * stride;

				if (tap >= 0 && tap < taps)
					sums[p][v] = dot_band(sums[p][v], input,
							      weights[tap * height + v], height);
			}
		}
	}
}

/* With `taps` of 0, the kernel's width and stride are the layer's. */
INLINE void multiply_row(const struct odpu_axis *x, const struct slice *slice, const vint *initial,
			 int32_t (*out)[INT_PITCH], int columns, int taps, int stride)
{
	const int height = slice->height;

	for (int first = 0; first * LANES < slice->lanes; first += DEPTHWISE_VECTORS) {
		for (int column = 0; column < columns; column += DEPTHWISE_POSITIONS) {
			const vint *inputs = slice->inputs + column * stride * height + first;
			const vint *weights = slice->weights + first;
			int32_t *to = &out[column][slice->channel + first * LANES];
			int bands = slice->bands;
			depthwise_sums sums;

			for_each_vector(i, DEPTHWISE_POSITIONS * DEPTHWISE_VECTORS)
				sums[i / DEPTHWISE_VECTORS][i % DEPTHWISE_VECTORS] =
					initial[first + i % DEPTHWISE_VECTORS];
			do {
				if (taps)
					slide_band(sums, inputs, weights, taps, stride, height);
				else
					add_band(sums, inputs, weights, x, height);
				inputs += slice->span * height;
				weights += x->taps * height;
			} while (--bands);
			for_each_vector(p, DEPTHWISE_POSITIONS) {
				/* The next row's sums may be there already. */
				if (column + p >= columns)
					break;
				for_each_vector(v, DEPTHWISE_VECTORS)
					store_vector(to + p * INT_PITCH + v * LANES, sums[p][v]);
			}
		}
	}
}

INLINE void depthwise_row(const struct odpu_axis *x, const struct slice *slice, const vint *initial,
			  int32_t (*out)[INT_PITCH], int columns)
{
#define COMMON(width, step)                                                  \
	if (x->taps == (width) && x->stride == (step) && x->dilation == 1) { \
		multiply_row(x, slice, initial, out, columns, width, step);  \
		return;                                                      \
	}
	COMMON(3, 1)
	COMMON(3, 2)
	COMMON(5, 1)
	COMMON(7, 1)
#undef COMMON
	multiply_row(x, slice, initial, out, columns, 0, x->stride);
}

INLINE void depthwise_slice(struct int_extent extent, const struct int_depthwise *layer,
			    struct slice slice, int32_t (*sums)[INT_PITCH])
{
	const struct odpu_axis *x = &layer->x;
	const int64_t left = x->origin + (int64_t)layer->column * x->stride;
	const int begin = (int)clamp64(-left, 0, slice.span);
	const int end = (int)clamp64(x->size - left, begin, slice.span);
	/* Rows of outputs that are so far apart have all but one of their bands in common. */
	const int64_t reach = (int64_t)slice.height * layer->y.dilation;
	const int period = reach % layer->y.stride
				   ? extent.rows
				   : (int)min64(reach / layer->y.stride, extent.rows);
	vint initial[4];

	zip_weights(layer, &slice, initial);
	for (int band = 0; band < slice.bands + (extent.rows - 1) / period; band++) {
		vint *pixels = slice.inputs + band * slice.span * slice.height;

		for (int i = 0; i < begin * slice.height; i++)
			pixels[i] = slice.blank;
		for (int i = end * slice.height; i < slice.span * slice.height; i++)
			pixels[i] = slice.blank;
	}
	for (int phase = 0; phase < min64(period, extent.rows); phase++) {
		struct slice rest = slice;

		if (begin < end)
			zip_inputs(layer, &slice, phase,
				   slice.bands + (extent.rows - 1 - phase) / period,
				   layer->in.data + (left + begin) * layer->in.column_stride +
					   (slice.channel << (layer->in.type == ODPU_S16)),
				   begin, end);
		for (int row = phase; row < extent.rows; row += period) {
			depthwise_row(x, &rest, initial, sums + row * extent.columns,
				      extent.columns);
			rest.inputs += slice.span * slice.height;
		}
	}
}

INLINE void depthwise(struct int_extent extent, const struct int_depthwise *given, vint *scratch,
		      int32_t (*sums)[INT_PITCH], int height)
{
	/* A copy, which the stores cannot alias. */
	const struct int_depthwise layer = *given;
	const uint32_t spread = height == 4 ? 0x01010101 : 0x00010001;
	struct slice slice = { .height = height,
			       .bands = (int)ceil_div(layer.y.taps, height),
			       .span = (int)int_depthwise_span(&layer.x, extent.columns),
			       .weights = scratch,
			       .blank = splat((int32_t)(layer.in.zero_point * spread)) };

	slice.inputs = scratch + slice.bands * layer.x.taps * height;
	for (; slice.channel < extent.channels; slice.channel += height * LANES) {
		slice.lanes = (int)min64(extent.channels - slice.channel, height * LANES);
		depthwise_slice(extent, &layer, slice, sums);
	}
}

static void UKERNEL(s32_depthwise)(struct int_extent extent, const struct int_depthwise *layer,
				   uint8_t *scratch, int32_t (*sums)[INT_PITCH])
{
#ifdef HAS_DOT
	if (layer->in.type == ODPU_U8 && !layer->wide_weights) {
		depthwise(extent, layer, (vint *)scratch, sums, 4);
		return;
	}
#endif
	depthwise(extent, layer, (vint *)scratch, sums, 2);
}

#endif
