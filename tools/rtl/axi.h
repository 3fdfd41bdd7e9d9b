/* SPDX-License-Identifier: MIT */
/*
 * The memory behind the RTL's two AXI ports: a target's latency and shared bandwidth, optional
 * random stalls, and a check of the rules that a master must keep.
 */
#ifndef TOOLS_RTL_AXI_H
#define TOOLS_RTL_AXI_H

#include <stdbool.h>

#include "uapi/odpu_isa.h"

#ifdef __cplusplus
extern "C" {
#endif

#define AXI_PORTS 2
#define AXI_OUTSTANDING 8
#define AXI_MAX_BEAT_BYTES 16

/* Reads a beat if `strobes` is NULL, else writes the bytes whose bits are set. False is an error.
 */
struct axi_memory {
	bool (*access)(void *context, uint64_t address, uint8_t *beat, const uint32_t *strobes);
	void *context;
};

struct axi_address {
	bool valid;
	uint64_t address;
	int beats;
};

struct axi_beat {
	bool valid, last, error;
	uint32_t strobes;
	uint8_t data[AXI_MAX_BEAT_BYTES];
};

struct axi_master {
	struct axi_address read, write;
	struct axi_beat data;
	bool read_ready;
};

struct axi_slave {
	bool read_ready, write_ready, data_ready;
	struct axi_beat data, response;
};

struct axi_burst {
	uint64_t address, due;
	int beats;
	bool error;
};

struct axi_queue {
	struct axi_burst bursts[AXI_OUTSTANDING];
	unsigned int oldest, count;
};

struct axi_port {
	struct axi_slave slave; /* what the master sees in the next cycle */
	struct axi_master unanswered;
	struct axi_queue reads, writes, responses;
};

/* Zero all but the first three to start. */
struct axi {
	const struct odpu_config *config;
	struct axi_memory memory;
	uint64_t stalls; /* a seed, or 0 for none */
	struct axi_port ports[AXI_PORTS];
	uint64_t cycle;
	int credit;	       /* in tenths of a byte */
	unsigned int turn;     /* which channel is served first */
	const char *violation; /* the first rule that was broken */
};

/* The seed in $ODPU_RTL_STALLS, or 0. */
uint64_t axi_stalls_from_environment(void);
/* One clock edge, given what the masters drove before it. */
void axi_step(struct axi *axi, const struct axi_master masters[AXI_PORTS]);
bool axi_is_idle(const struct axi *axi);

#ifdef __cplusplus
}
#endif

#endif
