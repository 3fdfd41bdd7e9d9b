# SPDX-License-Identifier: MIT

VENV ?= $(BUILD)/venv
PYTHON := $(VENV)/bin/python
# Takes the purposes to install for. A target that uses it builds in a second make, after it.
SETUP := VENV=$(VENV) tools/setup/install.sh
# Arguments for that second make: all cores, unless the caller has chosen.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

COMMAND := $(BUILD)/bin/accel
DRAW_OBJECTS := $(call objects,$(sort $(wildcard tools/draw/*.c)))
DRAW_LIBS := -lfontconfig -lfreetype -lm
COMMAND_OBJECTS := $(call objects,$(sort $(wildcard tools/accel/*.c))) $(DRAW_OBJECTS)
# For the tests and fuzzers of its readers.
COMMAND_PARTS := $(filter-out %/main.o,$(COMMAND_OBJECTS))
COMMAND_LIBS := -lcjson -lexif -ljpeg -lkmod -lpng -lstb -ltiff -lwebp -lwebpdemux -lyaml -lzip \
	$(DRAW_LIBS)
FIND_SHARED_LIB = -Wl,-rpath,'$$ORIGIN/../lib'

$(BUILD)/obj/tools/draw/%.o $(BUILD)/tidy/tools/draw/%.ok: private ALL_CPPFLAGS += \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags freetype2))

# The shared library holds the command to the public API.
$(COMMAND): $(COMMAND_OBJECTS) $(SHARED_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $(FIND_SHARED_LIB) $^ $(COMMAND_LIBS) -o $@

all: $(COMMAND)

include tools/lint.mk tools/models/rules.mk tools/isa/rules.mk \
	tools/gstreamer/rules.mk tools/packaging/rules.mk
include tools/rtl/rules.mk
