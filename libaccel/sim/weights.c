// SPDX-License-Identifier: MIT
#include "libaccel/sim/weights.h"

#include <stdbool.h>
#include <string.h>

#include "compiler/base/util.h"

static int32_t loan_bytes(const struct loan *loan)
{
	return loan->end - loan->start;
}

static struct loan loan_part(const struct loan *loan, int64_t start, int64_t end)
{
	struct loan part = *loan;

	part.start = (int32_t)start;
	part.end = (int32_t)end;
	return part;
}

static const uint8_t *loan_memory(const struct loan *loan, int32_t address)
{
	int32_t offset = address - loan->origin;

	return loan->memory + (ptrdiff_t)(offset / loan->run) * loan->stride + offset % loan->run;
}

static int32_t rest_of_run(const struct loan *loan, int32_t address)
{
	return loan->run - (address - loan->origin) % loan->run;
}

static void copy_in(struct weight_buffer *buffer, struct loan loan)
{
	for (int32_t at = loan.start; at < loan.end; at += rest_of_run(&loan, at))
		memcpy(buffer->bytes + at, loan_memory(&loan, at),
		       min64(rest_of_run(&loan, at), loan.end - at));
}

/* When the list is full, the smallest loan is copied instead. */
static void add_loan(struct weight_buffer *buffer, struct loan loan)
{
	if (buffer->loan_count < WEIGHT_LOANS) {
		buffer->loans[buffer->loan_count++] = loan;
		return;
	}
	for (int i = 0; i < WEIGHT_LOANS; i++) {
		struct loan other = buffer->loans[i];

		if (loan_bytes(&other) < loan_bytes(&loan)) {
			buffer->loans[i] = loan;
			loan = other;
		}
	}
	copy_in(buffer, loan);
}

/* Takes a range out of the loans, with or without its contents. */
static void cut(struct weight_buffer *buffer, int32_t start, int32_t end, bool keep)
{
	struct loan rests[2];
	int rest_count = 0;

	for (int i = buffer->loan_count - 1; i >= 0; i--) {
		struct loan loan = buffer->loans[i];

		if (loan.start >= end || loan.end <= start)
			continue;
		buffer->loans[i] = buffer->loans[--buffer->loan_count];
		if (keep)
			copy_in(buffer,
				loan_part(&loan, max64(start, loan.start), min64(end, loan.end)));
		if (loan.start < start)
			rests[rest_count++] = loan_part(&loan, loan.start, start);
		if (loan.end > end)
			rests[rest_count++] = loan_part(&loan, end, loan.end);
	}
	while (rest_count)
		add_loan(buffer, rests[--rest_count]);
}

void weights_borrow(struct weight_buffer *buffer, struct loan loan)
{
	cut(buffer, loan.start, loan.end, false);
	add_loan(buffer, loan);
}

void weights_settle(struct weight_buffer *buffer, int32_t start, int32_t end)
{
	cut(buffer, start, end, true);
}

void weights_settle_memory(struct weight_buffer *buffer, const uint8_t *memory, size_t bytes)
{
	for (int i = buffer->loan_count - 1; i >= 0; i--) {
		struct loan loan = buffer->loans[i];

		if ((uintptr_t)loan.memory < (uintptr_t)memory + bytes &&
		    (uintptr_t)memory <= (uintptr_t)loan_memory(&loan, loan.end - 1)) {
			copy_in(buffer, loan);
			buffer->loans[i] = buffer->loans[--buffer->loan_count];
		}
	}
}

const uint8_t *weights_read_blocks(struct weight_buffer *buffer, int32_t start, int32_t end,
				   int32_t bytes, int32_t *stride)
{
	for (int i = 0; i < buffer->loan_count; i++) {
		const struct loan *loan = &buffer->loans[i];

		if (loan->start > start || end > loan->end)
			continue;
		if (end - start <= rest_of_run(loan, start))
			return loan_memory(loan, start);
		if (*stride == loan->run && bytes <= rest_of_run(loan, start)) {
			*stride = loan->stride;
			return loan_memory(loan, start);
		}
	}
	weights_settle(buffer, start, end);
	return buffer->bytes + start;
}

const uint8_t *weights_read(struct weight_buffer *buffer, int32_t start, int32_t end)
{
	return weights_read_blocks(buffer, start, end, end - start, &(int32_t){ 0 });
}
