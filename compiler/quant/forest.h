/* SPDX-License-Identifier: MIT */
/* Disjoint sets of small integers: each entry is its parent, and a root is its own. */
#ifndef COMPILER_QUANT_FOREST_H
#define COMPILER_QUANT_FOREST_H

#include "compiler/base/memory.h"

static inline int *forest_create(struct arena *arena, int count)
{
	int *forest = arena_alloc(arena, count, sizeof(*forest));

	for (int i = 0; forest && i < count; i++)
		forest[i] = i;
	return forest;
}

static inline int forest_root(int *forest, int member)
{
	while (forest[member] != member) {
		forest[member] = forest[forest[member]];
		member = forest[member];
	}
	return member;
}

static inline void forest_join(int *forest, int a, int b)
{
	int root = forest_root(forest, b);

	forest[forest_root(forest, a)] = root;
}

#endif
