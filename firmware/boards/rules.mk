# SPDX-License-Identifier: MIT
# `make board` needs Vivado's vivado and bootgen on the PATH; `make block` does not.

BOARD ?= kv260
ifeq ($(BOARD),pynq-z2)
BOARD_TARGET := odpu-256
BOARD_FAMILY := zynq
CLOCK_MHZ ?= 100
else
BOARD_TARGET := odpu-2048
BOARD_FAMILY := zynqmp
CLOCK_MHZ ?= 300
endif
BOARD_DIR := $(BUILD)/boards/$(BOARD)-$(CLOCK_MHZ)
BUNDLE := $(BOARD_DIR)/odpu
BOARD_SOURCES := $(subst %,$(BOARD_TARGET),$(RTL_FILES))
BOOTGEN_FLAGS_zynq := -process_bitstream bin
BOOTGEN_FLAGS_zynqmp := -o odpu.bit.bin

.PHONY: board block known-board bundle block-sources
board: known-board
	@$(SETUP) build rtl
	@$(MAKE) --no-print-directory bundle
	@echo "Copy the folder $(BUNDLE) to /lib/firmware/xilinx on the board."

block: known-board
	@$(SETUP) build rtl
	@$(MAKE) --no-print-directory --silent block-sources

known-board:
	$(if $(filter kv260 zcu104 pynq-z2,$(BOARD)),,$(error BOARD must be kv260, zcu104 or pynq-z2))

bundle: $(addprefix $(BUNDLE)/,odpu.bit.bin odpu.dtbo shell.json)

block-sources: $(BOARD_SOURCES)
	rm -rf $(BUILD)/boards/$(BOARD_TARGET)
	install -D -m 644 -t $(BUILD)/boards/$(BOARD_TARGET) $^
	@echo "The block's sources are in $(BUILD)/boards/$(BOARD_TARGET)."

$(BOARD_DIR)/odpu.bit: firmware/boards/build.tcl $(BOARD_SOURCES)
	$(if $(shell command -v vivado),,$(error vivado is not on the PATH; source its settings64.sh))
	@mkdir -p $(@D)
	cd $(@D) && vivado -mode batch -nojournal -source $(abspath $<) \
		-tclargs $(BOARD) $(CLOCK_MHZ) $(abspath $(BOARD_SOURCES))

$(BUNDLE)/odpu.bit.bin: $(BOARD_DIR)/odpu.bit
	cd $(<D) && echo 'all: { odpu.bit }' >odpu.bif && \
		bootgen -w -image odpu.bif -arch $(BOARD_FAMILY) $(BOOTGEN_FLAGS_$(BOARD_FAMILY))
	install -D -m 644 $<.bin $@

# The processor cannot make every rate, so the overlay asks for the one that Vivado has timed.
$(BUNDLE)/odpu.dtbo: firmware/boards/$(BOARD_FAMILY).dtso $(BOARD_DIR)/odpu.bit
	@mkdir -p $(@D)
	$(CPP) -nostdinc -undef -x assembler-with-cpp -DCLOCK_HZ=$$(cat $(BOARD_DIR)/clock-hz) $< \
		-o $(BOARD_DIR)/odpu.dts
	dtc -@ -I dts -O dtb -o $@ $(BOARD_DIR)/odpu.dts

$(BUNDLE)/shell.json: firmware/boards/shell.json
	install -D -m 644 $< $@
