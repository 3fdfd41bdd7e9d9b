// SPDX-License-Identifier: MIT
/* The control program: takes jobs from the mailbox, runs them in order, and reports on each. */
#include "firmware/src/core.h"
#include "firmware/src/log.h"

_Static_assert(sizeof(struct odpu_mailbox) <= ODPU_MAILBOX_BYTES, "the mailbox fits its RAM");

struct firmware {
	struct core *core;
	volatile struct odpu_mailbox *mailbox;
	uint32_t space_low, space_high; /* whose data is on the chip; 0 if that is not known */
};

/* This may swallow a doorbell, which is harmless: the counter is read before the next sleep. */
static void execute(struct core *core, uint32_t command)
{
	core_write(core, ODPU_CORE_COMMAND, command);
	while (!(core_read(core, ODPU_CORE_WAIT) & ODPU_EVENT_DONE))
		;
}

static void enter_space(struct firmware *firmware, const volatile struct odpu_request *request)
{
	uint32_t low = request->space_low, high = request->space_high;

	if (low != firmware->space_low || high != firmware->space_high)
		execute(firmware->core, ODPU_COMMAND_CLEAR);
	firmware->space_low = low;
	firmware->space_high = high;
	core_write(firmware->core, ODPU_CORE_PAGE_TABLE, request->page_table);
}

static void write_report(struct core *core, volatile struct odpu_report *report)
{
	report->fault = core_read(core, ODPU_CORE_FAULT);
	report->fault_offset = core_read(core, ODPU_CORE_FAULT_OFFSET);
	report->fault_address = core_read(core, ODPU_CORE_FAULT_ADDRESS);
	report->cycles = core_read(core, ODPU_CORE_CYCLES);
	for (uint32_t i = 0; i < ODPU_ENGINE_COUNT; i++)
		report->busy_cycles[i] = core_read(core, ODPU_CORE_BUSY_CYCLES + 4 * i);
}

static void run_job(struct firmware *firmware, uint32_t number)
{
	volatile struct odpu_mailbox *mailbox = firmware->mailbox;
	const volatile struct odpu_request *request = &mailbox->requests[number % ODPU_RING_SLOTS];
	volatile struct odpu_report *report = &mailbox->reports[number % ODPU_RING_SLOTS];
	struct core *core = firmware->core;

	enter_space(firmware, request);
	core_write(core, ODPU_CORE_STREAM, request->stream);
	core_write(core, ODPU_CORE_STREAM_BYTES, request->stream_bytes);
	for (uint32_t i = 0; i < ODPU_BASE_COUNT; i++)
		core_write(core, ODPU_CORE_BASES + 4 * i, request->bases[i]);
	mailbox->started = number + 1;
	core_barrier();
	execute(core, ODPU_COMMAND_RUN);

	write_report(core, report);
	if (report->fault)
		firmware_log(mailbox, "job 0x%x: fault 0x%x at offset 0x%x, address 0x%x",
			     (unsigned int)number, (unsigned int)report->fault,
			     (unsigned int)report->fault_offset,
			     (unsigned int)report->fault_address);
	core_barrier();
	mailbox->finished = number + 1;
	core_write(core, ODPU_CORE_INTERRUPT, 0);
}

_Noreturn void firmware_main(struct core *core, volatile struct odpu_mailbox *mailbox)
{
	struct firmware firmware = { .core = core, .mailbox = mailbox };

	firmware_log(mailbox, "firmware %x.%x ready", ODPU_FIRMWARE_MAJOR, ODPU_FIRMWARE_MINOR);
	mailbox->ready = ODPU_FIRMWARE_MAGIC;
	for (uint32_t number = 0;; number++) {
		while (mailbox->posted == number)
			core_read(core, ODPU_CORE_WAIT);
		core_barrier();
		run_job(&firmware, number);
	}
}
