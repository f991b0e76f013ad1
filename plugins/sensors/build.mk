# This folder is no plugin. It holds what these three share, and each links a copy of its own.
SENSOR_PLUGINS := rapl hwmon nvml
SENSOR_LIBRARY := $(BUILD)/sensors.a

$(SENSOR_LIBRARY): $(call objects,$(wildcard plugins/sensors/*.c plugins/support/*.c))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

# A thread that is stuck in a read outlives finalize, so its code must stay.
SENSOR_LINK := $(SDK_LIBRARY) -ldl -z nodelete
$(foreach name,$(SENSOR_PLUGINS),$(eval $(call plugin,$(name),$(SENSOR_LINK))))
$(SENSOR_PLUGINS:%=$(MODULE_DIR)/libmetrihost_%.so): $(SENSOR_LIBRARY)

$(BUILD)/unit/test_energy_counter: $(call objects,plugins/sensors/energy_counter.c)
