// SPDX-License-Identifier: MIT
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "libaccel/cpu/tuned/weights.h"

struct pack {
	const void *data;
	struct matrix matrix;
	struct blob *packed;
	struct pack *next;
};

/* The packs of the constants in one blob. The reference keeps their addresses from being reused. */
struct source {
	struct blob *blob;
	struct pack *packs;
};

struct pack_cache {
	pthread_mutex_t lock;
	VECTOR(struct source) sources;
};

struct pack_cache *pack_cache_create(void)
{
	struct pack_cache *cache = calloc(1, sizeof(*cache));

	if (cache && pthread_mutex_init(&cache->lock, NULL)) {
		free(cache);
		return NULL;
	}
	return cache;
}

static void release_source(struct source *source)
{
	while (source->packs) {
		struct pack *pack = source->packs;

		source->packs = pack->next;
		blob_unref(pack->packed);
		free(pack);
	}
	blob_unref(source->blob);
}

void pack_cache_destroy(struct pack_cache *cache)
{
	if (!cache)
		return;
	vector_for_each(source, &cache->sources)
		release_source(source);
	free(cache->sources.items);
	pthread_mutex_destroy(&cache->lock);
	free(cache);
}

/* Constants that were folded for one input shape die with its graph, and their packs with them. */
static void drop_orphans(struct pack_cache *cache)
{
	size_t kept = 0;

	vector_for_each(source, &cache->sources) {
		if (atomic_load(&source->blob->references) == 1)
			release_source(source);
		else
			cache->sources.items[kept++] = *source;
	}
	cache->sources.count = kept;
}

static struct source *find_source(struct pack_cache *cache, struct blob *blob)
{
	vector_for_each(source, &cache->sources) {
		if (source->blob == blob)
			return source;
	}
	if (cache->sources.count == cache->sources.capacity)
		drop_orphans(cache);
	if (!vector_push(&cache->sources, (struct source){ .blob = blob }))
		return NULL;
	blob_ref(blob);
	return &cache->sources.items[cache->sources.count - 1];
}

static struct pack *find_pack(struct source *source, const struct f32_kernels *kernels,
			      const void *data, const struct matrix *matrix)
{
	uint64_t floats = (uint64_t)matrix_offset(matrix, matrix->groups, 0);
	struct pack *pack;

	for (pack = source->packs; pack; pack = pack->next) {
		if (pack->data == data && !memcmp(&pack->matrix, matrix, sizeof(*matrix)))
			return pack;
	}
	pack = floats < SIZE_MAX / sizeof(float) ? malloc(sizeof(*pack)) : NULL;
	if (!pack)
		return NULL;
	*pack = (struct pack){ data, *matrix, blob_create(floats * sizeof(float)), source->packs };
	if (!pack->packed) {
		free(pack);
		return NULL;
	}
	matrix_pack(kernels, matrix, data, (float *)pack->packed->data, 0,
		    matrix->groups * matrix_panels(matrix));
	source->packs = pack;
	return pack;
}

const float *pack_cache_get(struct pack_cache *cache, const struct f32_kernels *kernels,
			    const struct tensor *tensor, const struct matrix *matrix)
{
	struct source *source;
	struct pack *pack;

	pthread_mutex_lock(&cache->lock);
	source = find_source(cache, tensor->blob);
	pack = source ? find_pack(source, kernels, tensor->data, matrix) : NULL;
	pthread_mutex_unlock(&cache->lock);
	blob_give_back(tensor->blob, tensor->data, tensor_bytes(tensor));
	return pack ? (const float *)pack->packed->data : NULL;
}
