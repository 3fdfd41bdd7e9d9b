// SPDX-License-Identifier: GPL-2.0-only OR MIT
/* Address spaces, in the format of uapi/odpu_mmu.h. */
#include <linux/dma-mapping.h>
#include <linux/scatterlist.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "odpu_vm.h"
#include "uapi/odpu_mmu.h"

/* A base of 0 with a small offset faults, and so does running off the end of a buffer. */
#define ODPU_FIRST_ADDRESS SZ_1M
#define ODPU_GUARD_BYTES ODPU_PAGE_BYTES

static __le32 odpu_vm_entry(dma_addr_t address, u32 flags)
{
	return cpu_to_le32((u32)(address >> ODPU_PAGE_SHIFT) << ODPU_PTE_FRAME_SHIFT | flags);
}

static int odpu_vm_alloc_table(struct odpu_vm *vm, struct odpu_table *table)
{
	table->entries = dma_alloc_coherent(vm->dev, ODPU_PAGE_BYTES, &table->address, GFP_KERNEL);
	return table->entries ? 0 : -ENOMEM;
}

static void odpu_vm_free_table(struct odpu_vm *vm, struct odpu_table *table)
{
	if (table->entries)
		dma_free_coherent(vm->dev, ODPU_PAGE_BYTES, table->entries, table->address);
}

int odpu_vm_init(struct odpu_vm *vm, struct device *dev)
{
	vm->dev = dev;
	vm->leaves = kvcalloc(ODPU_PAGE_TABLE_ENTRIES, sizeof(*vm->leaves), GFP_KERNEL);
	if (!vm->leaves)
		return -ENOMEM;
	if (odpu_vm_alloc_table(vm, &vm->root)) {
		kvfree(vm->leaves);
		return -ENOMEM;
	}
	mutex_init(&vm->lock);
	drm_mm_init(&vm->ranges, ODPU_FIRST_ADDRESS,
		    BIT_ULL(ODPU_VIRTUAL_BITS) - ODPU_FIRST_ADDRESS);
	return 0;
}

void odpu_vm_fini(struct odpu_vm *vm)
{
	unsigned int i;

	drm_mm_takedown(&vm->ranges);
	mutex_destroy(&vm->lock);
	for (i = 0; i < ODPU_PAGE_TABLE_ENTRIES; i++)
		odpu_vm_free_table(vm, &vm->leaves[i]);
	odpu_vm_free_table(vm, &vm->root);
	kvfree(vm->leaves);
}

static int odpu_vm_make_leaves(struct odpu_vm *vm, const struct drm_mm_node *range)
{
	u32 last = range->start + range->size - 1;
	u32 i;

	for (i = ODPU_ROOT_INDEX(range->start); i <= ODPU_ROOT_INDEX(last); i++) {
		struct odpu_table *leaf = &vm->leaves[i];

		if (leaf->entries)
			continue;
		if (odpu_vm_alloc_table(vm, leaf))
			return -ENOMEM;
		/* A running job may follow the new entry at once, and must find zeroes. */
		dma_wmb();
		WRITE_ONCE(vm->root.entries[i], odpu_vm_entry(leaf->address, ODPU_PTE_VALID));
	}
	return 0;
}

static void odpu_vm_set(struct odpu_vm *vm, u32 address, __le32 entry)
{
	WRITE_ONCE(vm->leaves[ODPU_ROOT_INDEX(address)].entries[ODPU_LEAF_INDEX(address)], entry);
}

/* Part of a page cannot be mapped without exposing the rest of it. */
static bool odpu_vm_can_map(struct sg_table *sgt, size_t size)
{
	struct scatterlist *sg;
	unsigned int i;
	u64 total = 0;

	for_each_sgtable_dma_sg(sgt, sg, i) {
		u64 start = sg_dma_address(sg), length = sg_dma_len(sg);

		if (!IS_ALIGNED(start | length, ODPU_PAGE_BYTES) ||
		    start + length > BIT_ULL(ODPU_BUS_BITS))
			return false;
		total += length;
	}
	return total >= size;
}

int odpu_vm_map(struct odpu_vm *vm, struct drm_mm_node *range, struct sg_table *sgt, size_t size,
		bool writable)
{
	u32 flags = ODPU_PTE_VALID | (writable ? ODPU_PTE_WRITABLE : 0);
	struct scatterlist *sg;
	unsigned int i, at;
	size_t done = 0;
	int err;

	if (!odpu_vm_can_map(sgt, size))
		return -EINVAL;

	mutex_lock(&vm->lock);
	err = drm_mm_insert_node(&vm->ranges, range, (u64)size + ODPU_GUARD_BYTES);
	if (!err) {
		err = odpu_vm_make_leaves(vm, range);
		if (err)
			drm_mm_remove_node(range);
	}
	mutex_unlock(&vm->lock);
	if (err)
		return err;

	/* Likewise the pages: they must not show what they held before they were zeroed. */
	dma_wmb();
	for_each_sgtable_dma_sg(sgt, sg, i) {
		for (at = 0; at < sg_dma_len(sg) && done < size; at += ODPU_PAGE_BYTES) {
			odpu_vm_set(vm, range->start + done,
				    odpu_vm_entry(sg_dma_address(sg) + at, flags));
			done += ODPU_PAGE_BYTES;
		}
	}
	return 0;
}

void odpu_vm_unmap(struct odpu_vm *vm, struct drm_mm_node *range)
{
	u64 offset;

	for (offset = 0; offset < range->size; offset += ODPU_PAGE_BYTES)
		odpu_vm_set(vm, range->start + offset, 0);
	/* Another CPU may ring the doorbell next, and its barrier does not cover these writes. */
	wmb();
}

void odpu_vm_free_range(struct odpu_vm *vm, struct drm_mm_node *range)
{
	mutex_lock(&vm->lock);
	drm_mm_remove_node(range);
	mutex_unlock(&vm->lock);
}
