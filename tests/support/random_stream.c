// SPDX-License-Identifier: MIT
#include "tests/support/random_stream.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/base/memory.h"
#include "compiler/base/util.h"
#include "compiler/isa/footprint.h"
#include "tests/support/random_insn.h"
#include "tests/support/test.h"

/* The base registers point into this much of the image's start, which is otherwise unused. */
#define BASE_RANGE 4096
#define TABLE_BYTES (ODPU_TABLE_ENTRIES * (int)sizeof(int16_t))

struct generator {
	const struct odpu_config *config;
	uint64_t random;
	VECTOR(uint8_t) memory, code;
	int32_t bases[ODPU_BASE_COUNT];
	struct footprint recent[ODPU_ENGINE_COUNT][ODPU_QUEUE_DEPTH];
	int counts[ODPU_ENGINE_COUNT];
	bool extreme; /* this case's operands are all at the ends of their ranges */
};

static bool writes_over(const struct footprint *writer, const struct footprint *other)
{
	for (int i = 0; i < other->read_count; i++) {
		if (regions_may_overlap(&writer->write, &other->reads[i]))
			return true;
	}
	return regions_may_overlap(&writer->write, &other->write);
}

static void resolve_base(const struct generator *generator, struct region *region)
{
	if (region->space < SPACE_MEMORY)
		return;
	region->start += generator->bases[region->space - SPACE_MEMORY];
	region->end += generator->bases[region->space - SPACE_MEMORY];
	region->space = SPACE_MEMORY;
}

static bool emit(struct generator *generator, struct odpu_insn insn)
{
	const struct isa_format *format = isa_format(insn.opcode);
	struct footprint footprint;
	struct error error;

	isa_footprint(&insn, &footprint);
	resolve_base(generator, &footprint.write);
	if (footprint.read_count)
		resolve_base(generator, &footprint.reads[0]);
	for (int engine = 0; engine < ODPU_ENGINE_COUNT; engine++) {
		int count = generator->counts[engine];

		/* Now and then, a wait for something long finished or never started. */
		if (one_in(&generator->random, 30))
			insn.wait[engine] =
				random_int(&generator->random, ODPU_QUEUE_DEPTH, ODPU_MAX_WAIT);
		for (int n = (int)min64(count, ODPU_QUEUE_DEPTH); n > 0; n--) {
			const struct footprint *other =
				&generator->recent[engine][(count - n) % ODPU_QUEUE_DEPTH];

			if (writes_over(&footprint, other) || writes_over(other, &footprint))
				insn.wait[engine] = n;
		}
	}
	generator->recent[format->engine][generator->counts[format->engine]++ % ODPU_QUEUE_DEPTH] =
		footprint;
	if (!vector_reserve(&generator->code, generator->code.count + format->bytes) ||
	    isa_encode(&insn, generator->code.items + generator->code.count, &error))
		return false;
	generator->code.count += format->bytes;
	return true;
}

/* Adds random bytes to the image. They stay put until the next call. */
static uint8_t *add_memory(struct generator *generator, int64_t bytes, int align)
{
	size_t start = round_up((int64_t)generator->memory.count, align);

	if (!vector_reserve(&generator->memory, start + bytes + sizeof(uint32_t)))
		return NULL;
	for (size_t i = generator->memory.count; i < start + bytes; i += sizeof(uint32_t))
		memcpy(generator->memory.items + i, &(uint32_t){ random_bits(&generator->random) },
		       sizeof(uint32_t));
	generator->memory.count = start + bytes;
	return generator->memory.items + start;
}

/* Emits a load or store whose memory is new, and returns that. */
static uint8_t *emit_with_memory(struct generator *generator, struct odpu_insn insn)
{
	const bool load = insn.opcode == ODPU_LOAD;
	struct footprint footprint;
	uint8_t *memory;

	isa_footprint(&insn, &footprint);
	memory = add_memory(generator, load ? footprint.reads[0].end : footprint.write.end,
			    one_in(&generator->random, 2) ? ODPU_WEIGHT_ALIGN : 1);
	if (!memory)
		return NULL;
	insn.base = random_int(&generator->random, 0, ODPU_BASE_COUNT - 1);
	(load ? &insn.from : &insn.to)->address +=
		(int32_t)(memory - generator->memory.items) - generator->bases[insn.base];
	return emit(generator, insn) ? memory : NULL;
}

/* Loads a region, gaps and all, and returns the memory to put its contents in. */
static uint8_t *load_region(struct generator *generator, const struct region *region)
{
	return emit_with_memory(generator,
				(struct odpu_insn){ .opcode = ODPU_LOAD,
						    .bytes = (int32_t)(region->end - region->start),
						    .count = { 1, 1, 1 },
						    .to.address = (int32_t)region->start,
						    .buffer = region->space });
}

/* With a margin, which shows any write outside the region. */
static bool store_region(struct generator *generator, const struct region *region)
{
	int64_t start = max64(region->start - 8, 0);
	int64_t end = min64(region->end + 64, generator->config->data_bytes);

	return emit_with_memory(generator, (struct odpu_insn){ .opcode = ODPU_STORE,
							       .bytes = (int32_t)(end - start),
							       .count = { 1, 1, 1 },
							       .from.address = (int32_t)start });
}

/* Elements of a signed type, of `bits` bits in all: wider ones are not sign-extended. */
static void write_elements(struct generator *generator, uint8_t *to, int64_t bytes, int size,
			   int bits)
{
	uint64_t *random = &generator->random;
	int64_t end = one_in(random, 2) ? INT64_MIN : INT64_MAX;
	bool mixed = one_in(random, 3);

	for (int64_t i = 0; i + size <= bytes; i += size) {
		int64_t value = (int64_t)((uint64_t)random_bits(random) << 32);

		value |= random_bits(random);
		if (generator->extreme)
			value = mixed && value < 0 ? ~end : end;
		value >>= 64 - bits;
		memcpy(to + i, &value, size);
	}
}

static void write_scales(struct generator *generator, uint8_t *to, int64_t bytes)
{
	uint64_t *random = &generator->random;

	for (int64_t i = 0; i + 4 <= bytes; i += 4) {
		if (!one_in(random, 10))
			memcpy(to + i + 2, &(int16_t){ (int16_t)random_int(random, -3, 3) }, 2);
	}
}

static int sum_bits(uint64_t *random)
{
	return one_in(random, 4) ? 64 : random_int(random, 8, ODPU_SUM_BITS);
}

/* Roughly how many bits an operand's elements have. */
static int value_bits(const struct odpu_operand *operand, int sums)
{
	return operand->type == ODPU_U8 ? 8 : operand->type == ODPU_S16 ? 16 : sums;
}

static int accumulator_bits(const struct generator *generator, const struct odpu_insn *insn,
			    int sums)
{
	int64_t terms = max64(insn->depth, 1) * max64(insn->y.taps * insn->x.taps, 1);
	int bits = value_bits(&insn->in, sums), growth = 63 - __builtin_clzll(terms);

	if (insn->opcode == ODPU_ELEMENT)
		return insn->function == ODPU_MAP_MULTIPLY ? bits + value_bits(&insn->other, 0) - 1
							   : bits;
	if (insn->opcode == ODPU_CONV || insn->function == ODPU_FOLD_WEIGHTED)
		bits += (insn->weights.wide ? 15 : 7) + (generator->extreme ? growth : growth / 2);
	else if (insn->function != ODPU_FOLD_MAX)
		bits += growth + (insn->function == ODPU_FOLD_SQUARES ? bits - 1 : 0);
	if (insn->function == ODPU_FOLD_MAX)
		sums = (int)min64(sums, 16);
	return insn->has_partial ? (int)max64(bits, sums) : bits;
}

/* A scale that takes values of about `from` bits to `to`. Round multipliers make ties. */
static void pick_scale(uint64_t *random, int from, int to, int16_t *multiplier, int8_t *shift)
{
	if (one_in(random, 4))
		*multiplier = (int16_t)(random_int(random, -8, 7) * 4096);
	*shift = (int8_t)(from - to - 9 + random_int(random, -1, 2));
}

/* As the compiler's records are. */
static void normalise(struct odpu_record *record)
{
	if (abs(record->first_multiplier) < 1 << 14)
		record->first_multiplier =
			(int16_t)(record->first_multiplier < 0 ? -(1 << 14) : 1 << 14);
	record->second_shift = (int8_t)clamp64(record->second_shift, ODPU_SCALE_ONE.shift, 0);
}

/* Most records keep results in range, where a wrong sum shows. The rest are left as noise. */
static void write_records(struct generator *generator, const struct odpu_insn *insn, uint8_t *to,
			  int64_t count, int sums)
{
	uint64_t *random = &generator->random;
	const int bits = (int)min64(accumulator_bits(generator, insn, sums), ODPU_SUM_BITS);
	const int out_bits = value_bits(&insn->out, 16);
	const bool has_second = insn->has_table || one_in(random, 2), noisy = one_in(random, 5);
	const bool normalised = one_in(random, 2);
	const int middle_bits = has_second ? 16 : out_bits;

	for (int64_t i = 0; i < count; i++, to += sizeof(struct odpu_record)) {
		struct odpu_record record;
		int64_t bias;

		if (noisy && one_in(random, 3))
			continue;
		memcpy(&record, to, sizeof(record));
		bias = odpu_record_bias(&record) >> (ODPU_SUM_BITS - bits + 1);
		if (noisy && one_in(random, 2))
			bias = (one_in(random, 2) ? INT32_MAX : INT32_MIN) - bias / 2;
		record.bias_low = (uint32_t)bias;
		record.bias_high = (int16_t)(bias >> 32);
		pick_scale(random, bits, middle_bits, &record.first_multiplier,
			   &record.first_shift);
		pick_scale(random, value_bits(&insn->addend, 0), middle_bits - 1,
			   &record.addend_multiplier, &record.addend_shift);
		pick_scale(random, 16, out_bits, &record.second_multiplier, &record.second_shift);
		if (!has_second) {
			record.second_multiplier = ODPU_SCALE_ONE.multiplier;
			record.second_shift = (int8_t)ODPU_SCALE_ONE.shift;
		}
		if (!noisy && normalised)
			normalise(&record);
		record.reserved = 0;
		memcpy(to, &record, sizeof(record));
	}
}

/* The type of the operand that a region of the data buffer holds. */
static int region_type(const struct odpu_insn *insn, const struct region *region)
{
	if (insn->has_partial && region->start == insn->partial)
		return ODPU_SUM;
	if (region->start == insn->in.address)
		return insn->in.type;
	return region->start == insn->other.address ? insn->other.type : insn->addend.type;
}

static void write_operand(struct generator *generator, const struct odpu_insn *insn,
			  const struct region *region, uint8_t *to, int sums)
{
	const int64_t bytes = region->end - region->start;
	int type = insn->weights.wide ? ODPU_S16 : ODPU_U8;

	if (region->space == ODPU_BUFFER_DATA) {
		type = region_type(insn, region);
	} else if (insn->out.type != ODPU_SUM && region->start == insn->records) {
		write_records(generator, insn, to, bytes / (int)sizeof(struct odpu_record), sums);
		return;
	}
	if (type == ODPU_SCALE)
		write_scales(generator, to, bytes);
	else if (type == ODPU_SUM)
		write_elements(generator, to, bytes, 8, sums);
	else if (generator->extreme)
		write_elements(generator, to, bytes, isa_type_bytes(type),
			       8 * isa_type_bytes(type));
	if (type == ODPU_U8 && region->space == ODPU_BUFFER_DATA && generator->extreme) {
		for (int64_t i = 0; i < bytes; i++)
			to[i] ^= 0x80;
	}
}

static bool emit_table(struct generator *generator, int engine)
{
	int32_t address =
		random_extent(&generator->random, generator->config->weight_bytes - TABLE_BYTES) /
		ODPU_WEIGHT_ALIGN * ODPU_WEIGHT_ALIGN;
	struct region region = { ODPU_BUFFER_WEIGHTS, address, .end = address + TABLE_BYTES };
	struct odpu_insn insn = { .from.address = address };

	insn.opcode = engine == ODPU_ENGINE_MATRIX ? ODPU_MATRIX_TABLE : ODPU_VECTOR_TABLE;
	return load_region(generator, &region) && emit(generator, insn);
}

/* The weight buffer cannot be stored, so a window copies some of it out, times an input. */
static bool show_weights(struct generator *generator, const struct region *region)
{
	int32_t start = (int32_t)region->start / ODPU_WEIGHT_ALIGN * ODPU_WEIGHT_ALIGN;
	int32_t channels = (int32_t)min64(region->end - start, 2048);
	const struct odpu_axis axis = { 1, 1, 1, 1, 0 };
	const struct odpu_insn fill = {
		.opcode = ODPU_FILL, .bytes = channels, .count = { 1, 1, 1 }, .value = 0x101
	};
	const struct odpu_insn window = { .opcode = ODPU_WINDOW,
					  .rows = 1,
					  .columns = 1,
					  .channels = channels,
					  .function = ODPU_FOLD_WEIGHTED,
					  .y = axis,
					  .x = axis,
					  .weights.address = start,
					  .out = { .address = channels, .type = ODPU_SUM } };

	return emit(generator, fill) && emit(generator, window) &&
	       store_region(generator, &(struct region){ .start = channels, .end = 9 * channels });
}

static bool emit_case(struct generator *generator, int opcode, int effort)
{
	uint64_t *random = &generator->random;
	const int engine = isa_format(opcode)->engine, sums = sum_bits(random);
	struct footprint footprint;
	struct odpu_insn insn;

	if (opcode == ODPU_MATRIX_TABLE || opcode == ODPU_VECTOR_TABLE)
		return emit_table(generator, engine);
	insn = random_insn(random, generator->config, opcode, effort);
	isa_footprint(&insn, &footprint);
	generator->extreme = !is_transfer(opcode) && one_in(random, 6);
	if (insn.has_table && !one_in(random, 4) && !emit_table(generator, engine))
		return false;
	for (int i = 0; i < footprint.read_count; i++) {
		const struct region *region = &footprint.reads[i];
		uint8_t *contents;

		/* Some operands are whatever earlier cases left. */
		if (region->space >= SPACE_MEMORY || one_in(random, 20))
			continue;
		contents = load_region(generator, region);
		if (!contents)
			return false;
		if (!is_transfer(opcode))
			write_operand(generator, &insn, region, contents, sums);
	}
	if (opcode == ODPU_STORE)
		return emit_with_memory(generator, insn);
	if (opcode == ODPU_LOAD ? !emit_with_memory(generator, insn) : !emit(generator, insn))
		return false;
	return (insn.buffer ? show_weights : store_region)(generator, &footprint.write);
}

static int random_opcode(uint64_t *random)
{
	static const int richest[] = { ODPU_CONV, ODPU_CONV, ODPU_WINDOW, ODPU_WINDOW,
				       ODPU_ELEMENT };

	if (one_in(random, 2))
		return richest[random_int(random, 0, ARRAY_SIZE(richest) - 1)];
	return random_int(random, 1, ODPU_OPCODE_END - 1);
}

bool random_stream_create(struct random_stream *stream, const struct odpu_config *config,
			  uint64_t seed, struct random_stream_options options)
{
	struct generator generator = { .config = config, .random = seed };
	bool ok = add_memory(&generator, BASE_RANGE, 1);
	uint8_t *code = NULL;

	*stream = (struct random_stream){ 0 };
	for (int i = 0; i < ODPU_BASE_COUNT; i++) {
		generator.bases[i] = random_int(&generator.random, 0, BASE_RANGE);
		stream->job.bases[i] = RANDOM_STREAM_ORIGIN + generator.bases[i];
	}
	for (int i = 0; ok && i < options.cases; i++)
		ok = emit_case(&generator,
			       options.opcode ? options.opcode : random_opcode(&generator.random),
			       options.effort);
	if (ok && generator.code.count)
		code = add_memory(&generator, (int64_t)generator.code.count, ODPU_WORD_BYTES);
	if (code) {
		memcpy(code, generator.code.items, generator.code.count);
		stream->memory = generator.memory.items;
		stream->memory_bytes = generator.memory.count;
		stream->job.stream = RANDOM_STREAM_ORIGIN + (code - stream->memory);
		stream->job.stream_bytes = (uint32_t)generator.code.count;
	} else {
		free(generator.memory.items);
	}
	free(generator.code.items);
	return code;
}

void random_stream_print_writer(const struct sim_job *job, const struct odpu_config *config,
				size_t byte)
{
	struct odpu_insn insn, previous = { 0 };
	struct sim_result at = { 0 };
	char text[ISA_TEXT_BYTES];
	size_t bytes;

	for (; (bytes = sim_job_fetch(job, config, &insn, &at)); at.offset += bytes) {
		uint64_t into =
			RANDOM_STREAM_ORIGIN + byte - job->bases[insn.base] - insn.to.address;

		if (insn.opcode == ODPU_STORE && into < (uint64_t)insn.bytes) {
			isa_disassemble(&previous, text);
			print_error("%s\nat data address %d\n", text,
				    insn.from.address + (int)into);
		}
		previous = insn;
	}
}
