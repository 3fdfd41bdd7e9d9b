/* SPDX-License-Identifier: MIT */
/* Kernels that read operands where they are: element-wise maps, and folds along the channels. */
#ifndef LIBACCEL_KERNELS_INTEGER_ELEMENT_H
#define LIBACCEL_KERNELS_INTEGER_ELEMENT_H

INLINE uint8_t *view_at(const struct int_view *view, int row, int column)
{
	return view->data + row * view->row_stride + column * view->column_stride;
}

/* With `plain`, the operand is known to be u8 and not broadcast. */
INLINE vint load_operand(const struct int_view *view, const uint8_t *pixel, int channel, int lanes,
			 bool plain)
{
	if (!plain && view->broadcast)
		return splat(view->type == ODPU_U8 ? *pixel - view->zero_point
						   : (int16_t)read_part(pixel, 2));
	if (plain || view->type == ODPU_U8)
		return load_u8(pixel + channel, lanes) - view->zero_point;
	return load_s16(pixel + 2 * channel, lanes);
}

INLINE bool is_plain(const struct int_view *view)
{
	return view->type == ODPU_U8 && !view->broadcast;
}

INLINE void map_strip(struct int_extent extent, enum odpu_map map, struct int_view in,
		      struct int_view other, int32_t *to, int channel, int lanes, bool plain)
{
	for (int row = 0; row < extent.rows; row++) {
		for (int column = 0; column < extent.columns; column++, to += INT_GROUP) {
			vint a =
				load_operand(&in, view_at(&in, row, column), channel, lanes, plain);
			vint b;

			if (map != ODPU_MAP_COPY) {
				b = load_operand(&other, view_at(&other, row, column), channel,
						 lanes, plain);
				if (map == ODPU_MAP_MULTIPLY)
					a *= b;
				else
					a = map == ODPU_MAP_MAX ? int_max(a, b) : int_min(a, b);
			}
			store_vector(to, a);
		}
	}
}

static void UKERNEL(s32_map)(struct int_extent extent, enum odpu_map map, const struct int_view *in,
			     const struct int_view *other, struct int_sums *sums)
{
	for (int channel = 0; channel < extent.channels; channel += LANES) {
		int lanes = (int)min64(extent.channels - channel, LANES);
		bool plain = lanes == LANES && is_plain(in);
		int32_t *to = &sums->low[0][0] + channel;

		if (plain && map == ODPU_MAP_COPY)
			map_strip(extent, ODPU_MAP_COPY, *in, *other, to, channel, LANES, true);
		else if (plain && map == ODPU_MAP_MULTIPLY && is_plain(other))
			map_strip(extent, ODPU_MAP_MULTIPLY, *in, *other, to, channel, LANES, true);
		else
			map_strip(extent, map, *in, *other, to, channel, lanes, false);
	}
}

INLINE int64_t reduce(struct int_view in, int depth, enum odpu_fold fold)
{
	const int whole = depth / LANES * LANES;
	vint low = splat(fold == ODPU_FOLD_MAX ? INT16_MIN : 0), high = splat(0);
	int64_t total = low[0];

	in.broadcast = false;
	for (int channel = 0; channel < depth; channel += LANES) {
		vint value;

		if (channel < whole) {
			value = load_operand(&in, in.data, channel, LANES, false);
		} else {
			const vint ones = splat(-1);
			vint used = load_bytes((const uint8_t *)&ones, 4 * (depth - whole));

			value = load_operand(&in, in.data, channel, depth - whole, false) & used;
			if (fold == ODPU_FOLD_MAX)
				value |= low & ~used;
		}
		if (fold == ODPU_FOLD_SQUARES) {
			/* 15 bits each, so that neither half overflows at the greatest depth. */
			high += value * value >> 15;
			low += value * value & 0x7fff;
		} else if (fold == ODPU_FOLD_MAX) {
			low = int_max(low, value);
		} else {
			low += value;
		}
	}
	for (int lane = 0; lane < LANES; lane++)
		total = fold == ODPU_FOLD_MAX ? max64(total, low[lane])
					      : total + low[lane] + ((int64_t)high[lane] << 15);
	return total;
}

static int64_t UKERNEL(s48_reduce)(const struct int_view *in, int depth, enum odpu_fold fold)
{
	if (fold == ODPU_FOLD_MAX)
		return reduce(*in, depth, ODPU_FOLD_MAX);
	if (fold == ODPU_FOLD_SQUARES)
		return reduce(*in, depth, ODPU_FOLD_SQUARES);
	return reduce(*in, depth, ODPU_FOLD_SUM);
}

static void UKERNEL(s32_s48_widen)(struct int_extent extent, int32_t (*terms)[INT_GROUP], int shift,
				   bool first, struct int_sums *sums)
{
	for (int p = 0; p < extent.rows * extent.columns; p++) {
		for (int channel = 0; channel < extent.channels; channel += LANES) {
			vint term = load_vector(&terms[p][channel]);
			vint high = term >> (16 - shift);
			vint low = (vint)((vuint)term << shift) & 0xffff;

			if (!first) {
				low += load_vector(&sums->low[p][channel]);
				high = wrapping_add(high + (low >> 16),
						    load_vector(&sums->high[p][channel]));
				low &= 0xffff;
			}
			store_vector(&sums->low[p][channel], low);
			store_vector(&sums->high[p][channel], high);
		}
	}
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
