# Not the common rule: stand_in.c exports one more symbol, and threads call into the plugin as they
# exit, so it must stay loaded.
ifeq ($(call have_header,papi.h)$(call have_header,perfmon/pfmlib_perf_event.h),yesyes)
INSTALLED += $(MODULE_DIR)/libmetrihost_papi.so
$(MODULE_DIR)/libmetrihost_papi.so: \
		$(call plain_objects,$(wildcard plugins/papi/*.c plugins/counting/*.c plugins/support/*.c)) \
		$(SDK_LIBRARY) plugins/papi/exports.map
	$(call step,LINK)
	$(Q)$(LINK) -shared -Wl,-z,nodelete,--version-script=plugins/papi/exports.map \
		$(filter-out %.map,$^) -lpapi -lpfm -ldl -o $@

$(BUILD)/plain/plugins/papi/plugin.o: WARNINGS += -Wno-missing-prototypes
else
LEFT_OUT += PAPI(libpapi-dev,libpfm4-dev)
endif
