/* SPDX-License-Identifier: MIT */
/* Generates the program of one of random_graph.h's graphs, and runs it without the runtime. */
#ifndef TESTS_SUPPORT_RUN_GRAPH_H
#define TESTS_SUPPORT_RUN_GRAPH_H

#include "compiler/graph/graph.h"
#include "libaccel/device/host/job.h"

struct job_runner {
	struct sim_result (*run)(void *context, const struct sim_job *job);
	void *context;
};

struct sim_result run_on_reference(void *reference, const struct sim_job *job);

/*
 * Gives a hash of the outputs for seeded inputs, and adds to the count of jobs. With no `config`
 * it runs whole steps.
 */
uint64_t run_graph(const struct graph *graph, const struct odpu_config *config,
		   struct job_runner runner, uint64_t seed, size_t *jobs);

#endif
