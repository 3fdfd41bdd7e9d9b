// SPDX-License-Identifier: MIT
#include "compiler/base/placement.h"
#include "tests/support/test.h"

#define COUNT 300

static void blocks_in_use_together_are_apart(void **state)
{
	struct placement blocks[COUNT];
	struct error error;
	int64_t total;

	(void)state;
	for (uint64_t round = 0, seed = 0; round < 20; round++) {
		for (int i = 0; i < COUNT; i++) {
			blocks[i].bytes = random_int(&seed, 0, 5000);
			blocks[i].first = round % 2 ? i : random_int(&seed, 0, COUNT);
			blocks[i].last = blocks[i].first + random_int(&seed, 0, 20);
		}
		assert_ok(place_blocks(blocks, COUNT, 64, &total, &error), error);
		for (const struct placement *a = blocks; a < blocks + COUNT; a++) {
			assert_true(a->offset % 64 == 0 && a->offset + a->bytes <= total);
			for (const struct placement *b = blocks; b < a; b++)
				assert_true(a->last < b->first || b->last < a->first ||
					    a->offset + a->bytes <= b->offset ||
					    b->offset + b->bytes <= a->offset);
		}
	}
}

static void a_chain_needs_two_blocks(void **state)
{
	struct placement blocks[COUNT];
	struct error error;
	int64_t total;

	(void)state;
	for (int i = 0; i < COUNT; i++)
		blocks[i] = (struct placement){ .bytes = 100, .first = i, .last = i + 1 };
	assert_ok(place_blocks(blocks, COUNT, 64, &total, &error), error);
	assert_int_equal(total, 256);
	blocks[0].bytes = INT64_MAX;
	assert_int_equal(place_blocks(blocks, COUNT, 64, &total, &error), STATUS_UNSUPPORTED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(blocks_in_use_together_are_apart),
		cmocka_unit_test(a_chain_needs_two_blocks),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
