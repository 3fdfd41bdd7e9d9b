# SPDX-License-Identifier: MIT
# The execution provider for ONNX Runtime. Nothing else needs that project's headers.

# Where the tests and the linters put conda-forge's copy. Without micromamba they go on without it.
ORT_FETCHED := $(BUILD)/onnxruntime-cpp
# Their folder, or one above it: an installation's prefix, or an unpacked release.
ORT_INCLUDE ?= $(shell $(PKG_CONFIG) --variable includedir libonnxruntime 2>/dev/null) \
	$(CONDA_PREFIX) /usr/local /usr $(ORT_FETCHED)
ort_folders = $1 $1/onnxruntime $1/onnxruntime/core/session
ORT_HEADER := $(firstword $(wildcard $(addsuffix /onnxruntime_ep_c_api.h, \
	$(foreach top,$(ORT_INCLUDE),$(call ort_folders,$(top)) $(call ort_folders,$(top)/include)))))

PROVIDER := $(BUILD)/lib/libaccel_ort.so
PROVIDER_SOURCES := $(sort $(wildcard libaccel/ort/*.c))

.PHONY: provider install-provider test-provider ort-headers

ort-headers:
	@$(if $(ORT_HEADER),:,VENV=$(ORT_FETCHED) tools/setup/install.sh provider || \
		echo "The provider is left out, for want of ONNX Runtime's headers." >&2)

test lint test-provider: ort-headers

test-provider:
	@$(SETUP) build test
	@$(MAKE) $(PARALLEL) --silent provider
	ACCEL_BUILD=$(BUILD) $(PYTHON) -m pytest --quiet tests/provider

ifeq ($(ORT_HEADER),)
provider install-provider:
	@echo "The provider needs the headers of ONNX Runtime 1.23 or later, as in conda-forge's" \
		"onnxruntime-cpp. Get that with 'make ort-headers', or name their folder:" \
		"make $@ ORT_INCLUDE=FOLDER" >&2; false
else
$(BUILD)/obj/libaccel/ort/%.o $(BUILD)/tidy/libaccel/ort/%.ok: private ALL_CPPFLAGS += \
	-isystem $(dir $(ORT_HEADER))
$(BUILD)/obj/libaccel/ort/serialise.o: $(ONNX_GENERATED).h

$(PROVIDER): $(call objects,$(PROVIDER_SOURCES)) $(BUILD)/obj/onnx.pb-c.o $(SHARED_LIB)
	$(CC) -shared $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN' $^ -lprotobuf-c -o $@

provider: all $(PROVIDER)

install-provider: $(PROVIDER)
	install -Dm644 -t "$(DESTDIR)$(LIBDIR)" $<

# Python cannot load a library that is built with the sanitizers.
test-programs: $(if $(SANITIZE),,$(PROVIDER))
lint-tidy: $(patsubst %.c,$(BUILD)/tidy/%.ok,$(PROVIDER_SOURCES))
endif
