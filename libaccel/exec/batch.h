/* SPDX-License-Identifier: MIT */
/* Proves that a model keeps the items of a batch apart, so that they can run apart. */
#ifndef LIBACCEL_EXEC_BATCH_H
#define LIBACCEL_EXEC_BATCH_H

#include "compiler/graph/graph.h"

enum rounding {
	ROUNDING_ALIKE,
	ROUNDING_MAY_DIFFER
};

/*
 * `whole` and `part` are one model, specialised for two sizes of every input's first axis. Sets
 * `separable` if `part` is sure to give, for any of the items, the results that `whole` gives
 * for them. What the operators' axis rules cannot prove counts as no. Fails only when memory runs
 * out.
 */
int batch_prove_separable(const struct graph *whole, const struct graph *part,
			  enum rounding rounding, bool *separable, struct error *error);

#endif
