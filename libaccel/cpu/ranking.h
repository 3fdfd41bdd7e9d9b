/* SPDX-License-Identifier: MIT */
/* Keeps the best few of many elements, of any type, without allocating. */
#ifndef LIBACCEL_CPU_RANKING_H
#define LIBACCEL_CPU_RANKING_H

#include <string.h>

#include "compiler/graph/tensor.h"

struct ranked {
	uint64_t key;
	int64_t index;
};

/* A heap with the worst entry on top. Start it with a count of 0. */
struct ranking {
	struct ranked *entries;
	int64_t capacity, count;
};

/* Keys are ordered as the values are, with NaN above all. */
static inline uint64_t real_key(double value)
{
	uint64_t bits;

	if (__builtin_isnan(value))
		return UINT64_MAX;
	value += 0; /* makes -0 positive */
	memcpy(&bits, &value, sizeof(bits));
	return bits ^ (-(bits >> 63) | UINT64_C(1) << 63);
}

static inline uint64_t element_key(enum dtype dtype, const void *data, int64_t index)
{
	if (dtype == DTYPE_FLOAT32)
		return real_key(((const float *)data)[index]);
	if (dtype_is_float(dtype))
		return real_key(element_as_double(dtype, data, index));
	return (uint64_t)element_as_int(dtype, data, index) ^ (uint64_t)(dtype != DTYPE_UINT64)
								      << 63;
}

/* Of equal keys, the lower index is better. */
static inline bool ranks_above(struct ranked a, struct ranked b)
{
	return a.key > b.key || (a.key == b.key && a.index < b.index);
}

void ranking_insert(struct ranking *ranking, struct ranked entry);

static inline void ranking_offer(struct ranking *ranking, uint64_t key, int64_t index)
{
	struct ranked entry = { key, index };

	if (ranking->count < ranking->capacity ||
	    (ranking->count && ranks_above(entry, ranking->entries[0])))
		ranking_insert(ranking, entry);
}

/* Best first. It takes no more offers afterwards. */
void ranking_sort(struct ranking *ranking);

#endif
