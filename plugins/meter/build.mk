# This folder is no plugin. It holds what these three share, and each links a copy of its own.
METER_PLUGINS := rapl hwmon nvml
METER_LIBRARY := $(BUILD)/meter.a

$(METER_LIBRARY): $(call objects,$(wildcard plugins/meter/*.c plugins/support/*.c))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# A thread that is stuck in a read outlives finalize, so its code must stay.
METER_LINK := $(SDK_LIBRARY) -ldl -z nodelete
$(foreach name,$(METER_PLUGINS),$(eval $(call plugin,$(name),$(METER_LINK))))
$(METER_PLUGINS:%=$(MODULE_DIR)/libmetrihost_%.so): $(METER_LIBRARY)

$(BUILD)/unit/test_energy_counter: $(call objects,plugins/meter/energy_counter.c)
