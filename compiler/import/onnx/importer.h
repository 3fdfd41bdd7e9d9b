/* SPDX-License-Identifier: MIT */
/* Shared by the files of the ONNX importer. */
#ifndef COMPILER_IMPORT_ONNX_IMPORTER_H
#define COMPILER_IMPORT_ONNX_IMPORTER_H

#include <cjson/cJSON.h>

#include "compiler/graph/build.h"
#include "compiler/import/formats.h"
#include "compiler/import/import.h"
#include "onnx.pb-c.h"

#define OLDEST_OPSET 7
#define NEWEST_OPSET 29
#define TRAINING_DOMAIN "ai.onnx.preview.training"

/* Fields that the oldest schema we build with lacks. */
#define NODE_OVERLOAD_FIELD 8
#define FUNCTION_DEFAULTS_FIELD 11
#define FUNCTION_OVERLOAD_FIELD 13

struct importer {
	struct blob *file;
	const char *folder;
	struct arena arena; /* holds the decoded model */
	Onnx__ModelProto *model;
	const struct graph *top; /* the graph of the model itself */
	struct map functions;	 /* struct function, by domain, name and overload */
	struct map data_files;
	struct map narrow; /* struct narrow_type, for the constants that had one */
	VECTOR(struct blob *) files;
	int64_t byte_budget, node_budget;
	VECTOR(struct function *) function_list;
	bool without_body;   /* leave the graph's nodes, tensors and ports undecoded */
	bool differentiates; /* a Gradient has been met */
	bool widened;	     /* a 16-bit float type has been met */
	struct error *error;
};

struct function {
	const Onnx__FunctionProto *proto;
	struct map defaults; /* attributes by name */
	bool checked;
};

/* A graph or a function body, on its way into `graph`. */
struct scope {
	struct importer *importer;
	struct graph *graph;
	struct map tensors;
	const struct function *function; /* the enclosing one */
	const struct map *arguments;	 /* the attributes that it was called with */
	const char *prefix;		 /* for the names in a function body */
	int64_t opset;
	int depth;
};

struct names {
	VECTOR(const char *) list;
	struct map seen;
};

struct name_list {
	const char **items;
	size_t count;
};

/* How to import an operator that we have in another form, or not at all. */
struct rewrite {
	const char *name; /* with its domain, unless that is the default */
	int64_t before;	  /* the opset from which it is no longer needed, or 0 */
	const char *op;	  /* what the node starts as, if not `name` */
	int min_inputs;
	int (*apply)(struct scope *scope, struct node *node);
};

struct narrow_type {
	int number; /* ONNX's */
	enum dtype stored;
	int bits;
};

static inline const char *onnx_text(const char *text)
{
	return text ? text : "";
}

/* decode.c */
int onnx_decode(struct importer *importer);
/* With copies of the weights, in `arena`. Only for a file that onnx_decode() has passed. */
int onnx_decode_whole(struct importer *importer, struct arena *arena);
/* The tensor's raw data, which is still in the file. False if it has none. */
bool onnx_raw_data(const Onnx__TensorProto *proto, const uint8_t **bytes, size_t *size);
/* A string field, whether or not the schema knows it; "" if absent. */
const char *onnx_string_field(struct importer *importer, const ProtobufCMessage *message,
			      uint32_t field);
int onnx_function_defaults(struct importer *importer, struct function *function);

/* constant.c */
int onnx_dtype(struct importer *importer, int64_t number, enum dtype *dtype);
int onnx_constant(struct scope *scope, const Onnx__TensorProto *proto, const char *name,
		  struct tensor **tensor);
/* The bytes of a tensor whose data is external. They last as long as the importer. */
int onnx_external_data(struct importer *importer, const Onnx__TensorProto *proto,
		       const uint8_t **bytes, size_t *size);
int onnx_sparse_constant(struct scope *scope, const Onnx__SparseTensorProto *proto,
			 const char *name, struct tensor **tensor);

/* labels.c */
#define ONNX_NAMES_KEY "names"
int onnx_read_labels(struct importer *importer, struct model_notes *notes, struct arena *arena);

/* properties.c. NULL when memory runs out. */
const char *onnx_print_json(const cJSON *json, struct arena *arena);
/* The value of a key in the metadata. Also NULL if there is none. */
char *onnx_copy_entry(const Onnx__ModelProto *model, const char *key, struct arena *arena);

/* order.c */
void names_release(struct names *names);
/* Imports the nodes, each after those that it reads. */
int onnx_import_nodes(struct scope *scope, Onnx__NodeProto *const *nodes, size_t count);

/* graph.c */
void onnx_release_importer(struct importer *importer);
const char *onnx_scoped_name(struct scope *scope, const char *name);
int onnx_check_nesting(const struct scope *scope);
int onnx_define(struct scope *scope, const char *name, struct tensor *tensor);
/* A tensor, or the handle of a sequence. */
int onnx_lookup_value(struct scope *scope, const char *name, struct tensor **value);
int onnx_lookup(struct scope *scope, const char *name, struct tensor **tensor);
int64_t onnx_opset(Onnx__OperatorSetIdProto *const *imports, size_t count, int64_t fallback);
int onnx_import_subgraphs(struct scope *scope, const Onnx__NodeProto *proto,
			  const struct names *captured, struct node *node);

/* function.c */
int onnx_index_functions(struct importer *importer);
struct function *onnx_find_function(struct importer *importer, const Onnx__NodeProto *proto);
int onnx_inline_call(struct scope *scope, const Onnx__NodeProto *call,
		     const struct function *function);
/* Follows a reference to an attribute of the enclosing call; NULL if that was not given. */
const Onnx__AttributeProto *onnx_resolve_attribute(const struct scope *scope,
						   const Onnx__AttributeProto *attribute);

/* node.c */
int onnx_check_operators(struct importer *importer);
/* `captured` lists the outer names that its subgraphs read. */
int onnx_import_node(struct scope *scope, const Onnx__NodeProto *proto,
		     const struct names *captured);
void onnx_drop_foreign_attributes(struct node *node);

/* narrow.c */
/* NULL for any other type. */
const struct narrow_type *onnx_narrow_type(int64_t number);
bool onnx_note_narrow(struct importer *importer, const struct tensor *constant,
		      const struct narrow_type *type);
/* The narrow type, or NULL, of a tensor that an operator takes its result's type from. */
int onnx_narrow_like(struct importer *importer, const struct tensor *like,
		     const struct narrow_type **type);
int onnx_clip_narrow_rounding(struct scope *scope, struct node *node);
int onnx_expand_matmul_bits(struct scope *scope, struct node *node);

/* sequence.c */
bool onnx_is_sequence(const struct tensor *value);
const struct sequence_operator *onnx_find_sequence_operator(const char *type);
int onnx_import_sequence_node(struct scope *scope, const Onnx__NodeProto *proto,
			      const struct sequence_operator *found);

/* scan.c */
int onnx_scan_to_loop(struct scope *scope, struct node *node);

/* gradient.c */
bool onnx_is_gradient(const Onnx__NodeProto *proto);
/* What a Gradient's attribute "xs", "zs" or "y" names. Empty for any other node. */
struct name_list onnx_gradient_names(struct importer *importer, const Onnx__NodeProto *proto,
				     const char *attribute);
/* From here on, the name stands for a Variable of its tensor, if it has a tensor yet. */
int onnx_make_variable(struct scope *scope, const char *name);
int onnx_import_gradient(struct scope *scope, const Onnx__NodeProto *proto);

/*
 * upgrade.c, composite.c, fused.c, quantised.c and training.c; each table ends with an empty entry.
 */
extern const struct rewrite onnx_upgrades[], onnx_composites[], onnx_fusions[],
	onnx_quantised_forms[], onnx_training_forms[];
int onnx_flatten_softmax(struct scope *scope, struct node *node);

#endif
