# $(eval $(call plugin,NAME,LIBS)) builds plugins/NAME/*.c, which see the SDK alone.
define plugin
INSTALLED += $$(MODULE_DIR)/libmetrihost_$(1).so
$$(MODULE_DIR)/libmetrihost_$(1).so: $$(call objects,$$(wildcard plugins/$(1)/*.c)) \
		$$(SDK_LIBRARY) plugins/exports.map
	$$(call step,LINK)
	$$(Q)$$(LINK) $$(SANITIZER) -shared -Wl,--version-script=plugins/exports.map \
		$$(filter %.o,$$^) $$(filter %.a,$$^) $(2) -o $$@
endef

# SCOREP_METRIC_PLUGIN_ENTRY declares and defines at once.
$(BUILD)/obj/plugins/%.o: WARNINGS += -Wno-missing-prototypes
