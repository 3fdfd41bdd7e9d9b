/* SPDX-License-Identifier: MIT */
/* A hash table from strings to pointers. */
#ifndef COMPILER_BASE_MAP_H
#define COMPILER_BASE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero-initialise it. Keys are not copied, so they must outlive it. */
struct map {
	struct map_entry *entries;
	size_t count, capacity;
};

/* NULL if the key is absent. */
void *map_get(const struct map *map, const char *key);
/* Adds or replaces. False when memory runs out. */
bool map_put(struct map *map, const char *key, void *value);
void map_release(struct map *map);

/* Continues `hash`, which may start as 0, over more bytes. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t size);

#endif
