// SPDX-License-Identifier: MIT
/*
 * accelinfer: runs a model on each frame, and passes the frame on with what it found.
 *
 * The streaming thread starts a frame's run on an idle session. A thread of our own waits for the
 * runs in their order, and pushes each frame as soon as it is done.
 */
#include <gst/allocators/gstdmabuf.h>
#include <gst/video/gstvideofilter.h>

#include "tools/gstreamer/frames.h"
#include "tools/gstreamer/results.h"

#define NO_BOXES (-1)
#define STORED_BOXES (-2)
#define MOST_IN_FLIGHT 16
#define CAPS                               \
	GST_VIDEO_CAPS_MAKE(FRAME_FORMATS) \
	"; " GST_VIDEO_CAPS_MAKE_WITH_FEATURES(GST_CAPS_FEATURE_MEMORY_DMABUF, FRAME_FORMATS)

G_DECLARE_FINAL_TYPE(GstAccelInfer, gst_accel_infer, GST, ACCEL_INFER, GstVideoFilter)

struct slot {
	accel_session *session;
	GstBuffer *frame; /* NULL tells the thread to end */
};

struct _GstAccelInfer {
	GstVideoFilter parent;
	/* The properties. Those of the model are read when the element starts. */
	char *path, *device;
	int threads, layout, in_flight;
	float threshold;
	gboolean draw, tensors;

	accel_model *model;
	struct slot slots[MOST_IN_FLIGHT];
	int slot_count;
	GAsyncQueue *idle, *busy;
	GThread *finisher;
	int flow; /* atomic: what a push has given, until upstream has heard it */
	/* The finisher's own: */
	struct lettering *lettering;
	gboolean warned_of_run, warned_of_answer;
};

static const GEnumValue layouts[] = {
	{ STORED_BOXES, "As the model stores it", "auto" },
	{ NO_BOXES, "Not a detector", "none" },
	{ ACCEL_BOXES_YOLOX, "YOLOX", "yolox" },
	{ ACCEL_BOXES_YOLOV8, "YOLOv8", "yolov8" },
	{ ACCEL_BOXES_YOLOV5, "YOLOv5", "yolov5" },
	{ ACCEL_BOXES_YOLOV5 + 1, "YOLOv8 with key points", "yolov8-pose" },
	{ ACCEL_BOXES_YOLOV5 + 2, "SSD", "ssd" },
	{ ACCEL_BOXES_YOLOV5 + 3, "DETR", "detr" },
	{ ACCEL_BOXES_YOLOV5 + 4, "RT-DETR", "rt-detr" },
	{ 0 },
};

G_DEFINE_TYPE(GstAccelInfer, gst_accel_infer, GST_TYPE_VIDEO_FILTER)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_accel_infer_parent_class)

enum {
	PROPERTY_MODEL = 1,
	PROPERTY_DEVICE,
	PROPERTY_THREADS,
	PROPERTY_BOXES,
	PROPERTY_THRESHOLD,
	PROPERTY_DRAW,
	PROPERTY_TENSORS,
	PROPERTY_IN_FLIGHT
};

static void warn(GstAccelInfer *self, const char *message)
{
	g_autofree char *text = g_utf8_make_valid(message, -1);

	GST_ELEMENT_WARNING(self, STREAM, FAILED, ("%s", text), (NULL));
}

static GstFlowReturn give_up(GstAccelInfer *self, const accel_error *error)
{
	GST_ELEMENT_ERROR(self, STREAM, FAILED, ("%s", error->message), (NULL));
	return GST_FLOW_ERROR;
}

static accel_status warn_of_run(GstAccelInfer *self, accel_session *session, accel_error *error)
{
	const accel_warning *warning = NULL;
	accel_status status = self->warned_of_run
				      ? ACCEL_OK
				      : accel_session_get_warning(session, &warning, error);

	if (!status && warning) {
		warn(self, warning->message);
		self->warned_of_run = TRUE;
	}
	return status;
}

static accel_status add_answer(GstAccelInfer *self, struct slot *slot, GstStructure *message,
			       accel_error *error)
{
	const accel_recipe *recipe = accel_model_recipe(self->model);
	accel_recipe changes = { .size = sizeof(changes),
				 .threshold = self->threshold,
				 .has_threshold = self->threshold > 0 };
	const accel_answer *answer;
	accel_status status;

	for (const GEnumValue *layout = layouts; layout->value_nick; layout++)
		if (layout->value >= 0 && layout->value == self->layout)
			changes.task = layout->value_nick;
	status = accel_session_get_answer(slot->session, &changes, &answer, error);
	/* Nobody has asked for an answer, so a classifier's wrong labels need not stop the video.
	 */
	if (status == ACCEL_INVALID_ARGUMENT && !changes.task && !recipe->task) {
		if (!self->warned_of_answer)
			warn(self, error->message);
		self->warned_of_answer = TRUE;
		return ACCEL_OK;
	}
	if (status)
		return status;
	results_add_answer(message, slot->frame, answer, recipe);
	if (!self->draw)
		return ACCEL_OK;
	if (!self->warned_of_answer &&
	    (answer->kind == ACCEL_ANSWER_NONE || answer->kind == ACCEL_ANSWER_EMBEDDING)) {
		warn(self,
		     "the model's outputs give nothing to draw; for a detector, set \"boxes\"");
		self->warned_of_answer = TRUE;
	}
	return frame_paint(&self->parent.in_info, slot->frame, self->lettering, answer, recipe,
			   error);
}

static void add_conversion(GstStructure *message, const accel_conversion *conversion)
{
	g_autofree char *reason =
		conversion->cpu_reason ? g_utf8_make_valid(conversion->cpu_reason, -1) : NULL;

	gst_structure_set(message, "converted-by", G_TYPE_STRING, reason ? "cpu" : "device", NULL);
	if (reason)
		gst_structure_set(message, "cpu-reason", G_TYPE_STRING, reason, NULL);
}

static GstFlowReturn finish_frame(GstAccelInfer *self, struct slot *slot)
{
	g_autoptr(GstStructure) message = gst_structure_new("accel", "timestamp", G_TYPE_UINT64,
							    GST_BUFFER_PTS(slot->frame), NULL);
	accel_error error;

	add_conversion(message, accel_session_conversion(slot->session));
	if (accel_session_wait(slot->session, ACCEL_NO_TIMEOUT, &error) ||
	    warn_of_run(self, slot->session, &error) ||
	    (self->tensors && results_add_outputs(message, self->model, slot->session, &error)) ||
	    (self->layout != NO_BOXES && add_answer(self, slot, message, &error)))
		return give_up(self, &error);
	gst_element_post_message(
		GST_ELEMENT(self),
		gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&message)));
	return gst_pad_push(GST_BASE_TRANSFORM_SRC_PAD(self), g_steal_pointer(&slot->frame));
}

static gpointer finish_frames(gpointer element)
{
	GstAccelInfer *self = element;
	struct slot *slot;

	while ((slot = g_async_queue_pop(self->busy))->frame) {
		GstFlowReturn flow = finish_frame(self, slot);

		g_atomic_int_compare_and_exchange(&self->flow, GST_FLOW_OK, flow);
		gst_clear_buffer(&slot->frame);
		g_async_queue_push(self->idle, slot);
	}
	return NULL;
}

static GstFlowReturn take_flow(GstAccelInfer *self)
{
	GstFlowReturn flow = g_atomic_int_get(&self->flow);

	if (flow != GST_FLOW_OK)
		g_atomic_int_set(&self->flow, GST_FLOW_OK);
	return flow;
}

/* It gives no output here, as the finisher pushes it. */
static GstFlowReturn begin_frame(GstBaseTransform *base, GstBuffer **output)
{
	GstAccelInfer *self = GST_ACCEL_INFER(base);
	GstFlowReturn flow;
	accel_error error;
	struct slot *slot;

	*output = NULL;
	if (!base->queued_buf)
		return GST_FLOW_OK;
	slot = g_async_queue_pop(self->idle);
	slot->frame = gst_buffer_make_writable(g_steal_pointer(&base->queued_buf));
	flow = self->parent.negotiated ? take_flow(self) : GST_FLOW_NOT_NEGOTIATED;
	if (flow == GST_FLOW_OK &&
	    (frame_set_as_input(slot->session, &self->parent.in_info, slot->frame, &error) ||
	     accel_session_start(slot->session, NULL, &error)))
		flow = give_up(self, &error);
	if (flow != GST_FLOW_OK)
		gst_clear_buffer(&slot->frame);
	g_async_queue_push(slot->frame ? self->busy : self->idle, slot);
	return flow;
}

/* Only the streaming thread takes idle slots, so once it has them all no frame is in flight. */
static void drain(GstAccelInfer *self)
{
	for (int i = 0; i < self->slot_count; i++)
		g_async_queue_pop(self->idle);
	for (int i = 0; i < self->slot_count; i++)
		g_async_queue_push(self->idle, &self->slots[i]);
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
	GstAccelInfer *self = GST_ACCEL_INFER(base);
	GstEventType type = GST_EVENT_TYPE(event);

	if (GST_EVENT_IS_SERIALIZED(event))
		drain(self);
	if (type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START ||
	    type == GST_EVENT_EOS) {
		GstFlowReturn flow = take_flow(self);

		/* No frame is left to tell upstream with. */
		if (type == GST_EVENT_EOS && flow == GST_FLOW_NOT_NEGOTIATED)
			GST_ELEMENT_FLOW_ERROR(self, flow);
	}
	return PARENT_CLASS->sink_event(base, event);
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *question)
{
	if (direction == GST_PAD_SINK && GST_QUERY_IS_SERIALIZED(question))
		drain(GST_ACCEL_INFER(base));
	return PARENT_CLASS->query(base, direction, question);
}

/* A camera or a decoder must allow for the frames that we hold. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decision, GstQuery *question)
{
	GstAccelInfer *self = GST_ACCEL_INFER(base);
	guint held = self->slot_count;

	PARENT_CLASS->propose_allocation(base, decision, question);
	if (!gst_query_get_n_allocation_pools(question))
		gst_query_add_allocation_pool(question, NULL, (guint)self->parent.in_info.size, 0,
					      0);
	for (guint i = 0; i < gst_query_get_n_allocation_pools(question); i++) {
		g_autoptr(GstBufferPool) pool = NULL;
		guint size, least, most;

		gst_query_parse_nth_allocation_pool(question, i, &pool, &size, &least, &most);
		gst_query_set_nth_allocation_pool(question, i, pool, size, least + held,
						  most ? most + held : 0);
	}
	return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
	GstAccelInfer *self = GST_ACCEL_INFER(base);
	struct slot last = { 0 };

	if (self->finisher) {
		g_async_queue_push(self->busy, &last);
		g_thread_join(g_steal_pointer(&self->finisher));
	}
	while (self->slot_count)
		accel_session_destroy(self->slots[--self->slot_count].session);
	g_clear_pointer(&self->idle, g_async_queue_unref);
	g_clear_pointer(&self->busy, g_async_queue_unref);
	g_clear_pointer(&self->lettering, lettering_close);
	g_clear_pointer(&self->model, accel_model_close);
	return TRUE;
}

static accel_status open_slots(GstAccelInfer *self, accel_error *error)
{
	accel_status status = ACCEL_OK;

	self->idle = g_async_queue_new();
	self->busy = g_async_queue_new();
	while (!status && self->slot_count < self->in_flight) {
		struct slot *slot = &self->slots[self->slot_count++];

		*slot = (struct slot){ 0 };
		status = accel_session_create(self->model, &slot->session, error);
		g_async_queue_push(self->idle, slot);
	}
	return status;
}

static gboolean start(GstBaseTransform *base)
{
	GstAccelInfer *self = GST_ACCEL_INFER(base);
	accel_model_options options = { .size = sizeof(options),
					.device = self->device,
					.threads = self->threads };
	accel_error error = { "the property \"model\" is not set" };

	if (!self->path || accel_model_open(self->path, &options, &self->model, &error) ||
	    open_slots(self, &error)) {
		GST_ELEMENT_ERROR(self, RESOURCE, OPEN_READ, ("%s", error.message), (NULL));
		stop(base);
		return FALSE;
	}
	if (self->draw && !(self->lettering = lettering_open()))
		warn(self, NO_FONT_MESSAGE);
	self->flow = GST_FLOW_OK;
	self->warned_of_run = self->warned_of_answer = FALSE;
	self->finisher = g_thread_new("accelinfer", finish_frames, self);
	return TRUE;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
	GstAccelInfer *self = GST_ACCEL_INFER(object);

	switch (id) {
	case PROPERTY_MODEL:
		g_free(self->path);
		self->path = g_value_dup_string(value);
		break;
	case PROPERTY_DEVICE:
		g_free(self->device);
		self->device = g_value_dup_string(value);
		break;
	case PROPERTY_THREADS:
		self->threads = g_value_get_int(value);
		break;
	case PROPERTY_BOXES:
		self->layout = g_value_get_enum(value);
		break;
	case PROPERTY_THRESHOLD:
		self->threshold = g_value_get_float(value);
		break;
	case PROPERTY_DRAW:
		self->draw = g_value_get_boolean(value);
		break;
	case PROPERTY_TENSORS:
		self->tensors = g_value_get_boolean(value);
		break;
	case PROPERTY_IN_FLIGHT:
		self->in_flight = g_value_get_int(value);
		break;
	default:
		G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
	}
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
	GstAccelInfer *self = GST_ACCEL_INFER(object);

	switch (id) {
	case PROPERTY_MODEL:
		g_value_set_string(value, self->path);
		break;
	case PROPERTY_DEVICE:
		g_value_set_string(value, self->device);
		break;
	case PROPERTY_THREADS:
		g_value_set_int(value, self->threads);
		break;
	case PROPERTY_BOXES:
		g_value_set_enum(value, self->layout);
		break;
	case PROPERTY_THRESHOLD:
		g_value_set_float(value, self->threshold);
		break;
	case PROPERTY_DRAW:
		g_value_set_boolean(value, self->draw);
		break;
	case PROPERTY_TENSORS:
		g_value_set_boolean(value, self->tensors);
		break;
	case PROPERTY_IN_FLIGHT:
		g_value_set_int(value, self->in_flight);
		break;
	default:
		G_OBJECT_WARN_INVALID_PROPERTY_ID(object, id, spec);
	}
}

static void finalize(GObject *object)
{
	g_free(GST_ACCEL_INFER(object)->path);
	g_free(GST_ACCEL_INFER(object)->device);
	G_OBJECT_CLASS(gst_accel_infer_parent_class)->finalize(object);
}

static void install_properties(GObjectClass *class)
{
	const GParamFlags flags = G_PARAM_READWRITE | G_PARAM_CONSTRUCT | G_PARAM_STATIC_STRINGS |
				  GST_PARAM_MUTABLE_READY;
	GParamSpec *specs[] = {
		[PROPERTY_MODEL] = g_param_spec_string(
			"model", "Model", "A compiled model, with its preprocessing", NULL, flags),
		[PROPERTY_DEVICE] = g_param_spec_string(
			"device", "Device", "auto, cpu, sim, reference, rtl, or /dev/accelN",
			"auto", flags),
		[PROPERTY_THREADS] = g_param_spec_int(
			"threads", "Threads", "0 for one for each core", 0, G_MAXINT, 0, flags),
		[PROPERTY_BOXES] = g_param_spec_enum(
			"boxes", "Boxes", "The kind of detector",
			g_enum_register_static("GstAccelBoxLayout", layouts), STORED_BOXES, flags),
		[PROPERTY_THRESHOLD] = g_param_spec_float(
			"threshold", "Threshold", "The least score of a box; 0 for the model's own",
			0, 1, 0, flags),
		[PROPERTY_DRAW] = g_param_spec_boolean(
			"draw", "Draw", "Paint the answer on the frame", FALSE, flags),
		[PROPERTY_TENSORS] = g_param_spec_boolean("tensors", "Tensors",
							  "Put the model's outputs in each message",
							  TRUE, flags),
		[PROPERTY_IN_FLIGHT] = g_param_spec_int("in-flight", "Frames in flight",
							"How many frames run at once", 1,
							MOST_IN_FLIGHT, 2, flags),
	};

	class->set_property = set_property;
	class->get_property = get_property;
	g_object_class_install_properties(class, G_N_ELEMENTS(specs), specs);
}

static void gst_accel_infer_class_init(GstAccelInferClass *class)
{
	static GstStaticPadTemplate pads[] = {
		GST_STATIC_PAD_TEMPLATE("sink", GST_PAD_SINK, GST_PAD_ALWAYS,
					GST_STATIC_CAPS(CAPS)),
		GST_STATIC_PAD_TEMPLATE("src", GST_PAD_SRC, GST_PAD_ALWAYS, GST_STATIC_CAPS(CAPS)),
	};
	GstBaseTransformClass *base = GST_BASE_TRANSFORM_CLASS(class);
	GstElementClass *element = GST_ELEMENT_CLASS(class);

	install_properties(G_OBJECT_CLASS(class));
	G_OBJECT_CLASS(class)->finalize = finalize;
	gst_element_class_set_static_metadata(element, "Vision network", "Filter/Analyzer/Video",
					      "Runs a model on each frame with libaccel",
					      "The accel authors");
	for (size_t i = 0; i < G_N_ELEMENTS(pads); i++)
		gst_element_class_add_static_pad_template(element, &pads[i]);
	base->start = start;
	base->stop = stop;
	base->transform = NULL;
	base->generate_output = begin_frame;
	base->sink_event = sink_event;
	base->query = query;
	base->propose_allocation = propose_allocation;
}

static void gst_accel_infer_init(GstAccelInfer *self)
{
	gst_base_transform_set_in_place(GST_BASE_TRANSFORM(self), TRUE);
}

static gboolean register_element(GstPlugin *plugin)
{
	return gst_element_register(plugin, "accelinfer", GST_RANK_NONE,
				    gst_accel_infer_get_type());
}

#define PACKAGE "accel"
GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, accel, "Vision networks on the ODPU",
		  register_element, ACCEL_VERSION, "MIT/X11", PACKAGE, "Unknown package origin")
