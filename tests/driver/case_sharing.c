// SPDX-License-Identifier: MIT
/* dma-bufs in and out, and the cache maintenance that goes with them. */
#include <linux/dma-buf.h>

#include "tests/driver/frames.h"

static void access_dmabuf(int dmabuf, uint64_t flags)
{
	struct dma_buf_sync sync = { flags };

	assert_int_equal(call(dmabuf, DMA_BUF_IOCTL_SYNC, &sync), 0);
}

static void assert_device_reads(int fd, const struct frame *frame)
{
	struct job job;

	job_init_flip(&job, fd, frame->bytes);
	job_set_input(&job, bo_import(fd, frame->dmabuf));
	bo_sync(fd, &job.in, DRM_ODPU_SYNC_TO_DEVICE);
	job_submit(&job);
	job_assert_flipped(&job, frame->data);
}

CASE(udmabuf_as_input)
{
	struct frame frame = udmabuf_create(40 * PAGE);
	int fd = open_device(0);

	/* The second time it is imported already. */
	for (int seed = 0; seed < 2; seed++) {
		fill_random(frame.data, frame.bytes, seed);
		assert_device_reads(fd, &frame);
	}
}

CASE(camera_frame_as_input)
{
	struct frame frame = camera_capture(320, 180);

	assert_device_reads(open_device(0), &frame);
}

/* Many dma-bufs of the same pages fill the addresses without filling the memory. */
CASE(address_space_runs_out)
{
	struct frame frame = udmabuf_create(32 << 20);
	int fd = open_device(0), count = 0;
	uint32_t handle = 0, next;

	/* The DMA API's checker can follow only seven mappings of one page. */
	if (!access("/sys/kernel/debug/dma-api", F_OK))
		skip();
	while (!drmPrimeFDToHandle(fd, udmabuf_share(frame.source, frame.bytes), &next)) {
		handle = next;
		count++;
	}
	assert_int_equal(errno, ENOSPC);
	assert_int_equal(count, 4096 / 32 - 1);
	assert_int_equal(drmCloseBufferHandle(fd, handle), 0);
	bo_import(fd, udmabuf_share(frame.source, frame.bytes));
	assert_file_works(fd);
}

CASE(buffer_shared_by_two_files)
{
	struct job writer, reader;
	uint8_t expected[PAGE];

	job_start_flip(&writer, open_device(0), PAGE);
	job_assert_flipped(&writer, writer.in.data);
	memcpy(expected, writer.out.data, PAGE);
	job_init_flip(&reader, open_device(0), PAGE);
	job_set_input(&reader, bo_import(reader.fd, bo_export(writer.fd, &writer.out)));
	job_release(&writer);
	close(writer.fd);
	job_submit(&reader);
	job_assert_flipped(&reader, expected);
}

CASE(exported_buffers_sync_by_their_own_ioctl)
{
	int in, out;
	uint8_t *source, *result;
	struct job job;

	job_init_flip(&job, open_device(0), PAGE);
	in = bo_export(job.fd, &job.in);
	out = bo_export(job.fd, &job.out);
	source = mmap(NULL, PAGE, PROT_WRITE, MAP_SHARED, in, 0);
	result = mmap(NULL, PAGE, PROT_READ, MAP_SHARED, out, 0);
	assert_true(source != MAP_FAILED && result != MAP_FAILED);

	access_dmabuf(in, DMA_BUF_SYNC_START | DMA_BUF_SYNC_WRITE);
	memset(source, 0x12, PAGE);
	access_dmabuf(in, DMA_BUF_SYNC_END | DMA_BUF_SYNC_WRITE);
	job_submit(&job);
	access_dmabuf(out, DMA_BUF_SYNC_START | DMA_BUF_SYNC_READ);
	assert_int_equal(result[0], 0x92);
	assert_int_equal(result[PAGE - 1], 0x92);
	access_dmabuf(out, DMA_BUF_SYNC_END | DMA_BUF_SYNC_READ);
}

/* Shows that the guest does bounce, and that a sync moves its range and no more. */
CASE(bouncing_needs_every_sync)
{
	struct drm_odpu_bo_sync part = { .offset = PAGE - 64, .size = PAGE + 128 };
	struct job job;

	/* Without LPAE, 32-bit Arm sets up no bounce buffers. */
	if (sizeof(long) < 8 && shell("grep -qs '[1-9]' /sys/kernel/debug/swiotlb/io_tlb_nslabs"))
		skip();
	job_init_flip(&job, open_device(0), 3 * PAGE);
	memset(job.in.data, 1, job.bytes);
	part.handle = job.in.handle;
	assert_int_equal(call(job.fd, DRM_IOCTL_ODPU_BO_SYNC, &part), 0);
	job_submit(&job);
	assert_int_equal(job_wait(&job).status, DRM_ODPU_STATUS_DONE);
	assert_zero(job.out.data, job.bytes);

	bo_sync(job.fd, &job.out, DRM_ODPU_SYNC_TO_CPU);
	for (size_t i = 0; i < job.bytes; i++)
		assert_int_equal(job.out.data[i], i - part.offset < part.size ? 0x81 : 0x80);
}
