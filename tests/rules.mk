# SPDX-License-Identifier: MIT

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%,$(wildcard tests/unit/test_*.c))
TEST_SUPPORT := $(BUILD)/obj/libtest-support.a

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))
	@rm -f $@
	$(AR) rcsT $@ $^

$(BUILD)/tests/test_%: $(BUILD)/obj/tests/unit/test_%.o $(TEST_SUPPORT) $(INTERNAL_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -o $@
