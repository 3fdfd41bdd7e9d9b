// SPDX-License-Identifier: MIT
#include "tests/support/run_graph.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/codegen/codegen.h"
#include "compiler/isa/isa.h"
#include "libaccel/device/reference/reference.h"
#include "tests/support/test.h"

/* The RTL's addresses have 32 bits. */
#define SEGMENT_SHIFT 28

struct machine {
	uint8_t *segments[BASE_USED];
	size_t bytes[BASE_USED];
	struct job_runner runner;
	struct program program;
	uint8_t **values; /* by tensor id, as the CPU sees them */
};

static uint8_t *map_segment(void *context, uint64_t address, bool write, size_t *bytes)
{
	struct machine *machine = context;
	uint64_t base = address >> SEGMENT_SHIFT, offset = address % (1U << SEGMENT_SHIFT);

	if (base >= BASE_USED || offset >= machine->bytes[base] || (write && base != BASE_ARENA))
		return NULL;
	*bytes = machine->bytes[base] - offset;
	return machine->segments[base] + offset;
}

static uint8_t *value_of(struct machine *machine, const struct tensor *tensor)
{
	vector_for_each(binding, &machine->program.bindings) {
		if (binding->tensor_id == (uint32_t)tensor->id)
			return machine->segments[BASE_ARENA] + binding->offset;
	}
	if (!machine->values[tensor->id])
		machine->values[tensor->id] = malloc((size_t)tensor_bytes(tensor));
	assert_non_null(machine->values[tensor->id]);
	return machine->values[tensor->id];
}

static void run_job(struct machine *machine, const struct program_job *range, uint64_t seed)
{
	struct sim_job job = { .bus = { map_segment, machine },
			       .stream_bytes = range->bytes,
			       .whole_steps = machine->program.whole };
	char text[ISA_TEXT_BYTES];
	struct sim_result result;
	struct odpu_insn insn;

	for (uint64_t base = 0; base < BASE_USED; base++)
		job.bases[base] = base << SEGMENT_SHIFT;
	job.stream = job.bases[BASE_PROGRAM] + range->offset;
	result = machine->runner.run(machine->runner.context, &job);
	if (!result.fault)
		return;
	isa_decode(machine->segments[BASE_PROGRAM] + range->offset + result.offset,
		   range->bytes - result.offset, &insn);
	isa_disassemble(&insn, text);
	fail_test("graph %d: %s in %s", (int)seed, isa_fault_text(result.fault), text);
}

static void run_nodes(struct machine *machine, const struct graph *graph, uint64_t seed)
{
	const struct program_partition *partition = machine->program.partitions.items;

	for_each_node(node, graph) {
		if (!node->on_device) {
			memcpy(value_of(machine, node->outputs[0]),
			       value_of(machine, node->inputs[0]),
			       (size_t)tensor_bytes(node->inputs[0]));
		} else if (!node->prev || !node->prev->on_device) {
			for (uint32_t i = 0; i < partition->job_count; i++)
				run_job(machine,
					&machine->program.jobs.items[partition->first_job + i],
					seed);
			partition++;
		}
	}
}

uint64_t run_graph(const struct graph *graph, const struct odpu_config *config,
		   struct job_runner runner, uint64_t seed, size_t *jobs)
{
	struct machine machine = { .runner = runner,
				   .values = calloc(graph->tensors.count, sizeof(uint8_t *)) };
	uint64_t hash = 0, state = seed;
	struct error error;

	assert_ok(program_generate(graph, config, &machine.program, &error), error);
	*jobs += machine.program.jobs.count;
	machine.segments[BASE_WEIGHTS] = (uint8_t *)graph->device_weights;
	machine.bytes[BASE_WEIGHTS] = graph->device_weight_bytes;
	machine.segments[BASE_PROGRAM] = machine.program.image.items;
	machine.bytes[BASE_PROGRAM] = machine.program.image.count;
	machine.segments[BASE_ARENA] = malloc((size_t)machine.program.arena_bytes + 1);
	machine.bytes[BASE_ARENA] = (size_t)machine.program.arena_bytes;
	assert_true(machine.values && machine.segments[BASE_ARENA]);
	memset(machine.segments[BASE_ARENA], config ? config->data_bytes >> 10 : 1,
	       machine.bytes[BASE_ARENA]);
	vector_for_each(port, &graph->inputs) {
		uint8_t *data = value_of(&machine, port->tensor);

		for (int64_t i = tensor_bytes(port->tensor); i--;)
			data[i] = (uint8_t)random_bits(&state);
	}
	run_nodes(&machine, graph, seed);
	vector_for_each(port, &graph->outputs)
		hash = hash_bytes(hash, value_of(&machine, port->tensor),
				  (size_t)tensor_bytes(port->tensor));
	for (size_t id = 0; id < graph->tensors.count; id++)
		free(machine.values[id]);
	free((void *)machine.values);
	free(machine.segments[BASE_ARENA]);
	program_release(&machine.program);
	return hash;
}

struct sim_result run_on_reference(void *reference, const struct sim_job *job)
{
	return reference_run(reference, job);
}
