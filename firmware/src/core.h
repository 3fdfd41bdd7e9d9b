/* SPDX-License-Identifier: MIT */
/* All that the firmware needs of the machine: rv32.c has it for the device, a model for the host.
 */
#ifndef FIRMWARE_SRC_CORE_H
#define FIRMWARE_SRC_CORE_H

#include "uapi/odpu_mailbox.h"
#include "uapi/odpu_registers.h"

struct core;

/* Registers are named by their ODPU_CORE_* offsets. */
uint32_t core_read(struct core *core, uint32_t offset);
void core_write(struct core *core, uint32_t offset, uint32_t value);
/* Orders the mailbox accesses before it against those after it, as the host sees them. */
void core_barrier(void);

/* Keeps all its state on the stack, so a host may run several. Only a reset ends it. */
_Noreturn void firmware_main(struct core *core, volatile struct odpu_mailbox *mailbox);

#endif
