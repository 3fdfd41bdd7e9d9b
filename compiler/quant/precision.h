/* SPDX-License-Identifier: MIT */
/* Where sixteen bits go. */
#ifndef COMPILER_QUANT_PRECISION_H
#define COMPILER_QUANT_PRECISION_H

#include "compiler/quant/trial.h"

/* Sixteen bits for a family of activations or a layer's weights, or a gate for a table. */
struct candidate {
	bool *wide;
	double error;  /* its share of the noise at the gauges */
	double cycles; /* what 16 bits would add */
};

struct candidates {
	struct candidate *items;
	int count;
	struct candidate **of_family;  /* by the id of its head */
	struct candidate **of_weights; /* by the id of the layer's first node */
	struct candidate **of_table;   /* likewise */
	double cycles;		       /* of the whole graph as it is */
};

/* Fills in `error`, for the formats that the plan has now. */
int measure_sensitivity(struct trial *trial, struct candidates *candidates, struct error *error);

/* A layer's multiply-adds in the last sample; 0 for one that has none. */
double layer_macs(const struct trial *trial, const struct layer *layer);
/* Fills in `cycles`. */
void estimate_cycles(const struct trial *trial, struct candidates *candidates);

/* Chooses widths and formats, and makes the integer graph. */
int choose_precision(struct trial *trial, struct graph **result, struct error *error);

#endif
