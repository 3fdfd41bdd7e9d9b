/* SPDX-License-Identifier: MIT */
/* A nest of loops over a few strided arrays: broadcasting, and copies that rearrange. */
#ifndef LIBACCEL_CPU_WALK_H
#define LIBACCEL_CPU_WALK_H

#include "libaccel/cpu/cpu.h"

#define WALK_OPERANDS 4
#define WALK_RANK (2 * MAX_RANK + 1)

/* Zero it or call walk_init(), then add its axes from the outermost on. */
struct walk {
	int rank;
	int64_t element_cost; /* bytes moved for each element, if more than operand 0's own */
	struct walk_axis {
		int64_t size, steps[WALK_OPERANDS]; /* steps are in bytes */
	} axes[WALK_RANK];
};

/* A run along the innermost axis. */
struct walk_row {
	void *data[WALK_OPERANDS];
	const int64_t *steps;
	int64_t count;
};

typedef void (*walk_fn)(const void *context, const struct walk_row *row);

static inline void walk_init(struct walk *walk)
{
	walk->rank = 0;
	walk->element_cost = 0;
}

/* Drops an axis of size 1, and merges one that continues the axis before it. */
void walk_add_axis(struct walk *walk, struct walk_axis axis);
/*
 * Operand 0 is the node's output, and operand 1 + i its input i. In a row the output is dense, and
 * each input is dense or has a step of 0; at least one is dense. A single element has steps of 0.
 */
void walk_broadcast(struct walk *walk, const struct node *node);
/* The prepare() of an operator whose state is that walk. */
int prepare_broadcast(struct cpu_task *task, struct error *error);
/* On the pool's threads, if there is one and operand 0 is large enough. */
void walk_run(const struct walk *walk, void *const data[WALK_OPERANDS], walk_fn function,
	      const void *context, struct thread_pool *pool);
/* walk_run() for the operands of walk_broadcast(). */
void walk_run_node(const struct walk *walk, const struct cpu_task *task,
		   const struct cpu_call *call, walk_fn function, const void *context);
/* Copies elements of `size` bytes from operand 1 to operand 0, in runs as long as can be. */
void walk_copy(const struct walk *walk, void *to, const void *from, size_t size,
	       struct thread_pool *pool);
/* With a `from_step` of 0 it fills. */
void copy_rows(void *to, int64_t to_step, const void *from, int64_t from_step, int64_t rows,
	       int64_t row_bytes, struct thread_pool *pool);
void copy_bytes(void *to, const void *from, int64_t size, struct thread_pool *pool);

/* The byte steps of a tensor that is broadcast to `rank` axes: 0 for an axis of size 1. */
void tensor_steps(const struct tensor *tensor, int rank, int64_t steps[MAX_RANK]);

typedef void (*range_fn)(void *context, size_t first, size_t count);

/* Shares `count` items among the threads, unless their bytes are too few to repay that. */
void parallel_range(struct thread_pool *pool, int64_t count, int64_t item_bytes, range_fn function,
		    void *context);

#endif
