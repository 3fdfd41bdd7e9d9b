// SPDX-License-Identifier: MIT
/*
 * ConvInteger and MatMulInteger, on the software device's kernels. Those multiply uint8 by int8, so
 * other bytes are flipped, and the zero points are made good afterwards. Sums wrap, as ONNX allows.
 */
#include <string.h>

#include "libaccel/cpu/convert.h"
#include "libaccel/cpu/tuned/channelwise.h"
#include "libaccel/cpu/tuned/weights.h"
#include "libaccel/kernels/integer/integer.h"

#define QUAD_BYTES ((int64_t)ODPU_BLOCK_CHANNELS * ODPU_BLOCK_DEPTH)
/* No sum of this many quads overflows an int32. */
#define SAFE_QUADS 8192
#define MOST_DEPTH (1 << 26)
#define BAND_BYTES (128 * 1024)
#define LEAST_BAND_ROWS 6
#define MOST_BAND_ROWS 96
/* A float holds any sum of this many products exactly. */
#define EXACT_FLOAT_TAPS 256

/* An item of work is INT_GROUP columns on a band of rows, of one group or pair of matrices. */
struct integer_product {
	const struct int_kernels *kernels;
	struct sweep sweep;
	struct matrix matrix;
	const void *packed; /* NULL unless constant */
	bool depthwise;
	int64_t parts, rows, band_rows, bands, panels, pitch, worker_floats;
	size_t weights, inputs; /* places in scratch */
};

struct integer_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	const struct integer_product *product;
	const uint8_t *packed;
	int64_t *gathered; /* the band that each worker has, plus 1 */
};

/* What turns the operand's bytes into those that the kernels take. */
static uint8_t flip_of(const struct node *node, int operand)
{
	return node->inputs[operand]->dtype == (operand ? DTYPE_UINT8 : DTYPE_INT8) ? 0x80 : 0;
}

static int64_t zero_point_count(const struct node *node, int operand)
{
	const struct tensor *given = node_input(node, 2 + operand);

	return given ? shape_elements(&given->shape) : 0;
}

/* Of a row of the input or a column of the weights, once flipped. */
static int zero_point(const struct integer_job *job, int operand, int64_t index)
{
	const int64_t count = zero_point_count(job->task->node, operand);
	const uint8_t *given = call_input(job->task, job->call, 2 + operand);
	const uint8_t byte = (count ? given[count > 1 ? index % count : 0] : 0) ^
			     flip_of(job->task->node, operand);

	return operand ? (int8_t)byte : byte;
}

static int64_t quads_of(const struct matrix *matrix)
{
	return ceil_div(matrix_rows(matrix), ODPU_BLOCK_DEPTH);
}

/* A block of columns is its quads, and then the sum of each column. */
static int64_t block_bytes(const struct matrix *matrix)
{
	return (quads_of(matrix) + 1) * QUAD_BYTES;
}

static int64_t blocks_of(const struct matrix *matrix)
{
	return ceil_div(matrix->columns, ODPU_BLOCK_CHANNELS);
}

struct packing {
	const struct matrix *matrix;
	const uint8_t *source;
	uint8_t *packed, flip;
};

static void pack_blocks(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct packing *job = context;
	const struct matrix matrix = *job->matrix;
	const uint8_t flip = job->flip;

	(void)worker;
	for (int64_t block = begin; block < end; block++) {
		const int64_t column = block % blocks_of(&matrix) * ODPU_BLOCK_CHANNELS;
		const int64_t width = min64(matrix.columns - column, ODPU_BLOCK_CHANNELS);
		const uint8_t *from = job->source + block / blocks_of(&matrix) * matrix.group_step +
				      column * matrix.column_step;
		uint8_t *to =
			memset(job->packed + block * block_bytes(&matrix), 0, block_bytes(&matrix));
		uint32_t sums[ODPU_BLOCK_CHANNELS] = { 0 };

		for (int64_t tap = 0, k = 0; tap < matrix.taps; tap++) {
			for (int64_t i = 0; i < matrix.depth; i++, k++) {
				const uint8_t *row = from + tap + i * matrix.depth_step;
				uint8_t *quad = to + k / ODPU_BLOCK_DEPTH * QUAD_BYTES +
						k % ODPU_BLOCK_DEPTH;

				for (int64_t c = 0; c < width; c++) {
					const uint8_t byte = row[c * matrix.column_step] ^ flip;

					quad[c * ODPU_BLOCK_DEPTH] = byte;
					sums[c] += (int8_t)byte;
				}
			}
		}
		memcpy(to + quads_of(&matrix) * QUAD_BYTES, sums, sizeof(sums));
	}
}

static void pack_bytes(const struct cpu_task *task, struct thread_pool *pool,
		       const struct matrix *matrix, const void *source, void *packed)
{
	const int64_t blocks = matrix->groups * blocks_of(matrix);

	parallel_shares(task, &(struct cpu_call){ .pool = pool }, blocks,
			blocks * block_bytes(matrix), pack_blocks,
			&(struct packing){ matrix, source, packed, flip_of(task->node, 1) });
}

static int begin_product(struct cpu_task *task, struct error *error)
{
	for (int i = 0; i < 2; i++) {
		const enum dtype dtype = task->node->inputs[i]->dtype;

		if (dtype != DTYPE_UINT8 && dtype != DTYPE_INT8)
			return refuse_type(task->node, dtype, error);
	}
	return task_create_state(task, sizeof(struct integer_product)) ? 0 : fail_no_memory(error);
}

/* Given the sweep, the matrix and the number of parts, fills in the rest. */
static int plan_product(struct cpu_task *task, struct error *error)
{
	struct integer_product *product = task->state;
	const struct matrix *matrix = &product->matrix;
	const struct tensor *weights = task->node->inputs[1];
	const struct packer packer = {
		*matrix, size_product(matrix->groups * blocks_of(matrix), block_bytes(matrix)),
		pack_bytes
	};
	int64_t most;

	if (matrix_rows(matrix) > MOST_DEPTH)
		return node_unsupported(task->node, error, "a sum has more than 2^26 terms");
	product->kernels = int_kernels_select(task->simd);
	product->rows = sweep_pixels(&product->sweep);
	/* An odd number of cache lines keeps the rows out of each other's sets. */
	product->pitch =
		(ceil_div(quads_of(matrix) * ODPU_BLOCK_DEPTH << !product->kernels->igemm_u8,
			  BLOB_ALIGN) |
		 1) *
		BLOB_ALIGN;
	most = clamp64(BAND_BYTES / product->pitch, LEAST_BAND_ROWS, MOST_BAND_ROWS);
	/* The rows of a band have one zero point. */
	product->band_rows = zero_point_count(task->node, 0) > 1
				     ? 1
				     : ceil_div(product->rows, ceil_div(product->rows, most));
	product->bands = ceil_div(product->rows, product->band_rows);
	product->panels = ceil_div(matrix->columns, INT_GROUP);
	product->worker_floats =
		product->band_rows * product->pitch / (int64_t)sizeof(float) + MOST_BAND_ROWS;
	product->inputs = scratch_reserve(task, task->threads * product->worker_floats);
	if (weights->data && weights->blob && task->packs)
		return pack_cache_get(task, weights, &packer, &product->packed, error);
	product->weights = scratch_reserve(task, packer.bytes / (int64_t)sizeof(float));
	return 0;
}

/* Which of an operand's matrices goes into matrix `index` of the output. */
static int64_t broadcast_matrix(const struct node *node, int operand, int64_t index)
{
	const struct shape *own = &node->inputs[operand]->shape,
			   *other = &node->inputs[!operand]->shape;
	int64_t matrix = 0, step = 1;

	for (int distance = 3; distance <= own->rank; distance++) {
		int64_t size = own->dims[own->rank - distance];
		int64_t whole = distance <= other->rank ? other->dims[other->rank - distance] : 1;

		matrix += index % size * step;
		step *= size;
		index /= max64(size, whole);
	}
	return matrix;
}

/* The place of a band. Parts are the groups of a convolution, or the pairs of matrices. */
struct band_place {
	int64_t first, rows;
	const uint8_t *input; /* of the part */
	int64_t matrix;
	uint32_t *output;
	int zero;
};

static struct band_place place_band(const struct integer_job *job, int64_t band)
{
	const struct integer_product *product = job->product;
	const struct node *node = job->task->node;
	const int64_t part = band / product->bands,
		      first = band % product->bands * product->band_rows;
	const bool pairs = node->op == OP_MATMUL_INTEGER;
	const int64_t left = pairs ? broadcast_matrix(node, 0, part) * product->rows : part;

	return (struct band_place){
		.first = first,
		.rows = min64(product->band_rows, product->rows - first),
		.input = (const uint8_t *)job->call->inputs[0] + left * product->matrix.depth,
		.matrix = pairs ? broadcast_matrix(node, 1, part) : part,
		.output = (uint32_t *)job->call->outputs[0] +
			  first * product->sweep.output_channels +
			  part * product->matrix.columns * (pairs ? product->rows : 1),
		.zero = zero_point(job, 0, left + first),
	};
}

/* The bytes under each tap of an output pixel, with `padding` for those outside. */
static void gather_taps(const struct integer_product *product, const uint8_t *input, int64_t pixel,
			uint8_t padding, uint8_t *to)
{
	const struct window_axis *axes = product->sweep.axes;
	const int64_t depth = product->matrix.depth;
	int64_t start[SWEEP_AXES], tap[SWEEP_AXES] = { 0 };

	for (int axis = SWEEP_AXES - 1; axis >= 0; pixel /= axes[axis--].output)
		start[axis] = pixel % axes[axis].output * axes[axis].stride - axes[axis].pad_begin;
	for (int64_t done = 0; done < product->matrix.taps; done++, to += depth) {
		int64_t source = pixel;

		for (int axis = 0; axis < SWEEP_AXES && source >= 0; axis++) {
			const int64_t at = start[axis] + tap[axis] * axes[axis].dilation;

			source = at < 0 || at >= axes[axis].input ? -1
								  : source * axes[axis].input + at;
		}
		if (source < 0)
			memset(to, padding, depth);
		else
			memcpy(to, input + source * product->sweep.input_channels, depth);
		for (int axis = SWEEP_AXES - 1; axis >= 0 && ++tap[axis] == axes[axis].taps; axis--)
			tap[axis] = 0;
	}
}

/* Rows as the level's kernel takes them, and their sums if the weights' zero points need them. */
static void gather_band(const struct integer_job *job, const struct band_place *band,
			uint32_t *totals, uint8_t *rows)
{
	const struct integer_product *product = job->product;
	const struct node *node = job->task->node;
	const int64_t depth = matrix_rows(&product->matrix);
	const uint8_t flip = flip_of(node, 0);
	const bool sums = zero_point_count(node, 1) > 1 || zero_point(job, 1, 0);

	for (int64_t r = 0; r < band->rows; r++, rows += product->pitch) {
		/* Bytes that are to be widened wait in the second half. */
		uint8_t *bytes = product->kernels->igemm_u8 ? rows : rows + depth;
		uint32_t total = 0;

		gather_taps(product, band->input, band->first + r, band->zero ^ flip, bytes);
#pragma omp simd reduction(+ : total)
		for (int64_t i = 0; i < (sums || flip ? depth : 0); i++)
			total += bytes[i] ^= flip;
		totals[r] = total;
		for (int64_t i = 0; bytes != rows && i < depth; i += CHUNK_ELEMENTS) {
			const int64_t count = min64(depth - i, CHUNK_ELEMENTS);
			int16_t wide[CHUNK_ELEMENTS];

#pragma omp simd
			for (int64_t k = 0; k < count; k++)
				wide[k] = bytes[i + k];
			memcpy(rows + 2 * i, wide, count * sizeof(*wide));
		}
	}
}

/* Starts each output with what the zero points add to its sum. */
static void start_outputs(const struct integer_job *job, const struct band_place *band,
			  const struct int_taps *taps, int64_t column, const uint32_t *totals)
{
	const struct matrix *matrix = &job->product->matrix;
	const int channels = taps->channels;
	uint32_t bases[INT_GROUP], zeros[INT_GROUP], any = 0;

	for (int c = 0; c < channels; c++) {
		const uint32_t *sums =
			(const uint32_t *)(taps->weights +
					   (c / ODPU_BLOCK_CHANNELS + 1) * taps->weight_block -
					   QUAD_BYTES);

		any |= zeros[c] = zero_point(job, 1, band->matrix * matrix->columns + column + c);
		bases[c] = band->zero * ((uint32_t)matrix_rows(matrix) * zeros[c] -
					 sums[c % ODPU_BLOCK_CHANNELS]);
	}
	for (int64_t r = 0; r < band->rows; r++) {
		uint32_t *output = band->output + r * job->product->sweep.output_channels + column;
		const uint32_t total = totals[r];

		memcpy(output, bases, channels * sizeof(*bases));
#pragma omp simd
		for (int c = 0; c < (any ? channels : 0); c++)
			output[c] -= zeros[c] * total;
	}
}

static void multiply_panel(const struct integer_job *job, const struct band_place *band,
			   int64_t column, const uint32_t *totals, const uint8_t *rows)
{
	static const int32_t nothing[INT_GROUP];
	const struct integer_product *product = job->product;
	const struct int_kernels *kernels = product->kernels;
	const struct matrix *matrix = &product->matrix;
	const int channels = (int)min64(matrix->columns - column, INT_GROUP);
	alignas(INT_VECTOR_BYTES) int32_t sums[MOST_BAND_ROWS + INT_SPARE_POSITIONS][INT_PITCH];
	int32_t offsets[ARRAY_SIZE(sums)];
	uint8_t slots[ARRAY_SIZE(sums)];
	struct int_taps taps = {
		.input = rows,
		.offsets = offsets,
		.slots = slots,
		.initial = nothing,
		.positions = (int)band->rows,
		.channels = channels,
		.rows = 1,
		.columns = 1,
		.weights = job->packed +
			   (band->matrix * blocks_of(matrix) + column / ODPU_BLOCK_CHANNELS) *
				   block_bytes(matrix),
		.weight_block = block_bytes(matrix),
	};

	for (int r = 0; r < band->rows + INT_SPARE_POSITIONS; r++) {
		offsets[r] = r < band->rows ? (int32_t)(r * product->pitch) : 0;
		slots[r] = (uint8_t)r;
	}
	start_outputs(job, band, &taps, column, totals);
	for (int64_t left = quads_of(matrix); left; left -= taps.quads) {
		taps.quads = (int)min64(left, SAFE_QUADS);
		(kernels->igemm_u8 ? kernels->igemm_u8 : kernels->igemm_s16)(&taps, sums);
		for (int64_t r = 0; r < band->rows; r++) {
			uint32_t *output =
				band->output + r * product->sweep.output_channels + column;

#pragma omp simd
			for (int c = 0; c < channels; c++)
				output[c] += (uint32_t)sums[r][c];
		}
		taps.input += taps.quads * ODPU_BLOCK_DEPTH << !kernels->igemm_u8;
		taps.weights += taps.quads * QUAD_BYTES;
	}
}

static void multiply_items(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct integer_job *job = context;
	const struct integer_product *product = job->product;
	uint32_t *totals = (uint32_t *)scratch_at(job->call, product->inputs) +
			   worker * product->worker_floats;
	uint8_t *rows = (uint8_t *)(totals + MOST_BAND_ROWS);

	for (int64_t item = begin; item < end; item++) {
		const int64_t index = item / product->panels;
		const struct band_place band = place_band(job, index);

		if (job->gathered[worker] != index + 1)
			gather_band(job, &band, totals, rows);
		job->gathered[worker] = index + 1;
		multiply_panel(job, &band, item % product->panels * INT_GROUP, totals, rows);
	}
}

/* A depthwise layer would fill one lane of those kernels, so it runs on the float ones. */
static void convolve_depthwise(const struct integer_job *job)
{
	const struct integer_product *product = job->product;
	const struct node *node = job->task->node;
	const struct f32_kernels *kernels = f32_kernels(job->task->simd);
	const int64_t channels = product->matrix.groups, taps = product->matrix.taps;
	const int64_t count = shape_elements(&node->inputs[0]->shape);
	const uint8_t *stored = job->call->inputs[1];
	float *input = scratch_at(job->call, product->inputs),
	      *weights = scratch_at(job->call, product->weights);
	const struct f32_quant quant = { .scales = &(float){ 1 },
					 .zero_point = zero_point(job, 0, 0) };

	kernels->dequantise(&quant, job->call->inputs[0], input, count);
	for (int64_t c = 0; c < channels; c++) {
		const int zero = zero_point(job, 1, c), flip = flip_of(node, 1);

		for (int64_t tap = 0; tap < taps; tap++)
			weights[tap * channels + c] =
				(float)((int8_t)(stored[c * taps + tap] ^ flip) - zero);
	}
	channelwise_run(&(struct channelwise){ .kernels = kernels,
					       .sweep = &product->sweep,
					       .kind = F32_WINDOW_WEIGHTED,
					       .activation = F32_IDENTITY,
					       .operands = { .input = input,
							     .weights = weights,
							     .output = job->call->outputs[0] } },
			job->task, job->call);
	convert(job->call->outputs[0], DTYPE_INT32, job->call->outputs[0], DTYPE_FLOAT32,
		shape_elements(&node->outputs[0]->shape));
}

static int run_product(const struct cpu_task *task, const struct cpu_call *call,
		       struct error *error)
{
	const struct integer_product *product = task->state;
	int64_t gathered[MAX_THREADS] = { 0 };
	struct integer_job job = { task, call, product, product->packed, gathered };

	(void)error;
	if (product->depthwise) {
		convolve_depthwise(&job);
		return 0;
	}
	if (!job.packed) {
		job.packed = (const uint8_t *)scratch_at(call, product->weights);
		pack_bytes(task, call->pool, &product->matrix, call->inputs[1],
			   scratch_at(call, product->weights));
	}
	parallel_shares(task, call, product->parts * product->bands * product->panels,
			size_product(shape_elements(&task->node->outputs[0]->shape),
				     1 + matrix_rows(&product->matrix) / 32),
			multiply_items, &job);
	return 0;
}

static int prepare_conv_integer(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	struct integer_product *product;
	const struct matrix *matrix;

	TRY(begin_product(task, error));
	product = task->state;
	matrix = &product->matrix;
	TRY(sweep_resolve(node, &product->sweep, error));
	product->matrix = matrix_of_conv(node, &product->sweep);
	product->parts = matrix->groups;
	product->depthwise = matrix->columns == 1 && matrix->depth == 1 &&
			     matrix->taps <= EXACT_FLOAT_TAPS && !flip_of(node, 0);
	if (!product->depthwise)
		return plan_product(task, error);
	product->inputs = scratch_reserve(task, shape_elements(&node->inputs[0]->shape));
	product->weights = scratch_reserve(task, matrix->groups * matrix->taps);
	return 0;
}

static int prepare_matmul_integer(struct cpu_task *task, struct error *error)
{
	const struct shape *a = &task->node->inputs[0]->shape, *b = &task->node->inputs[1]->shape;
	const int64_t depth = a->dims[a->rank - 1],
		      columns = b->rank > 1 ? b->dims[b->rank - 1] : 1;
	const int64_t all_rows = shape_elements(&task->node->outputs[0]->shape) / columns;
	const int64_t matrices = b->rank > 2 ? shape_product(b, 0, b->rank - 2) : 1;
	const int64_t rows = matrices == 1 ? all_rows : a->rank > 1 ? a->dims[a->rank - 2] : 1;
	struct integer_product *product;

	TRY(begin_product(task, error));
	product = task->state;
	product->sweep = sweep_of_rows(rows, depth, columns);
	product->parts = all_rows / rows;
	product->matrix = (struct matrix){ .groups = matrices,
					   .columns = columns,
					   .depth = depth,
					   .taps = 1,
					   .group_step = depth * columns,
					   .column_step = 1,
					   .depth_step = columns };
	return plan_product(task, error);
}

const struct cpu_op cpu_conv_integer = { .prepare = prepare_conv_integer, .run = run_product };
const struct cpu_op cpu_matmul_integer = { .prepare = prepare_matmul_integer, .run = run_product };
