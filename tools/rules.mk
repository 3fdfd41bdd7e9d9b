# SPDX-License-Identifier: MIT

VENV ?= $(BUILD)/venv
PYTHON := $(VENV)/bin/python
# Takes the purposes to install for. A target that uses it builds in a second make, after it.
SETUP := VENV=$(VENV) tools/setup/install.sh
# Arguments for that second make: all cores, unless the caller has chosen.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

include tools/lint.mk
