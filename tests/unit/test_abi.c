// SPDX-License-Identifier: MIT
/*
 * The public structs, ioctls and numbers as they were released. These copies never change: a struct
 * may only gain members at its end, if it starts with `size` or belongs to the library.
 */
#include "accel.h"
#include "tests/support/test.h"
#include "uapi/odpu_accel.h"

#define SAME_MEMBER(old, new, member)                                                              \
	_Static_assert(offsetof(struct old, member) == offsetof(new, member) &&                    \
			       __builtin_types_compatible_p(__typeof__(((struct old *)0)->member), \
							    __typeof__(((new *)0)->member)),       \
		       #new "." #member " has changed")
#define DECLARE(name, type, member, extent) type member extent;
#define CHECK(name, type, member, extent) SAME_MEMBER(released_##name, accel_##name, member);
#define RELEASED(name, members, relation)                                                    \
	struct released_##name {                                                             \
		members(DECLARE, name)                                                       \
	};                                                                                   \
	members(CHECK, name) _Static_assert(sizeof(accel_##name)                             \
						    relation sizeof(struct released_##name), \
					    "the size of accel_" #name " has changed")

typedef accel_status (*fetch_fn)(void *, int, accel_session *, accel_error *);
typedef void (*progress_fn)(void *, const char *, int, int);

/* clang-format off */
#define ERROR(M, s) M(s, char, message, [1024])
#define SHAPE(M, s) M(s, int, rank, ) M(s, int64_t, dims, [8])
#define TENSOR(M, s) \
	M(s, accel_dtype, dtype, ) M(s, accel_shape, shape, ) M(s, const void *, data, ) \
	M(s, size_t, bytes, )
#define INPUT_SHAPE(M, s) M(s, const char *, name, ) M(s, accel_shape, shape, )
#define BOX(M, s) \
	M(s, float, left, ) M(s, float, top, ) M(s, float, right, ) M(s, float, bottom, ) \
	M(s, float, score, ) M(s, int, label, )
#define IMAGE(M, s) \
	M(s, size_t, size, ) M(s, const void *, data, ) M(s, size_t, stride, ) M(s, int, width, ) \
	M(s, int, height, ) M(s, accel_pixel_format, format, ) M(s, accel_yuv_encoding, encoding, ) \
	M(s, size_t, chroma_offset, ) M(s, size_t, chroma_stride, ) M(s, size_t, dmabuf_offset, ) \
	M(s, int, dmabuf_fd, ) M(s, int, in_dmabuf, )
#define PREPROCESSING(M, s) \
	M(s, size_t, size, ) M(s, float, mean, [3]) M(s, float, std, [3]) M(s, int, bgr, ) \
	M(s, accel_resize, resize, ) M(s, accel_anchor, anchor, ) M(s, uint8_t, fill, [3]) \
	M(s, float, crop_fraction, ) M(s, int, max_side, ) M(s, int, size_multiple, )
#define MODEL_OPTIONS(M, s) \
	M(s, size_t, size, ) M(s, const char *, device, ) M(s, const accel_input_shape *, shapes, ) \
	M(s, const char *const *, outputs, ) M(s, const accel_preprocessing *, preprocessing, ) \
	M(s, int, shape_count, ) M(s, int, output_count, ) M(s, int, threads, )
#define PORT(M, s) \
	M(s, const char *, name, ) M(s, accel_dtype, dtype, ) M(s, accel_shape, shape, ) \
	M(s, const char *, dim_names, [8]) M(s, accel_shape, usual_shape, ) M(s, int, takes_images, )
#define SESSION_OPTIONS(M, s) \
	M(s, size_t, size, ) M(s, uint64_t, seed, ) M(s, int64_t, max_loop_trips, ) \
	M(s, int, greedy, ) M(s, int, trace, )
#define DETECT_OPTIONS(M, s) \
	M(s, size_t, size, ) M(s, accel_box_layout, layout, ) M(s, int, input_width, ) \
	M(s, int, input_height, ) M(s, float, min_score, ) M(s, float, max_overlap, ) \
	M(s, int, across_labels, )
#define SAMPLES(M, s) \
	M(s, size_t, size, ) M(s, fetch_fn, fetch, ) M(s, progress_fn, progress, ) \
	M(s, void *, user, ) M(s, int, count, )
#define COMPILE_OPTIONS(M, s) \
	M(s, size_t, size, ) M(s, const char *, target, ) M(s, const accel_samples *, calibration, ) \
	M(s, const char *, metadata, )

RELEASED(error, ERROR, ==);
RELEASED(shape, SHAPE, ==);
RELEASED(tensor, TENSOR, ==);
RELEASED(input_shape, INPUT_SHAPE, ==);
RELEASED(box, BOX, ==);
RELEASED(image, IMAGE, >=);
RELEASED(preprocessing, PREPROCESSING, >=);
RELEASED(model_options, MODEL_OPTIONS, >=);
RELEASED(port, PORT, >=);
RELEASED(session_options, SESSION_OPTIONS, >=);
RELEASED(detect_options, DETECT_OPTIONS, >=);
RELEASED(samples, SAMPLES, >=);
RELEASED(compile_options, COMPILE_OPTIONS, >=);
/* clang-format on */

#define MEMBER(name, member, offset, bytes)                                              \
	_Static_assert(offsetof(struct drm_odpu_##name, member) == (offset) &&           \
			       sizeof(((struct drm_odpu_##name *)0)->member) == (bytes), \
		       "drm_odpu_" #name "." #member " has changed")

MEMBER(query, param, 0, 4);
MEMBER(query, pad, 4, 4);
MEMBER(query, value, 8, 8);
MEMBER(bo_create, size, 0, 8);
MEMBER(bo_create, flags, 8, 4);
MEMBER(bo_create, handle, 12, 4);
MEMBER(bo_info, handle, 0, 4);
MEMBER(bo_info, pad, 4, 4);
MEMBER(bo_info, size, 8, 8);
MEMBER(bo_info, address, 16, 8);
MEMBER(bo_info, mmap_offset, 24, 8);
MEMBER(bo_sync, handle, 0, 4);
MEMBER(bo_sync, direction, 4, 4);
MEMBER(bo_sync, offset, 8, 8);
MEMBER(bo_sync, size, 16, 8);
MEMBER(submit_bo, handle, 0, 4);
MEMBER(submit_bo, flags, 4, 4);
MEMBER(submit, stream, 0, 8);
MEMBER(submit, bases, 8, 64);
MEMBER(submit, bos, 72, 8);
MEMBER(submit, waits, 80, 8);
MEMBER(submit, stream_size, 88, 4);
MEMBER(submit, bo_count, 92, 4);
MEMBER(submit, bo_stride, 96, 4);
MEMBER(submit, wait_count, 100, 4);
MEMBER(submit, signal, 104, 4);
MEMBER(submit, flags, 108, 4);
MEMBER(job_status, syncobj, 0, 4);
MEMBER(job_status, pad, 4, 4);
MEMBER(job_status, status, 8, 4);
MEMBER(job_status, fault_offset, 12, 4);
MEMBER(job_status, fault_address, 16, 8);
MEMBER(job_status, cycles, 24, 8);
MEMBER(job_status, busy_cycles, 32, 32);

#define assert_numbered_from(first, ...)                                      \
	do {                                                                  \
		const int values[] = { __VA_ARGS__ };                         \
		for (size_t i = 0; i < sizeof(values) / sizeof(*values); i++) \
			assert_int_equal(values[i], (first) + (int)i);        \
	} while (0)

static void numbers_are_as_released(void **state)
{
	(void)state;
	assert_numbered_from(0, ACCEL_OK, ACCEL_INVALID_ARGUMENT, ACCEL_INVALID_MODEL,
			     ACCEL_UNSUPPORTED, ACCEL_NO_MEMORY, ACCEL_IO_ERROR, ACCEL_DEVICE_ERROR,
			     ACCEL_TIMEOUT, ACCEL_INTERNAL_ERROR);
	assert_numbered_from(1, ACCEL_FLOAT32, ACCEL_UINT8, ACCEL_INT8, ACCEL_UINT16, ACCEL_INT16,
			     ACCEL_INT32, ACCEL_INT64);
	assert_numbered_from(9, ACCEL_BOOL, ACCEL_FLOAT16, ACCEL_FLOAT64, ACCEL_UINT32,
			     ACCEL_UINT64);
	assert_numbered_from(16, ACCEL_BFLOAT16);
	assert_numbered_from(0, ACCEL_PIXEL_RGB, ACCEL_PIXEL_BGR, ACCEL_PIXEL_GREY,
			     ACCEL_PIXEL_RGBX, ACCEL_PIXEL_BGRX, ACCEL_PIXEL_NV12,
			     ACCEL_PIXEL_YUYV);
	assert_numbered_from(0, ACCEL_YUV_BT601, ACCEL_YUV_BT709, ACCEL_YUV_BT601_FULL,
			     ACCEL_YUV_BT709_FULL);
	assert_numbered_from(0, ACCEL_RESIZE_STRETCH, ACCEL_RESIZE_CROP, ACCEL_RESIZE_LETTERBOX);
	assert_numbered_from(0, ACCEL_ANCHOR_CENTRE, ACCEL_ANCHOR_TOP_LEFT);
	assert_numbered_from(0, ACCEL_BOXES_YOLOX, ACCEL_BOXES_YOLOV8, ACCEL_BOXES_YOLOV5);
	assert_numbered_from(-1, ACCEL_UNKNOWN);
	assert_numbered_from(-1, ACCEL_NO_TIMEOUT);
}

static void ioctls_are_as_released(void **state)
{
	(void)state;
	assert_int_equal(DRM_IOCTL_ODPU_QUERY, 0xc0106440);
	assert_int_equal(DRM_IOCTL_ODPU_BO_CREATE, 0xc0106441);
	assert_int_equal(DRM_IOCTL_ODPU_BO_INFO, 0xc0206442);
	assert_int_equal(DRM_IOCTL_ODPU_BO_SYNC, 0x40186443);
	assert_int_equal(DRM_IOCTL_ODPU_SUBMIT, 0x40706444);
	assert_int_equal(DRM_IOCTL_ODPU_JOB_STATUS, 0xc0406445);
	assert_numbered_from(0, DRM_ODPU_PARAM_TARGET, DRM_ODPU_PARAM_ISA_VERSION,
			     DRM_ODPU_PARAM_FIRMWARE_VERSION, DRM_ODPU_PARAM_CLOCK_HZ,
			     DRM_ODPU_PARAM_TIMEOUT_MS, DRM_ODPU_PARAM_RESETS);
	assert_numbered_from(0, DRM_ODPU_SYNC_TO_DEVICE, DRM_ODPU_SYNC_TO_CPU);
	assert_numbered_from(0, DRM_ODPU_STATUS_PENDING, DRM_ODPU_STATUS_DONE,
			     DRM_ODPU_STATUS_BAD_INSTRUCTION, DRM_ODPU_STATUS_BUFFER_OVERRUN,
			     DRM_ODPU_STATUS_PAGE_FAULT, DRM_ODPU_STATUS_BUS_ERROR,
			     DRM_ODPU_STATUS_TIMED_OUT, DRM_ODPU_STATUS_CANCELLED,
			     DRM_ODPU_STATUS_DEVICE_FAILED, DRM_ODPU_STATUS_DEVICE_GONE);
	assert_numbered_from(1, DRM_ODPU_BO_READ_ONLY);
	assert_numbered_from(1, DRM_ODPU_SUBMIT_BO_WRITE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_are_as_released),
		cmocka_unit_test(ioctls_are_as_released),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
