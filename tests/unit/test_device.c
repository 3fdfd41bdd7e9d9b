// SPDX-License-Identifier: MIT
/* The device interface without a board. tests/rtl and tests/driver have the other back ends. */
#include "compiler/isa/isa.h"
#include "tests/support/device_checks.h"
#include "tests/support/test.h"

static void check_fences(struct device *device)
{
	check_submissions_in_flight(device);
	check_fault_in_flight(device);
	check_timeout_in_flight(device, NULL);
	check_endless_job_is_stopped(device);
	device_close(device);
}

static void every_queue_keeps_its_fences(void **state)
{
	struct device *device;
	struct error error;

	(void)state;
	assert_ok(sim_device_open(isa_target(0), &device, &error), error);
	check_fences(device);
	assert_ok(reference_device_open(isa_target(0), &device, &error), error);
	check_fences(device);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_queue_keeps_its_fences),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
