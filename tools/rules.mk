# SPDX-License-Identifier: MIT

VENV ?= $(BUILD)/venv
PYTHON := $(VENV)/bin/python
# Takes the purposes to install for. A target that uses it builds in a second make, after it.
SETUP := VENV=$(VENV) tools/setup/install.sh
# Arguments for that second make: all cores, unless the caller has chosen.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

COMMAND := $(BUILD)/bin/accel
COMMAND_OBJECTS := $(call objects,$(sort $(wildcard tools/accel/*.c)))
COMMAND_LIBS := -lcjson -ljpeg -lkmod -lpng -lyaml -lzip -lm

# The shared library holds the command to the public API. It is found beside it, in ../lib.
$(COMMAND): $(COMMAND_OBJECTS) $(SHARED_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/../lib' $^ $(COMMAND_LIBS) -o $@

all: $(COMMAND)

include tools/lint.mk tools/models/rules.mk tools/isa/rules.mk
