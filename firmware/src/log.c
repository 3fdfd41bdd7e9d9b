// SPDX-License-Identifier: MIT
#include "firmware/src/log.h"

#include <stdarg.h>

static uint32_t put_hex(volatile uint8_t *log, uint32_t end, uint32_t value)
{
	int shift = 28;

	while (shift && !(value >> shift))
		shift -= 4;
	for (; shift >= 0; shift -= 4)
		log[end++ % ODPU_LOG_BYTES] = "0123456789abcdef"[(value >> shift) & 15];
	return end;
}

void firmware_log(volatile struct odpu_mailbox *mailbox, const char *format, ...)
{
	uint32_t end = mailbox->logged;
	va_list values;

	va_start(values, format);
	for (; *format; format++) {
		if (format[0] == '%' && format[1] == 'x') {
			end = put_hex(mailbox->log, end, va_arg(values, unsigned int));
			format++;
		} else {
			mailbox->log[end++ % ODPU_LOG_BYTES] = *format;
		}
	}
	va_end(values);
	mailbox->log[end++ % ODPU_LOG_BYTES] = '\n';
	core_barrier();
	mailbox->logged = end;
}
