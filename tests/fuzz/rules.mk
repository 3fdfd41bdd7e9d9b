# SPDX-License-Identifier: MIT

FUZZERS ?= files model device
FUZZ_SECONDS ?= 1200
FUZZ_BUILD := $(BUILD)/fuzz
# What calls a fuzzer's entry point: our replay of regressions, unless this is libFuzzer's build.
FUZZ_MAIN ?= $(call objects,tests/fuzz/replay.c)

$(BUILD)/tests/fuzz_files: $(BUILD)/obj/tests/fuzz/fuzz_files.o $(FUZZ_MAIN) $(COMMAND_PARTS) \
		$(SHARED_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(FUZZ_LDFLAGS) $(FIND_SHARED_LIB) $^ $(COMMAND_LIBS) -o $@

$(BUILD)/tests/fuzz_%: $(BUILD)/obj/tests/fuzz/fuzz_%.o $(FUZZ_MAIN) $(TEST_SUPPORT) $(INTERNAL_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(FUZZ_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -o $@

test-programs: $(FUZZERS:%=$(BUILD)/tests/fuzz_%)

.PHONY: fuzz
# A request for much memory is valid, and must fail cleanly. Findings go to $(FUZZ_BUILD)/findings.
fuzz:
	@$(SETUP) build test fuzz
	@$(MAKE) $(PARALLEL) --silent all
	@$(MAKE) $(PARALLEL) --silent BUILD=$(FUZZ_BUILD) CC=clang FUZZ_MAIN= \
		CFLAGS='-O1 -g1 -Wno-pass-failed' \
		SANITIZE=fuzzer-no-link,address,undefined FUZZ_LDFLAGS=-fsanitize=fuzzer \
		$(FUZZERS:%=$(FUZZ_BUILD)/tests/fuzz_%)
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.fuzz.seeds $(FUZZ_BUILD)/corpus
	@mkdir -p $(FUZZ_BUILD)/findings
	for name in $(FUZZERS); do \
		ASAN_OPTIONS=allocator_may_return_null=1:max_allocation_size_mb=512 \
		$(FUZZ_BUILD)/tests/fuzz_$$name $(FUZZ_BUILD)/corpus/$$name -max_len=16384 \
			-max_total_time=$(FUZZ_SECONDS) -timeout=60 -malloc_limit_mb=2000000000 \
			-rss_limit_mb=4096 -artifact_prefix=$(FUZZ_BUILD)/findings/$$name- || exit; \
	done
