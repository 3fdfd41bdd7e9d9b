/* SPDX-License-Identifier: MIT */
/* A layer goes by the name of its output: in every report, and when outputs are chosen. */
#ifndef LIBACCEL_API_NAMES_H
#define LIBACCEL_API_NAMES_H

#include "compiler/graph/evaluator.h"
#include "libaccel/api/json.h"

/* The first output that it has, or NULL. */
const struct tensor *layer_output(const struct node *node);
/* As json_add_text(), for a tensor of `graph` or of a specialisation of it. */
void json_add_layer_name(struct json *json, cJSON *parent, const char *key,
			 const struct graph *graph, const char *tensor);
/* Gives an imported graph these outputs, named as tensors, as nodes or as a report's layers. */
int select_named_outputs(struct graph *graph, const char *const *names, int count,
			 const struct evaluator *evaluator, struct error *error);
/* In an imported graph, by any of those names; else NULL. */
struct tensor *find_named_tensor(struct graph *graph, const char *name);
/* Of the float tensor that a layer of a compiled model stands for. */
const char *name_without_format(struct arena *arena, const char *name);

#endif
