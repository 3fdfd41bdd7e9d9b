# SPDX-License-Identifier: MIT

# Arguments for the runner, such as CASES='resize --verbose'.
CASES ?=

.PHONY: conformance operator-table

conformance:
	@$(SETUP) build test
	@$(MAKE) $(PARALLEL) --silent all
	@ACCEL_BUILD=$(BUILD) $(PYTHON) -m tests.conformance $(CASES)

operator-table:
	@$(MAKE) --no-print-directory conformance CASES=--write-manual
