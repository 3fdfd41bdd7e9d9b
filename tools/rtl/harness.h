/* SPDX-License-Identifier: MIT */
/* One target's RTL under Verilator, with its memory, as a host sees it. */
#ifndef TOOLS_RTL_HARNESS_H
#define TOOLS_RTL_HARNESS_H

#include <stddef.h>

#include "tools/rtl/axi.h"
#include "uapi/odpu_mailbox.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Where a member of the mailbox lies in the window. */
#define MAILBOX(member) (ODPU_MAILBOX_OFFSET + offsetof(struct odpu_mailbox, member))

struct harness;

/*
 * `axi` must outlive it. With stalls, every register and RAM starts with random bits, as after
 * another's job. NULL if memory runs out.
 */
struct harness *harness_create(struct axi *axi);
void harness_destroy(struct harness *harness);

/* The window of uapi/odpu_registers.h. Each access takes a few cycles. */
uint32_t harness_read(struct harness *harness, uint32_t offset);
void harness_write(struct harness *harness, uint32_t offset, uint32_t value);
/* Runs until an interrupt, or for at most this long. True if one has come since the last call. */
bool harness_run(struct harness *harness, uint64_t cycles);

#ifdef __cplusplus
}
#endif

#endif
