# SPDX-License-Identifier: MIT

$(BUILD)/tests/rtl: $(BUILD)/obj/tests/rtl/test_rtl.o $(TEST_SUPPORT) $(INTERNAL_LIB)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) $^ $(LIB_LIBS) -lcmocka -o $@
