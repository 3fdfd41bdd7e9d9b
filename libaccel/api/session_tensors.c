// SPDX-License-Identifier: MIT
/* A session's inputs and outputs, as tensors. */
#include <string.h>

#include "libaccel/api/session.h"
#include "libaccel/exec/task.h"

void session_give_input(accel_session *session, int index, const struct value *value,
			enum input_state state)
{
	session->inputs[index] = *value;
	session->input_states[index] = state;
	direct_drop(&session->direct, index);
}

int session_own_input(accel_session *session, int index, const struct shape *shape,
		      enum input_state state, struct error *error)
{
	struct value value = { .dtype = (enum dtype)session->model->inputs[index].dtype,
			       .shape = *shape };

	TRY(blob_reserve(&session->input_copies[index], value_bytes(&value), 0, error));
	value.data = session->input_copies[index]->data;
	session_give_input(session, index, &value, state);
	return 0;
}

/* A recurrent model's state comes back this way, in memory that the next run reuses. */
static bool is_own_result(const accel_session *session, const void *data)
{
	for (int i = 0; session->has_results && i < session->model->output_count; i++) {
		const struct value *output = &session->outputs[i];

		if ((uintptr_t)data - (uintptr_t)output->data < (uint64_t)value_bytes(output))
			return true;
	}
	return false;
}

static int set_input(accel_session *session, const char *name, const accel_tensor *tensor,
		     struct error *error)
{
	const struct port *port;
	struct value value;
	int index, status;

	TRY(session_check_idle(session, error));
	if (!tensor)
		return missing_argument(error);
	TRY(model_find_input(session->model->file.graph, name, &index, error));
	port = &session->model->file.graph->inputs.items[index];
	status = api_read_tensor(tensor, &value, error);
	if (status) {
		error_prefix(error, "input '%s'", port->name);
		return status;
	}
	if (value.dtype != port->tensor->dtype)
		return invalid_argument(error, "input '%s' has type %s, but the model takes %s",
					port->name, dtype_name(value.dtype),
					dtype_name(port->tensor->dtype));
	TRY(model_check_shape(port, &value.shape, error));
	if (!tensor->bytes || is_own_result(session, value.data)) {
		TRY(session_own_input(session, index, &value.shape, INPUT_GIVEN, error));
		if (tensor->bytes)
			memcpy(session->inputs[index].data, value.data, tensor->bytes);
		return 0;
	}
	session_give_input(session, index, &value, INPUT_GIVEN);
	return 0;
}

accel_status accel_session_set_input(accel_session *session, const char *name,
				     const accel_tensor *tensor, accel_error *error)
{
	struct error cause;

	return api_result(set_input(session, name, tensor, &cause), &cause, error);
}

static int check_output(const accel_session *session, int index, struct error *error)
{
	TRY(session_check_idle(session, error));
	if (index < 0 || index >= session->model->output_count)
		return invalid_argument(error, "there is no output %d; the model has %d", index,
					session->model->output_count);
	return 0;
}

static int set_output(accel_session *session, int index, void *data, size_t bytes,
		      struct error *error)
{
	size_t size;

	TRY(check_output(session, index, error));
	size = accel_dtype_size(session->model->outputs[index].dtype);
	if (size && (uintptr_t)data % size)
		return invalid_argument(error,
					"the memory for output '%s' is not aligned to %zu bytes",
					session->model->outputs[index].name, size);
	session->targets[index] = (struct output_target){ data, bytes };
	return 0;
}

accel_status accel_session_set_output(accel_session *session, int index, void *data, size_t bytes,
				      accel_error *error)
{
	struct error cause;

	return api_result(set_output(session, index, data, bytes, &cause), &cause, error);
}

static int place_output(accel_session *session, int index, struct error *error)
{
	const struct output_target *target = &session->targets[index];
	struct value *output = &session->outputs[index];

	if (!target->data) {
		TRY(blob_reserve(&session->output_copies[index], value_bytes(output), 0, error));
		output->data = session->output_copies[index]->data;
		return 0;
	}
	if ((uint64_t)value_bytes(output) > target->bytes)
		return invalid_argument(error, "output '%s' takes %lld bytes, but was given %zu",
					session->model->outputs[index].name,
					(long long)value_bytes(output), target->bytes);
	output->data = target->data;
	return 0;
}

int session_check_results(const accel_session *session, struct error *error)
{
	TRY(session_check_idle(session, error));
	if (!session->has_results)
		return invalid_argument(error, "the session has not run, or its last run failed");
	return 0;
}

int session_take_output(accel_session *session, int index, struct error *error)
{
	session->outputs[index] = spread_output(&session->spread, index);
	if (session->outputs[index].data && !session->targets[index].data)
		return 0;
	TRY(place_output(session, index, error));
	spread_copy_output(&session->spread, index, session->outputs[index].data);
	return 0;
}

static int get_output(const accel_session *session, int index, accel_tensor *tensor,
		      struct error *error)
{
	const struct value *output;

	TRY(check_output(session, index, error));
	if (!tensor)
		return missing_argument(error);
	TRY(session_check_results(session, error));
	output = &session->outputs[index];
	*tensor = (accel_tensor){ .dtype = (accel_dtype)output->dtype,
				  .shape = api_shape(&output->shape),
				  .data = output->data,
				  .bytes = (size_t)value_bytes(output) };
	return 0;
}

accel_status accel_session_get_output(const accel_session *session, int index, accel_tensor *tensor,
				      accel_error *error)
{
	struct error cause;

	return api_result(get_output(session, index, tensor, &cause), &cause, error);
}
