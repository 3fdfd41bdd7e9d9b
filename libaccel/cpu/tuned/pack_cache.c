// SPDX-License-Identifier: MIT
#include <stdlib.h>
#include <string.h>

#include "compiler/base/lock.h"
#include "libaccel/cpu/tuned/weights.h"

struct pack {
	const void *data;
	struct packer packer;
	void *packed;
	struct blob *memory; /* NULL if it has taken the place of its source */
	struct pack *next;
};

/* The packs of the constants in one blob. The reference keeps their addresses from being reused. */
struct source {
	struct blob *blob;
	struct pack *packs;
};

struct pack_cache {
	struct lock lock;
	VECTOR(struct source) sources;
};

struct pack_cache *pack_cache_create(void)
{
	struct pack_cache *cache = calloc(1, sizeof(*cache));

	if (cache)
		lock_init(&cache->lock);
	return cache;
}

static void free_pack(struct pack *pack)
{
	blob_unref(pack->memory);
	free(pack);
}

static void release_source(struct source *source)
{
	while (source->packs) {
		struct pack *pack = source->packs;

		source->packs = pack->next;
		free_pack(pack);
	}
	blob_unref(source->blob);
}

static void enter(struct pack_cache *cache)
{
	if (lock_acquire(&cache->lock) == LOCK_ABANDONED)
		memset(&cache->sources, 0, sizeof(cache->sources));
}

void pack_cache_destroy(struct pack_cache *cache)
{
	if (!cache)
		return;
	enter(cache);
	vector_for_each(source, &cache->sources)
		release_source(source);
	free(cache->sources.items);
	lock_release(&cache->lock);
	lock_destroy(&cache->lock);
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

static int fill_pack(struct pack *pack, const struct cpu_task *task, const struct tensor *tensor,
		     struct error *error)
{
	const struct packer *packer = &pack->packer;
	const bool fits = packer->bytes == tensor_bytes(tensor);
	struct blob *copy = NULL;
	void *room = NULL;

	/* The first touch of a page costs more than packing it. */
	if (tensor->blob->file)
		TRY(blob_take(tensor->blob, tensor->data, tensor_bytes(tensor), &copy,
			      fits ? &room : NULL, error));
	if (!room && packer->bytes < PTRDIFF_MAX &&
	    (pack->memory = blob_create((size_t)packer->bytes)))
		room = pack->memory->data;
	if (room)
		packer->pack(task, task->pool, &packer->matrix, copy ? copy->data : tensor->data,
			     room);
	blob_unref(copy);
	pack->packed = room;
	return room ? 0 : fail_no_memory(error);
}

static int find_pack(const struct cpu_task *task, const struct tensor *tensor,
		     const struct packer *packer, const void **packed, struct error *error)
{
	struct source *source = find_source(task->packs, tensor->blob);
	struct pack *pack = source ? source->packs : NULL;

	while (pack && (pack->data != tensor->data || pack->packer.pack != packer->pack ||
			memcmp(&pack->packer.matrix, &packer->matrix, sizeof(packer->matrix)) != 0))
		pack = pack->next;
	if (!pack) {
		int status;

		pack = source ? malloc(sizeof(*pack)) : NULL;
		if (!pack)
			return fail_no_memory(error);
		*pack = (struct pack){ tensor->data, *packer, .next = source->packs };
		status = fill_pack(pack, task, tensor, error);
		if (status) {
			free_pack(pack);
			return status;
		}
		source->packs = pack;
	}
	*packed = pack->packed;
	return 0;
}

int pack_cache_get(const struct cpu_task *task, const struct tensor *tensor,
		   const struct packer *packer, const void **packed, struct error *error)
{
	int status;

	enter(task->packs);
	status = find_pack(task, tensor, packer, packed, error);
	lock_release(&task->packs->lock);
	return status;
}
