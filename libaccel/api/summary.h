/* SPDX-License-Identifier: MIT */
/* What a compilation has to tell: its result in figures, and what the user should act on. */
#ifndef LIBACCEL_API_SUMMARY_H
#define LIBACCEL_API_SUMMARY_H

#include "libaccel/api/example.h"
#include "libaccel/api/json.h"
#include "libaccel/api/samples.h"

struct compilation {
	accel_model *model;
	accel_compile_options options;
	const struct odpu_config *config; /* NULL for the CPU */
	struct arena arena;
	struct sample_source source;
	struct model_file file; /* borrows all that it points to */
	struct graph *quantised;
	struct graph *loaded; /* the float graph with its weights, to be written as it is */
	struct quant_report report;
	struct example example;
	struct stored_program stored;
	char *summary;
};

/* choice.c: the options that trade cycles for error. */
int check_choice_options(const struct compilation *job, struct error *error);
int pass_choice_on(struct compilation *job, struct calibration *calibration, struct error *error);
/* The modelled cycles of another quantisation of a struct compilation's model. */
int count_cycles(void *user, const struct graph *graph, int64_t *cycles, struct error *error);

/* JSON, as accel.h describes it. */
int summarise(struct compilation *job, char **text, struct error *error);
/* The keys that it shares with accel_model_inspect(). */
void inspect_placement(struct json *json, const struct model_file *file,
		       const struct odpu_config *config, const struct example *example);

#endif
