# SPDX-License-Identifier: MIT

# Arguments for tests/bench/main.py, such as BENCH='--tables float --threads 1 resnet18'.
BENCH ?=
# Each side's quantised files. Delete ours, *.accel, after a change to the quantiser.
BENCH_CACHE ?= $(BUILD)/bench-cache
PEAK := $(BUILD)/tests/peak
# OpenBLAS falls back to AVX2 on a CPU that it does not know, which would flatter us.
BLAS_SETTINGS = OPENBLAS_NUM_THREADS=1 \
	$(if $(shell grep -m1 -o avx512bw /proc/cpuinfo),OPENBLAS_CORETYPE=SkylakeX)

.PHONY: bench

$(PEAK): tests/bench/peak.c
	@mkdir -p $(@D)
	$(CC) $(WARNINGS) -O2 -march=native -ffp-contract=fast $< -o $@

bench:
	@$(SETUP) build test bench
	@$(MAKE) $(PARALLEL) --silent all $(PEAK)
	@ACCEL_BUILD=$(BUILD) FRAMEWORKS_VENV=$(FRAMEWORKS_VENV) $(BLAS_SETTINGS) \
		$(PYTHON) -m tests.bench.main \
		--models $(MODELS) --cache $(BENCH_CACHE) $(BENCH)

# BENCH may name networks here too.
.PHONY: bench-rtl
bench-rtl: rtl
	@$(SETUP) test
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.bench.rtl $(MODELS) $(BENCH)

# NAMES picks networks, and CYCLES has further arguments, such as CYCLES='--keep FOLDER --reuse'.
.PHONY: cycles
cycles:
	@$(SETUP) build test
	@$(MAKE) $(PARALLEL) --silent $(COMMAND)
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.bench.cycles $(MODELS) $(NAMES) $(CYCLES)

.PHONY: bench-warnings
bench-warnings:
	@$(SETUP) build test
	@$(MAKE) $(PARALLEL) --silent $(COMMAND)
	@ACCEL_BUILD=$(BUILD) $(BLAS_SETTINGS) $(PYTHON) -m tests.bench.run_warnings $(BENCH)

# BENCH may name targets here. The guest is a Cortex-A53 on any host.
.PHONY: bench-frames
bench-frames:
	@$(SETUP) build test $(if $(filter arm64,$(HOST_ARCH)),,guest-cross)
	@$(MAKE) $(PARALLEL) --silent $(COMMAND) guest KERNEL=6.12-arm64
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.bench.frames 6.12-arm64 $(BENCH)

# BENCH may name more classifiers, as ONNX files.
.PHONY: bench-fine-tuning
bench-fine-tuning: frameworks $(MODELS)/resnet18.onnx
	@$(SETUP) build demo
	@$(MAKE) $(PARALLEL) --silent $(COMMAND)
	@ACCEL_BUILD=$(BUILD) $(FRAMEWORKS_VENV)/bin/python -m tests.bench.fine_tuning \
		$(MODELS)/resnet18.onnx $(BENCH)

# BENCH may have words that a case's name must contain.
.PHONY: bench-operators
bench-operators:
	@$(SETUP) build test bench
	@$(MAKE) $(PARALLEL) --silent $(COMMAND)
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.bench.operators $(BENCH)

$(BUILD)/tests/pools: $(call objects,tests/bench/pools.c) $(INTERNAL_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIB_LIBS) -lpthreadpool -o $@

.PHONY: bench-pools
bench-pools:
	@$(SETUP) build bench
	@$(MAKE) $(PARALLEL) --silent $(BUILD)/tests/pools
	@$(BUILD)/tests/pools
