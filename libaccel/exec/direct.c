// SPDX-License-Identifier: MIT
#include "libaccel/exec/direct.h"

#include <string.h>

void direct_set_program(struct direct_input *direct, const struct program *program)
{
	program_release(&direct->next_program);
	direct->next_program = *program;
	direct->active = false;
}

static void release_new_planes(struct direct_input *direct)
{
	for (int i = 0; direct->planes_are_new && i < MAX_PIXEL_PLANES; i++)
		if (!i || direct->planes[i] != direct->planes[0])
			device_release(direct->planes[i]);
}

int direct_take(struct direct_input *direct, struct device *device, int input,
		const struct direct_plane planes[MAX_PIXEL_PLANES], struct error *error)
{
	struct device_buffer *first, *second;

	TRY(device_import(device, planes[0].dmabuf_fd, &first, error));
	second = first;
	if (planes[1].dmabuf_fd != planes[0].dmabuf_fd) {
		int status = device_import(device, planes[1].dmabuf_fd, &second, error);

		/* Two descriptors may be of one dma-buf. */
		if (status || second == first)
			device_release(first);
		TRY(status);
	}
	release_new_planes(direct);
	direct->planes[0] = first;
	direct->planes[1] = second;
	for (int i = 0; i < MAX_PIXEL_PLANES; i++)
		direct->offsets[i] = planes[i].offset;
	direct->planes_are_new = direct->active = true;
	direct->input = input;
	return 0;
}

void direct_drop(struct direct_input *direct, int input)
{
	direct->active &= direct->input != input;
}

void direct_forget_upload(struct direct_input *direct)
{
	device_release(direct->uploaded);
	direct->uploaded = NULL;
}

void direct_release(struct direct_input *direct)
{
	release_new_planes(direct);
	for (int i = 0; i < KEPT_IMPORTS; i++)
		device_release(direct->imports[i]);
	device_release(direct->uploaded);
	program_release(&direct->program);
	program_release(&direct->next_program);
}

int direct_begin_run(struct direct_input *direct, const struct exec_plan *plan, struct error *error)
{
	if (!direct || !direct->active)
		return 0;
	return entrance_find(plan->graph, direct->input, &direct->entrance, error);
}

bool direct_replaces(const struct direct_input *direct, const struct exec_step *step)
{
	for (int i = 0; direct && direct->active && i < direct->entrance.count; i++)
		if (direct->entrance.nodes[i] == step->node)
			return true;
	return false;
}

static void keep_import(struct direct_input *direct, struct device_buffer *buffer)
{
	int kept = device_reuses_imports(buffer->device) ? KEPT_IMPORTS : MAX_PIXEL_PLANES;
	int last = 0;

	while (last < kept - 1 && direct->imports[last] != buffer)
		last++;
	device_release(direct->imports[last]);
	for (; last; last--)
		direct->imports[last] = direct->imports[last - 1];
	direct->imports[0] = buffer;
}

/* Nothing of an earlier run is in flight by now. */
static int take_up_news(struct direct_input *direct, struct device *device, struct error *error)
{
	struct program *program = &direct->program;

	for (int i = 0; direct->planes_are_new && i < MAX_PIXEL_PLANES; i++)
		if (!i || direct->planes[i] != direct->planes[0])
			keep_import(direct, direct->planes[i]);
	direct->planes_are_new = false;
	if (direct->next_program.jobs.count) {
		direct_forget_upload(direct);
		program_release(program);
		*program = direct->next_program;
		direct->next_program = (struct program){ 0 };
	}
	if (direct->uploaded)
		return 0;
	return device_upload(device, program->image.items, program->image.count, &direct->uploaded,
			     error);
}

int direct_submit(struct direct_input *direct, const struct exec_plan *plan, bool hand_back,
		  struct run_state *run, struct error *error)
{
	const struct tensor *tensor = entrance_result(&direct->entrance);
	const struct exec_storage *storage = &plan->storages.items[plan->storage_of[tensor->id]];
	struct device_submission submission = { .outputs = &direct->result,
						.output_count = hand_back };

	if (storage->kind != STORAGE_DEVICE)
		return fail(error, STATUS_UNSUPPORTED, "the device does not read tensor '%s'",
			    tensor->name);
	TRY(take_up_news(direct, run->queue->device, error));
	direct->result = (struct device_range){ storage->place, storage->bytes };
	submission.jobs = direct->program.jobs.items;
	submission.job_count = (int)direct->program.jobs.count;
	submission.bases[BASE_PROGRAM] = direct->uploaded;
	submission.bases[BASE_ARENA] = run->bases[BASE_ARENA];
	submission.offsets[BASE_ARENA] = storage->place;
	memcpy(&submission.bases[BASE_PIXELS], direct->planes, sizeof(direct->planes));
	memcpy(&submission.offsets[BASE_PIXELS], direct->offsets, sizeof(direct->offsets));
	return device_submit(run->queue, &submission, &run->fence, error);
}
