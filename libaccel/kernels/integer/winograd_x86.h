/* SPDX-License-Identifier: MIT */
/*
 * Winograd's F(4x4, 3x3) in integers: 36 products for a square of 16 outputs, in place of 144.
 * The matrices are scaled to whole numbers, so that transformed inputs (up to 100 * 255) and
 * weights (up to 144 * 128) fit int16, and each sum comes out 576 times too large, modulo 2^32.
 * That is undone exactly if the sum fits 26 bits, as it does over INT_WINOGRAD_DEPTH channels.
 *
 * Weights are transformed as they are needed: kept, they would take eight times the memory.
 */
#ifndef LIBACCEL_KERNELS_INTEGER_WINOGRAD_X86_H
#define LIBACCEL_KERNELS_INTEGER_WINOGRAD_X86_H

#include "libaccel/kernels/integer/element.h"

#define SPAN 6 /* of a square's inputs, along each axis */
#define STRIP_VECTORS 2
#define INVERSE_OF_9 0x38e38e39U

typedef uint16_t vushort __attribute__((vector_size(VECTOR_BYTES), may_alias));

_Static_assert(9 * INT_WINOGRAD_DEPTH * UINT8_MAX * -INT8_MIN < 1 << 25, "the sums do not fit");

/* Along an axis of a tile, a square's outputs are a dilation apart. */
INLINE int square_start(int index, int dilation)
{
	return index / dilation * dilation * INT_WINOGRAD_SIDE + index % dilation;
}

/* The transformed inputs of one batch of channels: for each of 36 points, a matrix of squares. */
struct batch {
	uint8_t *inputs;
	int first, depth;
	ptrdiff_t square_bytes, point_bytes;
};

INLINE struct batch batch_at(struct int_winograd_scratch *scratch, int squares, int first,
			     int depth)
{
	struct batch batch = { .first = first,
			       .depth = (int)min64(depth - first, INT_WINOGRAD_DEPTH) };

	batch.inputs = scratch->inputs + int_winograd_bytes(squares, first);
	batch.square_bytes = round_up(2 * batch.depth, VECTOR_BYTES);
	batch.point_bytes = squares * batch.square_bytes + INT_VECTOR_BYTES;
	return batch;
}

INLINE void transform_inputs(vushort *d, int step)
{
	const vushort d0 = d[0], d1 = d[step], d2 = d[2 * step], d3 = d[3 * step], d4 = d[4 * step];
	const vushort p = (d2 << 2) - d4, q = (d1 << 2) - d3, s = d4 - d2, t = (d3 - d1) << 1;

	d[0] = ((d0 - d2) << 2) + s;
	d[step] = p + q;
	d[2 * step] = p - q;
	d[3 * step] = s + t;
	d[4 * step] = s - t;
	d[5 * step] = d[5 * step] - d3 - (t << 1);
}

/* A quad's channels go in the order 0, 2, 1, 3, which is how its weights come apart. */
INLINE void transform_square(uint8_t *to, ptrdiff_t point_bytes, const uint8_t *const *pixels,
			     int channel, int lanes, int zero_point)
{
	const __m128i order = _mm_setr_epi8(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15);
	const vushort zeroes = (vushort){ 0 } + (uint16_t)(36 * zero_point);
	vushort points[SPAN * SPAN];

	for (int column = 0; column < SPAN; column++) {
		for_each_vector(row, SPAN)
			points[row * SPAN + column] = (vushort)load_u8_shorts(
				pixels[row * SPAN + column] + channel, lanes);
		transform_inputs(points + column, SPAN);
	}
	for_each_vector(row, SPAN) {
		transform_inputs(points + row * SPAN, 1);
		/* A constant input reaches only this point. */
		if (row == 1)
			points[SPAN + 1] -=
				(vushort)load_bytes((const uint8_t *)&zeroes, 2 * lanes);
		for_each_vector(column, SPAN) {
			store_vector(to, shuffle_bytes((vint)points[row * SPAN + column], order));
			to += point_bytes;
		}
	}
}

static void find_pixels(const uint8_t **pixels, const struct int_winograd *layer, int top, int left)
{
	for (int row = 0; row < SPAN; row++) {
		const int64_t y = (int64_t)layer->y.origin + top + row * layer->y.dilation;

		for (int column = 0; column < SPAN; column++) {
			const int64_t x =
				(int64_t)layer->x.origin + left + column * layer->x.dilation;

			*pixels++ = y < 0 || y >= layer->y.size || x < 0 || x >= layer->x.size
					    ? layer->blank
					    : view_at(&layer->in, (int)y, (int)x);
		}
	}
}

static void UKERNEL(winograd_inputs)(struct int_extent extent, const struct int_winograd *layer,
				     struct int_winograd_scratch *scratch)
{
	const int across = int_winograd_squares(extent.columns, layer->x.dilation);
	const int squares = across * int_winograd_squares(extent.rows, layer->y.dilation);
	const int zero_point = layer->in.zero_point;

	for (int square = 0; square < squares; square++) {
		const uint8_t *pixels[SPAN * SPAN];

		find_pixels(pixels, layer,
			    layer->row + square_start(square / across, layer->y.dilation),
			    layer->column + square_start(square % across, layer->x.dilation));
		for (int first = 0; first < layer->depth; first += INT_WINOGRAD_DEPTH) {
			const struct batch batch = batch_at(scratch, squares, first, layer->depth);
			uint8_t *to = batch.inputs + square * batch.square_bytes;
			int i = 0;

			for (; i + SHORT_LANES <= batch.depth; i += SHORT_LANES)
				transform_square(to + 2 * i, batch.point_bytes, pixels, first + i,
						 SHORT_LANES, zero_point);
			if (i < batch.depth)
				transform_square(to + 2 * i, batch.point_bytes, pixels, first + i,
						 batch.depth - i, zero_point);
		}
	}
}

/* The weights of one row of points, which stay in the cache for all squares. */
typedef vint row_weights[SPAN][INT_WINOGRAD_DEPTH / 2][STRIP_VECTORS];

/* Of each channel's even or odd weights, widened. */
INLINE vushort scale_weights(const uint8_t *weights, int odd, int factor)
{
	return (vushort)add_byte_products((vint)((vushort){ 0 } + (uint16_t)(factor << 8 * odd)),
					  load_vector(weights));
}

/* One row of the matrix, down a column of taps. */
INLINE vushort combine_taps(const uint8_t *taps, ptrdiff_t stride, int odd, int row)
{
	const bool steep = row > 2;
	vushort outer, middle;

	if (row == 0 || row == SPAN - 1)
		return scale_weights(row ? taps + 2 * stride : taps, odd, 6);
	outer = scale_weights(taps, odd, steep ? 1 : 4) + scale_weights(taps + 2 * stride, odd, 4);
	middle = scale_weights(taps + stride, odd, steep ? 2 : 4);
	return row % 2 ? outer + middle : outer - middle;
}

INLINE void spread_taps(row_weights to, int step, int vector, const vushort t[3])
{
	const vushort last = t[2] << 2, outer = (t[0] << 2) + last, steep = t[0] + last;
	const vushort points[SPAN] = { (t[0] << 2) + (t[0] << 1), outer + (t[1] << 2),
				       outer - (t[1] << 2),	  steep + (t[1] << 1),
				       steep - (t[1] << 1),	  last + (t[2] << 1) };

	for_each_vector(column, SPAN)
		to[column][step][vector] = (vint)points[column];
}

INLINE void transform_weights(row_weights to, const struct int_winograd *layer,
			      const uint8_t *const *strip, int quads, int row)
{
	const ptrdiff_t tap_row = layer->weight_row, tap_column = layer->weight_column;

	for (int v = 0; v < STRIP_VECTORS; v++) {
		const uint8_t *from = strip[v];

		for (int quad = 0; quad < quads; quad++, from += QUAD_BYTES) {
			for_each_vector(odd, 2) {
				vushort taps[3];

				for_each_vector(column, 3)
					taps[column] = combine_taps(from + column * tap_column,
								    tap_row, odd, row);
				spread_taps(to, 2 * quad + odd, v, taps);
			}
		}
	}
}

typedef vint square_products[INT_WINOGRAD_POINTS][STRIP_VECTORS];

INLINE void multiply_squares(square_products *products, int point, const uint8_t *inputs,
			     ptrdiff_t square_bytes, const vint (*weights)[STRIP_VECTORS],
			     int steps, int squares)
{
	vint sums[GEMM_POSITIONS][GEMM_VECTORS];
	const uint8_t *rows[GEMM_POSITIONS];
	ptrdiff_t step = 0;

	for_each_vector(p, squares) {
		rows[p] = inputs + p * square_bytes;
		for_each_vector(v, STRIP_VECTORS)
			sums[p][v] = splat(0);
	}
	do {
		__builtin_prefetch(inputs + 2 * GEMM_POSITIONS * square_bytes +
				   step * 4 * GEMM_POSITIONS);
		for_each_vector(i, 2)
			igemm_step(sums, rows, 4 * (step + i), weights[step + i], squares,
				   STRIP_VECTORS, PRODUCT_S16);
	} while ((step += 2) != steps);
	for_each_vector(p, squares) {
		for_each_vector(v, STRIP_VECTORS)
			products[p][point][v] = sums[p][v];
	}
}

static void multiply_point(square_products *products, int point, const struct batch *batch,
			   const vint (*weights)[STRIP_VECTORS], int squares)
{
	const int steps = 2 * (int)ceil_div(batch->depth, ODPU_BLOCK_DEPTH);
	const ptrdiff_t bytes = batch->square_bytes;
	const uint8_t *inputs = batch->inputs + point * batch->point_bytes;

	/* No fewer than four at a time, where that can be arranged. */
	for (int left = squares, count; left; left -= count, products += count) {
		count = left > 9 ? GEMM_POSITIONS : left > GEMM_POSITIONS ? (left + 1) / 2 : left;
#define SQUARES(n)        \
	if (count == (n)) \
	multiply_squares(products, point, inputs, bytes, weights, steps, n)
		SQUARES(6);
		SQUARES(5);
		SQUARES(4);
		SQUARES(3);
		SQUARES(2);
		SQUARES(1);
#undef SQUARES
		inputs += count * bytes;
	}
}

/* The last point's weights are a quarter of what they should be, to fit int16. */
INLINE void transform_products(vuint *y, int y_step, const vuint *m, int step)
{
	const vuint sum = m[step] + m[2 * step], difference = m[step] - m[2 * step];
	const vuint far_sum = m[3 * step] + m[4 * step];
	const vuint far_difference = (m[3 * step] - m[4 * step]) << 1;

	y[0] = m[0] + sum + far_sum;
	y[y_step] = difference + far_difference;
	y[2 * y_step] = sum + (far_sum << 2);
	y[3 * y_step] = difference + ((far_difference + m[5 * step]) << 2);
}

INLINE void finish_square(int32_t *to, ptrdiff_t row_step, ptrdiff_t column_step,
			  const vuint *products, bool first)
{
	vuint rows[INT_WINOGRAD_SIDE][SPAN], sums[INT_WINOGRAD_SIDE];

	for_each_vector(column, SPAN)
		transform_products(&rows[0][0] + column, SPAN, products + column * STRIP_VECTORS,
				   SPAN * STRIP_VECTORS);
	for_each_vector(row, INT_WINOGRAD_SIDE) {
		transform_products(sums, 1, rows[row], 1);
		for_each_vector(column, INT_WINOGRAD_SIDE) {
			const vint sum = (vint)(sums[column] * INVERSE_OF_9) >> 6;
			int32_t *at = to + row * row_step + column * column_step;

			store_vector(at, sum + (first ? splat(0) : load_vector(at)));
		}
	}
}

static void finish_squares(struct int_extent extent, const struct int_winograd *layer,
			   struct int_winograd_scratch *scratch, int channel, bool first)
{
	const int down = layer->y.dilation, along = layer->x.dilation;
	const ptrdiff_t pitch = int_winograd_pitch(extent.columns, along);
	const square_products *products = (const square_products *)scratch->products;

	for (int row = 0; row < int_winograd_squares(extent.rows, down); row++) {
		for (int column = 0; column < int_winograd_squares(extent.columns, along);
		     column++, products++) {
			int32_t *to = scratch->sums[square_start(row, down) * pitch +
						    square_start(column, along)] +
				      channel;

			for (int v = 0; v < STRIP_VECTORS; v++, to += LANES) {
				const vuint *from = (const vuint *)&(*products)[0][v];

				if (first)
					finish_square(to, down * pitch * INT_GROUP,
						      along * INT_GROUP, from, true);
				else
					finish_square(to, down * pitch * INT_GROUP,
						      along * INT_GROUP, from, false);
			}
		}
	}
}

/* A quarter of a tap's weights at each point. After the last batch comes the next strip. */
static void fetch_next_batch(const struct int_winograd *layer, const struct batch *batch,
			     const uint8_t *const *strip, int point)
{
	const int blocks = STRIP_VECTORS * LANES / ODPU_BLOCK_CHANNELS, tap = point / 4;
	const int quads = INT_WINOGRAD_DEPTH / ODPU_BLOCK_DEPTH / 4;
	ptrdiff_t offset = tap / 3 * layer->weight_row + tap % 3 * layer->weight_column +
			   point % 4 * quads * QUAD_BYTES;

	if (batch->first + batch->depth < layer->depth)
		offset += batch->depth * ODPU_BLOCK_CHANNELS;
	else
		offset += blocks * layer->weight_block - batch->first * ODPU_BLOCK_CHANNELS;
	for (int i = 0; i < blocks * quads; i++)
		__builtin_prefetch((const void *)((uintptr_t)strip[i / quads] + offset +
						  i % quads * QUAD_BYTES),
				   0, 2);
}

static void multiply_batch(const struct int_winograd *layer, const struct batch *batch,
			   const uint8_t *const *strip, int squares, square_products *products)
{
	const int quads = (int)ceil_div(batch->depth, ODPU_BLOCK_DEPTH);
	row_weights weights;

	for_each_vector(row, SPAN) {
		transform_weights(weights, layer, strip, quads, row);
		for (int column = 0; column < SPAN; column++) {
			fetch_next_batch(layer, batch, strip, row * SPAN + column);
			multiply_point(products, row * SPAN + column, batch, weights[column],
				       squares);
		}
	}
}

static void UKERNEL(winograd_sums)(struct int_extent extent, const struct int_winograd *layer,
				   struct int_winograd_scratch *scratch)
{
	const int squares = int_winograd_squares(extent.rows, layer->y.dilation) *
			    int_winograd_squares(extent.columns, layer->x.dilation);

	for (int channel = 0; channel < extent.channels; channel += STRIP_VECTORS * LANES) {
		for (int first = 0; first < layer->depth; first += INT_WINOGRAD_DEPTH) {
			const struct batch batch = batch_at(scratch, squares, first, layer->depth);
			const uint8_t *strip[STRIP_VECTORS];

			for (int v = 0; v < STRIP_VECTORS; v++) {
				/* A vector beyond the last channel has no weights of its own. */
				const int lane =
					channel + (channel + LANES < extent.channels) * v * LANES;

				strip[v] = layer->weights +
					   lane / ODPU_BLOCK_CHANNELS * layer->weight_block +
					   lane % ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH +
					   first / ODPU_BLOCK_DEPTH * QUAD_BYTES;
			}
			multiply_batch(layer, &batch, strip, squares,
				       (square_products *)scratch->products);
			finish_squares(extent, layer, scratch, channel, !first);
		}
	}
}

#endif
