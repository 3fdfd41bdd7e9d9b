// SPDX-License-Identifier: MIT
#include "tools/rtl/axi.h"

#include <stdlib.h>
#include <string.h>

#include "uapi/odpu_mmu.h"

#define CHANNELS (2 * AXI_PORTS)

static void require(struct axi *axi, bool kept, const char *rule)
{
	if (!kept && !axi->violation)
		axi->violation = rule;
}

/* One cycle in four, and now and then a long stretch. */
static bool stalls(struct axi *axi)
{
	if (!axi->stalls)
		return false;
	axi->stalls ^= axi->stalls << 13;
	axi->stalls ^= axi->stalls >> 7;
	axi->stalls ^= axi->stalls << 17;
	return (axi->stalls >> 20) % 64 < (axi->cycle % 1000 < 100 ? 63U : 16U);
}

static struct axi_burst *oldest(struct axi_queue *queue)
{
	return queue->count ? &queue->bursts[queue->oldest] : NULL;
}

static void push(struct axi_queue *queue, struct axi_burst burst)
{
	queue->bursts[(queue->oldest + queue->count++) % AXI_OUTSTANDING] = burst;
}

static void pop(struct axi_queue *queue)
{
	queue->oldest = (queue->oldest + 1) % AXI_OUTSTANDING;
	queue->count--;
}

static bool same_address(const struct axi_address *a, const struct axi_address *b)
{
	return a->valid == b->valid && a->address == b->address && a->beats == b->beats;
}

static void check_held(struct axi *axi, struct axi_port *port, const struct axi_master *master)
{
	struct axi_master *before = &port->unanswered;
	const struct axi_beat *data = &master->data;

	require(axi, !before->read.valid || same_address(&before->read, &master->read),
		"a read address changed before it was taken");
	require(axi, !before->write.valid || same_address(&before->write, &master->write),
		"a write address changed before it was taken");
	require(axi,
		!before->data.valid ||
			(data->valid && data->last == before->data.last &&
			 data->strobes == before->data.strobes &&
			 memcmp(data->data, before->data.data, axi->config->beat_bytes) == 0),
		"write data changed before it was taken");
	*before = *master;
	before->read.valid &= !port->slave.read_ready;
	before->write.valid &= !port->slave.write_ready;
	before->data.valid &= !port->slave.data_ready;
}

static void take_address(struct axi *axi, struct axi_queue *queue, unsigned int others,
			 const struct axi_address *request)
{
	uint64_t bytes = (uint64_t)request->beats * axi->config->beat_bytes;

	require(axi, request->address % axi->config->beat_bytes == 0, "a burst is not aligned");
	require(axi, request->address % ODPU_PAGE_BYTES + bytes <= ODPU_PAGE_BYTES,
		"a burst crosses 4 KiB");
	require(axi, queue->count + others < AXI_OUTSTANDING, "too many bursts are outstanding");
	if (queue->count + others < AXI_OUTSTANDING)
		push(queue, (struct axi_burst){ request->address,
						axi->cycle + axi->config->memory_latency - 1,
						request->beats, false });
}

static void take_data(struct axi *axi, struct axi_port *port, struct axi_beat beat)
{
	struct axi_burst *burst = oldest(&port->writes);

	burst->error |=
		!axi->memory.access(axi->memory.context, burst->address, beat.data, &beat.strobes);
	burst->address += axi->config->beat_bytes;
	require(axi, beat.last == (burst->beats == 1), "WLAST is not on a burst's last beat");
	if (--burst->beats)
		return;
	burst->due = axi->cycle + axi->config->memory_latency - 1;
	push(&port->responses, *burst);
	pop(&port->writes);
}

static void finish_handshakes(struct axi *axi, struct axi_port *port,
			      const struct axi_master *master)
{
	struct axi_slave *slave = &port->slave;

	check_held(axi, port, master);
	if (slave->data.valid && master->read_ready) {
		slave->data.valid = false;
		if (slave->data.last)
			pop(&port->reads);
	}
	if (slave->response.valid)
		pop(&port->responses);
	if (slave->data_ready && master->data.valid)
		take_data(axi, port, master->data);
	else if (slave->data_ready)
		axi->credit += 10 * axi->config->beat_bytes;
	if (slave->read_ready && master->read.valid)
		take_address(axi, &port->reads, 0, &master->read);
	if (slave->write_ready && master->write.valid)
		take_address(axi, &port->writes, port->responses.count, &master->write);
	slave->read_ready = !stalls(axi);
	slave->write_ready = !stalls(axi);
	slave->data_ready = false;
	slave->response.valid = port->responses.count &&
				oldest(&port->responses)->due <= axi->cycle && !stalls(axi);
	slave->response.error = slave->response.valid && oldest(&port->responses)->error;
}

/* Offers to move a beat in the next cycle, if there is one to move. */
static bool serve(struct axi *axi, struct axi_port *port, bool write)
{
	struct axi_burst *burst = oldest(write ? &port->writes : &port->reads);
	struct axi_beat *beat = &port->slave.data;

	if (!burst || stalls(axi))
		return false;
	if (write)
		return port->slave.data_ready = true;
	if (beat->valid || burst->due > axi->cycle)
		return false;
	beat->valid = true;
	beat->error = !axi->memory.access(axi->memory.context, burst->address, beat->data, NULL);
	beat->last = !--burst->beats;
	burst->address += axi->config->beat_bytes;
	return true;
}

void axi_step(struct axi *axi, const struct axi_master masters[AXI_PORTS])
{
	int cost = 10 * axi->config->beat_bytes;
	unsigned int first = axi->turn;

	for (int i = 0; i < AXI_PORTS; i++)
		finish_handshakes(axi, &axi->ports[i], &masters[i]);
	/* Bandwidth that goes unused is lost, but for the remainder of a beat. */
	axi->credit =
		(axi->credit < cost ? axi->credit : cost) + axi->config->memory_bytes_per_10_cycles;
	for (unsigned int i = first; i < first + CHANNELS && axi->credit >= cost; i++) {
		if (serve(axi, &axi->ports[i % AXI_PORTS], i % CHANNELS >= AXI_PORTS)) {
			axi->credit -= cost;
			axi->turn = (i + 1) % CHANNELS;
		}
	}
	axi->cycle++;
}

uint64_t axi_stalls_from_environment(void)
{
	const char *seed = getenv("ODPU_RTL_STALLS");

	return seed ? strtoull(seed, NULL, 10) : 0;
}

bool axi_is_idle(const struct axi *axi)
{
	for (int i = 0; i < AXI_PORTS; i++) {
		const struct axi_port *port = &axi->ports[i];

		if (port->reads.count || port->writes.count || port->responses.count ||
		    port->unanswered.read.valid || port->unanswered.write.valid ||
		    port->unanswered.data.valid)
			return false;
	}
	return true;
}
