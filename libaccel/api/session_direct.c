// SPDX-License-Identifier: MIT
/* Has the device convert a session's frames, with jobs that are made once for each kind of frame.
 */
#include <string.h>

#include "compiler/base/util.h"
#include "libaccel/api/session.h"

static int generate(accel_session *session, const struct engine *engine,
		    const struct image_input *input, struct program *program, struct error *error)
{
	const struct preprocessing *preprocessing = &session->model->file.preprocessing;
	const struct axis_fit *x = &input->fit.x, *y = &input->fit.y;
	struct pixel_result result = {
		.batch = input->shape.rank == 4 ? (int)min64(input->shape.dims[0], INT32_MAX) : 1,
		.height = y->input_size,
		.width = x->input_size,
		.channels = input->layout.channels,
		.top = y->first,
		.left = x->first,
		.rows = y->count,
		.columns = x->count,
	};
	struct level_values values;
	struct pixel_source source;
	struct entrance entrance;

	TRY(entrance_find(engine->settings.graph, input->index, &entrance, error));
	TRY(entrance_lay_out(&entrance, input->layout.channel_axis, input->layout.height_axis,
			     &result, error));
	image_level_values(input, preprocessing, entrance.nodes[0]->inputs[0]->dtype, &values);
	entrance_tabulate(&entrance, &values, engine->simd, &result);
	TRY(image_describe(input, preprocessing, &source, &session->image_scratch, error));
	return pixels_generate(&source, &result, engine->settings.device->config, program, error);
}

/* A refusal is remembered too, since finding it out may take as long. */
static int prepare(accel_session *session, const struct engine *engine,
		   const struct image_input *input, struct error *error)
{
	const accel_image *image = &input->image;
	struct frame_kind kind = { .input = input->index,
				   .width = image->width,
				   .height = image->height,
				   .stride = (int)image->stride,
				   .chroma_stride = (int)image->chroma_stride,
				   .format = (int)image->format,
				   .encoding = (int)image->encoding };
	struct prepared_frames *prepared = &session->prepared;

	if (memcmp(&kind, &prepared->kind, sizeof(kind)) != 0) {
		struct program program = { 0 };
		int status = generate(session, engine, input, &program, error);

		if (status && status != STATUS_UNSUPPORTED)
			return status;
		prepared->kind = kind;
		prepared->cycles = program.cycles;
		if (status)
			prepared->refusal = *error;
		else
			direct_set_program(&session->direct, &program);
	}
	if (prepared->cycles)
		return 0;
	*error = prepared->refusal;
	return STATUS_UNSUPPORTED;
}

static const char *find_obstacle(const accel_session *session, const struct engine *engine,
				 const struct image_input *input)
{
	const accel_image *image = &input->image;

	if (!engine->settings.device)
		return "the model runs on the CPU";
	if (!image->in_dmabuf || (image->format == ACCEL_PIXEL_NV12 && image->chroma))
		return "the frame is not in a dma-buf";
	if (session->lent)
		return "the frame is a sample";
	if (image->corners)
		return "the frame has corners to be straightened";
	if (session_needs_formula(session, image))
		return "a formula is cropped to its ink";
	if (session->direct.active && session->direct.input != input->index)
		return "the device converts the frame of another input";
	if (max64((int64_t)image->stride * image->height,
		  (int64_t)image->chroma_stride * ceil_div(image->height, 2)) > INT32_MAX)
		return "a plane of the frame takes over 2048 MB";
	return NULL;
}

int session_convert_on_device(accel_session *session, const struct image_input *input,
			      struct error *error)
{
	const struct engine *engine = session->spread.lanes[0].runner.engine;
	const char *obstacle = find_obstacle(session, engine, input);
	const accel_image *image = &input->image;
	struct direct_plane planes[] = { { image->dmabuf_fd, image->dmabuf_offset },
					 { image->dmabuf_fd, image->dmabuf_offset } };
	int status;

	if (obstacle)
		return fail(error, STATUS_UNSUPPORTED, "%s", obstacle);
	if (image->chroma_in_dmabuf)
		planes[1] = (struct direct_plane){ image->chroma_dmabuf_fd, image->chroma_offset };
	else if (image->format == ACCEL_PIXEL_NV12)
		planes[1].offset += image->chroma_offset;
	/* The frame before this one does not go with a new program. */
	if (session->direct.active)
		session->input_states[input->index] = INPUT_UNSET;
	TRY(prepare(session, engine, input, error));
	status =
		direct_take(&session->direct, engine->settings.device, input->index, planes, error);
	/* A board refuses a memfd, and memory that it cannot reach. */
	if (status)
		return status == STATUS_NO_MEMORY ? status : STATUS_UNSUPPORTED;
	session->inputs[input->index] =
		(struct value){ .dtype = (enum dtype)session->model->inputs[input->index].dtype,
				.shape = input->shape };
	return 0;
}
