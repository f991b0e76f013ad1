$(eval $(call plugin,perf,-ldl))

# Only the header is needed here: the library is loaded when a native event is named.
ifneq ($(call have_header,perfmon/pfmlib.h),)
$(BUILD)/obj/plugins/perf/native.o: PART_FLAGS += -DHAVE_LIBPFM
LINT_FLAGS += -DHAVE_LIBPFM
else
LEFT_OUT += native-event-names(libpfm4-dev)
endif

$(BUILD)/unit/test_perf_tally: $(call objects,$(addprefix plugins/perf/,tally.c event.c pmu.c \
	cpus.c support.c)) $(SDK_LIBRARY)
$(BUILD)/unit/test_perf_tally: private PART_LIBS = $(SDK_LIBRARY)
