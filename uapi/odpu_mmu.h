/* SPDX-License-Identifier: MIT */
/*
 * The ODPU's page tables: 32-bit virtual addresses, 40-bit bus addresses, 4 KiB pages.
 *
 * There are two levels. A table fills a page with 1,024 little-endian words, so one burst fetches
 * the translations of many neighbouring pages. Bits 31:22 of an address index the root, whose
 * entry points at a leaf table, and bits 21:12 index that.
 *
 * An access is a page fault if either entry is not valid, if it writes and the leaf entry is not
 * writable, or if base plus offset falls outside 32 bits: addresses do not wrap. Prefetching
 * never faults.
 *
 * The device may keep any entry, valid or not, until the job ends, and keeps none beyond. So there
 * is no flush: the host leaves a page in place until the jobs that could have seen it have ended.
 */
#ifndef ODPU_MMU_H
#define ODPU_MMU_H

#define ODPU_VIRTUAL_BITS 32
#define ODPU_BUS_BITS 40
#define ODPU_PAGE_SHIFT 12
#define ODPU_PAGE_BYTES 4096
#define ODPU_TABLE_SHIFT 10
#define ODPU_PAGE_TABLE_ENTRIES 1024

#define ODPU_PTE_VALID 0x1
#define ODPU_PTE_WRITABLE 0x2  /* ignored in the root */
#define ODPU_PTE_FRAME_SHIFT 4 /* bits 31:4 hold bits 39:12 of the bus address */

#define ODPU_ROOT_INDEX(address) ((address) >> (ODPU_PAGE_SHIFT + ODPU_TABLE_SHIFT))
#define ODPU_LEAF_INDEX(address) (((address) >> ODPU_PAGE_SHIFT) % ODPU_PAGE_TABLE_ENTRIES)

#endif
