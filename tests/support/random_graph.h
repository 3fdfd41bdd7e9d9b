/* SPDX-License-Identifier: MIT */
/* Seeded graphs of integer operators, with odd sizes, to exercise the code generator. */
#ifndef TESTS_SUPPORT_RANDOM_GRAPH_H
#define TESTS_SUPPORT_RANDOM_GRAPH_H

#include "compiler/graph/graph.h"

/* Partitioned and ready for program_generate(). Its only CPU nodes are Identity. */
struct graph *random_graph(uint64_t seed, int nodes);

#endif
