# SPDX-License-Identifier: MIT

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
FIRMWAREDIR ?= $(PREFIX)/lib/firmware
UDEVDIR ?= $(PREFIX)/lib/udev

MAN_PAGE := $(BUILD)/share/accel.1
HAS_RV32_COMPILER := $(shell command -v $(RV32_PREFIX)gcc)
fill_in = sed -e 's|@PREFIX@|$(PREFIX)|; s|@LIBDIR@|$(LIBDIR)|; s|@INCLUDEDIR@|$(INCLUDEDIR)|' \
	-e 's|@VERSION@|$(LIB_VERSION)|; s|@SONAME@|$(SONAME)|; s|@LIBS@|$(LIB_LIBS)|'
install_template = $(fill_in) tools/packaging/$1.in | install -Dm644 /dev/stdin "$(DESTDIR)$2/$1"

.PHONY: install install-library install-command install-firmware install-dkms deb wheel

install: install-library install-command install-firmware
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig; fi

install-library: $(SHARED_LIB) $(STATIC_LIB)
	install -Dm644 -t "$(DESTDIR)$(INCLUDEDIR)" libaccel/include/accel.h
	install -Dm644 -t "$(DESTDIR)$(LIBDIR)" $(SHARED_LIB).$(LIB_VERSION) $(STATIC_LIB)
	ln -sf libaccel.so.$(LIB_VERSION) "$(DESTDIR)$(LIBDIR)/$(SONAME)"
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libaccel.so"
	$(call install_template,accel.pc,$(LIBDIR)/pkgconfig)
	$(call install_template,accel-config.cmake,$(LIBDIR)/cmake/accel)
	$(call install_template,accel-config-version.cmake,$(LIBDIR)/cmake/accel)

install-command: $(COMMAND)
	install -Dm755 -t "$(DESTDIR)$(BINDIR)" $(COMMAND)
	install -Dm644 -t "$(DESTDIR)$(DATADIR)/man/man1" docs/accel.1
	install -Dm644 tools/packaging/completion.bash \
		"$(DESTDIR)$(DATADIR)/bash-completion/completions/accel"

# Only a board needs it, so the rest installs without a RISC-V compiler.
install-firmware: $(if $(HAS_RV32_COMPILER),$(FIRMWARE_IMAGE))
	install -Dm644 -t "$(DESTDIR)$(UDEVDIR)/rules.d" driver/70-odpu.rules
	$(if $(HAS_RV32_COMPILER),install -Dm644 -t "$(DESTDIR)$(FIRMWAREDIR)/odpu" $(FIRMWARE_IMAGE), \
		@echo "The firmware is left out: it needs $(RV32_PREFIX)gcc." >&2)

install-dkms:
	for file in $(filter-out driver/test/%,$(MODULE_SOURCES)); do \
		install -Dm644 $$file "$(DESTDIR)/usr/src/odpu-$(LIB_VERSION)/$$file" || exit; \
	done

deb:
	@$(SETUP) build gstreamer deb
	@$(MAKE) $(PARALLEL) --silent all $(STATIC_LIB) $(FIRMWARE_IMAGE) gstreamer-plugin
	rm -rf $(BUILD)/deb
	mkdir -p $(BUILD)/deb/source
	cp -r tools/packaging/debian $(BUILD)/deb/source
	cp LICENSE $(BUILD)/deb/source/debian/copyright
	cd $(BUILD)/deb/source && $(fill_in) -i debian/changelog && \
		ACCEL_MAKE='make -C $(CURDIR) BUILD=$(BUILD)' dpkg-buildpackage -b --no-sign
	@ls $(BUILD)/deb/*.deb

wheel:
	@$(SETUP) build wheel
	rm -rf $(BUILD)/wheel
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m pip wheel --quiet --no-deps --no-build-isolation \
		--wheel-dir $(BUILD)/wheel .

# Against Debian 12's libraries, which are unpacked in the build folder.
CROSS_arm64 := aarch64-linux-gnu
CROSS_armhf := arm-linux-gnueabihf
CROSS_TARGETS := cross-arm64 cross-armhf
cross_sysroot = $(abspath $(BUILD)/cross/$*/sysroot)
cross_libs = $(addprefix $(cross_sysroot)/,lib/$(CROSS_$*) usr/lib/$(CROSS_$*))

.PHONY: $(CROSS_TARGETS) cross-test

$(BUILD)/cross/%/sysroot/.complete: tools/setup/packages/build
	@$(SETUP) build guest-cross
	tools/setup/debian.sh sysroot $* $(@D) $(filter-out libonnx-dev,$(shell grep -e '-dev$$' $<))
	touch $@

$(CROSS_TARGETS): cross-%: $(BUILD)/cross/%/sysroot/.complete
	@$(MAKE) $(PARALLEL) --silent install BUILD=$(BUILD)/cross/$* DESTDIR=$(BUILD)/cross/$*/root \
		CC='$(CROSS_$*)-gcc --sysroot=$(cross_sysroot)' AR=$(CROSS_$*)-ar \
		LDFLAGS='$(foreach dir,$(cross_libs),-L$(dir) -Wl,-rpath-link,$(dir))'
	@echo "Copy what is in $(BUILD)/cross/$*/root to the board's root."

# It builds the library twice more, so `make test` leaves it out.
cross-test: $(CROSS_TARGETS)
	@$(SETUP) build test
	@$(MAKE) $(PARALLEL) --silent all
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m pytest --quiet tests/install/cross.py

# The page is committed, because a cross build cannot run the command to ask for its help.
$(MAN_PAGE): tools/packaging/man-page.sh $(COMMAND)
	@mkdir -p $(@D)
	$^ >$@

.PHONY: docs-man-page lint-man-page
docs: docs-man-page
docs-man-page: $(MAN_PAGE)
	cp $< docs/accel.1

linters: lint-man-page
lint-man-page: $(MAN_PAGE)
	@cmp -s $< docs/accel.1 || { echo 'docs/accel.1 is stale: run make docs' >&2; false; }
