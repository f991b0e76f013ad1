# This folder is no plugin. It holds what these three share, and each links a copy of its own.
METER_PLUGINS := rapl hwmon nvml
METER_LIBRARY := $(BUILD)/meter.a

$(METER_LIBRARY): $(call objects,$(wildcard plugins/meter/*.c))
	$(call step,AR)
	$(Q)rm -f $@ && $(AR) rcs $@ $^

$(foreach name,$(METER_PLUGINS),$(eval $(call plugin,$(name),$(SDK_LIBRARY) -ldl)))
$(METER_PLUGINS:%=$(MODULE_DIR)/libmetrihost_%.so): $(METER_LIBRARY)
