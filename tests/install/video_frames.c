// SPDX-License-Identifier: MIT
/*
 * Feeds accelinfer one NV12 frame in each kind of memory, waiting for each to come out, and prints
 * who converted it, and the best class. The arguments are a model, and a file of 28x28 grey pixels.
 */
#include <gst/allocators/gstdmabuf.h>
#include <gst/app/app.h>
#include <gst/video/video.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define SIDE 28
#define STRIDE 32
#define LUMA_BYTES ((gsize)STRIDE * SIDE)
#define CHROMA_BYTES (LUMA_BYTES / 2)
#define MARGIN 64

/* A memfd stands in for the dma-buf. */
static GstMemory *new_memory(gsize bytes, gboolean in_dmabuf)
{
	g_autoptr(GstAllocator) allocator = in_dmabuf ? gst_dmabuf_allocator_new() : NULL;
	int fd;

	if (!in_dmabuf)
		return gst_allocator_alloc(NULL, bytes, NULL);
	fd = memfd_create("frame", 0);
	g_assert_cmpint(ftruncate(fd, (off_t)bytes), ==, 0);
	return gst_dmabuf_allocator_alloc(allocator, fd, bytes);
}

static GstBuffer *new_frame(const char *pixels, gboolean in_dmabuf, gboolean apart,
			    gboolean chroma_first)
{
	gsize first = MARGIN + (chroma_first ? CHROMA_BYTES : LUMA_BYTES);
	gsize total = MARGIN + LUMA_BYTES + CHROMA_BYTES;
	gsize offsets[GST_VIDEO_MAX_PLANES] = { chroma_first ? first : MARGIN,
						chroma_first ? MARGIN : first };
	gint strides[GST_VIDEO_MAX_PLANES] = { STRIDE, STRIDE };
	GstBuffer *frame = gst_buffer_new();

	gst_buffer_append_memory(frame, new_memory(apart ? first : total, in_dmabuf));
	if (apart)
		gst_buffer_append_memory(frame, new_memory(total - first, in_dmabuf));
	gst_buffer_memset(frame, 0, 0, total);
	gst_buffer_memset(frame, offsets[1], 100, CHROMA_BYTES);
	for (gsize y = 0; y < SIDE; y++)
		gst_buffer_fill(frame, offsets[0] + y * STRIDE, pixels + y * SIDE, SIDE);
	gst_buffer_add_video_meta_full(frame, 0, GST_VIDEO_FORMAT_NV12, SIDE, SIDE, 2, offsets,
				       strides);
	return frame;
}

static void print_best(GstBus *bus)
{
	g_autoptr(GstMessage) message = gst_bus_pop_filtered(bus, GST_MESSAGE_ELEMENT);
	const GValue *classes =
		gst_structure_get_value(gst_message_get_structure(message), "classes");
	g_autofree char *best = gst_structure_to_string(
		gst_value_get_structure(gst_value_array_get_value(classes, 0)));

	printf("%s %s\n",
	       gst_structure_get_string(gst_message_get_structure(message), "converted-by"), best);
}

int main(int argc, char **argv)
{
	g_autofree char *pixels = NULL, *description = NULL;
	GstElement *pipeline, *source, *sink;

	gst_init(&argc, &argv);
	if (argc != 3 || !g_file_get_contents(argv[2], &pixels, NULL, NULL))
		return 2;
	description = g_strdup_printf(
		"appsrc name=in caps=video/x-raw,format=NV12,width=28,height=28,framerate=1/1 ! "
		"accelinfer model=%s in-flight=3 ! appsink name=out sync=false",
		argv[1]);
	pipeline = gst_parse_launch(description, NULL);
	source = gst_bin_get_by_name(GST_BIN(pipeline), "in");
	sink = gst_bin_get_by_name(GST_BIN(pipeline), "out");
	for (int kind = 0; kind < 8; kind++) {
		g_autoptr(GstSample) sample = NULL;

		/* Once from the start again, with frames still in flight. */
		for (int i = 0; kind == 4 && i < 4; i++)
			gst_app_src_push_buffer(GST_APP_SRC(source), new_frame(pixels, 0, 0, 0));
		if (kind == 4)
			gst_element_set_state(pipeline, GST_STATE_NULL);
		gst_element_set_state(pipeline, GST_STATE_PLAYING);
		gst_app_src_push_buffer(GST_APP_SRC(source),
					new_frame(pixels, kind & 4, kind & 2, kind & 1));
		sample = gst_app_sink_try_pull_sample(GST_APP_SINK(sink), 120 * GST_SECOND);
		if (!sample)
			return 1;
		print_best(gst_element_get_bus(pipeline));
	}
	gst_element_set_state(pipeline, GST_STATE_NULL);
	return 0;
}
