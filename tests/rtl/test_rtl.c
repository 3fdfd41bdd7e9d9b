// SPDX-License-Identifier: MIT
/*
 * Holds one target's RTL, with its firmware, to the reference. The arguments are the RTL's library,
 * the target, and how many streams to try of each kind.
 */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"
#include "libaccel/device/reference/reference.h"
#include "libaccel/device/rtl/rtl.h"
#include "tests/support/device_checks.h"
#include "tests/support/frame_checks.h"
#include "tests/support/model.h"
#include "tests/support/random_graph.h"
#include "tests/support/random_stream.h"
#include "tests/support/run_graph.h"
#include "tests/support/test.h"

#define PAGE_BYTES 4096
#define STREAM_OFFSET (3 * PAGE_BYTES)
#define ONCE .count = { 1, 1, 1 }

struct bench {
	const struct odpu_config *config;
	const struct rtl_entry *entry;
	struct rtl *rtl;
	struct reference *reference;
	int streams;
	uint32_t space;
};

struct memory {
	uint8_t *bytes;
	size_t size;
	uint64_t read_only; /* a page */
};

static uint8_t *map(void *context, uint64_t address, bool write, size_t *bytes)
{
	struct memory *memory = context;
	uint64_t offset = address - RANDOM_STREAM_ORIGIN;

	if (offset >= memory->size || (write && address / PAGE_BYTES == memory->read_only))
		return NULL;
	*bytes = (size_t)min64((int64_t)(memory->size - offset), PAGE_BYTES - offset % PAGE_BYTES);
	return memory->bytes + offset;
}

static struct sim_job job_on_copy(const struct random_stream *stream, struct memory *memory)
{
	struct sim_job job = stream->job;

	memory->size = stream->memory_bytes;
	memory->bytes = malloc(memory->size);
	assert_non_null(memory->bytes);
	memcpy(memory->bytes, stream->memory, memory->size);
	job.bus = (struct sim_bus){ map, memory };
	return job;
}

static struct sim_result run_rtl(struct bench *bench, const struct sim_job *job,
				 struct rtl_run *run)
{
	struct sim_result result;

	run->space = bench->space;
	result = bench->entry->run(bench->rtl, job, run);
	if (run->violation)
		fail_test("%s", run->violation);
	return result;
}

/* After a job that was cut short, the two devices' buffers may differ. */
static void enter_new_space(struct bench *bench)
{
	bench->space++;
	reference_destroy(bench->reference);
	bench->reference = reference_create(bench->config);
	assert_non_null(bench->reference);
}

/* Returns the result, which both agree on, as they do on memory if there is no fault. */
static struct sim_result compare(struct bench *bench, const struct random_stream *stream,
				 uint64_t read_only, struct rtl_run *run)
{
	struct memory wanted = { .read_only = read_only }, got = wanted;
	struct sim_job job = job_on_copy(stream, &wanted);
	struct sim_result expected = reference_run(bench->reference, &job), result;
	size_t byte = 0;

	job = job_on_copy(stream, &got);
	result = run_rtl(bench, &job, run);
	while (!expected.fault && byte < got.size && got.bytes[byte] == wanted.bytes[byte])
		byte++;
	if (result.fault != expected.fault)
		print_error("%s at offset %u\n", isa_fault_text(result.fault), result.offset);
	if (!expected.fault && byte < got.size) {
		random_stream_print_writer(&job, bench->config, byte);
		fail_test("byte %zu is %d, not %d", byte, got.bytes[byte], wanted.bytes[byte]);
	}
	assert_int_equal(result.fault, expected.fault);
	if (expected.fault)
		assert_int_equal(result.offset, expected.offset);
	if (expected.fault == ODPU_FAULT_PAGE)
		assert_int_equal(result.address / PAGE_BYTES,
				 (uint32_t)expected.address / PAGE_BYTES);
	free(wanted.bytes);
	free(got.bytes);
	return result;
}

static struct rtl_run check_random(struct bench *bench, uint64_t seed,
				   struct random_stream_options options)
{
	struct random_stream stream;
	struct rtl_run run = { 0 };

	assert_true(random_stream_create(&stream, bench->config, seed, options));
	assert_int_equal(compare(bench, &stream, 0, &run).fault, ODPU_FAULT_NONE);
	free(stream.memory);
	return run;
}

static void test_each_instruction(void **state)
{
	struct bench *bench = *state;

	for (int opcode = 1; opcode < ODPU_OPCODE_END; opcode++) {
		if (opcode == ODPU_MATRIX_TABLE || opcode == ODPU_VECTOR_TABLE)
			continue;
		for (int seed = 0; seed < bench->streams; seed++)
			check_random(bench, seed,
				     (struct random_stream_options){ 10, 3000, opcode });
	}
}

static void test_mixed_streams(void **state)
{
	struct bench *bench = *state;

	for (int seed = 0; seed < bench->streams; seed++)
		check_random(bench, seed, (struct random_stream_options){ 30, 20000, 0 });
}

static struct sim_result run_undisturbed(void *bench, const struct sim_job *job)
{
	return run_rtl(bench, job, &(struct rtl_run){ 0 });
}

static void test_random_graphs(void **state)
{
	struct bench *bench = *state;
	const struct job_runner reference = { run_on_reference, bench->reference };
	const struct job_runner rtl = { run_undisturbed, bench };
	size_t jobs = 0;

	for (int seed = 0; seed < bench->streams * bench->streams; seed++) {
		struct graph *graph = random_graph(seed, 6);
		uint64_t expected = run_graph(graph, bench->config, reference, seed, &jobs);

		if (run_graph(graph, bench->config, rtl, seed, &jobs) != expected)
			fail_test("graph %d differs", seed);
		graph_destroy(graph);
	}
	assert_true(jobs > 0);
}

/* Random sums would miss most entries of the table from which the RTL starts. */
static void test_inverses_of_all_sizes(void **state)
{
	enum {
		COUNT = 4096,
		SUM_BYTES = COUNT * sizeof(int64_t),
		SCALE_BYTES = COUNT * sizeof(struct odpu_scale),
		RECORD = SUM_BYTES + SCALE_BYTES,
		CODE = RECORD + PAGE_BYTES
	};
	struct odpu_insn insns[] = {
		{ ODPU_LOAD, .bytes = SUM_BYTES, ONCE },
		{ ODPU_LOAD, .bytes = sizeof(struct odpu_record), ONCE, .from.address = RECORD,
		  .buffer = ODPU_BUFFER_WEIGHTS },
		{ ODPU_INVERT, .wait[ODPU_ENGINE_LOAD] = 1, .rows = 1, .columns = 1,
		  .channels = COUNT, .in.type = ODPU_SUM,
		  .out = { .address = SUM_BYTES, .type = ODPU_SCALE } },
		{ ODPU_STORE, .wait[ODPU_ENGINE_VECTOR] = 1, .bytes = SCALE_BYTES, ONCE,
		  .from.address = SUM_BYTES, .to.address = SUM_BYTES },
	};
	int64_t *sums = calloc(1, CODE + PAGE_BYTES);
	struct random_stream stream = { (uint8_t *)sums,
					CODE + PAGE_BYTES,
					{ .stream = RANDOM_STREAM_ORIGIN + CODE,
					  .bases = { RANDOM_STREAM_ORIGIN } } };
	struct error error;

	assert_non_null(sums);
	for (int64_t i = 0; i < COUNT; i++)
		sums[i] = (((1 << 16) + i * 48 + i % 47) << 28) >> (i % 5 ? i % 3 * 2 : i % 47);
	for (int root = 0; root < 2; root++) {
		insns[2].function = root;
		stream.job.stream_bytes = 0;
		for (size_t i = 0; i < ARRAY_SIZE(insns); i++) {
			assert_ok(isa_encode(&insns[i],
					     stream.memory + CODE + stream.job.stream_bytes,
					     &error),
				  error);
			stream.job.stream_bytes += isa_format(insns[i].opcode)->bytes;
		}
		assert_int_equal(compare(*state, &stream, 0, &(struct rtl_run){ 0 }).fault,
				 ODPU_FAULT_NONE);
	}
	free(sums);
}

static struct sim_result run_listed(struct bench *bench, const struct odpu_insn *insns, int count,
				    int cut_bytes)
{
	uint8_t memory[STREAM_OFFSET + PAGE_BYTES];
	struct random_stream stream = { memory,
					sizeof(memory),
					{ .stream = RANDOM_STREAM_ORIGIN + STREAM_OFFSET,
					  .bases = { RANDOM_STREAM_ORIGIN, UINT32_MAX - 7 } } };
	struct rtl_run run = { 0 };
	struct error error;

	memset(memory, 0x5a, sizeof(memory));
	for (int i = 0; i < count; i++) {
		assert_ok(isa_encode(&insns[i], memory + STREAM_OFFSET + stream.job.stream_bytes,
				     &error),
			  error);
		stream.job.stream_bytes += isa_format(insns[i].opcode)->bytes;
	}
	stream.job.stream_bytes -= cut_bytes;
	return compare(bench, &stream, RANDOM_STREAM_ORIGIN / PAGE_BYTES + 1, &run);
}

static void test_faults_are_reported_and_leave_the_device_working(void **state)
{
	struct bench *bench = *state;
	int32_t end = bench->config->data_bytes, weights_end = bench->config->weight_bytes;
	const struct odpu_insn harmless = { ODPU_FILL, .bytes = 1, ONCE, .to.address = 9000 };
	const struct {
		enum odpu_fault fault;
		struct odpu_insn insn;
	} cases[] = {
		{ ODPU_FAULT_PAGE,
		  { ODPU_LOAD, .bytes = 5 * PAGE_BYTES, ONCE, .to.address = 10000 } },
		{ ODPU_FAULT_PAGE, { ODPU_LOAD, .bytes = 8, ONCE, .from.address = 1 << 30 } },
		{ ODPU_FAULT_PAGE,
		  { ODPU_LOAD, .bytes = 8, ONCE, .from.address = RANDOM_STREAM_ORIGIN + 8,
		    .base = 1 } },
		{ ODPU_FAULT_PAGE, { ODPU_STORE, .bytes = 2 * PAGE_BYTES, ONCE } },
		{ ODPU_FAULT_INSTRUCTION, { ODPU_MOVE, ONCE } },
		{ ODPU_FAULT_INSTRUCTION, { ODPU_VECTOR_TABLE, .from.address = 16 } },
		{ ODPU_FAULT_INSTRUCTION,
		  { ODPU_ELEMENT, .rows = 1, .columns = 1, .channels = 1, .function = 7 } },
		{ ODPU_FAULT_BUFFER, { ODPU_FILL, .bytes = 2, ONCE, .to.address = end - 1 } },
		{ ODPU_FAULT_BUFFER,
		  { ODPU_LOAD, .bytes = 2, ONCE, .to.address = weights_end - 1, .buffer = 1 } },
		{ ODPU_FAULT_BUFFER,
		  { ODPU_MOVE, .bytes = 2, .count = { 2, 1, 1 }, .to = { 100, { 2 } },
		    .from.stride = { -1 } } },
		{ ODPU_FAULT_BUFFER, { ODPU_MATRIX_TABLE, .from.address = weights_end - 512 } },
		{ ODPU_FAULT_BUFFER,
		  { ODPU_ELEMENT, .rows = 1, .columns = 1, .channels = 2, .in.address = end - 1 } },
		{ ODPU_FAULT_BUFFER,
		  { ODPU_CONV, .rows = 1, .columns = 1, .channels = 1, .depth = 2,
		    .in.address = end - 1, .y = { 1, 1, 1, 1 }, .x = { 1, 1, 1, 1 } } },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		const struct odpu_insn pair[] = { harmless, cases[i].insn };

		assert_int_equal(run_listed(bench, pair, 2, 0).fault, cases[i].fault);
		assert_int_equal(run_listed(bench, pair, 1, 0).fault, ODPU_FAULT_NONE);
	}
	assert_int_equal(run_listed(bench, &harmless, 1, ODPU_WORD_BYTES).fault,
			 ODPU_FAULT_INSTRUCTION);
	assert_int_equal(run_listed(bench, &harmless, 0, -ODPU_WORD_BYTES).fault,
			 ODPU_FAULT_INSTRUCTION);
	assert_int_equal(run_listed(bench, &harmless, 0, 0).fault, ODPU_FAULT_NONE);
	enter_new_space(bench);
	check_random(bench, 0, (struct random_stream_options){ 10, 3000, 0 });
}

/* Flips single bits of valid instructions. */
static void test_both_refuse_the_same_instructions(void **state)
{
	const struct odpu_axis axis = { 1, 1, 1, 1, 0 };
	struct bench *bench = *state;
	uint64_t random = 1;
	int refused = 0;

	for (int attempt = 0; attempt < 400 * bench->streams; attempt++) {
		struct odpu_insn insn = { random_int(&random, 1, ODPU_OPCODE_END - 1),
					  .bytes = 1,
					  ONCE,
					  .rows = 1,
					  .columns = 1,
					  .channels = 1,
					  .depth = 1,
					  .y = axis,
					  .x = axis };
		uint8_t memory[ODPU_MAX_INSN_BYTES];
		struct random_stream stream = { memory,
						sizeof(memory),
						{ .stream = RANDOM_STREAM_ORIGIN } };
		struct error error;
		int bit;

		stream.job.stream_bytes = isa_format(insn.opcode)->bytes;
		assert_ok(isa_encode(&insn, memory, &error), error);
		bit = random_int(&random, 8, (int)stream.job.stream_bytes * 8 - 1);
		memory[bit / 8] ^= 1 << bit % 8;
		if (isa_decode(memory, stream.job.stream_bytes, &insn) &&
		    isa_check(&insn, bench->config) != ODPU_FAULT_INSTRUCTION)
			continue;
		if (refused++ % 4 == 0)
			compare(bench, &stream, 0, &(struct rtl_run){ 0 });
	}
	assert_true(refused > 0);
}

/* Disturbs a stream of transfers at moments all through it. The next job must not notice. */
static void disturb(struct bench *bench, bool reset)
{
	const struct random_stream_options options = { 6, 4000, ODPU_STORE };
	struct rtl_run whole = check_random(bench, 1, options);
	const int moments = 4 * bench->streams;
	struct random_stream stream;

	assert_true(random_stream_create(&stream, bench->config, 1, options));
	for (int i = 0; i < moments; i++) {
		struct rtl_run run = { 0 };
		struct memory memory = { 0 };
		struct sim_job job = job_on_copy(&stream, &memory);

		if (reset)
			run.reset_cycle =
				1 + whole.report.cycles * 3 / 4 * (uint64_t)(i + 1) / moments;
		else
			run.failing_beat = 1 + whole.beats * i / moments;
		assert_int_equal(run_rtl(bench, &job, &run).fault,
				 reset ? ODPU_FAULT_STOPPED : ODPU_FAULT_BUS);
		free(memory.bytes);
		/* The restarted firmware clears the buffers; else this stream reloads what it uses.
		 */
		if (reset)
			enter_new_space(bench);
		check_random(bench, 1, options);
	}
	free(stream.memory);
}

static void test_bus_errors(void **state)
{
	disturb(*state, false);
}

static void test_resets_in_the_middle_of_bursts(void **state)
{
	disturb(*state, true);
}

/* The reference is new, so its buffers and tables hold zeroes. */
static void test_another_space_sees_nothing_of_the_last(void **state)
{
	struct bench *bench = *state;
	const struct odpu_insn dirty[] = {
		{ ODPU_LOAD, .bytes = 1024, ONCE, .buffer = 1 },
		{ ODPU_FILL, .bytes = bench->config->data_bytes, ONCE, .value = 0x1234 },
		{ ODPU_VECTOR_TABLE, .wait = { 2 } },
	};
	const struct odpu_insn peek[] = {
		{ ODPU_LOAD, .bytes = 16, ONCE, .to.address = 1024, .buffer = 1 },
		{ ODPU_ELEMENT, .wait = { 1 }, .rows = 1, .columns = 1, .channels = 8,
		  .out.address = 8, .records = 1024, .shared_record = 1, .has_table = 1,
		  .out.zero_point = 128, .max = 255 },
		{ ODPU_ELEMENT, .rows = 1, .columns = 1, .channels = 8, .out.address = 16,
		  .out.zero_point = 128, .max = 255 },
		{ ODPU_STORE, .wait[ODPU_ENGINE_VECTOR] = 1, .bytes = 32, .count = { 64, 1, 1 },
		  .from.stride = { bench->config->data_bytes / 64 }, .to.stride = { 32 } },
	};

	assert_int_equal(run_listed(bench, dirty, ARRAY_SIZE(dirty), 0).fault, ODPU_FAULT_NONE);
	enter_new_space(bench);
	assert_int_equal(run_listed(bench, peek, ARRAY_SIZE(peek), 0).fault, ODPU_FAULT_NONE);
}

static void test_the_back_end_keeps_its_fences(void **state)
{
	const struct bench *bench = *state;
	struct device *device;
	struct error error;

	assert_ok(rtl_device_open(bench->config, &device, &error), error);
	check_submissions_in_flight(device);
	check_fault_in_flight(device);
	check_timeout_in_flight(device, NULL);
	check_endless_job_is_stopped(device);
	device_close(device);
}

/* The frame's job is the first in the log. */
static void check_full_hd(struct frame_rig *rig, accel_pixel_format format, const char *log_path)
{
	const struct frame_case frame = full_hd_frame_case(format, 416);
	double modelled, measured;
	char line[80];
	FILE *log;

	assert_int_equal(setenv("ODPU_RTL_LOG", log_path, 1), 0);
	modelled = (double)check_frame(rig, &frame);
	unsetenv("ODPU_RTL_LOG");
	log = fopen(log_path, "r");
	assert_non_null(log);
	assert_non_null(fgets(line, sizeof(line), log));
	fclose(log);
	measured = strtod(line, NULL);
	print_message("%s: a 1080p %s frame takes %.0f cycles, modelled as %.0f\n", rig->device,
		      format == ACCEL_PIXEL_NV12 ? "NV12" : "YUYV", measured, modelled);
	assert_true(fabs(modelled / measured - 1) < 0.1);
}

static void test_frames_are_converted(void **state)
{
	const struct bench *bench = *state;
	char device[DEVICE_NAME_BYTES];
	struct frame_rig rig = { .device = device };
	struct scratch_path path;
	void *folder;

	assert_int_equal(scratch_create(&folder), 0);
	path = scratch_path(&folder, "echo");
	rig.path = path.text;
	snprintf(device, sizeof(device), "rtl:%s", bench->config->name);
	for (int seed = 0; seed < 3 * bench->streams; seed++) {
		struct frame_case frame = random_frame_case(seed, 48, 24);

		frame.format = seed % 2 ? ACCEL_PIXEL_YUYV : ACCEL_PIXEL_NV12;
		frame.chroma_apart &= frame.format == ACCEL_PIXEL_NV12;
		check_frame(&rig, &frame);
	}
	if (bench->streams > 1) {
		check_full_hd(&rig, ACCEL_PIXEL_NV12, scratch_path(&folder, "nv12").text);
		check_full_hd(&rig, ACCEL_PIXEL_YUYV, scratch_path(&folder, "yuyv").text);
	}
	assert_true(rig.differing < rig.values / 50);
	scratch_remove(&folder);
}

int main(int argc, char **argv)
{
	void *library = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
	struct bench bench = { 0 };
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_prestate(test_each_instruction, &bench),
		cmocka_unit_test_prestate(test_mixed_streams, &bench),
		cmocka_unit_test_prestate(test_inverses_of_all_sizes, &bench),
		cmocka_unit_test_prestate(test_random_graphs, &bench),
		cmocka_unit_test_prestate(test_faults_are_reported_and_leave_the_device_working,
					  &bench),
		cmocka_unit_test_prestate(test_both_refuse_the_same_instructions, &bench),
		cmocka_unit_test_prestate(test_bus_errors, &bench),
		cmocka_unit_test_prestate(test_resets_in_the_middle_of_bursts, &bench),
		cmocka_unit_test_prestate(test_another_space_sees_nothing_of_the_last, &bench),
		cmocka_unit_test_prestate(test_the_back_end_keeps_its_fences, &bench),
		cmocka_unit_test_prestate(test_frames_are_converted, &bench),
	};
	int failed;

	if (!library || !isa_target_by_name(argv[2])) {
		print_error("usage: %s LIBRARY TARGET STREAMS\n", argv[0]);
		return 2;
	}
	bench.config = isa_target_by_name(argv[2]);
	bench.streams = (int)strtol(argv[3], NULL, 10);
	bench.entry = dlsym(library, RTL_ENTRY);
	bench.rtl = bench.entry->create(bench.config, (uint64_t)bench.streams);
	assert_non_null(bench.rtl);
	enter_new_space(&bench);
	failed = cmocka_run_group_tests(tests, NULL, NULL);
	bench.entry->destroy(bench.rtl);
	reference_destroy(bench.reference);
	return failed;
}
