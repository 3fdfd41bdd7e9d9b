// SPDX-License-Identifier: MIT
#include "libaccel/cpu/tuned/product.h"

/* Inputs and outputs, for a second-level cache of 512 KiB or more. */
#define BAND_FLOATS (32 * 1024)
#define CACHE_LINE 64
/* With fewer pixels in a band, fetching the weights again for each band would show. */
#define BAND_LEAST_PIXELS 96

/* One pass over a band. */
struct pass {
	const struct product *product;
	struct operands operands;
	struct f32_bounds bounds;
	struct f32_prefetch *prefetch;
	int64_t columns, depth;
};

struct product_job {
	const struct product *product;
	const struct operands *operands;
};

static int64_t choose_bands(const struct product *product, int threads)
{
	const struct matrix *matrix = &product->weights.matrix;
	const struct sweep *sweep = &product->sweep;
	const int64_t rows = sweep->axes[SWEEP_ROWS].output,
		      pixels = rows * sweep->axes[SWEEP_COLUMNS].output;
	const int64_t wanted =
		max64(BAND_FLOATS / max64(sweep->input_channels + sweep->output_channels, 1),
		      BAND_LEAST_PIXELS);
	const int64_t panels = matrix->groups * matrix_panels(matrix);
	int64_t bands = max64(pixels / wanted, 1);

	/* Threads share the larger of the image and the weights, and each reads all of the other.
	 */
	if (sweep_planes(sweep) % threads &&
	    (pixels > matrix->columns * matrix->taps || (panels % threads && panels < 4 * threads)))
		bands = round_up(bands, threads);
	else if (threads > 1 && pixels < 4 * wanted)
		bands = 1;
	return clamp64(bands, 1, max64(rows, 1));
}

void product_plan(struct product *product, const struct cpu_task *task, int threads)
{
	struct matrix *matrix = &product->weights.matrix;

	product->kernels = f32_kernels(task->simd);
	product->activation = fused_activation(task->node);
	matrix_choose_panel(matrix, product->kernels);
	product->bands = choose_bands(product, max64(threads, 1));
	product->items = sweep_planes(&product->sweep) * product->bands * matrix->groups *
			 matrix_panels(matrix);
}

static void multiply_region(const void *context, const struct region *region)
{
	const struct pass *pass = context;
	const struct matrix *matrix = &pass->product->weights.matrix;
	struct f32_gemm gemm = {
		.input = pass->operands.input + region->input,
		.weights = pass->operands.weights +
			   region->tap * pass->depth * round_up(pass->columns, matrix->lanes),
		.bias = pass->operands.bias,
		.addend = optional_at(pass->operands.addend, region->output),
		.output = pass->operands.output + region->output,
		.columns = pass->columns,
		.depth = pass->depth,
		.walk = region->walk,
		.taps = region->taps,
		.bounds = pass->bounds,
		.prefetch = *pass->prefetch,
	};

	/* Taps that follow on in both the input and the weights are one deeper tap. */
	for (int axis = F32_TAP_AXES - 1; axis >= 0; axis--) {
		gemm.taps.weight_step[axis] *= pass->depth;
		if (gemm.taps.input_step[axis] == (ptrdiff_t)gemm.depth &&
		    gemm.taps.weight_step[axis] == (ptrdiff_t)gemm.depth && gemm.taps.count[axis]) {
			gemm.depth *= gemm.taps.count[axis];
			gemm.taps.count[axis] = 1;
		}
	}
	pass->product->kernels->gemm(&gemm);
	*pass->prefetch = gemm.prefetch;
}

struct f32_prefetch prefetch_during(const struct f32_kernels *kernels, const float *next,
				    int64_t floats, int64_t pixels, int64_t rows)
{
	int64_t steps = max64(ceil_div(pixels, (int64_t)kernels->tile_rows) * rows, 1);

	return (struct f32_prefetch){ (uintptr_t)next,
				      min64(ceil_div(floats * (int64_t)sizeof(float), steps),
					    2 * CACHE_LINE) };
}

/*
 * Weights that are few stay in the cache from band to band. It is then the input of the next band
 * that is worth fetching, a share during each pass. Returns the floats in a share, or 0.
 */
static int64_t next_inputs(const struct product *product, const struct band *band, int64_t *offset)
{
	const struct window_axis *rows = &product->sweep.axes[SWEEP_ROWS];
	const struct matrix *matrix = &product->weights.matrix;
	const int64_t pitch = product->sweep.axes[SWEEP_COLUMNS].input * product->sweep.input_channels;
	const int64_t first = (band->end - 1) * rows->stride + (rows->taps - 1) * rows->dilation + 1 - rows->pad_begin;
	const int64_t count = min64((band->end - band->begin) * rows->stride, rows->input - first);

	if (product->sweep.transposed || sweep_planes(&product->sweep) != product->sweep.batch || first < 0 || count <= 0 ||
	    matrix_offset(matrix, matrix->groups, 0) > 2 * BAND_FLOATS)
		return 0;
	*offset = (band->plane * rows->input + first) * pitch;
	return count * pitch / (matrix->groups * matrix_panels(matrix) * ceil_div(matrix->depth, matrix->depth_block));
}

static void run_panel(const struct product *product, const struct operands *operands,
		      const struct band *band, int64_t group, int64_t column)
{
	const struct matrix *matrix = &product->weights.matrix;
	const struct sweep *sweep = &product->sweep;
	const int64_t channel = group * matrix->columns + column,
		      line = sweep->axes[SWEEP_COLUMNS].output;
	const int64_t first = (band->plane * sweep->axes[SWEEP_ROWS].output + band->begin) * line;
	const int64_t pixels = (band->end - band->begin) * line;
	int64_t left = matrix->depth, next = 0, share = left ? next_inputs(product, band, &next) : 0;
	struct f32_prefetch prefetch;
	struct pass pass = {
		.product = product,
		.operands = { .input = operands->input + group * matrix->depth,
			      .weights = operands->weights + matrix_offset(matrix, group, column),
			      .bias = optional_at(operands->bias, channel),
			      .addend = optional_at(operands->addend, channel),
			      .output = operands->output + channel },
		.prefetch = &prefetch,
		.columns = min64(matrix->panel, matrix->columns - column),
	};

	if (share)
		next += share * (group * matrix_panels(matrix) + column / matrix->panel) * ceil_div(matrix->depth, matrix->depth_block);
	do {
		int64_t floats;

		pass.depth = min64(left, matrix->depth_block);
		left -= pass.depth;
		floats = pass.depth * matrix->taps * round_up(pass.columns, matrix->lanes);
		pass.bounds = left ? F32_UNBOUNDED : f32_bounds_of(&product->activation);
		prefetch = prefetch_during(product->kernels, share ? operands->input + next : pass.operands.weights + floats, share ? share : floats,
					   pixels, pass.depth * matrix->taps * 3 / 4);
		sweep_regions(sweep, band, multiply_region, &pass);
		next += share;
pass.operands.input += pass.depth;
		pass.operands.weights += floats;
		pass.operands.bias = NULL;
		pass.operands.addend = pass.operands.output;
	} while (left);
	if (product->activation.function != F32_CLAMP) {
		float *output = pass.operands.output + first * sweep->output_channels;

		product->kernels->unary(&product->activation, output, output, pixels, pass.columns,
					sweep->output_channels);
	}
}

void product_run_items(const struct product *product, const struct operands *operands,
		       int64_t begin, int64_t end)
{
	const struct matrix *matrix = &product->weights.matrix;
	const int64_t panels = matrix_panels(matrix);

	for (int64_t item = begin; item < end; item++) {
		struct band band =
			sweep_band(&product->sweep, product->bands, item / panels / matrix->groups);

		run_panel(product, operands, &band, item / panels % matrix->groups,
			  item % panels * matrix->panel);
	}
}

int64_t product_work(const struct product *product)
{
	int64_t outputs = sweep_pixels(&product->sweep) *
			  round_up(product->sweep.output_channels, product->weights.matrix.lanes);

	return size_product(outputs, 1 + matrix_rows(&product->weights.matrix) / 8);
}

static void run_range(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct product_job *job = context;

	(void)worker;
	product_run_items(job->product, job->operands, begin, end);
}

void product_run(const struct product *product, const struct operands *operands,
		 const struct cpu_task *task, const struct cpu_call *call)
{
	struct product_job job = { product, operands };

	parallel_shares(task, call, product->items, product_work(product), run_range, &job);
}
