// SPDX-License-Identifier: MIT
#include "libaccel/cpu/ranking.h"

static void replace_top(struct ranked *heap, int64_t count, struct ranked entry)
{
	int64_t hole = 0;

	for (int64_t child = 1; child < count; hole = child, child = 2 * hole + 1) {
		child += child + 1 < count && ranks_above(heap[child], heap[child + 1]);
		if (!ranks_above(entry, heap[child]))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = entry;
}

void ranking_insert(struct ranking *ranking, struct ranked entry)
{
	struct ranked *heap = ranking->entries;
	int64_t hole = ranking->count;

	if (ranking->count == ranking->capacity) {
		replace_top(heap, ranking->count, entry);
		return;
	}
	for (; hole && ranks_above(heap[(hole - 1) / 2], entry); hole = (hole - 1) / 2)
		heap[hole] = heap[(hole - 1) / 2];
	heap[hole] = entry;
	ranking->count++;
}

void ranking_sort(struct ranking *ranking)
{
	struct ranked *heap = ranking->entries;

	for (int64_t last = ranking->count - 1; last > 0; last--) {
		struct ranked worst = heap[0];

		replace_top(heap, last, heap[last]);
		heap[last] = worst;
	}
}
