// SPDX-License-Identifier: MIT
#include "tests/driver/suite.h"

#define MAX_CASES 128
#define EXIT_SKIPPED 77

static struct suite_case {
	const char *name;
	void (*run)(void);
} cases[MAX_CASES];
static int case_count;
static bool ran_to_the_end;

void offer_case(const char *name, void (*run)(void))
{
	if (case_count == MAX_CASES)
		abort();
	cases[case_count++] = (struct suite_case){ name, run };
}

static void run_case(void **state)
{
	const struct suite_case *chosen = *state;

	chosen->run();
	ran_to_the_end = true;
}

int main(int argc, char **argv)
{
	for (int i = 0; i < case_count && argc == 2; i++) {
		const struct CMUnitTest tests[] = {
			{ .name = cases[i].name, .test_func = run_case, .initial_state = &cases[i] }
		};

		if (strcmp(argv[1], cases[i].name) != 0)
			continue;
		if (cmocka_run_group_tests(tests, NULL, NULL))
			return EXIT_FAILURE;
		return ran_to_the_end ? EXIT_SUCCESS : EXIT_SKIPPED;
	}
	fprintf(stderr, "usage: %s CASE, one of:\n", argv[0]);
	for (int i = 0; i < case_count; i++)
		fprintf(stderr, "  %s\n", cases[i].name);
	return 2;
}
