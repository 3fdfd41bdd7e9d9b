// SPDX-License-Identifier: MIT
/* Whether a node would run: it is imported, and planned for made-up sizes. */
#include <stdlib.h>

#include "compiler/base/util.h"
#include "libaccel/api/model.h"

/* An unknown rank is taken for a scalar's. */
static struct shape guess_shape(struct shape shape, int64_t size)
{
	if (shape.rank == UNKNOWN)
		shape.rank = 0;
	for (int axis = 0; axis < shape.rank; axis++)
		if (shape.dims[axis] == UNKNOWN)
			shape.dims[axis] = size;
	return shape;
}

static int plan_for(accel_model *model, int64_t size, struct error *error)
{
	const struct graph *graph = model->file.graph;
	struct value *inputs = calloc(graph->inputs.count + 1, sizeof(*inputs));
	struct specialisation *planned;
	int status;

	if (!inputs)
		return fail_no_memory(error);
	for (size_t i = 0; i < graph->inputs.count; i++) {
		inputs[i].dtype = graph->inputs.items[i].tensor->dtype;
		inputs[i].shape = guess_shape(graph->inputs.items[i].tensor->shape, size);
	}
	status = engine_specialise(&model->engines[0], inputs, NULL, &planned, error);
	if (!status)
		specialisation_unref(planned);
	free(inputs);
	return status;
}

/* Kernels refuse a type only when they are planned. Other failures may be the guess's fault. */
static int check_kernels(accel_model *model, struct error *error)
{
	static const int64_t sizes[] = { 1, 32 };

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		int status = plan_for(model, sizes[i], error);

		if (!status || status == STATUS_UNSUPPORTED || status == STATUS_NO_MEMORY)
			return status;
	}
	return 0;
}

accel_status accel_check_support(const void *onnx, size_t bytes, accel_error *error)
{
	accel_model_options options = { .size = sizeof(options),
					.device = CPU_TARGET,
					.threads = 1 };
	accel_model *model;
	struct error cause;
	accel_status status = accel_model_open_memory(onnx, bytes, &options, &model, error);

	if (status)
		return status;
	status = api_result(check_kernels(model, &cause), &cause, error);
	accel_model_close(model);
	return status;
}
