/* SPDX-License-Identifier: MIT */
#ifndef FIRMWARE_SRC_LOG_H
#define FIRMWARE_SRC_LOG_H

#include "firmware/src/core.h"

/* Appends a line to the mailbox's log. The only conversion is %x. */
void firmware_log(volatile struct odpu_mailbox *mailbox, const char *format, ...)
	__attribute__((format(printf, 2, 3)));

#endif
