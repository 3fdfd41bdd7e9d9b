// SPDX-License-Identifier: MIT
#include "tools/device/mmu.h"

#include "uapi/odpu_mmu.h"

static uint8_t *find_frame(struct mmu *mmu, uint64_t frame)
{
	uint8_t *page = guest_memory(mmu->guest, frame << ODPU_PAGE_SHIFT, ODPU_PAGE_BYTES);

	mmu->bus_error |= !page;
	return page;
}

static uint32_t read_entry(struct mmu *mmu, uint32_t frame, uint32_t index)
{
	const volatile uint32_t *table = (uint32_t *)find_frame(mmu, frame);

	return table ? table[index] : 0;
}

static uint32_t translate(struct mmu *mmu, uint32_t address)
{
	uint32_t page = address >> ODPU_PAGE_SHIFT, slot = page % MMU_TLB_ENTRIES;

	if (mmu->tlb[slot].page != page || !mmu->tlb[slot].entry) {
		uint32_t root = read_entry(mmu, mmu->page_table, ODPU_ROOT_INDEX(address));

		if (!(root & ODPU_PTE_VALID))
			return 0;
		mmu->tlb[slot].page = page;
		mmu->tlb[slot].entry =
			read_entry(mmu, root >> ODPU_PTE_FRAME_SHIFT, ODPU_LEAF_INDEX(address));
	}
	return mmu->tlb[slot].entry;
}

uint8_t *mmu_map(void *context, uint64_t address, bool write, size_t *bytes)
{
	uint32_t needed = ODPU_PTE_VALID | (write ? ODPU_PTE_WRITABLE : 0);
	uint32_t entry = address >> ODPU_VIRTUAL_BITS ? 0 : translate(context, (uint32_t)address);
	size_t offset = address % ODPU_PAGE_BYTES;
	uint8_t *page;

	if ((entry & needed) != needed)
		return NULL;
	page = find_frame(context, entry >> ODPU_PTE_FRAME_SHIFT);
	*bytes = ODPU_PAGE_BYTES - offset;
	return page ? page + offset : NULL;
}
