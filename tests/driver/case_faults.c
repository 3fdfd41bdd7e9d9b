// SPDX-License-Identifier: MIT
/* A job's failure is its own, and nothing of one client shows to another. */
#include "compiler/isa/isa.h"
#include "tests/driver/suite.h"

#define NEIGHBOURS 3

/* Queues the job between another client's jobs, all at once, and checks those. */
static struct drm_odpu_job_status run_between_neighbours(struct job *job)
{
	struct job before, after[NEIGHBOURS];
	int neighbour = open_device(0);

	inject(0, "stall-job");
	job_start_flip(&before, neighbour, PAGE);
	job_submit(job);
	for (int i = 0; i < NEIGHBOURS; i++)
		job_start_flip(&after[i], neighbour, PAGE);
	inject(0, "release");

	job_assert_flipped(&before, before.in.data);
	for (int i = 0; i < NEIGHBOURS; i++)
		job_assert_flipped(&after[i], after[i].in.data);
	close(neighbour);
	return job_wait(job);
}

/* The job's last instruction starts at `offset`. */
static void assert_page_fault(struct job *job, uint32_t offset, uint64_t address)
{
	struct drm_odpu_job_status status = run_between_neighbours(job);

	job_assert_fails(job, DRM_ODPU_STATUS_PAGE_FAULT, EFAULT);
	assert_int_equal(status.fault_offset, offset);
	assert_int_equal(status.fault_address / PAGE, address / PAGE);
	assert_file_works(job->fd);
}

CASE(read_past_the_end)
{
	struct job job;
	uint32_t offset;

	job_init_flip(&job, open_device(0), PAGE);
	offset = job.request.stream_size;
	job_append(&job, load_insn(PAGE + 1));
	assert_page_fault(&job, offset, job.in.address + PAGE);
}

CASE(write_past_the_end)
{
	struct job job;

	job_init(&job, open_device(0), PAGE);
	job_append(&job, store_insn(PAGE + 1));
	assert_page_fault(&job, 0, job.out.address + PAGE);
}

CASE(write_to_read_only_buffer)
{
	struct job job;

	job_init(&job, open_device(0), PAGE);
	job_append(&job, store_insn(1));
	job.request.bases[1] = job.code.address;
	assert_page_fault(&job, 0, job.code.address);
}

CASE(stream_is_not_mapped)
{
	struct job job;

	job_init_flip(&job, open_device(0), PAGE);
	job.request.stream = 0;
	assert_page_fault(&job, 0, 0);
}

CASE(addresses_do_not_wrap)
{
	struct odpu_insn load = load_insn(1);
	struct job job;

	job_init(&job, open_device(0), PAGE);
	job.request.bases[0] = UINT32_MAX;
	load.from.address = job.in.address + 1;
	job_append(&job, load);
	assert_page_fault(&job, 0, job.in.address);
}

CASE(address_of_another_client)
{
	int owner = open_device(0);
	struct bo theirs;
	struct job job;

	/* The first buffer puts the second past all of this client's. */
	bo_create(owner, 64 * PAGE, 0);
	theirs = bo_create(owner, PAGE, 0);
	job_init(&job, open_device(0), PAGE);
	job_append(&job, store_insn(PAGE));
	job.request.bases[1] = theirs.address;
	assert_page_fault(&job, 0, theirs.address);
}

CASE(address_of_a_closed_buffer)
{
	struct job job;

	job_init(&job, open_device(0), PAGE);
	job_append(&job, store_insn(1));
	job.request.bo_count = 2;
	job_submit(&job);
	assert_int_equal(job_wait(&job).status, DRM_ODPU_STATUS_DONE);
	bo_close(job.fd, &job.out);
	assert_page_fault(&job, 0, job.out.address);
}

CASE(bad_instruction)
{
	struct job job;
	uint32_t offset;

	job_init_flip(&job, open_device(0), PAGE);
	offset = job.request.stream_size;
	job.request.stream_size += ODPU_WORD_BYTES;
	assert_int_equal(run_between_neighbours(&job).fault_offset, offset);
	job_assert_fails(&job, DRM_ODPU_STATUS_BAD_INSTRUCTION, EILSEQ);
	assert_file_works(job.fd);
}

CASE(on_chip_overrun)
{
	struct odpu_insn load = load_insn(2);
	struct job job;

	job_init(&job, open_device(0), PAGE);
	load.to.address = isa_target(0)->data_bytes - 1;
	job_append(&job, load);
	run_between_neighbours(&job);
	job_assert_fails(&job, DRM_ODPU_STATUS_BUFFER_OVERRUN, ERANGE);
}

CASE(bus_error)
{
	struct job job;

	inject(0, "bus-error");
	job_start_flip(&job, open_device(0), PAGE);
	job_assert_fails(&job, DRM_ODPU_STATUS_BUS_ERROR, EREMOTEIO);
	assert_file_works(job.fd);
}

CASE(endless_job)
{
	int fd = open_device(0), neighbour = open_device(0);
	uint64_t resets = query(fd, DRM_ODPU_PARAM_RESETS);
	struct job job, own[4], others[4];

	job_init(&job, fd, PAGE);
	job_append(&job, endless(store_insn(PAGE)));
	for (int i = 0; i < 4; i++) {
		job_init_flip(&own[i], fd, PAGE);
		job_init_flip(&others[i], neighbour, PAGE);
		job_fill(&others[i], i);
	}
	job_submit(&others[0]);
	job_submit(&job);
	for (int i = 1; i < 4; i++) {
		job_submit(&own[i]);
		job_submit(&others[i]);
	}
	assert_int_equal(job_status(&job).status, DRM_ODPU_STATUS_PENDING);
	expire_soon();

	job_assert_fails(&job, DRM_ODPU_STATUS_TIMED_OUT, ETIMEDOUT);
	for (int i = 1; i < 4; i++)
		job_assert_fails(&own[i], DRM_ODPU_STATUS_CANCELLED, ECANCELED);
	for (int i = 0; i < 4; i++)
		job_assert_flipped(&others[i], others[i].in.data);
	assert_int_equal(call(fd, DRM_IOCTL_ODPU_SUBMIT, &own[0].request), ECANCELED);
	assert_int_equal(query(fd, DRM_ODPU_PARAM_RESETS), resets + 1);
}

/* Shows the data buffer, then bytes made from the weight buffer and from the vector table. */
static void init_chip_dump(struct job *job, int fd)
{
	const struct odpu_operand first = { .address = PAGE }, second = { .address = 2 * PAGE };
	struct odpu_insn map = { .opcode = ODPU_ELEMENT,
				 .rows = 1,
				 .columns = 1,
				 .channels = 16,
				 .out = first,
				 .max = UINT8_MAX };
	struct odpu_insn load = load_insn(sizeof(struct odpu_record));

	job_init(job, fd, 3 * PAGE);
	job_append(job, map);

	*(struct odpu_record *)job->in.data =
		(struct odpu_record){ .second_multiplier = 1 << 14, .second_shift = -9 };
	bo_sync(fd, &job->in, DRM_ODPU_SYNC_TO_DEVICE);
	load.buffer = ODPU_BUFFER_WEIGHTS;
	load.to.address = map.records = PAGE;
	job_append(job, load);
	map.out = second;
	map.shared_record = map.has_table = 1;
	job_append(job, map);
	job_append(job, store_insn(3 * PAGE));
}

static const uint8_t *dump_chip(int fd)
{
	struct job job;

	init_chip_dump(&job, fd);
	job_submit(&job);
	assert_int_equal(job_wait(&job).status, DRM_ODPU_STATUS_DONE);
	bo_sync(fd, &job.out, DRM_ODPU_SYNC_TO_CPU);
	return job.out.data;
}

static void leave_secrets(struct job *job, int fd)
{
	struct odpu_insn load = load_insn(PAGE);

	job_init(job, fd, PAGE);
	memset(job->in.data, 0x11, PAGE);
	bo_sync(fd, &job->in, DRM_ODPU_SYNC_TO_DEVICE);
	job_append(job, load);
	load.buffer = ODPU_BUFFER_WEIGHTS;
	job_append(job, load);
	job_append(job, (struct odpu_insn){ .opcode = ODPU_VECTOR_TABLE });
	/* Records that come to 100, where zeroed ones give 0. */
	for (int i = 0; i < 16; i++)
		((struct odpu_record *)job->in.data)[128 + i] = (struct odpu_record){
			.bias_low = 100,
			.first_multiplier = 1 << 14,
			.first_shift = -9,
			.second_multiplier = 1 << 14,
			.second_shift = -9,
		};
	bo_sync(fd, &job->in, DRM_ODPU_SYNC_TO_DEVICE);
	load.from.address = 128 * sizeof(struct odpu_record);
	load.bytes = 16 * sizeof(struct odpu_record);
	job_append(job, load);
}

CASE(on_chip_memory_is_private)
{
	int owner = open_device(0), other = open_device(0);
	struct job secrets, dump;

	/* The owner's own dump shows that there is something to find in all three places. */
	leave_secrets(&secrets, owner);
	init_chip_dump(&dump, owner);
	job_submit(&secrets);
	job_submit(&dump);
	assert_int_equal(job_wait(&dump).status, DRM_ODPU_STATUS_DONE);
	bo_sync(owner, &dump.out, DRM_ODPU_SYNC_TO_CPU);
	for (int i = 0; i < 3; i++)
		assert_int_not_equal(dump.out.data[i * PAGE], 0);
	assert_zero(dump_chip(other), 3 * PAGE);

	/* Nor does a reset, after which the firmware remembers nothing, let them through. */
	job_append(&secrets, endless(load_insn(PAGE)));
	job_submit(&secrets);
	expire_soon();
	job_assert_fails(&secrets, DRM_ODPU_STATUS_TIMED_OUT, ETIMEDOUT);
	assert_zero(dump_chip(other), 3 * PAGE);
}

/* The device goes on writing through its TLB, so the pages must not be given to anyone else. */
CASE(closing_a_buffer_that_a_job_did_not_list)
{
	int fd = open_device(0), other = open_device(0);
	struct bo fresh[64];
	struct job job;
	int64_t kib;

	job_init(&job, fd, 16 * PAGE);
	job_fill(&job, 1);
	job_append(&job, load_insn(job.bytes));
	job_append(&job, endless(store_insn(job.bytes)));
	job.request.bo_count = 2;
	job_submit(&job);
	do
		bo_sync(fd, &job.out, DRM_ODPU_SYNC_TO_CPU);
	while (memcmp(job.in.data, job.out.data, job.bytes) != 0);

	kib = fdinfo(fd, "drm-total-memory");
	bo_close(fd, &job.out);
	for (int i = 0; i < 64; i++)
		fresh[i] = bo_create(other, PAGE, 0);
	/* It may have faulted by now, if its TLB did not hold the pages. */
	if (fdinfo(fd, "drm-total-memory") != kib)
		assert_int_not_equal(job_status(&job).status, DRM_ODPU_STATUS_PENDING);
	expire_soon();
	assert_int_not_equal(job_wait(&job).status, DRM_ODPU_STATUS_DONE);
	for (int i = 0; i < 64; i++) {
		bo_sync(other, &fresh[i], DRM_ODPU_SYNC_TO_CPU);
		assert_zero(fresh[i].data, PAGE);
	}
}
