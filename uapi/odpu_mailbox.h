/* SPDX-License-Identifier: MIT */
/*
 * The contract between the driver and the firmware. All words are little-endian.
 *
 * To boot, the host halts the core, copies the image to the program RAM, zeroes the mailbox and
 * sets RUN. Each word then has one writer. Counters run freely and wrap, and each is written after
 * what it announces, so doorbells and interrupts may merge.
 */
#ifndef ODPU_MAILBOX_H
#define ODPU_MAILBOX_H

#include "odpu_isa.h"

#define ODPU_FIRMWARE_NAME "odpu/odpu.bin"
#define ODPU_FIRMWARE_MAGIC 0x5746444f /* "ODFW" */
/* The driver needs the same major version. A minor version only gives meaning to reserved words. */
#define ODPU_FIRMWARE_MAJOR 1
#define ODPU_FIRMWARE_MINOR 0

#define ODPU_RING_SLOTS 8
#define ODPU_LOG_BYTES 1024

/* The start of the image. */
struct odpu_firmware_header {
	uint32_t jump; /* the first instruction */
	uint32_t magic;
	uint32_t major, minor;
	uint32_t bytes; /* of the whole image: a multiple of 4 */
};

struct odpu_request {
	/* Names the address space; never 0 or reused. A change clears the on-chip memory. */
	uint32_t space_low, space_high;
	/* As in the core's registers. */
	uint32_t page_table;
	uint32_t stream, stream_bytes;
	uint32_t bases[ODPU_BASE_COUNT];
	uint32_t reserved[3];
};

/* As in the core's registers. */
struct odpu_report {
	uint32_t fault, fault_offset, fault_address;
	uint32_t cycles;
	uint32_t busy_cycles[ODPU_ENGINE_COUNT];
};

/* Job n, counted from 0, uses slot n % ODPU_RING_SLOTS. Jobs run in order. */
struct odpu_mailbox {
	/* Written by the host. */
	uint32_t posted; /* followed by the doorbell */
	uint32_t host_reserved[15];
	struct odpu_request requests[ODPU_RING_SLOTS];

	/* Written by the firmware. */
	uint32_t ready;	   /* ODPU_FIRMWARE_MAGIC once it takes jobs */
	uint32_t started;  /* a job that this does not count has touched nothing */
	uint32_t finished; /* followed by the interrupt */
	uint32_t logged;   /* byte n of the log's text is at n % ODPU_LOG_BYTES */
	uint32_t firmware_reserved[12];
	struct odpu_report reports[ODPU_RING_SLOTS];
	uint8_t log[ODPU_LOG_BYTES];
};

#endif
