// SPDX-License-Identifier: MIT
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "compiler/base/map.h"
#include "compiler/base/memory.h"
#include "compiler/base/util.h"
#include "tests/support/test.h"

static void errors_gain_context_and_stay_in_bounds(void **state)
{
	struct error error;

	(void)state;
	assert_int_equal(fail(&error, STATUS_IO, "%d bytes short", 3), STATUS_IO);
	error_prefix(&error, "node %s", "conv1");
	assert_string_equal(error.message, "node conv1: 3 bytes short");
	error_prefix(&error, "%2000s", "");
	assert_int_equal(strlen(error.message), sizeof(error.message) - 1);
}

static void arena_memory_is_zeroed_aligned_and_apart(void **state)
{
	struct arena arena = { 0 };
	uint8_t *blocks[200];
	size_t sizes[200];
	uint64_t seed = 1;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		sizes[i] = random_int(&seed, 1, i % 10 ? 500 : 50000);
		blocks[i] = arena_alloc(&arena, sizes[i], 1);
		assert_int_equal((uintptr_t)blocks[i] % alignof(max_align_t), 0);
		assert_int_equal(blocks[i][0] | blocks[i][sizes[i] - 1], 0);
		memset(blocks[i], (int)i + 1, sizes[i]);
	}
	for (size_t i = 0; i < ARRAY_SIZE(blocks); i++) {
		assert_int_equal(blocks[i][0], i + 1);
		assert_int_equal(blocks[i][sizes[i] - 1], i + 1);
	}
	arena_release(&arena);
}

static void arena_remembers_an_overflow(void **state)
{
	struct arena arena = { 0 };

	(void)state;
	assert_null(arena_alloc(&arena, SIZE_MAX / 2, 4));
	assert_string_equal(arena_printf(&arena, "%s_%d", "conv", 7), "conv_7");
	assert_true(arena.failed);
	arena_release(&arena);
}

static void map_keeps_its_keys_as_it_grows(void **state)
{
	struct arena arena = { 0 };
	struct map map = { 0 };
	int values[1000];

	(void)state;
	assert_null(map_get(&map, "0"));
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		assert_true(map_put(&map, arena_printf(&arena, "%zu", i), &values[i]));
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		assert_ptr_equal(map_get(&map, arena_printf(&arena, "%zu", i)), &values[i]);
	assert_null(map_get(&map, "1000"));
	assert_true(map_put(&map, "7", &map));
	assert_ptr_equal(map_get(&map, "7"), &map);
	assert_int_equal(map.count, ARRAY_SIZE(values));
	map_release(&map);
	arena_release(&arena);
}

static void vector_keeps_its_items_when_it_cannot_grow(void **state)
{
	VECTOR(int) numbers = { 0 };
	int sum = 0;

	(void)state;
	for (int i = 1; i <= 100; i++)
		assert_true(vector_push(&numbers, i));
	assert_false(vector_reserve(&numbers, SIZE_MAX / 2));
	vector_for_each(number, &numbers)
		sum += *number;
	assert_int_equal(sum, 5050);
	free(numbers.items);
}

static void division_rounds_the_named_way_for_both_signs(void **state)
{
	(void)state;
	assert_int_equal(floor_div(7, 2), 3);
	assert_int_equal(floor_div(-7, 2), -4);
	assert_int_equal(ceil_div(7, 2), 4);
	assert_int_equal(ceil_div(-7, 2), -3);
	assert_int_equal(round_up(64, 64), 64);
	assert_int_equal(round_up(65, 64), 128);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(errors_gain_context_and_stay_in_bounds),
		cmocka_unit_test(arena_memory_is_zeroed_aligned_and_apart),
		cmocka_unit_test(arena_remembers_an_overflow),
		cmocka_unit_test(map_keeps_its_keys_as_it_grows),
		cmocka_unit_test(vector_keeps_its_items_when_it_cannot_grow),
		cmocka_unit_test(division_rounds_the_named_way_for_both_signs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
