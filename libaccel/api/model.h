/* SPDX-License-Identifier: MIT */
#ifndef LIBACCEL_API_MODEL_H
#define LIBACCEL_API_MODEL_H

#include "compiler/quant/quant.h"
#include "libaccel/api/api.h"
#include "libaccel/device/open.h"
#include "libaccel/exec/engine.h"
#include "libaccel/vision/recipe.h"

#define CPU_TARGET "cpu"

/* Read-only once it is open, but for the two counters and what the engines lock. */
struct accel_model {
	atomic_int references; /* the caller's, and one for each session */
	atomic_uint sessions_dealt;
	struct model_file file; /* whatever it was opened from, as it would be written */
	struct graph *original; /* before it was quantised, if that happened on opening */
	accel_preprocessing preprocessing;
	accel_recipe recipe;
	struct recipe_details details;
	bool recipe_changed; /* since the file's metadata */
	bool normalised;     /* the caller or the file has stated a mean or a deviation */
	const char *path;    /* NULL unless it is all of a file */
	accel_port *inputs, *outputs;
	int input_count, output_count;
	int threads;
	struct pack_cache *packs;
	struct device_set devices;
	struct engine *engines; /* one for each device, or one for the CPU */
	int engine_count;
};

/* One member is set. */
struct model_source {
	const char *path;
	struct blob *blob;
	void (*build)(struct graph *graph); /* fills an empty graph, as an importer would */
	const struct graph *graph;	    /* as an importer would leave it; it is cloned */
};

/* The message does not name the file. */
int model_read_bytes(const char *path, struct blob **blob, struct error *error);
/* Fills the file with a simplified or compiled graph. */
int model_load(struct model_source source, const accel_model_options *options,
	       struct model_file *file, struct error *error);
int model_open(struct model_source source, const accel_model_options *given, accel_model **result,
	       struct error *error);

bool model_is_float(const struct model_file *file);
/* The graph as its author wrote it, simplified; NULL for a file compiled for a device. */
const struct graph *model_float_graph(const accel_model *model);
/* NULL names the only input. */
int model_find_input(const struct graph *graph, const char *name, int *index, struct error *error);
/* Whether the model's input takes this shape, which may have unknown dimensions. */
int model_check_shape(const struct port *input, const struct shape *shape, struct error *error);
/* A clone in the form of integer.h, with its weights gathered. The caller releases the report. */
int model_quantise(const struct graph *graph, const struct calibration *calibration, int threads,
		   struct quant_report *report, struct graph **quantised, struct error *error);

#endif
