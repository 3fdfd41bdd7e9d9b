// SPDX-License-Identifier: MIT
#include "tools/gstreamer/frames.h"

#include <gst/allocators/gstdmabuf.h>

static accel_pixel_format pixel_format(GstVideoFormat format)
{
	switch (format) {
	case GST_VIDEO_FORMAT_NV12:
		return ACCEL_PIXEL_NV12;
	case GST_VIDEO_FORMAT_YUY2:
		return ACCEL_PIXEL_YUYV;
	case GST_VIDEO_FORMAT_RGB:
		return ACCEL_PIXEL_RGB;
	case GST_VIDEO_FORMAT_BGR:
		return ACCEL_PIXEL_BGR;
	case GST_VIDEO_FORMAT_RGBx:
	case GST_VIDEO_FORMAT_RGBA:
		return ACCEL_PIXEL_RGBX;
	case GST_VIDEO_FORMAT_BGRx:
	case GST_VIDEO_FORMAT_BGRA:
		return ACCEL_PIXEL_BGRX;
	default:
		return ACCEL_PIXEL_GREY;
	}
}

static accel_yuv_encoding yuv_encoding(const GstVideoColorimetry *colours)
{
	gboolean full = colours->range == GST_VIDEO_COLOR_RANGE_0_255;

	if (colours->matrix == GST_VIDEO_COLOR_MATRIX_BT709)
		return full ? ACCEL_YUV_BT709_FULL : ACCEL_YUV_BT709;
	return full ? ACCEL_YUV_BT601_FULL : ACCEL_YUV_BT601;
}

static accel_status cannot_map(accel_error *error)
{
	g_strlcpy(error->message, "the frame cannot be mapped", sizeof(error->message));
	return ACCEL_INVALID_ARGUMENT;
}

/* False unless the plane lies within one dma-buf. */
static gboolean find_plane(const GstVideoInfo *info, GstBuffer *buffer, int plane, int *fd,
			   size_t *offset, size_t *stride)
{
	const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
	gsize row = (gsize)GST_VIDEO_INFO_COMP_WIDTH(info, plane) *
		    GST_VIDEO_INFO_COMP_PSTRIDE(info, plane);
	guint index, count;
	GstMemory *memory;
	gsize skipped;

	*stride = meta ? meta->stride[plane] : info->stride[plane];
	if (!gst_buffer_find_memory(buffer, meta ? meta->offset[plane] : info->offset[plane],
				    *stride * (GST_VIDEO_INFO_COMP_HEIGHT(info, plane) - 1) + row,
				    &index, &count, &skipped))
		return FALSE;
	memory = gst_buffer_peek_memory(buffer, index);
	if (count != 1 || !gst_is_dmabuf_memory(memory))
		return FALSE;
	*fd = gst_dmabuf_memory_get_fd(memory);
	*offset = memory->offset + skipped;
	return TRUE;
}

static gboolean find_in_dmabufs(const GstVideoInfo *info, GstBuffer *buffer, accel_image *image)
{
	image->in_dmabuf = TRUE;
	image->chroma_in_dmabuf = image->format == ACCEL_PIXEL_NV12;
	return find_plane(info, buffer, 0, &image->dmabuf_fd, &image->dmabuf_offset,
			  &image->stride) &&
	       (!image->chroma_in_dmabuf ||
		find_plane(info, buffer, 1, &image->chroma_dmabuf_fd, &image->chroma_offset,
			   &image->chroma_stride));
}

accel_status frame_set_as_input(accel_session *session, const GstVideoInfo *info, GstBuffer *buffer,
				accel_error *error)
{
	accel_image image = { .size = sizeof(image),
			      .width = GST_VIDEO_INFO_WIDTH(info),
			      .height = GST_VIDEO_INFO_HEIGHT(info),
			      .format = pixel_format(GST_VIDEO_INFO_FORMAT(info)),
			      .encoding = yuv_encoding(&info->colorimetry) };
	accel_image shared = image;
	GstVideoFrame frame;
	accel_status status;

	if (find_in_dmabufs(info, buffer, &shared))
		return accel_session_set_image(session, NULL, &shared, error);
	if (!gst_video_frame_map(&frame, info, buffer, GST_MAP_READ))
		return cannot_map(error);
	image.data = frame.data[0];
	image.stride = GST_VIDEO_FRAME_PLANE_STRIDE(&frame, 0);
	if (image.format == ACCEL_PIXEL_NV12) {
		image.chroma = frame.data[1];
		image.chroma_stride = GST_VIDEO_FRAME_PLANE_STRIDE(&frame, 1);
	}
	status = accel_session_set_image(session, NULL, &image, error);
	gst_video_frame_unmap(&frame);
	return status;
}

static struct canvas frame_canvas(const GstVideoFrame *frame)
{
	const GstVideoInfo *info = &frame->info;
	struct canvas canvas = {
		.width = GST_VIDEO_INFO_WIDTH(info),
		.height = GST_VIDEO_INFO_HEIGHT(info),
		.component_count = GST_VIDEO_INFO_IS_GRAY(info) ? 1 : 3,
		.yuv = !GST_VIDEO_INFO_IS_RGB(info),
		.full_range = info->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255,
	};

	if (!gst_video_color_matrix_get_Kr_Kb(info->colorimetry.matrix, &canvas.red_weight,
					      &canvas.blue_weight))
		gst_video_color_matrix_get_Kr_Kb(GST_VIDEO_COLOR_MATRIX_BT601, &canvas.red_weight,
						 &canvas.blue_weight);
	for (int c = 0; c < canvas.component_count; c++)
		canvas.components[c] = (struct component){ GST_VIDEO_FRAME_COMP_DATA(frame, c),
							   GST_VIDEO_FRAME_COMP_STRIDE(frame, c),
							   GST_VIDEO_FRAME_COMP_PSTRIDE(frame, c),
							   (int)info->finfo->w_sub[c],
							   (int)info->finfo->h_sub[c] };
	return canvas;
}

accel_status frame_paint(const GstVideoInfo *info, GstBuffer *buffer, struct lettering *lettering,
			 const accel_answer *answer, const accel_recipe *recipe, accel_error *error)
{
	GstVideoFrame frame;

	if (!gst_video_frame_map(&frame, info, buffer, GST_MAP_READWRITE))
		return cannot_map(error);
	overlay_answer(&(struct overlay){ frame_canvas(&frame), lettering }, answer, recipe);
	gst_video_frame_unmap(&frame);
	return ACCEL_OK;
}
