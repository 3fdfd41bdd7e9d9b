/* SPDX-License-Identifier: MIT */
/* The cycle model, for the code generator's choices and for reports. */
#ifndef COMPILER_ISA_TIMING_H
#define COMPILER_ISA_TIMING_H

#include "compiler/isa/isa.h"

struct timing_span {
	int64_t start, end;
};

struct timing_engine {
	struct timing_span recent[ODPU_QUEUE_DEPTH]; /* from start to finish */
	uint32_t count;
	int64_t free; /* when it can start on another instruction */
};

/* A job in progress. Zero all but `config` to start one. */
struct timeline {
	const struct odpu_config *config;
	struct timing_engine engines[ODPU_ENGINE_COUNT];
	int64_t dispatch;
	int64_t end; /* of all instructions so far */
};

/* How long a valid instruction keeps its engine from starting the next. */
int64_t timing_busy(const struct odpu_insn *insn, const struct odpu_config *config);
/* The part of that which a load or a store spends on `runs` runs of `bytes` bytes. */
int64_t timing_transfer(int64_t bytes, int64_t runs, const struct odpu_config *config);
/* How much longer it takes to finish. */
int64_t timing_latency(enum odpu_engine engine, const struct odpu_config *config);

/* Appends an instruction to the job, and tells when it runs. */
struct timing_span timeline_add(struct timeline *timeline, const struct odpu_insn *insn);

#endif
