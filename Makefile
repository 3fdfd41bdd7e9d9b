# SPDX-License-Identifier: MIT
# The one entry point. Each part adds its rules from a rules.mk in its own folder.

BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
# A list for -fsanitize=; use it with a BUILD folder of its own.
SANITIZE ?=

MACHINE := $(shell $(CC) -dumpmachine)
WARNINGS := -Wall -Wextra -Werror -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wvla
SANITIZE_FLAGS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all -DSANITIZED)
ALL_CPPFLAGS = -I. -Ilibaccel/include -I$(BUILD)/gen -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 $(CPPFLAGS)
# These let loops marked "omp simd" vectorise. They change no result, and need no OpenMP runtime.
VECTOR_FLAGS := -fopenmp-simd -fno-math-errno -fno-trapping-math
ALL_CFLAGS = -std=c11 -fPIC -fvisibility=hidden -pthread $(WARNINGS) $(VECTOR_FLAGS) \
	$(SANITIZE_FLAGS) $(CFLAGS)
ALL_LDFLAGS = -pthread $(SANITIZE_FLAGS) $(LDFLAGS)

# A file named *_LEVEL.c is built with that SIMD level's flags, and only where the level exists.
SIMD_FLAGS_avx2 := -mavx2 -mfma -mf16c
SIMD_FLAGS_avxvnni := $(SIMD_FLAGS_avx2) -mavxvnni
SIMD_FLAGS_avx512 := $(SIMD_FLAGS_avx2) -mavx512f -mavx512bw -mavx512dq -mavx512vl
SIMD_FLAGS_avx512vnni := $(SIMD_FLAGS_avx512) -mavx512vnni
SIMD_FLAGS_neon := $(if $(filter arm%,$(MACHINE)),-march=armv7-a -mfpu=neon)
FOREIGN_SIMD := $(if $(filter x86_64%,$(MACHINE)),,avx2 avxvnni avx512 avx512vnni) \
	$(if $(filter aarch64% arm%,$(MACHINE)),,neon)
simd_flags = $(SIMD_FLAGS_$(lastword $(subst _, ,$(basename $(notdir $1)))))
native_sources = $(filter-out $(foreach level,$(FOREIGN_SIMD),%_$(level).c),$(sort $(wildcard $1)))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$1)

LIB_SOURCES := $(filter-out libaccel/ort/%, \
	$(call native_sources,compiler/*/*.c compiler/*/*/*.c libaccel/*/*.c libaccel/*/*/*.c))
LIB_OBJECTS := $(call objects,$(LIB_SOURCES))
LIB_LIBS := -lm
# Everything in the library, hidden symbols too, for the tests and the device process.
INTERNAL_LIB := $(BUILD)/obj/libaccel-internal.a

.PHONY: all clean
.DELETE_ON_ERROR:
.SECONDARY:
all: $(INTERNAL_LIB)

include $(wildcard compiler/rules.mk libaccel/rules.mk firmware/rules.mk driver/rules.mk \
	tools/rules.mk tests/rules.mk docs/rules.mk)

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) $(ALL_CFLAGS) $(call simd_flags,$<) -MMD -MP -c $< -o $@

$(INTERNAL_LIB): $(LIB_OBJECTS)
	@rm -f $@
	$(AR) rcsT $@ $^

clean:
	rm -rf $(BUILD)

-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
