/* SPDX-License-Identifier: MIT */
/* Kernels that read operands where they are: element-wise maps, and folds along the channels. */
#ifndef LIBACCEL_KERNELS_INTEGER_ELEMENT_H
#define LIBACCEL_KERNELS_INTEGER_ELEMENT_H

INLINE uint8_t *view_at(const struct int_view *view, int row, int column)
{
	return view->data + row * view->row_stride + column * view->column_stride;
}

/* Two or four vectors of neighbouring channels, of which the first `lanes` are in use. */
struct chunk {
	int channel, vectors, lanes;
};

#define CHUNK_LANES (4 * LANES)

/* Calls a function whose first argument is a chunk. Only its last pairs may have idle lanes. */
#define for_each_chunk(channels, function, ...)                                               \
	do {                                                                                  \
		int first = 0;                                                                \
                                                                                              \
		for (; first + CHUNK_LANES <= (channels); first += CHUNK_LANES)               \
			function((struct chunk){ first, 4, CHUNK_LANES }, __VA_ARGS__);       \
		for (; first < (channels); first += SHORT_LANES)                              \
			function((struct chunk){ first, 2,                                    \
						 (int)min64((channels)-first, SHORT_LANES) }, \
				 __VA_ARGS__);                                                \
	} while (0)

/* Of a u8 or s16 operand, less its zero point. */
INLINE void load_chunk(vint *values, const struct int_view *view, const uint8_t *pixel,
		       struct chunk chunk)
{
	if (view->broadcast) {
		const vint value = splat(view->type == ODPU_U8 ? *pixel - view->zero_point
							       : (int16_t)read_part(pixel, 2));

		for_each_vector(i, chunk.vectors)
			values[i] = value;
	} else if (view->type == ODPU_U8) {
		for_each_vector(i, chunk.vectors)
			values[i] = load_u8(pixel + chunk.channel + i * LANES,
					    lanes_in(i, chunk.lanes)) -
				    view->zero_point;
	} else {
		for_each_vector(i, chunk.vectors)
			values[i] = load_s16(pixel + 2 * (chunk.channel + i * LANES),
					     lanes_in(i, chunk.lanes));
	}
}

INLINE void map_chunk(struct chunk chunk, struct int_extent extent, enum odpu_map map,
		      struct int_view in, struct int_view other, struct int_sums *sums)
{
	int32_t *to = &sums->low[0][chunk.channel];

	for (int row = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, to += INT_PITCH) {
			vint a[4], b[4];

			load_chunk(a, &in, view_at(&in, row, column), chunk);
			if (map != ODPU_MAP_COPY)
				load_chunk(b, &other, view_at(&other, row, column), chunk);
			for_each_vector(i, chunk.vectors) {
				if (map == ODPU_MAP_MULTIPLY)
					a[i] *= b[i];
				else if (map != ODPU_MAP_COPY)
					a[i] = map == ODPU_MAP_MAX ? int_max(a[i], b[i])
								   : int_min(a[i], b[i]);
				store_vector(to + i * LANES, a[i]);
			}
		}
	}
}

static void UKERNEL(s32_map)(struct int_extent extent, enum odpu_map map, const struct int_view *in,
			     const struct int_view *other, struct int_sums *sums)
{
	if (map == ODPU_MAP_COPY)
		for_each_chunk(extent.channels, map_chunk, extent, ODPU_MAP_COPY, *in, *in, sums);
	else if (map == ODPU_MAP_MULTIPLY)
		for_each_chunk(extent.channels, map_chunk, extent, ODPU_MAP_MULTIPLY, *in, *other,
			       sums);
	else
		for_each_chunk(extent.channels, map_chunk, extent, map, *in, *other, sums);
}

INLINE void total_chunk(struct chunk chunk, struct int_extent extent, struct int_view in,
			bool squares, int32_t (*terms)[INT_PITCH])
{
	vint all[4] = { 0 }, high[4] = { 0 };

	for (int row = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++) {
			vint values[4];

			load_chunk(values, &in, view_at(&in, row, column), chunk);
			for_each_vector(i, chunk.vectors) {
				if (squares) {
					values[i] *= values[i];
					high[i] += values[i] >> 16;
				}
				all[i] = wrapping_add(all[i], values[i]);
			}
		}
	}
	for_each_vector(i, chunk.vectors) {
		store_vector(&terms[0][chunk.channel + i * LANES],
			     (vint)((vuint)all[i] - ((vuint)high[i] << 16)));
		store_vector(&terms[1][chunk.channel + i * LANES], high[i]);
	}
}

static void UKERNEL(s32_total)(struct int_extent extent, const struct int_view *in, bool squares,
			       int32_t (*terms)[INT_PITCH])
{
	if (squares)
		for_each_chunk(extent.channels, total_chunk, extent, *in, true, terms);
	else
		for_each_chunk(extent.channels, total_chunk, extent, *in, false, terms);
}

/* The first n lanes of a u8 or s16 operand. The others are `filler`. */
INLINE vshort load_shorts(const struct int_view *in, int channel, int n, int16_t filler)
{
	static const int64_t masks[2 * INT_VECTOR_BYTES / 8] = { -1, -1, -1, -1, -1, -1, -1, -1 };
	const vshort used = (vshort)load_vector((const uint8_t *)masks + INT_VECTOR_BYTES - 2 * n);
	vshort values;

	if (in->type == ODPU_U8)
		values = load_u8_shorts(in->data + channel, n) - (int16_t)in->zero_point;
	else
		values = (vshort)load_bytes(in->data + 2 * (ptrdiff_t)channel, 2 * n);
	return (values & used) | (filler & ~used);
}

/* Sums of `low` and of `high` << 8, in two vectors each, or the maxima. */
struct reduction {
	vint low[2], high[2];
	vshort most;
};

INLINE void reduce_shorts(struct reduction *so_far, vshort values, enum odpu_fold fold)
{
	if (fold == ODPU_FOLD_MAX) {
		so_far->most = short_max(so_far->most, values);
	} else if (fold == ODPU_FOLD_SUM) {
		multiply_shorts(so_far->low, values, (vshort){ 0 } + 1);
	} else {
		multiply_shorts(so_far->low, values, values & 255);
		multiply_shorts(so_far->high, values, values >> 8);
	}
}

INLINE int32_t fold_lanes(vint lanes, bool max)
{
	for_each_vector(i, __builtin_ctz(LANES)) {
		const vint even = alternate_lanes(lanes, lanes, 0),
			   odd = alternate_lanes(lanes, lanes, 1);

		if (max)
			lanes = int_max(even, odd);
		else
			lanes = even + odd;
	}
	return lanes[0];
}

/* The two halves of a lane's sum then fit 32 bits together. */
#define REDUCE_BATCH (128 * SHORT_LANES)

INLINE int64_t reduce_batch(const struct int_view *in, int channel, int end, enum odpu_fold fold)
{
	const int16_t filler = fold == ODPU_FOLD_MAX ? INT16_MIN : 0;
	struct reduction so_far = { .most = (vshort){ 0 } + INT16_MIN };
	vint low, high;

	for (; channel + SHORT_LANES <= end; channel += SHORT_LANES)
		reduce_shorts(&so_far, load_shorts(in, channel, SHORT_LANES, filler), fold);
	if (channel < end)
		reduce_shorts(&so_far, load_shorts(in, channel, end - channel, filler), fold);
	if (fold == ODPU_FOLD_MAX)
		return fold_lanes(int_max(low_half((vint)so_far.most), (vint)so_far.most >> 16),
				  true);
	low = so_far.low[0] + so_far.low[1];
	high = so_far.high[0] + so_far.high[1];
	if (fold == ODPU_FOLD_SUM)
		return fold_lanes(low, false);
	return fold_lanes((low & 0xffff) + ((high & 0xff) << 8), false) +
	       fold_lanes((low >> 16) + (high >> 8), false) * (int64_t)65536;
}

INLINE void reduce(struct int_extent extent, struct int_view all, int depth, enum odpu_fold fold,
		   struct int_sums *sums)
{
	struct int_view in = all;

	for (int row = 0, p = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, p++) {
			int64_t total = fold == ODPU_FOLD_MAX ? INT16_MIN : 0;

			in.data = view_at(&all, row, column);
			for (int64_t first = 0; first < depth; first += REDUCE_BATCH) {
				const int end = (int)min64(first + REDUCE_BATCH, depth);
				const int64_t part = reduce_batch(&in, (int)first, end, fold);

				total = fold == ODPU_FOLD_MAX ? max64(total, part) : total + part;
			}
			store_vector(sums->low[p], splat((int32_t)(total & 0xffff)));
			store_vector(sums->high[p], splat((int32_t)(total >> 16)));
		}
	}
}

static void UKERNEL(s48_reduce)(struct int_extent extent, const struct int_view *in, int depth,
				enum odpu_fold fold, struct int_sums *sums)
{
	if (fold == ODPU_FOLD_MAX)
		reduce(extent, *in, depth, ODPU_FOLD_MAX, sums);
	else if (fold == ODPU_FOLD_SQUARES)
		reduce(extent, *in, depth, ODPU_FOLD_SQUARES, sums);
	else
		reduce(extent, *in, depth, ODPU_FOLD_SUM, sums);
}

INLINE void widen(struct int_extent extent, int32_t (*terms)[INT_PITCH], int shift, bool first,
		  struct int_sums *sums)
{
	for (int p = 0; p < extent.rows * extent.columns; p++) {
		for (int channel = 0; channel < extent.channels; channel += LANES) {
			/* One less, which brings INT_LARGEST_TERM into range. */
			const vint term = wrapping_add(load_vector(&terms[p][channel]), splat(-1));
			vint high = term >> (16 - shift);
			vint low = ((vint)((vuint)term << shift) & 0xffff) + (1 << shift);

			if (!first) {
				low += load_vector(&sums->low[p][channel]);
				high = wrapping_add(high, load_vector(&sums->high[p][channel]));
			}
			store_vector(&sums->low[p][channel], low & 0xffff);
			store_vector(&sums->high[p][channel], wrapping_add(high, low >> 16));
		}
	}
}

static void UKERNEL(s32_s48_widen)(struct int_extent extent, int32_t (*terms)[INT_PITCH], int shift,
				   bool first, struct int_sums *sums)
{
	if (first)
		widen(extent, terms, shift, true, sums);
	else
		widen(extent, terms, shift, false, sums);
}

typedef uint64_t stored_sum __attribute__((aligned(1), may_alias));

INLINE uint64_t join_sum(int32_t high, int32_t low)
{
	return (uint64_t)high << 16 | (uint32_t)low;
}

INLINE void load_sums(struct int_extent extent, struct int_view from, int step, enum int_load how,
		      struct int_sums *sums)
{
	for (int row = 0, p = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, p++) {
			const stored_sum *in = (const stored_sum *)view_at(&from, row, column);
			int32_t *low = sums->low[p], *high = sums->high[p];

#pragma omp simd
			for (int i = 0; i < extent.channels; i++) {
				uint64_t sum = in[i * step];

				if (how == INT_LOAD_ADD)
					sum += join_sum(high[i], low[i]);
				else if (how == INT_LOAD_MAX)
					sum = max64((int16_t)sum, (int16_t)low[i]);
				low[i] = (int32_t)(sum & 0xffff);
				high[i] = (int32_t)(sum >> 16);
			}
		}
	}
}

static void UKERNEL(s48_load)(struct int_extent extent, const struct int_view *from,
			      enum int_load how, struct int_sums *sums)
{
	if (how == INT_LOAD_ADD && !from->broadcast)
		load_sums(extent, *from, 1, INT_LOAD_ADD, sums);
	else
		load_sums(extent, *from, !from->broadcast, how, sums);
}

static void UKERNEL(s48_store)(struct int_extent extent, const struct int_sums *sums,
			       const struct int_view *to)
{
	for (int row = 0, p = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, p++) {
			stored_sum *out = (stored_sum *)view_at(to, row, column);

#pragma omp simd
			for (int i = 0; i < extent.channels; i++)
				out[i] = join_sum(sums->high[p][i], sums->low[p][i]);
		}
	}
}

#endif
