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
	return (struct loan){ (int32_t)start, (int32_t)end, loan->memory + (start - loan->start) };
}

static void copy_in(struct weight_buffer *buffer, struct loan loan)
{
	memcpy(buffer->bytes + loan.start, loan.memory, loan_bytes(&loan));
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

void weights_borrow(struct weight_buffer *buffer, int32_t start, int32_t end, const uint8_t *memory)
{
	cut(buffer, start, end, false);
	add_loan(buffer, (struct loan){ start, end, memory });
}

void weights_settle(struct weight_buffer *buffer, int32_t start, int32_t end)
{
	cut(buffer, start, end, true);
}

void weights_settle_memory(struct weight_buffer *buffer, const uint8_t *memory, size_t bytes)
{
	for (int i = buffer->loan_count - 1; i >= 0; i--) {
		struct loan loan = buffer->loans[i];
		uintptr_t start = (uintptr_t)loan.memory;

		if (start < (uintptr_t)memory + bytes &&
		    (uintptr_t)memory < start + loan_bytes(&loan)) {
			copy_in(buffer, loan);
			buffer->loans[i] = buffer->loans[--buffer->loan_count];
		}
	}
}

const uint8_t *weights_read(struct weight_buffer *buffer, int32_t start, int32_t end)
{
	for (int i = 0; i < buffer->loan_count; i++) {
		if (buffer->loans[i].start <= start && end <= buffer->loans[i].end)
			return loan_part(&buffer->loans[i], start, end).memory;
	}
	weights_settle(buffer, start, end);
	return buffer->bytes + start;
}
