# SPDX-License-Identifier: MIT

KERNEL_TESTER := $(BUILD)/tests/kernels
ARM_TARGETS := aarch64-linux-gnu arm-linux-gnueabihf
ARM_TESTERS := $(addprefix kernel-tester-,$(ARM_TARGETS))

.PHONY: kernel-test $(ARM_TESTERS)

$(KERNEL_TESTER): $(call objects,$(call native_sources,tests/kernels/*.c libaccel/kernels/*.c \
		libaccel/kernels/*/*.c))
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ -lm -o $@

$(ARM_TESTERS): kernel-tester-%:
	$(MAKE) BUILD=$(BUILD)/$* CC=$*-gcc CFLAGS=-O2 LDFLAGS=-static $(BUILD)/$*/tests/kernels

test-programs: $(KERNEL_TESTER) $(if $(SANITIZE),,$(ARM_TESTERS))

kernel-test:
	@$(SETUP) build test
	@$(MAKE) $(PARALLEL) --silent $(KERNEL_TESTER) $(ARM_TESTERS)
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m pytest --quiet tests/kernels/test_kernels.py
