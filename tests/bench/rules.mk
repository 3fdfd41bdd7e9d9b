# SPDX-License-Identifier: MIT

# Arguments for tests/bench/main.py, such as BENCH='--tables float --threads 1 resnet18'.
BENCH ?=
PEAK := $(BUILD)/tests/peak

.PHONY: bench

$(PEAK): tests/bench/peak.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -march=native -ffp-contract=fast $< -o $@

bench:
	@$(SETUP) build test bench
	@$(MAKE) $(PARALLEL) --silent $(COMMAND) $(PEAK)
	@ACCEL_BUILD=$(BUILD) OPENBLAS_NUM_THREADS=1 $(PYTHON) -m tests.bench.main \
		--models $(MODELS) $(BENCH)

# BENCH may name networks here too.
.PHONY: bench-rtl
bench-rtl: rtl
	@$(SETUP) test
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.bench.rtl $(MODELS) $(BENCH)
