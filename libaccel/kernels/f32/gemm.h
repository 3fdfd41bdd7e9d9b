/* SPDX-License-Identifier: MIT */
/* The matrix product behind every convolution that mixes channels. */
#ifndef LIBACCEL_KERNELS_F32_GEMM_H
#define LIBACCEL_KERNELS_F32_GEMM_H

#include "libaccel/kernels/f32/functions.h"

#define GEMM_MAX_ROWS GEMM_ROWS(1)

/* More taps than this take several passes. */
#define GEMM_MAX_TAPS 32
#define LINE_FLOATS 16

/* One pass: its taps as a list, and a run of like tiles. All positions are offsets. */
struct gemm_pass {
	const struct f32_gemm *gemm;
	vec bias[GEMM_VECTORS];
	const float *addend;
	struct f32_bounds bounds;
	size_t tap_count, tiles;
	struct {
		ptrdiff_t input;
		const float *weights;
	} taps[GEMM_MAX_TAPS];
	ptrdiff_t input[GEMM_MAX_ROWS], output[GEMM_MAX_ROWS]; /* of the first tile */
	struct f32_prefetch prefetch;
};

typedef vec gemm_sums[GEMM_MAX_ROWS][GEMM_VECTORS];

struct tap {
	size_t index[F32_TAP_AXES];
	ptrdiff_t input, weight;
	bool valid;
};

INLINE struct tap first_tap(const struct f32_taps *taps)
{
	return (struct tap){ .valid = taps->count[0] && taps->count[1] && taps->count[2] };
}

INLINE void next_tap(const struct f32_taps *taps, struct tap *tap)
{
	UNROLL
	for (int axis = F32_TAP_AXES - 1; axis >= 0; axis--) {
		if (tap->index[axis] + 1 < taps->count[axis]) {
			tap->index[axis]++;
			tap->input += taps->input_step[axis];
			tap->weight += taps->weight_step[axis];
			return;
		}
		tap->input -= (ptrdiff_t)tap->index[axis] * taps->input_step[axis];
		tap->weight -= (ptrdiff_t)tap->index[axis] * taps->weight_step[axis];
		tap->index[axis] = 0;
	}
	tap->valid = false;
}

INLINE void prefetch_next(struct f32_prefetch *ahead, size_t steps)
{
	__builtin_prefetch((const void *)ahead->address, 0, 2);
	ahead->address += steps * ahead->step;
}

#ifdef HAS_FMA_LANE
#define KEEP_ORDER() __asm__ volatile("" ::: "memory")

/*
 * An in-order core pays for each load, and more for one among the multiply-adds. So the inputs
 * come a vector at a time, and each row of weights all at once.
 */
INLINE void gemm_steps(int rows, int vectors, gemm_sums sums, const float *const *row, ptrdiff_t k,
		       const float *weights)
{
	vec inputs[GEMM_MAX_ROWS];

	UNROLL
	for (int r = 0; r < rows; r++)
		inputs[r] = vec_load(row[r] + k);
	UNROLL
	for (int lane = 0; lane < LANES; lane++) {
		vec weight[GEMM_VECTORS];

		KEEP_ORDER();
		UNROLL
		for (int v = 0; v < vectors; v++)
			weight[v] = vec_load(weights + (lane * vectors + v) * LANES);
		KEEP_ORDER();
		UNROLL
		for (int v = 0; v < vectors; v++) {
			UNROLL
			for (int r = 0; r < rows; r++)
				sums[r][v] = vec_fma_lane(weight[v], inputs[r], lane, sums[r][v]);
		}
	}
}
#endif

#ifdef HAS_ROW_LOADS
/* Among the loads, arithmetic on addresses costs nothing. This keeps it there. */
#define ADD_NOW(sum, a, b) \
	__asm__ volatile("add %0, %1, %2" : "=r"(sum) : "r"(a), "ri"((ptrdiff_t)(b)) : "memory")
#define ADVANCE_NOW(sum, b) \
	__asm__ volatile("add %0, %0, %1" : "+r"(sum) : "ri"((ptrdiff_t)(b)) : "memory")

/* The operands of gemm_steps(), for the widest tile. */
struct wide_steps {
	vec inputs[GEMM_MAX_ROWS], first[GEMM_VECTORS];
	const float *later[LANES - 1], *next;
	ptrdiff_t input_bytes;
	size_t left;
};

INLINE void wide_load(int rows, struct wide_steps *steps, const float *const *row,
		      struct f32_prefetch *ahead)
{
	const size_t bytes = GEMM_VECTORS * sizeof(vec);

	vec_load_row(steps->next, false, steps->first);
	UNROLL
	for (int r = 0; r < GEMM_ROWS(GEMM_VECTORS); r++) {
		if (r == 0)
			ADVANCE_NOW(ahead->address, LANES * ahead->step);
		else if (r < LANES)
			ADD_NOW(steps->later[r - 1], steps->next, r * bytes);
		else
			ADVANCE_NOW(steps->left, -1);
		if (r < rows)
			steps->inputs[r] = vec_load(
				(const float *)((const char *)row[r] + steps->input_bytes));
	}
	ADVANCE_NOW(steps->next, LANES * bytes);
	ADVANCE_NOW(steps->input_bytes, sizeof(vec));
}

/* Each row of weights is loaded while the last is in use, once their shared register is free. */
INLINE void wide_multiply(int rows, gemm_sums sums, const struct wide_steps *steps,
			  const struct f32_prefetch *ahead)
{
	/* The shared register's column comes first, and no sum is wanted again too soon. */
	static const int columns[2][GEMM_VECTORS] = { { 3, 0, 1, 2 }, { 0, 3, 1, 2 } };
	vec weights[LANES][GEMM_VECTORS];

	__builtin_prefetch((const void *)ahead->address, 0, 2);
	UNROLL
	for (int lane = 0; lane < LANES; lane++) {
		UNROLL
		for (int i = 0; i < GEMM_VECTORS; i++) {
			const int v = columns[lane % 2][i];

			UNROLL
			for (int r = 0; r < rows; r++)
				sums[r][v] = vec_fma_lane(lane ? weights[lane][v] : steps->first[v],
							  steps->inputs[r], lane, sums[r][v]);
			if (i == 0 && lane + 1 < LANES)
				vec_load_row(steps->later[lane], lane % 2 == 0, weights[lane + 1]);
		}
	}
}

/* The loop ends with its loads, so that the branch passes while they arrive. */
INLINE void gemm_wide_steps(int rows, gemm_sums sums, const float *const *row, ptrdiff_t k,
			    size_t count, const float *weights, struct f32_prefetch *ahead)
{
	struct wide_steps steps = { .next = weights,
				    .input_bytes = k * (ptrdiff_t)sizeof(float),
				    .left = count };

	wide_load(rows, &steps, row, ahead);
	while (steps.left) {
		wide_multiply(rows, sums, &steps, ahead);
		wide_load(rows, &steps, row, ahead);
	}
	wide_multiply(rows, sums, &steps, ahead);
}
#endif

INLINE void gemm_accumulate(int rows, int vectors, gemm_sums sums, const float *const *row,
			    ptrdiff_t k, ptrdiff_t end, const float *weights,
			    struct f32_prefetch *ahead)
{
#ifdef HAS_ROW_LOADS
	if (vectors == GEMM_VECTORS && k + LANES <= end) {
		const ptrdiff_t count = (end - k) / LANES;

		gemm_wide_steps(rows, sums, row, k, (size_t)count, weights, ahead);
		k += count * LANES;
		weights += count * LANES * vectors * LANES;
	}
#endif
#ifdef HAS_FMA_LANE
	for (; k + LANES <= end; k += LANES, weights += vectors * LANES * LANES) {
		prefetch_next(ahead, LANES);
		gemm_steps(rows, vectors, sums, row, k, weights);
	}
#endif
	for (; k < end; k++, weights += vectors * LANES) {
		vec weight[GEMM_VECTORS];

		prefetch_next(ahead, 1);
		UNROLL
		for (int v = 0; v < vectors; v++)
			weight[v] = vec_load(weights + v * LANES);
		UNROLL
		for (int r = 0; r < rows; r++) {
			UNROLL
			for (int v = 0; v < vectors; v++)
				sums[r][v] = vec_axpy(weight[v], row[r][k], sums[r][v]);
		}
	}
}

INLINE void gemm_store(int rows, int vectors, gemm_sums sums, const struct gemm_pass *pass,
		       ptrdiff_t shift, size_t last)
{
	const struct f32_bounds bounds = pass->bounds;
	float *output = pass->gemm->output + shift;

	if (pass->addend) {
		const float *addend = pass->addend + shift;

		KEEP_IN_REGISTER(addend);
		UNROLL
		for (int r = 0; r < rows; r++) {
			UNROLL
			for (int v = 0; v < vectors; v++)
				sums[r][v] = vec_add(sums[r][v],
						     vec_get(addend + pass->output[r] + v * LANES,
							     v == vectors - 1 ? last : LANES));
		}
	}
	KEEP_IN_REGISTER(output);
	UNROLL
	for (int r = 0; r < rows; r++) {
		float *to = output + pass->output[r];

		UNROLL
		for (int v = 0; v < vectors; v++)
			vec_put(to + v * LANES, vec_clamp(sums[r][v], bounds.low, bounds.high),
				v == vectors - 1 ? last : LANES);
	}
}

/* The rows of a panel lie too far apart for the CPU to foresee. They come while the tile sums. */
INLINE void gemm_prefetch_addend(int rows, int vectors, const struct gemm_pass *pass,
				 ptrdiff_t shift)
{
	UNROLL
	for (int r = 0; r < rows; r++) {
		UNROLL
		for (int x = 0; x < vectors * LANES; x += LINE_FLOATS)
			__builtin_prefetch(pass->addend + shift + pass->output[r] + x, 0, 2);
	}
}

INLINE void gemm_tiles(int rows, int vectors, struct gemm_pass *pass)
{
	const struct f32_gemm *gemm = pass->gemm;
	struct f32_prefetch ahead = pass->prefetch;
	const float *row[GEMM_MAX_ROWS];
	ptrdiff_t input = 0, output = 0;

	UNROLL
	for (int r = 0; r < rows; r++)
		row[r] = gemm->input + pass->input[r];
	for (size_t left = pass->tiles; left; left--) {
		gemm_sums sums;

		if (pass->addend)
			gemm_prefetch_addend(rows, vectors, pass, output);
		UNROLL
		for (int v = 0; v < vectors; v++) {
			UNROLL
			for (int r = 0; r < rows; r++)
				sums[r][v] = pass->bias[v];
		}
		for (size_t tap = 0; tap < pass->tap_count; tap++) {
			const ptrdiff_t k = input + pass->taps[tap].input;

			gemm_accumulate(rows, vectors, sums, row, k, k + (ptrdiff_t)gemm->depth,
					pass->taps[tap].weights, &ahead);
		}
		/* Reading the pass afresh is cheaper than spilling what was worked out from it. */
		KEEP_IN_REGISTER(pass);
		gemm = pass->gemm;
		if (gemm->columns == (size_t)vectors * LANES)
			gemm_store(rows, vectors, sums, pass, output, LANES);
		else
			gemm_store(rows, vectors, sums, pass, output, gemm->columns % LANES);
		input += rows * gemm->walk.input_step;
		output += rows * gemm->walk.output_step;
	}
	pass->prefetch = ahead;
}

typedef void (*gemm_tiles_fn)(struct gemm_pass *pass);

/* A function for each tile that the level has; the others are empty. */
#define GEMM_HAS(rows, vectors) ((vectors) <= GEMM_VECTORS && (rows) <= GEMM_ROWS(vectors))
#define GEMM_DEFINE(rows, vectors)                                              \
	static void KERNEL(gemm_##rows##x##vectors##v)(struct gemm_pass * pass) \
	{                                                                       \
		if (GEMM_HAS(rows, vectors))                                    \
			gemm_tiles(rows, vectors, pass);                        \
	}
#define GEMM_ENTRY(rows, vectors) [(vectors)-1][(rows)-1] = KERNEL(gemm_##rows##x##vectors##v),
#define GEMM_HEIGHTS(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v) X(7, v) X(8, v)
#define GEMM_TILES(X) GEMM_HEIGHTS(X, 1) GEMM_HEIGHTS(X, 2) GEMM_HEIGHTS(X, 3) GEMM_HEIGHTS(X, 4)

GEMM_TILES(GEMM_DEFINE)

static void gemm_walk(struct gemm_pass *pass, size_t vectors)
{
	static const gemm_tiles_fn functions[4][8] = { GEMM_TILES(GEMM_ENTRY) };
	const struct f32_walk walk = pass->gemm->walk;
	size_t left = walk.lines * walk.length, x = 0, y = 0;
	/* A short tile is slow, so their heights differ by one at most. */
	const size_t tiles = (left + GEMM_ROWS(vectors) - 1) / GEMM_ROWS(vectors);
	const size_t most = tiles ? (left + tiles - 1) / tiles : 0;
	const size_t in_shorter = (most * tiles - left) * (most - 1);

	while (left) {
		const size_t rows = left > in_shorter ? most : most - 1;
		const size_t alike = left > in_shorter ? left - in_shorter : left;

		pass->tiles = 1;
		if (x + 2 * rows <= walk.length)
			pass->tiles = (walk.length - x < alike ? walk.length - x : alike) / rows;
		for (size_t r = 0; r < rows; r++, x++) {
			if (x == walk.length) {
				x = 0;
				y++;
			}
			pass->input[r] =
				(ptrdiff_t)y * walk.input_line + (ptrdiff_t)x * walk.input_step;
			pass->output[r] =
				(ptrdiff_t)y * walk.output_line + (ptrdiff_t)x * walk.output_step;
		}
		functions[vectors - 1][rows - 1](pass);
		x += (pass->tiles - 1) * rows;
		left -= pass->tiles * rows;
	}
}

static void KERNEL(gemm)(struct f32_gemm *gemm)
{
	const size_t vectors = (gemm->columns + LANES - 1) / LANES;
	struct tap tap = first_tap(&gemm->taps);
	struct gemm_pass pass;

	for (size_t v = 0; v < vectors; v++)
		pass.bias[v] = gemm->bias ? vec_get(gemm->bias + v * LANES,
						    lanes_left(v * LANES, gemm->columns))
					  : vec_splat(0);
	pass.gemm = gemm;
	pass.addend = gemm->addend;
	pass.prefetch = gemm->prefetch;
	do {
		for (pass.tap_count = 0; tap.valid && pass.tap_count < GEMM_MAX_TAPS;
		     pass.tap_count++) {
			pass.taps[pass.tap_count].input = tap.input;
			pass.taps[pass.tap_count].weights =
				gemm->weights + tap.weight * (ptrdiff_t)vectors * LANES;
			next_tap(&gemm->taps, &tap);
		}
		pass.bounds = tap.valid ? F32_UNBOUNDED : gemm->bounds;
		gemm_walk(&pass, vectors);
		for (size_t v = 0; v < GEMM_VECTORS; v++)
			pass.bias[v] = vec_splat(0);
		pass.addend = gemm->output;
	} while (tap.valid);
	gemm->prefetch = pass.prefetch;
}

#endif
