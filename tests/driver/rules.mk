# SPDX-License-Identifier: MIT
# The QEMU guests. Each kernel has a folder in $(VM), as does user space for another architecture.

VM := $(BUILD)/vm
HOST_ARCH := $(if $(filter aarch64%,$(MACHINE)),arm64,amd64)
TRIPLET_amd64 := x86_64-linux-gnu
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_armhf := arm-linux-gnueabihf
KBUILD_ARCH_armhf := arm
KBUILD_ARCH_amd64 := x86
KBUILD_ARCH_arm64 := arm64
KERNEL_IMAGE_amd64 := bzImage
KERNEL_IMAGE_arm64 := Image

# One kernel, and those that `make test-driver` goes through. debian.sh explains the names.
KERNEL := 6.12-$(HOST_ARCH)
KERNELS := 5.10-arm64 6.1-armhf 6.12-bare-armhf 6.12-amd64 latest-amd64
# Compiled models that take an image, to be tried as well as the small ones.
VM_MODELS ?=
# For `make vm`: the devices, and the folder that the guest can read.
VM_TARGETS ?= odpu-2048
VM_SHARE ?= .
SOAK_JOBS ?= 200000
DRIVER_TESTS := tests/driver

GUEST_ARCH := $(lastword $(subst -, ,$(KERNEL)))
GUEST_TRIPLET := $(TRIPLET_$(GUEST_ARCH))
GUEST_KBUILD := ARCH=$(KBUILD_ARCH_$(GUEST_ARCH)) CROSS_COMPILE=$(GUEST_TRIPLET)-
GUEST_MODULE = $(GUEST_KBUILD) KDIR=$(VM)/$(KERNEL)/kernel/headers ODPU_TEST=m
DRIVER_SUITE := $(BUILD)/tests/driver-suite
DRIVER_SUITE_SOURCES := $(wildcard tests/driver/*.c)
TIDY_SOURCES += $(DRIVER_SUITE_SOURCES) $(FIRMWARE_SOURCES)

.PHONY: soak vm test-driver test-driver-debug check-driver guest guest-module guest-programs

vm:
	@$(SETUP) build test $(if $(filter $(HOST_ARCH),$(GUEST_ARCH)),,guest-cross)
	@$(MAKE) $(PARALLEL) --silent guest
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.driver.shell $(KERNEL) $(VM_SHARE) $(VM_TARGETS)

test-driver:
	@$(SETUP) build test guest-cross
	@status=0; for kernel in $(KERNELS); do \
		$(MAKE) $(PARALLEL) --silent check-driver KERNEL=$$kernel || status=1; \
	done; exit $$status

test-driver-debug:
	@$(SETUP) build test guest-debug
	@$(MAKE) $(PARALLEL) --silent check-driver KERNEL=debug-$(HOST_ARCH)

soak:
	@$(SETUP) build test $(if $(filter $(HOST_ARCH),$(GUEST_ARCH)),,guest-cross)
	@SOAK_JOBS=$(SOAK_JOBS) $(MAKE) $(PARALLEL) --silent check-driver \
		DRIVER_TESTS='--capture no tests/driver/soak.py'

check-driver: guest $(COMMAND)
	@echo "The driver on Linux $(KERNEL):"
	ACCEL_BUILD=$(BUILD) ODPU_KERNEL=$(KERNEL) ODPU_MODELS='$(VM_MODELS)' \
		$(PYTHON) -m pytest --quiet --tb short --durations 5 --junit-xml $(VM)/junit.xml \
		$(DRIVER_TESTS) $(TESTS)

guest: guest-module guest-programs $(DEVICE_PROCESS) $(FIRMWARE_IMAGE)

guest-module: $(VM)/$(KERNEL)/kernel/vmlinuz
	$(MAKE) modules $(GUEST_MODULE) MODULE_DIR=$(VM)/$(KERNEL)/module KCFLAGS=-Werror

$(VM)/%/kernel/vmlinuz:
	tools/setup/debian.sh kernel $* $(@D)

$(DRIVER_SUITE): $(call objects,$(DRIVER_SUITE_SOURCES) \
		$(addprefix tests/support/,device_checks.c frame_checks.c model.c)) $(INTERNAL_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -o $@

ifeq ($(GUEST_ARCH),$(HOST_ARCH))
guest-programs: $(COMMAND) $(DRIVER_SUITE)
else
SYSROOT := $(abspath $(VM)/$(GUEST_ARCH)/sysroot)
SYSROOT_LIBS := $(addprefix $(SYSROOT)/,lib/$(GUEST_TRIPLET) usr/lib/$(GUEST_TRIPLET))
GUEST_BUILD := $(VM)/$(GUEST_ARCH)/build

$(SYSROOT)/.complete: tools/setup/packages/build
	tools/setup/debian.sh sysroot $(GUEST_ARCH) $(@D) busybox udev util-linux libcmocka-dev \
		$(filter-out libonnx-dev,$(shell grep -e '-dev$$' $<))
	touch $@

guest-programs: $(SYSROOT)/.complete
	$(MAKE) $(GUEST_BUILD)/bin/accel $(GUEST_BUILD)/tests/driver-suite BUILD=$(GUEST_BUILD) \
		CC=$(GUEST_TRIPLET)-gcc AR=$(GUEST_TRIPLET)-ar CFLAGS=-O2 \
		CPPFLAGS='$(addprefix -idirafter $(SYSROOT)/usr/include,/ /$(GUEST_TRIPLET))' \
		LDFLAGS='--sysroot=$(SYSROOT) $(foreach dir,$(SYSROOT_LIBS),-L$(dir) -Wl,-rpath-link,$(dir))'
endif

# ---- The kernel's own checkers ----

.PHONY: lint-checkpatch lint-sparse
linters: lint-checkpatch lint-sparse

$(VM)/checkpatch/scripts/checkpatch.pl:
	tools/setup/debian.sh source $(VM)/checkpatch \
		$(addprefix scripts/,checkpatch.pl const_structs.checkpatch spelling.txt)

# Tracepoints, and compat's initialiser lists and loops, are no expressions and cannot look like them.
lint-checkpatch: $(VM)/checkpatch/scripts/checkpatch.pl
	$< --no-tree --quiet --strict --show-types --file \
		--ignore COMPLEX_MACRO,MACRO_ARG_PRECEDENCE,MACRO_ARG_REUSE \
		--ignore OPEN_ENDED_LINE,PARENTHESIS_ALIGNMENT \
		$(filter driver/%,$(MODULE_SOURCES))

lint-sparse: $(VM)/$(KERNEL)/kernel/vmlinuz
	$(MAKE) modules $(GUEST_MODULE) MODULE_DIR=$(VM)/$(KERNEL)/module KCFLAGS=-Werror \
		C=2 CF=-Wsparse-error

# ---- A kernel with the debugging options ----

$(VM)/linux/Makefile:
	tools/setup/debian.sh source $(@D)

# udev needs NET but not INET. Without that, one file's unused functions do not link: drop them.
debug_kbuild = $(MAKE) -C $(VM)/linux O=$(abspath $(@D)/headers) $(GUEST_KBUILD) \
	CFLAGS_request_sock.o=-fwhole-program

$(VM)/debug-amd64/kernel/vmlinuz $(VM)/debug-arm64/kernel/vmlinuz: $(VM)/debug-%/kernel/vmlinuz: \
		tests/driver/debug.config driver/odpu.config $(VM)/linux/Makefile
	@echo "Building a kernel, which takes about a quarter of an hour on two cores."
	@mkdir -p $(@D)
	cat $(filter %.config,$^) >$(@D)/wanted.config
	+$(debug_kbuild) allnoconfig KCONFIG_ALLCONFIG=$(abspath $(@D)/wanted.config)
	+$(debug_kbuild) $(KERNEL_IMAGE_$*) modules
	+$(debug_kbuild) modules_install INSTALL_MOD_PATH=$(abspath $(@D)) INSTALL_MOD_STRIP=1
	ln -sfn lib/modules/$$(cat $(@D)/headers/include/config/kernel.release) $(@D)/modules
	cp $(@D)/headers/arch/$(KBUILD_ARCH_$*)/boot/$(KERNEL_IMAGE_$*) $@
