/* SPDX-License-Identifier: MIT */
/* Every exported function as it was released. Never change a line; only add new versions. */
#include "accel.h"

/* ACCEL_0.1 */
const char *accel_version(void);
size_t accel_dtype_size(accel_dtype dtype);
const char *accel_dtype_name(accel_dtype dtype);
accel_status accel_model_open(const char *path, const accel_model_options *options,
			      accel_model **model, accel_error *error);
accel_status accel_model_open_memory(const void *data, size_t bytes,
				     const accel_model_options *options, accel_model **model,
				     accel_error *error);
void accel_model_close(accel_model *model);
int accel_model_input_count(const accel_model *model);
int accel_model_output_count(const accel_model *model);
const accel_port *accel_model_input(const accel_model *model, int index);
const accel_port *accel_model_output(const accel_model *model, int index);
const char *accel_model_device(const accel_model *model);
const char *accel_model_target(const accel_model *model);
const accel_preprocessing *accel_model_preprocessing(const accel_model *model);
const char *accel_model_metadata(const accel_model *model);
accel_status accel_session_create(accel_model *model, accel_session **session, accel_error *error);
void accel_session_destroy(accel_session *session);
accel_status accel_session_configure(accel_session *session, const accel_session_options *options,
				     accel_error *error);
accel_status accel_session_set_input(accel_session *session, const char *name,
				     const accel_tensor *tensor, accel_error *error);
accel_status accel_session_set_image(accel_session *session, const char *name,
				     const accel_image *image, accel_error *error);
accel_status accel_session_set_output(accel_session *session, int index, void *data, size_t bytes,
				      accel_error *error);
accel_status accel_session_run(accel_session *session, int64_t timeout_ns, accel_error *error);
accel_status accel_session_start(accel_session *session, int *fence, accel_error *error);
accel_status accel_session_wait(accel_session *session, int64_t timeout_ns, accel_error *error);
accel_status accel_session_get_output(const accel_session *session, int index, accel_tensor *tensor,
				      accel_error *error);
accel_status accel_boxes_decode(const accel_tensor *output, const accel_detect_options *options,
				accel_box *boxes, int capacity, int *count, accel_error *error);
int accel_boxes_suppress(accel_box *boxes, int count, float max_overlap, int across_labels);
accel_status accel_session_map_boxes(const accel_session *session, accel_box *boxes, int count,
				     accel_error *error);
accel_status accel_compile(accel_model *model, const accel_compile_options *options,
			   const char *path, accel_error *error);
accel_status accel_model_inspect(accel_model *model, char **json, accel_error *error);
accel_status accel_model_disassemble(accel_model *model, char **text, accel_error *error);
accel_status accel_compare(accel_model *original, accel_model *compiled,
			   const accel_samples *samples, char **json, accel_error *error);
accel_status accel_session_trace(const accel_session *session, char **json, accel_error *error);
accel_status accel_list_devices(char **json, accel_error *error);
void accel_free(char *text);
