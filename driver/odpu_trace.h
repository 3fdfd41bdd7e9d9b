/* SPDX-License-Identifier: GPL-2.0-only OR MIT */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM odpu

#if !defined(ODPU_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define ODPU_TRACE_H

#include <linux/tracepoint.h>

#include "odpu_client.h"
#include "odpu_device.h"
#include "odpu_fence.h"
#include "odpu_job.h"

DECLARE_EVENT_CLASS(odpu_job,
	TP_PROTO(const struct odpu_job *job),
	TP_ARGS(job),
	TP_STRUCT__entry(
		__field(u64, client)
		__field(int, device)
		__field(u32, seqno)
		__field(u32, bytes)
	),
	TP_fast_assign(
		__entry->client = job->client->id;
		__entry->device = job->client->odpu->index;
		__entry->seqno = job->fence->base.seqno;
		__entry->bytes = job->request.stream_bytes;
	),
	TP_printk("device=%d client=%llu seqno=%u bytes=%u", __entry->device, __entry->client,
		  __entry->seqno, __entry->bytes)
);

DEFINE_EVENT(odpu_job, odpu_job_submit, TP_PROTO(const struct odpu_job *job), TP_ARGS(job));
DEFINE_EVENT(odpu_job, odpu_job_post, TP_PROTO(const struct odpu_job *job), TP_ARGS(job));

TRACE_EVENT(odpu_job_finish,
	TP_PROTO(const struct odpu_job *job, u32 status),
	TP_ARGS(job, status),
	TP_STRUCT__entry(
		__field(u64, client)
		__field(int, device)
		__field(u32, seqno)
		__field(u32, status)
		__field(u32, cycles)
	),
	TP_fast_assign(
		__entry->client = job->client->id;
		__entry->device = job->client->odpu->index;
		__entry->seqno = job->fence->base.seqno;
		__entry->status = status;
		__entry->cycles = job->fence->report.cycles;
	),
	TP_printk("device=%d client=%llu seqno=%u status=%u cycles=%u", __entry->device,
		  __entry->client, __entry->seqno, __entry->status, __entry->cycles)
);

TRACE_EVENT(odpu_reset,
	TP_PROTO(const struct odpu_device *odpu),
	TP_ARGS(odpu),
	TP_STRUCT__entry(
		__field(int, device)
	),
	TP_fast_assign(
		__entry->device = odpu->index;
	),
	TP_printk("device=%d", __entry->device)
);

#endif

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH driver
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE odpu_trace
#include <trace/define_trace.h>
