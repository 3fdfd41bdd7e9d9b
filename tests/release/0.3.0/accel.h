/* SPDX-License-Identifier: MIT */
/*
 * libaccel: compiles vision networks for the ODPU, and runs them.
 *
 * A model holds the weights, and any number of threads may use it at once. A session holds the
 * memory of one run, and belongs to one thread at a time.
 *
 * A function that can fail returns a status and, if `error` is not NULL, leaves a message there.
 * Arguments are only read during the call unless a comment says otherwise. A struct that starts
 * with `size` may grow: zero it, which selects the defaults, and set `size` to its sizeof.
 */
#ifndef ACCEL_H
#define ACCEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ACCEL_API __attribute__((visibility("default")))

#define ACCEL_VERSION "0.3.0"
#define ACCEL_MAX_RANK 8
#define ACCEL_UNKNOWN (-1) /* a rank or a dimension that depends on the inputs */
#define ACCEL_NO_TIMEOUT (-1)
#define ACCEL_PROVIDER_NAME "AccelExecutionProvider" /* in ONNX Runtime */

typedef struct accel_model accel_model;
typedef struct accel_session accel_session;

typedef enum accel_status {
	ACCEL_OK = 0,
	ACCEL_INVALID_ARGUMENT = 1, /* fix the call or its inputs */
	ACCEL_INVALID_MODEL = 2,    /* the file is damaged or of another kind */
	ACCEL_UNSUPPORTED = 3,	    /* valid, but beyond this version or a stated limit */
	ACCEL_NO_MEMORY = 4,
	ACCEL_IO_ERROR = 5,
	ACCEL_DEVICE_ERROR = 6,
	ACCEL_TIMEOUT = 7, /* the session may run again */
	ACCEL_INTERNAL_ERROR = 8,
	ACCEL_CANCELLED = 9 /* as accel_samples asked */
} accel_status;

typedef struct accel_error {
	char message[1024]; /* may quote names from the model, whatever bytes they hold */
} accel_error;

/* Of the library in use, which may be newer than ACCEL_VERSION. */
ACCEL_API const char *accel_version(void);

/* ---- Tensors and images ---- */

/* Numbered as in ONNX. */
typedef enum accel_dtype {
	ACCEL_FLOAT32 = 1,
	ACCEL_UINT8 = 2,
	ACCEL_INT8 = 3,
	ACCEL_UINT16 = 4,
	ACCEL_INT16 = 5,
	ACCEL_INT32 = 6,
	ACCEL_INT64 = 7,
	ACCEL_BOOL = 9,
	ACCEL_FLOAT16 = 10,
	ACCEL_FLOAT64 = 11,
	ACCEL_UINT32 = 12,
	ACCEL_UINT64 = 13,
	ACCEL_BFLOAT16 = 16
} accel_dtype;

/* 0 for a type that is not listed above. */
ACCEL_API size_t accel_dtype_size(accel_dtype dtype);
ACCEL_API const char *accel_dtype_name(accel_dtype dtype);

typedef struct accel_shape {
	int rank;
	int64_t dims[ACCEL_MAX_RANK];
} accel_shape;

/* Dense, row-major and aligned for its elements. It does not own the data. */
typedef struct accel_tensor {
	accel_dtype dtype;
	accel_shape shape;
	const void *data;
	size_t bytes;
} accel_tensor;

/* Eight bits to a sample. */
typedef enum accel_pixel_format {
	ACCEL_PIXEL_RGB = 0,
	ACCEL_PIXEL_BGR = 1,
	ACCEL_PIXEL_GREY = 2,
	ACCEL_PIXEL_RGBX = 3, /* the fourth byte is ignored */
	ACCEL_PIXEL_BGRX = 4,
	ACCEL_PIXEL_NV12 = 5,
	ACCEL_PIXEL_YUYV = 6
} accel_pixel_format;

typedef enum accel_yuv_encoding {
	ACCEL_YUV_BT601 = 0, /* luma from 16 to 235 */
	ACCEL_YUV_BT709 = 1,
	ACCEL_YUV_BT601_FULL = 2, /* luma from 0 to 255, as in JPEG */
	ACCEL_YUV_BT709_FULL = 3
} accel_yuv_encoding;

typedef struct accel_point {
	float x, y;
	float score; /* of a key point; 1 where the model gives none */
} accel_point;

typedef struct accel_image {
	size_t size;
	const void *data;
	size_t stride; /* bytes from one row to the next; 0 if they are packed */
	int width, height;
	accel_pixel_format format;
	accel_yuv_encoding encoding;
	size_t chroma_offset; /* of NV12's second plane from its first; 0 if it follows at once */
	size_t chroma_stride; /* 0 if it is `stride`, rounded up to a whole pair */
	size_t dmabuf_offset;
	int dmabuf_fd;
	int in_dmabuf; /* set it for the two members above to count */
	/*
	 * Optional: four corners, clockwise from the top left, as a text box has them. Only what
	 * lies within is used, made straight, and turned to the left if it is 1.5 times as high as
	 * wide. An answer's positions are then in that piece.
	 */
	const accel_point *corners;
	const void *chroma; /* NV12's second plane, if it is in other memory than the first */
	/* Likewise for a frame in dma-bufs. `chroma_offset` then counts from the start of this one.
	 */
	int chroma_dmabuf_fd;
	int chroma_in_dmabuf; /* set it for the member above to count */
} accel_image;

typedef enum accel_resize {
	ACCEL_RESIZE_STRETCH = 0,
	ACCEL_RESIZE_CROP = 1,	   /* keeps the proportions, and the middle of the image */
	ACCEL_RESIZE_LETTERBOX = 2 /* keeps the proportions, and fills the rest */
} accel_resize;

typedef enum accel_anchor {
	ACCEL_ANCHOR_CENTRE = 0,
	ACCEL_ANCHOR_TOP_LEFT = 1
} accel_anchor;

/* A pixel (0 to 255) becomes (pixel - mean) / std. Lists are in the model's channel order. */
typedef struct accel_preprocessing {
	size_t size;
	float mean[3];
	float std[3]; /* three zeroes stand for what a TFLite file states, else for ones */
	int bgr;      /* the model takes blue first */
	accel_resize resize;
	accel_anchor anchor; /* where a letterbox puts the image */
	uint8_t fill[3];     /* the pixel around it */
	float crop_fraction; /* of each side that a crop keeps, such as 0.875; 0 for all */
	/*
	 * For a height or width that follows the image. A larger image is shrunk to `max_side`,
	 * unless that is 0. A letterbox then fills up to a multiple; other modes resize to the
	 * nearest. A multiple of 0 stands for the least that the model's shapes allow.
	 */
	int max_side;
	int size_multiple;
} accel_preprocessing;

/* Into packed RGB, with the filter that a model's input gets. `image` must lie in memory. */
ACCEL_API accel_status accel_image_resize(const accel_image *image, int width, int height,
					  uint8_t *rgb, accel_error *error);

/* How a model's outputs become an answer. Where it changes another, a zero member changes nothing.
 */
typedef struct accel_recipe {
	size_t size;
	/*
	 * "yolox", "yolov8", "yolov5", "yolov8-pose", "ssd", "detr" and "rt-detr" give boxes. The
	 * rest are "text-boxes", "formula", "classes" and "embedding". With NULL the outputs tell.
	 */
	const char *task;
	const char *const *labels; /* the names of the classes, characters or tokens */
	int label_count;
	int top;	   /* how many classes to give; 0 for five. A file does not store it. */
	float threshold;   /* the least score of a box; by default 0.5 */
	int has_threshold; /* set it for the member above to count */
	/* A JSON object of the finer settings that docs/api.md lists. A null restores a default. */
	const char *settings;
} accel_recipe;

/* ---- Models ---- */

typedef struct accel_input_shape {
	const char *name; /* NULL for a model's only input */
	accel_shape shape;
} accel_input_shape;

typedef struct accel_model_options {
	size_t size;
	/*
	 * "auto" or NULL: a board if there is one, else "sim"; the CPU for a float model.
	 * "sim": the software device, as the model's target; "sim:odpu-256" names another.
	 * "reference": like "sim" but slow and plain; it also reports missing semaphores.
	 * "rtl": like "sim", on the simulated RTL that `make rtl` builds.
	 * A node such as "/dev/accel0": that board.
	 * "all" boards, or a list such as "/dev/accel0,/dev/accel2": sessions take them in turn,
	 * and a batch whose size the model leaves open is spread over them.
	 * "cpu": a model that is not compiled for a device, as it is written, even if quantised.
	 */
	const char *device;
	/*
	 * The usual shapes of inputs with symbolic dimensions: images are resized to them, and
	 * reports and compiled streams are made for them. Other shapes still run.
	 */
	const accel_input_shape *shapes;
	/* Tensors, nodes or layers to give in place of the outputs. Not for a compiled model. */
	const char *const *outputs;
	/* Replaces what a compiled model has stored. By default pixels stay as they are. */
	const accel_preprocessing *preprocessing;
	int shape_count, output_count;
	int threads; /* for each session; 0 for as many as the calling thread may run on */
	/* Changes to what a compiled model has stored. */
	const accel_recipe *recipe;
} accel_model_options;

/* An input or output. It belongs to the model, and may gain members at its end. */
typedef struct accel_port {
	const char *name;
	accel_dtype dtype;
	accel_shape shape;
	const char *dim_names[ACCEL_MAX_RANK]; /* of symbolic dimensions, else NULL */
	/* The rest is for inputs. */
	accel_shape usual_shape; /* as given or compiled for; else `shape`, with a batch of 1 */
	int takes_images;
} accel_port;

/*
 * Opens an ONNX or TFLite file, a Paddle program or its folder, or a compiled model, told apart by
 * content. `options` may be NULL. Once this has returned, no change to the file changes the
 * answers. But a model that is not compiled fetches large weights when a run first needs them, and
 * that fails with ACCEL_IO_ERROR if they have been overwritten in place. Renaming or removing the
 * file is harmless.
 */
ACCEL_API accel_status accel_model_open(const char *path, const accel_model_options *options,
					accel_model **model, accel_error *error);
/* Copies the data. */
ACCEL_API accel_status accel_model_open_memory(const void *data, size_t bytes,
					       const accel_model_options *options,
					       accel_model **model, accel_error *error);
/*
 * For a host that shares a graph with libaccel: whether it can run a node, given as a serialised
 * ONNX model of that node, its constants and its inputs' types. It needs no device.
 * ACCEL_UNSUPPORTED and ACCEL_INVALID_MODEL mean no, and come with the reason.
 */
ACCEL_API accel_status accel_check_support(const void *onnx, size_t bytes, accel_error *error);
/* Accepts NULL. The model's sessions stay usable until they are destroyed. */
ACCEL_API void accel_model_close(accel_model *model);

ACCEL_API int accel_model_input_count(const accel_model *model);
ACCEL_API int accel_model_output_count(const accel_model *model);
/* NULL for an index out of range. */
ACCEL_API const accel_port *accel_model_input(const accel_model *model, int index);
ACCEL_API const accel_port *accel_model_output(const accel_model *model, int index);
/* These three belong to the model. Where it runs: "cpu", "sim", a node, or a list. */
ACCEL_API const char *accel_model_device(const accel_model *model);
/* That device's kind, such as "odpu-2048", or "cpu". */
ACCEL_API const char *accel_model_target(const accel_model *model);
ACCEL_API const accel_preprocessing *accel_model_preprocessing(const accel_model *model);
/* The text that was stored with a compiled model, else "". It belongs to the model. */
ACCEL_API const char *accel_model_metadata(const accel_model *model);
/*
 * What an ONNX file says about itself, which compiling keeps; else "{}". It belongs to the model.
 * JSON, in which every value is text:
 * { producer_name, domain, version, description, graph_name, graph_description, custom: { ... } }
 */
ACCEL_API const char *accel_model_properties(const accel_model *model);

/* As stored, with the changes that the model was opened with. It belongs to the model. */
ACCEL_API const accel_recipe *accel_model_recipe(const accel_model *model);

/* ---- Running ---- */

ACCEL_API accel_status accel_session_create(accel_model *model, accel_session **session,
					    accel_error *error);
/* Accepts NULL. */
ACCEL_API void accel_session_destroy(accel_session *session);

typedef struct accel_session_options {
	size_t size;
	uint64_t seed;		/* of random operators; the sequence goes on between runs */
	int64_t max_loop_trips; /* of all the loops of one run; 0 for a million */
	int greedy;		/* sampling takes the likeliest class */
	int trace;		/* time each step, for accel_session_trace() */
} accel_session_options;

/* Optional. It holds for later runs, and restarts the random sequence. */
ACCEL_API accel_status accel_session_configure(accel_session *session,
					       const accel_session_options *options,
					       accel_error *error);

/*
 * `name` may be NULL for a model's only input. The data is not copied: every run reads it, until
 * the input is set again.
 */
ACCEL_API accel_status accel_session_set_input(accel_session *session, const char *name,
					       const accel_tensor *tensor, accel_error *error);
/*
 * Applies the model's preprocessing, and keeps the result as the input. `name` may be NULL if
 * only one input takes images. A height or width that neither the model nor its options fix
 * follows the image. Every entry of a batch gets the image. Inputs named "scale_factor" and
 * "im_shape", which Paddle's detectors have, and RT-DETR's "orig_target_sizes", are filled to match
 * unless the caller has set them.
 * For the task "formula", a picture of a size that the model does not take is cropped to its ink.
 *
 * The device may convert a frame in a dma-buf itself, when the session runs. So leave such a frame
 * unchanged until the run ends. The session keeps references to the last few; the descriptor may be
 * closed.
 */
ACCEL_API accel_status accel_session_set_image(accel_session *session, const char *name,
					       const accel_image *image, accel_error *error);

/* It may gain members at its end. */
typedef struct accel_conversion {
	const char *cpu_reason; /* why the CPU converted the image; NULL if the device does */
	uint64_t cycles;	/* that the device takes for it, modelled */
} accel_conversion;

/* Who converts the last image that was set, or NULL if none was. It holds until the next is set. */
ACCEL_API const accel_conversion *accel_session_conversion(const accel_session *session);

/*
 * Optional: makes later runs write an output into the caller's memory, which must be large enough,
 * aligned for the elements, and apart from other outputs. NULL undoes it. It must be apart from the
 * inputs too, or start where one does that is not also an output; a run then replaces that input.
 */
ACCEL_API accel_status accel_session_set_output(accel_session *session, int index, void *data,
						size_t bytes, accel_error *error);

/*
 * The first run with new input shapes plans for them; later ones allocate nothing. The timeout is
 * looked at between steps, and while waiting for a board.
 */
ACCEL_API accel_status accel_session_run(accel_session *session, int64_t timeout_ns,
					 accel_error *error);
/*
 * Starts a run on another thread. Until accel_session_wait() has given its result, the session
 * takes no other call but its destruction, which cancels the run. For several runs in flight,
 * use several sessions.
 *
 * `fence`, if not NULL, gets a descriptor that polls readable from the end of the run until that
 * wait. It belongs to the session, and is the same each time.
 */
ACCEL_API accel_status accel_session_start(accel_session *session, int *fence, accel_error *error);
/* The result of the started run, or ACCEL_TIMEOUT while it goes on. */
ACCEL_API accel_status accel_session_wait(accel_session *session, int64_t timeout_ns,
					  accel_error *error);
/* A result of the last run. The session's own memory is valid until it next runs. */
ACCEL_API accel_status accel_session_get_output(const accel_session *session, int index,
						accel_tensor *tensor, accel_error *error);

typedef enum accel_warning_kind {
	ACCEL_WARNING_INPUT_RANGE = 1, /* far from what was calibrated: probably not normalised */
	ACCEL_WARNING_INPUT_NOT_FINITE = 2,
	ACCEL_WARNING_SATURATED = 3, /* a result is stuck at the end of its calibrated range */
	ACCEL_WARNING_RESULT_NOT_FINITE = 4 /* an output, or a tensor on its way to the device */
} accel_warning_kind;

/* It may gain kinds, and members at its end. */
typedef struct accel_warning {
	accel_warning_kind kind;
	const char *tensor;
	const char *message; /* with the likely remedy */
} accel_warning;

/*
 * The first reason to doubt the last run's results, or NULL if there is none. It reads the inputs,
 * so call it before they change. The warning belongs to the session, until it next runs or is
 * asked.
 */
ACCEL_API accel_status accel_session_get_warning(accel_session *session,
						 const accel_warning **warning, accel_error *error);

/* ---- Detection ---- */

typedef struct accel_box {
	float left, top, right, bottom;
	float score;
	int label;
} accel_box;

typedef enum accel_box_layout {
	ACCEL_BOXES_YOLOX = 0,	/* [1, anchors, 5 + classes], relative to grid cells */
	ACCEL_BOXES_YOLOV8 = 1, /* [1, 4 + classes, anchors], in pixels */
	ACCEL_BOXES_YOLOV5 = 2	/* [1, anchors, 5 + classes], in pixels */
} accel_box_layout;

typedef struct accel_detect_options {
	size_t size;
	accel_box_layout layout;
	int input_width, input_height; /* the model's; YOLOX's grid follows from them */
	float min_score;	       /* 0 for 0.25 */
	float max_overlap;	       /* intersection over union; 0 for 0.45 */
	int across_labels;	       /* boxes of different labels suppress each other too */
} accel_detect_options;

/*
 * Decodes a detector's float output and suppresses overlaps. Gives the best `capacity` boxes at
 * most, best first, in the pixels of the model's input.
 */
ACCEL_API accel_status accel_boxes_decode(const accel_tensor *output,
					  const accel_detect_options *options, accel_box *boxes,
					  int capacity, int *count, accel_error *error);
/* The suppression alone. Moves the boxes that remain to the front, best first, and counts them. */
ACCEL_API int accel_boxes_suppress(accel_box *boxes, int count, float max_overlap,
				   int across_labels);
/* Maps boxes from the model's input to the session's last image, and clips them to it. */
ACCEL_API accel_status accel_session_map_boxes(const accel_session *session, accel_box *boxes,
					       int count, accel_error *error);

/* ---- Answers ---- */

typedef enum accel_answer_kind {
	ACCEL_ANSWER_NONE = 0, /* the outputs have no known meaning, or the scores are not finite */
	ACCEL_ANSWER_CLASSES = 1,
	ACCEL_ANSWER_BOXES = 2,
	ACCEL_ANSWER_TEXT = 3,
	ACCEL_ANSWER_TEXT_BOXES = 4, /* `boxes` in reading order, with their corners as `points` */
	ACCEL_ANSWER_EMBEDDING = 5
} accel_answer_kind;

typedef struct accel_class {
	float score;
	int label;
} accel_class;

/* The pixels of one object, within a rectangle of the image. The rectangle may be empty. */
typedef struct accel_mask {
	int left, top, width, height;
	const uint8_t *pixels; /* packed rows: 1 on the object, else 0 */
} accel_mask;

/* It may gain kinds, and members at its end. Those of another kind are NULL or 0. */
typedef struct accel_answer {
	accel_answer_kind kind;
	int count;	   /* of `classes` or `boxes`, which come best first, or of `embedding` */
	int model_classes; /* how many the model tells apart; 0 if its outputs do not say */
	const accel_class *classes;
	const accel_box *boxes; /* in the image's pixels, if the input was an image */
	const char *text;
	const accel_mask *masks;   /* one for each box, if the model gives masks */
	const accel_point *points; /* `points_per_box` for each box: key points, or corners */
	const float *embedding;	   /* as the model gives it, not normalised */
	int points_per_box;
	float text_score;	       /* of a line: the mean of its characters' scores */
	int image_width, image_height; /* of the image, or else the input, that positions are in */
} accel_answer;

/*
 * What the last run's outputs mean, by the model's recipe with `changes`, which may be NULL. Call
 * it before setting the next inputs. The answer belongs to the session, until it is next asked.
 */
ACCEL_API accel_status accel_session_get_answer(accel_session *session, const accel_recipe *changes,
						const accel_answer **answer, accel_error *error);

/* ---- Compiling ---- */

/* Example inputs. They are fetched one at a time and more than once, so need not fit in memory. */
typedef struct accel_samples {
	size_t size;
	/*
	 * Sets every input of `session`, which is lent for this alone, to sample `index`. Tensor
	 * data must last until the next fetch. A failure, with its message, ends the work.
	 */
	accel_status (*fetch)(void *user, int index, accel_session *session, accel_error *error);
	/* Optional. */
	void (*progress)(void *user, const char *stage, int done, int total);
	void *user;
	int count;
	/* Optional. Another thread or a signal handler sets it to 1, to end the work early. */
	const volatile int *cancel;
} accel_samples;

/* A layer, by a name that accel_model_inspect() gives, and its width: 8, 16, or 32 for float. */
typedef struct accel_pin {
	const char *layer;
	int bits;
} accel_pin;

typedef struct accel_compile_options {
	size_t size;
	const char *target; /* "odpu-2048" (or NULL), "odpu-256", "odpu-64", or "cpu" for float */
	const accel_samples *calibration; /* needed to quantise a float model */
	const char *metadata; /* any text to store; NULL for the model's, with its recipe */
	/* 16 bits are used until the outputs reach this many dB on the samples; 0: the default. */
	double snr;
	/*
	 * If not NULL, gets JSON to release with accel_free(), or NULL on failure. Show its
	 * warnings. It has accel_model_inspect()'s keys from `target` to `cycles`, its `cpu_nodes`,
	 * and { aim_db, outputs: [{ name, snr_db, measured_at }], weakest: { name, snr_db, aim_db
	 * }, device_layers, wide_layers, fastest_cycles, float_nodes, warnings: [{ message, sample
	 * }] }
	 */
	char **summary;
	/* Write an ONNX file for ONNX Runtime, whose one EPContext node holds the compiled model.
	 */
	int ep_context;
	/* The rest need calibration. With this, the summary has `sweep`: [{ cycles, snr_db }]. */
	int sweep;
	int64_t max_cycles; /* in place of `snr`: the most exact model within so many; 0: no limit
			     */
	const accel_pin *pins;
	size_t pin_count;
} accel_compile_options;

/*
 * Writes a compiled model, with the shapes, outputs, preprocessing and recipe that `model` was
 * opened with. Opening it on "cpu" saves work. A failure leaves an existing file as it was.
 */
ACCEL_API accel_status accel_compile(accel_model *model, const accel_compile_options *options,
				     const char *path, accel_error *error);
/* The same bytes, in memory that the caller releases with accel_free(). */
ACCEL_API accel_status accel_compile_memory(accel_model *model,
					    const accel_compile_options *options, char **data,
					    size_t *bytes, accel_error *error);

/* ---- Training ---- */

/* Random changes to a training image, drawn afresh in each epoch. */
#define ACCEL_AUGMENT_FLIP 1  /* left to right */
#define ACCEL_AUGMENT_CROP 2  /* to between half and all of its area */
#define ACCEL_AUGMENT_LIGHT 4 /* brightness and contrast */

typedef struct accel_train_options {
	size_t size;
	const char *const *labels; /* the names of the classes, in UTF-8 */
	/* Its `progress` and `cancel` serve the whole training. */
	const accel_samples *samples;
	const int *classes;		 /* for each sample, an index into `labels` */
	const accel_samples *validation; /* optional */
	const int *validation_classes;
	/*
	 * Trains all that follows this tensor or node; the input's name trains everything. With
	 * NULL, only the last layer is trained.
	 */
	const char *from;
	/* Where the frozen part runs, quantised. NULL and "auto" leave it in float on the CPU. */
	const char *device;
	/*
	 * Optional. It gets `samples->user`, and JSON: { note }, { warning }, or after each epoch
	 * { epoch, epochs, loss, accuracy, validation_loss, validation_accuracy, batch_losses }
	 */
	void (*report)(void *user, const char *json);
	uint64_t seed;
	/* Adam's, at its peak; 0 for one that suits the last layer, and 1e-5 for the others. */
	double rate;
	int label_count;
	int epochs;	     /* 0 for 30, or for 10 with `from` or `augment` */
	int batch;	     /* 0 for 32 */
	int augment;	     /* a sum of ACCEL_AUGMENT_ flags */
	int keep_last_layer; /* start from the model's own, which must have as many classes */
	int resume;	     /* from the checkpoint, if there is one */
} accel_train_options;

/*
 * Teaches a classifier the samples' classes. `model` is a float ONNX file, opened by its path.
 * Writes that file to `path` with new weights, the labels and the preprocessing. If `model` was
 * opened with no mean or std, the usual ones are tried, and the best is taken.
 *
 * After each epoch, PATH.checkpoint is replaced; success removes it. A failure or a kill leaves
 * both files whole. Gradients are computed on the CPU. docs/fine-tuning.md says more.
 */
ACCEL_API accel_status accel_train(accel_model *model, const accel_train_options *options,
				   const char *path, accel_error *error);

/* ---- Reports: text that the caller releases with accel_free(). docs/api.md has the keys. ---- */

/*
 * JSON, for the usual shapes. Cycles are modelled. A figure that unknown shapes hide is null.
 * { device, target, megahertz, macs_per_cycle, macs, device_macs, device_partitions, cycles,
 *   weight_bytes, inputs, outputs: [{ name, dtype, shape }], cpu_nodes: [{ name, op, reason }],
 *   causes: [{ cause, description, cycles }],
 *   layers: [{ name, other_outputs, node, op, on_device, partition, dtype, shape, macs, cycles }] }
 */
ACCEL_API accel_status accel_model_inspect(accel_model *model, char **json, accel_error *error);
/* The command streams for the usual shapes, an instruction to a line. */
ACCEL_API accel_status accel_model_disassemble(accel_model *model, char **text, accel_error *error);
/*
 * JSON: the error of `compiled` against the model that it was compiled from. Images get the
 * preprocessing of `compiled`. Layers come worst first; snr_db is null where there is no error,
 * and -300 where a finite value has become NaN or Inf, which non_finite counts.
 * { samples, outputs, layers: [{ name, op, dtype, snr_db, max_error, non_finite, samples }] }
 */
ACCEL_API accel_status accel_compare(accel_model *original, accel_model *compiled,
				     const accel_samples *samples, char **json, accel_error *error);
/* JSON for Perfetto: the timeline of the last run of a session that is configured to trace. */
ACCEL_API accel_status accel_session_trace(const accel_session *session, char **json,
					   accel_error *error);
/* JSON: [{ name, target, description }], boards first. */
ACCEL_API accel_status accel_list_devices(char **json, accel_error *error);
/*
 * Tests one device, or with NULL the first board, step by step. A step that fails ends the test,
 * and is no failure of the call. JSON: { device, passed, steps: [{ name, result, detail, causes }]
 * }
 */
ACCEL_API accel_status accel_selftest(const char *device, char **json, accel_error *error);
/* Accepts NULL. */
ACCEL_API void accel_free(char *text);

#ifdef __cplusplus
}
#endif

#endif
