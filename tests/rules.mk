# SPDX-License-Identifier: MIT

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
TEST_SUPPORT := $(BUILD)/obj/libtest-support.a

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(TEST_SUPPORT) $(INTERNAL_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -o $@

$(BUILD)/tests/test_choices: private ALL_LDFLAGS += -Wl,--wrap=plan_add_recalled

$(BUILD)/tests/test_paddle_config: $(BUILD)/obj/tests/unit/test_paddle_config.o $(COMMAND_PARTS) \
		$(SHARED_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(FIND_SHARED_LIB) $^ $(COMMAND_LIBS) -lcmocka -o $@

# Arguments for pytest that pick some of the tests, such as TESTS='-k conv'.
TESTS ?=
SANITIZED := BUILD=$(BUILD)/sanitize SANITIZE=address,undefined CFLAGS='-O1 -g1' VENV=$(VENV)

.PHONY: test check test-programs

# The second run goes ahead even if the first fails, so that one log shows every failure.
test:
	@$(SETUP) build test deb gstreamer
	@$(MAKE) $(PARALLEL) --silent check; plain=$$?; \
		$(MAKE) --no-print-directory --silent test-threads || plain=1; \
		$(MAKE) $(PARALLEL) --silent check-driver || plain=1; \
		$(MAKE) $(PARALLEL) --silent check $(SANITIZED) && exit $$plain

# Whatever else a test needs built is a further prerequisite of this.
test-programs: all $(UNIT_TESTS)

check: test-programs
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m pytest --quiet --numprocesses auto --dist worksteal \
		--durations 10 --junit-xml $(BUILD)/junit.xml $(if $(SANITIZE),-m 'not slow') $(TESTS)

include tests/driver/rules.mk
include tests/accuracy/rules.mk
include tests/runtime/rules.mk
include tests/fuzz/rules.mk

# What tests/install packages. It does not run under the sanitizers.
ifndef SANITIZE
test-programs: $(STATIC_LIB) $(GSTREAMER_PLUGIN) $(FIRMWARE_IMAGE)
endif

# It builds the library anew from the last commit, so `make test` leaves it out.
.PHONY: git-url-test
git-url-test:
	@$(SETUP) build test
	$(PYTHON) -m pytest --quiet tests/install/git_url.py

# Each needs large packages, so it has an environment of its own and `make test` leaves it out.
OWN_TEST_ray := tests/install/ray_example.py
OWN_TEST_rapidocr := tests/install/rapidocr_script.py
.PHONY: test-ray test-rapidocr
test-ray test-rapidocr: test-%:
	@VENV=$(BUILD)/venv-$* tools/setup/install.sh build $*
	@$(MAKE) $(PARALLEL) --silent all
	ACCEL_BUILD=$(BUILD) $(BUILD)/venv-$*/bin/python -m pytest --quiet $(OWN_TEST_$*)

# Where PyTorch cannot be installed, the test says that it is skipped.
.PHONY: test-tutorial
test-tutorial:
	@$(SETUP) build test
	-@VENV=$(BUILD)/venv-tutorial tools/setup/install.sh tutorial
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m pytest --quiet --junit-xml $(BUILD)/tutorial/junit.xml \
		tests/install/tutorial.py

include tests/kernels/rules.mk tests/bench/rules.mk
include tests/conformance/rules.mk
include tests/rtl/rules.mk
