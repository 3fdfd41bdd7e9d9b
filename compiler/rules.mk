# SPDX-License-Identifier: MIT
# The ONNX decoder is generated from the installed schema.

ONNX_PROTO ?= /usr/include/onnx/onnx.proto
ONNX_GENERATED := $(BUILD)/gen/onnx.pb-c

LIB_OBJECTS += $(BUILD)/obj/onnx.pb-c.o
LIB_LIBS += -lprotobuf-c -lcjson

$(ONNX_GENERATED).c $(ONNX_GENERATED).h &: $(ONNX_PROTO)
	@mkdir -p $(@D)
	protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(BUILD)/obj/onnx.pb-c.o: $(ONNX_GENERATED).c compiler/rules.mk
	@mkdir -p $(@D)
	$(CC) $(ALL_CPPFLAGS) -DNDEBUG $(ALL_CFLAGS) -c $< -o $@

$(call objects,$(wildcard compiler/import/onnx/*.c compiler/file/onnx/*.c) \
	compiler/file/ep_context.c): $(ONNX_GENERATED).h
