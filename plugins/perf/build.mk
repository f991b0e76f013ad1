$(eval $(call plugin,perf,-ldl))
$(MODULE_DIR)/libmetrihost_perf.so: $(call objects,$(wildcard plugins/counting/*.c plugins/support/*.c))

# Only the header is needed here: the library is loaded when a native event is named.
ifneq ($(call have_header,perfmon/pfmlib.h),)
$(BUILD)/obj/plugins/perf/native.o: PART_FLAGS += -DHAVE_LIBPFM
LINT_FLAGS += -DHAVE_LIBPFM
else
LEFT_OUT += native-event-names(libpfm4-dev)
endif

PERF_UNIT_TESTS := $(BUILD)/unit/test_perf_contract $(BUILD)/unit/test_perf_scaling
$(PERF_UNIT_TESTS): $(call objects,$(wildcard plugins/perf/*.c plugins/counting/*.c plugins/support/*.c)) $(SDK_LIBRARY)
$(PERF_UNIT_TESTS): private PART_LIBS = $(SDK_LIBRARY)
