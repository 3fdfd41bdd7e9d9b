/* SPDX-License-Identifier: MIT */
/* The gradient rules that the operators' entries name. See backward.h. */
#ifndef COMPILER_GRAPH_GRADIENTS_RULES_H
#define COMPILER_GRAPH_GRADIENTS_RULES_H

#include "compiler/graph/backward.h"

/* arithmetic.c */
gradient_rule gradient_add, gradient_sub, gradient_mul, gradient_div, gradient_extreme,
	gradient_prelu, gradient_pow, gradient_where;

/* functions.c */
gradient_rule gradient_by_input, gradient_by_cornered_input, gradient_by_output, gradient_flat,
	gradient_cast, gradient_abs, gradient_relu, gradient_clip, gradient_neg, gradient_exp,
	gradient_expm1, gradient_log, gradient_log1p, gradient_sqrt, gradient_reciprocal,
	gradient_softplus, gradient_sin, gradient_cos, gradient_tan, gradient_asin, gradient_acos,
	gradient_atan, gradient_sinh, gradient_cosh, gradient_asinh, gradient_acosh, gradient_atanh,
	gradient_thresholded_relu, gradient_shrink;

/* indexing.c */
gradient_rule gradient_gather, gradient_gather_elements, gradient_gather_nd, gradient_scatter,
	gradient_top_k, gradient_trilu;

/* moves.c */
gradient_rule gradient_same, gradient_reshape, gradient_transpose, gradient_concat, gradient_split,
	gradient_slice, gradient_pad, gradient_tile, gradient_blocks;

/* norms.c */
gradient_rule gradient_softmax, gradient_log_softmax, gradient_likelihood_loss,
	gradient_lp_normalization, gradient_lrn, gradient_layer_norm, gradient_group_norm,
	gradient_batch_norm, gradient_batch_statistics;

/* products.c */
gradient_rule gradient_gemm, gradient_matmul, gradient_attention;

/* reductions.c */
gradient_rule gradient_sum, gradient_mean, gradient_reduce_extreme, gradient_product, gradient_l1,
	gradient_l2, gradient_sum_square, gradient_log_sum, gradient_log_sum_exp, gradient_cum_sum,
	gradient_column_sums;

/* sampling.c */
gradient_rule gradient_resize, gradient_grid_sample, gradient_affine_grid;

/* windows.c */
gradient_rule gradient_conv, gradient_max_pool, gradient_average_pool, gradient_lp_pool;

#endif
