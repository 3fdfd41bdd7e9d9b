// SPDX-License-Identifier: MIT
/* Non-maximum suppression, as ONNX defines it and as Paddle does. */
#include "libaccel/cpu/ranking.h"
#include "libaccel/cpu/suppressor.h"
#include "libaccel/cpu/task.h"

enum box_format {
	BOX_ANY_CORNERS,
	BOX_CENTRE_AND_SIZE,
	BOX_ORDERED_CORNERS /* Paddle's: a box whose corners are swapped has no area */
};

struct suppression {
	const struct f32_kernels *kernels;
	int64_t images, classes, boxes;
	const float *coordinates, *scores;
	enum box_format format;
	float border;
	bool has_min_score;
	float min_score, max_overlap, decay;
	int64_t max_candidates, max_kept; /* of each class */
	struct ranked *ranked;		  /* room for the scores of one image */
	accel_box *kept_boxes;
	float *fields;
	int64_t *kept, count; /* indices into `scores` */
};

/* ONNX puts y first, which makes no difference to an overlap. */
static accel_box read_box(const struct suppression *job, int64_t image, int64_t box)
{
	const float *values = job->coordinates + (image * job->boxes + box) * 4;
	float low[2], high[2];

	for (int axis = 0; axis < 2; axis++) {
		float a = values[axis], b = values[2 + axis];
		bool swap = job->format == BOX_ANY_CORNERS && b < a;

		low[axis] = job->format == BOX_CENTRE_AND_SIZE ? a - b / 2 : swap ? b : a;
		high[axis] = job->format == BOX_CENTRE_AND_SIZE ? a + b / 2 : swap ? a : b;
	}
	return (accel_box){ .left = low[0], .top = low[1], .right = high[0], .bottom = high[1] };
}

static void suppress_class(struct suppression *job, int64_t image, int64_t label)
{
	int64_t first = (image * job->classes + label) * job->boxes;
	struct ranking ranking = { job->ranked, job->max_candidates, 0 };
	struct suppressor suppressor = {
		.kept = job->kept_boxes,
		.max_overlap = job->max_overlap,
		.border = job->border,
		.across_labels = true,
		.as_paddle = job->format == BOX_ORDERED_CORNERS,
		.kernels = job->kernels,
		/* Allowances hold only while the overlap stays the same. */
		.fields = job->decay < 1 ? NULL : job->fields,
		.capacity = job->boxes
	};
	const float *scores = job->scores + first;

	for (int64_t box = 0; box < job->boxes; box++) {
		if (job->has_min_score)
			box += (int64_t)job->kernels->skip_less(scores + box, job->boxes - 1 - box,
								job->min_score);
		if (!job->has_min_score || scores[box] > job->min_score)
			ranking_offer(&ranking, real_key(scores[box]), box);
	}
	ranking_sort(&ranking);
	for (int64_t i = 0; i < ranking.count && suppressor.count < job->max_kept; i++) {
		if (!suppressor_offer(&suppressor, read_box(job, image, ranking.entries[i].index)))
			continue;
		job->kept[job->count++] = first + ranking.entries[i].index;
		if (job->decay < 1 && suppressor.max_overlap > 0.5F)
			suppressor.max_overlap *= job->decay;
	}
}

static int prepare_suppression(struct cpu_task *task, struct error *error)
{
	const int64_t *dims = task->node->inputs[1]->shape.dims;

	task->scratch_bytes =
		dims[1] * dims[2] * (sizeof(struct ranked) + dims[0] * sizeof(int64_t)) +
		dims[2] * (sizeof(accel_box) + F32_BOX_FIELDS * sizeof(float));
	return prepare_float32(task, error);
}

static struct suppression start_suppression(const struct cpu_task *task,
					    const struct cpu_call *call)
{
	const int64_t *dims = task->node->inputs[1]->shape.dims;
	struct suppression job = { .kernels = f32_kernels(task->simd),
				   .images = dims[0],
				   .classes = dims[1],
				   .boxes = dims[2],
				   .coordinates = call->inputs[0],
				   .scores = call->inputs[1],
				   .decay = 1,
				   .max_candidates = dims[2],
				   .max_kept = dims[2],
				   .ranked = call->scratch };

	job.kept = (int64_t *)(job.ranked + dims[1] * dims[2]);
	job.kept_boxes = (accel_box *)(job.kept + dims[0] * dims[1] * dims[2]);
	job.fields = (float *)(job.kept_boxes + dims[2]);
	return job;
}

static int run_non_max_suppression(const struct cpu_task *task, const struct cpu_call *call,
				   struct error *error)
{
	struct suppression job = start_suppression(task, call);
	int64_t *triples;

	job.format =
		attr_int(task->node, "center_point_box") ? BOX_CENTRE_AND_SIZE : BOX_ANY_CORNERS;
	job.max_kept = call_integer(task, call, 2, 0);
	job.max_overlap = (float)call_scalar(task, call, 3, 0);
	job.min_score = (float)call_scalar(task, call, 4, 0);
	job.has_min_score = node_input(task->node, 4);
	for (int64_t i = 0; job.boxes && i < job.images * job.classes; i++)
		suppress_class(&job, i / job.classes, i % job.classes);
	triples = call->allocate(call, 0, SHAPE_OF(job.count, 3));
	if (!triples)
		return fail_no_memory(error);
	for (int64_t i = 0; i < job.count; i++) {
		*triples++ = job.kept[i] / job.boxes / job.classes;
		*triples++ = job.kept[i] / job.boxes % job.classes;
		*triples++ = job.kept[i] % job.boxes;
	}
	return 0;
}

const struct cpu_op cpu_non_max_suppression = { .prepare = prepare_suppression,
						.run = run_non_max_suppression };

/* Thins out what has been kept from `first` on, without reordering it. */
static void keep_best(struct suppression *job, int64_t first, int64_t limit)
{
	struct ranking ranking = { job->ranked, limit, 0 };
	int64_t end = job->count;

	if (limit < 0 || end - first <= limit)
		return;
	for (int64_t i = first; i < end; i++)
		ranking_offer(&ranking, real_key(job->scores[job->kept[i]]), i);
	job->count = first;
	for (int64_t i = first; limit && i < end; i++) {
		struct ranked entry = { real_key(job->scores[job->kept[i]]), i };

		if (!ranks_above(ranking.entries[0], entry))
			job->kept[job->count++] = job->kept[i];
	}
}

static int write_detections(const struct cpu_task *task, const struct cpu_call *call,
			    const struct suppression *job, struct error *error)
{
	float *rows = call->allocate(call, 0, SHAPE_OF(job->count, 6));
	int32_t *indices = NULL;

	if (!rows || (has_output(task->node, 1) &&
		      !(indices = call->allocate(call, 1, SHAPE_OF(job->count, 1)))))
		return fail_no_memory(error);
	for (int64_t i = 0; i < job->count; i++, rows += 6) {
		int64_t line = job->kept[i] / job->boxes, label = line % job->classes;
		int64_t box = line / job->classes * job->boxes + job->kept[i] % job->boxes;

		rows[0] = (float)label;
		rows[1] = job->scores[job->kept[i]];
		memcpy(rows + 2, job->coordinates + box * 4, 4 * sizeof(float));
		if (indices)
			indices[i] = (int32_t)box;
	}
	return 0;
}

static int run_multiclass_nms(const struct cpu_task *task, const struct cpu_call *call,
			      struct error *error)
{
	const struct node *node = task->node;
	struct suppression job = start_suppression(task, call);
	int64_t background = attr_int(node, "background_label");
	int32_t *counts = call_output(task, call, 2);

	job.format = BOX_ORDERED_CORNERS;
	job.border = attr_int(node, "normalized") ? 0 : 1;
	job.has_min_score = true;
	job.min_score = attr_float(node, "score_threshold");
	job.max_overlap = attr_float(node, "nms_threshold");
	job.decay = attr_float(node, "nms_eta");
	if (attr_int(node, "nms_top_k") >= 0)
		job.max_candidates = attr_int(node, "nms_top_k");
	for (int64_t image = 0; (job.boxes || counts) && image < job.images; image++) {
		int64_t first = job.count;

		for (int64_t label = 0; job.boxes && label < job.classes; label++)
			if (label != background)
				suppress_class(&job, image, label);
		keep_best(&job, first, attr_int(node, "keep_top_k"));
		if (counts)
			counts[image] = (int32_t)(job.count - first);
	}
	return write_detections(task, call, &job, error);
}

const struct cpu_op cpu_multiclass_nms = { .prepare = prepare_suppression,
					   .run = run_multiclass_nms };
