// SPDX-License-Identifier: MIT
/* The image's header, its start-up code and the core's registers on the real device. */
#include "firmware/src/core.h"

#define JUMP_FORWARD(bytes) ((bytes) << 20 | 0x6f) /* jal x0, for an even distance under 2 KiB */

extern const char image_bytes[];

__attribute__((section(".header"), used)) static const struct odpu_firmware_header header = {
	.jump = JUMP_FORWARD(sizeof(header)),
	.magic = ODPU_FIRMWARE_MAGIC,
	.major = ODPU_FIRMWARE_MAJOR,
	.minor = ODPU_FIRMWARE_MINOR,
	.bytes = (uintptr_t)image_bytes,
};

/* The linker script puts this right after the header, and allows no data that needs setting up. */
__asm__(".pushsection .start, \"ax\"\n"
	"la sp, stack_top\n"
	"j start\n"
	".popsection");

__attribute__((used)) static void start(void)
{
	firmware_main((struct core *)ODPU_CORE_BASE,
		      (volatile struct odpu_mailbox *)ODPU_MAILBOX_OFFSET);
}

uint32_t core_read(struct core *core, uint32_t offset)
{
	return ((volatile uint32_t *)core)[offset / 4];
}

void core_write(struct core *core, uint32_t offset, uint32_t value)
{
	((volatile uint32_t *)core)[offset / 4] = value;
}

/* The core finishes each access before it starts the next, and the mailbox is volatile. */
void core_barrier(void)
{
}
