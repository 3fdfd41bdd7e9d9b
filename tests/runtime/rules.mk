# SPDX-License-Identifier: MIT

WRAPPED := malloc calloc realloc strdup aligned_alloc posix_memalign free mmap64 munmap
$(BUILD)/tests/test_allocation: private ALL_LDFLAGS += $(WRAPPED:%=-Wl,--wrap=%)

test-programs: $(STATIC_LIB)

THREADED_TESTS := $(addprefix $(BUILD)/thread/tests/test_,thread_pool threads api)
# ThreadSanitizer cannot lay out its memory under the wide address randomisation of new kernels.
FIXED_ADDRESSES = $(shell setarch -R true 2>/dev/null && echo setarch -R)

.PHONY: test-threads
test-threads:
	@$(MAKE) $(PARALLEL) --silent BUILD=$(BUILD)/thread SANITIZE=thread CFLAGS='-O1 -g1' \
		$(THREADED_TESTS)
	for test in $(THREADED_TESTS); do $(FIXED_ADDRESSES) $$test || exit; done
