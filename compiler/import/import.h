/* SPDX-License-Identifier: MIT */
/* What the importers have in common. */
#ifndef COMPILER_IMPORT_IMPORT_H
#define COMPILER_IMPORT_IMPORT_H

#include "compiler/graph/graph.h"

#define MAX_IMPORT_NODES 1000000	     /* in all subgraphs, after functions are inlined */
#define MAX_IMPORT_NESTING 16		     /* of subgraphs and function calls */
#define MAX_IMPORT_BYTES ((int64_t)16 << 30) /* of all constants */

/* Gathers the operators that a model needs and we lack, so that one message can list them. */
struct missing_ops {
	struct map seen;
	struct error list;
	int unlisted;
};

/* `name` must last until the report. False when memory runs out. */
bool missing_ops_add(struct missing_ops *missing, const char *name);
/* Releases the list; fails unless it is empty. */
int missing_ops_report(struct missing_ops *missing, struct error *error);

/* The type that arithmetic on `dtype` is done in. */
enum dtype dtype_widened(enum dtype dtype);

/* Takes a constant's size out of the `budget` that is left of MAX_IMPORT_BYTES. */
int import_charge(int64_t *budget, enum dtype dtype, const struct shape *shape,
		  struct error *error);

/*
 * A constant of the widened type, from little-endian bytes of any alignment. A large float one
 * stays in its `file`, if it has one: the importer ends with graph_align_constants().
 */
struct tensor *import_constant(struct graph *graph, const char *name, enum dtype dtype,
			       const struct shape *shape, const uint8_t *bytes, struct blob *file);

/* Integers of 2, 4 or 8 bits, the first in a byte's lowest bits, as int8 or uint8. */
void import_unpack(const uint8_t *packed, int bits, enum dtype dtype, int64_t count, void *values);

/* An outer tensor as a subgraph sees it: the same constant, or else a new last input. */
struct tensor *import_capture(struct graph *subgraph, const struct tensor *outer);

/* Checks the nodes after `previous`, or all if that is NULL. */
int import_infer_since(struct graph *graph, struct node *previous, struct error *error);

/* Reads the regular file `name`, which must be inside `folder` once links are followed. */
int import_read_file(const char *folder, const char *name, struct blob **file, struct error *error);

/* If the file is of a well-known kind that is no model of ours, fails with its kind and a remedy.
 */
int import_refuse_foreign(const struct blob *file, struct error *error);
/* Fails with the formats that we read. */
int import_refuse_unknown(struct error *error);

#endif
