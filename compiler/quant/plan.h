/* SPDX-License-Identifier: MIT */
/*
 * The quantiser's decisions about a float graph, kept beside it. The graph itself changes only in
 * its nodes' placement, so that it can be run, and integer graphs made from it, again and again.
 */
#ifndef COMPILER_QUANT_PLAN_H
#define COMPILER_QUANT_PLAN_H

#include "compiler/graph/geometry.h"
#include "compiler/graph/integer.h"
#include "compiler/quant/sample_set.h"
#include "compiler/quant/statistics.h"

#define NARROW_MAX 255
#define NARROW_MIDDLE 128
#define WIDE_MAX 32767

/* What a tensor's values and shape depend on. */
enum flow {
	FLOW_FIXED,  /* constants and input shapes alone */
	FLOW_DATA,   /* the inputs' values; the shape does not */
	FLOW_ERRATIC /* the shape too depends on values */
};

/* How the device's rounding shows in a tensor. */
enum noise {
	NOISE_NONE,
	NOISE_ABRUPT, /* only through choices that it may overturn */
	NOISE_SMOOTH
};

struct format {
	enum dtype dtype; /* DTYPE_NONE until there is one */
	struct quant quant;
};

struct interval {
	float low, high;
};

/* What is known of one tensor. */
struct activation {
	enum flow flow;
	enum noise noise;
	int channels;	     /* the length of the last axis; 1 if that is unknown */
	bool on_device;	     /* a layer reads or writes it */
	bool is_source;	     /* rounded afresh, not moved from another device tensor */
	bool has_own_format; /* given by the model, or by what its formats allow at worst */
	bool is_worst_case;
	struct format format;
	struct interval bounds; /* that hold for any input */
	struct statistics *statistics;
	float *leanings; /* each channel's mean rounding error at 8 bits, in steps; or NULL */
	/* Tensors that moves join are a family, with one type and zero point; its head has them. */
	int family;
	bool wide, pinned, symmetric;
	int first_slot; /* of its channels in plan->slots */
};

struct rounded_channel {
	double unit;  /* the real value of 1 in the sum, the layer's gain included */
	double drift; /* by how much rounding raises the mean of that value */
	double noise; /* the variance that it adds */
	double power; /* the variance of the value itself, were the inputs independent */
};

/* A convolution's or matrix product's constant weights, as the model has them. */
struct filter {
	const struct tensor *tensor;
	struct kernel_extent extent;
	int64_t group_stride, output_stride, depth_stride; /* taps are adjacent */
	bool depthwise;
	double coverage; /* the share of the taps that meet an input at each output */
	bool wide, pinned;
	struct covariance *covariance; /* of what it reads; NULL if unknown */
	struct rounded_channel *sums;  /* of the latest rounding, for each output channel */
};

/* A function of one element, sampled at `centre + (256 * i - 32768) * step`. */
struct table {
	double centre, step;
	float values[ODPU_TABLE_ENTRIES];
};

/*
 * One table serves all channels, and is coarse for the faint ones. A function such as swish can
 * instead be x times a gate of x, whose errors are in proportion to x. That takes two more passes.
 */
struct gate {
	struct table table;
	struct format argument;
	double noise; /* the variance of the plain table's error */
	bool chosen;
};

enum layer_kind {
	LAYER_MOVE,
	LAYER_FILTER,
	LAYER_MATMUL,
	LAYER_POOL,
	LAYER_ELEMENT,
	LAYER_NORM,
	LAYER_SOFTMAX,
	LAYER_ATTENTION
};

struct channel_affine {
	double gain, offset, addend_gain;
};

/* Softmax(gain * product of the layer's input and operand) times the values. */
struct attention {
	struct tensor *scores, *values;
	double gain;
};

/*
 * Float nodes that become one device node. Unless it is a move, it computes
 * output = chain(argument), where argument = gain * core + offset + addend_gain * addend.
 */
struct layer {
	enum layer_kind kind;
	const char *function; /* of a pool or an element layer */
	struct node *first, *last;
	struct tensor *input, *operand, *addend, *argument, *output;
	struct filter filter;
	struct attention attention;
	int affine_count; /* 1, or one for each channel */
	struct channel_affine *affine;
	int chain_length;
	struct node **chain;
	struct interval clamp;	       /* what the chain amounts to, unless it needs a table */
	const struct tensor *ceilings; /* after a Relu: the most that each channel gives, or NULL */
	bool needs_table;
	struct table *table;
	struct gate *gate; /* NULL if it would be no better */
};

enum assurance_kind {
	ASSURED_PLAIN,
	ASSURED_WIDE,  /* it needs 16 bits for that */
	ASSURED_UNSEEN /* what follows from it may then go further too */
};

/* A range that a tensor can fill, whatever the samples show. */
struct assurance {
	int tensor_id;
	struct interval range;
	enum assurance_kind kind;
};

/* What outlasts the plans, of which a new one is made whenever a node goes to the CPU. */
struct quantiser {
	struct graph *graph;
	const struct evaluator *evaluator;
	struct sample_set *samples; /* NULL without calibration */
	VECTOR(struct assurance) assurances;
	bool drifts;	       /* a function bounds a tensor whose range follows the input's size */
	VECTOR(int) magnified; /* the ids of tensors whose noise counts for more at other sizes */
	VECTOR(struct node *) open_softmaxes; /* their length follows the input's size */
};

struct quant_plan {
	struct arena arena;
	struct graph *graph;
	const struct evaluator *evaluator;
	struct activation *activations; /* by tensor id */
	struct layer **layer_of;	/* by node id; NULL on the CPU */
	int *slots;			/* a union-find forest of channels that share a scale */
	int slot_count;
	double *importance; /* by slot */
	/* In dB above the default aim, where errors that count are too rare for the samples. */
	double margin;
	bool stale; /* a node has been sent to the CPU since the layers were formed */
};

#define for_each_layer(item, plan)                                     \
	for_each_node(node_, (plan)->graph)                            \
		for (struct layer *item = (plan)->layer_of[node_->id]; \
		     item && item->last == node_; item = NULL)

#define for_each_tensor(item, graph)               \
	vector_for_each(entry_, &(graph)->tensors) \
		for (struct tensor *item = *entry_; item; item = NULL)

static inline struct activation *activation_of(const struct quant_plan *plan,
					       const struct tensor *tensor)
{
	return &plan->activations[tensor->id];
}

/* To nearest, for magnitudes under 2^22, with no call to the maths library. */
static inline float nearest(float value)
{
	float shifted = value + 0x1.8p23f;

	return shifted - 0x1.8p23f;
}

static inline bool node_multiplies(const struct node *node)
{
	return op_info(node->op)->device == DEVICE_CONV ||
	       op_info(node->op)->device == DEVICE_MATMUL;
}

static inline bool made_on_device(const struct tensor *tensor)
{
	return tensor->producer && tensor->producer->on_device;
}

/* A model's own rounding of a CPU tensor, which ToDevice does by itself. */
static inline bool layer_is_conversion(const struct layer *layer)
{
	return layer->first->op == OP_QUANTIZE_LINEAR && !made_on_device(layer->input);
}

static inline double format_scale(const struct format *format, int64_t channel)
{
	return format->quant.scales[format->quant.count > 1 ? channel : 0];
}

static inline const struct channel_affine *layer_affine(const struct layer *layer, int64_t channel)
{
	return &layer->affine[layer->affine_count > 1 ? channel : 0];
}

#define LAYER_MAX_READS 4

/* The activations that a layer other than a move reads. Returns their number. */
int layer_reads(const struct layer *layer, const struct tensor *reads[LAYER_MAX_READS]);

/* lower.c: rewrites of the float graph into operators that have a device form. */
int lower_graph(struct graph *graph, const struct evaluator *evaluator, struct error *error);

/* Turns into constants the nodes that read nothing else, and tidies up. */
int fold_and_sweep(struct graph *graph, const struct evaluator *evaluator, struct error *error);

/* assurances.c. A lack of memory is recorded in the graph. */
void assure_range(struct quantiser *job, const struct tensor *tensor, struct interval range,
		  enum assurance_kind kind);
/* Extends the statistics, and widens the families. */
void apply_assurances(const struct quantiser *job, struct quant_plan *plan);

/* masks.c */
int tame_masks(struct quantiser *job, struct error *error);
/* Keeps in float the addition of a constant mask that is still there. */
void leave_other_masks(struct graph *graph);

/* divisions.c */
int multiply_by_reciprocals(struct quantiser *job, struct error *error);

/* pins.c. The plan is stale if a layer goes to the CPU. */
int apply_pins(struct quant_plan *plan, const struct calibration *calibration, struct error *error);

/* sizes.c */
int allow_for_other_sizes(struct quantiser *job, struct error *error);
/* Raises the margin if rounding reaches a magnified tensor. */
void heed_growing_noise(const struct quantiser *job, struct quant_plan *plan);

/* weighted_mean.c: the MatMul that sums over a softmax's axis, and the reverse; else NULL. */
struct node *weighed_product(const struct node *softmax);
struct node *weighing_softmax(const struct node *product);
/* Of a softmax that has such a product. */
bool is_fused_attention(const struct node *softmax);
/* Makes the open softmaxes that have one hold at any length. */
void hold_weighted_means(struct quantiser *job);

/* guards.c: the input of a CPU node that has a pole or a limited domain; else NULL. */
struct tensor *fragile_input(const struct node *node);
void keep_guards_in_float(struct quant_plan *plan);
/* Once the samples have shown how near they come. */
void heed_near_poles(struct quant_plan *plan);
/* Puts a limit before `node`, which is the integer graph's clone of such a node. */
void guard_pole(const struct quant_plan *plan, const struct node *original, struct graph *graph,
		struct node *node);

/* placement.c */
int place_nodes(struct quant_plan *plan, struct error *error);
void send_to_cpu(struct quant_plan *plan, struct node *node, const char *reason);
/* The number of leading inputs that the device reads, or could. */
int data_input_count(const struct node *node);
/* True for the operators that keep their input's stored values. */
bool node_is_move(const struct node *node);
/* Made on the device, and an output or read by the CPU. */
bool leaves_device(const struct tensor *tensor);
/* The length of the last axis, or UNKNOWN. */
int64_t last_dim(const struct tensor *tensor);

/* fusion.c */
int form_layers(struct quant_plan *plan, struct error *error);
/* Of a float constant that has one number, or one for each channel. */
double channel_value(const struct tensor *constant, int channel);

/* chain.c */
/* A function of one element of one tensor, which is returned; else NULL. */
struct tensor *pointwise_input(const struct node *node);
/* Finds the longest chain from layer->argument, beginning with `first` if that is given. */
bool chain_find(struct quant_plan *plan, struct layer *layer, struct node *first);
int chain_evaluate(const struct quant_plan *plan, const struct layer *layer, float *values,
		   int count, struct error *error);

/* table.c */
int make_tables(struct quant_plan *plan, struct error *error);
float table_peak(const struct table *table);

/* own_formats.c */
/* The format that a QuantizeLinear or DequantizeLinear states, if the device has it. */
bool stated_format(const struct node *node, struct format *format);
void adopt_own_formats(struct quant_plan *plan);
/* Without calibration: bounds what the model leaves open, or sends it to the CPU. */
void require_own_formats(struct quant_plan *plan);

/* families.c */
/* Whether the node is a Pad whose value may lie outside the format of its input. */
bool pads_with_new_value(const struct node *node);
int form_families(struct quant_plan *plan, struct error *error);
struct activation *family_of(const struct quant_plan *plan, const struct tensor *tensor);
int slot_of(const struct quant_plan *plan, const struct tensor *tensor, int channel);
bool has_one_scale(const struct quant_plan *plan, const struct tensor *tensor);

/* importance.c */
int weigh_channels(struct quant_plan *plan, struct error *error);
/* What a unit of noise variance in the channel costs, relative to the tensor's other channels. */
double importance_of(const struct quant_plan *plan, const struct tensor *tensor, int channel);

/* ranges.c: for a source tensor, with 8 bits. */
void choose_reach(const struct quant_plan *plan, const struct tensor *tensor, enum side side,
		  float *reach);
/* How far a channel can go at all. */
float reach_limit(const struct quant_plan *plan, const struct tensor *tensor, enum side side,
		  int channel);
/* The importance of a channel's rounding noise, which its zeroes do not have. */
double noise_weight(const struct quant_plan *plan, const struct tensor *tensor, int channel);

/* formats.c: from the statistics and each family's width. */
int choose_formats(struct quant_plan *plan, struct error *error);
/* Of an element of a tensor with these steps, or with none. */
double real_value(const struct value *value, const struct quant *quant, int64_t index);
bool format_equal(const struct format *a, const struct format *b);
/* The largest magnitude that a channel can hold. */
double format_reach(const struct format *format, int64_t channel);
/* The range of a 16-bit channel, given how far it and its whole tensor were seen to go. */
float wide_reach(float channel, float tensor);
/* The least and greatest stored value, less the zero point. */
struct interval format_steps(const struct format *format);
/* The real values of those, for a format with one scale. */
struct interval format_range(const struct format *format);

/* survey.c: the mean error of a channel in the format that it has now, in steps. */
double leaning_of(const struct activation *activation, int64_t channel);

/* weights.c */
void filter_describe(const struct node *node, struct filter *filter);
int64_t filter_depth(const struct filter *filter);
int64_t filter_channels(const struct filter *filter);
/* The first weight of an output channel. */
const float *filter_weights(const struct filter *filter, int64_t channel);
/* Fills in the filter's sums, and `weights` in the order of integer_pack_matrix(). */
int filter_round(const struct quant_plan *plan, const struct layer *layer, int16_t *weights,
		 struct error *error);

/* stage.c: sets the records, the table and the clamp. `sums` has `count` channels, or one. */
void stage_emit(const struct quant_plan *plan, const struct layer *layer,
		const struct format *output, const struct rounded_channel *sums, int count,
		struct graph *graph, struct node *node);
bool stage_has_offset(const struct layer *layer);
/* Whether the stage can apply the clamp to an output with a scale for each channel. */
bool clamp_suits_channels(const struct layer *layer);

/* emit.c: the integer graph. A float tensor that the CPU still reads keeps its id. */
int emit_graph(const struct quant_plan *plan, struct graph **result, struct error *error);

#endif
