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
	product->activation = fusion_of(task->node).activation;
	matrix_choose_panel(matrix, product->kernels);
	/* So few columns would leave most lanes idle, so each is a panel for the dot kernel. */
	if (4 * matrix->columns <= matrix->lanes && matrix->depth >= matrix->lanes)
		matrix->panel = matrix->lanes = 1;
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
	(product_takes_dots(pass->product) ? pass->product->kernels->dot
					   : pass->product->kernels->gemm)(&gemm);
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
 * Each pass fetches the weights of the next. But if they are few they stay in the cache from band
 * to band, and each pass fetches its share of the next band's input instead.
 */
static struct upcoming share_of_pass(const struct matrix *matrix, struct upcoming inputs,
				     int64_t panel, int64_t depth)
{
	const int64_t passes = max64(ceil_div(matrix->depth, matrix->depth_block), 1);
	const int64_t share = inputs.floats / (matrix->groups * matrix_panels(matrix) * passes);

	if (!share || matrix_offset(matrix, matrix->groups, 0) > RESIDENT_WEIGHTS)
		return (struct upcoming){ 0 };
	return (struct upcoming){
		inputs.data + share * (panel * passes + depth / matrix->depth_block), share
	};
}

static void run_panel(const struct product *product, const struct operands *operands,
		      const struct band *band, int64_t panel, struct upcoming inputs)
{
	const struct matrix *matrix = &product->weights.matrix;
	const int64_t group = panel / matrix_panels(matrix),
		      column = panel % matrix_panels(matrix) * matrix->panel;
	const struct sweep *sweep = &product->sweep;
	const int64_t channel = group * matrix->columns + column,
		      line = sweep->axes[SWEEP_COLUMNS].output;
	const int64_t pixels = (band->end - band->begin) * line;
	int64_t left = matrix->depth;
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

	do {
		struct upcoming next = share_of_pass(matrix, inputs, panel, matrix->depth - left);
		int64_t floats;

		pass.depth = min64(left, matrix->depth_block);
		left -= pass.depth;
		floats = pass.depth * matrix->taps * round_up(pass.columns, matrix->lanes);
		pass.bounds = left ? F32_UNBOUNDED : f32_bounds_of(&product->activation);
		if (!next.floats)
			next = (struct upcoming){ pass.operands.weights + floats, floats };
		prefetch = prefetch_during(product->kernels, next.data, next.floats, pixels,
					   pass.depth * matrix->taps * 3 / 4);
		sweep_regions(sweep, band, multiply_region, &pass);

		pass.operands.input += pass.depth;
		pass.operands.weights += floats;
		pass.operands.bias = NULL;
		pass.operands.addend = pass.operands.output;
	} while (left);
}

static int64_t first_channel(const struct matrix *matrix, int64_t panel)
{
	return panel / matrix_panels(matrix) * matrix->columns +
	       panel % matrix_panels(matrix) * matrix->panel;
}

/* An activation is quicker on long rows, so it waits for as many panels as stay in the cache. */
void product_run_panels(const struct product *product, const struct operands *operands,
			const struct band *band, int64_t begin, int64_t end, struct upcoming inputs)
{
	const struct matrix *matrix = &product->weights.matrix;
	const struct sweep *sweep = &product->sweep;
	const int64_t line = sweep->axes[SWEEP_COLUMNS].output;
	const int64_t first = (band->plane * sweep->axes[SWEEP_ROWS].output + band->begin) * line;
	const int64_t pixels = (band->end - band->begin) * line;

	for (int64_t panel = begin; panel < end; panel++) {
		int64_t channel, width;
		float *output;

		run_panel(product, operands, band, panel, inputs);
		if (product->activation.function == F32_CLAMP ||
		    (panel + 1 < end && (panel + 1 - begin) * matrix->panel * pixels < BAND_FLOATS))
			continue;
		channel = first_channel(matrix, begin);
		width = first_channel(matrix, panel + 1) - channel;
		output = operands->output + first * sweep->output_channels + channel;
		product->kernels->unary(&product->activation, output, output, pixels, width,
					sweep->output_channels);
		begin = panel + 1;
	}
}

void product_run_items(const struct product *product, const struct operands *operands,
		       int64_t begin, int64_t end)
{
	const struct matrix *matrix = &product->weights.matrix;
	const int64_t panels = matrix->groups * matrix_panels(matrix);

	for (int64_t index = begin / panels; index * panels < end; index++) {
		struct band band = sweep_band(&product->sweep, product->bands, index);

		product_run_panels(product, operands, &band, max64(begin - index * panels, 0),
				   min64(end - index * panels, panels),
				   sweep_upcoming(&product->sweep, operands->input, &band));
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
