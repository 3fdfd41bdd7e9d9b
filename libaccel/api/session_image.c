// SPDX-License-Identifier: MIT
/* A session's inputs, from images. */
#include <string.h>
#include <sys/mman.h>

#include "libaccel/api/session.h"
#include "libaccel/device/dmabuf.h"
#include "libaccel/exec/task.h"
#include "libaccel/vision/recipe.h"

static int find_image_input(const accel_model *model, const char *name, int *index,
			    struct error *error)
{
	int count = 0;

	for (int i = 0; !name && i < model->input_count; i++) {
		if (model->inputs[i].takes_images) {
			*index = i;
			count++;
		}
	}
	return count == 1 ? 0 : model_find_input(model->file.graph, name, index, error);
}

/* The memory of a [batch, 2] input of this name, if the model has one that the caller left. */
static int derive_input(accel_session *session, const char *name, enum dtype dtype, int64_t batch,
			void **data, struct error *error)
{
	const struct graph *graph = session->model->file.graph;
	struct shape shape = { 2, { batch, 2 } };

	*data = NULL;
	for (int i = 0; i < session->model->input_count && !*data; i++) {
		const struct port *port = &graph->inputs.items[i];

		if (strcmp(port->name, name) != 0 || session->input_states[i] == INPUT_GIVEN ||
		    port->tensor->dtype != dtype || !shape_admits(&port->tensor->shape, &shape))
			continue;
		TRY(session_own_input(session, i, &shape, INPUT_DERIVED, error));
		*data = session->inputs[i].data;
	}
	return 0;
}

static int derive_pair(accel_session *session, const char *name, int64_t batch, double y, double x,
		       struct error *error)
{
	void *data;

	TRY(derive_input(session, name, DTYPE_FLOAT32, batch, &data, error));
	for (int64_t i = 0; data && i < 2 * batch; i++)
		((float *)data)[i] = (float)(i % 2 ? x : y);
	return 0;
}

/* The exports of RT-DETR, D-FINE and DEIM scale their boxes to this: the input's own size. */
static int derive_target_size(accel_session *session, int64_t batch, struct error *error)
{
	const struct image_fit *fit = &session->fit;
	void *data;

	TRY(derive_input(session, TARGET_SIZE_INPUT, DTYPE_INT64, batch, &data, error));
	for (int64_t i = 0; data && i < 2 * batch; i++)
		((int64_t *)data)[i] = i % 2 ? fit->y.input_size : fit->x.input_size;
	return 0;
}

static int place_image(accel_session *session, struct image_input *input, struct error *error)
{
	const accel_model *model = session->model;
	struct preprocessing preprocessing = model->file.preprocessing;
	const accel_port *port = &model->inputs[input->index];

	input->shape = model->file.usual_shapes[input->index];
	if (!image_layout_find((enum dtype)port->dtype, &input->shape, &input->layout))
		return invalid_argument(error, "input '%s' (%s %s) does not take images",
					port->name, accel_dtype_name(port->dtype),
					shape_format(&input->shape).text);
	if (!preprocessing.size_multiple && !shape_is_known(&input->shape)) {
		if (!session->size_multiple)
			TRY(image_probe_multiple(&model->file, &session->size_multiple, error));
		preprocessing.size_multiple = session->size_multiple;
	}
	return image_fit_find(&input->image, &preprocessing, &model->details.settings,
			      &input->layout, &input->shape, &input->fit, error);
}

bool session_needs_formula(const accel_session *session, const accel_image *image)
{
	return recipe_task(&session->model->recipe) == TASK_FORMULA &&
	       !formula_fits(image, &session->model->details.settings);
}

static int convert(accel_session *session, struct image_input *input, struct error *error)
{
	if (input->image.corners) {
		TRY(image_straighten(&input->image, &session->straighten_scratch,
				     &session->image_scratch, error));
		TRY(place_image(session, input, error));
	}
	if (session_needs_formula(session, &input->image)) {
		TRY(formula_prepare(&input->image, &session->model->details.settings,
				    &session->formula_scratch, error));
		TRY(place_image(session, input, error));
	}
	TRY(session_own_input(session, input->index, &input->shape, INPUT_UNSET, error));
	return image_convert(&input->image, &session->model->file.preprocessing, &input->layout,
			     &input->fit, &session->inputs[input->index], &session->image_scratch,
			     error);
}

/* The bytes of a dma-buf that hold an image, or its chroma. */
struct dmabuf_part {
	int fd;
	size_t offset, bytes;
	uint8_t *mapping; /* from the dma-buf's start, while the CPU reads it */
};

static int check_part(const struct dmabuf_part *part, struct error *error)
{
	size_t end = part->offset + part->bytes;
	uint64_t size;

	TRY(dmabuf_size(part->fd, &size, error));
	if (end < part->bytes || end > size)
		return invalid_argument(error,
					"the image passes the end of its dma-buf of %llu bytes",
					(unsigned long long)size);
	return 0;
}

static int open_part(struct dmabuf_part *part, const void **data, struct error *error)
{
	TRY(dmabuf_map(part->fd, part->offset + part->bytes, &part->mapping, error));
	*data = part->mapping + part->offset;
	return dmabuf_begin_read(part->fd, error);
}

static void close_part(const struct dmabuf_part *part)
{
	if (!part->mapping)
		return;
	dmabuf_end_read(part->fd);
	munmap(part->mapping, part->offset + part->bytes);
}

static int take_image(accel_session *session, struct image_input *input, size_t bytes,
		      struct error *error)
{
	accel_image *image = &input->image;
	struct dmabuf_part parts[] = {
		{ image->dmabuf_fd, image->dmabuf_offset, bytes, NULL },
		{ image->chroma_dmabuf_fd, image->chroma_offset, image_chroma_bytes(image), NULL },
	};
	const void **data[] = { &image->data, &image->chroma };
	int count = !!image->in_dmabuf + !!image->chroma_in_dmabuf, status;

	for (int i = 0; i < count; i++)
		TRY(check_part(&parts[i], error));
	status = session_convert_on_device(session, input, error);
	if (!status)
		session->conversion = (accel_conversion){ .cycles = session->prepared.cycles };
	if (status != STATUS_UNSUPPORTED)
		return status;
	session->conversion_reason = *error;
	session->conversion =
		(accel_conversion){ .cpu_reason = session->conversion_reason.message };
	status = 0;
	for (int i = 0; i < count && !status; i++)
		status = open_part(&parts[i], data[i], error);
	if (!status)
		status = convert(session, input, error);
	for (int i = 0; i < count; i++)
		close_part(&parts[i]);
	return status;
}

static int set_image(accel_session *session, const char *name, const accel_image *given,
		     struct error *error)
{
	struct image_input input = { 0 };
	const struct image_fit *fit = &input.fit;
	accel_image *image = &input.image;
	int64_t batch;
	size_t bytes;

	TRY(session_check_idle(session, error));
	TRY(api_read_struct(image, sizeof(*image), given, "accel_image", error));
	if (!image->data && !image->in_dmabuf)
		return missing_argument(error);
	TRY(image_complete(image, &bytes, error));
	TRY(find_image_input(session->model, name, &input.index, error));
	TRY(place_image(session, &input, error));
	TRY(take_image(session, &input, bytes, error));
	session->input_states[input.index] = INPUT_IMAGE;
	session->fit = *fit;
	batch = input.shape.rank == 4 ? input.shape.dims[0] : 1;
	TRY(derive_pair(session, "scale_factor", batch, 1 / fit->y.step, 1 / fit->x.step, error));
	TRY(derive_target_size(session, batch, error));
	return derive_pair(session, "im_shape", batch, fit->y.count, fit->x.count, error);
}

accel_status accel_session_set_image(accel_session *session, const char *name,
				     const accel_image *image, accel_error *error)
{
	struct error cause;

	return api_result(set_image(session, name, image, &cause), &cause, error);
}

const accel_conversion *accel_session_conversion(const accel_session *session)
{
	return session && session->fit.x.image_size ? &session->conversion : NULL;
}

static int resize(const accel_image *given, int width, int height, uint8_t *rgb,
		  struct blob **scratch, struct error *error)
{
	accel_image image;
	size_t bytes;

	TRY(api_read_struct(&image, sizeof(image), given, "accel_image", error));
	if (image.corners)
		return fail(error, STATUS_UNSUPPORTED, "only a session takes an image's corners");
	if (image.in_dmabuf)
		return fail(error, STATUS_UNSUPPORTED, "map the dma-buf to resize its image");
	if (!image.data || !rgb)
		return missing_argument(error);
	TRY(image_complete(&image, &bytes, error));
	return image_resize(&image, width, height, 3, rgb, scratch, error);
}

accel_status accel_image_resize(const accel_image *image, int width, int height, uint8_t *rgb,
				accel_error *error)
{
	struct blob *scratch = NULL;
	struct error cause;
	int status = resize(image, width, height, rgb, &scratch, &cause);

	blob_unref(scratch);
	return api_result(status, &cause, error);
}
