# A thread that is stuck in a read outlives finalize, so its code must stay.
$(eval $(call plugin,meter,-lm -z nodelete))
$(MODULE_DIR)/libmetrihost_meter.so: $(call objects,$(wildcard plugins/support/*.c))

# An imported log is named and summed up by the same rules as a live meter.
$(HOST_ARCHIVE): $(call objects,plugins/meter/spec.c plugins/meter/track.c)

$(BUILD)/fuzz/meter_line $(BUILD)/unit/test_meter_line: \
	$(call objects,plugins/meter/line.c plugins/support/support.c)
$(BUILD)/unit/test_meter_line: $(SDK_LIBRARY)
$(BUILD)/unit/test_meter_line: private PART_LIBS += $(SDK_LIBRARY)
