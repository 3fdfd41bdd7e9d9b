/* SPDX-License-Identifier: MIT */
/*
 * The ioctls of odpu.ko. Each open file has an address space, which holds every buffer that the
 * file has a handle to. Handles, PRIME and sync objects are those of the DRM core.
 *
 * Padding and unknown flags must be 0. Errors: EINVAL for a bad argument, ENOENT for a bad handle,
 * EFAULT for a bad pointer, ENODEV once the device is gone.
 */
#ifndef ODPU_ACCEL_H
#define ODPU_ACCEL_H

#ifdef __KERNEL__
#include <uapi/drm/drm.h>
#else
#include <libdrm/drm.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define DRM_ODPU_QUERY 0x00
#define DRM_ODPU_BO_CREATE 0x01
#define DRM_ODPU_BO_INFO 0x02
#define DRM_ODPU_BO_SYNC 0x03
#define DRM_ODPU_SUBMIT 0x04
#define DRM_ODPU_JOB_STATUS 0x05

#define DRM_ODPU_IOWR(number, name) DRM_IOWR(DRM_COMMAND_BASE + (number), struct drm_odpu_##name)
#define DRM_ODPU_IOW(number, name) DRM_IOW(DRM_COMMAND_BASE + (number), struct drm_odpu_##name)
#define DRM_IOCTL_ODPU_QUERY DRM_ODPU_IOWR(DRM_ODPU_QUERY, query)
#define DRM_IOCTL_ODPU_BO_CREATE DRM_ODPU_IOWR(DRM_ODPU_BO_CREATE, bo_create)
#define DRM_IOCTL_ODPU_BO_INFO DRM_ODPU_IOWR(DRM_ODPU_BO_INFO, bo_info)
#define DRM_IOCTL_ODPU_BO_SYNC DRM_ODPU_IOW(DRM_ODPU_BO_SYNC, bo_sync)
#define DRM_IOCTL_ODPU_SUBMIT DRM_ODPU_IOW(DRM_ODPU_SUBMIT, submit)
#define DRM_IOCTL_ODPU_JOB_STATUS DRM_ODPU_IOWR(DRM_ODPU_JOB_STATUS, job_status)

enum drm_odpu_param {
	DRM_ODPU_PARAM_TARGET,		 /* 2048 or 256 */
	DRM_ODPU_PARAM_ISA_VERSION,	 /* of the streams that the device runs */
	DRM_ODPU_PARAM_FIRMWARE_VERSION, /* major << 32 | minor */
	DRM_ODPU_PARAM_CLOCK_HZ,	 /* 0 if unknown */
	DRM_ODPU_PARAM_TIMEOUT_MS,	 /* how long one job may run */
	DRM_ODPU_PARAM_RESETS,		 /* recoveries since the device was bound */
	DRM_ODPU_PARAM_MAX_CLOCK_HZ,	 /* since 1.1: what the design was timed at; 0 if unknown */
	DRM_ODPU_PARAM_INTERRUPTS,	 /* since 1.1: taken since the device was bound; it wraps */
};

struct drm_odpu_query {
	__u32 param; /* in: enum drm_odpu_param */
	__u32 pad;
	__u64 value; /* out */
};

#define DRM_ODPU_BO_READ_ONLY (1u << 0) /* for the device; the CPU may still write */

/* Zeroed, cached memory. ENOSPC if the address space has no room for it. */
struct drm_odpu_bo_create {
	__u64 size;   /* in: 1 byte to 2 GiB, which is rounded up to whole pages */
	__u32 flags;  /* in: DRM_ODPU_BO_* */
	__u32 handle; /* out */
};

struct drm_odpu_bo_info {
	__u32 handle; /* in */
	__u32 pad;
	__u64 size;	   /* out */
	__u64 address;	   /* out: in this file's address space */
	__u64 mmap_offset; /* out: 0 for an imported buffer, which is mapped by its own dma-buf */
};

enum drm_odpu_sync_direction {
	DRM_ODPU_SYNC_TO_DEVICE, /* after the CPU writes, before the job is submitted */
	DRM_ODPU_SYNC_TO_CPU,	 /* after the job ends, before the CPU reads */
};

/*
 * Cache maintenance; it does not wait for jobs. It acts on whole cache lines, so what the CPU
 * writes and what the device writes must not share one.
 */
struct drm_odpu_bo_sync {
	__u32 handle;	 /* in */
	__u32 direction; /* in: enum drm_odpu_sync_direction */
	__u64 offset;	 /* in */
	__u64 size;	 /* in: at least 1 */
};

#define DRM_ODPU_SUBMIT_BO_WRITE (1u << 0)

/* A job waits for a listed buffer's writers, and for its readers too if it writes. */
struct drm_odpu_submit_bo {
	__u32 handle; /* in: listed at most once */
	__u32 flags;  /* in: DRM_ODPU_SUBMIT_BO_* */
};

#define DRM_ODPU_BASES 8
#define DRM_ODPU_MAX_BOS 256
#define DRM_ODPU_MAX_WAITS 64
#define DRM_ODPU_MAX_QUEUED 1024 /* a file's unfinished jobs; submitting one more blocks */

/*
 * Queues a job. A file's jobs run in order, whether or not the earlier ones succeed. Once one has
 * timed out, the file's other jobs are cancelled and this ioctl fails with ECANCELED.
 */
struct drm_odpu_submit {
	__u64 stream;		     /* in: address of the instructions; a multiple of 16 */
	__u64 bases[DRM_ODPU_BASES]; /* in: addresses, below 4 GiB */
	__u64 bos;		     /* in: points at the buffers to keep alive and to fence */
	__u64 waits;		     /* in: points at __u32 sync objects, each holding a fence */
	__u32 stream_size;	     /* in: bytes; a multiple of 16, and not 0 */
	__u32 bo_count;		     /* in */
	__u32 bo_stride;  /* in: sizeof(struct drm_odpu_submit_bo), or more if 0-filled */
	__u32 wait_count; /* in */
	__u32 signal;	  /* in: the sync object that gets the job's fence, or 0 */
	__u32 flags;	  /* in: none yet */
};

/* In brackets, the error that the job's fence carries. */
enum drm_odpu_status {
	DRM_ODPU_STATUS_PENDING,
	DRM_ODPU_STATUS_DONE,
	DRM_ODPU_STATUS_BAD_INSTRUCTION, /* [EILSEQ] */
	DRM_ODPU_STATUS_BUFFER_OVERRUN,	 /* [ERANGE] past the end of an on-chip buffer */
	DRM_ODPU_STATUS_PAGE_FAULT,	 /* [EFAULT] */
	DRM_ODPU_STATUS_BUS_ERROR,	 /* [EREMOTEIO] */
	DRM_ODPU_STATUS_TIMED_OUT,	 /* [ETIMEDOUT] */
	DRM_ODPU_STATUS_CANCELLED,	 /* [ECANCELED] it never ran */
	DRM_ODPU_STATUS_DEVICE_FAILED,	 /* [EIO] through no fault of the job */
	DRM_ODPU_STATUS_DEVICE_GONE,	 /* [ENODEV] */
};

/* Does not wait. EINVAL unless the sync object holds the fence of an ODPU job. */
struct drm_odpu_job_status {
	__u32 syncobj; /* in */
	__u32 pad;
	__u32 status;	      /* out: enum drm_odpu_status */
	__u32 fault_offset;   /* out: of the instruction at fault, within the stream */
	__u64 fault_address;  /* out: within the page at fault */
	__u64 cycles;	      /* out */
	__u64 busy_cycles[4]; /* out: of the load, store, matrix and vector engines */
};

#ifdef __cplusplus
}
#endif

#endif
