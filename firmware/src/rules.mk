# SPDX-License-Identifier: MIT

RV32_PREFIX ?= riscv64-unknown-elf-
RV32_CFLAGS := -march=rv32i -mabi=ilp32 -std=c11 -O2 -g -ffreestanding -nostdlib -I. $(WARNINGS)
# The part that is also built for the host.
FIRMWARE_SOURCES := firmware/src/log.c firmware/src/main.c
FIRMWARE_IMAGE := $(BUILD)/firmware/odpu/odpu.bin

.PHONY: firmware
firmware: $(FIRMWARE_IMAGE)

$(BUILD)/firmware/rv32.lds: firmware/src/rv32.lds.S uapi/odpu_registers.h
	@mkdir -p $(@D)
	$(RV32_PREFIX)gcc -E -P -I. $< -o $@

$(BUILD)/firmware/odpu.elf: $(BUILD)/firmware/rv32.lds firmware/src/rv32.c $(FIRMWARE_SOURCES) \
		$(wildcard firmware/src/*.h uapi/*.h)
	$(RV32_PREFIX)gcc $(RV32_CFLAGS) -T $< $(filter %.c,$^) -o $@

$(FIRMWARE_IMAGE): $(BUILD)/firmware/odpu.elf
	@mkdir -p $(@D)
	$(RV32_PREFIX)objcopy -O binary $< $@
