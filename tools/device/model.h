/* SPDX-License-Identifier: MIT */
/*
 * The seam in the device process. main.c speaks to QEMU, and is linked with one model of the
 * ODPU: software.c, or a harness around the RTL.
 */
#ifndef TOOLS_DEVICE_MODEL_H
#define TOOLS_DEVICE_MODEL_H

#include <stdbool.h>
#include <stddef.h>

#include "uapi/odpu_isa.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- What a model may use, from any thread ---- */

struct guest;

/*
 * The control region of uapi/odpu_registers.h. The guest reads and writes it without telling, but
 * rings the doorbell after each write that matters.
 */
volatile uint32_t *guest_control_region(const struct guest *guest);
/* The guest's RAM at a bus address, or NULL unless all the bytes are RAM. */
uint8_t *guest_memory(const struct guest *guest, uint64_t address, size_t bytes);
void guest_interrupt(const struct guest *guest);

/* ---- What a model provides. The calls come from one thread, and should not run jobs. ---- */

struct model;

/* Fills in the constant registers. NULL on failure. */
struct model *model_create(const struct odpu_config *config, const struct guest *guest);
void model_doorbell(struct model *model);
/* Arms a fault; false if the model has none of that name. */
bool model_inject(struct model *model, const char *fault);

#ifdef __cplusplus
}
#endif

#endif
