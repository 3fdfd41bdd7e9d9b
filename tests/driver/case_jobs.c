// SPDX-License-Identifier: MIT
/* Ordering, fairness, load and the driver's reports on itself. */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/time.h>

#include "tests/driver/suite.h"

static void assert_pending_for_a_while(const struct job *job)
{
	struct pollfd waiter = { job_sync_file(job), POLLIN, 0 };

	assert_int_equal(poll(&waiter, 1, 200), 0);
	assert_int_equal(job_status(job).status, DRM_ODPU_STATUS_PENDING);
	close(waiter.fd);
}

/* Its pages are scattered, and it spans leaf tables. */
CASE(large_buffer)
{
	struct job job;

	job_start_flip(&job, open_device(0), 5 * 1024 * 1024 + 3);
	job_assert_flipped(&job, job.in.data);
}

CASE(fence_is_pollable)
{
	struct job job;

	inject(0, "stall-job");
	job_start_flip(&job, open_device(0), PAGE);
	assert_pending_for_a_while(&job);
	inject(0, "release");
	assert_int_equal(sync_file_wait(job_sync_file(&job)), 0);
	job_assert_flipped(&job, job.in.data);
}

CASE(job_waits_for_sync_object)
{
	int fd = open_device(0);
	struct job first, second;
	uint32_t wait;

	inject(1, "stall-job");
	job_start_flip(&first, open_device(1), PAGE);
	assert_int_equal(drmSyncobjCreate(fd, 0, &wait), 0);
	assert_int_equal(drmSyncobjImportSyncFile(fd, wait, job_sync_file(&first)), 0);
	job_init_flip(&second, fd, PAGE);
	second.request.waits = (uintptr_t)&wait;
	second.request.wait_count = 1;
	job_submit(&second);

	assert_pending_for_a_while(&second);
	assert_device_works(0);
	inject(1, "release");
	job_assert_flipped(&second, second.in.data);
}

CASE(reader_waits_for_writer)
{
	struct job writer, reader;

	inject(1, "stall-job");
	job_start_flip(&writer, open_device(1), PAGE);
	job_init_flip(&reader, open_device(0), PAGE);
	job_set_input(&reader, bo_import(reader.fd, bo_export(writer.fd, &writer.out)));
	job_submit(&reader);

	assert_pending_for_a_while(&reader);
	inject(1, "release");
	job_assert_flipped(&writer, writer.in.data);
	job_assert_flipped(&reader, writer.out.data);
}

CASE(writer_waits_for_reader)
{
	struct job writer, reader;
	uint8_t original[PAGE];

	inject(1, "stall-job");
	job_start_flip(&reader, open_device(1), PAGE);
	memcpy(original, reader.in.data, PAGE);
	job_init_flip(&writer, open_device(0), PAGE);
	job_set_output(&writer, bo_import(writer.fd, bo_export(reader.fd, &reader.in)));
	job_submit(&writer);

	assert_pending_for_a_while(&writer);
	inject(1, "release");
	job_assert_flipped(&reader, original);
	assert_int_equal(job_wait(&writer).status, DRM_ODPU_STATUS_DONE);
	assert_int_equal(reader.in.data[0], 0x80);
}

/* Clients with deep queues get ahead of a newcomer by only their windows of two jobs. */
CASE(newcomer_is_not_starved)
{
	struct job hogs[6], newcomer;
	int64_t id;

	trace_start();
	inject(0, "stall-job");
	for (int i = 0; i < 6; i++) {
		job_start_flip(&hogs[i], open_device(0), PAGE);
		for (int j = 1; j < 50; j++)
			job_submit(&hogs[i]);
	}
	job_start_flip(&newcomer, open_device(0), PAGE);
	id = fdinfo(newcomer.fd, "drm-client-id");
	await("test $(grep -c odpu_job_post " TRACING "/trace) = 8");
	assert_pending_for_a_while(&newcomer);
	inject(0, "release");
	for (int i = 0; i < 6; i++)
		job_assert_flipped(&hogs[i], hogs[i].in.data);
	job_assert_flipped(&newcomer, newcomer.in.data);
	trace_stop();

	assert_int_equal(shell_number("grep -c odpu_job_submit " TRACING "/trace"), 301);
	assert_int_equal(shell_number("grep odpu_job_finish " TRACING "/trace | "
				      "grep -n 'client=%lld seqno=1 status=1'",
				      (long long)id),
			 6 * 2 + 1);
}

static void ignore_signal(int number)
{
	(void)number;
}

CASE(full_queue_blocks)
{
	const struct sigaction action = { .sa_handler = ignore_signal };
	const struct itimerval often = { { 0, 100000 }, { 0, 100000 } }, never = { 0 };
	struct job job;

	inject(0, "stall-job");
	job_start_flip(&job, open_device(0), 16);
	for (int i = 1; i < DRM_ODPU_MAX_QUEUED; i++)
		job_submit(&job);
	sigaction(SIGALRM, &action, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	assert_int_equal(ioctl(job.fd, DRM_IOCTL_ODPU_SUBMIT, &job.request), -1);
	assert_int_equal(errno, EINTR);
	setitimer(ITIMER_REAL, &never, NULL);

	inject(0, "release");
	job_submit(&job);
	job_assert_flipped(&job, job.in.data);
}

static void run_many_jobs(int client)
{
	enum {
		JOBS = 1250,
		IN_FLIGHT = 5
	};
	struct job jobs[IN_FLIGHT];
	int fd = open_device(0);

	for (int i = 0; i < IN_FLIGHT; i++)
		job_init_flip(&jobs[i], fd, 100 + 37 * client + 200 * i);
	for (int i = 0; i < JOBS + IN_FLIGHT; i++) {
		struct job *job = &jobs[i % IN_FLIGHT];

		if (i >= IN_FLIGHT)
			job_assert_flipped(job, job->in.data);
		if (i < JOBS) {
			job_fill(job, client * JOBS + i);
			job_submit(job);
		}
	}
}

CASE(eight_clients_run_ten_thousand_jobs)
{
	pid_t clients[8];

	for (int i = 0; i < 8; i++)
		clients[i] = spawn(run_many_jobs, i);
	for (int i = 0; i < 8; i++)
		assert_exits_well(clients[i]);
}

CASE(fdinfo_counts_use)
{
	int fd = open_device(0), idle = open_device(0);
	struct job job;

	/* A guest's clock may advance only by ticks, so the job is made to last for some. */
	inject(0, "stall-job");
	job_start_flip(&job, fd, 8 * PAGE);
	sleep(1);
	inject(0, "release");
	job_wait(&job);
	assert_int_not_equal(fdinfo(fd, "drm-client-id"), fdinfo(idle, "drm-client-id"));
	assert_true(fdinfo(fd, "drm-engine-odpu") > 0);
	assert_int_equal(fdinfo(idle, "drm-engine-odpu"), 0);
	assert_int_equal(fdinfo(fd, "drm-total-memory"),
			 (job.code.size + job.in.size + job.out.size) / 1024);
	assert_int_equal(fdinfo(idle, "drm-total-memory"), 0);
}

CASE(firmware_log_is_in_debugfs)
{
	struct job job;

	/* Enough lines to wrap the firmware's ring and the driver's. */
	job_init_flip(&job, open_device(0), PAGE);
	for (int i = 0; i < 100; i++) {
		job.request.bases[0] = 0xabc00000 + i * PAGE;
		job_submit(&job);
		job_wait(&job);
	}
	assert_int_equal(shell("tail -qn1 /sys/kernel/debug/*/*/firmware_log | "
			       "grep -qx 'job 0x.*: fault 0x3 at offset 0x0, address 0xabc63000'"),
			 0);
}

CASE(idle_device_suspends)
{
	int fd = open_device(0);
	char suspended[256];
	struct job job;

	snprintf(suspended, sizeof(suspended), "grep -qx suspended %s/%s/power/runtime_status",
		 DRIVER_DIR, device_name(0));
	await(suspended);
	inject(0, "stall-job");
	job_start_flip(&job, fd, PAGE);
	sleep(1);
	assert_int_not_equal(shell("%s", suspended), 0);
	inject(0, "release");
	job_assert_flipped(&job, job.in.data);
	await(suspended);
	assert_file_works(fd);
}

CASE(system_sleep)
{
	int fd = open_device(0);
	struct job job;

	if (access("/sys/power/pm_test", F_OK))
		skip();
	job_start_flip(&job, fd, PAGE);
	assert_int_equal(shell("echo 0 >/sys/module/suspend/parameters/pm_test_delay && "
			       "echo devices >/sys/power/pm_test && echo freeze >/sys/power/state"),
			 0);
	job_assert_flipped(&job, job.in.data);
	assert_file_works(fd);
}
