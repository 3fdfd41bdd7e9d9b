// SPDX-License-Identifier: MIT
/* Holds the software device to the reference. $ACCEL_TEST_SEEDS makes the random tests longer. */
#include <fenv.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/util.h"
#include "compiler/isa/isa.h"
#include "libaccel/device/reference/reference.h"
#include "libaccel/device/sim/sim.h"
#include "tests/support/random_stream.h"
#include "tests/support/test.h"

#define PAGE_BYTES 4096
#define ONCE .count = { 1, 1, 1 }

struct memory {
	uint8_t *bytes;
	size_t size;
	bool paged;	  /* maps a page at a time */
	uint64_t missing; /* a page that is not there */
	atomic_int maps;
};

/* The reference, and a software device for each SIMD level, with and without threads. */
struct bench {
	const struct odpu_config *config;
	struct reference *reference;
	struct thread_pool *pools[2];
	struct sim *sims[2 * SIMD_LEVEL_COUNT];
	enum simd_level levels[2 * SIMD_LEVEL_COUNT];
	int count;
};

static uint8_t *map(void *context, uint64_t address, bool write, size_t *bytes)
{
	struct memory *memory = context;
	uint64_t offset = address - RANDOM_STREAM_ORIGIN;

	(void)write;
	memory->maps++;
	if (offset >= memory->size || address / PAGE_BYTES == memory->missing / PAGE_BYTES)
		return NULL;
	*bytes = memory->size - offset;
	if (memory->paged)
		*bytes = min64((int64_t)*bytes, PAGE_BYTES - (int64_t)(offset % PAGE_BYTES));
	return memory->bytes + offset;
}

static int seed_count(int usual)
{
	const char *factor = getenv("ACCEL_TEST_SEEDS");

	return usual * (factor ? (int)strtol(factor, NULL, 10) : 1);
}

static void bench_open(struct bench *bench, int target)
{
	struct error error;

	*bench = (struct bench){ .config = isa_target(target) };
	for (int i = 0; i < 2; i++)
		assert_int_equal(thread_pool_create(2 + i, &bench->pools[i], &error), 0);
	bench->reference = reference_create(bench->config);
	assert_non_null(bench->reference);
	for (enum simd_level level = SIMD_SCALAR; level < SIMD_LEVEL_COUNT; level++) {
		bool threaded = level == SIMD_SCALAR || level == simd_detect();

		for (int i = 0; i <= threaded && simd_supported(level); i++) {
			bench->levels[bench->count] = level;
			bench->sims[bench->count] =
				sim_create(bench->config, level,
					   i ? bench->pools[level == SIMD_SCALAR] : NULL);
			assert_non_null(bench->sims[bench->count++]);
		}
	}
}

static void bench_close(struct bench *bench)
{
	while (bench->count)
		sim_destroy(bench->sims[--bench->count]);
	reference_destroy(bench->reference);
	thread_pool_destroy(bench->pools[0]);
	thread_pool_destroy(bench->pools[1]);
}

/* A copy of exactly the image's size, so that a sanitizer sees any access past it. */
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

/* Returns the result, which every device agrees on, as it does on memory. */
static struct sim_result compare(struct bench *bench, const struct random_stream *stream, int seed,
				 bool paged, uint64_t missing)
{
	struct memory wanted = { .paged = paged, .missing = missing };
	struct sim_job job = job_on_copy(stream, &wanted);
	struct sim_result expected = reference_run(bench->reference, &job);

	for (int i = 0; i < bench->count; i++) {
		struct memory got = { .paged = paged, .missing = missing };
		struct sim_result result;
		size_t byte = 0;

		job = job_on_copy(stream, &got);
		result = sim_run(bench->sims[i], &job);
		assert_int_equal(result.fault, expected.fault);
		assert_int_equal(result.offset, expected.offset);
		assert_int_equal(result.address, expected.address);
		if (memcmp(got.bytes, wanted.bytes, got.size) != 0) {
			while (got.bytes[byte] == wanted.bytes[byte])
				byte++;
			random_stream_print_writer(&job, bench->config, byte);
			fail_test("%s, %s, seed %d: byte %zu is %d, not %d", bench->config->name,
				  simd_name(bench->levels[i]), seed, byte, got.bytes[byte],
				  wanted.bytes[byte]);
		}
		free(got.bytes);
	}
	free(wanted.bytes);
	return expected;
}

static void compare_seeds(int seeds, struct random_stream_options options)
{
	for (int target = 0; isa_target(target); target++) {
		struct bench bench;

		bench_open(&bench, target);
		for (int seed = 1; seed <= seed_count(seeds); seed++) {
			struct random_stream stream;

			assert_true(random_stream_create(&stream, bench.config, 2 * seed + target,
							 options));
			assert_int_equal(compare(&bench, &stream, seed, seed % 4 == 0, 0).fault,
					 ODPU_FAULT_NONE);
			free(stream.memory);
		}
		bench_close(&bench);
	}
}

static void small_instructions_match(void **state)
{
	(void)state;
	compare_seeds(10, (struct random_stream_options){ .cases = 60, .effort = 20000 });
}

/* These have several tiles, slabs and passes, and are shared between threads. */
static void large_instructions_match(void **state)
{
	(void)state;
	compare_seeds(2, (struct random_stream_options){ .cases = 30, .effort = 2000000 });
}

static void the_rounding_mode_does_not_matter(void **state)
{
	(void)state;
	fesetround(FE_UPWARD);
	compare_seeds(1, (struct random_stream_options){ 20, 20000, ODPU_ELEMENT });
	assert_int_equal(fegetround(), FE_UPWARD);
	fesetround(FE_TONEAREST);
}

/* A stream at the start of `data_bytes` random bytes, which base 0 points just past. */
static struct random_stream assemble(const struct odpu_insn *insns, size_t count, size_t data_bytes)
{
	struct random_stream stream = { .memory_bytes = PAGE_BYTES + data_bytes };
	uint64_t random = count;
	struct error error;

	stream.job.stream = RANDOM_STREAM_ORIGIN;
	stream.job.bases[0] = RANDOM_STREAM_ORIGIN + PAGE_BYTES;
	stream.memory = malloc(stream.memory_bytes);
	assert_non_null(stream.memory);
	for (size_t i = 0; i < stream.memory_bytes; i++)
		stream.memory[i] = (uint8_t)random_bits(&random);
	for (size_t i = 0; i < count; i++) {
		struct odpu_insn insn = insns[i];

		for (int engine = 0; engine < ODPU_ENGINE_COUNT; engine++)
			insn.wait[engine] = 1;
		assert_ok(isa_encode(&insn, stream.memory + stream.job.stream_bytes, &error),
			  error);
		stream.job.stream_bytes += isa_format(insn.opcode)->bytes;
	}
	return stream;
}

static void compare_insns(struct bench *bench, const struct odpu_insn *insns, size_t count,
			  size_t data_bytes)
{
	struct random_stream stream = assemble(insns, count, data_bytes);

	assert_int_equal(compare(bench, &stream, 0, false, 0).fault, ODPU_FAULT_NONE);
	free(stream.memory);
}

/* Sums of full-scale products, on either side of each length at which 32 bits overflow. */
static void long_sums_are_exact(void **state)
{
	static const int depths[] = { 256, 257, 260, 508, 509, 512, 16384, 16385, 20000 };
	const struct odpu_axis axis = { 1, 1, 1, 1, 0 };
	struct bench bench;

	(void)state;
	bench_open(&bench, 0);
	for (size_t i = 0; i < 8 * ARRAY_SIZE(depths); i++) {
		const int depth = depths[i / 8], wide = i & 1, s16 = i >> 1 & 1;
		const int weights = i & 4 ? 0x7fff : wide ? 0x8000 : 0x8080;
		const int bytes = (int)round_up(depth, 4) * ODPU_BLOCK_CHANNELS << wide;
		const struct odpu_insn insns[] = {
			{ ODPU_FILL, .bytes = bytes, ONCE, .value = weights },
			{ ODPU_STORE, .bytes = bytes, ONCE },
			{ ODPU_LOAD, .bytes = bytes, ONCE, .buffer = ODPU_BUFFER_WEIGHTS },
			{ ODPU_FILL, .bytes = 2 * depth, ONCE, .value = s16 ? 0x8000 : 0xffff },
			{ ODPU_CONV, .rows = 1, .columns = 1, .channels = 2, .depth = depth,
			  .in.type = s16, .y = axis, .x = axis, .weights.wide = wide,
			  .out = { 65536, .type = ODPU_SUM } },
			{ ODPU_STORE, .bytes = 16, ONCE, .from.address = 65536 },
		};

		compare_insns(&bench, insns, ARRAY_SIZE(insns), bytes);
	}
	bench_close(&bench);
}

static void loaded_weights_outlive_their_memory(void **state)
{
	const struct odpu_axis axis = { 1, 1, 1, 1, 0 };
	struct odpu_insn insns[64] = {
		{ ODPU_FILL, .bytes = 4096, ONCE, .value = 0x101 },
		{ ODPU_WINDOW, .rows = 1, .columns = 1, .channels = 4096,
		  .function = ODPU_FOLD_WEIGHTED, .y = axis, .x = axis,
		  .out = { 4096, .type = ODPU_SUM } },
		{ ODPU_STORE, .bytes = 32768, ONCE, .from.address = 4096 },
	};
	uint64_t random = 1;
	struct bench bench;

	(void)state;
	bench_open(&bench, 1);
	for (int round = 0; round < 20; round++) {
		/* Each job shows what the last one left, then loads, and stores over what it loads.
		 */
		for (size_t i = 3; i < ARRAY_SIZE(insns); i++) {
			bool load = random_int(&random, 0, 9);

			insns[i] = (struct odpu_insn){ load ? ODPU_LOAD : ODPU_STORE, ONCE,
						       .buffer = load };
			insns[i].bytes = random_int(&random, 1, round % 2 ? 50 : 1000);
			insns[i].from.address = random_int(&random, 0, 3000) + (load ? 32768 : 0);
			insns[i].to.address = random_int(&random, 0, 3000) + (load ? 0 : 32768);
		}
		compare_insns(&bench, insns, ARRAY_SIZE(insns), 40000);
	}
	bench_close(&bench);
}

/* Slices of the depth of each tap or block, as when a layer is cut into partial sums. */
static void strided_weights_match(void **state)
{
	const struct odpu_axis axis = { 2, 2, 1, 1, 0 };
	uint64_t random = 1;
	struct bench bench;

	(void)state;
	bench_open(&bench, 1);
	for (int i = 0; i < 64; i++) {
		const int run = 64 << random_int(&random, 0, 3),
			  tap = 64 << random_int(&random, 0, 1);
		const int depth = 4 << random_int(&random, 0, 1), flip = i & 4 ? -1 : 1;
		const struct odpu_insn insns[] = {
			{ ODPU_LOAD, .bytes = 64, ONCE },
			{ ODPU_LOAD, .bytes = run, .count = { 2048 / run, 1, 1 },
			  .from.stride = { run + 9 }, .to.stride = { run },
			  .buffer = ODPU_BUFFER_WEIGHTS },
			{ ODPU_STORE, .bytes = 8, ONCE, .to.address = i % 8 ? 2900 : 310 },
			{ ODPU_LOAD, .bytes = 50, ONCE, .to.address = i % 7 ? 1950 : 300,
			  .buffer = ODPU_BUFFER_WEIGHTS },
			{ ODPU_CONV, .rows = 1, .columns = 1, .channels = 40, .depth = depth,
			  .in = { 0, 16, 8, .zero_point = 9 }, .y = axis, .x = axis,
			  .weights = { i & 4 ? tap : 0, 2 * tap, flip * tap, 4 * tap },
			  .out = { 64, .type = ODPU_SUM } },
			{ ODPU_STORE, .bytes = 320, ONCE, .from.address = 64, .to.address = 2500 },
		};

		compare_insns(&bench, insns, ARRAY_SIZE(insns), 3000);
	}
	bench_close(&bench);
}

/* For Winograd's method and for passes over single taps, which random streams seldom reach. */
static void large_3x3_convolutions_match(void **state)
{
	static const struct {
		int rows, columns, channels, depth, down, along;
	} layers[] = { { 41, 37, 17, 18, 1, 1 }, { 12, 11, 270, 20, 1, 1 },
		       { 23, 47, 5, 33, 2, 3 },	 { 15, 16, 16, 200, 1, 1 },
		       { 4, 130, 3, 40, 1, 32 }, { 5, 6, 70, 150, 3, 4 },
		       { 9, 12, 2, 2500, 1, 2 } };
	struct bench bench;

	(void)state;
	bench_open(&bench, 0);
	for (size_t i = 0; i < 2 * ARRAY_SIZE(layers); i++) {
		const int rows = layers[i / 2].rows, columns = layers[i / 2].columns;
		const int channels = layers[i / 2].channels, depth = layers[i / 2].depth;
		const int down = layers[i / 2].down, along = layers[i / 2].along;
		const int tap = (int)round_up(depth, 4) * ODPU_BLOCK_CHANNELS;
		const int weights = (int)ceil_div(channels, ODPU_BLOCK_CHANNELS) * 9 * tap;
		const int in = (int)round_up((int64_t)rows * columns * depth, 64);
		const int out = rows * columns * channels * 8;
		const struct odpu_insn insns[] = {
			{ ODPU_LOAD, .bytes = weights, ONCE, .buffer = ODPU_BUFFER_WEIGHTS },
			{ ODPU_LOAD, .bytes = in, ONCE },
			/* Small inputs, but for the first pixel, are what bundles take. */
			{ ODPU_FILL, .bytes = i % 2 ? in - depth : 1, ONCE, .value = 0x0a21,
			  .to.address = depth },
			{ ODPU_CONV, .rows = rows, .columns = columns, .channels = channels,
			  .depth = depth,
			  .in = { 0, columns * depth, depth, .zero_point = i % 3 * 7 },
			  .y = { rows, 3, 1, down, -down }, .x = { columns, 3, 1, along, -along },
			  .weights = { 0, 3 * tap, tap, 9 * tap },
			  .out = { in, columns * channels * 8, channels * 8, .type = ODPU_SUM } },
			{ ODPU_STORE, .bytes = out, ONCE, .from.address = in },
		};

		compare_insns(&bench, insns, ARRAY_SIZE(insns), max64(max64(in, out), weights));
	}
	bench_close(&bench);
}

static void page_faults_match(void **state)
{
	struct bench bench;
	int faults = 0;

	(void)state;
	bench_open(&bench, 1);
	for (int seed = 1; seed <= seed_count(40); seed++) {
		struct random_stream stream;
		uint64_t random = seed, missing;

		assert_true(random_stream_create(&stream, bench.config, seed,
						 (struct random_stream_options){ 6, 20000, 0 }));
		missing = RANDOM_STREAM_ORIGIN + random_bits(&random) % stream.memory_bytes;
		faults += compare(&bench, &stream, seed, true, missing).fault == ODPU_FAULT_PAGE;
		free(stream.memory);
	}
	assert_true(faults > seed_count(20));
	bench_close(&bench);
}

static void bad_instructions_fault(void **state)
{
	const struct odpu_insn insns[] = {
		{ ODPU_FILL, .bytes = 1, ONCE },
		{ ODPU_FILL, .bytes = 2, ONCE, .to.address = isa_target(0)->data_bytes - 1 },
	};
	struct random_stream stream = assemble(insns, ARRAY_SIZE(insns), 0);
	const uint32_t second = stream.job.stream_bytes / 2;
	struct bench bench;

	(void)state;
	bench_open(&bench, 0);
	assert_int_equal(compare(&bench, &stream, 0, false, 0).fault, ODPU_FAULT_BUFFER);
	assert_int_equal(compare(&bench, &stream, 0, false, 0).offset, second);
	stream.job.stream_bytes--;
	assert_int_equal(compare(&bench, &stream, 0, false, 0).fault, ODPU_FAULT_INSTRUCTION);
	stream.memory[0] = 0;
	assert_int_equal(compare(&bench, &stream, 0, false, 0).offset, 0);
	free(stream.memory);
	bench_close(&bench);
}

static void clearing_hides_the_last_job(void **state)
{
	const struct odpu_insn insns[] = { { ODPU_STORE, .bytes = 64, ONCE },
					   { ODPU_FILL, .bytes = 64, ONCE, .value = 0x707 } };
	struct random_stream stream = assemble(insns, ARRAY_SIZE(insns), 64);
	struct sim *sim = sim_create(isa_target(0), simd_detect(), NULL);
	struct memory memory = { 0 };
	struct sim_job job = job_on_copy(&stream, &memory);

	(void)state;
	for (int run = 0; run < 3; run++) {
		if (run == 2)
			sim_clear(sim);
		assert_int_equal(sim_run(sim, &job).fault, ODPU_FAULT_NONE);
		assert_int_equal(memory.bytes[PAGE_BYTES + 63], run == 1 ? 7 : 0);
	}
	sim_destroy(sim);
	free(memory.bytes);
	free(stream.memory);
}

struct watchdog {
	atomic_bool stop, done;
	const struct memory *memory;
};

/* Stops a job that has been on one instruction for 20 ms. */
static void *watch(void *context)
{
	struct watchdog *watchdog = context;

	for (int quiet = 0, maps = 0; !watchdog->done && quiet < 100; quiet++) {
		if (!watchdog->memory->maps || (maps != watchdog->memory->maps && maps < 100000))
			quiet = 0;
		maps = watchdog->memory->maps;
		nanosleep(&(struct timespec){ .tv_nsec = 200000 }, NULL);
	}
	watchdog->stop = true;
	return NULL;
}

/* On the reference, if there is no `sim`. */
static struct sim_result run_watched(struct sim *sim, const struct random_stream *stream)
{
	struct memory memory = { 0 };
	struct watchdog watchdog = { .memory = &memory };
	struct sim_job job = job_on_copy(stream, &memory);
	struct reference *reference = sim ? NULL : reference_create(isa_target(0));
	struct sim_result result;
	pthread_t thread;

	job.stop = &watchdog.stop;
	assert_int_equal(pthread_create(&thread, NULL, watch, &watchdog), 0);
	result = sim ? sim_run(sim, &job) : reference_run(reference, &job);
	watchdog.done = true;
	pthread_join(thread, NULL);
	reference_destroy(reference);
	free(memory.bytes);
	return result;
}

/* Each of these would take days. */
static void endless_instructions_stop(void **state)
{
	const struct odpu_axis axis = { UINT16_MAX, 4095, 1, 1, 0 };
	const struct odpu_insn insns[] = {
		{ ODPU_FILL, .bytes = 100000, .count = { UINT16_MAX, UINT16_MAX, UINT16_MAX } },
		{ ODPU_LOAD, .bytes = 1, .count = { UINT16_MAX, UINT16_MAX, UINT16_MAX } },
		{ ODPU_CONV, .rows = 100, .columns = 1, .channels = 4096, .depth = 4096, .y = axis,
		  .x = axis },
		{ ODPU_WINDOW, .rows = 999, .columns = 999, .channels = 4096, .y = axis,
		  .x = axis },
		{ ODPU_ELEMENT, .rows = UINT16_MAX, .columns = UINT16_MAX, .channels = 4096 },
		{ ODPU_REDUCE, .rows = UINT16_MAX, .columns = UINT16_MAX, .depth = UINT16_MAX },
		{ ODPU_INVERT, .rows = UINT16_MAX, .columns = UINT16_MAX, .channels = 4096,
		  .in.type = ODPU_SUM, .out.type = ODPU_SCALE },
	};
	struct sim *sim = sim_create(isa_target(0), simd_detect(), NULL);

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(insns); i++) {
		struct random_stream stream = assemble(&insns[i], 1, 1);

		assert_int_equal(run_watched(sim, &stream).fault, ODPU_FAULT_STOPPED);
		free(stream.memory);
	}
	sim_destroy(sim);
}

static void an_endless_search_for_races_stops(void **state)
{
	const struct odpu_insn insn = { ODPU_FILL, .bytes = 1,
					.count = { UINT16_MAX, UINT16_MAX, UINT16_MAX } };
	struct random_stream stream = assemble(&insn, 1, 1);

	(void)state;
	assert_int_equal(run_watched(NULL, &stream).fault, ODPU_FAULT_STOPPED);
	free(stream.memory);
}

/* Damaged streams race with themselves, so only the fault is defined. Sanitizers watch the rest. */
static void damaged_streams_are_safe(void **state)
{
	int seen[ODPU_FAULT_STOPPED + 1] = { 0 };
	struct bench bench;

	(void)state;
	bench_open(&bench, 1);
	for (int seed = 1; seed <= seed_count(300); seed++) {
		struct random_stream stream;
		uint64_t random = seed;
		struct sim_result result;
		uint8_t *code;

		assert_true(random_stream_create(&stream, bench.config, seed,
						 (struct random_stream_options){ 2, 2000, 0 }));
		code = stream.memory + (stream.job.stream - RANDOM_STREAM_ORIGIN);
		for (int flips = random_int(&random, 1, seed % 16 ? 6 : 600); flips > 0; flips--) {
			uint32_t bit = random_bits(&random) % (8 * stream.job.stream_bytes);

			code[bit / 8] ^= 1 << bit % 8;
		}
		result = run_watched(bench.sims[seed % bench.count], &stream);
		assert_true(result.offset <= stream.job.stream_bytes);
		seen[result.fault]++;
		free(stream.memory);
	}
	assert_true(seen[ODPU_FAULT_NONE] && seen[ODPU_FAULT_INSTRUCTION] &&
		    seen[ODPU_FAULT_BUFFER] && seen[ODPU_FAULT_PAGE]);
	bench_close(&bench);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(small_instructions_match),
		cmocka_unit_test(large_instructions_match),
		cmocka_unit_test(long_sums_are_exact),
		cmocka_unit_test(loaded_weights_outlive_their_memory),
		cmocka_unit_test(strided_weights_match),
		cmocka_unit_test(large_3x3_convolutions_match),
		cmocka_unit_test(page_faults_match),
		cmocka_unit_test(bad_instructions_fault),
		cmocka_unit_test(clearing_hides_the_last_job),
		cmocka_unit_test(endless_instructions_stop),
		cmocka_unit_test(an_endless_search_for_races_stops),
		cmocka_unit_test(damaged_streams_are_safe),
		cmocka_unit_test(the_rounding_mode_does_not_matter),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
