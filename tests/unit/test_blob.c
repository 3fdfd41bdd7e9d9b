// SPDX-License-Identifier: MIT
/* Blobs that are tied to a file. */
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compiler/base/memory.h"
#include "tests/support/test.h"

#define FILE_BYTES (512 * 1024)
#define PIECE_BYTES (32 * 1024)
#define PIECES 12

struct piece {
	size_t begin;
	uint8_t *room;
};

static uint8_t contents[FILE_BYTES];

static int create_file(uint64_t *seed)
{
	int fd = memfd_create("blob", MFD_CLOEXEC);

	for (size_t i = 0; i < FILE_BYTES; i++)
		contents[i] = (uint8_t)random_bits(seed);
	assert_int_equal(write(fd, contents, FILE_BYTES), FILE_BYTES);
	return fd;
}

static void take(const struct blob *blob, size_t begin, void **room)
{
	struct error error;
	struct blob *copy;

	assert_ok(blob_take(blob, blob->data + begin, PIECE_BYTES, &copy, room, &error), error);
	assert_memory_equal(copy->data, contents + begin, PIECE_BYTES);
	blob_unref(copy);
}

/* Pieces touch, overlap, repeat or lie a little apart, and are taken in any order. */
static int fill_rooms(int fd, uint64_t *seed)
{
	static const int gaps[] = { 0, 0, 3, 40, 70, 5000, -100, -PIECE_BYTES };
	struct blob *blob = blob_read_tied(fd, FILE_BYTES);
	struct piece pieces[PIECES] = { { random_int(seed, 0, 100), NULL } };
	int rooms = 0;

	for (int i = 1; i < PIECES; i++)
		pieces[i].begin = pieces[i - 1].begin + PIECE_BYTES + gaps[random_int(seed, 0, 7)];
	for (int i = PIECES - 1; i >= 0; i--)
		assert_true(blob_keep(blob, blob->data + pieces[i].begin, PIECE_BYTES));
	blob_trim(blob);
	for (int turn = 0; turn < 2 * PIECES; turn++) {
		const int i = random_int(seed, 0, PIECES - 1);
		void *room = NULL;

		take(blob, pieces[i].begin, turn % 3 ? &room : NULL);
		assert_int_equal((uintptr_t)room % BLOB_ALIGN, 0);
		if (room)
			pieces[i].room = memset(room, i + 1, PIECE_BYTES);
	}
	for (int i = 0; i < PIECES; i++) {
		for (size_t at = 0; pieces[i].room && at < PIECE_BYTES; at++)
			if (pieces[i].room[at] != i + 1)
				fail_test("byte %zu of room %d has changed", at, i);
		rooms += pieces[i].room != NULL;
	}
	blob_unref(blob);
	return rooms;
}

static void rooms_harm_neither_each_other_nor_what_is_kept(void **state)
{
	uint64_t seed = 1;
	int fd = create_file(&seed), rooms = 0;

	(void)state;
	for (int trial = 0; trial < 40; trial++)
		rooms += fill_rooms(fd, &seed);
	assert_true(rooms > 40);
	close(fd);
}

static void only_what_was_dropped_depends_on_the_file(void **state)
{
	uint64_t seed = 2;
	int fd = create_file(&seed);
	struct blob *blob = blob_read_tied(fd, FILE_BYTES), *copy;
	struct error error;

	(void)state;
	assert_true(blob_keep(blob, blob->data, PIECE_BYTES));
	assert_true(blob_keep(blob, blob->data + PIECE_BYTES, PIECE_BYTES));
	blob_trim(blob);
	take(blob, 0, NULL);
	assert_int_equal(pwrite(fd, "changed", 7, 100), 7);
	assert_int_equal(blob_take(blob, blob->data, PIECE_BYTES, &copy, NULL, &error), STATUS_IO);
	assert_int_equal(ftruncate(fd, 10), 0);
	assert_int_equal(blob_take(blob, blob->data, PIECE_BYTES, &copy, NULL, &error), STATUS_IO);
	take(blob, PIECE_BYTES, NULL);
	blob_unref(blob);
	assert_null(blob_read_tied(fd, FILE_BYTES));
	assert_int_equal(errno, ENODATA);
	close(fd);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(rooms_harm_neither_each_other_nor_what_is_kept),
		cmocka_unit_test(only_what_was_dropped_depends_on_the_file),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
