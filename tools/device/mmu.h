/* SPDX-License-Identifier: MIT */
/* The MMU of uapi/odpu_mmu.h, as a bus for the software device. For one thread. */
#ifndef TOOLS_DEVICE_MMU_H
#define TOOLS_DEVICE_MMU_H

#include "tools/device/model.h"

#define MMU_TLB_ENTRIES 64

/* Make a new one for each job. Like the hardware it keeps entries, so stale ones do show. */
struct mmu {
	const struct guest *guest;
	uint32_t page_table;
	bool bus_error; /* why the last failure came about */
	struct {
		uint32_t page, entry;
	} tlb[MMU_TLB_ENTRIES];
};

/* As sim_bus.map(); the context is the MMU. */
uint8_t *mmu_map(void *context, uint64_t address, bool write, size_t *bytes);

#endif
