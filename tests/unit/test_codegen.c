// SPDX-License-Identifier: MIT
/* A graph's bits must not depend on whether or how it is tiled, placed or cut into jobs. */
#include <stdlib.h>

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"
#include "libaccel/device/reference/reference.h"
#include "libaccel/device/sim/sim.h"
#include "tests/support/random_graph.h"
#include "tests/support/run_graph.h"
#include "tests/support/test.h"

#define GRAPHS 150
#define NODES 10

/* Nothing may be carried over on the chip. */
static struct sim_result run_on_cleared_sim(void *sim, const struct sim_job *job)
{
	sim_clear(sim);
	return sim_run(sim, job);
}

static uint64_t run_on_new_device(const struct graph *graph, const struct odpu_config *config,
				  bool on_reference, uint64_t seed, size_t *jobs)
{
	struct reference *reference = on_reference ? reference_create(config) : NULL;
	struct sim *sim =
		on_reference ? NULL
			     : sim_create(config ? config : isa_target(0), simd_detect(), NULL);
	struct job_runner runner = { run_on_cleared_sim, sim };
	uint64_t hash;

	assert_true(reference || sim);
	if (reference)
		runner = (struct job_runner){ run_on_reference, reference };
	hash = run_graph(graph, config, runner, seed, jobs);
	reference_destroy(reference);
	sim_destroy(sim);
	return hash;
}

static struct odpu_config shrunk(int target, int data_kib, int weight_kib)
{
	struct odpu_config config = *isa_target(target);

	config.data_bytes = data_kib * 1024;
	config.weight_bytes = weight_kib * 1024;
	return config;
}

/* Tiny buffers make small graphs spill and tile, and short jobs are cut even within a step. */
static void test_every_device_gives_the_same_bits(void **state)
{
	struct odpu_config configs[] = { *isa_target(1), shrunk(0, 40, 24), shrunk(1, 24, 6),
					 shrunk(1, 32, 12) };
	const char *more = getenv("ACCEL_TEST_GRAPHS");
	uint64_t graphs = more ? strtoull(more, NULL, 10) : GRAPHS;
	size_t jobs[ARRAY_SIZE(configs) + 2] = { 0 };

	(void)state;
	configs[3].job_cycles = 2000;
	for (uint64_t seed = 0; seed < graphs; seed++) {
		struct graph *graph = random_graph(seed, NODES);
		uint64_t expected = run_on_new_device(graph, isa_target(0), false, seed, &jobs[4]);

		if (run_on_new_device(graph, NULL, false, seed, &jobs[5]) != expected)
			fail_test("graph %d differs in whole steps", (int)seed);
		for (size_t i = 0; i < ARRAY_SIZE(configs); i++) {
			if (run_on_new_device(graph, &configs[i], i == seed % 4, seed, &jobs[i]) !=
			    expected)
				fail_test("graph %d differs on device %d", (int)seed, (int)i);
		}
		graph_destroy(graph);
	}
	assert_true(jobs[3] > jobs[4]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_every_device_gives_the_same_bits),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
