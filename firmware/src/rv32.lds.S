/* SPDX-License-Identifier: MIT */
#include "uapi/odpu_registers.h"

#define STACK_BYTES 512

SECTIONS
{
	. = ODPU_PROGRAM_OFFSET;
	.text : {
		KEEP(*(.header))
		KEEP(*(.start))
		*(.text .text.* .rodata .rodata.* .srodata .srodata.*)
		. = ALIGN(4);
	}
	image_bytes = SIZEOF(.text);
	.data : { *(.data .data.* .sdata .sdata.* .bss .bss.* .sbss .sbss.*) }
	stack_top = ODPU_PROGRAM_OFFSET + ODPU_PROGRAM_BYTES;
}

ASSERT(SIZEOF(.data) == 0, "the firmware keeps its state on the stack")
ASSERT(image_bytes + STACK_BYTES <= ODPU_PROGRAM_BYTES, "the firmware does not fit the RAM")
