/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#ifndef ODPU_VM_H
#define ODPU_VM_H

#include <drm/drm_mm.h>
#include <linux/mutex.h>
#include <linux/types.h>

struct device;
struct sg_table;

struct odpu_table {
	__le32 *entries;
	dma_addr_t address;
};

/* An address space. Leaf tables are made on demand and kept, so a walk never meets a freed one. */
struct odpu_vm {
	struct device *dev;
	struct mutex lock; /* guards `ranges` and the making of leaves */
	struct drm_mm ranges;
	struct odpu_table root;
	struct odpu_table *leaves;
};

int odpu_vm_init(struct odpu_vm *vm, struct device *dev);
void odpu_vm_fini(struct odpu_vm *vm);

/* Finds a range, which starts at range->start, and maps the first `size` bytes of `sgt` there. */
int odpu_vm_map(struct odpu_vm *vm, struct drm_mm_node *range, struct sg_table *sgt, size_t size,
		bool writable);
/* Jobs that are posted already may go on using the old entries. */
void odpu_vm_unmap(struct odpu_vm *vm, struct drm_mm_node *range);
void odpu_vm_free_range(struct odpu_vm *vm, struct drm_mm_node *range);

#endif
