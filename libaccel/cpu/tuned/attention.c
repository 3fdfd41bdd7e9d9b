// SPDX-License-Identifier: MIT
/* Attention, a block of queries at a time, so that memory does not grow with queries * keys. */
#include <string.h>

#include "libaccel/cpu/tuned/weights.h"
#include "libaccel/cpu/walk.h"

#define BLOCK_QUERIES 48

/* What the optional output of scores shows. */
enum score_stage {
	SCORES_SCALED,
	SCORES_CAPPED,
	SCORES_MASKED,
	SCORES_NORMALISED
};

struct attention {
	const struct f32_kernels *kernels;
	struct heads queries, sources[2], output; /* sources are the new keys and values */
	int64_t past, total, blocks;
	struct matrix matrices[2];
	bool joins; /* past and new sources, or else the new are packed from where they lie */
	size_t joined[2], packed[2], scores; /* places in scratch; each worker has its own packs */
	int64_t mask_steps[MAX_RANK], mask_width;
	int64_t behind, ahead; /* how far a query sees */
	int64_t shown;
	float scale, cap;
	bool plain; /* every query sees every key, and the scores are only scaled */
};

struct attention_job {
	const struct cpu_task *task;
	const struct cpu_call *call;
	const struct attention *attention;
	int64_t *packed; /* the source head that each worker has, plus 1 */
};

static void plan_source(struct cpu_task *task, struct attention *attention, int index)
{
	const struct heads *source = &attention->sources[index];
	struct matrix *matrix = &attention->matrices[index];
	const int64_t total = attention->total,
		      step = attention->joins ? source->size : source->token_step;

	*matrix = (struct matrix){ .groups = 1,
				   .columns = index ? source->size : total,
				   .depth = index ? total : source->size,
				   .taps = 1,
				   .column_step = index ? 1 : step,
				   .depth_step = index ? step : 1 };
	matrix_choose_panel(matrix, attention->kernels);
	attention->packed[index] = scratch_reserve(task, matrix_offset(matrix, task->threads, 0));
	if (attention->joins && !has_output(task->node, 1 + index))
		attention->joined[index] =
			scratch_reserve(task, source->batch * source->count * total * source->size);
}

static int64_t reach(const struct node *node, const char *name)
{
	int64_t size = attr_int(node, name);

	return size < 0 ? 4 * MAX_ELEMENTS : min64(size, 4 * MAX_ELEMENTS);
}

static int prepare_attention(struct cpu_task *task, struct error *error)
{
	const struct node *node = task->node;
	const struct tensor *past = node_input(node, ATTENTION_PAST),
			    *mask = node_input(node, ATTENTION_MASK);
	struct attention *attention;

	TRY(task_begin_float(task, sizeof(*attention), error));
	attention = task->state;
	attention->kernels = f32_kernels(task->simd);
	TRY(heads_resolve(node, node->inputs[0], "q_num_heads", &attention->queries, error));
	TRY(heads_resolve(node, node->outputs[0], "q_num_heads", &attention->output, error));
	for (int i = 0; i < 2; i++)
		TRY(heads_resolve(node, node->inputs[1 + i], "kv_num_heads", &attention->sources[i],
				  error));
	attention->past = past ? past->shape.dims[2] : 0;
	attention->total = attention->past + attention->sources[0].tokens;
	if (!attention->total)
		return node_unsupported(node, error, "it has no keys");
	attention->joins = attention->past || has_output(node, 1) || has_output(node, 2);
	plan_source(task, attention, 0);
	plan_source(task, attention, 1);
	attention->blocks = ceil_div(attention->queries.tokens, BLOCK_QUERIES);
	attention->scores = scratch_reserve(task, task->threads * BLOCK_QUERIES * attention->total);
	attention->mask_width = attention->total;
	if (mask) {
		tensor_steps(mask, 4, attention->mask_steps);
		attention->mask_width = mask->shape.dims[mask->shape.rank - 1];
	}
	attention->behind = reach(node, "left_window_size");
	attention->ahead = attr_int(node, "is_causal") ? 0 : reach(node, "right_window_size");
	attention->shown = has_output(node, 3) ? attr_int(node, "qk_matmul_output_mode") : -1;
	attention->scale = attention_scale(node, attention->queries.size);
	attention->cap = attr_float(node, "softcap");
	attention->plain = !mask && !node_input(node, ATTENTION_LENGTHS) && attention->shown < 0 &&
			   min64(attention->behind, attention->ahead) == 4 * MAX_ELEMENTS &&
			   attention->scale > 0 && attention->cap <= 0;
	return 0;
}

static float *joined_head(const struct attention_job *job, int index, int64_t head)
{
	const struct attention *attention = job->attention;
	float *all = has_output(job->task->node, 1 + index)
			     ? job->call->outputs[1 + index]
			     : scratch_at(job->call, attention->joined[index]);

	return all + head * attention->total * attention->sources[index].size;
}

static void join_sources(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct attention_job *job = context;
	const struct attention *attention = job->attention;

	(void)worker;
	for (int i = 0; i < 2; i++) {
		const float *past = call_input(job->task, job->call, ATTENTION_PAST + i);
		const float *fresh = job->call->inputs[1 + i];
		const struct heads *source = &attention->sources[i];
		int64_t bytes = source->size * (int64_t)sizeof(float);

		for (int64_t head = begin; head < end; head++) {
			float *to = joined_head(job, i, head);

			if (attention->past)
				memcpy(to, past + head * attention->past * source->size,
				       attention->past * bytes);
			copy_rows(to + attention->past * source->size, bytes,
				  fresh + head_offset(source, head, 0),
				  source->token_step * (int64_t)sizeof(float), source->tokens,
				  bytes, NULL);
		}
	}
}

/* Just before their use, so that the keys and values are still in the cache then. */
static void pack_head(const struct attention_job *job, int worker, int64_t head)
{
	const struct attention *attention = job->attention;

	for (int i = 0; i < 2 && job->packed[worker] != head + 1; i++) {
		const struct matrix *matrix = &attention->matrices[i];
		const float *fresh = job->call->inputs[1 + i];

		matrix_pack(attention->kernels, matrix,
			    attention->joins ? joined_head(job, i, head)
					     : fresh + head_offset(&attention->sources[i], head, 0),
			    scratch_at(job->call, attention->packed[i]) +
				    matrix_offset(matrix, worker, 0),
			    0, matrix_panels(matrix));
	}
	job->packed[worker] = head + 1;
}

/* Narrows [first, end) to the keys that the query may see, as far as that needs no mask. */
static void visible_keys(const struct attention_job *job, int64_t entry, int64_t query,
			 int64_t *first, int64_t *end)
{
	const int64_t *lengths = call_input(job->task, job->call, ATTENTION_LENGTHS);
	const struct attention *attention = job->attention;
	int64_t length = lengths ? clamp64(lengths[entry], 0, MAX_ELEMENTS) : attention->total;
	int64_t position = query + (lengths ? length - attention->queries.tokens : attention->past);

	*end = clamp64(position + attention->ahead + 1, 0, min64(length, attention->mask_width));
	*first = clamp64(position - attention->behind, 0, *end);
}

/* False if no key is left. */
static bool mask_scores(const struct attention_job *job, int64_t head, int64_t query, float *scores)
{
	const uint8_t *mask = call_input(job->task, job->call, ATTENTION_MASK);
	const struct attention *attention = job->attention;
	int64_t entry = head / attention->queries.count, first, end;
	int visible = 0;

	visible_keys(job, entry, query, &first, &end);
	for (int64_t key = 0; key < first; key++)
		scores[key] = -INFINITY;
	for (int64_t key = end; key < attention->total; key++)
		scores[key] = -INFINITY;
	if (!mask)
		return first < end;
	mask += entry * attention->mask_steps[0] +
		head % attention->queries.count * attention->mask_steps[1] +
		query * attention->mask_steps[2];
	if (job->task->node->inputs[ATTENTION_MASK]->dtype == DTYPE_BOOL) {
#pragma omp simd reduction(| : visible)
		for (int64_t key = first; key < end; key++) {
			scores[key] += mask[key] ? 0 : -INFINITY;
			visible |= mask[key];
		}
		return visible;
	}
#pragma omp simd reduction(| : visible)
	for (int64_t key = first; key < end; key++) {
		scores[key] += ((const float *)mask)[key];
		visible |= ((const float *)mask)[key] != -INFINITY;
	}
	return visible;
}

static void show(const struct attention_job *job, enum score_stage stage, int64_t row,
		 const float *scores)
{
	if (job->attention->shown == stage)
		memcpy((float *)job->call->outputs[3] + row * job->attention->total, scores,
		       job->attention->total * sizeof(float));
}

static void weigh_keys(const struct attention_job *job, int64_t head, int64_t query, float *scores)
{
	const struct attention *attention = job->attention;
	const struct f32_activation scaling = { F32_LINEAR, attention->scale, 0, 0 };
	int64_t row = head * attention->queries.tokens + query, keys = attention->total;
	bool visible;

	if (attention->plain) {
		attention->kernels->softmax(scores, scores, keys, attention->scale, false);
		return;
	}
	activation_apply(attention->kernels, &scaling, scores, keys);
	show(job, SCORES_SCALED, row, scores);
	if (attention->cap > 0) {
		const struct f32_activation steps[] = { { F32_LINEAR, 1 / attention->cap, 0, 0 },
							{ F32_TANH, 0, 0, 0 },
							{ F32_LINEAR, attention->cap, 0, 0 } };

		for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
			activation_apply(attention->kernels, &steps[i], scores, keys);
	}
	show(job, SCORES_CAPPED, row, scores);
	visible = mask_scores(job, head, query, scores);
	show(job, SCORES_MASKED, row, scores);
	/* Attention that was spelled out gives NaN for a row with no keys. */
	if (visible || job->task->node->fusion)
		attention->kernels->softmax(scores, scores, keys, 1, false);
	else
		memset(scores, 0, keys * sizeof(float));
	show(job, SCORES_NORMALISED, row, scores);
}

static void attend_blocks(const void *context, int worker, int64_t begin, int64_t end)
{
	const struct attention_job *job = context;
	const struct attention *attention = job->attention;
	const struct heads *queries = &attention->queries, *output = &attention->output;
	int64_t keys = attention->total;
	float *scores = scratch_at(job->call, attention->scores) + worker * BLOCK_QUERIES * keys;

	for (int64_t item = begin; item < end; item++) {
		int64_t head = item / attention->blocks,
			query = item % attention->blocks * BLOCK_QUERIES;
		int64_t source = head / (queries->count / attention->sources[0].count);
		int64_t rows = min64(queries->tokens - query, BLOCK_QUERIES);

		pack_head(job, worker, source);
		matrix_multiply(attention->kernels, &attention->matrices[0],
				scratch_at(job->call, attention->packed[0]), worker,
				(const float *)job->call->inputs[0] +
					head_offset(queries, head, query),
				queries->token_step, scores, keys, rows);
		for (int64_t row = 0; row < rows; row++)
			weigh_keys(job, head, query + row, scores + row * keys);
		matrix_multiply(attention->kernels, &attention->matrices[1],
				scratch_at(job->call, attention->packed[1]), worker, scores, keys,
				(float *)job->call->outputs[0] + head_offset(output, head, query),
				output->token_step, rows);
	}
}

static int run_attention(const struct cpu_task *task, const struct cpu_call *call,
			 struct error *error)
{
	const struct attention *attention = task->state;
	int64_t packed[MAX_THREADS] = { 0 };
	const struct attention_job job = { task, call, attention, packed };
	const struct heads *keys = &attention->sources[0];
	const int64_t head_floats = attention->total * keys->size,
		      heads = keys->batch * keys->count;
	const int64_t blocks =
		attention->queries.batch * attention->queries.count * attention->blocks;

	(void)error;
	if (attention->joins)
		parallel_shares(task, call, heads, heads * head_floats, join_sources, &job);
	parallel_shares(task, call, blocks, size_product(blocks, 4 * head_floats), attend_blocks,
			&job);
	return 0;
}

const struct cpu_op cpu_attention = { .prepare = prepare_attention, .run = run_attention };
